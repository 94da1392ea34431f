#include "judge/stuck.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

#define HOLDERS_NAMED 8

enum fate {
    FATE_NONE, /* in use, or too new to tell */
    FATE_LEFT,
    FATE_HIDDEN,
    FATE_EXCUSED,
    FATE_SLOW,
    FATE_ORPHANED,
    FATE_UNKILLABLE,
};

struct trial {
    const struct inventory *inventory;
    const struct scene *scene;
    const struct config *config;
    msec now;
    struct findings *findings;
};

struct phrase {
    char text[320];
};

static bool is_going(enum hold hold)
{
    return hold == HOLD_DYING || hold == HOLD_ORPHANED;
}

bool stuck_is_suspect(const struct holding *holding)
{
    return holding->track.hold > HOLD_IN_USE;
}

/* A user's ranks queue up for the driver as they exit, so the progress of one counts for all. */
static uint64_t weight_of_user(const struct inventory *inventory, uid_t user)
{
    uint64_t weight = 0;
    for (size_t i = 0; i < inventory->contexts.count; i++)
        if (is_going(inventory->holdings[i].track.hold) &&
            inventory->holdings[i].holder.user == user)
            weight += 1 + inventory->contexts.items[i].weight +
                      (inventory->holdings[i].holder.ticks << 16);
    return weight;
}

static void follow(struct holding *holding, const struct track *before, msec now)
{
    struct track *track = &holding->track;
    bool same =
        before && (is_going(track->hold) ? is_going(before->hold) : track->hold == before->hold);
    bool active = track->hold == HOLD_DYING &&
                  (holding->holder.life != LIFE_BLOCKED || holding->holder.excuse);
    track->since = same ? before->since : now;
    track->moved = same && !active && track->mark == before->mark ? before->moved : now;
}

void stuck_follow(struct inventory *inventory, const struct tracks *known, msec now)
{
    uid_t user = 0;
    uint64_t weight = 0;
    for (size_t i = 0; i < inventory->contexts.count; i++) {
        struct holding *holding = &inventory->holdings[i];
        holding->track.key = inventory->contexts.items[i].key;
        if (is_going(holding->track.hold)) {
            if (!weight || user != holding->holder.user)
                weight = weight_of_user(inventory, holding->holder.user);
            user = holding->holder.user;
            holding->track.mark = holding->holder.ticks << 32 ^ weight;
        }
        follow(holding, tracks_find(known, holding->track.key), now);
    }
}

static const struct rule *rule_for(const struct holding *holding, const struct config *config)
{
    if (holding->track.hold == HOLD_ORPHANED)
        return &config->rules[RULE_ORPHANED];
    bool unkillable = holding->track.hold == HOLD_DYING && !holding->holder.excuse;
    return &config->rules[unkillable ? RULE_UNKILLABLE : RULE_LEFTOVER];
}

/* When a suspect has had its time, or 0 if it is none. */
static msec due(const struct holding *holding, const struct config *config)
{
    if (!stuck_is_suspect(holding) || rule_for(holding, config)->action == SEVERITY_OFF)
        return 0;
    bool brief = !is_going(holding->track.hold) || config->grace < STUCK_SETTLE;
    return holding->track.since + (brief ? STUCK_SETTLE : config->grace);
}

msec stuck_wait_until(const struct inventory *inventory, const struct config *config, msec began)
{
    msec until = 0;
    for (size_t i = 0; i < inventory->contexts.count; i++) {
        const struct holding *holding = &inventory->holdings[i];
        if (holding->track.since <= began + 2 * STUCK_SETTLE && due(holding, config) > until)
            until = due(holding, config);
    }
    return until;
}

/* A large program takes long to free on a healthy node: only one that stands still is stuck. */
static enum fate fate_of(const struct trial *trial, const struct holding *holding)
{
    const struct track *track = &holding->track;
    msec ripe = due(holding, trial->config);
    if (!ripe || trial->now < ripe)
        return FATE_NONE;
    if (!is_going(track->hold))
        return track->hold == HOLD_LEFT ? FATE_LEFT : FATE_HIDDEN;
    if (holding->holder.excuse)
        return FATE_EXCUSED;
    if (trial->now - track->moved < (ripe - track->since) / 2)
        return FATE_SLOW;
    return track->hold == HOLD_ORPHANED ? FATE_ORPHANED : FATE_UNKILLABLE;
}

/* What another job left is no warning for this one, nor for its owner. */
static bool concerns_us(const struct holding *holding, const struct scene *scene)
{
    return !scene->job || (scene->epilog && strcmp(holding->track.job, scene->job) == 0);
}

