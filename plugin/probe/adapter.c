#include "probe/adapter.h"

#include <endian.h>
#include <errno.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"

#define SCRATCH_USUAL 3
#define SCRATCH_WAIT_MAX 400  /* ms; the holders may have stalled */
#define SCRATCH_WAIT_SHARE 25 /* of the time left: 0.1 s by default */
#define GIDS_MAX 256
#define GUID_SIZE 8
#define IPOIB_ADDRESS_SIZE 20 /* a queue pair's number, then the port's GID */
#define EMPTY_PKEYS_MAX 4     /* in a row; reading one is a firmware command */

/* Listing asks the kernel about every adapter, so a process, which is short-lived, does it once. */
static struct ibv_device **devices;
static int listing_failure;

static void list_devices(void)
{
    devices = ibv_get_device_list(NULL);
    listing_failure = errno;
}

static int open_context(struct adapter *adapter, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    watchdog_enter(adapter->name, "ibv_get_device_list");
    pthread_once(&once, list_devices);
    watchdog_leave();
    errno = devices ? ENODEV : listing_failure;
    if (!devices)
        return error_set(error, "ibv_get_device_list: %m");
    for (size_t i = 0; devices[i] && !adapter->context; i++)
        if (strcmp(ibv_get_device_name(devices[i]), adapter->name) == 0)
            DRIVER_CALL(adapter->context, adapter, ibv_open_device, devices[i]);
    return adapter->context ? 0 : error_set(error, "ibv_open_device: %m");
}

struct adapter *adapter_open(const char *name, struct error *error)
{
    struct adapter *adapter = calloc(1, sizeof(*adapter));
    if (!adapter) {
        error_set(error, "%m");
        return NULL;
    }
    TEXT_COPY(adapter->name, name);
    gate_init(&adapter->gate);
    if (open_context(adapter, error) == 0) {
        DRIVER_CALL(adapter->domain, adapter, ibv_alloc_pd, adapter->context);
        if (adapter->domain)
            return adapter;
        error_set(error, "ibv_alloc_pd: %m");
    }
    adapter_close(adapter);
    return NULL;
}

static void scratch_destroy(struct scratch *scratch)
{
    if (scratch->region)
        ibv_dereg_mr(scratch->region);
    if (scratch->words != MAP_FAILED)
        munmap(scratch->words, SCRATCH_SIZE);
    free(scratch);
}

void adapter_close(struct adapter *adapter)
{
    if (!adapter)
        return;
    int saved = errno;
    watchdog_enter(adapter->name, "ibv_close_device");
    for (struct scratch *scratch; (scratch = adapter->spare);) {
        adapter->spare = scratch->next;
        scratch_destroy(scratch);
    }
    if (adapter->domain)
        ibv_dealloc_pd(adapter->domain);
    if (adapter->context)
        ibv_close_device(adapter->context);
    watchdog_leave();
    free(adapter);
    errno = saved;
}

static struct {
    struct gate gate;
    struct opening {
        char name[DEVICE_SIZE];
        bool begun;
        struct adapter *adapter;
    } items[RAILS_MAX];
} shared;

static void init_shared(void)
{
    gate_init(&shared.gate);
}

static struct opening *find_opening(const char *name)
{
    struct opening *unused = NULL;
    for (struct opening *item = shared.items; item < shared.items + RAILS_MAX; item++) {
        if (item->begun && strcmp(item->name, name) == 0)
            return item;
        if (!item->begun && !unused)
            unused = item;
    }
    return unused;
}

struct adapter *adapter_shared(const char *name, msec deadline, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_shared);
    gate_enter(&shared.gate);
    struct opening *item = find_opening(name);
    while (item && item->begun && !item->adapter && gate_wait(&shared.gate, deadline))
        item = find_opening(name);
    struct adapter *adapter = item ? item->adapter : NULL;
    if (item && !item->begun) {
        item->begun = true;
        TEXT_COPY(item->name, name);
        gate_leave(&shared.gate);
        adapter = adapter_open(name, error);
        gate_enter(&shared.gate);
        item->adapter = adapter;
        item->begun = adapter != NULL;
    } else if (!adapter) {
        error_set(error, "%s", item ? "the adapter is slow to open" : "too many adapters");
    }
    gate_leave_changed(&shared.gate);
    return adapter;
}

