#include "act/error_file.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"

#define TAIL_SIZE 4096
#define NOT_OWNERS_FILE 255 /* the child's other exit statuses are errno's */

static int become(const struct error_file *file)
{
    const struct passwd *entry = getpwuid(file->user);
    if ((entry ? initgroups(entry->pw_name, file->group) : setgroups(0, NULL)) < 0 ||
        setresgid(file->group, file->group, file->group) < 0)
        return -1;
    return setresuid(file->user, file->user, file->user);
}

static int times_said(const char *tail, size_t length, const char *note)
{
    const char *newline = memrchr(note, '\n', strlen(note) - 1);
    const char *line = newline ? newline + 1 : note;
    int times = 0;
    for (const char *at = tail; (at = memmem(at, length - (size_t)(at - tail), line, strlen(line)));
         at++)
        times++;
    return times;
}

/* Returns the child's exit status. */
static int append(const struct error_file *file, const char *note)
{
    struct stat status;
    if (child_detach_streams() < 0 || become(file) < 0 || lstat(file->path, &status) < 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return S_ISCHR(status.st_mode) ? 0 : NOT_OWNERS_FILE; /* /dev/null is a fair choice */
    int fd = open(file->path, O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return errno;
    /* On NFS, appends from two nodes overwrite each other unless they lock. Some mounts can't. */
    fcntl(fd, F_SETLKW, &(struct flock){.l_type = F_WRLCK});
    if (fstat(fd, &status) < 0)
        return errno;
    if (!S_ISREG(status.st_mode) || status.st_uid != file->user)
        return NOT_OWNERS_FILE;

    char tail[TAIL_SIZE];
    ssize_t length = pread(fd, tail, sizeof(tail), MAX(0, status.st_size - TAIL_SIZE));
    if (length > 0 && times_said(tail, (size_t)length, note) >= 2)
        return 0;
    if (length > 0 && tail[length - 1] != '\n' && file_write_all(fd, "\n", 1) < 0)
        return errno;
    return file_write_all(fd, note, strlen(note)) < 0 || close(fd) < 0 ? errno : 0;
}

int error_file_append(const struct error_file *file, const char *note, msec deadline,
                      struct error *error)
{
    pid_t child = fork();
    if (child < 0)
        return error_set(error, "cannot start a writer: %m");
    if (child == 0)
        _exit(append(file, note));
    int status = child_wait(child, NULL, deadline);
    if (status < 0)
        child_kill(child);
    if (status < 0 || !WIFEXITED(status))
        return error_set(error, "%s could not be written in time", file->path);
    if (WEXITSTATUS(status) == NOT_OWNERS_FILE)
        return error_set(error, "%s is not a regular file of the owner's", file->path);
    errno = WEXITSTATUS(status);
    return errno ? error_set(error, "cannot write to %s: %m", file->path) : 0;
}
