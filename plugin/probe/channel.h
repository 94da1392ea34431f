/*
 * A TCP connection between two railchecks. Each end has a reserved port, which only root can bind,
 * so no user can pose as either.
 */
#ifndef RAILCHECK_PROBE_CHANNEL_H
#define RAILCHECK_PROBE_CHANNEL_H

#include "base/config.h"
#include "probe/wire.h"

#define RESERVED_PORTS 1024

struct channel {
    int fd;
    struct watch watch; /* its deadline ends every wait */
};

/* Fails if ports prove nothing on this node, and MUNGE does not make up for it. */
int channel_check_ports(const struct config *config, struct error *error);

/* Connects to a responder, and with `auth = munge` checks it. Leaves errno, as ECONNREFUSED. */
int channel_dial(struct channel *channel, const struct config *config, const struct ip *address,
                 msec deadline, struct error *error);

/* The responder's half of that check. */
int channel_admit(struct channel *channel, const struct config *config, struct error *error);

int channel_send(struct channel *channel, const struct message *message, struct error *error);

/* A refusal is an error, with its text. */
int channel_receive(struct channel *channel, struct message *message, struct error *error);
int channel_expect(struct channel *channel, enum message_type type, struct message *message,
                   struct error *error);

/* Sends a refusal, if it can be sent at once. */
void channel_refuse(struct channel *channel, const char *why);

void channel_close(struct channel *channel);

#endif
