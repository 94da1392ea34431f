#include "unit.h"

#include "base/config.h"
#include "base/text.h"

static struct config config;
static struct error error;

static int parse_for(const char *node, const char *text)
{
    config_defaults(&config);
    return config_parse(&config, "rc.conf", text, strlen(text), node, &error);
}

TEST(reads_a_file_as_admins_type_it)
{
    static const char *const spellings[] = {
        "[railcheck]\ndry_run = yes\ntimeout = 90s\n",
        "\xef\xbb\xbf[RailCheck]\r\nDRY_RUN=True\r\nTimeout = 1M30S",
        "  [ railcheck ]  # main\n\tdry_run = on ; why\n\n    timeout = 1.5 min # why\n",
        "dry_run: 1\rtimeout: '90'\r",
        "# no\n; no\ndry_run = \"yes\"# why\n[rule rate]\n[railcheck]\ntimeout = 90000ms;\n",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        assert_int_equal(parse_for("n1", spellings[i]), 0);
        assert_true(config.dry_run);
        assert_int_equal(config.timeout, 90 * SECOND);
    }
}

TEST(reads_units_and_lists)
{
    assert_int_equal(parse_for("n1", "max_leftover_memory = 256K\nmax_drained = 2.5 %\n"
                                     "min_rate = 400 Gb/s\nports = a:1 b,  c\nports = d\n"
                                     "metrics_file = /a#b\n[rule SYMBOL_errors]\nber = 1E-13\n"),
                     0);
    assert_int_equal(config.max_leftover_memory, 262144);
    assert_true(config.max_drained.percent && config.max_drained.amount == 2.5);
    assert_true(config.min_rate == 400 && config.rules[RULE_SYMBOL_ERRORS].ber == 1e-13);
    assert_string_equal(config.ports, "a:1,b,c,d");
    assert_string_equal(config.metrics_file, "/a#b");
}

TEST(a_section_for_some_nodes_wins_wherever_it_stands)
{
    const char *text = "[railcheck on gpu[01-16], fat1]\nmin_ports = 8\nports = x\n"
                       "[railcheck]\nmin_ports = 1\nports = y\n"
                       "[rule rate ON fat1]\naction = off\n";
    assert_int_equal(parse_for("gpu07", text), 0);
    assert_int_equal(config.min_ports, 8);
    assert_string_equal(config.ports, "x");
    assert_int_equal(config.rules[RULE_RATE].action, SEVERITY_DRAIN);
    assert_int_equal(parse_for("gpu7", text), 0);
    assert_int_equal(config.min_ports, 1);
    assert_int_equal(parse_for("fat1", text), 0);
    assert_int_equal(config.rules[RULE_RATE].action, SEVERITY_OFF);
}

TEST(an_error_gives_the_line_the_cause_and_the_nearest_name)
{
    static const char *const cases[][2] = {
        {"\n\ndry-run = yes",
         "rc.conf:3: unknown setting 'dry-run' in this section; did you mean 'dry_run'?"},
        {"[rule rate]\ndry_run = yes", "rc.conf:2: 'dry_run' belongs in [railcheck]"},
        {"[railchek]", "rc.conf:1: unknown section [railchek]; did you mean [railcheck]?"},
        {"[link_down]", "did you mean [rule link_down]?"},
        {"\n[rule link_dwon]\naction = warn",
         "rc.conf:2: unknown rule 'link_dwon'; did you mean 'link_down'?"},
        {"[rule]", "a rule needs a name"},
        {"[railcheck] x", "must end with ']'"},
        {"[railcheck gpu1]", "expected 'on NODES'"},
        {"[railcheck on n[2-1]]", "bad node list"},
        {"[railcheck on elsewhere]\nport = 5000",
         "rc.conf:2: bad value '5000' for port: expected 1 to 1023"},
        {"dry_run", "expected 'key = value'"},
        {"dry_run = maybe", "expected yes or no"},
        {"dry_run =", "expected yes or no"},
        {"dry_run = yes\r\nDry_Run = no", "rc.conf:2: 'dry_run' is set twice"},
        {"timeout = 5 fortnights", "expected a time"},
        {"timeout = 0", "expected 100ms to 10m"},
        {"grace = -1s", "expected a time"},
        {"grace = 0x10", "expected a time"},
        {"min_ports = 1,000", "expected a whole number"},
        {"max_drained = 1.5", "expected a number of nodes"},
        {"max_drained = 101%", "expected a number of nodes"},
        {"auth = kerberos", "expected port or munge"},
        {"state_dir = state", "begins with /"},
        {"ports = a;b", "expected names"},
        {"witnesses = n[1", "bad node list"},
        {"[rule link_down]\nber = nan", "expected a number"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(parse_for("n1", cases[i][0]), -1);
        assert_contains(error.text, cases[i][1]);
    }
    assert_int_equal(config_parse(&config, "rc.conf", "\xff\xfe[\0", 4, "n1", &error), -1);
    assert_contains(error.text, "save it as UTF-8");
}

TEST(the_tail_of_a_long_line_is_never_a_setting)
{
    char text[8192];
    TEXT_FORMAT(text, "#%0198ddry_run=yes\n", 0);
    assert_int_equal(parse_for("n1", text), 0);
    assert_false(config.dry_run);
    TEXT_FORMAT(text, "ports = %0191ddry_run=yes\n", 0);
    assert_int_equal(parse_for("n1", text), -1);
    assert_contains(error.text, "rc.conf:1: the line is over 197 characters");
}

TEST(lists_and_rules_have_limits)
{
    char text[8192] = "";
    for (int i = 0; i < 20; i++)
        TEXT_APPEND(text, "ports = %0150d\n", i);
    assert_int_equal(parse_for("n1", text), -1);
    assert_contains(error.text, "the list is over 2047 characters");
    text[0] = '\0';
    for (int i = 0; i < RULES_MAX; i++)
        TEXT_APPEND(text, "[rule r%d]\ncounters = c%d\n", i, i);
    assert_int_equal(parse_for("n1", text), -1);
    assert_contains(error.text, "rules of your own");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_a_file_as_admins_type_it),
        cmocka_unit_test(reads_units_and_lists),
        cmocka_unit_test(a_section_for_some_nodes_wins_wherever_it_stands),
        cmocka_unit_test(an_error_gives_the_line_the_cause_and_the_nearest_name),
        cmocka_unit_test(the_tail_of_a_long_line_is_never_a_setting),
        cmocka_unit_test(lists_and_rules_have_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
