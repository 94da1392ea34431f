/*
 * rank writer|target OWN_FILE OTHER_FILE
 *
 * One of a job's two ranks on rxe0, which find each other through files. The writer writes until a
 * request fails, and prints why. perftest would not do: with its retry count, rxe never gives up.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "probe/queue.h"

#define NEED(condition) ((condition) ? (void)0 : err(2, "%s", #condition))

struct card {
    struct rail rail;
    struct endpoint endpoint;
    struct target target;
};

int main(int argc, char **argv)
{
    struct card own = {.rail.port = 1}, *other;
    struct route route = {.near.port = 1};
    struct queue queue = {0};
    struct ifaddrs *interfaces;
    struct outcome outcome = {0};
    NEED(argc == 4 && getifaddrs(&interfaces) == 0);
    bool writer = strcmp(argv[1], "writer") == 0;
    struct adapter *adapter = adapter_open("rxe0", NULL);
    NEED(adapter && adapter_describe(adapter, interfaces, &own.rail, NULL) == 0);
    NEED(queue_create(&queue, adapter, &route, writer, NULL) == 0);
    NEED(writer || queue_expose(&queue, 0, &own.target, NULL) == 0);
    own.endpoint = queue.endpoint;
    NEED(file_replace(AT_FDCWD, argv[2], (const char *)&own, sizeof(own), 0644) == 0);
    while (!(other = (struct card *)file_load(AT_FDCWD, argv[3], 2 * sizeof(own), NULL)))
        usleep(20000);
    NEED(!route_choose(&own.rail, &other->rail, &route));
    NEED(queue_connect(&queue, &route, &other->endpoint, NULL) == 0);
    if (!writer)
        pause();
    NEED(queue_start(&queue, true, NULL) == 0);
    queue_climb(&queue, &other->target, HOUR, &(struct watch){.deadline = INT64_MAX}, &outcome);
    errx(1, "%s", outcome.why);
}
