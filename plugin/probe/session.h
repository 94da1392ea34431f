/*
 * The responder while it has callers: a process with a thread for each. It opens the adapters once
 * for all of them, and ends, which closes them, soon after the last has gone.
 */
#ifndef RAILCHECK_PROBE_SESSION_H
#define RAILCHECK_PROBE_SESSION_H

#include "base/config.h"
#include "probe/rail.h"

#define CALLERS_MAX 512

/* How a responder learns of its node. The calls come one at a time. */
struct host {
    const struct config *config;
    /* Fills in the name, the drain and rails_list(). */
    void (*list_rails)(void *context, struct rails *rails);
    /* Reads the rates and counters of the listed port with this id. */
    int (*read_counters)(void *context, struct port_facts *port);
    void *context;
};

/* Serves the callers of a listening socket until there are none. */
void session_serve(const struct host *host, int listener);

#endif
