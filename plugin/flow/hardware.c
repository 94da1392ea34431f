#include "flow/hardware.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "judge/counter_table.h"
#include "observe/ethernet.h"
#include "observe/far_end.h"
#include "observe/kernel_log.h"
#include "observe/mad_device.h"
#include "observe/pcie.h"

#define FAR_ENDS_TIME 500 /* ms, for all ports together */
#define KERNEL_LOG_TIME 500

/* The peer check comes after us, and gets most of the time. */
static msec deadline_for(const struct run *run, msec duration)
{
    return clock_now() + MIN(duration, clock_left(run->deadline) / 4);
}

static bool wanted_from_ethtool(const void *config, const char *name)
{
    return counter_from_ethtool(config, name);
}

static void read_ethernet(const struct run *run, struct port_facts *port)
{
    struct members members;
    ethernet_find_members(run->sys, port, &members);
    ethernet_read_rate(run->sys, port, &members);
    if (run->live)
        ethernet_read_counters(port, &members,
                               &(struct counter_choice){wanted_from_ethtool, &run->config});
}

/* hfi1 gives this name to link-level replays, which every healthy Omni-Path link has. */
static void rename_replays(const struct run *run, struct port_facts *port)
{
    const struct counter *found = counters_find(&port->counters, "local_link_integrity_errors");
    if (!found || !pcie_driver_is(run->sys, port, "hfi1"))
        return;
    struct counter *counter = &port->counters.items[found - port->counters.items];
    TEXT_COPY(counter->name, "link_replays");
    counter->narrow = false;
}

void hardware_read_port(const struct run *run, struct port_facts *port,
                        const struct counter_choice *choice)
{
    pcie_read(run->sys, port, choice);
    rename_replays(run, port);
    if (port->link_layer == LINK_ETHERNET && *port->netdev)
        read_ethernet(run, port);
}

static void note_fatal(void *context, const char *pci, const char *message)
{
    struct log_news *news = context;
    const char *fatal = kernel_log_fatal(message);
    for (size_t i = 0; fatal && i < news->count; i++)
        if (strcmp(news->items[i].pci, pci) == 0)
            return;
    if (fatal && news->count < COUNT_OF(news->items)) {
        TEXT_COPY(news->items[news->count].pci, pci);
        TEXT_COPY(news->items[news->count].fatal, fatal);
        news->count++;
    }
}

static void pass_over(void *context, const char *pci, const char *message)
{
    (void)context, (void)pci, (void)message;
}

bool hardware_wants_log(const struct run *run)
{
    bool any_pci = false;
    for (size_t i = 0; i < run->look->count; i++)
        any_pci |= *run->look->ports[i].pci != '\0';
    for (size_t i = 0; i < run->ledger.port_count; i++)
        any_pci |= *run->ledger.ports[i].pci != '\0';
    return run->live && any_pci;
}

/* Like old counts, messages from before our first look are a baseline. */
void hardware_read_log(const struct run *run, struct log_news *news)
{
    news->count = 0;
    news->cursor =
        kernel_log_read(KERNEL_LOG, run->ledger.log_cursor, deadline_for(run, KERNEL_LOG_TIME),
                        run->ledger.looked ? note_fatal : pass_over, news);
}

void hardware_apply_log(const struct log_news *news, struct look *look)
{
    for (struct port_facts *port = look->ports; port < look->ports + look->count; port++)
        for (size_t i = 0; i < news->count; i++)
            if (strcmp(port->pci, news->items[i].pci) == 0) {
                TEXT_COPY(port->fatal, news->items[i].fatal);
                text_clean(port->fatal);
            }
    look->log_cursor = news->cursor;
}

/* Returns a channel to ask the port's switch on, or -1 with any reason in `far_unchecked`. */
static int open_cable(const struct run *run, struct mad_devices *devices, struct port_facts *port)
{
    if (port->unwatched || port->link_layer != LINK_INFINIBAND || port->state < PORT_ACTIVE ||
        far_end_resting(port, run->ledger.now))
        return -1;
    struct error error;
    int channel = mad_devices_open(devices, port, &error);
    if (channel < 0 && errno != ENXIO)
        TEXT_FORMAT(port->far_unchecked, "%s%s", errno == ENOTSUP ? NOT_OFFERED : "", error.text);
    return channel;
}

void hardware_read_far_ends(const struct run *run, const struct counter_choice *choice)
{
    struct look *look = run->look;
    struct mad_devices devices;
    mad_devices_init(&devices, run->sys, run->live);
    struct cable cables[PORTS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < look->count; i++) {
        int channel = open_cable(run, &devices, &look->ports[i]);
        if (channel >= 0)
            cables[count++] = (struct cable){&look->ports[i], channel};
    }
    struct mad_engine engine = {.wire = &devices.wire,
                                .deadline = deadline_for(run, FAR_ENDS_TIME)};
    far_ends_read(&engine, cables, count, run->ledger.now, choice);
    mad_devices_close(&devices);
}
