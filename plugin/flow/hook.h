/* The prolog, the epilog, `health` and `check`: observe, judge, act. */
#ifndef RAILCHECK_FLOW_HOOK_H
#define RAILCHECK_FLOW_HOOK_H

#include "flow/run.h"

/* Does all that run->event asks. Returns the result as --json prints it, or NULL without memory. */
json_t *hook_run(struct run *run);

#endif
