/* What each driver's counters mean, and which rule judges them. */
#ifndef RAILCHECK_JUDGE_COUNTER_TABLE_H
#define RAILCHECK_JUDGE_COUNTER_TABLE_H

#include "base/config.h"

struct counter_meaning {
    const char *name;
    enum rule_id rule;
    int bits;            /* of its PortCounters field, or 0 */
    const char *drivers; /* that have it */
    const char *meaning; /* reads well after a number: "packets received with errors" */
};

/* Returns NULL for a counter that the table does not know. */
const struct counter_meaning *counter_meaning(const char *name);

/* The rule for a counter: one whose `counters` setting names it, else the table's, else NULL. */
const struct rule *counter_rule(const struct config *config, const char *name);

#endif
