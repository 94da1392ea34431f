/* The ladder's address rung: rdma_cm resolves the peer's IP address. */
#ifndef RAILCHECK_PROBE_ADDRESS_H
#define RAILCHECK_PROBE_ADDRESS_H

#include <rdma/rdma_cma.h>

#include "probe/queue.h"

/* Starts zeroed, but for its adapter and route. */
struct resolver {
    struct adapter *adapter;
    const struct route *route;
    struct rdma_event_channel *events;
    struct rdma_cm_id *id;
};

/* Returns -1 with the outcome, or 0 if it resolves or an end has no IP address. */
int address_resolve(struct resolver *resolver, msec patience, struct watch *watch,
                    struct outcome *outcome);

/* Ends any query that is under way. */
void address_release(struct resolver *resolver);

/* Where a failure to resolve, with this errno, leaves a probe. Returns -1. */
int address_blame(const struct route *route, int cause, struct outcome *outcome);

#endif
