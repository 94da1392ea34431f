#include "probe/client.h"

#include <errno.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "probe/address.h"
#include "probe/station.h"

#define START_WAIT ((msec)100)
#define START_TRIES 4
#define RELAY_MARGIN ((msec)50)

/* The kernel repeats an ARP request after 1 s, and two attempts must outlast that. */
#define ADDRESS_PATIENCE ((msec)400)
#define ADDRESS_PATIENCE_LONG ((msec)900)

static int ask(struct channel *channel, struct message *message, enum message_type answer,
               struct error *error)
{
    int status = channel_send(channel, message, error) < 0
                     ? -1
                     : channel_expect(channel, answer, message, error);
    channel_close(channel);
    errno = clock_left(channel->watch.deadline) ? EPROTO : ETIMEDOUT;
    return status;
}

int client_ask_rails(const struct config *config, const struct ip *responder, msec deadline,
                     struct rails *rails, struct error *error)
{
    struct channel channel = {0};
    for (int tries = 1; channel_dial(&channel, config, responder, deadline, error) < 0; tries++) {
        if (errno != ECONNREFUSED || tries == START_TRIES)
            return -1;
        clock_sleep(START_WAIT, deadline);
    }
    struct message message = {.type = MESSAGE_ASK_RAILS, .rails = rails};
    return ask(&channel, &message, MESSAGE_RAILS, error);
}

int client_ask_counters(const struct config *config, const struct ip *responder, msec deadline,
                        struct port_facts *port, struct error *error)
{
    struct channel channel = {0};
    struct message message = {.type = MESSAGE_ASK_COUNTERS, .port = port};
    TEXT_COPY(message.text, port->id);
    if (channel_dial(&channel, config, responder, deadline, error) < 0)
        return -1;
    return ask(&channel, &message, MESSAGE_COUNTERS, error);
}

/* One attempt in progress. Each step returns -1 once the outcome is settled. */
struct climb {
    const struct attempt *attempt;
    const struct route *route;
    struct channel channel;
    struct watch watch; /* of the waits for the fabric */
    struct adapter *adapter;
    struct queue queue;
    struct resolver resolver;
    struct message message;
    struct outcome outcome;
    struct error error;
};

static int unchecked(struct climb *climb)
{
    return outcome_set(&climb->outcome, RESULT_UNCHECKED, "%s", climb->error.text);
}

static msec patience_of(const struct climb *climb)
{
    return climb->attempt->patient ? ADDRESS_PATIENCE_LONG : ADDRESS_PATIENCE;
}

/* On RoCE, connecting a queue pair resolves the far end's MAC address. */
int client_blame_connect(const struct route *route, int cause, const struct error *error,
                         struct outcome *outcome)
{
    if (route->ethernet && ip_is_set(&route->far.ip) &&
        (cause == ETIMEDOUT || cause == EHOSTUNREACH))
        return address_blame(route, cause, outcome);
    return outcome_set(outcome, RESULT_UNCHECKED, "%s", error->text);
}

/* A port passes through INIT whenever its link comes up, so it gets time to leave. */
static int await_port(struct climb *climb)
{
    msec until = clock_now() + patience_of(climb);
    clock_sleep(patience_of(climb), climb->watch.deadline);
    if (clock_left(until) > 0)
        return outcome_set(&climb->outcome, RESULT_UNCHECKED, "the port is not active yet");
    if (climb->route->near.waiting && adapter_port_active(climb->adapter, climb->route->near.port))
        return outcome_set(&climb->outcome, RESULT_UNCHECKED, "the port has just become active");
    return outcome_set(&climb->outcome, RESULT_FAILED, "%s port has a link but is not ACTIVE",
                       climb->route->near.waiting ? "this" : "the peer's");
}

/* Both ends make their queue pairs at once, and then both connect them at once. */
static int join(struct climb *climb)
{
    struct message *message = &climb->message;
    struct error *error = &climb->error;
    climb->outcome.rung = RUNG_CONNECT;
    if (queue_create(&climb->queue, climb->adapter, climb->route, true, error) < 0)
        return unchecked(climb);
    *message = (struct message){.type = MESSAGE_ENDPOINT, .endpoint = climb->queue.endpoint};
    if (channel_send(&climb->channel, message, error) < 0 ||
        channel_expect(&climb->channel, MESSAGE_ENDPOINT, message, error) < 0)
        return unchecked(climb);
    if (queue_connect(&climb->queue, climb->route, &message->endpoint, error) < 0)
        return client_blame_connect(climb->route, errno, error, &climb->outcome);
    if (queue_start(&climb->queue, climb->attempt->patient, error) < 0)
        return unchecked(climb);
    if (climb->route->ethernet) /* where the peer may be waiting for ARP */
        watch_wait(&climb->watch, climb->channel.fd, climb->watch.deadline);
    if (channel_expect(&climb->channel, MESSAGE_READY, message, error) < 0)
        return unchecked(climb);
    if (message->outcome.result == RESULT_PASSED)
        return 0;
    climb->outcome.rung = message->outcome.rung;
    return outcome_set(&climb->outcome, message->outcome.result, "at the peer: %s",
                       message->outcome.why);
}

