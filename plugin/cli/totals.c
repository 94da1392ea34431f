#include "cli/totals.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/record.h"

/* Resources and fatal errors are not looked at by every hook, so they get the longer time too. */
static msec time_out_of_service(const struct config *config, enum cause cause)
{
    return cause == CAUSE_PORT || cause == CAUSE_PEER ? config->resume_after_fault
                                                      : config->resume_after_errors;
}

/* A dry run finds a standing fault at every hook, while a real one would have drained once. */
static void pretend_drain(struct totals *totals, const struct config *config, const json_t *record,
                          const json_t *finding)
{
    struct pretence *pretence = &totals->pretence;
    int named = text_index(cause_names, json_text_at(finding, "cause"));
    enum cause cause = named > CAUSE_NONE ? (enum cause)named : CAUSE_ERRORS;
    msec time = record_time(record);
    if (!pretence->cause || (pretence->passed && time > pretence->until)) {
        *pretence = (struct pretence){0};
        totals->dry_drains++;
        totals->dry_drains_by_cause[cause]++;
    }
    if (cause_weight(cause) >= cause_weight(pretence->cause)) {
        pretence->cause = cause;
        TEXT_COPY(pretence->reason, json_text_at(record, "reason"));
        text_clean(pretence->reason);
    }
    pretence->passed = cause == CAUSE_ERRORS; /* which are seen only once */
    pretence->until = MAX(pretence->until, time + time_out_of_service(config, cause));
}

static void add_dry_run(struct totals *totals, const struct config *config, const json_t *record,
                        const json_t *finding)
{
    bool probed = record_has(record, "event", "prolog") && json_number_at(record, "nodes") > 1;
    totals->dry_records++;
    if (record_has(finding, "severity", "drain"))
        pretend_drain(totals, config, record, finding);
    else if (totals->pretence.cause != CAUSE_PEER || probed)
        totals->pretence.passed = true;
    totals->dry_stops += finding && record_has(record, "job_action", "stop");
}

void totals_add(struct totals *totals, const struct config *config, const json_t *record,
                const json_t *finding)
{
    if (totals->records++ == 0)
        totals->first = record_time(record);
    totals->starts += record_has(record, "event", "prolog");
    totals->warnings += record_has(finding, "severity", "warn");
    if (json_is_true(json_object_get(record, "dry_run"))) {
        add_dry_run(totals, config, record, finding);
        return;
    }
    totals->pretence = (struct pretence){0}; /* the dry run is over */
    totals->drains += finding && record_has(record, "outcome", "drained");
    totals->resumes += record_has(record, "outcome", "resumed");
    totals->stops += finding && record_has(record, "job_action", "stop");
}

static bool still_stands(const struct pretence *pretence, msec now)
{
    return pretence->cause && now <= pretence->until;
}

static struct label counted(size_t count, const char *noun)
{
    struct label label;
    TEXT_FORMAT(label.text, "%zu %s%s", count, noun, count == 1 ? "" : "s");
    return label;
}

static void print_dry_runs(const struct totals *totals, msec now)
{
    char causes[160] = "";
    for (size_t i = 0; i < COUNT_OF(totals->dry_drains_by_cause); i++)
        if (totals->dry_drains_by_cause[i])
            TEXT_APPEND(causes, "%s%s %zu", *causes ? ", " : " (", cause_names[i],
                        totals->dry_drains_by_cause[i]);
    printf("dry run: would have made %s%s%s and stopped %s\n",
           counted(totals->dry_drains, "drain").text, causes, *causes ? ")" : "",
           counted(totals->dry_stops, "job").text);
    if (still_stands(&totals->pretence, now))
        printf("would still be drained: %s\n", totals->pretence.reason);
}

void totals_print(const struct totals *totals, msec now)
{
    printf("since %s: %s, %s, %s, %s, %s stopped\n", record_format_time(totals->first).text,
           counted(totals->starts, "job start").text, counted(totals->warnings, "warning").text,
           counted(totals->drains, "drain").text, counted(totals->resumes, "resume").text,
           counted(totals->stops, "job").text);
    if (totals->dry_records)
        print_dry_runs(totals, now);
}

json_t *totals_encode(const struct totals *totals, msec now)
{
    json_t *causes = json_object();
    for (size_t i = CAUSE_NONE + 1; i < COUNT_OF(totals->dry_drains_by_cause); i++)
        json_object_set_new(causes, cause_names[i],
                            json_integer((json_int_t)totals->dry_drains_by_cause[i]));
    const char *standing = still_stands(&totals->pretence, now) ? totals->pretence.reason : NULL;
    return json_pack("{si si si si si si s{si si so si so}}", "records", (int)totals->records,
                     "job_starts", (int)totals->starts, "warnings", (int)totals->warnings, "drains",
                     (int)totals->drains, "resumes", (int)totals->resumes, "stops",
                     (int)totals->stops, "dry_run", "records", (int)totals->dry_records, "drains",
                     (int)totals->dry_drains, "drains_by_cause", causes, "stops",
                     (int)totals->dry_stops, "standing", json_text_or_null(standing));
}
