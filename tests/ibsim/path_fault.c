/*
 * path_fault NODE FOLDER NODES LID: does what a hook does when the peer check blames two paths,
 * which the peer check itself cannot do on ibsim, for want of verbs. Prints the findings.
 */
#include <limits.h>
#include <stdio.h>

#include "base/text.h"
#include "flow/fabric.h"
#include "flow/look.h"
#include "store/ledger_file.h"

int main(int argc, char **argv)
{
    uint64_t lid;
    if (argc != 5 || parse_count(argv[4], &lid) < 0)
        return 2;
    char config[PATH_MAX], state[PATH_MAX], sysfs[PATH_MAX];
    TEXT_FORMAT(config, "%s/conf", argv[2]);
    TEXT_FORMAT(state, "%s/state", argv[2]);
    TEXT_FORMAT(sysfs, "%s/sys", argv[2]);
    struct options options = {.config = config,
                              .state_dir = state,
                              .sysfs = sysfs,
                              .node = argv[1],
                              .job = "41",
                              .nodes = argv[3]};
    struct run *run = run_create(EVENT_PROLOG, &options, NULL);
    if (!run)
        return 2;
    ledger_load(&run->store, &run->ledger, NULL);
    look_at_ports(run);
    fabric_explain_path(run, &run->look->ports[0], "peer", (uint16_t)lid);
    fabric_explain_path(run, &run->look->ports[0], "another", (uint16_t)lid);
    for (size_t i = 0; i < run->findings.count; i++)
        puts(run->findings.items[i].fault);
    run_destroy(run);
    return 0;
}
