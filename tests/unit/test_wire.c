/* The responder's messages. */
#include "unit.h"

#include <stdlib.h>

#include "probe/wire.h"

static struct rails rails;
static struct port_facts port;

static int decode(const uint8_t *frame, size_t size, struct message *message)
{
    long length = wire_decode_header(frame, message, NULL);
    return length < 0
               ? -1
               : wire_decode_body(frame + WIRE_HEADER_SIZE, size - WIRE_HEADER_SIZE, message, NULL);
}

static struct message example(enum message_type type)
{
    static struct rails own = {"n1", 0x1122334455667788, true, 2,
                               .items[1] = {"mlx5_1", 2, "id", RAIL_ACTIVE, LINK_INFINIBAND,
                                            .lid = 0x1234, .pkey_count = 1, .pkeys = {{0x8012, 3}},
                                            .address_count = 1,
                                            .addresses = {{.subnet.bits = 120}}}};
    static struct port_facts counted = {.rate = 2.5,
                                        .counters = {1, {{"symbol_error", 7, .known = true}}}};
    return (struct message){
        .type = type,
        .text = "why",
        .nonce = {1, 2},
        .rails = &own,
        .port = &counted,
        .attempt = {.route = {.near = {"rxe0", .port = 1}, .far.lid = 9, .mtu = 4096},
                    .budget = 3000},
        .endpoint = {5, 6},
        .target = {UINT64_MAX, 7},
        .stalled = 8,
        .outcome = {RESULT_FAILED, RUNG_READ, .why = "lost"},
    };
}

TEST(every_message_comes_back_as_it_was_sent)
{
    for (enum message_type type = 0; type < MESSAGE_TYPES; type++) {
        struct message sent = example(type), got = {.rails = &rails, .port = &port};
        size_t size, size_again;
        uint8_t *frame = wire_encode(&sent, &size);
        assert_int_equal(decode(frame, size, &got), 0);
        uint8_t *again = wire_encode(&got, &size_again);
        assert_int_equal(size, size_again);
        assert_memory_equal(frame, again, size);
        free(frame);
        free(again);
    }
    assert_memory_equal(&rails, example(0).rails, sizeof(rails));
    assert_true(port.rate == 2.5 && port.counters.items[0].value == 7);
}

TEST(the_layout_is_fixed)
{
    struct message message = example(MESSAGE_ENDPOINT);
    size_t size;
    uint8_t *frame = wire_encode(&message, &size);
    assert_int_equal(size, 16);
    assert_memory_equal(frame, "RCK\1\7\0\0\10\0\0\0\5\0\0\0\6", 16);
    free(frame);
}

TEST(a_cut_or_damaged_message_is_refused_or_within_bounds)
{
    for (enum message_type type = 0; type < MESSAGE_TYPES; type++) {
        struct message sent = example(type), got = {.rails = &rails, .port = &port};
        size_t size;
        uint8_t *frame = wire_encode(&sent, &size);
        for (size_t at = WIRE_HEADER_SIZE; at < size; at++) {
            assert_int_equal(decode(frame, at, &got), -1);
            frame[at] ^= 0xff;
            decode(frame, size, &got);
            frame[at] ^= 0xff;
            assert_true(rails.count <= RAILS_MAX && got.outcome.rung < RUNGS);
            for (const char *letter = got.text; *letter; letter++)
                assert_in_range(*letter, ' ', '~');
        }
        free(frame);
    }
}

TEST(rails_that_nobody_asked_for_are_refused)
{
    struct message sent = example(MESSAGE_RAILS), got = {0};
    size_t size;
    uint8_t *frame = wire_encode(&sent, &size);
    assert_int_equal(decode(frame, size, &got), -1);
    free(frame);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_message_comes_back_as_it_was_sent),
        cmocka_unit_test(the_layout_is_fixed),
        cmocka_unit_test(a_cut_or_damaged_message_is_refused_or_within_bounds),
        cmocka_unit_test(rails_that_nobody_asked_for_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
