/*
 * The responder's protocol. A frame is "RCK", the version, the type, and the body's length in 3
 * bytes. Numbers are big-endian, and a text is its length in 2 bytes and its characters. A
 * connection carries one request:
 *
 *   my rails         ASK_RAILS > RAILS            and their errors: ASK_COUNTERS > COUNTERS
 *   connect to this  OPEN > ENDPOINT, ENDPOINT > READY, and after a failure ASK_EXCUSE > EXCUSE
 *   probe that node  RELAY > perhaps OVERDUE, then OUTCOME
 *
 * With `auth = munge`, three AUTH messages come first. REFUSED may take the place of any answer.
 */
#ifndef RAILCHECK_PROBE_WIRE_H
#define RAILCHECK_PROBE_WIRE_H

#include "probe/queue.h"

#define WIRE_VERSION 1
#define WIRE_HEADER_SIZE 8
#define WIRE_BODY_MAX 32768
#define NONCE_SIZE 16

enum message_type {
    MESSAGE_REFUSED,
    MESSAGE_AUTH,
    MESSAGE_ASK_RAILS,
    MESSAGE_RAILS,
    MESSAGE_ASK_COUNTERS,
    MESSAGE_COUNTERS,
    MESSAGE_OPEN,
    MESSAGE_ENDPOINT,
    MESSAGE_READY,
    MESSAGE_ASK_EXCUSE,
    MESSAGE_EXCUSE,
    MESSAGE_RELAY,
    MESSAGE_OVERDUE,
    MESSAGE_OUTCOME,
    MESSAGE_TYPES
};

/* One climb of the ladder, from the near end of a route. */
struct attempt {
    struct ip responder; /* of the far end, on the management network */
    struct route route;
    bool patient;    /* wait longer, to confirm a failure */
    uint32_t load;   /* ms for which to keep the link loaded */
    uint32_t budget; /* ms for all of it */
};

/* Each type uses the fields named beside it. A receiver sets the pointers that it expects. */
struct message {
    enum message_type type;
    char text[512];            /* REFUSED, AUTH, EXCUSE; ASK_COUNTERS: the port's id */
    uint8_t nonce[NONCE_SIZE]; /* AUTH */
    struct rails *rails;       /* RAILS */
    struct port_facts *port;   /* COUNTERS: its rates and counters */
    struct attempt attempt;    /* OPEN, RELAY */
    struct endpoint endpoint;  /* ENDPOINT */
    struct target target;      /* READY */
    struct outcome outcome;    /* READY, OUTCOME */
    bool port_changed;         /* EXCUSE: it is no longer as the route has it */
    uint32_t stalled;          /* EXCUSE: ms */
};

/* Returns the frame, which the caller frees, or NULL. */
uint8_t *wire_encode(const struct message *message, size_t *size);

/* Sets the message's type, and returns the length of the body that follows, or -1. */
long wire_decode_header(const uint8_t header[WIRE_HEADER_SIZE], struct message *message,
                        struct error *error);

/* Checks every count and choice, and makes every text printable. */
int wire_decode_body(const uint8_t *body, size_t length, struct message *message,
                     struct error *error);

#endif
