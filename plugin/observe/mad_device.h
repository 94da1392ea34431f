/* The real wire for MADs: the node's own ports, through libibumad. For use in a worker. */
#ifndef RAILCHECK_OBSERVE_MAD_DEVICE_H
#define RAILCHECK_OBSERVE_MAD_DEVICE_H

#include <infiniband/umad.h>
#include <poll.h>

#include "base/error.h"
#include "observe/facts.h"
#include "observe/mad.h"

struct mad_channel {
    const char *device;
    int subnet_agent;
    int performance_agent;
    int pkey_index;
};

struct mad_devices {
    struct mad_wire wire;
    int sys;
    bool live;
    size_t count;
    struct pollfd files[PORTS_MAX];
    struct mad_channel channels[PORTS_MAX];

    bool listed; /* the live adapters, for a captured `sys` */
    int live_count;
    char live_names[UMAD_MAX_DEVICES][UMAD_CA_NAME_LEN];
    uint64_t live_guids[UMAD_MAX_DEVICES];
};

/* `sys` is where the ports were found. Unless it is `live`, adapters are matched by GUID. */
void mad_devices_init(struct mad_devices *devices, int sys, bool live);

/*
 * Returns a channel for the port, which must outlive it, or -1 with errno: ENXIO if no live adapter
 * has a captured one's GUID, ENOTSUP if the port or this user has no way to ask a switch.
 */
int mad_devices_open(struct mad_devices *devices, const struct port_facts *port,
                     struct error *error);

void mad_devices_close(struct mad_devices *devices);

#endif
