#include "judge/stuck_holders.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define TICK 10 /* ms by which a start time may be early */

const char *const hold_names[] = {"unknown", "in use", "left", "hidden", "dying", "orphaned", NULL};

static int by_key(const void *key, const void *track)
{
    context_key a = *(const context_key *)key;
    context_key b = ((const struct track *)track)->key;
    return (a > b) - (a < b);
}

const struct track *tracks_find(const struct tracks *tracks, context_key key)
{
    return tracks->count ? bsearch(&key, tracks->items, tracks->count, sizeof(struct track), by_key)
                         : NULL;
}

static bool could_have_started(const struct open_job *job, const struct process *process)
{
    return job->user == process->user && process->started + TICK > job->started_uptime;
}

/* Without a cgroup to go by, a process that a running job could have started is that job's. */
static bool is_of_ended_job(const struct process *process, const struct scene *scene)
{
    if (!scene->epilog)
        return false;
    if (*process->cgroup.job)
        return strcmp(process->cgroup.job, scene->job) == 0;
    if (process->cgroup.service || !scene->ended || !could_have_started(scene->ended, process))
        return false;
    for (size_t i = 0; i < scene->ledger->job_count; i++)
        if (could_have_started(&scene->ledger->jobs[i], process))
            return false;
    return true;
}

/* A job that the ledger lacks may be running all the same: it began before railcheck came. */
static const char *left_by(const struct process *process, const struct scene *scene)
{
    if (process->ours)
        return NULL;
    for (size_t i = 0; i < scene->known.count; i++) {
        const struct track *known = &scene->known.items[i];
        if (known->ended && known->pid == process->pid && known->started == process->started)
            return known->job;
    }
    return is_of_ended_job(process, scene) ? scene->job : NULL;
}

static enum hold hold_of(const struct process *process, const struct scene *scene)
{
    if (process->life == LIFE_GONE)
        return HOLD_UNKNOWN;
    if (process->life != LIFE_LIVE)
        return HOLD_DYING;
    return left_by(process, scene) ? HOLD_LEFT : HOLD_IN_USE;
}

void holding_assign(struct holding *holding, const struct process *holder,
                    const struct scene *scene)
{
    const char *ended = left_by(holder, scene);
    *holding = (struct holding){
        .holder = *holder,
        .track = {.hold = hold_of(holder, scene),
                  .pid = holder->pid,
                  .started = holder->started,
                  .ended = ended != NULL},
    };
    TEXT_COPY(holding->track.job, ended ? ended : holder->cgroup.job);
}

int holders_spare(const struct inventory *inventory, const struct process *process, size_t adapter)
{
    int spare = process->opened[adapter];
    for (size_t i = 0; spare > 0 && i < inventory->contexts.count; i++)
        spare -= inventory->contexts.items[i].adapter == adapter &&
                 inventory->holdings[i].track.hold != HOLD_UNKNOWN &&
                 inventory->holdings[i].holder.pid == process->pid;
    return spare;
}

/* Takes a spare descriptor from the holder that matters most. */
static bool match_descriptor(struct holding *holding, size_t adapter, struct processes *processes,
                             const struct scene *scene)
{
    struct process *best = NULL;
    enum hold worst = HOLD_UNKNOWN;
    bool in_use = false;
    for (size_t i = 0; i < processes->count; i++) {
        struct process *process = &processes->items[i];
        enum hold hold = process->opened[adapter] ? hold_of(process, scene) : HOLD_UNKNOWN;
        in_use |= hold == HOLD_IN_USE;
        if (hold > worst) {
            worst = hold;
            best = process;
        }
    }
    if (!best)
        return false;
    best->opened[adapter]--;
    holding_assign(holding, best, scene);
    holding->guessed = in_use && worst != HOLD_IN_USE;
    holding->track.matched = !holding->guessed;
    return true;
}

static bool belongs_to_user(const struct process *process)
{
    return process->user != 0 && !process->ours &&
           !(process->cgroup.service && process->user < FIRST_USER);
}

/*
 * A mapping, a socket, an io_uring or a thread's own table keeps a device open unseen, and anyone
 * can be handed it. So every user's process could be the keeper. Higher is likelier; 0 is none.
 */
static int likelihood(const struct process *process, const struct scene *scene)
{
    bool left = left_by(process, scene);
    if (!process->parks && !left && !belongs_to_user(process))
        return 0;
    return process->life != LIFE_LIVE ? 1 : 2 + left + 2 * process->parks;
}

static void match_keeper(struct holding *holding, const struct processes *processes, bool doubt,
                         const struct scene *scene)
{
    static const struct process nobody = {.user = NO_USER};
    const struct process *keeper = &nobody;
    int best = 0;
    for (size_t i = 0; i < processes->count; i++) {
        int rank = likelihood(&processes->items[i], scene);
        if (rank > best) {
            best = rank;
            keeper = &processes->items[i];
        }
    }
    holding_assign(holding, keeper, scene);
    /* An exiting process drops its descriptors before the kernel closes what they stood for. */
    if (keeper->life == LIFE_LIVE || doubt)
        holding->track.hold = HOLD_HIDDEN;
    else if (keeper == &nobody)
        holding->track.hold = HOLD_ORPHANED;
}

void holders_match(struct inventory *inventory, struct processes *processes,
                   const struct scene *scene)
{
    for (size_t i = 0; i < processes->count; i++)
        for (size_t adapter = 0; adapter < inventory->adapters.count; adapter++)
            processes->items[i].opened[adapter] =
                (uint8_t)holders_spare(inventory, &processes->items[i], adapter);
    bool doubt = !processes->complete || inventory->fuse_stalled;
    for (size_t i = 0; i < inventory->contexts.count; i++) {
        struct holding *holding = &inventory->holdings[i];
        if (holding->track.hold == HOLD_UNKNOWN &&
            !match_descriptor(holding, inventory->contexts.items[i].adapter, processes, scene))
            match_keeper(holding, processes, doubt, scene);
    }
}

void holders_excuse(struct inventory *inventory, const struct processes *processes)
{
    bool users = !processes->complete;
    for (size_t i = 0; i < processes->count; i++)
        users |= processes->items[i].life == LIFE_LIVE && belongs_to_user(&processes->items[i]);
    for (size_t i = 0; users && i < inventory->contexts.count; i++) {
        struct process *holder = &inventory->holdings[i].holder;
        if (holder->plain_wait && !holder->excuse)
            holder->excuse = "a user's live process may have a lock that it needs";
    }
}
