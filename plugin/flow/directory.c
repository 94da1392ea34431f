#include "flow/directory.h"

#include <errno.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "probe/client.h"

#define FILE_NAME "addresses.json"
#define ADDRESSES_MAX 4
#define NAME_PATIENCE ((msec)500)
#define GOOD_FOR (30 * DAY)      /* as a list of neighbours: at a fault, time is short */
#define DOUBTED_AFTER HOUR       /* when it has led nowhere */
#define RETRY_AFTER (5 * MINUTE) /* when the scheduler did not answer */
#define FOREVER (10000 * DAY)

/* getaddrinfo() has no deadline, so it gets a thread. The last of its two users frees it. */
struct lookup {
    struct gate gate;
    int users;
    char name[HOST_SIZE];
    int failure;
    size_t count;
    struct ip addresses[ADDRESSES_MAX];
};

static void leave_lookup(struct lookup *lookup)
{
    bool last = --lookup->users == 0;
    gate_leave_changed(&lookup->gate);
    if (last)
        free(lookup);
}

static void *look_up(void *argument)
{
    struct lookup *lookup = argument;
    struct addrinfo *found = NULL;
    int failure =
        getaddrinfo(lookup->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    gate_enter(&lookup->gate);
    lookup->failure = failure;
    for (struct addrinfo *item = found; item && lookup->count < ADDRESSES_MAX; item = item->ai_next)
        lookup->addresses[lookup->count++] = ip_from_socket(item->ai_addr);
    leave_lookup(lookup);
    if (found)
        freeaddrinfo(found);
    return NULL;
}

/* Returns how many addresses there are, or -1. */
static int resolve(const char *name, msec deadline, struct ip addresses[ADDRESSES_MAX],
                   struct error *error)
{
    struct lookup *lookup = calloc(1, sizeof(*lookup));
    if (!lookup)
        return error_set(error, "%m");
    gate_init(&lookup->gate);
    TEXT_COPY(lookup->name, name);
    gate_enter(&lookup->gate);
    lookup->failure = EAI_MEMORY;
    lookup->users = thread_start(look_up, lookup) == 0 ? 2 : 1;
    while (lookup->users == 2 && gate_wait(&lookup->gate, deadline))
        continue;
    int count = (int)lookup->count;
    bool slow = lookup->users == 2;
    memcpy(addresses, lookup->addresses, sizeof(lookup->addresses));
    if (count == 0)
        count = error_set(error, "cannot resolve %s: %s", name,
                          slow ? "the name service is too slow" : gai_strerror(lookup->failure));
    leave_lookup(lookup);
    errno = slow ? ETIMEDOUT : ENOENT;
    return count;
}

void directory_open(struct directory *directory, const struct run *run)
{
    sigset_t ended;
    *directory = (struct directory){.run = run, .age = FOREVER};
    gate_init(&directory->gate);
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &ended, NULL);
}

void directory_close(struct directory *directory)
{
    free(directory->list);
    directory->list = NULL;
}

static void load_list(struct directory *directory)
{
    json_t *file = store_read(&directory->run->store, FILE_NAME, NULL);
    double age = (double)clock_wall() - json_number_at(file, "asked");
    directory->age = file && age >= 0 && age < (double)FOREVER ? (msec)age : FOREVER;
    directory->list = strdup(json_text_at(file, "nodes"));
    directory->loaded = true;
    json_decref(file);
}

/* One string, so that loading it costs little in a cluster of any size. */
static char *flatten(json_t *addresses)
{
    char *list = NULL;
    size_t size;
    FILE *stream = addresses ? open_memstream(&list, &size) : NULL;
    if (!stream)
        return NULL;
    const char *name;
    json_t *address;
    json_object_foreach (addresses, name, address)
        fprintf(stream, " %s=%s", name, json_text_at(addresses, name));
    if (fclose(stream) == 0 && list)
        return text_clean(list);
    free(list);
    return NULL;
}

/* A failure is remembered too, so that a scheduler in trouble is not asked at every job. */
static void ask_scheduler(struct directory *directory, msec deadline)
{
    struct scheduler scheduler = directory->run->scheduler;
    scheduler.deadline = deadline;
    json_t *addresses = scheduler.ops->addresses(&scheduler, NULL);
    char *list = flatten(addresses);
    json_decref(addresses);
    if (list) {
        free(directory->list);
        directory->list = list;
    }
    directory->asked = true;
    json_t *file = json_pack("{sI ss}", "asked", (json_int_t)clock_wall(), "nodes",
                             directory->list ? directory->list : "");
    if (file)
        store_write(&directory->run->store, FILE_NAME, file, NULL);
    json_decref(file);
}

