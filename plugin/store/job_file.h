/* A job's record: the ledger's totals at its start. Call these under the lock. */
#ifndef RAILCHECK_STORE_JOB_FILE_H
#define RAILCHECK_STORE_JOB_FILE_H

#include "judge/ledger.h"
#include "store/store.h"

int job_file_save(const struct store *store, const struct ledger *ledger,
                  const struct open_job *job, struct error *error);

/* After a fold: moves every account's "before" values back to the job's start. */
int job_file_apply(const struct store *store, struct ledger *ledger, const struct open_job *job,
                   struct error *error);

void job_file_remove(const struct store *store, const char *id);

/* Removes the records of jobs that are not open, and what a killed writer left half-written. */
void job_file_sweep(const struct store *store, const struct ledger *ledger);

#endif
