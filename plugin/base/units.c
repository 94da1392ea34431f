#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

struct unit {
    const char *names;
    int64_t scale;
};

/* Largest first. A unit's first name is the one we print. */
static const struct unit time_units[] = {
    {"d day days", DAY},
    {"h hr hrs hour hours", HOUR},
    {"m min mins minute minutes", MINUTE},
    {"s sec secs second seconds", SECOND},
    {"ms", 1},
    {NULL, 0},
};

static const struct unit size_units[] = {
    {"TiB T TB", INT64_C(1) << 40},
    {"GiB G GB", 1 << 30},
    {"MiB M MB", 1 << 20},
    {"KiB K KB", 1 << 10},
    {"B", 1},
    {NULL, 0},
};

int parse_count(const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno)
        return -1;
    *value = number;
    return 0;
}

/* Reads a number and the blanks after it, and moves the cursor past them. */
static int scan_real(const char **cursor, double *value)
{
    const char *text = *cursor;
    char *end;
    *value = strtod(text, &end);
    if (end == text || !isfinite(*value) || *text == '-' ||
        strspn(text, "0123456789.eE+-") < (size_t)(end - text))
        return -1;
    *cursor = end + strspn(end, " \t");
    return 0;
}

int parse_real(const char *text, double *value)
{
    return scan_real(&text, value) < 0 || *text ? -1 : 0;
}

/* Adds up terms such as "1h 30m". A number that stands alone is in `bare` units. */
static int parse_terms(const char *text, const struct unit *units, int64_t bare, double *sum)
{
    if (parse_real(text, sum) == 0) {
        *sum *= (double)bare;
        return 0;
    }
    *sum = 0;
    do {
        double number;
        char name[16];
        if (scan_real(&text, &number) < 0)
            return -1;
        size_t length = strcspn(text, "0123456789 \t");
        TEXT_FORMAT(name, "%.*s", (int)length, text);
        const struct unit *unit = units;
        while (unit->names && !text_lists(unit->names, name))
            unit++;
        if (!unit->names)
            return -1;
        *sum += number * (double)unit->scale;
        text += length + strspn(text + length, " \t");
    } while (*text);
    return 0;
}

int parse_duration(const char *text, msec *value)
{
    double sum;
    if (parse_terms(text, time_units, SECOND, &sum) < 0 || sum > 3653.0 * DAY)
        return -1;
    *value = (msec)(sum + 0.5); // NOLINT(bugprone-incorrect-roundings): never negative
    return 0;
}

int parse_size(const char *text, uint64_t *value)
{
    double sum;
    if (parse_terms(text, size_units, 1, &sum) < 0 || sum > 0x1p62)
        return -1;
    *value = (uint64_t)sum;
    return 0;
}

int parse_switch(const char *text, bool *value)
{
    *value = text_lists("yes true on 1", text);
    return *value || text_lists("no false off 0", text) ? 0 : -1;
}

static struct label in_unit(double number, const char *gap, const struct unit *unit)
{
    struct label label;
    int decimals = number < 10 && number != (double)(int64_t)number;
    TEXT_FORMAT(label.text, "%.*f%s%.*s", decimals, number, gap, (int)strcspn(unit->names, " "),
                unit->names);
    return label;
}

static struct label rounded(double value, const char *gap, const struct unit *unit)
{
    while (unit[1].names && value < (double)unit->scale)
        unit++;
    return in_unit(value / (double)unit->scale, gap, unit);
}

struct label format_duration(msec value)
{
    const struct unit *unit = time_units;
    if (value == 0)
        return (struct label){"0s"};
    /* One day reads better as 24h. */
    while (value % unit->scale != 0 || (value == DAY && unit->scale == DAY))
        unit++;
    int64_t whole = value / unit->scale;
    return in_unit((double)whole, "", unit);
}

struct label format_elapsed(msec value)
{
    return rounded((double)value, "", time_units);
}

struct label format_size(uint64_t bytes)
{
    return rounded((double)bytes, " ", size_units);
}
