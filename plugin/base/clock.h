/* Time and deadlines. Durations and moments are milliseconds; a moment counts from boot. */
#ifndef RAILCHECK_BASE_CLOCK_H
#define RAILCHECK_BASE_CLOCK_H

#include "base/units.h"

/* The present moment. It never steps, and goes on while the machine is suspended. */
msec clock_now(void);

/* Milliseconds since 1970, for display. It may step. */
msec clock_wall(void);

/* What is left until `deadline`, never below 0: a timeout for poll(). */
int clock_left(msec deadline);

/* Sleeps for `duration`, or until `deadline` if that is sooner. */
void clock_sleep(msec duration, msec deadline);

#endif
