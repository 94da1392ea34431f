#include "flow/admin.h"

#include "base/text.h"
#include "flow/drain.h"
#include "flow/look.h"
#include "flow/result.h"
#include "flow/state.h"
#include "judge/filter.h"
#include "judge/fold.h"

/* `dry_run` in the config is about what the hooks do. Only the option holds an admin back. */
static int begin(struct run *run, struct error *said)
{
    run->dry_run = run->options->dry_run;
    if (run->store.writable) {
        run->store.writable = !run->dry_run;
        if (state_begin(run, &run->ledger, run->scheduler.deadline) == 0)
            return 0;
    }
    return error_set(said, "this needs a state folder that can be written; run it as root%s",
                     run->live ? "" : ", with --state-dir");
}

static int commit(struct run *run, struct error *said)
{
    return state_commit(run, &run->ledger) < 0 ? error_set(said, "nothing was changed") : 0;
}

static int fold_now(struct run *run, struct error *said)
{
    look_at_ports(run);
    return fold_look(&run->ledger, run->look, &run->config) < 0
               ? error_set(said, "nothing was changed: %m")
               : 0;
}

int admin_forget(struct run *run, const char *pattern, struct error *said)
{
    char forgotten[256] = "";
    char all[256] = "";
    if (begin(run, said) < 0)
        return -1;
    look_at_ports(run);
    for (size_t i = 0; i < run->look->count; i++) {
        const struct port_facts *port = &run->look->ports[i];
        struct ledger_port *known = ledger_port(&run->ledger, port->id);
        bool named = port_is_named(pattern, port);
        char *list = named ? forgotten : all;
        text_append(list, sizeof(all), "%s%s/%d", *list ? ", " : "", port->device, port->number);
        if (named && known)
            ledger_remove_port(&run->ledger, known);
    }
    if (!*forgotten)
        return error_set(said, "no port is named '%s'; this node has %s", pattern,
                         *all ? all : "none");
    run->ledger.drain.accepted = run->ledger.drain.cause != CAUSE_NONE;
    if (commit(run, said) < 0)
        return -1;
    error_set(said, "%s: the present state is now the normal one", forgotten);
    return 0;
}

int admin_pause(struct run *run, msec duration, struct error *said)
{
    if (begin(run, said) < 0)
        return -1;
    /* What came during a pause is put behind us now, so that what comes after it counts. */
    if (run_is_paused(run) && fold_now(run, said) < 0)
        return -1;
    run->ledger.paused_until = duration ? run->ledger.now + duration : 0;
    if (commit(run, said) < 0)
        return -1;
    if (duration)
        error_set(said, "%s is paused for %s; 'railcheck pause 0' ends that", run->node,
                  format_duration(duration).text);
    else
        error_set(said, "%s is checked again", run->node);
    return 0;
}

static int release(struct run *run, const struct census *census, struct error *said)
{
    struct drain *drain = &run->ledger.drain;

    if (census->standing == STANDING_OTHERS)
        return error_set(
            said, "%s is out of service for a reason that is not railcheck's, and stays so: %s",
            run->node, census->reason);
    if (census->standing == STANDING_IN_SERVICE) {
        error_set(said, "%s is not drained%s", run->node,
                  drain->cause ? "; its undelivered drain is dropped" : "");
        *drain = (struct drain){0};
    } else if (run->dry_run) {
        error_set(said, "%s would be resumed", run->node);
    } else if (run->scheduler.ops->deferred && !run->scheduler.orders) {
        drain->released = true;
        error_set(said, "the hook's next health check will resume %s", run->node);
    } else if (drain_lift(run) == 0) {

        json_decref(result_publish(run));
        error_set(said, "%s is back in service", run->node);
    } else {
        return error_set(said, "%s stays drained", run->node);
    }
    return 0;
}

int admin_release(struct run *run, struct error *said)
{
    if (!run->scheduler.ops)
        return error_set(said, "no scheduler is known here; give --scheduler slurm or pbs");
    if (begin(run, said) < 0)
        return -1;
    if (run->ledger.drain.cause) {
        if (fold_now(run, said) < 0)
            return -1;
        fold_spend(&run->ledger, true);
    }
    if (commit(run, said) < 0)
        return -1;
    TEXT_COPY(run->saved_reason, run->ledger.drain.reason);
    struct census census;
    int status = drain_reconcile(run, &census) < 0 ? error_set(said, "nothing was changed")
                                                   : release(run, &census, said);
    census_clear(&census);
    drain_save(run);
    return status;
}
