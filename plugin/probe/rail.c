#include "probe/rail.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "judge/filter.h"
#include "probe/thread.h"

#define PKEY_FULL_MEMBER 0x8000
#define SUBNET_PREFIX_SIZE 8

static enum rail_state state_of(enum port_state state)
{
    if (state == PORT_UNKNOWN)
        return RAIL_UNKNOWN;
    if (state == PORT_DOWN)
        return RAIL_DOWN;
    return state < PORT_ACTIVE ? RAIL_WAITING : RAIL_ACTIVE;
}

void rails_list(const struct look *look, struct rails *rails)
{
    rails->count = 0;
    for (size_t i = 0; i < look->count && rails->count < RAILS_MAX; i++) {
        const struct port_facts *port = &look->ports[i];
        if (port->unwatched)
            continue;
        struct rail *rail = &rails->items[rails->count++];
        *rail = (struct rail){
            .port = (uint8_t)port->number,
            .state = state_of(port->state),
            .link_layer = port->link_layer,
        };
        TEXT_COPY(rail->device, port->device);
        TEXT_COPY(rail->id, port->id);
    }
}

static bool keep_addresses_in(struct rail *rail, const struct subnet *subnet)
{
    uint8_t kept = 0;
    for (size_t i = 0; i < rail->address_count; i++)
        if (subnet_holds(subnet, &rail->addresses[i].subnet.ip))
            rail->addresses[kept++] = rail->addresses[i];
    if (kept)
        rail->address_count = kept;
    return kept > 0;
}

static bool claim_for_entry(struct rail *rail, const char *entry)
{
    struct subnet subnet;
    char pci[PORT_ID_SIZE];
    if (subnet_parse(entry, &subnet) == 0)
        return keep_addresses_in(rail, &subnet);
    struct port_names names = {rail->device, rail->port, rail->id, pci};
    TEXT_FORMAT(pci, "%.*s", (int)strcspn(rail->id, "/"), rail->id);
    return port_names_match(entry, &names);
}

void rails_label(struct rails *rails, const char *setting)
{
    if (!*setting)
        return;
    uint8_t kept = 0;
    for (size_t i = 0; i < rails->count; i++) {
        struct rail *rail = &rails->items[i];
        const char *cursor = setting;
        char entry[128];
        for (uint8_t place = 1; place && !rail->label; place++) {
            if (!text_next_word(&cursor, entry, sizeof(entry)))
                break;
            rail->label = claim_for_entry(rail, entry) ? place : 0;
        }
        /* A port that is down may have lost the address that would name it. */
        if (rail->label || rail->state != RAIL_ACTIVE)
            rails->items[kept++] = *rail;
    }
    rails->count = kept;
}

size_t rails_size(const struct rails *rails)
{
    return offsetof(struct rails, items) + rails->count * sizeof(rails->items[0]);
}

size_t rails_working(const struct rails *rails)
{
    size_t count = 0;
    for (size_t i = 0; i < rails->count; i++)
        count += rails->items[i].state != RAIL_DOWN;
    return count;
}

uint64_t rail_key(const struct rail *rail)
{
    uint64_t key = mix_bytes(rail->port, rail->id, strlen(rail->id));
    return rail->address_count && rail->link_layer == LINK_ETHERNET
               ? mix_bytes(key, &rail->addresses[0].subnet.ip, sizeof(struct ip))
               : key;
}

/* Every link has fe80::/64, so sharing that says nothing. */
static bool neighbours(const struct rail_address *a, const struct rail_address *b)
{
    return !ip_is_link_local(&a->subnet.ip) && subnet_holds(&a->subnet, &b->subnet.ip) &&
           subnet_holds(&b->subnet, &a->subnet.ip);
}

static bool share_ip_subnet(const struct rail *a, const struct rail *b)
{
    for (size_t i = 0; i < a->address_count; i++)
        for (size_t j = 0; j < b->address_count; j++)
            if (neighbours(&a->addresses[i], &b->addresses[j]))
                return true;
    return false;
}

