/*
 * What each driver's counters mean, and which rule judges them. A name may end in "@PLACE", such as
 * a bond's member, which changes neither.
 */
#ifndef RAILCHECK_JUDGE_COUNTER_TABLE_H
#define RAILCHECK_JUDGE_COUNTER_TABLE_H

#include "base/config.h"

struct counter_meaning {
    const char *name;
    enum rule_id rule;
    int bits;            /* of its PortCounters field, or 0 */
    const char *drivers; /* that have it; after "ethtool " if it is found there */
    const char *meaning; /* reads well after a number: "packets received with errors" */
};

const struct counter_meaning *counter_table(size_t *count);

/* Returns NULL for a counter that the table does not know. */
const struct counter_meaning *counter_meaning(const char *name);

/* The rule for a counter: one whose `counters` setting names it, else the table's, else NULL. */
const struct rule *counter_rule(const struct config *config, const char *name);

/* Whether a statistic of an Ethernet interface is ours to read, not an RDMA counter's namesake. */
bool counter_from_ethtool(const struct config *config, const char *name);

#endif
