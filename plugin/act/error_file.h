/* Adding a note to a job's error file. The owner chose the path, so root never opens it. */
#ifndef RAILCHECK_ACT_ERROR_FILE_H
#define RAILCHECK_ACT_ERROR_FILE_H

#include <limits.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/units.h"

struct error_file {
    char path[PATH_MAX];
    uid_t user;
    gid_t group;
};

/*
 * Appends in a child that has become the owner, and is left behind at the deadline. It writes only
 * to a regular file of the owner's that exists. Many nodes may have the same to say, so a note
 * whose last line already stands twice near the file's end is left out.
 */
int error_file_append(const struct error_file *file, const char *note, msec deadline,
                      struct error *error);

#endif
