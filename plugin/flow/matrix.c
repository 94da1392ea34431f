#include "flow/matrix.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "flow/directory.h"
#include "flow/peer_findings.h"
#include "flow/result.h"
#include "judge/counters.h"
#include "judge/fold.h"
#include "probe/client.h"

#define CONNECTIONS_MAX 768 /* within the usual limit on descriptors */
#define CALLS_AT_ONCE 128
#define SURVEY_THREADS 128
#define LOADED_PEERS 2
#define LOADED_SURVEY_THREADS 32
#define ROUND (2 * SECOND)
#define PROGRESS_EVERY ((msec)100)

struct sweep {
    const struct run *run;
    struct matrix *matrix;
    struct directory directory;
    struct member **answered; /* in the list's order */
    struct member **by_name;
    char seed[32];
    msec load; /* of each probe in this round */

    struct gate gate; /* also guards jansson and the members' findings */
    void (*work)(struct sweep *sweep, struct member *member);
    atomic_size_t next;
    atomic_size_t done;
    size_t workers;
};

static msec patience(const struct sweep *sweep)
{
    return clock_now() + sweep->run->config.timeout;
}

static void *work_through(void *argument)
{
    struct sweep *sweep = argument;
    for (size_t i; (i = sweep->next++) < sweep->matrix->count; sweep->done++)
        sweep->work(sweep, &sweep->matrix->members[i]);
    gate_enter(&sweep->gate);
    sweep->workers--;
    gate_leave_changed(&sweep->gate);
    return NULL;
}

/* A stage may be a part of a longer one: `from` and `to` are its share of that. */
struct stage {
    const char *name;
    void (*work)(struct sweep *sweep, struct member *member);
    size_t workers;
    double from;
    double to;
};

static int run_stage(struct sweep *sweep, struct stage stage, matrix_progress *progress,
                     struct error *error)
{
    size_t count = sweep->matrix->count;
    sweep->work = stage.work;
    sweep->next = sweep->done = 0;
    gate_enter(&sweep->gate);
    while (sweep->workers < MIN(stage.workers, count) && thread_start(work_through, sweep) == 0)
        sweep->workers++;
    int status = sweep->workers ? 0 : error_set(error, "cannot start a thread: %m");
    while (sweep->workers) {
        progress(stage.name,
                 stage.from + (stage.to - stage.from) * (double)sweep->done / (double)count);
        gate_wait(&sweep->gate, clock_now() + PROGRESS_EVERY);
    }
    gate_leave(&sweep->gate);
    return status;
}

static void call_roll(struct sweep *sweep, struct member *member)
{
    struct rails rails;
    struct error error;
    if (directory_call(&sweep->directory, member->name, patience(sweep), &member->address, &rails,
                       &error) < 0)
        member->silence = strdup(error.text);
    else if ((member->rails = malloc(rails_size(&rails))))
        memcpy(member->rails, &rails, rails_size(&rails));
}

static int compare_members(const void *a, const void *b)
{
    return strverscmp((*(struct member *const *)a)->name, (*(struct member *const *)b)->name);
}

/* Returns NULL unless the node is in the list, and has answered. */
static struct member **find_member(const struct sweep *sweep, const char *name)
{
    const struct member wanted = {.name = (char *)name}, *key = &wanted;
    return bsearch(&key, sweep->by_name, sweep->matrix->answered, sizeof(struct member *),
                   compare_members);
}

static int call(void *context, const char *name, msec deadline, struct ip *address,
                struct rails *rails, struct error *error)
{
    struct sweep *sweep = context;
    struct member **found = find_member(sweep, name);
    if (!found)
        return directory_call(&sweep->directory, name, deadline, address, rails, error);
    *address = (*found)->address;
    memcpy(rails, (*found)->rails, rails_size((*found)->rails));
    return 0;
}

static void nominate(void *context, const char *node, enum nomination kind, msec deadline,
                     struct roster *roster)
{
    struct sweep *sweep = context;
    struct kin kin = {.node = node};
    if (kind == NOMINATE_AT_HAND) {
        roster_add_listed(roster, sweep->run->config.witnesses, node);
        return;
    }
    size_t place = (size_t)(find_member(sweep, node) - sweep->by_name);
    for (size_t i = place - MIN(place, KIN_EACH_SIDE);
         i <= place + KIN_EACH_SIDE && i < sweep->matrix->answered; i++)
        kin_offer(&kin, sweep->by_name[i]->name);
    directory_offer_kin(&sweep->directory, deadline, &kin);
    roster_add_kin(roster, &kin);
}

