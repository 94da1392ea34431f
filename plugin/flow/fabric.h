/* The way through an InfiniBand fabric to a peer. Call these outside any worker. */
#ifndef RAILCHECK_FLOW_FABRIC_H
#define RAILCHECK_FLOW_FABRIC_H

#include "flow/run.h"
#include "observe/trace.h"

/* However large a job is, only so many of its nodes trace, once each. */
#define TRACERS_MAX 64

/*
 * Traces from our port to the peer's LID, adds what the hops show to the findings, and the hops to
 * "traces" in the details. Returns -1 if the fabric could not be asked at all.
 */
int fabric_trace(struct run *run, const struct port_facts *port, const char *peer, uint16_t lid,
                 struct trace *trace, struct error *error);

/* Whether the node at `place` among a job's `count` is one of its TRACERS_MAX. */
bool fabric_is_tracer(const char *job, size_t place, size_t count);

/* After a path fault: the same, unless that would burden the fabric or raise traps. */
void fabric_explain_path(struct run *run, const struct port_facts *port, const char *peer,
                         uint16_t lid);

#endif
