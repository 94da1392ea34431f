/* The way through an InfiniBand fabric to a peer. */
#ifndef RAILCHECK_FLOW_FABRIC_H
#define RAILCHECK_FLOW_FABRIC_H

#include "flow/run.h"

/* After a path fault: traces from our port to the peer's LID, and adds what the hops show. */
void fabric_explain_path(struct run *run, const struct port_facts *port, const char *peer,
                         uint16_t lid);

#endif
