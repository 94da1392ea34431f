#include "probe/survey.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "probe/client.h"
#include "probe/station.h"

#define REPORT_TIME ((msec)60) /* between the tasks' deadline and the survey's */
#define LAST_CALL ((msec)150)  /* before it, no attempt starts */
#define KIN_TIME ((msec)500)   /* to call them, and see one attempt fail */
#define RETRY_PAUSE ((msec)100)

/* The threads of a survey. The gate guards the survey too, and the last user frees the crew. */
struct crew {
    struct gate gate;
    size_t users;
    struct survey *survey; /* NULL once it is over */
    struct survey_terms terms;
    size_t called;  /* contacts */
    size_t seated;  /* tasks whose result is still to come */
    size_t driving; /* those of them that make driver calls */
    bool nominated;
    bool paired[PARTIES_MAX];
    uint64_t retransmitted_before[RAILS_MAX];
};

struct task {
    struct crew *crew;
    void (*work)(struct task *task);
    bool drives;
    msec deadline;
    size_t index; /* of a contact, a rail or a nomination */
    char name[HOST_SIZE];
    struct trial *trial;
    msec pause;
    struct ip from; /* the responder that probes, or none */
    struct attempt attempt;
};

static atomic_int threads_running;

static void leave_crew(struct crew *crew)
{
    bool last = --crew->users == 0;
    gate_leave(&crew->gate);
    if (last)
        free(crew);
}

static void *run_task(void *argument)
{
    struct task *task = argument;
    struct crew *crew = task->crew;
    task->work(task);
    free(task);
    gate_enter(&crew->gate);
    leave_crew(crew);
    threads_running--;
    return NULL;
}

/* Under the gate. */
static int start_task(struct crew *crew, const struct task *model)
{
    struct task *task = malloc(sizeof(*task));
    if (!task)
        return -1;
    *task = *model;
    task->crew = crew;
    threads_running++;
    if (thread_start(run_task, task) < 0) {
        threads_running--;
        free(task);
        return -1;
    }
    crew->users++;
    crew->seated++;
    crew->driving += model->drives;
    return 0;
}

/* Each task hands its result in once, and then calls gate_leave_changed(). */
static struct survey *hand_in(const struct task *task)
{
    gate_enter(&task->crew->gate);
    task->crew->seated--;
    task->crew->driving -= task->drives;
    return task->crew->survey;
}

void survey_add(struct survey *survey, const char *name, unsigned roles)
{
    size_t place = 0;
    while (place < survey->count && strcmp(survey->contacts[place].name, name) != 0)
        place++;
    if (place == PARTIES_MAX)
        return;
    if (place == survey->count) {
        TEXT_COPY(survey->contacts[place].name, name);
        error_set(&survey->contacts[survey->count++].why, "no answer in time");
    }
    survey->contacts[place].roles |= roles;
}

const struct rail *survey_rail(const struct survey *survey, size_t contact, size_t rail)
{
    const struct contact *node = &survey->contacts[contact];
    if (contact == 0 || !node->answered || !survey->contacts[0].answered)
        return contact == 0 ? &node->rails.items[rail] : NULL;
    return node->pairs[rail].rail < 0 ? NULL : &node->rails.items[node->pairs[rail].rail];
}

static void call_contact(struct task *task)
{
    const struct survey_terms *terms = &task->crew->terms;
    struct rails *rails = malloc(sizeof(*rails));
    struct ip address = {0};
    struct error why;
    int status =
        rails ? terms->call(terms->context, task->name, task->deadline, &address, rails, &why)
              : error_set(&why, "%m");
    struct survey *survey = hand_in(task);
    struct contact *contact = survey ? &survey->contacts[task->index] : NULL;
    if (contact && rails && status == 0) {
        memcpy(&contact->rails, rails, rails_size(rails));
        contact->address = address;
        contact->answered = true;
    } else if (contact) {
        contact->why = why;
    }
    if (contact)
        contact->settled = true;
    gate_leave_changed(&task->crew->gate);
    free(rails);
}

