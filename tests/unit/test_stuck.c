#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "judge/stuck.h"

#define USER 1500
#define JOB_START (100 * SECOND)
#define EPILOG (200 * SECOND)
#define GRACE (30 * SECOND)

static struct world {
    struct config config;
    struct inventory inventory;
    struct process processes[16];
    size_t process_count;
    bool incomplete;
    struct open_job ended;
    struct open_job other;
    struct ledger ledger;
    struct track known[16];
    struct scene scene;
    struct findings findings;
} w;

/* The epilog of job 41, on a node with one adapter. */
static int set_up(void **state)
{
    (void)state;
    memset(&w, 0, sizeof(w));
    config_defaults(&w.config);
    w.inventory.adapters.count = 1;
    TEXT_COPY(w.inventory.adapters.items[0].name, "mlx5_0");
    w.ended = (struct open_job){.id = "41", .user = USER, .started_uptime = JOB_START};
    w.scene = (struct scene){"41", true, &w.ended, &w.ledger, {0, w.known}};
    return 0;
}

static struct process *add_process(pid_t pid, uid_t user, enum life life, uint8_t descriptors)
{
    struct process *process = &w.processes[w.process_count++];
    *process = (struct process){.pid = pid,
                                .user = user,
                                .started = JOB_START + SECOND,
                                .command = "rank",
                                .life = life,
                                .opened = {descriptors},
                                .blocked_in = "mlx5_cmd_exec"};
    return process;
}

static struct context *add_context(pid_t creator)
{
    size_t place = w.inventory.contexts.count++;
    struct context *context = &w.inventory.contexts.items[place];
    *context = (struct context){
        .key = place + 1, .creator = creator, .weight = 100, .amounts = {1, 12, 2, 3, 1 << 20}};
    return context;
}

static void add_running_job(uid_t user, msec started)
{
    w.other = (struct open_job){.id = "42", .user = user, .started_uptime = started};
    w.ledger.jobs = &w.other;
    w.ledger.job_count = 1;
}

static void look(msec now)
{
    struct process copies[COUNT_OF(w.processes)];
    memcpy(copies, w.processes, sizeof(copies));
    for (size_t i = 0; i < w.inventory.contexts.count; i++) {
        w.inventory.holdings[i] = (struct holding){0};
        for (size_t j = 0; j < w.process_count; j++)
            if (copies[j].pid == w.inventory.contexts.items[i].creator)
                holding_assign(&w.inventory.holdings[i], &copies[j], &w.scene);
    }
    struct processes processes = {!w.incomplete, w.process_count, copies};
    holders_match(&w.inventory, &processes, &w.scene);
    holders_excuse(&w.inventory, &processes);
    stuck_follow(&w.inventory, &w.scene.known, now);
    w.scene.known.count = w.inventory.contexts.count;
    for (size_t i = 0; i < w.inventory.contexts.count; i++)
        w.known[i] = w.inventory.holdings[i].track;
}

static bool judge(msec now)
{
    look(now);
    w.findings.count = 0;
    return stuck_judge(&w.inventory, &w.scene, &w.config, now, &w.findings);
}

static bool judge_after_grace(void)
{
    look(EPILOG);
    return judge(EPILOG + GRACE);
}

static void assert_worst(enum severity severity, const char *rule, const char *words)
{
    const struct finding *worst = findings_worst(&w.findings);
    assert_non_null(worst);
    if (!strstr(worst->fault, words))
        fail_msg("'%s' lacks '%s'", worst->fault, words);
    assert_int_equal(worst->severity, severity);
    assert_string_equal(worst->rule, rule);
}

static void assert_quiet(void)
{
    assert_true(judge_after_grace());
    assert_int_equal(w.findings.count, 0);
    assert_int_equal(stuck_wait_until(&w.inventory, &w.config, EPILOG), 0);
    assert_false(stuck_needs_amounts(&w.inventory, &w.scene, &w.config));
}

#define TEST(name) static void name(void **state __attribute__((unused)))

