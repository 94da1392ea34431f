/* The calls that are made to a responder. Each blocks, and ends by its deadline. */
#ifndef RAILCHECK_PROBE_CLIENT_H
#define RAILCHECK_PROBE_CLIENT_H

#include "probe/channel.h"

/* A responder that is just being started gets a moment. */
int client_ask_rails(const struct config *config, const struct ip *responder, msec deadline,
                     struct rails *rails, struct error *error);

/* Reads the rates and counters of the port whose id `port` has. */
int client_ask_counters(const struct config *config, const struct ip *responder, msec deadline,
                        struct port_facts *port, struct error *error);

/* Hears of an attempt: perhaps that it is overdue, then its outcome, before the cleaning up. */
struct listener {
    void (*overdue)(void *context);
    void (*ended)(void *context, const struct outcome *outcome);
    void *context;
};

/* Climbs the ladder from this node. It makes driver calls. */
void client_attempt(const struct config *config, const struct attempt *attempt,
                    const struct listener *listener);

/* Has another node's responder climb it. */
void client_relay(const struct config *config, const struct ip *responder,
                  const struct attempt *attempt, const struct listener *listener);

/* Where a failure to connect a queue pair, with this errno, leaves a probe. Returns -1. */
int client_blame_connect(const struct route *route, int cause, const struct error *error,
                         struct outcome *outcome);

#endif
