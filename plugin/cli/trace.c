/* railcheck trace PEER: the links to a host or a LID and back, with each port's errors. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/render.h"
#include "flow/fabric.h"
#include "flow/look.h"
#include "flow/peers.h"
#include "flow/result.h"
#include "judge/filter.h"
#include "judge/hops.h"

static bool can_trace(const struct run *run, const struct port_facts *port)
{
    const char *chosen = run->options->port;
    return port->link_layer == LINK_INFINIBAND && port_is_up(port) &&
           (chosen ? port_is_named(chosen, port) : !port->unwatched);
}

/* Returns whether the text is a number, in decimal or as 0x hexadecimal. */
static bool is_number(const char *text, unsigned long *number)
{
    char *end;
    *number = strtoul(text, &end, text_starts(text, "0x") ? 16 : 10);
    return isdigit((unsigned char)*text) && !*end;
}

/* Sets the LID to trace from each port, or 0. A LID means something in one subnet alone. */
static int choose_lids(struct run *run, const char *peer, uint16_t lids[PORTS_MAX],
                       struct error *error)
{
    size_t first = 0;
    while (first < run->look->count && !can_trace(run, &run->look->ports[first]))
        first++;
    unsigned long lid;
    bool by_lid = is_number(peer, &lid);
    if (by_lid && (lid == 0 || lid > UNICAST_LID_MAX))
        return error_set(error, "a LID is from 1 to %d", UNICAST_LID_MAX);
    if (first == run->look->count && run->options->port)
        return error_set(error, "%s is not an active InfiniBand port", run->options->port);
    if (first == run->look->count)
        return error_set(error, "this node has no active InfiniBand port");
    if (!by_lid)
        return peers_find_lids(run, peer, lids, error);
    lids[first] = (uint16_t)lid;
    return 0;
}

static void add_errors(struct table *table, const struct port_errors *errors)
{
    char text[MESSAGE_SIZE] = "";
    bool damaged = false;
    for (size_t kind = 0; kind < PORT_ERROR_KINDS; kind++) {
        if (!errors->values[kind])
            continue;
        TEXT_APPEND(text, "%s%s=%" PRIu64, *text ? " " : "", port_error_name(kind),
                    errors->values[kind]);
        damaged |= hops_is_damage(kind);
    }
    table_cell(table, damaged ? YELLOW : DIM, "%s",
               errors->known ? *text ? text : "-" : "unchecked");
}

static void add_end(struct table *table, const struct trace_end *end)
{
    table_cell(table, PLAIN, "%s", end->node.name);
    table_cell(table, PLAIN, "%d", end->node.lid);
    table_cell(table, PLAIN, "%d", end->port);
    add_errors(table, &end->errors);
    table_end_row(table);
}

/* A link takes two rows, one for each end. */
static void add_path(struct table *table, const char *way, const struct trace_path *path)
{
    for (size_t i = 0; i < path->count; i++) {
        const struct trace_link *link = &path->links[i];
        table_cell(table, PLAIN, "%s %zu", way, i + 1);
        if (link->width)
            table_cell(table, PLAIN, "%dx %s", link->width, link->speed);
        else
            table_cell(table, RED, "%s", path->outcome == TRACE_LINK_DOWN ? "down" : "?");
        add_end(table, &link->from);
        if (link->to.node.guid) {
            table_cell(table, PLAIN, "%s", "");
            table_cell(table, YELLOW, "%s", link->lossy ? "lossy" : "");
            add_end(table, &link->to);
        }
    }
}

static void print_trace(const struct port_facts *port, const struct trace *trace)
{
    print_coloured(BOLD, "%s/%d to LID %d", port->device, port->number, trace->out.lid);
    printf(": %u MADs sent, %u lost at the first try\n", trace->sent, trace->first_tries_lost);
    struct table table = {0};
    if (trace->out.count)
        table_heading(&table, "HOP,LINK,NODE,LID,PORT,ERRORS");
    add_path(&table, "out", &trace->out);
    add_path(&table, "back", &trace->back);
    table_print(&table);
    putchar('\n');
}

/* Returns how many traces were made. `error` has the last reason for one that was not. */
static size_t trace_rails(struct run *run, const char *peer, const uint16_t lids[PORTS_MAX],
                          struct error *error)
{
    size_t traced = 0;
    error_set(error, "it shares no active InfiniBand rail with this node");
    for (size_t i = 0; i < run->look->count; i++) {
        const struct port_facts *port = &run->look->ports[i];
        if (!lids[i] || !can_trace(run, port))
            continue;
        run->deadline = clock_now() + run->config.timeout; /* each rail gets the whole of it */
        struct trace trace;
        if (fabric_trace(run, port, peer, lids[i], &trace, error) < 0) {
            findings_unchecked(&run->findings, port, "path", error->text);
            continue;
        }
        traced++;
        if (!run->options->json)
            print_trace(port, &trace);
    }
    return traced;
}

int command_trace(struct run *run)
{
    const char *target = run->options->argument;
    char peer[HOST_SIZE];
    unsigned long number;
    TEXT_FORMAT(peer, "%s%s", is_number(target, &number) ? "LID " : "", target);
    text_clean(peer);

    look_at_states(run);
    uint16_t lids[PORTS_MAX] = {0};
    struct error error;
    if (choose_lids(run, target, lids, &error) < 0 || trace_rails(run, peer, lids, &error) == 0) {
        log_error("cannot trace %s: %s", peer, error.text);
        return EXIT_TROUBLE;
    }
    json_t *result = json_pack(
        "{ss ss so sO}", "node", run->node, "verdict", result_verdict(&run->findings), "findings",
        result_findings(&run->findings), "traces", json_object_get(run->details, "traces"));
    if (run->options->json)
        return print_json(result) < 0 ? EXIT_TROUBLE : EXIT_FINE;
    render_findings(json_object_get(result, "findings"));
    json_decref(result);
    return EXIT_FINE;
}
