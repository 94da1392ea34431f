/*
 * The responder's process. Idle, it is one thread asleep on a socket, with no adapter open. A call
 * makes it fork a session, and it forks no other until that one has ended.
 */
#ifndef RAILCHECK_PROBE_RESPONDER_H
#define RAILCHECK_PROBE_RESPONDER_H

#include <sys/types.h>

#include "probe/session.h"

struct responder_status {
    pid_t pid;     /* 0 if none runs */
    bool current;  /* it has this program and these settings */
    bool detached; /* no service manager runs it */
};

/* For root. It takes a few system calls, and does not wake the responder. */
struct responder_status responder_status(const struct config *config);

/* Serves until a signal ends the process. Returns only if it cannot start. */
int responder_run(const struct host *host, struct error *error);

/* The same in a daemon, in the place of any outdated one. Returns once that listens. */
int responder_detach(const struct host *host, struct error *error);

/* Ends the responder, if one runs, and waits until its port is free. */
int responder_stop(const struct config *config, struct error *error);

#endif
