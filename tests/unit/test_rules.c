/* The rules that depend on time, and those for the far end of a cable. */
#include "unit.h"

#include "base/text.h"
#include "judge/fold.h"
#include "judge/note.h"
#include "judge/ports.h"
#include "model_node.h"

TEST(flaps_count_within_24_hours)
{
    near_counter("link_downed")->value += 2;
    assert_int_equal(job_of(HOUR), SEVERITY_WARN);
    assert_int_equal(look_after(22 * HOUR), SEVERITY_INFO);
    near_counter("link_downed")->value++;
    assert_int_equal(job_of(HOUR), SEVERITY_DRAIN);
    assert_string_equal(worst_fault(),
                        "link down 3x in 24h (limit 3), cable to switch leaf3 port 7");
}

TEST(flaps_expire_after_24_hours)
{
    near_counter("link_downed")->value += 2;
    job_of(HOUR);
    look_after(22 * HOUR);
    near_counter("link_downed")->value++;
    assert_int_equal(job_of(HOUR + 1), SEVERITY_WARN);
    assert_contains(worst_fault(), "link down 1x");
}

TEST(flaps_in_a_long_job_drain_only_if_some_day_must_have_had_three)
{
    near_counter("link_downed")->value += 20;
    assert_int_equal(job_of(10 * DAY), SEVERITY_WARN);
    near_counter("link_downed")->value += 21;
    assert_int_equal(job_of(10 * DAY), SEVERITY_DRAIN);
}

TEST(a_stepped_wall_clock_changes_nothing)
{
    near_counter("link_downed")->value++;
    job_of(HOUR);
    node->moment.wall += 400 * DAY;
    near_counter("link_downed")->value++;
    job_of(HOUR);
    node->moment.wall -= 800 * DAY;
    near_counter("symbol_error")->value += 100; /* little for an hour, and much for no time */
    assert_int_equal(job_of(HOUR), SEVERITY_WARN);
    look_after(0);
    near_counter("link_downed")->value++;
    assert_int_equal(job_of(HOUR), SEVERITY_DRAIN);
}

TEST(flaps_outlast_a_reboot_whose_own_flap_is_none)
{
    near_counter("link_downed")->value += 2;
    job_of(HOUR);
    model_reboot();
    near_counter("link_downed")->value = 5;
    far_counter("link_downed")->value += 5;
    assert_int_equal(look_after(0), SEVERITY_INFO);
    near_counter("link_downed")->value++;
    assert_int_equal(job_of(HOUR), SEVERITY_DRAIN);
}

TEST(many_small_episodes_lose_no_count)
{
    node->config.rules[RULE_LINK_RECOVERY].per_window = 100;
    for (int i = 1; i <= 100; i++) {
        near_counter("link_error_recovery")->value++;
        assert_int_equal(look_after((1 + i % 7) * MINUTE),
                         i < 100 ? SEVERITY_WARN : SEVERITY_DRAIN);
    }
    assert_contains(worst_fault(), "link retrained 100x in 24h (limit 100)");
}

TEST(symbol_errors_are_judged_by_bit_error_rate)
{
    /* At 400 Gb/s, 1e-12 is 1,440 an hour. */
    static const struct {
        uint64_t errors;
        msec span;
        enum severity verdict;
    } cases[] = {
        {1441, HOUR, SEVERITY_DRAIN}, {1439, HOUR, SEVERITY_WARN},   {15, HOUR, SEVERITY_WARN},
        {14, HOUR, SEVERITY_OFF},     {100, SECOND, SEVERITY_DRAIN}, {99, SECOND, SEVERITY_WARN},
        {3, SECOND, SEVERITY_WARN},   {2, SECOND, SEVERITY_OFF},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        near_counter("symbol_error")->value += cases[i].errors;
        assert_int_equal(job_of(cases[i].span), cases[i].verdict);
    }
}

