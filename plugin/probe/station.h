/* This node as one end of a probe. These make driver calls. */
#ifndef RAILCHECK_PROBE_STATION_H
#define RAILCHECK_PROBE_STATION_H

#include "base/units.h"
#include "probe/rail.h"

/*
 * Opens the adapters of a list from rails_list(), all at once, describes each rail and applies the
 * `rails` setting. A rail that is not described by the deadline becomes RAIL_UNKNOWN.
 */
void station_describe(struct rails *rails, const char *setting, msec deadline);

/* Whether an adapter that missed that deadline is still being opened or queried. */
bool station_held_up(void);

/* The sum of the port's counters of packets that it sent again; 0 if it has none. */
uint64_t station_retransmissions(int sys, const struct rail *rail);

/* Whether the kernel's table of neighbours for such addresses is overflowing. Says so in `why`. */
bool station_neighbours_full(const struct ip *like, char *why, size_t size);

#endif
