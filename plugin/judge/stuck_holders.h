/*
 * Who holds each RDMA context, and whether they should. The kernel names only the thread that
 * opened one, so a context whose creator has ended is matched to a process with a descriptor of
 * the adapter to spare. Moments here are clock_now()'s.
 */
#ifndef RAILCHECK_JUDGE_STUCK_HOLDERS_H
#define RAILCHECK_JUDGE_STUCK_HOLDERS_H

#include "judge/ledger.h"
#include "observe/process.h"

enum hold {
    HOLD_UNKNOWN,  /* no holder yet, or none can be looked for */
    HOLD_IN_USE,   /* by a running job, a service or railcheck */
    HOLD_LEFT,     /* by a live process of a job that has ended */
    HOLD_HIDDEN,   /* by no descriptor in sight, but a process could be keeping it */
    HOLD_DYING,    /* by a process that was killed or is exiting */
    HOLD_ORPHANED, /* by nothing */
};
extern const char *const hold_names[];

/* What is known of a context from one look to the next. */
struct track {
    context_key key;
    enum hold hold;
    pid_t pid; /* of the holder, or 0 */
    msec started;
    char job[JOB_ID_SIZE]; /* the holder's, or empty */
    bool ended;            /* that job has */
    bool matched;          /* the holder is not the creator, and no other kind of holder fitted */
    msec since;            /* when it was first seen held in this way */
    msec moved;            /* when it was last seen on its way out */
    uint64_t mark;         /* changes as it goes */
};

struct tracks {
    size_t count;
    struct track *items; /* by key */
};

struct holding {
    struct process holder; /* for HOLD_HIDDEN, the likeliest keeper; its pid is 0 if none */
    struct track track;
    bool guessed; /* something in use could be the holder just as well */
};

/* One look at the contexts. It owns no memory, so that a worker can fill it in. */
struct inventory {
    struct adapters adapters;
    bool fuse_stalled; /* see process_fuse_stalled() */
    struct contexts contexts;
    struct holding holdings[CONTEXTS_MAX]; /* one for each context */
};

struct scene {
    const char *job;              /* whose hook this is, or NULL */
    bool epilog;                  /* that job has ended */
    const struct open_job *ended; /* its entry, if it has ended and a prolog ran; else NULL */
    const struct ledger *ledger;  /* for the jobs that are open */
    struct tracks known;          /* from earlier looks */
};

/* Returns NULL if there is none. */
const struct track *tracks_find(const struct tracks *tracks, context_key key);

/* Gives a context to a process, and decides whose job that is. */
void holding_assign(struct holding *holding, const struct process *holder,
                    const struct scene *scene);

/* How many descriptors of an adapter the process has beyond the contexts that it was given. */
int holders_spare(const struct inventory *inventory, const struct process *process, size_t adapter);

/* Settles every context that has no holder yet. It uses up the processes' `opened`. */
void holders_match(struct inventory *inventory, struct processes *processes,
                   const struct scene *scene);

/*
 * A live process can hold a lock for as long as it likes (a pipe's, for one), and so keep another
 * from dying. Excuses the holders that are in a plain wait while any user has a live process.
 */
void holders_excuse(struct inventory *inventory, const struct processes *processes);

#endif
