/* The ledger as JSON. docs/architecture.md gives the format. */
#ifndef RAILCHECK_STORE_LEDGER_FILE_H
#define RAILCHECK_STORE_LEDGER_FILE_H

#include "judge/ledger.h"
#include "store/store.h"

#define LEDGER_FILE "ledger.json"

/* Returns a new object. If memory has run out, json_memory_failed() says so. */
json_t *ledger_encode(const struct ledger *ledger);

/* Fills an empty ledger. Fails with EBADMSG or ENOMEM, and leaves it empty. */
int ledger_decode(struct ledger *ledger, json_t *object);

/* Replaces what the ledger holds with the file's. Fails as store_read() does, leaving it empty. */
int ledger_load(const struct store *store, struct ledger *ledger, struct error *error);
int ledger_save(const struct store *store, const struct ledger *ledger, struct error *error);

#endif