/* Keeps one finding of each kind for a port and a peer, however many rounds make it. */
static void keep_findings(struct sweep *sweep, struct member *member, const struct findings *found)
{
    static const char *const keys[] = {"severity", "blame", "rule", "device", "port", "peer"};
    gate_enter(&sweep->gate);
    json_t *fresh = found->count ? result_findings(found) : NULL;
    if (fresh && !member->findings)
        member->findings = json_array();
    size_t earlier = json_array_size(member->findings);
    for (size_t i = 0; i < json_array_size(fresh); i++) {
        json_t *finding = json_array_get(fresh, i);
        size_t alike = 0;
        for (size_t j = 0; j < earlier && alike < COUNT_OF(keys); j++)
            for (alike = 0; alike < COUNT_OF(keys); alike++)
                if (!json_equal(json_object_get(finding, keys[alike]),
                                json_object_get(json_array_get(member->findings, j), keys[alike])))
                    break;
        if (alike < COUNT_OF(keys))
            json_array_append(member->findings, finding);
    }
    json_decref(fresh);
    member->stop |= found->stop;
    gate_leave(&sweep->gate);
}

static void fill_cell(struct matrix_cell *cell, const struct survey *survey, size_t rail,
                      size_t party)
{
    static const enum cell_state states[] = {CELL_UNCHECKED, CELL_PASSED, CELL_FAILED};
    const struct rail *near = survey_rail(survey, 0, rail), *far = survey_rail(survey, party, rail);
    const struct trial *trial = &survey->inquiries[rail].own[party];
    if (!far || near->state == RAIL_UNSUPPORTED || far->state == RAIL_UNSUPPORTED)
        return;
    bool down = near->state == RAIL_DOWN || far->state == RAIL_DOWN;
    enum cell_state state = down ? CELL_FAILED : states[trial_result(trial)];
    cell->bytes += trial->outcome.bytes;
    if (state < cell->state)
        return;
    cell->state = state;
    cell->rung = down ? "down" : rung_names[trial->outcome.rung];
    cell->microseconds = trial->outcome.microseconds;
}

static void survey_with(struct sweep *sweep, struct member *member, struct survey *survey,
                        struct findings *findings)
{
    const struct config *config = &sweep->run->config;
    struct survey_terms terms = {
        .config = config,
        .deadline = patience(sweep) + 2 * sweep->load,
        .threads = sweep->load ? LOADED_SURVEY_THREADS : SURVEY_THREADS,
        .load = sweep->load,
        .call = call,
        .nominate = nominate,
        .context = sweep,
    };
    survey_add(survey, member->name, 0);
    for (size_t i = 0; i < member->peer_count; i++)
        survey_add(survey, sweep->matrix->members[member->cells[i].peer].name, ROLE_PEER);
    survey_run(survey, &terms);
    peer_findings(config, survey, true, findings);
    keep_findings(sweep, member, findings);
    for (size_t rail = 0; rail < member->rails->count; rail++)
        for (size_t i = 0; i < member->peer_count; i++)
            fill_cell(&member->cells[rail * member->peer_count + i], survey, rail, i + 1);
}

static void survey_member(struct sweep *sweep, struct member *member)
{
    if (!member->cells)
        return;
    struct survey *survey = watchdog_share(sizeof(*survey)); /* pages that stay unused are free */
    struct findings *findings = malloc(sizeof(*findings));
    if (survey && findings) {
        memset(findings, 0, offsetof(struct findings, items));
        survey_with(sweep, member, survey, findings);
    }
    free(findings);
    watchdog_unshare(survey, sizeof(*survey));
}

static void ask_counters(struct sweep *sweep, const struct member *member, struct look *look,
                         struct findings *findings)
{
    for (size_t i = 0; i < member->rails->count; i++) {
        const struct rail *rail = &member->rails->items[i];
        struct port_facts *port = &look->ports[look->count++];
        struct error error;
        TEXT_COPY(port->device, rail->device);
        TEXT_COPY(port->id, rail->id);
        port->number = rail->port;
        port->link_layer = rail->link_layer;
        port->state = PORT_ACTIVE;
        port->read = client_ask_counters(&sweep->run->config, &member->address, patience(sweep),
                                         port, &error) == 0;
        if (!port->read && rail->state != RAIL_DOWN)
            findings_unchecked(findings, port, "errors", error.text);
    }
}

/* The first reading opens the member's ledger, and the second is judged by the usual rules. */
static void read_errors(struct sweep *sweep, struct member *member)
{
    const struct config *config = &sweep->run->config;
    struct look *look = member->rails ? watchdog_share(sizeof(*look)) : NULL;
    struct findings *findings = look ? calloc(1, sizeof(*findings)) : NULL;
    if (findings) {
        bool first = !member->ledger.looked;
        ask_counters(sweep, member, look, findings);
        member->ledger.now = clock_now();
        if (fold_look(&member->ledger, look, config) < 0)
            findings_unchecked(findings, NULL, "errors", "there is no memory left");
        else if (!first)
            judge_counters(config, &member->ledger, look, NULL, findings);
        keep_findings(sweep, member, findings);
    }
    free(findings);
    watchdog_unshare(look, sizeof(*look));
}

