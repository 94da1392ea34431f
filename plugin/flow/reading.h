/* Taking a reading: a look at the ports, folded into the ledger under the lock. */
#ifndef RAILCHECK_FLOW_READING_H
#define RAILCHECK_FLOW_READING_H

#include "flow/run.h"

/*
 * Also judges it, and opens or closes the run's job. A drain that it calls for is saved in the
 * same write as the evidence that it spends, so neither outlives the other.
 */
void reading_take_and_judge(struct run *run);

/* Only folds it. In a prolog, the job starts again from here. Fails if it could not be saved. */
int reading_take(struct run *run);

#endif
