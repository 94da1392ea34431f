/* Sums up the history: what was done, and what dry runs would have done. */
#ifndef RAILCHECK_CLI_TOTALS_H
#define RAILCHECK_CLI_TOTALS_H

#include "flow/run.h"

/* The drain that a dry run would have made last. */
struct pretence {
    enum cause cause; /* the weightiest that was seen; CAUSE_NONE before the first */
    bool passed;      /* since its last sighting, the check behind it has found nothing */
    msec until;       /* when it would be lifted, if so */
    char reason[REASON_SIZE];
};

/* Starts zeroed. */
struct totals {
    msec first;
    size_t records;
    size_t starts;
    size_t warnings;
    size_t drains;
    size_t resumes;
    size_t stops;

    size_t dry_records;
    size_t dry_drains;
    size_t dry_drains_by_cause[CAUSE_FATAL + 1];
    size_t dry_stops;
    struct pretence pretence;
};

/* Records come oldest first. `finding` is the record's most severe that counts, or NULL. */
void totals_add(struct totals *totals, const struct config *config, const json_t *record,
                const json_t *finding);

/* `now` is the wall clock's. */
void totals_print(const struct totals *totals, msec now);
json_t *totals_encode(const struct totals *totals, msec now);

#endif
