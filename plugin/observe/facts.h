/*
 * What one look at the node's adapters found. It owns no memory, so that a worker process can
 * fill it in shared memory. Zero and the empty string mean "unknown" throughout.
 */
#ifndef RAILCHECK_OBSERVE_FACTS_H
#define RAILCHECK_OBSERVE_FACTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DEVICE_SIZE 64
#define PORT_ID_SIZE 80
#define COUNTER_NAME_SIZE 48
#define COUNTERS_MAX 384
#define PORTS_MAX 256
#define FATAL_SIZE 160
#define NOT_OFFERED "not offered: " /* begins a `far_unchecked` that is no cause for a warning */

/* The numbers in sysfs. */
enum port_state {
    PORT_UNKNOWN,
    PORT_DOWN,
    PORT_INIT,
    PORT_ARMED,
    PORT_ACTIVE,
    PORT_ACTIVE_DEFER,
};

enum link_layer {
    LINK_UNKNOWN,
    LINK_INFINIBAND,
    LINK_ETHERNET
};

/* By their enums, as sysfs spells them, to a NULL. */
extern const char *const port_state_names[];
extern const char *const link_layer_names[];

struct counter {
    char name[COUNTER_NAME_SIZE];
    uint64_t value;
    bool known;
    bool narrow; /* a PortCounters field, which stops at its ceiling */
};

struct counters {
    size_t count;
    struct counter items[COUNTERS_MAX];
};

/* The switch port at the other end of an InfiniBand cable. The ledger keeps it between looks. */
struct far_end {
    uint64_t guid; /* 0 while unknown */
    uint16_t lid;
    uint8_t port;
    char name[65];
    bool wide;       /* offers 64-bit error counters */
    uint64_t link;   /* the link's mark when this was learnt; another mark means "ask again" */
    int64_t refused; /* when it last would not answer, in ms of the ledger's clock, or 0 */
};

struct pcie_link {
    int width;
    double speed; /* GT/s */
};

struct port_facts {
    char device[DEVICE_SIZE];
    int number;
    char id[PORT_ID_SIZE]; /* "0000:82:00.0/1", else by GUID, else by name */
    char pci[16];          /* of the adapter */
    uint64_t guid;         /* of the adapter */
    bool virtual_function; /* as a host sees it */
    bool smi;
    bool default_route; /* its Ethernet interface carries the default route */

    bool gone; /* the ledger knows it, and sysfs does not */
    bool read; /* the look got through this port */
    enum port_state state;
    enum link_layer link_layer;
    double rate;      /* Gb/s, as sysfs gives it */
    double line_rate; /* Gb/s of the Ethernet interface */
    char netdev[16];
    struct pcie_link pcie;
    char fatal[FATAL_SIZE]; /* the adapter's fatal kernel message since the last look */

    bool management;       /* as the filter sees it */
    const char *unwatched; /* why the filter leaves it out (a literal), or NULL */

    struct far_end far;
    char far_unchecked[160]; /* why the far end's counters were not read */
    struct counters counters;
    struct counters far_counters;
};

struct look {
    bool listed;         /* every adapter present is below, so a port that is not is gone */
    bool routed;         /* the node has a default route */
    uint64_t log_cursor; /* the next record of the kernel log */
    size_t count;
    struct port_facts ports[PORTS_MAX]; /* by PCI address, else by name; then by number */
};

/* Which counters are worth a driver query. */
struct counter_choice {
    bool (*wanted)(const void *context, const char *name);
    const void *context;
};

/* The order of adapters in a look, as strcmp() gives it. */
int port_order(const char *pci_a, const char *name_a, const char *pci_b, const char *name_b);

/* Adds a counter whose value is not yet known. Returns NULL if the name is taken or won't fit. */
struct counter *counters_add(struct counters *counters, const char *name);

/* Returns NULL if there is none of that name. */
const struct counter *counters_find(const struct counters *counters, const char *name);

#endif
