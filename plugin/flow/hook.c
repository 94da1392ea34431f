#include "flow/hook.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "flow/drain.h"
#include "flow/health.h"
#include "flow/peers.h"
#include "flow/reading.h"
#include "flow/result.h"
#include "flow/stop.h"
#include "flow/stuck.h"
#include "judge/fold.h"
#include "judge/note.h"
#include "judge/reason.h"
#include "observe/process.h"

#define LOOK_TIME 100

static bool rose(const struct run *run, enum rule_id id)
{
    const struct rule *rule = &run->config.rules[id];
    return run->event == EVENT_EPILOG && !run->ended.stopped && rule->action != SEVERITY_OFF &&
           ledger_rise_by_rule(&run->ledger, rule) > 0;
}

static bool drain_asks_for(const struct run *run, enum cause cause, struct reason_tag *tag)
{
    return reason_read_tag(run->ledger.drain.reason, tag) && reason_asks_for(tag, cause);
}

static bool wants_self_test(const struct run *run)
{
    struct reason_tag tag;
    bool idle = run->event == EVENT_HEALTH && run->ledger.job_count == 0;
    bool left_behind = run->event == EVENT_EPILOG &&
                       findings_by_rule(&run->findings, &run->config.rules[RULE_LEFTOVER]);
    return run->event == EVENT_CHECK || idle || left_behind ||
           drain_asks_for(run, CAUSE_STUCK, &tag) || rose(run, RULE_REMOTE_ACCESS);
}

static void check_adapters(struct run *run)
{
    bool clean = stuck_check(run);
    if (wants_self_test(run) && stuck_self_test(run) && clean)
        findings_pass(&run->findings, CAUSE_STUCK);
}

/* Returns whether the probes have left marks on the counters. */
static bool check_peers(struct run *run)
{
    const struct drain *drain = &run->ledger.drain;
    bool among_peers =
        hostlist_count(run->job.nodes) > (hostlist_find(run->job.nodes, run->node) >= 0);
    bool marked = among_peers &&
                  (run->event != EVENT_EPILOG || rose(run, RULE_TRANSPORT_RETRIES)) &&
                  peers_check(run);
    struct reason_tag tag;
    if (!marked && drain_asks_for(run, CAUSE_PEER, &tag) &&
        (run->event == EVENT_HEALTH || !drain->delivered)) {

        peers_recheck(run, tag.peers);
        marked = !findings_passed(&run->findings, CAUSE_PEER);
    }
    return marked;
}

static void await_blocked_calls(struct run *run)
{
    const struct rule *rule = &run->config.rules[RULE_HANG];
    const struct finding *worst = findings_worst(&run->findings);
    /* A blocked call leaves something unchecked, so a run with no findings has met none. */
    if (!worst && run->ledger.drain.cause != CAUSE_STUCK)
        return;
    /* Waiting is of no use if the job is to be stopped anyway, or a reboot is needed already. */
    bool settled =
        worst && worst->severity == SEVERITY_DRAIN &&
        (run->event == EVENT_PROLOG || cause_weight(worst->cause) >= cause_weight(CAUSE_STUCK));
    bool decisive = rule->action == SEVERITY_DRAIN && !settled;
    msec before = clock_now();
    const struct blocked_call *call =
        watchdog_settle(&run->watchdog, run->config.hang_timeout, decisive);
    if (clock_now() - before > 10)
        run_allow_wait(run, clock_now() - before);
    if (!call)
        return;
    struct claim claim = claim_by_rule(rule, CAUSE_STUCK, NULL);
    claim.device = call->device;
    /* A user can hold kernel locks that drivers need, by a page fault on a file system of theirs.
     */
    if (claim.severity == SEVERITY_DRAIN && process_fuse_stalled(run->sys)) {
        claim.severity = SEVERITY_WARN;
        claim.blame = BLAME_UNKNOWN;
        claim.advice =
            "A user's FUSE file system is stalled, and may be the cause. Abort it first.";
    }
    run->findings.passed &= ~(1U << CAUSE_STUCK);
    findings_add(&run->findings, claim,
                 "hangs, reboot needed: blocked in %s for %s (limit %s), pid %d", call->call,
                 format_elapsed(clock_now() - call->since).text,
                 format_duration(run->config.hang_timeout).text, (int)call->worker);
}

