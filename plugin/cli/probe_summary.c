#include "cli/probe_summary.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/json.h"
#include "base/text.h"

#define DIGITS_MAX 9

/* A name, cut before the number at its end. */
struct numbered {
    const char *name;
    int stem;
    int digits;
    long number;
};

static struct numbered split(const char *name)
{
    int length = (int)strlen(name), stem = length;
    while (stem > 0 && length - stem < DIGITS_MAX && isdigit((unsigned char)name[stem - 1]))
        stem--;
    return (struct numbered){name, stem, length - stem, strtol(name + stem, NULL, 10)};
}

static bool same_stem(struct numbered a, struct numbered b)
{
    return a.digits && b.digits && a.stem == b.stem && strncmp(a.name, b.name, a.stem) == 0;
}

static bool follows(struct numbered a, struct numbered b)
{
    bool padded = a.name[a.stem] == '0' || b.name[b.stem] == '0';
    return same_stem(a, b) && b.number == a.number + 1 && (a.digits == b.digits || !padded);
}

/* Writes names as n[1-3,7],login. */
static void write_list(FILE *stream, const char *const names[], size_t count)
{
    const struct numbered none = {.name = ""};
    struct numbered before = none;
    for (size_t i = 0; i < count; i++) {
        struct numbered now = split(names[i]), next = i + 1 < count ? split(names[i + 1]) : none;
        if (!same_stem(before, now))
            fprintf(stream, "%s%.*s%s%s", i ? "," : "", now.stem, now.name,
                    same_stem(now, next) ? "[" : "", now.name + now.stem);
        else if (!follows(before, now) || !follows(now, next))
            fprintf(stream, "%c%s", follows(before, now) ? '-' : ',', now.name + now.stem);
        if (same_stem(before, now) && !same_stem(now, next))
            fputc(']', stream);
        before = now;
    }
}

/* The members that are marked, as a node list. */
static json_t *list_marked(const struct matrix *matrix, const bool marked[])
{
    const char **names = calloc(matrix->count, sizeof(*names));
    char *text = NULL;
    size_t size, count = 0;
    FILE *stream = names ? open_memstream(&text, &size) : NULL;
    for (size_t i = 0; stream && i < matrix->count; i++)
        if (marked[i])
            names[count++] = matrix->members[i].name;
    if (stream)
        write_list(stream, names, count);
    json_t *list = stream && fclose(stream) == 0 && text ? json_string(text_clean(text)) : NULL;
    free(text);
    free(names);
    return list;
}

/* One rail's results. Each array has a place for every member. */
struct rail_sum {
    const struct matrix *matrix;
    size_t rail;
    size_t *passes;
    size_t *failures;
    bool *marked;
    size_t counts[CELL_FAILED + 1];
    uint64_t bytes;
};

static const struct matrix_cell *cell_of(const struct rail_sum *sum, size_t from, size_t turn)
{
    const struct member *member = &sum->matrix->members[from];
    if (!member->rails || !member->cells || sum->rail >= member->rails->count ||
        turn >= member->peer_count)
        return NULL;
    return &member->cells[sum->rail * member->peer_count + turn];
}

#define EACH_CELL(sum, from, cell)                                 \
    for (size_t from = 0; (from) < (sum)->matrix->count; (from)++) \
        for (size_t turn = 0; ((cell) = cell_of(sum, from, turn)); turn++)

static json_t *count_pairs(struct rail_sum *sum)
{
    static const char *const states[] = {"", "passed", "unchecked", "failed"};
    const struct member *members = sum->matrix->members;
    const struct matrix_cell *cell;
    json_t *pairs = json_array();
    EACH_CELL(sum, from, cell)
    {
        size_t *tally = cell->state == CELL_FAILED ? sum->failures : sum->passes;
        sum->counts[cell->state]++;
        sum->bytes += cell->bytes;
        if (cell->state == CELL_PASSED || cell->state == CELL_FAILED) {
            tally[from]++;
            tally[cell->peer]++;
        }
        if (cell->state > (sum->matrix->count > MATRIX_SHOWN_MAX ? CELL_PASSED : CELL_NONE))
            json_array_append_new(pairs,
                                  json_pack("{ss ss ss ss sf}", "from", members[from].name, "to",
                                            members[cell->peer].name, "result", states[cell->state],
                                            "rung", cell->rung, "ms", cell->microseconds / 1000.0));
    }
    return pairs;
}

