/* Whom a node probes, and whom it calls as witnesses. No I/O. */
#ifndef RAILCHECK_PROBE_PLAN_H
#define RAILCHECK_PROBE_PLAN_H

#include <stdbool.h>
#include <stdint.h>

#include "base/hostlist.h"

#define PEERS_MAX 64
#define KIN_EACH_SIDE 4
#define ROSTER_MAX PEERS_MAX

/*
 * Writes the places, in a list of `count` nodes, of those that the node at `place` probes, and
 * returns their number. All nodes step ahead by the same distances, so each is probed as often as
 * it probes. Every pair is covered if `most` allows; if not, `job` picks the distances. A `place`
 * of -1 is a node outside the list.
 */
size_t plan_peers(size_t count, long place, const char *job, size_t most, size_t peers[PEERS_MAX]);

/* The nodes nearest to one by name, on both sides. Starts zeroed but for `node`. */
struct kin {
    const char *node;
    size_t counts[2];
    char names[2][KIN_EACH_SIDE][HOST_SIZE]; /* the nearest first */
};

void kin_offer(struct kin *kin, const char *name);
void kin_offer_list(struct kin *kin, const struct hostlist *list);

enum role {
    ROLE_PEER = 1,   /* in the job */
    ROLE_LISTED = 2, /* in `witnesses` */
    ROLE_KIN = 4,
    ROLE_KNOWN = 8, /* reached before */
};

/* Starts zeroed. */
struct roster {
    size_t count;
    struct nominee {
        char name[HOST_SIZE];
        unsigned roles;
    } items[ROSTER_MAX];
};

/* Each adds what fits. */
void roster_add(struct roster *roster, const char *name, enum role role);
void roster_add_kin(struct roster *roster, const struct kin *kin);
/* Adds a few of the `witnesses` setting. */
void roster_add_listed(struct roster *roster, const char *setting, const char *node);
/* Adds those of the list that `node` probes. */
void roster_add_plan(struct roster *roster, const struct hostlist *list, const char *node,
                     const char *job, size_t most, enum role role);

#endif
