/*
 * A call into a driver may never return, and no signal ends it. So every such call is made in a
 * worker process, which the hook can leave behind. A worker that is left behind gets a marker in
 * the state folder, and no other worker of its kind starts until it is gone.
 */
#ifndef RAILCHECK_OBSERVE_WATCHDOG_H
#define RAILCHECK_OBSERVE_WATCHDOG_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/units.h"
#include "observe/facts.h"

enum work_kind {
    WORK_LOOK,
    WORK_PEERS,
    WORK_COUNT,
    WORK_RESOURCES,
    WORK_SELF_TEST,
    WORK_TRACE,
    WORK_KINDS
};

enum work_result {
    WORK_DONE,
    WORK_FAILED,  /* it could not start, or crashed */
    WORK_LATE,    /* the node is slow: it was killed at the deadline, in no one long call */
    WORK_BLOCKED, /* it, or an earlier one, is asleep in a driver call; see watchdog_settle() */
};

/* A driver call that has not returned. */
struct blocked_call {
    pid_t worker; /* 0 if there is none */
    pid_t thread;
    uint64_t started; /* the thread's start time, which tells it from a later one with its id */
    msec since;
    char device[DEVICE_SIZE];
    char call[96]; /* empty if the worker is blocked elsewhere, which is no fault of a driver */
};

struct watchdog {
    int dir;     /* the state folder, or -1 */
    bool record; /* write markers, not only read them */
    struct blocked_call blocked[WORK_KINDS];
};

/* Zeroed memory that a worker's writes show in, or NULL. Pages cost nothing until they are used. */
void *watchdog_share(size_t size);
void watchdog_unshare(void *memory, size_t size);

/*
 * Runs work(argument) in a worker until it returns or `deadline` passes. The worker has a copy of
 * our memory and no standard streams; it hands results back through watchdog_share(). It dies
 * with us. Call this while the process has one thread.
 */
enum work_result watchdog_run(struct watchdog *watchdog, enum work_kind kind,
                              void (*work)(void *argument), void *argument, msec deadline);

/*
 * In any thread of a worker, around each driver call; elsewhere they do nothing. `call` reads
 * well after "blocked in": "ibv_reg_mr". Waiting for the network or for a peer is no driver call.
 */
void watchdog_enter(const char *device, const char *call);
void watchdog_leave(void);

/* In a worker: its results are complete, so watchdog_run() need not wait while it cleans up. */
void watchdog_done(void);

/*
 * Returns a call that has been blocked for `limit`, or NULL. With `wait`, it first waits until each
 * blocked call has returned or has lasted so long.
 */
const struct blocked_call *watchdog_settle(struct watchdog *watchdog, msec limit, bool wait);

#endif
