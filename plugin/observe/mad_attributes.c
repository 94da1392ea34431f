#include "observe/mad_attributes.h"

#include <infiniband/mad.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "observe/facts.h"

#define LIDS_PER_BLOCK 64
#define HAS_WIDE_ERRORS (1U << 1) /* IsAdditionalPortCountersExtendedSupported */

static const struct {
    const char *name;
    enum MAD_FIELDS narrow;
    enum MAD_FIELDS wide;
} error_fields[PORT_ERROR_KINDS] = {
    {"symbol_error", IB_PC_ERR_SYM_F, IB_PC_EXT_ERR_SYM_F},
    {"link_error_recovery", IB_PC_LINK_RECOVERS_F, IB_PC_EXT_LINK_RECOVERS_F},
    {"link_downed", IB_PC_LINK_DOWNED_F, IB_PC_EXT_LINK_DOWNED_F},
    {"port_rcv_errors", IB_PC_ERR_RCV_F, IB_PC_EXT_ERR_RCV_F},
    {"port_rcv_remote_physical_errors", IB_PC_ERR_PHYSRCV_F, IB_PC_EXT_ERR_PHYSRCV_F},
    {"port_rcv_switch_relay_errors", IB_PC_ERR_SWITCH_REL_F, IB_PC_EXT_ERR_SWITCH_REL_F},
    {"port_xmit_discards", IB_PC_XMT_DISCARDS_F, IB_PC_EXT_XMT_DISCARDS_F},
    {"port_xmit_constraint_errors", IB_PC_ERR_XMTCONSTR_F, IB_PC_EXT_ERR_XMTCONSTR_F},
    {"port_rcv_constraint_errors", IB_PC_ERR_RCVCONSTR_F, IB_PC_EXT_ERR_RCVCONSTR_F},
    {"local_link_integrity_errors", IB_PC_ERR_LOCALINTEG_F, IB_PC_EXT_ERR_LOCALINTEG_F},
    {"excessive_buffer_overrun_errors", IB_PC_ERR_EXCESS_OVR_F, IB_PC_EXT_ERR_EXCESS_OVR_F},
    {"VL15_dropped", IB_PC_VL15_DROPPED_F, IB_PC_EXT_VL15_DROPPED_F},
    {"port_xmit_wait", IB_PC_XMT_WAIT_F, IB_PC_EXT_XMT_WAIT_F},
};

const char *port_error_name(size_t kind)
{
    return error_fields[kind].name;
}

static struct mad_query along(int channel, const struct mad_route *route, uint16_t attribute,
                              uint32_t modifier)
{
    return (struct mad_query){
        .channel = channel, .route = *route, .attribute = attribute, .modifier = modifier};
}

static uint32_t field(struct mad_query *query, enum MAD_FIELDS name)
{
    return mad_get_field(query->data, 0, name);
}

struct mad_query query_node(int channel, const struct mad_route *route)
{
    return along(channel, route, UMAD_SM_ATTR_NODE_INFO, 0);
}

struct node_info decode_node(struct mad_query *query)
{
    return (struct node_info){
        .guid = mad_get_field64(query->data, 0, IB_NODE_GUID_F),
        .is_switch = field(query, IB_NODE_TYPE_F) == IB_NODE_SWITCH,
        .entry = field(query, IB_NODE_LOCAL_PORT_F),
    };
}

struct mad_query query_name(int channel, const struct mad_route *route)
{
    return along(channel, route, UMAD_SM_ATTR_NODE_DESC, 0);
}

/* Every unmanaged switch of a model has the same description, which names none of them. */
void decode_name(struct mad_query *query, uint64_t guid, char name[NODE_NAME_SIZE])
{
    char description[NODE_NAME_SIZE] = {0};
    if (query->result == MAD_ANSWERED)
        memcpy(description, query->data, UMAD_LEN_SMP_DATA);
    const char *text = text_clean(text_trim(description));
    if (*text && !strstr(text, "Mellanox Technologies"))
        text_copy(name, NODE_NAME_SIZE, text);
    else
        text_format(name, NODE_NAME_SIZE, "0x%016" PRIx64, guid);
}

struct mad_query query_port(int channel, const struct mad_route *route, uint8_t port)
{
    return along(channel, route, UMAD_SM_ATTR_PORT_INFO, port);
}

static const char *decode_speed(struct mad_query *query)
{
    static const char *const basic[16] = {[1] = "SDR", [2] = "DDR", [4] = "QDR"};
    static const char *const extended[16] = {[1] = "FDR", [2] = "EDR", [4] = "HDR", [8] = "NDR"};
    /* LinkSpeedExtActive2, which the libibmad of most distributions does not know. */
    if ((query->data[56] >> 5 & 3) == 1)
        return "XDR";
    uint32_t code = field(query, IB_PORT_LINK_SPEED_EXT_ACTIVE_F);
    const char *name = code ? extended[code] : basic[field(query, IB_PORT_LINK_SPEED_ACTIVE_F)];
    return name ? name : "?";
}

struct port_info decode_port(struct mad_query *query)
{
    static const int lanes[] = {[1] = 1, [2] = 4, [4] = 8, [8] = 12, [16] = 2};
    uint32_t width = field(query, IB_PORT_LINK_WIDTH_ACTIVE_F);
    uint32_t lid = field(query, IB_PORT_LID_F);
    return (struct port_info){
        .lid = lid <= UNICAST_LID_MAX ? lid : 0,
        .active = field(query, IB_PORT_STATE_F) >= PORT_ACTIVE,
        .width = width < COUNT_OF(lanes) ? lanes[width] : 0,
        .speed = decode_speed(query),
    };
}

struct mad_query query_exit(int channel, const struct mad_route *route, uint16_t lid)
{
    return along(channel, route, UMAD_SM_ATTR_LINEAR_FT, lid / LIDS_PER_BLOCK);
}

uint8_t decode_exit(const struct mad_query *query, uint16_t lid)
{
    return query->data[lid % LIDS_PER_BLOCK];
}

struct mad_query query_wide(int channel, uint16_t lid)
{
    return (struct mad_query){.channel = channel, .lid = lid, .attribute = CLASS_PORT_INFO};
}

bool decode_wide(struct mad_query *query)
{
    return field(query, IB_CPI_CAPMASK2_F) & HAS_WIDE_ERRORS;
}

struct mad_query query_errors(int channel, uint16_t lid, uint8_t port, bool wide)
{
    return (struct mad_query){
        .channel = channel,
        .lid = lid,
        .attribute = wide ? IB_GSI_PORT_COUNTERS_EXT : IB_GSI_PORT_COUNTERS,
        .port = port,
    };
}

struct port_errors decode_errors(struct mad_query *query)
{
    struct port_errors errors = {.known = true, .narrow = query->attribute == IB_GSI_PORT_COUNTERS};
    for (size_t i = 0; i < PORT_ERROR_KINDS; i++)
        errors.values[i] = errors.narrow ? field(query, error_fields[i].narrow)
                                         : mad_get_field64(query->data, 0, error_fields[i].wide);
    return errors;
}
