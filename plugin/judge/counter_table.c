#include "judge/counter_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "observe/facts.h"

/* In strcmp() order. Each row of sysfs costs every hook a driver query. */
static const struct counter_meaning table[] = {
    {"RcResend", RULE_CONGESTION, 0, "hfi1", "retransmissions"},
    {"RcSeqNak", RULE_CONGESTION, 0, "hfi1", "packets received out of order"},
    {"RcTimeOut", RULE_TRANSPORT_RETRIES, 0, "hfi1", "acknowledgement timeouts"},
    {"RnrNak", RULE_RECEIVER_NOT_READY, 0, "hfi1", "receiver-not-ready answers"},
    {"SeqNak", RULE_CONGESTION, 0, "hfi1", "losses that peers reported"},
    {"VL15_dropped", RULE_CONGESTION, 16, "all", "management packets dropped"},
    {"aer_dev_fatal", RULE_FATAL_PCIE, 0, "PCIe", "fatal PCIe errors"},
    {"cnpHandled", RULE_CONGESTION, 0, "irdma", "congestion notices obeyed"},
    {"cnpIgnored", RULE_CONGESTION, 0, "irdma", "congestion notices ignored"},
    {"cnpSent", RULE_CONGESTION, 0, "irdma", "congestion notices sent"},
    {"completer_retry_err", RULE_TRANSPORT_RETRIES, 0, "rxe", "retransmissions"},
    {"dup_req", RULE_CONGESTION, 0, "bnxt_re", "requests received twice"},
    {"duplicate_request", RULE_CONGESTION, 0, "mlx5 rxe", "requests received twice"},
    {"excessive_buffer_overrun_errors", RULE_RECEIVE_ERRORS, 4, "all", "input buffer overruns"},
    {"impaired_remote_conn_events", RULE_CONGESTION, 0, "efa", "connections slowed down"},
    {"implied_nak_seq_err", RULE_CONGESTION, 0, "mlx5", "read responses lost"},
    {"ip4InDiscards", RULE_RECEIVE_ERRORS, 0, "irdma", "IPv4 packets discarded"},
    {"ip4InPkts", RULE_TRAFFIC, 0, "irdma", "IPv4 packets received"},
    {"ip4OutPkts", RULE_TRAFFIC, 0, "irdma", "IPv4 packets sent"},
    {"ip6InDiscards", RULE_RECEIVE_ERRORS, 0, "irdma", "IPv6 packets discarded"},
    {"ip6InPkts", RULE_TRAFFIC, 0, "irdma", "IPv6 packets received"},
    {"ip6OutPkts", RULE_TRAFFIC, 0, "irdma", "IPv6 packets sent"},
    {"link_down_events", RULE_LINK_DOWN, 0, "ethtool bnxt_en", "times the link went down"},
    {"link_down_events_phy", RULE_LINK_DOWN, 0, "ethtool mlx5", "times the link went down"},
    {"link_downed", RULE_LINK_DOWN, 8, "all", "times the link went down"},
    {"link_error_recovery", RULE_LINK_RECOVERY, 8, "all", "times the link retrained"},
    {"local_ack_timeout_err", RULE_TRANSPORT_RETRIES, 0, "mlx5", "acknowledgement timeouts"},
    {"local_link_integrity_errors", RULE_LINK_INTEGRITY, 4, "all", "bursts of physical errors"},
    {"max_retry_exceeded", RULE_TRANSPORT_RETRIES, 0, "bnxt_re", "requests given up on"},
    {"module_bad_shorted", RULE_RECEIVE_ERRORS, 0, "ethtool mlx5", "transceiver shorts"},
    {"module_bus_stuck", RULE_RECEIVE_ERRORS, 0, "ethtool mlx5", "transceiver bus faults"},
    {"module_high_temp", RULE_RECEIVE_ERRORS, 0, "ethtool mlx5", "transceiver heat alarms"},
    {"np_cnp_sent", RULE_CONGESTION, 0, "mlx5", "congestion notices sent"},
    {"oos_drop_count", RULE_CONGESTION, 0, "bnxt_re", "packets received out of order"},
    {"out_of_buffer", RULE_RECEIVER_NOT_READY, 0, "mlx5", "packets with no receive posted"},
    {"out_of_seq_request", RULE_CONGESTION, 0, "rxe", "packets received out of order"},
    {"out_of_sequence", RULE_CONGESTION, 0, "mlx5", "packets received out of order"},
    {"packet_seq_err", RULE_CONGESTION, 0, "mlx5", "losses that peers reported"},
    {"port.rx_crc_errors", RULE_RECEIVE_ERRORS, 0, "ethtool i40e", "frames with a bad checksum"},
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
    {"rcvd_seq_err", RULE_CONGESTION, 0, "rxe", "losses that peers reported"},
    {"remote_access_err", RULE_REMOTE_ACCESS, 0, "bnxt_re", "requests refused access"},
    {"req_cqe_flush_error", RULE_CONGESTION, 0, "mlx5", "sends flushed"},
    {"req_remote_access_errors", RULE_REMOTE_ACCESS, 0, "mlx5", "requests refused access"},
    {"req_rnr_retries_exceeded", RULE_RECEIVER_NOT_READY, 0, "mlx5", "sends to no receiver"},
    {"req_transport_retries_exceeded", RULE_TRANSPORT_RETRIES, 0, "mlx5", "requests given up on"},
    {"res_rx_invalid_rkey", RULE_REMOTE_ACCESS, 0, "bnxt_re", "writes with a bad key"},
    {"res_tx_invalid_rkey", RULE_REMOTE_ACCESS, 0, "bnxt_re", "reads with a bad key"},
    {"resp_cqe_flush_error", RULE_CONGESTION, 0, "mlx5", "receives flushed"},
    {"resp_remote_access_errors", RULE_REMOTE_ACCESS, 0, "mlx5", "peers refused access"},
    {"retrans_pkts", RULE_CONGESTION, 0, "efa", "retransmissions"},
    {"retrans_timeout_events", RULE_TRANSPORT_RETRIES, 0, "efa", "acknowledgement timeouts"},
    {"retry_exceeded_err", RULE_TRANSPORT_RETRIES, 0, "rxe", "requests given up on"},
    {"retry_rnr_exceeded_err", RULE_RECEIVER_NOT_READY, 0, "rxe", "sends to no receiver"},
    {"rnr_nak_retry_err", RULE_RECEIVER_NOT_READY, 0, "mlx5", "receiver-not-ready answers"},
    {"rnr_naks_rcvd", RULE_RECEIVER_NOT_READY, 0, "bnxt_re", "receiver-not-ready answers"},
    {"roce_adp_retrans", RULE_CONGESTION, 0, "mlx5", "adaptive retransmissions"},
    {"roce_adp_retrans_to", RULE_CONGESTION, 0, "mlx5", "adaptive retransmission timeouts"},
    {"rp_cnp_handled", RULE_CONGESTION, 0, "mlx5", "congestion notices obeyed"},
    {"rp_cnp_ignored", RULE_CONGESTION, 0, "mlx5", "congestion notices ignored"},
    {"rq_num_oos", RULE_CONGESTION, 0, "mlx4", "packets received out of order"},
    {"rq_num_rae", RULE_REMOTE_ACCESS, 0, "mlx4", "peers refused access"},
    {"rq_num_rnr", RULE_RECEIVER_NOT_READY, 0, "mlx4", "packets with no receive posted"},
    {"rq_num_wrfe", RULE_CONGESTION, 0, "mlx4", "receives flushed"},
    {"rx_crc_errors", RULE_RECEIVE_ERRORS, 0, "ethtool mlx4_en", "frames with a bad checksum"},
    {"rx_crc_errors.nic", RULE_RECEIVE_ERRORS, 0, "ethtool ice", "frames with a bad checksum"},
    {"rx_crc_errors_phy", RULE_RECEIVE_ERRORS, 0, "ethtool mlx5", "frames with a bad checksum"},
    {"rx_discards_phy", RULE_CONGESTION, 0, "ethtool mlx5", "frames with no buffer"},
    {"rx_drops", RULE_RECEIVE_ERRORS, 0, "efa", "incoming packets discarded"},
    {"rx_fcs_err_frames", RULE_RECEIVE_ERRORS, 0, "ethtool bnxt_en", "frames with a bad checksum"},
    {"rx_icrc_encapsulated", RULE_RECEIVE_ERRORS, 0, "mlx5", "packets with a bad ICRC"},
    {"rx_out_of_buffer", RULE_RECEIVER_NOT_READY, 0, "bnxt_re", "packets with no receive posted"},
    {"rx_oversize_pkts_phy", RULE_RECEIVE_ERRORS, 0, "ethtool mlx5", "frames larger than the MTU"},
    {"rx_pause_ctrl_phy", RULE_CONGESTION, 0, "ethtool mlx5", "pause frames received"},
    {"rx_pcs_symbol_err", RULE_RECEIVE_ERRORS, 0, "ethtool bnxt_en", "frames with a coding error"},
    {"rx_pcs_symbol_err_phy", RULE_SYMBOL_ERRORS, 0, "ethtool mlx5", "symbol errors"},
    {"rx_pkts", RULE_TRAFFIC, 0, "bnxt_re efa", "packets received"},
    {"rx_roce_discards", RULE_RECEIVE_ERRORS, 0, "bnxt_re", "incoming packets discarded"},
    {"rx_roce_errors", RULE_RECEIVE_ERRORS, 0, "bnxt_re", "packets received with errors"},
    {"rx_symbol_err_phy", RULE_RECEIVE_ERRORS, 0, "ethtool mlx5", "frames with a coding error"},
    {"send_rnr_err", RULE_RECEIVER_NOT_READY, 0, "rxe", "packets with no receive posted"},
    {"sent_pkts", RULE_TRAFFIC, 0, "rxe", "packets sent"},
    {"seq_err_naks_rcvd", RULE_CONGESTION, 0, "bnxt_re", "losses that peers reported"},
    {"sq_num_oos", RULE_CONGESTION, 0, "mlx4", "losses that peers reported"},
    {"sq_num_rae", RULE_REMOTE_ACCESS, 0, "mlx4", "requests refused access"},
    {"sq_num_rnr", RULE_RECEIVER_NOT_READY, 0, "mlx4", "receiver-not-ready answers"},
    {"sq_num_rree", RULE_RECEIVER_NOT_READY, 0, "mlx4", "sends to no receiver"},
    {"sq_num_to", RULE_TRANSPORT_RETRIES, 0, "mlx4", "acknowledgement timeouts"},
    {"sq_num_tree", RULE_TRANSPORT_RETRIES, 0, "mlx4", "requests given up on"},
    {"sq_num_wrfe", RULE_CONGESTION, 0, "mlx4", "sends flushed"},
    {"symbol_error", RULE_SYMBOL_ERRORS, 16, "all", "symbol errors"},
    {"tcpRetransSegs", RULE_CONGESTION, 0, "irdma", "segments retransmitted"},
    {"to_retransmits", RULE_TRANSPORT_RETRIES, 0, "bnxt_re", "acknowledgement timeouts"},
    {"tx_pause_ctrl_phy", RULE_CONGESTION, 0, "ethtool mlx5", "pause frames sent"},
    {"tx_pause_storm_error_events", RULE_RECEIVE_ERRORS, 0, "ethtool mlx5", "pause storms"},
    {"tx_pkts", RULE_TRAFFIC, 0, "bnxt_re efa", "packets sent"},
    {"unresponsive_remote_events", RULE_TRANSPORT_RETRIES, 0, "efa", "times a peer fell silent"},
};

