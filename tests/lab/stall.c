/*
 * Makes others wait in the kernel, where no signal reaches them, until this program ends. It
 * prints "stalled" once they would. For root, in a guest.
 *
 *   stall fuse FOLDER UID   mounts that user's file system, which takes requests and answers none
 *   stall rtnl              keeps the network lock, which soft-RoCE takes to query a port
 */
#include <err.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <linux/userfaultfd.h>
#include <net/if.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEED(condition) ((condition) ? (void)0 : err(1, "%s", #condition))
#define PAGE 4096

static void say(const char *word)
{
    puts(word);
    fflush(stdout);
}

static void stall_fuse(const char *folder, const char *user)
{
    static union {
        struct fuse_in_header header;
        char room[1 << 16];
    } request;
    char options[128];
    int fuse = open("/dev/fuse", O_RDWR);
    snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=%s,group_id=%s", fuse, user,
             user);
    NEED(mount("stall", folder, "fuse", 0, options) == 0);
    NEED(read(fuse, &request, sizeof(request)) > 0);
    struct {
        struct fuse_out_header header;
        struct fuse_init_out body;
    } reply = {{sizeof(reply), 0, request.header.unique}, {.major = 7, .minor = 23}};
    NEED(write(fuse, &reply, sizeof(reply)) > 0);
    say("stalled");
    while (read(fuse, &request, sizeof(request)) > 0)
        say("asked");
}

/* The kernel writes this list under the lock, into a page that never arrives. */
static void *list_interfaces(void *page)
{
    struct ifconf list = {.ifc_len = PAGE, .ifc_buf = page};
    ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCGIFCONF, &list);
    return NULL;
}

static void stall_rtnl(void)
{
    int faults = (int)syscall(SYS_userfaultfd, 0);
    void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct uffdio_register range = {{(unsigned long)page, PAGE}, UFFDIO_REGISTER_MODE_MISSING, 0};
    struct uffd_msg fault;
    pthread_t thread;
    NEED(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    NEED(ioctl(faults, UFFDIO_REGISTER, &range) == 0);
    NEED(pthread_create(&thread, NULL, list_interfaces, page) == 0);
    NEED(read(faults, &fault, sizeof(fault)) > 0);
    say("stalled");
    pause();
}

int main(int count, char **argv)
{
    if (count == 4 && strcmp(argv[1], "fuse") == 0)
        stall_fuse(argv[2], argv[3]);
    else if (count == 2 && strcmp(argv[1], "rtnl") == 0)
        stall_rtnl();
    else
        errx(2, "usage: stall fuse FOLDER UID | stall rtnl");
    return 0;
}
