#include "flow/run.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "flow/state.h"
#include "paths.h"
#include "store/ledger_file.h"

#define NODE_FILE_MAX (16 << 20)
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
#define USUAL_PATH RAILCHECK_SLURM_PREFIX "/bin:/usr/bin:/usr/local/bin:/opt/slurm/bin:/opt/pbs/bin"

const char *const event_names[] = {"check", "prolog", "epilog", "health", "admin", NULL};
const char *const outcome_names[] = {
    "", "drained", "still drained", "left to the admin", "capped", "undelivered", "resumed", NULL,
};

/* Names become file names and arguments of the scheduler's commands. */
static int check_name(const char *what, const char *name, const char *allowed, size_t size,
                      struct error *error)
{
    if (*name && *name != '-' && strlen(name) < size && !name[strspn(name, allowed)])
        return 0;
    return error_set(error, "bad %s '%.64s': expected 1 to %zu letters, digits and . _ -", what,
                     name, size - 1);
}

static int read_user(const char *text, uid_t *user, struct error *error)
{
    uint64_t number;
    const struct passwd *entry;
    if (parse_count(text, &number) == 0 && number < NO_USER)
        *user = (uid_t)number;
    else if ((entry = getpwnam(text)))
        *user = entry->pw_uid;
    else
        return error_set(error, "bad --user '%.64s': no such user", text);
    return 0;
}

static int read_nodes(const char *text, struct job *job, struct error *error)
{
    char *loaded = NULL;
    if (*text == '@' && !(loaded = file_load(AT_FDCWD, text + 1, NODE_FILE_MAX, NULL)))
        return error_set(error, "cannot read the node list %s: %m", text + 1);
    job->nodes = hostlist_parse(loaded ? loaded : text, error);
    free(loaded);
    return job->nodes ? 0 : -1;
}

static int read_job(const struct options *options, struct job *job, struct error *error)
{
    uint64_t restarts = 0;
    if (options->restarts && parse_count(options->restarts, &restarts) < 0)
        return error_set(error, "bad --restarts '%.64s': expected a number", options->restarts);
    *job = (struct job){
        .id = options->job,
        .user = NO_USER,
        .restarts = (unsigned)MIN(restarts, 1000000),
        .failed = options->exit_status && strcmp(options->exit_status, "0") != 0,
    };
    if (job->id && check_name("job id", job->id, NAME_CHARACTERS "[]@+", JOB_ID_SIZE, error) < 0)
        return -1;
    if (options->user && read_user(options->user, &job->user, error) < 0)
        return -1;
    return options->nodes ? read_nodes(options->nodes, job, error) : 0;
}

static int read_config(struct run *run, struct error *error)
{
    const char *given = run->options->config;
    config_defaults(&run->config);
    if (config_load(&run->config, given ? given : RAILCHECK_CONFIG, run->node, error) == 0)
        return 0;
    return !given && errno == ENOENT ? 0 : -1;
}

static const char *given_node(const struct options *options)
{
    return options->node ? options->node : getenv("SLURMD_NODENAME");
}

static int name_node(struct run *run, struct error *error)
{
    const char *given = given_node(run->options);
    if (given) {
        TEXT_COPY(run->node, given);
        return check_name("node name", given, NAME_CHARACTERS, HOST_SIZE, error);
    }
    if (gethostname(run->node, sizeof(run->node) - 1) < 0)
        return error_set(error, "cannot get the host name: %m");
    run->node[strcspn(text_clean(run->node), ".")] = '\0';
    return 0;
}

static void open_store(struct run *run)
{
    const struct options *options = run->options;
    struct error error;
    if (!run->live && !options->state_dir)
        return;
    const char *path = options->state_dir ? options->state_dir : run->config.state_dir;
    if (store_open(&run->store, path, run->event != EVENT_CHECK, &error) < 0)
        state_report_trouble(run, &error);
    run->watchdog.dir = run->store.dir;
    /* Even `check` marks a worker that it leaves behind, or each run would leave another. */
    run->watchdog.record = run->store.dir >= 0;
}

/* An admin's shell knows neither the scheduler nor its name for the node. The last hook did. */
static int recall_last_hook(struct run *run, struct error *error)
{
    struct ledger *ledger = &run->ledger;
    bool named = given_node(run->options);
    if ((named && run->scheduler_kind) || ledger_load(&run->store, ledger, NULL) < 0)
        return 0;
    if (!run->scheduler_kind)
        run->scheduler_kind = ledger->scheduler;
    if (named || !ledger->node[0] || strcmp(ledger->node, run->node) == 0)
        return 0;
    TEXT_COPY(run->node, ledger->node);
    return read_config(run, error);
}

