/* `report`: what happened to one job on this node. Each start of it is its prolog and epilog. */
#include <pwd.h>
#include <stdio.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/record.h"
#include "cli/render.h"
#include "store/history.h"

#define PEERS_NAMED 16

struct search {
    char job[JOB_ID_SIZE];
    json_t *events;
};

static void note_last_job(json_t *record, void *context)
{
    struct search *search = context;
    TEXT_COPY(search->job, json_text_at(record, "job"));
}

static void collect(json_t *record, void *context)
{
    struct search *search = context;
    if (!record_is_of_job(record, search->job))
        return;
    json_object_set_new(record, "reason", json_text_or_null(json_text_at(record, "reason")));
    json_array_append(search->events, record);
}

static bool holds(const json_t *array, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), value))
            return true;
    return false;
}

static int gravity(const json_t *object, const char *key)
{
    return text_index(severity_names, json_text_at(object, key));
}

/* What was said of a count is out of date once a later hook says as much of it. */
static bool is_overtaken(const json_t *finding, const json_t *later)
{
    size_t i;
    const json_t *other;
    json_array_foreach (later, i, other)
        if (*json_text_at(finding, "counter") &&
            record_agree(finding, other, "device port counter") &&
            gravity(other, "severity") >= gravity(finding, "severity"))
            return true;
    return false;
}

/* Each finding once, the most severe first. */
static json_t *join_findings(const json_t *earlier, const json_t *later)
{
    const json_t *lists[] = {json_object_get(earlier, "findings"),
                             json_object_get(later, "findings")};
    json_t *joined = json_array();
    for (enum severity severity = SEVERITY_DRAIN; severity > SEVERITY_OFF; severity--)
        for (size_t list = 0; list < COUNT_OF(lists); list++)
            for (size_t i = 0; i < json_array_size(lists[list]); i++) {
                json_t *finding = json_array_get(lists[list], i);
                if (record_has(finding, "severity", severity_names[severity]) &&
                    !holds(joined, finding) && !(list == 0 && is_overtaken(finding, lists[1])))
                    json_array_append(joined, finding);
            }
    return joined;
}

static void take(json_t *summary, const json_t *record, const char *key)
{
    json_t *value = json_object_get(record, key);
    if (value)
        json_object_set(summary, key, value);
}

/* The gravest verdict stands, with what was first done about it. The measures are the latest. */
static void absorb(json_t *summary, const json_t *record)
{
    bool graver = gravity(record, "verdict") > gravity(summary, "verdict");
    json_object_set_new(summary, "findings", join_findings(summary, record));
    if (graver)
        take(summary, record, "verdict");
    if (!*json_text_at(summary, "reason") || (graver && *json_text_at(record, "reason"))) {
        take(summary, record, "reason");
        take(summary, record, "outcome");
    }
    if (record_has(record, "job_action", "stop"))
        take(summary, record, "job_action");
    if (json_array_size(json_object_get(record, "peers")) > 0)
        take(summary, record, "peers");
    take(summary, record, "event");
    take(summary, record, "ports");
    take(summary, record, "job_ms");
}

static json_t *begin_start(const json_t *record)
{
    json_t *start = json_deep_copy(record);
    size_t i;
    json_t *port;
    /* What a prolog finds on the counters came before the job. */
    if (record_has(record, "event", "prolog"))
        json_array_foreach (json_object_get(start, "ports"), i, port) {
            json_object_set_new(port, "deltas", json_object());
            json_object_del(json_object_get(port, "switch"), "deltas");
        }
    json_object_del(start, "elapsed_ms");
    json_object_del(start, "format");
    return start;
}

static json_t *group_by_start(const json_t *events)
{
    json_t *starts = json_array();
    size_t i;
    const json_t *record;
    json_array_foreach (events, i, record) {
        json_t *last = json_array_get(starts, json_array_size(starts) - 1);
        if (record_has(last, "event", "prolog") && !record_has(record, "event", "prolog"))
            absorb(last, record);
        else
            json_array_append_new(starts, begin_start(record));
    }
    return starts;
}

