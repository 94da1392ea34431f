/* One RC queue pair, and the transfers of a probe. The far end's program takes no part in them. */
#ifndef RAILCHECK_PROBE_QUEUE_H
#define RAILCHECK_PROBE_QUEUE_H

#include "judge/outcome.h"
#include "probe/adapter.h"

/* What the other end must know to connect. */
struct endpoint {
    uint32_t number;
    uint32_t sequence;
};

/* Scratch memory, as the other end addresses it. */
struct target {
    uint64_t address;
    uint32_t key;
};

/* Starts zeroed. */
struct queue {
    struct adapter *adapter;
    struct ibv_comp_channel *channel;
    struct ibv_cq *completions;
    struct ibv_qp *pair;
    struct scratch *scratch;
    struct endpoint endpoint;
    bool patient;
};

/* How a probe waits for the network. */
struct watch {
    msec deadline;
    void (*overdue)(void *context); /* called once, if a wait is far too long; may be NULL */
    void *context;
    msec waited;  /* in the last wait */
    msec stalled; /* the part of it in which this thread could not run */
};

/* Waits until `fd` can be read. Returns false at `until` or the watch's deadline. */
bool watch_wait(struct watch *watch, int fd, msec until);

/* The attributes of a change of state. Each returns their mask. */
int queue_init_attributes(const struct route *route, struct ibv_qp_attr *attributes);
int queue_receive_attributes(const struct route *route, const struct endpoint *far,
                             struct ibv_qp_attr *attributes);
int queue_send_attributes(const struct endpoint *near, bool patient,
                          struct ibv_qp_attr *attributes);

/* These return -1 with the driver's errno. Only an `active` queue can start transfers. */
int queue_create(struct queue *queue, struct adapter *adapter, const struct route *route,
                 bool active, struct error *error);
int queue_connect(struct queue *queue, const struct route *route, const struct endpoint *far,
                  struct error *error);
/* A patient queue takes three times as long to give up on a packet. */
int queue_start(struct queue *queue, bool patient, struct error *error);
int queue_expose(struct queue *queue, msec deadline, struct target *target, struct error *error);

/*
 * Climbs the small, write and read rungs, then keeps the link loaded for `load`. Returns -1 unless
 * all passed. An error that is not the network's leaves it unchecked, with errno EIO.
 */
int queue_climb(struct queue *queue, const struct target *target, msec load, struct watch *watch,
                struct outcome *outcome);

void queue_destroy(struct queue *queue);

#endif
