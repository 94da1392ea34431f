#include "base/verdict.h"

#include <stddef.h>

const char *const severity_names[] = {"off", "info", "warn", "drain", NULL};
const char *const blame_names[] = {
    "unknown", "self", "peer", "path", "fabric", "application", "config", NULL,
};
const char *const cause_names[] = {"none", "port", "peer", "errors", "stuck", "fatal", NULL};

int cause_weight(enum cause cause)
{
    /* A port that is down fails the peer check too, and the port is the better reason. */
    static const int weights[] = {
        [CAUSE_PEER] = 1,  [CAUSE_PORT] = 2,  [CAUSE_ERRORS] = 3,
        [CAUSE_STUCK] = 4, [CAUSE_FATAL] = 5,
    };
    return weights[cause];
}
