#include "cli/record.h"

#include <string.h>
#include <time.h>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

int record_walk(const struct run *run, history_walk *walk, const char *job,
                void (*visit)(json_t *record, void *context), void *context)
{
    char needle[JOB_ID_SIZE + 8] = "";
    struct error error;
    /* A state folder that was refused has been logged, and must not pass for an empty one. */
    if (run->findings.count > 0)
        return -1;
    if (job)
        TEXT_FORMAT(needle, "\"job\":\"%s", job);
    if (walk(&run->store, needle, visit, context, &error) == 0)
        return 0;
    log_error("%s", error.text);
    return -1;
}

bool record_has(const json_t *record, const char *key, const char *value)
{
    return strcmp(json_text_at(record, key), value) == 0;
}

bool record_agree(const json_t *a, const json_t *b, const char *keys)
{
    for (char key[16]; text_next_word(&keys, key, sizeof(key));) {
        const json_t *value = json_object_get(a, key);
        if (value && !json_equal(value, json_object_get(b, key)))
            return false;
    }
    return true;
}

bool record_is_of_job(const json_t *record, const char *job)
{
    const char *id = json_text_at(record, "job");
    return *job && text_starts(id, job) && (id[strlen(job)] == '\0' || id[strlen(job)] == '.');
}

msec record_time(const json_t *record)
{
    struct tm parts = {0};
    return strptime(json_text_at(record, "time"), "%Y-%m-%dT%H:%M:%SZ", &parts)
               ? timegm(&parts) * SECOND
               : 0;
}

struct label record_format_time(msec time)
{
    struct label label = {"-"};
    struct tm parts;
    if (time && localtime_r(&(time_t){time / SECOND}, &parts))
        strftime(label.text, sizeof(label.text), "%F %T", &parts);
    return label;
}
