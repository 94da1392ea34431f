#include "cli/metrics.h"

void metrics_write(struct run *run, const json_t *result)
{
    (void)run, (void)result; /* PLACEHOLDER */
}
