#include "observe/cgroup.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

/* The folder above a job's own, and what stands before the id in that one's name. */
static const struct layout {
    const char *parent;
    const char *prefix;
} layouts[] = {
    {"uid_[0-9]*", "job_"},        /* Slurm, v1 */
    {"*slurmstepd.scope", "job_"}, /* Slurm, v2 */
    {"jobid", ""},                 /* PBS's cgroups hook */
};

/* The outermost match is the scheduler's. A user names the groups below it, and a session's. */
static void find_job(char *path, struct cgroup *cgroup)
{
    const char *parent = "";
    for (const char *name; (name = strsep(&path, "/")); parent = name) {
        if (strcmp(name, "user.slice") == 0)
            return;
        for (size_t i = 0; i < COUNT_OF(layouts); i++) {
            if (fnmatch(layouts[i].parent, parent, 0) == 0 &&
                text_starts(name, layouts[i].prefix)) {
                TEXT_COPY(cgroup->job, name + strlen(layouts[i].prefix));
                text_clean(cgroup->job);
                return;
            }
        }
    }
}

static bool is_service(const char *path)
{
    static const char system[] = "/system.slice/";
    return fnmatch("/system.slice/*.service", path, 0) == 0 &&
           !text_matches("*slurm*,*pbs*,*cron*,atd*,*ssh*", path + strlen(system));
}

void cgroup_parse(char *text, struct cgroup *cgroup)
{
    *cgroup = (struct cgroup){0};
    for (char *path; (path = strsep(&text, "\n"));) {
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        if (!path)
            continue;
        if (text_lists(controllers, "freezer"))
            TEXT_COPY(cgroup->freezer, path);
        cgroup->service |= is_service(path);
        if (!*cgroup->job)
            find_job(path, cgroup);
    }
}

enum frozen cgroup_frozen(int sys, const struct cgroup *cgroup)
{
    /* Schedulers keep their paths short, so one that did not fit is a user's. */
    if (strlen(cgroup->freezer) == sizeof(cgroup->freezer) - 1)
        return FROZEN_BY_USER;
    char path[PATH_MAX];
    char state[16];
    struct stat file;
    TEXT_FORMAT(path, "fs/cgroup/freezer%s/freezer.state", cgroup->freezer);
    if (fstatat(sys, path, &file, 0) < 0 || file_read_value(sys, path, state, sizeof(state)) <= 0 ||
        strcmp(state, "THAWED") == 0)
        return FROZEN_NOT;
    return file.st_uid == 0 ? FROZEN_BY_ROOT : FROZEN_BY_USER;
}
