#include "flow/stuck.h"

#include <pthread.h>

#include "probe/self_test.h"

#define WHAT "self-test"
#define TRIES 2

struct port_test {
    const struct port_facts *port;
    msec deadline;
    int tries;
    struct outcome outcome;
};

/* Shared with the worker. */
struct port_tests {
    size_t count;
    struct port_test items[PORTS_MAX];
};

static void *test_port(void *argument)
{
    struct port_test *test = argument;
    do
        test->outcome = self_test(test->port->device, test->port->number, test->deadline);
    while (++test->tries < TRIES && test->outcome.result == RESULT_FAILED);
    return NULL;
}

static void test_ports(void *argument)
{
    struct port_tests *tests = argument;
    pthread_t threads[PORTS_MAX];
    size_t started = 0;
    for (size_t i = 0; i < tests->count; i++) {
        if (pthread_create(&threads[started], NULL, test_port, &tests->items[i]) == 0)
            started++;
        else
            test_port(&tests->items[i]);
    }
    while (started > 0)
        pthread_join(threads[--started], NULL);
}

/* Returns whether the port is cleared. A test that its worker did not finish says nothing. */
static bool report(struct run *run, const struct port_test *test)
{
    const struct outcome *outcome = &test->outcome;
    struct claim claim = claim_by_rule(&run->config.rules[RULE_SELF_TEST], CAUSE_STUCK, test->port);
    struct claim note = {.severity = SEVERITY_INFO, .device = claim.device, .port = claim.port};
    if (outcome->result == RESULT_PASSED)
        findings_add(&run->findings, note, WHAT " passed%s",
                     test->tries > 1 ? " at the second try" : "");
    else if (outcome->result == RESULT_FAILED && test->tries == TRIES)
        findings_add(&run->findings, claim, "reboot needed: the " WHAT " failed twice: %s",
                     outcome->why);
    else if (outcome->not_offered)
        findings_add(&run->findings, note, "has no " WHAT ": %s", outcome->why);
    else if (outcome->result == RESULT_UNCHECKED && test->tries > 0)
        findings_unchecked(&run->findings, test->port, WHAT, outcome->why);
    return outcome->result == RESULT_PASSED || outcome->not_offered;
}

/* Returns whether every watched port can be tested. One that is not active has its own finding. */
static bool choose_ports(const struct run *run, struct port_tests *tests)
{
    bool all = run->look->listed;
    for (size_t i = 0; i < run->look->count; i++) {
        const struct port_facts *port = &run->look->ports[i];
        if (port->unwatched)
            continue;
        if (port->state == PORT_ACTIVE)
            tests->items[tests->count++] =
                (struct port_test){.port = port, .deadline = run->deadline};
        else
            all = false;
    }
    return all;
}

bool stuck_self_test(struct run *run)
{
    if (!run->live)
        return false;
    if (run->config.rules[RULE_SELF_TEST].action == SEVERITY_OFF)
        return true;
    struct port_tests *tests = watchdog_share(sizeof(*tests));
    if (!tests) {
        findings_unchecked(&run->findings, NULL, WHAT, "out of memory");
        return false;
    }
    bool passed = choose_ports(run, tests);
    if (tests->count > 0)
        passed &= run_work(run, WORK_SELF_TEST, WHAT, test_ports, tests);
    for (size_t i = 0; i < tests->count; i++)
        passed &= report(run, &tests->items[i]);
    watchdog_unshare(tests, sizeof(*tests));
    return passed;
}