static bool share_subnet(const struct rail *a, const struct rail *b)
{
    if (a->link_layer != b->link_layer)
        return false;
    if (a->link_layer == LINK_ETHERNET)
        return share_ip_subnet(a, b);
    return a->state == RAIL_ACTIVE && b->state == RAIL_ACTIVE && a->sm_lid == b->sm_lid &&
           memcmp(&a->gid, &b->gid, SUBNET_PREFIX_SIZE) == 0;
}

static bool share_label(const struct rail *a, const struct rail *b)
{
    return a->label && a->label == b->label;
}

static bool may_pair(const struct rail *a, const struct rail *b)
{
    return !(a->label && b->label) &&
           (a->link_layer == b->link_layer || !a->link_layer || !b->link_layer);
}

static bool pair_by_subnet(const struct rail *a, const struct rail *b)
{
    return may_pair(a, b) && share_subnet(a, b);
}

/* Separate InfiniBand fabrics often have the same prefix and manager's LID. IPoIB parts them. */
static bool pair_by_ip_subnet(const struct rail *a, const struct rail *b)
{
    return pair_by_subnet(a, b) && share_ip_subnet(a, b);
}

typedef bool rail_test(const struct rail *, const struct rail *);

static size_t count_fitting(const struct rail *rail, const struct rails *rails, rail_test *fits)
{
    size_t count = 0;
    for (size_t i = 0; i < rails->count; i++)
        count += fits(rail, &rails->items[i]);
    return count;
}

static bool is_free(const struct pairing pairs[], size_t count, size_t rail)
{
    for (size_t i = 0; i < count; i++)
        if (pairs[i].rail == (int)rail)
            return false;
    return true;
}

/* Where several fit, the one in the same place does, so that a port that is down shifts nothing. */
static void pair_fitting(const struct rails *ours, const struct rails *theirs,
                         struct pairing pairs[], rail_test *fits)
{
    for (size_t i = 0; i < ours->count && ours->count == theirs->count; i++)
        if (pairs[i].rail < 0 && is_free(pairs, ours->count, i) &&
            fits(&ours->items[i], &theirs->items[i]))
            pairs[i].rail = (int8_t)i;
    for (size_t i = 0; i < ours->count; i++)
        for (size_t j = 0; j < theirs->count && pairs[i].rail < 0; j++)
            if (is_free(pairs, ours->count, j) && fits(&ours->items[i], &theirs->items[j]) &&
                (ours->count != theirs->count || fits == may_pair ||
                 count_fitting(&ours->items[i], ours, fits) == 1 ||
                 (ours->items[j].state == RAIL_ACTIVE && theirs->items[i].state == RAIL_ACTIVE)))
                pairs[i].rail = (int8_t)j;
}

static bool beyond_doubt(const struct rails *ours, const struct rails *theirs, size_t i, size_t j)
{
    const struct rail *near = &ours->items[i], *far = &theirs->items[j];
    if (!share_subnet(near, far))
        return false;
    if (!share_label(near, far) && near->address_count && far->address_count &&
        !share_ip_subnet(near, far))
        return false;
    if (share_label(near, far) || (ours->count == theirs->count && i == j))
        return true;
    rail_test *fits = pair_by_ip_subnet(near, far) ? pair_by_ip_subnet : pair_by_subnet;
    return count_fitting(near, theirs, fits) == count_fitting(far, ours, fits);
}

bool rails_look_alike(const struct rail *a, const struct rail *b)
{
    return a->link_layer == LINK_INFINIBAND && pair_by_subnet(a, b) &&
           (!a->address_count || !b->address_count || share_ip_subnet(a, b));
}

