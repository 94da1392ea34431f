/* Which ports carry the default route. /proc is found beside /sys, in a capture too. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "observe/sysfs.h"

#define TABLE_MAX (4 << 20)
#define STACK_DEPTH 4 /* a bridge on a VLAN on a bond on the port */

/* Where a routing table keeps what we need. The default route's mask is all zeros. */
struct layout {
    const char *path;
    int interface;
    int mask;
    int metric;
    int metric_base;
};

static const struct layout layouts[] = {
    {"../proc/net/route", 0, 7, 6, 10},
    {"../proc/net/ipv6_route", 9, 1, 5, 16},
};

/* Returns whether to look no further: there is a default route, or there may be one. */
static bool find_default(int sys, const struct layout *layout, char interface[IF_NAMESIZE])
{
    char *table = file_load(sys, layout->path, TABLE_MAX, NULL);
    if (!table)
        return errno != ENOENT;
    unsigned long best = ULONG_MAX;
    for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
        char fields[10][40];
        const char *cursor = line;
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            text_next_word(&cursor, fields[i], sizeof(fields[i]));
        const char *mask = fields[layout->mask];
        unsigned long metric = strtoul(fields[layout->metric], NULL, layout->metric_base);
        if (*mask && !mask[strspn(mask, "0")] && metric < best) {
            best = metric;
            text_copy(interface, IF_NAMESIZE, fields[layout->interface]);
        }
    }
    free(table);
    return best != ULONG_MAX;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`
static void mark_below(int sys, const char *interface, struct look *look, int depth)
{
    for (size_t i = 0; i < look->count; i++)
        look->ports[i].default_route |= strcmp(look->ports[i].netdev, interface) == 0;
    char path[64];
    TEXT_FORMAT(path, "class/net/%s", interface);
    DIR *listing = depth > 0 ? file_list(sys, path) : NULL;
    if (!listing)
        return;
    for (const char *name; (name = file_next_name(listing));)
        if (text_starts(name, "lower_"))
            mark_below(sys, name + strlen("lower_"), look, depth - 1);
    closedir(listing);
}

void sysfs_mark_default_route(int sys, struct look *look)
{
    bool any_ethernet = false;
    for (size_t i = 0; i < look->count; i++)
        any_ethernet |= look->ports[i].netdev[0] != '\0';
    char interface[IF_NAMESIZE] = "";
    for (size_t i = 0; any_ethernet && i < COUNT_OF(layouts); i++)
        if (find_default(sys, &layouts[i], interface))
            break;
    look->routed = *interface;
    if (*interface)
        mark_below(sys, interface, look, STACK_DEPTH);
}
