#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

int error_set(struct error *error, const char *format, ...)
{
    if (!error)
        return -1;
    int saved = errno;
    va_list args;
    va_start(args, format);
    vsnprintf(error->text, sizeof(error->text), format, args);
    va_end(args);
    errno = saved;
    return -1;
}

int error_wrap(struct error *error, const char *format, ...)
{
    if (!error)
        return -1;
    int saved = errno;
    struct error cause = *error;
    va_list args;
    va_start(args, format);
    vsnprintf(error->text, sizeof(error->text), format, args);
    va_end(args);
    TEXT_APPEND(error->text, ": %s", cause.text);
    errno = saved;
    return -1;
}
