/* What we ask of a fabric. Each query_X() has a decode_X(), for use once it is answered. */
#ifndef RAILCHECK_OBSERVE_MAD_ATTRIBUTES_H
#define RAILCHECK_OBSERVE_MAD_ATTRIBUTES_H

#include "observe/mad.h"

#define NODE_NAME_SIZE 65
#define PORT_ERROR_KINDS 13
#define UNICAST_LID_MAX 0xbfff
#define NO_ROUTE 255

struct node_info {
    uint64_t guid;
    bool is_switch;
    uint8_t entry; /* the port by which the query came in */
};

struct port_info {
    uint16_t lid; /* a switch has one at port 0 alone */
    bool active;
    int width;         /* lanes, or 0 */
    const char *speed; /* a literal: "EDR" */
};

struct port_errors {
    bool known;
    bool narrow; /* from PortCounters, so each stops at its ceiling */
    uint64_t values[PORT_ERROR_KINDS];
};

/* The sysfs name of values[kind]. */
const char *port_error_name(size_t kind);

struct mad_query query_node(int channel, const struct mad_route *route);
struct node_info decode_node(struct mad_query *query);

/* The name is made printable. A node that has none is called by its GUID. */
struct mad_query query_name(int channel, const struct mad_route *route);
void decode_name(struct mad_query *query, uint64_t guid, char name[NODE_NAME_SIZE]);

struct mad_query query_port(int channel, const struct mad_route *route, uint8_t port);
struct port_info decode_port(struct mad_query *query);

/* The port by which a switch forwards to `lid`: 0 is the switch itself. */
struct mad_query query_exit(int channel, const struct mad_route *route, uint16_t lid);
uint8_t decode_exit(const struct mad_query *query, uint16_t lid);

/* Whether a node offers 64-bit error counters. */
struct mad_query query_wide(int channel, uint16_t lid);
bool decode_wide(struct mad_query *query);

struct mad_query query_errors(int channel, uint16_t lid, uint8_t port, bool wide);
struct port_errors decode_errors(struct mad_query *query);

#endif
