/* An open RDMA adapter: what its ports offer, and scratch memory for probes. */
#ifndef RAILCHECK_PROBE_ADAPTER_H
#define RAILCHECK_PROBE_ADAPTER_H

#include <ifaddrs.h>
#include <infiniband/verbs.h>

#include "observe/watchdog.h"
#include "probe/rail.h"
#include "probe/thread.h"

#define SCRATCH_SIZE ((size_t)256 << 10)

/* Assigns the result of a driver call, which the watchdog knows by the function's name. */
#define DRIVER_CALL(result, adapter, function, ...) \
    do {                                            \
        watchdog_enter((adapter)->name, #function); \
        (result) = function(__VA_ARGS__);           \
        int saved_errno = errno;                    \
        watchdog_leave();                           \
        errno = saved_errno;                        \
    } while (0)

/* Registered memory that has never held anything but test patterns. */
struct scratch {
    uint64_t *words;
    struct ibv_mr *region;
    struct scratch *next;
};

struct adapter {
    char name[DEVICE_SIZE];
    struct ibv_context *context;
    struct ibv_pd *domain;
    struct gate gate;
    size_t scratch_count;
    struct scratch *spare;
    msec given_back;
};

/* Failures here leave the driver's errno. */
struct adapter *adapter_open(const char *name, struct error *error);
void adapter_close(struct adapter *adapter);

/* Opens an adapter once for all threads. It stays open until the process ends. */
struct adapter *adapter_shared(const char *name, msec deadline, struct error *error);

/* Fills in the state, MTU and addresses of the rail that `port` names. */
int adapter_describe(struct adapter *adapter, const struct ifaddrs *interfaces, struct rail *rail,
                     struct error *error);

bool adapter_port_active(struct adapter *adapter, uint8_t port);

/*
 * Probes take turns with a few buffers, as each needs one for microseconds. More are made only
 * while those are held up. Give one back when no transfer can touch it any more; NULL is accepted.
 */
struct scratch *scratch_take(struct adapter *adapter, msec deadline, struct error *error);
void scratch_give_back(struct adapter *adapter, struct scratch *scratch);

#endif
