#include "flow/reading.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "flow/drain.h"
#include "flow/look.h"
#include "flow/state.h"
#include "judge/counters.h"
#include "judge/fold.h"
#include "judge/ports.h"
#include "observe/node.h"
#include "store/job_file.h"

/* The lock is held over the look, so that readings are folded in the order they were made. */
static int look(struct run *run)
{
    int status = state_begin(run, &run->ledger, run->deadline);
    look_at_ports(run);
    return status;
}

static int look_twice_if_down(struct run *run)
{
    int status = look(run);
    msec left = clock_left(run->deadline);
    if (run_is_paused(run) || !judge_wants_second_look(&run->config, run->look))
        return status;
    store_unlock(&run->store);
    clock_sleep(SECOND, clock_now() + left / 2);
    return look(run) < 0 ? -1 : status;
}

/* An open job's epilog may have been lost, so it counts only while its owner has a process. */
static void mark_running_jobs(struct run *run)
{
    struct ledger *ledger = &run->ledger;
    for (size_t i = 0; i < ledger->job_count && judge_new_errors(ledger); i++) {
        const struct open_job *job = &ledger->jobs[i];
        bool ours = run->job.id && strcmp(job->id, run->job.id) == 0;
        if (!ours && job->user != NO_USER && job->user != 0 && node_has_process_of(job->user))
            fold_mark_in_job(ledger, job->started);
    }
}

/* A job whose epilog never came would make every later one look as if it shared the node. */
static void close_lost_jobs(struct run *run)
{
    struct ledger *ledger = &run->ledger;
    for (size_t i = ledger->job_count; i-- > 0;) {
        struct open_job *job = &ledger->jobs[i];
        if (ledger->now - job->started > DAY && !node_has_process_of(job->user)) {
            job_file_remove(&run->store, job->id);
            ledger_remove_job(ledger, job);
        }
    }
}

static void close_job(struct run *run)
{
    struct open_job *job = ledger_job(&run->ledger, run->job.id);
    struct error error;
    if (!job) {
        log_info("job %s had no prolog here; judging the counters since the last look",
                 run->job.id);
        return;
    }
    run->ended = *job;
    ledger_remove_job(&run->ledger, job);
    fold_mark_in_job(&run->ledger, run->ended.started);
    if (job_file_apply(&run->store, &run->ledger, &run->ended, &error) < 0)
        log_warning("%s; judging the counters since the last look", error.text);
}

static int open_job(struct run *run, struct error *error)
{
    if (fold_job_start(&run->ledger, run->job.id, run->job.user) < 0)
        return error_set(error, "cannot record the job: %m");
    struct open_job *job = ledger_job(&run->ledger, run->job.id);
    job->stopped = false;
    return job_file_save(&run->store, &run->ledger, job, error);
}

static int fold(struct run *run)
{
    struct ledger *ledger = &run->ledger;
    struct error error;
    if (fold_look(ledger, run->look, &run->config) < 0) {
        error_set(&error, "cannot record the counters: %m");
        return state_fail(run, &error);
    }
    mark_running_jobs(run);
    /* What came while the node was drained is not new, though an admin has resumed it since. */
    if (ledger->drain.delivered && run->event != EVENT_EPILOG)
        fold_spend(ledger, false);
    if (run->scheduler.ops) {
        ledger->scheduler = run->scheduler_kind;
        TEXT_COPY(ledger->node, run->node);
    }
    return run->event == EVENT_PROLOG && open_job(run, &error) < 0 ? state_fail(run, &error) : 0;
}

static void judge(struct run *run)
{
    struct ledger *ledger = &run->ledger;
    const struct open_job *ended = run->ended.id[0] ? &run->ended : NULL;
    if (run_is_paused(run)) {
        findings_add(&run->findings, (struct claim){.severity = SEVERITY_INFO},
                     "paused for another %s: nothing is judged",
                     format_elapsed(ledger->paused_until - ledger->now).text);
        return;
    }
    judge_ports(&run->config, ledger, run->look, &run->findings);
    if (run->event == EVENT_HEALTH && run->live)
        judge_boot(ledger, run->look, &run->findings);
    judge_counters(&run->config, ledger, run->look, ended, &run->findings);
    if (ended)
        judge_remote_access(&run->config, ledger, ended, &run->findings);
    if (drain_propose(run))
        fold_spend(ledger, true);
}

/* Evidence that cannot be marked as spent would drain the node again after every resume. */
static void withdraw_evidence(struct run *run, const struct drain *before)
{
    for (size_t i = 0; i < run->findings.count; i++) {
        struct finding *finding = &run->findings.items[i];
        if (finding->severity == SEVERITY_DRAIN && finding->cause != CAUSE_PORT)
            finding->severity = SEVERITY_WARN;
    }
    run->findings.passed &= 1U << CAUSE_PORT;
    run->ledger.drain = *before;
    run->reason[0] = '\0';
}

void reading_take_and_judge(struct run *run)
{
    bool has_store = run->live || run->options->state_dir;
    bool sound = look_twice_if_down(run) == 0 &&
                 (run->store.dir >= 0 || !has_store || run->event == EVENT_CHECK);
    struct drain before = run->ledger.drain;
    sound &= fold(run) == 0;
    if (run->event == EVENT_EPILOG)
        close_job(run);
    if (run->event == EVENT_HEALTH)
        close_lost_jobs(run);
    judge(run);
    if (state_commit(run, &run->ledger) < 0 || !sound)
        withdraw_evidence(run, &before);
    if (run->ended.id[0])
        job_file_remove(&run->store, run->ended.id);
}

void reading_pass_over_probes(struct run *run)
{
    look(run);
    fold_pass_over(&run->ledger, run->look, &run->config);
    state_commit(run, &run->ledger);
}
