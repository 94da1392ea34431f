#include "probe/station.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "probe/adapter.h"

#define TABLE_FULLS_COLUMN 12

/* Shared by the caller and a thread for each rail; the last to finish frees it. */
struct description {
    struct gate gate;
    size_t users;
    struct rails *rails; /* NULL once the caller has gone */
    struct ifaddrs *interfaces;
    msec deadline;
    struct chore {
        struct description *description;
        struct rail rail;
    } chores[RAILS_MAX];
};

static atomic_int chores_running;

static void leave_description(struct description *description)
{
    bool last = --description->users == 0;
    gate_leave_changed(&description->gate);
    if (!last)
        return;
    freeifaddrs(description->interfaces);
    free(description);
}

static void give_up_on(struct rail *rail, const char *why)
{
    rail->state = RAIL_UNKNOWN;
    TEXT_COPY(rail->why, why);
}

static void *describe_rail(void *argument)
{
    struct chore *chore = argument;
    struct description *description = chore->description;
    struct error error;
    struct adapter *adapter = adapter_shared(chore->rail.device, description->deadline, &error);
    if (!adapter || adapter_describe(adapter, description->interfaces, &chore->rail, &error) < 0)
        give_up_on(&chore->rail, error.text);
    chores_running--;
    gate_enter(&description->gate);
    if (description->rails)
        description->rails->items[chore - description->chores] = chore->rail;
    leave_description(description);
    return NULL;
}

static void describe_all(struct description *description, struct rails *rails)
{
    gate_init(&description->gate);
    gate_enter(&description->gate);
    description->users = 1;
    description->rails = rails;
    for (size_t i = 0; i < rails->count; i++) {
        if (rails->items[i].state == RAIL_DOWN)
            continue;
        description->chores[i] = (struct chore){description, rails->items[i]};
        give_up_on(&rails->items[i], "the adapter did not answer in time");
        chores_running++;
        if (thread_start(describe_rail, &description->chores[i]) == 0) {
            description->users++;
        } else {
            chores_running--;
            give_up_on(&rails->items[i], "cannot start a thread");
        }
    }
    while (description->users > 1 && gate_wait(&description->gate, description->deadline))
        continue;
    description->rails = NULL;
    leave_description(description);
}

/* Containers on one kernel share its boot id, and their names tell them apart no better. */
static uint64_t host_key(void)
{
    char boot[64] = "";
    file_read_value(AT_FDCWD, "/proc/sys/kernel/random/boot_id", boot, sizeof(boot));
    return *boot ? mix_bytes(0, boot, strlen(boot)) : 0;
}

void station_describe(struct rails *rails, const char *setting, msec deadline)
{
    rails->host = host_key();
    struct description *description = calloc(1, sizeof(*description));
    if (description && getifaddrs(&description->interfaces) == 0) {
        description->deadline = deadline;
        describe_all(description, rails);
    } else {
        free(description);
        for (size_t i = 0; i < rails->count; i++)
            give_up_on(&rails->items[i], "cannot list the network interfaces");
    }
    rails_label(rails, setting);
}

bool station_held_up(void)
{
    return chores_running > 0;
}

static uint64_t read_count(int dir, const char *path)
{
    char text[32];
    uint64_t value;
    return file_read_value(dir, path, text, sizeof(text)) > 0 && parse_count(text, &value) == 0
               ? value
               : 0;
}

uint64_t station_retransmissions(int sys, const struct rail *rail)
{
    static const char *const names[] = {
        "local_ack_timeout_err", "packet_seq_err", "implied_nak_seq_err", /* mlx5 */
        "roce_adp_retrans",      "to_retransmits", "seq_err_naks_rcvd",   /* mlx5, bnxt_re */
        "completer_retry_err",                                            /* rxe */
    };
    char path[DEVICE_SIZE + 64];
    TEXT_FORMAT(path, "class/infiniband/%s/ports/%d/hw_counters", rail->device, rail->port);
    uint64_t sum = 0;
    watchdog_enter(rail->device, "a read of hw_counters");
    int dir = file_open_dir(sys, path);
    for (size_t i = 0; dir >= 0 && i < COUNT_OF(names); i++)
        sum += read_count(dir, names[i]);
    file_close(dir);
    watchdog_leave();
    return sum;
}

/* After a heading, a line for each CPU, in hexadecimal. Each starts with the table's entries. */
static bool has_overflowed(char *statistics, uint64_t *entries)
{
    bool overflowed = false;
    for (char *line = statistics; (line = strchr(line, '\n')) && *++line;) {
        *entries = strtoull(line, &line, 16);
        uint64_t value = 0;
        for (int column = 1; column <= TABLE_FULLS_COLUMN && *line == ' '; column++)
            value = strtoull(line, &line, 16);
        overflowed |= value > 0;
    }
    return overflowed;
}

bool station_neighbours_full(const struct ip *like, char *why, size_t size)
{
    int version = ip_is_v4(like) ? 4 : 6;
    char path[64];
    TEXT_FORMAT(path, "/proc/sys/net/ipv%d/neigh/default/gc_thresh3", version);
    uint64_t limit = read_count(AT_FDCWD, path), entries = 0;
    TEXT_FORMAT(path, "/proc/net/stat/%s_cache", version == 4 ? "arp" : "ndisc");
    char *statistics = file_load(AT_FDCWD, path, 1 << 20, NULL);
    /* An overflow evicts a few entries, so the table need not be quite full now. */
    bool full = statistics && has_overflowed(statistics, &entries) && entries >= limit - limit / 8;
    free(statistics);
    if (full)
        text_format(why, size, "neighbour table is full: raise net.ipv%d.neigh.default.gc_thresh3",
                    version);
    return full;
}
