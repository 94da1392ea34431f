/*
 * Reads the config file. inih splits the settings; our reader hands it the lines, because inih
 * alone would misread long or indented ones, and would end a section's name at a node list's "]".
 */
#include "base/config.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hostlist.h"
#include "base/settings.h"
#include "base/text.h"
#include "base/trust.h"

#define FILE_MAX (1 << 20)
#define LINE_LENGTH_MAX 197 /* what inih's buffer is sure to hold */
#define MAIN_SECTION RULES_MAX
#define BOM "\xef\xbb\xbf"

/* The file is read twice, so that a section for some nodes wins wherever it stands. */
enum pass {
    FOR_ALL_NODES,
    FOR_SOME_NODES
};

struct parser {
    struct config *config;
    const char *node;
    enum pass pass;
    char *cursor;
    int line;
    bool failed;
    struct error *error;

    size_t section; /* a rule's place, or MAIN_SECTION */
    bool scoped;    /* the section names nodes */
    bool for_us;
    uint64_t seen[RULES_MAX + 1]; /* the keys set so far, in sections that name no nodes */
    uint64_t seen_in_scope;
    int first_line[RULES_MAX]; /* of each of the site's own rules */
    struct config elsewhere;   /* takes the values meant for other nodes, to check them */
};

static const char *nearest_rule(const char *name, const struct config *config)
{
    struct suggestion nearest = {.word = name};
    for (size_t i = 0; i < RULE_BUILT_IN_COUNT; i++)
        suggestion_offer(&nearest, config->rules[i].name);
    return nearest.best;
}

static int enter_rule(struct parser *parser, const char *name)
{
    struct config *config = parser->config;
    for (parser->section = 0; parser->section < config->rule_count; parser->section++)
        if (strcasecmp(config->rules[parser->section].name, name) == 0)
            return 0;
    if (config->rule_count == RULES_MAX)
        return error_set(parser->error, "more than %d rules of your own",
                         RULES_MAX - RULE_BUILT_IN_COUNT);
    struct rule *rule = &config->rules[config->rule_count++];
    *rule = (struct rule){.action = SEVERITY_WARN, .blame = BLAME_SELF, .window = DAY};
    parser->first_line[parser->section] = parser->line;
    if (!*name || !TEXT_COPY(rule->name, name))
        return error_set(parser->error, "a rule needs a name of 1 to %d characters",
                         RULE_NAME_SIZE - 1);
    text_clean(rule->name);
    return 0;
}

static int enter_scope(struct parser *parser, const char *rest)
{
    char word[VALUE_SIZE];
    parser->scoped = text_next_word(&rest, word, sizeof(word));
    parser->for_us = true;
    parser->seen_in_scope = 0;
    if (!parser->scoped)
        return 0;
    if (strcasecmp(word, "on") != 0 || !*rest)
        return error_set(parser->error, "expected 'on NODES' or ']', not '%s'", word);
    struct hostlist *nodes = hostlist_parse(rest, parser->error);
    int status = nodes ? 0 : -1;
    parser->for_us = hostlist_find(nodes, parser->node) >= 0;
    hostlist_destroy(nodes);
    return status;
}

/* [railcheck] or [rule NAME], either with "on NODES" at its end. */
static int enter_section(struct parser *parser, char *header)
{
    size_t length = strlen(header);
    if (header[length - 1] != ']')
        return error_set(parser->error, "a section's line must end with ']'");
    header[length - 1] = '\0';
    const char *rest = text_trim(header + 1);
    char word[VALUE_SIZE];
    text_next_word(&rest, word, sizeof(word));
    if (strcasecmp(word, "railcheck") == 0) {
        parser->section = MAIN_SECTION;
    } else if (strcasecmp(word, "rule") == 0) {
        text_next_word(&rest, word, sizeof(word));
        if (enter_rule(parser, word) < 0)
            return -1;
    } else {
        const char *rule = nearest_rule(word, parser->config);
        struct suggestion nearest = {.word = word};
        suggestion_offer(&nearest, "railcheck");
        suggestion_offer(&nearest, rule);
        return error_set(parser->error, "unknown section [%s]; did you mean [%s%s]?", word,
                         nearest.best == rule ? "rule " : "", nearest.best);
    }
    return enter_scope(parser, rest);
}

/* A comment begins with # or ; that has a blank, or an end of the line, on either side. */
static char *without_comment(char *line)
{
    for (char *mark = line; (mark = strpbrk(mark, "#;")); mark++) {
        if (mark == line || isblank((unsigned char)mark[-1]) || isblank((unsigned char)mark[1]) ||
            !mark[1]) {
            *mark = '\0';
            break;
        }
    }
    return text_trim(line);
}

static char *take_line(struct parser *parser)
{
    char *line = parser->cursor;
    char *end = line + strcspn(line, "\r\n");
    parser->cursor = end + (text_starts(end, "\r\n") ? 2 : *end != '\0');
    *end = '\0';
    parser->line++;
    return without_comment(line);
}

static int check_line(struct parser *parser, const char *line)
{
    if (strlen(line) > LINE_LENGTH_MAX)
        return error_set(parser->error,
                         "the line is over %d characters; a list can go on in another line with "
                         "the same key",
                         LINE_LENGTH_MAX);
    if (!strpbrk(line, "=:"))
        return error_set(parser->error, "expected 'key = value', not '%s'", line);
    return 0;
}

