/* The MAD engine, and the far end of a cable. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <endian.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "fake_fabric.h"
#include "observe/far_end.h"
#include "observe/mad_attributes.h"

static struct fake_fabric fabric;
static struct fake_node *host, *leaf, *other_leaf;
static struct mad_engine engine;
static struct port_facts ports[2];
static struct port_facts *const port = &ports[0];
static const struct mad_route one_hop = {.length = 1, .ports = {1}};

static int set_up(void **state)
{
    (void)state;
    fake_fabric_init(&fabric);
    host = fake_add(&fabric, "n1", false);
    leaf = fake_add(&fabric, "leaf", true);
    other_leaf = fake_add(&fabric, "other", true);
    fake_link(host, 1, leaf, 5);
    fake_link(host, 2, other_leaf, 6);
    engine = fake_engine(&fabric);
    memset(ports, 0, sizeof(ports));
    for (int i = 0; i < 2; i++) {
        ports[i].number = i + 1;
        counters_add(&ports[i].counters, "link_downed")->known = true;
    }
    return 0;
}

static struct mad_query ask_node(void)
{
    struct mad_query query = query_node(0, &one_hop);
    mads_ask(&engine, &query, 1);
    return query;
}

static void a_lost_try_is_repeated_and_counted(void **state)
{
    (void)state;
    fabric.lose = 2;
    struct mad_query query = ask_node();
    assert_int_equal(query.result, MAD_ANSWERED);
    assert_int_equal(decode_node(&query).guid, leaf->guid);
    assert_int_equal(engine.sent, 3);
    assert_int_equal(engine.first_tries_lost, 1);
}

static void a_slow_answer_is_no_loss(void **state)
{
    (void)state;
    fabric.delay = 2;
    assert_int_equal(ask_node().result, MAD_ANSWERED);
    assert_int_equal(engine.sent, 3);
    assert_int_equal(engine.first_tries_lost, 0);
}

static void a_late_answer_is_not_taken_for_the_next_query(void **state)
{
    (void)state;
    fabric.delay = MAD_TRIES;
    assert_int_equal(ask_node().result, MAD_SILENT);
    leaf->guid = 0x999;
    struct mad_query query = ask_node();
    assert_int_equal(decode_node(&query).guid, 0x999);
}

static void a_bounced_try_is_repeated_without_waiting(void **state)
{
    (void)state;
    fabric.bounce = leaf->m_key = true;
    assert_int_equal(ask_node().result, MAD_SILENT);
    assert_int_equal(fabric.sent, MAD_TRIES);
    assert_int_equal(fabric.waits, 0);
}

static void queries_fill_the_window_and_no_more(void **state)
{
    (void)state;
    static struct mad_query queries[100];
    for (size_t i = 0; i < 100; i++)
        queries[i] = query_errors(0, leaf->lid, 1 + i % 7, false);
    for (size_t i = 1; i < FAKE_PORTS; i++)
        leaf->ports[i].symbol_errors = 10 * i;
    mads_ask(&engine, queries, 100);
    assert_int_equal(fabric.most_waiting, MAD_WINDOW);
    for (size_t i = 0; i < 100; i++)
        assert_int_equal(decode_errors(&queries[i]).values[0], 10 * (1 + i % 7));
}

static void no_wait_passes_the_deadline(void **state)
{
    (void)state;
    fabric.sleeps = leaf->m_key = true;
    engine.deadline = clock_now() + MAD_PATIENCE / 4;
    assert_int_equal(ask_node().result, MAD_LATE);
    assert_true(fabric.latest_deadline <= engine.deadline);
}

static void make_busy(struct mad_packet *answer)
{
    answer->header.status = htobe16(fabric.sent == 1 ? UMAD_STATUS_BUSY : 0);
}

static void a_busy_switch_is_asked_again(void **state)
{
    (void)state;
    fabric.tamper = make_busy;
    assert_int_equal(ask_node().result, MAD_ANSWERED);
    assert_int_equal(fabric.sent, 2);
}

static void change_port(struct mad_packet *answer)
{
    answer->performance.data[1]++;
}

static void the_counters_of_another_port_are_rejected(void **state)
{
    (void)state;
    fabric.tamper = change_port;
    struct mad_query query = query_errors(0, leaf->lid, 5, false);
    mads_ask(&engine, &query, 1);
    assert_int_equal(query.result, MAD_REJECTED);
}

static void speeds_and_widths_are_decoded(void **state)
{
    (void)state;
    static const struct {
        uint8_t width_code, basic, extended, extended_2;
        int width;
        const char *speed;
    } cases[] = {
        {1, 1, 0, 0, 1, "SDR"},   {2, 4, 0, 0, 4, "QDR"},  {2, 4, 1, 0, 4, "FDR"},
        {16, 4, 4, 0, 2, "HDR"},  {8, 4, 8, 0, 12, "NDR"}, {2, 4, 8, 1, 4, "XDR"},
        {255, 15, 15, 0, 0, "?"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct mad_query query = {.data = {[31] = cases[i].width_code,
                                           [35] = cases[i].basic << 4,
                                           [56] = cases[i].extended_2 << 5,
                                           [62] = cases[i].extended << 4}};
        assert_int_equal(decode_port(&query).width, cases[i].width);
        assert_string_equal(decode_port(&query).speed, cases[i].speed);
    }
}

static bool all(const void *context, const char *name)
{
    return !context && name;
}

/* One hook's look at the first `count` ports. Returns the MADs that it sent. */
static unsigned look_at(size_t count, msec now)
{
    struct cable cables[2] = {0};
    size_t asked = 0;
    for (size_t i = 0; i < count; i++) {
        ports[i].far_unchecked[0] = '\0';
        ports[i].far_counters.count = 0;
        if (!far_end_resting(&ports[i], now))
            cables[asked++] = (struct cable){&ports[i], (int)i};
    }
    fabric.sent = 0;
    far_ends_read(&engine, cables, asked, now, &(struct counter_choice){all, NULL});
    for (size_t i = 0; i < count; i++)
        assert_true(!*ports[i].far_unchecked != !ports[i].far_counters.count);
    return fabric.sent;
}

