#include "probe/queue.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

#define SMALL_SIZE 64
#define WORDS (SCRATCH_SIZE / sizeof(uint64_t))
#define DEPTH 64 /* requests in flight */
#define LOAD_WRITES 16
#define HOP_LIMIT 64
#define OVERDUE ((msec)400)
#define SEQUENCE_MASK 0xffffff

bool watch_wait(struct watch *watch, int fd, msec until)
{
    msec began = clock_now();
    until = MIN(until, watch->deadline);
    watch->stalled = 0;
    bool ready = wait_readable(fd, MIN(until, began + OVERDUE), &watch->stalled);
    if (!ready && clock_left(until) > 0) {
        if (watch->overdue && watch->stalled < OVERDUE / 2) {
            watch->overdue(watch->context);
            watch->overdue = NULL;
        }
        ready = wait_readable(fd, until, &watch->stalled);
    }
    watch->waited = clock_now() - began;
    return ready;
}

int queue_init_attributes(const struct route *route, struct ibv_qp_attr *attributes)
{
    *attributes = (struct ibv_qp_attr){
        .qp_state = IBV_QPS_INIT,
        .port_num = route->near.port,
        .pkey_index = route->near.pkey_index,
        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
    };
    return IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS;
}

static struct ibv_ah_attr path_of(const struct route *route)
{
    struct ibv_ah_attr path = {
        .port_num = route->near.port,
        .dlid = route->ethernet ? 0 : route->far.lid,
        .sl = route->service_level,
        .is_global = route->global,
    };
    if (route->global) {
        memcpy(path.grh.dgid.raw, &route->far.gid, sizeof(path.grh.dgid.raw));
        path.grh.sgid_index = route->near.gid_index;
        path.grh.traffic_class = route->traffic_class;
        path.grh.flow_label = route->flow_label & IB_GRH_FLOWLABEL_MASK;
        /* On InfiniBand, a limit above 1 asks for a router. */
        path.grh.hop_limit = route->ethernet ? HOP_LIMIT : 1;
    }
    return path;
}

int queue_receive_attributes(const struct route *route, const struct endpoint *far,
                             struct ibv_qp_attr *attributes)
{
    enum ibv_mtu mtu = IBV_MTU_256;
    while (mtu < IBV_MTU_4096 && 256U << mtu <= route->mtu)
        mtu++;
    *attributes = (struct ibv_qp_attr){
        .qp_state = IBV_QPS_RTR,
        .ah_attr = path_of(route),
        .path_mtu = mtu,
        .dest_qp_num = far->number,
        .rq_psn = far->sequence,
        .max_dest_rd_atomic = 1,
        .min_rnr_timer = 12,
    };
    return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
}

/*
 * A packet is sent 1 + retry_cnt times, 4.096 us << timeout apart: 0.27 s in all, or 0.8 s if
 * patient. The counts are low because adapters may round the interval up to half a second.
 */
int queue_send_attributes(const struct endpoint *near, bool patient, struct ibv_qp_attr *attributes)
{
    *attributes = (struct ibv_qp_attr){
        .qp_state = IBV_QPS_RTS,
        .sq_psn = near->sequence,
        .timeout = patient ? 16 : 15,
        .retry_cnt = patient ? 2 : 1,
        .max_rd_atomic = 1,
    };
    return IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
           IBV_QP_MAX_QP_RD_ATOMIC;
}

static int modify(struct queue *queue, struct ibv_qp_attr *attributes, int mask,
                  struct error *error)
{
    int failure;
    DRIVER_CALL(failure, queue->adapter, ibv_modify_qp, queue->pair, attributes, mask);
    errno = failure;
    return failure ? error_set(error, "ibv_modify_qp: %m") : 0;
}

