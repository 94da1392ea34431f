/*
 * Calls a responder as another railcheck would, and as a broken one might. It needs no RDMA.
 *
 *   caller rails ADDRESS                   prints the rails, or why there are none
 *   caller probe ADDRESS TARGET N THREADS  has ADDRESS probe TARGET N times; prints the results
 *   caller vanish ADDRESS TARGET N         opens N queue pairs, and hangs up at different points
 *   caller stall ADDRESS TARGET N          opens N queue pairs, prints "stalled", and sleeps
 *   caller send ADDRESS HEX                sends the bytes, and prints the answer
 *
 * CALLER_MUNGE names a MUNGE socket to authenticate with.
 */
#include <err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "probe/client.h"

#define PATIENCE (60 * SECOND)
#define THREADS_MAX 256
#define NEED(call) ((call) >= 0 ? (void)0 : errx(1, "%s", error.text))

static struct config config;
static struct error error;
static struct ip responder;
static struct attempt attempts[RAILS_MAX];
static size_t rail_count;
static atomic_long left, results[RESULTS];

static struct ip address_of(const char *text)
{
    struct subnet subnet;
    if (subnet_parse(text, &subnet) < 0)
        errx(2, "bad address %s", text);
    return subnet.ip;
}

static void plan_attempts(const char *target)
{
    static struct rails near, far;
    struct ip address = address_of(target);
    NEED(client_ask_rails(&config, &responder, clock_now() + PATIENCE, &near, &error));
    NEED(client_ask_rails(&config, &address, clock_now() + PATIENCE, &far, &error));
    for (rail_count = 0; rail_count < near.count; rail_count++) {
        attempts[rail_count] = (struct attempt){address, .patient = true, .budget = PATIENCE};
        if (route_choose(&near.items[rail_count], &far.items[rail_count],
                         &attempts[rail_count].route))
            errx(1, "no route");
    }
}

static void ignore(void *context)
{
    (void)context;
}

static void keep_outcome(void *kept, const struct outcome *outcome)
{
    *(struct outcome *)kept = *outcome;
}

/* As in a hook, one failure is none: an ARP reply can go astray on a sound rail. */
static void *probe_on(void *unused)
{
    for (long turn; (turn = left--) > 0;) {
        struct outcome outcome = {.result = RESULT_FAILED};
        for (int tries = 0; tries < 2 && outcome.result == RESULT_FAILED; tries++)
            client_relay(&config, &responder, &attempts[turn % rail_count],
                         &(struct listener){ignore, keep_outcome, &outcome});
        results[outcome.result]++;
        if (outcome.result != RESULT_PASSED)
            warnx("%s", outcome.why);
    }
    return unused;
}

static void probe(long count)
{
    pthread_t threads[THREADS_MAX];
    for (long i = 0; i < count && i < THREADS_MAX; i++)
        if (pthread_create(&threads[i], NULL, probe_on, NULL) != 0)
            errx(1, "no thread");
    for (long i = 0; i < count && i < THREADS_MAX; i++)
        pthread_join(threads[i], NULL);
    printf("passed=%ld failed=%ld unchecked=%ld\n", results[RESULT_PASSED], results[RESULT_FAILED],
           results[RESULT_UNCHECKED]);
}

/* Goes through the first `steps` of the three that connect a queue pair. */
static struct channel open_queue(long steps)
{
    struct channel channel = {0};
    struct message message = {.type = MESSAGE_OPEN, .attempt = attempts[0]};
    NEED(channel_dial(&channel, &config, &responder, clock_now() + PATIENCE, &error));
    NEED(channel_send(&channel, &message, &error));
    if (steps > 1) {
        NEED(channel_expect(&channel, MESSAGE_ENDPOINT, &message, &error));
        NEED(channel_send(&channel, &message, &error));
    }
    if (steps > 2)
        NEED(channel_expect(&channel, MESSAGE_READY, &message, &error));
    return channel;
}

static void send_bytes(const char *hex)
{
    struct channel channel = {0};
    struct message message = {0};
    NEED(channel_dial(&channel, &config, &responder, clock_now() + PATIENCE, &error));
    for (; hex[0] && hex[1]; hex += 2) {
        uint8_t byte = (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
        send(channel.fd, &byte, 1, MSG_NOSIGNAL);
    }
    NEED(channel_receive(&channel, &message, &error));
}

static void print_rails(void)
{
    static struct rails rails;
    NEED(client_ask_rails(&config, &responder, clock_now() + PATIENCE, &rails, &error));
    for (size_t i = 0; i < rails.count; i++)
        printf("%s/%d%s%s\n", rails.items[i].device, rails.items[i].port,
               *rails.items[i].why ? " " : "", rails.items[i].why);
}

int main(int argc, char **argv)
{
    const char *munge = getenv("CALLER_MUNGE");
    config_defaults(&config);
    config.auth = munge ? AUTH_MUNGE : AUTH_PORT;
    TEXT_COPY(config.munge_socket, munge ? munge : "");
    if (argc < 3)
        errx(2, "see the top of caller.c");
    responder = address_of(argv[2]);
    if (argc == 3)
        print_rails();
    if (argc == 4)
        send_bytes(argv[3]);
    if (argc <= 4)
        return 0;
    plan_attempts(argv[3]);
    left = strtol(argv[4], NULL, 10);
    if (argc == 6)
        probe(strtol(argv[5], NULL, 10));
    bool stall = strcmp(argv[1], "stall") == 0;
    for (; left > 0; left--) {
        struct channel channel = open_queue(stall ? 3 : 1 + left % 3);
        if (!stall)
            channel_close(&channel);
    }
    if (stall && puts("stalled") >= 0 && fflush(stdout) == 0)
        pause();
    return 0;
}
