/* The output of `pbsnodes -av`, by host. No I/O. */
#ifndef RAILCHECK_ACT_PBS_NODES_H
#define RAILCHECK_ACT_PBS_NODES_H

#include <jansson.h>

#include "judge/census.h"

/* Joins our reason to the comment that it displaced, which comes back when the node does. */
#define PBS_DISPLACED " | before: "

/*
 * Returns a new object, and leaves `text` cut up:
 *     {HOST: {VNODE: {"offline": true, "comment": "...", "since": SECONDS}}}
 * HOST is the MoM's full name. All text in it is printable.
 */
json_t *pbs_parse_hosts(char *text, struct error *error);

/* Copies a host's name without its domain, and returns `name`. An IPv4 address stays whole. */
char *pbs_short_name(const char *host, char name[HOST_SIZE]);

/* The vnodes of the host that has this short name or this natural vnode, or NULL. */
json_t *pbs_find_host(json_t *hosts, const char *node);

bool pbs_is_offline(const json_t *vnode);
const char *pbs_comment(const json_t *vnode);

/* Whether a vnode is offline with our comment. If so, copies the reason from it. */
bool pbs_our_reason(const json_t *vnode, char reason[REASON_SIZE]);

/* Counts each host. It is out of service when all its vnodes are offline. */
int pbs_count_hosts(json_t *hosts, struct census *census, struct error *error);

#endif
