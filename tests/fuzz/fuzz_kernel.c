/* Text from the kernel. The first byte picks: sysfs, routing tables, the log, or control groups. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "input.h"
#include "judge/counters.h"
#include "judge/filter.h"
#include "judge/fold.h"
#include "judge/ports.h"
#include "observe/cgroup.h"
#include "observe/ethernet.h"
#include "observe/kernel_log.h"
#include "observe/pcie.h"
#include "observe/sysfs.h"
#include "observe/sysfs_values.h"

#define DEVICE "sys/class/infiniband/mlx5_0/"

static struct look look;

static bool any_counter(const void *context, const char *name)
{
    return context || name;
}

static void judge(struct ledger *ledger, msec uptime)
{
    static struct config config;
    static struct findings findings;
    if (!config.rule_count)
        config_defaults(&config);
    findings.count = 0;
    ledger_advance(ledger, &(struct moment){"boot", uptime, uptime});
    filter_ports(&config, ledger, &look);
    if (fold_look(ledger, &look, &config) < 0)
        abort();
    judge_ports(&config, ledger, &look, &findings);
    judge_counters(&config, ledger, &look, NULL, &findings);
}

static void read_port(struct input *input)
{
    static const char *const files[] = {
        DEVICE "node_guid",
        DEVICE "ports/1/state",
        DEVICE "ports/1/link_layer",
        DEVICE "ports/1/rate",
        DEVICE "ports/1/counters/symbol_error",
        DEVICE "ports/1/counters/link_downed",
        DEVICE "ports/1/gid_attrs/ndevs/0",
        DEVICE "device/current_link_width",
        DEVICE "device/current_link_speed",
        DEVICE "device/aer_dev_fatal",
        "sys/class/net/eth0/speed",
    };
    const struct counter_choice choice = {any_counter, NULL};
    struct port_facts *port = look.ports;
    struct members members = {.count = 1, .names = {"eth0"}};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        input_file(input, files[i]);
    int sys = file_open_dir(scratch_dir(), "sys");
    memset(port, 0, look.count * sizeof(*port));
    look.count = 0;
    sysfs_list_ports(sys, &look);
    assert(look.listed && look.count == 1);
    TEXT_COPY(port->pci, "0000:11:00.0");
    sysfs_read_state(sys, port);
    sysfs_read_counters(sys, port, &choice);
    pcie_read(sys, port, &choice);
    ethernet_read_rate(sys, port, &members);
    port->read = true;
    assert(port->rate >= 0 && port->line_rate >= 0 && is_printable(port->netdev));
    file_close(sys);
}

/* Two looks, so that the second is judged against the first. */
static void try_sysfs(struct input *input)
{
    struct ledger ledger = {0};
    for (msec uptime = HOUR; uptime <= 2 * HOUR; uptime += HOUR) {
        read_port(input);
        judge(&ledger, uptime);
    }
    ledger_clear(&ledger);
}

static void try_routes(struct input *input)
{
    input_file(input, "proc/net/route");
    input_file(input, "proc/net/ipv6_route");
    int beside = file_open_dir(scratch_dir(), "proc");
    look.count = 1;
    TEXT_COPY(look.ports[0].netdev, "eth0");
    sysfs_mark_default_route(beside, &look);
    file_close(beside);
}

static void visit(void *context, const char *pci, const char *message)
{
    const char *fatal = kernel_log_fatal(message);
    *(bool *)context = sysfs_is_pci_address(pci);
    assert(!strchr(message, '\n') && (!fatal || fatal < message + strlen(message)));
}

static void try_log(struct input *input)
{
    char path[64];
    bool addressed;
    input_file(input, "kmsg");
    TEXT_FORMAT(path, "/proc/self/fd/%d/kmsg", scratch_dir());
    kernel_log_read(path, 5, clock_now() + HOUR, visit, &addressed);
}

static void try_cgroup(struct input *input)
{
    struct cgroup cgroup;
    char *text = input_text(input);
    cgroup_parse(text, &cgroup);
    assert(is_printable(cgroup.job));
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const tries[])(struct input *) = {try_sysfs, try_routes, try_log, try_cgroup};
    struct input input = {data, size};
    tries[input_byte(&input) % COUNT_OF(tries)](&input);
    return 0;
}
