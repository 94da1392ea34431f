/* Coming back into service, and the cap. */
#include "unit.h"

#include "base/text.h"
#include "judge/census.h"
#include "judge/counters.h"
#include "judge/resume.h"
#include "model_node.h"

static struct error why;

static const char *drain_for(enum cause cause)
{
    static char reason[REASON_SIZE];
    struct reason_tag tag = resume_terms(&node->config, &node->ledger, &node->look, cause);
    reason_write(reason, &(struct finding){.device = "mlx5_0", .port = 1, .fault = "is \"bad\""},
                 "7[1].x");
    reason_add_tag(reason, &tag);
    node->ledger.drain = (struct drain){.cause = cause, .delivered = true};
    TEXT_COPY(node->ledger.drain.reason, reason);
    resume_count_drain(&node->ledger);
    return reason;
}

static bool may_resume(void)
{
    return judge_resume(&node->config, &node->ledger, &node->look, &node->findings,
                        judge_new_errors(&node->ledger), &why);
}

static bool resumes_after(msec duration)
{
    look_after(duration);
    return may_resume();
}

static void reboot_diskless(const char *reason)
{
    ledger_clear(&node->ledger);
    model_reboot();
    look_after(0);
    resume_adopt(&node->config, &node->ledger, reason);
}

TEST(the_reason_carries_its_terms)
{
    struct reason_tag tag;
    const char *reason = drain_for(CAUSE_FATAL);
    assert_string_equal(reason, "railcheck: mlx5_0/1 is 'bad', job 7[1].x [fatal ports=1 gbps=400 "
                                "lanes=16 boot=aaaaaaaa drain=1]");
    assert_int_equal(reason_plain_length(reason),
                     strlen("railcheck: mlx5_0/1 is 'bad', job 7[1].x"));
    assert_true(reason_read_tag("railcheck: x [peer via=a,b drain=2] : reboot issued", &tag));
    assert_true(tag.cause == CAUSE_PEER && tag.drain == 2 && strcmp(tag.peers, "a,b") == 0);
    static const char *const others[] = {
        "x [port drain=1]",
        "railcheck: x",
        "railcheck: x [port drain=1] keep out",
        "railcheck: x [port]",
        "railcheck: x [odd drain=1]",
        "railcheck: x [port drain=x]",
        "railcheck: x [port drain=1 x]",
        "railcheck: x [port drain=1",
        "railcheck: x [fatal boot=123456789 drain=1]",
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(reason_read_tag(others[i], &tag));
}

TEST(a_state_fault_must_pass_for_10_minutes_on_end)
{
    drain_for(CAUSE_PORT);
    assert_false(resumes_after(HOUR));
    assert_false(resumes_after(9 * MINUTE));
    node->port->state = PORT_UNKNOWN;
    assert_false(resumes_after(MINUTE));
    node->port->state = PORT_ACTIVE;
    assert_false(resumes_after(MINUTE));
    assert_false(resumes_after(10 * MINUTE - 1));
    assert_true(resumes_after(1));
}

TEST(an_error_count_must_be_quiet_for_24_hours)
{
    drain_for(CAUSE_ERRORS);
    assert_false(resumes_after(0));
    near_counter("link_downed")->value++;
    assert_false(resumes_after(23 * HOUR));
    near_counter("symbol_error")->value += 5; /* as any sound link has in a day */
    near_counter("port_rcv_errors")->value += 5;
    assert_false(resumes_after(DAY - 1));
    assert_true(resumes_after(1));
}

TEST(a_blind_counter_is_not_a_quiet_one)
{
    near_counter("symbol_error")->value = 65535;
    look_after(MINUTE);
    drain_for(CAUSE_ERRORS);
    assert_false(resumes_after(0) || resumes_after(2 * DAY));
    assert_contains(why.text, "could not be made in full");
}

TEST(the_peer_check_and_the_self_test_must_pass_and_not_merely_not_fail)
{
    drain_for(CAUSE_PEER);
    assert_false(resumes_after(0) || resumes_after(DAY));
    drain_for(CAUSE_STUCK);
    assert_false(resumes_after(DAY));
    findings_pass(&node->findings, CAUSE_STUCK);
    assert_true(may_resume());
}

TEST(a_fatal_error_stands_until_a_reboot)
{
    const char *reason = drain_for(CAUSE_FATAL);
    assert_false(resumes_after(30 * DAY));
    assert_string_equal(why.text, "it needs a reboot");
    reboot_diskless(reason);
    assert_true(may_resume());
}

TEST(a_third_drain_in_7_days_waits_for_a_person)
{
    node->config.resume_after_fault = 0;
    drain_for(CAUSE_PORT);
    look_after(DAY);
    drain_for(CAUSE_PORT);
    assert_true(resumes_after(6 * DAY));
    drain_for(CAUSE_PORT); /* the first is 7 days old */
    assert_true(resumes_after(DAY - 1));
    drain_for(CAUSE_PORT);
    assert_false(resumes_after(100 * DAY));
    assert_string_equal(why.text, "this is drain 3 in 7d, so it waits for a person");
    node->ledger.drain.released = true;
    assert_true(may_resume());
}

TEST(a_diskless_node_still_counts_its_drains)
{
    for (int i = 0; i < DRAINS_KEPT + 2; i++)
        reboot_diskless(drain_for(CAUSE_STUCK));
    assert_contains(node->ledger.drain.reason, "drain=17]");
}

TEST(a_diskless_node_must_come_back_as_fit_as_it_was)
{
    node->config.resume_after_fault = 0;
    const char *reason = drain_for(CAUSE_PORT);
    node->port->state = PORT_DOWN;
    reboot_diskless(reason);
    assert_false(may_resume());
    assert_string_equal(why.text, "0 of its 1 ports are up");
    node->port->state = PORT_ACTIVE;
    node->port->rate = 100;
    assert_false(resumes_after(0));
    assert_contains(why.text, "100 of their 400 Gb/s");
    node->port->rate = 400;
    node->port->pcie.width = 8;
    reboot_diskless(reason);
    assert_false(may_resume());
    assert_contains(why.text, "8 of their 16 PCIe lanes");
    node->ledger.drain.accepted = true;
    assert_true(may_resume());
}

TEST(an_edited_reason_or_resume_no_waits_for_a_person)
{
    node->config.resume_after_fault = 0;
    resume_adopt(&node->config, &node->ledger, "railcheck: x [port drain=1], see ticket 9");
    assert_false(resumes_after(DAY));
    drain_for(CAUSE_PORT);
    node->config.resume = false;
    assert_false(resumes_after(DAY));
}

TEST(the_cap_is_a_tenth_and_at_least_two)
{
    assert_int_equal(census_cap(&(struct census){.nodes = 4}, node->config.max_drained), 2);
    assert_int_equal(census_cap(&(struct census){.nodes = 39}, node->config.max_drained), 3);
    assert_int_equal(census_cap(&(struct census){.nodes = 39}, (struct share){1, false}), 1);
    assert_int_equal(census_cap(&(struct census){.nodes = 39}, (struct share){0, true}), 0);
}

TEST(drains_rank_by_time_then_by_name)
{
    struct census census = {.node = "n10"};
    census_add(&census, "n9", true, "railcheck: x", 5);
    census_add(&census, "n11", true, "railcheck: x", 5);
    census_add(&census, "n12", true, "railcheck: x", 4);
    census_add(&census, "n1", true, "railcheck: x", 6);
    census_add(&census, "n2", true, "new DIMM", 1);
    census_add(&census, "n3", false, "railcheck: resumed since", 1);
    assert_int_equal(census_rank(&census), 4);
    census_add(&census, "n10", true, "railcheck: x", 5);
    assert_int_equal(census_rank(&census), 2);
    census_clear(&census);
}

TEST(a_drain_that_took_the_place_of_another_must_pass_both_checks)
{
    resume_adopt(&node->config, &node->ledger, "railcheck: x [port after=peer via=n2 drain=1]");
    assert_false(resumes_after(0) || resumes_after(HOUR));
    resume_adopt(&node->config, &node->ledger, "railcheck: y [port after=errors drain=1]");
    assert_false(resumes_after(0) || resumes_after(DAY - 1));
    assert_true(resumes_after(1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MODEL_TEST(the_reason_carries_its_terms),
        MODEL_TEST(a_state_fault_must_pass_for_10_minutes_on_end),
        MODEL_TEST(an_error_count_must_be_quiet_for_24_hours),
        MODEL_TEST(a_blind_counter_is_not_a_quiet_one),
        MODEL_TEST(the_peer_check_and_the_self_test_must_pass_and_not_merely_not_fail),
        MODEL_TEST(a_fatal_error_stands_until_a_reboot),
        MODEL_TEST(a_third_drain_in_7_days_waits_for_a_person),
        MODEL_TEST(a_diskless_node_still_counts_its_drains),
        MODEL_TEST(a_diskless_node_must_come_back_as_fit_as_it_was),
        MODEL_TEST(an_edited_reason_or_resume_no_waits_for_a_person),
        MODEL_TEST(the_cap_is_a_tenth_and_at_least_two),
        MODEL_TEST(drains_rank_by_time_then_by_name),
        MODEL_TEST(a_drain_that_took_the_place_of_another_must_pass_both_checks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
