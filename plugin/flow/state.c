#include "flow/state.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "observe/node.h"
#include "store/job_file.h"
#include "store/ledger_file.h"

void state_report_trouble(struct run *run, const struct error *error)
{
    log_error("%s", error->text);
    findings_add(&run->findings,
                 (struct claim){SEVERITY_WARN, BLAME_CONFIG, .rule = "state",
                                .advice = "Counters cannot be judged without the state folder. Run "
                                          "'railcheck doctor'."},
                 "%s", error->text);
}

int state_fail(struct run *run, const struct error *error)
{
    state_report_trouble(run, error);
    store_unlock(&run->store);
    run->store.writable = false;
    return -1;
}

int state_set_clock(struct run *run, struct ledger *ledger)
{
    struct moment moment = {.uptime = clock_now(), .wall = clock_wall()};
    struct error error;
    moment.wall = MAX(moment.wall, 0);
    if (node_boot_id(run->sys, moment.boot, sizeof(moment.boot)) < 0) {
        error_set(&error, "cannot read the boot id: %m");
        return state_fail(run, &error);
    }
    bool new_boot = strcmp(moment.boot, ledger->moment.boot) != 0;
    ledger_advance(ledger, &moment);
    if (new_boot || ledger->job_count == JOBS_MAX)
        job_file_sweep(&run->store, ledger);
    return 0;
}

static int load(struct run *run, struct ledger *ledger)
{
    struct store *store = &run->store;
    struct error error;
    if (ledger_load(store, ledger, &error) == 0 || errno == ENOENT)
        return 0;
    if (errno != EBADMSG || !store->writable)
        return state_fail(run, &error);
    renameat(store->dir, LEDGER_FILE, store->dir, LEDGER_FILE ".corrupt");
    error_wrap(&error, "starting a new ledger");
    state_report_trouble(run, &error);
    return 0;
}

int state_begin(struct run *run, struct ledger *ledger, msec deadline)
{
    struct error error;
    int locked = store_lock(&run->store, deadline, &error) < 0 ? state_fail(run, &error) : 0;
    int loaded = load(run, ledger);
    return state_set_clock(run, ledger) < 0 || locked < 0 ? -1 : loaded;
}

int state_commit(struct run *run, const struct ledger *ledger)
{
    struct error error;
    if (ledger_save(&run->store, ledger, &error) < 0)
        return state_fail(run, &error);
    store_unlock(&run->store);
    return 0;
}
