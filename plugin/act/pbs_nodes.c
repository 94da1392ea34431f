/*
 * pbsnodes prints a paragraph for each vnode: its name, then indented "attribute = value" lines.
 * Its JSON form is no help, as releases differ in what they fail to escape.
 */
#include "act/pbs_nodes.h"

#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/text.h"

#define INDENT "     "

struct paragraph {
    char *name;
    char *mom;
    char *state;
    char *comment;
    char *changed;
    char *cpus;
};

/* The first value wins: a comment may hold newlines, and so whatever looks like an attribute. */
static void take_value(char *line, const char *start, char **value)
{
    if (!*value && text_starts(line, start))
        *value = text_clean(line + strlen(start));
}

static void read_paragraph(char **cursor, struct paragraph *vnode)
{
    *vnode = (struct paragraph){.name = text_clean(strsep(cursor, "\n"))};
    for (char *line; *vnode->name && (line = strsep(cursor, "\n")) && *line;) {
        take_value(line, INDENT "Mom = ", &vnode->mom);
        take_value(line, INDENT "state = ", &vnode->state);
        take_value(line, INDENT "comment = ", &vnode->comment);
        take_value(line, INDENT "last_state_change_time = ", &vnode->changed);
        take_value(line, INDENT "resources_available.ncpus = ", &vnode->cpus);
    }
}

/* The zone does not matter: these times are only compared with each other. */
static json_int_t parse_time(const char *text)
{
    struct tm time = {0};
    return text && strptime(text, "%a %b %d %T %Y", &time) ? timegm(&time) : 0;
}

/*
 * Where a host's own vnode has another name, PBS makes up an empty one under the short name when a
 * hook first changes anything. It stays free, which must not pass for an admin's resuming the host.
 */
static bool made_up(const json_t *hosts, const struct paragraph *vnode)
{
    char name[HOST_SIZE];
    return !vnode->cpus && json_object_get(hosts, vnode->mom) &&
           strcmp(pbs_short_name(vnode->mom, name), vnode->name) == 0;
}

static int add_vnode(json_t *hosts, const struct paragraph *vnode)
{
    vnode->mom[strcspn(vnode->mom, ",")] = '\0'; /* of several MoMs, only the first may change it */
    if (made_up(hosts, vnode))
        return 0;
    if (!json_object_get(hosts, vnode->mom) &&
        json_object_set_new(hosts, vnode->mom, json_object()) < 0)
        return -1;
    return json_object_set_new(
        json_object_get(hosts, vnode->mom), vnode->name,
        json_pack("{sb ss sI}", "offline", text_lists(vnode->state, "offline"), "comment",
                  vnode->comment ? vnode->comment : "", "since", parse_time(vnode->changed)));
}

json_t *pbs_parse_hosts(char *text, struct error *error)
{
    json_t *hosts = json_object();
    int status = hosts ? 0 : -1;
    while (text && status == 0) {
        struct paragraph vnode;
        read_paragraph(&text, &vnode);
        if (vnode.mom && vnode.state)
            status = add_vnode(hosts, &vnode);
    }
    if (status == 0 && json_object_size(hosts) > 0)
        return hosts;
    error_set(error, "%s", status < 0 ? "out of memory" : "pbsnodes listed no vnode");
    json_decref(hosts);
    return NULL;
}

char *pbs_short_name(const char *host, char name[HOST_SIZE])
{
    text_copy(name, HOST_SIZE, host);
    if (name[strspn(name, "0123456789.")])
        name[strcspn(name, ".")] = '\0';
    return name;
}

json_t *pbs_find_host(json_t *hosts, const char *node)
{
    json_t *found = NULL;
    const char *host;
    json_t *vnodes;
    json_object_foreach (hosts, host, vnodes) {
        char name[HOST_SIZE];
        if (json_object_get(vnodes, node))
            return vnodes;
        if (!found && strcasecmp(pbs_short_name(host, name), node) == 0)
            found = vnodes;
    }
    return found;
}

bool pbs_is_offline(const json_t *vnode)
{
    return json_is_true(json_object_get(vnode, "offline"));
}

const char *pbs_comment(const json_t *vnode)
{
    return json_string_value(json_object_get(vnode, "comment"));
}

bool pbs_our_reason(const json_t *vnode, char reason[REASON_SIZE])
{
    if (!pbs_is_offline(vnode) || !text_starts(pbs_comment(vnode), REASON_PREFIX))
        return false;
    text_copy(reason, REASON_SIZE, pbs_comment(vnode));
    char *displaced = strstr(reason, PBS_DISPLACED);
    if (displaced)
        *displaced = '\0';
    return true;
}

/* Our reason on any vnode makes the host ours: the admin's vnodes beside it are never touched. */
static int count_host(struct census *census, const char *name, json_t *vnodes)
{
    char reason[REASON_SIZE] = "";
    int64_t since = 0;
    const char *key;
    json_t *vnode;
    json_object_foreach (vnodes, key, vnode) {
        if (!pbs_is_offline(vnode))
            return census_add(census, name, false, "", 0);
        if (pbs_our_reason(vnode, reason))
            since = json_integer_value(json_object_get(vnode, "since"));
        else if (!*reason)
            TEXT_COPY(reason, pbs_comment(vnode));
    }
    return census_add(census, name, true, reason, since);
}

int pbs_count_hosts(json_t *hosts, struct census *census, struct error *error)
{
    const json_t *own = pbs_find_host(hosts, census->node);
    if (!own)
        return error_set(error, "pbsnodes lists no host named %s", census->node);
    const char *host;
    json_t *vnodes;
    json_object_foreach (hosts, host, vnodes) {
        char name[HOST_SIZE];
        /* Every node must rank by the same names, and only this one may bear its own. */
        bool namesake = strcasecmp(pbs_short_name(host, name), census->node) == 0;
        if (count_host(census, vnodes == own ? census->node : namesake ? host : name, vnodes) < 0)
            return error_set(error, "out of memory");
    }
    return 0;
}
