#include "act/slurm_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"

/* Takes the next line that has `count` fields. The last one may hold tabs. */
static bool next_record(char **text, const char *fields[], size_t count)
{
    for (char *line; (line = strsep(text, "\n"));) {
        size_t found = 0;
        for (; line && found < count; found++) {
            const char *field = text_trim(strsep(&line, found + 1 < count ? "\t" : ""));
            fields[found] = strcmp(field, "(null)") == 0 || strcmp(field, "N/A") == 0 ? "" : field;
        }
        if (found == count)
            return true;
    }
    return false;
}

/* A state is words such as "idle+drain+reboot_requested". */
static bool is_out_of_service(const char *state)
{
    return strcasestr(state, "drain") || strcasestr(state, "fail") ||
           strncasecmp(state, "down", 4) == 0;
}

/* 2027-01-02T16:30:05 becomes 20270102163005, which orders as the time does. */
static int64_t digits_of(const char *timestamp)
{
    int64_t number = 0;
    for (; *timestamp && number < INT64_MAX / 100; timestamp++)
        if (isdigit((unsigned char)*timestamp))
            number = number * 10 + (*timestamp - '0');
    return number;
}

int slurm_parse_census(char *text, struct census *census, struct error *error)
{
    enum {
        NODES,
        STATE,
        SINCE,
        REASON,
        FIELDS
    };
    for (const char *field[FIELDS]; next_record(&text, field, FIELDS);) {
        struct hostlist *nodes = hostlist_parse(field[NODES], error);
        int status = nodes ? 0 : -1;
        if (hostlist_find(nodes, census->node) >= 0)
            census->rebooting = strcasestr(field[STATE], "reboot");
        bool out = is_out_of_service(field[STATE]);
        int64_t since = digits_of(field[SINCE]);
        for (size_t i = 0; status == 0 && i < hostlist_count(nodes); i++) {
            char name[HOST_SIZE];
            if (census_add(census, hostlist_name(nodes, i, name), out, field[REASON], since) < 0)
                status = error_set(error, "%m");
        }
        hostlist_destroy(nodes);
        if (status < 0)
            return error_wrap(error, "cannot read what sinfo printed");
    }
    return 0;
}

json_t *slurm_parse_addresses(char *text)
{
    json_t *addresses = json_object();
    for (const char *field[2]; next_record(&text, field, 2);)
        if (*field[1])
            json_object_set_new(addresses, field[0], json_text_or_null(field[1]));
    return addresses;
}

/* A comment may have several lines, so a record ends only where the next begins. */
static char *cut_record(char **text)
{
    char *record = *text;
    for (*text = record; (*text = strchr(*text, '\n'));) {
        size_t digits = strspn(++*text, "0123456789");
        if (digits > 0 && (*text)[digits] == '\t') {
            (*text)[-1] = '\0';
            break;
        }
    }
    return record;
}

char *slurm_parse_value(char *text, const char *id)
{
    while (text) {
        char *value = cut_record(&text);
        if (strcmp(strsep(&value, "\t"), id) != 0 || !value)
            continue;
        value = text_trim(value);
        if (strcmp(value, "(null)") == 0)
            *value = '\0';
        return value;
    }
    return NULL;
}

int slurm_parse_job(char *text, const char *id, struct slurm_job *job)
{
    enum {
        ID,
        NAME,
        LEADER,
        STATE,
        BATCH,
        REQUEUE,
        RESTARTS,
        PARTITION,
        RESERVATION,
        REQUIRED,
        FEATURES,
        FIELDS
    };
    for (const char *field[FIELDS]; next_record(&text, field, FIELDS);) {
        if (strcmp(field[ID], id) != 0)
            continue;
        bool heterogeneous = *field[LEADER] && strcmp(field[LEADER], "0") != 0;
        *job = (struct slurm_job){
            .name = field[NAME],
            .whole = heterogeneous ? field[LEADER] : field[NAME],
            .running = text_lists("RUNNING CONFIGURING SUSPENDED STOPPED", field[STATE]),
            .batch = strcmp(field[BATCH], "0") != 0,
            .requeueable = strcmp(field[REQUEUE], "0") != 0,
            .restarts = strtoul(field[RESTARTS], NULL, 10),
            .partitions = field[PARTITION],
            .reservation = field[RESERVATION],
            .required = field[REQUIRED],
            .features = field[FEATURES],
        };
        return 0;
    }
    return -1;
}

enum {
    FILE_UID,
    FILE_GID,
    FILE_USER,
    FILE_JOB,
    FILE_ARRAY,
    FILE_TASK,
    FILE_HOST,
    FILE_FOLDER,
    FILE_STDERR,
    FILE_STDOUT,
    FILE_JOB_NAME,
    FILE_FIELDS
};

/* What a letter after % stands for in the batch step's file name, or NULL. */
static const char *pattern_value(char letter, const char *const field[])
{
    static const char letters[] = "AajJNuxsnt%";
    const char *values[] = {
        field[FILE_ARRAY],
        *field[FILE_TASK] ? field[FILE_TASK] : "4294967294",
        field[FILE_JOB],
        field[FILE_JOB],
        field[FILE_HOST],
        field[FILE_USER],
        field[FILE_JOB_NAME],
        "batch",
        "0",
        "0",
        "%",
    };
    const char *place = letter ? strchr(letters, letter) : NULL;
    return place ? values[place - letters] : NULL;
}

