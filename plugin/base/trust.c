#include "base/trust.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

static int check_one(const struct stat *status, const char *path, bool is_parent,
                     struct error *error)
{
    /* In a sticky folder, such as /tmp, others cannot replace what root owns. */
    bool sticky = is_parent && (status->st_mode & S_ISVTX);
    bool roots_group = is_parent && status->st_gid == 0;
    bool shared = status->st_mode & (roots_group ? S_IWOTH : S_IWOTH | S_IWGRP);
    errno = EPERM;
    if (status->st_uid != 0)
        return error_set(error, "%s is not owned by root; run 'chown root %s'", path, path);
    if (shared && !sticky && !S_ISCHR(status->st_mode))
        return error_set(error, "%s is writable by others; run 'chmod go-w %s'", path, path);
    return 0;
}

int trust_check(int fd, const char *path, struct error *error)
{
    struct stat status;
    if (geteuid() != 0)
        return 0;
    if (fstat(fd, &status) < 0)
        return error_set(error, "cannot examine %s: %m", path);
    if (check_one(&status, path, false, error) < 0)
        return -1;

    char parent[PATH_MAX];
    TEXT_COPY(parent, path);
    for (char *slash; (slash = strrchr(parent, '/')) && slash != parent;) {
        *slash = '\0';
        if (stat(parent, &status) < 0)
            return error_set(error, "cannot examine %s: %m", parent);
        if (check_one(&status, parent, true, error) < 0)
            return error_wrap(error, "others could replace %s", path);
    }
    return 0;
}
