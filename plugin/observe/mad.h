/*
 * The MAD engine: many queries in flight, over any number of ports, under one deadline. The only
 * method that it can send is Get, so nothing that uses it can change a fabric.
 */
#ifndef RAILCHECK_OBSERVE_MAD_H
#define RAILCHECK_OBSERVE_MAD_H

#include <infiniband/umad_sm.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/units.h"

#define MAD_WINDOW 16 /* queries in flight */
#define MAD_TRIES 3
#define MAD_PATIENCE 300 /* ms from a query's first try until it counts as silent */

struct mad_packet {
    int channel;  /* the local port */
    uint16_t lid; /* where it goes, unless it has a directed route */
    bool bounced; /* our own packet, handed back because no answer will come */
    union {
        struct umad_hdr header;
        struct umad_smp subnet;
        struct umad_dm_packet performance;
    };
};

/* The seam between the engine and the adapters. */
struct mad_wire {
    /* Returns 0, or -1 if the adapter would not take the packet. */
    int (*send)(struct mad_wire *wire, const struct mad_packet *packet);
    /* Returns 1 with a packet, 0 if none came by `deadline`, or -1. */
    int (*receive)(struct mad_wire *wire, struct mad_packet *packet, msec deadline);
};

/* A directed route: the port by which to leave each node, from this one on. */
struct mad_route {
    uint8_t length;
    uint8_t ports[UMAD_SMP_MAX_HOPS - 1];
};

enum mad_result {
    MAD_LATE, /* the deadline came first, which says nothing of the fabric */
    MAD_ANSWERED,
    MAD_SILENT,   /* lost at every try, or refused: a wrong key gets no answer */
    MAD_REJECTED, /* answered with an error */
    MAD_UNSENT,
};

struct mad_query {
    int channel;
    uint16_t lid;           /* of a performance agent, or 0 to ask a subnet agent... */
    struct mad_route route; /* ...at the end of this */
    uint16_t attribute;
    uint32_t modifier;
    uint8_t port; /* whose counters are wanted, or 0 */

    enum mad_result result;
    bool first_try_lost;
    uint8_t data[UMAD_LEN_DM_DATA];

    /* The engine's own. */
    uint32_t serial;
    unsigned tries;
    msec due;
};

/* Starts zeroed but for the wire and the deadline. */
struct mad_engine {
    struct mad_wire *wire;
    msec deadline;
    unsigned queries;
    unsigned sent;
    unsigned first_tries_lost;
};

/* Gives each query its result. */
void mads_ask(struct mad_engine *engine, struct mad_query *queries, size_t count);

#endif