static json_t *encode_report(json_t *starts, json_t *events)
{
    json_t *report = json_copy(json_array_get(starts, 0));
    for (size_t i = 1; i < json_array_size(starts); i++)
        absorb(report, json_array_get(starts, i));
    json_object_del(report, "event");
    json_object_set(report, "starts", starts);
    json_object_set(report, "events", events);
    return report;
}

static void describe_owner(const json_t *start, char *text, size_t size)
{
    const json_t *user = json_object_get(start, "user");
    const struct passwd *entry = user ? getpwuid((uid_t)json_integer_value(user)) : NULL;
    double nodes = json_number_at(start, "nodes");
    if (entry)
        text_append(text, size, " of %s", entry->pw_name);
    else if (user)
        text_append(text, size, " of user %.0f", json_number_value(user));
    if (nodes > 0)
        text_append(text, size, " on %.0f node%s", nodes, nodes == 1 ? "" : "s");
}

static void print_heading(const json_t *start, size_t number, size_t count)
{
    char text[1024];
    const json_t *length = json_object_get(start, "job_ms");
    bool ended = !record_has(start, "event", "prolog");
    TEXT_FORMAT(text, "job %s", json_text_at(start, "job"));
    describe_owner(start, text, sizeof(text));
    if (count > 1)
        TEXT_APPEND(text, ", start %zu of %zu here", number, count);
    TEXT_APPEND(text, ": %s, ", record_format_time(record_time(start)).text);
    if (record_has(start, "job_action", "stop") && !json_is_true(json_object_get(start, "dry_run")))
        TEXT_APPEND(text, "stopped in its prolog");
    else if (length)
        TEXT_APPEND(text, "ran %s", format_elapsed(json_integer_value(length)).text);
    else
        TEXT_APPEND(text, ended ? "ended, with no prolog on record" : "no epilog yet");
    print_coloured(BOLD, "%s", text_clean(text));
    putchar('\n');
}

static void print_peers(const json_t *start)
{
    char names[PEERS_NAMED * 64] = "";
    size_t count = 0;
    size_t i;
    const json_t *probe;
    json_t *seen = json_array();
    json_array_foreach (json_object_get(start, "peers"), i, probe) {
        json_t *peer = json_object_get(probe, "peer");
        if (!json_is_string(peer) || holds(seen, peer) || json_array_append(seen, peer) < 0)
            continue;
        if (++count <= PEERS_NAMED)
            TEXT_APPEND(names, "%s%s", *names ? "," : "", json_string_value(peer));
    }
    json_decref(seen);
    if (count > PEERS_NAMED)
        TEXT_APPEND(names, " and %zu more", count - PEERS_NAMED);
    if (count)
        printf("probed: %s\n", text_clean(names));
}

static void print_starts(const json_t *starts)
{
    size_t i;
    const json_t *start;
    json_array_foreach (starts, i, start) {
        if (i > 0)
            putchar('\n');
        print_heading(start, i + 1, json_array_size(starts));
        print_peers(start);
        putchar('\n');
        render_result(start);
    }
}

/* The line leaves the node unnamed, so that clush -b folds all the nodes that say it. */
static int print_absence(const struct run *run, char *job)
{
    if (run->options->json)
        print_json(json_pack("{ss so sn s[] s[]}", "node", run->node, "job", json_text_or_null(job),
                             "verdict", "starts", "events"));
    else
        printf("no record of %s%s\n", *job ? "job " : "any job", text_clean(job));
    return -1;
}

static int print_report(const struct run *run, json_t *events)
{
    json_t *starts = group_by_start(events);
    int status = 0;
    if (run->options->json || json_memory_failed())
        status = print_json(encode_report(starts, events));
    else
        print_starts(starts);
    json_decref(starts);
    return status;
}

int command_report(struct run *run)
{
    struct search search = {.events = json_array()};
    int status = 0;
    if (run->options->argument)
        TEXT_COPY(search.job, run->options->argument);
    else
        status = record_walk(run, history_skim, "", note_last_job, &search);
    if (status == 0 && *search.job)
        status = record_walk(run, history_each, search.job, collect, &search);
    if (status == 0)
        status = json_array_size(search.events) ? print_report(run, search.events)
                                                : print_absence(run, search.job);
    json_decref(search.events);
    return status < 0 ? EXIT_TROUBLE : EXIT_FINE;
}
