/* Stuck RDMA resources and the self-test, as the hooks use them. Each call adds findings. */
#ifndef RAILCHECK_FLOW_STUCK_H
#define RAILCHECK_FLOW_STUCK_H

#include "flow/run.h"

/* Looks for resources that jobs left behind. Returns whether it saw all, and none was stuck. */
bool stuck_check(struct run *run);

/* Tests each watched adapter against itself. Returns whether all passed. */
bool stuck_self_test(struct run *run);

#endif
