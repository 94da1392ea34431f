/* Slurm's plugstack.conf and the plugin that it names, read as slurmd would read them. */
#ifndef RAILCHECK_OBSERVE_PLUGSTACK_H
#define RAILCHECK_OBSERVE_PLUGSTACK_H

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

struct plugstack_entry {
    char file[PATH_MAX]; /* the one that has the line */
    bool required;
    char plugin[PATH_MAX];
    char arguments[2048];
};

/*
 * Finds the first line that loads railcheck, following `include`. A plugin without a folder is
 * looked for in the colon-separated `plugin_dirs`.
 */
bool plugstack_find(const char *path, const char *plugin_dirs, struct plugstack_entry *entry);

/* The Slurm release that a plugin was built for, as 0xYYMM, or -1. None of its code is run. */
int plugstack_release_of(const char *plugin, struct error *error);

#endif