static void tell_owner(struct run *run)
{
    const struct scheduler_ops *ops = run->scheduler.ops;
    struct ending ending = {
        .node = run->node,
        .failed = run->job.failed,
        .shared = run->ended.shared,
        .drained = run->outcome == OUTCOME_DRAINED || run->outcome == OUTCOME_STILL_DRAINED ||
                   run->outcome == OUTCOME_ADMINS,
    };
    char note[NOTE_SIZE];
    struct error error;
    /* A second epilog, or that of a start which we stopped, has nothing to add. */
    bool ran = run->ended.id[0] && !run->ended.stopped;
    if ((ops->recall && run->job.restarts > 0 &&
         ops->recall(&run->scheduler, &run->job, &error) < 0))
        log_warning("cannot tell the owner of job %s: %s", run->job.id, error.text);
    if (ran && ops->tell_at_end && note_at_end(note, &run->config, &run->findings, &ending) &&
        ops->tell_at_end(&run->scheduler, &run->job, note, &error) < 0)
        log_warning("cannot tell the owner of job %s: %s", run->job.id, error.text);
}

static void act(struct run *run, bool was_in_step)
{
    bool on_record = run->ledger.drain.cause;
    bool proposed = drain_propose(run);
    if (!proposed && on_record)
        health_review_drain(run);
    if (findings_drain(&run->findings) && !run->ledger.drain.delivered)
        drain_deliver(run);

    enum requeue_result requeued = REQUEUE_NOT_ALLOWED;
    if (run->event == EVENT_PROLOG) {
        stop_decide(run);
        requeued = stop_begin(run);
    }
    if (proposed || on_record || run->stop_job || run->ledger.in_step != was_in_step)
        drain_save(run);
    enum drain_outcome saved_outcome = run->outcome;
    bool saved_stop = run->stop_job;
    drain_confirm(run);
    if (run->event == EVENT_PROLOG)
        stop_finish(run, requeued);
    if (run->outcome != saved_outcome || run->stop_job != saved_stop)
        drain_save(run);
    if (run->event == EVENT_EPILOG && run->config.tell_owner)
        tell_owner(run);
}

static void only_decide(struct run *run)
{
    const struct drain *drain = &run->ledger.drain;
    if (!drain_propose(run) && drain->cause)
        findings_add(&run->findings, (struct claim){.severity = SEVERITY_INFO}, "%s: %s",
                     drain->delivered ? "last known to be drained" : "a drain is undelivered",
                     drain->reason);
    if (run->event == EVENT_PROLOG || run->event == EVENT_CHECK)
        stop_decide(run);
}

json_t *hook_run(struct run *run)
{
    log_wait(run->config.timeout);
    /* A PBS hook that has just been installed has missed the start of the MoM. */
    if (run->event == EVENT_PROLOG || (run->event == EVENT_HEALTH && run->scheduler.orders))
        peers_ensure_responder(run);
    reading_take_and_judge(run);
    TEXT_COPY(run->saved_reason, run->ledger.drain.reason);
    bool was_in_step = run->ledger.in_step;
    bool marked = false;
    if (!run_is_paused(run)) {
        if (run->event == EVENT_HEALTH && run_acts(run))
            health_recall_drain(run);
        check_adapters(run);
        marked = check_peers(run);
        await_blocked_calls(run);
        if (run_acts(run))
            act(run, was_in_step);
        else
            only_decide(run);
    }
    json_t *result = result_publish(run);
    if (marked && run->store.writable && clock_left(run->scheduler.deadline) > LOOK_TIME) {
        run->deadline = run->scheduler.deadline;
        reading_pass_over_probes(run);
    }
    return result;
}
