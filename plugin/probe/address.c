#include "probe/address.h"

#include <errno.h>

#include "base/clock.h"

int address_blame(const struct route *route, int cause, struct outcome *outcome)
{
    outcome->rung = RUNG_ADDRESS;
    errno = cause;
    if (cause == ETIMEDOUT || cause == EHOSTUNREACH)
        return outcome_set(outcome, RESULT_FAILED, "%s does not answer %s",
                           ip_format(&route->far.ip).text,
                           ip_is_v4(&route->far.ip) ? "ARP" : "neighbour discovery");
    return outcome_set(outcome, RESULT_UNCHECKED, "cannot resolve %s: %m",
                       ip_format(&route->far.ip).text);
}

void address_release(struct resolver *resolver)
{
    if (resolver->id)
        rdma_destroy_id(resolver->id);
    if (resolver->events)
        rdma_destroy_event_channel(resolver->events);
}

static int start(struct resolver *resolver, msec patience)
{
    union socket_address near, far;
    ip_to_socket(&resolver->route->near.ip, 0, &near);
    ip_to_socket(&resolver->route->far.ip, 0, &far);
    resolver->events = rdma_create_event_channel();
    if (!resolver->events || rdma_create_id(resolver->events, &resolver->id, NULL, RDMA_PS_TCP) < 0)
        return -1;
    /* The kernel's timer is coarse and may fire early, so ours decides. */
    return rdma_resolve_addr(resolver->id, &near.any, &far.any, (int)(4 * patience));
}

/* Returns 0 if the address is resolved in time, else an errno. */
static int await(struct resolver *resolver, struct watch *watch, msec until)
{
    if (!watch_wait(watch, resolver->events->fd, until))
        return clock_left(until) ? ETIME : ETIMEDOUT;
    struct rdma_cm_event *event;
    int status;
    DRIVER_CALL(status, resolver->adapter, rdma_get_cm_event, resolver->events, &event);
    if (status < 0)
        return errno;
    bool resolved = event->event == RDMA_CM_EVENT_ADDR_RESOLVED;
    int cause = event->status < 0 ? -event->status : EPROTO;
    rdma_ack_cm_event(event);
    return resolved ? 0 : cause;
}

int address_resolve(struct resolver *resolver, msec patience, struct watch *watch,
                    struct outcome *outcome)
{
    const struct route *route = resolver->route;
    if (!ip_is_set(&route->near.ip) || !ip_is_set(&route->far.ip))
        return 0;
    watchdog_enter(resolver->adapter->name, "rdma_resolve_addr");
    int cause = start(resolver, patience) < 0 ? errno : 0;
    watchdog_leave();
    if (!cause)
        cause = await(resolver, watch, clock_now() + patience);
    return cause ? address_blame(route, cause, outcome) : 0;
}
