/* What one probe between two ports showed. */
#ifndef RAILCHECK_JUDGE_OUTCOME_H
#define RAILCHECK_JUDGE_OUTCOME_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum rung {
    RUNG_ADDRESS,
    RUNG_CONNECT,
    RUNG_SMALL,
    RUNG_WRITE,
    RUNG_READ,
    RUNGS
};

enum result {
    RESULT_UNCHECKED, /* an end was silent, busy, late or out of resources */
    RESULT_PASSED,
    RESULT_FAILED, /* an address or transport error, or wrong data */
    RESULTS
};

extern const char *const rung_names[];
extern const char *const result_names[];

struct outcome {
    uint8_t result; /* enum result */
    uint8_t rung;   /* enum rung: the last one tried */
    bool wrong_data;
    bool not_offered; /* self_test(): this port never can be tested */
    uint32_t microseconds;
    uint64_t bytes;
    char why[120]; /* unless it passed */
};

/* Sets the result and the reason. Returns -1. */
int outcome_set(struct outcome *outcome, enum result result, const char *format, ...)
    PRINTF_LIKE(3, 4);

#endif
