#include "probe/responder.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "probe/channel.h"

#define RUN_DIR "/run/railcheck"
#define STOP_PATIENCE SECOND
#define START_PATIENCE (2 * SECOND)
#define CRASH_PAUSE ((msec)200)
#define DESCRIPTORS (8 * CALLERS_MAX)

/* The content of the file that a responder keeps locked. */
struct badge {
    uint64_t stamp;
    uint64_t detached;
};

/* A port belongs to a network namespace, and so does its responder. */
static int open_badge(int flags)
{
    struct stat network = {0};
    char path[64];
    stat("/proc/self/ns/net", &network);
    TEXT_FORMAT(path, RUN_DIR "/responder-%ju", (uintmax_t)network.st_ino);
    if (flags & O_CREAT)
        mkdir(RUN_DIR, 0755);
    return open(path, flags | O_CLOEXEC | O_NOFOLLOW, 0600);
}

/* Of the program and of the settings that a responder uses. */
static uint64_t stamp_of(const struct config *config)
{
    struct stat program = {0};
    stat("/proc/self/exe", &program);
    const uint64_t numbers[] = {
        program.st_size, program.st_mtim.tv_sec, program.st_mtim.tv_nsec,
        config->port,    config->auth,           config->timeout,
    };
    const char *const texts[] = {
        config->listen, config->allow, config->munge_socket, config->user,
        config->rails,  config->ports, config->ignore_ports, config->state_dir,
    };
    uint64_t stamp = mix_bytes(0, numbers, sizeof(numbers));
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        stamp = mix_bytes(stamp, texts[i], strlen(texts[i]));
    return stamp;
}

struct responder_status responder_status(const struct config *config)
{
    struct responder_status status = {0};
    struct flock lock = {.l_type = F_WRLCK};
    struct badge badge = {0};
    int fd = open_badge(O_RDONLY);
    if (fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_pid > 0) {
        status.pid = lock.l_pid;
        status.current =
            read(fd, &badge, sizeof(badge)) == sizeof(badge) && badge.stamp == stamp_of(config);
        status.detached = badge.detached;
    }
    file_close(fd);
    return status;
}

/* The descriptor stays open, as closing it would drop the lock. */
static void wear_badge(const struct config *config, bool detached)
{
    struct badge badge = {stamp_of(config), detached};
    int fd = open_badge(O_RDWR | O_CREAT);
    if (fd < 0 || write(fd, &badge, sizeof(badge)) != sizeof(badge) ||
        fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        log_warning("cannot keep a lock in " RUN_DIR ", so 'serve --stop' will not work: %m");
}

int responder_stop(const struct config *config, struct error *error)
{
    pid_t pid = responder_status(config).pid;
    if (pid && kill(pid, SIGTERM) < 0 && errno != ESRCH)
        return error_set(error, "cannot stop the responder, pid %d: %m", (int)pid);
    msec patience = clock_now() + STOP_PATIENCE;
    while (pid && responder_status(config).pid == pid) {
        if (clock_left(patience) == 0)
            return kill(pid, SIGKILL) == 0 ? 0 : error_set(error, "cannot kill the responder: %m");
        clock_sleep(2, patience);
    }
    return 0;
}

static int listen_at(const struct ip *ip, uint16_t port)
{
    const int yes = 1, no = 0;
    union socket_address address;
    socklen_t length = ip_to_socket(ip, port, &address);
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) == 0 &&
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes)) == 0 &&
        (ip_is_v4(ip) || setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof(no)) == 0) &&
        bind(fd, &address.any, length) == 0 && listen(fd, 2 * CALLERS_MAX) == 0)
        return fd;
    file_close(fd);
    return -1;
}

/* `listen` may be a subnet, so that one config file serves every node. */
static int find_own_address(const char *setting, struct ip *ip, struct error *error)
{
    struct subnet subnet;
    struct ifaddrs *interfaces;
    if (subnet_parse(setting, &subnet) < 0)
        return error_set(error, "listen: '%s' is not an address or a subnet", setting);
    *ip = subnet.ip;
    if (subnet.bits == 128)
        return 0;
    if (getifaddrs(&interfaces) < 0)
        return error_set(error, "cannot list the network interfaces: %m");
    bool found = false;
    for (const struct ifaddrs *item = interfaces; item && !found; item = item->ifa_next) {
        *ip = ip_from_socket(item->ifa_addr);
        found = ip_is_set(ip) && subnet_holds(&subnet, ip);
    }
    freeifaddrs(interfaces);
    return found ? 0 : error_set(error, "listen: this node has no address in %s", setting);
}

static int check_allow(const char *list, struct error *error)
{
    char word[128];
    struct subnet subnet;
    while (text_next_word(&list, word, sizeof(word)))
        if (subnet_parse(word, &subnet) < 0)
            return error_set(error, "allow: '%s' is not an address or a subnet", word);
    return 0;
}

static int open_listener(const struct config *config, struct error *error)
{
    struct ip ip = {0};
    if (channel_check_ports(config, error) < 0 || check_allow(config->allow, error) < 0 ||
        (*config->listen && find_own_address(config->listen, &ip, error) < 0))
        return -1;
    int fd = listen_at(&ip, (uint16_t)config->port);
    if (fd < 0 && errno == EAFNOSUPPORT && !*config->listen)
        fd = listen_at(&(struct ip){{[10] = 0xff, [11] = 0xff}}, (uint16_t)config->port);
    return fd < 0 ? error_set(error, "cannot listen on port %d: %m", (int)config->port) : fd;
}

