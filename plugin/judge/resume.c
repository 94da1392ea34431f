#include "judge/resume.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "judge/filter.h"

static uint64_t drains_in_window(const struct config *config, const struct ledger *ledger)
{
    uint64_t count = 0;
    for (size_t i = 0; i < ledger->drain_count; i++)
        count += ledger->now - ledger->drains[i] < config->max_drains_window;
    return count;
}

/* Ethernet's rate only ever warns by default, so it is no term of coming back. */
static void add_port(struct fitness *fitness, enum link_layer layer, double rate, int lanes)
{
    fitness->ports++;
    fitness->gbps += layer == LINK_INFINIBAND ? (uint64_t)rate : 0;
    fitness->lanes += (uint64_t)lanes;
}

struct reason_tag resume_terms(const struct config *config, const struct ledger *ledger,
                               const struct look *look, enum cause cause)
{
    struct reason_tag tag = {.cause = cause, .drain = drains_in_window(config, ledger) + 1};
    bool by_best_rate = config->min_rate == 0 && config->rules[RULE_RATE].action == SEVERITY_DRAIN;
    bool by_best_width =
        !config->min_pcie_width && config->rules[RULE_PCIE_WIDTH].action == SEVERITY_DRAIN;
    for (size_t i = 0; i < look->count; i++) {
        const struct ledger_port *known = ledger_port(ledger, look->ports[i].id);
        if (known && !look->ports[i].unwatched)
            add_port(&tag.expected, known->link_layer, by_best_rate ? known->best_rate : 0,
                     by_best_width ? known->best_pcie.width : 0);
    }
    if (cause == CAUSE_FATAL)
        TEXT_COPY(tag.boot, ledger->moment.boot);
    return tag;
}

void resume_count_drain(struct ledger *ledger)
{
    if (ledger->drain_count == DRAINS_KEPT)
        memmove(ledger->drains, ledger->drains + 1, --ledger->drain_count * sizeof(msec));
    ledger->drains[ledger->drain_count++] = ledger->now;
}

void resume_adopt(const struct config *config, struct ledger *ledger, const char *reason)
{
    struct reason_tag tag;
    struct drain *drain = &ledger->drain;
    bool tagged = reason_read_tag(reason, &tag);
    if (!drain->cause || !text_starts(reason, drain->reason)) {
        *drain =
            (struct drain){.cause = tagged ? tag.cause : CAUSE_PORT, .accepted = drain->accepted};
        uint64_t counted = drains_in_window(config, ledger);
        for (; tagged && counted < MIN(tag.drain, DRAINS_KEPT); counted++)
            resume_count_drain(ledger);
    }
    TEXT_COPY(drain->reason, reason);
    drain->delivered = true;
}

static int check_fitness(const struct look *look, const struct fitness *expected, struct error *why)
{
    struct fitness found = {0};
    for (size_t i = 0; i < look->count; i++) {
        const struct port_facts *port = &look->ports[i];
        if (!port->unwatched && port_is_up(port))
            add_port(&found, port->link_layer, port->rate, port->pcie.width);
    }
    if (found.ports < expected->ports)
        return error_set(why, "%" PRIu64 " of its %" PRIu64 " ports are up", found.ports,
                         expected->ports);
    if (found.gbps < expected->gbps)
        return error_set(why, "its ports have %" PRIu64 " of their %" PRIu64 " Gb/s", found.gbps,
                         expected->gbps);
    if (found.lanes < expected->lanes)
        return error_set(why, "its ports have %" PRIu64 " of their %" PRIu64 " PCIe lanes",
                         found.lanes, expected->lanes);
    return 0;
}

static int check_passing(const struct ledger *ledger, const struct look *look,
                         const struct findings *findings, const struct reason_tag *tag,
                         struct error *why)
{
    if (findings_drain(findings))
        return error_set(why, "a fault stands");
    if (tag->cause == CAUSE_FATAL && text_starts(ledger->moment.boot, tag->boot))
        return error_set(why, "it needs a reboot");
    if (!findings_passed(findings, CAUSE_PORT))
        return error_set(why, "its ports are not known to be sound");
    if ((tag->cause != CAUSE_FATAL && !findings_passed(findings, tag->cause)) ||
        (tag->after && !findings_passed(findings, tag->after)))
        return error_set(why, "the check that drained it could not be made in full");
    return ledger->drain.accepted ? 0 : check_fitness(look, &tag->expected, why);
}

static msec probation(const struct config *config, enum cause cause)
{
    if (cause == CAUSE_ERRORS)
        return config->resume_after_errors;
    return cause == CAUSE_PORT || cause == CAUSE_PEER ? config->resume_after_fault : 0;
}

bool judge_resume(const struct config *config, struct ledger *ledger, const struct look *look,
                  const struct findings *findings, bool new_errors, struct error *why)
{
    struct drain *drain = &ledger->drain;
    struct reason_tag tag;
    if (drain->released)
        return true;
    if (!reason_read_tag(drain->reason, &tag)) {
        error_set(why, "someone has changed its reason, so it waits for a person");
        return false;
    }
    if (check_passing(ledger, look, findings, &tag, why) < 0) {
        drain->passing_since = 0;
        return false;
    }
    if (!drain->passing_since || new_errors)
        drain->passing_since = ledger->now;

    msec left = drain->passing_since - ledger->now +
                MAX(probation(config, tag.cause), probation(config, tag.after));
    if (drain->delivered && !config->resume)
        error_set(why, "resume = no, so it waits for a person");
    else if (drain->delivered && tag.drain >= config->max_drains)
        error_set(why, "this is drain %" PRIu64 " in %s, so it waits for a person", tag.drain,
                  format_duration(config->max_drains_window).text);
    else if (left > 0)
        error_set(why, "it must pass for another %s", format_elapsed(left).text);
    else
        return true;
    return false;
}
