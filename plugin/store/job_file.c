#include "store/job_file.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

#define PREFIX "job-"
#define NAME_SIZE (sizeof(PREFIX) + JOB_ID_SIZE)

static const char *name_of(const char *id, char name[NAME_SIZE])
{
    text_format(name, NAME_SIZE, PREFIX "%s", id);
    return name;
}

static json_t *encode_totals(const struct accounts *accounts)
{
    json_t *object = json_object();
    for (size_t i = 0; i < accounts->count; i++) {
        const struct account *account = &accounts->items[i];
        if (account->total)
            json_object_set_new(
                object, account->name,
                json_pack("[II]", (json_int_t)account->total, (json_int_t)account->counted));
    }
    return object;
}

int job_file_save(const struct store *store, const struct ledger *ledger,
                  const struct open_job *job, struct error *error)
{
    json_t *ports = json_object();
    for (size_t i = 0; i < ledger->port_count; i++) {
        const struct ledger_port *port = &ledger->ports[i];
        json_object_set_new(ports, port->id,
                            json_pack("{so so}", "near", encode_totals(&port->near), "far",
                                      encode_totals(&port->far_accounts)));
    }
    char name[NAME_SIZE];
    json_t *object = json_pack("{sI so}", "started", (json_int_t)job->started, "ports", ports);
    int status = store_write(store, name_of(job->id, name), object, error);
    json_decref(object);
    return status;
}

/* An account that has started afresh since may stand below its total of then. */
static void apply_totals(struct accounts *accounts, const json_t *totals)
{
    for (size_t i = 0; i < accounts->count; i++) {
        struct account *account = &accounts->items[i];
        const json_t *pair = json_object_get(totals, account->name);
        uint64_t total = (uint64_t)json_integer_value(json_array_get(pair, 0));
        uint64_t counted = (uint64_t)json_integer_value(json_array_get(pair, 1));
        account->total_before = MIN(account->total_before, total);
        account->counted_before = MIN(account->counted_before, counted);
    }
}

int job_file_apply(const struct store *store, struct ledger *ledger, const struct open_job *job,
                   struct error *error)
{
    char name[NAME_SIZE];
    json_t *object = store_read(store, name_of(job->id, name), error);
    if (!object)
        return -1;
    bool same_run = json_integer_value(json_object_get(object, "started")) == job->started;
    for (size_t i = 0; same_run && i < ledger->port_count; i++) {
        struct ledger_port *port = &ledger->ports[i];
        const json_t *sides = json_object_get(json_object_get(object, "ports"), port->id);
        if (json_is_object(json_object_get(sides, "near")))
            apply_totals(&port->near, json_object_get(sides, "near"));
        if (json_is_object(json_object_get(sides, "far")))
            apply_totals(&port->far_accounts, json_object_get(sides, "far"));
    }
    json_decref(object);
    return same_run ? 0 : error_set(error, "%s/%s is of another run of the job", store->path, name);
}

void job_file_remove(const struct store *store, const char *id)
{
    char name[NAME_SIZE];
    store_remove(store, name_of(id, name));
}

void job_file_sweep(const struct store *store, const struct ledger *ledger)
{
    DIR *listing = store->writable ? file_list(store->dir, ".") : NULL;
    if (!listing)
        return;
    for (const char *name; (name = file_next_name(listing));)
        if (text_starts(name, PREFIX) ? !ledger_job(ledger, name + strlen(PREFIX))
                                      : fnmatch("*.[0-9]*.new", name, 0) == 0)
            store_remove(store, name);
    closedir(listing);
}
