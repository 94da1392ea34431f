/* What sinfo and squeue print, in the formats that we ask for: one record a line, tabs between. */
#ifndef RAILCHECK_ACT_SLURM_TEXT_H
#define RAILCHECK_ACT_SLURM_TEXT_H

#include <jansson.h>

#include "act/error_file.h"
#include "judge/census.h"

/* The parsers cut `text` up in place, and what they fill in points into it. */

#define SLURM_CENSUS_FORMAT "--Format=NodeList:\t,StateComplete:\t,Timestamp:\t,Reason:"
int slurm_parse_census(char *text, struct census *census, struct error *error);

#define SLURM_ADDRESS_FORMAT "--Format=NodeList:\t,NodeAddr:"
/* Returns a new object. */
json_t *slurm_parse_addresses(char *text);

/* Text that users choose freely is not asked for, as it could pose as another record. */
#define SLURM_JOB_FORMAT                                                                           \
    ("--Format=JobID:\t,JobArrayID:\t,HetJobID:\t,State:\t,BatchFlag:\t,Requeue:\t,RestartCnt:\t," \
     "Partition:\t,Reservation:\t,ReqNodes:\t,Feature:")

/* Fields that Slurm has no value for are empty. */
struct slurm_job {
    const char *name;  /* names this job alone; the bare id may name a whole array */
    const char *whole; /* the same, or the leader of a heterogeneous job */
    bool running;
    bool batch;
    bool requeueable;
    unsigned long restarts;
    const char *partitions;
    const char *reservation;
    const char *required;
    const char *excluded; /* not filled by slurm_parse_job() */
    const char *features;
};

/* Finds the record of job `id`. Fails if there is none. */
int slurm_parse_job(char *text, const char *id, struct slurm_job *job);

/* Slurm 22.05 has the exclusions in the short form only, which can't be mixed with the long. */
#define SLURM_EXCLUDED_FORMAT "--format=%A\t%x"
#define SLURM_COMMENT_FORMAT "--Format=JobID:\t,admin_comment:"

/* For those two: the value, which may be empty, for job `id`. NULL if there is no such record. */
char *slurm_parse_value(char *text, const char *id);

/* For one job. The owner's own text comes last, where it can spoil nothing but the path. */
#define SLURM_FILE_FORMAT                                                                         \
    ("--Format=UserID:\t,GroupID:\t,UserName:\t,JobID:\t,ArrayJobID:\t,ArrayTaskID:\t,BatchHost:" \
     "\t,WorkDir:\t,STDERR:\t,STDOUT:\t,Name:")

/* Finds the file that a batch job's standard error goes to, with sbatch's patterns filled in. */
int slurm_parse_error_file(char *text, struct error_file *file);

#define SLURM_NODE_FORMAT \
    "--Format=NodeList:\t,PartitionName:\t,StateComplete:\t,CPUs:\t,Memory:\t,Gres:\t,Features:"

/*
 * Whether the job would still fit without `node`. That takes a spare for it, and one for each node
 * of `placed` that is excluded already. A spare is in the same partition, in service, neither among
 * `placed` nor excluded, and offers all that `node` does. Returns 1, 0, or -1.
 */
int slurm_has_spare(const char *text, const struct slurm_job *job, const struct hostlist *placed,
                    const char *node, struct error *error);

#endif