static void call_new_contacts(struct crew *crew)
{
    struct survey *survey = crew->survey;
    for (; crew->called < survey->count; crew->called++) {
        struct contact *contact = &survey->contacts[crew->called];
        struct task task = {.work = call_contact, .index = crew->called};
        task.deadline = crew->terms.deadline;
        if (crew->called > 0 && !(contact->roles & ROLE_PEER))
            task.deadline = MIN(task.deadline, clock_now() + crew->terms.config->timeout / 3);
        TEXT_COPY(task.name, contact->name);
        if (start_task(crew, &task) < 0) {
            error_set(&contact->why, "cannot start a thread: %m");
            contact->settled = true;
        }
    }
}

static void expect_kin(struct survey *survey, bool expected)
{
    for (size_t rail = 0; rail < survey->contacts[0].rails.count; rail++)
        survey->inquiries[rail].kin_unknown = expected;
}

static void nominate(struct task *task)
{
    const struct survey_terms *terms = &task->crew->terms;
    struct roster *roster = calloc(1, sizeof(*roster));
    if (roster)
        terms->nominate(terms->context, task->name, task->index, terms->deadline, roster);
    struct survey *survey = hand_in(task);
    if (survey && roster && task->index == NOMINATE_KIN && clock_left(terms->deadline) > KIN_TIME)
        expect_kin(survey, false);
    for (size_t i = 0; survey && roster && i < roster->count; i++)
        survey_add(survey, roster->items[i].name, roster->items[i].roles);
    gate_leave_changed(&task->crew->gate);
    free(roster);
}

static void call_witnesses(struct crew *crew)
{
    struct task task = {.work = nominate};
    TEXT_COPY(task.name, crew->survey->contacts[0].name);
    for (task.index = 0; task.index < NOMINATIONS; task.index++)
        start_task(crew, &task);
    crew->nominated = true;
    expect_kin(crew->survey, true);
}

static bool can_probe(const struct rail *rail)
{
    return rail->state == RAIL_ACTIVE || rail->state == RAIL_WAITING;
}

static void seat_party(struct crew *crew, size_t place, size_t rail)
{
    struct survey *survey = crew->survey;
    const struct contact *contact = &survey->contacts[place];
    const struct rail *near = survey_rail(survey, 0, rail), *far = survey_rail(survey, place, rail);
    struct inquiry *inquiry = &survey->inquiries[rail];
    struct party *party = &inquiry->parties[place];
    inquiry->count = MAX(inquiry->count, place + 1);
    inquiry->infiniband = near->link_layer == LINK_INFINIBAND;
    if (!far || !can_probe(near) || !(can_probe(far) || far->state == RAIL_DOWN))
        return;
    struct route route;
    const char *obstacle = can_probe(far) ? route_choose(near, far, &route) : NULL;
    if (obstacle)
        outcome_set(&inquiry->own[place].outcome, RESULT_UNCHECKED, "%s", obstacle);
    party->presence = obstacle ? PRESENCE_FOREIGN : can_probe(far) ? PRESENCE_UP : PRESENCE_DOWN;
    party->one_subnet = contact->pairs[rail].one_subnet;
    party->drained = contact->rails.drained;
    party->vouched =
        party->one_subnet ||
        (crew->terms.known && acquaintances_reached(crew->terms.known, contact->name, near, far));
}

/* A second name for a machine would be a witness that agrees with itself. */
static void drop_if_double(struct crew *crew, size_t place)
{
    struct contact *contact = &crew->survey->contacts[place];
    for (size_t i = 0; i < crew->survey->count && contact->rails.host; i++) {
        const struct contact *other = &crew->survey->contacts[i];
        if ((i == 0 || crew->paired[i]) && other->rails.host == contact->rails.host) {
            error_set(&contact->why, "its address is that of %s", other->name);
            contact->answered = false;
        }
    }
}

