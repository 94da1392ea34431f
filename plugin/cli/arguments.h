/* The command line, and its help. */
#ifndef RAILCHECK_CLI_ARGUMENTS_H
#define RAILCHECK_CLI_ARGUMENTS_H

#include "cli/commands.h"

struct command {
    const char *name;
    enum event event;
    int (*run)(struct run *run);
    const char *operand; /* as help shows it, in brackets if optional; or NULL */
    const char *options; /* those beyond the common ones */
    const char *summary;
    const char *example;
    /* Where it is not NULL, this is called instead if no run can be made. */
    int (*without_run)(const struct options *options, const struct error *why);
};

/* If it asks for help or the version, prints that, and leaves `command` NULL. */
int arguments_parse(int argc, char **argv, const struct command **command, struct options *options,
                    struct error *error);

#endif
