/* Slurm, through its commands, so that one binary serves every release. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "act/scheduler.h"
#include "act/slurm_text.h"
#include "base/child.h"
#include "base/text.h"

#define ARGUMENT_SIZE 4096

#define ASK(scheduler, error, ...) ask(scheduler, (const char *const[]){__VA_ARGS__, NULL}, error)
#define ORDER(scheduler, error, ...) discard(ASK(scheduler, error, __VA_ARGS__))

/* An admin's own defaults would change what the commands select and print. */
static void drop_command_defaults(void)
{
    static const char *const patterns =
        "SINFO_* SQUEUE_* SCONTROL_* SCANCEL_* SLURM_TIME_FORMAT SLURM_CLUSTERS";
    for (size_t i = 0; environ[i];) {
        char name[64];
        TEXT_FORMAT(name, "%.*s", (int)strcspn(environ[i], "="), environ[i]);
        const char *entry = environ[i];
        if (text_matches(patterns, name))
            unsetenv(name);
        i += environ[i] == entry;
    }
}

static char *ask(struct scheduler *scheduler, const char *const argv[], struct error *error)
{
    drop_command_defaults();
    return child_run(scheduler->path, argv, scheduler->deadline, error);
}

static int discard(char *output)
{
    int status = output ? 0 : -1;
    free(output);
    return status;
}

static bool is_nonzero(const char *variable)
{
    const char *value = getenv(variable);
    return value && value[strspn(value, "0:")];
}

void slurm_describe_job(struct job *job)
{
    const char *text = getenv("SLURM_JOB_RESTART_COUNT");
    uint64_t restarts;
    if (text && parse_count(text, &restarts) == 0)
        job->restarts = (unsigned)MAX(job->restarts, MIN(restarts, UINT16_MAX));
    job->failed |= is_nonzero("SLURM_JOB_EXIT_CODE") || is_nonzero("SLURM_JOB_DERIVED_EC");
}

static int census(struct scheduler *scheduler, struct census *result, struct error *error)
{
    char *text = ASK(scheduler, error, "sinfo", "--all", "--noheader", SLURM_CENSUS_FORMAT);
    int status = text ? slurm_parse_census(text, result, error) : -1;
    free(text);
    return status;
}

static json_t *addresses(struct scheduler *scheduler, struct error *error)
{
    char *text =
        ASK(scheduler, error, "sinfo", "--all", "--noheader", "--Node", SLURM_ADDRESS_FORMAT);
    json_t *result = text ? slurm_parse_addresses(text) : NULL;
    free(text);
    return result;
}

static int update_node(struct scheduler *scheduler, const char *state, const char *reason,
                       struct error *error)
{
    char node[ARGUMENT_SIZE];
    char why[ARGUMENT_SIZE];
    TEXT_FORMAT(node, "NodeName=%s", scheduler->node);
    TEXT_FORMAT(why, "Reason=%s", reason ? reason : "");
    return ORDER(scheduler, error, "scontrol", "update", node, state, reason ? why : NULL);
}

static int drain(struct scheduler *scheduler, const char *reason, struct error *error)
{
    return update_node(scheduler, "State=DRAIN", reason, error);
}

/* Not UNDRAIN: a node that was rebooted by hand is DOWN as well. */
static int resume(struct scheduler *scheduler, struct error *error)
{
    return update_node(scheduler, "State=RESUME", NULL, error);
}

/* With ASAP or a next state, Slurm would lift the drain by itself: unchecked, and an admin's too.
 */
static int reboot(struct scheduler *scheduler, const char *reason, struct error *error)
{
    (void)reason;
    return ORDER(scheduler, error, "scontrol", "reboot", scheduler->node);
}

/* Returns the text that `record` points into, which the caller frees. */
static char *look_up(struct scheduler *scheduler, const struct job *job, struct slurm_job *record,
                     struct error *error)
{
    char *text = ASK(scheduler, error, "squeue", "--noheader", "--array", "--states=all", "--jobs",
                     job->id, SLURM_JOB_FORMAT);
    if (text && slurm_parse_job(text, job->id, record) < 0) {
        error_set(error, "squeue does not know job %s", job->id);
        free(text);
        return NULL;
    }
    return text;
}

/* Returns one field of the job, which the caller frees. */
static char *look_up_value(struct scheduler *scheduler, const struct job *job, const char *format,
                           struct error *error)
{
    char *text = ASK(scheduler, error, "squeue", "--noheader", "--array", "--states=all", "--jobs",
                     job->id, format);
    const char *value = text ? slurm_parse_value(text, job->id) : NULL;
    if (value)
        return memmove(text, value, strlen(value) + 1);
    if (text)
        error_set(error, "squeue does not know job %s", job->id);
    free(text);
    return NULL;
}

/* A job that does not run was requeued by another node, or has ended and must stay so. */
static enum requeue_result requeued_already(const struct slurm_job *record, const struct job *job,
                                            struct error *error)
{
    if (record->restarts > job->restarts)
        return REQUEUE_DONE;
    error_set(error, "it has ended already");
    return REQUEUE_FAILED;
}

static enum requeue_result requeue(struct scheduler *scheduler, const struct job *job,
                                   struct error *error)
{
    struct slurm_job record;
    char *text = look_up(scheduler, job, &record, error);
    if (!text)
        return REQUEUE_FAILED;
    enum requeue_result result = REQUEUE_DONE;
    if (!record.batch || !record.requeueable) {
        result = REQUEUE_NOT_ALLOWED;
    } else if (!record.running) {
        result = requeued_already(&record, job, error);
    } else if (ORDER(scheduler, error, "scontrol", "requeue", "Incomplete", record.whole) < 0) {
        free(text);
        text = look_up(scheduler, job, &record, NULL);
        result = text && !record.running ? requeued_already(&record, job, error) : REQUEUE_FAILED;
    }
    free(text);
    return result;
}

