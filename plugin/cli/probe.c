#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/probe_summary.h"
#include "cli/render.h"

#define QUIET_FOR SECOND
#define LINE_EVERY (10 * SECOND) /* of progress, where there is no terminal */
#define FINDINGS_SHOWN 5         /* of each blame; four times as many of a node's own */
#define LIST_WIDTH 70
#define GRID_MAX (TABLE_COLUMNS_MAX - 1)

static msec progress_due;
static bool progress_shown;

static void show_progress(const char *stage, double done)
{
    bool terminal = isatty(STDERR_FILENO);
    if (!progress_due)
        progress_due = clock_now() + (terminal ? QUIET_FOR : LINE_EVERY);
    if (clock_left(progress_due) > 0)
        return;
    fprintf(stderr, terminal ? "\r\033[K%s: %.0f%%" : "%s: %.0f%%\n", stage, 100 * done);
    progress_due += terminal ? 0 : LINE_EVERY;
    progress_shown = terminal;
}

static bool is(const json_t *object, const char *key, const char *value)
{
    return strcmp(json_text_at(object, key), value) == 0;
}

static void add_pair(struct table *table, const json_t *pairs, const char *from, const char *to)
{
    size_t i;
    const json_t *pair;
    json_array_foreach (pairs, i, pair) {
        if (!is(pair, "from", from) || !is(pair, "to", to))
            continue;
        if (is(pair, "result", "failed"))
            table_cell(table, RED, "%s", json_text_at(pair, "rung"));
        else
            table_cell(table, is(pair, "result", "passed") ? GREEN : YELLOW, "%s",
                       is(pair, "result", "passed") ? "ok" : "?");
        return;
    }
    table_cell(table, DIM, "%s", strcmp(from, to) == 0 ? "" : ".");
}

static void print_grid(const struct matrix *matrix, const json_t *pairs)
{
    struct table table = {0};
    table_cell(&table, BOLD, "  FROM \\ TO");
    for (size_t i = 0; i < matrix->count; i++)
        table_cell(&table, BOLD, "%s", matrix->members[i].name);
    for (size_t from = 0; from < matrix->count; from++) {
        table_end_row(&table);
        table_cell(&table, BOLD, "  %s", matrix->members[from].name);
        for (size_t to = 0; to < matrix->count; to++)
            add_pair(&table, pairs, matrix->members[from].name, matrix->members[to].name);
    }
    table_print(&table);
}

static void add_list(struct table *table, enum colour colour, const char *list)
{
    table_cell(table, colour, "%.*s%s", LIST_WIDTH, list, strlen(list) > LIST_WIDTH ? "..." : "");
    table_end_row(table);
}

static void print_groups(const json_t *rail)
{
    struct table table = {0};
    size_t i;
    const json_t *node;
    if (*json_text_at(rail, "healthy")) {
        table_cell(&table, GREEN, "  healthy");
        add_list(&table, PLAIN, json_text_at(rail, "healthy"));
    }
    json_array_foreach (json_object_get(rail, "failing"), i, node) {
        const char *with = json_text_at(node, "with");
        double failed = json_number_at(node, "failed");
        table_cell(&table, RED, "  %s", json_text_at(node, "node"));
        table_cell(&table, PLAIN, "fails %.0f of %.0f (%s) with %.40s%s", failed,
                   failed + json_number_at(node, "passed"), json_text_at(node, "rung"), with,
                   strlen(with) > 40 ? "..." : "");
        table_end_row(&table);
    }
    if (*json_text_at(rail, "also_failing")) {
        table_cell(&table, RED, "  and");
        add_list(&table, PLAIN, json_text_at(rail, "also_failing"));
    }
    table_print(&table);
}

