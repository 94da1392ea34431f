#include "flow/health.h"

#include <string.h>

#include "base/log.h"
#include "flow/drain.h"
#include "judge/counters.h"
#include "judge/resume.h"

void health_recall_drain(struct run *run)
{
    struct census census;
    if (run->ledger.in_step || run->ledger.drain.cause)
        return;
    drain_reconcile(run, &census);
    census_clear(&census);
}

static bool may_lift(struct run *run, struct error *why)
{
    return judge_resume(&run->config, &run->ledger, run->look, &run->findings,
                        judge_new_errors(&run->ledger), why);
}

static void review_undelivered(struct run *run)
{
    struct drain *drain = &run->ledger.drain;
    /* These rest on evidence that is spent. Other faults are found again while they last. */
    bool by_evidence = drain->cause == CAUSE_ERRORS || drain->cause == CAUSE_FATAL;
    if (by_evidence && !may_lift(run, NULL)) {
        drain_revive(run);
        return;
    }
    /* Unchecked is no reason to drain, but the record keeps later hooks checking. */
    if (!by_evidence && !findings_passed(&run->findings, drain->cause))
        return;
    log_info("dropping a drain that was never delivered, as its fault is no longer seen: %s",
             drain->reason);
    *drain = (struct drain){0};
}

static void try_to_lift(struct run *run, const struct census *census)
{
    struct error why = {"a reboot is on order"};
    if (drain_undo_beyond_cap(run, census))
        return;
    if (!census->rebooting && may_lift(run, &why))
        drain_lift(run);
    else
        findings_add(&run->findings, (struct claim){.severity = SEVERITY_INFO},
                     "the node stays drained, as %s", why.text);
}

void health_review_drain(struct run *run)
{
    struct census census;
    if (!run->ledger.drain.delivered) {
        review_undelivered(run);
        return;
    }
    if (drain_reconcile(run, &census) < 0 || census.standing != STANDING_OURS)
        run->ledger.drain.passing_since = 0;
    else if (run->event == EVENT_HEALTH)
        try_to_lift(run, &census);
    /* A job that was placed before the drain must not start, and one that ends deserves to know. */
    else
        drain_revive(run);
    census_clear(&census);
}
