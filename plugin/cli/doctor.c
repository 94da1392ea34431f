#include "cli/commands.h"

int command_doctor(struct run *run)
{
    (void)run; /* PLACEHOLDER */
    return EXIT_TROUBLE;
}

int command_doctor_without_run(const struct options *options, const struct error *why)
{
    (void)options, (void)why;
    return EXIT_TROUBLE;
}
