/* The switch port at the other end of each InfiniBand cable, and its error counters. */
#ifndef RAILCHECK_OBSERVE_FAR_END_H
#define RAILCHECK_OBSERVE_FAR_END_H

#include "observe/facts.h"
#include "observe/mad.h"

/* How long a switch that would not answer is left alone, unless the link goes down meanwhile. */
#define FAR_END_SHORT_REST (5 * MINUTE) /* it had answered until then */
#define FAR_END_LONG_REST (6 * HOUR)

struct cable {
    struct port_facts *port;
    int channel;
};

/* Whether the port's switch is being left alone; `far_unchecked` then says so. */
bool far_end_resting(struct port_facts *port, msec now);

/*
 * Brings each port's `far` up to date, and fills either `far_counters` or `far_unchecked`. That
 * takes 3 MADs where the far end is known and 5 where not. `now` is on the ledger's clock.
 */
void far_ends_read(struct mad_engine *engine, const struct cable *cables, size_t count, msec now,
                   const struct counter_choice *choice);

#endif