static void seat_parties(struct crew *crew)
{
    struct survey *survey = crew->survey;
    const struct rails *own = &survey->contacts[0].rails;
    for (size_t i = 1; i < survey->count; i++) {
        struct contact *contact = &survey->contacts[i];
        if (contact->answered && !crew->paired[i])
            drop_if_double(crew, i);
        if (!contact->answered)
            continue;
        if (!crew->paired[i])
            rails_pair(own, &contact->rails, contact->pairs);
        for (size_t rail = 0; rail < own->count; rail++) {
            struct party *party = &survey->inquiries[rail].parties[i];
            if (!crew->paired[i])
                seat_party(crew, i, rail);
            party->peer = contact->roles & ROLE_PEER;
            party->kin = contact->roles & ROLE_KIN;
            party->vouched |= (contact->roles & ROLE_LISTED) != 0;
        }
        crew->paired[i] = true;
    }
}

static void hear_overdue(void *context)
{
    struct task *task = context;
    gate_enter(&task->crew->gate);
    if (task->crew->survey)
        inquiry_overdue(task->trial);
    gate_leave_changed(&task->crew->gate);
}

static void hear_outcome(void *context, const struct outcome *outcome)
{
    struct task *task = context;
    struct survey *survey = hand_in(task);
    if (survey)
        inquiry_record(&survey->inquiries[task->index], task->trial, outcome);
    gate_leave_changed(&task->crew->gate);
}

static void attempt(struct task *task)
{
    const struct survey_terms *terms = &task->crew->terms;
    struct listener listener = {hear_overdue, hear_outcome, task};
    clock_sleep(task->pause, terms->deadline);
    task->attempt.budget = (uint32_t)clock_left(terms->deadline);
    if (task->drives)
        client_attempt(terms->config, &task->attempt, &listener);
    else
        client_relay(terms->config, &task->from, &task->attempt, &listener);
}

static void start_attempt(struct crew *crew, size_t rail, struct trial *trial)
{
    struct survey *survey = crew->survey;
    struct task task = {
        .work = attempt,
        .drives = trial->from == 0 && crew->terms.known,
        .index = rail,
        .trial = trial,
        .pause = trial->unchecked ? RETRY_PAUSE : 0,
        .from = survey->contacts[trial->from].address,
        .attempt.responder = survey->contacts[trial->to].address,
        .attempt.patient = trial_is_confirming(trial),
        .attempt.load = trial->from == 0 ? (uint32_t)crew->terms.load : 0,
    };
    struct route *route = &task.attempt.route;
    const char *obstacle = route_choose(survey_rail(survey, trial->from, rail),
                                        survey_rail(survey, trial->to, rail), route);
    route->traffic_class = (uint8_t)crew->terms.config->traffic_class;
    route->service_level = (uint8_t)crew->terms.config->service_level;
    route->flow_label = (uint32_t)scramble(); /* each attempt may take another ECMP path */
    if (obstacle || start_task(crew, &task) < 0) {
        struct outcome outcome = {.rung = RUNG_CONNECT};
        outcome_set(&outcome, RESULT_UNCHECKED, "%s",
                    obstacle ? obstacle : "cannot start a thread");
        inquiry_record(&survey->inquiries[rail], trial, &outcome);
    }
}

/* One attempt for each rail in turn, so that a rail in trouble does not take every thread. */
static void start_attempts(struct crew *crew)
{
    struct survey *survey = crew->survey;
    for (bool any = clock_left(crew->terms.deadline) > LAST_CALL; any;) {
        any = false;
        for (size_t rail = 0; rail < survey->contacts[0].rails.count; rail++) {
            struct inquiry *inquiry = &survey->inquiries[rail];
            struct trial *trial = crew->seated < crew->terms.threads ? inquiry_next(inquiry) : NULL;
            if (trial)
                start_attempt(crew, rail, trial);
            any |= trial != NULL;
        }
    }
}

