#include "flow/peers.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "flow/directory.h"
#include "flow/fabric.h"
#include "flow/peer_findings.h"
#include "probe/channel.h"
#include "probe/responder.h"
#include "probe/station.h"

#define THREADS_MAX 192
#define HANDOVER_TIME ((msec)100) /* between the survey's end and the run's deadline */
#define RECHECK_PEERS 6

/* The worker has its own copy of this, and shares the survey. */
struct check {
    struct run *run;
    struct survey *survey;
    struct acquaintances known;
    struct directory directory;
    bool seek_peers; /* the worker is to find some */
};

static bool has_rdma(const struct run *run)
{
    DIR *listing = file_list(run->sys, "class/infiniband");
    bool any = listing && file_next_name(listing);
    if (listing)
        closedir(listing);
    return any;
}

static size_t add_option(const char *words[], size_t count, const char *name, const char *value)
{
    if (!value)
        return count;
    words[count] = name;
    words[count + 1] = value;
    return count + 2;
}

/* A new process, since a daemon forked from this one would keep the hook's memory. */
static int start_responder(const struct run *run, struct error *error)
{
    char program[PATH_MAX] = "";
    char *slash =
        readlink("/proc/self/exe", program, sizeof(program) - 1) > 0 ? strrchr(program, '/') : NULL;
    if (!slash)
        return error_set(error, "cannot find this program: %m");
    *slash = '\0';
    const char *words[10] = {slash + 1, "serve", "--detach"};
    size_t count = add_option(words, 3, "--node", run->node);
    count = add_option(words, count, "--config", run->options->config);
    add_option(words, count, "--state-dir", run->options->state_dir);
    char *output = child_run(program, words, clock_now() + clock_left(run->deadline) / 3, error);
    free(output);
    return output ? 0 : -1;
}

void peers_ensure_responder(struct run *run)
{
    struct error error;
    if (!run->live || !run->config.spawn || run->event == EVENT_CHECK || geteuid() != 0 ||
        responder_status(&run->config).current || !has_rdma(run))
        return;
    if (start_responder(run, &error) < 0)
        log_warning("cannot start the responder, so peers cannot check this node: %s", error.text);
}

static int call(void *context, const char *name, msec deadline, struct ip *address,
                struct rails *rails, struct error *error)
{
    struct check *check = context;
    return directory_call(&check->directory, name, deadline, address, rails, error);
}

static void nominate(void *context, const char *node, enum nomination kind, msec deadline,
                     struct roster *roster)
{
    struct check *check = context;
    const struct acquaintances *known = &check->known;
    struct kin kin = {.node = node};
    if (kind == NOMINATE_AT_HAND) {
        roster_add_listed(roster, check->run->config.witnesses, node);
        for (size_t i = 0; i < known->count; i++)
            roster_add(roster, known->items[i].name, ROLE_KNOWN);
    } else {
        kin_offer_list(&kin, check->run->job.nodes);
        for (size_t i = 0; i < known->count; i++)
            kin_offer(&kin, known->items[i].name);
        directory_offer_kin(&check->directory, deadline, &kin);
        roster_add_kin(roster, &kin);
    }
}

static void add_peers(struct survey *survey, const struct roster *roster, size_t most)
{
    for (size_t i = 0; i < roster->count && survey->count <= most; i++)
        survey_add(survey, roster->items[i].name, roster->items[i].roles | ROLE_PEER);
}

static void work(void *argument)
{
    struct check *check = argument;
    const struct run *run = check->run;
    struct survey_terms terms = {
        .config = &run->config,
        .deadline = run->deadline - HANDOVER_TIME,
        .threads = THREADS_MAX,
        .known = &check->known,
        .sys = run->sys,
        .call = call,
        .nominate = nominate,
        .context = check,
    };
    directory_open(&check->directory, run);
    for (int kind = 0; check->seek_peers && kind < NOMINATIONS; kind++) {
        struct roster roster = {0};
        if (kind == NOMINATE_AT_HAND || check->survey->count <= 2)
            nominate(check, run->node, kind, terms.deadline, &roster);
        add_peers(check->survey, &roster, RECHECK_PEERS);
    }
    /* If a call is blocked, the watchdog must find us in it. The survey is shared all the same. */
    if (survey_run(check->survey, &terms))
        survey_await_threads(INT64_MAX);
    watchdog_done();
    if (!survey_await_threads(clock_now() + HANDOVER_TIME))
        _exit(0);
    directory_close(&check->directory);
}

