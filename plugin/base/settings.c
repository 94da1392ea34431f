#include "base/settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"

const char *const scheduler_names[] = {"auto", "none", "slurm", "pbs", NULL};
static const char *const fault_action_names[] = {"stop", "warn", NULL};
static const char *const auth_names[] = {"port", "munge", NULL};

#define KEY(owner, key) #key, offsetof(owner, key), sizeof(((owner *)0)->key)
#define MAIN(key) KEY(struct config, key)
#define RULE(key) KEY(struct rule, key)

static const struct setting main_settings[] = {
    {MAIN(dry_run), .type = SETTING_SWITCH},
    {MAIN(timeout), .type = SETTING_DURATION, 100, 10 * MINUTE},
    {MAIN(scheduler), .type = SETTING_CHOICE, .choices = scheduler_names},
    {MAIN(scheduler_path), .type = SETTING_PATH},
    {MAIN(state_dir), .type = SETTING_PATH},
    {MAIN(metrics_file), .type = SETTING_PATH},
    {MAIN(tell_owner), .type = SETTING_SWITCH},
    {MAIN(ports), .type = SETTING_WORDS},
    {MAIN(ignore_ports), .type = SETTING_WORDS},
    {MAIN(min_ports), .type = SETTING_COUNT, 0, 256},
    {MAIN(min_rate), .type = SETTING_RATE, 0, 10000},
    {MAIN(min_pcie_width), .type = SETTING_COUNT, 0, 32},
    {MAIN(switch_counters), .type = SETTING_SWITCH},
    {MAIN(max_peers), .type = SETTING_COUNT, 2, 64},
    {MAIN(rails), .type = SETTING_WORDS},
    {MAIN(witnesses), .type = SETTING_HOSTS},
    {MAIN(peer_name), .type = SETTING_TEXT},
    {MAIN(traffic_class), .type = SETTING_COUNT, 0, 255},
    {MAIN(service_level), .type = SETTING_COUNT, 0, 15},
    {MAIN(on_path_fault), .type = SETTING_CHOICE, .choices = fault_action_names},
    {MAIN(on_fabric_fault), .type = SETTING_CHOICE, .choices = fault_action_names},
    {MAIN(max_requeues), .type = SETTING_COUNT, 0, 100},
    {MAIN(spawn), .type = SETTING_SWITCH},
    {MAIN(port), .type = SETTING_COUNT, 1, 1023},
    {MAIN(listen), .type = SETTING_TEXT},
    {MAIN(allow), .type = SETTING_WORDS},
    {MAIN(auth), .type = SETTING_CHOICE, .choices = auth_names},
    {MAIN(munge_socket), .type = SETTING_PATH},
    {MAIN(user), .type = SETTING_TEXT},
    {MAIN(grace), .type = SETTING_DURATION, 0, 10 * MINUTE},
    {MAIN(hang_timeout), .type = SETTING_DURATION, SECOND, 10 * MINUTE},
    {MAIN(max_leftover_contexts), .type = SETTING_COUNT},
    {MAIN(max_leftover_queue_pairs), .type = SETTING_COUNT},
    {MAIN(max_leftover_completion_queues), .type = SETTING_COUNT},
    {MAIN(max_leftover_memory_regions), .type = SETTING_COUNT},
    {MAIN(max_leftover_memory), .type = SETTING_BYTES},
    {MAIN(remote_access_jobs), .type = SETTING_COUNT, 1, 1000},
    {MAIN(max_drained), .type = SETTING_SHARE},
    {MAIN(resume), .type = SETTING_SWITCH},
    {MAIN(resume_after_fault), .type = SETTING_DURATION},
    {MAIN(resume_after_errors), .type = SETTING_DURATION},
    {MAIN(max_drains), .type = SETTING_COUNT, 1, 16},
    {MAIN(max_drains_window), .type = SETTING_DURATION},
    {MAIN(reboot), .type = SETTING_SWITCH},
};

/* A rule that judges no counter has the first alone. */
static const struct setting rule_settings[] = {
    {RULE(action), .type = SETTING_CHOICE, .choices = severity_names},
    {RULE(counters), .type = SETTING_WORDS},
    {RULE(blame), .type = SETTING_CHOICE, .choices = blame_names},
    {RULE(advice), .type = SETTING_TEXT},
    {RULE(per_job), .type = SETTING_COUNT},
    {RULE(per_window), .type = SETTING_COUNT},
    {RULE(per_window_with_job), .type = SETTING_COUNT},
    {RULE(window), .type = SETTING_DURATION, SECOND, 366 * DAY},
    {RULE(ber), .type = SETTING_REAL, 0, 1},
    {RULE(ber_errors), .type = SETTING_COUNT},
    {RULE(into_ceiling), .type = SETTING_COUNT},
    {RULE(warn_from), .type = SETTING_COUNT},
    {RULE(warn_ber), .type = SETTING_REAL, 0, 1},
    {RULE(unless_link_down), .type = SETTING_SWITCH},
};

_Static_assert(COUNT_OF(main_settings) <= 64, "a word holds a bit for each key");

struct settings settings_of_main(void)
{
    return (struct settings){main_settings, COUNT_OF(main_settings)};
}

struct settings settings_of_rule(size_t place)
{
    return (struct settings){rule_settings,
                             place < RULE_FIRST_COUNTER ? 1 : COUNT_OF(rule_settings)};
}

bool setting_is_list(const struct setting *setting)
{
    return setting->type >= SETTING_WORDS;
}

