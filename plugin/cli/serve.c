#include "cli/commands.h"

int command_serve(struct run *run)
{
    (void)run; /* PLACEHOLDER */
    return EXIT_TROUBLE;
}
