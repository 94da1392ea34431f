/* A peer's frames. The length in a header is made to fit, or few bodies would be looked at. */
#include <stdlib.h>
#include <string.h>

#include "input.h"
#include "probe/wire.h"

static void pair(struct rails *ours, struct rails *theirs)
{
    struct pairing pairs[RAILS_MAX];
    rails_pair(ours, theirs, pairs);
    for (size_t i = 0; i < ours->count; i++) {
        struct route route;
        assert(pairs[i].rail < theirs->count && is_printable(ours->items[i].device));
        if (pairs[i].rail >= 0)
            route_choose(&ours->items[i], &theirs->items[pairs[i].rail], &route);
    }
}

/* With a node that has the same rails in the other order, and then some of them. */
static void use_rails(struct rails *rails)
{
    struct rails other = *rails;
    for (size_t i = 0; i < rails->count; i++)
        other.items[i] = rails->items[rails->count - 1 - i];
    pair(rails, &other);
    rails_label(&other, "mlx5_0,10.0.0.0/8");
    pair(rails, &other);
    pair(&other, rails);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct rails rails;
    static struct port_facts port;
    struct input input = {data, size};
    struct message message = {.rails = &rails, .port = &port};
    struct error error;
    uint8_t header[WIRE_HEADER_SIZE];
    input_take(&input, header, sizeof(header));
    if (wire_decode_header(header, &message, &error) < 0 || input.size > WIRE_BODY_MAX ||
        wire_decode_body(input.data, input.size, &message, &error) < 0)
        return 0;
    assert(is_printable(message.text) && is_printable(message.outcome.why));
    size_t again;
    uint8_t *frame = wire_encode(&message, &again);
    assert(frame && again <= WIRE_HEADER_SIZE + input.size);
    free(frame);
    if (message.type == MESSAGE_RAILS)
        use_rails(&rails);
    return 0;
}
