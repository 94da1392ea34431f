#include "cli/commands.h"

int command_trace(struct run *run)
{
    (void)run; /* PLACEHOLDER */
    return EXIT_TROUBLE;
}
