/* The blame table, row by row, and what the findings make of it. */
#include "unit.h"

#include <stdlib.h>

#include "base/text.h"
#include "flow/peer_findings.h"

/*
 * Party 0 is n5, and party N is nN, or n6 for 5. Each has a letter: p is a peer, w a witness, k
 * kin, d kin that is drained, s a peer in another subnet, x a peer whose port is down, f a peer
 * with no route, and ? a silent peer. A pair such as "01" fails, "1*" is every pair of 1, "01b" is
 * busy, "01a" fails on the address rung, "01o" fails only once and "01t" twice.
 */
struct scene {
    const char *parties;
    const char *faults;
    bool fresh;
};

static struct survey survey;
static struct inquiry *const inquiry = &survey.inquiries[0];
static struct config config;
static struct findings findings;

static struct outcome outcome_of(const struct scene *scene, const struct trial *trial)
{
    const char *faults = scene->faults;
    for (char fault[4]; text_next_word(&faults, fault, sizeof(fault));) {
        int a = fault[0] - '0', b = fault[1] - '0';
        if (!(a == trial->from && (b == trial->to || fault[1] == '*')) &&
            !(a == trial->to && (b == trial->from || fault[1] == '*')))
            continue;
        if (fault[2] == 'b')
            return (struct outcome){RESULT_UNCHECKED, RUNG_CONNECT, .why = "busy"};
        if (fault[2] == 'a')
            return (struct outcome){RESULT_FAILED, RUNG_ADDRESS, .why = "no ARP"};
        if (fault[2] == 't' && trial->failures == 2)
            continue;
        if (fault[2] != 'o' || !trial->failures)
            return (struct outcome){RESULT_FAILED, RUNG_SMALL, .why = "lost"};
    }
    return (struct outcome){RESULT_PASSED, RUNG_READ, .why = ""};
}

static void seat(size_t place, char kind)
{
    char name[8];
    TEXT_FORMAT(name, "n%zu", place == 0 ? 5 : place + (place >= 5));
    survey_add(&survey, name, strchr("psxf?", kind) ? ROLE_PEER : 0);
    struct contact *contact = &survey.contacts[place];
    contact->answered = kind != '?';
    contact->rails.count = 1;
    contact->rails.items[0] = (struct rail){"mlx5_0", 1, .state = RAIL_ACTIVE};
    inquiry->parties[inquiry->count++] = (struct party){
        .presence = kind == 'x'   ? PRESENCE_DOWN
                    : kind == 'f' ? PRESENCE_FOREIGN
                    : kind == '?' ? PRESENCE_UNKNOWN
                                  : PRESENCE_UP,
        .peer = contact->roles & ROLE_PEER,
        .one_subnet = kind != 's',
        .vouched = kind != 's',
        .kin = strchr("kd", kind),
        .drained = kind == 'd',
    };
}

static void play(struct scene scene)
{
    memset(&survey, 0, sizeof(survey));
    memset(&findings, 0, sizeof(findings));
    inquiry->carried = !scene.fresh;
    inquiry->infiniband = true;
    seat(0, 'w');
    for (size_t i = 0; scene.parties[i]; i++)
        seat(i + 1, scene.parties[i]);
    for (struct trial *trial; (trial = inquiry_next(inquiry));) {
        struct outcome outcome = outcome_of(&scene, trial);
        inquiry_record(inquiry, trial, &outcome);
    }
    peer_findings(&config, &survey, true, &findings);
}

TEST(each_row_of_the_table)
{
    static const struct {
        struct scene scene;
        enum ground ground; /* of party 1 */
        const char *avoid;  /* NULL if the job runs */
        const char *words;
    } rows[] = {
        {{"pp", "0*", false}, GROUND_SELF, NULL, "reach each other"},
        {{"pww", "0*", true}, GROUND_SELF, NULL, "(small rung) with n1,n2,n3;"},
        {{"ppd", "0* 3*", false}, GROUND_SELF, NULL, "reach each other"},
        {{"pppp", "0* 3*", false}, GROUND_SELF, NULL, "and 1 more"},
        {{"ppk", "0* 3*", false}, GROUND_SHARED, "n5", "n3 is cut off too"},
        {{"pppp", "0* 3* 4*", false}, GROUND_SHARED, "n5", "is cut off too"},
        {{"pp", "0*a", true}, GROUND_IPOIB, "n5", "RDMA passes, so IPoIB here or the subnet"},
        {{"ppp", "03a 0*", false}, GROUND_IPOIB, "n5", "RDMA passes"},
        {{"ppk", "01 02 31 32", false}, GROUND_FABRIC, "", "the fabric is at fault"},
        {{"ppp", "0* 1* 2*", false}, GROUND_FABRIC, "", "the fabric is at fault"},
        {{"ppp", "1*", false}, GROUND_CUT_OFF, "n1", "n1 is at fault"},
        {{"sss", "1*", false}, GROUND_CUT_OFF, "n1", "n1 is at fault"},
        {{"xp", "", false}, GROUND_PORT_DOWN, "n1", "whose port mlx5_0/1 is down"},
        {{"fp", "", false}, GROUND_FOREIGN, NULL, "cannot probe n1"},
        {{"spp", "1*", false}, GROUND_FOREIGN, NULL, "different fabrics"},
        {{"ss", "0*", true}, GROUND_FOREIGN, NULL, "different fabrics"},
        {{"ppp", "0* 1* 2*", true}, GROUND_NEVER_CARRIED, NULL, "never carried"},
        {{"pp", "01", false}, GROUND_PATH, "n5", "the path n5-n1 is at fault, as n2 reaches both"},
        {{"p", "01", false}, GROUND_NO_WITNESS, "n5", "no witness"},
        {{"pw", "01 2*b", false}, GROUND_NO_WITNESS, "n5", "no witness"},
        {{"pp", "0*b", false}, GROUND_UNCHECKED, NULL, "n1,n2 unchecked: busy"},
        {{"pp", "0*o", false}, GROUND_PASSED, NULL, "passed on another"},
        {{"pp", "0*t", false}, GROUND_PASSED, NULL, "passed on another"},
        {{"?p", "", false}, GROUND_NONE, NULL, "peer n1 unchecked"},
    };
    config_defaults(&config);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        play(rows[i].scene);
        if (inquiry_rule_on(inquiry, 1).ground != rows[i].ground)
            fail_msg("row %zu: ground %d", i, inquiry_rule_on(inquiry, 1).ground);
        assert_int_equal(findings.count, 1);
        assert_contains(findings.items[0].fault, rows[i].words);
        assert_int_equal(findings.items[0].blame, blame_of(rows[i].ground));
        assert_int_equal(findings.items[0].severity == SEVERITY_DRAIN,
                         rows[i].ground == GROUND_SELF);
        assert_int_equal(findings.stop, rows[i].avoid != NULL);
        assert_string_equal(findings.avoid[0], rows[i].avoid ? rows[i].avoid : "");
    }
}

