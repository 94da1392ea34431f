/* The state folder. The first byte picks: the ledger and a job's record, or the other files. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "input.h"
#include "judge/counters.h"
#include "judge/filter.h"
#include "judge/fold.h"
#include "judge/ports.h"
#include "judge/resume.h"
#include "observe/watchdog.h"
#include "store/acquaintances.h"
#include "store/history.h"
#include "store/job_file.h"
#include "store/ledger_file.h"
#include "store/tracks.h"

static const struct look *look_at_one_port(const struct config *config, struct ledger *ledger)
{
    static struct look look;
    look.listed = true;
    look.count = 1;
    look.ports[0] = (struct port_facts){
        .device = "mlx5_0",
        .number = 1,
        .id = "0000:11:00.0/1",
        .pci = "0000:11:00.0",
        .guid = 1,
        .read = true,
        .state = PORT_ACTIVE,
        .link_layer = LINK_INFINIBAND,
        .rate = 400,
        .pcie = {16, 32},
        .far = {.guid = 9, .lid = 3, .port = 7},
        .counters = {3,
                     {{"link_downed", 2, true, true},
                      {"symbol_error", 200, true, true},
                      {"req_remote_access_errors", 1, true, false}}},
        .far_counters = {1, {{"symbol_error", 65535, true, true}}},
    };
    filter_ports(config, ledger, &look);
    return &look;
}

/* What an epilog of job 41 and a health check would make of it. */
static void judge(const struct store *store, struct ledger *ledger)
{
    static struct config config;
    static struct findings findings;
    struct error error;
    if (!config.rule_count)
        config_defaults(&config);
    findings.count = findings.passed = 0;
    ledger_advance(ledger, &(struct moment){"boot", HOUR, 20000 * DAY});
    const struct look *look = look_at_one_port(&config, ledger);
    if (fold_look(ledger, look, &config) < 0)
        return;
    const struct open_job *job = ledger_job(ledger, "41");
    if (job) {
        fold_mark_in_job(ledger, job->started);
        job_file_apply(store, ledger, job, &error);
        judge_remote_access(&config, ledger, job, &findings);
    }
    judge_ports(&config, ledger, look, &findings);
    judge_counters(&config, ledger, look, job, &findings);
    if (ledger->drain.cause)
        judge_resume(&config, ledger, look, &findings, judge_new_errors(ledger), &error);
    resume_terms(&config, ledger, look, CAUSE_ERRORS);
    resume_count_drain(ledger);
    fold_job_start(ledger, "42", 1000);
}

static void try_ledger(const struct store *store, struct input *input)
{
    struct ledger ledger = {0};
    struct ledger again = {0};
    struct error error;
    input_file(input, LEDGER_FILE);
    input_file(input, "job-41");
    if (ledger_load(store, &ledger, &error) < 0)
        return;
    json_t *object = ledger_encode(&ledger);
    int status = ledger_decode(&again, object);
    assert(status == 0 && again.now == ledger.now);
    json_decref(object);
    judge(store, &ledger);
    json_decref(ledger_encode(&ledger));
    ledger_clear(&again);
    ledger_clear(&ledger);
}

static void count_record(json_t *record, void *count)
{
    *(size_t *)count += json_is_object(record);
}

static void try_history(const struct store *store, struct input *input)
{
    size_t count = 0;
    input_file(input, "history.jsonl");
    int status = history_each(store, "", count_record, &count, NULL) |
                 history_skim(store, "\"job\"", count_record, &count, NULL);
    assert(status == 0);
}

static void try_others(const struct store *store, struct input *input)
{
    struct acquaintances known;
    struct rail rail = {.id = "0000:11:00.0/1"};
    input_file(input, "peers.json");
    acquaintances_load(store, &known);
    acquaintances_note_reached(&known, "n2", &rail, &rail, 20000 * DAY);
    acquaintances_note_carried(&known, &rail);
    assert(acquaintances_carried(&known, &rail));
    acquaintances_save(store, &known, NULL);

    input_file(input, "resources.json");
    struct tracks tracks = tracks_load(store, "boot");
    tracks_save(store, "boot", &tracks, NULL);
    free(tracks.items);

    input_file(input, "blocked-look");
    watchdog_settle(&(struct watchdog){.dir = store->dir}, MINUTE, false);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const tries[])(const struct store *, struct input *) = {try_ledger, try_history,
                                                                          try_others};
    struct input input = {data, size};
    struct store store = {.path = "state", .dir = scratch_dir(), .lock = -1};
    tries[input_byte(&input) % COUNT_OF(tries)](&store, &input);
    return 0;
}
