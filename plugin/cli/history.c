/* `history`: what has happened on this node, a line an event, and the totals. */
#include "store/history.h"

#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/record.h"
#include "cli/totals.h"
#include "judge/filter.h"

static const char *const verdicts[] = {"ok", "warn", "drain", "stop", NULL};

struct listing {
    const struct run *run;
    msec from;
    const char *verdict; /* or NULL */
    struct port_facts port;
    struct totals totals;

    json_t *events; /* under --json, in place of the table */
    struct table table;
    json_t *held; /* the last row's record, which later ones may repeat */
    const json_t *held_finding;
    size_t repeats;
    msec last_repeat;
};

static bool is_on_port(struct listing *listing, const json_t *finding)
{
    TEXT_COPY(listing->port.device, json_text_at(finding, "device"));
    listing->port.number = (int)json_integer_value(json_object_get(finding, "port"));
    return *listing->port.device && port_is_named(listing->run->options->port, &listing->port);
}

/* The first is the most severe. Among warnings, a failed probe says more than its retries do. */
static const json_t *leading_finding(struct listing *listing, const json_t *record)
{
    const json_t *first = NULL;
    size_t i;
    const json_t *finding;
    json_array_foreach (json_object_get(record, "findings"), i, finding) {
        if (record_has(finding, "severity", "info") ||
            (listing->run->options->port && !is_on_port(listing, finding)))
            continue;
        if (record_has(finding, "severity", "drain") ||
            text_lists("peer path fabric", json_text_at(finding, "blame")))
            return finding;
        first = first ? first : finding;
    }
    return first;
}

static const char *verdict_of(const json_t *finding)
{
    return finding ? json_text_at(finding, "severity") : "ok";
}

static bool is_in_scope(const struct listing *listing, const json_t *record)
{
    const struct job *job = &listing->run->job;
    const json_t *user = json_object_get(record, "user");
    return (!listing->from || record_time(record) >= listing->from) &&
           (!job->id || record_is_of_job(record, job->id)) &&
           (job->user == NO_USER || (user && json_integer_value(user) == job->user));
}

static bool is_listed(const struct listing *listing, const json_t *record, const json_t *finding)
{
    const struct options *options = listing->run->options;
    if (options->port && !finding)
        return false;
    if (!listing->verdict)
        return finding || options->job || options->user || *json_text_at(record, "outcome");
    return record_has(record, "job_action", listing->verdict) ||
           text_lists(listing->verdict, verdict_of(finding));
}

static void add_action(struct table *table, const json_t *record, const json_t *finding)
{
    bool stop = record_has(record, "job_action", "stop");
    const char *outcome = json_text_at(record, "outcome");
    if (!json_is_true(json_object_get(record, "dry_run")))
        table_cell(table, PLAIN, "%s%s", *outcome || stop ? outcome : "-",
                   !stop      ? ""
                   : *outcome ? ", job stopped"
                              : "job stopped");
    else if (record_has(finding, "severity", "drain"))
        table_cell(table, PLAIN, "would drain%s", stop ? ", stop" : "");
    else
        table_cell(table, PLAIN, "%s", stop ? "would stop" : "-");
}

static void release_row(struct listing *listing)
{
    struct table *table = &listing->table;
    json_t *record = listing->held;
    const json_t *finding = listing->held_finding;
    char repeats[80] = "";
    if (!record)
        return;
    if (table->count == 0)
        table_heading(table, "TIME,HOOK,JOB,VERDICT,ACTION,FINDING");
    if (listing->repeats)
        TEXT_FORMAT(repeats, " [%zu times, until %s]", listing->repeats + 1,
                    record_format_time(listing->last_repeat).text);
    const char *job = json_text_at(record, "job");
    table_cell(table, PLAIN, "%s", record_format_time(record_time(record)).text);
    table_cell(table, PLAIN, "%s", json_text_at(record, "event"));
    table_cell(table, PLAIN, "%s", *job ? job : "-");
    table_cell(table, colour_of(verdict_of(finding)), "%s", verdict_of(finding));
    add_action(table, record, finding);
    table_cell(table, PLAIN, "%s%s",
               finding ? json_text_at(finding, "message") : json_text_at(record, "reason"),
               repeats);
    table_end_row(table);
    json_decref(record);
    listing->held = NULL;
}

/* `health` finds a standing fault every few minutes, which is worth one row. */
static void add_row(struct listing *listing, json_t *record, const json_t *finding)
{
    if (finding && listing->held && record_has(record, "event", "health") &&
        record_agree(record, listing->held, "event outcome dry_run") &&
        record_agree(finding, listing->held_finding, "severity rule device port peer counter")) {
        listing->repeats++;
        listing->last_repeat = record_time(record);
        return;
    }
    release_row(listing);
    listing->held = json_incref(record);
    listing->held_finding = finding;
    listing->repeats = 0;
}

static void visit(json_t *record, void *context)
{
    struct listing *listing = context;
    if (!is_in_scope(listing, record))
        return;
    const json_t *finding = leading_finding(listing, record);
    totals_add(&listing->totals, &listing->run->config, record, finding);
    if (!is_listed(listing, record, finding))
        return;
    if (listing->run->options->json)
        json_array_append(listing->events, record);
    else
        add_row(listing, record, finding);
}

static int read_filters(const struct options *options, struct listing *listing)
{
    msec since;
    if (options->since && parse_duration(options->since, &since) < 0) {
        log_error("bad --since '%.64s': expected a time such as 90m, 24h or 7d", options->since);
        return -1;
    }
    int verdict = options->verdict ? text_index(verdicts, options->verdict) : 0;
    if (verdict < 0) {
        log_error("bad --verdict '%.64s': expected ok, warn, drain or stop", options->verdict);
        return -1;
    }
    /* Records have whole seconds. */
    listing->from = options->since ? (clock_wall() - since) / SECOND * SECOND : 0;
    listing->verdict = options->verdict ? verdicts[verdict] : NULL;
    return 0;
}

/* No line names the node: clush and pdsh do, and they can then fold the nodes that agree. */
static void print_listing(struct listing *listing)
{
    const struct options *options = listing->run->options;
    bool any_row = listing->table.count > 0;
    table_print(&listing->table);
    if (any_row)
        putchar('\n');
    if (listing->totals.records)
        totals_print(&listing->totals, clock_wall());
    else
        puts(options->since || options->job || options->user ? "no record matches"
                                                             : "no hook has left a record yet");
}

int command_history(struct run *run)
{
    struct listing listing = {.run = run};
    if (read_filters(run->options, &listing) < 0)
        return EXIT_TROUBLE;
    signal(SIGPIPE, SIG_DFL); /* for `history | head` */
    listing.events = json_array();
    int status = record_walk(run, history_skim, run->job.id, visit, &listing);
    release_row(&listing);
    if (status < 0)
        table_print(&listing.table);
    else if (run->options->json)
        status = print_json(json_pack("{ss sO so}", "node", run->node, "events", listing.events,
                                      "totals", totals_encode(&listing.totals, clock_wall())));
    else
        print_listing(&listing);
    json_decref(listing.events);
    return status < 0 ? EXIT_TROUBLE : EXIT_FINE;
}
