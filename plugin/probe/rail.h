/*
 * A node's rails as it describes them to others, which of two nodes' rails belong together, and
 * the addresses that a probe between them uses. No I/O.
 */
#ifndef RAILCHECK_PROBE_RAIL_H
#define RAILCHECK_PROBE_RAIL_H

#include "base/hostlist.h"
#include "observe/facts.h"
#include "probe/ip.h"

#define RAILS_MAX 32
#define RAIL_ADDRESSES_MAX 8
#define RAIL_PKEYS_MAX 16

enum rail_state {
    RAIL_UNKNOWN, /* it could not be read */
    RAIL_DOWN,    /* or missing */
    RAIL_WAITING, /* INIT or ARMED */
    RAIL_ACTIVE,
    RAIL_UNSUPPORTED, /* iWARP, EFA: no queue pair that can be connected by hand */
    RAIL_STATES
};

/* On RoCE a GID. On InfiniBand an IPoIB address. */
struct rail_address {
    struct subnet subnet;
    uint8_t gid_index;
    bool roce_v1;
};

struct rail_pkey {
    uint16_t key;
    uint16_t index;
};

struct rail {
    char device[DEVICE_SIZE];
    uint8_t port;
    char id[PORT_ID_SIZE];
    uint8_t state;      /* enum rail_state */
    uint8_t link_layer; /* enum link_layer */
    uint8_t label;      /* its place in the `rails` setting, from 1; or 0 */
    uint16_t mtu;       /* bytes */
    char why[80];       /* its state is unknown */

    struct ip gid; /* InfiniBand: the subnet prefix and the port's GUID */
    uint16_t lid;
    uint16_t sm_lid;
    bool needs_grh;
    uint8_t pkey_count;
    struct rail_pkey pkeys[RAIL_PKEYS_MAX];

    uint8_t address_count;
    struct rail_address addresses[RAIL_ADDRESSES_MAX];
};

/* The watched ports in PCI order, with those that are down or missing. */
struct rails {
    char node[HOST_SIZE];
    uint64_t host; /* the same for every name of one running machine */
    bool drained;  /* by the peer check */
    uint8_t count;
    struct rail items[RAILS_MAX];
};

/* Lists the look's watched ports, with what sysfs says of them. */
void rails_list(const struct look *look, struct rails *rails);

/*
 * Applies the `rails` setting: labels each rail, keeps only the addresses in its subnet if the
 * setting gives one, and drops the working rails that it does not mention.
 */
void rails_label(struct rails *rails, const char *setting);

/* The bytes that are in use. */
size_t rails_size(const struct rails *rails);

size_t rails_working(const struct rails *rails);

/* Tells the port from the others of its node, and from itself on another network. */
uint64_t rail_key(const struct rail *rail);

struct pairing {
    int8_t rail;     /* of the other node, or -1 */
    bool one_subnet; /* they share a subnet, and no other rail in it could be meant */
};

/* Finds the partner of each of `ours`: by label, else by subnet, else by order. */
void rails_pair(const struct rails *ours, const struct rails *theirs,
                struct pairing pairs[RAILS_MAX]);

/* Whether only their order tells two rails of a node apart, though they may be on two fabrics. */
bool rails_look_alike(const struct rail *a, const struct rail *b);

struct route_end {
    char device[DEVICE_SIZE];
    uint8_t port;
    bool waiting; /* its port is not yet ACTIVE */
    struct ip gid;
    uint8_t gid_index;
    uint16_t lid;
    uint16_t pkey_index;
    struct ip ip; /* for the address rung; none at either end leaves that out */
};

struct route {
    struct route_end near;
    struct route_end far;
    bool ethernet;
    bool global; /* packets carry a GRH */
    uint16_t mtu;
    uint8_t traffic_class;
    uint8_t service_level;
    uint32_t flow_label;
};

/* Chooses a GID and a P_Key that both share. Returns NULL, or why there is no route (a literal). */
const char *route_choose(const struct rail *near, const struct rail *far, struct route *route);

/* The same route, as the far end sees it. */
struct route route_reverse(const struct route *route);

#endif
