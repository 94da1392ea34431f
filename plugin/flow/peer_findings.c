#include "flow/peer_findings.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"

#define NAMES_SHOWN 3
#define LIST_ROOM 200

struct report {
    const struct config *config;
    const struct survey *survey;
    struct findings *findings;
    bool may_stop;
    int urgency; /* of what findings->avoid holds */
};

/* Peers of which the same is said. */
struct group {
    size_t count;
    size_t first;
    char names[LIST_ROOM];
};

static const char *name_of(const struct report *report, size_t contact)
{
    return report->survey->contacts[contact].name;
}

static void group_add(const struct report *report, struct group *group, size_t contact)
{
    if (group->count == 0)
        group->first = contact;
    if (group->count++ < NAMES_SHOWN)
        TEXT_APPEND(group->names, "%s%.60s", *group->names ? "," : "", name_of(report, contact));
}

static const char *group_names(struct group *group)
{
    if (group->count > NAMES_SHOWN && !strchr(group->names, ' '))
        TEXT_APPEND(group->names, " and %zu more", group->count - NAMES_SHOWN);
    return group->names;
}

static bool is_peer(const struct report *report, size_t contact)
{
    return report->survey->contacts[contact].roles & ROLE_PEER;
}

static struct claim peer_claim(const struct config *config, const struct rail *rail,
                               enum blame blame)
{
    const struct rule *rule = &config->rules[RULE_PEER_CHECK];
    return (struct claim){
        .severity = blame == BLAME_SELF ? rule->action : MIN(rule->action, SEVERITY_WARN),
        .blame = blame,
        .cause = CAUSE_PEER,
        .rule = rule->name,
        .device = rail ? rail->device : NULL,
        .port = rail ? rail->port : 0,
        .advice = rule->advice,
    };
}

static struct claim claim_of(const struct report *report, size_t rail, enum blame blame,
                             size_t peer, const char *advice)
{
    struct claim claim = peer_claim(report->config, survey_rail(report->survey, 0, rail), blame);
    claim.peer = name_of(report, peer);
    if (!*claim.advice)
        claim.advice = advice;
    return claim;
}

static struct claim unchecked_claim(const struct rail *rail, const char *peer, const char *advice)
{
    return (struct claim){
        .severity = SEVERITY_WARN,
        .rule = "unchecked",
        .device = rail ? rail->device : NULL,
        .port = rail ? rail->port : 0,
        .peer = peer,
        .advice = advice,
    };
}

struct symptom {
    const char *fault; /* reads well before " with PEER" */
    const char *cause;
    const char *advice;
};

static struct symptom symptom_of(const struct outcome *outcome)
{
    static const struct symptom by_rung[] = {
        [RUNG_ADDRESS] =
            {"address resolution fails", "check ARP, the VLAN and the switch port",
             "Check the port's IP address, VLAN and ARP filters, and its switch port."},
        [RUNG_CONNECT] = {"cannot connect", "a port is not ACTIVE, check the subnet manager",
                          "Check that a subnet manager runs, and what it logs of the port."},
        [RUNG_SMALL] = {"RDMA gets no answer", "check the cable, switch port and packet filters",
                        "Ping may pass all the same. Check the cable and the switch port, and on "
                        "RoCE any filter of UDP port 4791."},
        [RUNG_WRITE] = {"large transfers fail while small ones pass", "check MTUs",
                        "Compare the MTUs of the hosts and of each switch port between them. If "
                        "they agree, check the cable."},
    };
    if (outcome->wrong_data)
        return (struct symptom){"data arrives corrupted", "check the adapter and memory",
                                "Run the vendor's diagnostics on the adapter and the memory."};
    return by_rung[MIN(outcome->rung, RUNG_WRITE)];
}

/* The order is by name, so that both ends of a pair choose alike. */
static void stop_job(struct report *report, int urgency, const char *first, const char *second)
{
    struct findings *findings = report->findings;
    if (!report->may_stop || report->config->rules[RULE_PEER_CHECK].action != SEVERITY_DRAIN)
        return;
    findings->stop = true;
    if (urgency < report->urgency ||
        (urgency == report->urgency && strverscmp(first, findings->avoid[0]) <= 0))
        return;
    report->urgency = urgency;
    TEXT_COPY(findings->avoid[0], first);
    TEXT_COPY(findings->avoid[1], second);
}

