#include "cli/commands.h"

int command_probe(struct run *run)
{
    (void)run; /* PLACEHOLDER */
    return EXIT_TROUBLE;
}
