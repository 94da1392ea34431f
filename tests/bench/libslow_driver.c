/* Preloaded, it makes each read of a port's sysfs file last 1 ms, as a firmware command might. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) ssize_t read(int fd, void *buffer, size_t size)
{
    char link[64];
    char path[PATH_MAX] = "";
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof(path) - 1) > 0 && strstr(path, "/ports/"))
        usleep(1000);
    return syscall(SYS_read, fd, buffer, size);
}