/* A number that may have one of `units` after it. Returns whether it has, or -1. */
static int parse_with_unit(const char *text, const char *units, double *value)
{
    char number[32];
    size_t length = strspn(text, "0123456789.");
    const char *unit = text + length + strspn(text + length, " ");
    if (!TEXT_FORMAT(number, "%.*s", (int)length, text) || parse_real(number, value) < 0)
        return -1;
    if (!*unit)
        return 0;
    return text_lists(units, unit) ? 1 : -1;
}

static int parse_share(const char *text, struct share *share)
{
    int percent = parse_with_unit(text, "%", &share->amount);
    share->percent = percent == 1;
    if (percent < 0 || share->amount > (percent ? 100 : HOSTLIST_NAMES_MAX))
        return -1;
    return percent || share->amount == (double)(uint64_t)share->amount ? 0 : -1;
}

static int expected(int status, const char *what, struct error *error)
{
    return status < 0 ? error_set(error, "expected %s", what) : 0;
}

static int parse_number(const struct setting *setting, void *field, const char *text,
                        struct error *error)
{
    switch (setting->type) {
    case SETTING_COUNT:
        return expected(parse_count(text, field), "a whole number", error);
    case SETTING_BYTES:
        return expected(parse_size(text, field), "a size such as 256K or 8M", error);
    case SETTING_REAL:
        return expected(parse_real(text, field), "a number such as 1e-12", error);
    case SETTING_RATE:
        return expected(parse_with_unit(text, "G Gb Gb/s Gb/sec Gbit/s Gbps", field),
                        "a rate in Gb/s, such as 400", error);
    case SETTING_DURATION:
        return expected(parse_duration(text, field), "a time such as 30s, 10m or 24h", error);
    default:
        return expected(parse_share(text, field), "a number of nodes, or a share such as 10%",
                        error);
    }
}

static int check_bounds(const struct setting *setting, const void *field, struct error *error)
{
    if (setting->high == 0)
        return 0;
    bool whole = setting->type == SETTING_COUNT || setting->type == SETTING_DURATION;
    double value = whole ? (double)*(const uint64_t *)field : *(const double *)field;
    if (value >= setting->low && value <= setting->high)
        return 0;
    if (setting->type == SETTING_DURATION)
        return error_set(error, "expected %s to %s", format_duration((msec)setting->low).text,
                         format_duration((msec)setting->high).text);
    return error_set(error, "expected %g to %g", setting->low, setting->high);
}

static int parse_choice(const struct setting *setting, int *field, const char *text,
                        struct error *error)
{
    int place = text_index(setting->choices, text);
    if (place >= 0) {
        *field = place;
        return 0;
    }
    char all[128] = "";
    for (const char *const *name = setting->choices; *name; name++)
        TEXT_APPEND(all, "%s%s", !*all ? "" : name[1] ? ", " : " or ", *name);
    return expected(-1, all, error);
}

static int check_list(const struct setting *setting, const char *text, struct error *error)
{
    if (setting->type == SETTING_HOSTS) {
        struct hostlist *hosts = hostlist_parse(text, error);
        int status = hosts ? 0 : -1;
        hostlist_destroy(hosts);
        return status;
    }
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c > '~' || strchr(";#\"'", *c))
            return expected(-1, "names with commas or blanks between them", error);
    return 0;
}

static int parse_list(const struct setting *setting, char *field, const char *text, bool append,
                      struct error *error)
{
    if (check_list(setting, text, error) < 0)
        return -1;
    if (!append)
        field[0] = '\0';
    for (char word[VALUE_SIZE]; text_next_word(&text, word, sizeof(word));)
        if (!text_append(field, setting->size, "%s%s", *field ? "," : "", word))
            return error_set(error, "the list is over %zu characters", setting->size - 1);
    return 0;
}

int setting_parse(const struct setting *setting, void *owner, const char *value, bool append,
                  struct error *error)
{
    void *field = (char *)owner + setting->offset;
    if (setting_is_list(setting))
        return parse_list(setting, field, value, append, error);
    if (setting->type == SETTING_SWITCH)
        return expected(parse_switch(value, field), "yes or no", error);
    if (setting->type == SETTING_CHOICE)
        return parse_choice(setting, field, value, error);
    if (setting->type < SETTING_CHOICE)
        return parse_number(setting, field, value, error) < 0 ? -1
                                                              : check_bounds(setting, field, error);
    if (setting->type == SETTING_PATH && *value && *value != '/')
        return expected(-1, "a path that begins with /", error);
    text_copy(field, setting->size, value);
    return 0;
}

void setting_format(const struct setting *setting, const void *owner, char *buffer, size_t size)
{
    const void *field = (const char *)owner + setting->offset;
    const struct share *share = field;
    switch (setting->type) {
    case SETTING_SWITCH:
        text_copy(buffer, size, *(const bool *)field ? "yes" : "no");
        break;
    case SETTING_COUNT:
    case SETTING_BYTES:
        text_format(buffer, size, "%" PRIu64, *(const uint64_t *)field);
        break;
    case SETTING_REAL:
    case SETTING_RATE:
        text_format(buffer, size, "%g", *(const double *)field);
        break;
    case SETTING_DURATION:
        text_copy(buffer, size, format_duration(*(const msec *)field).text);
        break;
    case SETTING_SHARE:
        text_format(buffer, size, "%.10g%s", share->amount, share->percent ? "%" : "");
        break;
    case SETTING_CHOICE:
        text_copy(buffer, size, setting->choices[*(const int *)field]);
        break;
    default:
        text_copy(buffer, size, field);
    }
}
