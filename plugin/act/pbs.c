#include "act/scheduler.h"

const struct scheduler_ops pbs_ops = {0}; /* PLACEHOLDER */
