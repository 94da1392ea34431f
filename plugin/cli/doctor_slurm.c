/* doctor's checks of Slurm: what slurmctld has in force, and what this node's slurmd loads. */
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/doctor.h"
#include "observe/plugstack.h"
#include "paths.h"

#define SCRIPT_MAX (1 << 20)
#define SCRIPTS_MAX 32
#define RESTART "in slurm.conf, and restart slurmctld and slurmd"

struct value {
    char text[1024];
};

/* From `scontrol show config`, whose lines are "Key = value". "" if it is not set. */
static struct value setting(const char *shown, const char *key)
{
    struct value value = {""};
    char start[64];
    TEXT_FORMAT(start, "\n%s ", key);
    const char *line = strstr(shown, start);
    const char *text = line ? strstr(line, "= ") : NULL;
    if (text && !text_starts(text, "= (null)"))
        TEXT_FORMAT(value.text, "%.*s", (int)strcspn(text + 2, "\n"), text + 2);
    return value;
}

static char *scontrol(const char *path, const char *verb, const char *noun, struct error *error)
{
    return child_run(path, (const char *[]){"scontrol", verb, noun, NULL},
                     clock_now() + DOCTOR_PATIENCE, error);
}

/* Of this node's Slurm, which may be older than the controller's: 0xYYMM, or -1. */
static int own_release(const char *path, struct error *error)
{
    char *said = scontrol(path, "--version", NULL, error);
    if (!said)
        return -1;
    char *end;
    long year = strtol(said + strcspn(said, "0123456789"), &end, 10);
    long month = *end == '.' ? strtol(end + 1, NULL, 10) : 0;
    free(said);
    return month ? (int)((year & 0xff) << 8 | (month & 0xff))
                 : error_set(error, "scontrol names no release");
}

/* Slurm gives its hooks no PATH, so the admin's must not be what finds scontrol. */
static void check_hooks_path(struct doctor *doctor)
{
    const struct run *run = doctor->run;
    const char *own = getenv("PATH");
    struct error error;
    if (*run->config.scheduler_path || !own || !text_starts(run->scheduler_path, own) ||
        own_release(run->scheduler_path + strlen(own) + 1, &error) >= 0)
        return;
    doctor_say(doctor, GRADE_FAIL, "scheduler",
               "a hook, which lacks your PATH, could not drain: %s", error.text);
    doctor_fix(doctor, "set scheduler_path to what 'dirname $(command -v scontrol)' prints");
}

/* In the order in which Slurm looks, but for the controller's path in place of the built-in one. */
static void find_plugstack(const char *shown, char path[PATH_MAX])
{
    struct value named = setting(shown, "PlugStackConfig");
    struct value controllers = setting(shown, "SLURM_CONF");
    const char *places[] = {getenv("SLURM_CONF"), controllers.text, "/run/slurm/conf/slurm.conf"};
    const char *conf = "/etc/slurm/slurm.conf";
    for (size_t i = COUNT_OF(places); i-- > 0;)
        if (places[i] && access(places[i], F_OK) == 0)
            conf = places[i];
    const char *slash = *named.text == '/' ? NULL : strrchr(conf, '/');
    text_format(path, PATH_MAX, "%.*s%s", slash ? (int)(slash - conf) + 1 : 0, conf,
                *named.text ? named.text : "plugstack.conf");
}

static void check_arguments(struct doctor *doctor, const struct plugstack_entry *entry)
{
    const char *rest = entry->arguments;
    for (char word[1024]; text_next_word(&rest, word, sizeof(word));) {
        char *value = word;
        strsep(&value, "=");
        if (value && *value && text_lists("program config state_dir sysfs", word)) {
            doctor_hook_setting(doctor, "plugstack", entry->file, word, value);
        } else {
            doctor_say(doctor, GRADE_FAIL, "plugstack",
                       "the plugin runs nothing, as it does not take '%s%s%s'", word,
                       value ? "=" : "", value ? value : "");
            doctor_fix(doctor,
                       "in %s, use only program=, config=, state_dir= and sysfs=", entry->file);
        }
    }
}

static void check_plugin(struct doctor *doctor, const struct plugstack_entry *entry)
{
    struct error error;
    int built = plugstack_release_of(entry->plugin, &error);
    int running = built < 0 ? -1 : own_release(doctor->run->scheduler_path, &error);
    if (built < 0) {
        doctor_say(doctor, GRADE_FAIL, "plugin", "%s", error.text);
        doctor_fix(doctor, "install railcheck-slurm, and name " RAILCHECK_PLUGIN " in %s",
                   entry->file);
    } else if (running < 0) {
        doctor_say(doctor, GRADE_WARN, "plugin", "its release is unchecked: %s", error.text);
    } else if (built != running) {
        doctor_say(doctor, GRADE_FAIL, "plugin",
                   "%s was built for Slurm %d.%02d, and %d.%02d will not load it", entry->plugin,
                   built >> 8, built & 0xff, running >> 8, running & 0xff);
        doctor_fix(doctor,
                   "rebuild it with the headers of Slurm %d.%02d: make install SLURM_PREFIX=DIR, "
                   "or make deb or make rpm",
                   running >> 8, running & 0xff);
    } else {
        doctor_say(doctor, GRADE_OK, "plugin", "%s, for Slurm %d.%02d", entry->plugin, built >> 8,
                   built & 0xff);
    }
}

static void check_entry(struct doctor *doctor, const struct plugstack_entry *entry)
{
    doctor_say(doctor, entry->required ? GRADE_FAIL : GRADE_OK, "plugstack", "%s %s", entry->file,
               entry->required ? "requires railcheck, which would stop the next Slurm release"
                               : "loads railcheck");
    if (entry->required)
        doctor_fix(doctor, "change 'required' to 'optional' in %s", entry->file);
    check_arguments(doctor, entry);
    check_plugin(doctor, entry);
}

