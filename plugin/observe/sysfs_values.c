#include "observe/sysfs_values.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define HEX "[[:xdigit:]]"
#define HEX4 HEX HEX HEX HEX

enum port_state sysfs_parse_state(const char *text)
{
    if (text[0] < '0' + PORT_DOWN || text[0] > '0' + PORT_ACTIVE_DEFER || text[1] != ':')
        return PORT_UNKNOWN;
    return text[0] - '0';
}

enum link_layer sysfs_parse_link_layer(const char *text)
{
    int place = text_index(link_layer_names, text);
    return place < 0 ? LINK_UNKNOWN : (enum link_layer)place;
}

double sysfs_parse_rate(const char *text)
{
    char number[32];
    char unit[32];
    double rate;
    text_next_word(&text, number, sizeof(number));
    text_next_word(&text, unit, sizeof(unit));
    return text_lists("Gb/sec", unit) && parse_real(number, &rate) == 0 && rate < 1e5 ? rate : 0;
}

uint64_t sysfs_parse_guid(const char *text)
{
    if (fnmatch(HEX4 ":" HEX4 ":" HEX4 ":" HEX4, text, 0) != 0)
        return 0;
    uint64_t guid = 0;
    for (size_t group = 0; group < 4; group++)
        guid = guid << 16 | strtoul(text + 5 * group, NULL, 16);
    return guid;
}

bool sysfs_is_pci_address(const char *text)
{
    return strlen(text) < 16 && fnmatch(HEX4 "*:" HEX HEX ":" HEX HEX ".[0-7]", text, 0) == 0;
}

bool sysfs_parse_counter(const char *text, uint64_t *value)
{
    return parse_count(text, value) == 0 && *value <= INT64_MAX;
}
