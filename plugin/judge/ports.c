#include "judge/ports.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "judge/filter.h"

#define BOOT_TIME (5 * MINUTE)

static size_t count_watched(const struct look *look)
{
    size_t watched = 0;
    for (size_t i = 0; i < look->count; i++)
        watched += !look->ports[i].unwatched;
    return watched;
}

/* A port whose state is unknown, or that waits for the subnet manager, may yet be one of them. */
static bool too_few_ports(const struct config *config, const struct look *look)
{
    size_t possible = 0;
    for (size_t i = 0; i < look->count; i++) {
        const struct port_facts *port = &look->ports[i];
        possible += !port->unwatched || (!filter_rules_out(config, port) && !port->default_route &&
                                         port->state != PORT_DOWN);
    }
    return look->listed && possible < config->min_ports;
}

bool judge_wants_second_look(const struct config *config, const struct look *look)
{
    if (config->rules[RULE_PORT_DOWN].action != SEVERITY_DRAIN)
        return false;
    for (size_t i = 0; i < look->count; i++)
        if (!look->ports[i].unwatched && look->ports[i].state == PORT_DOWN)
            return true;
    return too_few_ports(config, look);
}

static struct claim claim_port(const struct config *config, enum rule_id rule,
                               const struct port_facts *port)
{
    return claim_by_rule(&config->rules[rule], CAUSE_PORT, port);
}

/* Each of these returns whether it could be checked. */
static bool judge_rate(const struct config *config, const struct ledger_port *known,
                       const struct port_facts *port, struct findings *findings)
{
    double rate = port_rate(port);
    double least = config->min_rate > 0 ? config->min_rate : known->best_rate;
    enum rule_id rule = known->link_layer == LINK_INFINIBAND ? RULE_RATE : RULE_ETHERNET_RATE;
    if (rate > 0 && rate < least)
        findings_add(findings, claim_port(config, rule, port), "rate %g Gb/s, below %s %g", rate,
                     config->min_rate > 0 ? "min_rate" : "its best of", least);
    if (rate > 0 || least == 0)
        return true;
    findings_unchecked(findings, port, "rate", "it cannot be read");
    return false;
}

static bool judge_pcie(const struct config *config, const struct ledger_port *known,
                       const struct port_facts *port, struct findings *findings)
{
    int width = port->pcie.width;
    int least = config->min_pcie_width ? (int)config->min_pcie_width : known->best_pcie.width;
    if (width > 0 && width < least)
        findings_add(findings, claim_port(config, RULE_PCIE_WIDTH, port),
                     "PCIe width x%d, below %s x%d", width,
                     config->min_pcie_width ? "min_pcie_width" : "its best of", least);
    if (port->pcie.speed > 0 && port->pcie.speed < known->best_pcie.speed)
        findings_add(findings, claim_port(config, RULE_PCIE_SPEED, port),
                     "PCIe speed %g GT/s, below its best of %g", port->pcie.speed,
                     known->best_pcie.speed);
    return width > 0 || known->best_pcie.width == 0;
}

static void report_far_end(const struct port_facts *port, struct findings *findings)
{
    if (text_starts(port->far_unchecked, NOT_OFFERED))
        findings_add(findings,
                     (struct claim){SEVERITY_INFO, .device = port->device, .port = port->number},
                     "switch port's counters %s", port->far_unchecked);
    else if (port->far_unchecked[0])
        findings_unchecked(findings, port, "switch port", port->far_unchecked);
}

static bool judge_port(const struct config *config, const struct ledger_port *known,
                       const struct port_facts *port, struct findings *findings)
{
    if (port->fatal[0])
        findings_add(findings, claim_by_rule(&config->rules[RULE_FATAL_MESSAGE], CAUSE_FATAL, port),
                     "fatal adapter error, reboot needed: %s", port->fatal);
    if (port->state == PORT_DOWN) {
        findings_add(findings, claim_port(config, RULE_PORT_DOWN, port), "port is %s",
                     port->gone ? "gone" : "down");
        return true;
    }
    if (port->state == PORT_UNKNOWN || !known) {
        findings_unchecked(findings, port, "port", "its state cannot be read");
        return false;
    }
    if (!port_is_up(port)) {
        findings_add(findings, claim_port(config, RULE_PORT_NOT_READY, port),
                     "port is %s, not ACTIVE", port_state_names[port->state]);
        return false;
    }
    report_far_end(port, findings);
    bool rate_checked = judge_rate(config, known, port, findings);
    return judge_pcie(config, known, port, findings) && rate_checked;
}

/* One file may serve several kinds of node, and a name may be mistyped: neither is a fault. */
static void judge_names(const struct config *config, const struct look *look,
                        struct findings *findings)
{
    const char *cursor = config->ports;
    for (char pattern[VALUE_SIZE]; text_next_word(&cursor, pattern, sizeof(pattern));) {
        bool found = false;
        for (size_t i = 0; i < look->count; i++)
            found |= port_is_named(pattern, &look->ports[i]);
        if (!found)
            findings_add(findings,
                         (struct claim){SEVERITY_WARN, BLAME_CONFIG,
                                        .advice = "Mend 'ports'. To drain for a missing port, set "
                                                  "min_ports."},
                         "'ports' names %s, which this node has never had", pattern);
    }
}

void judge_ports(const struct config *config, const struct ledger *ledger, const struct look *look,
                 struct findings *findings)
{
    bool checked = look->listed;
    for (size_t i = 0; i < look->count; i++) {
        const struct port_facts *port = &look->ports[i];
        if (!port->unwatched)
            checked &= judge_port(config, ledger_port(ledger, port->id), port, findings);
    }
    size_t watched = count_watched(look);
    if (!look->listed)
        findings_unchecked(findings, NULL, "adapters", "not all of them can be listed");
    else if (too_few_ports(config, look))
        findings_add(findings, claim_port(config, RULE_PORT_DOWN, NULL),
                     "%zu RDMA port%s, below min_ports %" PRIu64, watched, watched == 1 ? "" : "s",
                     config->min_ports);
    else if (watched == 0)
        findings_add(findings, (struct claim){.severity = SEVERITY_INFO}, "%s",
                     look->count ? "no RDMA port is in use" : "no RDMA devices on this node");
    if (look->listed)
        judge_names(config, look, findings);
    if (checked)
        findings_pass(findings, CAUSE_PORT);
}

static bool is_awaited(const struct ledger *ledger, const struct look *look,
                       const struct finding *finding)
{
    for (const struct port_facts *port = look->ports; port < look->ports + look->count; port++) {
        const struct ledger_port *known = ledger_port(ledger, port->id);
        if (port->number == finding->port && strcmp(port->device, finding->device) == 0)
            return !port_is_up(port) && (!known || known->awaited || known->best_rate == 0);
    }
    return true; /* too few ports */
}

void judge_boot(const struct ledger *ledger, const struct look *look, struct findings *findings)
{
    for (size_t i = 0; ledger->moment.uptime < BOOT_TIME && i < findings->count; i++) {
        struct finding *finding = &findings->items[i];
        if (finding->severity != SEVERITY_DRAIN || finding->cause != CAUSE_PORT ||
            !is_awaited(ledger, look, finding))
            continue;
        finding->severity = SEVERITY_WARN;
        TEXT_APPEND(finding->fault, ", but the node has only just booted");
        findings->passed &= ~(1U << CAUSE_PORT);
    }
}