static int choose_scheduler(struct run *run, struct error *error)
{
    const char *given = run->options->scheduler;
    int kind = given ? text_index(scheduler_names, given) : (int)run->config.scheduler;
    if (kind < 0)
        return error_set(error, "bad --scheduler '%.64s': expected slurm, pbs or none", given);
    if (!given && !run->live)
        kind = SCHEDULER_NONE;
    if (kind == SCHEDULER_AUTO && getenv("SLURMD_NODENAME"))
        kind = SCHEDULER_SLURM;
    run->scheduler_kind = kind;
    return 0;
}

static void connect_scheduler(struct run *run)
{
    static const struct scheduler_ops *const by_kind[] = {
        [SCHEDULER_SLURM] = &slurm_ops,
        [SCHEDULER_PBS] = &pbs_ops,
    };
    const char *path = getenv("PATH");
    if (run->config.scheduler_path[0])
        TEXT_COPY(run->scheduler_path, run->config.scheduler_path);
    else
        TEXT_FORMAT(run->scheduler_path, "%.1500s:" USUAL_PATH, path ? path : "");
    if (run->scheduler_kind == SCHEDULER_AUTO)
        run->scheduler_kind = SCHEDULER_NONE;
    if (run->scheduler_kind == SCHEDULER_SLURM)
        slurm_describe_job(&run->job);
    run->scheduler = (struct scheduler){
        .ops = by_kind[run->scheduler_kind],
        .node = run->node,
        .path = run->scheduler_path,
        .deadline = run->began + run->config.timeout,
        .orders = run->options->hook && !run->dry_run && run->scheduler_kind == SCHEDULER_PBS
                      ? json_object()
                      : NULL,
    };
}

static int prepare(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    const char *sysfs = run->live ? "/sys" : options->sysfs;
    if (name_node(run, error) < 0 || read_job(options, &run->job, error) < 0 ||
        read_config(run, error) < 0 || choose_scheduler(run, error) < 0)
        return -1;
    if ((run->sys = file_open_dir(AT_FDCWD, sysfs)) < 0)
        return error_set(error, "cannot open %s: %m", sysfs);
    if (!(run->look = watchdog_share(sizeof(*run->look))) || !(run->details = json_object()))
        return error_set(error, "cannot start: %m");
    open_store(run);
    if (recall_last_hook(run, error) < 0)
        return -1;
    run->dry_run = options->dry_run || run->config.dry_run || run->event == EVENT_CHECK;
    run->deadline = run->began + run->config.timeout * 3 / 5;
    connect_scheduler(run);
    return 0;
}

struct run *run_create(enum event event, const struct options *options, struct error *error)
{
    struct run *run = calloc(1, sizeof(*run));
    if (!run) {
        error_set(error, "cannot start: %m");
        return NULL;
    }
    run->event = event;
    run->options = options;
    run->live = !options->sysfs;
    run->began = clock_now();
    run->store = (struct store){.path = "", .dir = -1, .lock = -1};
    run->sys = run->watchdog.dir = -1;
    if (prepare(run, error) == 0)
        return run;
    run_destroy(run);
    return NULL;
}

void run_destroy(struct run *run)
{
    if (!run)
        return;
    json_decref(run->details);
    json_decref(run->scheduler.orders);
    watchdog_unshare(run->look, sizeof(*run->look));
    ledger_clear(&run->ledger);
    store_close(&run->store);
    hostlist_destroy(run->job.nodes);
    file_close(run->sys);
    free(run);
}

bool run_acts(const struct run *run)
{
    return run->scheduler.ops && !run->dry_run;
}

bool run_is_paused(const struct run *run)
{
    return run->ledger.now < run->ledger.paused_until;
}

void run_allow_wait(struct run *run, msec duration)
{
    run->deadline += duration;
    run->scheduler.deadline += duration;
    log_wait(clock_left(run->scheduler.deadline));
}

bool run_work(struct run *run, enum work_kind kind, const char *what, void (*work)(void *argument),
              void *argument)
{
    static const char *const why[] = {
        [WORK_FAILED] = "its worker process failed",
        [WORK_LATE] = "there was no time left",
        [WORK_BLOCKED] = "a driver call has not returned",
    };
    enum work_result result = watchdog_run(&run->watchdog, kind, work, argument, run->deadline);
    if (result != WORK_DONE)
        findings_unchecked(&run->findings, NULL, what, why[result]);
    return result == WORK_DONE;
}
