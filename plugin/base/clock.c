#include "base/clock.h"

#include <limits.h>
#include <poll.h>
#include <sys/param.h>
#include <time.h>

static msec read_clock(clockid_t id)
{
    struct timespec now = {0};
    clock_gettime(id, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000000;
}

msec clock_now(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

msec clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

int clock_left(msec deadline)
{
    msec left = deadline - clock_now();
    return (int)MAX(0, MIN(left, INT_MAX));
}

void clock_sleep(msec duration, msec deadline)
{
    msec wake = clock_now() + duration;
    wake = MIN(wake, deadline);
    for (int left; (left = clock_left(wake)) > 0;)
        poll(NULL, 0, left);
}
