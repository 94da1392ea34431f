#include "flow/serve.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "flow/hardware.h"
#include "flow/look.h"
#include "judge/counter_table.h"
#include "observe/sysfs.h"

/* The state folder may have been made, or made anew, since the responder started. */
static void follow_store(struct store *store)
{
    struct stat folder;
    const char *path = store->path;
    if (fstat(store->dir, &folder) == 0 && folder.st_nlink > 0)
        return;
    store_close(store);
    store_open(store, path, false, NULL);
}

static void list_rails(void *context, struct rails *rails)
{
    struct run *run = context;
    follow_store(&run->store);
    look_at_states(run);
    rails_list(run->look, rails);
    TEXT_COPY(rails->node, run->node);
    rails->drained = run->ledger.drain.cause == CAUSE_PEER;
}

static bool has_rule(const void *config, const char *name)
{
    return counter_rule(config, name);
}

static int read_counters(void *context, struct port_facts *port)
{
    struct run *run = context;
    struct counter_choice choice = {has_rule, &run->config};
    if (!run->look->listed)
        look_at_states(run);
    for (size_t i = 0; i < run->look->count; i++) {
        const struct port_facts *listed = &run->look->ports[i];
        if (listed->unwatched || strcmp(listed->id, port->id) != 0)
            continue;
        *port = *listed;
        sysfs_read_counters(run->sys, port, &choice);
        hardware_read_port(run, port, &choice);
        return 0;
    }
    return -1;
}

struct host serve_host(struct run *run)
{
    return (struct host){&run->config, list_rails, read_counters, run};
}
