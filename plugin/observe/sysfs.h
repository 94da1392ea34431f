/* RDMA ports as sysfs shows them. `sys` is a descriptor of /sys or of a captured copy. */
#ifndef RAILCHECK_OBSERVE_SYSFS_H
#define RAILCHECK_OBSERVE_SYSFS_H

#include "observe/facts.h"

/* Fills an empty look with every port and its identity. It queries no adapter. */
void sysfs_list_ports(int sys, struct look *look);

/* Reads the state, link layer, rate and Ethernet interface. */
void sysfs_read_state(int sys, struct port_facts *port);

/* Reads the chosen counters of counters/ and hw_counters/. */
void sysfs_read_counters(int sys, struct port_facts *port, const struct counter_choice *choice);

/* Sets `default_route` on the ports whose Ethernet interface carries it. */
void sysfs_mark_default_route(int sys, struct look *look);

#endif
