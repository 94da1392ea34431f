#include "observe/node.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"

#define BOOT_ID "/proc/sys/kernel/random/boot_id"

int node_boot_id(int sys, char *id, size_t size)
{
    if (file_read_value(sys, ".." BOOT_ID, id, size) > 0)
        return 0;
    return errno == ENOENT && file_read_value(AT_FDCWD, BOOT_ID, id, size) > 0 ? 0 : -1;
}

bool node_has_process_of(uid_t user)
{
    DIR *listing = file_list(AT_FDCWD, "/proc");
    if (!listing)
        return false;
    bool found = false;
    struct stat status;
    for (const char *name; !found && (name = file_next_name(listing));)
        found = isdigit((unsigned char)*name) && fstatat(dirfd(listing), name, &status, 0) == 0 &&
                status.st_uid == user;
    closedir(listing);
    return found;
}
