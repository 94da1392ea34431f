/* What the responder tells other nodes of this one. */
#ifndef RAILCHECK_FLOW_SERVE_H
#define RAILCHECK_FLOW_SERVE_H

#include "flow/run.h"
#include "probe/session.h"

/* The run must outlive the responder. */
struct host serve_host(struct run *run);

#endif
