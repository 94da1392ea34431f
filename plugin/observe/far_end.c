/*
 * All cables go through the steps below together. Who is at the far end, and at which LID, is asked
 * at every look: a subnet manager can give that LID to another switch with no event on our link,
 * and the counters of a stranger's port would drain a healthy node.
 */
#include "observe/far_end.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/text.h"
#include "observe/mad_attributes.h"

enum step {
    STEP_IDENTITY,
    STEP_LID,
    STEP_NAME,
    STEP_WIDTH,
    STEP_COUNTERS,
    STEPS
};

/* Changes when the link goes down. Never 0, which marks a far end that is half learnt. */
static uint64_t link_mark(const struct port_facts *port)
{
    const struct counter *downed = counters_find(&port->counters, "link_downed");
    return downed && downed->known ? downed->value % UINT32_MAX + 2 : 1;
}

static msec rest_of(const struct far_end *far)
{
    return far->lid ? FAR_END_SHORT_REST : FAR_END_LONG_REST;
}

static void explain_rest(struct port_facts *port, msec now)
{
    TEXT_FORMAT(port->far_unchecked,
                "the switch did not answer; next try in %s. If an M_Key or P_Key forbids it, set "
                "switch_counters = no",
                format_elapsed(port->far.refused + rest_of(&port->far) - now).text);
}

bool far_end_resting(struct port_facts *port, msec now)
{
    const struct far_end *far = &port->far;
    if (!far->refused || far->link != link_mark(port) || now >= far->refused + rest_of(far))
        return false;
    explain_rest(port, now);
    return true;
}

static void give_up(struct port_facts *port, enum mad_result result, msec now)
{
    if (result == MAD_LATE || result == MAD_UNSENT) {
        TEXT_COPY(port->far_unchecked, result == MAD_LATE ? "no time was left to ask the switch"
                                                          : "the adapter would not send a MAD");
        return;
    }
    if (port->far.refused)
        port->far.lid = 0; /* twice in a row is no accident */
    port->far.refused = MAX(now, 1);
    port->far.link = link_mark(port);
    explain_rest(port, now);
}

static bool needs(const struct port_facts *port, enum step step)
{
    bool known = port->far.link == link_mark(port) && !port->far.refused;
    return !*port->far_unchecked && !(known && (step == STEP_NAME || step == STEP_WIDTH));
}

static struct mad_query ask(const struct cable *cable, enum step step)
{
    const struct far_end *far = &cable->port->far;
    struct mad_route route = {.length = 1, .ports = {cable->port->number}};
    switch (step) {
    case STEP_IDENTITY:
        return query_node(cable->channel, &route);
    case STEP_LID:
        return query_port(cable->channel, &route, 0);
    case STEP_NAME:
        return query_name(cable->channel, &route);
    case STEP_WIDTH:
        return query_wide(cable->channel, far->lid);
    default:
        return query_errors(cable->channel, far->lid, far->port, far->wide);
    }
}

static void take_identity(struct port_facts *port, struct node_info node)
{
    if (!node.is_switch) {
        port->far = (struct far_end){0};
        TEXT_COPY(port->far_unchecked, NOT_OFFERED "the cable does not lead to a switch");
    } else if (node.guid != port->far.guid || node.entry != port->far.port) {
        port->far = (struct far_end){.guid = node.guid, .port = node.entry};
    }
}

static void take_counters(struct port_facts *port, struct port_errors errors,
                          const struct counter_choice *choice)
{
    for (size_t i = 0; i < PORT_ERROR_KINDS; i++) {
        const char *name = port_error_name(i);
        struct counter *counter =
            choice->wanted(choice->context, name) ? counters_add(&port->far_counters, name) : NULL;
        if (counter) {
            counter->value = errors.values[i];
            counter->known = true;
            counter->narrow = errors.narrow;
        }
    }
    port->far.link = link_mark(port);
    port->far.refused = 0;
}

static void take(struct port_facts *port, enum step step, struct mad_query *query,
                 const struct counter_choice *choice)
{
    switch (step) {
    case STEP_IDENTITY:
        take_identity(port, decode_node(query));
        break;
    case STEP_LID:
        port->far.lid = decode_port(query).lid;
        if (!port->far.lid)
            TEXT_COPY(port->far_unchecked, "no subnet manager has given the switch a LID");
        break;
    case STEP_NAME:
        decode_name(query, port->far.guid, port->far.name);
        break;
    case STEP_WIDTH:
        port->far.wide = decode_wide(query);
        break;
    default:
        take_counters(port, decode_errors(query), choice);
    }
}

void far_ends_read(struct mad_engine *engine, const struct cable *cables, size_t count, msec now,
                   const struct counter_choice *choice)
{
    struct mad_query *queries = calloc(count + 1, sizeof(*queries));
    for (size_t i = 0; !queries && i < count; i++)
        TEXT_COPY(cables[i].port->far_unchecked, "no memory");

    for (enum step step = 0; queries && step < STEPS; step++) {
        struct port_facts *asked[PORTS_MAX];
        size_t asking = 0;
        for (size_t i = 0; i < count; i++) {
            if (needs(cables[i].port, step)) {
                asked[asking] = cables[i].port;
                queries[asking++] = ask(&cables[i], step);
            }
        }
        mads_ask(engine, queries, asking);
        for (size_t i = 0; i < asking; i++) {
            if (queries[i].result == MAD_ANSWERED)
                take(asked[i], step, &queries[i], choice);
            else
                give_up(asked[i], queries[i].result, now);
        }
    }
    free(queries);
}
