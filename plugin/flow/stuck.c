/*
 * stuck_check() surveys the contexts in a worker, again and again while something is dying, then
 * counts what the suspects hold and judges. Each step of a survey runs only if the one before it
 * left a question open: one query, the creators, the holders found earlier, a walk of /proc.
 */
#include "flow/stuck.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "judge/stuck.h"
#include "store/tracks.h"

#define WHAT "RDMA resources"
#define FIRST_PAUSE ((msec)25)

/* Shared with the workers. */
struct search {
    const struct run *run;
    struct scene scene;
    int failure; /* an errno, or 0 */
    struct error error;
    bool have_nodes;
    struct inventory inventory;
};

static bool any_held(const struct inventory *inventory, enum hold hold)
{
    for (size_t i = 0; i < inventory->contexts.count; i++)
        if (inventory->holdings[i].track.hold == hold)
            return true;
    return false;
}

static int find_nodes(struct search *search)
{
    if (!search->have_nodes &&
        resources_find_nodes(search->run->sys, &search->inventory.adapters, &search->error) < 0)
        return -1;
    search->have_nodes = true;
    return 0;
}

static int read_descriptors(struct search *search, struct process *process)
{
    if (find_nodes(search) < 0)
        return -1;
    return process_read_descriptors(process, &search->inventory.adapters, &search->error);
}

static int list_processes(struct search *search, struct processes *processes)
{
    if (find_nodes(search) < 0)
        return -1;
    return process_list(&search->inventory.adapters, processes, &search->error);
}

/* A creator may have handed its context on, so it is called a leftover only on sight. */
static int try_creator(struct search *search, size_t place)
{
    const struct context *context = &search->inventory.contexts.items[place];
    struct holding *holding = &search->inventory.holdings[place];
    struct process creator = {0};
    if (context->creator && process_read(context->creator, &creator, &search->error) < 0)
        return -1;
    holding_assign(holding, &creator, &search->scene);
    if (holding->track.hold != HOLD_LEFT || !process_sees_all())
        return 0;
    if (read_descriptors(search, &creator) < 0)
        return -1;
    if (!creator.opened[context->adapter])
        *holding = (struct holding){0};
    return 0;
}

static int try_known_holder(struct search *search, size_t place)
{
    struct inventory *inventory = &search->inventory;
    const struct context *context = &inventory->contexts.items[place];
    const struct track *known = tracks_find(&search->scene.known, context->key);
    struct process holder;
    if (inventory->holdings[place].track.hold != HOLD_UNKNOWN || !known || !known->matched)
        return 0;
    if (process_read(known->pid, &holder, &search->error) < 0)
        return -1;
    if (holder.life == LIFE_GONE || holder.started != known->started)
        return 0;
    if (read_descriptors(search, &holder) < 0)
        return -1;
    if (holder.life != LIFE_LIVE || holders_spare(inventory, &holder, context->adapter) > 0) {
        holding_assign(&inventory->holdings[place], &holder, &search->scene);
        inventory->holdings[place].track.matched = true;
    }
    return 0;
}

static int try_every_process(struct search *search)
{
    struct processes processes = {0};
    int status = list_processes(search, &processes);
    if (status == 0)
        holders_match(&search->inventory, &processes, &search->scene);
    free(processes.items);
    return status;
}

static int find_holders(struct search *search)
{
    struct inventory *inventory = &search->inventory;
    for (size_t i = 0; i < inventory->contexts.count; i++)
        if (try_creator(search, i) < 0)
            return -1;
    if (!any_held(inventory, HOLD_UNKNOWN) && !any_held(inventory, HOLD_DYING))
        return 0;
    inventory->fuse_stalled = process_fuse_stalled(search->run->sys);
    if (!process_sees_all())
        return 0;
    for (size_t i = 0; i < inventory->contexts.count; i++)
        if (try_known_holder(search, i) < 0)
            return -1;
    return any_held(inventory, HOLD_UNKNOWN) ? try_every_process(search) : 0;
}

/* Every exit waits plainly for moments, so this walk is only for one that is well on in `grace`. */
static int look_for_blockers(struct search *search)
{
    struct inventory *inventory = &search->inventory;
    bool needed = false;
    for (size_t i = 0; i < inventory->contexts.count; i++) {
        const struct track *known =
            tracks_find(&search->scene.known, inventory->contexts.items[i].key);
        needed |= inventory->holdings[i].holder.plain_wait && known &&
                  clock_now() - known->since >= search->run->config.grace / 2;
    }
    if (!needed)
        return 0;
    struct processes processes = {0};
    int status = process_sees_all() ? list_processes(search, &processes) : 0;
    holders_excuse(inventory, &processes);
    free(processes.items);
    return status;
}

static int examine_suspects(struct search *search)
{
    struct inventory *inventory = &search->inventory;
    for (size_t i = 0; i < inventory->contexts.count; i++) {
        struct process *holder = &inventory->holdings[i].holder;
        inventory->contexts.items[i].wanted = stuck_is_suspect(&inventory->holdings[i]);
        if (holder->life != LIFE_BLOCKED)
            continue;
        process_explain(search->run->sys, holder);
        if (!holder->excuse && inventory->fuse_stalled)
            holder->excuse = "a user's FUSE file system does not answer";
    }
    if (!any_held(inventory, HOLD_DYING) && !any_held(inventory, HOLD_ORPHANED))
        return 0;
    if (look_for_blockers(search) < 0)
        return -1;
    return resources_weigh(&inventory->adapters, &inventory->contexts, &search->error);
}

static void survey_work(void *argument)
{
    struct search *search = argument;
    struct inventory *inventory = &search->inventory;
    if (resources_list(&inventory->adapters, &inventory->contexts, &search->error) < 0 ||
        find_holders(search) < 0 || examine_suspects(search) < 0)
        search->failure = errno ? errno : EIO;
}

