/* The result of `railcheck probe`, summed up so that it stays short at any size. */
#ifndef RAILCHECK_CLI_PROBE_SUMMARY_H
#define RAILCHECK_CLI_PROBE_SUMMARY_H

#include "flow/matrix.h"

#define MATRIX_SHOWN_MAX 16 /* nodes; beyond that, pairs that passed are only counted */

/* Returns a new object, as docs/peer-check.md describes it, or NULL. */
json_t *probe_summary(const struct matrix *matrix);

#endif
