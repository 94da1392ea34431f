/*
 * crowd RAILS [BAD_ADDRESS...]
 *
 * Stands in for the responders of a large cluster, for `railcheck probe`: each loopback address is
 * a node. Probes are made up. They pass, but on the first rail of a bad node.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "probe/channel.h"

#define THREADS 8

static struct config config;
static int listener, rail_count;
static char bad[1024];

static void describe(const struct ip *node, struct rails *rails)
{
    rails->count = (uint8_t)rail_count;
    rails->host = mix_bytes(0, node, sizeof(*node));
    for (uint8_t i = 0; i < rails->count; i++) {
        struct rail *rail = &rails->items[i];
        *rail = (struct rail){.port = 1, .state = RAIL_ACTIVE, .link_layer = LINK_ETHERNET};
        rail->mtu = 4096;
        rail->address_count = 1;
        rail->addresses[0].subnet = (struct subnet){*node, 112};
        rail->addresses[0].subnet.ip.bytes[13] = i;
        TEXT_FORMAT(rail->device, "mlx5_%d", i);
    }
}

static void answer(struct channel *channel, const struct ip *node)
{
    struct rails rails = {0};
    struct message message = {0};
    if (channel_receive(channel, &message, NULL) < 0)
        return;
    if (message.type == MESSAGE_ASK_RAILS) {
        describe(node, &rails);
        message = (struct message){.type = MESSAGE_RAILS, .rails = &rails};
    } else {
        bool fails = message.attempt.route.near.ip.bytes[13] == 0 &&
                     (subnets_hold(bad, node) || subnets_hold(bad, &message.attempt.responder));
        message.type = MESSAGE_OUTCOME;
        message.outcome.result = fails ? RESULT_FAILED : RESULT_PASSED;
        message.outcome.rung = fails ? RUNG_WRITE : RUNG_READ;
    }
    channel_send(channel, &message, NULL);
}

static void *serve(void *unused)
{
    for (;;) {
        union socket_address own = {0};
        struct channel channel = {accept(listener, NULL, NULL), {.deadline = INT64_MAX}};
        if (channel.fd < 0 || getsockname(channel.fd, &own.any, &(socklen_t){sizeof(own)}) < 0)
            continue;
        struct ip node = ip_from_socket(&own.any);
        answer(&channel, &node);
        wait_readable(channel.fd, clock_now() + SECOND, NULL);
        channel_close(&channel);
    }
    return unused;
}

int main(int argc, char **argv)
{
    config_defaults(&config);
    rail_count = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;
    for (int i = 2; i < argc; i++)
        TEXT_APPEND(bad, "%s ", argv[i]);
    union socket_address any = {.v4 = {.sin_family = AF_INET, .sin_port = htons(config.port)}};
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, &any.any, sizeof(any.v4)) < 0 || listen(listener, 4096) < 0)
        err(1, "cannot listen");
    for (int i = 1; i < THREADS; i++)
        thread_start(serve, NULL);
    puts("listening");
    fflush(stdout);
    serve(NULL);
}
