#include "judge/outcome.h"

#include <stdarg.h>
#include <stdio.h>

const char *const rung_names[] = {"address", "connect", "small", "write", "read", NULL};
const char *const result_names[] = {"unchecked", "passed", "failed", NULL};

int outcome_set(struct outcome *outcome, enum result result, const char *format, ...)
{
    outcome->result = result;
    va_list args;
    va_start(args, format);
    vsnprintf(outcome->why, sizeof(outcome->why), format, args);
    va_end(args);
    return -1;
}
