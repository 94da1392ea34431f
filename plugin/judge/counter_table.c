#include "judge/counter_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* In strcmp() order. */
static const struct counter_meaning table[] = {
    {"VL15_dropped", RULE_CONGESTION, 16, "all", "management packets dropped"},
    {"completer_retry_err", RULE_TRANSPORT_RETRIES, 0, "rxe", "retransmissions"},
    {"excessive_buffer_overrun_errors", RULE_RECEIVE_ERRORS, 4, "all", "input buffer overruns"},
    {"link_downed", RULE_LINK_DOWN, 8, "all", "times the link went down"},
    {"link_error_recovery", RULE_LINK_RECOVERY, 8, "all", "times the link retrained"},
    {"local_ack_timeout_err", RULE_TRANSPORT_RETRIES, 0, "mlx5", "acknowledgement timeouts"},
    {"local_link_integrity_errors", RULE_LINK_INTEGRITY, 4, "all", "bursts of physical errors"},
    {"out_of_buffer", RULE_RECEIVER_NOT_READY, 0, "mlx5", "packets with no receive posted"},
    {"port_rcv_constraint_errors", RULE_RECEIVE_ERRORS, 8, "all", "packets refused by P_Key"},
    {"port_rcv_data", RULE_TRAFFIC, 32, "all", "words of 4 bytes received"},
    {"port_rcv_errors", RULE_RECEIVE_ERRORS, 16, "all", "packets received with errors"},
    {"port_rcv_remote_physical_errors", RULE_CONGESTION, 16, "all", "packets damaged elsewhere"},
    {"port_xmit_constraint_errors", RULE_RECEIVE_ERRORS, 8, "all", "packets held back by P_Key"},
    {"port_xmit_data", RULE_TRAFFIC, 32, "all", "words of 4 bytes sent"},
    {"port_xmit_discards", RULE_RECEIVE_ERRORS, 16, "all", "outgoing packets discarded"},
    {"port_xmit_wait", RULE_CONGESTION, 32, "all", "ticks spent waiting for credit"},
    {"rcvd_pkts", RULE_TRAFFIC, 0, "rxe", "packets received"},
    {"rcvd_rnr_err", RULE_RECEIVER_NOT_READY, 0, "rxe", "receiver-not-ready answers"},
    {"req_remote_access_errors", RULE_REMOTE_ACCESS, 0, "mlx5", "requests refused access"},
    {"req_transport_retries_exceeded", RULE_TRANSPORT_RETRIES, 0, "mlx5", "requests given up on"},
    {"resp_remote_access_errors", RULE_REMOTE_ACCESS, 0, "mlx5", "peers refused access"},
    {"retry_exceeded_err", RULE_TRANSPORT_RETRIES, 0, "rxe", "requests given up on"},
    {"retry_rnr_exceeded_err", RULE_RECEIVER_NOT_READY, 0, "rxe", "sends to no receiver"},
    {"rnr_nak_retry_err", RULE_RECEIVER_NOT_READY, 0, "mlx5", "receiver-not-ready answers"},
    {"sent_pkts", RULE_TRAFFIC, 0, "rxe", "packets sent"},
    {"symbol_error", RULE_SYMBOL_ERRORS, 16, "all", "symbol errors"},
};

static int compare_name(const void *name, const void *row)
{
    return strcmp(name, ((const struct counter_meaning *)row)->name);
}

const struct counter_meaning *counter_meaning(const char *name)
{
    return bsearch(name, table, COUNT_OF(table), sizeof(table[0]), compare_name);
}

const struct rule *counter_rule(const struct config *config, const char *name)
{
    /* From the end, so that a site's own rule wins. */
    for (size_t i = config->rule_count; i-- > RULE_FIRST_COUNTER;)
        if (config->rules[i].counters[0] && text_matches(config->rules[i].counters, name))
            return &config->rules[i];
    const struct counter_meaning *meaning = counter_meaning(name);
    return meaning ? &config->rules[meaning->rule] : NULL;
}
