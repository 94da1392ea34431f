/* Pairing rails, and the addresses and attributes of a connection, InfiniBand's above all. */
#include "unit.h"

#include <endian.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>

#include "base/text.h"
#include "probe/queue.h"
#include "probe/survey.h"

static struct subnet subnet_of(const char *text)
{
    struct subnet subnet;
    assert_int_equal(subnet_parse(text, &subnet), 0);
    return subnet;
}

static void add_addresses(struct rail *rail, const char *list)
{
    char word[64];
    for (uint8_t index = 0; text_next_word(&list, word, sizeof(word)); index++) {
        bool v1 = text_starts(word, "v1:");
        rail->addresses[rail->address_count++] =
            (struct rail_address){subnet_of(word + (v1 ? 3 : 0)), index, v1};
    }
}

static struct rail roce(const char *addresses)
{
    struct rail rail = {.port = 1, .state = RAIL_ACTIVE, .link_layer = LINK_ETHERNET, .mtu = 4096};
    add_addresses(&rail, addresses);
    return rail;
}

static struct rail infiniband(uint16_t lid, uint16_t sm_lid, const char *ipoib)
{
    struct rail rail = roce(ipoib);
    rail.link_layer = LINK_INFINIBAND;
    rail.gid = (struct ip){{0xfe, 0x80, [15] = (uint8_t)lid}};
    rail.lid = lid;
    rail.sm_lid = sm_lid;
    rail.pkeys[rail.pkey_count++] = (struct rail_pkey){0xffff, 0};
    return rail;
}

/* Rails have '|' between them. Each is "down", "ibSM_LID [IPOIB]" or RoCE addresses. */
static struct rails rails_of(const char *text)
{
    struct rails rails = {0};
    for (char part[128]; *text; text += *text == '|') {
        size_t length = strcspn(text, "|");
        TEXT_FORMAT(part, "%.*s", (int)length, text);
        text += length;
        struct rail *rail = &rails.items[rails.count];
        if (strcmp(part, "down") == 0)
            *rail = (struct rail){.port = 1, .state = RAIL_DOWN};
        else
            *rail = text_starts(part, "ib") ? infiniband(9, part[2] - '0', part + 3) : roce(part);
        TEXT_FORMAT(rail->id, "0000:8%d:00.0/1", rails.count);
        TEXT_FORMAT(rail->device, "mlx5_%d", rails.count++);
    }
    return rails;
}

/* For each of ours: its partner's place or '-', then '?' unless they are in one subnet. */
static void assert_pairs(const struct rails *ours, const struct rails *theirs, const char *expected)
{
    struct pairing pairs[RAILS_MAX];
    char found[64] = "";
    rails_pair(ours, theirs, pairs);
    for (size_t i = 0; i < ours->count; i++)
        TEXT_APPEND(found, "%c%s", pairs[i].rail < 0 ? '-' : '0' + pairs[i].rail,
                    pairs[i].rail < 0 || pairs[i].one_subnet ? "" : "?");
    assert_string_equal(found, expected);
}

TEST(subnets_are_parsed_and_matched_by_the_bit)
{
    static const char *const bad[] = {"", "n1", "10.0.0.0/33", "::/129", "10.0.0.0/", "10.0.0/8"};
    struct subnet subnet, in = subnet_of("10.1.127.9"), out = subnet_of("10.1.128.9");
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(subnet_parse(bad[i], &subnet), -1);
    assert_true(subnets_hold("fd00::/8, 10.1.0.0/17", &in.ip));
    assert_false(subnets_hold("fd00::/8, 10.1.0.0/17", &out.ip));
    assert_string_equal(ip_format(&in.ip).text, "10.1.127.9");
}

