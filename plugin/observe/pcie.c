#include "observe/pcie.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "observe/watchdog.h"

#define LANES_MAX 32 /* a device that has fallen off the bus reads as 63 */
#define DEPTH_MAX 16

/* Returns 1 with the link, 0 if this is no PCIe device, or -1 if it cannot be read. */
static int read_link(int device, const char *up, struct pcie_link *link)
{
    char path[PATH_MAX], value[32];
    uint64_t width;
    TEXT_FORMAT(path, "%scurrent_link_width", up);
    if (file_read_value(device, path, value, sizeof(value)) < 0)
        return errno == ENOENT ? 0 : -1;
    if (parse_count(value, &width) < 0 || width > LANES_MAX)
        return -1;
    TEXT_FORMAT(path, "%scurrent_link_speed", up);
    *link = (struct pcie_link){.width = (int)width};
    if (file_read_value(device, path, value, sizeof(value)) > 0) {
        value[strcspn(value, " ")] = '\0';
        if (parse_real(value, &link->speed) < 0)
            link->speed = 0;
    }
    return 1;
}

/*
 * A card with a switch of its own shows a perfect link whatever its slot does, so every link up to
 * the CPU counts. With one unread, the rest could pass for a new best, so all is unknown then.
 */
static struct pcie_link read_narrowest(int device)
{
    static const struct pcie_link unknown;
    struct pcie_link least, link;
    if (read_link(device, "", &least) <= 0 || least.width == 0)
        return unknown;
    char up[3 * DEPTH_MAX + 1] = "";
    while (TEXT_APPEND(up, "../")) {
        int found = read_link(device, up, &link);
        if (found <= 0)
            return found < 0 ? unknown : least;
        if (link.width > 0)
            least = (struct pcie_link){MIN(least.width, link.width), MIN(least.speed, link.speed)};
    }
    return least;
}

static void read_total(int device, const char *path, const char *name, struct counters *counters)
{
    char text[2048] = "";
    if (file_read_value(device, path, text, sizeof(text)) < 0 && errno == ENOENT)
        return;
    struct counter *counter = counters_add(counters, name);
    const char *total = strstr(text, "TOTAL_ERR_");
    const char *value = total ? strchr(total, ' ') : NULL;
    if (counter && value)
        counter->known = parse_count(value + 1, &counter->value) == 0;
}

/* An error is counted by the end of the link that saw it, which may be the bridge. */
static void read_errors(int device, struct counters *counters, const struct counter_choice *choice)
{
    static const char *const files[] = {"aer_dev_fatal", "aer_dev_nonfatal", "aer_dev_correctable"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (!choice->wanted(choice->context, files[i]))
            continue;
        char path[COUNTER_NAME_SIZE], name[COUNTER_NAME_SIZE];
        TEXT_FORMAT(path, "../%s", files[i]);
        TEXT_FORMAT(name, "%s@bridge", files[i]);
        read_total(device, files[i], files[i], counters);
        read_total(device, path, name, counters);
    }
}

void pcie_read(int sys, struct port_facts *port, const struct counter_choice *choice)
{
    char path[PATH_MAX];
    TEXT_FORMAT(path, "class/infiniband/%s/device", port->device);
    int device = *port->pci ? file_open_dir(sys, path) : -1;
    if (device < 0)
        return;
    watchdog_enter(port->device, "a read of the PCIe link's state");
    port->pcie = read_narrowest(device);
    read_errors(device, &port->counters, choice);
    watchdog_leave();
    file_close(device);
}

bool pcie_driver_is(int sys, const struct port_facts *port, const char *driver)
{
    char path[PATH_MAX], target[PATH_MAX];
    TEXT_FORMAT(path, "class/infiniband/%s/device/driver", port->device);
    ssize_t length = *port->pci ? readlinkat(sys, path, target, sizeof(target) - 1) : -1;
    if (length < 0)
        return false;
    target[length] = '\0';
    return strcmp(basename(target), driver) == 0;
}