void rails_pair(const struct rails *ours, const struct rails *theirs,
                struct pairing pairs[RAILS_MAX])
{
    rail_test *const tests[] = {share_label, pair_by_ip_subnet, pair_by_subnet, may_pair};
    for (size_t i = 0; i < RAILS_MAX; i++)
        pairs[i] = (struct pairing){.rail = -1};
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        pair_fitting(ours, theirs, pairs, tests[i]);
    for (size_t i = 0; i < ours->count; i++)
        pairs[i].one_subnet = pairs[i].rail >= 0 && beyond_doubt(ours, theirs, i, pairs[i].rail);
}

/* How well two addresses suit a probe; 0 if they cannot talk. */
static int suitability(const struct rail_address *a, const struct rail_address *b)
{
    const struct ip *near = &a->subnet.ip, *far = &b->subnet.ip;
    if (a->roce_v1 != b->roce_v1 || ip_is_v4(near) != ip_is_v4(far) ||
        ip_is_link_local(near) != ip_is_link_local(far))
        return 0;
    return 1 + ip_is_v4(near) + 2 * !ip_is_link_local(near) + 4 * neighbours(a, b) +
           8 * !a->roce_v1;
}

static void use_address(struct route_end *end, const struct rail_address *address, bool as_gid)
{
    end->ip = ip_is_link_local(&address->subnet.ip) ? (struct ip){0} : address->subnet.ip;
    if (as_gid) {
        end->gid = address->subnet.ip;
        end->gid_index = address->gid_index;
    }
}

static bool choose_addresses(const struct rail *near, const struct rail *far, struct route *route)
{
    int best = 0;
    for (size_t i = 0; i < near->address_count; i++)
        for (size_t j = 0; j < far->address_count; j++) {
            const struct rail_address *a = &near->addresses[i], *b = &far->addresses[j];
            int score = route->ethernet || neighbours(a, b) ? suitability(a, b) : 0;
            if (score <= best)
                continue;
            best = score;
            use_address(&route->near, a, route->ethernet);
            use_address(&route->far, b, route->ethernet);
        }
    return best > 0;
}

/* Two limited members of a partition cannot talk to each other. */
static bool choose_pkey(const struct rail *near, const struct rail *far, struct route *route)
{
    for (size_t i = 0; i < near->pkey_count; i++)
        for (size_t j = 0; j < far->pkey_count; j++) {
            uint16_t a = near->pkeys[i].key, b = far->pkeys[j].key;
            if ((a ^ b) & ~PKEY_FULL_MEMBER || !((a | b) & PKEY_FULL_MEMBER))
                continue;
            route->near.pkey_index = near->pkeys[i].index;
            route->far.pkey_index = far->pkeys[j].index;
            return true;
        }
    return false;
}

static struct route_end end_of(const struct rail *rail)
{
    struct route_end end = {
        .port = rail->port,
        .waiting = rail->state == RAIL_WAITING,
        .gid = rail->gid,
        .lid = rail->lid,
    };
    TEXT_COPY(end.device, rail->device);
    return end;
}

const char *route_choose(const struct rail *near, const struct rail *far, struct route *route)
{
    bool ethernet = near->link_layer == LINK_ETHERNET;
    *route = (struct route){
        .near = end_of(near),
        .far = end_of(far),
        .ethernet = ethernet,
        .global = ethernet || near->needs_grh || far->needs_grh,
        .mtu = MIN(near->mtu, far->mtu),
    };
    if (near->link_layer != far->link_layer)
        return "one end is InfiniBand and the other Ethernet";
    if (route->near.waiting || route->far.waiting)
        return NULL;
    if (!choose_addresses(near, far, route) && ethernet)
        return "the ends have no GID of the same kind";
    if (ethernet)
        return NULL;
    if (!share_subnet(near, far))
        return "the ends are on different InfiniBand subnets";
    return choose_pkey(near, far, route) ? NULL : "the ends share no P_Key";
}

struct route route_reverse(const struct route *route)
{
    struct route reverse = *route;
    reverse.near = route->far;
    reverse.far = route->near;
    return reverse;
}