/* A failure is listed under the end that has more of them. */
static size_t owner_of(const struct rail_sum *sum, size_t a, size_t b)
{
    if (sum->failures[a] == sum->failures[b])
        return MAX(a, b);
    return sum->failures[a] > sum->failures[b] ? a : b;
}

static json_t *describe_failing(struct rail_sum *sum, size_t member)
{
    const struct matrix_cell *cell;
    const char *rung = "";
    memset(sum->marked, 0, sum->matrix->count * sizeof(bool));
    EACH_CELL(sum, from, cell)
    {
        if (cell->state != CELL_FAILED || (from != member && cell->peer != member))
            continue;
        sum->marked[from == member ? cell->peer : from] = true;
        rung = from == member || !*rung ? cell->rung : rung;
    }
    return json_pack("{ss sI sI ss so}", "node", sum->matrix->members[member].name, "failed",
                     (json_int_t)sum->failures[member], "passed", (json_int_t)sum->passes[member],
                     "rung", rung, "with", list_marked(sum->matrix, sum->marked));
}

/* Lists the worst of the nodes that own failures, the worst first. */
static json_t *list_failing(struct rail_sum *sum, bool owns[])
{
    json_t *failing = json_array();
    for (size_t shown = 0; shown < MATRIX_SHOWN_MAX; shown++) {
        size_t worst = SIZE_MAX;
        for (size_t i = 0; i < sum->matrix->count; i++)
            if (owns[i] && (worst == SIZE_MAX || sum->failures[i] > sum->failures[worst]))
                worst = i;
        if (worst == SIZE_MAX)
            break;
        owns[worst] = false;
        json_array_append_new(failing, describe_failing(sum, worst));
    }
    return failing;
}

static json_t *describe_rail(struct rail_sum *sum, const struct rail *example, bool owns[])
{
    const struct matrix *matrix = sum->matrix;
    const struct matrix_cell *cell;
    char port[DEVICE_SIZE + 8];
    TEXT_FORMAT(port, "%s/%d", example->device, example->port);
    json_t *pairs = count_pairs(sum);
    EACH_CELL(sum, from, cell)
    {
        if (cell->state == CELL_FAILED)
            owns[owner_of(sum, from, cell->peer)] = true;
    }
    for (size_t i = 0; i < matrix->count; i++)
        sum->marked[i] = sum->passes[i] && !owns[i];
    json_t *healthy = list_marked(matrix, sum->marked);
    json_t *failing = list_failing(sum, owns);
    return json_pack("{ss sI sI sI sI so so so so}", "port", port, "passed",
                     (json_int_t)sum->counts[CELL_PASSED], "failed",
                     (json_int_t)sum->counts[CELL_FAILED], "unchecked",
                     (json_int_t)sum->counts[CELL_UNCHECKED], "bytes", (json_int_t)sum->bytes,
                     "healthy", healthy, "failing", failing, "also_failing",
                     list_marked(matrix, owns), "pairs", pairs);
}

