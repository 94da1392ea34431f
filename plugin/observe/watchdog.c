#include "observe/watchdog.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define THREADS_MAX 256
#define POLL_INTERVAL 20

/* What a worker shows of itself to the hook. */
struct board {
    atomic_bool done;
    atomic_bool abandoned;
    atomic_int threads;
    struct blocked_call calls[THREADS_MAX]; /* `since` is 0 between calls */
};

static const char *const markers[WORK_KINDS] = {
    "blocked-look",      "blocked-peers",     "blocked-count",
    "blocked-resources", "blocked-self-test", "blocked-trace",
};

static struct board *board; /* set in a worker alone */
static _Thread_local struct blocked_call *own_call;

void *watchdog_share(size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void watchdog_unshare(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size);
}

void watchdog_enter(const char *device, const char *call)
{
    if (!board)
        return;
    if (!own_call) {
        int place = board->threads++;
        if (place >= THREADS_MAX)
            return;
        own_call = &board->calls[place];
        own_call->thread = (pid_t)syscall(SYS_gettid);
    }
    TEXT_COPY(own_call->device, device ? device : "");
    TEXT_COPY(own_call->call, call);
    own_call->since = clock_now();
}

void watchdog_leave(void)
{
    if (!own_call)
        return;
    own_call->since = 0;
    /* Our end is how a later hook learns that the call has returned. */
    if (board->abandoned)
        _exit(0);
}

void watchdog_done(void)
{
    if (!board)
        return;
    board->done = true;
    kill(getppid(), SIGCHLD);
}

/* The thread's state letter and start time, or 0 if it is gone. */
static char thread_state(const struct blocked_call *call, uint64_t *started)
{
    char path[64];
    char stat[1024];
    TEXT_FORMAT(path, "/proc/%d/task/%d/stat", (int)call->worker, (int)call->thread);
    file_read_value(AT_FDCWD, path, stat, sizeof(stat));
    const char *fields = strrchr(stat, ')');
    if (!fields || !fields[1])
        return 0;
    const char *cursor = fields + 1;
    char word[32];
    for (int field = 3; field <= 22; field++)
        text_next_word(&cursor, word, sizeof(word));
    if (parse_count(word, started) < 0 || strchr("ZX", fields[2]))
        return 0;
    return fields[2];
}

/* A thread that is stopped by a signal or a debugger is not the driver's doing. */
static bool still_blocked(const struct blocked_call *call)
{
    uint64_t started = 0;
    char state = thread_state(call, &started);
    return state && strchr("RSD", state) && started == call->started;
}

/* Whether a worker of this kind, ours or an earlier hook's, is blocked. */
static bool recall(struct watchdog *watchdog, enum work_kind kind)
{
    struct blocked_call *call = &watchdog->blocked[kind];
    if (!call->worker) {
        int fd =
            watchdog->dir < 0 ? -1 : openat(watchdog->dir, markers[kind], O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return false;
        if (read(fd, call, sizeof(*call)) != sizeof(*call))
            call->worker = 0;
        close(fd);
        call->device[sizeof(call->device) - 1] = call->call[sizeof(call->call) - 1] = '\0';
    }
    if (call->worker > 0 && call->since > 0 && call->since <= clock_now() && still_blocked(call))
        return true;
    if (watchdog->record)
        unlinkat(watchdog->dir, markers[kind], 0);
    call->worker = 0;
    return false;
}

/* A library's lock: its holder may be in a driver, or the library may have deadlocked. */
static bool awaits_own_lock(pid_t worker, pid_t thread)
{
    char path[64];
    char call[256];
    TEXT_FORMAT(path, "/proc/%d/task/%d/syscall", (int)worker, (int)thread);
    return file_read_value(AT_FDCWD, path, call, sizeof(call)) > 0 &&
           strtol(call, NULL, 10) == SYS_futex;
}

static struct blocked_call longest_call(const struct board *shared, pid_t worker)
{
    struct blocked_call longest = {0};
    for (int i = 0; i < MIN(shared->threads, THREADS_MAX); i++) {
        struct blocked_call call = shared->calls[i];
        if (call.since && (!longest.since || call.since < longest.since) &&
            !awaits_own_lock(worker, call.thread))
            longest = call;
    }
    longest.worker = worker;
    return longest;
}

/*
 * At the deadline. A worker that has slept in one call for long is left to show whether the call
 * returns. Any other is killed; if it then stays in its call, it is spinning in the driver.
 */
static enum work_result give_up(struct watchdog *watchdog, enum work_kind kind,
                                struct board *shared, pid_t worker, msec began)
{
    shared->abandoned = true;
    struct blocked_call call = longest_call(shared, worker);
    char state = thread_state(&call, &call.started);
    msec now = clock_now();
    bool lasting = call.since && now - call.since >= MIN(SECOND, (now - began) / 2);
    if (!lasting || (state != 'S' && state != 'D'))
        child_kill(worker);
    if (!lasting) {
        call = (struct blocked_call){.worker = worker, .thread = worker, .since = now};
        if (thread_state(&call, &call.started) != 'D')
            return WORK_LATE;
    } else if (!still_blocked(&call)) {
        return WORK_LATE;
    }
    watchdog->blocked[kind] = call;
    if (watchdog->record)
        file_replace(watchdog->dir, markers[kind], (const char *)&call, sizeof(call), 0644);
    return lasting ? WORK_BLOCKED : WORK_LATE;
}

_Noreturn static void be_worker(struct board *shared, pid_t hook, void (*work)(void *),
                                void *argument)
{
    board = shared;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != hook || child_detach_streams() < 0)
        _exit(1);
    file_make_room();
    work(argument);
    board->done = true;
    exit(0);
}

enum work_result watchdog_run(struct watchdog *watchdog, enum work_kind kind,
                              void (*work)(void *argument), void *argument, msec deadline)
{
    if (recall(watchdog, kind))
        return watchdog->blocked[kind].call[0] ? WORK_BLOCKED : WORK_LATE;
    msec began = clock_now();
    if (began >= deadline)
        return WORK_LATE;
    struct board *shared = watchdog_share(sizeof(*shared));
    pid_t hook = getpid();
    fflush(stdout);
    pid_t worker = shared ? fork() : -1;
    if (worker == 0)
        be_worker(shared, hook, work, argument);

    enum work_result result = WORK_FAILED;
    int status = worker < 0 ? 1 : child_wait(worker, &shared->done, deadline);
    if (worker > 0 && shared->done)
        result = WORK_DONE;
    else if (status < 0)
        result = give_up(watchdog, kind, shared, worker, began);
    watchdog_unshare(shared, sizeof(*shared));
    return result;
}

const struct blocked_call *watchdog_settle(struct watchdog *watchdog, msec limit, bool wait)
{
    for (enum work_kind kind = 0; kind < WORK_KINDS; kind++) {
        const struct blocked_call *call = &watchdog->blocked[kind];
        if (!recall(watchdog, kind) || !call->call[0])
            continue;
        if (wait) {
            log_wait(clock_left(call->since + limit) + SECOND);
            while (recall(watchdog, kind) && clock_left(call->since + limit) > 0)
                clock_sleep(POLL_INTERVAL, call->since + limit);
        }
        if (call->worker && clock_left(call->since + limit) == 0 && recall(watchdog, kind))
            return call;
    }
    return NULL;
}