static bool has_limits(const struct config *config)
{
    return config->max_leftover_contexts || config->max_leftover_queue_pairs ||
           config->max_leftover_completion_queues || config->max_leftover_memory_regions ||
           config->max_leftover_memory;
}

bool stuck_needs_amounts(const struct inventory *inventory, const struct scene *scene,
                         const struct config *config)
{
    for (size_t i = 0; i < inventory->contexts.count; i++) {
        const struct holding *holding = &inventory->holdings[i];
        if (due(holding, config) &&
            (is_going(holding->track.hold) || concerns_us(holding, scene) || has_limits(config)))
            return true;
    }
    return false;
}

static void add_amounts(struct amounts *sum, const struct amounts *more)
{
    sum->contexts += more->contexts;
    sum->queue_pairs += more->queue_pairs;
    sum->completion_queues += more->completion_queues;
    sum->memory_regions += more->memory_regions;
    sum->bytes += more->bytes;
}

static void say_count(struct phrase *phrase, uint64_t count, const char *noun)
{
    if (count)
        TEXT_APPEND(phrase->text, "%s%" PRIu64 " %s%s", *phrase->text ? ", " : "", count, noun,
                    count == 1 ? "" : "s");
}

static struct phrase say_amounts(const struct amounts *amounts)
{
    struct phrase phrase = {""};
    say_count(&phrase, amounts->contexts, "context");
    say_count(&phrase, amounts->queue_pairs, "queue pair");
    say_count(&phrase, amounts->completion_queues, "completion queue");
    say_count(&phrase, amounts->memory_regions, "memory region");
    if (amounts->bytes)
        TEXT_APPEND(phrase.text, " (%s)", format_size(amounts->bytes).text);
    return phrase;
}

static struct phrase say_holder(const struct holding *holding)
{
    struct phrase phrase = {"a user's program"};
    if (!holding->holder.pid)
        return phrase;
    TEXT_FORMAT(phrase.text, "pid %d (%s, uid %u)", (int)holding->holder.pid,
                holding->holder.command, (unsigned)holding->holder.user);
    if (*holding->track.job)
        TEXT_APPEND(phrase.text, " of job %s", holding->track.job);
    return phrase;
}

static struct claim claim_for(const struct trial *trial, size_t place, enum fate fate)
{
    const struct inventory *inventory = trial->inventory;
    const struct holding *holding = &inventory->holdings[place];
    struct claim claim = claim_by_rule(rule_for(holding, trial->config), CAUSE_STUCK, NULL);
    claim.device = inventory->adapters.items[inventory->contexts.items[place].adapter].name;
    bool proven = fate >= FATE_ORPHANED || (fate == FATE_LEFT && !holding->guessed);
    if (!proven && claim.severity == SEVERITY_DRAIN)
        claim.severity = SEVERITY_WARN;
    if (fate < FATE_SLOW && claim.severity == SEVERITY_WARN && !concerns_us(holding, trial->scene))
        claim.severity = SEVERITY_INFO;
    if (fate == FATE_SLOW) {
        claim.blame = BLAME_UNKNOWN;
        claim.advice = "Nothing yet: the next check drains the node if this has come to a stop.";
    }
    return claim;
}

static void report(const struct trial *trial, size_t place, enum fate fate,
                   const struct amounts *amounts)
{
    const struct holding *holding = &trial->inventory->holdings[place];
    const struct process *holder = &holding->holder;
    struct findings *findings = trial->findings;
    struct claim claim = claim_for(trial, place, fate);
    struct phrase who = say_holder(holding);
    struct phrase what = say_amounts(amounts);
    struct label age = format_elapsed(trial->now - holding->track.since);
    struct label grace = format_duration(trial->config->grace);
    const char *where = *holder->blocked_in ? holder->blocked_in : "the kernel";
    if (fate == FATE_UNKILLABLE)
        findings_add(findings, claim,
                     "reboot needed: %s won't die after %s (grace %s), holds %s, blocked in %s",
                     who.text, age.text, grace.text, what.text, where);
    else if (fate == FATE_ORPHANED)
        findings_add(findings, claim, "reboot needed: %s held by no process after %s (grace %s)",
                     what.text, age.text, grace.text);
    else if (fate == FATE_SLOW)
        findings_add(findings, claim, "still freeing %s of %s after %s (grace %s)", what.text,
                     who.text, age.text, grace.text);
    else if (fate == FATE_EXCUSED)
        findings_add(findings, claim, "leftover: %s holds %s, and cannot die while %s (in %s)",
                     who.text, what.text, holder->excuse, where);
    else if (fate == FATE_HIDDEN)
        findings_add(findings, claim, "leftover: %s with no descriptor in sight, which %s may keep",
                     what.text, who.text);
    else
        findings_add(findings, claim, "leftover: %s is still running, and %s %s", who.text,
                     holding->guessed ? "may hold" : "holds", what.text);
}

