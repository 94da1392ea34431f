/* doctor's checks of PBS: the copy of the hook that this node has been sent. */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/doctor.h"

#define TEXT_MAX (1 << 20)
#define DEFAULT_ALARM 30 /* seconds, of a hook and of $prologalarm */
#define ALARM_SLACK 15
#define INSTALL "on the PBS server: railcheck-pbs-hook install"
#define SET "on the PBS server: qmgr -c 'set hook railcheck "

/* A file of lines "key=value", or "$key value", as an object. NULL if it cannot be read. */
static json_t *read_pairs(const char *folder, const char *name)
{
    char path[PATH_MAX];
    TEXT_FORMAT(path, "%s%s", folder, name);
    char *text = file_load(AT_FDCWD, path, TEXT_MAX, NULL);
    json_t *pairs = text ? json_object() : NULL;
    for (char *rest = text; rest;) {
        char *value = text_trim(text_clean(text_trim(strsep(&rest, "\n"))));
        char *key = strsep(&value, *value == '$' ? " " : "=");
        if (value && *key != '#')
            json_object_set_new(pairs, text_trim(key), json_string(text_trim(value)));
    }
    free(text);
    return pairs;
}

static long seconds_at(const json_t *pairs, const char *key)
{
    return json_object_get(pairs, key) ? strtol(json_text_at(pairs, key), NULL, 10) : DEFAULT_ALARM;
}

/* A hook that outlasts its alarm rejects the job. It runs the site's epilogue too. */
static void check_alarm(struct doctor *doctor, const char *folder, const json_t *hook)
{
    const struct config *config = &doctor->run->config;
    char epilogue[PATH_MAX];
    long needed = (config->timeout + config->grace + config->hang_timeout) / SECOND + ALARM_SLACK;
    TEXT_FORMAT(epilogue, "%s/epilogue", folder);
    json_t *mom = read_pairs(folder, "/config");
    needed += access(epilogue, F_OK) == 0 ? MIN(seconds_at(mom, "$prologalarm"), INT_MAX) : 0;
    json_decref(mom);
    long alarm = seconds_at(hook, "alarm");
    doctor_say(doctor, alarm < needed ? GRADE_FAIL : GRADE_OK, "alarm",
               "it is %ld s, and the hook may take %ld s", alarm, needed);
    if (alarm < needed)
        doctor_fix(doctor, SET "alarm=%ld'", MAX(needed, 300));
}

static void check_attributes(struct doctor *doctor, const json_t *hook, bool has_script)
{
    static const char *const events[] = {"execjob_begin", "execjob_epilogue", "exechost_periodic",
                                         "exechost_startup"};
    const char *lacking = has_script ? NULL : "script";
    for (size_t i = 0; !lacking && i < COUNT_OF(events); i++)
        if (!text_lists(json_text_at(hook, "event"), events[i]))
            lacking = events[i];
    if (lacking) {
        doctor_say(doctor, GRADE_FAIL, "hook", "the hook railcheck has no %s", lacking);
        doctor_fix(doctor, INSTALL);
    } else if (text_lists("false", json_text_at(hook, "enabled"))) {
        doctor_say(doctor, GRADE_FAIL, "hook", "the hook railcheck is disabled");
        doctor_fix(doctor, SET "enabled=true'");
    } else if (text_lists(json_text_at(hook, "fail_action"), "offline_vnodes")) {
        doctor_say(doctor, GRADE_FAIL, "hook",
                   "a failure of the hook would take this node offline");
        doctor_fix(doctor, SET "fail_action=none'");
    } else {
        doctor_say(doctor, GRADE_OK, "hook", "the hook railcheck is enabled");
        doctor->hooked = true;
    }
}

static void check_settings(struct doctor *doctor, const char *folder, const json_t *script)
{
    static const char where[] = "the server's pbs-hook.conf, and run 'railcheck-pbs-hook install'";
    json_t *settings = read_pairs(folder, "/hooks/railcheck.CF");
    const char *quoted = json_text_at(script, "PROGRAM");
    char program[PATH_MAX];
    const char *key;
    const json_t *value;
    if (*quoted == '"' && !json_object_get(settings, "program")) {
        TEXT_FORMAT(program, "%.*s", (int)strcspn(quoted + 1, "\""), quoted + 1);
        doctor_hook_setting(doctor, "hook", where, "program", program);
    }
    json_object_foreach (settings, key, value)
        doctor_hook_setting(doctor, "hook", where, key, json_string_value(value));
    json_decref(settings);
}

static void check_hook(struct doctor *doctor, const char *folder)
{
    json_t *hook = read_pairs(folder, "/hooks/railcheck.HK");
    json_t *script = read_pairs(folder, "/hooks/railcheck.PY");
    if (hook) {
        check_attributes(doctor, hook, script != NULL);
        check_settings(doctor, folder, script);
        check_alarm(doctor, folder, hook);
    } else {
        doctor_say(doctor, GRADE_FAIL, "hook", "%s/hooks has no hook railcheck", folder);
        doctor_fix(doctor, INSTALL);
    }
    json_decref(hook);
    json_decref(script);
}

bool doctor_check_pbs(struct doctor *doctor)
{
    const char *named = getenv("PBS_CONF_FILE");
    json_t *conf = read_pairs("", named ? named : "/etc/pbs.conf");
    if (!conf)
        return false;
    char folder[PATH_MAX];
    const char *home = json_text_at(conf, "PBS_MOM_HOME");
    TEXT_FORMAT(folder, "%s/mom_priv", *home ? home : json_text_at(conf, "PBS_HOME"));
    doctor->run->scheduler.ops = &pbs_ops;
    doctor_say(doctor, GRADE_OK, "scheduler", "PBS, with the server %s",
               json_text_at(conf, "PBS_SERVER"));
    json_decref(conf);
    if (geteuid() == 0)
        check_hook(doctor, folder);
    return true;
}
