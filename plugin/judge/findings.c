#include "judge/findings.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"

#define COPY_CLEAN(array, text) (TEXT_COPY(array, (text) ? (text) : ""), text_clean(array))

struct claim claim_by_rule(const struct rule *rule, enum cause cause, const struct port_facts *port)
{
    return (struct claim){
        .severity = rule->action,
        .blame = rule->blame,
        .cause = cause,
        .rule = rule->name,
        .device = port ? port->device : NULL,
        .port = port ? port->number : 0,
        .advice = rule->advice,
    };
}

static struct finding *make_room(struct findings *findings, enum severity severity)
{
    if (findings->count < FINDINGS_MAX)
        return &findings->items[findings->count++];
    struct finding *mildest = &findings->items[0];
    for (size_t i = 1; i < FINDINGS_MAX; i++)
        if (findings->items[i].severity <= mildest->severity)
            mildest = &findings->items[i];
    return mildest->severity < severity ? mildest : NULL;
}

struct finding *findings_add(struct findings *findings, struct claim claim, const char *format, ...)
{
    struct finding *finding =
        claim.severity == SEVERITY_OFF ? NULL : make_room(findings, claim.severity);
    if (!finding)
        return NULL;
    finding->severity = claim.severity;
    finding->blame = claim.blame;
    finding->cause = claim.cause;
    finding->port = claim.port;
    COPY_CLEAN(finding->rule, claim.rule);
    COPY_CLEAN(finding->device, claim.device);
    COPY_CLEAN(finding->peer, claim.peer);
    COPY_CLEAN(finding->counter, claim.counter);
    COPY_CLEAN(finding->advice, claim.advice);

    va_list args;
    va_start(args, format);
    vsnprintf(finding->fault, sizeof(finding->fault), format, args);
    va_end(args);
    text_clean(finding->fault);
    return finding;
}

void findings_unchecked(struct findings *findings, const struct port_facts *port, const char *what,
                        const char *why)
{
    static const struct rule unchecked = {
        .name = "unchecked",
        .action = SEVERITY_WARN,
        .advice = "This is no fault. If it lasts, run 'railcheck doctor'.",
    };
    findings_add(findings, claim_by_rule(&unchecked, CAUSE_NONE, port), "%s unchecked: %s", what,
                 why);
}

void findings_pass(struct findings *findings, enum cause cause)
{
    findings->passed |= 1U << cause;
}

bool findings_passed(const struct findings *findings, enum cause cause)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].severity == SEVERITY_DRAIN && findings->items[i].cause == cause)
            return false;
    return findings->passed & 1U << cause;
}

static int weight(const struct finding *finding)
{
    int within = finding->severity == SEVERITY_DRAIN ? cause_weight(finding->cause)
                                                     : finding->blame != BLAME_UNKNOWN;
    return 8 * (int)finding->severity + within;
}

const struct finding *findings_worst(const struct findings *findings)
{
    const struct finding *worst = NULL;
    for (size_t i = 0; i < findings->count; i++)
        if (!worst || weight(&findings->items[i]) > weight(worst))
            worst = &findings->items[i];
    return worst;
}

const struct finding *findings_drain(const struct findings *findings)
{
    const struct finding *worst = findings_worst(findings);
    return worst && worst->severity == SEVERITY_DRAIN ? worst : NULL;
}

bool findings_by_rule(const struct findings *findings, const struct rule *rule)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].severity >= SEVERITY_WARN &&
            strcmp(findings->items[i].rule, rule->name) == 0)
            return true;
    return false;
}

void finding_headline(const struct finding *finding, char *buffer, size_t size)
{
    if (finding->port > 0)
        text_format(buffer, size, "%s/%d %s", finding->device, finding->port, finding->fault);
    else
        text_format(buffer, size, "%s%s%s", finding->device, *finding->device ? " " : "",
                    finding->fault);
}

void finding_message(const struct finding *finding, char *buffer, size_t size)
{
    finding_headline(finding, buffer, size);
    if (!strstr(finding->fault, finding->counter))
        text_append(buffer, size, ", by %s", finding->counter);
}
