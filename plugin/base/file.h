/* Small files, by a folder's descriptor (or AT_FDCWD) and a name. Failures return -1 with errno. */
#ifndef RAILCHECK_BASE_FILE_H
#define RAILCHECK_BASE_FILE_H

#include <dirent.h>
#include <stddef.h>
#include <sys/types.h>

/* Opens a folder for use as `dir` below. */
int file_open_dir(int dir, const char *path);

/* Opens a folder for readdir(). The caller calls closedir(). */
DIR *file_list(int dir, const char *path);

/* The next name in a folder that does not begin with a dot, or NULL. */
const char *file_next_name(DIR *listing);

/* Reads a sysfs or /proc value in one call, without trailing blanks. Returns its length. */
ssize_t file_read_value(int dir, const char *path, char *buffer, size_t size);

/*
 * Reads `fd` to its end. Returns the text with a NUL after it, which the caller frees, or NULL
 * with errno: EFBIG past `limit` bytes. `length` may be NULL.
 */
char *file_read_all(int fd, size_t limit, size_t *length);

/* The same, by name. */
char *file_load(int dir, const char *path, size_t limit, size_t *length);

int file_write_all(int fd, const void *data, size_t length);

/* Replaces a file so that a reader sees all of the old text or all of the new. */
int file_replace(int dir, const char *path, const char *text, size_t length, mode_t mode);

/* Closes `fd` unless it is negative, and keeps errno. */
void file_close(int fd);

/*
 * Call before starting threads that open many files. Once it has threads, a process waits for
 * milliseconds each time that the kernel doubles its table of descriptors.
 */
void file_make_room(void);

#endif
