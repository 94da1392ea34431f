#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/select.h>
#include <unistd.h>

#include "base/text.h"

void file_close(int fd)
{
    int saved = errno;
    if (fd >= 0)
        close(fd);
    errno = saved;
}

void file_make_room(void)
{
    file_close(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, FD_SETSIZE - 1));
}

int file_open_dir(int dir, const char *path)
{
    return openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

DIR *file_list(int dir, const char *path)
{
    int fd = file_open_dir(dir, path);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        file_close(fd);
    return listing;
}

const char *file_next_name(DIR *listing)
{
    errno = 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] != '.')
            return entry->d_name;
    return NULL;
}

ssize_t file_read_value(int dir, const char *path, char *buffer, size_t size)
{
    int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, buffer, size - 1));
    file_close(fd);
    while (length > 0 && isspace((unsigned char)buffer[length - 1]))
        length--;
    buffer[length < 0 ? 0 : length] = '\0';
    return length;
}

char *file_read_all(int fd, size_t limit, size_t *length)
{
    char *text = NULL;
    size_t used = 0;
    size_t room = 0;
    for (ssize_t got = 1; got > 0; used += (size_t)got) {
        if (used == room) {
            room = room ? 2 * room : 16384;
            char *larger = realloc(text, room + 1);
            if (!larger)
                goto fail;
            text = larger;
        }
        got = TEMP_FAILURE_RETRY(read(fd, text + used, room - used));
        if (got < 0)
            goto fail;
        if (used + (size_t)got > limit) {
            errno = EFBIG;
            goto fail;
        }
    }
    text[used] = '\0';
    if (length)
        *length = used;
    return text;
fail:
    free(text);
    return NULL;
}

char *file_load(int dir, const char *path, size_t limit, size_t *length)
{
    int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
    char *text = fd < 0 ? NULL : file_read_all(fd, limit, length);
    file_close(fd);
    return text;
}

int file_write_all(int fd, const void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t wrote = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, length - done));
        if (wrote < 0)
            return -1;
        done += (size_t)wrote;
    }
    return 0;
}

int file_replace(int dir, const char *path, const char *text, size_t length, mode_t mode)
{
    char draft[PATH_MAX];
    TEXT_FORMAT(draft, "%s.%d.new", path, (int)getpid());
    unlinkat(dir, draft, 0);
    int fd = openat(dir, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return -1;
    int status = file_write_all(fd, text, length);
    if (close(fd) < 0 || status < 0 || renameat(dir, draft, dir, path) < 0) {
        int saved = errno;
        unlinkat(dir, draft, 0);
        errno = saved;
        return -1;
    }
    return 0;
}
