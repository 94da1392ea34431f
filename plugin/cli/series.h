/*
 * Prometheus series, kept between hooks as a JSON object: {"name": {"labels": value}}. Names lack
 * their prefix, and labels are as they stand between the braces.
 */
#ifndef RAILCHECK_CLI_SERIES_H
#define RAILCHECK_CLI_SERIES_H

#include <jansson.h>
#include <stddef.h>

struct family {
    const char *name; /* a counter's ends in _total; the others are gauges */
    const char *help;
};

struct labels {
    char text[1024];
};

#define NO_LABELS ((struct labels){""})

/* Returns the labels with one more, whose value may be any text. */
struct labels labels_with(struct labels labels, const char *name, const char *value);

void series_set(json_t *all, const char *name, struct labels labels, double value);
/* A series that is new starts at 0. */
void series_add(json_t *all, const char *name, struct labels labels, double value);

/* The text format, of these families alone. The caller frees it. NULL without memory. */
char *series_format(json_t *all, const struct family *families, size_t count, size_t *length);

#endif
