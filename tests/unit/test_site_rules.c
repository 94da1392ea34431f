/* Rules as a site may set them, counters that can't be read, and lists that are full. */
#include "unit.h"

#include "base/text.h"
#include "judge/counters.h"
#include "judge/fold.h"
#include "judge/resume.h"
#include "model_node.h"

static void configure(const char *text)
{
    struct error error = {""};
    config_parse(&node->config, "test", text, strlen(text), "n1", &error);
    assert_string_equal(error.text, "");
}

/* A counter of the site's own, with its first reading taken. */
static struct counter *own_counter(const char *limits)
{
    char text[256];
    TEXT_FORMAT(text, "[rule own]\ncounters = odd*\n%s", limits);
    configure(text);
    struct counter *counter = near_counter("odd");
    look_after(MINUTE);
    return counter;
}

TEST(a_window_for_jobs_alone_never_drains_between_jobs)
{
    struct counter *odd = own_counter("action = drain\nper_window_with_job = 2");
    odd->value += 5;
    assert_int_equal(look_after(HOUR), SEVERITY_OFF);
    odd->value++;
    assert_int_equal(job_of(HOUR), SEVERITY_DRAIN);
    assert_contains(worst_fault(), "odd 6x in 24h (limit 2)");
}

TEST(the_lower_of_two_window_limits_holds)
{
    own_counter("action = warn\nper_window = 2\nper_window_with_job = 5")->value += 2;
    assert_int_equal(job_of(HOUR), SEVERITY_WARN);
    assert_contains(worst_fault(), "(limit 2)");
}

TEST(a_count_warns_before_it_drains)
{
    struct counter *odd = own_counter("action = drain\nper_job = 10\nwarn_from = 3");
    odd->value += 2;
    assert_int_equal(job_of(HOUR), SEVERITY_OFF);
    odd->value += 3;
    assert_int_equal(job_of(HOUR), SEVERITY_WARN);
    assert_string_equal(worst_fault(), "odd: 3 during the job (limit 10)");
}

TEST(beside_a_bit_error_rate_a_count_only_drains)
{
    configure("[rule symbol_errors]\nper_job = 10");
    near_counter("symbol_error")->value += 9;
    assert_int_equal(job_of(DAY), SEVERITY_OFF);
    near_counter("symbol_error")->value += 10;
    assert_int_equal(job_of(DAY), SEVERITY_DRAIN);
}

TEST(a_rule_that_is_off_stays_silent)
{
    configure("[rule link_integrity]\naction = off");
    near_counter("local_link_integrity_errors")->value = 15;
    assert_int_equal(job_of(HOUR), SEVERITY_OFF);
    assert_true(findings_passed(&node->findings, CAUSE_ERRORS));
}

TEST(a_ceiling_limit_alone_ignores_smaller_rises)
{
    own_counter("action = drain\ninto_ceiling = 100")->value += 500;
    assert_int_equal(job_of(HOUR), SEVERITY_OFF);
}

TEST(with_no_known_rate_symbol_errors_only_warn)
{
    node->port->rate = node->ledger.ports[0].best_rate = 0;
    near_counter("symbol_error")->value += 5000;
    assert_int_equal(job_of(SECOND), SEVERITY_WARN);
    assert_null(strstr(worst_fault(), "bit error rate"));
}

TEST(a_fault_names_the_member_or_bridge_once)
{
    struct counter *fatal = near_counter("aer_dev_fatal@bridge");
    struct counter *odd = near_counter("odd@eth1");
    own_counter("action = warn");
    odd->value++;
    look_after(HOUR);
    assert_string_equal(worst_fault(), "odd@eth1: 1 since the last look");
    fatal->value++;
    assert_int_equal(look_after(HOUR), SEVERITY_DRAIN);
    assert_contains(worst_fault(), "(limit 1), at bridge");
    assert_false(findings_passed(&node->findings, CAUSE_FATAL));
}

TEST(counters_that_stop_being_readable_are_unchecked)
{
    node->port->counters.count = 0;
    assert_int_equal(look_after(HOUR), SEVERITY_WARN);
    assert_contains(worst_fault(), "they cannot be read");
    assert_false(findings_passed(&node->findings, CAUSE_ERRORS));
}

TEST(counters_that_never_were_readable_are_not_offered)
{
    ledger_clear(&node->ledger);
    for (size_t i = 0; i < node->port->counters.count; i++)
        node->port->counters.items[i].known = false;
    assert_int_equal(look_after(HOUR), SEVERITY_INFO);
    assert_contains(worst_fault(), "not offered");
}

