#include "store/ledger_file.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "store/fields.h"

#define LEDGER(member) FIELD(struct ledger, member)
#define PORT(member) FIELD(struct ledger_port, member)
#define ACCOUNT(member) FIELD(struct account, member)
#define EPISODE(member) FIELD(struct episode, member)
#define JOB(member) FIELD(struct open_job, member)

static const struct field ledger_fields[] = {
    {LEDGER(now), FIELD_TIME, NULL},
    {LEDGER(moment.boot), FIELD_TEXT, NULL},
    {LEDGER(moment.uptime), FIELD_TIME, NULL},
    {LEDGER(moment.wall), FIELD_TIME, NULL},
    {LEDGER(looked), FIELD_TIME, NULL},
    {LEDGER(paused_until), FIELD_TIME, NULL},
    {LEDGER(log_cursor), FIELD_COUNT, NULL},
    {LEDGER(node), FIELD_TEXT, NULL},
    {LEDGER(scheduler), FIELD_NAME, scheduler_names},
    {LEDGER(remote_access_jobs), FIELD_COUNT, NULL},
    {LEDGER(in_step), FIELD_FLAG, NULL},
    {LEDGER(drain.cause), FIELD_NAME, cause_names},
    {LEDGER(drain.reason), FIELD_TEXT, NULL},
    {LEDGER(drain.delivered), FIELD_FLAG, NULL},
    {LEDGER(drain.accepted), FIELD_FLAG, NULL},
    {LEDGER(drain.released), FIELD_FLAG, NULL},
    {LEDGER(drain.unseen), FIELD_FLAG, NULL},
    {LEDGER(drain.passing_since), FIELD_TIME, NULL},
    {0},
};

static const struct field port_fields[] = {
    {PORT(device), FIELD_TEXT, NULL},
    {PORT(number), FIELD_COUNT, NULL},
    {PORT(pci), FIELD_TEXT, NULL},
    {PORT(guid), FIELD_GUID, NULL},
    {PORT(link_layer), FIELD_NAME, link_layer_names},
    {PORT(management), FIELD_FLAG, NULL},
    {PORT(awaited), FIELD_FLAG, NULL},
    {PORT(was_down), FIELD_FLAG, NULL},
    {PORT(best_rate), FIELD_REAL, NULL},
    {PORT(best_pcie.width), FIELD_COUNT, NULL},
    {PORT(best_pcie.speed), FIELD_REAL, NULL},
    {PORT(far.guid), FIELD_GUID, NULL},
    {PORT(far.lid), FIELD_COUNT, NULL},
    {PORT(far.port), FIELD_COUNT, NULL},
    {PORT(far.name), FIELD_TEXT, NULL},
    {PORT(far.wide), FIELD_FLAG, NULL},
    {PORT(far.link), FIELD_GUID, NULL},
    {PORT(far.refused), FIELD_TIME, NULL},
    {0},
};

static const struct field account_fields[] = {
    {ACCOUNT(raw), FIELD_COUNT, NULL},         {ACCOUNT(narrow), FIELD_FLAG, NULL},
    {ACCOUNT(total), FIELD_COUNT, NULL},       {ACCOUNT(counted), FIELD_COUNT, NULL},
    {ACCOUNT(spent), FIELD_COUNT, NULL},       {ACCOUNT(stale), FIELD_FLAG, NULL},
    {ACCOUNT(missed_since), FIELD_TIME, NULL}, {0},
};

static const struct field episode_fields[] = {
    {EPISODE(from), FIELD_TIME, NULL},
    {EPISODE(count), FIELD_COUNT, NULL},
    {EPISODE(in_job), FIELD_FLAG, NULL},
    {0},
};

static const struct field job_fields[] = {
    {JOB(user), FIELD_COUNT, NULL},          {JOB(started), FIELD_TIME, NULL},
    {JOB(started_uptime), FIELD_TIME, NULL}, {JOB(shared), FIELD_FLAG, NULL},
    {JOB(stopped), FIELD_FLAG, NULL},        {0},
};

static json_t *encode_account(const struct account *account)
{
    json_t *object = fields_encode(account_fields, account);
    if (account->episode_count == 0)
        return object;
    json_t *episodes = json_array();
    for (size_t i = 0; i < account->episode_count; i++)
        json_array_append_new(episodes, fields_encode(episode_fields, &account->episodes[i]));
    json_object_set_new(object, "episodes", episodes);
    return object;
}

static bool is_untouched(const struct account *account)
{
    return !account->raw && !account->total && !account->stale && !account->missed_since &&
           !strpbrk(account->name, "/*");
}

/* The place of a set of names in "zero_sets", where it is added if it is new. */
static json_int_t place_of_set(json_t *sets, const char *names)
{
    size_t place = 0;
    const json_t *set;
    json_array_foreach (sets, place, set)
        if (strcmp(json_string_value(set), names) == 0)
            return (json_int_t)place;
    json_array_append_new(sets, json_string(names));
    return (json_int_t)place;
}

/*
 * Most counters have only ever read 0, and most ports have the same ones. Writing their names once
 * saves half of a hook's work. Each name ends in a slash, with a star before it if it is narrow.
 */
static json_t *encode_accounts(const struct accounts *accounts, json_t *sets)
{
    char zeros[COUNTERS_MAX * (COUNTER_NAME_SIZE + 1) + 1];
    char *end = stpcpy(zeros, "");
    json_t *others = json_object();
    for (size_t i = 0; i < accounts->count; i++) {
        const struct account *account = &accounts->items[i];
        if (is_untouched(account))
            end = stpcpy(stpcpy(end, account->name), account->narrow ? "*/" : "/");
        else
            json_object_set_new(others, account->name, encode_account(account));
    }
    return json_pack("{sI so}", "zero_set", place_of_set(sets, zeros), "others", others);
}

