#include "judge/counters.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "judge/counter_table.h"
#include "judge/fold.h"

/* One port under judgement. */
struct trial {
    const struct config *config;
    const struct ledger *ledger;
    const struct ledger_port *known;
    const struct port_facts *port;
    const struct open_job *job;
    struct findings *findings;
};

/* What one counter's rule makes of it. */
struct outcome {
    const struct account *account;
    bool far;
    enum severity severity;
    uint64_t count;
    char fault[160];
};

/* The unspent errors of the job, or else since the last look. */
static uint64_t evidence(const struct account *account)
{
    return account->counted - MAX(account->counted_before, account->spent);
}

/* The bit error rate, or 0 if the link's rate is unknown. */
static double bit_error_rate(const struct ledger_port *known, uint64_t errors, msec span)
{
    return known->best_rate > 0 ? (double)errors / (known->best_rate * 1e6 * (double)MAX(span, 1))
                                : 0;
}

static bool worth_warning(const struct rule *rule, uint64_t errors, double ber)
{
    return rule->warn_from && errors >= rule->warn_from && (ber == 0 || ber >= rule->warn_ber);
}

static const char *errors_of(const struct account *account)
{
    const struct counter_meaning *meaning = counter_meaning(account->name);
    return meaning ? meaning->meaning : account->name;
}

/* Keeps the most severe of what is proposed for a counter; the first of equals. */
static bool propose(struct outcome *outcome, enum severity severity, uint64_t count)
{
    severity = MIN(severity, outcome->account->rule->action);
    if (severity <= outcome->severity)
        return false;
    outcome->severity = severity;
    outcome->count = count;
    return true;
}

static void weigh_rate(const struct trial *trial, struct outcome *outcome, uint64_t errors,
                       msec from)
{
    const struct rule *rule = outcome->account->rule;
    msec span = trial->ledger->now - from;
    double ber = bit_error_rate(trial->known, errors, span);
    bool over = ber >= rule->ber && errors >= rule->ber_errors;
    if (!errors || (!over && !worth_warning(rule, errors, ber)) ||
        !propose(outcome, over ? SEVERITY_DRAIN : SEVERITY_WARN, errors))
        return;
    TEXT_FORMAT(outcome->fault, "%s: %" PRIu64 " in %s", errors_of(outcome->account), errors,
                format_elapsed(span).text);
    if (ber > 0)
        TEXT_APPEND(outcome->fault, ", bit error rate %.1e (limit %g with %" PRIu64 " errors)", ber,
                    rule->ber, rule->ber_errors);
}

static void describe_window(const struct trial *trial, struct outcome *outcome, uint64_t limit)
{
    const struct rule *rule = outcome->account->rule;
    const char *what = rule == &trial->config->rules[RULE_LINK_DOWN]       ? "link down"
                       : rule == &trial->config->rules[RULE_LINK_RECOVERY] ? "link retrained"
                                                                           : outcome->account->name;
    TEXT_FORMAT(outcome->fault, "%s %" PRIu64 "x in %s (limit %" PRIu64 ")", what, outcome->count,
                format_duration(rule->window).text, limit);
}

static void weigh_window(const struct trial *trial, struct outcome *outcome)
{
    const struct account *account = outcome->account;
    const struct rule *rule = account->rule;
    uint64_t count = 0;
    bool in_job = false;
    for (size_t i = 0; i < account->episode_count; i++) {
        count = sum_of_counts(count, account->episodes[i].count);
        in_job |= account->episodes[i].in_job;
    }
    uint64_t limit = rule->per_window;
    if (rule->per_window_with_job && (!limit || (in_job && rule->per_window_with_job < limit)))
        limit = rule->per_window_with_job;

    /* Errors that have had their warning are still worth a mention, but no new verdict. */
    enum severity severity = evidence(account) ? SEVERITY_WARN : SEVERITY_INFO;
    if (count >= limit && (in_job || rule->per_window))
        severity = rule->action == SEVERITY_DRAIN ? SEVERITY_DRAIN : severity;
    else if (!worth_warning(rule, count, 0))
        return;
    if (propose(outcome, severity, count))
        describe_window(trial, outcome, limit);
}

static void weigh_count(const struct trial *trial, struct outcome *outcome)
{
    const struct account *account = outcome->account;
    const struct rule *rule = account->rule;
    uint64_t errors = evidence(account);
    uint64_t limit = rule->per_job;
    /* A rule that is to act, and has no limit of any kind, acts on the first error. */
    if (!limit && !rule->ber && !rule_has_window(rule) && !rule->into_ceiling)
        limit = rule->action >= SEVERITY_WARN;
    if (!limit || (errors < limit && (rule->ber > 0 || !worth_warning(rule, errors, 0))) ||
        !propose(outcome, errors >= limit ? SEVERITY_DRAIN : SEVERITY_WARN, errors))
        return;
    TEXT_FORMAT(outcome->fault, "%s: %" PRIu64 " %s", errors_of(account), errors,
                trial->job ? "during the job" : "since the last look");
    if (limit > 1 || rule->action == SEVERITY_DRAIN)
        TEXT_APPEND(outcome->fault, " (limit %" PRIu64 ")", limit);
}

