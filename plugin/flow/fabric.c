#include "flow/fabric.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "judge/hops.h"
#include "observe/mad_device.h"

#define TRACE_TIME 1500 /* ms: room for a silent link, and for the counters before it */

/* Shared with the worker. */
struct tracing {
    const struct run *run;
    const struct port_facts *port;
    uint16_t lid;
    struct error error; /* empty if there is a trace */
    struct trace trace;
};

static void trace_in_worker(void *argument)
{
    struct tracing *tracing = argument;
    const struct run *run = tracing->run;
    struct mad_devices devices;
    mad_devices_init(&devices, run->sys, run->live);
    int channel = mad_devices_open(&devices, tracing->port, &tracing->error);
    if (channel < 0)
        return;
    struct mad_engine engine = {
        .wire = &devices.wire,
        .deadline = clock_now() + MIN(TRACE_TIME, clock_left(run->deadline) / 2),
    };
    trace_read(&engine, channel, tracing->lid, &tracing->trace);
    watchdog_done();
    mad_devices_close(&devices);
}

static json_t *end_to_json(const struct trace_end *end)
{
    if (!end->node.guid)
        return json_null();
    json_t *counters = end->errors.known ? json_object() : NULL;
    for (size_t i = 0; counters && i < PORT_ERROR_KINDS; i++)
        json_object_set_new(counters, port_error_name(i),
                            json_integer((json_int_t)MIN(end->errors.values[i], INT64_MAX)));
    char guid[24];
    TEXT_FORMAT(guid, "0x%016" PRIx64, end->node.guid);
    return json_pack("{ss ss sb si si so?}", "name", end->node.name, "guid", guid, "switch",
                     end->node.is_switch, "lid", end->node.lid, "port", end->port, "counters",
                     counters);
}

static json_t *path_to_json(const struct trace_path *path)
{
    static const char *const outcomes[] = {
        [TRACE_NOT_TRIED] = "not tried",   [TRACE_ARRIVED] = "arrived",
        [TRACE_LINK_DOWN] = "link down",   [TRACE_SILENT] = "no answer",
        [TRACE_NO_ROUTE] = "no route",     [TRACE_TOO_LONG] = "too long",
        [TRACE_UNFINISHED] = "unfinished",
    };
    json_t *links = json_array();
    for (const struct trace_link *link = path->links; link < path->links + path->count; link++)
        json_array_append_new(links,
                              json_pack("{so so si ss? sb}", "from", end_to_json(&link->from), "to",
                                        end_to_json(&link->to), "width", link->width, "speed",
                                        link->speed, "lossy", link->lossy));
    return json_pack("{ss so}", "outcome", outcomes[path->outcome], "links", links);
}

static void add_details(struct run *run, const struct port_facts *port, const char *peer,
                        const struct trace *trace)
{
    if (!json_object_get(run->details, "traces"))
        json_object_set_new(run->details, "traces", json_array());
    json_array_append_new(json_object_get(run->details, "traces"),
                          json_pack("{ss si ss si so so si si}", "device", port->device, "port",
                                    port->number, "peer", peer, "lid", trace->out.lid, "out",
                                    path_to_json(&trace->out), "back", path_to_json(&trace->back),
                                    "mads", (int)trace->sent, "first_tries_lost",
                                    (int)trace->first_tries_lost));
}

int fabric_trace(struct run *run, const struct port_facts *port, const char *peer, uint16_t lid,
                 struct trace *trace, struct error *error)
{
    struct tracing *tracing = watchdog_share(sizeof(*tracing));
    if (!tracing)
        return error_set(error, "%m");
    tracing->run = run;
    tracing->port = port;
    tracing->lid = lid;
    int result = 0;
    if (watchdog_run(&run->watchdog, WORK_TRACE, trace_in_worker, tracing, run->deadline) !=
        WORK_DONE)
        result = error_set(error, "the trace did not finish");
    else if (*tracing->error.text)
        result = error_set(error, "%s", tracing->error.text);
    if (result == 0) {
        *trace = tracing->trace;
        hops_judge(trace, port, peer, &run->findings);
        add_details(run, port, peer, trace);
    }
    watchdog_unshare(tracing, sizeof(*tracing));
    return result;
}

/* They are spread evenly over the job, from a place that differs from job to job. */
bool fabric_is_tracer(const char *job, size_t place, size_t count)
{
    size_t stride = (count + TRACERS_MAX - 1) / TRACERS_MAX;
    size_t offset = 0;
    for (; job && *job; job++)
        offset = offset * 31 + (unsigned char)*job;
    return stride <= 1 || place % stride == offset % stride;
}

void fabric_explain_path(struct run *run, const struct port_facts *port, const char *peer,
                         uint16_t lid)
{
    if (port->link_layer != LINK_INFINIBAND || lid == 0 || lid > UNICAST_LID_MAX ||
        !run->config.switch_counters || *port->far_unchecked ||
        findings_by_rule(&run->findings, &(struct rule){.name = HOPS_RULE}) ||
        json_object_get(run->details, "traces"))
        return;
    long place = hostlist_find(run->job.nodes, run->node);
    if (!fabric_is_tracer(run->job.id, MAX(place, 0), hostlist_count(run->job.nodes))) {
        struct claim claim = {.severity = SEVERITY_INFO,
                              .rule = HOPS_RULE,
                              .device = port->device,
                              .port = port->number,
                              .peer = peer,
                              .advice = "Run 'railcheck trace' with that peer on this node."};
        findings_add(&run->findings, claim, "path to %s not traced: only %d nodes of a job trace",
                     peer, TRACERS_MAX);
        return;
    }
    struct trace trace;
    struct error error;
    if (fabric_trace(run, port, peer, lid, &trace, &error) < 0)
        findings_unchecked(&run->findings, port, "path", error.text);
}
