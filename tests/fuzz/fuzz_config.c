/* A config file. What `railcheck config` would print of it must read back the same. */
#include <string.h>

#include "base/settings.h"
#include "input.h"

static void read_back(struct settings settings, const void *owner, void *copy)
{
    for (const struct setting *item = settings.items; item < settings.items + settings.count;
         item++) {
        char first[LIST_SIZE];
        char second[LIST_SIZE];
        struct error error;
        setting_format(item, owner, first, sizeof(first));
        int status = setting_parse(item, copy, first, false, &error);
        setting_format(item, copy, second, sizeof(second));
        assert(status == 0 && strcmp(first, second) == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct config config;
    static struct config copy;
    struct error error = {""};
    config_defaults(&config);
    if (config_parse(&config, "file", (const char *)data, size, "n1", &error) < 0) {
        assert(strncmp(error.text, "file:", 5) == 0);
        return 0;
    }
    read_back(settings_of_main(), &config, &copy);
    for (size_t i = RULE_FIRST_COUNTER; i < config.rule_count; i++)
        read_back(settings_of_rule(i), &config.rules[i], &copy.rules[i]);
    return 0;
}
