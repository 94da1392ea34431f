/* The nodes that this one has reached, and the rails that have ever carried a probe. */
#ifndef RAILCHECK_STORE_ACQUAINTANCES_H
#define RAILCHECK_STORE_ACQUAINTANCES_H

#include "probe/rail.h"
#include "store/store.h"

#define ACQUAINTANCES_MAX 8

/* Fingerprints, of which the oldest makes way. */
struct marks {
    size_t count;
    uint32_t items[RAILS_MAX];
};

struct acquaintances {
    bool changed;
    msec renewed; /* when a newcomer last took the place of another, by the wall clock */
    struct marks carried;
    size_t count;
    struct acquaintance {
        char name[HOST_SIZE];
        struct marks links;     /* pairs of our rail and its rail */
    } items[ACQUAINTANCES_MAX]; /* the newest first */
};

/* A file that is missing or damaged is an empty memory. */
void acquaintances_load(const struct store *store, struct acquaintances *known);
/* Writes nothing unless something has changed. */
int acquaintances_save(const struct store *store, const struct acquaintances *known,
                       struct error *error);

bool acquaintances_carried(const struct acquaintances *known, const struct rail *rail);
bool acquaintances_reached(const struct acquaintances *known, const char *name,
                           const struct rail *near, const struct rail *far);

void acquaintances_note_carried(struct acquaintances *known, const struct rail *rail);
/* A full list takes one newcomer an hour, so that most jobs write nothing. */
void acquaintances_note_reached(struct acquaintances *known, const char *name,
                                const struct rail *near, const struct rail *far, msec wall);

#endif
