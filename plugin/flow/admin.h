/* What an admin asks of this node. Each says what it did in `said`, or fails with the cause there.
 */
#ifndef RAILCHECK_FLOW_ADMIN_H
#define RAILCHECK_FLOW_ADMIN_H

#include "flow/run.h"

/* Accepts the present state of the ports that match as normal. */
int admin_forget(struct run *run, const char *pattern, struct error *said);

/* Ignores what happens for this long. 0 ends a pause. */
int admin_pause(struct run *run, msec duration, struct error *said);

/* Lifts our drain. */
int admin_release(struct run *run, struct error *said);

#endif