static bool fill_pattern(const char *pattern, const char *const field[], char path[PATH_MAX])
{
    bool fits = true;
    while (fits && *pattern) {
        size_t digits = *pattern == '%' ? strspn(pattern + 1, "0123456789") : 0;
        const char *value = *pattern == '%' ? pattern_value(pattern[1 + digits], field) : NULL;
        uint64_t number;
        if (value && digits > 0 && digits <= 2 && parse_count(value, &number) == 0)
            fits = text_append(path, PATH_MAX, "%0*" PRIu64, (int)strtol(pattern + 1, NULL, 10),
                               number);
        else
            fits =
                text_append(path, PATH_MAX, "%.*s", value ? PATH_MAX : 1, value ? value : pattern);
        pattern += value ? 2 + digits : 1;
    }
    return fits;
}

int slurm_parse_error_file(char *text, struct error_file *file)
{
    const char *field[FILE_FIELDS];
    uint64_t user;
    uint64_t group;
    if (!next_record(&text, field, FILE_FIELDS) || parse_count(field[FILE_UID], &user) < 0 ||
        parse_count(field[FILE_GID], &group) < 0 || user >= NO_USER || group >= NO_USER)
        return -1;
    *file = (struct error_file){.user = (uid_t)user, .group = (gid_t)group};
    const char *pattern = *field[FILE_STDERR] ? field[FILE_STDERR] : field[FILE_STDOUT];
    /* Where the job names no file, squeue shows none, or one that is wrong for an array. */
    char shown[PATH_MAX];
    TEXT_FORMAT(shown, "%s/slurm-%s.out", field[FILE_FOLDER], field[FILE_JOB]);
    if (!*pattern || strcmp(pattern, shown) == 0)
        pattern = *field[FILE_TASK] ? "slurm-%A_%a.out" : "slurm-%j.out";
    if (*pattern != '/')
        TEXT_FORMAT(file->path, "%s/", field[FILE_FOLDER]);
    return fill_pattern(pattern, field, file->path) ? 0 : -1;
}

enum {
    NODE_NAME,
    NODE_PARTITION,
    NODE_STATE,
    NODE_CPUS,
    NODE_MEMORY,
    NODE_GRES,
    NODE_FEATURES,
    NODE_FIELDS
};

static bool includes(const char *offered, const char *wanted)
{
    for (char word[128]; text_next_word(&wanted, word, sizeof(word));)
        if (!text_lists(offered, word))
            return false;
    return true;
}

static bool can_replace(const char *const spare[], const char *const node[], bool by_features)
{
    return strcmp(spare[NODE_PARTITION], node[NODE_PARTITION]) == 0 &&
           !is_out_of_service(spare[NODE_STATE]) && !strcasestr(spare[NODE_STATE], "future") &&
           !strcasestr(spare[NODE_STATE], "reserved") && !strcasestr(spare[NODE_STATE], "maint") &&
           strtoull(spare[NODE_CPUS], NULL, 10) >= strtoull(node[NODE_CPUS], NULL, 10) &&
           strtoull(spare[NODE_MEMORY], NULL, 10) >= strtoull(node[NODE_MEMORY], NULL, 10) &&
           includes(spare[NODE_GRES], node[NODE_GRES]) &&
           (!by_features || includes(spare[NODE_FEATURES], node[NODE_FEATURES]));
}

static bool find_node(char *text, const char *name, const char *partitions, const char *node[])
{
    while (next_record(&text, node, NODE_FIELDS))
        if (strcmp(node[NODE_NAME], name) == 0 && text_lists(partitions, node[NODE_PARTITION]))
            return true;
    return false;
}

static size_t count_among(const struct hostlist *names, const struct hostlist *list)
{
    char name[HOST_SIZE];
    size_t count = 0;
    for (size_t i = 0; i < hostlist_count(names); i++)
        count += hostlist_find(list, hostlist_name(names, i, name)) >= 0;
    return count;
}

int slurm_has_spare(const char *text, const struct slurm_job *job, const struct hostlist *placed,
                    const char *node, struct error *error)
{
    const char *lost[NODE_FIELDS];
    const char *spare[NODE_FIELDS];
    char *first = strdup(text);
    char *second = strdup(text);
    struct hostlist *excluded = first && second ? hostlist_parse(job->excluded, error) : NULL;
    int found = excluded ? 0 : first && second ? -1 : error_set(error, "%m");
    if (excluded && find_node(first, node, job->partitions, lost)) {
        size_t wanted = 1 + count_among(placed, excluded);
        for (char *rest = second; wanted > 0 && next_record(&rest, spare, NODE_FIELDS);)
            wanted -= can_replace(spare, lost, *job->features) &&
                      strcmp(spare[NODE_NAME], node) != 0 &&
                      hostlist_find(placed, spare[NODE_NAME]) < 0 &&
                      hostlist_find(excluded, spare[NODE_NAME]) < 0;
        found = wanted == 0;
    }
    hostlist_destroy(excluded);
    free(first);
    free(second);
    return found;
}
