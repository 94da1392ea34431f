/*
 * PBS lets a node change its own state only through a hook. So we ask the server with pbsnodes,
 * and leave all else as orders for hooks/railcheck_pbs.py:
 *
 *     "vnodes": {NAME: {"offline": true, "comment": "..."}}   either key may be absent
 *     "offline_unseen": REASON   take every vnode offline, and overwrite no comment
 *     "reject": true             stop the job that is starting
 *     "note": LINES              for the job's owner
 *     "seen": {NAME: {...}}      this host's vnodes, as the census found them
 */
#include <stdlib.h>
#include <string.h>

#include "act/pbs_nodes.h"
#include "act/scheduler.h"
#include "base/child.h"
#include "base/text.h"

#define NO_HOOK "on PBS only the hook can do that"
#define RECALLED_MAX 20 /* PBS holds a job after as many failed starts */

static json_t *ask_hosts(const struct scheduler *scheduler, struct error *error)
{
    const char *const argv[] = {"pbsnodes", "-av", NULL};
    char *output = child_run(scheduler->path, argv, scheduler->deadline, error);
    json_t *hosts = output ? pbs_parse_hosts(output, error) : NULL;
    free(output);
    return hosts;
}

/* Takes over `value`, which may be NULL for want of memory. */
static int order(struct scheduler *scheduler, const char *key, json_t *value, struct error *error)
{
    if (json_object_set_new(scheduler->orders, key, value) == 0)
        return 0;
    return error_set(error, "%s", scheduler->orders ? "out of memory" : NO_HOOK);
}

static int order_vnode(struct scheduler *scheduler, const char *name, json_t *change,
                       struct error *error)
{
    if (!json_object_get(scheduler->orders, "vnodes"))
        order(scheduler, "vnodes", json_object(), NULL);
    if (json_object_set_new(json_object_get(scheduler->orders, "vnodes"), name, change) < 0)
        return error_set(error, "out of memory");
    return 0;
}

/* The vnode's comment without our part. */
static const char *admin_comment(const json_t *vnode)
{
    const char *comment = pbs_comment(vnode);
    if (!text_starts(comment, REASON_PREFIX))
        return comment;
    const char *displaced = strstr(comment, PBS_DISPLACED);
    return displaced ? displaced + strlen(PBS_DISPLACED) : "";
}

/* `pbsnodes -r` leaves our comment, under which an admin's later offline would look like ours. */
static void clear_stale_comments(struct scheduler *scheduler, json_t *vnodes)
{
    const char *name;
    json_t *vnode;
    json_object_foreach (vnodes, name, vnode) {
        if (!pbs_is_offline(vnode) && text_starts(pbs_comment(vnode), REASON_PREFIX))
            order_vnode(scheduler, name, json_pack("{ss}", "comment", admin_comment(vnode)), NULL);
    }
}

static int pbs_census(struct scheduler *scheduler, struct census *census, struct error *error)
{
    json_t *hosts = ask_hosts(scheduler, error);
    int status = hosts ? pbs_count_hosts(hosts, census, error) : -1;
    if (status == 0 && scheduler->orders) {
        json_t *own = pbs_find_host(hosts, scheduler->node);
        clear_stale_comments(scheduler, own);
        status = order(scheduler, "seen", json_incref(own), error);
    }
    json_decref(hosts);
    return status;
}

static bool all_offline(json_t *vnodes)
{
    const char *name;
    json_t *vnode;
    json_object_foreach (vnodes, name, vnode) {
        if (!pbs_is_offline(vnode))
            return false;
    }
    return true;
}

static json_t *offline_change(const json_t *vnode, const char *reason)
{
    const char *displaced = admin_comment(vnode);
    return json_pack("{sb ss++}", "offline", true, "comment", reason,
                     *displaced ? PBS_DISPLACED : "", displaced);
}

static int pbs_drain_unseen(struct scheduler *scheduler, const char *reason, struct error *error)
{
    return order(scheduler, "offline_unseen", json_string(reason), error);
}

/* A host that is offline with no comment at all comes here only after pbs_drain_unseen(). */
static int pbs_drain(struct scheduler *scheduler, const char *reason, struct error *error)
{
    json_t *vnodes = json_object_get(scheduler->orders, "seen");
    if (!vnodes)
        return pbs_drain_unseen(scheduler, reason, error);
    bool unexplained = all_offline(vnodes);
    const char *name;
    json_t *vnode;
    char old[REASON_SIZE];
    json_object_foreach (vnodes, name, vnode)
        unexplained = unexplained && !pbs_our_reason(vnode, old);
    json_object_foreach (vnodes, name, vnode) {
        bool ours = pbs_our_reason(vnode, old) || (unexplained && !*pbs_comment(vnode));
        if ((ours || !pbs_is_offline(vnode)) &&
            order_vnode(scheduler, name, offline_change(vnode, reason), error) < 0)
            return -1;
    }
    return 0;
}

