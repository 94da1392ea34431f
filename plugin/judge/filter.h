/* The one filter that decides which ports are watched, for every check. */
#ifndef RAILCHECK_JUDGE_FILTER_H
#define RAILCHECK_JUDGE_FILTER_H

#include "judge/ledger.h"

struct port_names {
    const char *device;
    int number;
    const char *id;
    const char *pci;
};

/* Whether a list of patterns names the port: mlx5_0, mlx5_0/1, mlx5_0:1 or its PCI address. */
bool port_names_match(const char *patterns, const struct port_names *names);
bool port_is_named(const char *patterns, const struct port_facts *port);

/* Why the port is left out whatever its state, or NULL. Such a port is not read at all. */
const char *filter_rules_out(const struct config *config, const struct port_facts *port);

/* Whether the port could be watched, once its state is read. */
bool filter_may_watch(const struct config *config, const struct ledger *ledger,
                      const struct port_facts *port);

/*
 * Sets `unwatched` on every port, and lists in their places the known ports that are gone. A known
 * port that has come back under another identity keeps its entry in the ledger.
 */
void filter_ports(const struct config *config, struct ledger *ledger, struct look *look);

/* ACTIVE, or recovering from an error without having left that state. */
bool port_is_up(const struct port_facts *port);

/* In Gb/s. For Ethernet, sysfs rounds to InfiniBand rates, so the interface has the last word. */
double port_rate(const struct port_facts *port);

#endif