int queue_create(struct queue *queue, struct adapter *adapter, const struct route *route,
                 bool active, struct error *error)
{
    int depth = active ? DEPTH : 1;
    queue->adapter = adapter;
    if (active)
        DRIVER_CALL(queue->channel, adapter, ibv_create_comp_channel, adapter->context);
    if (queue->channel || !active)
        DRIVER_CALL(queue->completions, adapter, ibv_create_cq, adapter->context, depth, NULL,
                    queue->channel, 0);
    if (!queue->completions)
        return error_set(error, "ibv_create_cq: %m");
    struct ibv_qp_init_attr shape = {
        .qp_type = IBV_QPT_RC,
        .send_cq = queue->completions,
        .recv_cq = queue->completions,
        .cap = {.max_send_wr = depth, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
    };
    DRIVER_CALL(queue->pair, adapter, ibv_create_qp, adapter->domain, &shape);
    if (!queue->pair)
        return error_set(error, "ibv_create_qp: %m");
    queue->endpoint = (struct endpoint){queue->pair->qp_num, scramble() & SEQUENCE_MASK};
    struct ibv_qp_attr attributes;
    return modify(queue, &attributes, queue_init_attributes(route, &attributes), error);
}

int queue_connect(struct queue *queue, const struct route *route, const struct endpoint *far,
                  struct error *error)
{
    struct ibv_qp_attr attributes;
    return modify(queue, &attributes, queue_receive_attributes(route, far, &attributes), error);
}

int queue_start(struct queue *queue, bool patient, struct error *error)
{
    struct ibv_qp_attr attributes;
    queue->patient = patient;
    int mask = queue_send_attributes(&queue->endpoint, patient, &attributes);
    return modify(queue, &attributes, mask, error);
}

int queue_expose(struct queue *queue, msec deadline, struct target *target, struct error *error)
{
    queue->scratch = scratch_take(queue->adapter, deadline, error);
    if (!queue->scratch)
        return -1;
    *target = (struct target){(uintptr_t)queue->scratch->words, queue->scratch->region->rkey};
    return 0;
}

/*
 * Some drivers renew their retries only when a whole message has arrived, and so give up on a link
 * that is merely lossy. A patient write is the same burst of packets, as many short messages.
 */
static int post(struct queue *queue, const struct target *target, enum rung rung, int count)
{
    int pieces = queue->patient && rung == RUNG_WRITE && count == 1 ? DEPTH : 1;
    struct ibv_sge piece = {
        .length = rung == RUNG_SMALL ? SMALL_SIZE : SCRATCH_SIZE / pieces,
        .lkey = queue->scratch->region->lkey,
    };
    struct ibv_send_wr *refused;
    struct ibv_send_wr request = {
        .sg_list = &piece,
        .num_sge = 1,
        .opcode = rung == RUNG_READ ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
        .wr.rdma.rkey = target->key,
    };
    int failure = ibv_req_notify_cq(queue->completions, 0);
    for (int left = count * pieces - 1; left >= 0 && !failure; left--) {
        size_t offset = (size_t)(left % pieces) * piece.length;
        piece.addr = (uintptr_t)queue->scratch->words + offset;
        request.wr.rdma.remote_addr = target->address + offset;
        request.send_flags = left == 0 ? IBV_SEND_SIGNALED : 0;
        failure = ibv_post_send(queue->pair, &request, &refused);
        request.wr_id++;
    }
    return failure;
}

/* If full-size packets got through before the retries ran out, the link is lossy, not broken. */
static int blame_completion(const struct queue *queue, const struct ibv_wc *done,
                            struct outcome *outcome)
{
    bool progress = outcome->rung == RUNG_READ ? queue->scratch->words[0] : done->wr_id;
    errno = EIO;
    if (done->status != IBV_WC_RETRY_EXC_ERR)
        return outcome_set(outcome, RESULT_UNCHECKED, "%s", ibv_wc_status_str(done->status));
    if (progress && queue->patient)
        return outcome_set(outcome, RESULT_UNCHECKED, "too many packets were lost to finish");
    return outcome_set(outcome, RESULT_FAILED, "%s", ibv_wc_status_str(done->status));
}

static int transfer(struct queue *queue, const struct target *target, enum rung rung, int count,
                    struct watch *watch, struct outcome *outcome)
{
    outcome->rung = rung;
    int failure;
    DRIVER_CALL(failure, queue->adapter, post, queue, target, rung, count);
    errno = failure;
    if (failure)
        return outcome_set(outcome, RESULT_UNCHECKED, "ibv_post_send: %m");
    errno = EAGAIN;
    if (!watch_wait(watch, queue->channel->fd, watch->deadline))
        return outcome_set(outcome, RESULT_UNCHECKED, "the transfer was not over in time");
    struct ibv_cq *completions;
    void *unused;
    struct ibv_wc done;
    if (ibv_get_cq_event(queue->channel, &completions, &unused) < 0)
        return outcome_set(outcome, RESULT_UNCHECKED, "ibv_get_cq_event: %m");
    ibv_ack_cq_events(completions, 1);
    if (ibv_poll_cq(completions, 1, &done) != 1)
        return outcome_set(outcome, RESULT_UNCHECKED, "an event came without a completion");
    if (done.status != IBV_WC_SUCCESS)
        return blame_completion(queue, &done, outcome);
    outcome->bytes += rung == RUNG_SMALL ? SMALL_SIZE : count * SCRATCH_SIZE;
    return 0;
}

/* No two words are alike, and no two probes' patterns, so stale or misplaced data shows. */
static uint64_t pattern(uint64_t seed, size_t word)
{
    return seed + word * 0x9e3779b97f4a7c15;
}

static int write_and_read_back(struct queue *queue, const struct target *target, int writes,
                               struct watch *watch, struct outcome *outcome)
{
    uint64_t *words = queue->scratch->words, seed = scramble();
    for (size_t i = 0; i < WORDS; i++)
        words[i] = pattern(seed, i);
    if (transfer(queue, target, RUNG_WRITE, writes, watch, outcome) < 0)
        return -1;
    memset(words, 0, SCRATCH_SIZE);
    if (transfer(queue, target, RUNG_READ, 1, watch, outcome) < 0)
        return -1;
    for (size_t i = 0; i < WORDS; i++)
        if (words[i] != pattern(seed, i)) {
            outcome->wrong_data = true;
            return outcome_set(outcome, RESULT_FAILED, "wrong data at byte %zu", i * 8);
        }
    return 0;
}

int queue_climb(struct queue *queue, const struct target *target, msec load, struct watch *watch,
                struct outcome *outcome)
{
    struct error error;
    queue->scratch = scratch_take(queue->adapter, watch->deadline, &error);
    if (!queue->scratch)
        return outcome_set(outcome, RESULT_UNCHECKED, "%s", error.text);
    if (transfer(queue, target, RUNG_SMALL, 1, watch, outcome) < 0 ||
        write_and_read_back(queue, target, 1, watch, outcome) < 0)
        return -1;
    for (msec until = clock_now() + load; clock_left(until) > 0;)
        if (write_and_read_back(queue, target, LOAD_WRITES, watch, outcome) < 0)
            return -1;
    scratch_give_back(queue->adapter, queue->scratch);
    queue->scratch = NULL;
    outcome->result = RESULT_PASSED;
    return 0;
}

void queue_destroy(struct queue *queue)
{
    if (!queue->adapter)
        return;
    watchdog_enter(queue->adapter->name, "ibv_destroy_qp");
    bool gone = !queue->pair || ibv_destroy_qp(queue->pair) == 0;
    if (queue->completions)
        ibv_destroy_cq(queue->completions);
    if (queue->channel)
        ibv_destroy_comp_channel(queue->channel);
    watchdog_leave();
    if (gone)
        scratch_give_back(queue->adapter, queue->scratch);
    *queue = (struct queue){0};
}
