/* Reads the command line, makes a run, and hands it to the command. */
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/json.h"
#include "base/log.h"
#include "cli/arguments.h"

int main(int argc, char **argv)
{
    /* We inherit these from slurmd or the MoM. */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    umask(022);
    mallopt(M_ARENA_MAX, 1); /* a heap for each thread would cost more than the thread's work */
    json_watch_memory();

    struct options options = {0};
    struct error error;
    const struct command *command;
    int parsed = arguments_parse(argc, argv, &command, &options, &error);
    if (options.hook)
        log_set_mode(LOG_FOR_HOOK);
    if (parsed == 0 && !command)
        return EXIT_FINE;
    struct run *run = parsed < 0 ? NULL : run_create(command->event, &options, &error);
    if (!run && parsed == 0 && command->without_run)
        return command->without_run(&options, &error);
    if (!run) {
        log_error("%s%s", error.text, options.hook ? "; nothing was checked" : "");
        return EXIT_TROUBLE;
    }
    int status = command->run(run);
    run_destroy(run);
    if (fflush(stdout) != 0) {
        if (errno != EPIPE) /* as under `head` */
            log_error("cannot write the output: %m");
        return EXIT_TROUBLE;
    }
    return status;
}