TEST(a_rise_into_the_ceiling_drains_from_a_thousand)
{
    near_counter("symbol_error")->value = 65535 - 999;
    far_counter("symbol_error")->value = 65535 - 1000;
    look_after(3000 * DAY);
    near_counter("symbol_error")->value = 65535;
    assert_int_equal(job_of(30 * DAY), SEVERITY_WARN);
    far_counter("symbol_error")->value = 65535;
    assert_int_equal(job_of(30 * DAY), SEVERITY_DRAIN);
    assert_string_equal(
        worst_fault(),
        "symbol errors: 1000, into the counter's ceiling (limit 1000), at switch leaf3 port 7");
}

TEST(link_training_after_a_down_port_is_no_evidence)
{
    node->port->state = PORT_INIT;
    look_after(MINUTE);
    node->port->state = PORT_ACTIVE;
    near_counter("symbol_error")->value += 9000;
    assert_int_equal(look_after(MINUTE), SEVERITY_OFF);
    far_counter("link_downed")->value++;
    near_counter("symbol_error")->value += 9000;
    assert_int_equal(look_after(MINUTE), SEVERITY_WARN);
}

TEST(errors_behind_a_missed_reading_are_spread_over_the_whole_gap)
{
    near_counter("symbol_error")->known = false;
    look_after(10 * HOUR);
    near_counter("symbol_error")->known = true;
    near_counter("symbol_error")->value += 120;
    assert_int_equal(job_of(SECOND), SEVERITY_OFF);
}

TEST(a_flap_seen_from_both_ends_counts_once)
{
    near_counter("link_downed")->value += 2;
    far_counter("link_downed")->value += 2;
    assert_int_equal(job_of(HOUR), SEVERITY_WARN);
    assert_int_equal(node->findings.count, 1);
}

TEST(another_switch_port_or_counter_width_starts_a_new_baseline)
{
    node->port->far.port++;
    far_counter("link_downed")->value = 200;
    assert_int_equal(job_of(HOUR), SEVERITY_OFF);
    far_counter("link_downed")->narrow = false;
    far_counter("link_downed")->value = 255;
    assert_int_equal(job_of(HOUR), SEVERITY_OFF);
}

TEST(a_counter_that_has_gone_for_good_stops_holding_the_node_back)
{
    node->port->far_counters.count--;
    node->port->far_counters.count--;
    look_after(HOUR);
    assert_false(findings_passed(&node->findings, CAUSE_ERRORS));
    look_after(DAY);
    assert_true(findings_passed(&node->findings, CAUSE_ERRORS));
}

TEST(a_full_list_of_findings_still_takes_a_drain)
{
    for (int i = 0; i < 2 * FINDINGS_MAX; i++)
        findings_unchecked(&node->findings, NULL, "peer", "it is silent");
    findings_add(&node->findings, claim_by_rule(&node->config.rules[RULE_RATE], CAUSE_PORT, NULL),
                 "bad\n\033[2J");
    assert_string_equal(worst_fault(), "bad ?[2J");
}

