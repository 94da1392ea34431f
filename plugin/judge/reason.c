#include "judge/reason.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "judge/census.h"

/* Leaves room for the job and the tag. */
#define HEADLINE_SIZE 320

void reason_write(char reason[REASON_SIZE], const struct finding *finding, const char *job)
{
    char headline[HEADLINE_SIZE];
    finding_headline(finding, headline, sizeof(headline));
    /* Slurm's commands take quotation marks for their own. */
    for (char *quote = headline; (quote = strchr(quote, '"'));)
        *quote = '\'';
    text_format(reason, REASON_SIZE, REASON_PREFIX "%s%s%s", headline, job ? ", job " : "",
                job ? job : "");
}

static void add_number(char reason[REASON_SIZE], const char *key, uint64_t value)
{
    if (value)
        text_append(reason, REASON_SIZE, " %s=%" PRIu64, key, value);
}

void reason_add_tag(char reason[REASON_SIZE], const struct reason_tag *tag)
{
    text_append(reason, REASON_SIZE, " [%s", cause_names[tag->cause]);
    if (tag->after)
        text_append(reason, REASON_SIZE, " after=%s", cause_names[tag->after]);
    add_number(reason, "ports", tag->expected.ports);
    add_number(reason, "gbps", tag->expected.gbps);
    add_number(reason, "lanes", tag->expected.lanes);
    if (tag->boot[0])
        text_append(reason, REASON_SIZE, " boot=%s", tag->boot);
    if (tag->peers[0])
        text_append(reason, REASON_SIZE, " via=%s", tag->peers);
    add_number(reason, "drain", tag->drain);
    text_append(reason, REASON_SIZE, "]");
}

static int read_field(char *field, struct reason_tag *tag)
{
    const char *key = strsep(&field, "=");
    if (!field)
        return -1;
    if (strcmp(key, "after") == 0) {
        int cause = text_index(cause_names, field);
        tag->after = cause > 0 ? (enum cause)cause : CAUSE_NONE;
        return tag->after ? 0 : -1;
    }
    if (strcmp(key, "boot") == 0)
        return TEXT_COPY(tag->boot, field) ? 0 : -1;
    if (strcmp(key, "via") == 0)
        return TEXT_COPY(tag->peers, field) ? 0 : -1;
    static const char *const keys[] = {"ports", "gbps", "lanes", "drain", NULL};
    uint64_t *values[] = {&tag->expected.ports, &tag->expected.gbps, &tag->expected.lanes,
                          &tag->drain};
    int place = text_index(keys, key);
    return place < 0 ? -1 : parse_count(field, values[place]);
}

bool reason_read_tag(const char *reason, struct reason_tag *tag)
{
    *tag = (struct reason_tag){0};
    const char *open = strrchr(reason, '[');
    const char *close = open ? strchr(open, ']') : NULL;
    /* Slurm adds " : reboot issued" and " : Not responding". Other words are an admin's. */
    if (!text_starts(reason, REASON_PREFIX) || !close ||
        (close[1] && !text_starts(close + 1, " : reboot ") &&
         !text_starts(close + 1, " : Not responding")))
        return false;
    char fields[REASON_SIZE];
    TEXT_FORMAT(fields, "%.*s", (int)(close - open - 1), open + 1);
    char *rest = fields;
    int cause = text_index(cause_names, strsep(&rest, " "));
    while (rest)
        if (read_field(strsep(&rest, " "), tag) < 0)
            return false;
    tag->cause = cause > 0 ? (enum cause)cause : CAUSE_NONE;
    return tag->cause != CAUSE_NONE && tag->drain > 0;
}

bool reason_asks_for(const struct reason_tag *tag, enum cause cause)
{
    return tag->cause == cause || tag->after == cause;
}

int reason_plain_length(const char *reason)
{
    struct reason_tag tag;
    return (int)(reason_read_tag(reason, &tag) ? (size_t)(strrchr(reason, '[') - reason - 1)
                                               : strlen(reason));
}
