/* Child processes under a deadline. */
#ifndef RAILCHECK_BASE_CHILD_H
#define RAILCHECK_BASE_CHILD_H

#include <stdatomic.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/units.h"

/*
 * Waits until the child ends, `done` is set (it may be NULL; the setter sends us SIGCHLD), or the
 * deadline passes. Returns the wait status if the child ended, else -1.
 */
int child_wait(pid_t pid, const atomic_bool *done, msec deadline);

/* Kills the child, and reaps it if it dies at once. */
void child_kill(pid_t pid);

/* In a new child: points descriptors 0 to 2 at /dev/null, so that it holds no hook's pipe. */
int child_detach_streams(void);

/*
 * Runs argv[0], found in the colon-separated `path`, with no shell. Returns its standard output
 * (at most 64 MiB), which the caller frees. Returns NULL if it cannot run, outlasts the deadline
 * or exits with a failure; `error` then ends with what it wrote to standard error.
 */
char *child_run(const char *path, const char *const argv[], msec deadline, struct error *error);

#endif
