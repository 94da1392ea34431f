#include "observe/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "observe/sysfs_values.h"
#include "observe/watchdog.h"

#define CLASS "class/infiniband"
#define VALUE_MAX 64

struct adapter {
    char name[DEVICE_SIZE];
    char pci[16];
    uint64_t guid;
    bool virtual_function;
    uint64_t ports; /* a bit for each port number */
};

/* Whether the last call failed only because there is no such thing, which is an answer too. */
static bool merely_absent(void)
{
    return errno == ENOENT || errno == ENOTDIR;
}

/* Takes the PCI address from a link that ends in it, or in it and `tail`. */
static int read_pci(int dir, const char *link, const char *tail, struct adapter *adapter)
{
    char target[PATH_MAX] = "";
    if (readlinkat(dir, link, target, sizeof(target) - 1) < 0)
        return merely_absent() || errno == EINVAL ? 0 : -1;
    char *end = *tail ? strstr(target, tail) : NULL;
    if (end)
        *end = '\0';
    const char *slash = strrchr(target, '/');
    if (sysfs_is_pci_address(slash ? slash + 1 : target))
        TEXT_COPY(adapter->pci, slash ? slash + 1 : target);
    return 0;
}

static int read_identity(int class, int dir, struct adapter *adapter)
{
    char text[VALUE_MAX];
    if (read_pci(class, adapter->name, "/infiniband/", adapter) < 0 ||
        (!adapter->pci[0] && read_pci(dir, "device", "", adapter) < 0))
        return -1;
    if (file_read_value(dir, "node_guid", text, VALUE_MAX) < 0 && !merely_absent())
        return -1;
    adapter->guid = sysfs_parse_guid(text);
    adapter->virtual_function = readlinkat(dir, "device/physfn", text, sizeof(text)) >= 0;
    return adapter->virtual_function || merely_absent() || errno == EINVAL ? 0 : -1;
}

static int read_port_numbers(int dir, struct adapter *adapter)
{
    DIR *listing = file_list(dir, "ports");
    if (!listing)
        return -1;
    uint64_t number;
    for (const char *name; (name = file_next_name(listing));)
        if (parse_count(name, &number) == 0 && number > 0 && number < 64)
            adapter->ports |= UINT64_C(1) << number;
    int status = errno || !adapter->ports ? -1 : 0;
    closedir(listing);
    return status;
}

/* Returns 1, 0 for a link that leads nowhere, or -1 if the adapter is there and can't be read. */
static int read_adapter(int class, const char *name, struct adapter *adapter)
{
    *adapter = (struct adapter){0};
    int dir = file_open_dir(class, name);
    if (dir < 0)
        return merely_absent() ? 0 : -1;
    bool whole = TEXT_COPY(adapter->name, name) && read_identity(class, dir, adapter) == 0 &&
                 read_port_numbers(dir, adapter) == 0;
    close(dir);
    return whole && strcmp(text_clean(adapter->name), name) == 0 ? 1 : -1;
}

static int compare_adapters(const void *left, const void *right)
{
    const struct adapter *a = left;
    const struct adapter *b = right;
    return port_order(a->pci, a->name, b->pci, b->name);
}

static bool is_smi(const struct adapter *adapter)
{
    return text_starts(adapter->name, "smi");
}

/* What tells this adapter from the others: its PCI address, else its GUID, else its name. */
static void identify(const struct adapter *all, size_t count, const struct adapter *adapter,
                     char *id, size_t size)
{
    bool own_pci = adapter->pci[0] && !is_smi(adapter);
    bool own_guid = adapter->guid && !is_smi(adapter);
    for (const struct adapter *other = all; other < all + count; other++) {
        if (other == adapter || is_smi(other))
            continue;
        own_pci &= strcmp(other->pci, adapter->pci) != 0;
        own_guid &= other->guid != adapter->guid;
    }
    if (own_pci)
        text_copy(id, size, adapter->pci);
    else if (own_guid)
        text_format(id, size, "0x%016" PRIx64, adapter->guid);
    else
        text_copy(id, size, adapter->name);
}

