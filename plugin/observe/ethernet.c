#include "observe/ethernet.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "observe/watchdog.h"

#define STACK_MAX 32 /* interfaces under one port, physical or not */
#define LOWER "lower_"

/*
 * Older kernels write as many statistics as the driver has at that moment, whatever room we
 * declare, and the number changes with the channels. So the room is far beyond any driver's need;
 * pages that are not written cost nothing.
 */
#define STATISTICS_ROOM (1 << 18)

static bool has(int sys, const char *interface, const char *entry)
{
    char path[PATH_MAX];
    TEXT_FORMAT(path, "class/net/%s/%s", interface, entry);
    return faccessat(sys, path, F_OK, 0) == 0;
}

static DIR *list(int sys, const char *interface, const char *entry)
{
    char path[PATH_MAX];
    TEXT_FORMAT(path, "class/net/%s/%s", interface, entry);
    return file_list(sys, path);
}

static bool is_on_card(int sys, const char *interface, const char *pci)
{
    char path[PATH_MAX], target[PATH_MAX];
    TEXT_FORMAT(path, "class/net/%s/device", interface);
    ssize_t length = readlinkat(sys, path, target, sizeof(target) - 1);
    target[MAX(length, 0)] = '\0';
    return strncmp(basename(target), pci, strcspn(pci, ".")) == 0;
}

/* A bond may span cards, or functions that each have an RDMA device. Those are not this port's. */
static bool carries(int sys, const char *interface, const struct port_facts *port)
{
    if (!*port->pci || strcmp(interface, port->netdev) == 0)
        return true;
    DIR *devices = list(sys, interface, "device/infiniband");
    const char *device = devices ? file_next_name(devices) : NULL;
    bool ours = device ? strcmp(device, port->device) == 0 : is_on_card(sys, interface, port->pci);
    if (devices)
        closedir(devices);
    return ours;
}

struct stack {
    size_t count;
    char names[STACK_MAX][IF_NAMESIZE];
};

static void push_lower(int sys, const char *interface, const char *entry, struct stack *stack)
{
    DIR *listing = list(sys, interface, entry);
    if (!listing)
        return;
    for (const char *name; stack->count < STACK_MAX && (name = file_next_name(listing));)
        if (text_starts(name, LOWER))
            text_copy(stack->names[stack->count++], IF_NAMESIZE, name + strlen(LOWER));
    closedir(listing);
}

void ethernet_find_members(int sys, const struct port_facts *port, struct members *members)
{
    struct stack stack = {0};
    *members = (struct members){.bonded = has(sys, port->netdev, "master/bonding")};
    if (members->bonded)
        push_lower(sys, port->netdev, "master", &stack);
    else
        text_copy(stack.names[stack.count++], IF_NAMESIZE, port->netdev);

    for (size_t i = 0; i < stack.count && members->count < MEMBERS_MAX; i++) {
        const char *name = stack.names[i];
        size_t before = stack.count;
        push_lower(sys, name, ".", &stack);
        if (stack.count > before)
            members->bonded |= has(sys, name, "bonding");
        else if (carries(sys, name, port))
            text_copy(members->names[members->count++], IF_NAMESIZE, name);
    }
}

void ethernet_read_rate(int sys, struct port_facts *port, const struct members *members)
{
    uint64_t total = 0;
    watchdog_enter(port->device, "a read of the interface's speed");
    for (size_t i = 0; i < members->count; i++) {
        char path[PATH_MAX], value[32];
        uint64_t megabits;
        TEXT_FORMAT(path, "class/net/%s/speed", members->names[i]);
        if (file_read_value(sys, path, value, sizeof(value)) > 0 &&
            parse_count(value, &megabits) == 0 && megabits < INT_MAX)
            total += megabits;
    }
    watchdog_leave();
    port->line_rate = (double)total / 1000;
}

struct statistics {
    int socket;
    struct ethtool_gstrings *names;
    struct ethtool_stats *values;
};

static bool call_ethtool(int socket, const char *interface, void *command)
{
    struct ifreq request = {.ifr_data = command};
    TEXT_COPY(request.ifr_name, interface);
    return ioctl(socket, SIOCETHTOOL, &request) == 0;
}

static void read_member(const struct statistics *statistics, const char *interface, bool bonded,
                        struct counters *counters, const struct counter_choice *choice)
{
    /* A length of 0 asks every kernel for all that there are. */
    *statistics->names =
        (struct ethtool_gstrings){.cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_STATS};
    *statistics->values = (struct ethtool_stats){.cmd = ETHTOOL_GSTATS};
    if (!call_ethtool(statistics->socket, interface, statistics->names))
        return;
    bool known = call_ethtool(statistics->socket, interface, statistics->values) &&
                 statistics->values->n_stats == statistics->names->len;
    for (size_t i = 0; i < statistics->names->len; i++) {
        char name[COUNTER_NAME_SIZE] = {0};
        memcpy(name, &statistics->names->data[i * ETH_GSTRING_LEN], ETH_GSTRING_LEN);
        if (!choice->wanted(choice->context, name) ||
            (bonded && !TEXT_APPEND(name, "@%s", interface)))
            continue;
        struct counter *counter = counters_add(counters, name);
        if (counter && known) {
            counter->value = statistics->values->data[i];
            counter->known = true;
        }
    }
}

void ethernet_read_counters(struct port_facts *port, const struct members *members,
                            const struct counter_choice *choice)
{
    struct statistics statistics = {
        .socket = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0),
        .names = malloc(sizeof(*statistics.names) + (size_t)STATISTICS_ROOM * ETH_GSTRING_LEN),
        .values = malloc(sizeof(*statistics.values) + STATISTICS_ROOM * sizeof(uint64_t)),
    };
    watchdog_enter(port->device, "a read of ethtool's statistics");
    for (size_t i = 0; statistics.names && statistics.values && i < members->count; i++)
        read_member(&statistics, members->names[i], members->bonded, &port->counters, choice);
    watchdog_leave();
    free(statistics.names);
    free(statistics.values);
    file_close(statistics.socket);
}
