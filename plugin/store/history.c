#include "store/history.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"

#define NEWER "history.jsonl"
#define OLDER "history.1.jsonl"

static bool is_full(const struct store *store)
{
    struct stat status;
    return fstatat(store->dir, NEWER, &status, 0) == 0 && status.st_size >= STORE_FILE_MAX;
}

static int turn_over(struct store *store, msec deadline, struct error *error)
{
    if (store_lock(store, deadline, error) < 0)
        return -1;
    int status = is_full(store) ? renameat(store->dir, NEWER, store->dir, OLDER) : 0;
    store_unlock(store);
    return status < 0 ? error_set(error, "cannot rename %s/" NEWER ": %m", store->path) : 0;
}

/* One write, so that hooks which end together do not mix their lines. */
static int append_line(int fd, char *line)
{
    char last = '\n';
    off_t size = lseek(fd, 0, SEEK_END);
    bool torn = size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n';
    struct iovec parts[] = {{"\n", torn}, {line, strlen(line)}, {"\n", 1}};
    errno = ENOSPC;
    return writev(fd, parts, COUNT_OF(parts)) == (ssize_t)(torn + strlen(line) + 1) ? 0 : -1;
}

int history_append(struct store *store, json_t *record, msec deadline, struct error *error)
{
    if (!store->writable)
        return 0;
    if (is_full(store) && turn_over(store, deadline, error) < 0)
        return -1;
    json_object_set_new(record, "format", json_integer(STORE_FORMAT));
    char *line = json_to_text(record, JSON_COMPACT);
    errno = ENOMEM;
    int fd = line ? openat(store->dir, NEWER, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    int status = fd < 0 ? -1 : append_line(fd, line);
    if (status < 0)
        error_set(error, "cannot add to %s/" NEWER ": %m", store->path);
    file_close(fd);
    free(line);
    return status;
}

struct walk {
    const char *needle;
    bool brief;
    void (*visit)(json_t *record, void *context);
    void *context;
};

static json_t *parse_line(char *line, size_t size, bool brief)
{
    static const char tail[] = ",\"ports\":[";
    char *cut = brief ? memmem(line, size, tail, strlen(tail)) : NULL;
    if (cut && line[size - 1] == '}') {
        *cut = '}';
        size = (size_t)(cut - line) + 1;
    }
    return json_loadb(line, size, 0, NULL);
}

static void each_line(char *text, size_t length, const struct walk *walk)
{
    char *end = text + length;
    for (char *line = text, *next; line < end; line = next + 1) {
        next = memchr(line, '\n', (size_t)(end - line));
        next = next ? next : end;
        size_t size = (size_t)(next - line);
        json_t *record = memmem(line, size, walk->needle, strlen(walk->needle))
                             ? parse_line(line, size, walk->brief)
                             : NULL;
        if (json_is_object(record))
            walk->visit(record, walk->context);
        json_decref(record);
    }
}

static int each_file(const struct store *store, struct walk walk, struct error *error)
{
    static const char *const names[] = {OLDER, NEWER};
    for (size_t i = 0; store->dir >= 0 && i < COUNT_OF(names); i++) {
        size_t length;
        char *text = file_load(store->dir, names[i], (size_t)2 * STORE_FILE_MAX, &length);
        if (!text && errno != ENOENT)
            return error_set(error, "cannot read %s/%s: %m", store->path, names[i]);
        if (text)
            each_line(text, length, &walk);
        free(text);
    }
    return json_memory_failed() ? error_set(error, "no memory to read the history") : 0;
}

int history_each(const struct store *store, const char *needle,
                 void (*visit)(json_t *record, void *context), void *context, struct error *error)
{
    return each_file(store, (struct walk){needle, false, visit, context}, error);
}

int history_skim(const struct store *store, const char *needle,
                 void (*visit)(json_t *record, void *context), void *context, struct error *error)
{
    return each_file(store, (struct walk){needle, true, visit, context}, error);
}
