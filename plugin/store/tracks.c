#include "store/tracks.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define FILE_NAME "resources.json"
#define TRACK_FORM "{sI ss si sI ss sb sb sI sI sI}"

static int track_from_json(json_t *object, struct track *track)
{
    json_int_t key, started, since, moved, mark;
    const char *hold, *job;
    int pid, ended, matched;
    if (json_unpack(object, TRACK_FORM, "key", &key, "hold", &hold, "pid", &pid, "started",
                    &started, "job", &job, "ended", &ended, "matched", &matched, "since", &since,
                    "moved", &moved, "mark", &mark) < 0)
        return -1;
    int place = text_index(hold_names, hold);
    if (place < 0 || since < 0 || moved < since || moved > 36500 * DAY)
        return -1;
    *track = (struct track){
        .key = (context_key)key,
        .hold = (enum hold)place,
        .pid = pid,
        .started = started,
        .ended = ended,
        .matched = matched,
        .since = since,
        .moved = moved,
        .mark = (uint64_t)mark,
    };
    TEXT_COPY(track->job, job);
    return 0;
}

static json_t *track_to_json(const struct track *track)
{
    return json_pack(TRACK_FORM, "key", (json_int_t)track->key, "hold", hold_names[track->hold],
                     "pid", (int)track->pid, "started", (json_int_t)track->started, "job",
                     track->job, "ended", track->ended, "matched", track->matched, "since",
                     (json_int_t)track->since, "moved", (json_int_t)track->moved, "mark",
                     (json_int_t)track->mark);
}

struct tracks tracks_load(const struct store *store, const char *boot)
{
    struct tracks tracks = {0};
    json_t *file = store_read(store, FILE_NAME, NULL);
    const char *written_in = json_string_value(json_object_get(file, "boot"));
    json_t *list = json_object_get(file, "contexts");
    size_t count = json_array_size(list);
    if (written_in && strcmp(written_in, boot) == 0 && count > 0 && count <= CONTEXTS_MAX)
        tracks.items = calloc(count, sizeof(struct track));
    for (size_t i = 0; tracks.items && i < count; i++)
        tracks.count += track_from_json(json_array_get(list, i), &tracks.items[tracks.count]) == 0;
    json_decref(file);
    return tracks;
}

int tracks_save(const struct store *store, const char *boot, const struct tracks *tracks,
                struct error *error)
{
    if (tracks->count == 0) {
        store_remove(store, FILE_NAME);
        return 0;
    }
    json_t *file = json_pack("{ss s[]}", "boot", boot, "contexts");
    int status = file ? 0 : -1;
    for (size_t i = 0; status == 0 && i < tracks->count; i++)
        status = json_array_append_new(json_object_get(file, "contexts"),
                                       track_to_json(&tracks->items[i]));
    status = status < 0 ? error_set(error, "no memory for " FILE_NAME)
                        : store_write(store, FILE_NAME, file, error);
    json_decref(file);
    return status;
}
