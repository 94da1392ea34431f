#include "judge/blame.h"

#define FAILURES_NEEDED 2
#define UNCHECKED_MAX 3
#define PARTNERS_MAX 3
#define WITNESSES_NEEDED 2

/* What the evidence says of each party. */
struct tally {
    size_t reached; /* parties that pass with party 0 */
    bool any_cross_pass;
    struct standing {
        uint8_t trials; /* with others than party 0, as are the rest */
        uint8_t troubles;
        bool waiting;
        bool passed;
        bool passed_vouched;
        uint8_t shared_with; /* a party that passes with this one and with party 0 */
        uint8_t failed_with; /* a party that fails with this one and passes with party 0 */
    } of[PARTIES_MAX];
};

static bool in_trouble(const struct trial *trial)
{
    return trial->troubled && !trial->passed;
}

static bool has_failed(const struct trial *trial)
{
    return trial->failures >= FAILURES_NEEDED && !trial->passed;
}

static bool is_up(const struct inquiry *inquiry, size_t party)
{
    return inquiry->parties[party].presence == PRESENCE_UP;
}

static void count_end(const struct inquiry *inquiry, const struct trial *trial, uint8_t other,
                      struct standing *standing)
{
    bool reached = inquiry->own[other].passed;
    standing->trials++;
    standing->troubles += in_trouble(trial);
    standing->waiting |= trial->running && !trial->troubled;
    standing->passed |= trial->passed;
    standing->passed_vouched |= trial->passed && inquiry->parties[other].vouched;
    if (reached && trial->passed)
        standing->shared_with = other;
    if (reached && !trial->passed && trial->failures)
        standing->failed_with = other;
}

static void take_tally(const struct inquiry *inquiry, struct tally *tally)
{
    *tally = (struct tally){0};
    for (size_t i = 1; i < inquiry->count; i++)
        tally->reached += inquiry->own[i].passed;
    for (size_t i = 0; i < inquiry->cross_count; i++) {
        const struct trial *trial = &inquiry->cross[i];
        tally->any_cross_pass |= trial->passed;
        count_end(inquiry, trial, trial->to, &tally->of[trial->from]);
        count_end(inquiry, trial, trial->from, &tally->of[trial->to]);
    }
}

/*
 * The second attempt does not wait for an overdue first, as adapters can take 2 s to give up. With
 * a witness it does not wait at all: a peer has failed before, and time is short.
 */
static bool wants_attempt(const struct trial *trial, bool hurry)
{
    if (trial->passed || trial->unchecked >= UNCHECKED_MAX ||
        trial->failures + trial->running >= FAILURES_NEEDED)
        return false;
    return !trial->running || trial->overdue || hurry;
}

static struct trial *start(struct trial *trial, size_t from, size_t to)
{
    trial->from = (uint8_t)from;
    trial->to = (uint8_t)to;
    trial->running++;
    return trial;
}

static bool peer_in_trouble(const struct inquiry *inquiry)
{
    for (size_t i = 1; i < inquiry->count; i++)
        if (inquiry->parties[i].peer && in_trouble(&inquiry->own[i]))
            return true;
    return false;
}

static bool have_met(const struct inquiry *inquiry, size_t a, size_t b)
{
    for (size_t i = 0; i < inquiry->cross_count; i++) {
        const struct trial *trial = &inquiry->cross[i];
        if ((trial->from == a && trial->to == b) || (trial->from == b && trial->to == a))
            return true;
    }
    return false;
}

/*
 * A suspect meets two parties that we reach, and then one that we don't: if those two reach each
 * other, the fabric is split.
 */
static int merit(const struct inquiry *inquiry, const struct tally *tally, size_t suspect,
                 size_t partner)
{
    const struct party *party = &inquiry->parties[partner];
    const struct standing *standing = &tally->of[partner];
    bool across = tally->reached && tally->of[suspect].trials == PARTNERS_MAX - 1;
    bool wanted = across ? in_trouble(&inquiry->own[partner]) : inquiry->own[partner].passed;
    return 32 * wanted + 16 * standing->passed + 8 * !party->drained + 4 * !standing->troubles +
           2 * party->vouched + !party->kin;
}

static size_t choose_partner(const struct inquiry *inquiry, const struct tally *tally,
                             size_t suspect)
{
    size_t best = 0;
    for (size_t i = 1; i < inquiry->count; i++)
        if (i != suspect && is_up(inquiry, i) &&
            (!best || merit(inquiry, tally, suspect, i) > merit(inquiry, tally, suspect, best)) &&
            !have_met(inquiry, suspect, i))
            best = i;
    return best;
}

static bool wants_partner(const struct inquiry *inquiry, const struct tally *tally, size_t suspect)
{
    const struct standing *standing = &tally->of[suspect];
    const struct party *party = &inquiry->parties[suspect];
    if (!is_up(inquiry, suspect) || standing->waiting || standing->trials >= PARTNERS_MAX)
        return false;
    if (tally->reached)
        return party->peer && in_trouble(&inquiry->own[suspect]) && !standing->shared_with;
    return party->vouched ? !standing->passed_vouched : !standing->passed;
}

