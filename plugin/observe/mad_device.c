#include "observe/mad_device.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "observe/pcie.h"
#include "observe/sysfs_values.h"
#include "observe/watchdog.h"

#define MAD_SIZE sizeof(struct umad_packet)
#define DEFAULT_PARTITION 0x7fff
#define PKEYS_MAX 128
#define SM_DISABLED 0x400 /* in a port's capability mask */
#define NO_QP0 "the port has no QP0, as on a virtual function"

union umad_buffer {
    struct ib_user_mad header;
    uint8_t bytes[sizeof(struct ib_user_mad) + MAD_SIZE];
};

static int send_packet(struct mad_wire *wire, const struct mad_packet *packet)
{
    const struct mad_devices *devices = (struct mad_devices *)wire;
    const struct mad_channel *channel = &devices->channels[packet->channel];
    bool subnet = packet->header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
    union umad_buffer buffer = {.bytes = {0}};
    memcpy(umad_get_mad(&buffer), &packet->subnet, MAD_SIZE);
    umad_set_addr(&buffer, packet->lid, subnet ? 0 : 1, 0, subnet ? 0 : (int)UMAD_QKEY);
    umad_set_pkey(&buffer, channel->pkey_index);

    watchdog_enter(channel->device, "umad_send");
    int result = umad_send(devices->files[packet->channel].fd,
                           subnet ? channel->subnet_agent : channel->performance_agent, &buffer,
                           MAD_SIZE, MAD_PATIENCE, 0);
    watchdog_leave();
    return result < 0 ? -1 : 0;
}

static bool read_packet(int fd, struct mad_packet *packet)
{
    union umad_buffer buffer = {.bytes = {0}};
    int length = MAD_SIZE;
    if (umad_recv(fd, &buffer, &length, 0) < 0)
        return false;
    packet->bounced = umad_status(&buffer) != 0;
    memcpy(&packet->subnet, umad_get_mad(&buffer), MAD_SIZE);
    return true;
}

static int receive_packet(struct mad_wire *wire, struct mad_packet *packet, msec deadline)
{
    struct mad_devices *devices = (struct mad_devices *)wire;
    /* Hides the array's size from _FORTIFY_SOURCE, whose __poll_chk() ibsim does not intercept. */
    struct pollfd *volatile files = devices->files;
    for (;;) {
        int ready = poll(files, devices->count, clock_left(deadline));
        if (ready == 0 || (ready < 0 && errno != EINTR))
            return ready;
        for (size_t i = 0; ready > 0 && i < devices->count; i++) {
            struct pollfd *file = &devices->files[i];
            if (!file->revents)
                continue;
            packet->channel = (int)i;
            if (read_packet(file->fd, packet))
                return 1;
            /* The adapter is going away. Its next try is unsent, and the others go on. */
            umad_close_port(file->fd);
            file->fd = -1;
        }
    }
}

void mad_devices_init(struct mad_devices *devices, int sys, bool live)
{
    devices->wire = (struct mad_wire){send_packet, receive_packet};
    devices->sys = sys;
    devices->live = live;
    devices->listed = false;
    devices->count = 0;
}