static bool can_ask(const struct directory *directory)
{
    const struct scheduler_ops *ops = directory->run->scheduler.ops;
    return ops && ops->addresses;
}

/* Returns the list, no older than `age` if that can be had, with the gate held. */
static const char *enter_list(struct directory *directory, msec age, msec deadline)
{
    gate_enter(&directory->gate);
    while (directory->busy)
        if (!gate_wait(&directory->gate, deadline))
            return "";
    directory->busy = true;
    gate_leave(&directory->gate);
    if (!directory->loaded)
        load_list(directory);
    bool empty = !directory->list || !*directory->list;
    if (can_ask(directory) && !directory->asked && directory->age > (empty ? RETRY_AFTER : age))
        ask_scheduler(directory, deadline);
    gate_enter(&directory->gate);
    directory->busy = false;
    return directory->list ? directory->list : "";
}

static bool find_in_list(struct directory *directory, const char *name, msec age, msec deadline,
                         char address[HOST_SIZE])
{
    char key[HOST_SIZE + 2];
    TEXT_FORMAT(key, " %s=", name);
    const char *found = strstr(enter_list(directory, age, deadline), key);
    if (found) {
        found += strlen(key);
        text_format(address, HOST_SIZE, "%.*s", (int)strcspn(found, " "), found);
    }
    gate_leave_changed(&directory->gate);
    return found && *address;
}

void directory_offer_kin(struct directory *directory, msec deadline, struct kin *kin)
{
    char entry[2 * HOST_SIZE];
    const char *cursor = enter_list(directory, GOOD_FOR, deadline);
    while (text_next_word(&cursor, entry, sizeof(entry))) {
        entry[strcspn(entry, "=")] = '\0';
        kin_offer(kin, entry);
    }
    gate_leave_changed(&directory->gate);
}

static void apply_pattern(const char *pattern, const char *name, char host[HOST_SIZE])
{
    const char *hole = strstr(pattern, "{node}");
    struct subnet literal;
    if (!hole || subnet_parse(name, &literal) == 0)
        text_copy(host, HOST_SIZE, name);
    else
        text_format(host, HOST_SIZE, "%.*s%s%s", (int)(hole - pattern), pattern, name,
                    hole + strlen("{node}"));
}

static int call_any(const struct config *config, const struct ip addresses[], int count,
                    msec deadline, struct ip *address, struct rails *rails, struct error *error)
{
    for (int i = 0; i < count; i++) {
        *address = addresses[i];
        if (client_ask_rails(config, address, deadline, rails, error) == 0)
            return 0;
    }
    return -1;
}

int directory_call(struct directory *directory, const char *name, msec deadline, struct ip *address,
                   struct rails *rails, struct error *error)
{
    const struct config *config = &directory->run->config;
    struct ip addresses[ADDRESSES_MAX];
    char host[HOST_SIZE], listed[HOST_SIZE];
    apply_pattern(config->peer_name, name, host);
    msec patience = can_ask(directory) ? MIN(deadline, clock_now() + NAME_PATIENCE) : deadline;
    int count = resolve(host, patience, addresses, error);
    if (count > 0)
        return call_any(config, addresses, count, deadline, address, rails, error);

    int cause = errno;
    const msec ages[] = {FOREVER - 1, DOUBTED_AFTER};
    for (size_t i = 0; i < COUNT_OF(ages); i++) {
        if (!find_in_list(directory, name, ages[i], deadline, listed) || !strcmp(listed, host))
            continue;
        TEXT_COPY(host, listed);
        count = resolve(host, deadline, addresses, error);
        if (call_any(config, addresses, count, deadline, address, rails, error) == 0)
            return 0;
        cause = errno;
    }
    errno = cause;
    if (count < 0 && cause == ETIMEDOUT && clock_left(deadline) > 0)
        count = resolve(host, deadline, addresses, error);
    else
        return -1;
    return call_any(config, addresses, count, deadline, address, rails, error);
}
