#include "probe/thread.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <time.h>

#include "base/clock.h"

#define STACK_SIZE ((size_t)512 << 10)
#define TICK ((msec)25)

int thread_start(void *(*work)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all, before;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&thread, &attributes, work, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    errno = failure;
    return failure ? -1 : 0;
}

void gate_init(struct gate *gate)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&gate->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&gate->lock, NULL);
}

void gate_enter(struct gate *gate)
{
    pthread_mutex_lock(&gate->lock);
}

void gate_leave(struct gate *gate)
{
    pthread_mutex_unlock(&gate->lock);
}

void gate_leave_changed(struct gate *gate)
{
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->lock);
}

bool gate_wait(struct gate *gate, msec deadline)
{
    int64_t left = clock_left(deadline);
    if (left == 0)
        return false;
    int64_t wake = microseconds() + left * 1000;
    struct timespec until = {.tv_sec = wake / 1000000, .tv_nsec = wake % 1000000 * 1000};
    pthread_cond_timedwait(&gate->changed, &gate->lock, &until);
    return true;
}

bool wait_readable(int fd, msec deadline, msec *stalled)
{
    struct pollfd waiter = {.fd = fd, .events = POLLIN};
    for (;;) {
        msec began = clock_now();
        int left = clock_left(deadline);
        int ready = poll(&waiter, 1, stalled ? (int)MIN(left, TICK) : left);
        msec overslept = clock_now() - began - TICK;
        if (stalled && overslept > TICK)
            *stalled += overslept;
        if (ready > 0 || left == 0)
            return ready > 0;
    }
}

int64_t microseconds(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

uint64_t scramble(void)
{
    static atomic_uint_fast64_t calls;
    return mix(mix(++calls) + (uint64_t)microseconds());
}

/* The finaliser of SplitMix64. */
uint64_t mix(uint64_t value)
{
    value += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

uint64_t mix_bytes(uint64_t seed, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        seed = mix(seed + ((const uint8_t *)bytes)[i]);
    return mix(seed);
}
