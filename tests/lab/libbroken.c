/* For LD_PRELOAD: the first BROKEN_CALLS protection domains on rxe1 fail with an I/O error. */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

__attribute__((visibility("default"))) struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    static long calls;
    const char *broken = getenv("BROKEN_CALLS");
    if (broken && strcmp(context->device->name, "rxe1") == 0 &&
        calls++ < strtol(broken, NULL, 10)) {
        errno = EIO;
        return NULL;
    }
    struct ibv_pd *(*real)(struct ibv_context *) = dlvsym(RTLD_NEXT, "ibv_alloc_pd", "IBVERBS_1.1");
    return real(context);
}
