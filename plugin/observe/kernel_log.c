/*
 * A record is "PRIORITY,NUMBER,TIME,FLAGS;MESSAGE", then lines of " KEY=VALUE". The kernel escapes
 * line ends within a message, and gives whatever is written from user space a facility above 0.
 */
#include "observe/kernel_log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define RECORD_SIZE 8192 /* the kernel refuses a read that a record does not fit */
#define DEVICE_KEY " DEVICE=+pci:"

/* Each is longer than a process's name, the one text of a user's that drivers print. */
static const char *const fatal_phrases[] = {
    /* mlx5 */
    "device's health compromised",
    "unrecoverable hardware error",
    "timeout. Will cause a leak of a command resource",
    "health recovery failed",
    "health recovery flow aborted",
    /* mlx4 */
    "Internal error detected",
    /* hfi1 */
    "Critical temperature reached",
    /* irdma */
    "critical PE Error",
    /* bnxt_en, for bnxt_re */
    "Detected firmware fatal condition",
    /* efa */
    "The device didn't send any completion for admin cmd",
};

const char *kernel_log_fatal(const char *message)
{
    const char *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(fatal_phrases); i++)
        found = strstr(message, fatal_phrases[i]);
    return found;
}

/* Keeps the message if the record is new and the kernel's own. Returns the next record's number. */
static uint64_t read_header(char *line, uint64_t cursor, char message[RECORD_SIZE])
{
    char *end;
    *message = '\0';
    unsigned long priority = strtoul(line, &end, 10);
    if (end == line || *end != ',')
        return cursor;
    uint64_t number = strtoull(end + 1, &end, 10);
    char *text = strchr(end, ';');
    if (!text || number < cursor)
        return cursor;
    if (priority <= LOG_PRIMASK)
        text_copy(message, RECORD_SIZE, text_trim(text + 1));
    return number + 1;
}

/* EPIPE says that records were overwritten; the next read gives the oldest that is left. */
static bool read_line(FILE *log, char line[RECORD_SIZE])
{
    while (!fgets(line, RECORD_SIZE, log)) {
        if (!ferror(log) || errno != EPIPE)
            return false;
        clearerr(log);
    }
    return true;
}

uint64_t kernel_log_read(const char *path, uint64_t cursor, msec deadline,
                         void (*visit)(void *context, const char *pci, const char *message),
                         void *context)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    FILE *log = fd < 0 ? NULL : fdopen(fd, "r");
    if (!log) {
        file_close(fd);
        return cursor;
    }
    char buffer[RECORD_SIZE], line[RECORD_SIZE], message[RECORD_SIZE] = "";
    setvbuf(log, buffer, _IOFBF, sizeof(buffer));
    while (read_line(log, line)) {
        if (*line != ' ') {
            if (clock_now() >= deadline)
                break;
            cursor = read_header(line, cursor, message);
        } else if (*message && text_starts(line, DEVICE_KEY)) {
            visit(context, text_trim(line + strlen(DEVICE_KEY)), message);
        }
    }
    fclose(log);
    return cursor;
}
