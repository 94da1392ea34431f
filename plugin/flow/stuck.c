#include "flow/stuck.h"

bool stuck_check(struct run *run)
{
    (void)run; /* PLACEHOLDER */
    return false;
}

bool stuck_self_test(struct run *run)
{
    (void)run;
    return false;
}