TEST(an_unread_switch_port_bars_a_pass_only_if_it_is_asked_for)
{
    node->port->far_counters.count = 0;
    look_after(HOUR);
    assert_false(findings_passed(&node->findings, CAUSE_ERRORS));
    configure("switch_counters = no");
    look_after(HOUR);
    assert_true(findings_passed(&node->findings, CAUSE_ERRORS));
}

TEST(a_reading_of_another_width_or_beyond_belief_is_no_rise)
{
    *near_counter("link_downed") = (struct counter){"link_downed", 5000, .known = true};
    near_counter("symbol_error")->value = UINT64_MAX - 1;
    assert_int_equal(job_of(HOUR), SEVERITY_OFF);
}

TEST(errors_wait_for_an_unread_count_of_link_downs)
{
    struct counter *downs = near_counter("link_downed");
    downs->value++;
    downs->known = false;
    near_counter("symbol_error")->value += 50000;
    assert_int_equal(job_of(SECOND), SEVERITY_WARN);
    downs->known = true;
    assert_int_equal(look_after(SECOND), SEVERITY_WARN);
    assert_contains(worst_fault(), "link down 1x");

    downs->known = false;
    near_counter("local_link_integrity_errors")->value++;
    assert_int_equal(job_of(HOUR), SEVERITY_WARN);
    assert_int_equal(look_after(SECOND), SEVERITY_DRAIN);
}

TEST(errors_at_the_switch_are_new_errors)
{
    far_counter("symbol_error")->value++;
    look_after(HOUR);
    assert_false(judge_new_errors(&node->ledger));
    far_counter("link_downed")->value++;
    look_after(HOUR);
    assert_true(judge_new_errors(&node->ledger));
}

static enum severity remote_access_job(uint64_t errors, uint64_t words, bool shared)
{
    near_counter("req_remote_access_errors")->value += errors;
    near_counter("port_xmit_data")->value += words;
    job_of(HOUR);
    node->findings.count = 0;
    judge_remote_access(&node->config, &node->ledger, &(struct open_job){.shared = shared},
                        &node->findings);
    return node->findings.count ? node->findings.items[0].severity : SEVERITY_OFF;
}

TEST(only_lone_jobs_in_a_row_count_toward_a_reboot)
{
    configure("remote_access_jobs = 2\n[rule repeated_remote_access]\naction = drain");
    remote_access_job(0, 0, false);
    assert_int_equal(remote_access_job(1, 0, false), SEVERITY_OFF);
    assert_int_equal(remote_access_job(1, 0, true), SEVERITY_OFF);
    assert_int_equal(remote_access_job(0, 1 << 30, false), SEVERITY_OFF);
    assert_int_equal(remote_access_job(1, 0, false), SEVERITY_OFF);
    assert_int_equal(remote_access_job(1, 0, false), SEVERITY_DRAIN);
    assert_int_equal(remote_access_job(1, 0, false), SEVERITY_OFF);
}

TEST(in_a_full_ledger_the_oldest_job_makes_way)
{
    for (int i = 0; i < JOBS_MAX; i++) {
        char id[16];
        TEXT_FORMAT(id, "%d", i);
        assert_int_equal(fold_job_start(&node->ledger, id, 1000), 0);
    }
    assert_null(ledger_add_job(&node->ledger, "new"));
    ledger_job(&node->ledger, "7")->started = 0;
    assert_int_equal(fold_job_start(&node->ledger, "new", 1000), 0);
    assert_int_equal(fold_job_start(&node->ledger, "new", 1000), 0);
    assert_true(ledger_job(&node->ledger, "new") && !ledger_job(&node->ledger, "7"));
    assert_int_equal(node->ledger.job_count, JOBS_MAX);
}

TEST(a_fold_fails_where_the_ledger_has_no_room)
{
    struct accounts *sides[] = {&node->ledger.ports[0].far_accounts, &node->ledger.ports[0].near};
    struct counter *(*const add[])(const char *) = {far_counter, near_counter};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        while (ledger_add_account(sides[i], "filler"))
            continue;
        add[i]("port_xmit_discards");
        assert_int_equal(fold_look(&node->ledger, &node->look, &node->config), -1);
    }
    while (ledger_add_port(&node->ledger, "filler"))
        continue;
    TEXT_COPY(node->port->id, "new");
    assert_int_equal(fold_look(&node->ledger, &node->look, &node->config), -1);
}

TEST(a_full_list_of_findings_gives_up_its_mildest)
{
    struct findings *findings = &node->findings;
    for (int i = 0; i < FINDINGS_MAX; i++)
        findings_add(findings, (struct claim){.severity = i == 5 ? SEVERITY_INFO : SEVERITY_WARN},
                     "old");
    assert_ptr_equal(findings_add(findings, (struct claim){.severity = SEVERITY_WARN}, "new"),
                     &findings->items[5]);
}

