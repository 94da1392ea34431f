/* A run's result: as JSON, in the history, and in the logs. */
#ifndef RAILCHECK_FLOW_RESULT_H
#define RAILCHECK_FLOW_RESULT_H

#include "flow/run.h"

/* "ok", "warn" or "drain". */
const char *result_verdict(const struct findings *findings);

/* Returns a new array, the most severe finding first. */
json_t *result_findings(const struct findings *findings);

/*
 * Adds the result to the history and the logs, unless the run is a `check`. Returns it as a new
 * object, with every counter under --json, and otherwise with only those that rose.
 */
json_t *result_publish(struct run *run);

#endif
