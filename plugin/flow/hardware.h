/* The parts of a look that lie beyond a port's sysfs folder. All run in the look's worker. */
#ifndef RAILCHECK_FLOW_HARDWARE_H
#define RAILCHECK_FLOW_HARDWARE_H

#include "flow/run.h"

/* In the adapter's own thread, for each watched port: its PCIe link, AER and PHY counters. */
void hardware_read_port(const struct run *run, struct port_facts *port,
                        const struct counter_choice *choice);

/* The first fatal message of each PCI device since the ledger's last look. */
struct log_news {
    uint64_t cursor;
    size_t count;
    struct {
        char pci[16];
        char fatal[FATAL_SIZE];
    } items[PORTS_MAX];
};

/* Once the ports are listed: whether the kernel log could say anything of them. */
bool hardware_wants_log(const struct run *run);

/* It does not touch the look, so it may run while the ports are read. */
void hardware_read_log(const struct run *run, struct log_news *news);

/* Once the look has the ports that are gone too. */
void hardware_apply_log(const struct log_news *news, struct look *look);

/* Once every port is read: each watched port's far end, where `far` starts as in the ledger. */
void hardware_read_far_ends(const struct run *run, const struct counter_choice *choice);

#endif
