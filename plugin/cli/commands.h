/* The commands. Each gets a run made from the command line, and returns the exit status. */
#ifndef RAILCHECK_CLI_COMMANDS_H
#define RAILCHECK_CLI_COMMANDS_H

#include "flow/run.h"

enum exit_status {
    EXIT_FINE,
    EXIT_VERDICT, /* drain or stop */
    EXIT_TROUBLE, /* could not run */
};

int command_hook(struct run *run); /* check, prolog, epilog and health */
int command_probe(struct run *run);
int command_trace(struct run *run);
int command_report(struct run *run);
int command_history(struct run *run);
int command_forget(struct run *run);
int command_pause(struct run *run);
int command_release(struct run *run);
int command_doctor(struct run *run);
int command_doctor_without_run(const struct options *options, const struct error *why);
int command_config(struct run *run);
int command_serve(struct run *run);

#endif
