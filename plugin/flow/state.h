/* Changing the ledger on disk. Trouble with it is logged, and the run goes on without. */
#ifndef RAILCHECK_FLOW_STATE_H
#define RAILCHECK_FLOW_STATE_H

#include "flow/run.h"

/* Logs it, and adds a warning. */
void state_report_trouble(struct run *run, const struct error *error);

/*
 * Takes the lock, loads the ledger and sets its clock. A corrupt ledger starts afresh. If the lock
 * or the ledger cannot be had, this fails, and the store is read-only for the rest of the run.
 */
int state_begin(struct run *run, struct ledger *ledger, msec deadline);

/* Sets the ledger's clock to now. Fails as state_begin() does. */
int state_set_clock(struct run *run, struct ledger *ledger);

/* Saves the ledger, and drops the lock. Fails as state_begin() does. */
int state_commit(struct run *run, const struct ledger *ledger);

/* Gives up on the store: reports the trouble, and makes it read-only. Returns -1. */
int state_fail(struct run *run, const struct error *error);

#endif