static void add_ports(struct look *look, const struct adapter *adapter, const char *id)
{
    for (int number = 1; number < 64; number++) {
        if (!(adapter->ports >> number & 1))
            continue;
        if (look->count == PORTS_MAX) {
            look->listed = false;
            return;
        }
        struct port_facts *port = &look->ports[look->count++];
        TEXT_COPY(port->device, adapter->name);
        TEXT_COPY(port->pci, adapter->pci);
        TEXT_FORMAT(port->id, "%s/%d", id, number);
        port->number = number;
        port->guid = adapter->guid;
        port->virtual_function = adapter->virtual_function;
        port->smi = is_smi(adapter);
    }
}

void sysfs_list_ports(int sys, struct look *look)
{
    DIR *listing = file_list(sys, CLASS);
    if (!listing) {
        look->listed = errno == ENOENT;
        return;
    }
    struct adapter adapters[PORTS_MAX];
    size_t count = 0;
    bool whole = true;
    for (const char *name; (name = file_next_name(listing));) {
        int found = count < PORTS_MAX ? read_adapter(dirfd(listing), name, &adapters[count]) : -1;
        whole &= found >= 0;
        count += found > 0;
    }
    look->listed = whole && errno == 0;
    closedir(listing);

    qsort(adapters, count, sizeof(adapters[0]), compare_adapters);
    for (size_t i = 0; i < count; i++) {
        char id[DEVICE_SIZE];
        identify(adapters, count, &adapters[i], id, sizeof(id));
        add_ports(look, &adapters[i], id);
    }
}

/* A read that the driver answers. An empty text stands for a failure. */
static const char *query(const struct port_facts *port, int dir, const char *name,
                         char text[VALUE_MAX])
{
    char call[96] = "a read of ";
    size_t used = strlen(call);
    text_copy(call + used, sizeof(call) - used, name);
    watchdog_enter(port->device, call);
    file_read_value(dir, name, text, VALUE_MAX);
    watchdog_leave();
    return text;
}

static int open_port(int sys, const struct port_facts *port)
{
    char path[PATH_MAX];
    TEXT_FORMAT(path, CLASS "/%s/ports/%d", port->device, port->number);
    return file_open_dir(sys, path);
}

void sysfs_read_state(int sys, struct port_facts *port)
{
    char text[VALUE_MAX];
    int dir = open_port(sys, port);
    if (dir < 0)
        return;
    port->state = sysfs_parse_state(query(port, dir, "state", text));
    port->link_layer = sysfs_parse_link_layer(query(port, dir, "link_layer", text));
    port->rate = sysfs_parse_rate(query(port, dir, "rate", text));
    if (port->link_layer == LINK_ETHERNET) {
        TEXT_COPY(port->netdev, query(port, dir, "gid_attrs/ndevs/0", text));
        text_clean(port->netdev);
    }
    close(dir);
}

static void read_folder(int dir, const char *folder, struct port_facts *port,
                        const struct counter_choice *choice)
{
    DIR *listing = file_list(dir, folder);
    if (!listing)
        return;
    for (const char *name; (name = file_next_name(listing));) {
        char text[VALUE_MAX];
        /* lifespan is a setting. */
        if (strcmp(name, "lifespan") == 0 || !choice->wanted(choice->context, name))
            continue;
        struct counter *counter = counters_add(&port->counters, name);
        if (!counter)
            continue;
        counter->narrow = strcmp(folder, "counters") == 0;
        counter->known =
            sysfs_parse_counter(query(port, dirfd(listing), name, text), &counter->value);
    }
    closedir(listing);
}

void sysfs_read_counters(int sys, struct port_facts *port, const struct counter_choice *choice)
{
    int dir = open_port(sys, port);
    if (dir < 0)
        return;
    read_folder(dir, "counters", port, choice);
    read_folder(dir, "hw_counters", port, choice);
    close(dir);
}
