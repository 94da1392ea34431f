/*
 * simulate JOBS SEED
 *
 * Drives the real planner and judge through made-up clusters, on one rail, and prints what they
 * concluded as JSON. Every node of every job does its check. Attempts end in random order.
 */
#include <err.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "judge/blame.h"
#include "probe/plan.h"
#include "probe/thread.h"

#define JOB_MAX 10000
#define CLUSTER_MAX (2 * JOB_MAX + 64)
#define MAX_PEERS 16
#define REMEMBERED 8
#define BAD_PAIRS 3

enum fault {
    BAD_NODE,
    BAD_NODES,
    BAD_PAIR,
    SPLIT,
    DEAD_LEAF,
    DEAD_UPLINKS,
    DEAD_SPINE,
    LOSS,
    SILENT,
    BUSY,
    FAULTS
};

static const char *const fault_names[] = {
    "bad node",   "bad nodes", "bad pairs", "split fabric",    "dead leaf", "dead uplinks",
    "dead spine", "loss",      "silent",    "busy responders", "none",      "several",
};

static struct world {
    unsigned faults;
    uint64_t salt;
    size_t size, leaf_size, job_size;
    size_t job[JOB_MAX];
    bool bad[CLUSTER_MAX];
    size_t pairs[BAD_PAIRS][2];
    size_t dead_leaf, split_at, spines;
    bool ecmp, routed, split_shows;
    double loss, silence;
    char id[24];
} world;

static uint64_t state;

static size_t below(size_t limit)
{
    return limit ? mix(state++) % limit : 0;
}

static double chance(uint64_t bits)
{
    return (double)(bits >> 11) / (double)(UINT64_C(1) << 53);
}

static bool happens(double probability)
{
    return chance(mix(state++)) < probability;
}

static bool has(enum fault fault)
{
    return world.faults & 1U << fault;
}

/* The last leaf takes the remainder, so that none has a lone node. */
static size_t leaf_of(size_t node)
{
    return MIN(node / world.leaf_size, MAX(world.size / world.leaf_size, 1) - 1);
}

static size_t choose_job_size(void)
{
    size_t kind = below(100), limit = kind == 0 ? JOB_MAX : kind < 10 ? 1000 : 2 << below(7);
    return happens(0.001) ? JOB_MAX : 2 + below(limit - 1);
}

static void make_world(size_t number)
{
    size_t job_size = choose_job_size(), stride = 1 + below(2), first = below(33);
    size_t spare = happens(0.2) ? (first = 0) : below(32);
    memset(world.bad, 0, world.size);
    world.job_size = job_size;
    world.size = first + (job_size - 1) * stride + 1 + spare;
    for (size_t i = 0; i < job_size; i++)
        world.job[i] = first + i * stride;
    world.faults = 0;
    for (size_t count = happens(0.1) ? 0 : happens(0.6) ? 1 : 2 + below(3); count > 0; count--)
        world.faults |= 1U << below(FAULTS);
    world.salt = mix(state++);
    world.leaf_size = (size_t[]){8, 16, 18, 32}[below(4)];
    for (size_t count = has(BAD_NODES) ? 2 + below(4) : has(BAD_NODE); count > 0; count--)
        world.bad[world.job[below(job_size)]] = true;
    for (size_t i = 0; i < BAD_PAIRS; i++)
        for (size_t end = 0; end < 2; end++)
            world.pairs[i][end] = world.job[below(job_size)];
    /* A node's paths cannot all be bad while it is healthy. */
    for (size_t i = 1; i < BAD_PAIRS && world.size < 2 * BAD_PAIRS; i++)
        memcpy(world.pairs[i], world.pairs[0], sizeof(world.pairs[0]));
    world.dead_leaf = leaf_of(world.job[below(job_size)]);
    world.split_at = leaf_of(world.job[below(job_size)]);
    world.spines = 2 + below(7);
    world.ecmp = happens(0.5);
    world.routed = happens(0.2);
    world.split_shows = happens(0.5);
    world.loss = has(LOSS) ? 0.1 * chance(mix(state++)) : 0;
    world.silence = has(SILENT) ? 0.1 * chance(mix(state++)) : 0;
    TEXT_FORMAT(world.id, "%zu", number);
}

