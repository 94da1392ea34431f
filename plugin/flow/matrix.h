/* `railcheck probe`: every node of a list does its peer check, through its responder. */
#ifndef RAILCHECK_FLOW_MATRIX_H
#define RAILCHECK_FLOW_MATRIX_H

#include "flow/run.h"
#include "probe/survey.h"

#define MATRIX_NODES_MAX 100000

enum cell_state {
    CELL_NONE, /* no such rail at one end */
    CELL_PASSED,
    CELL_UNCHECKED,
    CELL_FAILED,
};

/* The worst result of one node's probes of one peer on one rail. */
struct matrix_cell {
    size_t peer;
    enum cell_state state;
    const char *rung; /* a literal; "down" if a port is */
    uint32_t microseconds;
    uint64_t bytes;
};

struct member {
    char *name;
    char *silence; /* why it has not answered */
    struct ip address;
    struct rails *rails; /* NULL if it has not; room for its own rails only */
    size_t peer_count;
    struct matrix_cell *cells; /* for each rail, for each peer */
    json_t *findings;          /* as result_findings() gives them, or NULL */
    bool stop;                 /* a job here would be stopped */
    struct ledger ledger;
};

struct matrix {
    size_t count;
    struct member *members;
    size_t answered;
};

/* Called about ten times a second. `done` is between 0 and 1. */
typedef void matrix_progress(const char *stage, double done);

/*
 * Probes each pair of the plan once or, with a `duration`, keeps a ring of them loaded for so long
 * and judges the errors. Call matrix_clear() whatever the result.
 */
int matrix_run(struct matrix *matrix, const struct run *run, const struct hostlist *nodes,
               msec duration, matrix_progress *progress, struct error *error);
void matrix_clear(struct matrix *matrix);

#endif