static int make_plan(struct sweep *sweep, size_t most, struct error *error)
{
    struct matrix *matrix = sweep->matrix;
    for (size_t i = 0; i < matrix->count; i++)
        if (matrix->members[i].rails)
            sweep->answered[matrix->answered++] = &matrix->members[i];
    memcpy(sweep->by_name, sweep->answered, matrix->answered * sizeof(struct member *));
    qsort(sweep->by_name, matrix->answered, sizeof(struct member *), compare_members);
    for (size_t i = 0; i < matrix->answered; i++) {
        struct member *member = sweep->answered[i];
        size_t places[PEERS_MAX];
        if (i > 0 && compare_members(&sweep->by_name[i - 1], &sweep->by_name[i]) == 0)
            return error_set(error, "%s is in the list twice", sweep->by_name[i]->name);
        member->peer_count = plan_peers(matrix->answered, (long)i, sweep->seed, most, places);
        size_t count = member->peer_count * member->rails->count;
        if (count && !(member->cells = calloc(count, sizeof(*member->cells))))
            return error_set(error, "%m");
        for (size_t j = 0; j < count; j++)
            member->cells[j] = (struct matrix_cell){
                .peer = (size_t)(sweep->answered[places[j % member->peer_count]] - matrix->members),
            };
    }
    return 0;
}

static int keep_loaded(struct sweep *sweep, msec duration, matrix_progress *progress,
                       struct error *error)
{
    const struct stage counters = {"reading counters", read_errors, CALLS_AT_ONCE, 0, 1};
    struct stage round = {"loading the links", survey_member, .to = 0};
    round.workers = CONNECTIONS_MAX / LOADED_SURVEY_THREADS;
    if (run_stage(sweep, counters, progress, error) < 0)
        return -1;
    for (msec until = clock_now() + duration, left; (left = clock_left(until)) > 0;) {
        msec began = clock_now();
        sweep->load = MIN(left, ROUND);
        round.from = 1 - (double)(until - began) / (double)duration;
        round.to = round.from + (double)sweep->load / (double)duration;
        if (run_stage(sweep, round, progress, error) < 0)
            return -1;
        clock_sleep(began + sweep->load - clock_now(), until); /* if nothing could be probed */
    }
    return run_stage(sweep, counters, progress, error);
}

static int sweep_all(struct sweep *sweep, msec duration, matrix_progress *progress,
                     struct error *error)
{
    const struct stage roll = {"calling the nodes", call_roll, CALLS_AT_ONCE, 0, 1};
    const struct stage once = {"probing", survey_member, CONNECTIONS_MAX / SURVEY_THREADS, 0, 1};
    if (run_stage(sweep, roll, progress, error) < 0 ||
        make_plan(sweep, duration ? LOADED_PEERS : sweep->run->config.max_peers, error) < 0)
        return -1;
    if (sweep->matrix->answered < 2)
        return 0;
    return duration ? keep_loaded(sweep, duration, progress, error)
                    : run_stage(sweep, once, progress, error);
}

static int list_members(struct matrix *matrix, const struct hostlist *nodes, struct error *error)
{
    char name[HOST_SIZE];
    size_t count = hostlist_count(nodes);
    if (count < 2 || count > MATRIX_NODES_MAX)
        return error_set(error, "the list must have 2 to %d nodes, and has %zu", MATRIX_NODES_MAX,
                         count);
    if (!(matrix->members = calloc(count, sizeof(*matrix->members))))
        return error_set(error, "%m");
    for (; matrix->count < count; matrix->count++)
        if (!(matrix->members[matrix->count].name =
                  strdup(hostlist_name(nodes, matrix->count, name))))
            return error_set(error, "%m");
    return 0;
}

int matrix_run(struct matrix *matrix, const struct run *run, const struct hostlist *nodes,
               msec duration, matrix_progress *progress, struct error *error)
{
    *matrix = (struct matrix){0};
    if (list_members(matrix, nodes, error) < 0)
        return -1;
    struct sweep sweep = {
        .run = run,
        .matrix = matrix,
        .answered = calloc(matrix->count, sizeof(struct member *)),
        .by_name = calloc(matrix->count, sizeof(struct member *)),
    };
    TEXT_FORMAT(sweep.seed, "%jx", (uintmax_t)scramble());
    gate_init(&sweep.gate);
    directory_open(&sweep.directory, run);
    int status = sweep.answered && sweep.by_name ? sweep_all(&sweep, duration, progress, error)
                                                 : error_set(error, "%m");
    survey_await_threads(INT64_MAX); /* each has a deadline, and none calls a driver */
    directory_close(&sweep.directory);
    free(sweep.answered);
    free(sweep.by_name);
    return status;
}

void matrix_clear(struct matrix *matrix)
{
    for (size_t i = 0; i < matrix->count; i++) {
        struct member *member = &matrix->members[i];
        free(member->name);
        free(member->silence);
        free(member->rails);
        free(member->cells);
        json_decref(member->findings);
        ledger_clear(&member->ledger);
    }
    free(matrix->members);
    *matrix = (struct matrix){0};
}
