#include "judge/hops.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "judge/counter_table.h"

#define FLAPS_NAMED_FROM 3

/* The links of both ways, each once. */
struct links {
    size_t count;
    const struct trace_link *items[2 * TRACE_LINKS_MAX];
};

struct damage {
    const struct trace_end *end;
    const struct trace_end *other;
    size_t kind; /* of which it has most */
    uint64_t count;
};

static enum rule_id rule_of(size_t kind)
{
    const struct counter_meaning *meaning = counter_meaning(port_error_name(kind));
    return meaning ? meaning->rule : RULE_CONGESTION;
}

/* The other receive errors and the discards come of congestion or of the configuration. */
bool hops_is_damage(size_t kind)
{
    enum rule_id rule = rule_of(kind);
    return rule == RULE_SYMBOL_ERRORS || rule == RULE_LINK_RECOVERY ||
           rule == RULE_LINK_INTEGRITY || text_lists("port_rcv_errors", port_error_name(kind));
}

static bool same_end(const struct trace_end *a, const struct trace_end *b)
{
    return a->node.guid == b->node.guid && a->port == b->port;
}

static bool between_switches(const struct trace_link *link)
{
    return link->from.node.is_switch && link->to.node.is_switch;
}

static void add_links(struct links *links, const struct trace_path *path)
{
    for (const struct trace_link *link = path->links; link < path->links + path->count; link++) {
        bool seen = false;
        for (size_t i = 0; i < links->count; i++)
            seen |= same_end(&link->from, &links->items[i]->from) ||
                    same_end(&link->from, &links->items[i]->to);
        if (!seen)
            links->items[links->count++] = link;
    }
}

static void judge_outcome(const struct trace_path *path, const char *way, struct claim claim,
                          struct findings *findings)
{
    const struct trace_link *last = &path->links[path->count ? path->count - 1 : 0];
    switch (path->outcome) {
    case TRACE_LINK_DOWN:
        findings_add(findings, claim, "path %s %s ends at %s port %d: the link is not active", way,
                     claim.peer, last->from.node.name, last->from.port);
        break;
    case TRACE_SILENT:
        findings_add(findings, claim, "path %s %s: no answer beyond %s port %d", way, claim.peer,
                     last->from.node.name, last->from.port);
        break;
    case TRACE_NO_ROUTE:
        claim.advice = "See whether the peer's link is up, and whether a subnet manager runs.";
        findings_add(findings, claim, "path %s %s ends at %s, which has no route to LID %d", way,
                     claim.peer, path->count ? last->to.node.name : claim.peer, path->lid);
        break;
    case TRACE_TOO_LONG:
        claim.advice = "Look for a routing loop in the subnet manager's log.";
        findings_add(findings, claim, "path %s %s is longer than %d links", way, claim.peer,
                     TRACE_LINKS_MAX);
        break;
    case TRACE_UNFINISHED:
        claim.blame = BLAME_UNKNOWN;
        claim.advice = "Run 'railcheck trace' by hand.";
        findings_add(findings, claim, "path %s %s unchecked beyond %zu links", way, claim.peer,
                     path->count);
        break;
    default:
        break;
    }
}

/* Hosts on split cables have 2 lanes by design, so their links are suspect only at 1. */
static void judge_widths(const struct links *links, struct claim claim, struct findings *findings)
{
    int widest = 0;
    for (size_t i = 0; i < links->count; i++)
        widest = MAX(widest, links->items[i]->width);
    for (size_t i = 0; i < links->count; i++) {
        const struct trace_link *link = links->items[i];
        if (link->to.node.guid && link->width > 0 && link->width < MIN(widest, 4) &&
            (link->width == 1 || between_switches(link)))
            findings_add(findings, claim,
                         "path to %s: %s port %d to %s port %d runs at %dx, other links at %dx",
                         claim.peer, link->from.node.name, link->from.port, link->to.node.name,
                         link->to.port, link->width, widest);
    }
}

/* A host's link goes down at each of its boots, so only flaps between switches count. */
static struct damage damage_at(const struct trace_link *link, bool far)
{
    struct damage damage = {.end = far ? &link->to : &link->from,
                            .other = far ? &link->from : &link->to};
    for (size_t kind = 0; kind < PORT_ERROR_KINDS; kind++) {
        uint64_t count = damage.end->errors.values[kind];
        bool flaps =
            rule_of(kind) == RULE_LINK_DOWN && between_switches(link) && count >= FLAPS_NAMED_FROM;
        if (count > damage.count && (flaps || hops_is_damage(kind))) {
            damage.kind = kind;
            damage.count = count;
        }
    }
    return damage;
}

static void judge_errors(const struct links *links, struct claim claim, struct findings *findings)
{
    struct damage worst[HOPS_NAMED_MAX + 1] = {0};
    for (size_t i = 0; i < 2 * links->count; i++) {
        struct damage damage = damage_at(links->items[i / 2], i % 2);
        size_t place = HOPS_NAMED_MAX;
        for (; place > 0 && damage.count > worst[place - 1].count; place--)
            worst[place] = worst[place - 1];
        worst[place] = damage;
    }
    claim.advice = "The count may be old. Trace again: if it rises, reseat or replace that cable.";
    for (const struct damage *at = worst; at < worst + HOPS_NAMED_MAX && at->count; at++) {
        char cable[2 * NODE_NAME_SIZE] = "";
        if (at->other->node.guid)
            TEXT_FORMAT(cable, ", on its cable to %s port %d", at->other->node.name,
                        at->other->port);
        claim.counter = port_error_name(at->kind);
        findings_add(findings, claim, "path to %s: %s port %d has %s=%" PRIu64 "%s", claim.peer,
                     at->end->node.name, at->end->port, claim.counter, at->count, cable);
    }
}

static size_t count_unread(const struct links *links)
{
    size_t unread = 0;
    for (size_t i = 0; i < links->count; i++)
        unread += !links->items[i]->from.errors.known + !links->items[i]->to.errors.known;
    return unread;
}

void hops_judge(const struct trace *trace, const struct port_facts *port, const char *peer,
                struct findings *findings)
{
    struct claim claim = {.severity = SEVERITY_WARN,
                          .blame = BLAME_PATH,
                          .rule = HOPS_RULE,
                          .device = port->device,
                          .port = port->number,
                          .peer = peer,
                          .advice = "Check that cable, and the port at each of its ends."};
    /* Silence from the first hop on is how a management key looks, and shows no fault. */
    bool first_hop = trace->out.count == 0 || !trace->out.links[0].to.node.guid;
    if (first_hop && trace->out.outcome == TRACE_SILENT) {
        findings_unchecked(findings, port, "path", "the first switch does not answer (an M_Key?)");
        return;
    }
    struct links links = {0};
    add_links(&links, &trace->out);
    add_links(&links, &trace->back);
    size_t before = findings->count;
    judge_outcome(&trace->out, "to", claim, findings);
    judge_outcome(&trace->back, "back from", claim, findings);
    judge_widths(&links, claim, findings);
    judge_errors(&links, claim, findings);

    claim.severity = SEVERITY_INFO;
    claim.blame = BLAME_UNKNOWN;
    claim.advice = NULL;
    size_t unread = count_unread(&links);
    if (findings->count == before && unread)
        findings_add(findings, claim,
                     "path to %s: the errors of %zu of its %zu ports are unchecked", peer, unread,
                     2 * links.count);
    else if (findings->count == before)
        findings_add(findings, claim, "path to %s: no link errors on its %zu links", peer,
                     links.count);
}
