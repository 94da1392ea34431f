#include "probe/self_test.h"

#include <errno.h>

#include "base/text.h"
#include "probe/queue.h"

/* Drivers say "none left" in many ways, EINVAL among them, so only these count as broken. */
static bool is_adapter_fault(int cause)
{
    return cause == EIO || cause == EREMOTEIO || cause == ETIMEDOUT || cause == ENXIO ||
           cause == ENOLINK;
}

static int find_route(struct adapter *adapter, int port, struct route *route, struct error *error)
{
    struct rail rail = {.port = (uint8_t)port};
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0) {
        errno = ENOMEM;
        return error_set(error, "cannot list the network interfaces");
    }
    int described = adapter_describe(adapter, interfaces, &rail, error);
    freeifaddrs(interfaces);
    if (described < 0)
        return -1;
    errno = ENOTSUP;
    if (rail.state == RAIL_UNSUPPORTED)
        return error_set(error, "the adapter is not InfiniBand or RoCE");
    if (rail.state != RAIL_ACTIVE) {
        errno = ENETDOWN;
        return error_set(error, "the port is not active");
    }
    if (route_choose(&rail, &rail, route) || (route->ethernet && !ip_is_set(&route->near.ip)))
        return error_set(error, "the port has no address or P_Key that it can reach itself by");
    return 0;
}

static int join(struct adapter *adapter, int port, struct queue queues[2], struct target *target,
                struct error *error)
{
    struct route route;
    if (find_route(adapter, port, &route, error) < 0 ||
        queue_create(&queues[0], adapter, &route, true, error) < 0 ||
        queue_create(&queues[1], adapter, &route, false, error) < 0 ||
        queue_connect(&queues[0], &route, &queues[1].endpoint, error) < 0 ||
        queue_connect(&queues[1], &route, &queues[0].endpoint, error) < 0 ||
        queue_start(&queues[0], true, error) < 0)
        return -1;
    return queue_expose(&queues[1], 0, target, error);
}

struct outcome self_test(const char *device, int port, msec deadline)
{
    struct outcome outcome = {.rung = RUNG_CONNECT};
    struct queue queues[2] = {0};
    struct watch watch = {.deadline = deadline};
    struct target target;
    struct error error;
    struct adapter *adapter = adapter_open(device, &error);
    if (!adapter || join(adapter, port, queues, &target, &error) < 0) {
        outcome.not_offered = errno == ENOTSUP;
        outcome_set(&outcome, is_adapter_fault(errno) ? RESULT_FAILED : RESULT_UNCHECKED, "%s",
                    error.text);
    } else if (queue_climb(&queues[0], &target, 0, &watch, &outcome) < 0 &&
               is_adapter_fault(errno)) {
        outcome.result = RESULT_FAILED;
    }
    if (outcome.result == RESULT_FAILED && outcome.rung >= RUNG_SMALL && !outcome.wrong_data &&
        (2 * watch.stalled > watch.waited || !adapter_port_active(adapter, (uint8_t)port)))
        outcome_set(&outcome, RESULT_UNCHECKED, "the node was too busy, or the port went down");
    queue_destroy(&queues[0]);
    queue_destroy(&queues[1]);
    adapter_close(adapter);
    return outcome;
}