TEST(a_blocked_holder_drains_at_grace_and_no_sooner)
{
    TEXT_COPY(add_process(7, USER, LIFE_BLOCKED, 2)->cgroup.job, "41");
    add_context(7);
    add_context(7);
    look(EPILOG);
    assert_int_equal(stuck_wait_until(&w.inventory, &w.config, EPILOG), EPILOG + GRACE);
    judge(EPILOG + GRACE - 1);
    assert_int_equal(w.findings.count, 0);
    assert_false(judge(EPILOG + GRACE));
    assert_int_equal(w.findings.count, 1);
    assert_worst(SEVERITY_DRAIN, "unkillable",
                 "reboot needed: pid 7 (rank, uid 1500) of job 41 won't die after 30");
    assert_worst(SEVERITY_DRAIN, "unkillable",
                 "2 contexts, 24 queue pairs, 4 completion queues, 6 memory regions (2");
    assert_worst(SEVERITY_DRAIN, "unkillable", "blocked in mlx5_cmd_exec");
    assert_int_equal(w.findings.items[0].cause, CAUSE_STUCK);
}

TEST(a_later_check_does_not_wait_again)
{
    add_process(7, USER, LIFE_BLOCKED, 1);
    add_context(7);
    look(EPILOG);
    judge(EPILOG + HOUR);
    assert_true(stuck_wait_until(&w.inventory, &w.config, EPILOG + HOUR) < EPILOG + HOUR);
    assert_worst(SEVERITY_DRAIN, "unkillable", "pid 7");
}

TEST(what_starts_to_die_during_the_wait_does_not_prolong_it)
{
    add_process(7, USER, LIFE_BLOCKED, 1);
    struct process *later = add_process(8, USER + 1, LIFE_LIVE, 1);
    add_context(7);
    add_context(8);
    look(EPILOG);
    later->life = LIFE_BLOCKED;
    look(EPILOG + 20 * SECOND);
    assert_int_equal(stuck_wait_until(&w.inventory, &w.config, EPILOG), EPILOG + GRACE);
}

TEST(slow_freeing_drains_only_once_it_stands_still)
{
    add_process(7, USER, LIFE_BLOCKED, 1);
    add_process(8, USER, LIFE_BLOCKED, 1);
    add_context(7);
    struct context *moving = add_context(8);
    look(EPILOG);
    moving->weight--;
    assert_false(judge(EPILOG + GRACE));
    assert_worst(SEVERITY_WARN, "unkillable", "still freeing");
    judge(EPILOG + GRACE + GRACE / 2);
    assert_worst(SEVERITY_DRAIN, "unkillable", "won't die");
}

TEST(a_process_that_runs_or_waits_for_a_processor_is_not_stuck)
{
    struct process *rank = add_process(7, USER, LIFE_EXITING, 1);
    add_context(7);
    judge_after_grace();
    assert_worst(SEVERITY_WARN, "unkillable", "still freeing");
    rank->life = LIFE_BLOCKED;
    rank->ticks++;
    judge(EPILOG + HOUR);
    assert_worst(SEVERITY_WARN, "unkillable", "still freeing");
}

TEST(a_process_that_its_user_blocks_never_drains)
{
    add_process(7, USER, LIFE_BLOCKED, 1)->excuse = "it waits for a FUSE file system";
    add_context(7);
    w.config.rules[RULE_LEFTOVER].action = SEVERITY_DRAIN;
    w.config.max_leftover_queue_pairs = 1;
    assert_false(judge_after_grace());
    assert_worst(SEVERITY_WARN, "leftover", "cannot die while it waits for a FUSE");
}

TEST(a_plain_wait_drains_only_once_no_user_could_hold_the_lock)
{
    struct process *rank = add_process(7, USER, LIFE_BLOCKED, 1);
    add_context(7);
    add_process(8, USER + 1, LIFE_LIVE, 0);
    judge_after_grace();
    assert_worst(SEVERITY_DRAIN, "unkillable", "won't die");
    rank->plain_wait = true;
    judge(EPILOG + HOUR);
    assert_worst(SEVERITY_WARN, "leftover", "may have a lock");
    w.process_count--;
    judge(EPILOG + 2 * HOUR);
    assert_worst(SEVERITY_DRAIN, "unkillable", "won't die");
}

TEST(a_rule_that_is_off_neither_waits_nor_reports)
{
    add_process(7, USER, LIFE_BLOCKED, 1);
    add_context(7);
    w.config.rules[RULE_UNKILLABLE].action = SEVERITY_OFF;
    assert_quiet();
}

TEST(a_context_that_nothing_holds_drains)
{
    add_process(1, 0, LIFE_LIVE, 0)->started = 0;
    add_process(2, 104, LIFE_LIVE, 0)->cgroup.service = true;
    add_process(3, USER, LIFE_LIVE, 0)->ours = true;
    add_context(0);
    assert_false(judge_after_grace());
    assert_worst(SEVERITY_DRAIN, "orphaned", "held by no process after 30");
}

