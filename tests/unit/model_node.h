/* A node with one port, taken through the judge with a clock that the test winds. */
#ifndef RAILCHECK_TESTS_MODEL_NODE_H
#define RAILCHECK_TESTS_MODEL_NODE_H

#include "judge/findings.h"
#include "judge/ledger.h"

struct model_node {
    struct config config;
    struct ledger ledger;
    struct moment moment;
    struct findings findings;
    struct port_facts *port; /* mlx5_0/1: 400 Gb/s InfiniBand, cabled to leaf3 port 7 */
    struct look look;
};

/* cmocka's setup and teardown. They set `node`. */
extern struct model_node *node;
int model_setup(void **state);
int model_teardown(void **state);

#define MODEL_TEST(name) cmocka_unit_test_setup_teardown(name, model_setup, model_teardown)

/* The counter at the node's end, or the switch's. It is added if it is new. */
struct counter *near_counter(const char *name);
struct counter *far_counter(const char *name);

/* Lets time pass, then looks, folds and judges. Returns the verdict's severity. */
enum severity look_after(msec duration);

/* The same for the end of a job that began at the last look. */
enum severity job_of(msec duration);

/* The worst finding's text. */
const char *worst_fault(void);

void model_reboot(void);

#endif
