#include "flow/look.h"

#include <pthread.h>
#include <string.h>

#include "flow/hardware.h"
#include "judge/counter_table.h"
#include "judge/filter.h"
#include "observe/sysfs.h"
#include "store/ledger_file.h"

#define THREAD_STACK (512 << 10)

/* One adapter's ports. A read can be a slow firmware command, so each adapter has a thread. */
struct reader {
    const struct run *run;
    const struct counter_choice *choice;
    struct port_facts *ports;
    size_t count;
    pthread_t thread;
    bool threaded;
};

/* `check` shows every counter. Link downs are always read, as they excuse other errors. */
static bool is_wanted(const void *context, const char *name)
{
    const struct run *run = context;
    const struct rule *rule = counter_rule(&run->config, name);
    if (run->event == EVENT_CHECK || (rule && rule->action != SEVERITY_OFF))
        return true;
    const struct counter_meaning *meaning = rule ? counter_meaning(name) : NULL;
    return meaning && meaning->rule == RULE_LINK_DOWN;
}

static void *read_adapter(void *argument)
{
    const struct reader *reader = argument;
    const struct run *run = reader->run;
    for (struct port_facts *port = reader->ports; port < reader->ports + reader->count; port++) {
        if (filter_rules_out(&run->config, port))
            continue;
        sysfs_read_state(run->sys, port);
        const struct ledger_port *known = ledger_port(&run->ledger, port->id);
        if (known)
            port->far = known->far;
        if (reader->choice && filter_may_watch(&run->config, &run->ledger, port)) {
            sysfs_read_counters(run->sys, port, reader->choice);
            hardware_read_port(run, port, reader->choice);
        }
        port->read = true;
    }
    return NULL;
}

static size_t make_readers(const struct run *run, const struct counter_choice *choice,
                           struct reader readers[PORTS_MAX])
{
    size_t count = 0;
    for (size_t i = 0; i < run->look->count; i++) {
        struct port_facts *port = &run->look->ports[i];
        if (count > 0 && strcmp(port->device, readers[count - 1].ports->device) == 0)
            readers[count - 1].count = (size_t)(port - readers[count - 1].ports) + 1;
        else if (!filter_rules_out(&run->config, port))
            readers[count++] = (struct reader){run, choice, port, .count = 1};
    }
    return count;
}

/* With no `choice`, it reads no counters and starts no threads. */
static void read_ports(struct run *run, const struct counter_choice *choice)
{
    struct reader readers[PORTS_MAX];
    sysfs_list_ports(run->sys, run->look);
    size_t count = make_readers(run, choice, readers);

    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, THREAD_STACK);
    for (size_t i = 1; choice && i < count; i++)
        readers[i].threaded =
            pthread_create(&readers[i].thread, &small, read_adapter, &readers[i]) == 0;
    pthread_attr_destroy(&small);
    for (size_t i = 0; i < count; i++)
        if (!readers[i].threaded)
            read_adapter(&readers[i]);
    for (size_t i = 0; i < count; i++)
        if (readers[i].threaded)
            pthread_join(readers[i].thread, NULL);

    sysfs_mark_default_route(run->sys, run->look);
    filter_ports(&run->config, &run->ledger, run->look);
}

static void work(void *argument)
{
    struct run *run = argument;
    struct counter_choice choice = {is_wanted, run};
    read_ports(run, &choice);
    hardware_read_node(run, run->look, &choice);
    watchdog_done();
}

static void start_look(struct run *run)
{
    struct look *look = run->look;
    memset(look->ports, 0, look->count * sizeof(look->ports[0]));
    look->count = 0;
    look->listed = false;
    look->log_cursor = run->ledger.log_cursor;
}

void look_at_ports(struct run *run)
{
    struct look *look = run->look;
    start_look(run);
    if (!run_work(run, WORK_LOOK, "ports", work, run)) {
        /* It may have stopped anywhere, in the middle of its list too. */
        look->listed = false;
        for (size_t i = 0; i < look->count; i++) {
            look->ports[i].gone = false;
            if (!look->ports[i].read)
                look->ports[i].state = PORT_UNKNOWN;
        }
    }
    /* Again, since the worker had only a copy of the ledger. */
    filter_ports(&run->config, &run->ledger, look);
}

void look_at_states(struct run *run)
{
    ledger_load(&run->store, &run->ledger, NULL);
    start_look(run);
    read_ports(run, NULL);
}
