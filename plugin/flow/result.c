#include "flow/result.h"

#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "store/history.h"

const char *result_verdict(const struct findings *findings)
{
    const struct finding *worst = findings_worst(findings);
    return worst && worst->severity > SEVERITY_INFO ? severity_names[worst->severity] : "ok";
}

static json_t *encode_finding(const struct finding *finding)
{
    char message[2 * MESSAGE_SIZE];
    finding_message(finding, message, sizeof(message));
    return json_pack(
        "{ss ss so so so ss ss so so ss?}", "severity", severity_names[finding->severity], "blame",
        blame_names[finding->blame], "device", json_text_or_null(finding->device), "port",
        finding->port ? json_integer(finding->port) : json_null(), "peer",
        json_text_or_null(finding->peer), "message", message, "advice", finding->advice, "rule",
        json_text_or_null(finding->rule), "counter", json_text_or_null(finding->counter), "cause",
        finding->severity == SEVERITY_DRAIN ? cause_names[finding->cause] : NULL);
}

json_t *result_findings(const struct findings *findings)
{
    json_t *array = json_array();
    for (enum severity severity = SEVERITY_DRAIN; severity > SEVERITY_OFF; severity--)
        for (size_t i = 0; i < findings->count; i++)
            if (findings->items[i].severity == severity)
                json_array_append_new(array, encode_finding(&findings->items[i]));
    return array;
}

static json_t *encode_counters(const struct counters *counters)
{
    json_t *object = json_object();
    for (size_t i = 0; i < counters->count; i++) {
        const struct counter *counter = &counters->items[i];
        bool fits = counter->known && counter->value <= INT64_MAX;
        json_object_set_new(object, counter->name,
                            fits ? json_integer((json_int_t)counter->value) : json_null());
    }
    return object;
}

static json_t *encode_deltas(const struct accounts *accounts, bool whole)
{
    json_t *object = json_object();
    for (size_t i = 0; accounts && i < accounts->count; i++) {
        const struct account *account = &accounts->items[i];
        uint64_t delta = account->total - account->total_before;
        if (delta || (whole && account->compared && !account->blind))
            json_object_set_new(object, account->name, json_integer((json_int_t)delta));
    }
    return object;
}

static json_t *encode_far_end(const struct port_facts *port, const struct ledger_port *known,
                              bool whole)
{
    const struct far_end *far = &known->far;
    return json_pack("{so so si si so* so}", "name", json_text_or_null(far->name), "guid",
                     json_sprintf("0x%016" PRIx64, far->guid), "lid", far->lid, "port", far->port,
                     "counters", whole ? encode_counters(&port->far_counters) : NULL, "deltas",
                     encode_deltas(&known->far_accounts, whole));
}

static json_t *encode_rate(double rate)
{
    if (rate <= 0)
        return json_null();
    return rate == (double)(json_int_t)rate ? json_integer((json_int_t)rate) : json_real(rate);
}

static json_t *encode_port(const struct run *run, const struct port_facts *port, bool whole)
{
    const struct ledger_port *known = ledger_port(&run->ledger, port->id);
    json_t *object = json_pack(
        "{ss si sb ss so ss so}", "device", port->device, "port", port->number, "watched",
        !port->unwatched, "state", port->gone ? "GONE" : port_state_names[port->state], "rate_gbps",
        encode_rate(port->rate), "link_layer", link_layer_names[port->link_layer], "deltas",
        encode_deltas(known ? &known->near : NULL, whole));
    if (port->unwatched)
        json_object_set_new(object, "unwatched", json_string(port->unwatched));
    if (known && known->far.guid)
        json_object_set_new(object, "switch", encode_far_end(port, known, whole));
    if (!whole)
        return object;
    json_object_set_new(object, "id", json_string(port->id));
    json_object_set_new(object, "counters", encode_counters(&port->counters));
    if (port->pcie.width)
        json_object_set_new(
            object, "pcie",
            json_pack("{si sf}", "width", port->pcie.width, "speed_gts", port->pcie.speed));
    return object;
}

