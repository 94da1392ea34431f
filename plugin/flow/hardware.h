/* The parts of a look that lie beyond a port's sysfs folder. All run in the look's worker. */
#ifndef RAILCHECK_FLOW_HARDWARE_H
#define RAILCHECK_FLOW_HARDWARE_H

#include "flow/run.h"

/* In the adapter's own thread, for each watched port: its PCIe link, AER and PHY counters. */
void hardware_read_port(const struct run *run, struct port_facts *port,
                        const struct counter_choice *choice);

/*
 * Once every port is read: the kernel log from look->log_cursor on, and each watched port's far
 * end, where `far` starts as the ledger has it.
 */
void hardware_read_node(const struct run *run, struct look *look,
                        const struct counter_choice *choice);

#endif
