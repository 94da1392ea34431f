#include "fake_fabric.h"

#include <assert.h>
#include <endian.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"

static void put(uint8_t *data, size_t offset, size_t size, uint64_t value)
{
    for (size_t i = size; i-- > 0; value >>= 8)
        data[offset + i] = value & 0xff;
}

static struct fake_port port_of(const struct fake_node *node, uint32_t number)
{
    return number < FAKE_PORTS ? node->ports[number] : (struct fake_port){0};
}

static void describe_port(const struct fake_node *node, uint32_t number, uint8_t *data)
{
    put(data, 16, 2, number == 0 || !node->is_switch ? node->lid : 0);
    data[31] = port_of(node, number).width;
    data[32] = port_of(node, number).node ? 4 : 1;
    data[35] = 4 << 4;
    data[62] = 4 << 4;
}

static bool answer_subnet(struct fake_fabric *fabric, struct mad_packet *packet)
{
    struct fake_port at = {.node = fabric->nodes, .number = packet->channel + 1};
    for (size_t hop = 1; at.node && hop <= packet->subnet.hop_cnt; hop++) {
        if (hop > 1 && !at.node->is_switch)
            return false;
        at = port_of(at.node, packet->subnet.initial_path[hop]);
    }
    if (!at.node || at.node->m_key)
        return false;
    uint8_t *data = packet->subnet.data;
    size_t modifier = be32toh(packet->header.attr_mod);
    switch (be16toh(packet->header.attr_id)) {
    case UMAD_SM_ATTR_NODE_INFO:
        data[2] = at.node->is_switch ? 2 : 1;
        put(data, 12, 8, at.node->guid);
        data[36] = at.number;
        break;
    case UMAD_SM_ATTR_NODE_DESC:
        memcpy(data, at.node->name, strnlen(at.node->name, UMAD_LEN_SMP_DATA));
        break;
    case UMAD_SM_ATTR_PORT_INFO:
        describe_port(at.node, modifier, data);
        break;
    default:
        if (modifier < FAKE_LIDS / 64)
            memcpy(data, &at.node->exits[64 * modifier], 64);
        else
            packet->header.status = htobe16(UMAD_STATUS_INVALID_ATTR_VALUE);
    }
    packet->header.status |= htobe16(UMAD_SMP_DIRECTION);
    return true;
}

static bool answer_performance(struct fake_fabric *fabric, struct mad_packet *packet)
{
    const struct fake_node *node = fabric->nodes;
    while (node < fabric->nodes + fabric->node_count && node->lid != packet->lid)
        node++;
    if (node == fabric->nodes + fabric->node_count || node->limited_key)
        return false;
    uint8_t *data = packet->performance.data;
    struct fake_port port = port_of(node, data[1]);
    switch (be16toh(packet->header.attr_id)) {
    case UMAD_ATTR_CLASS_PORT_INFO:
        put(data, 2, 2, 1 << 9); /* 64-bit traffic counters, which say nothing of the errors */
        put(data, 4, 4, node->wide ? 2 << 5 : 0);
        break;
    case 0x12:
        put(data, 4, 2, MIN(port.symbol_errors, 0xffff));
        put(data, 7, 1, MIN(port.link_downs, 0xff));
        break;
    default:
        put(data, 72, 8, node->wide ? port.symbol_errors : 0);
        put(data, 88, 8, node->wide ? port.link_downs : 0);
    }
    return true;
}

static int fake_send(struct mad_wire *wire, const struct mad_packet *sent)
{
    struct fake_fabric *fabric = (struct fake_fabric *)wire;
    assert(sent->header.method == UMAD_METHOD_GET);
    if (fabric->unplugged)
        return -1;
    fabric->sent++;
    struct mad_packet packet = *sent;
    packet.header.tid |= htobe64(0xabcdULL << 32); /* as the kernel does */
    if (fabric->lose) {
        fabric->lose--;
        packet.bounced = true;
    } else if (packet.header.mgmt_class == UMAD_CLASS_PERF_MGMT) {
        packet.bounced = !answer_performance(fabric, &packet);
    } else {
        packet.bounced = !answer_subnet(fabric, &packet);
    }
    if (packet.bounced && !fabric->bounce)
        return 0;
    if (!packet.bounced)
        packet.header.method = UMAD_METHOD_GET_RESP;
    if (fabric->tamper)
        fabric->tamper(&packet);
    assert(fabric->waiting < COUNT_OF(fabric->answers));
    fabric->answers[fabric->waiting++] = packet;
    fabric->most_waiting = MAX(fabric->most_waiting, fabric->waiting);
    return 0;
}

static int fake_receive(struct mad_wire *wire, struct mad_packet *packet, msec deadline)
{
    struct fake_fabric *fabric = (struct fake_fabric *)wire;
    fabric->latest_deadline = MAX(fabric->latest_deadline, deadline);
    if (fabric->waiting && !fabric->delay) {
        *packet = fabric->answers[0];
        memmove(fabric->answers, fabric->answers + 1, --fabric->waiting * sizeof(*packet));
        return 1;
    }
    fabric->delay -= fabric->delay > 0;
    fabric->waits++;
    if (fabric->sleeps)
        clock_sleep(HOUR, deadline);
    return 0;
}

void fake_fabric_init(struct fake_fabric *fabric)
{
    *fabric = (struct fake_fabric){.wire = {fake_send, fake_receive}};
}

struct fake_node *fake_add(struct fake_fabric *fabric, const char *name, bool is_switch)
{
    struct fake_node *node = &fabric->nodes[fabric->node_count++];
    *node = (struct fake_node){.guid = 0x100 + fabric->node_count,
                               .name = name,
                               .lid = fabric->node_count,
                               .is_switch = is_switch};
    memset(node->exits, 0xff, sizeof(node->exits));
    return node;
}

void fake_link(struct fake_node *a, uint8_t a_port, struct fake_node *b, uint8_t b_port)
{
    a->ports[a_port] = (struct fake_port){.node = b, .number = b_port, .width = 2};
    b->ports[b_port] = (struct fake_port){.node = a, .number = a_port, .width = 2};
}

struct mad_engine fake_engine(struct fake_fabric *fabric)
{
    return (struct mad_engine){.wire = &fabric->wire, .deadline = clock_now() + HOUR};
}
