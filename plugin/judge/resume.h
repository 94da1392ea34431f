/* When a node that we drained may come back. Time is the ledger's. */
#ifndef RAILCHECK_JUDGE_RESUME_H
#define RAILCHECK_JUDGE_RESUME_H

#include "judge/reason.h"

/* The tag for a drain of this node now, but for its peers. */
struct reason_tag resume_terms(const struct config *config, const struct ledger *ledger,
                               const struct look *look, enum cause cause);

/* Adds a drain that begins now to those that count toward max_drains. */
void resume_count_drain(struct ledger *ledger);

/*
 * Makes the scheduler's reason the ledger's drain, unless it is that already. A ledger that has
 * lost its earlier drains gets them back from the tag, as if they had begun now.
 */
void resume_adopt(const struct config *config, struct ledger *ledger, const char *reason);

/*
 * Holds this run's findings against the ledger's drain, and keeps track of how long its check has
 * passed. Returns whether the drain may be lifted. If not, `why` says what it waits for.
 */
bool judge_resume(const struct config *config, struct ledger *ledger, const struct look *look,
                  const struct findings *findings, bool new_errors, struct error *why);

#endif
