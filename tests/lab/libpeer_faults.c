/*
 * For LD_PRELOAD. While /tmp/block exists, making a queue pair does not return. While
 * /tmp/no-memory exists, it fails. While /tmp/slow-names exists, looking up n3 does not return.
 */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

static void wait_while(const char *path)
{
    while (access(path, F_OK) == 0)
        usleep(100000);
}

EXPORT struct ibv_qp *ibv_create_qp(struct ibv_pd *domain, struct ibv_qp_init_attr *shape)
{
    __typeof__(ibv_create_qp) *real = dlvsym(RTLD_NEXT, "ibv_create_qp", "IBVERBS_1.1");
    wait_while("/tmp/block");
    if (access("/tmp/no-memory", F_OK) != 0)
        return real(domain, shape);
    errno = ENOMEM;
    return NULL;
}

EXPORT int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                       struct addrinfo **found)
{
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    if (name && strcmp(name, "n3") == 0)
        wait_while("/tmp/slow-names");
    return real(name, service, hints, found);
}