static int pbs_resume(struct scheduler *scheduler, struct error *error)
{
    json_t *vnodes = json_object_get(scheduler->orders, "seen");
    if (!vnodes)
        return error_set(error, NO_HOOK);
    const char *name;
    json_t *vnode;
    json_object_foreach (vnodes, name, vnode) {
        char reason[REASON_SIZE];
        if (pbs_our_reason(vnode, reason) &&
            order_vnode(scheduler, name,
                        json_pack("{sb ss}", "offline", false, "comment", admin_comment(vnode)),
                        error) < 0)
            return -1;
    }
    return 0;
}

/* A start that a hook rejects is tried again, even for a job that may not be rerun. */
static enum requeue_result pbs_requeue(struct scheduler *scheduler, const struct job *job,
                                       struct error *error)
{
    (void)job;
    return order(scheduler, "reject", json_true(), error) < 0 ? REQUEUE_FAILED : REQUEUE_DONE;
}

static int pbs_tell(struct scheduler *scheduler, const struct job *job, const char *note,
                    struct error *error)
{
    (void)job;
    const char *before = json_string_value(json_object_get(scheduler->orders, "note"));
    return order(scheduler, "note", json_pack("s++", before ? before : "", note, "\n"), error);
}

/* Whether the host is offline for a reason of ours that names the job. Copies that reason. */
static bool stopped_job(json_t *vnodes, const struct job *job, char reason[REASON_SIZE])
{
    char mention[JOB_ID_SIZE + 8];
    TEXT_FORMAT(mention, ", job %s", job->id);
    const char *name;
    json_t *vnode;
    json_object_foreach (vnodes, name, vnode) {
        if (pbs_our_reason(vnode, reason) && strstr(reason, mention))
            return true;
    }
    return false;
}

/* A rejected start leaves no trace in the job, so the first host of a later one looks it up. */
static int pbs_recall(struct scheduler *scheduler, const struct job *job, struct error *error)
{
    if (hostlist_find(job->nodes, scheduler->node) != 0)
        return 0;
    json_t *hosts = ask_hosts(scheduler, error);
    int status = hosts ? 0 : -1;
    size_t told = 0;
    const char *host;
    json_t *vnodes;
    json_object_foreach (hosts, host, vnodes) {
        char reason[REASON_SIZE];
        char name[HOST_SIZE];
        char line[REASON_SIZE + 2 * HOST_SIZE];
        if (status < 0 || told == RECALLED_MAX || !stopped_job(vnodes, job, reason) ||
            hostlist_find(job->nodes, pbs_short_name(host, name)) >= 0)
            continue;
        TEXT_FORMAT(line,
                    REASON_PREFIX "this job was moved off %s, which was taken out of service. The "
                                  "fault is the cluster's, not your program's: %s",
                    name, reason + strlen(REASON_PREFIX));
        status = pbs_tell(scheduler, job, line, error);
        told++;
    }
    json_decref(hosts);
    return status;
}

/* The hook gives short names, and a site may resolve only the full ones. */
static json_t *pbs_addresses(struct scheduler *scheduler, struct error *error)
{
    json_t *hosts = ask_hosts(scheduler, error);
    if (!hosts)
        return NULL;
    json_t *addresses = json_object();
    int status = 0;
    const char *host;
    json_t *vnodes;
    json_object_foreach (hosts, host, vnodes) {
        char name[HOST_SIZE];
        status |= json_object_set_new(addresses, pbs_short_name(host, name), json_string(host));
    }
    json_decref(hosts);
    if (status == 0)
        return addresses;
    json_decref(addresses);
    error_set(error, "out of memory");
    return NULL;
}

const struct scheduler_ops pbs_ops = {
    .census = pbs_census,
    .drain = pbs_drain,
    .drain_unseen = pbs_drain_unseen,
    .resume = pbs_resume,
    .requeue = pbs_requeue,
    .tell_at_start = pbs_tell,
    .tell_at_end = pbs_tell,
    .recall = pbs_recall,
    .addresses = pbs_addresses,
    .deferred = true,
};
