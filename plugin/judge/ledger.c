#include "judge/ledger.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"

/* Arrays grow in steps of this many entries. */
#define STEP 32

/* Returns the array with room for one more entry, zeroed, after its `count`; or NULL. */
static void *extend(void *items, size_t count, size_t size)
{
    if (count % STEP == 0)
        items = reallocarray(items, count + STEP, size);
    if (items)
        memset((char *)items + count * size, 0, size);
    return items;
}

void ledger_clear_accounts(struct accounts *accounts)
{
    for (size_t i = 0; i < accounts->count; i++)
        free(accounts->items[i].episodes);
    free(accounts->items);
    *accounts = (struct accounts){0};
}

void ledger_remove_port(struct ledger *ledger, struct ledger_port *port)
{
    ledger_clear_accounts(&port->near);
    ledger_clear_accounts(&port->far_accounts);
    *port = ledger->ports[--ledger->port_count];
}

void ledger_remove_account(struct accounts *accounts, struct account *account)
{
    free(account->episodes);
    *account = accounts->items[--accounts->count];
}

void ledger_remove_job(struct ledger *ledger, struct open_job *job)
{
    *job = ledger->jobs[--ledger->job_count];
}

void ledger_clear(struct ledger *ledger)
{
    while (ledger->port_count > 0)
        ledger_remove_port(ledger, &ledger->ports[ledger->port_count - 1]);
    free(ledger->ports);
    free(ledger->jobs);
    *ledger = (struct ledger){0};
}

void ledger_each_account(struct ledger *ledger, void (*visit)(struct account *, void *),
                         void *context)
{
    for (size_t i = 0; i < ledger->port_count; i++) {
        struct ledger_port *port = &ledger->ports[i];
        for (size_t j = 0; j < port->near.count; j++)
            visit(&port->near.items[j], context);
        for (size_t j = 0; j < port->far_accounts.count; j++)
            visit(&port->far_accounts.items[j], context);
    }
}

static void make_stale(struct account *account, void *context)
{
    (void)context;
    account->stale = true;
}

void ledger_advance(struct ledger *ledger, const struct moment *moment)
{
    const struct moment *last = &ledger->moment;
    if (ledger->now == 0) {
        ledger->now = 1;
    } else if (strcmp(last->boot, moment->boot) == 0) {
        ledger->now += MAX(0, moment->uptime - last->uptime);
    } else {
        /* Only the wall clock knows how long the node was off; it has been on for its uptime. */
        ledger->now += MAX(moment->uptime, moment->wall - last->wall);
        ledger->job_count = 0;
        ledger->log_cursor = 0;
        ledger->remote_access_jobs = 0;
        ledger->in_step = false;
        for (size_t i = 0; i < ledger->port_count; i++)
            ledger->ports[i].awaited = true;
        /* The switch's counters have seen the reboot as a link failure. */
        ledger_each_account(ledger, make_stale, NULL);
    }
    ledger->moment = *moment;
}

struct ledger_port *ledger_port(const struct ledger *ledger, const char *id)
{
    for (size_t i = 0; i < ledger->port_count; i++)
        if (strcmp(ledger->ports[i].id, id) == 0)
            return &ledger->ports[i];
    return NULL;
}

struct account *ledger_account(const struct accounts *accounts, const char *name)
{
    for (size_t i = 0; i < accounts->count; i++)
        if (strcmp(accounts->items[i].name, name) == 0)
            return &accounts->items[i];
    return NULL;
}

struct open_job *ledger_job(const struct ledger *ledger, const char *id)
{
    for (size_t i = 0; i < ledger->job_count; i++)
        if (strcmp(ledger->jobs[i].id, id) == 0)
            return &ledger->jobs[i];
    return NULL;
}

struct ledger_port *ledger_add_port(struct ledger *ledger, const char *id)
{
    size_t count = ledger->port_count;
    struct ledger_port *ports =
        count < PORTS_MAX ? extend(ledger->ports, count, sizeof(*ports)) : NULL;
    if (!ports)
        return NULL;
    ledger->ports = ports;
    TEXT_COPY(ports[count].id, id);
    return &ports[ledger->port_count++];
}

struct account *ledger_add_account(struct accounts *accounts, const char *name)
{
    size_t count = accounts->count;
    struct account *items =
        count < COUNTERS_MAX ? extend(accounts->items, count, sizeof(*items)) : NULL;
    if (!items)
        return NULL;
    accounts->items = items;
    TEXT_COPY(items[count].name, name);
    return &items[accounts->count++];
}

struct open_job *ledger_add_job(struct ledger *ledger, const char *id)
{
    size_t count = ledger->job_count;
    struct open_job *jobs = count < JOBS_MAX ? extend(ledger->jobs, count, sizeof(*jobs)) : NULL;
    if (!jobs)
        return NULL;
    ledger->jobs = jobs;
    TEXT_COPY(jobs[count].id, id);
    return &jobs[ledger->job_count++];
}

/* When there are too many, the two closest become one, with the earlier time: it expires sooner. */
static void merge_closest(struct account *account)
{
    struct episode *episodes = account->episodes;
    size_t first = 0;
    for (size_t i = 1; i + 1 < account->episode_count; i++)
        if (episodes[i + 1].from - episodes[i].from <
            episodes[first + 1].from - episodes[first].from)
            first = i;
    episodes[first].count = sum_of_counts(episodes[first].count, episodes[first + 1].count);
    episodes[first].in_job |= episodes[first + 1].in_job;
    account->episode_count--;
    memmove(&episodes[first + 1], &episodes[first + 2],
            (account->episode_count - first - 1) * sizeof(*episodes));
}

struct episode *ledger_add_episode(struct account *account)
{
    if (!account->episodes && !(account->episodes = calloc(EPISODES_MAX, sizeof(struct episode))))
        return NULL;
    if (account->episode_count == EPISODES_MAX)
        merge_closest(account);
    account->episodes[account->episode_count] = (struct episode){0};
    return &account->episodes[account->episode_count++];
}

uint64_t sum_of_counts(uint64_t a, uint64_t b)
{
    return MIN(a + b, INT64_MAX);
}
