#include "base/verdict.h"

#include <stddef.h>

const char *const severity_names[] = {"off", "info", "warn", "drain", NULL};
const char *const blame_names[] = {
    "unknown", "self", "peer", "path", "fabric", "application", "config", NULL,
};
const char *const cause_names[] = {"none", "port", "peer", "errors", "stuck", "fatal", NULL};
