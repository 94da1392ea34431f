/* The peer check, as the hooks use it. Each call adds findings, and ends by run->deadline. */
#ifndef RAILCHECK_FLOW_PEERS_H
#define RAILCHECK_FLOW_PEERS_H

#include "flow/run.h"
#include "probe/rail.h"

/* Starts this node's responder if none runs or it is outdated, where `spawn` allows. */
void peers_ensure_responder(struct run *run);

/*
 * Probes this node's share of the job's nodes, and assigns blame. Returns whether any probe failed
 * or was retransmitted, which leaves marks on the counters.
 */
bool peers_check(struct run *run);

/*
 * Repeats the check that drained this node, against the nodes that it reached before and those in
 * `hint`, a list that may be empty. Calls findings_pass(CAUSE_PEER) if every rail passes.
 */
void peers_recheck(struct run *run, const char *hint);

/*
 * Asks a host's responder for its rails. Leaves errno: ENOENT if the name does not resolve, EACCES
 * without root, EPROTO for a refusal, else that of connect(), such as ECONNREFUSED or ETIMEDOUT.
 */
int peers_ask_rails(const struct run *run, const char *host, struct rails *rails,
                    struct error *error);

/* The same. lids[i] becomes the LID of the rail that pairs with run->look->ports[i], or 0. */
int peers_find_lids(struct run *run, const char *host, uint16_t lids[PORTS_MAX],
                    struct error *error);

#endif