TEST(a_service_with_its_own_context_does_not_explain_an_orphan)
{
    add_process(5, 0, LIFE_LIVE, 1);
    add_context(5);
    add_context(0);
    judge_after_grace();
    assert_worst(SEVERITY_DRAIN, "orphaned", "reboot needed: 1 context,");
}

TEST(any_doubt_keeps_an_orphan_from_draining)
{
    static const struct {
        struct process process;
        bool incomplete;
        bool fuse;
    } doubts[] = {
        {.process = {.pid = 9, .user = USER + 1, .life = LIFE_LIVE}},
        {.process = {.pid = 9, .user = 500, .life = LIFE_LIVE}},
        {.process = {.pid = 9, .user = USER + 1, .life = LIFE_LIVE, .cgroup.service = true}},
        {.process = {.pid = 9, .user = 0, .life = LIFE_LIVE, .parks = true}},
        {.process = {.pid = 9, .user = 0, .life = LIFE_LIVE}, .incomplete = true},
        {.process = {.pid = 9, .user = 0, .life = LIFE_LIVE}, .fuse = true},
    };
    for (size_t i = 0; i < COUNT_OF(doubts); i++) {
        set_up(NULL);
        w.scene = (struct scene){.ledger = &w.ledger, .known = {0, w.known}};
        w.processes[w.process_count++] = doubts[i].process;
        w.incomplete = doubts[i].incomplete;
        w.inventory.fuse_stalled = doubts[i].fuse;
        add_context(0);
        assert_false(judge_after_grace());
        assert_worst(SEVERITY_WARN, "leftover", "no descriptor in sight");
    }
}

TEST(grace_for_an_orphan_starts_when_its_last_keeper_ends)
{
    add_process(9, USER, LIFE_LIVE, 0);
    add_context(0);
    look(EPILOG);
    w.process_count = 0;
    judge(EPILOG + HOUR);
    assert_int_equal(w.findings.count, 0);
    assert_int_equal(stuck_wait_until(&w.inventory, &w.config, EPILOG + HOUR),
                     EPILOG + HOUR + GRACE);
}

TEST(an_heir_that_hangs_in_its_exit_is_the_holder)
{
    add_process(9, USER, LIFE_BLOCKED, 0);
    add_context(0);
    judge_after_grace();
    assert_worst(SEVERITY_DRAIN, "unkillable", "pid 9");
}

TEST(the_child_of_an_ended_creator_is_named)
{
    add_process(8, USER, LIFE_LIVE, 0);
    add_process(9, USER, LIFE_LIVE, 1);
    add_context(0);
    assert_true(judge_after_grace());
    assert_worst(SEVERITY_WARN, "leftover", "pid 9 (rank, uid 1500) of job 41 is still running");
}

TEST(what_is_not_the_jobs_is_in_use)
{
    add_process(2, USER, LIFE_LIVE, 1)->started = JOB_START - SECOND;
    add_process(3, USER + 1, LIFE_LIVE, 1);
    add_process(4, USER, LIFE_LIVE, 1)->ours = true;
    add_process(5, USER, LIFE_LIVE, 1)->cgroup.service = true;
    TEXT_COPY(add_process(6, USER, LIFE_LIVE, 1)->cgroup.job, "410");
    for (pid_t pid = 2; pid <= 6; pid++)
        add_context(pid);
    assert_quiet();
}

TEST(another_job_of_the_same_user_keeps_what_it_could_have_started)
{
    struct process *rank = add_process(7, USER, LIFE_LIVE, 1);
    add_context(7);
    add_running_job(USER, rank->started);
    assert_quiet();
    add_running_job(USER, rank->started + SECOND);
    judge_after_grace();
    assert_worst(SEVERITY_WARN, "leftover", "pid 7");
}

TEST(without_a_prolog_only_the_cgroup_tells)
{
    struct process *rank = add_process(7, USER, LIFE_LIVE, 1);
    add_context(7);
    w.scene.ended = NULL;
    assert_quiet();
    TEXT_COPY(rank->cgroup.job, "41");
    judge_after_grace();
    assert_worst(SEVERITY_WARN, "leftover", "pid 7");
}

