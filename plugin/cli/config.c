/* `config`: the settings in force, as a config file or as JSON. */
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/settings.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"

#define LIST_WIDTH 80

/* A long list goes on in further lines, so that the output can be read back. */
static void print_setting(const struct setting *setting, const char *value)
{
    do {
        size_t length = 0;
        int depth = 0;
        for (; value[length]; length++) {
            depth += (value[length] == '[') - (value[length] == ']');
            if (setting_is_list(setting) && length >= LIST_WIDTH && value[length] == ',' &&
                depth == 0)
                break;
        }
        printf("%s =%s%.*s\n", setting->name, length ? " " : "", (int)length, value);
        value += length + (value[length] == ',');
    } while (*value);
}

static void print_section(struct settings settings, const void *owner)
{
    for (size_t i = 0; i < settings.count; i++) {
        char value[LIST_SIZE];
        setting_format(&settings.items[i], owner, value, sizeof(value));
        print_setting(&settings.items[i], value);
    }
}

static json_t *encode_section(struct settings settings, const void *owner)
{
    json_t *object = json_object();
    for (size_t i = 0; i < settings.count; i++) {
        char value[LIST_SIZE];
        setting_format(&settings.items[i], owner, value, sizeof(value));
        json_object_set_new(object, settings.items[i].name, json_string(text_clean(value)));
    }
    return object;
}

static json_t *encode_config(const struct run *run)
{
    const struct config *config = &run->config;
    json_t *rules = json_object();
    for (size_t i = 0; i < config->rule_count; i++)
        json_object_set_new(rules, config->rules[i].name,
                            encode_section(settings_of_rule(i), &config->rules[i]));
    return json_pack("{ss so so}", "node", run->node, "railcheck",
                     encode_section(settings_of_main(), config), "rules", rules);
}

int command_config(struct run *run)
{
    struct config *config = &run->config;
    config->dry_run |= run->options->dry_run;
    if (run->options->state_dir)
        TEXT_COPY(config->state_dir, run->options->state_dir);
    if (run->options->json)
        return print_json(encode_config(run)) < 0 ? EXIT_TROUBLE : EXIT_FINE;
    puts("[railcheck]");
    print_section(settings_of_main(), config);
    for (size_t i = 0; i < config->rule_count; i++) {
        printf("\n[rule %s]\n", config->rules[i].name);
        print_section(settings_of_rule(i), &config->rules[i]);
    }
    return EXIT_FINE;
}