/* Starts what is wanted now. Returns whether there is anything to wait for. */
static bool advance(struct crew *crew)
{
    struct survey *survey = crew->survey;
    const struct contact *self = &survey->contacts[0];
    call_new_contacts(crew);
    if (!self->answered)
        return !self->settled;
    seat_parties(crew);
    start_attempts(crew);
    bool open = false;
    for (size_t rail = 0; rail < self->rails.count; rail++) {
        if (!crew->nominated && inquiry_wants_witnesses(&survey->inquiries[rail]))
            call_witnesses(crew);
        open |= inquiry_is_open(&survey->inquiries[rail]);
    }
    for (size_t i = 1; i < survey->count; i++)
        open |= survey->contacts[i].roles & ROLE_PEER && !survey->contacts[i].settled;
    return open && crew->seated > 0;
}

/* Outside the gate: only this thread writes contact 0, and the peers are being called meanwhile. */
static void open_own_rails(struct crew *crew)
{
    struct survey *survey = crew->survey;
    struct contact *self = &survey->contacts[0];
    msec patience = clock_now() + clock_left(crew->terms.deadline) / 2;
    station_describe(&self->rails, crew->terms.config->rails, patience);
    for (size_t i = 0; i < self->rails.count; i++) {
        const struct rail *rail = &self->rails.items[i];
        survey->inquiries[i].carried = acquaintances_carried(crew->terms.known, rail);
        if (can_probe(rail))
            crew->retransmitted_before[i] = station_retransmissions(crew->terms.sys, rail);
    }
    self->settled = self->answered = true;
}

static void count_retransmissions(struct survey *survey, int sys, const uint64_t before[])
{
    const struct rails *own = &survey->contacts[0].rails;
    for (size_t i = 0; i < own->count; i++) {
        uint64_t now = can_probe(&own->items[i]) ? station_retransmissions(sys, &own->items[i]) : 0;
        survey->retransmissions[i] = now - MIN(now, before[i]);
    }
}

void survey_doubt_order(struct survey *survey)
{
    const struct rails *own = &survey->contacts[0].rails;
    for (size_t i = 0; i < own->count; i++) {
        struct inquiry *inquiry = &survey->inquiries[i];
        bool swapped = false;
        for (size_t j = 0; j < own->count && !inquiry->carried; j++)
            swapped |= j != i && !survey->inquiries[j].carried &&
                       rails_look_alike(&own->items[i], &own->items[j]);
        for (size_t party = 1; swapped && party < inquiry->count; party++)
            inquiry->parties[party].vouched = false;
    }
}

bool survey_run(struct survey *survey, const struct survey_terms *terms)
{
    struct crew *crew = malloc(sizeof(*crew));
    if (!crew) {
        error_set(&survey->contacts[0].why, "%m");
        return false;
    }
    *crew = (struct crew){.users = 1, .survey = survey, .terms = *terms, .called = !!terms->known};
    crew->terms.deadline -= REPORT_TIME;
    for (size_t i = 0; !terms->known && i < RAILS_MAX; i++)
        survey->inquiries[i].carried = true; /* only the node itself would know better */
    gate_init(&crew->gate);
    gate_enter(&crew->gate);
    call_new_contacts(crew);
    gate_leave(&crew->gate);
    if (terms->known)
        open_own_rails(crew);

    gate_enter(&crew->gate);
    while (advance(crew) && gate_wait(&crew->gate, terms->deadline))
        continue;
    crew->survey = NULL;
    bool blocked = station_held_up() || (crew->driving > 0 && clock_left(terms->deadline) == 0);
    if (terms->known)
        count_retransmissions(survey, terms->sys, crew->retransmitted_before);
    leave_crew(crew);
    return blocked;
}

bool survey_await_threads(msec deadline)
{
    while ((threads_running > 0 || station_held_up()) && clock_left(deadline) > 0)
        clock_sleep(5, deadline);
    return threads_running == 0 && !station_held_up();
}