/* inih's reader: gives it the next line that holds a setting. */
static char *next_setting(char *buffer, int size, void *context)
{
    struct parser *parser = context;
    while (!parser->failed && *parser->cursor) {
        char *line = take_line(parser);
        if (!*line)
            continue;
        parser->failed =
            (*line == '[' ? enter_section(parser, line) : check_line(parser, line)) < 0;
        if (!parser->failed && *line != '[') {
            text_copy(buffer, (size_t)size, line);
            return buffer;
        }
    }
    return NULL;
}

static const struct setting *find_setting(struct settings settings, const char *key)
{
    for (size_t i = 0; i < settings.count; i++)
        if (strcasecmp(settings.items[i].name, key) == 0)
            return &settings.items[i];
    return NULL;
}

static int reject_key(struct settings settings, const char *key, struct error *error)
{
    if (find_setting(settings_of_main(), key))
        return error_set(error, "'%s' belongs in [railcheck], above the rules", key);
    struct suggestion nearest = {.word = key};
    for (size_t i = 0; i < settings.count; i++)
        suggestion_offer(&nearest, settings.items[i].name);
    return error_set(error, "unknown setting '%s' in this section; did you mean '%s'?", key,
                     nearest.best);
}

static void unquote(char value[VALUE_SIZE], const char *text)
{
    int length = (int)strlen(text);
    int quoted = length >= 2 && strchr("\"'", *text) && text[length - 1] == *text;
    text_format(value, VALUE_SIZE, "%.*s", length - 2 * quoted, text + quoted);
}

static int apply(struct parser *parser, const char *key, const char *text)
{
    bool in_main = parser->section == MAIN_SECTION;
    struct settings settings = in_main ? settings_of_main() : settings_of_rule(parser->section);
    const struct setting *setting = find_setting(settings, key);
    if (!setting)
        return reject_key(settings, key, parser->error);

    uint64_t *seen = parser->scoped ? &parser->seen_in_scope : &parser->seen[parser->section];
    uint64_t bit = UINT64_C(1) << (setting - settings.items);
    bool again = *seen & bit;
    *seen |= bit;
    if (again && !setting_is_list(setting))
        return error_set(parser->error, "'%s' is set twice", setting->name);
    if (strcmp(setting->name, "counters") == 0)
        parser->first_line[parser->section] = 0;

    char value[VALUE_SIZE];
    unquote(value, text);
    struct config *config = parser->for_us ? parser->config : &parser->elsewhere;
    void *owner = in_main ? (void *)config : &config->rules[parser->section];
    if (setting_parse(setting, owner, value, again, parser->error) < 0)
        return error_wrap(parser->error, "bad value '%s' for %s", value, setting->name);
    return 0;
}

/* inih's handler. */
static int on_setting(void *context, const char *section, const char *key, const char *value)
{
    struct parser *parser = context;
    (void)section;
    if (parser->scoped == (parser->pass == FOR_SOME_NODES))
        parser->failed = apply(parser, key, value) < 0;
    return 1;
}

static int run_pass(struct parser *parser, enum pass pass, const char *text, size_t length)
{
    char *copy = strndup(text, length);
    if (!copy)
        return error_set(parser->error, "%m");
    parser->cursor = copy + (text_starts(copy, BOM) ? strlen(BOM) : 0);
    parser->pass = pass;
    parser->line = 0;
    parser->section = MAIN_SECTION;
    enter_scope(parser, "");
    if (ini_parse_stream(next_setting, parser, on_setting, parser) != 0 && !parser->failed)
        parser->failed = error_set(parser->error, "a line is not 'key = value'");
    free(copy);
    return parser->failed ? -1 : 0;
}

/* A rule of the site's own with no counters is a built-in one, misspelt. */
static int check_own_rules(struct parser *parser)
{
    for (size_t i = RULE_BUILT_IN_COUNT; i < parser->config->rule_count; i++) {
        const char *name = parser->config->rules[i].name;
        parser->line = parser->first_line[i];
        if (parser->line)
            return error_set(parser->error,
                             "unknown rule '%s'; did you mean '%s'? A rule of your own needs "
                             "'counters'",
                             name, nearest_rule(name, parser->config));
    }
    return 0;
}

int config_parse(struct config *config, const char *name, const char *text, size_t length,
                 const char *node, struct error *error)
{
    if (memchr(text, '\0', length))
        return error_set(error, "%s:1: not plain text; save it as UTF-8", name);
    struct parser *parser = calloc(1, sizeof(*parser));
    if (!parser)
        return error_set(error, "%s: %m", name);
    parser->config = config;
    parser->node = node;
    parser->error = error;
    int status = 0;
    if (run_pass(parser, FOR_ALL_NODES, text, length) < 0 ||
        run_pass(parser, FOR_SOME_NODES, text, length) < 0 || check_own_rules(parser) < 0)
        status = error_wrap(error, "%s:%d", name, parser->line);
    free(parser);
    return status;
}

int config_load(struct config *config, const char *path, const char *node, struct error *error)
{
    size_t length;
    char *text = NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        error_set(error, "cannot open %s: %m", path);
    else if (trust_check(fd, path, error) == 0 && !(text = file_read_all(fd, FILE_MAX, &length)))
        error_set(error, errno == EFBIG ? "%s is over 1 MiB" : "cannot read %s: %m", path);
    file_close(fd);
    if (!text)
        return -1;
    int status = config_parse(config, path, text, length, node, error);
    free(text);
    errno = EINVAL;
    return status;
}
