/* Taking a reading: a look at the ports, folded into the ledger under the lock. */
#ifndef RAILCHECK_FLOW_READING_H
#define RAILCHECK_FLOW_READING_H

#include "flow/run.h"

/*
 * Also judges it, and opens or closes the run's job. A drain that it calls for is saved in the
 * same write as the evidence that it spends, so neither outlives the other.
 */
void reading_take_and_judge(struct run *run);

/* After our own probes have failed: their retries are no job's doing, and are not counted. */
void reading_pass_over_probes(struct run *run);

#endif