static void act_on(struct report *report, enum ground ground, size_t peer)
{
    const struct config *config = report->config;
    const char *own = name_of(report, 0), *other = name_of(report, peer);
    bool isolated = ground_isolates_us(ground);
    bool ours_first = strverscmp(own, other) > 0;
    if (ground == GROUND_CUT_OFF ||
        (ground == GROUND_PORT_DOWN && config->rules[RULE_PORT_DOWN].action == SEVERITY_DRAIN))
        stop_job(report, 2, other, "");
    if (blame_of(ground) == BLAME_PATH && config->on_path_fault == FAULT_STOP)
        stop_job(report, 1, ours_first ? own : other, ours_first ? other : own);
    if (blame_of(ground) == BLAME_FABRIC && config->on_fabric_fault == FAULT_STOP)
        stop_job(report, isolated ? 3 : 0, isolated ? own : "", "");
}

/* Says why the blame falls where it does. Returns advice, or NULL if the symptom's will do. */
static const char *explain(const struct report *report, struct ruling ruling, const char *peer,
                           char text[LIST_ROOM])
{
    const char *one = name_of(report, ruling.witnesses[0]);
    const char *two = name_of(report, ruling.witnesses[1]);
    switch (ruling.ground) {
    case GROUND_SELF:
        text_format(text, LIST_ROOM, "%s and %s reach each other", one, two);
        return NULL;
    case GROUND_SHARED:
        if (ruling.witnesses[0])
            text_format(text, LIST_ROOM, "the fabric is at fault, as %s is cut off too", one);
        else
            text_copy(text, LIST_ROOM,
                      "there was no time to ask if its neighbours are cut off too");
        return "Check the switch that these nodes share. If they share none, check each cable.";
    case GROUND_IPOIB:
        text_copy(text, LIST_ROOM, "RDMA passes, so IPoIB here or the subnet manager is at fault");
        return "If it lasts while the subnet manager answers, restart this node's IPoIB interface.";
    case GROUND_CUT_OFF:
        text_format(text, LIST_ROOM, "%s is at fault, as it fails with %s too", peer, one);
        return "That node drains itself when it runs the check. Its reason says more.";
    case GROUND_FABRIC:
        text_format(text, LIST_ROOM, "the fabric is at fault, as %s fails with %s too", one, two);
        return NULL;
    case GROUND_PATH:
        text_format(text, LIST_ROOM, "the path %s-%s is at fault, as %s reaches both",
                    name_of(report, 0), peer, one);
        return "Check the switches and links between the two nodes.";
    case GROUND_NO_WITNESS:
        text_format(text, LIST_ROOM, "no witness can tell whether %s or %s is at fault",
                    name_of(report, 0), peer);
        return "Run 'railcheck probe' on these two and a third node, or set 'witnesses'.";
    default:
        text_copy(text, LIST_ROOM,
                  ruling.ground == GROUND_FOREIGN ? "the ends may be on different fabrics"
                                                  : "this rail has never carried a probe");
        return "If these ports are not meant to talk, set 'rails' or 'ignore_ports'.";
    }
}

static void report_failure(struct report *report, size_t rail, struct ruling ruling,
                           struct group *group)
{
    const struct trial *trial = &report->survey->inquiries[rail].own[group->first];
    struct symptom symptom = symptom_of(&trial->outcome);
    char why[LIST_ROOM];
    const char *advice = explain(report, ruling, name_of(report, group->first), why);
    findings_add(report->findings,
                 claim_of(report, rail, blame_of(ruling.ground), group->first,
                          advice ? advice : symptom.advice),
                 "%s (%s rung) with %s; %s: %s", symptom.fault, rung_names[trial->outcome.rung],
                 group_names(group), why, symptom.cause);
}

static void report_group(struct report *report, size_t rail, struct ruling ruling,
                         struct group *group)
{
    const struct trial *trial = &report->survey->inquiries[rail].own[group->first];
    const char *why = *trial->outcome.why ? trial->outcome.why : "no result in time";
    const char *peer = name_of(report, group->first);
    if (ruling.ground == GROUND_UNCHECKED)
        findings_add(report->findings,
                     unchecked_claim(survey_rail(report->survey, 0, rail), peer,
                                     "This is no fault. If it lasts, run 'railcheck probe'."),
                     "probe of %s unchecked: %s%s", group_names(group), why,
                     trial->failures ? ", once, with no second result" : "");
    else if (ruling.ground == GROUND_PORT_DOWN)
        findings_add(report->findings,
                     claim_of(report, rail, BLAME_PEER, group->first, "Check that port's cable."),
                     "cannot reach %s, whose port %s/%d is down", group_names(group),
                     survey_rail(report->survey, group->first, rail)->device,
                     survey_rail(report->survey, group->first, rail)->port);
    else if (ruling.ground == GROUND_FOREIGN && !trial->failures)
        findings_add(report->findings,
                     claim_of(report, rail, BLAME_CONFIG, group->first,
                              "Keep jobs within one fabric, or set 'rails'."),
                     "cannot probe %s: %s", group_names(group), why);
    else
        report_failure(report, rail, ruling, group);
}

