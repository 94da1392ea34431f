#include "flow/look.h"

#include <pthread.h>
#include <string.h>

#include "flow/hardware.h"
#include "judge/counter_table.h"
#include "judge/filter.h"
#include "observe/sysfs.h"
#include "store/ledger_file.h"

#define THREAD_STACK (512 << 10)

/* Work that gets a thread if there is one, and is otherwise done when it is awaited. */
struct errand {
    void *(*work)(void *argument);
    void *argument;
    pthread_t thread;
    bool threaded;
};

static void errand_start(struct errand *errand)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, THREAD_STACK);
    errand->threaded = pthread_create(&errand->thread, &small, errand->work, errand->argument) == 0;
    pthread_attr_destroy(&small);
}

static void errand_await(struct errand *errand)
{
    if (errand->threaded)
        pthread_join(errand->thread, NULL);
    else
        errand->work(errand->argument);
}

/* One adapter's ports. A read can be a slow firmware command, so each adapter has a thread. */
struct reader {
    const struct run *run;
    const struct counter_choice *choice;
    struct port_facts *ports;
    size_t count;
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
    struct errand errands[PORTS_MAX];
    size_t count = make_readers(run, choice, readers);
    for (size_t i = 0; i < count; i++) {
        errands[i] = (struct errand){.work = read_adapter, .argument = &readers[i]};
        if (choice && i > 0)
            errand_start(&errands[i]);
    }
    for (size_t i = 0; i < count; i++)
        errand_await(&errands[i]);
    sysfs_mark_default_route(run->sys, run->look);
    filter_ports(&run->config, &run->ledger, run->look);
}

/* The kernel log can be read only from its start, which may take as long as an adapter. */
struct log_reader {
    const struct run *run;
    struct log_news news;
};

static void *read_log(void *argument)
{
    struct log_reader *reader = argument;
    hardware_read_log(reader->run, &reader->news);
    return NULL;
}

static void work(void *argument)
{
    struct run *run = argument;
    struct counter_choice choice = {is_wanted, run};
    struct log_reader reader;
    reader.run = run;
    struct errand log = {.work = read_log, .argument = &reader};
    sysfs_list_ports(run->sys, run->look);
    bool wants_log = hardware_wants_log(run);
    if (wants_log)
        errand_start(&log);
    read_ports(run, &choice);
    if (wants_log) {
        errand_await(&log);
        hardware_apply_log(&reader.news, run->look);
    }
    if (run->config.switch_counters)
        hardware_read_far_ends(run, &choice);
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
    sysfs_list_ports(run->sys, run->look);
    read_ports(run, NULL);
}