static void raise_limit(int resource, rlim_t wanted)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0 || limit.rlim_cur >= wanted ||
        setrlimit(resource, &(struct rlimit){wanted, MAX(wanted, limit.rlim_max)}) == 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
}

/* What is left is the right to call other responders, from a reserved port. */
static int drop_privileges(const char *name, struct error *error)
{
    const struct passwd *user = getpwnam(name);
    if (!user)
        return error_set(error, "user: there is no user '%s'", name);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = 1U << CAP_NET_BIND_SERVICE, .permitted = 1U << CAP_NET_BIND_SERVICE},
    };
    raise_limit(RLIMIT_MEMLOCK, RLIM_INFINITY);
    raise_limit(RLIMIT_NOFILE, DESCRIPTORS);
    if (prctl(PR_SET_KEEPCAPS, 1) < 0 || setgroups(0, NULL) < 0 || setgid(user->pw_gid) < 0 ||
        setuid(user->pw_uid) < 0 || syscall(SYS_capset, &header, kept) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_set(error, "cannot become user '%s': %m", name);
    return 0;
}

static int prepare(const struct config *config, bool detached, struct error *error)
{
    int listener = open_listener(config, error);
    if (listener < 0)
        return -1;
    wear_badge(config, detached);
    if (drop_privileges(config->user, error) == 0)
        return listener;
    file_close(listener);
    return -1;
}

static volatile sig_atomic_t listening_socket = -1;

/* A session that is blocked in a driver outlives us, and must not keep the port. */
static void release_port(int signal_number)
{
    (void)signal_number;
    shutdown(listening_socket, SHUT_RDWR);
    _exit(0);
}

static void take_signals(int listener)
{
    sigset_t none;
    listening_socket = listener;
    signal(SIGTERM, release_port);
    signal(SIGINT, release_port);
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

_Noreturn static void be_session(const struct host *host, int listener, pid_t responder)
{
    signal(SIGTERM, SIG_DFL);
    file_make_room();
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == responder)
        session_serve(host, listener);
    exit(0);
}

/* Listing the adapters opens none, and loads their libraries once for all sessions. */
static void load_providers(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    if (devices)
        ibv_free_device_list(devices);
}

_Noreturn static void serve(const struct host *host, int listener)
{
    take_signals(listener);
    load_providers();
    for (pid_t responder = getpid();;) {
        if (poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, -1) < 1)
            continue;
        pid_t session = fork();
        if (session == 0)
            be_session(host, listener, responder);
        int status = 0;
        if (session < 0 || waitpid(session, &status, 0) < 0)
            log_error("the responder cannot run a session: %m");
        else if (status != 0)
            log_error("a session of the responder ended with wait status %d", status);
        if (session < 0 || status != 0)
            clock_sleep(CRASH_PAUSE, INT64_MAX);
    }
}

int responder_run(const struct host *host, struct error *error)
{
    int listener = prepare(host->config, false, error);
    if (listener < 0)
        return -1;
    serve(host, listener);
}

/* Ours all close on exec, and none that was inherited does. */
static void close_inherited(void)
{
    DIR *listing = file_list(AT_FDCWD, "/proc/self/fd");
    uint64_t fd;
    for (const char *name; listing && (name = file_next_name(listing));)
        if (parse_count(name, &fd) == 0 && fd > STDERR_FILENO && fcntl((int)fd, F_GETFD) == 0)
            close((int)fd);
    if (listing)
        closedir(listing);
}

/* slurmd shields itself from the OOM killer, and its children inherit that. */
static void reset_oom_score(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        file_write_all(fd, "0", 1);
    file_close(fd);
}

/* Writes to `report` why it cannot start, or closes it once it listens. */
_Noreturn static void be_daemon(const struct host *host, int report)
{
    struct error error;
    close_inherited();
    reset_oom_score();
    log_set_mode(LOG_FOR_DAEMON);
    int listener = setsid() < 0 || child_detach_streams() < 0 || chdir("/") < 0
                       ? error_set(&error, "cannot detach: %m")
                       : prepare(host->config, true, &error);
    if (listener < 0) {
        file_write_all(report, error.text, strlen(error.text));
        _exit(1);
    }
    close(report);
    serve(host, listener);
}

static int start_daemon(const struct host *host, struct error *error)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) < 0)
        return error_set(error, "cannot start the responder: %m");
    pid_t daemon = fork();
    if (daemon == 0) {
        close(report[0]);
        be_daemon(host, report[1]);
    }
    file_close(report[1]);
    char said[sizeof(error->text)] = "";
    int status = daemon < 0 ? error_set(error, "cannot start the responder: %m") : 0;
    if (wait_readable(report[0], clock_now() + START_PATIENCE, NULL) &&
        read(report[0], said, sizeof(said) - 1) > 0)
        status = error_set(error, "%s", said);
    close(report[0]);
    return status;
}

int responder_detach(const struct host *host, struct error *error)
{
    struct responder_status status = responder_status(host->config);
    if (status.current)
        return 0;
    if (status.pid && responder_stop(host->config, error) < 0)
        return -1;
    if (start_daemon(host, error) == 0)
        return 0;
    /* Prologs that start together race for the port, and any winner will do. */
    clock_sleep(20, INT64_MAX);
    return responder_status(host->config).current ? 0 : -1;
}