TEST(a_leftover_is_remembered_but_not_held_against_the_next_job)
{
    struct process *rank = add_process(7, USER, LIFE_LIVE, 1);
    add_context(7);
    judge_after_grace();
    w.scene = (struct scene){.job = "42", .ledger = &w.ledger, .known = w.scene.known};
    judge(EPILOG + HOUR);
    assert_worst(SEVERITY_INFO, "leftover", "of job 41");
    assert_false(stuck_needs_amounts(&w.inventory, &w.scene, &w.config));
    w.scene.job = NULL;
    judge(EPILOG + HOUR);
    assert_worst(SEVERITY_WARN, "leftover", "of job 41");
    rank->started += HOUR; /* its pid has gone to another process */
    assert_quiet();
}

TEST(each_limit_drains_when_all_leftovers_together_pass_it)
{
    const struct {
        uint64_t *limit;
        uint64_t held;
        const char *words;
    } limits[] = {
        {&w.config.max_leftover_contexts, 2, "(max_leftover_contexts 1)"},
        {&w.config.max_leftover_queue_pairs, 24, "(max_leftover_queue_pairs 23)"},
        {&w.config.max_leftover_completion_queues, 4, "(max_leftover_completion_queues 3)"},
        {&w.config.max_leftover_memory_regions, 6, "(max_leftover_memory_regions 5)"},
        {&w.config.max_leftover_memory, 2 << 20, "(max_leftover_memory 2"},
    };
    add_context(add_process(7, USER, LIFE_LIVE, 1)->pid);
    add_context(add_process(8, USER, LIFE_LIVE, 1)->pid);
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        *limits[i].limit = limits[i].held - 1;
        assert_false(judge_after_grace());
        assert_worst(SEVERITY_DRAIN, "leftover", limits[i].words);
        *limits[i].limit = limits[i].held;
        assert_true(judge_after_grace());
    }
}

TEST(a_context_that_a_running_job_may_hold_counts_toward_no_limit)
{
    add_process(8, USER + 1, LIFE_LIVE, 1);
    add_process(9, USER, LIFE_LIVE, 1);
    add_context(0);
    add_context(0);
    w.config.max_leftover_queue_pairs = 1;
    judge_after_grace();
    assert_worst(SEVERITY_WARN, "leftover", "may hold");
}

TEST(many_stuck_ranks_make_few_findings)
{
    for (pid_t pid = 1; pid <= 16; pid++)
        add_context(add_process(pid, USER, LIFE_BLOCKED, 1)->pid);
    judge_after_grace();
    assert_int_equal(w.findings.count, 8);
}

TEST(a_holder_that_cannot_be_looked_for_is_unchecked)
{
    add_context(0);
    assert_false(stuck_judge(&w.inventory, &w.scene, &w.config, EPILOG, &w.findings));
    assert_worst(SEVERITY_INFO, "", "1 context unchecked");
}

#define CASE(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_blocked_holder_drains_at_grace_and_no_sooner),
        CASE(a_later_check_does_not_wait_again),
        CASE(what_starts_to_die_during_the_wait_does_not_prolong_it),
        CASE(slow_freeing_drains_only_once_it_stands_still),
        CASE(a_process_that_runs_or_waits_for_a_processor_is_not_stuck),
        CASE(a_process_that_its_user_blocks_never_drains),
        CASE(a_plain_wait_drains_only_once_no_user_could_hold_the_lock),
        CASE(a_rule_that_is_off_neither_waits_nor_reports),
        CASE(a_context_that_nothing_holds_drains),
        CASE(a_service_with_its_own_context_does_not_explain_an_orphan),
        CASE(any_doubt_keeps_an_orphan_from_draining),
        CASE(grace_for_an_orphan_starts_when_its_last_keeper_ends),
        CASE(an_heir_that_hangs_in_its_exit_is_the_holder),
        CASE(the_child_of_an_ended_creator_is_named),
        CASE(what_is_not_the_jobs_is_in_use),
        CASE(another_job_of_the_same_user_keeps_what_it_could_have_started),
        CASE(without_a_prolog_only_the_cgroup_tells),
        CASE(a_leftover_is_remembered_but_not_held_against_the_next_job),
        CASE(each_limit_drains_when_all_leftovers_together_pass_it),
        CASE(a_context_that_a_running_job_may_hold_counts_toward_no_limit),
        CASE(many_stuck_ranks_make_few_findings),
        CASE(a_holder_that_cannot_be_looked_for_is_unchecked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