/* Returns whether there is anything to probe with. */
static bool begin(struct check *check, struct run *run)
{
    struct error error;
    struct claim info = {.severity = SEVERITY_INFO, .rule = "unchecked"};
    *check = (struct check){.run = run};
    if (run->config.rules[RULE_PEER_CHECK].action == SEVERITY_OFF)
        return false;
    if (!run->live) {
        findings_add(&run->findings, info, "peers are not probed from a captured /sys");
        return false;
    }
    check->survey = watchdog_share(sizeof(*check->survey));
    if (!check->survey) {
        findings_unchecked(&run->findings, NULL, "peers", "there is no memory left");
        return false;
    }
    survey_add(check->survey, run->node, 0);
    rails_list(run->look, &check->survey->contacts[0].rails);
    if (rails_working(&check->survey->contacts[0].rails) == 0)
        return false;
    bool barred = geteuid() != 0 ? error_set(&error, "only root can call a responder")
                                 : channel_check_ports(&run->config, &error);
    if (barred)
        findings_unchecked(&run->findings, NULL, "peers", error.text);
    acquaintances_load(&run->store, &check->known);
    return !barred;
}

static void list_probes(struct run *run, const struct survey *survey)
{
    json_t *probes = json_array();
    for (size_t peer = 1; peer < survey->count; peer++)
        for (size_t i = 0; i < survey->contacts[0].rails.count; i++) {
            const struct rail *rail = survey_rail(survey, 0, i);
            const struct trial *trial = &survey->inquiries[i].own[peer];
            bool tried = trial->passed || trial->failures || trial->unchecked;
            if (!tried && !(survey->contacts[peer].roles & ROLE_PEER))
                continue;
            json_array_append_new(
                probes, json_pack("{ss ss si ss ss? sf sb}", "peer", survey->contacts[peer].name,
                                  "device", rail->device, "port", rail->port, "result",
                                  result_names[trial_result(trial)], "rung",
                                  tried ? rung_names[trial->outcome.rung] : NULL, "ms",
                                  trial->outcome.microseconds / 1000.0, "witness",
                                  !(survey->contacts[peer].roles & ROLE_PEER)));
        }
    json_object_set_new(run->details, "peers", probes);
}

static void remember(struct check *check)
{
    const struct survey *survey = check->survey;
    struct error error;
    for (size_t i = 0; i < survey->contacts[0].rails.count; i++) {
        const struct rail *rail = survey_rail(survey, 0, i);
        if (survey->inquiries[i].carried)
            acquaintances_note_carried(&check->known, rail);
        for (size_t peer = 1; peer < survey->count; peer++)
            if (survey->inquiries[i].own[peer].passed)
                acquaintances_note_reached(&check->known, survey->contacts[peer].name, rail,
                                           survey_rail(survey, peer, i), clock_wall());
    }
    if (acquaintances_save(&check->run->store, &check->known, &error) < 0)
        log_warning("cannot remember the peers: %s", error.text);
}

/* Returns PORTS_MAX if there is none. */
static size_t place_in_look(const struct look *look, const struct rail *rail)
{
    for (size_t i = 0; i < look->count; i++)
        if (strcmp(look->ports[i].id, rail->id) == 0)
            return i;
    return PORTS_MAX;
}

static void trace_bad_paths(struct run *run, const struct survey *survey)
{
    for (size_t i = 0; i < survey->contacts[0].rails.count; i++) {
        const struct inquiry *inquiry = &survey->inquiries[i];
        const struct rail *rail = survey_rail(survey, 0, i);
        size_t place = place_in_look(run->look, rail);
        if (rail->link_layer != LINK_INFINIBAND || place == PORTS_MAX)
            continue;
        for (size_t peer = 1; peer < inquiry->count; peer++)
            if (inquiry->parties[peer].peer &&
                blame_of(inquiry_rule_on(inquiry, peer).ground) == BLAME_PATH)
                fabric_explain_path(run, &run->look->ports[place], survey->contacts[peer].name,
                                    survey_rail(survey, peer, i)->lid);
    }
}