TEST(terms_leave_out_what_the_site_does_not_drain_for)
{
    static const char *const configs[] = {
        "min_rate = 100\nmin_pcie_width = 8",
        "[rule rate]\naction = warn\n[rule pcie_width]\naction = warn",
    };
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        config_defaults(&node->config);
        configure(configs[i]);
        struct reason_tag tag = resume_terms(&node->config, &node->ledger, &node->look, CAUSE_PORT);
        char reason[REASON_SIZE] = "railcheck: x";
        reason_add_tag(reason, &tag);
        assert_string_equal(reason, "railcheck: x [port ports=1 drain=1]");
    }
    node->port->unwatched = "in ignore_ports";
    node->look.count = 2;
    assert_int_equal(
        resume_terms(&node->config, &node->ledger, &node->look, CAUSE_PORT).expected.ports, 0);
}

static bool resumes(const char *reason, struct error *why)
{
    resume_adopt(&node->config, &node->ledger, reason);
    findings_pass(&node->findings, CAUSE_PEER);
    return judge_resume(&node->config, &node->ledger, &node->look, &node->findings, false, why);
}

TEST(a_drain_that_was_never_delivered_waits_for_no_person)
{
    struct error why;
    configure("resume = no");
    assert_false(resumes("railcheck: x [peer ports=1 via=n2 drain=99]", &why));
    assert_int_equal(node->ledger.drain_count, DRAINS_KEPT);
    resume_count_drain(&node->ledger);
    assert_int_equal(node->ledger.drain_count, DRAINS_KEPT);
    node->ledger.drain.delivered = false;
    node->ledger.now += 10 * MINUTE;
    assert_true(
        judge_resume(&node->config, &node->ledger, &node->look, &node->findings, false, &why));
}

TEST(a_port_that_is_not_up_and_watched_does_not_count_for_a_resume)
{
    struct error why;
    node->port->state = PORT_INIT;
    assert_false(resumes("railcheck: x [port ports=1 drain=1]", &why));
    assert_string_equal(why.text, "0 of its 1 ports are up");
    node->port->state = PORT_ACTIVE;
    node->port->unwatched = "in ignore_ports";
    assert_false(resumes("railcheck: y [port ports=2 drain=1]", &why));
    assert_string_equal(why.text, "0 of its 2 ports are up");
}

TEST(a_tag_that_we_did_not_write_is_refused)
{
    static const char *const tags[] = {
        "[port ports drain=1]", "[port colour=1 drain=1]", "[fatal boot=123456789 drain=1]",
        "[sunspots drain=1]",   "[port drain=1",           "[port ports=1]",
    };
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        char reason[REASON_SIZE];
        TEXT_FORMAT(reason, "railcheck: x %s", tags[i]);
        assert_int_equal(reason_plain_length(reason), strlen(reason));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MODEL_TEST(a_window_for_jobs_alone_never_drains_between_jobs),
        MODEL_TEST(the_lower_of_two_window_limits_holds),
        MODEL_TEST(a_count_warns_before_it_drains),
        MODEL_TEST(beside_a_bit_error_rate_a_count_only_drains),
        MODEL_TEST(a_rule_that_is_off_stays_silent),
        MODEL_TEST(a_ceiling_limit_alone_ignores_smaller_rises),
        MODEL_TEST(with_no_known_rate_symbol_errors_only_warn),
        MODEL_TEST(a_fault_names_the_member_or_bridge_once),
        MODEL_TEST(counters_that_stop_being_readable_are_unchecked),
        MODEL_TEST(counters_that_never_were_readable_are_not_offered),
        MODEL_TEST(an_unread_switch_port_bars_a_pass_only_if_it_is_asked_for),
        MODEL_TEST(a_reading_of_another_width_or_beyond_belief_is_no_rise),
        MODEL_TEST(errors_wait_for_an_unread_count_of_link_downs),
        MODEL_TEST(errors_at_the_switch_are_new_errors),
        MODEL_TEST(only_lone_jobs_in_a_row_count_toward_a_reboot),
        MODEL_TEST(in_a_full_ledger_the_oldest_job_makes_way),
        MODEL_TEST(a_fold_fails_where_the_ledger_has_no_room),
        MODEL_TEST(a_full_list_of_findings_gives_up_its_mildest),
        MODEL_TEST(terms_leave_out_what_the_site_does_not_drain_for),
        MODEL_TEST(a_drain_that_was_never_delivered_waits_for_no_person),
        MODEL_TEST(a_port_that_is_not_up_and_watched_does_not_count_for_a_resume),
        MODEL_TEST(a_tag_that_we_did_not_write_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
