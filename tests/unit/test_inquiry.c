/* An inquiry while probes are still under way, and evidence that falls short of a ruling. */
#include "unit.h"

#include "judge/blame.h"

static const struct outcome passed = {RESULT_PASSED, RUNG_READ, .why = ""};
static const struct outcome failed = {RESULT_FAILED, RUNG_WRITE, .why = "lost"};
static const struct outcome busy = {RESULT_UNCHECKED, RUNG_CONNECT, .why = "busy"};

static struct inquiry inquiry;

static void seat(size_t peers, size_t witnesses)
{
    inquiry = (struct inquiry){.carried = true, .count = 1 + peers + witnesses};
    for (size_t i = 0; i < inquiry.count; i++)
        inquiry.parties[i] =
            (struct party){PRESENCE_UP, .peer = i <= peers, .one_subnet = true, .vouched = true};
}

static struct trial *next(size_t from, size_t to)
{
    struct trial *trial = inquiry_next(&inquiry);
    assert_true(trial && trial->from == from && trial->to == to);
    return trial;
}

static void fail_twice(size_t party)
{
    inquiry.own[party] =
        (struct trial){.to = party, .failures = 2, .troubled = true, .outcome = failed};
}

TEST(a_late_pass_outweighs_a_failure)
{
    seat(1, 1);
    struct trial *trial = next(0, 1);
    assert_null(inquiry_next(&inquiry));
    assert_true(inquiry_is_open(&inquiry) && !inquiry_wants_witnesses(&inquiry));
    inquiry_overdue(trial);
    assert_true(next(0, 1) && trial_is_confirming(trial) && inquiry_wants_witnesses(&inquiry));
    assert_true(next(0, 2) && next(0, 2));
    inquiry_record(&inquiry, trial, &passed);
    assert_false(inquiry_is_open(&inquiry));
    inquiry_record(&inquiry, trial, &failed);
    assert_int_equal(trial->outcome.result, RESULT_PASSED);
    assert_int_equal(trial_result(trial), RESULT_PASSED);
}

TEST(a_busy_peer_does_not_hide_why_it_failed)
{
    seat(1, 0);
    inquiry_record(&inquiry, next(0, 1), &failed);
    inquiry_record(&inquiry, next(0, 1), &busy);
    assert_string_equal(inquiry.own[1].outcome.why, "lost");
    assert_int_equal(trial_result(&inquiry.own[1]), RESULT_UNCHECKED);
}

TEST(a_suspect_meets_one_witness_at_a_time_until_one_is_overdue)
{
    seat(1, 3);
    fail_twice(1);
    inquiry.own[2].passed = inquiry.own[3].passed = true;
    inquiry.parties[4].presence = PRESENCE_DOWN;
    assert_false(inquiry_wants_witnesses(&inquiry));
    next(0, 1); /* our last word, which no witness waits for */
    struct trial *first = next(2, 1);
    assert_null(inquiry_next(&inquiry));
    inquiry_overdue(first);
    inquiry_record(&inquiry, next(3, 1), &busy);
    inquiry_record(&inquiry, first, &passed);
    assert_int_equal(inquiry_rule_on(&inquiry, 1).ground, GROUND_PATH);
}

TEST(no_trial_is_started_beyond_the_room_for_them)
{
    seat(PARTIES_MAX - 1, 0);
    for (struct trial *trial; (trial = inquiry_next(&inquiry));)
        inquiry_record(&inquiry, trial, &failed);
    assert_int_equal(inquiry.cross_count, CROSS_TRIALS_MAX);
    assert_int_equal(inquiry_rule_on_self(&inquiry).ground, GROUND_NONE);
}

TEST(both_witnesses_must_be_of_our_fabric_and_fail_with_us)
{
    for (size_t party = 1; party <= 2; party++) {
        seat(2, 0);
        fail_twice(1);
        fail_twice(2);
        inquiry.cross[inquiry.cross_count++] = (struct trial){1, 2, .passed = true};
        assert_int_equal(inquiry_rule_on_self(&inquiry).ground, GROUND_SELF);
        inquiry.own[party].failures = 1;
        assert_int_equal(inquiry_rule_on_self(&inquiry).ground, GROUND_NONE);
        fail_twice(party);
        inquiry.parties[party].vouched = false;
        assert_int_equal(inquiry_rule_on_self(&inquiry).ground, GROUND_NONE);
        assert_int_equal(inquiry_rule_on(&inquiry, party).ground, GROUND_NO_WITNESS);
        inquiry.cross[0] = (struct trial){1, 2, .failures = 2, .troubled = true};
        assert_int_equal(inquiry_rule_on(&inquiry, 3 - party).ground, GROUND_NO_WITNESS);
    }
}

TEST(a_suspect_that_reaches_others_is_beyond_a_split)
{
    seat(2, 1);
    fail_twice(1);
    fail_twice(2);
    inquiry.own[3].passed = true;
    inquiry.cross[inquiry.cross_count++] = (struct trial){3, 1, .failures = 1, .troubled = true};
    inquiry.cross[inquiry.cross_count++] = (struct trial){2, 1, .passed = true};
    assert_int_equal(inquiry_rule_on(&inquiry, 1).ground, GROUND_FABRIC);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_pass_outweighs_a_failure),
        cmocka_unit_test(a_busy_peer_does_not_hide_why_it_failed),
        cmocka_unit_test(a_suspect_meets_one_witness_at_a_time_until_one_is_overdue),
        cmocka_unit_test(no_trial_is_started_beyond_the_room_for_them),
        cmocka_unit_test(both_witnesses_must_be_of_our_fabric_and_fail_with_us),
        cmocka_unit_test(a_suspect_that_reaches_others_is_beyond_a_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
