/* The RDMA contexts that a later check must know about: suspects, and holders found by a walk. */
#ifndef RAILCHECK_STORE_TRACKS_H
#define RAILCHECK_STORE_TRACKS_H

#include "judge/stuck_holders.h"
#include "store/store.h"

/*
 * Reads those of this boot. The caller frees `items`. A file that is missing or damaged gives
 * none, which costs a wait or a walk, and never a wrong drain.
 */
struct tracks tracks_load(const struct store *store, const char *boot);

/* Replaces the file, or removes it if there are no tracks. */
int tracks_save(const struct store *store, const char *boot, const struct tracks *tracks,
                struct error *error);

#endif
