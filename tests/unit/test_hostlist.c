#include "unit.h"

#include "base/hostlist.h"
#include "base/text.h"

TEST(expands_and_finds_each_name)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"a b,,c\n", "a b c "},
        {"n[08-11,3]", "n08 n09 n10 n11 n3 "},
        {"n[9-10]-ib.x", "n9-ib.x n10-ib.x "},
        {"r[1-2]n[1,11],[7]", "r1n1 r1n11 r2n1 r2n11 7 "},
        {"x[1,12][3,45]", "x13 x145 x123 x1245 "},
        {"a[1-2]b[1-2]c[5]", "a1b1c5 a2b1c5 a1b2c5 a2b2c5 "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct hostlist *list = hostlist_parse(cases[i][0], NULL);
        char all[256] = "";
        char name[HOST_SIZE];
        assert_non_null(list);
        for (size_t j = 0; j < hostlist_count(list); j++) {
            TEXT_APPEND(all, "%s ", hostlist_name(list, j, name));
            assert_int_equal(hostlist_find(list, name), j);
        }
        assert_string_equal(all, cases[i][1]);
        hostlist_destroy(list);
    }
}

TEST(padding_is_part_of_a_name)
{
    struct hostlist *list = hostlist_parse("n[08-11],m[1-20]", NULL);
    static const char *const strangers[] = {"n8", "n008", "m01", "m21", "m", "m1x", "n010", ""};
    for (size_t i = 0; i < COUNT_OF(strangers); i++)
        assert_int_equal(hostlist_find(list, strangers[i]), -1);
    hostlist_destroy(list);
}

TEST(a_million_names_are_the_limit)
{
    char name[HOST_SIZE];
    struct hostlist *list = hostlist_parse("r[1-1000]n[1-1000]", NULL);
    assert_string_equal(hostlist_name(list, 999999, name), "r1000n1000");
    hostlist_destroy(list);
    static const char *const larger[] = {"n[0-1000000]", "a,r[1-1000]n[1-1000]",
                                         "n[1-999999999999999999]",
                                         "[1-9999][1-9999][1-9999][1-9999][1-9999]"};
    for (size_t i = 0; i < COUNT_OF(larger); i++) {
        struct error error;
        assert_null(hostlist_parse(larger[i], &error));
        assert_contains(error.text, "more than 1000000 names");
    }
}

TEST(refuses_what_is_no_list)
{
    char too_long[400];
    TEXT_FORMAT(too_long, "%0250d[1-100000]", 0);
    const char *const cases[] = {"n[",     "n[]",      "n[1,]", "n]",   "n[2-1]", "n[a]",
                                 "n[[1]]", "n[1-2-3]", "a;b",   "$(x)", "-n",     too_long};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_null(hostlist_parse(cases[i], NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expands_and_finds_each_name),
        cmocka_unit_test(padding_is_part_of_a_name),
        cmocka_unit_test(a_million_names_are_the_limit),
        cmocka_unit_test(refuses_what_is_no_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
