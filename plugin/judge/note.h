/* What a job's owner is told: a few plain lines, each beginning "railcheck: ". */
#ifndef RAILCHECK_JUDGE_NOTE_H
#define RAILCHECK_JUDGE_NOTE_H

#include "judge/findings.h"

#define NOTE_SIZE 1536

/* The finding that a job is stopped for. There must be one. */
const struct finding *note_cause_of_stop(const struct findings *findings);

/* `action` reads well after "the job": "was requeued". */
void note_at_start(char note[NOTE_SIZE], const char *node, const struct finding *cause,
                   const char *action);

struct ending {
    const char *node;
    bool failed;  /* the job is known to have ended badly */
    bool shared;  /* other jobs were on the node, so its counters are not this job's alone */
    bool drained; /* the node is out of service now */
};

/* Returns false if there is nothing that the owner needs to hear. */
bool note_at_end(char note[NOTE_SIZE], const struct config *config, const struct findings *findings,
                 const struct ending *ending);

#endif
