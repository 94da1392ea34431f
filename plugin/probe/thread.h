/* Threads, and waits that end at a deadline. */
#ifndef RAILCHECK_PROBE_THREAD_H
#define RAILCHECK_PROBE_THREAD_H

#include <pthread.h>

#include "base/units.h"

/* Starts a detached thread that takes no signal. Returns -1 with errno. */
int thread_start(void *(*work)(void *), void *argument);

/* A lock, and a way to wait under it for a change. */
struct gate {
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

void gate_init(struct gate *gate);
void gate_enter(struct gate *gate);
void gate_leave(struct gate *gate);
/* Leaves, and wakes those who wait. */
void gate_leave_changed(struct gate *gate);
/* Returns false if the deadline has passed, else waits for it or for a change. */
bool gate_wait(struct gate *gate, msec deadline);

/*
 * Waits until `fd` can be read, or returns false at the deadline. Adds to `stalled`, unless it is
 * NULL, the time in which this thread was due to run and did not.
 */
bool wait_readable(int fd, msec deadline, msec *stalled);

/* Microseconds from an arbitrary start. */
int64_t microseconds(void);

/* Differs from call to call and from node to node. It is no secret. */
uint64_t scramble(void);

/* Spreads the bits of `value`, the same way on every node. */
uint64_t mix(uint64_t value);
uint64_t mix_bytes(uint64_t seed, const void *bytes, size_t length);

#endif