static bool any_file_names_us(const char *pattern)
{
    glob_t files = {0};
    bool found = false;
    glob(pattern, 0, NULL, &files);
    for (size_t i = 0; !found && i < files.gl_pathc; i++) {
        char *text = file_load(AT_FDCWD, files.gl_pathv[i], SCRIPT_MAX, NULL);
        found = text && strstr(text, "railcheck");
        free(text);
    }
    globfree(&files);
    return found;
}

/* One of our scripts, or a site's that calls it. Later releases list several, as Prolog[0]. */
static bool script_runs_us(const char *shown, const char *key)
{
    bool found = any_file_names_us(setting(shown, key).text);
    for (int i = 0; !found && i < SCRIPTS_MAX; i++) {
        char numbered[32];
        TEXT_FORMAT(numbered, "%s[%d]", key, i);
        found = any_file_names_us(setting(shown, numbered).text);
    }
    return found;
}

static void check_flags(struct doctor *doctor, const char *flags, bool scripts)
{
    bool alloc = text_lists(flags, "Alloc");
    bool defer = text_lists(flags, "DeferBatch");
    if (text_lists(flags, "RunInJob") && !scripts) {
        doctor_say(doctor, GRADE_FAIL, "prologflags",
                   "under RunInJob, Slurm calls no plugin's prolog");
        doctor_fix(doctor,
                   "take RunInJob out, or set Prolog=" RAILCHECK_DATADIR "/slurm-prolog.sh and "
                   "Epilog=" RAILCHECK_DATADIR "/slurm-epilog.sh, " RESTART);
    }
    if (!alloc || !defer) {
        doctor_say(doctor, GRADE_FAIL, "prologflags", "without %s, a job starts before %s",
                   alloc ? "DeferBatch" : "Alloc",
                   alloc ? "its other nodes have passed" : "its nodes are checked");
        doctor_fix(doctor, "set PrologFlags=%s%s%s%s " RESTART, flags, *flags ? "," : "",
                   alloc ? "" : "Alloc",
                   defer   ? ""
                   : alloc ? "DeferBatch"
                           : ",DeferBatch");
    } else if (scripts || !text_lists(flags, "RunInJob")) {
        doctor_say(doctor, GRADE_OK, "prologflags", "%s", flags);
    }
}

/* Slurm takes its own timeout for a failed prolog, and drains the node. */
static void check_timeouts(struct doctor *doctor, const char *shown)
{
    static const char *const keys[] = {"PrologEpilogTimeout", "PrologTimeout", "EpilogTimeout"};
    const struct config *config = &doctor->run->config;
    long needed = (config->timeout + config->grace + config->hang_timeout) / SECOND + 5;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        long limit = strtol(setting(shown, keys[i]).text, NULL, 10);
        if (limit <= 0 || limit >= needed)
            continue;
        doctor_say(doctor, GRADE_FAIL, "timeout", "%s is %ld s, and a hook may take %ld s", keys[i],
                   limit, needed);
        doctor_fix(doctor, "set %s=%ld or more " RESTART, keys[i], needed);
    }
}

static void check_health(struct doctor *doctor, const char *shown)
{
    if (access("/etc/systemd/system/timers.target.wants/railcheck-health.timer", F_OK) == 0) {
        doctor_say(doctor, GRADE_OK, "health", "railcheck-health.timer runs it");
    } else if (script_runs_us(shown, "HealthCheckProgram") &&
               strtol(setting(shown, "HealthCheckInterval").text, NULL, 10) > 0) {
        doctor_say(doctor, GRADE_OK, "health", "HealthCheckProgram runs it");
    } else {
        doctor_say(
            doctor, GRADE_WARN, "health",
            "nothing seems to run 'railcheck health', which resumes a node that is well again");
        doctor_fix(doctor, "systemctl enable --now railcheck-health.timer");
    }
}

static void check_settings(struct doctor *doctor, const char *shown)
{
    char path[PATH_MAX];
    struct plugstack_entry entry;
    find_plugstack(shown, path);
    bool plugged = plugstack_find(path, setting(shown, "PluginDir").text, &entry);
    bool scripts = script_runs_us(shown, "Prolog") && script_runs_us(shown, "Epilog");
    doctor->hooked = plugged || scripts;
    if (plugged) {
        check_entry(doctor, &entry);
    } else if (scripts) {
        doctor_say(doctor, GRADE_OK, "plugstack", "Prolog and Epilog run railcheck in its place");
    } else {
        doctor_say(doctor, GRADE_FAIL, "plugstack", "%s does not load railcheck", path);
        doctor_fix(doctor, "echo 'optional " RAILCHECK_PLUGIN "' >> %s && systemctl restart slurmd",
                   path);
    }
    check_flags(doctor, setting(shown, "PrologFlags").text, scripts);
    check_timeouts(doctor, shown);
    check_health(doctor, shown);
}

bool doctor_check_slurm(struct doctor *doctor)
{
    struct run *run = doctor->run;
    struct error error;
    char *shown = scontrol(run->scheduler_path, "show", "config", &error);
    if (!shown && text_starts(error.text, "cannot find scontrol"))
        return false;
    if (!shown) {
        doctor_say(doctor, GRADE_FAIL, "scheduler", "%s", error.text);
        doctor_fix(doctor, "get 'scontrol show config' to work on this node");
        run->scheduler.ops = NULL;
        return true;
    }
    run->scheduler.ops = &slurm_ops;
    doctor_say(doctor, GRADE_OK, "scheduler", "Slurm %s", setting(shown, "SLURM_VERSION").text);
    check_hooks_path(doctor);
    check_settings(doctor, shown);
    free(shown);
    return true;
}
