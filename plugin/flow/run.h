/* One run of the program: who asked, and all that it has learnt so far. */
#ifndef RAILCHECK_FLOW_RUN_H
#define RAILCHECK_FLOW_RUN_H

#include "act/scheduler.h"
#include "base/config.h"
#include "judge/findings.h"
#include "judge/ledger.h"
#include "observe/watchdog.h"
#include "store/store.h"

enum event {
    EVENT_CHECK,
    EVENT_PROLOG,
    EVENT_EPILOG,
    EVENT_HEALTH,
    EVENT_ADMIN
};

/* What became of the node. */
enum drain_outcome {
    OUTCOME_NONE,
    OUTCOME_DRAINED,
    OUTCOME_STILL_DRAINED, /* by us, from before */
    OUTCOME_ADMINS,        /* it is out of service for someone else's reason */
    OUTCOME_CAPPED,        /* max_drained leaves no room */
    OUTCOME_UNDELIVERED,
    OUTCOME_RESUMED,
};

extern const char *const event_names[];
extern const char *const outcome_names[];

/* The command line. What was not given is NULL, false or 0. */
struct options {
    const char *config;
    const char *state_dir;
    const char *node;
    const char *scheduler;
    const char *sysfs;
    bool json;
    bool dry_run;
    bool hook;
    bool help;
    bool version;

    const char *job;
    const char *nodes;
    const char *user;
    const char *restarts;
    const char *exit_status;
    const char *argument; /* the command's one operand */
    const char *duration; /* probe --for */
    bool detach;          /* serve */
    bool stop;            /* serve */
    const char *since;    /* history */
    const char *verdict;  /* history */
    const char *port;     /* history */
};

struct run {
    enum event event;
    const struct options *options;
    struct config config;
    char node[HOST_SIZE];
    enum scheduler_kind scheduler_kind; /* never SCHEDULER_AUTO */
    char scheduler_path[2048];
    struct job job;
    bool live;    /* false under --sysfs: no verbs, netlink, ethtool or kernel log */
    bool dry_run; /* tell the scheduler nothing; asking it is fine */
    int sys;      /* /sys, or the captured tree */
    msec began;
    msec deadline; /* for the checks; the scheduler has the rest of `timeout` */

    struct store store; /* not writable for EVENT_CHECK */
    struct scheduler scheduler;
    struct watchdog watchdog;

    struct ledger ledger;  /* as of the look; it is changed and saved only under the lock */
    struct look *look;     /* never NULL; empty before the first look */
    struct open_job ended; /* in an epilog, the job's entry; its id is empty if no prolog ran */
    struct findings findings;
    json_t *details; /* more fields for --json and the history; each part adds its own */

    char saved_reason[REASON_SIZE]; /* of the drain on disk, when we last saw it */
    enum drain_outcome outcome;
    bool stop_job;
    char reason[REASON_SIZE]; /* of the drain or the stop */
};

/*
 * Reads the config, opens the state folder and finds the scheduler. Returns NULL if the options or
 * the config are bad. `options` must outlive the run.
 */
struct run *run_create(enum event event, const struct options *options, struct error *error);
void run_destroy(struct run *run);

/* Whether there is a scheduler, and we may tell it things. */
bool run_acts(const struct run *run);

/* Whether `pause` is in force. */
bool run_is_paused(const struct run *run);

/* Moves both deadlines back by a wait that the policy allows (`grace`), and tells the hook. A
 * negative duration gives back what was not needed. */
void run_allow_wait(struct run *run, msec duration);

/* Runs work in a worker until the run's deadline. Anything short of done is noted as unchecked. */
bool run_work(struct run *run, enum work_kind kind, const char *what, void (*work)(void *argument),
              void *argument);

#endif
