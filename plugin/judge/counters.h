/* The rules for error counters, at both ends of each cable. */
#ifndef RAILCHECK_JUDGE_COUNTERS_H
#define RAILCHECK_JUDGE_COUNTERS_H

#include "judge/findings.h"
#include "judge/ledger.h"

/*
 * Judges the ledger after a fold. In an epilog, `job` is the job that ended, and the accounts'
 * "before" values are those of its start; otherwise it is NULL. Passes CAUSE_ERRORS if every
 * counter that can drain was read and can still count.
 */
void judge_counters(const struct config *config, const struct ledger *ledger,
                    const struct look *look, const struct open_job *job, struct findings *findings);

/* Whether the last fold brought errors, spent or not, that a rule which can drain would warn of. */
bool judge_new_errors(const struct ledger *ledger);

/* Counts the job that ended toward, or against, the run of jobs with remote access errors. */
void judge_remote_access(const struct config *config, struct ledger *ledger,
                         const struct open_job *job, struct findings *findings);

#endif