TEST(rails_pair_by_subnet_and_else_by_order)
{
    static const char *const cases[][3] = {
        {"10.0.0.1/24|10.1.0.1/24", "10.1.0.2/24|10.0.0.2/24", "10"},
        {"10.0.0.1/24|10.1.0.1/24", "10.1.0.2/24", "-0"},
        {"10.0.0.1/24|10.1.0.1/24", "down|10.1.0.2/24", "0?1"},
        {"10.0.0.1/24|10.1.0.1/24", "down|10.0.0.2/24", "10?"},
        {"10.0.1.1/31|10.1.1.1/31", "10.0.2.1/31|10.1.2.1/31", "0?1?"},
        {"fe80::1/64|fe80::2/64", "fe80::3/64|fe80::4/64", "0?1?"},
        {"ib1|ib1|ib1", "ib1|down|ib1", "01?2"},
        {"ib1|down|ib1", "down|ib1|ib1", "0?1?2"},
        {"ib1 10.0.0.1/24", "ib1 10.1.0.2/24", "0?"},
        {"ib1|ib2", "ib2|ib1", "10"},
        {"ib1 10.0.0.1/24|ib1 10.1.0.1/24", "ib1 10.1.0.2/24|ib1 10.0.0.2/24", "10"},
        /* Nothing tells which of three is missing, so a failure must prove nothing. */
        {"ib1|ib1|ib1", "ib1|ib1", "0?1?-"},
        {"10.9.0.1/24|ib1", "ib1", "-0"},
        {"10.9.0.1/24", "ib1", "-"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rails ours = rails_of(cases[i][0]), theirs = rails_of(cases[i][1]);
        assert_pairs(&ours, &theirs, cases[i][2]);
    }
}

/* The ruling on rail 0, which fails with two peers that reach each other. */
static enum ground rule_on_dead_rail(const char *rails, bool first_carried, bool second_carried)
{
    static struct survey survey;
    const struct party peer = {PRESENCE_UP, .peer = true, .one_subnet = true, .vouched = true};
    const struct trial failed = {.failures = 2, .troubled = true, .outcome.rung = RUNG_SMALL};
    survey.contacts[0].rails = rails_of(rails);
    survey.inquiries[1].carried = second_carried;
    survey.inquiries[0] = (struct inquiry){
        .carried = first_carried,
        .count = 3,
        .parties = {[1] = peer, peer},
        .own = {[1] = failed, failed},
        .cross_count = 1,
        .cross = {{1, 2, .passed = true}},
    };
    survey_doubt_order(&survey);
    return inquiry_rule_on(&survey.inquiries[0], 1).ground;
}

TEST(rails_that_may_only_be_swapped_drain_nobody)
{
    assert_int_equal(rule_on_dead_rail("ib1|ib1", false, false), GROUND_FOREIGN);
    assert_int_equal(rule_on_dead_rail("ib1 10.0.0.1/24|ib1", false, false), GROUND_FOREIGN);
    assert_int_equal(rule_on_dead_rail("ib1|ib1", true, false), GROUND_SELF);
    assert_int_equal(rule_on_dead_rail("ib1|ib1", false, true), GROUND_SELF);
    assert_int_equal(rule_on_dead_rail("ib1|ib2", false, false), GROUND_SELF);
    assert_int_equal(rule_on_dead_rail("ib1", false, false), GROUND_SELF);
    assert_int_equal(rule_on_dead_rail("ib1 10.0.0.1/24|ib1 10.1.0.1/24", false, false),
                     GROUND_SELF);
}

TEST(the_rails_setting_comes_first)
{
    struct rails ours = rails_of("10.9.0.1/24 10.0.1.1/31|10.1.1.1/31|192.168.0.1/24|down");
    struct rails theirs = rails_of("10.1.2.1/31|10.9.0.2/24 10.0.2.1/31|down");
    rails_label(&ours, "10.0.0.0/16,10.1.0.0/16");
    rails_label(&theirs, "10.0.0.0/16,10.1.0.0/16");
    assert_pairs(&ours, &theirs, "1?0?2?");
    assert_int_equal(ours.items[0].address_count, 1);

    ours = theirs = rails_of("ib1|ib1|ib1");
    rails_label(&ours, "mlx5_2:1,0000:80:00.0");
    rails_label(&theirs, "mlx5_0/1,*_1");
    assert_pairs(&ours, &theirs, "10");
}

TEST(the_best_shared_gid_is_chosen)
{
    static const struct {
        const char *near, *far;
        int near_index, far_index;
    } cases[] = {
        {"v1:10.0.0.1/24 10.0.0.1/24", "fe80::2/64 v1:10.0.0.2/24 10.0.0.2/24", 1, 2},
        {"172.17.0.1/24 10.0.0.1/24", "10.0.0.2/24 172.18.0.1/24", 1, 0},
        {"10.0.1.1/31 fd00::1/64", "10.0.2.1/31 fd00::2/64", 1, 1},
        {"fe80::1/64 fd01::1/64 10.0.1.1/31", "10.0.2.1/31 fd02::1/64", 2, 0},
        {"v1:10.0.0.1/24 10.0.0.1/24", "v1:10.0.0.2/24", 0, 0},
        {"10.0.0.1/24", "fe80::2/64 fd00::2/64", -1, -1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rail near = roce(cases[i].near), far = roce(cases[i].far);
        struct route route;
        bool found = !route_choose(&near, &far, &route);
        assert_int_equal(found ? route.near.gid_index : -1, cases[i].near_index);
        assert_int_equal(found ? route.far.gid_index : -1, cases[i].far_index);
    }
}

TEST(roce_connects_by_gid_in_the_jobs_class)
{
    struct rail near = roce("fe80::1/64 10.0.0.1/24"), far = roce("10.0.0.2/24");
    struct route route;
    struct ibv_qp_attr set;
    assert_null(route_choose(&near, &far, &route));
    route.traffic_class = 106;
    route.service_level = 3;
    route.flow_label = 0xfff12345;
    queue_receive_attributes(&route, &(struct endpoint){7, 8}, &set);
    assert_true(set.ah_attr.is_global && set.ah_attr.grh.hop_limit > 1 && !set.ah_attr.dlid);
    assert_memory_equal(set.ah_attr.grh.dgid.raw, &far.addresses[0].subnet.ip, 16);
    assert_int_equal(set.ah_attr.grh.sgid_index, 1);
    assert_int_equal(set.ah_attr.grh.traffic_class, 106);
    assert_int_equal(set.ah_attr.grh.flow_label, 0x12345);
    assert_int_equal(set.ah_attr.sl, 3);
    assert_int_equal(set.path_mtu, IBV_MTU_4096);
}

TEST(infiniband_connects_by_lid_with_a_shared_pkey_and_no_ipoib)
{
    struct rail near = infiniband(5, 1, "10.0.0.1/24"), far = infiniband(6, 1, "");
    near.port = 2;
    near.pkeys[0].key = far.pkeys[0].key = 0x7fff;
    near.pkeys[near.pkey_count++] = (struct rail_pkey){0x0012, 3};
    far.pkeys[far.pkey_count++] = (struct rail_pkey){0x8011, 1};
    far.pkeys[far.pkey_count++] = (struct rail_pkey){0x8012, 2};
    far.mtu = 2048;
    struct route route;
    struct ibv_qp_attr set;
    assert_null(route_choose(&near, &far, &route));
    assert_false(ip_is_set(&route.near.ip));
    route.service_level = 4;

    /* The masks are those that ibv_modify_qp(3) requires of an RC queue pair. */
    assert_int_equal(queue_init_attributes(&route, &set),
                     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    assert_true(set.port_num == 2 && set.pkey_index == 3);
    assert_int_equal(queue_receive_attributes(&route, &(struct endpoint){77, 88}, &set),
                     IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    assert_true(!set.ah_attr.is_global && set.ah_attr.dlid == 6 && set.ah_attr.sl == 4);
    assert_true(set.ah_attr.port_num == 2 && set.dest_qp_num == 77 && set.rq_psn == 88);
    assert_int_equal(set.path_mtu, IBV_MTU_2048);
    assert_int_equal(queue_send_attributes(&(struct endpoint){1, 99}, false, &set),
                     IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
                         IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT);
    assert_true(set.sq_psn == 99 && set.max_rd_atomic == 1 && set.timeout && set.retry_cnt < 7);

    route = route_reverse(&route);
    queue_init_attributes(&route, &set);
    assert_true(set.port_num == 1 && set.pkey_index == 2);
    queue_receive_attributes(&route, &(struct endpoint){0}, &set);
    assert_int_equal(set.ah_attr.dlid, 5);
}

TEST(infiniband_adds_a_grh_if_either_end_needs_it)
{
    struct rail near = infiniband(5, 1, "10.0.0.1/24"), far = infiniband(6, 1, "10.0.0.2/24");
    struct route route;
    struct ibv_qp_attr set;
    far.needs_grh = true;
    assert_null(route_choose(&near, &far, &route));
    assert_string_equal(ip_format(&route.far.ip).text, "10.0.0.2");
    queue_receive_attributes(&route, &(struct endpoint){0}, &set);
    assert_true(set.ah_attr.is_global && set.ah_attr.dlid == 6 && set.ah_attr.grh.hop_limit == 1);
    assert_memory_equal(set.ah_attr.grh.dgid.raw, &far.gid, 16);
    assert_int_equal(set.ah_attr.grh.sgid_index, 0);
}

TEST(ends_that_cannot_talk_get_no_route)
{
    struct rail near = infiniband(5, 1, ""), far = infiniband(6, 2, ""), other = roce("10.0.0.1");
    struct route route;
    assert_contains(route_choose(&near, &far, &route), "different InfiniBand subnets");
    assert_contains(route_choose(&near, &other, &route), "Ethernet");
    far.sm_lid = 1;
    far.pkeys[0].key = near.pkeys[0].key = 0x7fff;
    assert_contains(route_choose(&near, &far, &route), "no P_Key");
    far.state = RAIL_WAITING;
    assert_null(route_choose(&near, &far, &route));
    assert_true(route.far.waiting);
}

/* An InfiniBand port, in place of the library's. */
static int pkeys_read;

int(ibv_query_port)(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *out)
{
    (void)context, (void)port;
    struct ibv_port_attr *attributes = (struct ibv_port_attr *)out;
    attributes->state = IBV_PORT_ACTIVE;
    attributes->active_mtu = IBV_MTU_2048;
    attributes->link_layer = IBV_LINK_LAYER_INFINIBAND;
    attributes->flags = IBV_QPF_GRH_REQUIRED;
    attributes->pkey_tbl_len = 128;
    attributes->lid = 12;
    attributes->sm_lid = 1;
    return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
    (void)context;
    *gid = (union ibv_gid){{0xfe, 0x80, [8] = 0xb8, [15] = port}};
    return index;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *key)
{
    (void)context, (void)port;
    pkeys_read++;
    *key = htobe16(index == 0 ? 0x7fff : index == 1 ? 0x8000 : index == 3 ? 0x8012 : 0);
    return 0;
}

TEST(an_infiniband_port_is_described_with_its_pkeys_and_its_own_ipoib)
{
    union {
        struct sockaddr_ll link;
        uint8_t bytes[40];
    } hardware[2] = {0};
    union socket_address addresses[2], mask;
    struct ifaddrs list[4];
    struct subnet netmask = subnet_of("255.255.240.0");
    ip_to_socket(&netmask.ip, 0, &mask);
    for (int i = 0; i < 2; i++) {
        char *name = i ? "ib1" : "ib0";
        struct subnet own = subnet_of(i ? "10.1.0.7" : "10.0.0.7");
        hardware[i].link =
            (struct sockaddr_ll){AF_PACKET, .sll_hatype = ARPHRD_INFINIBAND, .sll_halen = 20};
        hardware[i].bytes[offsetof(struct sockaddr_ll, sll_addr) + 12] = 0xb8;
        hardware[i].bytes[offsetof(struct sockaddr_ll, sll_addr) + 19] = (uint8_t)(1 + i);
        ip_to_socket(&own.ip, 0, &addresses[i]);
        list[i] = (struct ifaddrs){&list[i + 1], name, IFF_RUNNING,
                                   .ifa_addr = (struct sockaddr *)&hardware[i]};
        list[2 + i] = (struct ifaddrs){i ? NULL : &list[3], name, .ifa_addr = &addresses[i].any,
                                       .ifa_netmask = &mask.any};
    }
    struct ibv_device device = {.transport_type = IBV_TRANSPORT_IB};
    struct adapter adapter = {.context = &(struct ibv_context){.device = &device}};
    struct rail rail = {.port = 2};
    assert_int_equal(adapter_describe(&adapter, list, &rail, NULL), 0);
    assert_true(rail.state == RAIL_ACTIVE && rail.lid == 12 && rail.mtu == 2048 && rail.needs_grh);
    assert_true(rail.pkey_count == 2 && rail.pkeys[1].key == 0x8012 && rail.pkeys[1].index == 3);
    assert_in_range(pkeys_read, 4, 8);
    assert_true(rail.address_count == 1 && rail.addresses[0].subnet.bits == 96 + 20);
    assert_string_equal(ip_format(&rail.addresses[0].subnet.ip).text, "10.1.0.7");

    device.transport_type = IBV_TRANSPORT_IWARP;
    assert_int_equal(adapter_describe(&adapter, list, &rail, NULL), 0);
    assert_int_equal(rail.state, RAIL_UNSUPPORTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(subnets_are_parsed_and_matched_by_the_bit),
        cmocka_unit_test(rails_pair_by_subnet_and_else_by_order),
        cmocka_unit_test(rails_that_may_only_be_swapped_drain_nobody),
        cmocka_unit_test(the_rails_setting_comes_first),
        cmocka_unit_test(the_best_shared_gid_is_chosen),
        cmocka_unit_test(roce_connects_by_gid_in_the_jobs_class),
        cmocka_unit_test(infiniband_connects_by_lid_with_a_shared_pkey_and_no_ipoib),
        cmocka_unit_test(infiniband_adds_a_grh_if_either_end_needs_it),
        cmocka_unit_test(ends_that_cannot_talk_get_no_route),
        cmocka_unit_test(an_infiniband_port_is_described_with_its_pkeys_and_its_own_ipoib),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
