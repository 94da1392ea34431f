/* The default policy. conf/railcheck.conf shows the same, and a test compares the two. */
#include <string.h>

#include "base/config.h"

#define SELF(severity) .action = (severity), .blame = BLAME_SELF
#define CABLE "Reseat or replace the cable, then prove it with 'railcheck probe --for'."
#define SLOT "Reseat the adapter, and check its slot and riser."
#define REBOOT "Reboot the node."

static const struct rule rules[RULE_BUILT_IN_COUNT] = {
    [RULE_PORT_DOWN] = {"port_down", SELF(SEVERITY_DRAIN),
                        .advice = "Check the cable, the switch port and the driver. If the port "
                                  "is out of use, run 'railcheck forget PORT'."},
    [RULE_PORT_NOT_READY] = {"port_not_ready", SEVERITY_WARN, BLAME_UNKNOWN,
                             .advice = "Check that a subnet manager runs."},
    [RULE_RATE] = {"rate", SELF(SEVERITY_DRAIN),
                   .advice = "Reseat or replace the cable. If this rate is intended, run "
                             "'railcheck forget PORT'."},
    [RULE_ETHERNET_RATE] = {"ethernet_rate", SELF(SEVERITY_WARN),
                            .advice = "Check the cable, the switch port and any bond's members."},
    [RULE_PCIE_WIDTH] = {"pcie_width", SELF(SEVERITY_DRAIN), .advice = SLOT},
    [RULE_PCIE_SPEED] = {"pcie_speed", SELF(SEVERITY_WARN), .advice = SLOT},
    [RULE_FATAL_MESSAGE] = {"fatal_message", SELF(SEVERITY_DRAIN),
                            .advice = "Save the kernel log, and reboot the node."},
    [RULE_BLIND_COUNTER] = {"blind_counter", SEVERITY_WARN, BLAME_UNKNOWN,
                            .advice = "Clear the port's counters with 'perfquery -R'."},
    [RULE_PEER_CHECK] = {"peer_check", SELF(SEVERITY_DRAIN)},
    [RULE_UNKILLABLE] = {"unkillable", SELF(SEVERITY_DRAIN), .advice = REBOOT},
    [RULE_ORPHANED] = {"orphaned", SELF(SEVERITY_DRAIN), .advice = REBOOT},
    [RULE_LEFTOVER] = {"leftover", SEVERITY_WARN, BLAME_APPLICATION,
                       .advice = "End the process, and check the scheduler's process tracking."},
    [RULE_SELF_TEST] = {"self_test", SELF(SEVERITY_DRAIN), .advice = REBOOT},
    [RULE_HANG] = {"hang", SELF(SEVERITY_DRAIN), .advice = REBOOT},
    [RULE_REPEATED_REMOTE_ACCESS] = {"repeated_remote_access", SEVERITY_WARN, BLAME_UNKNOWN,
                                     .advice =
                                         "If these were different programs, reboot the node."},
    [RULE_SYMBOL_ERRORS] = {"symbol_errors", SELF(SEVERITY_DRAIN), .advice = CABLE, .ber = 1e-12,
                            .ber_errors = 100, .into_ceiling = 1000, .warn_from = 3,
                            .warn_ber = 1e-14, .unless_link_down = true},
    [RULE_LINK_DOWN] = {"link_down", SELF(SEVERITY_DRAIN), .advice = CABLE, .per_window = 10,
                        .per_window_with_job = 3, .warn_from = 1},
    [RULE_LINK_RECOVERY] = {"link_recovery", SELF(SEVERITY_DRAIN), .advice = CABLE,
                            .per_window = 10, .warn_from = 1},
    [RULE_LINK_INTEGRITY] = {"link_integrity", SELF(SEVERITY_DRAIN), .advice = CABLE, .per_job = 1,
                             .unless_link_down = true},
    [RULE_FATAL_PCIE] = {"fatal_pcie", SELF(SEVERITY_DRAIN),
                         .advice = "Reboot the node. If it comes again, reseat the adapter.",
                         .per_job = 1},
    [RULE_RECEIVE_ERRORS] = {"receive_errors", SEVERITY_WARN, BLAME_UNKNOWN,
                             .advice = "If it goes on, check this port's cable, MTU and P_Keys."},
    [RULE_TRANSPORT_RETRIES] = {"transport_retries", SEVERITY_WARN, BLAME_UNKNOWN,
                                .advice =
                                    "A rank that dies causes these too. 'railcheck probe' on the "
                                    "job's nodes tests the paths."},
    [RULE_RECEIVER_NOT_READY] = {"receiver_not_ready", SEVERITY_INFO, BLAME_APPLICATION,
                                 .advice = "The program sent before its peer had posted a receive.",
                                 .per_job = 1},
    [RULE_REMOTE_ACCESS] = {"remote_access", SEVERITY_WARN, BLAME_APPLICATION,
                            .advice = "The program used a wrong key, address or length."},
    [RULE_CONGESTION] = {"congestion", SEVERITY_INFO, .blame = BLAME_FABRIC},
    [RULE_TRAFFIC] = {"traffic", SEVERITY_INFO, .blame = BLAME_UNKNOWN},
};

void config_defaults(struct config *config)
{
    *config = (struct config){
        .timeout = 5 * SECOND,
        .state_dir = "/var/lib/railcheck",
        .tell_owner = true,
        .switch_counters = true,
        .max_peers = 16,
        .peer_name = "{node}",
        .max_requeues = 3,
        .spawn = true,
        .port = 977,
        .user = "nobody",
        .grace = 30 * SECOND,
        .hang_timeout = 30 * SECOND,
        .remote_access_jobs = 3,
        .max_drained = {10, true},
        .resume = true,
        .resume_after_fault = 10 * MINUTE,
        .resume_after_errors = DAY,
        .max_drains = 3,
        .max_drains_window = 7 * DAY,
        .rule_count = RULE_BUILT_IN_COUNT,
    };
    memcpy(config->rules, rules, sizeof(rules));
    for (size_t i = RULE_FIRST_COUNTER; i < RULE_BUILT_IN_COUNT; i++)
        config->rules[i].window = DAY;
}
