#include "probe/session.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "probe/client.h"
#include "probe/station.h"

#define LINGER ((msec)500) /* a caller opens its own adapters between its first two calls */
#define RAILS_FRESH_FOR ((msec)500)
#define BUDGET_MAX (60 * SECOND)
#define STUCK_AFTER (2 * SECOND) /* past its deadline, a thread can only be in a driver call */

struct caller {
    struct channel channel;
    struct message message;
    struct error error;
    size_t seat;
};

static struct {
    const struct host *host;
    struct gate gate;
    size_t callers;
    msec due[CALLERS_MAX]; /* each seat's deadline, or 0 if it is free */
    msec idle_since;
    bool reading; /* a thread is in a call of `host` */
    msec rails_read;
    struct rails rails;
} session;

static void set_deadline(struct caller *caller, msec duration)
{
    caller->channel.watch.deadline = clock_now() + MIN(duration, BUDGET_MAX);
    gate_enter(&session.gate);
    session.due[caller->seat] = caller->channel.watch.deadline;
    gate_leave(&session.gate);
}

/* Enters the gate once no other thread is reading the node. */
static int enter_to_read(struct caller *caller)
{
    gate_enter(&session.gate);
    while (session.reading)
        if (!gate_wait(&session.gate, caller->channel.watch.deadline)) {
            gate_leave(&session.gate);
            return error_set(&caller->error, "an adapter is slow to answer");
        }
    return 0;
}

/* Under the gate, which it leaves meanwhile. */
static void refresh_rails(struct rails *rails)
{
    const struct host *host = session.host;
    session.reading = true;
    gate_leave(&session.gate);
    host->list_rails(host->context, rails);
    station_describe(rails, host->config->rails, clock_now() + host->config->timeout / 3);
    gate_enter(&session.gate);
    session.rails = *rails;
    session.rails_read = clock_now();
    session.reading = false;
}

static int answer_rails(struct caller *caller)
{
    struct rails *rails = calloc(1, sizeof(*rails));
    int status = rails ? enter_to_read(caller) : error_set(&caller->error, "%m");
    if (rails && status == 0) {
        /* While an adapter holds one thread up, it gets no second one. */
        if (!session.rails_read ||
            (clock_now() > session.rails_read + RAILS_FRESH_FOR && !station_held_up()))
            refresh_rails(rails);
        *rails = session.rails;
        gate_leave_changed(&session.gate);
        caller->message = (struct message){.type = MESSAGE_RAILS, .rails = rails};
        status = channel_send(&caller->channel, &caller->message, &caller->error);
    }
    free(rails);
    return status;
}

static int answer_counters(struct caller *caller)
{
    struct port_facts *port = calloc(1, sizeof(*port));
    int status = port ? enter_to_read(caller) : error_set(&caller->error, "%m");
    if (port && status == 0) {
        session.reading = true;
        gate_leave(&session.gate);
        TEXT_COPY(port->id, caller->message.text);
        status = session.host->read_counters(session.host->context, port);
        gate_enter(&session.gate);
        session.reading = false;
        gate_leave_changed(&session.gate);
        caller->message = (struct message){.type = MESSAGE_COUNTERS, .port = port};
        status = status < 0 ? error_set(&caller->error, "no such port")
                            : channel_send(&caller->channel, &caller->message, &caller->error);
    }
    free(port);
    return status;
}

static int make_ready(struct caller *caller, const struct route *route, struct queue *queue)
{
    struct message ready = {.type = MESSAGE_READY,
                            .outcome = {RESULT_PASSED, .rung = RUNG_CONNECT}};
    struct error error;
    if (queue_connect(queue, route, &caller->message.endpoint, &error) < 0)
        client_blame_connect(route, errno, &error, &ready.outcome);
    else if (queue_expose(queue, caller->channel.watch.deadline, &ready.target, &error) < 0)
        outcome_set(&ready.outcome, RESULT_UNCHECKED, "%s", error.text);
    return channel_send(&caller->channel, &ready, &caller->error);
}

static int give_excuse(struct caller *caller, const struct route *route)
{
    struct message excuse = {
        .type = MESSAGE_EXCUSE,
        .stalled = (uint32_t)caller->channel.watch.stalled,
    };
    struct adapter *adapter =
        adapter_shared(route->near.device, caller->channel.watch.deadline, NULL);
    excuse.port_changed =
        !adapter || adapter_port_active(adapter, route->near.port) == route->near.waiting;
    if (ip_is_set(&route->near.ip))
        station_neighbours_full(&route->near.ip, excuse.text, sizeof(excuse.text));
    return channel_send(&caller->channel, &excuse, &caller->error);
}

static int offer_queue(struct caller *caller, const struct route *route, struct queue *queue)
{
    struct adapter *adapter =
        adapter_shared(route->near.device, caller->channel.watch.deadline, &caller->error);
    if (!adapter || queue_create(queue, adapter, route, false, &caller->error) < 0)
        return -1;
    struct message offer = {.type = MESSAGE_ENDPOINT, .endpoint = queue->endpoint};
    return channel_send(&caller->channel, &offer, &caller->error);
}

/* The queue pair lives until the caller hangs up. */
static int answer_open(struct caller *caller)
{
    const struct route route = caller->message.attempt.route;
    struct channel *channel = &caller->channel;
    struct message *message = &caller->message;
    struct queue queue = {0};
    set_deadline(caller, message->attempt.budget);
    int status = route.near.waiting ? 0 : offer_queue(caller, &route, &queue);
    if (status == 0)
        status = channel_receive(channel, message, &caller->error);
    if (status == 0 && message->type == MESSAGE_ENDPOINT && queue.pair) {
        status = make_ready(caller, &route, &queue);
        if (status == 0)
            status = channel_receive(channel, message, &caller->error);
    }
    if (status == 0 && message->type == MESSAGE_ASK_EXCUSE)
        status = give_excuse(caller, &route);
    queue_destroy(&queue);
    return status;
}