static unsigned look(msec now)
{
    return look_at(1, now);
}

static const struct counter *far_symbols(void)
{
    return counters_find(&port->far_counters, "symbol_error");
}

static void the_far_end_is_learnt_once_and_again_after_a_flap(void **state)
{
    (void)state;
    leaf->ports[5].symbol_errors = 7;
    assert_int_equal(look(1), 5);
    assert_string_equal(port->far.name, "leaf");
    assert_int_equal(port->far.port, 5);
    assert_int_equal(far_symbols()->value, 7);
    assert_int_equal(look(2), 3);

    leaf->name = "renamed";
    port->counters.items[0].value++;
    assert_int_equal(look(3), 5);
    assert_string_equal(port->far.name, "renamed");
}

static void wide_counters_are_used_where_offered(void **state)
{
    (void)state;
    leaf->ports[5].symbol_errors = 1ULL << 40;
    look(1);
    assert_true(far_symbols()->narrow);
    assert_int_equal(far_symbols()->value, 0xffff);

    port->far = (struct far_end){0};
    leaf->wide = true;
    leaf->ports[5].link_downs = 300;
    look(2);
    assert_int_equal(look(3), 3);
    assert_false(far_symbols()->narrow);
    assert_int_equal(far_symbols()->value, 1ULL << 40);
    assert_int_equal(counters_find(&port->far_counters, "link_downed")->value, 300);
}

static void a_lid_that_went_to_another_switch_is_not_followed(void **state)
{
    (void)state;
    look(1);
    other_leaf->lid = leaf->lid;
    other_leaf->ports[5].symbol_errors = 60000;
    leaf->lid = 77;
    look(2);
    assert_int_equal(far_symbols()->value, 0);
}

static void a_moved_cable_is_seen_even_if_no_flap_was_counted(void **state)
{
    (void)state;
    look(1);
    fake_link(host, 1, other_leaf, 2);
    look(2);
    assert_int_equal(port->far.guid, other_leaf->guid);
    assert_int_equal(port->far.port, 2);
    assert_string_equal(port->far.name, "other");
}

static void an_m_key_is_tried_once_in_a_long_while(void **state)
{
    (void)state;
    leaf->m_key = true;
    assert_int_equal(look(1), MAD_TRIES);
    assert_int_equal(look(FAR_END_LONG_REST), 0);
    assert_non_null(strstr(port->far_unchecked, "M_Key"));
    assert_int_equal(look(1 + FAR_END_LONG_REST), MAD_TRIES);

    leaf->m_key = false;
    port->counters.items[0].value++;
    assert_int_equal(look(2 + FAR_END_LONG_REST), 5);
    assert_int_equal(port->far.refused, 0);
}

