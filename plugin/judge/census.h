/* Which nodes are out of service, and whether the cap leaves room for this one. */
#ifndef RAILCHECK_JUDGE_CENSUS_H
#define RAILCHECK_JUDGE_CENSUS_H

#include "judge/ledger.h"

#define REASON_PREFIX "railcheck: "

enum standing {
    STANDING_UNKNOWN,
    STANDING_IN_SERVICE,
    STANDING_OURS,   /* drained with our reason */
    STANDING_OTHERS, /* drained or down for someone else's reason, or for none */
};

struct census_entry {
    char name[HOST_SIZE];
    int64_t since;
};

/* Starts zeroed but for `node`. */
struct census {
    const char *node;
    enum standing standing;
    char reason[REASON_SIZE];
    int64_t since;
    bool rebooting; /* a reboot of this node is on order */
    size_t nodes;
    size_t ours; /* other nodes that we have drained */
    struct census_entry *drained;
};

/* Counts a node, once. `since` is when it was drained, in any unit. Fails only without memory. */
int census_add(struct census *census, const char *name, bool out_of_service, const char *reason,
               int64_t since);

/* Frees what it holds, and makes it ready to count again. */
void census_clear(struct census *census);

/* How many nodes may stay drained by us. */
size_t census_cap(const struct census *census, struct share max_drained);

/* How many of our drains come before this node's, or all of them if it is not drained. */
size_t census_rank(const struct census *census);

#endif