static uint8_t prefix_bits(const struct ifaddrs *interface)
{
    struct ip mask = ip_from_socket(interface->ifa_netmask);
    int bits = interface->ifa_addr->sa_family == AF_INET ? 80 : 0;
    for (size_t i = 0; i < sizeof(mask.bytes); i++)
        bits += __builtin_popcount(mask.bytes[i]);
    return (uint8_t)bits;
}

/* Returns 0 if the address is on none of our interfaces, as a container's is. */
static uint8_t prefix_bits_of(const struct ifaddrs *interface, const struct ip *ip)
{
    for (; interface; interface = interface->ifa_next) {
        struct ip own = ip_from_socket(interface->ifa_addr);
        if (ip_is_set(&own) && ip_equal(&own, ip))
            return prefix_bits(interface);
    }
    return 0;
}

static void add_address(struct rail *rail, struct rail_address address)
{
    if (rail->address_count < RAIL_ADDRESSES_MAX)
        rail->addresses[rail->address_count++] = address;
}

/* The most useful kinds come first, in case there are more than fit. */
static void add_gids(const struct ibv_gid_entry *entries, size_t count,
                     const struct ifaddrs *interfaces, struct rail *rail)
{
    for (int kind = 0; kind < 4; kind++)
        for (const struct ibv_gid_entry *entry = entries; entry < entries + count; entry++) {
            struct rail_address address = {
                .gid_index = (uint8_t)entry->gid_index,
                .roce_v1 = entry->gid_type != IBV_GID_TYPE_ROCE_V2,
            };
            memcpy(&address.subnet.ip, entry->gid.raw, sizeof(struct ip));
            bool link_local = ip_is_link_local(&address.subnet.ip);
            if (entry->port_num != rail->port || entry->gid_index >= GIDS_MAX ||
                kind != 2 * link_local + address.roce_v1)
                continue;
            address.subnet.bits = link_local ? 64 : prefix_bits_of(interfaces, &address.subnet.ip);
            if (address.subnet.bits)
                add_address(rail, address);
        }
}

static int describe_roce(struct adapter *adapter, const struct ifaddrs *interfaces,
                         struct rail *rail, struct error *error)
{
    /* The table is of all the adapter's ports, and the call fails unless every entry fits. */
    ssize_t count = -EINVAL;
    for (size_t room = 32; count == -EINVAL && room <= (size_t)32 * GIDS_MAX; room *= 16) {
        struct ibv_gid_entry *entries = calloc(room, sizeof(*entries));
        if (!entries)
            return error_set(error, "%m");
        DRIVER_CALL(count, adapter, ibv_query_gid_table, adapter->context, entries, room, 0);
        if (count > 0)
            add_gids(entries, (size_t)count, interfaces, rail);
        free(entries);
    }
    errno = (int)-count;
    return count < 0 ? error_set(error, "ibv_query_gid_table: %m") : 0;
}

static bool is_ipoib_of(const struct ifaddrs *interface, const struct rail *rail)
{
    const struct sockaddr_ll *link = (const struct sockaddr_ll *)interface->ifa_addr;
    if (!link || link->sll_family != AF_PACKET || link->sll_hatype != ARPHRD_INFINIBAND ||
        link->sll_halen != IPOIB_ADDRESS_SIZE || !(interface->ifa_flags & IFF_RUNNING))
        return false;
    const char *address = (const char *)link + offsetof(struct sockaddr_ll, sll_addr);
    return memcmp(address + IPOIB_ADDRESS_SIZE - GUID_SIZE, rail->gid.bytes + GUID_SIZE,
                  GUID_SIZE) == 0;
}

static void add_ipoib(const struct ifaddrs *interfaces, struct rail *rail)
{
    for (const struct ifaddrs *link = interfaces; link; link = link->ifa_next) {
        if (!is_ipoib_of(link, rail))
            continue;
        for (const struct ifaddrs *other = interfaces; other; other = other->ifa_next) {
            struct ip ip = ip_from_socket(other->ifa_addr);
            if (ip_is_set(&ip) && !ip_is_link_local(&ip) &&
                !strcmp(other->ifa_name, link->ifa_name))
                add_address(rail, (struct rail_address){.subnet = {ip, prefix_bits(other)}});
        }
    }
}