static bool is_named(const pid_t *named, size_t count, pid_t pid)
{
    for (size_t i = 0; i < count; i++)
        if (named[i] == pid)
            return true;
    return false;
}

/* One finding for each of the first holders with this fate. Returns whether there was any. */
static bool report_all(const struct trial *trial, enum fate fate)
{
    const struct inventory *inventory = trial->inventory;
    pid_t named[HOLDERS_NAMED];
    size_t count = 0;
    for (size_t i = 0; i < inventory->contexts.count && count < HOLDERS_NAMED; i++) {
        pid_t pid = inventory->holdings[i].holder.pid;
        if (fate_of(trial, &inventory->holdings[i]) != fate || is_named(named, count, pid))
            continue;
        struct amounts sum = {0};
        for (size_t j = i; j < inventory->contexts.count; j++)
            if (inventory->holdings[j].holder.pid == pid &&
                fate_of(trial, &inventory->holdings[j]) == fate)
                add_amounts(&sum, &inventory->contexts.items[j].amounts);
        named[count++] = pid;
        report(trial, i, fate, &sum);
    }
    return count > 0;
}

static bool say_excess(struct phrase *phrase, const struct amounts *sum,
                       const struct config *config)
{
    const struct {
        uint64_t held;
        uint64_t limit;
        const char *name;
    } limits[] = {
        {sum->contexts, config->max_leftover_contexts, "contexts"},
        {sum->queue_pairs, config->max_leftover_queue_pairs, "queue_pairs"},
        {sum->completion_queues, config->max_leftover_completion_queues, "completion_queues"},
        {sum->memory_regions, config->max_leftover_memory_regions, "memory_regions"},
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (limits[i].limit && limits[i].held > limits[i].limit)
            return TEXT_FORMAT(phrase->text, "max_leftover_%s %" PRIu64, limits[i].name,
                               limits[i].limit);
    return config->max_leftover_memory && sum->bytes > config->max_leftover_memory &&
           TEXT_FORMAT(phrase->text, "max_leftover_memory %s",
                       format_size(config->max_leftover_memory).text);
}

/* The limits are for all leftovers together. Returns whether one is passed. */
static bool report_excess(const struct trial *trial)
{
    const struct inventory *inventory = trial->inventory;
    struct amounts sum = {0};
    size_t last = 0;
    for (size_t i = 0; i < inventory->contexts.count; i++) {
        const struct holding *holding = &inventory->holdings[i];
        if (fate_of(trial, holding) == FATE_LEFT && !holding->guessed) {
            add_amounts(&sum, &inventory->contexts.items[i].amounts);
            last = i;
        }
    }
    struct phrase limit;
    if (!say_excess(&limit, &sum, trial->config))
        return false;
    struct claim claim = claim_for(trial, last, FATE_LEFT);
    claim.severity = SEVERITY_DRAIN;
    findings_add(trial->findings, claim, "leftovers hold %s (%s), among them %s",
                 say_amounts(&sum).text, limit.text, say_holder(&inventory->holdings[last]).text);
    return true;
}

static bool all_seen(const struct trial *trial)
{
    struct amounts unknown = {0};
    for (size_t i = 0; i < trial->inventory->contexts.count; i++)
        unknown.contexts += trial->inventory->holdings[i].track.hold == HOLD_UNKNOWN;
    if (unknown.contexts)
        findings_add(trial->findings, (struct claim){.severity = SEVERITY_INFO},
                     "%s unchecked: finding the holder takes root, outside any container",
                     say_amounts(&unknown).text);
    return !unknown.contexts;
}

bool stuck_judge(const struct inventory *inventory, const struct scene *scene,
                 const struct config *config, msec now, struct findings *findings)
{
    const struct trial trial = {inventory, scene, config, now, findings};
    bool clear = all_seen(&trial);
    for (enum fate fate = FATE_UNKILLABLE; fate > FATE_LEFT; fate--)
        clear &= !report_all(&trial, fate);
    clear &= !report_excess(&trial);
    bool left = report_all(&trial, FATE_LEFT);
    return clear && !(left && config->rules[RULE_LEFTOVER].action == SEVERITY_DRAIN);
}
