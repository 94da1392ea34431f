/*
 * A drain's reason: the fault, then a tag in brackets with all that `health` needs to resume the
 * node safely, since a diskless node forgets everything else.
 *
 *   railcheck: mlx5_3/1 port is down, job 41 [port ports=8 gbps=3200 lanes=128 drain=1]
 */
#ifndef RAILCHECK_JUDGE_REASON_H
#define RAILCHECK_JUDGE_REASON_H

#include "judge/findings.h"
#include "judge/ledger.h"

/* The watched ports, summed up. */
struct fitness {
    uint64_t ports;
    uint64_t gbps; /* of InfiniBand ports */
    uint64_t lanes;
};

struct reason_tag {
    enum cause cause;
    enum cause after; /* of a drain whose place this one took, which must pass too */
    struct fitness expected;
    uint64_t drain;  /* which one this is within max_drains_window, from 1 */
    char boot[9];    /* for CAUSE_FATAL: the boot that must end */
    char peers[128]; /* for CAUSE_PEER: nodes to probe again */
};

/* Writes "railcheck: mlx5_3/1 port is down, job 41". `job` may be NULL. */
void reason_write(char reason[REASON_SIZE], const struct finding *finding, const char *job);

void reason_add_tag(char reason[REASON_SIZE], const struct reason_tag *tag);

/* Returns whether the reason is ours and as we wrote it, but for the scheduler's additions. */
bool reason_read_tag(const char *reason, struct reason_tag *tag);

/* Whether the node comes back only once that check passes. */
bool reason_asks_for(const struct reason_tag *tag, enum cause cause);

/* The length of the reason without its tag. */
int reason_plain_length(const char *reason);

#endif
