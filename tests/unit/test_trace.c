/* The walk through a fabric, and what is concluded from it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/text.h"
#include "fake_fabric.h"
#include "flow/fabric.h"
#include "judge/hops.h"

static struct fake_fabric fabric;
static struct fake_node *a, *b, *leaf_a, *leaf_b, *spine_out, *spine_back;
static struct trace trace;
static struct findings findings;

/* The way out and the way back cross different spines. */
static int set_up(void **state)
{
    (void)state;
    fake_fabric_init(&fabric);
    a = fake_add(&fabric, "a", false);
    b = fake_add(&fabric, "b", false);
    leaf_a = fake_add(&fabric, "leafA", true);
    leaf_b = fake_add(&fabric, "leafB", true);
    spine_out = fake_add(&fabric, "spine0", true);
    spine_back = fake_add(&fabric, "spine1", true);
    fake_link(a, 1, leaf_a, 1);
    fake_link(b, 1, leaf_b, 1);
    fake_link(leaf_a, 6, spine_out, 1);
    fake_link(leaf_b, 6, spine_out, 2);
    fake_link(leaf_a, 7, spine_back, 1);
    fake_link(leaf_b, 7, spine_back, 2);
    leaf_a->exits[b->lid] = 6;
    spine_out->exits[b->lid] = 2;
    leaf_b->exits[b->lid] = 1;
    leaf_b->exits[a->lid] = 7;
    spine_back->exits[a->lid] = 1;
    leaf_a->exits[a->lid] = 1;
    return 0;
}

static void trace_with(struct mad_engine engine, uint16_t lid)
{
    static const struct port_facts port = {.device = "mlx5_0", .number = 1};
    trace_read(&engine, 0, lid, &trace);
    findings.count = 0;
    hops_judge(&trace, &port, "b", &findings);
    assert_true(findings.count > 0);
    assert_int_not_equal(findings_worst(&findings)->severity, SEVERITY_DRAIN);
}

/* Returns the first finding. */
static const char *trace_to(uint16_t lid)
{
    trace_with(fake_engine(&fabric), lid);
    return findings.items[0].fault;
}

static const char *hops(const struct trace_path *path)
{
    static char text[512];
    *text = '\0';
    for (const struct trace_link *link = path->links; link < path->links + path->count; link++)
        TEXT_APPEND(text, "%s:%d>%s:%d ", link->from.node.name, link->from.port, link->to.node.name,
                    link->to.port);
    return text_trim(text);
}

static void each_way_follows_its_own_route(void **state)
{
    (void)state;
    assert_string_equal(trace_to(b->lid), "path to b: no link errors on its 6 links");
    assert_string_equal(hops(&trace.out),
                        "a:1>leafA:1 leafA:6>spine0:1 spine0:2>leafB:6 leafB:1>b:1");
    assert_string_equal(hops(&trace.back),
                        "b:1>leafB:1 leafB:7>spine1:2 spine1:1>leafA:7 leafA:1>a:1");
    assert_int_equal(trace.out.links[1].width, 4);
    assert_string_equal(trace.out.links[1].speed, "HDR");
}

static void errors_on_the_way_back_are_named_with_their_cable(void **state)
{
    (void)state;
    spine_back->wide = true;
    spine_back->ports[2].symbol_errors = 5000000;
    assert_string_equal(trace_to(b->lid), "path to b: spine1 port 2 has symbol_error=5000000, "
                                          "on its cable to leafB port 7");
    assert_int_equal(findings.items[0].blame, BLAME_PATH);
}

static void the_worst_ports_come_first_and_each_once(void **state)
{
    (void)state;
    leaf_a->ports[1].symbol_errors = 900; /* on both ways */
    leaf_a->ports[6].symbol_errors = 1;
    leaf_b->ports[6].symbol_errors = 20;
    leaf_b->ports[7].symbol_errors = 300;
    assert_non_null(strstr(trace_to(b->lid), "symbol_error=900"));
    assert_non_null(strstr(findings.items[1].fault, "symbol_error=300"));
    assert_non_null(strstr(findings.items[2].fault, "symbol_error=20"));
    assert_int_equal(findings.count, HOPS_NAMED_MAX);
}

static void flaps_count_between_switches_alone(void **state)
{
    (void)state;
    leaf_b->ports[1].link_downs = 40;
    assert_non_null(strstr(trace_to(b->lid), "no link errors"));
    leaf_b->ports[6].link_downs = 4;
    assert_non_null(strstr(trace_to(b->lid), "leafB port 6 has link_downed=4"));
}

static void a_split_host_cable_is_fine_and_a_narrow_trunk_is_not(void **state)
{
    (void)state;
    a->ports[1].width = leaf_a->ports[1].width = 16;
    assert_non_null(strstr(trace_to(b->lid), "no link errors"));
    leaf_a->ports[6].width = 16;
    assert_non_null(strstr(trace_to(b->lid), "leafA port 6 to spine0 port 1 runs at 2x"));
}

