/*
 * Preloaded, answers for ethtool's statistics from $ETHTOOL_DIR/INTERFACE: lines of "NAME VALUE".
 * The name "-" stands for a statistic that came after the names were fetched.
 */
#include <errno.h>
#include <limits.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int answer(const struct ifreq *request)
{
    char path[PATH_MAX], line[128];
    snprintf(path, sizeof(path), "%s/%s", getenv("ETHTOOL_DIR"), request->ifr_name);
    FILE *file = fopen(path, "re");
    if (!file) {
        errno = EOPNOTSUPP;
        return -1;
    }
    struct ethtool_gstrings *names = (void *)request->ifr_data;
    struct ethtool_stats *values = (void *)request->ifr_data;
    for (char *value; fgets(line, sizeof(line), file) && (value = strchr(line, ' '));) {
        *value++ = '\0';
        if (names->cmd == ETHTOOL_GSTATS)
            values->data[values->n_stats++] = strtoull(value, NULL, 10);
        else if (strcmp(line, "-") != 0)
            memccpy(&names->data[names->len++ * (size_t)ETH_GSTRING_LEN], line, 0, ETH_GSTRING_LEN);
    }
    fclose(file);
    return 0;
}

__attribute__((visibility("default"))) int ioctl(int fd, unsigned long request, ...)
{
    va_list args;
    va_start(args, request);
    void *argument = va_arg(args, void *);
    va_end(args);
    return request == SIOCETHTOOL ? answer(argument)
                                  : (int)syscall(SYS_ioctl, fd, request, argument);
}
