#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#define SEPARATORS ", \t"
#define WORD_MAX 128

bool text_copy(char *buffer, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    memmove(buffer, text, length);
    bool whole = text[length] == '\0';
    buffer[length] = '\0';
    return whole;
}

bool text_format(char *buffer, size_t size, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(buffer, size, format, args);
    va_end(args);
    return length >= 0 && (size_t)length < size;
}

bool text_append(char *buffer, size_t size, const char *format, ...)
{
    size_t used = strlen(buffer);
    va_list args;
    va_start(args, format);
    int length = vsnprintf(buffer + used, size - used, format, args);
    va_end(args);
    return length >= 0 && (size_t)length < size - used;
}

char *text_clean(char *text)
{
    for (unsigned char *c = (unsigned char *)text; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = isspace(*c) ? ' ' : '?';
    return text;
}

char *text_trim(char *text)
{
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_next_word(const char **cursor, char *word, size_t size)
{
    const char *start = *cursor + strspn(*cursor, SEPARATORS);
    size_t length = strcspn(start, SEPARATORS);
    text_copy(word, MIN(size, length + 1), start);
    *cursor = start + length;
    return length > 0;
}

bool text_lists(const char *list, const char *word)
{
    for (char item[WORD_MAX]; text_next_word(&list, item, sizeof(item));)
        if (strcasecmp(item, word) == 0)
            return true;
    return false;
}

bool text_matches(const char *patterns, const char *word)
{
    for (char pattern[WORD_MAX]; text_next_word(&patterns, pattern, sizeof(pattern));)
        if (fnmatch(pattern, word, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

int text_index(const char *const *names, const char *word)
{
    for (int i = 0; names[i]; i++)
        if (strcasecmp(names[i], word) == 0)
            return i;
    return -1;
}

/* The fewest characters to add, drop or change to turn one into the other. */
static size_t edit_distance(const char *word, const char *name)
{
    size_t row[WORD_MAX + 1];
    size_t length = strnlen(name, WORD_MAX);
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *word; word++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t changed = diagonal + (tolower((unsigned char)*word) != name[i - 1]);
            size_t shifted = MIN(row[i], row[i - 1]) + 1;
            diagonal = row[i];
            row[i] = MIN(changed, shifted);
        }
    }
    return row[length];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    size_t distance = edit_distance(suggestion->word, name);
    if (!suggestion->best || distance < suggestion->distance) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
