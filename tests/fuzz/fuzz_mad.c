/*
 * A fabric's answers, to a look at the far end or to a trace. For each answer of a sound fabric,
 * the input gives a number of changes, and for each change an offset and a byte.
 */
#include <string.h>

#include "../unit/fake_fabric.h"
#include "input.h"
#include "judge/hops.h"
#include "observe/far_end.h"

static struct input input;
static struct port_facts port;

static void tamper(struct mad_packet *answer)
{
    for (int changes = input_byte(&input) % 8; changes > 0; changes--) {
        uint8_t offset = input_byte(&input);
        ((uint8_t *)&answer->subnet)[offset] = input_byte(&input);
    }
}

/* n1 - leaf1 - leaf2 - n2 */
static void build(struct fake_fabric *fabric)
{
    fake_fabric_init(fabric);
    struct fake_node *n1 = fake_add(fabric, "n1", false);
    struct fake_node *leaves[] = {fake_add(fabric, "leaf1", true), fake_add(fabric, "leaf2", true)};
    struct fake_node *n2 = fake_add(fabric, "n2", false);
    fake_link(n1, 1, leaves[0], 1);
    fake_link(leaves[0], 2, leaves[1], 1);
    fake_link(leaves[1], 2, n2, 1);
    for (size_t i = 0; i < COUNT_OF(leaves); i++) {
        leaves[i]->exits[n1->lid] = 1;
        leaves[i]->exits[n2->lid] = 2;
    }
    leaves[1]->wide = true;
    fabric->tamper = tamper;
}

static bool any_counter(const void *context, const char *name)
{
    return context || name;
}

static void try_far_end(struct mad_engine *engine)
{
    for (msec now = HOUR; now < 3 * DAY; now += DAY) {
        port.far_unchecked[0] = '\0';
        port.far_counters.count = 0;
        far_ends_read(engine, &(struct cable){&port, 0}, 1, now,
                      &(struct counter_choice){any_counter, NULL});
        assert((port.far_counters.count > 0) != (port.far_unchecked[0] != '\0'));
        assert(is_printable(port.far.name));
    }
}

static void try_trace(struct mad_engine *engine)
{
    static struct trace trace;
    static struct findings findings;
    memset(&trace, 0, sizeof(trace));
    findings.count = 0;
    trace_read(engine, 0, 4, &trace);
    hops_judge(&trace, &port, "n2", &findings);
    assert(!findings_drain(&findings));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct fake_fabric fabric;
    input = (struct input){data, size};
    port = (struct port_facts){.device = "mlx5_0", .number = 1};
    build(&fabric);
    struct mad_engine engine = fake_engine(&fabric);
    (input_byte(&input) % 2 ? try_trace : try_far_end)(&engine);
    return 0;
}
