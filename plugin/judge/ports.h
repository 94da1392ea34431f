/* The rules for a port's state, its rate and its PCIe link. */
#ifndef RAILCHECK_JUDGE_PORTS_H
#define RAILCHECK_JUDGE_PORTS_H

#include "judge/findings.h"
#include "judge/ledger.h"

/* Whether the look would drain for something that may be over in a moment, such as a reset. */
bool judge_wants_second_look(const struct config *config, const struct look *look);

/* Judges a look that has been filtered and folded. Passes CAUSE_PORT if every port is sound. */
void judge_ports(const struct config *config, const struct ledger *ledger, const struct look *look,
                 struct findings *findings);

/*
 * For `health`, which runs as the node boots: a link may still be training, or its driver loading.
 * Turns the drains for such ports into warnings. No job can start without a prolog, which decides.
 */
void judge_boot(const struct ledger *ledger, const struct look *look, struct findings *findings);

#endif
