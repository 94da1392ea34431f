/* A survey's evidence, put into findings. No I/O. */
#ifndef RAILCHECK_FLOW_PEER_FINDINGS_H
#define RAILCHECK_FLOW_PEER_FINDINGS_H

#include "judge/findings.h"
#include "probe/survey.h"

/* With `may_stop`, it also says whether the job should stop, and which node it should avoid. */
void peer_findings(const struct config *config, const struct survey *survey, bool may_stop,
                   struct findings *findings);

#endif
