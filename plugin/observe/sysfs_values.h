/* The text of sysfs files. Each parser gives "unknown" for text that it does not understand. */
#ifndef RAILCHECK_OBSERVE_SYSFS_VALUES_H
#define RAILCHECK_OBSERVE_SYSFS_VALUES_H

#include "observe/facts.h"

/* "4: ACTIVE" */
enum port_state sysfs_parse_state(const char *text);
/* "InfiniBand" */
enum link_layer sysfs_parse_link_layer(const char *text);
/* "400 Gb/sec (4X NDR)" */
double sysfs_parse_rate(const char *text);
/* "0002:c903:00f9:bfa0" */
uint64_t sysfs_parse_guid(const char *text);
/* "0000:82:00.0" */
bool sysfs_is_pci_address(const char *text);
/* Returns whether it is a count. "N/A (no PMA)" is none, nor is the all-ones of a dead device. */
bool sysfs_parse_counter(const char *text, uint64_t *value);

#endif
