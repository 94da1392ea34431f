/*
 * The settings in force. conf/railcheck.conf explains each one. A list is its words joined by
 * commas: walk it with text_next_word(), or hand it to hostlist_parse().
 */
#ifndef RAILCHECK_BASE_CONFIG_H
#define RAILCHECK_BASE_CONFIG_H

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"
#include "base/units.h"
#include "base/verdict.h"

#define VALUE_SIZE 200
#define LIST_SIZE 2048
#define RULE_NAME_SIZE 32
#define RULES_MAX 48

enum rule_id {
    RULE_PORT_DOWN,
    RULE_PORT_NOT_READY,
    RULE_RATE,
    RULE_ETHERNET_RATE,
    RULE_PCIE_WIDTH,
    RULE_PCIE_SPEED,
    RULE_FATAL_MESSAGE,
    RULE_BLIND_COUNTER,
    RULE_PEER_CHECK,
    RULE_UNKILLABLE,
    RULE_ORPHANED,
    RULE_LEFTOVER,
    RULE_SELF_TEST,
    RULE_HANG,
    RULE_REPEATED_REMOTE_ACCESS,
    /* The rest judge counters, as do the rules that a site adds. */
    RULE_SYMBOL_ERRORS,
    RULE_FIRST_COUNTER = RULE_SYMBOL_ERRORS,
    RULE_LINK_DOWN,
    RULE_LINK_RECOVERY,
    RULE_LINK_INTEGRITY,
    RULE_FATAL_PCIE,
    RULE_RECEIVE_ERRORS,
    RULE_TRANSPORT_RETRIES,
    RULE_RECEIVER_NOT_READY,
    RULE_REMOTE_ACCESS,
    RULE_CONGESTION,
    RULE_TRAFFIC,
    RULE_BUILT_IN_COUNT,
};

/* A limit of 0 is no limit. */
struct rule {
    char name[RULE_NAME_SIZE];
    enum severity action;
    enum blame blame;
    char advice[VALUE_SIZE];
    char counters[512]; /* patterns that the site adds to the built-in table */
    uint64_t per_job;
    uint64_t per_window;
    uint64_t per_window_with_job;
    msec window;
    double ber;
    uint64_t ber_errors;
    uint64_t into_ceiling;
    uint64_t warn_from;
    double warn_ber;
    bool unless_link_down;
};

/* A number of nodes, or a share of the cluster. */
struct share {
    double amount;
    bool percent;
};

enum scheduler_kind {
    SCHEDULER_AUTO,
    SCHEDULER_NONE,
    SCHEDULER_SLURM,
    SCHEDULER_PBS
};
enum fault_action {
    FAULT_STOP,
    FAULT_WARN
};
enum auth {
    AUTH_PORT,
    AUTH_MUNGE
};

extern const char *const scheduler_names[];

struct config {
    bool dry_run;
    msec timeout;
    enum scheduler_kind scheduler;
    char scheduler_path[VALUE_SIZE];
    char state_dir[VALUE_SIZE];
    char metrics_file[VALUE_SIZE];
    bool tell_owner;

    char ports[LIST_SIZE];
    char ignore_ports[LIST_SIZE];
    uint64_t min_ports;
    double min_rate;
    uint64_t min_pcie_width;
    bool switch_counters;

    uint64_t max_peers;
    char rails[LIST_SIZE];
    char witnesses[LIST_SIZE];
    char peer_name[VALUE_SIZE]; /* a pattern in which {node} is the node's name */
    uint64_t traffic_class;
    uint64_t service_level;
    enum fault_action on_path_fault;
    enum fault_action on_fabric_fault;
    uint64_t max_requeues;

    bool spawn;
    uint64_t port;
    char listen[VALUE_SIZE];
    char allow[LIST_SIZE];
    enum auth auth;
    char munge_socket[VALUE_SIZE];
    char user[VALUE_SIZE];

    msec grace;
    msec hang_timeout;
    uint64_t max_leftover_contexts;
    uint64_t max_leftover_queue_pairs;
    uint64_t max_leftover_completion_queues;
    uint64_t max_leftover_memory_regions;
    uint64_t max_leftover_memory;
    uint64_t remote_access_jobs;

    struct share max_drained;
    bool resume;
    msec resume_after_fault;
    msec resume_after_errors;
    uint64_t max_drains;
    msec max_drains_window;
    bool reboot;

    size_t rule_count;
    struct rule rules[RULES_MAX]; /* by enum rule_id, then the site's own */
};

void config_defaults(struct config *config);

/*
 * Applies the text of a config file, with the sections that are meant for `node`. `name` is for
 * errors, which read "name:line: cause". On failure the config is not fit for use.
 */
int config_parse(struct config *config, const char *name, const char *text, size_t length,
                 const char *node, struct error *error);

/* The same from a file. Root refuses one that others can write. A missing file leaves ENOENT. */
int config_load(struct config *config, const char *path, const char *node, struct error *error);

#endif
