/* The address rung on InfiniBand, which no rig has. The functions below stand in for rdma_cm. */
#include "unit.h"

#include <endian.h>
#include <errno.h>
#include <infiniband/ib.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "probe/address.h"

#define SILENT 1

/* How each query ends: 0, SILENT or a negative errno. */
static struct answers {
    int arp;
    int path;
} answers;

static struct rdma_cm_event pending;
static struct sockaddr_ib asked_from, asked_for;
static int path_queries;

static int answer(struct rdma_cm_id *id, int status, enum rdma_cm_event_type success)
{
    pending = (struct rdma_cm_event){.event = status ? success + 1 : success, .status = status};
    return status == SILENT ? 0 : eventfd_write(id->channel->fd, 1);
}

struct rdma_event_channel *rdma_create_event_channel(void)
{
    struct rdma_event_channel *channel = malloc(sizeof(*channel));
    channel->fd = eventfd(0, EFD_CLOEXEC);
    return channel;
}

void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
    close(channel->fd);
    free(channel);
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
                   enum rdma_port_space ps)
{
    *id = malloc(sizeof(**id));
    **id = (struct rdma_cm_id){.channel = channel, .context = context, .ps = ps};
    return 0;
}

int rdma_destroy_id(struct rdma_cm_id *id)
{
    free(id);
    return 0;
}

int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr, struct sockaddr *dst_addr,
                      int timeout_ms)
{
    (void)timeout_ms;
    if (dst_addr->sa_family != AF_IB)
        return answer(id, answers.arp, RDMA_CM_EVENT_ADDR_RESOLVED);
    memcpy(&asked_from, src_addr, sizeof(asked_from));
    memcpy(&asked_for, dst_addr, sizeof(asked_for));
    return answer(id, 0, RDMA_CM_EVENT_ADDR_RESOLVED);
}

int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
    (void)timeout_ms;
    path_queries++;
    return answer(id, answers.path, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
    *event = &pending;
    return eventfd_read(channel->fd, &(eventfd_t){0});
}

int rdma_ack_cm_event(struct rdma_cm_event *event)
{
    (void)event;
    return 0;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
    (void)context, (void)port_num;
    *pkey = htobe16(0x8010 + index);
    return 0;
}

static struct route route_of(bool ethernet)
{
    return (struct route){
        .near = {.gid = {{0xfe, 0x80, [15] = 1}}, .ip = {{0xfd, [15] = 1}}, .pkey_index = 2},
        .far = {.gid = {{0xfe, 0x80, [15] = 2}}, .ip = {{0xfd, [15] = 2}}},
        .ethernet = ethernet,
    };
}

static const char *climb(bool ethernet, struct answers given)
{
    struct route route = route_of(ethernet);
    struct resolver resolver = {.adapter = &(struct adapter){.name = "mlx5_0"}, .route = &route};
    struct watch watch = {.deadline = clock_now() + 60 * SECOND};
    struct outcome outcome = {.rung = RUNG_CONNECT};
    answers = given;
    path_queries = 0;
    int status = address_resolve(&resolver, 20, &watch, &outcome);
    address_release(&resolver);
    assert_int_equal(outcome.rung, status < 0 ? RUNG_ADDRESS : RUNG_CONNECT);
    return status < 0 ? result_names[outcome.result] : resolver.manager_silent ? "left out" : "ok";
}

TEST(a_healthy_probe_asks_the_subnet_manager_nothing)
{
    assert_string_equal(climb(false, (struct answers){0, SILENT}), "ok");
    assert_int_equal(path_queries, 0);
}

TEST(ipoib_fails_only_while_the_subnet_manager_gives_the_path)
{
    assert_string_equal(climb(false, (struct answers){SILENT, SILENT}), "left out");
    assert_string_equal(climb(false, (struct answers){-ETIMEDOUT, -ETIMEDOUT}), "left out");
    assert_string_equal(climb(false, (struct answers){SILENT, -EINVAL}), "left out");
    assert_string_equal(climb(false, (struct answers){SILENT, 0}), "failed");

    struct route route = route_of(false);
    assert_memory_equal(&asked_from.sib_addr, &route.near.gid, sizeof(route.near.gid));
    assert_memory_equal(&asked_for.sib_addr, &route.far.gid, sizeof(route.far.gid));
    assert_int_equal(be16toh(asked_from.sib_pkey), 0x8012);
}

TEST(roce_has_no_subnet_manager_to_ask)
{
    assert_string_equal(climb(true, (struct answers){SILENT, SILENT}), "failed");
    assert_int_equal(path_queries, 0);
}

TEST(a_lack_of_memory_is_unchecked)
{
    assert_string_equal(climb(false, (struct answers){-ENOMEM, 0}), "unchecked");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_healthy_probe_asks_the_subnet_manager_nothing),
        cmocka_unit_test(ipoib_fails_only_while_the_subnet_manager_gives_the_path),
        cmocka_unit_test(roce_has_no_subnet_manager_to_ask),
        cmocka_unit_test(a_lack_of_memory_is_unchecked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
