#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "observe/process.h"

static void cgroups_name_the_job_or_a_service(void **state)
{
    static const struct {
        const char *text;
        const char *job;
        bool service;
    } cases[] = {
        {"4:freezer:/slurm/uid_1500/job_41/step_0\n1:name=systemd:/system.slice/slurmd.service\n",
         "41", false},
        {"2:cpu,cpuacct:/\n3:memory:/slurm_n1/uid_0/job_7/step_batch/task_0\n", "7", false},
        {"0::/system.slice/slurmstepd.scope/job_41/step_0/user/task_3\n", "41", false},
        {"0::/system.slice/n1_slurmstepd.scope/job_41/step_0/user/uid_1/job_9\n", "41", false},
        {"0::/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0/user/task_0\n", "", false},
        {"5:cpuset:/pbs_jobs.service/jobid/17[3].head\n", "17[3].head", false},
        {"0::/user.slice/user-1500.slice/user@1500.service/slurmstepd.scope/job_41\n", "", false},
        {"0::/system.slice/opensm.service\n", "", true},
        {"0::/system.slice/crond.service\n", "", false},
        {"0::/system.slice/pbs.service\n", "", false},
        {"0::/\n", "", false},
        {"nonsense\n:\n", "", false},
        {"", "", false},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[256];
        struct cgroup cgroup;
        TEXT_COPY(text, cases[i].text);
        cgroup_parse(text, &cgroup);
        assert_string_equal(cgroup.job, cases[i].job);
        assert_int_equal(cgroup.service, cases[i].service);
    }
}

static void a_name_cannot_pose_as_other_fields(void **state)
{
    struct process process;
    (void)state;
    prctl(PR_SET_NAME, "a) Z\nTgid:\t1 (");
    assert_int_equal(process_read(getpid(), &process, NULL), 0);
    assert_int_equal(process.pid, getpid());
    assert_int_equal(process.user, getuid());
    assert_int_equal(process.life, LIFE_LIVE);
    assert_false(process.ours);
    assert_in_range(process.started, 1, clock_now());
}

static void a_zombie_and_a_free_pid_are_gone(void **state)
{
    struct process process;
    siginfo_t ending;
    (void)state;
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    assert_int_equal(waitid(P_PID, (id_t)child, &ending, WEXITED | WNOWAIT), 0);
    assert_int_equal(process_read(child, &process, NULL), 0);
    assert_int_equal(process.life, LIFE_GONE);
    waitpid(child, NULL, 0);
    assert_int_equal(process_read(child, &process, NULL), 0);
    assert_int_equal(process.life, LIFE_GONE);
}

static void a_wait_for_a_file_server_is_no_fault_of_the_node(void **state)
{
    (void)state;
    assert_non_null(process_excuse("[<0>] cl_sync_io_wait+0x1c/0x40 [obdclass]\n"));
    assert_non_null(process_excuse("[<0>] nfs4_do_close+0x1c/0x40 [nfsv4]\n"));
    assert_null(process_excuse("[<0>] cmd_exec+0x1c/0x40 [mlx5_core]\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_for_a_file_server_is_no_fault_of_the_node),
        cmocka_unit_test(cgroups_name_the_job_or_a_service),
        cmocka_unit_test(a_name_cannot_pose_as_other_fields),
        cmocka_unit_test(a_zombie_and_a_free_pid_are_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
