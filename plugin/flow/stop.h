/* Keeping a starting job off what is broken. */
#ifndef RAILCHECK_FLOW_STOP_H
#define RAILCHECK_FLOW_STOP_H

#include "flow/run.h"

/* Sets run->stop_job, and run->reason if there is none, by the findings and run->outcome. */
void stop_decide(struct run *run);

/* Requeues the job, if it is to stop. This comes first, as it is what keeps the script back. */
enum requeue_result stop_begin(struct run *run);

/* Once the drain is confirmed or undone: excludes a node, or ends the job, and tells the owner. */
void stop_finish(struct run *run, enum requeue_result requeued);

#endif
