#include "observe/facts.h"

#include <string.h>

#include "base/text.h"

const struct counter *counters_find(const struct counters *counters, const char *name)
{
    for (size_t i = 0; i < counters->count; i++)
        if (strcmp(counters->items[i].name, name) == 0)
            return &counters->items[i];
    return NULL;
}

struct counter *counters_add(struct counters *counters, const char *name)
{
    struct counter counter = {0};
    if (counters->count == COUNTERS_MAX || !TEXT_COPY(counter.name, name) ||
        counters_find(counters, text_clean(counter.name)))
        return NULL;
    counters->items[counters->count] = counter;
    return &counters->items[counters->count++];
}
