/* RDMA netlink's replies, each after its length in two bytes. These stand in for libnl's calls. */
#include <errno.h>
#include <netlink/netlink.h>
#include <stdlib.h>

#include "input.h"
#include "observe/resources.h"

static struct input input;

int nl_connect(struct nl_sock *socket, int protocol)
{
    (void)socket, (void)protocol;
    return 0;
}

int nl_send_auto(struct nl_sock *socket, struct nl_msg *message)
{
    (void)socket, (void)message;
    return 0;
}

int nl_recv(struct nl_sock *socket, struct sockaddr_nl *sender, unsigned char **reply,
            struct ucred **credentials)
{
    uint16_t length;
    (void)socket, (void)sender, (void)credentials;
    input_take(&input, &length, sizeof(length));
    length = length < input.size ? length : (uint16_t)input.size;
    errno = ENODATA;
    *reply = length ? malloc(length) : NULL;
    return *reply ? (int)input_take(&input, *reply, length) : -1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct adapters adapters = {2, {{.name = "rxe0"}, {.name = "rxe1"}}};
    static struct contexts contexts;
    struct error error;
    input = (struct input){data, size};
    if (resources_list(&adapters, &contexts, &error) < 0)
        return 0;
    for (size_t i = 0; i < contexts.count; i++) {
        assert(i == 0 || contexts.items[i - 1].key < contexts.items[i].key);
        contexts.items[i].wanted = true;
    }
    resources_weigh(&adapters, &contexts, &error);
    resources_count(&adapters, &contexts, &error);
    return 0;
}