static void count_work(void *argument)
{
    struct search *search = argument;
    if (resources_count(&search->inventory.adapters, &search->inventory.contexts, &search->error) <
        0)
        search->failure = errno ? errno : EIO;
}

static bool work(struct run *run, struct search *search, enum work_kind kind, void (*step)(void *))
{
    if (!run_work(run, kind, WHAT, step, search))
        return false;
    if (search->failure == EPROTONOSUPPORT)
        findings_add(&run->findings, (struct claim){.severity = SEVERITY_INFO},
                     WHAT " unchecked: the kernel has no RDMA netlink");
    else if (search->failure)
        findings_unchecked(&run->findings, NULL, WHAT, search->error.text);
    return !search->failure;
}

/* Makes the present look the one that the next goes on from. */
static void remember(struct search *search)
{
    const struct inventory *inventory = &search->inventory;
    struct tracks *known = &search->scene.known;
    free(known->items);
    *known = (struct tracks){0, calloc(inventory->contexts.count + 1, sizeof(struct track))};
    for (size_t i = 0; known->items && i < inventory->contexts.count; i++)
        if (stuck_is_suspect(&inventory->holdings[i]) || inventory->holdings[i].track.matched)
            known->items[known->count++] = inventory->holdings[i].track;
}

static bool survey(struct run *run, struct search *search, msec *now)
{
    *now = clock_now();
    if (!work(run, search, WORK_RESOURCES, survey_work))
        return false;
    stuck_follow(&search->inventory, &search->scene.known, *now);
    remember(search);
    return true;
}

/* Surveys until nothing is worth waiting for. Leaves the moment of the last survey in `now`. */
static bool watch(struct run *run, struct search *search, msec *now)
{
    bool seen = survey(run, search, now);
    msec began = clock_now();
    msec allowed = 0;
    for (msec pause = FIRST_PAUSE; seen; pause = MIN(2 * pause, SECOND)) {
        msec until = stuck_wait_until(&search->inventory, &run->config, began);
        if (until <= *now)
            break;
        if (!allowed && until > began + 3 * STUCK_SETTLE) {
            allowed = run->config.grace;
            run_allow_wait(run, allowed);
        }
        clock_sleep(pause, until);
        seen = survey(run, search, now);
    }
    /* The checks that follow have no claim on the rest of `grace`. */
    msec unused = began + allowed - clock_now();
    if (unused > 0)
        run_allow_wait(run, -unused);
    return seen;
}

/* Only its epilog can tell that a process outlived a job, and that may have run alongside us. */
static void keep_verdicts_of_others(struct tracks *ours, const struct tracks *theirs,
                                    const struct inventory *inventory)
{
    ours->count = 0;
    for (size_t i = 0; i < inventory->contexts.count; i++) {
        const struct track *mine = &inventory->holdings[i].track;
        const struct track *other = tracks_find(theirs, mine->key);
        if (other && other->ended && !mine->ended && other->pid == mine->pid &&
            other->started == mine->started)
            ours->items[ours->count++] = *other;
        else if (stuck_is_suspect(&inventory->holdings[i]) || mine->matched)
            ours->items[ours->count++] = *mine;
    }
}

static void save(struct run *run, struct search *search)
{
    const char *boot = run->ledger.moment.boot;
    struct tracks *ours = &search->scene.known;
    struct error error;
    if (!run->store.writable || !ours->items)
        return;
    int status = store_lock(&run->store, run->deadline, &error);
    if (status == 0) {
        struct tracks theirs = tracks_load(&run->store, boot);
        keep_verdicts_of_others(ours, &theirs, &search->inventory);
        status = tracks_save(&run->store, boot, ours, &error);
        free(theirs.items);
        store_unlock(&run->store);
    }
    if (status < 0)
        log_error("cannot record the leftover resources: %s", error.text);
}

static bool search_and_judge(struct run *run, struct search *search)
{
    bool had_tracks = search->scene.known.count > 0;
    msec now;
    if (!watch(run, search, &now))
        return false;
    if (had_tracks || search->scene.known.count > 0)
        save(run, search);
    /* A stuck process may hold the very lock that counting takes. The verdict stands without it. */
    bool counted = !stuck_needs_amounts(&search->inventory, &search->scene, &run->config) ||
                   work(run, search, WORK_COUNT, count_work);
    return stuck_judge(&search->inventory, &search->scene, &run->config, now, &run->findings) &&
           counted;
}

static void list_adapters(const struct look *look, struct adapters *adapters)
{
    const char *last = "";
    for (size_t i = 0; i < look->count; i++) {
        const struct port_facts *port = &look->ports[i];
        if (port->unwatched || strcmp(port->device, last) == 0)
            continue;
        last = port->device;
        text_copy(adapters->items[adapters->count++].name, DEVICE_SIZE, last);
    }
}

bool stuck_check(struct run *run)
{
    if (!run->live)
        return false;
    struct search *search = watchdog_share(sizeof(*search));
    if (!search) {
        findings_unchecked(&run->findings, NULL, WHAT, "out of memory");
        return false;
    }
    list_adapters(run->look, &search->inventory.adapters);
    bool clear = run->look->listed;
    if (search->inventory.adapters.count > 0) {
        search->run = run;
        search->scene = (struct scene){
            .job = run->job.id,
            .epilog = run->event == EVENT_EPILOG,
            .ended = *run->ended.id ? &run->ended : NULL,
            .ledger = &run->ledger,
            .known = tracks_load(&run->store, run->ledger.moment.boot),
        };
        clear = search_and_judge(run, search);
        free(search->scene.known.items);
    }
    watchdog_unshare(search, sizeof(*search));
    return clear;
}
