/*
 * What programs hold on the RDMA adapters, from RDMA netlink. A context is one opening of a
 * device, and every other resource of a program lives in one. The kernel's own (IPoIB, Lustre, NFS)
 * have no context, and are never listed. Call these in a worker: they take driver locks.
 */
#ifndef RAILCHECK_OBSERVE_RESOURCES_H
#define RAILCHECK_OBSERVE_RESOURCES_H

#include <sys/types.h>

#include "base/error.h"
#include "observe/facts.h"

#define ADAPTERS_MAX PORTS_MAX
#define CONTEXTS_MAX 8192

struct adapter {
    char name[DEVICE_SIZE];
    uint32_t index; /* netlink's */
    char node[24];  /* under /dev/infiniband, such as "uverbs0"; empty until it is looked up */
};

struct adapters {
    size_t count;
    struct adapter items[ADAPTERS_MAX];
};

struct amounts {
    uint64_t contexts;
    uint64_t queue_pairs;
    uint64_t completion_queues;
    uint64_t memory_regions;
    uint64_t bytes;
};

/* The kernel does not use a key again until its numbers wrap. */
typedef uint64_t context_key;

struct context {
    context_key key;
    size_t adapter;  /* its place among the adapters */
    pid_t creator;   /* the thread that opened it, or 0 if that has ended */
    bool wanted;     /* set by the caller: measure this one */
    uint64_t weight; /* falls as the context is taken apart */
    struct amounts amounts;
};

struct contexts {
    size_t count;
    struct context items[CONTEXTS_MAX]; /* by key */
};

/*
 * Lists the contexts of the named adapters, and sets each adapter's index. It costs one query when
 * there are none. Leaves errno EPROTONOSUPPORT if the kernel has no RDMA netlink.
 */
int resources_list(struct adapters *adapters, struct contexts *contexts, struct error *error);

/* Sets `weight` for the wanted contexts. It asks no adapter, so it suits polling. */
int resources_weigh(const struct adapters *adapters, struct contexts *contexts,
                    struct error *error);

/* Sets `amounts` for the wanted contexts. It queries each queue pair of their adapters. */
int resources_count(const struct adapters *adapters, struct contexts *contexts,
                    struct error *error);

/* Sets each adapter's `node`, where it has one. `sys` is a descriptor of /sys. */
int resources_find_nodes(int sys, struct adapters *adapters, struct error *error);

#endif