static bool is_silent(size_t node)
{
    return chance(mix(world.salt + node)) < world.silence;
}

static bool are_apart(size_t a, size_t b)
{
    return has(SPLIT) && (leaf_of(a) < world.split_at) != (leaf_of(b) < world.split_at);
}

static bool is_cut(size_t a, size_t b)
{
    bool local = leaf_of(a) == leaf_of(b);
    bool at_leaf = leaf_of(a) == world.dead_leaf || leaf_of(b) == world.dead_leaf;
    for (size_t i = 0; i < BAD_PAIRS && has(BAD_PAIR); i++)
        if ((world.pairs[i][0] == a && world.pairs[i][1] == b) ||
            (world.pairs[i][0] == b && world.pairs[i][1] == a))
            return true;
    if (world.bad[a] || world.bad[b] || are_apart(a, b) || (has(DEAD_LEAF) && at_leaf) ||
        (has(DEAD_UPLINKS) && at_leaf && !local))
        return true;
    /* InfiniBand routes by destination, so a dead spine takes all of one node's traffic. */
    return has(DEAD_SPINE) && !local &&
           (world.ecmp ? happens(2.0 / (double)(world.spines + 1))
                       : a % world.spines == 0 || b % world.spines == 0);
}

/* With a tenth of the packets lost, most quick attempts fail, and few patient ones. */
static struct outcome attempt(size_t a, size_t b, bool patient)
{
    if (has(BUSY) && happens(0.2))
        return (struct outcome){RESULT_UNCHECKED, RUNG_CONNECT, .why = ""};
    if (is_cut(a, b))
        return (struct outcome){RESULT_FAILED, RUNG_SMALL, .why = ""};
    if (happens(patient ? 3 * world.loss * world.loss : 8 * world.loss))
        return (struct outcome){RESULT_FAILED, RUNG_WRITE, .why = ""};
    return (struct outcome){RESULT_PASSED, RUNG_READ, .why = ""};
}

/* One node's check. */
static struct inquiry inquiry;
static size_t nodes[PARTIES_MAX];

static void seat(size_t node, enum role role)
{
    size_t place = 0;
    while (place < inquiry.count && nodes[place] != node)
        place++;
    inquiry.count = MAX(inquiry.count, place + 1);
    nodes[place] = node;
    struct party *party = &inquiry.parties[place];
    bool apart = world.split_shows && are_apart(nodes[0], node);
    party->presence = is_silent(node) ? PRESENCE_UNKNOWN : apart ? PRESENCE_FOREIGN : PRESENCE_UP;
    party->one_subnet = !world.routed;
    party->vouched |= !world.routed || role == ROLE_KNOWN;
    party->peer |= role == ROLE_PEER;
    party->kin |= role == ROLE_KIN;
}

static void call_witnesses(size_t own)
{
    char name[HOST_SIZE], other[HOST_SIZE];
    struct kin kin = {.node = name};
    TEXT_FORMAT(name, "n%zu", own);
    for (size_t i = own - MIN(own, 20); i < MIN(own + 20, world.size); i++) {
        TEXT_FORMAT(other, "n%zu", i);
        kin_offer(&kin, other);
    }
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < kin.counts[side]; i++)
            seat(strtoul(kin.names[side][i] + 1, NULL, 10), ROLE_KIN);
    for (size_t i = 0; i < REMEMBERED && inquiry.carried; i++) {
        size_t known = below(world.size);
        if (known != own && !are_apart(own, known))
            seat(known, ROLE_KNOWN);
    }
}

