#include "model_node.h"

#include "unit.h"

#include <stdlib.h>

#include "base/text.h"
#include "judge/counters.h"
#include "judge/filter.h"
#include "judge/fold.h"
#include "judge/ports.h"

struct model_node *node;

static struct counter *counter_in(struct counters *counters, const char *name)
{
    struct counter *counter = counters_add(counters, name);
    if (!counter)
        return (struct counter *)counters_find(counters, name);
    counter->known = counter->narrow = true;
    return counter;
}

struct counter *near_counter(const char *name)
{
    return counter_in(&node->port->counters, name);
}

struct counter *far_counter(const char *name)
{
    return counter_in(&node->port->far_counters, name);
}

int model_setup(void **state)
{
    static const char *const names[] = {"link_downed", "link_error_recovery", "symbol_error",
                                        "local_link_integrity_errors", "port_rcv_errors"};
    *state = node = calloc(1, sizeof(*node));
    assert_non_null(node);
    config_defaults(&node->config);
    node->moment = (struct moment){"aaaaaaaa-1", MINUTE, 20000 * DAY};
    node->look.listed = true;
    node->look.count = 1;
    node->port = &node->look.ports[0];
    *node->port = (struct port_facts){
        .device = "mlx5_0",
        .number = 1,
        .id = "0000:11:00.0/1",
        .pci = "0000:11:00.0",
        .guid = 1,
        .read = true,
        .state = PORT_ACTIVE,
        .link_layer = LINK_INFINIBAND,
        .rate = 400,
        .pcie = {16, 32},
        .far = {.guid = 9, .lid = 3, .port = 7, .name = "leaf3"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_true(near_counter(names[i]) && far_counter(names[i]));
    assert_int_equal(look_after(0), SEVERITY_OFF);
    return 0;
}

int model_teardown(void **state)
{
    ledger_clear(&node->ledger);
    free(*state);
    return 0;
}

static enum severity judge(msec duration, const struct open_job *job)
{
    node->moment.uptime += duration;
    node->moment.wall += duration;
    ledger_advance(&node->ledger, &node->moment);
    filter_ports(&node->config, &node->ledger, &node->look);
    assert_int_equal(fold_look(&node->ledger, &node->look, &node->config), 0);
    if (job)
        fold_mark_in_job(&node->ledger, job->started);
    node->findings.count = node->findings.passed = 0;
    judge_ports(&node->config, &node->ledger, &node->look, &node->findings);
    judge_counters(&node->config, &node->ledger, &node->look, job, &node->findings);
    if (findings_drain(&node->findings))
        fold_spend(&node->ledger, true);
    const struct finding *worst = findings_worst(&node->findings);
    return worst ? worst->severity : SEVERITY_OFF;
}

enum severity look_after(msec duration)
{
    return judge(duration, NULL);
}

enum severity job_of(msec duration)
{
    return judge(duration, &(struct open_job){"41", .started = node->ledger.now});
}

const char *worst_fault(void)
{
    return node->findings.count ? findings_worst(&node->findings)->fault : "";
}

void model_reboot(void)
{
    node->moment.boot[0]++;
    node->moment.uptime = MINUTE;
    node->moment.wall += 5 * MINUTE;
}