static int add_pkeys(struct adapter *adapter, uint16_t table_size, struct rail *rail,
                     struct error *error)
{
    int empty = 0, failed;
    for (uint16_t index = 0; index < table_size && rail->pkey_count < RAIL_PKEYS_MAX; index++) {
        __be16 key = 0;
        DRIVER_CALL(failed, adapter, ibv_query_pkey, adapter->context, rail->port, index, &key);
        if (failed)
            return error_set(error, "ibv_query_pkey: %m");
        empty = be16toh(key) & 0x7fff ? 0 : empty + 1;
        if (!empty)
            rail->pkeys[rail->pkey_count++] = (struct rail_pkey){be16toh(key), index};
        if (empty >= EMPTY_PKEYS_MAX && rail->pkey_count)
            break;
    }
    return 0;
}

static int describe_infiniband(struct adapter *adapter, const struct ibv_port_attr *port,
                               const struct ifaddrs *interfaces, struct rail *rail,
                               struct error *error)
{
    union ibv_gid gid;
    int failed;
    DRIVER_CALL(failed, adapter, ibv_query_gid, adapter->context, rail->port, 0, &gid);
    if (failed)
        return error_set(error, "ibv_query_gid: %m");
    memcpy(&rail->gid, gid.raw, sizeof(rail->gid));
    rail->lid = port->lid;
    rail->sm_lid = port->sm_lid;
    rail->needs_grh = port->flags & IBV_QPF_GRH_REQUIRED;
    add_ipoib(interfaces, rail);
    return add_pkeys(adapter, port->pkey_tbl_len, rail, error);
}

int adapter_describe(struct adapter *adapter, const struct ifaddrs *interfaces, struct rail *rail,
                     struct error *error)
{
    if (adapter->context->device->transport_type != IBV_TRANSPORT_IB) {
        rail->state = RAIL_UNSUPPORTED;
        return 0;
    }
    struct ibv_port_attr port = {0};
    int failure;
    DRIVER_CALL(failure, adapter, ibv_query_port, adapter->context, rail->port, &port);
    errno = failure;
    if (failure)
        return error_set(error, "ibv_query_port: %m");
    rail->state = port.state >= IBV_PORT_ACTIVE ? RAIL_ACTIVE
                  : port.state >= IBV_PORT_INIT ? RAIL_WAITING
                                                : RAIL_DOWN;
    rail->mtu = (uint16_t)(128U << port.active_mtu);
    rail->link_layer = port.link_layer == IBV_LINK_LAYER_ETHERNET ? LINK_ETHERNET : LINK_INFINIBAND;
    return rail->link_layer == LINK_ETHERNET
               ? describe_roce(adapter, interfaces, rail, error)
               : describe_infiniband(adapter, &port, interfaces, rail, error);
}

bool adapter_port_active(struct adapter *adapter, uint8_t port)
{
    struct ibv_port_attr attributes = {0};
    int failure;
    DRIVER_CALL(failure, adapter, ibv_query_port, adapter->context, port, &attributes);
    return !failure && attributes.state >= IBV_PORT_ACTIVE;
}

static struct scratch *scratch_create(struct adapter *adapter, struct error *error)
{
    const int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    struct scratch *scratch = calloc(1, sizeof(*scratch));
    if (!scratch) {
        error_set(error, "%m");
        return NULL;
    }
    scratch->words = mmap(NULL, SCRATCH_SIZE, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (scratch->words != MAP_FAILED)
        DRIVER_CALL(scratch->region, adapter, ibv_reg_mr, adapter->domain, scratch->words,
                    SCRATCH_SIZE, access);
    if (scratch->region)
        return scratch;
    int cause = errno;
    scratch_destroy(scratch);
    errno = cause;
    error_set(error, "ibv_reg_mr: %m");
    return NULL;
}

struct scratch *scratch_take(struct adapter *adapter, msec deadline, struct error *error)
{
    msec began = clock_now(), patience = clock_left(deadline) / SCRATCH_WAIT_SHARE;
    patience = MIN(patience, SCRATCH_WAIT_MAX);
    gate_enter(&adapter->gate);
    while (!adapter->spare && adapter->scratch_count >= SCRATCH_USUAL &&
           gate_wait(&adapter->gate, MAX(began, adapter->given_back) + patience))
        continue;
    struct scratch *scratch = adapter->spare;
    if (scratch)
        adapter->spare = scratch->next;
    else
        adapter->scratch_count++;
    gate_leave(&adapter->gate);
    return scratch ? scratch : scratch_create(adapter, error);
}

void scratch_give_back(struct adapter *adapter, struct scratch *scratch)
{
    if (!scratch)
        return;
    gate_enter(&adapter->gate);
    scratch->next = adapter->spare;
    adapter->spare = scratch;
    adapter->given_back = clock_now();
    gate_leave_changed(&adapter->gate);
}
