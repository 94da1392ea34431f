#include "observe/facts.h"

#include <string.h>

#include "base/text.h"

const char *const port_state_names[] = {
    "UNKNOWN", "DOWN", "INIT", "ARMED", "ACTIVE", "ACTIVE_DEFER", NULL,
};
const char *const link_layer_names[] = {"Unknown", "InfiniBand", "Ethernet", NULL};

int port_order(const char *pci_a, const char *name_a, const char *pci_b, const char *name_b)
{
    int order = strcmp(pci_a, pci_b);
    return order ? order : strverscmp(name_a, name_b);
}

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