static void find_link_downs(const struct accounts *accounts, bool *blind, bool *seeing)
{
    for (size_t i = 0; i < accounts->count; i++) {
        const struct account *account = &accounts->items[i];
        const struct counter_meaning *meaning = counter_meaning(account->name);
        if (account->rule && meaning && meaning->rule == RULE_LINK_DOWN)
            *(account->blind ? blind : seeing) = true;
    }
}

/* Errors may then be those of link training, and nothing would show it. */
static bool blind_to_link_downs(const struct ledger_port *known)
{
    bool blind = false;
    bool seeing = false;
    find_link_downs(&known->near, &blind, &seeing);
    find_link_downs(&known->far_accounts, &blind, &seeing);
    return blind && !seeing;
}

static struct outcome weigh(const struct trial *trial, const struct account *account, bool far)
{
    struct outcome outcome = {.account = account, .far = far};
    const struct rule *rule = account->rule;
    uint64_t errors = evidence(account);
    if (rule_has_window(rule))
        weigh_window(trial, &outcome);
    if (!errors)
        return outcome;
    weigh_count(trial, &outcome);
    if (rule->ber > 0 && trial->job)
        weigh_rate(trial, &outcome, errors, MIN(trial->job->started, account->from));
    if (rule->ber > 0)
        weigh_rate(trial, &outcome, MIN(errors, account->counted_fresh), account->from);
    if (account->blind && rule->into_ceiling && errors >= rule->into_ceiling &&
        propose(&outcome, SEVERITY_DRAIN, errors))
        TEXT_FORMAT(outcome.fault,
                    "%s: %" PRIu64 ", into the counter's ceiling (limit %" PRIu64 ")",
                    errors_of(account), errors, rule->into_ceiling);
    if (rule->unless_link_down && blind_to_link_downs(trial->known))
        outcome.severity = MIN(outcome.severity, SEVERITY_WARN);
    return outcome;
}

static void report(const struct trial *trial, const struct outcome *outcome,
                   const struct rule *rule)
{
    bool fatal = rule == &trial->config->rules[RULE_FATAL_PCIE];
    struct claim claim = claim_by_rule(rule, fatal ? CAUSE_FATAL : CAUSE_ERRORS, trial->port);
    claim.severity = outcome->severity;
    claim.counter = outcome->account->name;
    const struct far_end *far = &trial->known->far;
    char where[128] = "";
    if (far->guid && (outcome->far || outcome->severity == SEVERITY_DRAIN) && !fatal)
        TEXT_FORMAT(where, ", %s switch %s port %d", outcome->far ? "at" : "cable to", far->name,
                    far->port);
    /* A name such as link_down_events_phy@eth1 is all that says which member of a bond it is. */
    const char *place = strchr(claim.counter, '@');
    if (place && !strstr(outcome->fault, place))
        TEXT_APPEND(where, ", at %s", place + 1);
    char advice[VALUE_SIZE];
    if (outcome->far && rule == &trial->config->rules[RULE_BLIND_COUNTER]) {
        TEXT_FORMAT(advice, "Clear the switch port's counters with 'perfquery -R %d %d'.", far->lid,
                    far->port);
        claim.advice = advice;
    }
    findings_add(trial->findings, claim, "%s%s", outcome->fault, where);
}

static void report_blind(const struct trial *trial, const struct account *account, bool far)
{
    const struct rule *rule = &trial->config->rules[RULE_BLIND_COUNTER];
    struct outcome outcome = {.account = account, .far = far, .severity = rule->action};
    TEXT_FORMAT(outcome.fault, "%s is blind: stuck at its ceiling of %" PRIu64, account->name,
                account->raw);
    report(trial, &outcome, rule);
}

static bool outweighs(const struct outcome *a, const struct outcome *b)
{
    return a->severity != b->severity ? a->severity > b->severity : a->count > b->count;
}

/* Several counters, at either end, see the same flap. The one that saw most speaks for all. */
static void judge_side(const struct trial *trial, const struct accounts *accounts, bool far,
                       struct outcome link_events[2])
{
    for (size_t i = 0; i < accounts->count; i++) {
        const struct account *account = &accounts->items[i];
        if (!account->rule)
            continue;
        if (account->blind && account->rule->action >= SEVERITY_WARN)
            report_blind(trial, account, far);
        if (!evidence(account) && !account->episode_count)
            continue;
        struct outcome outcome = weigh(trial, account, far);
        ptrdiff_t id = account->rule - trial->config->rules;
        struct outcome *shared = id == RULE_LINK_DOWN       ? &link_events[0]
                                 : id == RULE_LINK_RECOVERY ? &link_events[1]
                                                            : NULL;
        if (!shared)
            report(trial, &outcome, account->rule);
        else if (outweighs(&outcome, shared))
            *shared = outcome;
    }
}

