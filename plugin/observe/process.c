#include "observe/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* The kernel's task flags, and the inode of its first PID namespace. No header exports them. */
#define PF_EXITING 0x4
#define PF_DUMPCORE 0x200
#define PF_SIGNALED 0x400
#define PF_KTHREAD 0x200000
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

#define TEXT_MAX (1 << 20) /* a status file lists up to 65,536 groups */
#define WALKS_MAX 5
#define WAITS_FOR_FUSE "it waits for a FUSE file system"
#define FRAMES_SHOWN 4

/* Fields of a stat file, as proc(5) numbers them. */
enum {
    STAT_STATE = 3,
    STAT_FLAGS = 9,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_STARTED = 22,
    STAT_PENDING = 31,
    STAT_FIELDS
};

struct thread {
    char state;
    uint64_t fields[STAT_FIELDS];
};

struct path {
    char text[96];
};

static struct path path_of(pid_t pid, pid_t thread, const char *file)
{
    struct path path;
    TEXT_FORMAT(path.text, "/proc/%d/task/%d/%s", (int)pid, (int)thread, file);
    return path;
}

static bool has_ended(void)
{
    return errno == ENOENT || errno == ESRCH;
}

static pid_t pid_named(const char *name)
{
    uint64_t pid;
    return parse_count(name, &pid) == 0 && pid <= INT_MAX ? (pid_t)pid : 0;
}

