/*
 * The walk uses directed routes, so it gets as far as the cables do, whatever the routing. The way
 * back carries on from the peer's own switch, since no route leads through an adapter.
 */
#include "observe/trace.h"

#include <string.h>

#include "base/error.h"

struct walk {
    struct mad_engine *engine;
    int channel;
    struct mad_route route; /* to the node at which we stand */
    enum trace_outcome failure;
    size_t node_count;
    struct trace_node nodes[TRACE_NODES_MAX];
};

static bool answered(struct walk *walk, const struct mad_query *query)
{
    bool ours = query->result == MAD_LATE || query->result == MAD_UNSENT;
    walk->failure = ours ? TRACE_UNFINISHED : TRACE_SILENT;
    return query->result == MAD_ANSWERED;
}

static bool ask(struct walk *walk, struct mad_query *query)
{
    mads_ask(walk->engine, query, 1);
    return answered(walk, query);
}

static size_t node_index(const struct walk *walk, uint64_t guid)
{
    size_t i = 0;
    while (i < walk->node_count && walk->nodes[i].guid != guid)
        i++;
    return i;
}

static void learn_node(struct walk *walk, struct node_info info)
{
    struct mad_query queries[] = {
        query_name(walk->channel, &walk->route),
        query_port(walk->channel, &walk->route, info.is_switch ? 0 : info.entry),
    };
    mads_ask(walk->engine, queries, COUNT_OF(queries));
    struct trace_node *node = &walk->nodes[walk->node_count++];
    *node = (struct trace_node){.guid = info.guid, .is_switch = info.is_switch};
    decode_name(&queries[0], info.guid, node->name);
    if (queries[1].result == MAD_ANSWERED)
        node->lid = decode_port(&queries[1]).lid;
}

/* Finds who is at the end of the route. */
static bool arrive(struct walk *walk, struct trace_end *end, bool *lossy)
{
    struct mad_query query = query_node(walk->channel, &walk->route);
    if (!ask(walk, &query))
        return false;
    struct node_info info = decode_node(&query);
    size_t index = node_index(walk, info.guid);
    if (index == walk->node_count)
        learn_node(walk, info);
    *end = (struct trace_end){.node = walk->nodes[index], .port = info.entry};
    *lossy = query.first_try_lost;
    return true;
}

/* Adds the link that leaves by `from`, and moves to its other end. */
static bool cross(struct walk *walk, struct trace_path *path, struct trace_end from)
{
    struct trace_link *link = &path->links[path->count++];
    link->from = from;
    struct mad_query query = query_port(walk->channel, &walk->route, from.port);
    if (!ask(walk, &query))
        return false;
    struct port_info info = decode_port(&query);
    if (!info.active) {
        walk->failure = TRACE_LINK_DOWN;
        return false;
    }
    link->width = info.width;
    link->speed = info.speed;
    walk->route.ports[walk->route.length++] = from.port;
    return arrive(walk, &link->to, &link->lossy);
}

/* Follows the forwarding tables from the node at which we stand. */
static enum trace_outcome follow(struct walk *walk, struct trace_path *path, struct trace_node node)
{
    while (node.is_switch && node.lid != path->lid) {
        if (path->count == TRACE_LINKS_MAX)
            return TRACE_TOO_LONG;
        struct mad_query query = query_exit(walk->channel, &walk->route, path->lid);
        if (!ask(walk, &query))
            return query.result == MAD_REJECTED ? TRACE_NO_ROUTE : walk->failure;
        uint8_t port = decode_exit(&query, path->lid);
        if (port == 0 || port == NO_ROUTE)
            return TRACE_NO_ROUTE;
        if (!cross(walk, path, (struct trace_end){.node = node, .port = port}))
            return walk->failure;
        node = path->links[path->count - 1].to.node;
    }
    return TRACE_ARRIVED;
}

static enum trace_outcome walk_out(struct walk *walk, struct trace_path *out)
{
    struct trace_end self;
    bool lossy;
    if (!arrive(walk, &self, &lossy) || !cross(walk, out, self))
        return walk->failure;
    return follow(walk, out, out->links[0].to.node);
}

static enum trace_outcome walk_back(struct walk *walk, struct trace *trace)
{
    const struct trace_link *last = &trace->out.links[trace->out.count - 1];
    struct trace_path *back = &trace->back;
    back->lid = trace->out.links[0].from.node.lid;
    if (last->to.node.is_switch)
        return follow(walk, back, last->to.node);
    back->links[back->count++] = (struct trace_link){
        .from = last->to, .to = last->from, .width = last->width, .speed = last->speed};
    walk->route.length--;
    return follow(walk, back, last->from.node);
}

/* Asks each node which counters it has. One that stays silent is not asked for any. */
static void ask_widths(struct walk *walk, struct mad_query widths[TRACE_NODES_MAX])
{
    for (size_t i = 0; i < walk->node_count; i++) {
        widths[i] = query_wide(walk->channel, walk->nodes[i].lid);
        if (!walk->nodes[i].lid)
            widths[i].result = MAD_UNSENT;
    }
    mads_ask(walk->engine, widths, walk->node_count);
}

static void read_errors(struct walk *walk, struct mad_query *widths, struct trace_path *path)
{
    struct mad_query queries[2 * TRACE_LINKS_MAX];
    struct trace_end *ends[2 * TRACE_LINKS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < 2 * path->count; i++) {
        struct trace_end *end = i % 2 ? &path->links[i / 2].to : &path->links[i / 2].from;
        size_t node = node_index(walk, end->node.guid);
        if (node == walk->node_count || widths[node].result != MAD_ANSWERED)
            continue;
        ends[count] = end;
        queries[count++] =
            query_errors(walk->channel, end->node.lid, end->port, decode_wide(&widths[node]));
    }
    mads_ask(walk->engine, queries, count);
    for (size_t i = 0; i < count; i++)
        if (queries[i].result == MAD_ANSWERED)
            ends[i]->errors = decode_errors(&queries[i]);
}

void trace_read(struct mad_engine *engine, int channel, uint16_t lid, struct trace *trace)
{
    struct walk walk = {.engine = engine, .channel = channel};
    memset(trace, 0, sizeof(*trace));
    trace->out.lid = lid;
    trace->out.outcome = walk_out(&walk, &trace->out);
    if (trace->out.outcome == TRACE_ARRIVED)
        trace->back.outcome = walk_back(&walk, trace);

    struct mad_query widths[TRACE_NODES_MAX];
    ask_widths(&walk, widths);
    read_errors(&walk, widths, &trace->out);
    read_errors(&walk, widths, &trace->back);
    trace->sent = engine->sent;
    trace->first_tries_lost = engine->first_tries_lost;
}
