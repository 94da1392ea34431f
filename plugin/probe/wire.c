#include "probe/wire.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"

#define MAGIC "RCK"
#define MAGIC_SIZE 3

/* One walk over a message measures it, writes it or reads it, so that these cannot disagree. */
struct walk {
    const uint8_t *in;
    uint8_t *out;
    size_t at;
    size_t end;
    bool bad;
};

static void walk_bytes(struct walk *walk, void *bytes, size_t length)
{
    walk->bad |= length > walk->end - walk->at;
    if (walk->bad)
        return;
    if (walk->in)
        memcpy(bytes, walk->in + walk->at, length);
    if (walk->out)
        memcpy(walk->out + walk->at, bytes, length);
    walk->at += length;
}

static uint64_t walk_number(struct walk *walk, uint64_t value, size_t size, uint64_t most)
{
    uint8_t bytes[sizeof(value)];
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(value >> 8 * (size - 1 - i));
    walk_bytes(walk, bytes, size);
    value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[i];
    walk->bad |= value > most;
    return walk->bad ? 0 : value;
}

/* Only reading stores, so a message that is being sent may be shared. */
#define UP_TO(field, most)                                                                \
    do {                                                                                  \
        uint64_t walked = walk_number(walk, walk->in ? 0 : (field), sizeof(field), most); \
        if (walk->in)                                                                     \
            (field) = walked;                                                             \
    } while (0)
#define NUMBER(field) UP_TO(field, UINT64_MAX)
#define FLAG(field) UP_TO(field, 1)
#define BYTES(field) walk_bytes(walk, &(field), sizeof(field))
#define TEXT(array) walk_text(walk, array, sizeof(array))

static void walk_text(struct walk *walk, char *text, size_t size)
{
    size_t length = walk_number(walk, walk->in ? 0 : strlen(text), 2, size - 1);
    walk_bytes(walk, text, length);
    if (walk->in) {
        text[walk->bad ? 0 : length] = '\0';
        text_clean(text);
    }
}

static void walk_address(struct walk *walk, struct rail_address *address)
{
    BYTES(address->subnet.ip);
    UP_TO(address->subnet.bits, 128);
    NUMBER(address->gid_index);
    FLAG(address->roce_v1);
}

static void walk_rail(struct walk *walk, struct rail *rail)
{
    TEXT(rail->device);
    NUMBER(rail->port);
    TEXT(rail->id);
    UP_TO(rail->state, RAIL_STATES - 1);
    UP_TO(rail->link_layer, LINK_ETHERNET);
    NUMBER(rail->label);
    NUMBER(rail->mtu);
    TEXT(rail->why);
    BYTES(rail->gid);
    NUMBER(rail->lid);
    NUMBER(rail->sm_lid);
    FLAG(rail->needs_grh);
    UP_TO(rail->pkey_count, RAIL_PKEYS_MAX);
    for (size_t i = 0; i < rail->pkey_count; i++) {
        NUMBER(rail->pkeys[i].key);
        NUMBER(rail->pkeys[i].index);
    }
    UP_TO(rail->address_count, RAIL_ADDRESSES_MAX);
    for (size_t i = 0; i < rail->address_count; i++)
        walk_address(walk, &rail->addresses[i]);
}

static void walk_rails(struct walk *walk, struct rails *rails)
{
    TEXT(rails->node);
    NUMBER(rails->host);
    FLAG(rails->drained);
    UP_TO(rails->count, RAILS_MAX);
    for (size_t i = 0; i < rails->count; i++)
        walk_rail(walk, &rails->items[i]);
}

static void walk_rate(struct walk *walk, double *gbps)
{
    uint32_t mbps = walk->in ? 0 : (uint32_t)MIN(*gbps * 1000, UINT32_MAX);
    NUMBER(mbps);
    if (walk->in)
        *gbps = mbps / 1000.0;
}

static void walk_counters(struct walk *walk, struct port_facts *port)
{
    uint16_t count = walk->in ? 0 : (uint16_t)port->counters.count;
    walk_rate(walk, &port->rate);
    walk_rate(walk, &port->line_rate);
    UP_TO(count, COUNTERS_MAX);
    if (walk->in)
        port->counters.count = count;
    for (size_t i = 0; i < count; i++) {
        struct counter *counter = &port->counters.items[i];
        TEXT(counter->name);
        NUMBER(counter->value);
        FLAG(counter->known);
        FLAG(counter->narrow);
    }
}