json_t *ledger_encode(const struct ledger *ledger)
{
    json_t *drains = json_array();
    for (size_t i = 0; i < ledger->drain_count; i++)
        json_array_append_new(drains, json_integer(ledger->drains[i]));
    json_t *jobs = json_object();
    for (size_t i = 0; i < ledger->job_count; i++)
        json_object_set_new(jobs, ledger->jobs[i].id, fields_encode(job_fields, &ledger->jobs[i]));
    json_t *ports = json_object();
    json_t *sets = json_array();
    for (size_t i = 0; i < ledger->port_count; i++) {
        const struct ledger_port *port = &ledger->ports[i];
        json_t *object = fields_encode(port_fields, port);
        json_object_set_new(object, "counters", encode_accounts(&port->near, sets));
        if (port->far_accounts.count > 0)
            json_object_set_new(object, "far.counters", encode_accounts(&port->far_accounts, sets));
        json_object_set_new(ports, port->id, object);
    }
    json_t *object = fields_encode(ledger_fields, ledger);
    json_object_set_new(object, "drains", drains);
    json_object_set_new(object, "jobs", jobs);
    json_object_set_new(object, "ports", ports);
    json_object_set_new(object, "zero_sets", sets);
    return object;
}

/* Each ledger_add_*() that fails for want of room, not memory, leaves the EBADMSG set here. */
static int decode_zeros(struct accounts *accounts, const char *names)
{
    for (const char *end; names && (end = strchr(names, '/')); names = end + 1) {
        char name[COUNTER_NAME_SIZE];
        size_t length = strcspn(names, "*/");
        text_copy(name, MIN(sizeof(name), length + 1), names);
        errno = EBADMSG;
        struct account *account = ledger_add_account(accounts, text_clean(name));
        if (!account)
            return -1;
        account->narrow = names[length] == '*';
    }
    return 0;
}

static int decode_accounts(struct accounts *accounts, const json_t *object, const json_t *sets)
{
    const json_t *place = json_object_get(object, "zero_set");
    if (place && decode_zeros(accounts, json_string_value(json_array_get(
                                            sets, (size_t)json_integer_value(place)))) < 0)
        return -1;
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(object, "others"), name, value) {
        errno = EBADMSG;
        struct account *account = ledger_add_account(accounts, name);
        if (!account || fields_decode(account_fields, account, value) < 0 ||
            account->spent > account->counted || account->counted > account->total)
            return -1;
        const json_t *episodes = json_object_get(value, "episodes");
        for (size_t i = 0; i < json_array_size(episodes); i++) {
            struct episode *episode = ledger_add_episode(account);
            if (!episode || fields_decode(episode_fields, episode, json_array_get(episodes, i)) < 0)
                return -1;
        }
    }
    return 0;
}

static int decode_ports(struct ledger *ledger, json_t *ports, const json_t *sets)
{
    const char *id;
    json_t *value;
    json_object_foreach (ports, id, value) {
        errno = EBADMSG;
        struct ledger_port *port = ledger_add_port(ledger, id);
        if (!port || fields_decode(port_fields, port, value) < 0 ||
            decode_accounts(&port->near, json_object_get(value, "counters"), sets) < 0 ||
            decode_accounts(&port->far_accounts, json_object_get(value, "far.counters"), sets) < 0)
            return -1;
    }
    return 0;
}

static int decode_jobs(struct ledger *ledger, json_t *jobs)
{
    const char *id;
    json_t *value;
    json_object_foreach (jobs, id, value) {
        errno = EBADMSG;
        struct open_job *job = ledger_add_job(ledger, id);
        if (!job || fields_decode(job_fields, job, value) < 0)
            return -1;
    }
    return 0;
}

static int decode_drains(struct ledger *ledger, const json_t *drains)
{
    errno = EBADMSG;
    for (size_t i = 0; i < json_array_size(drains); i++) {
        msec began = json_integer_value(json_array_get(drains, i));
        if (i == DRAINS_KEPT || began < 0)
            return -1;
        ledger->drains[ledger->drain_count++] = began;
    }
    return 0;
}

int ledger_decode(struct ledger *ledger, json_t *object)
{
    if (fields_decode(ledger_fields, ledger, object) == 0 && ledger->looked <= ledger->now &&
        decode_drains(ledger, json_object_get(object, "drains")) == 0 &&
        decode_jobs(ledger, json_object_get(object, "jobs")) == 0 &&
        decode_ports(ledger, json_object_get(object, "ports"),
                     json_object_get(object, "zero_sets")) == 0)
        return 0;
    int saved = errno;
    ledger_clear(ledger);
    errno = saved;
    return -1;
}

int ledger_load(const struct store *store, struct ledger *ledger, struct error *error)
{
    ledger_clear(ledger);
    json_t *object = store_read(store, LEDGER_FILE, error);
    if (!object)
        return -1;
    int status = ledger_decode(ledger, object);
    int saved = errno;
    json_decref(object);
    errno = saved;
    if (status < 0)
        error_set(error, "%s/" LEDGER_FILE " %s", store->path,
                  errno == ENOMEM ? "does not fit in memory" : "is corrupt");
    return status;
}

int ledger_save(const struct store *store, const struct ledger *ledger, struct error *error)
{
    if (!store->writable)
        return 0;
    json_t *object = ledger_encode(ledger);
    int status = store_write(store, LEDGER_FILE, object, error);
    json_decref(object);
    return status;
}
