/* `doctor`: the checks of an installation, and what they share. */
#ifndef RAILCHECK_CLI_DOCTOR_H
#define RAILCHECK_CLI_DOCTOR_H

#include "flow/run.h"

#define DOCTOR_PATIENCE (10 * SECOND) /* for a scheduler's command */

enum grade {
    GRADE_OK,
    GRADE_SKIP, /* it does not apply here */
    GRADE_WARN,
    GRADE_FAIL, /* it must be mended */
};

struct doctor {
    struct run *run;
    json_t *checks;
    enum grade worst;
    bool hooked; /* a scheduler is set up to run the hooks */
    /* Where a hook's own settings turn dry run on, or "". */
    char dry_run_in[512];
};

/* Notes the outcome of a check. */
void doctor_say(struct doctor *doctor, enum grade grade, const char *check, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Gives the last outcome the line that mends it. */
void doctor_fix(struct doctor *doctor, const char *format, ...) PRINTF_LIKE(2, 3);

/* A failure whose fix is the command that the error names, else `fix`. */
void doctor_refusal(struct doctor *doctor, const char *check, const struct error *error,
                    const char *fix);

/* Checks one setting that a scheduler's hook has in the file `where`. */
void doctor_hook_setting(struct doctor *doctor, const char *check, const char *where,
                         const char *key, const char *value);

/* These return false, and note nothing, if this node has no such scheduler. */
bool doctor_check_slurm(struct doctor *doctor);
bool doctor_check_pbs(struct doctor *doctor);

void doctor_check_state(struct doctor *doctor);
void doctor_check_ports(struct doctor *doctor);
void doctor_check_memlock(struct doctor *doctor);
void doctor_check_responder(struct doctor *doctor);
void doctor_check_peers(struct doctor *doctor);

#endif
