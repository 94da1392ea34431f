/*
 * holder DEVICE QUEUE_PAIRS WAY [PATH]
 *
 * Opens the device with one completion queue, a 1 MiB region and these queue pairs, and keeps them
 * in one of the ways below. Prints "ready PID", of the process that is left, and stays.
 */
#include <err.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEED(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

static char **arguments;
static int device = -1;

static void *create(void *unused)
{
    static char memory[1 << 20];
    struct ibv_device **found = ibv_get_device_list(NULL);
    while (found && *found && strcmp(ibv_get_device_name(*found), arguments[1]) != 0)
        found++;
    NEED(found && *found);
    struct ibv_context *context = ibv_open_device(*found);
    NEED(context);
    struct ibv_pd *domain = ibv_alloc_pd(context);
    struct ibv_cq *queue = ibv_create_cq(context, 1, NULL, NULL, 0);
    NEED(domain && queue && ibv_reg_mr(domain, memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE));
    struct ibv_qp_init_attr pair = {
        .send_cq = queue, .recv_cq = queue, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    for (long left = strtol(arguments[2], NULL, 10); left > 0; left--)
        NEED(ibv_create_qp(domain, &pair));
    device = context->cmd_fd;
    return unused;
}

static void announce(void)
{
    printf("ready %d\n", (int)getpid());
    fflush(stdout);
}

static void *stay(void *unused)
{
    announce();
    pause();
    return unused;
}

/* The creator ends, and the child goes on once it has. */
static void become_child(void)
{
    pid_t creator = getpid();
    pid_t child = fork();
    NEED(child >= 0);
    if (child > 0)
        _exit(0);
    while (getppid() == creator)
        usleep(1000);
}

/* A new program has none of the old one's mappings, nor its descriptor of the device. */
static void forget_device(void)
{
    execl("/proc/self/exe", "holder", "", "", "idle", NULL);
    err(1, "exec");
}

static void send_descriptor(int socket, int descriptor)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &descriptor, sizeof(descriptor));
    struct msghdr message = {.msg_iov = &(struct iovec){"x", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    NEED(sendmsg(socket, &message, 0) == 1);
}

/* With `cycle`, the socket that holds the device is itself held only by its own queue. */
static void park(int cycle)
{
    int ends[2];
    NEED(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    send_descriptor(ends[0], device);
    if (cycle)
        send_descriptor(ends[0], ends[1]);
    close(ends[0]);
}

static void register_with_ring(void)
{
    struct io_uring_params parameters = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &parameters);
    NEED(ring >= 0 && fcntl(ring, F_SETFD, 0) == 0);
    NEED(syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES, &device, 1) == 0);
}

/* A splice keeps the pipe's lock while it waits for data, and no signal ends a wait for that. */
static void wait_for_pipe_lock(void)
{
    int sockets[2];
    int ends[2];
    char byte;
    NEED(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0 && pipe(ends) == 0);
    if (fork() == 0)
        _exit(splice(sockets[0], NULL, ends[1], NULL, 1, 0) < 0);
    NEED(fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0);
    while (read(ends[0], &byte, 1) < 0)
        usleep(1000);
}

static int way_is(const char *name)
{
    return strcmp(arguments[3], name) == 0;
}

int main(int count, char **argv)
{
    pthread_t thread;
    NEED(count >= 4);
    arguments = argv;
    if (way_is("thread"))
        NEED(pthread_create(&thread, NULL, create, NULL) == 0 && pthread_join(thread, NULL) == 0);
    else if (!way_is("idle"))
        create(NULL);

    if (way_is("child") || way_is("mapping") || way_is("socket") || way_is("ring"))
        become_child();
    if (way_is("mapping"))
        close(device);
    if (way_is("socket") || way_is("cycle"))
        park(way_is("cycle"));
    if (way_is("ring"))
        register_with_ring();
    if (way_is("socket") || way_is("ring"))
        forget_device();
    if (way_is("headless")) {
        NEED(pthread_create(&thread, NULL, stay, NULL) == 0);
        pthread_exit(NULL);
    }

    announce();
    if (way_is("pipe"))
        wait_for_pipe_lock();
    if (way_is("stat"))
        stat(argv[4], &(struct stat){0});
    if (!way_is("cycle"))
        pause();
    return 0;
}
