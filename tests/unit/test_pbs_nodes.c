#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>
#include <string.h>

#include "act/pbs_nodes.h"

#define VNODE(name, mom, state, more)                                         \
    name "\n     Mom = " mom "\n     state = " state "\n" more                \
         "     resources_available.ncpus = 2\n     last_state_change_time = " \
         "Thu Jan  1 00:01:40 1970\n\n"
#define COMMENT(text) "     comment = " text "\n"
#define N1(name, state, more) VNODE(name, "n1.a.b", state, more)

static int count(const char *output, size_t length, struct census *census, struct error *error)
{
    char *text = strndup(output, length);
    json_t *hosts = pbs_parse_hosts(text, error);
    int status = hosts ? pbs_count_hosts(hosts, census, error) : -1;
    json_decref(hosts);
    free(text);
    return status;
}

static void test_standing(void **state)
{
    (void)state;
    static const struct {
        const char *output;
        enum standing standing;
        const char *reason;
    } cases[] = {
        {N1("n1", "free", ""), STANDING_IN_SERVICE, ""},
        {N1("n1", "state-unknown,down", ""), STANDING_IN_SERVICE, ""},
        {N1("n1", "job-busy", COMMENT("railcheck: old")), STANDING_IN_SERVICE, ""},
        {N1("n1.a.b", "offline", ""), STANDING_OTHERS, ""},
        {N1("alias", "offline", COMMENT("fan\xff")), STANDING_OTHERS, "fan?"},
        {VNODE("n1", "n1-mgmt", "offline", ""), STANDING_OTHERS, ""},
        {N1("n1", "down,offline", COMMENT("railcheck: x | before: y")), STANDING_OURS,
         "railcheck: x"},
        {N1("n1", "offline", COMMENT("fan\n     state = free\n     Mom = n2")), STANDING_OTHERS,
         "fan"},
        {N1("n1", "offline", COMMENT("railcheck: x")) N1("n1[0]", "free", ""), STANDING_IN_SERVICE,
         ""},
        {N1("n1", "offline", COMMENT("fan")) N1("n1[0]", "offline", COMMENT("railcheck: x"))
             N1("n1[1]", "offline", ""),
         STANDING_OURS, "railcheck: x"},
        /* The vnode that PBS makes up. */
        {N1("n1.a.b", "offline", COMMENT("railcheck: x")) "n1\n     Mom = n1.a.b\n"
                                                          "     state = free\n",
         STANDING_OURS, "railcheck: x"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct census census = {.node = "n1"};
        assert_int_equal(count(cases[i].output, SIZE_MAX, &census, NULL), 0);
        assert_int_equal(census.nodes, 1);
        assert_int_equal(census.standing, cases[i].standing);
        assert_string_equal(census.reason, cases[i].reason);
        census_clear(&census);
    }
}

static const char cluster[] =
    N1("n1", "free", "") VNODE("n2", "n2.a", "offline", COMMENT("railcheck: x"))
        VNODE("n3", "n3.a", "offline", COMMENT("fan")) VNODE("other", "n1.c", "offline", "")
            VNODE("n2[0]", "n2.a,n3.a", "offline", COMMENT("railcheck: x"));

static void test_hosts_count_once(void **state)
{
    (void)state;
    struct census census = {.node = "n1"};
    assert_int_equal(count(cluster, SIZE_MAX, &census, NULL), 0);
    assert_int_equal(census.standing, STANDING_IN_SERVICE);
    assert_int_equal(census.nodes, 4);
    assert_int_equal(census.ours, 1);
    assert_string_equal(census.drained[0].name, "n2");
    assert_int_equal(census.drained[0].since, 100);
    census_clear(&census);
}

static void test_output_that_is_cut_short(void **state)
{
    (void)state;
    size_t enough = strlen("n1\n     Mom = n1.a.b\n     state = ");
    for (size_t length = 0; length < sizeof(cluster); length++) {
        struct census census = {.node = "n1"};
        assert_int_equal(count(cluster, length, &census, NULL), length < enough ? -1 : 0);
        census_clear(&census);
    }
}

static void test_an_unknown_host(void **state)
{
    (void)state;
    struct census census = {.node = "n9"};
    struct error error;
    assert_int_equal(count(cluster, SIZE_MAX, &census, &error), -1);
    assert_string_equal(error.text, "pbsnodes lists no host named n9");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_standing),
        cmocka_unit_test(test_hosts_count_once),
        cmocka_unit_test(test_output_that_is_cut_short),
        cmocka_unit_test(test_an_unknown_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
