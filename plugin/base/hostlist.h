/*
 * Node lists in Slurm's form: n[01-16,20],gpu[1-2]x[1-4],login. A list is never expanded, so its
 * cost follows the length of its text, not the number of names.
 */
#ifndef RAILCHECK_BASE_HOSTLIST_H
#define RAILCHECK_BASE_HOSTLIST_H

#include <stddef.h>

#include "base/error.h"

#define HOST_SIZE 256 /* of a name, with its NUL */
#define HOSTLIST_NAMES_MAX 1000000

struct hostlist;

/* Commas or blanks separate names. Order and repeats are kept. An empty text is an empty list. */
struct hostlist *hostlist_parse(const char *text, struct error *error);

/* These accept NULL as an empty list. */
void hostlist_destroy(struct hostlist *list);
size_t hostlist_count(const struct hostlist *list);
/* The first place of `name` in the list, or -1. */
long hostlist_find(const struct hostlist *list, const char *name);

/* Copies the name at `index`, which is below the count, and returns `name`. */
char *hostlist_name(const struct hostlist *list, size_t index, char name[HOST_SIZE]);

#endif
