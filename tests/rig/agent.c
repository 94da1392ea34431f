/*
 * Process 1 of a lab guest: runs the test's commands. It talks over a virtio serial port, so it
 * can be reached whatever a test does to the networks.
 *
 * In:  STEM NUL COMMAND NUL. The command's output goes to the files STEM.out and STEM.err.
 * Out: "- boot 0" once, then "STEM pid N" and "STEM status N" for each command, one a line.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void redirect(int target, const char *stem, const char *suffix)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s.%s", stem, suffix);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (fd < 0 || dup2(fd, target) < 0)
        err(126, "%s", path);
}

static void supervise(int port, const char *stem, const char *command)
{
    int status = 0;

    signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid == 0) {
        setsid();
        dprintf(port, "%s pid %d\n", stem, getpid());
        redirect(STDOUT_FILENO, stem, "out");
        redirect(STDERR_FILENO, stem, "err");
        execl("/bin/sh", "sh", "-c", command, NULL);
        err(127, "/bin/sh");
    }
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        status = W_EXITCODE(126, 0);
    dprintf(port, "%s status %d\n", stem,
            WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

int main(int argc, char **argv)
{
    char *stem = NULL;
    char *command = NULL;
    size_t stem_size = 0;
    size_t command_size = 0;
    FILE *port = argc == 2 ? fopen(argv[1], "r+e") : NULL;

    if (!port)
        err(1, "cannot open the serial port");
    signal(SIGCHLD, SIG_IGN);
    dprintf(fileno(port), "- boot 0\n");
    while (getdelim(&stem, &stem_size, '\0', port) > 0 &&
           getdelim(&command, &command_size, '\0', port) > 0) {
        if (fork() == 0) {
            supervise(fileno(port), stem, command);
            _exit(0);
        }
    }
    errx(1, "the serial port was closed");
}