static void print_rail(const struct matrix *matrix, const json_t *rail, bool loaded)
{
    double passed = json_number_at(rail, "passed"), unchecked = json_number_at(rail, "unchecked");
    print_coloured(BOLD, "%s", json_text_at(rail, "port"));
    printf(": %.0f of %.0f probes pass", passed,
           passed + unchecked + json_number_at(rail, "failed"));
    if (unchecked > 0)
        printf(", %.0f unchecked", unchecked);
    if (loaded)
        printf(", %s carried", format_size((uint64_t)json_number_at(rail, "bytes")).text);
    putchar('\n');
    if (matrix->count <= GRID_MAX)
        print_grid(matrix, json_object_get(rail, "pairs"));
    else
        print_groups(rail);
    putchar('\n');
}

static void print_findings(const json_t *findings)
{
    json_t *shown = json_array(), *finding;
    size_t i, alike = 0;
    const char *blame = "";
    json_array_foreach (findings, i, finding) {
        alike = is(finding, "blame", blame) ? alike + 1 : 1;
        blame = json_text_at(finding, "blame");
        if (alike > (is(finding, "blame", "self") ? 4 * FINDINGS_SHOWN : FINDINGS_SHOWN))
            continue;
        json_object_set_new(finding, "message",
                            json_sprintf("%s: %s", json_text_at(finding, "node"),
                                         json_text_at(finding, "message")));
        json_array_append(shown, finding);
    }
    render_findings(shown);
    if (json_array_size(shown) < json_array_size(findings))
        printf("%zu more findings are in --json.\n\n",
               json_array_size(findings) - json_array_size(shown));
    json_decref(shown);
}

static void print_summary(const struct matrix *matrix, const json_t *summary, bool loaded)
{
    const json_t *rail, *silent = json_object_get(summary, "silent");
    const char *verdict = json_text_at(summary, "verdict");
    size_t i;
    json_array_foreach (json_object_get(summary, "rails"), i, rail)
        print_rail(matrix, rail, loaded);
    print_findings(json_object_get(summary, "findings"));
    if (matrix->answered < matrix->count)
        print_coloured(YELLOW, "No answer from %.200s: %s\n", json_text_at(silent, "nodes"),
                       json_text_at(silent, "why"));
    print_coloured(colour_of(verdict), "%s", verdict);
    printf(": %zu of %zu nodes probed%s\n", matrix->answered, matrix->count,
           is(summary, "job_action", "stop") ? "; a job on them would be stopped" : "");
}

static int report(const struct run *run, const struct matrix *matrix)
{
    json_t *summary = probe_summary(matrix);
    int status = is(summary, "job_action", "stop") ? EXIT_VERDICT : EXIT_FINE;
    if (summary && matrix->answered < 2) {
        const json_t *silent = json_object_get(summary, "silent");
        log_error("fewer than two nodes answer. %.200s: %s", json_text_at(silent, "nodes"),
                  json_text_at(silent, "why"));
        json_decref(summary);
        return EXIT_TROUBLE;
    }
    if (run->options->json || !summary)
        return print_json(summary) < 0 ? EXIT_TROUBLE : status;
    print_summary(matrix, summary, run->options->duration);
    json_decref(summary);
    return status;
}

static int probe(const struct run *run, struct matrix *matrix, struct error *error)
{
    const char *given = run->options->duration;
    msec duration = 0;
    if (given && (parse_duration(given, &duration) < 0 || duration == 0))
        return error_set(error, "bad --for '%.64s': expected a time, such as 30s or 10m", given);
    if (!run->live)
        return error_set(error, "nodes cannot be probed from a captured /sys");
    struct hostlist *nodes = hostlist_parse(run->options->argument, error);
    int status = nodes ? matrix_run(matrix, run, nodes, duration, show_progress, error) : -1;
    hostlist_destroy(nodes);
    if (progress_shown)
        fputs("\r\033[K", stderr);
    return status;
}

int command_probe(struct run *run)
{
    struct matrix matrix = {0};
    struct error error;
    int status = EXIT_TROUBLE;
    if (probe(run, &matrix, &error) < 0)
        log_error("%s", error.text);
    else
        status = report(run, &matrix);
    matrix_clear(&matrix);
    return status;
}
