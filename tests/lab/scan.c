/* Lists and counts all resources of rxe0. Prints the queue pairs, and the best time in seconds. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "observe/resources.h"
#include "probe/thread.h"

#define ROUNDS 15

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
    for (int round = 0; round < ROUNDS; round++) {
        int64_t began = microseconds();
        scan();
        int64_t took = microseconds() - began;
        best = MIN(best, took);
    }
    printf("%" PRIu64 " %f\n", scan(), (double)best / 1e6);
    return 0;
}