static void a_limited_p_key_is_remembered_too(void **state)
{
    (void)state;
    leaf->limited_key = true;
    assert_int_equal(look(1), 3 + MAD_TRIES);
    assert_int_equal(look(2), 0);
    assert_int_equal(look(1 + FAR_END_SHORT_REST), 3 + MAD_TRIES);
    assert_int_equal(look(FAR_END_LONG_REST), 0);
}

static void a_passing_loss_costs_a_short_rest(void **state)
{
    (void)state;
    look(1);
    fabric.lose = MAD_TRIES;
    look(2);
    assert_int_equal(port->far.guid, leaf->guid);
    assert_int_equal(look(3), 0);
    look(2 + FAR_END_SHORT_REST);
    assert_non_null(far_symbols());
}

static void our_own_trouble_is_no_refusal(void **state)
{
    (void)state;
    fabric.unplugged = true;
    look(1);
    assert_int_equal(port->far.refused, 0);
    fabric.unplugged = false;
    engine.deadline = 0;
    assert_int_equal(look(2), 0);
    assert_int_equal(port->far.refused, 0);
}

static void one_silent_rail_does_not_blind_the_other(void **state)
{
    (void)state;
    leaf->m_key = true;
    look_at(2, 1);
    assert_int_equal(ports[0].far_counters.count, 0);
    assert_int_equal(ports[1].far_counters.count, PORT_ERROR_KINDS);
}

static void a_switch_without_a_lid_is_not_asked_for_counters(void **state)
{
    (void)state;
    leaf->lid = 0;
    assert_int_equal(look(1), 2);
    assert_non_null(strstr(port->far_unchecked, "no subnet manager"));
}

static void a_cable_to_another_adapter_has_no_far_end(void **state)
{
    (void)state;
    leaf->is_switch = false;
    assert_int_equal(look(1), 1);
    assert_non_null(strstr(port->far_unchecked, "not offered: "));
}

static const char *name_of(const char *description)
{
    port->far = (struct far_end){0};
    leaf->name = description;
    look(1);
    return port->far.name;
}

static void names_are_printable_and_tell_switches_apart(void **state)
{
    (void)state;
    const char *longest = "0123456789012345678901234567890123456789012345678901234567890123";
    assert_string_equal(name_of(longest), longest);
    assert_string_equal(name_of("Quantum Mellanox Technologies"), "0x0000000000000102");
    assert_string_equal(name_of(""), "0x0000000000000102");
    assert_null(strpbrk(name_of("a\nb\033[2J\xff"), "\n\033\xff"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_lost_try_is_repeated_and_counted, set_up),
        cmocka_unit_test_setup(a_slow_answer_is_no_loss, set_up),
        cmocka_unit_test_setup(a_late_answer_is_not_taken_for_the_next_query, set_up),
        cmocka_unit_test_setup(a_bounced_try_is_repeated_without_waiting, set_up),
        cmocka_unit_test_setup(queries_fill_the_window_and_no_more, set_up),
        cmocka_unit_test_setup(no_wait_passes_the_deadline, set_up),
        cmocka_unit_test_setup(a_busy_switch_is_asked_again, set_up),
        cmocka_unit_test_setup(the_counters_of_another_port_are_rejected, set_up),
        cmocka_unit_test_setup(speeds_and_widths_are_decoded, set_up),
        cmocka_unit_test_setup(the_far_end_is_learnt_once_and_again_after_a_flap, set_up),
        cmocka_unit_test_setup(wide_counters_are_used_where_offered, set_up),
        cmocka_unit_test_setup(a_lid_that_went_to_another_switch_is_not_followed, set_up),
        cmocka_unit_test_setup(a_moved_cable_is_seen_even_if_no_flap_was_counted, set_up),
        cmocka_unit_test_setup(an_m_key_is_tried_once_in_a_long_while, set_up),
        cmocka_unit_test_setup(a_limited_p_key_is_remembered_too, set_up),
        cmocka_unit_test_setup(a_passing_loss_costs_a_short_rest, set_up),
        cmocka_unit_test_setup(our_own_trouble_is_no_refusal, set_up),
        cmocka_unit_test_setup(one_silent_rail_does_not_blind_the_other, set_up),
        cmocka_unit_test_setup(a_switch_without_a_lid_is_not_asked_for_counters, set_up),
        cmocka_unit_test_setup(a_cable_to_another_adapter_has_no_far_end, set_up),
        cmocka_unit_test_setup(names_are_printable_and_tell_switches_apart, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
