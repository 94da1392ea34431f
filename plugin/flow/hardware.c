#include "flow/hardware.h"

void hardware_read_port(const struct run *run, struct port_facts *port,
                        const struct counter_choice *choice)
{
    (void)run, (void)port, (void)choice; /* PLACEHOLDER */
}

void hardware_read_node(const struct run *run, struct look *look,
                        const struct counter_choice *choice)
{
    (void)run, (void)look, (void)choice;
}
