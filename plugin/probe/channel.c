#include "probe/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <munge.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define LOWEST_SOURCE_PORT 665 /* as NFS has it: some BMCs swallow 623 and 664 */
#define SOURCE_PORTS (RESERVED_PORTS - LOWEST_SOURCE_PORT)
#define CONNECT_PATIENCE ((msec)1500) /* room for one lost SYN */

int channel_check_ports(const struct config *config, struct error *error)
{
    char text[32];
    uint64_t start = RESERVED_PORTS;
    if (file_read_value(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", text,
                        sizeof(text)) > 0)
        parse_count(text, &start);
    if (start >= RESERVED_PORTS || config->auth == AUTH_MUNGE)
        return 0;
    return error_set(error,
                     "net.ipv4.ip_unprivileged_port_start is %d, so any user could pose as "
                     "railcheck; set it to 1024, or set auth = munge",
                     (int)start);
}

static int await(int fd, short event, msec deadline)
{
    struct pollfd waiter = {.fd = fd, .events = event};
    while (poll(&waiter, 1, clock_left(deadline)) <= 0)
        if (clock_left(deadline) == 0) {
            errno = ETIMEDOUT;
            return -1;
        }
    return 0;
}

static int connect_from(int fd, uint16_t source, const union socket_address *far, socklen_t length,
                        msec deadline)
{
    /* The reset at close leaves no TIME_WAIT, in which the few reserved ports would run out. */
    const struct linger reset = {.l_onoff = 1};
    const int yes = 1;
    union socket_address near = {.v6 = {.sin6_family = far->any.sa_family}};
    near.v4.sin_port = htons(source);
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)) < 0 ||
        bind(fd, &near.any, length) < 0 ||
        (connect(fd, &far->any, length) < 0 && errno != EINPROGRESS) ||
        await(fd, POLLOUT, deadline) < 0)
        return -1;
    int failure;
    length = sizeof(failure);
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &length) < 0)
        return -1;
    errno = failure;
    return failure ? -1 : 0;
}

static int connect_reserved(const struct ip *address, uint16_t port, msec deadline)
{
    union socket_address far;
    socklen_t length = ip_to_socket(address, port, &far);
    uint64_t first = scramble();
    for (uint64_t i = 0; i < SOURCE_PORTS; i++) {
        uint16_t source = LOWEST_SOURCE_PORT + (first % SOURCE_PORTS + i) % SOURCE_PORTS;
        if (source == port)
            continue;
        int fd = socket(far.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (fd < 0 || connect_from(fd, source, &far, length, deadline) == 0)
            return fd;
        file_close(fd);
        if (errno != EADDRINUSE && errno != EADDRNOTAVAIL)
            break;
    }
    return -1;
}

/* What a credential vouches for: one end of one connection. */
struct oath {
    uint8_t by_responder;
    uint8_t caller_nonce[NONCE_SIZE];
    uint8_t responder_nonce[NONCE_SIZE];
};

static munge_ctx_t open_munge(const struct config *config)
{
    munge_ctx_t context = munge_ctx_create();
    if (context && *config->munge_socket &&
        munge_ctx_set(context, MUNGE_OPT_SOCKET, config->munge_socket) != EMUNGE_SUCCESS) {
        munge_ctx_destroy(context);
        return NULL;
    }
    return context;
}

static int swear(const struct config *config, const struct oath *oath, struct message *message,
                 struct error *error)
{
    char *credential = NULL;
    munge_ctx_t context = open_munge(config);
    munge_err_t failure =
        context ? munge_encode(&credential, context, oath, sizeof(*oath)) : EMUNGE_NO_MEMORY;
    if (!failure)
        TEXT_COPY(message->text, credential);
    free(credential);
    munge_ctx_destroy(context);
    return failure ? error_set(error, "MUNGE: %s", munge_strerror(failure)) : 0;
}

static bool is_responder_user(const struct config *config, uid_t uid)
{
    char buffer[4096];
    struct passwd entry, *found = NULL;
    getpwnam_r(config->user, &entry, buffer, sizeof(buffer), &found);
    return found && found->pw_uid == uid;
}

static int verify(const struct config *config, const struct oath *oath, const char *credential,
                  struct error *error)
{
    void *sworn = NULL;
    int length = 0;
    uid_t uid = 0;
    munge_ctx_t context = open_munge(config);
    munge_err_t failure =
        context ? munge_decode(credential, context, &sworn, &length, &uid, NULL) : EMUNGE_NO_MEMORY;
    bool same = !failure && length == sizeof(*oath) && memcmp(sworn, oath, sizeof(*oath)) == 0;
    free(sworn);
    munge_ctx_destroy(context);
    if (failure)
        return error_set(error, "MUNGE: %s", munge_strerror(failure));
    if (!same)
        return error_set(error, "the MUNGE credential is for another connection");
    if (uid != 0 && !is_responder_user(config, uid))
        return error_set(error, "the MUNGE credential is of uid %u", (unsigned)uid);
    return 0;
}

static int make_nonce(uint8_t nonce[NONCE_SIZE], struct message *message, struct error *error)
{
    if (getrandom(nonce, NONCE_SIZE, GRND_NONBLOCK) != NONCE_SIZE)
        return error_set(error, "getrandom: %m");
    memcpy(message->nonce, nonce, NONCE_SIZE);
    return 0;
}

static int introduce(struct channel *channel, const struct config *config, struct error *error)
{
    struct message message = {.type = MESSAGE_AUTH};
    struct oath oath = {.by_responder = true};
    if (make_nonce(oath.caller_nonce, &message, error) < 0 ||
        channel_send(channel, &message, error) < 0 ||
        channel_expect(channel, MESSAGE_AUTH, &message, error) < 0)
        return -1;
    memcpy(oath.responder_nonce, message.nonce, NONCE_SIZE);
    if (verify(config, &oath, message.text, error) < 0)
        return -1;
    oath.by_responder = false;
    return swear(config, &oath, &message, error) < 0 ? -1 : channel_send(channel, &message, error);
}

int channel_admit(struct channel *channel, const struct config *config, struct error *error)
{
    if (config->auth != AUTH_MUNGE)
        return 0;
    struct message message = {0};
    struct oath oath = {.by_responder = true};
    if (channel_receive(channel, &message, error) < 0)
        return -1;
    if (message.type != MESSAGE_AUTH)
        return error_set(error, "the responder needs auth = munge");
    memcpy(oath.caller_nonce, message.nonce, NONCE_SIZE);
    if (make_nonce(oath.responder_nonce, &message, error) < 0 ||
        swear(config, &oath, &message, error) < 0 || channel_send(channel, &message, error) < 0 ||
        channel_expect(channel, MESSAGE_AUTH, &message, error) < 0)
        return -1;
    oath.by_responder = false;
    return verify(config, &oath, message.text, error);
}

int channel_dial(struct channel *channel, const struct config *config, const struct ip *address,
                 msec deadline, struct error *error)
{
    const int yes = 1;
    msec patience = clock_now() + CONNECT_PATIENCE;
    channel->watch.deadline = deadline;
    channel->fd = connect_reserved(address, (uint16_t)config->port, MIN(deadline, patience));
    if (channel->fd < 0 && errno == EACCES)
        return error_set(error, "only root can call a responder");
    if (channel->fd < 0)
        return error_set(error, "no responder at %s port %d: %m", ip_format(address).text,
                         (int)config->port);
    setsockopt(channel->fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes));
    if (config->auth != AUTH_MUNGE || introduce(channel, config, error) == 0)
        return 0;
    channel_close(channel);
    errno = EPROTO;
    return -1;
}

