/* An adapter's PCI function, as sysfs shows it. */
#ifndef RAILCHECK_OBSERVE_PCIE_H
#define RAILCHECK_OBSERVE_PCIE_H

#include "observe/facts.h"

/*
 * Reads `pcie`, the least width and speed between the adapter and the CPU, and the chosen AER
 * totals: aer_dev_fatal and its like, and the same with "@bridge" for the link's other end.
 */
void pcie_read(int sys, struct port_facts *port, const struct counter_choice *choice);

bool pcie_driver_is(int sys, const struct port_facts *port, const char *driver);

#endif
