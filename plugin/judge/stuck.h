/* The rules on resources that jobs leave behind. Moments here are clock_now()'s. */
#ifndef RAILCHECK_JUDGE_STUCK_H
#define RAILCHECK_JUDGE_STUCK_H

#include "judge/findings.h"
#include "judge/stuck_holders.h"

/* A scheduler may start the epilog as it sends its signals, so a second look confirms the first. */
#define STUCK_SETTLE ((msec)200)

/* Whether the context is anything but in use. */
bool stuck_is_suspect(const struct holding *holding);

/* Carries each track on from `known`: since when it has been held so, and when it last moved. */
void stuck_follow(struct inventory *inventory, const struct tracks *known, msec now);

/*
 * Until when it is worth looking again, for a check that began at `began`. That is never much more
 * than `grace` later, whatever else starts to die meanwhile.
 */
msec stuck_wait_until(const struct inventory *inventory, const struct config *config, msec began);

/* Whether the verdict needs the contexts' amounts, which are costly to count. */
bool stuck_needs_amounts(const struct inventory *inventory, const struct scene *scene,
                         const struct config *config);

/* Adds findings. Returns whether every context is accounted for, and none is stuck. */
bool stuck_judge(const struct inventory *inventory, const struct scene *scene,
                 const struct config *config, msec now, struct findings *findings);

#endif
