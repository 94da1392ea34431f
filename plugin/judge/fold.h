/* How readings, jobs and drains change the ledger. */
#ifndef RAILCHECK_JUDGE_FOLD_H
#define RAILCHECK_JUDGE_FOLD_H

#include "judge/ledger.h"

/* Folds a filtered look in at ledger->now. Fails only without memory; the ledger is then void. */
int fold_look(struct ledger *ledger, const struct look *look, const struct config *config);

/* Opens a job, or starts it again. When the ledger is full, the oldest job makes way. */
int fold_job_start(struct ledger *ledger, const char *id, uid_t user);

/* Marks the errors of intervals that began at `since` or later as having come during a job. */
void fold_mark_in_job(struct ledger *ledger, msec since);

/* Spends the evidence so far, that of fatal errors only if asked. Totals stay. */
void fold_spend(struct ledger *ledger, bool fatal_too);

/* Takes a look's transport retries as the new baseline, uncounted. All else waits for a fold. */
void fold_pass_over(struct ledger *ledger, const struct look *look, const struct config *config);

/* How much the counters of a rule have risen, at this node's end of all its ports. */
uint64_t ledger_rise_by_rule(const struct ledger *ledger, const struct rule *rule);

bool rule_has_window(const struct rule *rule);

#endif