static void relay_overdue(void *channel)
{
    channel_send(channel, &(struct message){.type = MESSAGE_OVERDUE}, NULL);
}

static void relay_outcome(void *channel, const struct outcome *outcome)
{
    channel_send(channel, &(struct message){.type = MESSAGE_OUTCOME, .outcome = *outcome}, NULL);
}

static bool is_allowed(const struct ip *address)
{
    const char *allow = session.host->config->allow;
    return !*allow || subnets_hold(allow, address);
}

static int answer_relay(struct caller *caller)
{
    struct attempt *attempt = &caller->message.attempt;
    if (!is_allowed(&attempt->responder))
        return error_set(&caller->error, "the target %s is not in 'allow'",
                         ip_format(&attempt->responder).text);
    attempt->budget = MIN(attempt->budget, BUDGET_MAX);
    attempt->load = MIN(attempt->load, attempt->budget);
    set_deadline(caller, attempt->budget);
    struct listener listener = {relay_overdue, relay_outcome, &caller->channel};
    client_attempt(session.host->config, attempt, &listener);
    return 0;
}

static int answer(struct caller *caller)
{
    if (channel_admit(&caller->channel, session.host->config, &caller->error) < 0 ||
        channel_receive(&caller->channel, &caller->message, &caller->error) < 0)
        return -1;
    switch (caller->message.type) {
    case MESSAGE_ASK_RAILS:
        return answer_rails(caller);
    case MESSAGE_ASK_COUNTERS:
        return answer_counters(caller);
    case MESSAGE_OPEN:
        return answer_open(caller);
    case MESSAGE_RELAY:
        return answer_relay(caller);
    case MESSAGE_AUTH:
        return error_set(&caller->error, "the responder does not have auth = munge");
    default:
        return error_set(&caller->error, "that is no request");
    }
}

static void free_seat(size_t seat)
{
    gate_enter(&session.gate);
    session.due[seat] = 0;
    session.callers--;
    session.idle_since = clock_now();
    gate_leave(&session.gate);
}

static void *attend(void *argument)
{
    struct caller *caller = argument;
    int status = answer(caller);
    msec deadline = caller->channel.watch.deadline;
    if (status < 0)
        channel_refuse(&caller->channel, caller->error.text);
    /* The caller closes first, with a reset, so that neither end is left in TIME_WAIT. */
    char unread[512];
    while (wait_readable(caller->channel.fd, deadline, NULL) && clock_left(deadline) > 0 &&
           recv(caller->channel.fd, unread, sizeof(unread), 0) > 0)
        continue;
    size_t seat = caller->seat;
    channel_close(&caller->channel);
    free(caller);
    free_seat(seat);
    return NULL;
}

/* Returns NULL, or why there is no seat. */
static const char *take_seat(msec deadline, size_t *seat)
{
    const char *refusal = "the responder is busy";
    msec stuck = clock_now() - STUCK_AFTER;
    gate_enter(&session.gate);
    for (size_t i = 0; i < CALLERS_MAX; i++) {
        if (session.due[i] && session.due[i] < stuck) {
            refusal = "the responder is blocked in a driver call";
            break;
        }
        if (!session.due[i] && refusal) {
            refusal = NULL;
            *seat = i;
        }
    }
    if (!refusal) {
        session.due[*seat] = deadline;
        session.callers++;
    }
    gate_leave(&session.gate);
    return refusal;
}

static const char *seat_caller(int fd)
{
    msec deadline = clock_now() + session.host->config->timeout;
    size_t seat = 0;
    const char *refusal = take_seat(deadline, &seat);
    if (refusal)
        return refusal;
    struct caller *caller = malloc(sizeof(*caller));
    if (caller) {
        *caller = (struct caller){.channel = {fd, {.deadline = deadline}}, .seat = seat};
        if (thread_start(attend, caller) == 0)
            return NULL;
    }
    free(caller);
    free_seat(seat);
    return "the responder is out of memory";
}

static void take_call(int listener)
{
    union socket_address source = {0};
    socklen_t length = sizeof(source);
    struct channel channel = {
        .fd = accept4(listener, &source.any, &length, SOCK_NONBLOCK | SOCK_CLOEXEC)};
    if (channel.fd < 0) {
        if (errno != EAGAIN && errno != ECONNABORTED)
            clock_sleep(10, INT64_MAX);
        return;
    }
    struct ip address = ip_from_socket(&source.any);
    const char *refusal = ntohs(source.v4.sin_port) >= RESERVED_PORTS
                              ? "only root may call, from a reserved port"
                          : !is_allowed(&address) ? "the caller is not in 'allow'"
                                                  : seat_caller(channel.fd);
    if (refusal) {
        channel_refuse(&channel, refusal);
        channel_close(&channel);
    }
}

void session_serve(const struct host *host, int listener)
{
    session.host = host;
    session.idle_since = clock_now();
    gate_init(&session.gate);
    for (;;) {
        gate_enter(&session.gate);
        bool busy = session.callers > 0 || station_held_up();
        msec until = (busy ? clock_now() : session.idle_since) + LINGER;
        gate_leave(&session.gate);
        if (clock_left(until) == 0)
            return;
        if (wait_readable(listener, until, NULL))
            take_call(listener);
    }
}
