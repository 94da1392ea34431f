#include "flow/peers.h"

void peers_ensure_responder(struct run *run)
{
    (void)run; /* PLACEHOLDER */
}

bool peers_check(struct run *run)
{
    (void)run;
    return false;
}

void peers_recheck(struct run *run, const char *hint)
{
    (void)run, (void)hint;
}