static void a_broken_path_says_where(void **state)
{
    (void)state;
    leaf_b->ports[1].node = NULL;
    assert_string_equal(trace_to(b->lid), "path to b ends at leafB port 1: the link is not active");
    assert_int_equal(trace.back.outcome, TRACE_NOT_TRIED);
    leaf_b->m_key = true;
    assert_string_equal(trace_to(b->lid), "path to b: no answer beyond spine0 port 2");
    spine_out->exits[b->lid] = NO_ROUTE;
    assert_string_equal(trace_to(b->lid), "path to b ends at spine0, which has no route to LID 2");
    assert_non_null(strstr(trace_to(5000), "ends at leafA, which has no route"));
}

static void a_routing_loop_ends(void **state)
{
    (void)state;
    spine_back->exits[a->lid] = 2;
    assert_non_null(strstr(trace_to(b->lid), "path back from b is longer than"));
    spine_out->exits[b->lid] = 1;
    trace_to(b->lid);
    assert_int_equal(trace.out.outcome, TRACE_TOO_LONG);
}

static void a_switch_can_be_the_target(void **state)
{
    (void)state;
    leaf_a->exits[spine_back->lid] = 7;
    trace_to(spine_back->lid);
    assert_string_equal(hops(&trace.out), "a:1>leafA:1 leafA:7>spine1:1");
    assert_string_equal(hops(&trace.back), "spine1:1>leafA:7 leafA:1>a:1");
}

static void two_adapters_need_no_switch(void **state)
{
    (void)state;
    fake_link(a, 1, b, 1);
    trace_to(b->lid);
    assert_string_equal(hops(&trace.out), "a:1>b:1");
    assert_string_equal(hops(&trace.back), "b:1>a:1");
}

static void keys_leave_it_unchecked(void **state)
{
    (void)state;
    spine_out->limited_key = true;
    assert_non_null(strstr(trace_to(b->lid), "2 of its 12 ports are unchecked"));
    a->m_key = true;
    assert_non_null(strstr(trace_to(b->lid), "path unchecked"));
    assert_int_equal(findings.items[0].blame, BLAME_UNKNOWN);
    assert_int_equal(trace.sent, MAD_TRIES);
}

static void running_out_of_time_blames_no_link(void **state)
{
    (void)state;
    trace_with((struct mad_engine){.wire = &fabric.wire}, b->lid);
    assert_int_equal(trace.out.outcome, TRACE_UNFINISHED);
    assert_int_equal(findings.items[0].blame, BLAME_UNKNOWN);
}

static void scramble(struct mad_packet *answer)
{
    static uint32_t noise = 1;
    for (int i = 0; i < 3; i++) {
        noise = noise * 1664525 + 1013904223;
        answer->subnet.data[noise >> 12 & 63] = noise >> (noise >> 20 & 1 ? 24 : 29);
    }
}

static void nonsense_from_the_fabric_does_no_harm(void **state)
{
    (void)state;
    fabric.tamper = scramble;
    for (int round = 0; round < 2000; round++)
        trace_to(b->lid);
}

static void few_nodes_of_a_large_job_trace(void **state)
{
    (void)state;
    static const size_t sizes[] = {1, 2, 64, 65, 1000, 10000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t tracers = 0;
        for (size_t place = 0; place < sizes[i]; place++)
            tracers += fabric_is_tracer("4711", place, sizes[i]);
        assert_in_range(tracers, sizes[i] <= TRACERS_MAX ? sizes[i] : TRACERS_MAX / 2, TRACERS_MAX);
    }
    assert_true(fabric_is_tracer("1", 1, 128) != fabric_is_tracer("2", 1, 128));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(each_way_follows_its_own_route, set_up),
        cmocka_unit_test_setup(errors_on_the_way_back_are_named_with_their_cable, set_up),
        cmocka_unit_test_setup(the_worst_ports_come_first_and_each_once, set_up),
        cmocka_unit_test_setup(flaps_count_between_switches_alone, set_up),
        cmocka_unit_test_setup(a_split_host_cable_is_fine_and_a_narrow_trunk_is_not, set_up),
        cmocka_unit_test_setup(a_broken_path_says_where, set_up),
        cmocka_unit_test_setup(a_routing_loop_ends, set_up),
        cmocka_unit_test_setup(a_switch_can_be_the_target, set_up),
        cmocka_unit_test_setup(two_adapters_need_no_switch, set_up),
        cmocka_unit_test_setup(keys_leave_it_unchecked, set_up),
        cmocka_unit_test_setup(running_out_of_time_blames_no_link, set_up),
        cmocka_unit_test_setup(nonsense_from_the_fabric_does_no_harm, set_up),
        cmocka_unit_test_setup(few_nodes_of_a_large_job_trace, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
