/* Made-up sysfs trees, with the quirks of real drivers. */
#include "unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "observe/sysfs.h"
#include "observe/sysfs_values.h"

#define CLASS "class/infiniband/"

static char root[64];
static int sys;
static struct look *look;

static int setup(void **state)
{
    TEXT_COPY(root, "/tmp/railcheck-sysfs-XXXXXX");
    assert_non_null(mkdtemp(root));
    sys = file_open_dir(AT_FDCWD, root);
    *state = look = calloc(1, sizeof(*look));
    return sys < 0 || !look;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int teardown(void **state)
{
    free(*state);
    close(sys);
    return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void make_parents(const char *path)
{
    char parent[256];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        TEXT_FORMAT(parent, "%.*s", (int)(slash - path), path);
        mkdirat(sys, parent, 0755);
    }
}

static void put(const char *path, const char *text)
{
    make_parents(path);
    assert_int_equal(file_replace(sys, path, text, strlen(text), 0644), 0);
}

static void put_link(const char *path, const char *target)
{
    make_parents(path);
    assert_int_equal(symlinkat(target, sys, path), 0);
}

static bool any_counter(const void *context, const char *name)
{
    (void)context, (void)name;
    return true;
}

static const struct port_facts *read_tree(void)
{
    sysfs_list_ports(sys, look);
    for (size_t i = 0; i < look->count; i++) {
        sysfs_read_state(sys, &look->ports[i]);
        sysfs_read_counters(sys, &look->ports[i], &(struct counter_choice){any_counter, NULL});
    }
    return look->ports;
}

TEST(reads_both_counter_folders_of_any_driver)
{
    put(CLASS "hfi1_0/ports/1/state", "4: ACTIVE\n");
    put(CLASS "hfi1_0/ports/1/link_layer", "InfiniBand");
    put(CLASS "hfi1_0/ports/1/rate", "2.5 Gb/sec (1X SDR)\n");
    put(CLASS "hfi1_0/ports/1/counters/link_downed", "7");
    put(CLASS "hfi1_0/ports/1/counters/symbol_error", "N/A (no PMA)\n");
    put(CLASS "hfi1_0/ports/1/hw_counters/SwLinkUp,32", "9007199254740993\n");
    put(CLASS "hfi1_0/ports/1/hw_counters/lifespan", "10\n");
    const struct port_facts *port = read_tree();
    assert_true(look->listed && look->count == 1);
    assert_true(port->state == PORT_ACTIVE && port->link_layer == LINK_INFINIBAND &&
                port->rate == 2.5);
    assert_int_equal(port->counters.count, 3);
    assert_true(counters_find(&port->counters, "link_downed")->narrow);
    assert_false(counters_find(&port->counters, "symbol_error")->known);
    assert_int_equal(counters_find(&port->counters, "SwLinkUp,32")->value, 9007199254740993);
}

TEST(a_port_is_known_by_pci_address_else_guid_else_name)
{
    put(CLASS "a/ports/2/state", "");
    put_link(CLASS "a/device", "../../../0000:82:00.0");
    put("devices/0000:03:00.1/infiniband/b/ports/1/state", "");
    put_link(CLASS "b", "../../devices/0000:03:00.1/infiniband/b");
    put(CLASS "rxe10/ports/1/state", "");
    put(CLASS "rxe10/node_guid", "0002:c903:00f9:bfa0\n");
    put(CLASS "rxe9/ports/1/state", "");
    put(CLASS "rxe9/node_guid", "0000:0000:0000:0000\n");
    static const char *const ids[] = {"rxe9/1", "0x0002c90300f9bfa0/1", "0000:03:00.1/1",
                                      "0000:82:00.0/2"};
    const struct port_facts *ports = read_tree();
    assert_int_equal(look->count, COUNT_OF(ids));
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        assert_string_equal(ports[i].id, ids[i]);
}

TEST(a_dangling_link_is_skipped_but_an_adapter_without_ports_spoils_the_list)
{
    put_link(CLASS "scif0", "../../devices/nowhere");
    read_tree();
    assert_true(look->listed && look->count == 0);
    put(CLASS "mlx5_0/fw_ver", "");
    read_tree();
    assert_false(look->listed);
}

TEST(more_ports_than_the_limit_spoil_the_list)
{
    for (int i = 0; i <= PORTS_MAX; i++) {
        char path[64];
        TEXT_FORMAT(path, CLASS "mlx5_%d/ports/%d/state", i / 2, 1 + i % 2);
        put(path, "");
    }
    sysfs_list_ports(sys, look);
    assert_true(!look->listed && look->count == PORTS_MAX);
}

TEST(odd_values_are_unknown)
{
    assert_int_equal(sysfs_parse_state("1: DOWN"), PORT_DOWN);
    assert_int_equal(sysfs_parse_state("0: NOP") | sysfs_parse_state("41: X") |
                         sysfs_parse_state(""),
                     PORT_UNKNOWN);
    assert_true(sysfs_parse_rate("10 Gb/sec (4X)") == 10);
    assert_true(sysfs_parse_rate("-5 Gb/sec") + sysfs_parse_rate("400") +
                    sysfs_parse_rate("inf Gb/sec") ==
                0);
    assert_int_equal(sysfs_parse_link_layer("Unknown") | sysfs_parse_link_layer("x"), LINK_UNKNOWN);
    assert_int_equal(sysfs_parse_guid("0002:c903:00f9"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(reads_both_counter_folders_of_any_driver, setup, teardown),
        cmocka_unit_test_setup_teardown(a_port_is_known_by_pci_address_else_guid_else_name, setup,
                                        teardown),
        cmocka_unit_test_setup_teardown(
            a_dangling_link_is_skipped_but_an_adapter_without_ports_spoils_the_list, setup,
            teardown),
        cmocka_unit_test_setup_teardown(more_ports_than_the_limit_spoil_the_list, setup, teardown),
        cmocka_unit_test_setup_teardown(odd_values_are_unknown, setup, teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
