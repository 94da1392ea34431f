/* Prints the records of the real kernel log that railcheck would trust, from a number on. */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "observe/kernel_log.h"

static void print(void *stream, const char *pci, const char *message)
{
    fprintf(stream, "%s %s\n", pci, message);
}

int main(int argc, char **argv)
{
    uint64_t cursor;
    if (argc != 2 || parse_count(argv[1], &cursor) < 0)
        return 2;
    cursor = kernel_log_read(KERNEL_LOG, cursor, clock_now() + MINUTE, print, stdout);
    printf("%" PRIu64 "\n", cursor);
    return 0;
}
