#include "flow/drain.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "flow/state.h"
#include "judge/resume.h"

/* What a second count, and then the job's stop, need of the time that is left. */
#define COUNT_TIME SECOND

/* The peers that this run failed with, for `health` to try again after a diskless reboot. */
static void name_peers(const struct run *run, struct reason_tag *tag)
{
    size_t named = 0;
    size_t i;
    const json_t *probe;
    json_array_foreach (json_object_get(run->details, "peers"), i, probe) {
        const char *peer = json_text_at(probe, "peer");
        if (named < 3 && strcmp(json_text_at(probe, "result"), "unchecked") != 0 &&
            !text_lists(tag->peers, peer) &&
            strlen(tag->peers) + strlen(peer) + 1 < sizeof(tag->peers))
            TEXT_APPEND(tag->peers, "%s%s", named++ ? "," : "", peer);
    }
}

bool drain_propose(struct run *run)
{
    const struct finding *worst = findings_drain(&run->findings);
    struct drain *drain = &run->ledger.drain;
    if (!worst)
        return false;
    /* An undelivered drain for spent evidence cannot be found again, so no lighter one hides it. */
    bool waiting =
        !drain->delivered && (drain->cause == CAUSE_ERRORS || drain->cause == CAUSE_FATAL);
    if (run_acts(run) && waiting && cause_weight(drain->cause) >= cause_weight(worst->cause)) {
        TEXT_COPY(run->reason, drain->reason);
        return true;
    }
    reason_write(run->reason, worst, run->job.id);
    if (!run_acts(run))
        return true;
    struct reason_tag tag = resume_terms(&run->config, &run->ledger, run->look, worst->cause);
    if (worst->cause == CAUSE_PEER)
        name_peers(run, &tag);
    reason_add_tag(run->reason, &tag);
    *drain =
        (struct drain){.cause = worst->cause, .accepted = drain->accepted, .unseen = drain->unseen};
    TEXT_COPY(drain->reason, run->reason);
    return true;
}

void drain_revive(struct run *run)
{
    const struct drain *drain = &run->ledger.drain;
    int skip = text_starts(drain->reason, REASON_PREFIX) ? (int)strlen(REASON_PREFIX) : 0;
    findings_add(&run->findings,
                 (struct claim){SEVERITY_DRAIN, BLAME_SELF, drain->cause, .rule = "earlier",
                                .advice = "Once it is mended, run 'railcheck release'."},
                 "%.*s", reason_plain_length(drain->reason) - skip, drain->reason + skip);
    TEXT_COPY(run->reason, drain->reason);
}

static int take_census(struct run *run, struct census *census, struct error *error)
{
    *census = (struct census){.node = run->node};
    if (run->scheduler.ops->census(&run->scheduler, census, error) < 0)
        return -1;
    if (census->standing == STANDING_UNKNOWN)
        return error_set(error, "the scheduler has no node named %s (see --node)", run->node);
    run->ledger.in_step = true;
    return 0;
}

static void report_capped(struct run *run, const struct census *census)
{
    run->outcome = OUTCOME_CAPPED;
    log_error("NOT DRAINED, as railcheck has drained %zu other nodes and max_drained allows %zu. "
              "The fault stands: %s",
              census->ours, census_cap(census, run->config.max_drained), run->ledger.drain.reason);
}

static int drain_anew(struct run *run, const struct census *census, struct error *error)
{
    if (census_rank(census) >= census_cap(census, run->config.max_drained)) {
        report_capped(run, census);
        return 0;
    }
    if (run->scheduler.ops->drain(&run->scheduler, run->ledger.drain.reason, error) < 0)
        return -1;
    run->ledger.drain.delivered = true;
    resume_count_drain(&run->ledger);
    run->outcome = OUTCOME_DRAINED;
    return 0;
}

