/* The peer check, as the hooks use it. Each call adds findings, and ends by run->deadline. */
#ifndef RAILCHECK_FLOW_PEERS_H
#define RAILCHECK_FLOW_PEERS_H

#include "flow/run.h"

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

#endif
