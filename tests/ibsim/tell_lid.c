/*
 * tell_lid LID: answers one caller as a responder with one InfiniBand rail would. The real one
 * learns its LID through verbs, which ibsim lacks.
 */
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "probe/channel.h"

int main(int argc, char **argv)
{
    static struct config config;
    config_defaults(&config);
    uint64_t lid;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(config.port)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (argc != 2 || parse_count(argv[1], &lid) < 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(listener, 1) < 0)
        return 2;
    fputs("listening\n", stderr);

    struct channel channel = {.fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)};
    channel.watch.deadline = clock_now() + MINUTE;
    static struct rails rails = {.node = "n2", .count = 1};
    rails.items[0] = (struct rail){.device = "mlx5_7",
                                   .port = 1,
                                   .id = "rail",
                                   .state = RAIL_ACTIVE,
                                   .link_layer = LINK_INFINIBAND,
                                   .lid = (uint16_t)lid};
    struct message question = {0}, answer = {.type = MESSAGE_RAILS, .rails = &rails};
    return channel_expect(&channel, MESSAGE_ASK_RAILS, &question, NULL) < 0 ||
           channel_send(&channel, &answer, NULL) < 0;
}
