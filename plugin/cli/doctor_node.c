/* doctor's checks of the node itself: its ports, its state folder and its limits. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/doctor.h"
#include "flow/look.h"
#include "flow/state.h"
#include "judge/filter.h"
#include "probe/responder.h"
#include "store/ledger_file.h"

#define PROBE_MEMLOCK \
    ((uint64_t)1 << 20) /* its scratch memory and its queues, with room to spare */

struct watched {
    size_t count;
    double slowest;
};

static struct watched count_watched(const struct look *look)
{
    struct watched watched = {0};
    for (const struct port_facts *port = look->ports; port < look->ports + look->count; port++) {
        watched.count += !port->unwatched;
        if (!port->unwatched && port_is_up(port) &&
            (watched.slowest == 0 || port_rate(port) < watched.slowest))
            watched.slowest = port_rate(port);
    }
    return watched;
}

static void say_of_mads(struct doctor *doctor, const struct port_facts *port)
{
    const char *why = port->far_unchecked;
    bool offered = !text_starts(why, NOT_OFFERED);
    doctor_say(doctor, offered ? GRADE_FAIL : GRADE_SKIP, "mads",
               "%s/%d cannot read its switch port: %s", port->device, port->number, why);
    if (strstr(why, "ib_umad"))
        doctor_fix(doctor, "modprobe ib_umad && echo ib_umad > /etc/modules-load.d/ib_umad.conf");
    else if (offered)
        doctor_fix(doctor,
                   "see whether 'smpquery -C %s -P %d -D nodeinfo 0,%d' works; if keys "
                   "protect the switches, set switch_counters = no",
                   port->device, port->number, port->number);
}

static void check_mads(struct doctor *doctor)
{
    const struct look *look = doctor->run->look;
    size_t answered = 0;
    size_t refused = 0;
    for (const struct port_facts *port = look->ports; port < look->ports + look->count; port++) {
        answered += port->far_counters.count > 0;
        refused += *port->far_unchecked != '\0';
        if (*port->far_unchecked)
            say_of_mads(doctor, port);
    }
    if (answered)
        doctor_say(doctor, GRADE_OK, "mads", "read the counters of %zu switch port%s", answered,
                   answered == 1 ? "" : "s");
    else if (!refused)
        doctor_say(doctor, GRADE_SKIP, "mads", "%s",
                   doctor->run->config.switch_counters ? "no live InfiniBand port is up"
                                                       : "switch_counters is off");
}

void doctor_check_ports(struct doctor *doctor)
{
    struct run *run = doctor->run;
    ledger_load(&run->store, &run->ledger, NULL);
    state_set_clock(run, &run->ledger);
    /* A switch that the hooks leave alone after a refusal may have been mended since. */
    for (size_t i = 0; i < run->ledger.port_count; i++)
        run->ledger.ports[i].far.refused = 0;
    run->deadline = clock_now() + run->config.timeout;
    look_at_ports(run);
    size_t watched = count_watched(run->look).count;
    if (watched) {
        doctor_say(doctor, GRADE_OK, "ports", "%zu of %zu watched", watched, run->look->count);
        check_mads(doctor);
    } else if (run->look->count) {
        doctor_say(doctor, GRADE_FAIL, "ports", "none of %zu is watched", run->look->count);
        doctor_fix(doctor, "'railcheck check' says why; bring one up, or set ports = %s",
                   run->look->ports[0].device);
    } else {
        doctor_say(doctor, GRADE_WARN, "ports", "found no RDMA port");
        doctor_fix(doctor, "if this node has an adapter, load its driver, as in: modprobe mlx5_ib");
    }
}

/* Of the folder, or of the one in which the first hook will make it. */
static int examine_folder(const char *path, struct statfs *system)
{
    char copy[PATH_MAX];
    TEXT_COPY(copy, path);
    if (access(path, F_OK) < 0 && errno == ENOENT)
        path = dirname(copy);
    if (statfs(path, system) < 0 || (geteuid() == 0 && access(path, W_OK) < 0))
        return -1;
    errno = ENOSPC;
    return system->f_blocks > 0 && system->f_bfree == 0 ? -1 : 0;
}

static void check_lasting(struct doctor *doctor, const char *path, const struct statfs *system)
{
    const struct config *config = &doctor->run->config;
    struct watched watched = count_watched(doctor->run->look);
    bool in_memory = system->f_type == TMPFS_MAGIC || system->f_type == RAMFS_MAGIC;
    if (!in_memory && system->f_type != OVERLAYFS_SUPER_MAGIC) {
        doctor_say(doctor, GRADE_OK, "state", "%s", path);
    } else if (watched.count == 0 || (config->min_ports && config->min_rate > 0)) {
        doctor_say(doctor, GRADE_OK, "state", "%s, which need not outlast a boot", path);
    } else {
        doctor_say(doctor, in_memory && !config->min_ports ? GRADE_FAIL : GRADE_WARN, "state",
                   "%s %s a boot, so a port that boots %s would pass for normal", path,
                   in_memory ? "does not outlast" : "is on an overlay, and may not outlast",
                   config->min_ports ? "slow" : "down");
        doctor_fix(doctor, "if this node is healthy now, set min_ports = %zu and min_rate = %g",
                   watched.count, watched.slowest);
    }
}

