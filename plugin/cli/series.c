#include "cli/series.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"

#define PREFIX "railcheck_"
#define VALUE_MAX 96 /* so that five labels fit, whatever must be escaped */

struct labels labels_with(struct labels labels, const char *name, const char *value)
{
    char clean[VALUE_MAX];
    char escaped[2 * VALUE_MAX];
    size_t length = 0;
    TEXT_COPY(clean, value);
    for (const char *c = text_clean(clean); *c; c++) {
        if (*c == '"' || *c == '\\')
            escaped[length++] = '\\';
        escaped[length++] = *c;
    }
    escaped[length] = '\0';
    TEXT_APPEND(labels.text, "%s%s=\"%s\"", *labels.text ? "," : "", name, escaped);
    return labels;
}

void series_set(json_t *all, const char *name, struct labels labels, double value)
{
    if (!json_is_object(json_object_get(all, name)))
        json_object_set_new(all, name, json_object());
    /* Only integers are saved with all their digits. */
    bool whole = value >= 0 && value < 9e18 && value == (double)(json_int_t)value;
    json_object_set_new(json_object_get(all, name), labels.text,
                        whole ? json_integer((json_int_t)value) : json_real(value));
}

void series_add(json_t *all, const char *name, struct labels labels, double value)
{
    series_set(all, name, labels, json_number_at(json_object_get(all, name), labels.text) + value);
}

static void format_family(FILE *stream, const struct family *family, json_t *series)
{
    const char *labels;
    const json_t *value;
    const char *ending = strrchr(family->name, '_');
    if (json_object_size(series) == 0)
        return;
    fprintf(stream, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", family->name, family->help,
            family->name, ending && strcmp(ending, "_total") == 0 ? "counter" : "gauge");
    json_object_foreach (series, labels, value)
        fprintf(stream, PREFIX "%s%s%s%s %.15g\n", family->name, *labels ? "{" : "", labels,
                *labels ? "}" : "", json_number_value(value));
}

char *series_format(json_t *all, const struct family *families, size_t count, size_t *length)
{
    char *text = NULL;
    FILE *stream = open_memstream(&text, length);
    if (!stream)
        return NULL;
    for (size_t i = 0; i < count; i++)
        format_family(stream, &families[i], json_object_get(all, families[i].name));
    bool failed = ferror(stream);
    if (fclose(stream) == 0 && !failed)
        return text;
    free(text);
    return NULL;
}
