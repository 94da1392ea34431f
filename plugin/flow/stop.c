#include "flow/stop.h"

#include "base/log.h"
#include "base/text.h"
#include "judge/note.h"
#include "judge/reason.h"

static bool is_out_of_service(const struct run *run)
{
    return findings_drain(&run->findings) && run->outcome != OUTCOME_CAPPED &&
           run->outcome != OUTCOME_UNDELIVERED;
}

void stop_decide(struct run *run)
{
    const struct scheduler_ops *ops = run->scheduler.ops;
    if (!findings_drain(&run->findings) && !run->findings.stop)
        return;
    if (!run->reason[0])
        reason_write(run->reason, note_cause_of_stop(&run->findings), run->job.id);
    const char *excuse = NULL;
    if (ops && !ops->exclude)
        excuse = "this scheduler cannot keep it off a node that is in service";
    else if (run->job.restarts >= run->config.max_requeues)
        excuse = "it has been requeued max_requeues times";
    run->stop_job = is_out_of_service(run) || !excuse;
    if (!run->stop_job)
        findings_add(&run->findings, (struct claim){.severity = SEVERITY_WARN},
                     "the job runs all the same, as %s", excuse);
}

enum requeue_result stop_begin(struct run *run)
{
    struct error error;
    if (!run->stop_job)
        return REQUEUE_NOT_ALLOWED;
    enum requeue_result result = run->scheduler.ops->requeue(&run->scheduler, &run->job, &error);
    if (result == REQUEUE_FAILED)
        log_error("cannot requeue job %s: %s", run->job.id, error.text);
    return result;
}

static void exclude(struct run *run, char *action, size_t size)
{
    char own[2][HOST_SIZE] = {""};
    TEXT_COPY(own[0], run->node);
    const char(*nodes)[HOST_SIZE] = findings_drain(&run->findings) ? own : run->findings.avoid;
    struct error error;
    if (!nodes[0][0])
        return;
    int place = run->scheduler.ops->exclude(&run->scheduler, &run->job, nodes, &error);
    if (place < 0)
        log_warning("cannot keep job %s off %s: %s", run->job.id, nodes[0], error.text);
    else
        text_append(action, size, ", and will avoid %s", nodes[place]);
}

static void tell(struct run *run, const char *action)
{
    const struct scheduler_ops *ops = run->scheduler.ops;
    char note[NOTE_SIZE];
    struct error error;
    log_warning("job %s %s", run->job.id, action);
    note_at_start(note, run->node, note_cause_of_stop(&run->findings), action);
    if (run->config.tell_owner && ops->tell_at_start &&
        ops->tell_at_start(&run->scheduler, &run->job, note, &error) < 0)
        log_warning("cannot tell the owner of job %s: %s", run->job.id, error.text);
}

void stop_finish(struct run *run, enum requeue_result requeued)
{
    const struct scheduler_ops *ops = run->scheduler.ops;
    char action[HOST_SIZE + 64] = "was requeued";
    struct error error;
    if (!findings_drain(&run->findings) && !run->findings.stop)
        return;
    if (requeued == REQUEUE_DONE) {
        if (!is_out_of_service(run) && ops->exclude)
            exclude(run, action, sizeof(action));
        tell(run, action);
    } else if (requeued == REQUEUE_NOT_ALLOWED && is_out_of_service(run) && ops->cancel) {
        tell(run, "cannot be requeued, and was ended");
        if (ops->cancel(&run->scheduler, &run->job, &error) < 0)
            log_error("cannot end job %s: %s", run->job.id, error.text);
    } else {
        run->stop_job = false;
        tell(run, "was not requeued, and may fail");
    }
}
