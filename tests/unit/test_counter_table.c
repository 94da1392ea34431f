/* The table of counters, and the page that shows it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "judge/counter_table.h"
#include "observe/facts.h"

static struct config config;

static void every_row_is_found_and_leaves_room_for_a_member(void **state)
{
    (void)state;
    size_t count;
    const struct counter_meaning *table = counter_table(&count);
    for (size_t i = 0; i < count; i++) {
        char name[COUNTER_NAME_SIZE];
        assert_ptr_equal(counter_meaning(table[i].name), &table[i]);
        assert_true(TEXT_FORMAT(name, "%s@fifteen_letters", table[i].name));
        assert_ptr_equal(counter_meaning(name), &table[i]);
    }
    assert_null(counter_meaning("lifespan"));
}

/* A program can raise any driver's own counters at will. */
static void only_counters_of_the_link_itself_drain(void **state)
{
    (void)state;
    config_defaults(&config);
    char draining[1024] = "";
    size_t count;
    const struct counter_meaning *table = counter_table(&count);
    for (size_t i = 0; i < count; i++)
        if (counter_rule(&config, table[i].name)->action == SEVERITY_DRAIN)
            TEXT_APPEND(draining, "%s ", table[i].name);
    assert_string_equal(draining, "aer_dev_fatal link_down_events link_down_events_phy link_downed "
                                  "link_error_recovery local_link_integrity_errors "
                                  "rx_pcs_symbol_err_phy symbol_error ");
}

static void ethtool_gives_no_namesake_of_an_rdma_counter(void **state)
{
    (void)state;
    config_defaults(&config);
    assert_true(counter_from_ethtool(&config, "rx_crc_errors_phy"));
    assert_false(counter_from_ethtool(&config, "rx_drops"));
    assert_false(counter_from_ethtool(&config, "rx_corrected_bits_phy"));
    TEXT_COPY(config.rules[RULE_CONGESTION].counters, "*_bits_phy");
    assert_true(counter_from_ethtool(&config, "rx_corrected_bits_phy"));
    assert_ptr_equal(counter_rule(&config, "rx_corrected_bits_phy@eth1"),
                     &config.rules[RULE_CONGESTION]);
}

static void the_manual_has_exactly_these_rows(void **state)
{
    (void)state;
    config_defaults(&config);
    char *page = file_load(AT_FDCWD, "docs/counters.md", 1 << 20, NULL);
    assert_non_null(page);
    size_t count, documented = 0;
    const struct counter_meaning *table = counter_table(&count);
    for (size_t i = 0; i < count; i++) {
        char row[256];
        TEXT_FORMAT(row, "\n| `%s` | %s | %s | %s |\n", table[i].name, table[i].drivers,
                    config.rules[table[i].rule].name, table[i].meaning);
        if (!strstr(page, row))
            fail_msg("docs/counters.md lacks the row%s", row);
    }
    for (const char *at = page; (at = strstr(at + 1, "\n| `"));)
        documented++;
    assert_int_equal(documented, count);
    free(page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_is_found_and_leaves_room_for_a_member),
        cmocka_unit_test(only_counters_of_the_link_itself_drain),
        cmocka_unit_test(ethtool_gives_no_namesake_of_an_rdma_counter),
        cmocka_unit_test(the_manual_has_exactly_these_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