static int resolve(struct climb *climb)
{
    climb->resolver = (struct resolver){.adapter = climb->adapter, .route = climb->route};
    return address_resolve(&climb->resolver, patience_of(climb), &climb->watch, &climb->outcome);
}

/* InfiniBand's transfers need no IP address. They go first, so that a failure after them is
 * IPoIB's. */
static void climb_rungs(struct climb *climb)
{
    bool ethernet = climb->route->ethernet;
    if ((ethernet && resolve(climb) < 0) || join(climb) < 0)
        return;
    queue_climb(&climb->queue, &climb->message.target, climb->attempt->load, &climb->watch,
                &climb->outcome);
    if (!ethernet && climb->outcome.result == RESULT_PASSED)
        resolve(climb);
}

static void climb_ladder(struct climb *climb, const struct config *config)
{
    const struct attempt *attempt = climb->attempt;
    msec deadline = climb->watch.deadline;
    struct error *error = &climb->error;
    climb->message = (struct message){.type = MESSAGE_OPEN, .attempt = *attempt};
    climb->message.attempt.route = route_reverse(&attempt->route);
    if (channel_dial(&climb->channel, config, &attempt->responder, deadline, error) < 0 ||
        channel_send(&climb->channel, &climb->message, error) < 0 ||
        !(climb->adapter = adapter_shared(attempt->route.near.device, deadline, error)))
        unchecked(climb);
    else if (attempt->route.near.waiting || attempt->route.far.waiting)
        await_port(climb);
    else
        climb_rungs(climb);
}

static int ask_excuse(struct climb *climb)
{
    struct message *message = &climb->message;
    message->type = MESSAGE_ASK_EXCUSE;
    int status = channel_send(&climb->channel, message, &climb->error);
    /* Answers that were not needed before the failure may come first. */
    while (status == 0 && message->type != MESSAGE_EXCUSE)
        status = channel_receive(&climb->channel, message, &climb->error);
    return status;
}

/* A failure stands only if both ends were there throughout, on time, and able to resolve. */
static void hear_excuses(struct climb *climb)
{
    struct outcome *outcome = &climb->outcome;
    const struct route_end *near = &climb->route->near;
    char why[sizeof(outcome->why)];
    if (outcome->rung <= RUNG_SMALL && ip_is_set(&near->ip) &&
        station_neighbours_full(&near->ip, why, sizeof(why)))
        outcome_set(outcome, RESULT_UNCHECKED, "the %s", why);
    else if (outcome->result != RESULT_FAILED)
        return;
    else if (!near->waiting && !adapter_port_active(climb->adapter, near->port))
        outcome_set(outcome, RESULT_UNCHECKED, "the port went down");
    else if (ask_excuse(climb) < 0)
        unchecked(climb);
    else if (climb->message.port_changed)
        outcome_set(outcome, RESULT_UNCHECKED, "the peer's port has just changed its state");
    else if (*climb->message.text && outcome->rung <= RUNG_SMALL)
        outcome_set(outcome, RESULT_UNCHECKED, "the peer's %s", climb->message.text);
    else if (!outcome->wrong_data && outcome->rung != RUNG_CONNECT &&
             3 * MAX(climb->watch.stalled, climb->message.stalled) > climb->watch.waited)
        outcome_set(outcome, RESULT_UNCHECKED, "an end was too busy to answer in time");
}

void client_attempt(const struct config *config, const struct attempt *attempt,
                    const struct listener *listener)
{
    int64_t began = microseconds();
    struct climb climb = {
        .attempt = attempt,
        .route = &attempt->route,
        .channel.fd = -1,
        .watch = {clock_now() + attempt->budget, listener->overdue, .context = listener->context},
        .outcome.rung = RUNG_CONNECT,
    };
    climb_ladder(&climb, config);
    if (climb.outcome.result != RESULT_PASSED)
        hear_excuses(&climb);
    climb.outcome.microseconds = (uint32_t)(microseconds() - began);
    listener->ended(listener->context, &climb.outcome);

    queue_destroy(&climb.queue);
    channel_close(&climb.channel);
    address_release(&climb.resolver);
}

void client_relay(const struct config *config, const struct ip *responder,
                  const struct attempt *attempt, const struct listener *listener)
{
    struct channel channel = {0};
    struct message message = {.type = MESSAGE_RELAY, .attempt = *attempt};
    struct error error;
    message.attempt.budget -= MIN(attempt->budget, RELAY_MARGIN);
    int status = channel_dial(&channel, config, responder, clock_now() + attempt->budget, &error);
    if (status == 0)
        status = channel_send(&channel, &message, &error);
    while (status == 0 && message.type != MESSAGE_OUTCOME) {
        status = channel_receive(&channel, &message, &error);
        if (status == 0 && message.type == MESSAGE_OVERDUE)
            listener->overdue(listener->context);
    }
    channel_close(&channel);
    if (status < 0) {
        message.outcome = (struct outcome){.rung = RUNG_CONNECT};
        outcome_set(&message.outcome, RESULT_UNCHECKED, "%s", error.text);
    }
    listener->ended(listener->context, &message.outcome);
}
