#include "cli/render.h"

#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/output.h"
#include "judge/counter_table.h"

#define ERRORS_SHOWN 3

static bool is(const json_t *object, const char *key, const char *value)
{
    return strcmp(json_text_at(object, key), value) == 0;
}

static bool same_port(const json_t *a, const json_t *b)
{
    return is(a, "device", json_text_at(b, "device")) &&
           json_number_at(a, "port") == json_number_at(b, "port");
}

/* Findings come with the most severe first. */
static const char *verdict_of_port(const json_t *result, const json_t *port)
{
    size_t i;
    const json_t *finding;
    json_array_foreach (json_object_get(result, "findings"), i, finding)
        if (same_port(finding, port) && !is(finding, "severity", "info"))
            return json_text_at(finding, "severity");
    return "ok";
}

static void add_traffic(struct table *table, const json_t *deltas, const char *words,
                        const char *packets)
{
    if (json_number_at(deltas, words) > 0)
        table_cell(table, PLAIN, "%s",
                   format_size(4 * (uint64_t)json_number_at(deltas, words)).text);
    else if (json_number_at(deltas, packets) > 0)
        table_cell(table, PLAIN, "%.0f pkts", json_number_at(deltas, packets));
    else
        table_cell(table, DIM, "-");
}

static void list_errors(json_t *deltas, const char *side, char *text, size_t size, size_t *count)
{
    const char *name;
    const json_t *delta;
    json_object_foreach (deltas, name, delta) {
        const struct counter_meaning *meaning = counter_meaning(name);
        bool mere_load =
            meaning && (meaning->rule == RULE_TRAFFIC || meaning->rule == RULE_CONGESTION);
        if (!mere_load && json_number_value(delta) > 0 && ++*count <= ERRORS_SHOWN)
            text_append(text, size, "%s%s%s +%.0f", *text ? ", " : "", side, name,
                        json_number_value(delta));
    }
}

static void add_errors(struct table *table, const json_t *port)
{
    char text[256] = "";
    size_t count = 0;
    list_errors(json_object_get(port, "deltas"), "", text, sizeof(text), &count);
    list_errors(json_object_get(json_object_get(port, "switch"), "deltas"), "switch ", text,
                sizeof(text), &count);
    if (count > ERRORS_SHOWN)
        TEXT_APPEND(text, ", %zu more", count - ERRORS_SHOWN);
    table_cell(table, count ? PLAIN : DIM, "%s", count ? text : "-");
}

static void add_peers(struct table *table, const json_t *result, const json_t *port)
{
    size_t passed = 0;
    size_t probed = 0;
    size_t i;
    const json_t *probe;
    json_array_foreach (json_object_get(result, "peers"), i, probe) {
        probed += same_port(probe, port);
        passed += same_port(probe, port) && is(probe, "result", "passed");
    }
    if (probed)
        table_cell(table, passed == probed ? PLAIN : YELLOW, "%zu of %zu", passed, probed);
    else
        table_cell(table, DIM, "-");
}

static void add_port(struct table *table, const json_t *result, const json_t *port)
{
    bool watched = json_is_true(json_object_get(port, "watched"));
    enum colour colour = watched ? PLAIN : DIM;
    double rate = json_number_at(port, "rate_gbps");
    const char *verdict = watched ? verdict_of_port(result, port) : "-";
    table_cell(table, colour, "%s/%.0f", json_text_at(port, "device"),
               json_number_at(port, "port"));
    table_cell(table, colour_of(verdict), "%s", verdict);
    table_cell(table, colour, "%s",
               is(port, "state", "UNKNOWN") ? "-" : json_text_at(port, "state"));
    table_cell(table, colour, "%s",
               is(port, "link_layer", "Unknown") ? "-" : json_text_at(port, "link_layer"));
    table_cell(table, colour, rate > 0 && is(port, "state", "ACTIVE") ? "%g Gb/s" : "-", rate);
    add_peers(table, result, port);
    add_traffic(table, json_object_get(port, "deltas"), "port_xmit_data", "sent_pkts");
    add_traffic(table, json_object_get(port, "deltas"), "port_rcv_data", "rcvd_pkts");
    if (watched)
        add_errors(table, port);
    else
        table_cell(table, DIM, "not watched: %s", json_text_at(port, "unwatched"));
    table_end_row(table);
}

static void render_ports(const json_t *result)
{
    const json_t *ports = json_object_get(result, "ports");
    if (json_array_size(ports) == 0)
        return;
    struct table table = {0};
    table_heading(&table, "PORT,VERDICT,STATE,LINK,RATE,PEERS,SENT,RECEIVED,NEW ERRORS");
    for (size_t i = 0; i < json_array_size(ports); i++)
        add_port(&table, result, json_array_get(ports, i));
    table_print(&table);
    putchar('\n');
}

void render_findings(const json_t *findings)
{
    struct table table = {0};
    size_t i;
    const json_t *finding;
    json_array_foreach (findings, i, finding) {
        const char *severity = json_text_at(finding, "severity");
        const char *advice = json_text_at(finding, "advice");
        table_cell(&table, colour_of(severity), "%s", severity);
        table_cell(&table, PLAIN, "%s",
                   is(finding, "blame", "unknown") ? "-" : json_text_at(finding, "blame"));
        table_cell(&table, PLAIN, "%s", json_text_at(finding, "message"));
        table_end_row(&table);
        /* Advice that the next finding shares is given once, after the last. */
        if (!*advice || is(json_array_get(findings, i + 1), "advice", advice))
            continue;
        table_cell(&table, PLAIN, "%s", "");
        table_cell(&table, PLAIN, "%s", "");
        table_cell(&table, DIM, "-> %s", advice);
        table_end_row(&table);
    }
    table_print(&table);
    if (json_array_size(findings) > 0)
        putchar('\n');
}

static void render_verdict(const json_t *result)
{
    bool dry = json_is_true(json_object_get(result, "dry_run"));
    bool starting = is(result, "event", "prolog") || is(result, "event", "check");
    printf("%s: ", json_text_at(result, "node"));
    print_coloured(colour_of(json_text_at(result, "verdict")), "%s",
                   json_text_at(result, "verdict"));
    if (*json_text_at(result, "outcome"))
        printf(", node %s", json_text_at(result, "outcome"));
    if (is(result, "job_action", "stop"))
        print_coloured(RED, dry ? ", a job would be stopped" : ", job stopped");
    else if (starting && !is(result, "verdict", "ok"))
        printf(dry ? ", a job would run" : ", job runs");
    puts(dry && !is(result, "event", "check") ? " (dry run)" : "");
    if (*json_text_at(result, "reason"))
        printf("reason: %s\n", json_text_at(result, "reason"));
}

void render_result(const json_t *result)
{
    render_ports(result);
    render_findings(json_object_get(result, "findings"));
    render_verdict(result);
}
