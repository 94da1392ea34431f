/*
 * The state folder. Each file is one JSON object with a "format" number, and is replaced whole.
 * Anyone may read them; history is for root.
 */
#ifndef RAILCHECK_STORE_STORE_H
#define RAILCHECK_STORE_STORE_H

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/units.h"

#define STORE_FORMAT 1
#define STORE_FILE_MAX (8 << 20)

struct store {
    const char *path;
    int dir;       /* -1 if there is none: reads then find nothing */
    int lock;      /* -1 unless held */
    bool writable; /* if not, writes do nothing and succeed */
};

/*
 * Opens the folder, and makes it if `writable`. A folder that is missing is no error for a reader.
 * Whatever the result, the store is fit for the calls below.
 */
int store_open(struct store *store, const char *path, bool writable, struct error *error);
void store_close(struct store *store);

/* Shuts out other writers, for a change to the ledger. Workers do not inherit the lock. */
int store_lock(struct store *store, msec deadline, struct error *error);
void store_unlock(struct store *store);

/*
 * Returns a file's object, which the caller releases. Returns NULL with errno: ENOENT if there is
 * none, EBADMSG if it is corrupt, ENOTSUP if a later release wrote it.
 */
json_t *store_read(const struct store *store, const char *name, struct error *error);

/* Adds "format" to the object and replaces the file. It needs no lock: the last writer wins. */
int store_write(const struct store *store, const char *name, json_t *object, struct error *error);

void store_remove(const struct store *store, const char *name);

#endif