/* Our own reason gives way only to a fault that is harder to come back from. */
static int drain_again(struct run *run, const struct census *census, struct error *error)
{
    struct drain *drain = &run->ledger.drain;
    struct reason_tag old;
    struct reason_tag new;
    run->outcome = OUTCOME_STILL_DRAINED;
    if (!reason_read_tag(census->reason, &old) || !reason_read_tag(drain->reason, &new) ||
        cause_weight(new.cause) <= cause_weight(old.cause)) {
        resume_adopt(&run->config, &run->ledger, census->reason);
        drain->passing_since = 0;
        TEXT_COPY(run->reason, census->reason);
        return 0;
    }
    new.drain = old.drain;
    new.after = old.after || old.cause == CAUSE_PORT ? old.after : old.cause;
    TEXT_COPY(new.peers, old.peers);
    if (old.expected.ports >= new.expected.ports)
        new.expected = old.expected;
    drain->reason[reason_plain_length(drain->reason)] = '\0';
    reason_add_tag(drain->reason, &new);
    TEXT_COPY(run->reason, drain->reason);
    if (run->scheduler.ops->drain(&run->scheduler, drain->reason, error) < 0)
        return -1;
    drain->delivered = true;
    run->outcome = OUTCOME_DRAINED;
    return 0;
}

/* The node may have been an admin's before, so the reason gets no tag, and waits for a person. */
static void explain_unseen(struct run *run)
{
    struct drain *drain = &run->ledger.drain;
    struct error error;
    drain->reason[reason_plain_length(drain->reason)] = '\0';
    if (run->scheduler.ops->drain(&run->scheduler, drain->reason, &error) < 0)
        log_error("cannot give the drain its reason: %s", error.text);
    else
        drain->unseen = false;
}

static int deliver(struct run *run, struct census *census, struct error *error)
{
    const struct scheduler_ops *ops = run->scheduler.ops;
    struct drain *drain = &run->ledger.drain;
    if (take_census(run, census, error) < 0) {
        /* Such a drain is outside the cap, so it is made only where a job is at stake. */
        if (!ops->drain_unseen || run->event == EVENT_HEALTH ||
            ops->drain_unseen(&run->scheduler, drain->reason, NULL) < 0)
            return -1;
        log_warning("%s; draining without a reason, so as to keep any that is there", error->text);
        drain->delivered = drain->unseen = true;
        run->outcome = OUTCOME_DRAINED;
        return 0;
    }
    drain->unseen &= census->standing == STANDING_OTHERS && !census->reason[0];
    if (census->standing == STANDING_IN_SERVICE)
        return drain_anew(run, census, error);
    /* When it was made, there may have been no way, or no time, to count again. */
    if (run->event == EVENT_HEALTH && drain_undo_beyond_cap(run, census))
        return 0;
    if (census->standing == STANDING_OURS)
        return drain_again(run, census, error);
    if (drain->unseen)
        explain_unseen(run);
    else
        log_info("%s is out of service already, and keeps its reason: %s", run->node,
                 census->reason);
    /* The admin has not seen our reason, and a fatal error will still stand when they resume. */
    drain->delivered = drain->cause != CAUSE_FATAL;
    run->outcome = OUTCOME_ADMINS;
    return 0;
}

void drain_deliver(struct run *run)
{
    struct census census;
    struct error error;
    if (deliver(run, &census, &error) < 0) {
        log_error("cannot drain %s now, and will try again at the next hook: %s", run->node,
                  error.text);
        run->outcome = OUTCOME_UNDELIVERED;
        run->ledger.in_step = false; /* it may have arrived, or an older one may stand */
    }
    census_clear(&census);
}

bool drain_undo_beyond_cap(struct run *run, const struct census *census)
{
    struct reason_tag tag;
    struct error error;
    if (census->standing != STANDING_OURS || census->rebooting ||
        !reason_read_tag(census->reason, &tag) ||
        census_rank(census) < census_cap(census, run->config.max_drained))
        return false;
    if (run->scheduler.ops->resume(&run->scheduler, &error) < 0) {
        log_error("cannot undo a drain beyond max_drained: %s", error.text);
        return false;
    }
    run->ledger.drain.delivered = false;
    run->ledger.drain_count -= run->ledger.drain_count > 0;
    report_capped(run, census);
    return true;
}

/*
 * Drains rank by their time, in whole seconds. Once our second is over, every drain that can rank
 * before ours has been made, so all nodes that count then agree on who stays.
 */
