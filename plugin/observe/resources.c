#include "observe/resources.h"

#include <errno.h>
#include <limits.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <rdma/rdma_netlink.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "observe/watchdog.h"

/* The kernel fills a reply up to the size that we read, and walks its table anew for each one. */
#define REPLY_SIZE 32768
#define NO_NUMBER UINT64_MAX

/* Queue pairs and memory regions name their protection domain, and that names the context. */
struct domain {
    uint64_t number;
    struct context *context;
};

struct survey {
    struct nl_sock *socket;
    struct contexts *contexts;
    const struct adapters *adapters;
    size_t adapter; /* the one being dumped */
    struct domain *domains;
    size_t domain_count;
    struct {
        bool open;
        uint32_t index;
    } summaries[ADAPTERS_MAX];
};

/* The attributes of one resource. */
struct entry {
    struct nlattr *first;
    int length;
};

struct dump {
    const char *what;
    int command;
    int table; /* the attribute that holds the entries, or 0 if each message is one */
    int (*visit)(struct survey *, struct entry entry);
    bool unwatched; /* a program can make it wait, so a long call is no evidence of a fault */
};

static struct entry inside(const struct nlattr *nest)
{
    return (struct entry){nla_data(nest), nla_len(nest)};
}

static struct nlattr *find(struct entry entry, int type)
{
    return nla_find(entry.first, entry.length, type);
}

static uint64_t number(struct entry entry, int type, uint64_t absent)
{
    const struct nlattr *value = find(entry, type);
    if (value && nla_len(value) == sizeof(uint64_t))
        return nla_get_u64(value);
    return value && nla_len(value) == sizeof(uint32_t) ? nla_get_u32(value) : absent;
}

static bool says(struct entry entry, int type, const char *text)
{
    const struct nlattr *value = find(entry, type);
    return value && nla_strcmp(value, text) == 0;
}

