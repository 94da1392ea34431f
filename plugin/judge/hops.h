/* What a trace says about a path. It never drains: the errors on a hop are of unknown age. */
#ifndef RAILCHECK_JUDGE_HOPS_H
#define RAILCHECK_JUDGE_HOPS_H

#include "judge/findings.h"
#include "observe/trace.h"

#define HOPS_RULE "trace" /* the findings bear this name */
#define HOPS_NAMED_MAX 3

/* Whether values[kind] of a hop counts errors of the link itself. */
bool hops_is_damage(size_t kind);

/*
 * Adds warnings, the likeliest cause first: where the path breaks, links that have lost lanes, and
 * the HOPS_NAMED_MAX ports with the most errors. If there is none of these, it adds a note.
 */
void hops_judge(const struct trace *trace, const struct port_facts *port, const char *peer,
                struct findings *findings);

#endif
