/*
 * misuse DEVICE no-receives|bad-key
 *
 * A faulty application on a healthy adapter: it connects a queue pair to itself, makes the mistake,
 * prints how its request ended and fails.
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <string.h>

#define NEED(condition) ((condition) ? (void)0 : err(2, "%s", #condition))
#define IPV4_GID 1
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

static struct ibv_context *open_device(const char *name)
{
    struct ibv_device **found = ibv_get_device_list(NULL);
    while (found && *found && strcmp(ibv_get_device_name(*found), name) != 0)
        found++;
    NEED(found && *found);
    return ibv_open_device(*found);
}

static void connect_to_itself(struct ibv_qp *pair)
{
    struct ibv_qp_attr settings = {
        .qp_state = IBV_QPS_INIT,
        .port_num = 1,
        .qp_access_flags = ACCESS,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = pair->qp_num,
        .ah_attr = {.grh = {.sgid_index = IPV4_GID, .hop_limit = 1}, .is_global = 1, .port_num = 1},
        .min_rnr_timer = 1,
        .timeout = 20,
        .retry_cnt = 3,
        .rnr_retry = 3,
    };
    NEED(ibv_query_gid(pair->context, 1, IPV4_GID, &settings.ah_attr.grh.dgid) == 0);
    NEED(ibv_modify_qp(pair, &settings,
                       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) == 0);
    settings.qp_state = IBV_QPS_RTR;
    NEED(ibv_modify_qp(pair, &settings,
                       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                           IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) == 0);
    settings.qp_state = IBV_QPS_RTS;
    NEED(ibv_modify_qp(pair, &settings,
                       IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                           IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC) == 0);
}

int main(int count, char **argv)
{
    static char memory[64];
    NEED(count == 3);
    struct ibv_context *context = open_device(argv[1]);
    NEED(context);
    struct ibv_pd *domain = ibv_alloc_pd(context);
    struct ibv_cq *queue = ibv_create_cq(context, 2, NULL, NULL, 0);
    NEED(domain && queue);
    struct ibv_mr *region = ibv_reg_mr(domain, memory, sizeof(memory), ACCESS);
    struct ibv_qp_init_attr wish = {
        .send_cq = queue, .recv_cq = queue, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    struct ibv_qp *pair = ibv_create_qp(domain, &wish);
    NEED(region && pair);
    connect_to_itself(pair);

    struct ibv_send_wr request = {
        .sg_list = &(struct ibv_sge){(uintptr_t)memory, sizeof(memory), region->lkey},
        .num_sge = 1,
        .opcode = strcmp(argv[2], "bad-key") == 0 ? IBV_WR_RDMA_WRITE : IBV_WR_SEND,
        .send_flags = IBV_SEND_SIGNALED,
        .wr.rdma = {(uintptr_t)memory, region->rkey ^ 1},
    };
    struct ibv_send_wr *refused;
    struct ibv_wc completion;
    NEED(ibv_post_send(pair, &request, &refused) == 0);
    while (ibv_poll_cq(queue, 1, &completion) == 0)
        continue;
    puts(ibv_wc_status_str(completion.status));
    return completion.status != IBV_WC_SUCCESS;
}