static struct trial *next_cross(struct inquiry *inquiry)
{
    struct tally tally;
    take_tally(inquiry, &tally);
    /* Once a witness has said anything useful, a failure of another needs no confirming. */
    bool confirm = !tally.reached && !tally.any_cross_pass;
    for (size_t i = 0; i < inquiry->cross_count; i++) {
        struct trial *trial = &inquiry->cross[i];
        if (wants_attempt(trial, false) && (confirm || !(trial->failures || trial->running)))
            return start(trial, trial->from, trial->to);
    }
    /* Kin come first, as the room for trials may run out. */
    for (int kin = 1; kin >= 0 && inquiry->cross_count < CROSS_TRIALS_MAX; kin--)
        for (size_t i = 1; i < inquiry->count; i++) {
            if (inquiry->parties[i].kin != kin || !wants_partner(inquiry, &tally, i))
                continue;
            size_t partner = choose_partner(inquiry, &tally, i);
            if (partner)
                return start(&inquiry->cross[inquiry->cross_count++], partner, i);
        }
    return NULL;
}

/*
 * A fabric that pauses for a second fails us twice, and then lets the witnesses pass. So we have
 * the last word. A pass takes milliseconds, so no ruling needs to wait until this attempt fails.
 */
static bool wants_last_word(const struct inquiry *inquiry, struct trial *trial)
{
    if (!has_failed(trial) || trial->running || trial->retested ||
        trial->unchecked >= UNCHECKED_MAX)
        return false;
    for (size_t i = 0; i < inquiry->cross_count; i++)
        trial->retested |= inquiry->cross[i].passed;
    return trial->retested || trial->failures == FAILURES_NEEDED;
}

struct trial *inquiry_next(struct inquiry *inquiry)
{
    bool trouble = peer_in_trouble(inquiry);
    for (size_t i = 1; i < inquiry->count; i++)
        if (is_up(inquiry, i) && (trouble || inquiry->parties[i].peer) &&
            (wants_attempt(&inquiry->own[i], !inquiry->parties[i].peer) ||
             wants_last_word(inquiry, &inquiry->own[i])))
            return start(&inquiry->own[i], 0, i);
    return trouble ? next_cross(inquiry) : NULL;
}

bool trial_is_confirming(const struct trial *trial)
{
    if (has_failed(trial))
        return trial->outcome.rung == RUNG_ADDRESS; /* to outlast a third ARP request */
    return trial->failures + trial->running > 1;
}

enum result trial_result(const struct trial *trial)
{
    return trial->passed ? RESULT_PASSED : has_failed(trial) ? RESULT_FAILED : RESULT_UNCHECKED;
}

void inquiry_overdue(struct trial *trial)
{
    trial->overdue = trial->troubled = true;
}

void inquiry_record(struct inquiry *inquiry, struct trial *trial, const struct outcome *outcome)
{
    if (!trial->passed && (outcome->result != RESULT_UNCHECKED || !trial->failures))
        trial->outcome = *outcome;
    trial->running--;
    trial->overdue &= trial->running > 0;
    trial->passed |= outcome->result == RESULT_PASSED;
    trial->failures += outcome->result == RESULT_FAILED;
    trial->unchecked += outcome->result == RESULT_UNCHECKED;
    trial->troubled |= outcome->result == RESULT_FAILED;
    if (trial->from != 0)
        return;
    inquiry->ipoib_alone |= inquiry->infiniband && outcome->rung == RUNG_ADDRESS;
    inquiry->carried |= outcome->rung > RUNG_SMALL || inquiry->ipoib_alone;
}

bool inquiry_is_open(const struct inquiry *inquiry)
{
    for (size_t i = 1; i < inquiry->count; i++)
        if (inquiry->parties[i].peer && inquiry->own[i].running && !inquiry->own[i].passed)
            return true;
    return peer_in_trouble(inquiry);
}

bool inquiry_wants_witnesses(const struct inquiry *inquiry)
{
    size_t reached = 0;
    for (size_t i = 1; i < inquiry->count; i++)
        reached += inquiry->own[i].passed;
    return reached < WITNESSES_NEEDED && peer_in_trouble(inquiry);
}

static bool testifies(const struct inquiry *inquiry, size_t party)
{
    return inquiry->parties[party].vouched && has_failed(&inquiry->own[party]);
}

/*
 * A dead switch looks like a dead cable from behind it. What tells them apart is that it cuts off
 * others too: a neighbour, or any two nodes. One that was drained for it was alone at the time.
 */
static size_t fellow_sufferer(const struct inquiry *inquiry, const struct tally *tally)
{
    size_t count = 0;
    for (size_t i = 1; i < inquiry->count; i++) {
        const struct party *party = &inquiry->parties[i];
        if (!party->drained && tally->of[i].troubles && !tally->of[i].passed &&
            (party->kin || ++count == 2))
            return i;
    }
    return 0;
}

