/*
 * Log lines go to standard error. Under --hook the plugin or the PBS hook reads them there and
 * passes them to the scheduler's log, so they have a fixed form: "error: TEXT", "warning: TEXT",
 * "info: TEXT", "wait: SECONDS" and, for PBS, "answer: JSON".
 */
#ifndef RAILCHECK_BASE_LOG_H
#define RAILCHECK_BASE_LOG_H

#include <stdbool.h>

#include "base/error.h"
#include "base/units.h"

enum log_mode {
    LOG_FOR_PERSON,
    LOG_FOR_HOOK,   /* errors go to syslog too */
    LOG_FOR_DAEMON, /* syslog alone */
};

void log_set_mode(enum log_mode mode);

/* Each writes one line of printable text, and keeps errno. */
void log_error(const char *format, ...) PRINTF_LIKE(1, 2);
void log_warning(const char *format, ...) PRINTF_LIKE(1, 2);
void log_info(const char *format, ...) PRINTF_LIKE(1, 2);

/* Tells the hook that runs us to expect our end within `duration` from now. */
void log_wait(msec duration);

/* Gives the hook an answer to use if we never print one. */
void log_answer(const char *json);

/* Writes a line to syslog alone. The line is dropped if syslog is not keeping up. */
void log_to_syslog(bool urgent, const char *line);

#endif
