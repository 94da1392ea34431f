#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/trust.h"

int store_open(struct store *store, const char *path, bool writable, struct error *error)
{
    *store = (struct store){.path = path, .dir = -1, .lock = -1};
    int dir = file_open_dir(AT_FDCWD, path);
    if (dir < 0 && errno == ENOENT && !writable)
        return 0;
    if (dir < 0 && errno == ENOENT && (mkdir(path, 0755) == 0 || errno == EEXIST))
        dir = file_open_dir(AT_FDCWD, path);
    if (dir < 0)
        return error_set(error, "cannot open the state folder %s: %m", path);
    if (trust_check(dir, path, error) < 0) {
        close(dir);
        return error_wrap(error, "cannot use the state folder");
    }
    store->dir = dir;
    store->writable = writable;
    return 0;
}

void store_close(struct store *store)
{
    store_unlock(store);
    file_close(store->dir);
    store->dir = -1;
}

static void interrupt(int signal)
{
    (void)signal;
}

/* The timer repeats, in case it first rings before the wait has begun. */
static int wait_for_lock(int fd, msec deadline)
{
    struct flock whole = {.l_type = F_WRLCK};
    if (fcntl(fd, F_SETLK, &whole) == 0)
        return 0;
    int left = MAX(1, clock_left(deadline));
    struct itimerval timer = {{0, 10000}, {left / 1000, left % 1000 * 1000L}};
    if (sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL) < 0 ||
        setitimer(ITIMER_REAL, &timer, NULL) < 0)
        return -1;
    int status = fcntl(fd, F_SETLKW, &whole);
    int saved = errno == EINTR ? ETIMEDOUT : errno;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    errno = saved;
    return status;
}

int store_lock(struct store *store, msec deadline, struct error *error)
{
    if (!store->writable)
        return 0;
    /* Whoever can open this file can hold us up, so no one else may. */
    int fd = openat(store->dir, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || wait_for_lock(fd, deadline) < 0) {
        file_close(fd);
        return error_set(error, "cannot lock the state folder %s: %m", store->path);
    }
    store->lock = fd;
    return 0;
}

void store_unlock(struct store *store)
{
    file_close(store->lock);
    store->lock = -1;
}

json_t *store_read(const struct store *store, const char *name, struct error *error)
{
    size_t length;
    errno = ENOENT;
    char *text = store->dir < 0 ? NULL : file_load(store->dir, name, STORE_FILE_MAX, &length);
    if (!text && errno != EFBIG) {
        error_set(error, "cannot read %s/%s: %m", store->path, name);
        return NULL;
    }
    json_t *object = text ? json_loadb(text, length, 0, NULL) : NULL;
    free(text);
    double format = json_number_at(object, "format");
    if (format == STORE_FORMAT && !json_memory_failed())
        return object;
    json_decref(object);
    errno = json_memory_failed() ? ENOMEM : format > STORE_FORMAT ? ENOTSUP : EBADMSG;
    error_set(error, "%s/%s %s", store->path, name,
              errno == ENOMEM    ? "does not fit in memory"
              : errno == ENOTSUP ? "was written by a later release of railcheck"
                                 : "is corrupt");
    return NULL;
}

int store_write(const struct store *store, const char *name, json_t *object, struct error *error)
{
    if (!store->writable)
        return 0;
    json_object_set_new(object, "format", json_integer(STORE_FORMAT));
    char *text = json_to_text(object, JSON_COMPACT);
    errno = text ? EFBIG : ENOMEM;
    size_t length = text ? strlen(text) : SIZE_MAX;
    int status = length > STORE_FILE_MAX ? -1 : file_replace(store->dir, name, text, length, 0644);
    if (status < 0)
        error_set(error, "cannot write %s/%s: %m", store->path, name);
    free(text);
    return status;
}

void store_remove(const struct store *store, const char *name)
{
    if (store->writable)
        unlinkat(store->dir, name, 0);
}
