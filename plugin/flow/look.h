/* Looking at the node's own ports. */
#ifndef RAILCHECK_FLOW_LOOK_H
#define RAILCHECK_FLOW_LOOK_H

#include "flow/run.h"

/*
 * Reads every port into run->look, in a worker, with the counters of those that are watched.
 * run->ledger says what is known already. What could not be read is noted as unchecked.
 */
void look_at_ports(struct run *run);

/*
 * Loads run->ledger afresh and reads each port's identity and state into run->look, in this
 * process, with no counters. A port is watched if its `unwatched` is NULL. A watched port that is
 * gone is listed in its place as PORT_DOWN, with `read` false. It needs no privilege.
 */
void look_at_states(struct run *run);

#endif