/* umad_get_ca() would read every attribute and P_Key too. ibsim intercepts open(), not openat(). */
static uint64_t read_live_guid(const char *name)
{
    char path[PATH_MAX];
    TEXT_FORMAT(path, SYS_INFINIBAND "/%s/" SYS_CA_NODE_GUID, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    char *text = fd < 0 ? NULL : file_read_all(fd, 64, NULL);
    uint64_t guid = text ? sysfs_parse_guid(text_trim(text)) : 0;
    free(text);
    file_close(fd);
    return guid;
}

static void list_live_adapters(struct mad_devices *devices)
{
    devices->live_count = umad_get_cas_names(devices->live_names, UMAD_MAX_DEVICES);
    for (int i = 0; i < devices->live_count; i++)
        devices->live_guids[i] = read_live_guid(devices->live_names[i]);
    devices->listed = true;
}

static bool find_live_name(struct mad_devices *devices, uint64_t guid, char name[DEVICE_SIZE])
{
    if (guid && !devices->listed)
        list_live_adapters(devices);
    for (int i = 0; guid && i < devices->live_count; i++)
        if (devices->live_guids[i] == guid)
            return text_copy(name, DEVICE_SIZE, devices->live_names[i]);
    return false;
}

/* Returns a hexadecimal attribute of the port, or -1. */
static long read_hex(int sys, const struct port_facts *port, const char *attribute)
{
    char path[PATH_MAX], value[16];
    TEXT_FORMAT(path, "class/infiniband/%s/ports/%d/%s", port->device, port->number, attribute);
    return file_read_value(sys, path, value, sizeof(value)) < 0 ? -1 : strtol(value, NULL, 16);
}

/* Switches are members of the default partition, which need not be first in our table. */
static int find_pkey_index(int sys, const struct port_facts *port)
{
    for (int i = 0; i < PKEYS_MAX; i++) {
        char attribute[24];
        TEXT_FORMAT(attribute, "pkeys/%d", i);
        long pkey = read_hex(sys, port, attribute);
        if (pkey < 0)
            break;
        if ((pkey & DEFAULT_PARTITION) == DEFAULT_PARTITION)
            return i;
    }
    return 0;
}

static int refuse(struct error *error, int cause, const char *why)
{
    errno = cause;
    return error_set(error, "%s", why);
}

static int register_agents(int fd, struct mad_channel *channel, struct error *error)
{
    channel->subnet_agent = umad_register(fd, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL);
    if (channel->subnet_agent < 0 && errno == EPROTONOSUPPORT)
        return refuse(error, ENOTSUP, NO_QP0);
    if (channel->subnet_agent >= 0)
        channel->performance_agent = umad_register(fd, UMAD_CLASS_PERF_MGMT, 1, 0, NULL);
    if (channel->subnet_agent < 0 || channel->performance_agent < 0)
        return error_set(error, "cannot register for MADs: %m");
    return 0;
}

static int open_channel(struct mad_devices *devices, const struct port_facts *port,
                        struct error *error)
{
    char name[DEVICE_SIZE];
    TEXT_COPY(name, port->device);
    if (!devices->live && !find_live_name(devices, port->guid, name))
        return refuse(error, ENXIO, "no live adapter has the captured one's GUID");
    if (pcie_driver_is(devices->sys, port, "hfi1"))
        return refuse(error, ENOTSUP, "Omni-Path switches do not speak InfiniBand's MADs");
    /* mlx5 would let us register, then refuse each send with a line in the kernel log. */
    long capabilities = read_hex(devices->sys, port, "cap_mask");
    if (capabilities > 0 && capabilities & SM_DISABLED)
        return refuse(error, ENOTSUP, NO_QP0);

    errno = 0;
    int fd = umad_open_port(name, port->number);
    if (fd < 0 && (errno == EACCES || errno == EPERM))
        return refuse(error, ENOTSUP, "only root may send MADs");
    if (fd < 0)
        return refuse(error, ENODEV, "cannot open the port's umad device: is ib_umad loaded?");

    struct mad_channel *channel = &devices->channels[devices->count];
    *channel = (struct mad_channel){.device = port->device};
    if (register_agents(fd, channel, error) < 0) {
        file_close(fd);
        return -1;
    }
    channel->pkey_index = find_pkey_index(devices->sys, port);
    devices->files[devices->count] = (struct pollfd){.fd = fd, .events = POLLIN};
    return (int)devices->count++;
}

int mad_devices_open(struct mad_devices *devices, const struct port_facts *port,
                     struct error *error)
{
    watchdog_enter(port->device, "umad_open_port");
    int channel = open_channel(devices, port, error);
    int cause = errno;
    watchdog_leave();
    errno = cause;
    return channel;
}

void mad_devices_close(struct mad_devices *devices)
{
    for (size_t i = 0; i < devices->count; i++) {
        watchdog_enter(devices->channels[i].device, "umad_close_port");
        if (devices->files[i].fd >= 0)
            umad_close_port(devices->files[i].fd);
        watchdog_leave();
    }
    devices->count = 0;
}