static void count_again(struct run *run)
{
    struct census census;
    struct error error;
    clock_sleep(SECOND, run->scheduler.deadline - COUNT_TIME);
    if (take_census(run, &census, &error) < 0)
        log_warning("cannot count the drained nodes again: %s", error.text);
    else
        drain_undo_beyond_cap(run, &census);
    census_clear(&census);
}

static void order_reboot(struct run *run)
{
    const struct drain *drain = &run->ledger.drain;
    struct reason_tag tag;
    struct error error;
    /* A drain that waits for a person gets no reboot, which could only go round again. */
    if (!run->config.reboot || !run->scheduler.ops->reboot ||
        !reason_read_tag(drain->reason, &tag) ||
        (tag.cause != CAUSE_STUCK && tag.cause != CAUSE_FATAL) ||
        tag.drain >= run->config.max_drains)
        return;
    if (run->scheduler.ops->reboot(&run->scheduler, drain->reason, &error) < 0)
        log_error("cannot order a reboot: %s", error.text);
    else
        log_warning("ordered a reboot of %s, for when its jobs have ended", run->node);
}

void drain_confirm(struct run *run)
{
    if (run->outcome == OUTCOME_DRAINED && !run->scheduler.ops->deferred)
        count_again(run);
    if (run->outcome == OUTCOME_DRAINED)
        order_reboot(run);
}

int drain_reconcile(struct run *run, struct census *census)
{
    struct drain *drain = &run->ledger.drain;
    struct error error;
    if (take_census(run, census, &error) < 0) {
        log_warning("cannot learn whether %s is drained: %s", run->node, error.text);
        return -1;
    }
    if (census->standing == STANDING_OURS) {
        resume_adopt(&run->config, &run->ledger, census->reason);
        run->outcome = OUTCOME_STILL_DRAINED;
    } else if (census->standing == STANDING_IN_SERVICE && drain->delivered) {
        log_info("%s is back in service; the evidence for its drain is spent", run->node);
        *drain = (struct drain){0};
        /* A deferred drain may still be on its way, so `health` asks once more. */
        run->ledger.in_step = !run->scheduler.ops->deferred;
    } else if (drain->unseen && !census->reason[0]) {
        explain_unseen(run);
    }
    return 0;
}

int drain_lift(struct run *run)
{
    struct error error;
    if (run->scheduler.ops->resume(&run->scheduler, &error) < 0) {
        log_error("cannot resume %s: %s", run->node, error.text);
        return -1;
    }
    TEXT_COPY(run->reason, run->ledger.drain.reason);
    run->ledger.drain = (struct drain){0};
    run->outcome = OUTCOME_RESUMED;
    return 0;
}

/* Nothing repeats a drain or a resume that is saved, so its orders must not wait for our end. */
static void hand_over_orders(const struct run *run)
{
    json_t *answer = json_pack("{sO}", "orders", run->scheduler.orders);
    char *text = json_to_text(answer, JSON_COMPACT | JSON_ENSURE_ASCII);
    if (text)
        log_answer(text);
    free(text);
    json_decref(answer);
}

void drain_save(struct run *run)
{
    const struct ledger *ours = &run->ledger;
    struct ledger stored = {0};
    if (run->scheduler.orders &&
        (run->outcome == OUTCOME_DRAINED || run->outcome == OUTCOME_RESUMED))
        hand_over_orders(run);
    if (run->store.writable && state_begin(run, &stored, run->scheduler.deadline) == 0) {
        bool overtaken = stored.drain.cause && strcmp(stored.drain.reason, run->saved_reason) != 0;
        if (!overtaken || run->outcome == OUTCOME_DRAINED) {
            stored.drain = ours->drain;
            stored.drain_count = ours->drain_count;
            memcpy(stored.drains, ours->drains, sizeof(stored.drains));
            TEXT_COPY(run->saved_reason, ours->drain.reason);
        }
        struct open_job *job = run->event == EVENT_PROLOG ? ledger_job(&stored, run->job.id) : NULL;
        if (job)
            job->stopped = run->stop_job;
        stored.in_step = ours->in_step;
        state_commit(run, &stored);
    }
    ledger_clear(&stored);
}
