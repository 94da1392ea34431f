#include "flow/fabric.h"

void fabric_explain_path(struct run *run, const struct port_facts *port, const char *peer,
                         uint16_t lid)
{
    (void)run, (void)port, (void)peer, (void)lid; /* PLACEHOLDER */
}
