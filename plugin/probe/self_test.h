/* An adapter's test against itself: open, register, and a verified loopback transfer. */
#ifndef RAILCHECK_PROBE_SELF_TEST_H
#define RAILCHECK_PROBE_SELF_TEST_H

#include "base/units.h"
#include "judge/outcome.h"

/*
 * Tests one port, once, and releases all that it took. Call it in a worker; threads may call it at
 * once. RESULT_FAILED is an I/O error of the adapter, a transfer that ended in an error (after
 * 0.8 s if packets are lost), or wrong data. RESULT_UNCHECKED is all else: no queue pairs or memory
 * left, a port that is not active, an adapter without RC, or the deadline. `why` gives the cause.
 */
struct outcome self_test(const char *device, int port, msec deadline);

#endif
