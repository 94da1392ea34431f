#include "spank/launch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <slurm/spank.h>

#define SECOND INT64_C(1000000)    /* times are in microseconds */
#define FIRST_LIMIT (7 * SECOND)   /* Slurm calls a prolog hung at 8 s */
#define WAIT_MARGIN (2 * SECOND)   /* on top of what the program asks for */
#define TOTAL_LIMIT (900 * SECOND) /* however often it asks */
#define LONGEST_PAUSE 50000
#define LINES_MAX 200

struct child {
    const char *command;
    pid_t pid;
    int output; /* its standard error, or -1 once that has ended */
    int64_t began;
    int64_t deadline;
    size_t lines;
    size_t length;
    char line[2048]; /* a longer line is cut */
};

static int64_t now(void)
{
    struct timespec time = {0};

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec / 1000;
}

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static void move_deadline(struct child *child, const char *text)
{
    long seconds = strtol(text, NULL, 10);
    int64_t last = child->began + TOTAL_LIMIT;

    if (seconds < 0)
        return;
    int64_t wanted = seconds > TOTAL_LIMIT / SECOND ? last : now() + seconds * SECOND + WAIT_MARGIN;
    if (wanted > child->deadline)
        child->deadline = wanted < last ? wanted : last;
}

static void end_line(struct child *child)
{
    const char *line = child->line;
    const char *wait = NULL;

    child->line[child->length] = '\0';
    child->length = 0;
    if ((wait = after_prefix(line, "wait: "))) {
        move_deadline(child, wait);
        return;
    }
    if (!*line || child->lines++ >= LINES_MAX)
        return;

    const char *info = after_prefix(line, "info: ");
    const char *error = after_prefix(line, "error: ");
    if (info || after_prefix(line, "warning: "))
        slurm_info("railcheck: %s", info ? info : line);
    else
        slurm_error("railcheck: %s", error ? error : line);
}

/* Waits up to `pause` for output, and returns whether any came. */
static bool relay(struct child *child, int64_t pause)
{
    struct pollfd output = {.fd = child->output, .events = POLLIN};
    struct timespec timeout = {.tv_nsec = pause * 1000};
    char bytes[4096];

    if (ppoll(&output, 1, &timeout, NULL) <= 0)
        return false;
    ssize_t count = read(child->output, bytes, sizeof(bytes));
    if (count == 0 || (count < 0 && errno != EINTR)) {
        close(child->output);
        child->output = -1;
    }
    for (ssize_t i = 0; i < count; i++) {
        if (bytes[i] == '\n')
            end_line(child);
        else if (child->length < sizeof(child->line) - 1)
            child->line[child->length++] = bytes[i];
    }
    return count > 0;
}

/*
 * Returns as waitpid() does with WNOHANG. The pipe's end does not mark the child's: a process
 * that it left behind may hold the pipe open, and the pipe closes a moment before it can be reaped.
 */
static pid_t await(struct child *child, int *status)
{
    int64_t nap = 20;
    pid_t ended = 0;

    while ((ended = waitpid(child->pid, status, WNOHANG)) == 0 && now() < child->deadline) {
        if (child->output < 0 && nap < LONGEST_PAUSE)
            nap += nap / 2;
        relay(child, child->output < 0 ? nap : LONGEST_PAUSE);
    }
    while (child->output >= 0 && now() < child->deadline && relay(child, 0))
        continue;
    end_line(child);
    return ended;
}

static void supervise(struct child *child)
{
    int status = 0;
    pid_t ended = await(child, &status);

    if (ended == 0) {
        /* A process that is stuck in a driver does not die, so this gives it only a moment. */
        kill(-child->pid, SIGKILL);
        slurm_error("railcheck: %s did not end within %d s and was killed; carrying on without it",
                    child->command, (int)((child->deadline - child->began) / SECOND));
        child->deadline = now() + LONGEST_PAUSE;
        await(child, &status);
    } else if (ended > 0 && WIFSIGNALED(status)) {
        slurm_error("railcheck: %s crashed (%s); carrying on without it", child->command,
                    strsignal(WTERMSIG(status)));
    } else if (ended > 0 && WEXITSTATUS(status) > 1) {
        slurm_error("railcheck: %s failed with status %d; carrying on without it", child->command,
                    WEXITSTATUS(status));
    }
}

/* Slurm's own variables. Those that a user can name begin with SPANK_. The caller frees. */
static char **slurm_environment(void)
{
    size_t count = 0;

    while (environ && environ[count])
        count++;
    char **kept = calloc(count + 1, sizeof(*kept));
    for (size_t from = 0, to = 0; kept && from < count; from++) {
        if (after_prefix(environ[from], "SLURM"))
            kept[to++] = environ[from];
    }
    return kept;
}

/* The next three return 0 or an error number, as posix_spawn() does. */

static int plan_descriptors(posix_spawn_file_actions_t *actions, int output)
{
    DIR *open_now = opendir("/proc/self/fd");
    const struct dirent *entry = NULL;

    if (!open_now)
        return errno;
    int failure = posix_spawn_file_actions_adddup2(actions, output, STDERR_FILENO);
    for (int fd = STDIN_FILENO; !failure && fd <= STDOUT_FILENO; fd++)
        failure = posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
    while (!failure && (entry = readdir(open_now))) {
        long fd = strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO)
            failure = posix_spawn_file_actions_addclose(actions, (int)fd);
    }
    closedir(open_now);
    return failure;
}

static int spawn(pid_t *pid, const char *const argv[], int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    char **environment = slurm_environment();

    if (!environment)
        return ENOMEM;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);

    int failure = plan_descriptors(&actions, output);
    if (!failure)
        failure = posix_spawn(pid, argv[0], &actions, &attributes, (char **)argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(environment);
    return failure;
}

static int start(struct child *child, const char *const argv[])
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return errno;
    child->output = ends[0];
    /* Slurm may have closed descriptors 0 to 2, and then the pipe took their numbers. */
    int theirs = fcntl(ends[1], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int failure = theirs < 0 ? errno : spawn(&child->pid, argv, theirs);
    if (theirs >= 0)
        close(theirs);
    close(ends[1]);
    return failure;
}

void launch(const char *const argv[])
{
    struct child child = {.command = argv[1], .output = -1, .began = now()};

    child.deadline = child.began + FIRST_LIMIT;
    int failure = start(&child, argv);
    if (failure)
        slurm_error("railcheck: cannot run %s: %s; carrying on without it", argv[0],
                    strerror(failure));
    else
        supervise(&child);
    if (child.output >= 0)
        close(child.output);
}
