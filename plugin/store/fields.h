/* Keeps a struct's plain members in a JSON object, by one table for both directions. */
#ifndef RAILCHECK_STORE_FIELDS_H
#define RAILCHECK_STORE_FIELDS_H

#include <jansson.h>
#include <stddef.h>

enum field_type {
    FIELD_TEXT,
    FIELD_FLAG,
    FIELD_COUNT, /* an integer of any size that is not negative */
    FIELD_TIME,  /* the same, and small enough to add and subtract freely */
    FIELD_GUID,  /* as a string, since JSON's integers are signed */
    FIELD_REAL,
    FIELD_NAME, /* an enum, by `names` */
};

/* A table ends with a NULL key. */
struct field {
    const char *key;
    size_t offset;
    size_t size;
    enum field_type type;
    const char *const *names;
};

#define FIELD(owner, member) #member, offsetof(owner, member), sizeof(((owner *)0)->member)

/* Returns a new object. Members that are zero are left out. */
json_t *fields_encode(const struct field *fields, const void *owner);

/* Sets the members that the object has. Fails with EBADMSG if one is of the wrong type or size. */
int fields_decode(const struct field *fields, void *owner, const json_t *object);

#endif
