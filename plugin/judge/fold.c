#include "judge/fold.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "judge/counter_table.h"
#include "judge/filter.h"

/* The time between the last look and this one, at one port. */
struct interval {
    msec from;
    msec now;
    bool link_down; /* or it may have been: counters were reset */
    bool paused;
    bool undecided; /* link downs could not be read this time, so what they excuse must wait */
};

bool rule_has_window(const struct rule *rule)
{
    return rule->per_window || rule->per_window_with_job;
}

static bool is_fatal(const struct account *account)
{
    const struct counter_meaning *meaning = counter_meaning(account->name);
    return meaning && meaning->rule == RULE_FATAL_PCIE;
}

static bool at_ceiling(const struct counter *counter, const struct counter_meaning *meaning)
{
    return counter->narrow && meaning && meaning->bits &&
           counter->value == (UINT64_C(1) << meaning->bits) - 1;
}

static void take_reading(struct account *account, const struct counter *counter,
                         struct interval *interval)
{
    const struct counter_meaning *meaning = counter_meaning(counter->name);
    bool fresh_start = account->stale || account->narrow != counter->narrow;
    bool reset = !fresh_start && counter->value < account->raw;
    /* After a reset or a wrap, what the counter shows is the least that it has risen by. */
    uint64_t rise = fresh_start ? 0 : counter->value - (reset ? 0 : account->raw);
    interval->link_down |= reset || (rise && meaning && meaning->rule == RULE_LINK_DOWN);

    account->from = account->missed_since ? account->missed_since : interval->from;
    account->missed_since = 0;
    account->stale = false;
    account->compared = !fresh_start;
    account->raw = counter->value;
    account->narrow = counter->narrow;
    account->blind = at_ceiling(counter, meaning);
    account->total = sum_of_counts(account->total, rise);
    account->counted_fresh = rise;
}

/* A counter can go for good, with a new kernel or with a bond's member. */
static void close_lost_accounts(struct accounts *accounts, const struct counters *counters,
                                msec now)
{
    for (size_t i = accounts->count; counters->count > 0 && i-- > 0;) {
        struct account *account = &accounts->items[i];
        if (account->missed_since && now - account->missed_since > DAY &&
            !counters_find(counters, account->name))
            ledger_remove_account(accounts, account);
    }
}

static int read_side(struct accounts *accounts, const struct counters *counters,
                     const struct config *config, struct interval *interval)
{
    close_lost_accounts(accounts, counters, interval->now);
    for (size_t i = 0; i < counters->count; i++) {
        const struct counter *counter = &counters->items[i];
        const struct rule *rule = counter->known ? counter_rule(config, counter->name) : NULL;
        if (!rule || counter->value > INT64_MAX || (interval->undecided && rule->unless_link_down))
            continue;
        struct account *account = ledger_account(accounts, counter->name);
        if (!account) {
            if (!(account = ledger_add_account(accounts, counter->name)))
                return -1;
            account->stale = true; /* what it holds is old */
        }
        account->rule = rule;
        take_reading(account, counter, interval);
    }
    return 0;
}

static void drop_old_episodes(struct account *account, msec before)
{
    size_t kept = 0;
    for (size_t i = 0; i < account->episode_count; i++)
        if (account->episodes[i].from >= before)
            account->episodes[kept++] = account->episodes[i];
    account->episode_count = kept;
}

static int add_episode(struct account *account, msec now)
{
    struct episode *episode = ledger_add_episode(account);
    if (!episode)
        return -1;
    /* Over several windows, all that is sure is that one of them had at least the average. */
    msec window = account->rule->window;
    uint64_t windows = (uint64_t)MAX(1, howmany(now - account->from, window));
    episode->from = account->from;
    episode->count = howmany(account->counted_fresh, windows);
    return 0;
}

/* Decides which rises are evidence, now that it is known whether the link went down. */
static int weigh_side(struct accounts *accounts, const struct interval *interval)
{
    for (size_t i = 0; i < accounts->count; i++) {
        struct account *account = &accounts->items[i];
        const struct rule *rule = account->rule;
        if (!rule) {
            account->missed_since = account->missed_since ? account->missed_since : interval->from;
            /* Its next rise will span this interval too. */
            account->stale |= interval->paused || (interval->link_down && !is_fatal(account));
            continue;
        }
        if (interval->paused || (interval->link_down && rule->unless_link_down))
            account->counted_fresh = 0;
        account->counted = sum_of_counts(account->counted, account->counted_fresh);
        drop_old_episodes(account, interval->now - rule->window);
        if (account->counted_fresh && rule_has_window(rule) &&
            add_episode(account, interval->now) < 0)
            return -1;
    }
    return 0;
}

static void learn(struct ledger_port *known, const struct port_facts *port)
{
    if (port->guid != known->guid)
        ledger_clear_accounts(&known->near);
    if (port->link_layer && port->link_layer != known->link_layer) {
        known->link_layer = port->link_layer;
        known->best_rate = 0;
    }
    TEXT_COPY(known->device, port->device);
    TEXT_COPY(known->pci, port->pci);
    known->number = port->number;
    known->guid = port->guid;
    known->management = port->management;
    known->awaited &= !port_is_up(port);
    /* Without its interface's speed, an Ethernet port's rate may have been rounded up. */
    bool rough = known->link_layer == LINK_ETHERNET && port->line_rate == 0;
    if (port_is_up(port) && !(rough && known->best_rate > 0))
        known->best_rate = MAX(known->best_rate, port_rate(port));
    known->best_pcie.width = MAX(known->best_pcie.width, port->pcie.width);
    known->best_pcie.speed = MAX(known->best_pcie.speed, port->pcie.speed);
    if (port->far.guid && (port->far.guid != known->far.guid || port->far.port != known->far.port))
        ledger_clear_accounts(&known->far_accounts);
    if (port->far.guid || !known->far.guid)
        known->far = port->far;
    else
        known->far.refused = port->far.refused;
}