/* Returns 1, 0, or -1. */
static int lists_node(const char *list, const char *node, struct error *error)
{
    struct hostlist *nodes = hostlist_parse(list, error);
    int listed = nodes ? hostlist_find(nodes, node) >= 0 : -1;
    hostlist_destroy(nodes);
    return listed;
}

static int update_job(struct scheduler *scheduler, const struct slurm_job *record,
                      const char *change, struct error *error)
{
    char job[ARGUMENT_SIZE];
    TEXT_FORMAT(job, "JobId=%s", record->name);
    return ORDER(scheduler, error, "scontrol", "update", job, change);
}

static int exclude_one(struct scheduler *scheduler, const struct job *job,
                       const struct slurm_job *record, const char *node, struct error *error)
{
    int found = lists_node(record->excluded, node, error);
    if (found != 0)
        return found < 0 ? -1 : 0;
    if ((found = lists_node(record->required, node, error)) != 0)
        return found < 0 ? -1 : error_set(error, "the job requires that node");
    if (*record->reservation)
        return error_set(error, "the job may not fit its reservation without that node");
    char *text = ASK(scheduler, error, "sinfo", "--all", "--noheader", "--Node", SLURM_NODE_FORMAT);
    found = text ? slurm_has_spare(text, record, job->nodes, node, error) : -1;
    free(text);
    if (found <= 0)
        return found < 0 ? -1 : error_set(error, "no other node could take its place");

    char *change;
    if (asprintf(&change, "ExcNodeList=%s%s%s", record->excluded, *record->excluded ? "," : "",
                 node) < 0)
        return error_set(error, "%m");
    int status = update_job(scheduler, record, change, error);
    free(change);
    return status;
}

static int exclude(struct scheduler *scheduler, const struct job *job,
                   const char nodes[2][HOST_SIZE], struct error *error)
{
    struct slurm_job record;
    char *text = look_up(scheduler, job, &record, error);
    char *excluded = text ? look_up_value(scheduler, job, SLURM_EXCLUDED_FORMAT, error) : NULL;
    int place = -1;
    record.excluded = excluded;
    for (int i = 0; excluded && place < 0 && i < 2 && nodes[i][0]; i++)
        place = exclude_one(scheduler, job, &record, nodes[i], error) == 0 ? i : -1;
    free(excluded);
    free(text);
    return place;
}

static int cancel(struct scheduler *scheduler, const struct job *job, struct error *error)
{
    struct slurm_job record;
    char *text = look_up(scheduler, job, &record, error);
    int status = text ? ORDER(scheduler, error, "scancel", record.whole) : -1;
    free(text);
    return status;
}

/* The comment cannot be appended to. What the site has put there stays; our older note goes. */
static int add_comment(struct scheduler *scheduler, const struct job *job,
                       const struct slurm_job *record, const char *line, struct error *error)
{
    char *old = look_up_value(scheduler, job, SLURM_COMMENT_FORMAT, error);
    if (!old)
        return -1;
    char *ours = strstr(old, REASON_PREFIX);
    if (ours)
        *ours = '\0';
    const char *kept = text_trim(old);
    char *change;
    int status = asprintf(&change, "AdminComment=%s%s%s", kept, *kept ? " " : "", line);
    free(old);
    if (status < 0)
        return error_set(error, "%m");
    status = update_job(scheduler, record, change, error);
    free(change);
    return status;
}

static int tell_at_start(struct scheduler *scheduler, const struct job *job, const char *note,
                         struct error *error)
{
    char line[ARGUMENT_SIZE] = REASON_PREFIX;
    for (size_t length; *note; note += length + (note[length] == '\n')) {
        note += text_starts(note, REASON_PREFIX) ? strlen(REASON_PREFIX) : 0;
        length = strcspn(note, "\n");
        TEXT_APPEND(line, "%.*s ", (int)length, note);
    }
    text_trim(line);
    struct slurm_job record;
    char *text = look_up(scheduler, job, &record, error);
    if (!text)
        return -1;
    int status = record.batch ? add_comment(scheduler, job, &record, line, error)
                              : ORDER(scheduler, error, "scontrol", "notify", job->id, line);
    free(text);
    return status;
}

static int append_note(struct scheduler *scheduler, const struct slurm_job *record,
                       const char *note, struct error *error)
{
    struct error_file file;
    char *text = ASK(scheduler, error, "squeue", "--noheader", "--states=all", "--jobs",
                     record->name, SLURM_FILE_FORMAT);
    if (!text)
        return -1;
    int status = slurm_parse_error_file(text, &file);
    free(text);
    return status < 0 ? error_set(error, "squeue does not show the job's error file")
                      : error_file_append(&file, note, scheduler->deadline, error);
}

/* The terminal of an interactive job is gone by now. */
static int tell_at_end(struct scheduler *scheduler, const struct job *job, const char *note,
                       struct error *error)
{
    struct slurm_job record;
    char *text = look_up(scheduler, job, &record, error);
    int status = !text ? -1 : record.batch ? append_note(scheduler, &record, note, error) : 0;
    free(text);
    return status;
}

const struct scheduler_ops slurm_ops = {
    .census = census,
    .drain = drain,
    .resume = resume,
    .reboot = reboot,
    .requeue = requeue,
    .exclude = exclude,
    .cancel = cancel,
    .tell_at_start = tell_at_start,
    .tell_at_end = tell_at_end,
    .addresses = addresses,
};
