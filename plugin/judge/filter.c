#include "judge/filter.h"

#include <string.h>

#include "base/text.h"

bool port_is_up(const struct port_facts *port)
{
    return port->state >= PORT_ACTIVE;
}

bool port_names_match(const char *patterns, const struct port_names *names)
{
    if (!*patterns)
        return false;
    char slashed[PORT_ID_SIZE];
    char with_colon[PORT_ID_SIZE];
    TEXT_FORMAT(slashed, "%s/%d", names->device, names->number);
    TEXT_FORMAT(with_colon, "%s:%d", names->device, names->number);
    return text_matches(patterns, names->device) || text_matches(patterns, slashed) ||
           text_matches(patterns, with_colon) || text_matches(patterns, names->id) ||
           (names->pci[0] && text_matches(patterns, names->pci));
}

bool port_is_named(const char *patterns, const struct port_facts *port)
{
    return port_names_match(patterns,
                            &(struct port_names){port->device, port->number, port->id, port->pci});
}

const char *filter_rules_out(const struct config *config, const struct port_facts *port)
{
    if (port_is_named(config->ignore_ports, port))
        return "in ignore_ports";
    if (config->ports[0])
        return port_is_named(config->ports, port) ? NULL : "not in ports";
    if (port->smi)
        return "an SMI device";
    return port->virtual_function ? "a virtual function" : NULL;
}

bool filter_may_watch(const struct config *config, const struct ledger *ledger,
                      const struct port_facts *port)
{
    return !filter_rules_out(config, port) &&
           (config->ports[0] || port_is_up(port) || ledger_port(ledger, port->id));
}

static bool is_present(const struct look *look, const struct ledger_port *known)
{
    for (size_t i = 0; i < look->count; i++)
        if (strcmp(look->ports[i].id, known->id) == 0)
            return true;
    return false;
}

/* PCI addresses can change with a BIOS setting or a new virtual machine, and GUIDs with a card. */
static int likeness(const struct ledger_port *known, const struct port_facts *port)
{
    if (port->number != known->number)
        return 0;
    if (known->guid && port->guid == known->guid)
        return 3;
    if (!port_is_up(port))
        return 0;
    if (strcmp(port->device, known->device) == 0)
        return 2;
    return text_starts(known->id, known->device) && port->link_layer == known->link_layer;
}

static void follow_moved_ports(const struct config *config, struct ledger *ledger,
                               const struct look *look, int least_likeness)
{
    for (size_t i = 0; i < ledger->port_count; i++) {
        struct ledger_port *known = &ledger->ports[i];
        for (size_t j = 0; j < look->count && !is_present(look, known); j++) {
            const struct port_facts *port = &look->ports[j];
            if (likeness(known, port) < least_likeness || filter_rules_out(config, port) ||
                ledger_port(ledger, port->id))
                continue;
            TEXT_COPY(known->id, port->id);
            ledger_clear_accounts(&known->near);
        }
    }
}

/* What tells a port from the others depends on the others, so a part of the list can mislead. */
static void keep_identities(const struct ledger *ledger, struct look *look)
{
    for (struct port_facts *port = look->ports; port < look->ports + look->count; port++)
        for (size_t i = 0; i < ledger->port_count && !ledger_port(ledger, port->id); i++) {
            const struct ledger_port *known = &ledger->ports[i];
            if (port->number == known->number && port->guid == known->guid &&
                strcmp(port->device, known->device) == 0 && !is_present(look, known))
                TEXT_COPY(port->id, known->id);
        }
}

static void list_gone(struct look *look, const struct ledger_port *known)
{
    size_t place = look->count++;
    for (; place > 0; place--) {
        const struct port_facts *before = &look->ports[place - 1];
        int order = port_order(before->pci, before->device, known->pci, known->device);
        if (order < 0 || (order == 0 && before->number < known->number))
            break;
        look->ports[place] = *before;
    }
    struct port_facts *port = memset(&look->ports[place], 0, sizeof(*port));
    TEXT_COPY(port->id, known->id);
    TEXT_COPY(port->device, known->device);
    TEXT_COPY(port->pci, known->pci);
    port->number = known->number;
    port->link_layer = known->link_layer;
    port->gone = look->listed;
    port->state = look->listed ? PORT_DOWN : PORT_UNKNOWN;
}

/*
 * The route goes when the link does, so the ledger's word counts too. A fallback route may then
 * move to a rail, which is no management port for that.
 */
static void mark_management(const struct ledger *ledger, struct look *look)
{
    bool failed_over = false;
    for (struct port_facts *port = look->ports; port < look->ports + look->count; port++) {
        const struct ledger_port *known = ledger_port(ledger, port->id);
        bool moved_away =
            look->routed && port_is_up(port) && port->netdev[0] && !port->default_route;
        port->management = known && known->management && !moved_away;
        failed_over |= port->management && !port_is_up(port);
    }
    for (struct port_facts *port = look->ports; port < look->ports + look->count; port++)
        port->management |= port->default_route && !failed_over;
}

void filter_ports(const struct config *config, struct ledger *ledger, struct look *look)
{
    if (!look->listed)
        keep_identities(ledger, look);
    for (int least = 3; least > 0 && look->listed; least--)
        follow_moved_ports(config, ledger, look, least);
    for (size_t i = 0; i < ledger->port_count && look->count < PORTS_MAX; i++)
        if (!is_present(look, &ledger->ports[i]))
            list_gone(look, &ledger->ports[i]);

    mark_management(ledger, look);
    bool has_rails = false;
    for (size_t i = 0; i < look->count; i++) {
        struct port_facts *port = &look->ports[i];
        port->unwatched = filter_rules_out(config, port);
        if (!port->unwatched && !filter_may_watch(config, ledger, port))
            port->unwatched = "never seen up";
        has_rails |= !port->unwatched && !port->management;
    }
    for (size_t i = 0; i < look->count && has_rails && !config->ports[0]; i++)
        if (!look->ports[i].unwatched && look->ports[i].management)
            look->ports[i].unwatched = "carries the default route";
}

double port_rate(const struct port_facts *port)
{
    return port->line_rate > 0 ? port->line_rate : port->rate;
}
