#include "observe/mad.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

/*
 * We retry ourselves, as the kernel's retries would hide the losses. Each try has a transaction id
 * of its own, so a slow answer to the first still counts, and is no loss.
 */
static const msec wait_after_try[MAD_TRIES] = {MAD_PATIENCE / 6, MAD_PATIENCE / 3,
                                               MAD_PATIENCE / 2};

#define PERMISSIVE_LID 0xffff
#define PORT_SELECT 1 /* its place in a counter attribute */

static uint8_t class_of(const struct mad_query *query)
{
    return query->lid ? UMAD_CLASS_PERF_MGMT : UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

static struct mad_packet encode(const struct mad_query *query)
{
    struct mad_packet packet;
    memset(&packet, 0, sizeof(packet));
    packet.channel = query->channel;
    packet.lid = query->lid ? query->lid : PERMISSIVE_LID;
    packet.header = (struct umad_hdr){
        .base_version = UMAD_BASE_VERSION,
        .mgmt_class = class_of(query),
        .class_version = 1,
        .method = UMAD_METHOD_GET,
        .tid = htobe64(query->serial * MAD_TRIES + query->tries),
        .attr_id = htobe16(query->attribute),
        .attr_mod = htobe32(query->modifier),
    };
    if (query->lid) {
        packet.performance.data[PORT_SELECT] = query->port;
    } else {
        packet.subnet.hop_cnt = query->route.length;
        packet.subnet.dr_slid = packet.subnet.dr_dlid = PERMISSIVE_LID;
        memcpy(&packet.subnet.initial_path[1], query->route.ports, query->route.length);
    }
    return packet;
}

static void finish(struct mad_engine *engine, struct mad_query *query, enum mad_result result,
                   bool first_try_lost)
{
    query->result = result;
    query->first_try_lost = first_try_lost;
    engine->first_tries_lost += first_try_lost;
}

static void try_again(struct mad_engine *engine, struct mad_query *query)
{
    if (query->tries == MAD_TRIES) {
        finish(engine, query, MAD_SILENT, true);
        return;
    }
    if (query->tries == 0)
        query->serial = ++engine->queries;
    struct mad_packet packet = encode(query);
    if (engine->wire->send(engine->wire, &packet) < 0) {
        finish(engine, query, MAD_UNSENT, false);
        return;
    }
    engine->sent++;
    query->due = clock_now() + wait_after_try[query->tries++];
}

static void take_answer(struct mad_engine *engine, struct mad_query *query,
                        const struct mad_packet *packet, unsigned try)
{
    unsigned status = be16toh(packet->header.status) & ~UMAD_SMP_DIRECTION;
    if (packet->header.method != UMAD_METHOD_GET_RESP || status & UMAD_STATUS_BUSY)
        return;
    if (query->lid)
        memcpy(query->data, packet->performance.data, sizeof(packet->performance.data));
    else
        memcpy(query->data, packet->subnet.data, sizeof(packet->subnet.data));
    bool other_port = query->port && query->data[PORT_SELECT] != query->port;
    finish(engine, query, status || other_port ? MAD_REJECTED : MAD_ANSWERED, try > 0);
}

static void take(struct mad_engine *engine, struct mad_query *queries, size_t count,
                 const struct mad_packet *packet)
{
    uint32_t id = (uint32_t)be64toh(packet->header.tid); /* the upper half is the kernel's */
    for (struct mad_query *query = queries; query < queries + count; query++) {
        if (query->result != MAD_LATE || query->tries == 0 || query->serial != id / MAD_TRIES ||
            query->channel != packet->channel || class_of(query) != packet->header.mgmt_class ||
            query->attribute != be16toh(packet->header.attr_id))
            continue;
        if (!packet->bounced)
            take_answer(engine, query, packet, id % MAD_TRIES);
        else if (id % MAD_TRIES + 1 == query->tries)
            query->due = 0;
    }
}

/* Sends what is due by `quiet`. Returns when the next try is due, or -1 if all are finished. */
static msec send_due(struct mad_engine *engine, struct mad_query *queries, size_t count, msec quiet)
{
    msec next = engine->deadline;
    size_t flying = 0;
    for (size_t i = 0; i < count && flying < MAD_WINDOW; i++) {
        if (queries[i].result == MAD_LATE && queries[i].due <= quiet)
            try_again(engine, &queries[i]);
        if (queries[i].result == MAD_LATE) {
            flying++;
            next = MIN(next, queries[i].due);
        }
    }
    return flying ? next : -1;
}

void mads_ask(struct mad_engine *engine, struct mad_query *queries, size_t count)
{
    /*
     * Tries fall due by the last moment at which the wire was seen empty, not by the clock: if we
     * are kept off the CPU, answers that are waiting must not count as silence.
     */
    msec quiet = 0;
    while (clock_now() < engine->deadline) {
        msec next = send_due(engine, queries, count, quiet);
        struct mad_packet packet;
        int got = next < 0 ? -1 : engine->wire->receive(engine->wire, &packet, next);
        if (got < 0)
            return;
        if (got)
            take(engine, queries, count, &packet);
        else
            quiet = next;
    }
}
