/*
 * Where other nodes' responders are. A node's name, put through `peer_name`, is tried first. If
 * that does not resolve, or not soon, the scheduler's address is. The scheduler's list of nodes is
 * kept in the state folder. Any thread may make these calls.
 */
#ifndef RAILCHECK_FLOW_DIRECTORY_H
#define RAILCHECK_FLOW_DIRECTORY_H

#include "flow/run.h"
#include "probe/plan.h"
#include "probe/rail.h"
#include "probe/thread.h"

struct directory {
    const struct run *run;
    struct gate gate;
    bool busy;   /* a thread is loading the list, or asking for it */
    bool loaded; /* the state folder has been looked at */
    bool asked;  /* the scheduler has, in this run */
    msec age;
    char *list; /* " name=address name=address " */
};

/* Call it before any thread starts: a thread can await a child only if all block SIGCHLD. */
void directory_open(struct directory *directory, const struct run *run);
void directory_close(struct directory *directory);

/* Asks a node's responder for its rails. Leaves errno: ENOENT if the node has no address. */
int directory_call(struct directory *directory, const char *name, msec deadline, struct ip *address,
                   struct rails *rails, struct error *error);

/* Offers every node that the scheduler knows. */
void directory_offer_kin(struct directory *directory, msec deadline, struct kin *kin);

#endif
