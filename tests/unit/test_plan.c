/* Whom a node probes, calls as a witness, and remembers. */
#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "probe/plan.h"
#include "store/acquaintances.h"

TEST(every_pair_is_covered_up_to_33_nodes)
{
    size_t peers[PEERS_MAX];
    for (size_t count = 1; count <= 33; count++) {
        bool covered[33][33] = {0};
        for (size_t node = 0; node < count; node++) {
            size_t found = plan_peers(count, (long)node, "7", 16, peers);
            assert_in_range(found, count > 2 ? 2 : count - 1, 16);
            for (size_t i = 0; i < found; i++)
                covered[node][peers[i]] = covered[peers[i]][node] = true;
        }
        for (size_t a = 0; a < count; a++)
            for (size_t b = 0; b < count; b++)
                assert_int_equal(covered[a][b], a != b);
    }
}

TEST(each_node_of_a_large_job_probes_16_and_is_probed_by_16)
{
    static const size_t sizes[] = {34, 64, 10000};
    size_t peers[PEERS_MAX], others[PEERS_MAX];
    for (size_t size = 0; size < COUNT_OF(sizes); size++) {
        uint8_t probed[10000] = {0};
        for (size_t node = 0; node < sizes[size]; node++) {
            assert_int_equal(plan_peers(sizes[size], (long)node, "7", 16, peers), 16);
            for (size_t i = 0; i < 16; i++) {
                assert_true(peers[i] != node && (i == 0 || peers[i] != peers[i - 1]));
                probed[peers[i]]++;
            }
        }
        for (size_t node = 0; node < sizes[size]; node++)
            assert_int_equal(probed[node], 16);
    }
    plan_peers(10000, 9999, "8", 16, others);
    assert_memory_not_equal(peers, others, 16 * sizeof(peers[0]));
}

TEST(a_node_outside_the_list_probes_all_that_it_may)
{
    size_t peers[PEERS_MAX];
    assert_int_equal(plan_peers(0, -1, "", 16, peers), 0);
    assert_int_equal(plan_peers(100, -1, "", 16, peers), 16);
    assert_int_equal(plan_peers(3, -1, "", 16, peers), 3);
    assert_memory_equal(peers, ((size_t[]){0, 1, 2}), 3 * sizeof(peers[0]));
}

TEST(kin_are_the_nearest_by_number)
{
    struct kin kin = {.node = "n10"};
    struct roster roster = {0};
    struct hostlist *list = hostlist_parse("n[100,9,30,10-12,2,9,11,40],login", NULL);
    char names[128] = "";
    kin_offer_list(&kin, list);
    roster_add_kin(&roster, &kin);
    for (size_t i = 0; i < roster.count; i++)
        TEXT_APPEND(names, "%s ", roster.items[i].name);
    assert_string_equal(names, "n9 n2 login n11 n12 n30 n40 ");
    hostlist_destroy(list);
}

TEST(memory_of_peers_is_bounded_and_renewed_slowly)
{
    char folder[] = "/tmp/railcheck-test-XXXXXX", name[16];
    struct rail near = {.id = "a/1"}, far = {.id = "b/1"}, other = {.id = "c/1"};
    struct acquaintances known = {0};
    struct store store;
    assert_int_equal(store_open(&store, mkdtemp(folder), true, NULL), 0);
    for (int i = 0; i < 100; i++) {
        TEXT_FORMAT(name, "n%d", i);
        acquaintances_note_reached(&known, name, &near, &far, DAY);
    }
    acquaintances_note_carried(&known, &near);
    assert_int_equal(acquaintances_save(&store, &known, NULL), 0);

    acquaintances_load(&store, &known);
    assert_int_equal(known.count, ACQUAINTANCES_MAX);
    assert_true(acquaintances_carried(&known, &near) && !acquaintances_carried(&known, &far));
    assert_true(acquaintances_reached(&known, "n0", &near, &far));
    assert_false(acquaintances_reached(&known, "n0", &near, &other));
    acquaintances_note_reached(&known, "n0", &near, &far, DAY + 2 * HOUR);
    acquaintances_note_reached(&known, "n50", &near, &far, DAY + MINUTE);
    assert_false(known.changed);
    acquaintances_note_reached(&known, "n50", &near, &far, DAY + 2 * HOUR);
    assert_true(known.changed && !acquaintances_reached(&known, "n0", &near, &far));

    store_remove(&store, "peers.json");
    store_close(&store);
    assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_is_covered_up_to_33_nodes),
        cmocka_unit_test(each_node_of_a_large_job_probes_16_and_is_probed_by_16),
        cmocka_unit_test(a_node_outside_the_list_probes_all_that_it_may),
        cmocka_unit_test(kin_are_the_nearest_by_number),
        cmocka_unit_test(memory_of_peers_is_bounded_and_renewed_slowly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
