#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define OUTPUT_MAX (64 << 20)

int child_wait(pid_t pid, const atomic_bool *done, msec deadline)
{
    sigset_t ended;
    sigset_t before;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &ended, &before);
    int status = -1;
    while (waitpid(pid, &status, WNOHANG) == 0 && !(done && *done) && clock_left(deadline) > 0) {
        int left = clock_left(deadline);
        sigtimedwait(&ended, NULL, &(struct timespec){left / 1000, left % 1000 * 1000000L});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

void child_kill(pid_t pid)
{
    kill(pid, SIGKILL);
    child_wait(pid, NULL, clock_now() + 20);
}

int child_detach_streams(void)
{
    int null = open("/dev/null", O_RDWR);
    int status = null < 0 || dup2(null, 0) < 0 || dup2(null, 1) < 0 || dup2(null, 2) < 0 ? -1 : 0;
    if (null > 2)
        file_close(null);
    return status;
}

static int find_program(const char *path, const char *name, char program[PATH_MAX])
{
    while (*path) {
        size_t length = strcspn(path, ":");
        text_format(program, PATH_MAX, "%.*s/%s", (int)length, path, name);
        if (*path == '/' && access(program, X_OK) == 0)
            return 0;
        path += length + (path[length] == ':');
    }
    return -1;
}

static pid_t spawn(const char *program, const char *const argv[], int out, int err)
{
    pid_t pid = -1;
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    int failed = posix_spawn_file_actions_addopen(&streams, 0, "/dev/null", O_RDONLY, 0) ||
                 posix_spawn_file_actions_adddup2(&streams, out, 1) ||
                 posix_spawn_file_actions_adddup2(&streams, err, 2);
    errno =
        failed ? ENOMEM : posix_spawn(&pid, program, &streams, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&streams);
    return errno ? -1 : pid;
}

static void explain_failure(const char *name, int status, int out, int err, struct error *error)
{
    char said[320] = "";
    if (pread(err, said, sizeof(said) - 1, 0) <= 0 && pread(out, said, sizeof(said) - 1, 0) <= 0)
        TEXT_FORMAT(said, "wait status %d", status);
    error_set(error, "%s failed: %s", name, text_clean(text_trim(said)));
}

/* Output goes to files in memory, so the child never waits for us to read. */
char *child_run(const char *path, const char *const argv[], msec deadline, struct error *error)
{
    char program[PATH_MAX];
    if (find_program(path, argv[0], program) < 0) {
        error_set(error, "cannot find %s in %s (see scheduler_path)", argv[0], path);
        return NULL;
    }
    char *output = NULL;
    int out = memfd_create("output", MFD_CLOEXEC);
    int err = memfd_create("errors", MFD_CLOEXEC);
    pid_t pid = out < 0 || err < 0 ? -1 : spawn(program, argv, out, err);
    int status = pid < 0 ? -1 : child_wait(pid, NULL, deadline);
    if (pid < 0) {
        error_set(error, "cannot run %s: %m", program);
    } else if (status < 0) {
        child_kill(pid);
        error_set(error, "%s gave no answer in time", argv[0]);
    } else if (status != 0) {
        explain_failure(argv[0], status, out, err, error);
    } else if (lseek(out, 0, SEEK_SET) < 0 || !(output = file_read_all(out, OUTPUT_MAX, NULL))) {
        error_set(error, "cannot read the output of %s: %m", argv[0]);
    }
    file_close(out);
    file_close(err);
    return output;
}
