/* The node's state as a Prometheus text file. */
#ifndef RAILCHECK_CLI_METRICS_H
#define RAILCHECK_CLI_METRICS_H

#include "flow/run.h"

/* After a hook, with its result: replaces `metrics_file`. A failure is logged. */
void metrics_write(struct run *run, const json_t *result);

#endif
