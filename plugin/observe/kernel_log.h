/* What drivers have said about PCI devices in the kernel's log. */
#ifndef RAILCHECK_OBSERVE_KERNEL_LOG_H
#define RAILCHECK_OBSERVE_KERNEL_LOG_H

#include <stdint.h>

#include "base/units.h"

#define KERNEL_LOG "/dev/kmsg"

/*
 * Calls `visit` for each record from number `cursor` on that the kernel itself wrote and tied to a
 * PCI device. No text that a user can get into the log has either mark. Returns the number of the
 * next record to read, which is `cursor` if the log cannot be read.
 */
uint64_t kernel_log_read(const char *path, uint64_t cursor, msec deadline,
                         void (*visit)(void *context, const char *pci, const char *message),
                         void *context);

/* If the message says that an adapter has failed for good, where it begins to say so; else NULL. */
const char *kernel_log_fatal(const char *message);

#endif
