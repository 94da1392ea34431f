/*
 * The node's memory: what each port has been like, which jobs are open, and our drain. Every
 * reading is folded in once, so totals only grow, whatever happens to the raw counters.
 *
 * Moments here are on the ledger's own clock, which goes on across reboots and ignores steps of
 * the wall clock within a boot.
 */
#ifndef RAILCHECK_JUDGE_LEDGER_H
#define RAILCHECK_JUDGE_LEDGER_H

#include <sys/types.h>

#include "base/config.h"
#include "base/hostlist.h"
#include "observe/facts.h"

#define BOOT_ID_SIZE 40
#define JOB_ID_SIZE 200
#define REASON_SIZE 768
#define EPISODES_MAX 16
#define JOBS_MAX 1024
#define DRAINS_KEPT 16
#define NO_USER ((uid_t)-1)

/* Errors that came between two looks. */
struct episode {
    msec from;
    uint64_t count;
    bool in_job;
};

struct account {
    char name[COUNTER_NAME_SIZE];
    uint64_t raw; /* the last reading */
    bool narrow;
    bool stale;        /* the next reading starts afresh, as after a reboot */
    msec missed_since; /* when `raw` was read, if looks have gone without a reading since; or 0 */
    uint64_t total;    /* of every rise */
    uint64_t counted;  /* of the rises that are evidence */
    uint64_t spent;    /* what `counted` was at the last drain */
    size_t episode_count;
    struct episode *episodes; /* room for EPISODES_MAX once there is one */

    /* Of this run alone. */
    const struct rule *rule; /* NULL unless it was read */
    bool blind;
    bool compared;         /* with an earlier reading */
    msec from;             /* when the last fold's interval began */
    uint64_t total_before; /* at the start of the job in an epilog, else of this run */
    uint64_t counted_before;
    uint64_t counted_fresh; /* the part of `counted` that the last fold added */
};

struct accounts {
    size_t count;
    struct account *items;
};

struct ledger_port {
    char id[PORT_ID_SIZE];
    char device[DEVICE_SIZE]; /* its last name */
    int number;
    char pci[16];
    uint64_t guid;
    enum link_layer link_layer;
    bool management; /* it has carried the default route */
    bool awaited;    /* it has not been up in this boot */
    bool was_down;   /* at the last look */
    double best_rate;
    struct pcie_link best_pcie;
    struct far_end far;
    struct accounts near;
    struct accounts far_accounts;
};

/* A job whose prolog ran here and whose epilog has not. */
struct open_job {
    char id[JOB_ID_SIZE];
    uid_t user;
    msec started;
    msec started_uptime; /* as clock_now() gives it */
    bool shared;         /* another job was here with it */
    bool stopped;        /* by us, in its prolog */
};

/* A drain of this node by us. */
struct drain {
    enum cause cause; /* CAUSE_NONE if there is none */
    char reason[REASON_SIZE];
    bool delivered;     /* the scheduler has it */
    bool accepted;      /* the admin has accepted the ports as they are now */
    bool released;      /* the admin has asked for it to be lifted */
    bool unseen;        /* it was delivered without a reason, as any old one could not be read */
    msec passing_since; /* when its check began to pass again, or 0 */
};

/* A moment, as the machine's clocks give it. */
struct moment {
    char boot[BOOT_ID_SIZE];
    msec uptime;
    msec wall;
};

struct ledger {
    msec now;
    struct moment moment; /* that `now` stands for */
    msec looked;          /* the last fold, or 0 */
    msec paused_until;
    uint64_t log_cursor;
    char node[HOST_SIZE];          /* as the scheduler calls it */
    enum scheduler_kind scheduler; /* that last ran a hook */
    unsigned remote_access_jobs;   /* in a row */

    bool in_step; /* in this boot, the scheduler has told us whether we hold a drain */
    struct drain drain;
    size_t drain_count;
    msec drains[DRAINS_KEPT]; /* when the last ones began, oldest first */

    size_t job_count;
    struct open_job *jobs;
    size_t port_count;
    struct ledger_port *ports; /* those that are watched, or once were */
};

/* Frees what the ledger holds, and leaves it empty. */
void ledger_clear(struct ledger *ledger);

/* Moves the ledger's clock to `moment`. After a reboot, closes all jobs and drops raw readings. */
void ledger_advance(struct ledger *ledger, const struct moment *moment);

/* These return NULL if there is none. */
struct ledger_port *ledger_port(const struct ledger *ledger, const char *id);
struct account *ledger_account(const struct accounts *accounts, const char *name);
struct open_job *ledger_job(const struct ledger *ledger, const char *id);

/* These return a new, zeroed entry, or NULL without memory or room. Earlier pointers are void. */
struct ledger_port *ledger_add_port(struct ledger *ledger, const char *id);
struct account *ledger_add_account(struct accounts *accounts, const char *name);
struct open_job *ledger_add_job(struct ledger *ledger, const char *id);
struct episode *ledger_add_episode(struct account *account);

void ledger_remove_port(struct ledger *ledger, struct ledger_port *port);
void ledger_remove_job(struct ledger *ledger, struct open_job *job);
void ledger_remove_account(struct accounts *accounts, struct account *account);
void ledger_clear_accounts(struct accounts *accounts);

/* Calls `visit` for every account, at both ends of every port. */
void ledger_each_account(struct ledger *ledger, void (*visit)(struct account *, void *),
                         void *context);

/* Adds counts of up to INT64_MAX, which is the most that JSON holds, and stops there. */
uint64_t sum_of_counts(uint64_t a, uint64_t b);

#endif