int channel_send(struct channel *channel, const struct message *message, struct error *error)
{
    size_t size, done = 0;
    uint8_t *frame = wire_encode(message, &size);
    while (frame && done < size) {
        ssize_t sent = send(channel->fd, frame + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && (errno != EAGAIN || await(channel->fd, POLLOUT, channel->watch.deadline)))
            break;
        done += (size_t)MAX(sent, 0);
    }
    int status = done == size ? 0 : error_set(error, "the connection broke: %m");
    free(frame);
    return status;
}

static int receive_bytes(struct channel *channel, uint8_t *bytes, size_t size, struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = recv(channel->fd, bytes + done, size - done, 0);
        if (got == 0)
            return error_set(error, "the other end hung up");
        if (got < 0 && errno != EAGAIN)
            return error_set(error, "the connection broke: %m");
        if (got < 0 && !watch_wait(&channel->watch, channel->fd, channel->watch.deadline))
            return error_set(error, "no answer in time");
        done += (size_t)MAX(got, 0);
    }
    return 0;
}

int channel_receive(struct channel *channel, struct message *message, struct error *error)
{
    uint8_t header[WIRE_HEADER_SIZE];
    if (receive_bytes(channel, header, sizeof(header), error) < 0)
        return -1;
    long length = wire_decode_header(header, message, error);
    if (length < 0)
        return -1;
    uint8_t *body = malloc((size_t)length + 1);
    int status =
        body ? receive_bytes(channel, body, (size_t)length, error) : error_set(error, "%m");
    if (status == 0)
        status = wire_decode_body(body, (size_t)length, message, error);
    free(body);
    if (status == 0 && message->type == MESSAGE_REFUSED)
        return error_set(error, "refused: %s", message->text);
    return status;
}

int channel_expect(struct channel *channel, enum message_type type, struct message *message,
                   struct error *error)
{
    if (channel_receive(channel, message, error) < 0)
        return -1;
    return message->type == type ? 0 : error_set(error, "a message came out of turn");
}

void channel_refuse(struct channel *channel, const char *why)
{
    struct message message = {.type = MESSAGE_REFUSED};
    TEXT_COPY(message.text, why);
    channel->watch.deadline = 0;
    channel_send(channel, &message, NULL);
}

void channel_close(struct channel *channel)
{
    file_close(channel->fd);
    channel->fd = -1;
}
