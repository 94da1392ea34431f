/* What we ask of a scheduler. The decisions are flow/'s; these only carry them out. */
#ifndef RAILCHECK_ACT_SCHEDULER_H
#define RAILCHECK_ACT_SCHEDULER_H

#include <jansson.h>
#include <sys/types.h>

#include "base/config.h"
#include "base/hostlist.h"
#include "judge/census.h"

struct job {
    const char *id;         /* NULL outside a job */
    struct hostlist *nodes; /* may be NULL */
    uid_t user;             /* NO_USER if unknown */
    unsigned restarts;
    bool failed; /* in an epilog: it is known to have ended badly */
};

enum requeue_result {
    REQUEUE_FAILED = -1,
    REQUEUE_DONE,
    REQUEUE_NOT_ALLOWED
};

struct scheduler;

/* Each returns -1 on failure. What a scheduler cannot do is NULL. */
struct scheduler_ops {
    /* Passes every node that the scheduler knows to census_add(). */
    int (*census)(struct scheduler *, struct census *, struct error *);
    int (*drain)(struct scheduler *, const char *reason, struct error *);
    /* Drains and leaves any reason as it is, for when the census has failed. */
    int (*drain_unseen)(struct scheduler *, const char *reason, struct error *);
    int (*resume)(struct scheduler *, struct error *);
    int (*reboot)(struct scheduler *, const char *reason, struct error *);

    enum requeue_result (*requeue)(struct scheduler *, const struct job *, struct error *);
    /*
     * After a requeue: keeps the job off the first of these nodes that it can do without. The
     * second may be empty. Returns the place of that node. Where this is NULL, a job is stopped
     * only by a node that drains.
     */
    int (*exclude)(struct scheduler *, const struct job *, const char nodes[2][HOST_SIZE],
                   struct error *);
    int (*cancel)(struct scheduler *, const struct job *, struct error *);
    /* Tells the owner, in lines of printable text, while the job starts and after it has ended. */
    int (*tell_at_start)(struct scheduler *, const struct job *, const char *note, struct error *);
    int (*tell_at_end)(struct scheduler *, const struct job *, const char *note, struct error *);
    /* In the epilog of a job that has restarted: tells the owner what stopped its earlier starts.
     */
    int (*recall)(struct scheduler *, const struct job *, struct error *);

    /* Returns a new object of node names and the addresses that the scheduler has for them. */
    json_t *(*addresses)(struct scheduler *, struct error *);

    /* Its drain takes effect only after we exit, so there is nothing to count again. */
    bool deferred;
};

struct scheduler {
    const struct scheduler_ops *ops; /* NULL if there is no scheduler */
    const char *node;
    const char *path; /* where its commands are */
    msec deadline;
    /* An object for the hook to carry out, which --json prints; NULL if no hook will. */
    json_t *orders;
};

/* Adds to a job what the environment of a Slurm prolog or epilog says of it. */
void slurm_describe_job(struct job *job);

extern const struct scheduler_ops slurm_ops;
extern const struct scheduler_ops pbs_ops;

#endif
