/* The physical interfaces under a RoCE or iWARP port, where the cable's errors are counted. */
#ifndef RAILCHECK_OBSERVE_ETHERNET_H
#define RAILCHECK_OBSERVE_ETHERNET_H

#include <net/if.h>

#include "observe/facts.h"

#define MEMBERS_MAX 8

struct members {
    bool bonded;
    size_t count;
    char names[MEMBERS_MAX][IF_NAMESIZE];
};

/* Looks through VLANs and bonds for the interfaces that carry this port's traffic. */
void ethernet_find_members(int sys, const struct port_facts *port, struct members *members);

/* Sets `line_rate` to the sum over the members that are up. */
void ethernet_read_rate(int sys, struct port_facts *port, const struct members *members);

/*
 * Adds the chosen ones of the statistics that `ethtool -S` shows. In a bond each member keeps its
 * own, as "NAME@MEMBER": a sum would jump when a member joins, and would name no cable.
 */
void ethernet_read_counters(struct port_facts *port, const struct members *members,
                            const struct counter_choice *choice);

#endif
