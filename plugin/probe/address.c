#include "probe/address.h"

#include <errno.h>
#include <infiniband/ib.h>

#include "base/clock.h"

#define MANAGER_PATIENCE ((msec)150)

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
    resolver->id = NULL;
    resolver->events = NULL;
}

/* Returns 0 or an errno. The kernel's timer is coarse and may fire early, so ours decides. */
static int start(struct resolver *resolver, struct sockaddr *near, struct sockaddr *far,
                 msec patience)
{
    watchdog_enter(resolver->adapter->name, "rdma_resolve_addr");
    bool started = (resolver->events = rdma_create_event_channel()) &&
                   rdma_create_id(resolver->events, &resolver->id, NULL, RDMA_PS_TCP) == 0 &&
                   rdma_resolve_addr(resolver->id, near, far, (int)(4 * patience)) == 0;
    int cause = started ? 0 : errno;
    watchdog_leave();
    return cause;
}

/* Returns 0 if the wanted event comes in time, else an errno. */
static int await(struct resolver *resolver, enum rdma_cm_event_type wanted, struct watch *watch,
                 msec until)
{
    if (!watch_wait(watch, resolver->events->fd, until))
        return clock_left(until) ? ETIME : ETIMEDOUT;
    struct rdma_cm_event *event;
    int status;
    DRIVER_CALL(status, resolver->adapter, rdma_get_cm_event, resolver->events, &event);
    if (status < 0)
        return errno;
    int cause = event->event == wanted ? 0 : event->status < 0 ? -event->status : EPROTO;
    rdma_ack_cm_event(event);
    return cause;
}

/* Asks for the path by GID, which takes no ARP. */
static bool manager_gives_path(struct resolver *resolver, msec deadline)
{
    const struct route *route = resolver->route;
    struct sockaddr_ib near = {.sib_family = AF_IB};
    int status;
    DRIVER_CALL(status, resolver->adapter, ibv_query_pkey, resolver->adapter->context,
                route->near.port, route->near.pkey_index, &near.sib_pkey);
    struct sockaddr_ib far = near;
    memcpy(&near.sib_addr, &route->near.gid, sizeof(near.sib_addr));
    memcpy(&far.sib_addr, &route->far.gid, sizeof(far.sib_addr));

    struct watch watch = {.deadline = deadline};
    msec until = clock_now() + MANAGER_PATIENCE;
    address_release(resolver);
    /* rdma_resolve_route() may wait for ibacm, which is no driver. */
    return status == 0 &&
           start(resolver, (struct sockaddr *)&near, (struct sockaddr *)&far, SECOND) == 0 &&
           await(resolver, RDMA_CM_EVENT_ADDR_RESOLVED, &watch, until) == 0 &&
           rdma_resolve_route(resolver->id, (int)SECOND) == 0 &&
           await(resolver, RDMA_CM_EVENT_ROUTE_RESOLVED, &watch, until) == 0;
}

int address_resolve(struct resolver *resolver, msec patience, struct watch *watch,
                    struct outcome *outcome)
{
    const struct route *route = resolver->route;
    if (!ip_is_set(&route->near.ip) || !ip_is_set(&route->far.ip))
        return 0;
    union socket_address near, far;
    ip_to_socket(&route->near.ip, 0, &near);
    ip_to_socket(&route->far.ip, 0, &far);
    int cause = start(resolver, &near.any, &far.any, patience);
    if (!cause)
        cause = await(resolver, RDMA_CM_EVENT_ADDR_RESOLVED, watch, clock_now() + patience);
    if (!cause)
        return 0;
    struct outcome failure = *outcome;
    address_blame(route, cause, &failure);
    resolver->manager_silent = failure.result == RESULT_FAILED && !route->ethernet &&
                               !manager_gives_path(resolver, watch->deadline);
    if (resolver->manager_silent)
        return 0;
    *outcome = failure;
    return -1;
}
