/* Which port is which after a change of hardware, and ports that can be read only in part. */
#include "unit.h"

#include "base/text.h"
#include "judge/filter.h"
#include "judge/ports.h"
#include "model_node.h"

/* Gives the adapter a new address and GUID. Returns whether it is taken for the old one. */
static bool is_followed(const char *known_id, const char *name, enum port_state state)
{
    TEXT_COPY(node->ledger.ports[0].id, known_id);
    TEXT_COPY(node->port->id, "0000:22:00.0/1");
    TEXT_COPY(node->port->device, name);
    node->port->guid = 2;
    node->port->state = state;
    node->look.count = 1;
    filter_ports(&node->config, &node->ledger, &node->look);
    return node->look.count == 1;
}

TEST(a_new_card_in_a_new_slot_is_followed_by_its_name)
{
    assert_true(is_followed("0000:11:00.0/1", "mlx5_0", PORT_ACTIVE));
}

TEST(a_port_that_is_down_takes_no_other_ports_place)
{
    assert_false(is_followed("0000:11:00.0/1", "mlx5_0", PORT_DOWN));
}

TEST(a_port_known_by_its_name_alone_is_followed_to_another)
{
    node->ledger.ports[0].guid = 0;
    assert_true(is_followed("mlx5_0/1", "ibp34s0", PORT_ACTIVE));
}

TEST(a_port_of_another_kind_is_not_followed)
{
    node->port->link_layer = LINK_ETHERNET;
    assert_false(is_followed("mlx5_0/1", "roce0", PORT_ACTIVE));
}

TEST(a_stranger_is_not_followed)
{
    assert_false(is_followed("0000:11:00.0/1", "mlx5_7", PORT_ACTIVE));
}

TEST(an_ignored_port_is_not_followed)
{
    TEXT_COPY(node->config.ignore_ports, "0000:22:00.0/1");
    assert_false(is_followed("0000:11:00.0/1", "mlx5_0", PORT_ACTIVE));
}

TEST(a_part_of_the_list_gives_no_port_a_second_identity)
{
    TEXT_COPY(node->port->id, "mlx5_0/1");
    node->look.listed = false;
    look_after(MINUTE);
    assert_int_equal(node->ledger.port_count, 1);
    assert_string_equal(node->port->id, "0000:11:00.0/1");
}

TEST(a_gone_port_is_listed_in_its_place)
{
    for (int number = 1; number <= 2; number++) {
        struct ledger_port *known = &node->ledger.ports[0];
        known->number = 3 - number;
        TEXT_FORMAT(known->id, "0000:11:00.0/%d", known->number);
        *node->port = (struct port_facts){"mlx5_0", number, .pci = "0000:11:00.0", .guid = 1};
        TEXT_FORMAT(node->port->id, "0000:11:00.0/%d", number);
        node->look.count = 1;
        filter_ports(&node->config, &node->ledger, &node->look);
        assert_true(node->look.count == 2 && node->look.ports[2 - number].gone);
    }
}

TEST(a_port_is_named_in_four_ways)
{
    static const char *const names[] = {"mlx5_0:1", "mlx5_0/1", "0000:11:00.0/1", "0000:11:00.0"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_true(port_is_named(names[i], node->port));
    node->port->pci[0] = '\0';
    assert_false(port_is_named("0000:11:00.0", node->port));
}

TEST(a_port_that_is_asked_for_is_watched_though_never_up)
{
    ledger_clear(&node->ledger);
    TEXT_COPY(node->config.ports, "mlx5_0");
    node->port->state = PORT_DOWN;
    assert_int_equal(look_after(0), SEVERITY_DRAIN);
    node->config.rules[RULE_PORT_DOWN].action = SEVERITY_WARN;
    assert_false(judge_wants_second_look(&node->config, &node->look));
}

TEST(an_unread_rate_or_width_is_no_pass_and_no_drain)
{
    node->port->pcie = (struct pcie_link){0};
    assert_int_equal(look_after(MINUTE), SEVERITY_OFF);
    assert_false(findings_passed(&node->findings, CAUSE_PORT));
    node->port->pcie.width = 16;
    node->port->rate = 0;
    assert_int_equal(look_after(MINUTE), SEVERITY_WARN);
    assert_false(findings_passed(&node->findings, CAUSE_PORT));
}

TEST(min_pcie_width_takes_the_place_of_the_best)
{
    node->config.min_pcie_width = 8;
    node->port->pcie.width = 8;
    assert_int_equal(look_after(MINUTE), SEVERITY_OFF);
    node->port->pcie.width = 4;
    assert_int_equal(look_after(MINUTE), SEVERITY_DRAIN);
    assert_string_equal(worst_fault(), "PCIe width x4, below min_pcie_width x8");
}

TEST(a_switch_that_is_not_offered_is_no_warning)
{
    TEXT_COPY(node->port->far_unchecked, "not offered: no switch");
    assert_int_equal(look_after(MINUTE), SEVERITY_INFO);
    TEXT_COPY(node->port->far_unchecked, "no answer");
    assert_int_equal(look_after(MINUTE), SEVERITY_WARN);
}

TEST(a_fatal_message_drains)
{
    TEXT_COPY(node->port->fatal, "health compromised");
    assert_int_equal(look_after(MINUTE), SEVERITY_DRAIN);
    assert_int_equal(findings_drain(&node->findings)->cause, CAUSE_FATAL);
    assert_true(findings_by_rule(&node->findings, &node->config.rules[RULE_FATAL_MESSAGE]));
    assert_false(findings_by_rule(&node->findings, &node->config.rules[RULE_RATE]));
}

TEST(min_ports_counts_ports_that_may_yet_come_up)
{
    struct port_facts *second = &node->look.ports[node->look.count++];
    *second = (struct port_facts){"mlx5_1", 1, "second", .read = true, .state = PORT_INIT};
    node->config.min_ports = 2;
    assert_int_equal(look_after(MINUTE), SEVERITY_OFF);
    second->default_route = true;
    assert_int_equal(look_after(MINUTE), SEVERITY_DRAIN);
    assert_string_equal(worst_fault(), "1 RDMA port, below min_ports 2");
    node->look.listed = false;
    assert_int_equal(look_after(MINUTE), SEVERITY_WARN);
    node->look.listed = second->smi = node->port->smi = true;
    assert_int_equal(look_after(MINUTE), SEVERITY_DRAIN);
    assert_string_equal(worst_fault(), "0 RDMA ports, below min_ports 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MODEL_TEST(a_new_card_in_a_new_slot_is_followed_by_its_name),
        MODEL_TEST(a_port_that_is_down_takes_no_other_ports_place),
        MODEL_TEST(a_port_known_by_its_name_alone_is_followed_to_another),
        MODEL_TEST(a_port_of_another_kind_is_not_followed),
        MODEL_TEST(a_stranger_is_not_followed),
        MODEL_TEST(an_ignored_port_is_not_followed),
        MODEL_TEST(a_part_of_the_list_gives_no_port_a_second_identity),
        MODEL_TEST(a_gone_port_is_listed_in_its_place),
        MODEL_TEST(a_port_is_named_in_four_ways),
        MODEL_TEST(a_port_that_is_asked_for_is_watched_though_never_up),
        MODEL_TEST(an_unread_rate_or_width_is_no_pass_and_no_drain),
        MODEL_TEST(min_pcie_width_takes_the_place_of_the_best),
        MODEL_TEST(a_switch_that_is_not_offered_is_no_warning),
        MODEL_TEST(a_fatal_message_drains),
        MODEL_TEST(min_ports_counts_ports_that_may_yet_come_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
