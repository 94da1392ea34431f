/* What the judge concludes. */
#ifndef RAILCHECK_JUDGE_FINDINGS_H
#define RAILCHECK_JUDGE_FINDINGS_H

#include "base/config.h"
#include "base/hostlist.h"
#include "observe/facts.h"

#define FINDINGS_MAX 128
#define MESSAGE_SIZE 512

/* Who is blamed, for what, and how hard. Any pointer may be NULL. */
struct claim {
    enum severity severity;
    enum blame blame;
    enum cause cause; /* needed where the severity can be a drain */
    const char *rule; /* its name in the config */
    const char *device;
    int port;
    const char *peer;
    const char *counter;
    const char *advice;
};

struct finding {
    enum severity severity;
    enum blame blame;
    enum cause cause;
    char rule[RULE_NAME_SIZE];
    char device[DEVICE_SIZE];
    int port;
    char peer[HOST_SIZE];
    char counter[COUNTER_NAME_SIZE];
    char fault[MESSAGE_SIZE]; /* reads well after the port: "link down 4x in 24h (limit 3)" */
    char advice[MESSAGE_SIZE];
};

struct findings {
    /* The job should not run as it is placed, though this node is not to blame. */
    bool stop;
    /* With `stop`: a node to keep the job off, and another that will do if the job needs that. */
    char avoid[2][HOST_SIZE];
    unsigned passed; /* a bit for each enum cause whose check ran in full and found no fault */
    size_t count;
    struct finding items[FINDINGS_MAX];
};

/* A claim with the rule's name, action, blame and advice. `port` may be NULL. */
struct claim claim_by_rule(const struct rule *rule, enum cause cause,
                           const struct port_facts *port);

/*
 * Adds a finding, with all its text made printable, unless the severity is off. In a full list it
 * takes the place of a milder one. Returns the finding, or NULL if it was not kept.
 */
struct finding *findings_add(struct findings *findings, struct claim claim, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Adds a warning that something could not be checked. `port` may be NULL. */
void findings_unchecked(struct findings *findings, const struct port_facts *port, const char *what,
                        const char *why);

/* Notes that the check behind `cause` ran in full and found no fault. Unchecked is not passing. */
void findings_pass(struct findings *findings, enum cause cause);
bool findings_passed(const struct findings *findings, enum cause cause);

/* The most severe finding, or NULL. Among drains it is the one that is hardest to come back from.
 */
const struct finding *findings_worst(const struct findings *findings);

/* The same if it is a drain, else NULL. */
const struct finding *findings_drain(const struct findings *findings);

/* Whether this rule has warned or drained. */
bool findings_by_rule(const struct findings *findings, const struct rule *rule);

/* Writes "mlx5_3/1 link down 4x in 24h (limit 3)". */
void finding_headline(const struct finding *finding, char *buffer, size_t size);

/* Writes the headline, and the counter's name if the headline lacks it. */
void finding_message(const struct finding *finding, char *buffer, size_t size);

#endif
