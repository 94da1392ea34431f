/* Which finding a job's owner hears of, and whom the note blames. */
#include "unit.h"

#include "judge/note.h"
#include "model_node.h"

#define CLUSTER "the cluster's"
#define PROGRAM "point at the program"
#define NOBODY "No fault was found"

static void add(enum severity severity, enum blame blame, const char *rule, const char *counter)
{
    findings_add(&node->findings, (struct claim){severity, blame, .rule = rule, .counter = counter},
                 "trouble");
}

TEST(the_note_at_the_end_follows_the_blame)
{
    static const struct {
        enum severity severity;
        enum blame blame;
        const char *rule;
        const char *counter;
        bool failed;
        bool shared;
        const char *says;
    } cases[] = {
        {SEVERITY_DRAIN, BLAME_APPLICATION, "leftover", NULL, false, false, CLUSTER},
        {SEVERITY_DRAIN, BLAME_UNKNOWN, "own", NULL, false, false, CLUSTER},
        {SEVERITY_WARN, BLAME_PEER, "peer_check", NULL, false, false, CLUSTER},
        {SEVERITY_WARN, BLAME_PATH, "peer_check", NULL, false, false, CLUSTER},
        {SEVERITY_WARN, BLAME_FABRIC, "peer_check", NULL, false, false, CLUSTER},
        {SEVERITY_WARN, BLAME_SELF, "symbol_errors", "c", true, false, CLUSTER},
        {SEVERITY_WARN, BLAME_SELF, "symbol_errors", "c", false, false, NULL},
        {SEVERITY_WARN, BLAME_SELF, "pcie_speed", NULL, true, false, NULL},
        {SEVERITY_WARN, BLAME_APPLICATION, "remote_access", "c", false, false, PROGRAM},
        {SEVERITY_WARN, BLAME_APPLICATION, "remote_access", "c", true, true, NULL},
        {SEVERITY_INFO, BLAME_APPLICATION, "receiver_not_ready", "c", true, false, PROGRAM},
        {SEVERITY_INFO, BLAME_APPLICATION, "receiver_not_ready", "c", false, false, NULL},
        {SEVERITY_WARN, BLAME_UNKNOWN, "transport_retries", "c", true, false, NOBODY},
        {SEVERITY_WARN, BLAME_UNKNOWN, "transport_retries", "c", false, false, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char note[NOTE_SIZE];
        struct ending ending = {"n1", .failed = cases[i].failed, .shared = cases[i].shared};
        node->findings.count = 0;
        add(cases[i].severity, cases[i].blame, cases[i].rule, cases[i].counter);
        assert_int_equal(note_at_end(note, &node->config, &node->findings, &ending),
                         cases[i].says != NULL);
        if (cases[i].says)
            assert_contains(note, cases[i].says);
    }
}

TEST(a_job_is_stopped_for_a_probe_and_not_for_a_count)
{
    char note[NOTE_SIZE];
    add(SEVERITY_WARN, BLAME_SELF, "pcie_speed", NULL);
    add(SEVERITY_INFO, BLAME_PEER, "peer_check", NULL);
    add(SEVERITY_WARN, BLAME_CONFIG, "state", NULL);
    add(SEVERITY_WARN, BLAME_FABRIC, "congestion", "port_xmit_wait");
    assert_ptr_equal(note_cause_of_stop(&node->findings), &node->findings.items[0]);
    add(SEVERITY_WARN, BLAME_FABRIC, "peer_check", NULL);
    assert_ptr_equal(note_cause_of_stop(&node->findings), &node->findings.items[4]);
    note_at_start(note, "n1", note_cause_of_stop(&node->findings), "was requeued");
    assert_contains(note, "The fault is the fabric's");
    add(SEVERITY_DRAIN, BLAME_SELF, "port_down", NULL);
    note_at_start(note, "n1", note_cause_of_stop(&node->findings), "was requeued");
    assert_contains(note, "The fault is the cluster's");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MODEL_TEST(the_note_at_the_end_follows_the_blame),
        MODEL_TEST(a_job_is_stopped_for_a_probe_and_not_for_a_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
