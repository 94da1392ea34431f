/* Properties of the ledger under seeded random histories, with a save and a load at every step. */
#include "unit.h"

#include <stdlib.h>
#include <sys/param.h>

#include "model_node.h"
#include "store/ledger_file.h"

#define HISTORIES 40
#define STEPS 150

static unsigned seed;

static uint64_t below(uint64_t limit)
{
    return (uint64_t)rand_r(&seed) % limit;
}

static void save_and_load(void)
{
    json_t *saved = ledger_encode(&node->ledger);
    ledger_clear(&node->ledger);
    assert_int_equal(ledger_decode(&node->ledger, saved), 0);
    json_t *again = ledger_encode(&node->ledger);
    assert_true(json_equal(saved, again));
    json_decref(saved);
    json_decref(again);
}

/* Something that is no fault of the link. Returns whether it can hide errors. */
static bool disturb(struct counter *counter)
{
    counter->known = true;
    switch (below(12)) {
    case 0:
        model_reboot();
        counter->value = below(200);
        return true;
    case 1:
        counter->value = 0;
        return true;
    case 2:
        counter->known = false;
        return true;
    case 3:
        node->moment.wall += (msec)below(200) * DAY - 100 * DAY;
        return false;
    default:
        return false;
    }
}

static void each_history(void **state, void (*history)(void))
{
    for (unsigned i = 0; i < HISTORIES; i++) {
        seed = i;
        model_setup(state);
        history();
        model_teardown(state);
    }
}

static void total_follows_truth(void)
{
    struct counter *counter = near_counter("port_rcv_errors");
    uint64_t truth = 0;
    uint64_t last = 0;
    bool clear_view = true;
    for (int step = 0; step < STEPS; step++) {
        bool was_clear = clear_view;
        clear_view = !disturb(counter);
        uint64_t rise = below(3) ? 0 : below(500);
        counter->value = MIN(counter->value + rise, 65535);
        truth += rise;
        look_after((msec)below(3 * HOUR));
        const struct account *account = ledger_account(&node->ledger.ports[0].near, counter->name);
        assert_in_range(account->total, last, truth);
        assert_true(account->spent <= account->counted && account->counted <= account->total);
        if (clear_view && was_clear)
            assert_int_equal(account->total - last, rise);
        last = account->total;
        save_and_load();
    }
}

static void sound_link_stays(void)
{
    static const char *const names[] = {"link_downed", "symbol_error",
                                        "local_link_integrity_errors"};
    for (int step = 0; step < STEPS; step++) {
        disturb(below(2) ? near_counter(names[below(3)]) : far_counter(names[below(3)]));
        assert_int_not_equal(job_of((msec)below(3 * DAY)), SEVERITY_DRAIN);
        save_and_load();
    }
}

static void each_flap_drains_at_most_once(void)
{
    uint64_t flaps = 0;
    for (int step = 0; step < STEPS; step++) {
        uint64_t rise = below(2);
        near_counter("link_downed")->value += rise;
        far_counter("link_downed")->value += rise;
        flaps += rise;
        bool drained = job_of((msec)below(9 * MINUTE)) == SEVERITY_DRAIN;
        assert_int_equal(drained, flaps == 3);
        flaps %= 3;
        save_and_load();
    }
}

static void a_total_never_falls_nor_passes_the_true_count(void **state)
{
    each_history(state, total_follows_truth);
}

static void resets_reboots_gaps_and_clock_steps_drain_nobody(void **state)
{
    each_history(state, sound_link_stays);
}

static void every_third_flap_drains_and_no_other(void **state)
{
    each_history(state, each_flap_drains_at_most_once);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_total_never_falls_nor_passes_the_true_count),
        cmocka_unit_test(resets_reboots_gaps_and_clock_steps_drain_nobody),
        cmocka_unit_test(every_third_flap_drains_and_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
