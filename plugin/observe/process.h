/* Processes as /proc shows them. A user can make a read here wait, so call these in a worker. */
#ifndef RAILCHECK_OBSERVE_PROCESS_H
#define RAILCHECK_OBSERVE_PROCESS_H

#include "base/units.h"
#include "observe/cgroup.h"
#include "observe/resources.h"

#define FIRST_USER 1000 /* lower ids are the system's */

enum life {
    LIFE_GONE, /* ended, a zombie, or a kernel thread: it holds nothing */
    LIFE_LIVE,
    LIFE_EXITING, /* killed or exiting in every thread, and not blocked */
    LIFE_BLOCKED, /* the same, but asleep where no signal reaches, with no thread running */
};

struct process {
    pid_t pid;
    pid_t thread; /* one that has not ended; a blocked one if there is any */
    uid_t user;
    msec started; /* as clock_now() gives it, rounded down to a tick */
    char command[16];
    enum life life;
    uint64_t ticks; /* of processor time, while it dies */
    bool ours;      /* railcheck's responder, or a worker */
    struct cgroup cgroup;

    /* From process_read_descriptors(). */
    uint8_t opened[ADAPTERS_MAX]; /* descriptors of each adapter, up to 255 */
    bool parks; /* descriptors wait in its sockets, or it maps an adapter that it has closed */

    /* From process_explain(). */
    char blocked_in[120]; /* kernel functions, innermost first */
    const char *excuse;   /* how a user keeps it from dying (a literal), or NULL */
    bool plain_wait;      /* in no kernel module and no freezer: any lock could be the cause */
};

struct processes {
    bool complete; /* no process can have been missed */
    size_t count;
    struct process *items; /* the caller frees it */
};

/* Whether /proc shows us every process: we are root, and in no container. */
bool process_sees_all(void);

/* Reads the process that has this thread. One that has ended is LIFE_GONE, and no failure. */
int process_read(pid_t thread, struct process *process, struct error *error);

/* The adapters' nodes must have been looked up. */
int process_read_descriptors(struct process *process, const struct adapters *adapters,
                             struct error *error);

/* What a kernel stack shows the wait to be for, if that is no fault of this node; else NULL. */
const char *process_excuse(const char *stack);

/* Says where a dying process waits. `sys` is a descriptor of /sys. */
void process_explain(int sys, struct process *process);

/* Whether a user's FUSE file system has requests unanswered, behind which anything may wait. */
bool process_fuse_stalled(int sys);

/* Walks /proc for every process that has not ended, with its descriptors. */
int process_list(const struct adapters *adapters, struct processes *list, struct error *error);

#endif
