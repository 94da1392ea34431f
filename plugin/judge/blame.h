/*
 * Whose fault a failing probe is. An inquiry holds the evidence about one rail: party 0 is the node
 * that asks, and the others are its peers in the job and any witnesses. It says which probe it
 * wants next, and what the evidence so far shows. docs/peer-check.md has the table.
 */
#ifndef RAILCHECK_JUDGE_BLAME_H
#define RAILCHECK_JUDGE_BLAME_H

#include <stddef.h>

#include "base/verdict.h"
#include "judge/outcome.h"

#define PARTIES_MAX 96
#define CROSS_TRIALS_MAX 96

enum presence {
    PRESENCE_UNKNOWN, /* no answer, or no such rail */
    PRESENCE_FOREIGN, /* there is no route to try */
    PRESENCE_DOWN,
    PRESENCE_UP,
};

struct party {
    enum presence presence;
    bool peer;       /* of the job, and not only a witness */
    bool one_subnet; /* with party 0 */
    bool vouched;    /* known to be on party 0's fabric */
    bool kin;        /* near party 0 by name, so likely on its switch */
    bool drained;    /* it was found at fault before */
};

/* The attempts between two parties. */
struct trial {
    uint8_t from;
    uint8_t to;
    uint8_t running;
    uint8_t failures;
    uint8_t unchecked;
    bool passed;
    bool overdue;           /* an attempt that is running */
    bool troubled;          /* one has failed or been overdue */
    bool retested;          /* after two failures, and after witnesses had passed */
    struct outcome outcome; /* the pass, else the last failure, else the last attempt */
};

/* Starts zeroed. */
struct inquiry {
    bool carried;     /* the rail has carried a small probe, now or ever */
    bool infiniband;  /* where the address rung comes last */
    bool ipoib_alone; /* a probe of ours has failed on that rung, so it passed the others */
    bool kin_unknown; /* there was no time to learn who they are */
    size_t count;
    struct party parties[PARTIES_MAX];
    struct trial own[PARTIES_MAX]; /* party 0's, with each other */
    size_t cross_count;
    struct trial cross[CROSS_TRIALS_MAX];
};

/* Returns a trial that needs an attempt now, and counts that as running; or NULL. */
struct trial *inquiry_next(struct inquiry *inquiry);

/* Whether the attempt just handed out is the one to confirm a failure. */
bool trial_is_confirming(const struct trial *trial);

/* Failed means twice, with no pass. */
enum result trial_result(const struct trial *trial);

void inquiry_overdue(struct trial *trial);
void inquiry_record(struct inquiry *inquiry, struct trial *trial, const struct outcome *outcome);

/* Whether any peer may yet fail, or has. If not, no more evidence is needed. */
bool inquiry_is_open(const struct inquiry *inquiry);

/* Whether the peers in the job are too few to settle a failure. */
bool inquiry_wants_witnesses(const struct inquiry *inquiry);

enum ground {
    GROUND_NONE, /* the party was not probed */
    GROUND_PASSED,
    GROUND_UNCHECKED,
    GROUND_SELF,          /* nobody passes with us, and two witnesses reach each other */
    GROUND_SHARED,        /* the same, but others near us are cut off too, or may be */
    GROUND_IPOIB,         /* the same, but only IPoIB fails, as a stalled subnet manager makes it */
    GROUND_PORT_DOWN,     /* the party's */
    GROUND_CUT_OFF,       /* the party fails with every witness, and we reach one */
    GROUND_FOREIGN,       /* nothing says that the two were ever meant to talk */
    GROUND_NEVER_CARRIED, /* nobody reaches anybody, and the rail never worked */
    GROUND_FABRIC,        /* witnesses fail with each other too */
    GROUND_PATH,          /* a witness reaches us both */
    GROUND_NO_WITNESS,
    GROUNDS
};

struct ruling {
    enum ground ground;
    size_t witnesses[2]; /* those whom the ground speaks of, or 0 */
};

/* One of the three grounds against party 0, or GROUND_NONE. */
struct ruling inquiry_rule_on_self(const struct inquiry *inquiry);
struct ruling inquiry_rule_on(const struct inquiry *inquiry, size_t party);

/* Whether nobody passes with party 0, while two witnesses reach each other. */
bool ground_isolates_us(enum ground ground);

enum blame blame_of(enum ground ground);

#endif
