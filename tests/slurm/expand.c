/* Prints the names in a node list, one a line, as `scontrol show hostnames` does. */
#include <stdio.h>

#include "base/hostlist.h"

int main(int argc, char **argv)
{
    struct error error;
    char name[HOST_SIZE];
    struct hostlist *list = hostlist_parse(argc > 1 ? argv[1] : "", &error);

    if (!list) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    for (size_t i = 0; i < hostlist_count(list); i++)
        puts(hostlist_name(list, i, name));
    hostlist_destroy(list);
    return 0;
}
