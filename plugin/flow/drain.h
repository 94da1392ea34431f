/* Taking this node out of service, within the cap, and keeping the ledger's record of that true. */
#ifndef RAILCHECK_FLOW_DRAIN_H
#define RAILCHECK_FLOW_DRAIN_H

#include "flow/run.h"

/*
 * If the findings call for a drain: sets run->reason, makes it the ledger's undelivered drain where
 * there is a scheduler to tell, and returns true.
 */
bool drain_propose(struct run *run);

/* Adds the ledger's drain to the findings, as one that stands. */
void drain_revive(struct run *run);

/* Tells the scheduler of the ledger's drain, and sets run->outcome. */
void drain_deliver(struct run *run);

/* After a new drain: counts again, undoes it if it ranks beyond the cap, and orders any reboot. */
void drain_confirm(struct run *run);

/*
 * Asks the scheduler how the node stands, and brings the ledger's record into line. The caller
 * clears the census. Sets run->outcome if we hold a drain. Fails with a log line.
 */
int drain_reconcile(struct run *run, struct census *census);

/* Undoes our drain, which stays on record as undelivered, if the census has it beyond the cap. */
bool drain_undo_beyond_cap(struct run *run, const struct census *census);

/* Lifts our drain, which a census has just shown. Fails with a log line. */
int drain_lift(struct run *run);

/* Writes the drain, unless the ledger on disk has a newer one, and that the job was stopped. */
void drain_save(struct run *run);

#endif