static bool names_one_peer(enum ground ground)
{
    return ground == GROUND_CUT_OFF || blame_of(ground) == BLAME_PATH;
}

/* A case against this node lists the witnesses too, as a peer may have had one failure only. */
static bool belongs(const struct report *report, size_t rail, size_t party, enum ground ground)
{
    if (ground_isolates_us(ground))
        return report->survey->inquiries[rail].own[party].failures > 0;
    return is_peer(report, party);
}

static void report_rulings(struct report *report, size_t rail)
{
    const struct inquiry *inquiry = &report->survey->inquiries[rail];
    struct group groups[GROUNDS] = {0};
    struct ruling rulings[GROUNDS] = {0};
    for (size_t party = 1; party < inquiry->count; party++) {
        struct ruling ruling = inquiry_rule_on(inquiry, party);
        struct group *group = &groups[ruling.ground], alone = {0};
        if (ruling.ground <= GROUND_PASSED || !belongs(report, rail, party, ruling.ground))
            continue;
        act_on(report, ruling.ground, party);
        if (!group->count)
            rulings[ruling.ground] = ruling;
        group_add(report, group, party);
        if (names_one_peer(ruling.ground) && group->count <= NAMES_SHOWN) {
            group_add(report, &alone, party);
            report_group(report, rail, ruling, &alone);
        }
    }
    for (enum ground ground = 0; ground < GROUNDS; ground++)
        if (groups[ground].count && !names_one_peer(ground))
            report_group(report, rail, rulings[ground], &groups[ground]);
}

/* Retransmissions are the port's, so they say nothing new where a probe has failed for good. */
static void report_loss(struct report *report, size_t rail)
{
    const char *advice = "If it goes on, check this rail's cables and flow control with "
                         "'railcheck probe --for'.";
    const struct inquiry *inquiry = &report->survey->inquiries[rail];
    struct group retried = {0}, probed = {0};
    bool failed = false;
    for (size_t party = 1; party < inquiry->count; party++) {
        const struct trial *trial = &inquiry->own[party];
        failed |= trial_result(trial) == RESULT_FAILED;
        if (is_peer(report, party) && inquiry->parties[party].presence == PRESENCE_UP)
            group_add(report, &probed, party);
        if (is_peer(report, party) && trial->passed && trial->failures)
            group_add(report, &retried, party);
    }
    uint64_t count = report->survey->retransmissions[rail];
    if (retried.count)
        findings_add(report->findings, claim_of(report, rail, BLAME_UNKNOWN, retried.first, advice),
                     "loses packets: the probe of %s failed, and passed on another path or try",
                     group_names(&retried));
    else if (count && probed.count && !failed)
        findings_add(report->findings, claim_of(report, rail, BLAME_UNKNOWN, probed.first, advice),
                     "loses packets: %" PRIu64 " retransmission%s while probing %s", count,
                     count == 1 ? "" : "s", group_names(&probed));
}

static void report_far_ends(struct report *report, size_t rail)
{
    const struct survey *survey = report->survey;
    const struct rail *near = survey_rail(survey, 0, rail);
    struct group other_mtu = {0}, unread = {0};
    for (size_t party = 1; party < survey->count; party++) {
        const struct rail *far = is_peer(report, party) ? survey_rail(survey, party, rail) : NULL;
        if (far && far->state == RAIL_UNKNOWN)
            group_add(report, &unread, party);
        if (far && far->state == RAIL_ACTIVE && near->state == RAIL_ACTIVE &&
            far->mtu != near->mtu && survey->inquiries[rail].parties[party].presence == PRESENCE_UP)
            group_add(report, &other_mtu, party);
    }
    if (unread.count)
        findings_add(report->findings,
                     unchecked_claim(near, name_of(report, unread.first),
                                     "This is no fault here. Run 'railcheck doctor' on that node."),
                     "probe of %s unchecked: at the peer: %s", group_names(&unread),
                     survey_rail(survey, unread.first, rail)->why);
    if (other_mtu.count)
        findings_add(report->findings,
                     claim_of(report, rail, BLAME_CONFIG, other_mtu.first,
                              "Give every port of a rail the same MTU."),
                     "MTUs differ: the RDMA MTU is %d here and %d on %s", near->mtu,
                     survey_rail(survey, other_mtu.first, rail)->mtu, group_names(&other_mtu));
}