static void check_state_folder(struct doctor *doctor, const char *path)
{
    struct store store;
    struct error error;
    struct statfs system;
    if (store_open(&store, path, false, &error) < 0) {
        doctor_refusal(doctor, "state", &error, "set state_dir to a folder on a local disk");
    } else if (examine_folder(path, &system) < 0) {
        doctor_say(doctor, GRADE_FAIL, "state", "cannot write in %s: %s", path, strerror(errno));
        doctor_fix(doctor, "mkdir -p %s, on a local disk that has room", path);
    } else if (system.f_type == NFS_SUPER_MAGIC) {
        doctor_say(doctor, GRADE_WARN, "state", "%s is on NFS, which a broken link can cut", path);
        doctor_fix(doctor, "set state_dir to a folder on a local disk, or in memory");
    } else {
        check_lasting(doctor, path, &system);
    }
    store_close(&store);
}

static void check_metrics_folder(struct doctor *doctor, const char *file)
{
    char copy[VALUE_SIZE];
    TEXT_COPY(copy, file);
    const char *folder = dirname(copy);
    if (access(folder, geteuid() == 0 ? W_OK : F_OK) == 0) {
        doctor_say(doctor, GRADE_OK, "metrics", "%s", file);
        return;
    }
    doctor_say(doctor, GRADE_FAIL, "metrics", "cannot write in %s: %s", folder, strerror(errno));
    doctor_fix(doctor, "mkdir -p %s", folder);
}

void doctor_check_state(struct doctor *doctor)
{
    const struct run *run = doctor->run;
    if (*run->store.path)
        check_state_folder(doctor, run->store.path);
    if (*run->config.metrics_file)
        check_metrics_folder(doctor, run->config.metrics_file);
    if (run_is_paused(run)) {
        doctor_say(doctor, GRADE_WARN, "pause", "nothing is judged for another %s",
                   format_elapsed(run->ledger.paused_until - run->ledger.now).text);
        doctor_fix(doctor, "railcheck pause 0");
    }
}

/* The soft limit in bytes. UINT64_MAX if there is none, or no such process. */
static uint64_t memlock_of(const char *pid)
{
    static const char heading[] = "Max locked memory";
    char path[64];
    char number[32] = "";
    uint64_t limit;
    TEXT_FORMAT(path, "/proc/%s/limits", pid);
    char *text = file_load(AT_FDCWD, path, 1 << 16, NULL);
    const char *row = text ? strstr(text, heading) : NULL;
    if (row)
        text_next_word(&(const char *){row + strlen(heading)}, number, sizeof(number));
    free(text);
    return parse_count(number, &limit) == 0 ? limit : UINT64_MAX;
}

/* Returns whether the process is a scheduler's daemon with a limit. */
static bool check_daemon(struct doctor *doctor, int proc, const char *pid)
{
    char path[64];
    char name[32];
    struct stat status;
    TEXT_FORMAT(path, "%s/comm", pid);
    if (file_read_value(proc, path, name, sizeof(name)) <= 0 ||
        !text_lists("slurmd pbs_mom", name) || fstatat(proc, pid, &status, 0) < 0 ||
        status.st_uid != 0 || memlock_of(pid) == UINT64_MAX)
        return false;
    bool slurm = strcmp(name, "slurmd") == 0;
    doctor_say(doctor, GRADE_WARN, "memlock", "%s, and so each job, may lock only %s for RDMA",
               name, format_size(memlock_of(pid)).text);
    doctor_fix(doctor,
               "systemctl edit %s, add LimitMEMLOCK=infinity under [Service], and restart it",
               slurm ? "slurmd" : "pbs");
    return true;
}

void doctor_check_memlock(struct doctor *doctor)
{
    const struct run *run = doctor->run;
    char responder[16];
    TEXT_FORMAT(responder, "%d", run->live ? (int)responder_status(&run->config).pid : 0);
    uint64_t limit = memlock_of(responder);
    bool limited = limit < PROBE_MEMLOCK * run->config.max_peers * count_watched(run->look).count;
    if (limited) {
        doctor_say(doctor, GRADE_FAIL, "memlock",
                   "the responder may lock only %s, and was not allowed to raise that",
                   format_size(limit).text);
        doctor_fix(doctor, "give the service or container that starts it LimitMEMLOCK=infinity, "
                           "and restart that");
    }
    bool found = false;
    DIR *proc = run->scheduler.ops ? file_list(AT_FDCWD, "/proc") : NULL;
    for (const char *pid; proc && !found && (pid = file_next_name(proc));)
        found = check_daemon(doctor, dirfd(proc), pid);
    if (proc)
        closedir(proc);
    if (!limited && !found)
        doctor_say(doctor, GRADE_OK, "memlock", "no limit is in the way");
}