/* One that stays unreadable holds nothing up after the first time. */
static bool misses_link_downs(const struct accounts *accounts, const struct counters *counters)
{
    for (size_t i = 0; i < accounts->count; i++) {
        const struct account *account = &accounts->items[i];
        const struct counter *counter = counters_find(counters, account->name);
        if ((counter && counter->known) || account->missed_since)
            continue;
        const struct counter_meaning *meaning = counter_meaning(account->name);
        if (meaning && meaning->rule == RULE_LINK_DOWN)
            return true;
    }
    return false;
}

static int fold_port(struct ledger_port *known, const struct port_facts *port,
                     const struct config *config, struct interval interval)
{
    bool down = port->state != PORT_UNKNOWN && !port_is_up(port);
    interval.link_down = down || known->was_down;
    if (port->state != PORT_UNKNOWN)
        known->was_down = down;
    if (port->read)
        learn(known, port);
    if (port->unwatched) {
        ledger_clear_accounts(&known->far_accounts);
        ledger_clear_accounts(&known->near);
        return 0;
    }
    interval.undecided = misses_link_downs(&known->near, &port->counters);
    if (port->read && (read_side(&known->near, &port->counters, config, &interval) < 0 ||
                       read_side(&known->far_accounts, &port->far_counters, config, &interval) < 0))
        return -1;
    if (weigh_side(&known->near, &interval) < 0)
        return -1;
    return weigh_side(&known->far_accounts, &interval);
}

static void begin_fold(struct account *account, void *context)
{
    (void)context;
    account->rule = NULL;
    account->blind = false;
    account->compared = false;
    account->counted_fresh = 0;
    account->total_before = account->total;
    account->counted_before = account->counted;
}

int fold_look(struct ledger *ledger, const struct look *look, const struct config *config)
{
    struct interval interval = {
        .from = ledger->looked ? ledger->looked : ledger->now,
        .now = ledger->now,
        .paused = ledger->looked < ledger->paused_until,
    };
    ledger_each_account(ledger, begin_fold, NULL);
    for (size_t i = 0; i < look->count; i++) {
        const struct port_facts *port = &look->ports[i];
        struct ledger_port *known = ledger_port(ledger, port->id);
        if (!known && port->read && filter_may_watch(config, ledger, port) &&
            !(known = ledger_add_port(ledger, port->id)))
            return -1;
        if (known && fold_port(known, port, config, interval) < 0)
            return -1;
    }
    ledger->looked = ledger->now;
    ledger->log_cursor = MAX(ledger->log_cursor, look->log_cursor);
    return 0;
}

int fold_job_start(struct ledger *ledger, const char *id, uid_t user)
{
    struct open_job *job = ledger_job(ledger, id);
    if (!job && ledger->job_count == JOBS_MAX) {
        job = &ledger->jobs[0];
        for (size_t i = 1; i < JOBS_MAX; i++)
            job = ledger->jobs[i].started < job->started ? &ledger->jobs[i] : job;
        TEXT_COPY(job->id, id);
    }
    if (!job && !(job = ledger_add_job(ledger, id)))
        return -1;
    job->user = user;
    job->started = ledger->now;
    job->started_uptime = ledger->moment.uptime;
    for (size_t i = 0; i < ledger->job_count; i++)
        ledger->jobs[i].shared = ledger->job_count > 1;
    return 0;
}

static void mark_in_job(struct account *account, void *since)
{
    for (size_t i = 0; i < account->episode_count; i++)
        account->episodes[i].in_job |= account->episodes[i].from >= *(msec *)since;
}

void fold_mark_in_job(struct ledger *ledger, msec since)
{
    ledger_each_account(ledger, mark_in_job, &since);
}

static void spend(struct account *account, void *fatal_too)
{
    if (!*(bool *)fatal_too && is_fatal(account))
        return;
    account->spent = account->counted;
    account->episode_count = 0;
}

void fold_spend(struct ledger *ledger, bool fatal_too)
{
    ledger_each_account(ledger, spend, &fatal_too);
}

void fold_pass_over(struct ledger *ledger, const struct look *look, const struct config *config)
{
    for (const struct port_facts *port = look->ports; port < look->ports + look->count; port++) {
        struct ledger_port *known = port->read ? ledger_port(ledger, port->id) : NULL;
        for (size_t i = 0; known && i < port->counters.count; i++) {
            const struct counter *counter = &port->counters.items[i];
            struct account *account = ledger_account(&known->near, counter->name);
            if (account && counter->known && counter->value <= INT64_MAX &&
                counter_rule(config, counter->name) == &config->rules[RULE_TRANSPORT_RETRIES])
                account->raw = counter->value;
        }
    }
}

static uint64_t rise_by_rule(const struct accounts *accounts, const struct rule *rule)
{
    uint64_t rise = 0;
    for (size_t i = 0; i < accounts->count; i++)
        if (accounts->items[i].rule == rule)
            rise = sum_of_counts(rise, accounts->items[i].total - accounts->items[i].total_before);
    return rise;
}

uint64_t ledger_rise_by_rule(const struct ledger *ledger, const struct rule *rule)
{
    uint64_t rise = 0;
    for (size_t i = 0; i < ledger->port_count; i++)
        rise = sum_of_counts(rise, rise_by_rule(&ledger->ports[i].near, rule));
    return rise;
}
