/* Reading the records of the history, for `report` and `history`. */
#ifndef RAILCHECK_CLI_RECORD_H
#define RAILCHECK_CLI_RECORD_H

#include "flow/run.h"

/* history_each() or history_skim(). */
typedef int history_walk(const struct store *, const char *needle, void (*visit)(json_t *, void *),
                         void *context, struct error *);

/* Visits the records that may be of `job`, which may be NULL for all. Logs a failure. */
int record_walk(const struct run *run, history_walk *walk, const char *job,
                void (*visit)(json_t *record, void *context), void *context);

/* Whether a member of a record or a finding is this text. */
bool record_has(const json_t *record, const char *key, const char *value);

/* Whether `b` has the same as `a` under each of a list of keys. */
bool record_agree(const json_t *a, const json_t *b, const char *keys);

/* A PBS job may be named without its server: 41 for 41.server. */
bool record_is_of_job(const json_t *record, const char *job);

/* Milliseconds since 1970, or 0. */
msec record_time(const json_t *record);

/* In local time, as the schedulers' logs have it. */
struct label record_format_time(msec time);

#endif
