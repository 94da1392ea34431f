#include "cli/commands.h"

int command_doctor(struct run *run)
{
    (void)run; /* PLACEHOLDER */
    return EXIT_TROUBLE;
}
