/* Facts about the node as a whole. */
#ifndef RAILCHECK_OBSERVE_NODE_H
#define RAILCHECK_OBSERVE_NODE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* The kernel's id of this boot, from the /proc beside `sys` if there is one. Fails with errno. */
int node_boot_id(int sys, char *id, size_t size);

bool node_has_process_of(uid_t user);

#endif
