/* What a process's control groups say about it. */
#ifndef RAILCHECK_OBSERVE_CGROUP_H
#define RAILCHECK_OBSERVE_CGROUP_H

#include <stdbool.h>

struct cgroup {
    char job[96];      /* the Slurm or PBS job that it names, or empty */
    bool service;      /* a system service, and none that runs users' programs */
    char freezer[160]; /* its path in the v1 freezer, or empty */
};

/* Reads the text of /proc/PID/cgroup, v1 or v2, and cuts it up. */
void cgroup_parse(char *text, struct cgroup *cgroup);

enum frozen {
    FROZEN_NOT,
    FROZEN_BY_ROOT,
    FROZEN_BY_USER
};

/* Whose v1 freezer holds the process. A kill gets through the v2 one. `sys` is /sys. */
enum frozen cgroup_frozen(int sys, const struct cgroup *cgroup);

#endif
