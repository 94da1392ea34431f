/* Bounded strings. Everything here cuts what does not fit, and always ends with a NUL. */
#ifndef RAILCHECK_BASE_TEXT_H
#define RAILCHECK_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Each returns whether the whole text fitted. */
bool text_copy(char *buffer, size_t size, const char *text);
bool text_format(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
bool text_append(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

/* The same, for arrays. */
#define TEXT_COPY(array, text) text_copy(array, sizeof(array), text)
#define TEXT_FORMAT(array, ...) text_format(array, sizeof(array), __VA_ARGS__)
#define TEXT_APPEND(array, ...) text_append(array, sizeof(array), __VA_ARGS__)

/* Makes outside text one line of printable ASCII, in place: safe for logs, reasons and JSON. */
char *text_clean(char *text);

/* Cuts trailing blanks in place, and returns the first character that is not blank. */
char *text_trim(char *text);

bool text_starts(const char *text, const char *prefix);

/*
 * Copies the next word of a list that commas or blanks separate, and moves `cursor` past it.
 * Returns false at the end of the list.
 */
bool text_next_word(const char **cursor, char *word, size_t size);

/* Whether `word` is in such a list, in any letter case. */
bool text_lists(const char *list, const char *word);

/* Whether a shell pattern in such a list matches `word`, in any letter case. */
bool text_matches(const char *patterns, const char *word);

/* The place of `word` among names that end with NULL, in any letter case, or -1. */
int text_index(const char *const *names, const char *word);

/* Finds the name that a mistyped word is nearest to: offer each candidate in turn. */
struct suggestion {
    const char *word;
    const char *best; /* NULL until the first offer */
    size_t distance;
};
void suggestion_offer(struct suggestion *suggestion, const char *name);

#endif
