/*
 * railcheck.so: tells the railcheck program of slurmd's start and exit, and of each job's prolog
 * and epilog. The program drains and requeues by itself, so every callback reports success.
 *
 * sbatch, srun and slurmstepd load this too, which is why it needs nothing but libc.
 */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
#include <slurm/spank.h>
SPANK_PLUGIN(railcheck, 1)
#pragma GCC visibility pop

#include "paths.h"
#include "spank/launch.h"

/* An option of the program, and the name under which we find its value. */
struct source {
    const char *name;
    const char *option;
};

static const struct source path_arguments[] = {
    {"config", "--config"},
    {"state_dir", "--state-dir"},
    {"sysfs", "--sysfs"},
};
#define PATH_COUNT (sizeof(path_arguments) / sizeof(*path_arguments))

/* The line in plugstack.conf. */
struct settings {
    const char *program;
    const char *paths[PATH_COUNT];
};

struct command {
    const char *words[24]; /* the longest command has 20, and a NULL follows */
    size_t count;
};

static bool take_value(const char *argument, const char *name, const char **value)
{
    size_t length = strlen(name);

    if (strncmp(argument, name, length) != 0 || argument[length] != '=' || !argument[length + 1])
        return false;
    *value = argument + length + 1;
    return true;
}

static bool take_argument(struct settings *settings, const char *argument)
{
    for (size_t i = 0; i < PATH_COUNT; i++) {
        if (take_value(argument, path_arguments[i].name, &settings->paths[i]))
            return true;
    }
    return take_value(argument, "program", &settings->program);
}

static void add(struct command *command, const char *word)
{
    command->words[command->count++] = word;
}

static void add_option(struct command *command, const char *option, const char *value)
{
    if (value && *value) {
        add(command, option);
        add(command, value);
    }
}

/* An unknown argument may be an attempt at a dry run, so nothing runs then. */
static bool begin_command(struct command *command, const char *name, int argc, char **argv)
{
    struct settings settings = {.program = RAILCHECK_PROGRAM};

    for (int i = 0; i < argc; i++) {
        if (!take_argument(&settings, argv[i])) {
            slurm_error("railcheck: bad argument '%s' in plugstack.conf (expected program=, "
                        "config=, state_dir=, or sysfs=); carrying on without %s",
                        argv[i], name);
            return false;
        }
    }
    add(command, settings.program);
    add(command, name);
    add(command, "--hook");
    add_option(command, "--node", getenv("SLURMD_NODENAME"));
    for (size_t i = 0; i < PATH_COUNT; i++)
        add_option(command, path_arguments[i].option, settings.paths[i]);
    return true;
}

static int run_job_hook(const char *name, int argc, char **argv)
{
    struct command command = {0};

    if (begin_command(&command, name, argc, argv)) {
        add_option(&command, "--scheduler", "slurm");
        add_option(&command, "--job", getenv("SLURM_JOB_ID"));
        add_option(&command, "--user", getenv("SLURM_JOB_UID"));
        add_option(&command, "--nodes", getenv("SLURM_NODELIST"));
        launch(command.words);
    }
    return ESPANK_SUCCESS;
}

static int run_responder(const char *option, int argc, char **argv)
{
    struct command command = {0};

    if (spank_context() == S_CTX_SLURMD && begin_command(&command, "serve", argc, argv)) {
        add(&command, option);
        launch(command.words);
    }
    return ESPANK_SUCCESS;
}

int slurm_spank_init(spank_t spank, int argc, char **argv)
{
    (void)spank;
    return run_responder("--detach", argc, argv);
}

int slurm_spank_slurmd_exit(spank_t spank, int argc, char **argv)
{
    (void)spank;
    return run_responder("--stop", argc, argv);
}

int slurm_spank_job_prolog(spank_t spank, int argc, char **argv)
{
    (void)spank;
    return run_job_hook("prolog", argc, argv);
}

int slurm_spank_job_epilog(spank_t spank, int argc, char **argv)
{
    (void)spank;
    return run_job_hook("epilog", argc, argv);
}
