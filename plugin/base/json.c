#include "base/json.h"

#include <stdlib.h>

#include "base/text.h"

static bool failed;

/* jansson's parser overruns its buffer if one allocation fails and the next succeeds. */
static void *allocate(size_t size)
{
    void *memory = failed ? NULL : malloc(size);
    failed |= !memory;
    return memory;
}

void json_watch_memory(void)
{
    json_set_alloc_funcs(allocate, free);
}

bool json_memory_failed(void)
{
    return failed;
}

char *json_to_text(const json_t *object, size_t flags)
{
    char *text = json_dumps(object, flags | JSON_REAL_PRECISION(12));
    if (!failed)
        return text;
    free(text);
    return NULL;
}

const char *json_text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double json_number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

json_t *json_text_or_null(const char *text)
{
    char clean[4096];
    if (!text || !*text)
        return json_null();
    TEXT_COPY(clean, text);
    return json_string(text_clean(clean));
}
