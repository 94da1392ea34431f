/*
 * Lists and counts all resources of rxe0, over and over. Prints the queue pairs, the best time of a
 * scan, and its mean time outside the kernel, in seconds.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "observe/resources.h"
#include "probe/thread.h"

#define MICROSECONDS 8000000 /* enough ticks to split the time between us and the kernel */

static struct adapters adapters = {1, {{.name = "rxe0"}}};
static struct contexts contexts;

static uint64_t scan(void)
{
    struct error error;
    if (resources_list(&adapters, &contexts, &error) < 0)
        errx(1, "%s", error.text);
    for (size_t i = 0; i < contexts.count; i++)
        contexts.items[i].wanted = true;
    if (resources_count(&adapters, &contexts, &error) < 0)
        errx(1, "%s", error.text);
    uint64_t queue_pairs = 0;
    for (size_t i = 0; i < contexts.count; i++)
        queue_pairs += contexts.items[i].amounts.queue_pairs;
    return queue_pairs;
}

int main(void)
{
    int64_t best = INT64_MAX;
    uint64_t queue_pairs = 0;
    int rounds = 0;
    for (int64_t end = microseconds() + MICROSECONDS, began; (began = microseconds()) < end;) {
        queue_pairs = scan();
        int64_t took = microseconds() - began;
        best = MIN(best, took);
        rounds++;
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    double own = (double)usage.ru_utime.tv_sec + (double)usage.ru_utime.tv_usec / 1e6;
    printf("%" PRIu64 " %f %f\n", queue_pairs, (double)best / 1e6, own / MAX(rounds, 1));
    return 0;
}
