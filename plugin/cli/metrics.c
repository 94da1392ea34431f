#include "cli/metrics.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/record.h"
#include "cli/series.h"
#include "judge/counter_table.h"
#include "judge/filter.h"
#include "paths.h"
#include "store/ledger_file.h"

#define COUNTS_FILE "metrics.json"
#define LOCK_FILE "metrics.lock"
#define LEAST_TIME 500 /* ms, even if the hook has used up its own */

static const struct family families[] = {
    {"info", "The release that runs."},
    {"dry_run", "Whether the last hook was a dry run."},
    {"verdict", "The last hook's verdict."},
    {"drained", "Whether railcheck holds a drain of this node."},
    {"drain_withheld", "Whether a drain is due, but over max_drained or not delivered."},
    {"drains_total", "Drains of this node."},
    {"resumes_total", "Drains that health has lifted."},
    {"jobs_stopped_total", "Jobs that a prolog has requeued or ended."},
    {"findings_total", "Findings that were a warning or a drain."},
    {"port_up", "Whether a watched port is ACTIVE."},
    {"port_rate_bytes_per_second", "A watched port's rate."},
    {"port_events_total", "The rise of a port's counter, across resets and reboots."},
    {"last_job_events", "The rise of a port's counter during the last job that ended."},
    {"peers_unchecked", "Peers that the last peer check could not judge."},
    {"probes_total", "Probes of one peer on one rail."},
    {"hooks_total", "Hooks that have run."},
    {"hook_seconds_total", "Time spent in hooks."},
    {"last_hook_seconds", "The time that the last hook took."},
    {"last_success_timestamp_seconds", "When a hook last ran to its end and saved its state."},
};

static struct labels label(const char *name, const char *value)
{
    return labels_with(NO_LABELS, name, value);
}

/* A port that is gone may share its name with one that is present, but not its id. */
static struct labels label_port(const char *device, int number, const char *id)
{
    char digits[16];
    TEXT_FORMAT(digits, "%d", number);
    return labels_with(labels_with(label("device", device), "port", digits), "id", id);
}

static void count_hook(json_t *all, const struct run *run, const json_t *result)
{
    static const char *const verdicts[] = {"ok", "warn", "drain"};
    struct labels hook = label("hook", event_names[run->event]);
    double seconds = json_number_at(result, "elapsed_ms") / SECOND;
    json_object_del(all, "info");
    series_set(all, "info", label("version", RAILCHECK_VERSION), 1);
    series_set(all, "dry_run", NO_LABELS, run->dry_run);
    for (size_t i = 0; i < COUNT_OF(verdicts); i++)
        series_set(all, "verdict", label("verdict", verdicts[i]),
                   record_has(result, "verdict", verdicts[i]));
    for (enum cause cause = CAUSE_NONE + 1; cause_names[cause]; cause++)
        series_add(all, "drains_total", label("cause", cause_names[cause]),
                   run->outcome == OUTCOME_DRAINED && run->ledger.drain.cause == cause);
    series_add(all, "resumes_total", NO_LABELS, run->outcome == OUTCOME_RESUMED);
    series_add(all, "jobs_stopped_total", NO_LABELS, run->stop_job && run_acts(run));
    series_add(all, "hooks_total", hook, 1);
    series_add(all, "hook_seconds_total", hook, seconds);
    series_set(all, "last_hook_seconds", hook, seconds);
    msec now = clock_wall() / SECOND;
    series_set(all, "last_success_timestamp_seconds", hook, (double)now);
}

static void count_findings(json_t *all, const struct findings *findings)
{
    for (enum severity severity = SEVERITY_WARN; severity <= SEVERITY_DRAIN; severity++)
        for (enum blame blame = 0; blame_names[blame]; blame++) {
            double count = 0;
            for (size_t i = 0; i < findings->count; i++)
                count +=
                    findings->items[i].severity == severity && findings->items[i].blame == blame;
            struct labels labels = label("severity", severity_names[severity]);
            series_add(all, "findings_total", labels_with(labels, "blame", blame_names[blame]),
                       count);
        }
}

static void count_probes(json_t *all, const json_t *probes)
{
    static const char *const results[] = {"passed", "failed", "unchecked"};
    json_t *unchecked = json_object();
    size_t i;
    const json_t *probe;
    for (i = 0; i < COUNT_OF(results); i++)
        series_add(all, "probes_total", label("result", results[i]), 0);
    json_array_foreach (probes, i, probe) {
        series_add(all, "probes_total", label("result", json_text_at(probe, "result")), 1);
        if (record_has(probe, "result", "unchecked"))
            json_object_set_new(unchecked, json_text_at(probe, "peer"), json_true());
    }
    if (json_array_size(probes) > 0 || !json_object_get(all, "peers_unchecked"))
        series_set(all, "peers_unchecked", NO_LABELS, (double)json_object_size(unchecked));
    json_decref(unchecked);
}

