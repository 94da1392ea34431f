/*
 * The links between this node and a LID, both ways, read from the switches' own forwarding tables.
 * It needs no subnet manager, and no help from the peer. A trace owns no memory.
 */
#ifndef RAILCHECK_OBSERVE_TRACE_H
#define RAILCHECK_OBSERVE_TRACE_H

#include "observe/mad_attributes.h"

#define TRACE_LINKS_MAX 24 /* each way */
#define TRACE_NODES_MAX (2 * TRACE_LINKS_MAX + 1)

struct trace_node {
    uint64_t guid;
    uint16_t lid;
    bool is_switch;
    char name[NODE_NAME_SIZE];
};

struct trace_end {
    struct trace_node node; /* its GUID is 0 if it was not reached */
    uint8_t port;
    struct port_errors errors;
};

struct trace_link {
    struct trace_end from;
    struct trace_end to;
    int width; /* 0 if the link is not active */
    const char *speed;
    bool lossy; /* the first query across it had to be repeated */
};

enum trace_outcome {
    TRACE_NOT_TRIED, /* the way back, if the way out did not arrive */
    TRACE_ARRIVED,
    TRACE_LINK_DOWN, /* the last link is not active */
    TRACE_SILENT,    /* nothing answers beyond the last link's near end */
    TRACE_NO_ROUTE,  /* the last switch has no route to the LID */
    TRACE_TOO_LONG,
    TRACE_UNFINISHED, /* out of time, or our own adapter failed us */
};

struct trace_path {
    enum trace_outcome outcome;
    uint16_t lid; /* that it leads to */
    size_t count;
    struct trace_link links[TRACE_LINKS_MAX];
};

struct trace {
    struct trace_path out;
    struct trace_path back;
    unsigned sent;
    unsigned first_tries_lost;
};

void trace_read(struct mad_engine *engine, int channel, uint16_t lid, struct trace *trace);

#endif