static void walk_end(struct walk *walk, struct route_end *end)
{
    TEXT(end->device);
    NUMBER(end->port);
    FLAG(end->waiting);
    BYTES(end->gid);
    NUMBER(end->gid_index);
    NUMBER(end->lid);
    NUMBER(end->pkey_index);
    BYTES(end->ip);
}

static void walk_attempt(struct walk *walk, struct attempt *attempt)
{
    BYTES(attempt->responder);
    walk_end(walk, &attempt->route.near);
    walk_end(walk, &attempt->route.far);
    FLAG(attempt->route.ethernet);
    FLAG(attempt->route.global);
    NUMBER(attempt->route.mtu);
    NUMBER(attempt->route.traffic_class);
    UP_TO(attempt->route.service_level, 15);
    NUMBER(attempt->route.flow_label);
    FLAG(attempt->patient);
    NUMBER(attempt->load);
    NUMBER(attempt->budget);
}

static void walk_outcome(struct walk *walk, struct outcome *outcome)
{
    UP_TO(outcome->result, RESULTS - 1);
    UP_TO(outcome->rung, RUNGS - 1);
    FLAG(outcome->wrong_data);
    NUMBER(outcome->microseconds);
    NUMBER(outcome->bytes);
    TEXT(outcome->why);
}

static void walk_message(struct walk *walk, struct message *message)
{
    enum message_type type = message->type;
    walk->bad =
        (type == MESSAGE_RAILS && !message->rails) || (type == MESSAGE_COUNTERS && !message->port);
    if (walk->bad)
        return;
    if (type == MESSAGE_REFUSED || type == MESSAGE_AUTH || type == MESSAGE_EXCUSE ||
        type == MESSAGE_ASK_COUNTERS)
        TEXT(message->text);
    if (type == MESSAGE_AUTH)
        BYTES(message->nonce);
    if (type == MESSAGE_RAILS)
        walk_rails(walk, message->rails);
    if (type == MESSAGE_COUNTERS)
        walk_counters(walk, message->port);
    if (type == MESSAGE_OPEN || type == MESSAGE_RELAY)
        walk_attempt(walk, &message->attempt);
    if (type == MESSAGE_READY || type == MESSAGE_OUTCOME)
        walk_outcome(walk, &message->outcome);
    if (type == MESSAGE_EXCUSE) {
        FLAG(message->port_changed);
        NUMBER(message->stalled);
    }
    if (type == MESSAGE_ENDPOINT) {
        UP_TO(message->endpoint.number, 0xffffff);
        UP_TO(message->endpoint.sequence, 0xffffff);
    }
    if (type == MESSAGE_READY) {
        NUMBER(message->target.address);
        NUMBER(message->target.key);
    }
}

uint8_t *wire_encode(const struct message *message, size_t *size)
{
    struct walk measure = {.end = WIRE_BODY_MAX};
    walk_message(&measure, (struct message *)message);
    *size = WIRE_HEADER_SIZE + measure.at;
    struct walk walk = {.out = measure.bad ? NULL : malloc(*size), .end = *size};
    if (!walk.out)
        return NULL;
    walk_bytes(&walk, MAGIC, MAGIC_SIZE);
    walk_number(&walk, WIRE_VERSION, 1, UINT8_MAX);
    walk_number(&walk, message->type, 1, UINT8_MAX);
    walk_number(&walk, measure.at, 3, WIRE_BODY_MAX);
    walk_message(&walk, (struct message *)message);
    return walk.out;
}

long wire_decode_header(const uint8_t header[WIRE_HEADER_SIZE], struct message *message,
                        struct error *error)
{
    struct walk walk = {.in = header, .at = MAGIC_SIZE, .end = WIRE_HEADER_SIZE};
    if (memcmp(header, MAGIC, MAGIC_SIZE) != 0)
        return error_set(error, "the other end is not railcheck");
    int version = (int)walk_number(&walk, 0, 1, UINT8_MAX);
    if (version != WIRE_VERSION)
        return error_set(error, "protocol versions differ (%d and %d)", version, WIRE_VERSION);
    message->type = (enum message_type)walk_number(&walk, 0, 1, MESSAGE_TYPES - 1);
    long length = (long)walk_number(&walk, 0, 3, WIRE_BODY_MAX);
    return walk.bad ? error_set(error, "a message is unknown or too long") : length;
}

int wire_decode_body(const uint8_t *body, size_t length, struct message *message,
                     struct error *error)
{
    struct walk walk = {.in = length ? body : (const uint8_t *)"", .end = length};
    walk_message(&walk, message);
    return walk.bad || walk.at != length ? error_set(error, "a message is malformed") : 0;
}
