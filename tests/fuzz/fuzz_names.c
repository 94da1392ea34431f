/* A node list, a name to find in it, and a drain's reason. */
#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "input.h"
#include "judge/census.h"
#include "judge/reason.h"

static void try_list(const char *text, const char *wanted)
{
    struct error error = {""};
    char name[HOST_SIZE];
    struct hostlist *list = hostlist_parse(text, &error);
    size_t count = hostlist_count(list);
    assert((list || *error.text) && count <= HOSTLIST_NAMES_MAX);
    for (size_t step = 0; count > 0 && step <= 4; step++) {
        size_t index = (count - 1) * step / 4;
        long first = hostlist_find(list, hostlist_name(list, index, name));
        assert(first >= 0 && (size_t)first <= index);
    }
    long place = hostlist_find(list, wanted);
    assert(place < 0 || strcmp(hostlist_name(list, (size_t)place, name), wanted) == 0);
    hostlist_destroy(list);
}

/* A tag that we can read is one that we could have written. */
static void try_reason(const char *text)
{
    struct reason_tag tag;
    struct reason_tag again;
    char reason[REASON_SIZE] = REASON_PREFIX "fault";
    int length = reason_plain_length(text);
    assert(length >= 0 && (size_t)length <= strlen(text));
    if (!reason_read_tag(text, &tag))
        return;
    reason_add_tag(reason, &tag);
    assert(reason_read_tag(reason, &again) && again.cause == tag.cause && again.drain == tag.drain);
    assert(memcmp(&again.expected, &tag.expected, sizeof(tag.expected)) == 0);
    assert(strcmp(again.boot, tag.boot) == 0 && strcmp(again.peers, tag.peers) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    char *list = input_text(&input);
    char *name = input_text(&input);
    char *reason = input_text(&input);
    try_list(list, name);
    try_reason(reason);
    free(list);
    free(name);
    free(reason);
    return 0;
}