/* `label` begins with a newline. The kernel escapes those in the one value that a user sets. */
static uint64_t labelled(const char *text, const char *label, int base)
{
    const char *line = strstr(text, label);
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

static int read_thread(pid_t pid, pid_t id, struct thread *thread)
{
    char text[1024];
    if (file_read_value(AT_FDCWD, path_of(pid, id, "stat").text, text, sizeof(text)) < 0)
        return -1;
    char *cursor = strrchr(text, ')'); /* the last, as the command may hold others */
    if (!cursor || strlen(cursor) < 4) {
        errno = EBADMSG;
        return -1;
    }
    thread->state = cursor[2];
    cursor += 3;
    for (int field = STAT_STATE + 1; field < STAT_FIELDS; field++)
        thread->fields[field] = strtoull(cursor, &cursor, 10);
    return 0;
}

/* A crash that is still writing its core file has not begun to die. */
static bool is_dying(const struct thread *thread)
{
    uint64_t flags = thread->fields[STAT_FLAGS];
    return thread->fields[STAT_PENDING] & 1U << (SIGKILL - 1) ||
           (flags & (PF_EXITING | PF_SIGNALED) && !(flags & PF_DUMPCORE));
}

/* `states` collects one letter for each state that a dying thread is in. */
static void add_thread(struct process *process, pid_t id, const struct thread *thread,
                       char states[16])
{
    if (strchr("ZX", thread->state) || thread->fields[STAT_FLAGS] & PF_KTHREAD)
        return;
    process->life = is_dying(thread) ? LIFE_EXITING : LIFE_LIVE;
    if (process->life == LIFE_LIVE || !strpbrk(states, "DI"))
        process->thread = id;
    process->ticks += thread->fields[STAT_USER_TIME] + thread->fields[STAT_SYSTEM_TIME];
    if (!strchr(states, thread->state))
        text_append(states, 16, "%c", thread->state);
}

/* One live thread makes a live process, so this seldom reads more than the first. */
static int read_life(struct process *process)
{
    char states[16] = "";
    DIR *threads = file_list(AT_FDCWD, path_of(process->pid, process->pid, "..").text);
    int status = threads ? 0 : -1;
    for (const char *name;
         status == 0 && process->life != LIFE_LIVE && (name = file_next_name(threads));) {
        struct thread thread;
        if (read_thread(process->pid, pid_named(name), &thread) < 0) {
            status = has_ended() ? 0 : -1;
            continue;
        }
        if (pid_named(name) == process->pid)
            process->started = (msec)thread.fields[STAT_STARTED] * SECOND / sysconf(_SC_CLK_TCK);
        add_thread(process, pid_named(name), &thread, states);
    }
    if (threads)
        closedir(threads);
    if (process->life == LIFE_EXITING && strchr(states, 't'))
        process->excuse = "a debugger has stopped it";
    else if (process->life == LIFE_EXITING && strpbrk(states, "DI") && !strchr(states, 'R'))
        process->life = LIFE_BLOCKED;
    return status;
}

static ino_t inode_of(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? file.st_ino : 0;
}

/* Anyone can take our name, and any capability in a user namespace of their own. */
static bool is_ours(const struct process *process, uint64_t capabilities)
{
    return text_starts(process->command, "railcheck") &&
           (process->user == 0 || (capabilities == 1U << CAP_NET_BIND_SERVICE &&
                                   inode_of(path_of(process->pid, process->pid, "ns/user").text) ==
                                       inode_of("/proc/self/ns/user")));
}

static int read_identity(pid_t thread, struct process *process)
{
    char *status = file_load(AT_FDCWD, path_of(thread, thread, "status").text, TEXT_MAX, NULL);
    if (!status)
        return -1;
    process->pid = (pid_t)labelled(status, "\nTgid:", 10);
    process->user = (uid_t)labelled(status, "\nUid:", 10);
    uint64_t capabilities = labelled(status, "\nCapPrm:", 16);
    free(status);
    if (file_read_value(AT_FDCWD, path_of(process->pid, process->pid, "comm").text,
                        process->command, sizeof(process->command)) < 0)
        return -1;
    text_clean(process->command);
    process->ours = is_ours(process, capabilities);
    return 0;
}

static int read_cgroup(struct process *process)
{
    char *text =
        file_load(AT_FDCWD, path_of(process->pid, process->thread, "cgroup").text, TEXT_MAX, NULL);
    if (!text)
        return has_ended() ? 0 : -1;
    cgroup_parse(text, &process->cgroup);
    free(text);
    return 0;
}

bool process_sees_all(void)
{
    return geteuid() == 0 && inode_of("/proc/self/ns/pid") == FIRST_PID_NAMESPACE;
}

int process_read(pid_t thread, struct process *process, struct error *error)
{
    *process = (struct process){0};
    if (read_identity(thread, process) == 0 && read_life(process) == 0 &&
        (process->life == LIFE_GONE || read_cgroup(process) == 0))
        return 0;
    *process = (struct process){0};
    return has_ended() ? 0 : error_set(error, "cannot read /proc/%d: %m", (int)thread);
}

static bool socket_holds_descriptors(int descriptors, const char *name)
{
    char path[64];
    char text[512];
    TEXT_FORMAT(path, "../fdinfo/%s", name);
    file_read_value(descriptors, path, text, sizeof(text));
    return labelled(text, "\nscm_fds:", 10) > 0;
}

static void note_device(struct process *process, const struct adapters *adapters, const char *path)
{
    const char *node = strrchr(path, '/');
    for (size_t i = 0; node && i < adapters->count; i++)
        if (node[1] && strcmp(node + 1, adapters->items[i].node) == 0 &&
            process->opened[i] < UINT8_MAX)
            process->opened[i]++;
}

/* It goes by the links' text, as stat() would wait on each file's own file system. */
int process_read_descriptors(struct process *process, const struct adapters *adapters,
                             struct error *error)
{
    DIR *descriptors = file_list(AT_FDCWD, path_of(process->pid, process->thread, "fd").text);
    if (!descriptors)
        return has_ended() ? 0 : error_set(error, "cannot list /proc/%d/fd: %m", (int)process->pid);
    for (const char *name; (name = file_next_name(descriptors));) {
        char target[128] = "";
        if (readlinkat(dirfd(descriptors), name, target, sizeof(target) - 1) < 0)
            continue;
        if (text_starts(target, "/dev/"))
            note_device(process, adapters, target);
        else if (text_starts(target, "socket:") && !process->parks)
            process->parks = socket_holds_descriptors(dirfd(descriptors), name);
    }
    closedir(descriptors);
    return 0;
}

/* Each line reads "[<0>] function+0x1c/0x40 [module]". */
static void describe_stack(char *stack, struct process *process)
{
    int shown = 0;
    for (char *line; shown < FRAMES_SHOWN && (line = strsep(&stack, "\n"));) {
        strsep(&line, " ");
        if (line && !text_starts(line, "do_syscall") && !text_starts(line, "entry_"))
            TEXT_APPEND(process->blocked_in, "%s%.*s", shown++ ? " < " : "",
                        (int)strcspn(line, "+."), line);
    }
}

const char *process_excuse(const char *stack)
{
    static const char *const remote[] = {" [lustre]", " [ptlrpc]", " [obdclass]", " [osc]", " [nfs",
                                         " [sunrpc]", " [mmfs",    " [beegfs]",   " [ceph]"};
    for (size_t i = 0; i < COUNT_OF(remote); i++)
        if (strstr(stack, remote[i]))
            return "it waits for a network file system";
    return strstr(stack, " fuse_") ? WAITS_FOR_FUSE : NULL;
}

void process_explain(int sys, struct process *process)
{
    char stack[4096];
    char wait[64];
    file_read_value(AT_FDCWD, path_of(process->pid, process->thread, "stack").text, stack,
                    sizeof(stack));
    file_read_value(AT_FDCWD, path_of(process->pid, process->thread, "wchan").text, wait,
                    sizeof(wait));
    enum frozen frozen = cgroup_frozen(sys, &process->cgroup);
    process->plain_wait = frozen == FROZEN_NOT && !strstr(stack, " [");
    const char *excuse =
        strcmp(wait, "request_wait_answer") == 0 ? WAITS_FOR_FUSE : process_excuse(stack);
    if (excuse)
        process->excuse = excuse;
    else if (frozen == FROZEN_BY_USER)
        process->excuse = "its owner has frozen it";
    describe_stack(stack, process);
    if (!*process->blocked_in && strcmp(wait, "0") != 0)
        TEXT_COPY(process->blocked_in, wait);
}

bool process_fuse_stalled(int sys)
{
    bool stalled = false;
    DIR *connections = file_list(sys, "fs/fuse/connections");
    for (const char *name; connections && !stalled && (name = file_next_name(connections));) {
        char path[64];
        char waiting[24];
        struct stat file;
        TEXT_FORMAT(path, "%s/waiting", name);
        stalled = fstatat(dirfd(connections), path, &file, 0) == 0 && file.st_uid != 0 &&
                  file_read_value(dirfd(connections), path, waiting, sizeof(waiting)) > 0 &&
                  strcmp(waiting, "0") != 0;
    }
    if (connections)
        closedir(connections);
    return stalled;
}

/* Users' processes count as keepers anyway, and they may have very many mappings. */
static int read_mappings(struct process *process, const struct adapters *adapters,
                         struct error *error)
{
    if (process->user >= FIRST_USER)
        return 0;
    char *maps = file_load(AT_FDCWD, path_of(process->pid, process->thread, "maps").text,
                           64 * (size_t)TEXT_MAX, NULL);
    if (!maps)
        return has_ended() ? 0 : error_set(error, "cannot read /proc/%d: %m", (int)process->pid);
    for (size_t i = 0; i < adapters->count; i++) {
        char ending[32];
        TEXT_FORMAT(ending, "/%s\n", adapters->items[i].node);
        process->parks |= !process->opened[i] && strstr(maps, ending);
    }
    free(maps);
    return 0;
}

static int add_process(struct processes *list, pid_t pid, const struct adapters *adapters,
                       struct error *error)
{
    if ((list->count & (list->count - 1)) == 0) {
        struct process *larger = reallocarray(list->items, 2 * list->count + 1, sizeof(*larger));
        if (!larger)
            return error_set(error, "cannot list the processes: %m");
        list->items = larger;
    }
    struct process *process = &list->items[list->count];
    if (process_read(pid, process, error) < 0)
        return -1;
    if (process->life == LIFE_GONE)
        return 0;
    list->count++;
    if (process_read_descriptors(process, adapters, error) < 0)
        return -1;
    return read_mappings(process, adapters, error);
}

static int walk(const struct adapters *adapters, struct processes *list, struct error *error)
{
    DIR *proc = file_list(AT_FDCWD, "/proc");
    if (!proc)
        return error_set(error, "cannot list /proc: %m");
    int status = 0;
    list->count = 0;
    for (const char *name; status == 0 && (name = file_next_name(proc));)
        if (pid_named(name))
            status = add_process(list, pid_named(name), adapters, error);
    if (status == 0 && errno)
        status = error_set(error, "cannot list /proc: %m");
    closedir(proc);
    return status;
}

static pid_t newest_pid(void)
{
    char text[128];
    file_read_value(AT_FDCWD, "/proc/loadavg", text, sizeof(text));
    const char *last = strrchr(text, ' ');
    return last ? pid_named(last + 1) : 0;
}

int process_list(const struct adapters *adapters, struct processes *list, struct error *error)
{
    /* Closing a socket makes the kernel free descriptors that are in flight to nobody. */
    file_close(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    *list = (struct processes){0};
    /* A program that forks and exits over and over can slip past a walk. */
    for (int walks = 0; walks < WALKS_MAX && !list->complete; walks++) {
        pid_t newest = newest_pid();
        if (walk(adapters, list, error) < 0)
            return -1;
        list->complete = newest && newest == newest_pid();
    }
    return 0;
}