TEST(a_healthy_rail_takes_one_attempt_a_peer_and_no_witness)
{
    config_defaults(&config);
    play((struct scene){"ppw", "", true});
    assert_true(inquiry->own[1].passed && inquiry->own[2].passed && !inquiry->own[3].passed);
    assert_true(inquiry->carried && !inquiry->cross_count && !findings.count);
    assert_false(inquiry_is_open(inquiry) || inquiry_wants_witnesses(inquiry));
}

TEST(a_pair_is_avoided_by_its_later_name_and_a_bad_peer_comes_first)
{
    config_defaults(&config);
    play((struct scene){"ppppp", "05", false});
    assert_true(!strcmp(findings.avoid[0], "n6") && !strcmp(findings.avoid[1], "n5"));
    play((struct scene){"ppppp", "05 1*", false});
    assert_true(!strcmp(findings.avoid[0], "n1") && !*findings.avoid[1]);
}

TEST(no_node_is_drained_before_its_neighbours_are_known)
{
    config_defaults(&config);
    play((struct scene){"pp", "0*", false});
    inquiry->kin_unknown = true;
    assert_int_equal(inquiry_rule_on_self(inquiry).ground, GROUND_SHARED);
}

TEST(settings_turn_stops_into_warnings)
{
    config_defaults(&config);
    config.on_path_fault = config.on_fabric_fault = FAULT_WARN;
    config.rules[RULE_PORT_DOWN].action = SEVERITY_WARN;
    const struct scene scenes[] = {{"pp", "01", false}, {"pp", "0* 1*", false}, {"xp", "", false}};
    for (size_t i = 0; i < COUNT_OF(scenes); i++) {
        play(scenes[i]);
        assert_true(findings.count == 1 && !findings.stop);
    }
    config.rules[RULE_PEER_CHECK].action = SEVERITY_WARN;
    play((struct scene){"ppp", "1*", false});
    assert_true(findings.count == 1 && !findings.stop);
    play((struct scene){"ppp", "0*", false});
    assert_int_equal(findings.items[0].severity, SEVERITY_WARN);
}

TEST(an_overdue_attempt_gets_a_second_beside_it_and_proves_nothing)
{
    *inquiry = (struct inquiry){.count = 2, .parties[1] = {PRESENCE_UP, .peer = true}};
    struct trial *trial = inquiry_next(inquiry);
    assert_false(trial_is_confirming(trial) || inquiry_next(inquiry));
    inquiry_overdue(trial);
    assert_true(inquiry_wants_witnesses(inquiry));
    assert_true(inquiry_next(inquiry) == trial && trial_is_confirming(trial));
    assert_null(inquiry_next(inquiry));
    inquiry_record(inquiry, trial, &(struct outcome){.result = RESULT_FAILED});
    assert_int_equal(inquiry_rule_on(inquiry, 1).ground, GROUND_UNCHECKED);
    inquiry_record(inquiry, trial, &(struct outcome){.result = RESULT_PASSED});
    assert_int_equal(trial_result(trial), RESULT_PASSED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_row_of_the_table),
        cmocka_unit_test(a_healthy_rail_takes_one_attempt_a_peer_and_no_witness),
        cmocka_unit_test(a_pair_is_avoided_by_its_later_name_and_a_bad_peer_comes_first),
        cmocka_unit_test(no_node_is_drained_before_its_neighbours_are_known),
        cmocka_unit_test(settings_turn_stops_into_warnings),
        cmocka_unit_test(an_overdue_attempt_gets_a_second_beside_it_and_proves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
