/* doctor's checks of the responder, and of the way to other nodes' responders. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/doctor.h"
#include "flow/peers.h"
#include "probe/channel.h"
#include "probe/responder.h"
#include "store/acquaintances.h"

#define NAMED_MAX 16
#define GUESSES 3
#define UNIT "railcheck-responder"

static bool can_check(const struct run *run)
{
    return run->live && geteuid() == 0;
}

static const char *way_to_start(const struct doctor *doctor, const struct responder_status *status)
{
    if (status->pid && !status->detached)
        return "systemctl restart " UNIT;
    if (!doctor->run->config.spawn)
        return status->pid ? "railcheck serve --stop && systemctl enable --now " UNIT
                           : "systemctl enable --now " UNIT;
    return status->pid || doctor->hooked
               ? "railcheck serve --detach"
               : "set up the scheduler, which starts it; or run 'railcheck serve --detach'";
}

static void check_process(struct doctor *doctor)
{
    const struct config *config = &doctor->run->config;
    struct responder_status status = responder_status(config);
    if (status.current) {
        doctor_say(doctor, GRADE_OK, "responder", "pid %d, on port %d", (int)status.pid,
                   (int)config->port);
        return;
    }
    /* With spawn, the next prolog replaces one that is outdated. */
    if (status.pid)
        doctor_say(doctor, config->spawn ? GRADE_WARN : GRADE_FAIL, "responder",
                   "pid %d has an earlier program or other settings", (int)status.pid);
    else
        doctor_say(doctor, GRADE_FAIL, "responder", "none runs, so no peer can check this node");
    doctor_fix(doctor, "%s", way_to_start(doctor, &status));
}

void doctor_check_responder(struct doctor *doctor)
{
    const struct run *run = doctor->run;
    struct error error;
    if (!can_check(run)) {
        doctor_say(doctor, GRADE_SKIP, "responder", "it needs root, and the live node");
    } else if (channel_check_ports(&run->config, &error) < 0) {
        doctor_say(doctor, GRADE_FAIL, "responder", "%s", error.text);
        doctor_fix(doctor, "sysctl net.ipv4.ip_unprivileged_port_start=%d, or set auth = munge",
                   RESERVED_PORTS);
    } else {
        check_process(doctor);
    }
}

static void advise(struct doctor *doctor, const char *host, int cause)
{
    int port = (int)doctor->run->config.port;
    if (cause == ENOENT)
        doctor_fix(doctor, "add %s to DNS or /etc/hosts, or set peer_name", host);
    else if (cause == ECONNREFUSED)
        doctor_fix(doctor, "on %s: railcheck serve --detach; if one runs, open TCP port %d there",
                   host, port);
    else if (cause == EPROTO || cause == ECONNRESET)
        doctor_fix(doctor, "give %s and this node the same release, 'auth' and 'allow'", host);
    else
        doctor_fix(doctor,
                   "if %s is up, open the port there: firewall-cmd --permanent --add-port=%d/tcp "
                   "&& firewall-cmd --reload",
                   host, port);
}

/* Returns whether the host is another node than this one, and has answered. */
static bool check_peer(struct doctor *doctor, const char *host)
{
    struct run *run = doctor->run;
    struct error error = {"no memory"};
    struct rails *rails = calloc(1, sizeof(*rails));
    run->deadline = run->scheduler.deadline = clock_now() + run->config.timeout * 3 / 5;
    bool answered = rails && peers_ask_rails(run, host, rails, &error) == 0;
    int cause = errno;
    bool other = answered && strcmp(rails->node, run->node) != 0;
    if (!answered) {
        doctor_say(doctor, GRADE_FAIL, "peer", "%s: %s", host, error.text);
        advise(doctor, host, cause);
    } else if (other || run->options->nodes) {
        doctor_say(doctor, GRADE_OK, "peer", "%s answers, and has %d rail%s", host, rails->count,
                   rails->count == 1 ? "" : "s");
    }
    free(rails);
    return other;
}

/* Those that follow this one, so that a whole cluster's doctors spread out. */
static void add_neighbours(struct run *run, char *names, size_t size)
{
    const struct scheduler_ops *ops = run->scheduler.ops;
    run->scheduler.deadline = clock_now() + DOCTOR_PATIENCE;
    json_t *nodes = ops && ops->addresses ? ops->addresses(&run->scheduler, NULL) : NULL;
    void *place = json_object_iter_at(nodes, run->node);
    for (size_t i = 0; i < json_object_size(nodes) && i < GUESSES; i++) {
        place = place ? json_object_iter_next(nodes, place) : NULL;
        place = place ? place : json_object_iter(nodes);
        text_append(names, size, "%s ", json_object_iter_key(place));
    }
    json_decref(nodes);
}

static struct hostlist *guess_peers(struct run *run)
{
    struct acquaintances known;
    char names[LIST_SIZE + ACQUAINTANCES_MAX * HOST_SIZE] = "";
    acquaintances_load(&run->store, &known);
    for (size_t i = 0; i < known.count; i++)
        TEXT_APPEND(names, "%s ", known.items[i].name);
    TEXT_APPEND(names, "%s", run->config.witnesses);
    if (!*names)
        add_neighbours(run, names, sizeof(names));
    return hostlist_parse(names, NULL);
}

/* A node that we chose may be switched off, so one that answers excuses those before it. */
static void check_guesses(struct doctor *doctor)
{
    struct hostlist *guesses = guess_peers(doctor->run);
    size_t before = json_array_size(doctor->checks);
    enum grade worst = doctor->worst;
    bool answered = false;
    for (size_t i = 0; !answered && i < hostlist_count(guesses) && i < GUESSES; i++) {
        char host[HOST_SIZE];
        answered = strcmp(hostlist_name(guesses, i, host), doctor->run->node) != 0 &&
                   check_peer(doctor, host);
    }
    hostlist_destroy(guesses);
    for (size_t i = before; answered && i + 1 < json_array_size(doctor->checks); i++) {
        json_object_set_new(json_array_get(doctor->checks, i), "status", json_string("warn"));
        doctor->worst = worst > GRADE_WARN ? worst : GRADE_WARN;
    }
    if (json_array_size(doctor->checks) > before)
        return;
    doctor_say(doctor, GRADE_WARN, "peer", "no other node is known, so no firewall was tested");
    doctor_fix(doctor, "railcheck doctor --nodes OTHER_NODE");
}

void doctor_check_peers(struct doctor *doctor)
{
    const struct hostlist *named = doctor->run->job.nodes;
    char host[HOST_SIZE];
    if (!can_check(doctor->run))
        return;
    if (hostlist_count(named) == 0)
        check_guesses(doctor);
    for (size_t i = 0; i < hostlist_count(named) && i < NAMED_MAX; i++)
        check_peer(doctor, hostlist_name(named, i, host));
    if (hostlist_count(named) > NAMED_MAX) {
        doctor_say(doctor, GRADE_WARN, "peer", "only the first %d nodes were asked", NAMED_MAX);
        doctor_fix(doctor, "'railcheck probe' tests a whole list");
    }
}