TEST(the_owner_hears_only_what_may_explain_the_job)
{
    static const struct {
        const char *counter;
        uint64_t rise;
        struct ending ending;
        const char *says;
    } cases[] = {
        {"link_downed", 1, {0}, "the cluster's, not your program's. If the job failed"},
        {"link_downed", 3, {.drained = true}, "submit the job again"},
        {"symbol_error", 50, {0}, NULL},
        {"symbol_error", 50, {.failed = true}, "the cluster's"},
        {"req_remote_access_errors", 1, {0}, "point at the program"},
        {"req_remote_access_errors", 1, {.shared = true}, NULL},
        {"rnr_nak_retry_err", 9, {0}, NULL},
        {"rnr_nak_retry_err", 9, {.failed = true}, "point at the program"},
        {"local_ack_timeout_err", 9, {0}, NULL},
        {"local_ack_timeout_err", 9, {.failed = true}, "a rank that died first"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char note[NOTE_SIZE];
        struct ending ending = cases[i].ending;
        ending.node = "n2";
        near_counter(cases[i].counter);
        look_after(2 * DAY);
        near_counter(cases[i].counter)->value += cases[i].rise;
        job_of(MINUTE);
        assert_int_equal(note_at_end(note, &node->config, &node->findings, &ending),
                         cases[i].says != NULL);
        if (cases[i].says) {
            assert_contains(note, "railcheck: RDMA trouble on node n2: mlx5_0/1 ");
            assert_contains(note, cases[i].says);
        }
    }
}

TEST(errors_only_warn_while_link_downs_cannot_be_seen)
{
    near_counter("link_downed")->value = far_counter("link_downed")->value = 255;
    model_reboot();
    look_after(0);
    near_counter("symbol_error")->value += 9000;
    assert_int_equal(job_of(MINUTE), SEVERITY_WARN);
    far_counter("link_downed")->value = 0;
    look_after(0);
    near_counter("symbol_error")->value += 9000;
    assert_int_equal(job_of(MINUTE), SEVERITY_DRAIN);
}

TEST(a_fatal_pcie_error_is_seen_though_the_adapter_was_gone_for_a_look)
{
    static struct port_facts before;
    near_counter("aer_dev_fatal");
    look_after(MINUTE);
    before = *node->port;
    node->look.count = 0;
    look_after(MINUTE);
    assert_string_equal(worst_fault(), "port is gone");
    *node->port = before;
    near_counter("aer_dev_fatal")->value++;
    assert_int_equal(look_after(MINUTE), SEVERITY_DRAIN);
    assert_int_equal(findings_worst(&node->findings)->cause, CAUSE_FATAL);
}

static bool drains_in_health(msec duration)
{
    look_after(duration);
    judge_boot(&node->ledger, &node->look, &node->findings);
    return findings_drain(&node->findings);
}

TEST(health_gives_a_link_five_minutes_from_boot_to_come_up)
{
    model_reboot();
    node->port->state = PORT_DOWN;
    assert_false(drains_in_health(0));
    assert_false(findings_passed(&node->findings, CAUSE_PORT));
    assert_true(drains_in_health(4 * MINUTE));

    model_reboot();
    node->port->state = PORT_ACTIVE;
    look_after(0);
    node->port->state = PORT_DOWN;
    assert_true(drains_in_health(SECOND));
}

TEST(passing_over_our_own_retries_leaves_other_evidence)
{
    near_counter("local_ack_timeout_err");
    look_after(MINUTE);
    near_counter("local_ack_timeout_err")->value += 9;
    near_counter("local_link_integrity_errors")->value++;
    fold_pass_over(&node->ledger, &node->look, &node->config);
    assert_int_equal(job_of(MINUTE), SEVERITY_DRAIN);
    assert_int_equal(node->findings.count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MODEL_TEST(flaps_count_within_24_hours),
        MODEL_TEST(flaps_expire_after_24_hours),
        MODEL_TEST(flaps_in_a_long_job_drain_only_if_some_day_must_have_had_three),
        MODEL_TEST(a_stepped_wall_clock_changes_nothing),
        MODEL_TEST(flaps_outlast_a_reboot_whose_own_flap_is_none),
        MODEL_TEST(many_small_episodes_lose_no_count),
        MODEL_TEST(symbol_errors_are_judged_by_bit_error_rate),
        MODEL_TEST(a_rise_into_the_ceiling_drains_from_a_thousand),
        MODEL_TEST(link_training_after_a_down_port_is_no_evidence),
        MODEL_TEST(errors_behind_a_missed_reading_are_spread_over_the_whole_gap),
        MODEL_TEST(a_flap_seen_from_both_ends_counts_once),
        MODEL_TEST(another_switch_port_or_counter_width_starts_a_new_baseline),
        MODEL_TEST(a_counter_that_has_gone_for_good_stops_holding_the_node_back),
        MODEL_TEST(a_full_list_of_findings_still_takes_a_drain),
        MODEL_TEST(the_owner_hears_only_what_may_explain_the_job),
        MODEL_TEST(errors_only_warn_while_link_downs_cannot_be_seen),
        MODEL_TEST(a_fatal_pcie_error_is_seen_though_the_adapter_was_gone_for_a_look),
        MODEL_TEST(health_gives_a_link_five_minutes_from_boot_to_come_up),
        MODEL_TEST(passing_over_our_own_retries_leaves_other_evidence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