static bool has_ip_address(const struct rail *rail)
{
    return rail->address_count && !ip_is_link_local(&rail->addresses[0].subnet.ip);
}

/* Link-local GIDs still carry a probe, but not the jobs that expect an address. */
static void report_lost_address(struct report *report, size_t rail)
{
    const struct rail *near = survey_rail(report->survey, 0, rail);
    struct group addressed = {0};
    for (size_t party = 1; party < report->survey->count; party++) {
        const struct rail *far = survey_rail(report->survey, party, rail);
        if (far && is_peer(report, party) && has_ip_address(far))
            group_add(report, &addressed, party);
    }
    if (near->link_layer == LINK_ETHERNET && !has_ip_address(near) && addressed.count)
        findings_add(report->findings,
                     claim_of(report, rail, BLAME_CONFIG, addressed.first,
                              "Check the interface's configuration, or its DHCP lease."),
                     "has no IP address, unlike its rail on %s", group_names(&addressed));
}

static void report_rail(struct report *report, size_t index)
{
    const struct rail *rail = survey_rail(report->survey, 0, index);
    struct claim claim = unchecked_claim(rail, NULL, NULL);
    if (rail->state == RAIL_UNSUPPORTED) {
        claim.severity = SEVERITY_INFO;
        findings_add(report->findings, claim, "has no peer check: it is not InfiniBand or RoCE");
    } else if (rail->state == RAIL_UNKNOWN) {
        claim.advice = "This is no fault. If it lasts, run 'railcheck doctor'.";
        findings_add(report->findings, claim, "peers unchecked: %s", rail->why);
    } else if (rail->state != RAIL_DOWN) {
        report_rulings(report, index);
        report_loss(report, index);
        report_far_ends(report, index);
        report_lost_address(report, index);
    }
}

static void report_silent(struct report *report)
{
    const struct survey *survey = report->survey;
    struct group silent = {0};
    for (size_t i = 1; i < survey->count; i++)
        if (is_peer(report, i) && !survey->contacts[i].answered)
            group_add(report, &silent, i);
    if (silent.count)
        findings_add(report->findings,
                     unchecked_claim(NULL, name_of(report, silent.first),
                                     "This is no fault. Run 'railcheck doctor' on that node."),
                     "peer%s %s unchecked: %s", silent.count > 1 ? "s" : "", group_names(&silent),
                     survey->contacts[silent.first].why.text);
}

/* A diskless node does not know that it had more. */
static void report_rail_count(struct report *report)
{
    const struct survey *survey = report->survey;
    size_t own = rails_working(&survey->contacts[0].rails), fewest = RAILS_MAX;
    struct group richer = {0}, bare = {0};
    for (size_t i = 1; i < survey->count; i++) {
        if (!is_peer(report, i) || !survey->contacts[i].answered)
            continue;
        group_add(report, survey->contacts[i].rails.count ? &richer : &bare, i);
        if (survey->contacts[i].rails.count)
            fewest = MIN(fewest, rails_working(&survey->contacts[i].rails));
    }
    struct claim claim = peer_claim(report->config, NULL, BLAME_CONFIG);
    claim.advice = "If a port is missing, check its adapter and cable, and set 'min_ports'.";
    if (richer.count && own < fewest && own == survey->contacts[0].rails.count)
        findings_add(report->findings, claim, "this node has %zu working rail%s, and %s %s %zu",
                     own, own == 1 ? "" : "s", group_names(&richer),
                     richer.count > 1 ? "have" : "has", fewest);
    claim.peer = name_of(report, bare.first);
    if (bare.count)
        findings_add(report->findings, claim, "cannot probe %s: no RDMA port is in use there",
                     group_names(&bare));
}

void peer_findings(const struct config *config, const struct survey *survey, bool may_stop,
                   struct findings *findings)
{
    struct report report = {config, survey, findings, may_stop, 0};
    const struct contact *self = &survey->contacts[0];
    if (!self->answered) {
        findings_unchecked(findings, NULL, "peers", self->why.text);
        return;
    }
    for (size_t rail = 0; rail < self->rails.count; rail++)
        report_rail(&report, rail);
    report_silent(&report);
    report_rail_count(&report);
}
