#include "base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <paths.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include "base/text.h"

#define LINE_SIZE 2048

static enum log_mode mode;

void log_set_mode(enum log_mode new_mode)
{
    mode = new_mode;
}

/* syslog(3) blocks for as long as the daemon does not read, and no hook may wait on that. */
void log_to_syslog(bool urgent, const char *line)
{
    static const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = _PATH_LOG};
    char packet[LINE_SIZE];
    TEXT_FORMAT(packet, "<%d>railcheck[%d]: %s", LOG_DAEMON | (urgent ? LOG_ERR : LOG_WARNING),
                (int)getpid(), line);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
        dprintf(fd, "%s", packet);
    close(fd);
}

PRINTF_LIKE(3, 0) static void emit(const char *level, bool urgent, const char *format, va_list args)
{
    int saved = errno;
    char line[LINE_SIZE];
    vsnprintf(line, sizeof(line), format, args);
    text_clean(line);
    if (mode == LOG_FOR_DAEMON || (mode == LOG_FOR_HOOK && urgent))
        log_to_syslog(urgent, line);
    if (mode != LOG_FOR_DAEMON)
        fprintf(stderr, "%s%s: %s\n", mode == LOG_FOR_PERSON ? "railcheck: " : "", level, line);
    errno = saved;
}

void log_error(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    emit("error", true, format, args);
    va_end(args);
}

void log_warning(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    emit("warning", false, format, args);
    va_end(args);
}

void log_info(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    emit("info", false, format, args);
    va_end(args);
}

void log_wait(msec duration)
{
    if (mode == LOG_FOR_HOOK)
        fprintf(stderr, "wait: %" PRId64 "\n", (duration + SECOND - 1) / SECOND);
}

void log_answer(const char *json)
{
    fprintf(stderr, "answer: %s\n", json);
}
