/*
 * jansson, made safe against a failed allocation. It can then drop part of a document without a
 * word, so we note the failure, and trust no document from then on.
 */
#ifndef RAILCHECK_BASE_JSON_H
#define RAILCHECK_BASE_JSON_H

#include <jansson.h>
#include <stdbool.h>

/* Call before any other use of jansson. */
void json_watch_memory(void);
bool json_memory_failed(void);

/* The object as one line, which the caller frees, or NULL if any allocation has failed. */
char *json_to_text(const json_t *object, size_t flags);

/* A member's value; "" or 0 if it is missing or of another type. */
const char *json_text_at(const json_t *object, const char *key);
double json_number_at(const json_t *object, const char *key);

/* A string made printable, or null for NULL and "". */
json_t *json_text_or_null(const char *text);

#endif
