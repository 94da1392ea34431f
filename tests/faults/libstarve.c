/*
 * Preloaded into railcheck. Fails the allocations from number $STARVE_FROM to $STARVE_TO, counted
 * from main()'s umask() over all threads and workers. At the exit it prints
 *
 *     starve: ALLOCATIONS BLOCKS_LEFT DESCRIPTORS_LEFT
 *
 * Under AddressSanitizer the blocks mean nothing, and its own leak check applies.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <pwd.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define DESCRIPTORS_MAX 64

/* Declares `next`, the function that this one stands before. */
#define NEXT(name)                 \
    static __typeof__(name) *next; \
    next = next ? next : (__typeof__(name) *)dlsym(RTLD_NEXT, #name)

static atomic_long *allocations; /* shared with the workers; NULL before main() */
static atomic_long blocks;
static long first;
static long last;
static int inherited;
static pid_t hook;
static _Thread_local bool looking_up __attribute__((tls_model("initial-exec")));

static bool starves(void)
{
    long number = allocations && !looking_up ? ++*allocations : -1;
    if (number < first || number > last)
        return false;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block)
{
    blocks += block && allocations;
    return block;
}

EXPORT void *malloc(size_t size)
{
    NEXT(malloc);
    return starves() ? NULL : counted(next(size));
}

EXPORT void *calloc(size_t count, size_t size)
{
    NEXT(calloc);
    return starves() ? NULL : counted(next(count, size));
}

EXPORT void *realloc(void *block, size_t size)
{
    NEXT(realloc);
    return starves() ? NULL : block ? next(block, size) : counted(next(block, size));
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    NEXT(posix_memalign);
    int failure = starves() ? ENOMEM : next(block, alignment, size);
    counted(failure ? NULL : *block);
    return failure;
}

/* dlsym() frees the message of its last failure, which may be before we know the real free(). */
EXPORT void free(void *block)
{
    static _Thread_local volatile bool asking __attribute__((tls_model("initial-exec")));
    if (asking)
        return;
    asking = true;
    NEXT(free);
    asking = false;
    blocks -= block && allocations;
    next(block);
}

/* The sanitizer would serve these three without a call to the above. */
EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    return realloc(block, count * size);
}

EXPORT char *strndup(const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    char *copy = calloc(length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

EXPORT char *strdup(const char *text)
{
    return strndup(text, strlen(text));
}

/* glibc 2.36's name services crash when refused memory, so a lookup fails whole or not at all. */
EXPORT int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                       struct addrinfo **pai)
{
    NEXT(getaddrinfo);
    if (starves())
        return EAI_MEMORY;
    looking_up = true;
    int status = next(name, service, req, pai);
    looking_up = false;
    return status;
}

EXPORT struct passwd *getpwuid(uid_t uid)
{
    NEXT(getpwuid);
    if (starves())
        return NULL;
    looking_up = true;
    struct passwd *entry = next(uid);
    looking_up = false;
    return entry;
}

static long setting(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

static int count_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < DESCRIPTORS_MAX; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

EXPORT mode_t umask(mode_t mask)
{
    if (!hook) {
        hook = getpid();
        first = setting("STARVE_FROM");
        last = setting("STARVE_TO");
        inherited = count_descriptors();
        unsetenv("LD_PRELOAD");
        allocations = mmap(NULL, sizeof(*allocations), PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    }
    return (mode_t)syscall(SYS_umask, mask);
}

__attribute__((destructor)) static void report(void)
{
    if (getpid() != hook)
        return;
    long made = *allocations;
    last = 0;
    umask(0);
    void (*release_libc)(void) = (void (*)(void))dlsym(RTLD_NEXT, "__libc_freeres");
    if (release_libc && !getenv("ASAN_OPTIONS"))
        release_libc();
    long left = blocks;
    dprintf(STDERR_FILENO, "starve: %ld %ld %d\n", made, left, count_descriptors() - inherited);
}