/* Fits any structure that begins with its 64-bit key. */
static int by_key(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static context_key key_of(const struct survey *survey, struct entry entry)
{
    uint64_t own = number(entry, RDMA_NLDEV_ATTR_RES_CTXN, NO_NUMBER);
    return (uint64_t)survey->adapters->items[survey->adapter].index << 32 | own;
}

static struct context *wanted_context(const struct survey *survey, struct entry entry)
{
    context_key key = key_of(survey, entry);
    struct context *context =
        bsearch(&key, survey->contexts->items, survey->contexts->count, sizeof(*context), by_key);
    return context && context->wanted ? context : NULL;
}

static struct context *context_by_domain(const struct survey *survey, struct entry entry)
{
    uint64_t key = number(entry, RDMA_NLDEV_ATTR_RES_PDN, NO_NUMBER);
    const struct domain *domain =
        survey->domains
            ? bsearch(&key, survey->domains, survey->domain_count, sizeof(*domain), by_key)
            : NULL;
    return domain ? domain->context : NULL;
}

static bool shows_contexts(const struct nlattr *table)
{
    int left = nla_len(table);
    for (struct nlattr *row = nla_data(table); nla_ok(row, left); row = nla_next(row, &left))
        if (says(inside(row), RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, "ctx"))
            return number(inside(row), RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR, 1) > 0;
    return true;
}

static int visit_summary(struct survey *survey, struct entry entry)
{
    const struct nlattr *table = find(entry, RDMA_NLDEV_ATTR_RES_SUMMARY);
    for (size_t i = 0; table && i < survey->adapters->count; i++) {
        if (says(entry, RDMA_NLDEV_ATTR_DEV_NAME, survey->adapters->items[i].name)) {
            survey->summaries[i].index = (uint32_t)number(entry, RDMA_NLDEV_ATTR_DEV_INDEX, 0);
            survey->summaries[i].open = shows_contexts(table);
        }
    }
    return 0;
}

static int visit_context(struct survey *survey, struct entry entry)
{
    struct contexts *contexts = survey->contexts;
    context_key key = key_of(survey, entry);
    if (key == NO_NUMBER)
        return 0;
    if (contexts->count == CONTEXTS_MAX) {
        errno = E2BIG;
        return -1;
    }
    contexts->items[contexts->count++] = (struct context){
        .key = key,
        .adapter = survey->adapter,
        .creator = (pid_t)number(entry, RDMA_NLDEV_ATTR_RES_PID, 0),
        .amounts.contexts = 1,
    };
    return 0;
}

static int visit_weight(struct survey *survey, struct entry entry)
{
    struct context *context = wanted_context(survey, entry);
    if (context)
        context->weight += 1 + number(entry, RDMA_NLDEV_ATTR_RES_USECNT, 0);
    return 0;
}

/* The kernel lists domains by number, which keeps ours fit for bsearch(). */
static int visit_domain(struct survey *survey, struct entry entry)
{
    struct domain domain = {number(entry, RDMA_NLDEV_ATTR_RES_PDN, 0),
                            wanted_context(survey, entry)};
    size_t count = survey->domain_count;
    if (!domain.context)
        return 0;
    if ((count & (count - 1)) == 0) {
        struct domain *larger = reallocarray(survey->domains, 2 * count + 1, sizeof(domain));
        if (!larger)
            return -1;
        survey->domains = larger;
    }
    survey->domains[survey->domain_count++] = domain;
    return 0;
}

static int visit_queue_pair(struct survey *survey, struct entry entry)
{
    struct context *context = context_by_domain(survey, entry);
    if (context)
        context->amounts.queue_pairs++;
    return 0;
}

static int visit_completion_queue(struct survey *survey, struct entry entry)
{
    struct context *context = wanted_context(survey, entry);
    if (context)
        context->amounts.completion_queues++;
    return 0;
}

static int visit_memory_region(struct survey *survey, struct entry entry)
{
    struct context *context = context_by_domain(survey, entry);
    uint64_t length = number(entry, RDMA_NLDEV_ATTR_RES_MRLEN, 0);
    if (context) {
        context->amounts.memory_regions++;
        /* An implicit on-demand region spans the whole address space, and pins none of it. */
        context->amounts.bytes += length == UINT64_MAX ? 0 : length;
    }
    return 0;
}

static const struct dump summary = {"resources", RDMA_NLDEV_CMD_RES_GET, 0, visit_summary, false};
static const struct dump open_contexts = {"contexts", RDMA_NLDEV_CMD_RES_CTX_GET,
                                          RDMA_NLDEV_ATTR_RES_CTX, visit_context, false};
static const struct dump domain_contexts = {"protection domains", RDMA_NLDEV_CMD_RES_PD_GET,
                                            RDMA_NLDEV_ATTR_RES_PD, visit_context, false};
static const struct dump weights[] = {
    {"protection domains", RDMA_NLDEV_CMD_RES_PD_GET, RDMA_NLDEV_ATTR_RES_PD, visit_weight, false},
};
static const struct dump counts[] = {
    {"protection domains", RDMA_NLDEV_CMD_RES_PD_GET, RDMA_NLDEV_ATTR_RES_PD, visit_domain, false},
    {"completion queues", RDMA_NLDEV_CMD_RES_CQ_GET, RDMA_NLDEV_ATTR_RES_CQ, visit_completion_queue,
     false},
    {"memory regions", RDMA_NLDEV_CMD_RES_MR_GET, RDMA_NLDEV_ATTR_RES_MR, visit_memory_region,
     false},
    /* A driver may lock each queue pair for this, and its owner's calls hold the same lock. */
    {"queue pairs", RDMA_NLDEV_CMD_RES_QP_GET, RDMA_NLDEV_ATTR_RES_QP, visit_queue_pair, true},
};

static int visit_message(struct survey *survey, const struct dump *dump, struct nlmsghdr *message)
{
    struct entry whole = {nlmsg_attrdata(message, 0), nlmsg_attrlen(message, 0)};
    if (!dump->table)
        return dump->visit(survey, whole);
    const struct nlattr *table = find(whole, dump->table);
    if (!table)
        return 0;
    int left = nla_len(table);
    for (struct nlattr *row = nla_data(table); nla_ok(row, left); row = nla_next(row, &left))
        if (dump->visit(survey, inside(row)) < 0)
            return -1;
    return 0;
}

/* Returns 1 if more replies follow, 0 at the end, or -1. */
static int visit_reply(struct survey *survey, const struct dump *dump, void *reply, int length)
{
    for (struct nlmsghdr *message = reply; nlmsg_ok(message, length);
         message = nlmsg_next(message, &length)) {
        if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR) {
            int code = nlmsg_datalen(message) >= (int)sizeof(int) ? *(int *)nlmsg_data(message) : 0;
            errno = code == INT_MIN ? EPROTO : -code;
            return errno > 0 ? -1 : 0;
        }
        if (visit_message(survey, dump, message) < 0)
            return -1;
    }
    return 1;
}

static void enter(const struct survey *survey, const struct dump *dump)
{
    if (!dump->unwatched)
        watchdog_enter(dump->table ? survey->adapters->items[survey->adapter].name : "",
                       "a listing of RDMA resources");
}

static int request(const struct survey *survey, const struct dump *dump)
{
    uint32_t index = survey->adapters->items[survey->adapter].index;
    struct nl_msg *message =
        nlmsg_alloc_simple(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, dump->command), NLM_F_DUMP);
    int status = -1;
    if (message && (!dump->table || nla_put_u32(message, RDMA_NLDEV_ATTR_DEV_INDEX, index) == 0)) {
        enter(survey, dump);
        status = nl_send_auto(survey->socket, message);
        watchdog_leave();
    }
    nlmsg_free(message);
    return status < 0 ? -1 : 1;
}

