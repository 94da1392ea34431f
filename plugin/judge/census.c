#include "judge/census.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"

#define LEAST_CAP 2
#define STEP 64

int census_add(struct census *census, const char *name, bool out_of_service, const char *reason,
               int64_t since)
{
    /* A node that was resumed may keep its old reason. */
    bool ours = out_of_service && text_starts(reason, REASON_PREFIX);
    census->nodes++;
    if (strcmp(name, census->node) == 0) {
        census->standing = ours             ? STANDING_OURS
                           : out_of_service ? STANDING_OTHERS
                                            : STANDING_IN_SERVICE;
        census->since = since;
        TEXT_COPY(census->reason, reason);
        text_clean(census->reason);
        return 0;
    }
    if (!ours)
        return 0;
    if (census->ours % STEP == 0) {
        struct census_entry *more =
            reallocarray(census->drained, census->ours + STEP, sizeof(*more));
        if (!more)
            return -1;
        census->drained = more;
    }
    struct census_entry *entry = &census->drained[census->ours++];
    TEXT_COPY(entry->name, name);
    entry->since = since;
    return 0;
}

void census_clear(struct census *census)
{
    free(census->drained);
    *census = (struct census){.node = census->node};
}

size_t census_cap(const struct census *census, struct share max_drained)
{
    if (!max_drained.percent || max_drained.amount == 0)
        return (size_t)max_drained.amount;
    size_t cap = (size_t)((double)census->nodes * max_drained.amount / 100);
    return MAX(LEAST_CAP, cap);
}

size_t census_rank(const struct census *census)
{
    if (census->standing != STANDING_OURS)
        return census->ours;
    size_t rank = 0;
    for (size_t i = 0; i < census->ours; i++) {
        const struct census_entry *other = &census->drained[i];
        rank += other->since != census->since ? other->since < census->since
                                              : strverscmp(other->name, census->node) < 0;
    }
    return rank;
}
