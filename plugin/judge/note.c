#include "judge/note.h"

#include <string.h>

#include "base/text.h"

static bool blames_cluster(const struct finding *finding)
{
    return finding->blame == BLAME_SELF || finding->blame == BLAME_PEER ||
           finding->blame == BLAME_PATH || finding->blame == BLAME_FABRIC;
}

const struct finding *note_cause_of_stop(const struct findings *findings)
{
    const struct finding *worst = findings_worst(findings);
    for (size_t i = 0; worst->severity != SEVERITY_DRAIN && i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        if (finding->severity == SEVERITY_WARN && blames_cluster(finding) &&
            finding->blame != BLAME_SELF && !finding->counter[0])
            return finding;
    }
    return worst;
}

static void write_fault(char note[NOTE_SIZE], const char *node, const struct finding *finding)
{
    char headline[MESSAGE_SIZE];
    finding_headline(finding, headline, sizeof(headline));
    text_format(note, NOTE_SIZE, "railcheck: RDMA trouble on node %s: %s.\n", node, headline);
}

void note_at_start(char note[NOTE_SIZE], const char *node, const struct finding *cause,
                   const char *action)
{
    write_fault(note, node, cause);
    text_append(note, NOTE_SIZE,
                "railcheck: The fault is the %s's, not your program's. The job %s.\n",
                cause->blame == BLAME_FABRIC ? "fabric" : "cluster", action);
}

static bool is_by(const struct config *config, const struct finding *finding, enum rule_id rule)
{
    return strcmp(finding->rule, config->rules[rule].name) == 0;
}

/* How well a finding explains the job's fate; 0 if it is not worth the owner's time. */
static int relevance(const struct config *config, const struct finding *finding,
                     const struct ending *ending)
{
    bool warned = finding->severity == SEVERITY_WARN;
    bool counted = finding->counter[0];
    if (finding->severity == SEVERITY_DRAIN)
        return 6;
    if (warned && is_by(config, finding, RULE_LINK_DOWN))
        return 5;
    if (warned && blames_cluster(finding) && finding->blame != BLAME_SELF)
        return 4;
    if (counted && finding->blame == BLAME_APPLICATION && !ending->shared &&
        (warned || ending->failed))
        return 3;
    if (warned && counted && ending->failed && finding->blame == BLAME_SELF)
        return 2;
    return warned && ending->failed && is_by(config, finding, RULE_TRANSPORT_RETRIES);
}

bool note_at_end(char note[NOTE_SIZE], const struct config *config, const struct findings *findings,
                 const struct ending *ending)
{
    const struct finding *best = NULL;
    int most = 0;
    for (size_t i = 0; i < findings->count; i++) {
        int score = relevance(config, &findings->items[i], ending);
        best = score > most ? &findings->items[i] : best;
        most = score > most ? score : most;
    }
    if (!best)
        return false;
    write_fault(note, ending->node,
                best->severity == SEVERITY_DRAIN ? findings_worst(findings) : best);
    if (best->blame == BLAME_APPLICATION && best->severity != SEVERITY_DRAIN)
        text_append(note, NOTE_SIZE,
                    "railcheck: These errors point at the program, not the cluster. %s\n",
                    best->advice);
    else if (best->blame == BLAME_UNKNOWN && best->severity != SEVERITY_DRAIN)
        text_append(note, NOTE_SIZE,
                    "railcheck: No fault was found in this node's links. Unless another note here "
                    "names a node, look for a rank that died first.\n");
    else
        text_append(
            note, NOTE_SIZE, "railcheck: The fault is the cluster's, not your program's. %s\n",
            ending->drained ? "The node is out of service now, so you can submit the job again."
                            : "If the job failed, show this note to your admin.");
    return true;
}
