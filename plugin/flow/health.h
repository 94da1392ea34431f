/* What becomes of a drain that is on record: it stands, is delivered at last, or is lifted. */
#ifndef RAILCHECK_FLOW_HEALTH_H
#define RAILCHECK_FLOW_HEALTH_H

#include "flow/run.h"

/* Before the checks: learns from the scheduler of a drain that the ledger may have lost. */
void health_recall_drain(struct run *run);

/* After checks that found no reason to drain. It may add one, for a drain that still stands. */
void health_review_drain(struct run *run);

#endif
