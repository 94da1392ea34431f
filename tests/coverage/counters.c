/*
 * For `make coverage`. gcov writes its counters at exit(), which a killed worker never reaches,
 * and which the responder reaches with no right to write. So all processes count in one shared
 * file, COUNTERS, and a last one, with $COVERAGE_DUMP set, writes it out in gcov's form.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef COUNTERS /* the link of each program names its own */
#define COUNTERS ""
#endif

extern char counters_begin[], counters_end[]; /* from counters.ld */

void __gcov_dump(void);
void __wrap___gcov_exit(void);
pid_t __wrap___gcov_fork(void);

void __wrap___gcov_exit(void)
{
}

/* gcov's own would zero the counters in the child. */
pid_t __wrap___gcov_fork(void)
{
    return fork();
}

__attribute__((constructor)) static void share_counters(void)
{
    size_t size = (size_t)counters_end - (size_t)counters_begin;
    int fd = open(COUNTERS, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return;
    if (ftruncate(fd, (off_t)size) < 0 || mmap(counters_begin, size, PROT_READ | PROT_WRITE,
                                               MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED)
        abort();
    close(fd);
    if (getenv("COVERAGE_DUMP")) {
        __gcov_dump();
        _exit(0);
    }
}