const struct counter_meaning *counter_table(size_t *count)
{
    *count = COUNT_OF(table);
    return table;
}

static const char *without_place(const char *name, char buffer[COUNTER_NAME_SIZE])
{
    const char *place = strchr(name, '@');
    if (!place)
        return name;
    text_format(buffer, COUNTER_NAME_SIZE, "%.*s", (int)(place - name), name);
    return buffer;
}

static int compare_name(const void *name, const void *row)
{
    return strcmp(name, ((const struct counter_meaning *)row)->name);
}

const struct counter_meaning *counter_meaning(const char *name)
{
    char buffer[COUNTER_NAME_SIZE];
    return bsearch(without_place(name, buffer), table, COUNT_OF(table), sizeof(table[0]),
                   compare_name);
}

static const struct rule *site_rule(const struct config *config, const char *name)
{
    char buffer[COUNTER_NAME_SIZE];
    name = without_place(name, buffer);
    /* From the end, so that a site's own rule wins. */
    for (size_t i = config->rule_count; i-- > RULE_FIRST_COUNTER;)
        if (config->rules[i].counters[0] && text_matches(config->rules[i].counters, name))
            return &config->rules[i];
    return NULL;
}

const struct rule *counter_rule(const struct config *config, const char *name)
{
    const struct rule *rule = site_rule(config, name);
    const struct counter_meaning *meaning = rule ? NULL : counter_meaning(name);
    return meaning ? &config->rules[meaning->rule] : rule;
}

bool counter_from_ethtool(const struct config *config, const char *name)
{
    const struct counter_meaning *meaning = counter_meaning(name);
    return meaning ? text_starts(meaning->drivers, "ethtool ") : site_rule(config, name) != NULL;
}
