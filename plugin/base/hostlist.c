/*
 * A list is a row of patterns. A pattern is a row of parts, each a piece of text followed by a
 * bracket group of ranges; the last part has no group. The rightmost group counts fastest.
 */
#include "base/hostlist.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"

#define SEPARATORS ", \t\r\n"
#define DIGITS_MAX 18

struct range {
    uint64_t low;
    uint32_t count;
    int width;
};

struct part {
    const char *text;
    size_t length;
    const struct range *ranges;
    size_t range_count;
    size_t count; /* of numbers in the group */
};

struct pattern {
    const struct part *parts;
    size_t first; /* the index of its first name in the list */
    size_t count;
};

struct hostlist {
    char *text;
    struct pattern *patterns;
    struct part *parts;
    struct range *ranges;
    size_t pattern_count;
    size_t part_count;
    size_t range_count;
    size_t count;
};

static int too_many(struct error *error)
{
    return error_set(error, "it has more than %d names", HOSTLIST_NAMES_MAX);
}

/* Reads a number, moves the cursor past it, and returns its digits or -1. */
static int scan_number(const char **cursor, uint64_t *value)
{
    size_t digits = strspn(*cursor, "0123456789");
    *value = strtoull(*cursor, NULL, 10);
    *cursor += digits;
    return digits > 0 && digits <= DIGITS_MAX ? (int)digits : -1;
}

/* Parses "[1-4,07]" at the cursor. Returns the digits of its longest number, or -1. */
static int parse_group(struct hostlist *list, struct part *part, const char **cursor,
                       struct error *error)
{
    const char *start = *cursor;
    int longest = 0;
    part->ranges = &list->ranges[list->range_count];
    do {
        uint64_t low;
        ++*cursor;
        int width = scan_number(cursor, &low);
        int high_width = width;
        uint64_t high = low;
        if (**cursor == '-') {
            ++*cursor;
            high_width = scan_number(cursor, &high);
        }
        if (width < 0 || high_width < 0 || high < low || (**cursor != ',' && **cursor != ']'))
            return error_set(error, "bad range at '%.32s'", start);
        if (high - low + part->count >= HOSTLIST_NAMES_MAX)
            return too_many(error);
        list->ranges[list->range_count++] = (struct range){low, (uint32_t)(high - low + 1), width};
        part->range_count++;
        part->count += high - low + 1;
        longest = MAX(longest, MAX(width, high_width));
    } while (**cursor == ',');
    ++*cursor;
    return longest;
}

static size_t name_span(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("-_.:", text[length])))
        length++;
    return length;
}

static int parse_pattern(struct hostlist *list, const char **cursor, struct error *error)
{
    const char *start = *cursor;
    struct pattern pattern = {&list->parts[list->part_count], list->count, 1};
    size_t longest = 0;
    for (;;) {
        struct part *part = &list->parts[list->part_count++];
        *part = (struct part){.text = *cursor, .length = name_span(*cursor)};
        *cursor += part->length;
        longest += part->length;
        if (**cursor != '[')
            break;
        int digits = parse_group(list, part, cursor, error);
        if (digits < 0)
            return -1;
        longest += (size_t)digits;
        pattern.count *= part->count;
        if (pattern.count > HOSTLIST_NAMES_MAX)
            return too_many(error);
    }
    if (**cursor && !strchr(SEPARATORS, **cursor))
        return error_set(error, "unexpected character at '%.32s'", *cursor);
    if (*start == '-')
        return error_set(error, "a name begins with a dash at '%.32s'", start);
    if (longest >= HOST_SIZE)
        return error_set(error, "a name is over %d characters at '%.32s'", HOST_SIZE - 1, start);
    list->patterns[list->pattern_count++] = pattern;
    list->count += pattern.count;
    return list->count > HOSTLIST_NAMES_MAX ? too_many(error) : 0;
}

