/* The history: one JSON object a line, in two files of at most 8 MiB, the older making way. */
#ifndef RAILCHECK_STORE_HISTORY_H
#define RAILCHECK_STORE_HISTORY_H

#include "store/store.h"

/* Adds "format" to the record, and appends it. Takes the lock if the files must turn over. */
int history_append(struct store *store, json_t *record, msec deadline, struct error *error);

/*
 * Calls `visit` for each record, oldest first, whose line holds `needle` (which may be ""). Torn
 * lines are passed over. The record is released after the call.
 */
int history_each(const struct store *store, const char *needle,
                 void (*visit)(json_t *record, void *context), void *context, struct error *error);

/* The same, and several times as fast: each record ends before its "ports". */
int history_skim(const struct store *store, const char *needle,
                 void (*visit)(json_t *record, void *context), void *context, struct error *error);

#endif
