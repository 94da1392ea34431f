#include "probe/plan.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "probe/thread.h"

#define PEERS_MIN 2
#define LISTED_MAX 6

size_t plan_peers(size_t count, long place, const char *job, size_t most, size_t peers[PEERS_MAX])
{
    if (count == 0)
        return 0;
    size_t distances = place < 0 ? count : MIN(count - 1, MAX(PEERS_MIN, count / 2));
    size_t chosen = MIN(distances, MIN(most, PEERS_MAX));
    uint64_t seed = mix_bytes(0, job, strlen(job));
    /* One distance from each equal part of the range. */
    for (size_t i = 0; i < chosen; i++) {
        size_t from = i * distances / chosen, to = (i + 1) * distances / chosen;
        peers[i] = ((size_t)(place + 1) + from + mix(seed + i) % (to - from)) % count;
    }
    return chosen;
}

void kin_offer(struct kin *kin, const char *name)
{
    int order = strverscmp(name, kin->node);
    if (order == 0)
        return;
    char(*names)[HOST_SIZE] = kin->names[order > 0];
    size_t *count = &kin->counts[order > 0];
    size_t place = *count;
    for (; place > 0; place--) {
        int beside = strverscmp(name, names[place - 1]);
        if (beside == 0)
            return;
        if ((beside > 0) == (order > 0))
            break;
    }
    if (place == KIN_EACH_SIDE)
        return;
    *count = MIN(*count + 1, KIN_EACH_SIDE);
    memmove(names + place + 1, names + place, (*count - place - 1) * HOST_SIZE);
    TEXT_COPY(names[place], name);
}

void kin_offer_list(struct kin *kin, const struct hostlist *list)
{
    char name[HOST_SIZE];
    for (size_t i = 0; i < hostlist_count(list); i++)
        kin_offer(kin, hostlist_name(list, i, name));
}

void roster_add(struct roster *roster, const char *name, enum role role)
{
    if (roster->count == ROSTER_MAX)
        return;
    struct nominee *nominee = &roster->items[roster->count++];
    TEXT_COPY(nominee->name, name);
    nominee->roles = role;
}

void roster_add_kin(struct roster *roster, const struct kin *kin)
{
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < kin->counts[side]; i++)
            roster_add(roster, kin->names[side][i], ROLE_KIN);
}

void roster_add_plan(struct roster *roster, const struct hostlist *list, const char *node,
                     const char *job, size_t most, enum role role)
{
    size_t places[PEERS_MAX];
    char name[HOST_SIZE];
    long place = node ? hostlist_find(list, node) : -1;
    size_t count = plan_peers(hostlist_count(list), place, job, most, places);
    for (size_t i = 0; i < count; i++)
        roster_add(roster, hostlist_name(list, places[i], name), role);
}

void roster_add_listed(struct roster *roster, const char *setting, const char *node)
{
    struct hostlist *listed = hostlist_parse(setting, NULL);
    roster_add_plan(roster, listed, NULL, node, LISTED_MAX, ROLE_LISTED);
    hostlist_destroy(listed);
}
