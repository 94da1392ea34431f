/* The one error convention: return -1 or NULL, and leave the cause in a struct error. */
#ifndef RAILCHECK_BASE_ERROR_H
#define RAILCHECK_BASE_ERROR_H

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct error {
    char text[512];
};

/* Sets the text, where %m is errno's. Keeps errno and returns -1. `error` may be NULL. */
int error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts "CONTEXT: " before the text. Keeps errno and returns -1. `error` may be NULL. */
int error_wrap(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