static void note_ports(json_t *all, const struct look *look)
{
    json_object_del(all, "port_up");
    json_object_del(all, "port_rate_bytes_per_second");
    for (const struct port_facts *port = look->ports; port < look->ports + look->count; port++) {
        struct labels labels = label_port(port->device, port->number, port->id);
        if (port->unwatched || (port->state == PORT_UNKNOWN && !port->gone))
            continue;
        series_set(all, "port_up", labels, port_is_up(port));
        if (port_is_up(port) && port_rate(port) > 0)
            series_set(all, "port_rate_bytes_per_second", labels, port_rate(port) * 1e9 / 8);
    }
}

/* A counter that can drain has a series from 0, so that its first rise shows. */
static void note_accounts(json_t *all, const struct config *config, const struct ledger_port *port,
                          const struct accounts *accounts, bool of_job)
{
    struct labels end = labels_with(label_port(port->device, port->number, port->id), "end",
                                    accounts == &port->near ? "adapter" : "switch");
    for (size_t i = 0; i < accounts->count; i++) {
        const struct account *account = &accounts->items[i];
        const struct rule *rule = counter_rule(config, account->name);
        uint64_t rise = account->total - (of_job ? account->total_before : 0);
        if (rise || (!of_job && rule && rule->action == SEVERITY_DRAIN))
            series_set(all, of_job ? "last_job_events" : "port_events_total",
                       labels_with(end, "counter", account->name), (double)rise);
    }
}

static void note_counters(json_t *all, const struct config *config, const struct ledger *ledger,
                          bool of_job)
{
    json_object_del(all, of_job ? "last_job_events" : "port_events_total");
    for (size_t i = 0; i < ledger->port_count; i++) {
        const struct ledger_port *port = &ledger->ports[i];
        note_accounts(all, config, port, &port->near, of_job);
        note_accounts(all, config, port, &port->far_accounts, of_job);
    }
}

/* From the disk, as a hook that overtook us has a later ledger, and no counter may fall. */
static void note_ledger(json_t *all, const struct run *run)
{
    struct ledger ledger = {0};
    if (ledger_load(&run->store, &ledger, NULL) < 0)
        return;
    const struct drain *drain = &ledger.drain;
    for (enum cause cause = CAUSE_NONE + 1; cause_names[cause]; cause++)
        series_set(all, "drained", label("cause", cause_names[cause]),
                   drain->cause == cause && drain->delivered);
    series_set(all, "drain_withheld", NO_LABELS, drain->cause && !drain->delivered);
    note_counters(all, &run->config, &ledger, false);
    ledger_clear(&ledger);
}

static int publish(const struct run *run, json_t *all, struct error *error)
{
    size_t length;
    if (store_write(&run->store, COUNTS_FILE, all, error) < 0)
        return -1;
    char *text = series_format(all, families, COUNT_OF(families), &length);
    int status = text ? file_replace(AT_FDCWD, run->config.metrics_file, text, length, 0644) : -1;
    if (status < 0)
        error_set(error, "cannot write %s: %m", run->config.metrics_file);
    free(text);
    return status;
}

/* The lock lasts until the process ends. It is not the ledger's, which no slow disk may hold. */
static int update(const struct run *run, const json_t *result, struct error *error)
{
    int lock = openat(run->store.dir, LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return error_set(error, "cannot lock %s/" LOCK_FILE ": %m", run->store.path);
    json_t *all = store_read(&run->store, COUNTS_FILE, error);
    /* Prometheus takes counts that begin again in its stride. */
    if (!all && errno != ENOENT && errno != EBADMSG && errno != ENOTSUP)
        return -1;
    all = all ? all : json_object();
    count_hook(all, run, result);
    count_findings(all, &run->findings);
    count_probes(all, json_object_get(result, "peers"));
    note_ports(all, run->look);
    note_ledger(all, run);
    if (run->ended.id[0])
        note_counters(all, &run->config, &run->ledger, true);
    int status = publish(run, all, error);
    json_decref(all);
    return status;
}

/* In a child, as the file may lie on a file system behind the broken link. */
void metrics_write(struct run *run, const json_t *result)
{
    if (!run->store.writable)
        return;
    struct error *error = watchdog_share(sizeof(*error));
    pid_t child = error ? fork() : -1;
    if (child == 0) {
        child_detach_streams();
        _exit(update(run, result, error) < 0);
    }
    msec deadline = MAX(run->scheduler.deadline, clock_now() + LEAST_TIME);
    int status = child < 0 ? -1 : child_wait(child, NULL, deadline);
    if (child < 0) {
        log_error("metrics: cannot start a process: %m");
    } else if (status < 0) {
        child_kill(child);
        log_error("metrics: %s was not written in time", run->config.metrics_file);
    } else if (status != 0) {
        log_error("metrics: %s", *error->text ? error->text : "the writing process died");
    }
    watchdog_unshare(error, sizeof(*error));
}
