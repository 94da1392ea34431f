#include "store/acquaintances.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/json.h"
#include "base/text.h"
#include "probe/thread.h"

#define FILE_NAME "peers.json"

static bool has_mark(const struct marks *marks, uint32_t mark)
{
    for (size_t i = 0; i < marks->count; i++)
        if (marks->items[i] == mark)
            return true;
    return false;
}

/* Returns whether it is new. */
static bool add_mark(struct marks *marks, uint32_t mark)
{
    if (has_mark(marks, mark))
        return false;
    if (marks->count == RAILS_MAX)
        memmove(marks->items, marks->items + 1, --marks->count * sizeof(mark));
    marks->items[marks->count++] = mark;
    return true;
}

static void read_marks(const json_t *array, struct marks *marks)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        add_mark(marks, (uint32_t)json_integer_value(json_array_get(array, i)));
}

static json_t *write_marks(const struct marks *marks)
{
    json_t *array = json_array();
    for (size_t i = 0; i < marks->count; i++)
        json_array_append_new(array, json_integer(marks->items[i]));
    return array;
}

void acquaintances_load(const struct store *store, struct acquaintances *known)
{
    json_t *file = store_read(store, FILE_NAME, NULL);
    const json_t *peers = json_object_get(file, "peers");
    *known =
        (struct acquaintances){.renewed = json_integer_value(json_object_get(file, "renewed"))};
    read_marks(json_object_get(file, "carried"), &known->carried);
    for (size_t i = 0; i < json_array_size(peers) && known->count < ACQUAINTANCES_MAX; i++) {
        const json_t *peer = json_array_get(peers, i);
        struct acquaintance *item = &known->items[known->count];
        TEXT_COPY(item->name, json_text_at(peer, "name"));
        if (!*text_clean(item->name))
            continue;
        read_marks(json_object_get(peer, "links"), &item->links);
        known->count++;
    }
    json_decref(file);
}

int acquaintances_save(const struct store *store, const struct acquaintances *known,
                       struct error *error)
{
    if (!known->changed)
        return 0;
    json_t *peers = json_array();
    for (const struct acquaintance *item = known->items; item < known->items + known->count; item++)
        json_array_append_new(
            peers, json_pack("{ss so}", "name", item->name, "links", write_marks(&item->links)));
    json_t *file = json_pack("{sI so so}", "renewed", (json_int_t)known->renewed, "carried",
                             write_marks(&known->carried), "peers", peers);
    int status = file ? store_write(store, FILE_NAME, file, error) : error_set(error, "no memory");
    json_decref(file);
    return status;
}

static uint32_t rail_mark(const struct rail *rail)
{
    return (uint32_t)mix_bytes(0, rail->id, strlen(rail->id));
}

static uint32_t link_mark(const struct rail *near, const struct rail *far)
{
    return (uint32_t)mix(mix(rail_key(near)) + rail_key(far));
}

static size_t place_of(const struct acquaintances *known, const char *name)
{
    size_t place = 0;
    while (place < known->count && strcmp(known->items[place].name, name) != 0)
        place++;
    return place;
}

bool acquaintances_carried(const struct acquaintances *known, const struct rail *rail)
{
    return has_mark(&known->carried, rail_mark(rail));
}

bool acquaintances_reached(const struct acquaintances *known, const char *name,
                           const struct rail *near, const struct rail *far)
{
    size_t place = place_of(known, name);
    return place < known->count && has_mark(&known->items[place].links, link_mark(near, far));
}

void acquaintances_note_carried(struct acquaintances *known, const struct rail *rail)
{
    known->changed |= add_mark(&known->carried, rail_mark(rail));
}

void acquaintances_note_reached(struct acquaintances *known, const char *name,
                                const struct rail *near, const struct rail *far, msec wall)
{
    size_t place = place_of(known, name);
    if (place == ACQUAINTANCES_MAX && known->renewed > wall - HOUR && known->renewed <= wall)
        return;
    if (place == known->count) {
        known->count = MIN(known->count + 1, ACQUAINTANCES_MAX);
        memmove(known->items + 1, known->items, (known->count - 1) * sizeof(known->items[0]));
        known->items[place = 0] = (struct acquaintance){0};
        TEXT_COPY(known->items[0].name, name);
        known->renewed = wall;
    }
    known->changed |= add_mark(&known->items[place].links, link_mark(near, far));
}