static void inquire(size_t place)
{
    struct {
        struct trial *trial;
        bool patient;
    } running[2 * (PARTIES_MAX + CROSS_TRIALS_MAX)];
    size_t peers[PEERS_MAX], count = 0;
    size_t peer_count = plan_peers(world.job_size, (long)place, world.id, MAX_PEERS, peers);
    inquiry = (struct inquiry){.carried = happens(0.8), .count = 1};
    nodes[0] = world.job[place];
    for (size_t i = 0; i < peer_count; i++)
        seat(world.job[peers[i]], ROLE_PEER);
    for (bool called = false;;) {
        if (!called && (called = inquiry_wants_witnesses(&inquiry)))
            call_witnesses(nodes[0]);
        for (struct trial *trial; (trial = inquiry_next(&inquiry)); count++) {
            running[count].trial = trial;
            running[count].patient = trial_is_confirming(trial);
        }
        if (!count || !inquiry_is_open(&inquiry))
            return;
        size_t turn = below(count);
        struct trial *trial = running[turn].trial;
        struct outcome outcome =
            attempt(nodes[trial->from], nodes[trial->to], running[turn].patient);
        inquiry_record(&inquiry, trial, &outcome);
        running[turn] = running[--count];
    }
}

static bool has_two_witnesses(void)
{
    size_t peers = 0, witnesses = 0;
    for (size_t i = 1; i < inquiry.count; i++) {
        const struct party *party = &inquiry.parties[i];
        peers += party->presence == PRESENCE_UP && party->peer;
        witnesses += party->presence == PRESENCE_UP && party->vouched;
    }
    return peers > 0 && witnesses >= 2;
}

static void add(json_t *object, const char *key, json_int_t amount)
{
    json_object_set_new(object, key,
                        json_integer(json_integer_value(json_object_get(object, key)) + amount));
}

static void run_job(json_t *row)
{
    bool single = (world.faults & ~(1U << SILENT)) == 1U << BAD_NODE, stopped = false;
    unsigned blames = 0;
    for (size_t place = 0; place < world.job_size; place++) {
        inquire(place);
        bool drained = inquiry_rule_on_self(&inquiry).ground == GROUND_SELF;
        if (world.bad[nodes[0]] || drained)
            add(row,
                !drained              ? "bad kept"
                : world.bad[nodes[0]] ? "bad drained"
                                      : "healthy drained",
                1);
        if (drained && !world.bad[nodes[0]])
            warnx("job %s: n%zu of %zu drained; faults %#x", world.id, nodes[0], world.size,
                  world.faults);
        if (single && world.bad[nodes[0]] && has_two_witnesses())
            add(row, drained ? "single drained" : "single missed", 1);
        for (size_t i = 1; i < inquiry.count; i++)
            if (inquiry.parties[i].peer)
                blames |= 1U << blame_of(inquiry_rule_on(&inquiry, i).ground);
    }
    for (enum blame blame = BLAME_SELF; blame_names[blame]; blame++)
        if (blames & 1U << blame) {
            add(row, blame_names[blame], 1);
            stopped |= blame != BLAME_CONFIG;
        }
    add(row, "jobs", 1);
    add(row, "checks", (json_int_t)world.job_size);
    add(row, "stopped", stopped);
    add(row, "largest",
        MAX(0, (json_int_t)world.job_size - json_integer_value(json_object_get(row, "largest"))));
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: simulate JOBS SEED");
    size_t jobs = strtoul(argv[1], NULL, 10);
    state = mix(strtoul(argv[2], NULL, 10));
    json_t *rows = json_object();
    for (size_t i = 0; i < COUNT_OF(fault_names); i++)
        json_object_set_new(rows, fault_names[i], json_object());
    for (size_t number = 0; number < jobs; number++) {
        make_world(number);
        int kinds = __builtin_popcount(world.faults);
        int row = kinds == 1 ? __builtin_ctz(world.faults) : FAULTS + (kinds > 1);
        run_job(json_object_get(rows, fault_names[row]));
    }
    json_dumpf(rows, stdout, 0);
    json_decref(rows);
    return 0;
}