static int run_dump(struct survey *survey, const struct dump *dump, struct error *error)
{
    int status = request(survey, dump);
    while (status > 0) {
        struct sockaddr_nl sender = {0};
        unsigned char *reply = NULL;
        enter(survey, dump);
        int length = nl_recv(survey->socket, &sender, &reply, NULL);
        watchdog_leave();
        if (length <= 0)
            status = -1;
        else if (sender.nl_pid == 0) /* the kernel, and no program that found our socket */
            status = visit_reply(survey, dump, reply, length);
        free(reply);
    }
    if (status < 0 && errno == E2BIG)
        return error_set(error, "more than %d contexts are open", CONTEXTS_MAX);
    return status < 0 ? error_set(error, "cannot list RDMA %s: %m", dump->what) : 0;
}

static int survey_open(struct survey *survey, struct error *error)
{
    survey->socket = nl_socket_alloc();
    if (!survey->socket || nl_connect(survey->socket, NETLINK_RDMA) < 0)
        return error_set(error, "cannot open RDMA netlink: %m");
    nl_socket_disable_auto_ack(survey->socket);
    nl_socket_disable_msg_peek(survey->socket);
    nl_socket_set_msg_buf_size(survey->socket, REPLY_SIZE);
    return 0;
}

static void survey_close(struct survey *survey)
{
    int saved = errno;
    nl_socket_free(survey->socket);
    free(survey->domains);
    errno = saved;
}

/* Kernels before 5.14 list no contexts, but each protection domain names its own. */
static int list_adapter(struct survey *survey, struct error *error)
{
    if (run_dump(survey, &open_contexts, error) == 0)
        return 0;
    return errno == EINVAL ? run_dump(survey, &domain_contexts, error) : -1;
}

static void sort_contexts(struct contexts *contexts)
{
    size_t kept = 0;
    qsort(contexts->items, contexts->count, sizeof(contexts->items[0]), by_key);
    for (size_t i = 0; i < contexts->count; i++)
        if (kept == 0 || contexts->items[kept - 1].key != contexts->items[i].key)
            contexts->items[kept++] = contexts->items[i];
    contexts->count = kept;
}

int resources_list(struct adapters *adapters, struct contexts *contexts, struct error *error)
{
    struct survey survey = {.adapters = adapters, .contexts = contexts};
    contexts->count = 0;
    int status = survey_open(&survey, error) < 0 ? -1 : run_dump(&survey, &summary, error);
    for (size_t i = 0; status == 0 && i < adapters->count; i++) {
        survey.adapter = i;
        adapters->items[i].index = survey.summaries[i].index;
        if (survey.summaries[i].open)
            status = list_adapter(&survey, error);
    }
    survey_close(&survey);
    sort_contexts(contexts);
    return status;
}

static bool any_wanted(const struct contexts *contexts, size_t adapter)
{
    for (size_t i = 0; i < contexts->count; i++)
        if (contexts->items[i].wanted && contexts->items[i].adapter == adapter)
            return true;
    return false;
}

static int measure(const struct adapters *adapters, struct contexts *contexts,
                   const struct dump *dumps, size_t dump_count, struct error *error)
{
    struct survey survey = {.adapters = adapters, .contexts = contexts};
    int status = survey_open(&survey, error);
    for (size_t i = 0; i < adapters->count; i++) {
        if (!any_wanted(contexts, i))
            continue;
        survey.adapter = i;
        survey.domain_count = 0;
        for (size_t j = 0; status == 0 && j < dump_count; j++)
            status = run_dump(&survey, &dumps[j], error);
    }
    survey_close(&survey);
    return status;
}

int resources_weigh(const struct adapters *adapters, struct contexts *contexts, struct error *error)
{
    return measure(adapters, contexts, weights, COUNT_OF(weights), error);
}

int resources_count(const struct adapters *adapters, struct contexts *contexts, struct error *error)
{
    return measure(adapters, contexts, counts, COUNT_OF(counts), error);
}

int resources_find_nodes(int sys, struct adapters *adapters, struct error *error)
{
    DIR *nodes = file_list(sys, "class/infiniband_verbs");
    if (!nodes)
        return error_set(error, "cannot list /sys/class/infiniband_verbs: %m");
    for (const char *node; (node = file_next_name(nodes));) {
        char path[PATH_MAX];
        char name[DEVICE_SIZE];
        TEXT_FORMAT(path, "%s/ibdev", node);
        file_read_value(dirfd(nodes), path, name, sizeof(name));
        for (size_t i = 0; i < adapters->count; i++)
            if (strcmp(adapters->items[i].name, name) == 0)
                TEXT_COPY(adapters->items[i].node, node);
    }
    closedir(nodes);
    return 0;
}