/* One slow neighbour must not hold up a verdict, and a dead switch has more than one. */
static bool kin_unheard(const struct inquiry *inquiry, const struct tally *tally)
{
    size_t count = 0;
    for (size_t i = 1; i < inquiry->count; i++)
        count += inquiry->parties[i].kin && tally->of[i].waiting && !tally->of[i].passed;
    return inquiry->kin_unknown || count > 1;
}

static struct ruling rule_on_self(const struct inquiry *inquiry, const struct tally *tally)
{
    for (size_t i = 0; i < inquiry->cross_count && !tally->reached; i++) {
        const struct trial *trial = &inquiry->cross[i];
        if (!trial->passed || !testifies(inquiry, trial->from) || !testifies(inquiry, trial->to))
            continue;
        if (inquiry->ipoib_alone)
            return (struct ruling){GROUND_IPOIB, {trial->from, trial->to}};
        size_t fellow = fellow_sufferer(inquiry, tally);
        return fellow || kin_unheard(inquiry, tally)
                   ? (struct ruling){GROUND_SHARED, {fellow}}
                   : (struct ruling){GROUND_SELF, {trial->from, trial->to}};
    }
    return (struct ruling){.ground = GROUND_NONE};
}

struct ruling inquiry_rule_on_self(const struct inquiry *inquiry)
{
    struct tally tally;
    take_tally(inquiry, &tally);
    return rule_on_self(inquiry, &tally);
}

/* Where each node has a subnet of its own, being in another subnet says nothing. */
static bool is_routed(const struct inquiry *inquiry)
{
    for (size_t i = 1; i < inquiry->count; i++)
        if (inquiry->own[i].passed && !inquiry->parties[i].one_subnet)
            return true;
    return false;
}

/* We reach somebody, and fail with this party. */
static struct ruling rule_with_witnesses(const struct inquiry *inquiry, const struct tally *tally,
                                         size_t party)
{
    const struct standing *standing = &tally->of[party];
    bool vouched = inquiry->parties[party].vouched;
    if (standing->shared_with)
        return (struct ruling){GROUND_PATH, {standing->shared_with}};
    if (standing->failed_with && !standing->passed && (vouched || is_routed(inquiry)))
        return (struct ruling){GROUND_CUT_OFF, {standing->failed_with}};
    if (!vouched)
        return (struct ruling){.ground = GROUND_FOREIGN};
    if (standing->failed_with)
        return (struct ruling){GROUND_FABRIC, {standing->failed_with, party}};
    return (struct ruling){.ground = GROUND_NO_WITNESS};
}

/* We reach nobody, and there is no case against us. */
static struct ruling rule_in_the_dark(const struct inquiry *inquiry, const struct tally *tally,
                                      size_t party)
{
    if (!inquiry->carried && !tally->any_cross_pass)
        return (struct ruling){.ground = GROUND_NEVER_CARRIED};
    if (!inquiry->parties[party].vouched && inquiry->own[party].outcome.rung <= RUNG_SMALL)
        return (struct ruling){.ground = GROUND_FOREIGN};
    for (size_t i = 0; i < inquiry->cross_count; i++) {
        const struct trial *trial = &inquiry->cross[i];
        if (trial->failures && !trial->passed && inquiry->parties[trial->from].vouched &&
            inquiry->parties[trial->to].vouched)
            return (struct ruling){GROUND_FABRIC, {trial->from, trial->to}};
    }
    return (struct ruling){.ground = GROUND_NO_WITNESS};
}

struct ruling inquiry_rule_on(const struct inquiry *inquiry, size_t party)
{
    static const enum ground by_presence[] = {GROUND_NONE, GROUND_FOREIGN, GROUND_PORT_DOWN};
    const struct trial *own = &inquiry->own[party];
    if (!is_up(inquiry, party))
        return (struct ruling){.ground = by_presence[inquiry->parties[party].presence]};
    if (own->passed)
        return (struct ruling){.ground = GROUND_PASSED};
    struct tally tally;
    take_tally(inquiry, &tally);
    struct ruling on_self = rule_on_self(inquiry, &tally);
    if (on_self.ground)
        return on_self;
    if (!has_failed(own))
        return (struct ruling){.ground = GROUND_UNCHECKED};
    return tally.reached ? rule_with_witnesses(inquiry, &tally, party)
                         : rule_in_the_dark(inquiry, &tally, party);
}

bool ground_isolates_us(enum ground ground)
{
    return ground == GROUND_SELF || ground == GROUND_SHARED || ground == GROUND_IPOIB;
}

enum blame blame_of(enum ground ground)
{
    static const enum blame blames[GROUNDS] = {
        [GROUND_SELF] = BLAME_SELF,       [GROUND_SHARED] = BLAME_FABRIC,
        [GROUND_PORT_DOWN] = BLAME_PEER,  [GROUND_CUT_OFF] = BLAME_PEER,
        [GROUND_FOREIGN] = BLAME_CONFIG,  [GROUND_NEVER_CARRIED] = BLAME_CONFIG,
        [GROUND_FABRIC] = BLAME_FABRIC,   [GROUND_PATH] = BLAME_PATH,
        [GROUND_NO_WITNESS] = BLAME_PATH, [GROUND_IPOIB] = BLAME_FABRIC,
    };
    return blames[ground];
}