static json_t *encode_ports(const struct run *run, bool whole)
{
    json_t *array = json_array();
    for (size_t i = 0; i < run->look->count; i++)
        json_array_append_new(array, encode_port(run, &run->look->ports[i], whole));
    return array;
}

static json_t *encode_run(const struct run *run)
{
    char when[32];
    time_t now = clock_wall() / SECOND;
    strftime(when, sizeof(when), "%FT%TZ", gmtime_r(&now, &(struct tm){0}));
    json_t *object = json_pack(
        "{ss ss ss ss? ss ss so so sb sI}", "time", when, "event", event_names[run->event], "node",
        run->node, "job", run->job.id, "verdict", result_verdict(&run->findings), "job_action",
        run->stop_job ? "stop" : "run", "reason", json_text_or_null(run->reason), "outcome",
        json_text_or_null(outcome_names[run->outcome]), "dry_run", run->dry_run, "elapsed_ms",
        (json_int_t)(clock_now() - run->began));
    if (run->job.nodes)
        json_object_set_new(object, "nodes",
                            json_integer((json_int_t)hostlist_count(run->job.nodes)));
    if (run->job.user != NO_USER)
        json_object_set_new(object, "user", json_integer(run->job.user));
    if (run->ended.id[0])
        json_object_set_new(object, "job_ms", json_integer(run->ledger.now - run->ended.started));
    json_object_set_new(object, "findings", result_findings(&run->findings));
    json_object_set_new(object, "ports", encode_ports(run, false));
    json_object_update(object, run->details);
    return object;
}

static void log_line(const struct run *run, bool urgent, const char *line)
{
    char whole[2048];
    TEXT_FORMAT(whole, "%s%s%s%s: %s", run->dry_run ? "dry run: " : "", event_names[run->event],
                run->job.id ? " of job " : "", run->job.id ? run->job.id : "", line);
    if (run->live || run->scheduler.ops)
        log_to_syslog(urgent, whole);
    if (run->options->hook)
        log_warning("%s", whole);
}

static void log_result(const struct run *run)
{
    char line[2048];
    for (size_t i = 0; i < run->findings.count; i++) {
        const struct finding *finding = &run->findings.items[i];
        char message[2 * MESSAGE_SIZE];
        if (finding->severity < SEVERITY_WARN)
            continue;
        finding_message(finding, message, sizeof(message));
        TEXT_FORMAT(line, "%s (%s): %s. %s", severity_names[finding->severity],
                    blame_names[finding->blame], message, finding->advice);
        log_line(run, finding->severity == SEVERITY_DRAIN, text_trim(line));
    }
    bool drain = findings_drain(&run->findings);
    if (run->outcome && run->reason[0])
        TEXT_FORMAT(line, "%s %s: %s", run->node, outcome_names[run->outcome], run->reason);
    else if (!run_acts(run) && (drain || run->stop_job))
        TEXT_FORMAT(line, "would %s: %s", drain ? "drain" : "stop the job", run->reason);
    else
        return;
    log_line(run, run->outcome != OUTCOME_RESUMED, line);
}

/* A quiet `health`, or a second epilog, would only push older records out. */
static bool is_worth_keeping(const struct run *run)
{
    const struct finding *worst = findings_worst(&run->findings);
    return run->event == EVENT_PROLOG || run->ended.id[0] || run->outcome == OUTCOME_RESUMED ||
           (worst && worst->severity > SEVERITY_INFO);
}

json_t *result_publish(struct run *run)
{
    json_t *result = encode_run(run);
    struct error error;
    if (run->event != EVENT_CHECK) {
        log_result(run);
        if (is_worth_keeping(run) &&
            history_append(&run->store, result, run->scheduler.deadline, &error) < 0)
            log_error("%s", error.text);
    }
    if (run->options->json)
        json_object_set_new(result, "ports", encode_ports(run, true));
    if (run->scheduler.orders)
        json_object_set(result, "orders", run->scheduler.orders);
    return result;
}
