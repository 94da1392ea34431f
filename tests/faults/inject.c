/*
 * Runs railcheck, and spoils one system call of one of its threads or workers. x86-64 only.
 *
 *     inject TASK CALL ERRNO[+]|kill-hook|kill-caller PROGRAM ARGUMENT...
 *
 * Tasks count from 0 in the order of their birth, and each one's calls from 1. strace can't do
 * this: it spoils the Nth call of every task at once, so that the first failure hides the others.
 * With a plus, every later call of that kind fails too, in any task.
 * Calls count from main()'s umask() until the next, by which libstarve.so marks its own report.
 * It ends when every task has, with the program's status, and prints lines that begin "inject: ".
 */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define TASKS_MAX 1024
#define CALL_STOP (SIGTRAP | 0x80)

static struct task {
    long calls;
    pid_t id;
    bool inside;
    bool spoilt;
} tasks[TASKS_MAX];

static long task_count;
static bool counting;
static long chosen_task;
static long chosen_call;
static const char *fault;
static unsigned long long lasting = -1ULL;

static struct task *task_of(pid_t id)
{
    long place = 0;
    while (place < task_count && tasks[place].id != id)
        place++;
    if (place == TASKS_MAX)
        abort();
    task_count += place == task_count;
    tasks[place].id = id;
    return &tasks[place];
}

/* The kernel never fails the others when their arguments are right, and the C library knows it. */
static bool can_fail(unsigned long long call)
{
    static const unsigned sure[] = {
        SYS_brk,     SYS_exit,   SYS_exit_group,      SYS_futex,          SYS_getpid,
        SYS_getppid, SYS_gettid, SYS_getuid,          SYS_geteuid,        SYS_rt_sigreturn,
        SYS_rseq,    SYS_umask,  SYS_set_robust_list, SYS_rt_sigprocmask, SYS_clock_gettime,
        SYS_wait4,
    };
    for (size_t i = 0; i < sizeof(sure) / sizeof(sure[0]); i++)
        if (call == sure[i])
            return false;
    return true;
}

static void enter_call(struct task *task, struct user_regs_struct *registers)
{
    unsigned long long call = registers->orig_rax;
    counting ^= call == SYS_umask;
    if (!counting || !can_fail(call))
        return;
    if (++task->calls == chosen_call && task - tasks == chosen_task)
        fprintf(stderr, "inject: spoilt %llu\n", call);
    else if (call != lasting)
        return;
    if (strchr(fault, '+'))
        lasting = call;
    if (strncmp(fault, "kill", 4) == 0) {
        kill(strcmp(fault, "kill-hook") == 0 ? tasks[0].id : task->id, SIGKILL);
        return;
    }
    task->spoilt = true;
    /* A close() that fails has given up its descriptor all the same. */
    if (call != SYS_close)
        registers->orig_rax = -1ULL;
}

static void at_call(struct task *task)
{
    struct user_regs_struct registers;
    task->inside = !task->inside;
    if ((!task->inside && !task->spoilt) || ptrace(PTRACE_GETREGS, task->id, 0, &registers) < 0)
        return;
    if (task->inside)
        enter_call(task, &registers);
    else
        registers.rax = -strtoull(fault, NULL, 10);
    if (task->spoilt)
        ptrace(PTRACE_SETREGS, task->id, 0, &registers);
    task->spoilt &= task->inside;
}

/* The scheduler's commands are let go, as they are not ours. */
static void at_stop(struct task *task, int status)
{
    int event = status >> 16;
    long number = WSTOPSIG(status);
    unsigned long child;
    if (number == CALL_STOP)
        at_call(task);
    else if (event && event != PTRACE_EVENT_EXEC &&
             !ptrace(PTRACE_GETEVENTMSG, task->id, 0, &child))
        task_of((pid_t)child);
    bool for_us = event || number == CALL_STOP || number == SIGSTOP;
    ptrace(event == PTRACE_EVENT_EXEC && task != tasks ? PTRACE_DETACH : PTRACE_SYSCALL, task->id,
           0, for_us ? 0 : number);
}

static int follow(pid_t hook)
{
    int result = 125;
    int status;
    for (pid_t id; (id = waitpid(-1, &status, __WALL)) > 0;) {
        if (WIFSTOPPED(status))
            at_stop(task_of(id), status);
        else if (id == hook)
            result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL)
            fprintf(stderr, "inject: crash %d\n", WTERMSIG(status));
    }
    for (long i = 0; i < task_count; i++)
        fprintf(stderr, "inject: calls %ld\n", tasks[i].calls);
    return result;
}

int main(int argc, char **argv)
{
    if (argc < 5)
        return 125;
    chosen_task = strtol(argv[1], NULL, 10);
    chosen_call = strtol(argv[2], NULL, 10);
    fault = argv[3];
    pid_t hook = fork();
    if (hook == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && raise(SIGSTOP) == 0)
            execvp(argv[4], argv + 4);
        _exit(125);
    }
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                   PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    if (hook < 0 || waitpid(hook, NULL, 0) < 0 || ptrace(PTRACE_SETOPTIONS, hook, 0, options) < 0 ||
        ptrace(PTRACE_SYSCALL, task_of(hook)->id, 0, 0) < 0)
        return 125;
    return follow(hook);
}
