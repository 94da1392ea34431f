/* Every key of the config file: its name, its type, and where its value is kept. */
#ifndef RAILCHECK_BASE_SETTINGS_H
#define RAILCHECK_BASE_SETTINGS_H

#include <stddef.h>

#include "base/config.h"

enum setting_type {
    SETTING_SWITCH,
    SETTING_COUNT,
    SETTING_BYTES,
    SETTING_REAL,
    SETTING_RATE,
    SETTING_DURATION,
    SETTING_SHARE,
    SETTING_CHOICE,
    SETTING_TEXT,
    SETTING_PATH,
    /* The rest are lists: each line with the key adds to them. */
    SETTING_WORDS,
    SETTING_HOSTS,
};

struct setting {
    const char *name;
    size_t offset;
    size_t size;
    enum setting_type type;
    double low;
    double high; /* 0 if there are no bounds */
    const char *const *choices;
};

/* At most 64 each, so that a word can hold a bit for each. */
struct settings {
    const struct setting *items;
    size_t count;
};

/* The keys of [railcheck], kept in a struct config. */
struct settings settings_of_main(void);

/* The keys of the rule at this place in config.rules, kept in a struct rule. */
struct settings settings_of_rule(size_t place);

bool setting_is_list(const struct setting *setting);

/* Parses `value` into the struct at `owner`. With `append`, a list keeps what it has. */
int setting_parse(const struct setting *setting, void *owner, const char *value, bool append,
                  struct error *error);

/* Writes the value as setting_parse() reads it. */
void setting_format(const struct setting *setting, const void *owner, char *buffer, size_t size);

#endif