/* A counter that was never readable is not offered; one that has stopped being so is unchecked. */
static void report_unread(const struct trial *trial)
{
    const struct counters *counters = &trial->port->counters;
    size_t known = 0;
    for (size_t i = 0; i < counters->count; i++) {
        const struct counter *counter = &counters->items[i];
        known += counter->known;
        if (!counter->known && ledger_account(&trial->known->near, counter->name)) {
            findings_unchecked(trial->findings, trial->port, counter->name, "it cannot be read");
            return;
        }
    }
    if (known == 0 && trial->known->near.count > 0)
        findings_unchecked(trial->findings, trial->port, "counters", "they cannot be read");
    else if (known == 0)
        findings_add(trial->findings,
                     (struct claim){SEVERITY_INFO, .device = trial->port->device,
                                    .port = trial->port->number},
                     "counters are not offered by this driver");
}

static bool all_can_count(const struct config *config, const struct accounts *accounts)
{
    for (size_t i = 0; i < accounts->count; i++) {
        const struct account *account = &accounts->items[i];
        if (account->rule && !account->blind)
            continue;
        const struct rule *rule = counter_rule(config, account->name);
        if (rule && rule->action == SEVERITY_DRAIN)
            return false;
    }
    return true;
}

void judge_counters(const struct config *config, const struct ledger *ledger,
                    const struct look *look, const struct open_job *job, struct findings *findings)
{
    bool checked = look->listed;
    for (size_t i = 0; i < look->count; i++) {
        const struct port_facts *port = &look->ports[i];
        struct trial trial = {config, ledger, ledger_port(ledger, port->id), port, job, findings};
        checked &= port->unwatched || port->read;
        if (port->unwatched || !port->read || !trial.known)
            continue;
        struct outcome link_events[2] = {0};
        judge_side(&trial, &trial.known->near, false, link_events);
        judge_side(&trial, &trial.known->far_accounts, true, link_events);
        for (size_t j = 0; j < COUNT_OF(link_events); j++)
            if (link_events[j].account)
                report(&trial, &link_events[j], link_events[j].account->rule);
        report_unread(&trial);
        checked &= all_can_count(config, &trial.known->near) &&
                   (!config->switch_counters || all_can_count(config, &trial.known->far_accounts));
    }
    if (checked)
        findings_pass(findings, CAUSE_ERRORS);
}

static bool side_has_new_errors(const struct ledger *ledger, const struct ledger_port *known,
                                const struct accounts *accounts)
{
    for (size_t i = 0; i < accounts->count; i++) {
        const struct account *account = &accounts->items[i];
        uint64_t errors = account->counted_fresh;
        if (!errors || account->rule->action != SEVERITY_DRAIN)
            continue;
        double ber = bit_error_rate(known, errors, ledger->now - account->from);
        if (!account->rule->warn_from || worth_warning(account->rule, errors, ber))
            return true;
    }
    return false;
}

bool judge_new_errors(const struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->port_count; i++) {
        const struct ledger_port *known = &ledger->ports[i];
        if (side_has_new_errors(ledger, known, &known->near) ||
            side_has_new_errors(ledger, known, &known->far_accounts))
            return true;
    }
    return false;
}

/* Our own probes, and a storage client's keep-alives, are less than this in packets or words. */
#define IDLE_TRAFFIC (UINT64_C(1) << 24)

void judge_remote_access(const struct config *config, struct ledger *ledger,
                         const struct open_job *job, struct findings *findings)
{
    bool errors = ledger_rise_by_rule(ledger, &config->rules[RULE_REMOTE_ACCESS]) > 0;
    bool used_rdma = ledger_rise_by_rule(ledger, &config->rules[RULE_TRAFFIC]) >= IDLE_TRAFFIC;
    if (!errors && used_rdma)
        ledger->remote_access_jobs = 0;
    if (!errors || job->shared || ++ledger->remote_access_jobs < config->remote_access_jobs)
        return;
    /* Only a reboot can show that this is over. */
    findings_add(
        findings, claim_by_rule(&config->rules[RULE_REPEATED_REMOTE_ACCESS], CAUSE_FATAL, NULL),
        "remote access errors in %u RDMA jobs in a row (limit %" PRIu64 "), reboot advised",
        ledger->remote_access_jobs, config->remote_access_jobs);
    if (config->rules[RULE_REPEATED_REMOTE_ACCESS].action == SEVERITY_DRAIN)
        ledger->remote_access_jobs = 0;
}