static void conduct(struct check *check, bool may_stop)
{
    struct run *run = check->run;
    const struct survey *survey = check->survey;
    if (!run_work(run, WORK_PEERS, "peers", work, check) && !survey->contacts[0].answered)
        return;
    survey_doubt_order(check->survey);
    peer_findings(&run->config, survey, may_stop, &run->findings);
    list_probes(run, survey);
    remember(check);
    trace_bad_paths(run, survey);
}

static bool left_marks(const struct survey *survey)
{
    bool marks = false;
    for (size_t i = 0; survey && i < survey->contacts[0].rails.count; i++) {
        marks |= survey->retransmissions[i] > 0;
        for (size_t peer = 1; peer < survey->count; peer++)
            marks |= survey->inquiries[i].own[peer].troubled;
    }
    return marks;
}

/* A rail that none of the nodes which answer could be probed on never caused a drain. */
static bool every_rail_passes(const struct survey *survey)
{
    const struct rails *own = &survey->contacts[0].rails;
    bool any = false, all = true;
    for (size_t i = 0; i < own->count; i++) {
        bool passes = false, needed = own->items[i].state < RAIL_ACTIVE;
        for (size_t peer = 1; peer < survey->count; peer++) {
            const struct inquiry *inquiry = &survey->inquiries[i];
            passes |= inquiry->own[peer].passed && !inquiry->own[peer].failures;
            needed |= own->items[i].state == RAIL_ACTIVE && survey_rail(survey, peer, i) &&
                      inquiry->parties[peer].presence != PRESENCE_FOREIGN;
        }
        any |= passes;
        all &= passes || !needed;
    }
    return any && all;
}

bool peers_check(struct run *run)
{
    struct check check;
    struct roster roster = {0};
    roster_add_plan(&roster, run->job.nodes, run->node, run->job.id ? run->job.id : "",
                    run->config.max_peers, ROLE_PEER);
    if (roster.count == 0)
        return false;
    if (begin(&check, run)) {
        add_peers(check.survey, &roster, PEERS_MAX);
        conduct(&check, run->event != EVENT_EPILOG);
    }
    bool marks = left_marks(check.survey);
    watchdog_unshare(check.survey, sizeof(*check.survey));
    return marks;
}

void peers_recheck(struct run *run, const char *hint)
{
    struct check check;
    if (begin(&check, run)) {
        struct roster roster = {0};
        struct hostlist *hinted = hostlist_parse(hint, NULL);
        roster_add_plan(&roster, hinted, NULL, "", RECHECK_PEERS, ROLE_PEER);
        hostlist_destroy(hinted);
        add_peers(check.survey, &roster, RECHECK_PEERS);
        check.seek_peers = true;
        conduct(&check, false);
        if (every_rail_passes(check.survey))
            findings_pass(&run->findings, CAUSE_PEER);
        else if (check.survey->count == 1)
            findings_unchecked(&run->findings, NULL, "peers", "no other node is known");
    }
    watchdog_unshare(check.survey, sizeof(*check.survey));
}

int peers_ask_rails(const struct run *run, const char *host, struct rails *rails,
                    struct error *error)
{
    struct directory directory;
    struct ip address;
    directory_open(&directory, run);
    int status = directory_call(&directory, host, run->deadline, &address, rails, error);
    int cause = errno;
    directory_close(&directory);
    errno = cause;
    return status;
}

int peers_find_lids(struct run *run, const char *host, uint16_t lids[PORTS_MAX],
                    struct error *error)
{
    struct rails ours = {0}, theirs;
    struct pairing pairs[RAILS_MAX];
    memset(lids, 0, PORTS_MAX * sizeof(lids[0]));
    if (peers_ask_rails(run, host, &theirs, error) < 0)
        return -1;
    /* Our responder knows our subnets and labels, and spares this process the driver calls. */
    if (peers_ask_rails(run, run->node, &ours, NULL) < 0)
        rails_list(run->look, &ours);
    rails_pair(&ours, &theirs, pairs);
    for (size_t i = 0; i < ours.count; i++) {
        size_t place = place_in_look(run->look, &ours.items[i]);
        if (place < PORTS_MAX && pairs[i].rail >= 0)
            lids[place] = theirs.items[pairs[i].rail].lid;
    }
    return 0;
}
