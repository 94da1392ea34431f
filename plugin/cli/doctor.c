/* `doctor`: runs the checks, and prints each outcome with the line that mends it. */
#include "cli/doctor.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "paths.h"

#define LINE_SIZE 1024

static const char *const grade_names[] = {"ok", "skip", "warn", "fail", NULL};
static const enum colour grade_colours[] = {GREEN, DIM, YELLOW, RED};

void doctor_say(struct doctor *doctor, enum grade grade, const char *check, const char *format, ...)
{
    char message[LINE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    doctor->worst = grade > doctor->worst ? grade : doctor->worst;
    json_array_append_new(doctor->checks,
                          json_pack("{ss ss ss sn}", "check", check, "status", grade_names[grade],
                                    "message", text_clean(message), "fix"));
}

void doctor_fix(struct doctor *doctor, const char *format, ...)
{
    char fix[LINE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(fix, sizeof(fix), format, args);
    va_end(args);
    json_object_set_new(json_array_get(doctor->checks, json_array_size(doctor->checks) - 1), "fix",
                        json_text_or_null(fix));
}

void doctor_refusal(struct doctor *doctor, const char *check, const struct error *error,
                    const char *fix)
{
    static const char lead[] = "; run '";
    const char *command = strstr(error->text, lead);
    int length = (int)(command ? (size_t)(command - error->text) : strlen(error->text));
    doctor_say(doctor, GRADE_FAIL, check, "%.*s", length, error->text);
    fix = command ? command + strlen(lead) : fix;
    doctor_fix(doctor, "%.*s", (int)strlen(fix) - (command != NULL), fix);
}

static const char *config_path(const struct options *options)
{
    return options->config ? options->config : RAILCHECK_CONFIG;
}

void doctor_hook_setting(struct doctor *doctor, const char *check, const char *where,
                         const char *key, const char *value)
{
    const struct run *run = doctor->run;
    bool is_config = strcmp(key, "config") == 0;
    if (strcmp(key, "dry_run") == 0 && strcmp(value, "yes") == 0) {
        TEXT_COPY(doctor->dry_run_in, where);
    } else if (strcmp(key, "program") == 0 && access(value, X_OK) < 0) {
        doctor_say(doctor, GRADE_FAIL, check, "the hooks cannot run %s: %s", value,
                   strerror(errno));
        doctor_fix(doctor, "set program=" RAILCHECK_PROGRAM " in %s", where);
    } else if ((is_config || strcmp(key, "state_dir") == 0) &&
               strcmp(value, is_config ? config_path(run->options) : run->store.path) != 0) {
        doctor_say(doctor, GRADE_WARN, check, "the hooks use %s=%s, which was not checked", key,
                   value);
        doctor_fix(doctor, "railcheck doctor %s %s", is_config ? "--config" : "--state-dir", value);
    }
}

static void check_config(struct doctor *doctor)
{
    const char *path = config_path(doctor->run->options);
    if (access(path, F_OK) == 0)
        doctor_say(doctor, GRADE_OK, "config", "%s", path);
    else
        doctor_say(doctor, GRADE_OK, "config", "there is no %s, so the defaults hold", path);
    if (geteuid() == 0)
        return;
    doctor_say(doctor, GRADE_WARN, "root",
               "only root can check ownership, MADs, the PBS hook, the responder and peers");
    doctor_fix(doctor, "sudo " RAILCHECK_PROGRAM " doctor");
}

/* A new installation has run no hook, so nothing says yet which scheduler it is for. */
static void check_scheduler(struct doctor *doctor)
{
    const struct run *run = doctor->run;
    enum scheduler_kind kind = run->scheduler_kind;
    bool search = kind == SCHEDULER_NONE && run->live && !run->options->scheduler &&
                  run->config.scheduler == SCHEDULER_AUTO;
    if (kind == SCHEDULER_NONE && !search) {
        doctor_say(doctor, GRADE_SKIP, "scheduler", "none is set");
        return;
    }
    if (((search || kind == SCHEDULER_PBS) && doctor_check_pbs(doctor)) ||
        ((search || kind == SCHEDULER_SLURM) && doctor_check_slurm(doctor)))
        return;
    doctor_say(doctor, GRADE_FAIL, "scheduler", "found no %s",
               search                  ? "scontrol and no /etc/pbs.conf"
               : kind == SCHEDULER_PBS ? "/etc/pbs.conf"
                                       : "scontrol");
    doctor_fix(doctor, "%s in %s",
               kind == SCHEDULER_PBS
                   ? "export PBS_CONF_FILE, or correct 'scheduler'"
                   : "set scheduler_path to scontrol's folder, or scheduler = none,",
               config_path(run->options));
}

static void check_dry_run(struct doctor *doctor)
{
    const struct run *run = doctor->run;
    if (run->config.dry_run) {
        doctor_say(doctor, GRADE_WARN, "dry-run", "it is on: no node is drained, no job stopped");
        doctor_fix(doctor, "once 'railcheck history' looks right, set dry_run = no in %s",
                   config_path(run->options));
    }
    if (*doctor->dry_run_in) {
        doctor_say(doctor, GRADE_WARN, "dry-run", "it is on in the hook's own settings");
        doctor_fix(doctor, "once 'railcheck history' looks right, take dry_run out of %s",
                   doctor->dry_run_in);
    }
    if (!run->config.dry_run && !*doctor->dry_run_in)
        doctor_say(doctor, GRADE_OK, "dry-run", "it is off");
}

static void print_checks(const json_t *checks)
{
    static const char *const plurals[] = {"s", ""};
    struct table table = {0};
    size_t counts[GRADE_FAIL + 1] = {0};
    size_t i;
    const json_t *check;
    json_array_foreach (checks, i, check) {
        int grade = text_index(grade_names, json_text_at(check, "status"));
        counts[grade]++;
        table_cell(&table, grade_colours[grade], "%s", grade_names[grade]);
        table_cell(&table, PLAIN, "%s", json_text_at(check, "check"));
        table_cell(&table, grade == GRADE_SKIP ? DIM : PLAIN, "%s", json_text_at(check, "message"));
        table_end_row(&table);
        if (!*json_text_at(check, "fix"))
            continue;
        table_cell(&table, PLAIN, "%s", "");
        table_cell(&table, PLAIN, "%s", "");
        table_cell(&table, BOLD, "-> %s", json_text_at(check, "fix"));
        table_end_row(&table);
    }
    table_print(&table);
    if (counts[GRADE_FAIL])
        printf("\n%zu thing%s to mend", counts[GRADE_FAIL], plurals[counts[GRADE_FAIL] == 1]);
    else
        printf("\nnothing to mend");
    if (counts[GRADE_WARN])
        printf(", %zu warning%s", counts[GRADE_WARN], plurals[counts[GRADE_WARN] == 1]);
    putchar('\n');
}

static int conclude(struct doctor *doctor, const struct options *options, const char *node)
{
    int status = doctor->worst == GRADE_FAIL ? EXIT_VERDICT : EXIT_FINE;
    const char *verdict = grade_names[doctor->worst == GRADE_SKIP ? GRADE_OK : doctor->worst];
    if (options->json || json_memory_failed())
        return print_json(json_pack("{so ss so}", "node", json_text_or_null(node), "verdict",
                                    verdict, "checks", doctor->checks)) < 0
                   ? EXIT_TROUBLE
                   : status;
    print_checks(doctor->checks);
    json_decref(doctor->checks);
    return status;
}

int command_doctor(struct run *run)
{
    struct doctor doctor = {.run = run, .checks = json_array()};
    check_config(&doctor);
    check_scheduler(&doctor);
    doctor_check_ports(&doctor);
    doctor_check_state(&doctor);
    doctor_check_memlock(&doctor);
    doctor_check_responder(&doctor);
    doctor_check_peers(&doctor);
    check_dry_run(&doctor);
    return conclude(&doctor, run->options, run->node);
}

/* The cause may also be the command line, which is no fault of the installation. */
int command_doctor_without_run(const struct options *options, const struct error *why)
{
    if (!strstr(why->text, config_path(options))) {
        log_error("%s", why->text);
        return EXIT_TROUBLE;
    }
    char host[HOST_SIZE] = "";
    gethostname(host, sizeof(host) - 1);
    host[strcspn(host, ".")] = '\0';
    struct doctor doctor = {.checks = json_array()};
    doctor_refusal(&doctor, "config", why, "correct that, and run 'railcheck config' to test it");
    doctor_say(&doctor, GRADE_SKIP, "the rest", "until then the hooks check nothing, and jobs run");
    return conclude(&doctor, options, options->node ? options->node : host);
}
