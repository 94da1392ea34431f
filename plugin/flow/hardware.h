/* The parts of a look that lie beyond a port's sysfs folder. All run in the look's worker. */
#ifndef RAILCHECK_FLOW_HARDWARE_H
#define RAILCHECK_FLOW_HARDWARE_H

#include "flow/run.h"

/* In the adapter's own thread, for each watched port: its PCIe link, AER and PHY counters. */
void hardware_read_port(const struct run *run, struct port_facts *port,
                        const struct counter_choice *choice);

/* Once the ports are listed: notes fatal messages from the look's cursor on. Returns the next. */
uint64_t hardware_read_log(const struct run *run);

/* Once every port is read: each watched port's far end, where `far` starts as in the ledger. */
void hardware_read_far_ends(const struct run *run, const struct counter_choice *choice);

#endif
