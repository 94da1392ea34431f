/*
 * One node's peer check from start to end: it calls the peers, pairs the rails, and runs the probes
 * that each rail's inquiry wants, each in a thread, so that none waits for another.
 */
#ifndef RAILCHECK_PROBE_SURVEY_H
#define RAILCHECK_PROBE_SURVEY_H

#include "base/config.h"
#include "judge/blame.h"
#include "probe/plan.h"
#include "store/acquaintances.h"

/* A node that takes part. It has the same place here as in each inquiry. */
struct contact {
    char name[HOST_SIZE];
    unsigned roles;
    bool settled; /* it has answered, or will not */
    bool answered;
    struct error why; /* it has not */
    struct ip address;
    struct pairing pairs[RAILS_MAX]; /* for each rail of contact 0 */
    struct rails rails;
};

/* Starts zeroed. It holds no pointer, so a worker can fill it in shared memory. */
struct survey {
    size_t count;
    struct contact contacts[PARTIES_MAX];
    struct inquiry inquiries[RAILS_MAX]; /* for each rail of contact 0 */
    uint64_t retransmissions[RAILS_MAX];
};

enum nomination {
    NOMINATE_AT_HAND,
    NOMINATE_KIN, /* may have to ask the scheduler */
    NOMINATIONS
};

/* The calls come from any thread, and end by the deadline that they are given. */
struct survey_terms {
    const struct config *config;
    msec deadline;
    size_t threads; /* at once */
    msec load;      /* for each probe */

    /* Set if contact 0 is this node, whose rails are listed. If not, its responder probes. */
    const struct acquaintances *known;
    int sys;

    /* Finds a node's responder, and asks it for its rails. */
    int (*call)(void *context, const char *name, msec deadline, struct ip *address,
                struct rails *rails, struct error *error);
    void (*nominate)(void *context, const char *node, enum nomination kind, msec deadline,
                     struct roster *roster);
    void *context;
};

/* Adds a node, or gives it more roles. The first is the node whose check this is. */
void survey_add(struct survey *survey, const char *name, unsigned roles);

/*
 * Returns when the evidence is in, or at the deadline, and no thread touches the survey after that.
 * Returns whether a thread may be blocked in a driver call. What the terms point to must outlast
 * survey_await_threads(), or the process.
 */
bool survey_run(struct survey *survey, const struct survey_terms *terms);

/*
 * Call before any ruling. Two rails that look alike and have never carried a probe may just be in
 * another order than on other nodes, so on those no witness counts as on the same fabric.
 */
void survey_doubt_order(struct survey *survey);

/* Waits for the threads that all surveys have left running. Returns whether there are none. */
bool survey_await_threads(msec deadline);

/* The rail of a contact that pairs with a rail of contact 0, or NULL. */
const struct rail *survey_rail(const struct survey *survey, size_t contact, size_t rail);

#endif