/* Makes room for the most patterns, parts and ranges that the text could hold. */
static struct hostlist *create(const char *text)
{
    size_t most = 1;
    for (const char *c = text; (c = strpbrk(c, SEPARATORS "[")); c++)
        most++;
    struct hostlist *list = calloc(1, sizeof(*list));
    if (list && (list->text = strdup(text)) &&
        (list->patterns = calloc(most, sizeof(*list->patterns))) &&
        (list->parts = calloc(most, sizeof(*list->parts))) &&
        (list->ranges = calloc(most, sizeof(*list->ranges))))
        return list;
    hostlist_destroy(list);
    return NULL;
}

struct hostlist *hostlist_parse(const char *text, struct error *error)
{
    struct hostlist *list = create(text);
    if (!list) {
        error_set(error, "cannot hold the node list: %m");
        return NULL;
    }
    for (const char *cursor = list->text; *(cursor += strspn(cursor, SEPARATORS));) {
        if (parse_pattern(list, &cursor, error) < 0) {
            error_wrap(error, "bad node list");
            hostlist_destroy(list);
            return NULL;
        }
    }
    return list;
}

void hostlist_destroy(struct hostlist *list)
{
    if (!list)
        return;
    free(list->text);
    free(list->patterns);
    free(list->parts);
    free(list->ranges);
    free(list);
}

size_t hostlist_count(const struct hostlist *list)
{
    return list ? list->count : 0;
}

static int compare_index(const void *key, const void *element)
{
    size_t index = *(const size_t *)key;
    const struct pattern *pattern = element;
    return index < pattern->first ? -1 : index >= pattern->first + pattern->count;
}

/* Slurm's order: the last group varies fastest, then the first, the second and so on. */
static size_t stride_of(const struct pattern *pattern, const struct part *group)
{
    size_t stride = 1;
    for (const struct part *part = pattern->parts; part->count && group[1].count; part++) {
        if (part < group || part[1].count == 0)
            stride *= part->count;
    }
    return stride;
}

char *hostlist_name(const struct hostlist *list, size_t index, char name[HOST_SIZE])
{
    const struct pattern *pattern =
        bsearch(&index, list->patterns, list->pattern_count, sizeof(*pattern), compare_index);
    name[0] = '\0';
    for (const struct part *part = pattern->parts;; part++) {
        text_append(name, HOST_SIZE, "%.*s", (int)part->length, part->text);
        if (part->count == 0)
            return name;
        size_t place = (index - pattern->first) / stride_of(pattern, part) % part->count;
        const struct range *range = part->ranges;
        for (; place >= range->count; range++)
            place -= range->count;
        text_append(name, HOST_SIZE, "%0*" PRIu64, range->width, range->low + place);
    }
}

/* The first place in the group of the number that is spelt by these digits, or -1. */
static long find_number(const struct part *part, const char *digits, int length, uint64_t value)
{
    long before = 0;
    for (size_t i = 0; i < part->range_count; before += part->ranges[i++].count) {
        const struct range *range = &part->ranges[i];
        bool padded_alike = length == range->width || (length > range->width && *digits != '0');
        if (padded_alike && value >= range->low && value - range->low < range->count)
            return before + (long)(value - range->low);
    }
    return -1;
}

/* What `part` and those after it add to the first place of `name` in the pattern, or -1. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the pattern has groups
static long match(const struct pattern *pattern, const struct part *part, const char *name)
{
    if (strncmp(name, part->text, part->length) != 0)
        return -1;
    name += part->length;
    if (part->count == 0)
        return *name ? -1 : 0;
    size_t stride = stride_of(pattern, part);
    long first = -1;
    uint64_t value = 0;
    for (int length = 1; length <= DIGITS_MAX && isdigit((unsigned char)name[length - 1]);
         length++) {
        value = value * 10 + (uint64_t)(name[length - 1] - '0');
        long place = find_number(part, name, length, value);
        long rest = place < 0 ? -1 : match(pattern, part + 1, name + length);
        if (rest >= 0 && (first < 0 || place * (long)stride + rest < first))
            first = place * (long)stride + rest;
    }
    return first;
}

long hostlist_find(const struct hostlist *list, const char *name)
{
    for (size_t i = 0; list && i < list->pattern_count; i++) {
        const struct pattern *pattern = &list->patterns[i];
        long place = match(pattern, pattern->parts, name);
        if (place >= 0)
            return (long)pattern->first + place;
    }
    return -1;
}