/* Rails are counted by their place on the node that probes, and named as on one that has all. */
static json_t *list_rails(const struct matrix *matrix)
{
    const struct rails *fullest = NULL;
    for (size_t i = 0; i < matrix->count; i++)
        if (matrix->members[i].rails &&
            (!fullest || matrix->members[i].rails->count > fullest->count))
            fullest = matrix->members[i].rails;
    json_t *rails = json_array();
    for (size_t rail = 0; fullest && rails && rail < fullest->count; rail++) {
        size_t *tallies = calloc(2 * matrix->count, sizeof(*tallies));
        bool *marks = calloc(2 * matrix->count, sizeof(*marks));
        struct rail_sum sum = {matrix, rail, tallies, .marked = marks};
        sum.failures = tallies ? tallies + matrix->count : NULL;
        if (!tallies || !marks ||
            json_array_append_new(
                rails, describe_rail(&sum, &fullest->items[rail], marks + matrix->count)) < 0) {
            json_decref(rails);
            rails = NULL;
        }
        free(tallies);
        free(marks);
    }
    return rails;
}

/*
 * Findings that tell of one fault have one key: a node's own verdict and its peers' verdicts on it,
 * or those of both ends of a path.
 */
static void key_of(const char *node, const json_t *finding, char *key, size_t size)
{
    const char *blame = json_text_at(finding, "blame"), *peer = json_text_at(finding, "peer");
    const char *device = json_text_at(finding, "device");
    bool ours_first = strcmp(node, peer) < 0;
    if (text_lists("self peer", blame) && *peer)
        text_format(key, size, "node %s %s", *blame == 's' ? node : peer, device);
    else if (strcmp(blame, "path") == 0)
        text_format(key, size, "path %s %s %s", ours_first ? node : peer, ours_first ? peer : node,
                    device);
    else
        text_format(key, size, "%s %s", node, json_text_at(finding, "message"));
}

static json_t *list_findings(const struct matrix *matrix)
{
    static const char *const order[] = {"self",   "peer",        "path",   "fabric",
                                        "config", "application", "unknown"};
    json_t *list = json_array(), *seen = json_object(), *finding;
    char key[2 * MESSAGE_SIZE];
    size_t place;
    for (size_t kind = 0; kind < COUNT_OF(order); kind++)
        for (const struct member *node = matrix->members; node < matrix->members + matrix->count;
             node++)
            json_array_foreach (node->findings, place, finding) {
                if (strcmp(json_text_at(finding, "blame"), order[kind]) != 0)
                    continue;
                key_of(node->name, finding, key, sizeof(key));
                if (json_object_get(seen, key))
                    continue;
                json_object_set_new(seen, key, json_true());
                json_object_set_new(finding, "node", json_string(node->name));
                json_array_append(list, finding);
            }
    json_decref(seen);
    return list;
}

static json_t *describe_silent(const struct matrix *matrix)
{
    bool *marked = calloc(matrix->count, sizeof(*marked));
    const char *why = NULL;
    for (size_t i = matrix->count; marked && i-- > 0;) {
        marked[i] = !matrix->members[i].rails;
        why = marked[i] && matrix->members[i].silence ? matrix->members[i].silence : why;
    }
    json_t *silent = marked ? json_pack("{so so}", "nodes", list_marked(matrix, marked), "why",
                                        json_text_or_null(why))
                            : NULL;
    free(marked);
    return silent;
}

json_t *probe_summary(const struct matrix *matrix)
{
    json_t *findings = list_findings(matrix), *rails = list_rails(matrix), *item;
    bool stop = false, drain = false, warn = matrix->answered < matrix->count;
    size_t place;
    for (size_t i = 0; i < matrix->count; i++)
        stop |= matrix->members[i].stop;
    json_array_foreach (findings, place, item) {
        drain |= strcmp(json_text_at(item, "severity"), "drain") == 0;
        warn |= strcmp(json_text_at(item, "severity"), "warn") == 0;
    }
    json_array_foreach (rails, place, item)
        warn |= json_number_at(item, "failed") + json_number_at(item, "unchecked") > 0;
    return json_pack("{ss ss sI sI so so so}", "verdict",
                     drain  ? "drain"
                     : warn ? "warn"
                            : "ok",
                     "job_action", stop || drain ? "stop" : "run", "nodes",
                     (json_int_t)matrix->count, "answered", (json_int_t)matrix->answered, "silent",
                     describe_silent(matrix), "rails", rails, "findings", findings);
}
