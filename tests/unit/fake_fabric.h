/*
 * A fabric behind the MAD engine's seam, for what ibsim cannot do: slow answers, keys, 64-bit
 * counters and several ports. Its attributes are laid out by byte offset, without libibmad.
 */
#ifndef RAILCHECK_TESTS_FAKE_FABRIC_H
#define RAILCHECK_TESTS_FAKE_FABRIC_H

#include "observe/mad.h"

#define FAKE_NODES 8
#define FAKE_PORTS 8
#define FAKE_LIDS 128

struct fake_port {
    struct fake_node *node; /* at the other end, or NULL */
    uint8_t number;
    uint8_t width; /* PortInfo's code */
    uint64_t symbol_errors;
    uint64_t link_downs;
};

struct fake_node {
    uint64_t guid;
    const char *name;
    uint16_t lid;
    bool is_switch;
    bool wide;
    bool m_key;       /* drops subnet queries */
    bool limited_key; /* drops performance queries */
    uint8_t exits[FAKE_LIDS];
    struct fake_port ports[FAKE_PORTS];
};

/* Channel N is port N + 1 of the first node. Waits take no time, unless `sleeps`. */
struct fake_fabric {
    struct mad_wire wire;
    size_t node_count;
    struct fake_node nodes[FAKE_NODES];

    unsigned lose;  /* the next so many packets */
    unsigned delay; /* waits that end empty before answers are let through */
    bool bounce;    /* hand lost packets back, as the kernel does in the end */
    bool sleeps;
    bool unplugged;
    void (*tamper)(struct mad_packet *answer);

    unsigned sent;
    unsigned waits; /* that ended empty */
    size_t most_waiting;
    msec latest_deadline;
    size_t waiting;
    struct mad_packet answers[256];
};

void fake_fabric_init(struct fake_fabric *fabric);

/* Nodes get LIDs 1, 2, 3 and GUIDs 0x101, 0x102, 0x103 in turn. */
struct fake_node *fake_add(struct fake_fabric *fabric, const char *name, bool is_switch);

/* A 4x HDR link. */
void fake_link(struct fake_node *a, uint8_t a_port, struct fake_node *b, uint8_t b_port);

/* An engine on the fabric, with all the time that it may want. */
struct mad_engine fake_engine(struct fake_fabric *fabric);

#endif
