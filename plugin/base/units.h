/* Numbers as people write them. Parsers take the whole string, and return 0 or -1. */
#ifndef RAILCHECK_BASE_UNITS_H
#define RAILCHECK_BASE_UNITS_H

#include <stdbool.h>
#include <stdint.h>

typedef int64_t msec;

#define SECOND ((msec)1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* A short text returned by value, for use as a printf argument: format_size(n).text */
struct label {
    char text[32];
};

/* Decimal digits alone. */
int parse_count(const char *text, uint64_t *value);
/* A finite decimal number that is not negative, such as 2.5 or 1e-12. */
int parse_real(const char *text, double *value);
/* 500ms, 30s, 10m, 24h, 7d, 1h30m, or bare seconds. At most ten years. */
int parse_duration(const char *text, msec *value);
/* Bytes: 4096, 256K, 8MiB, 1G. The units are powers of 1024. */
int parse_size(const char *text, uint64_t *value);
/* yes, true, on, 1, or no, false, off, 0. */
int parse_switch(const char *text, bool *value);

/* Exact, in the largest unit that divides it; parse_duration() reads it back. */
struct label format_duration(msec value);
/* Rounded for reading: 3.2s, 14m, 5.5h. */
struct label format_elapsed(msec value);
/* Rounded for reading: 512 B, 1.5 GiB. */
struct label format_size(uint64_t bytes);

#endif
