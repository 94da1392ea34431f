#include "store/fields.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"

#define TIME_MAX (INT64_C(1) << 52)

static uint64_t load_integer(const void *member, size_t size)
{
    switch (size) {
    case 1:
        return *(const uint8_t *)member;
    case 2:
        return *(const uint16_t *)member;
    case 4:
        return *(const uint32_t *)member;
    default:
        return *(const uint64_t *)member;
    }
}

/* Returns whether it fitted. */
static bool store_integer(void *member, size_t size, uint64_t value)
{
    switch (size) {
    case 1:
        return (*(uint8_t *)member = (uint8_t)value) == value;
    case 2:
        return (*(uint16_t *)member = (uint16_t)value) == value;
    case 4:
        return (*(uint32_t *)member = (uint32_t)value) == value;
    default:
        *(uint64_t *)member = value;
        return true;
    }
}

static json_t *encode(const struct field *field, const void *member)
{
    if (field->type == FIELD_TEXT)
        return *(const char *)member ? json_text_or_null(member) : NULL;
    if (field->type == FIELD_REAL)
        return *(const double *)member > 0 ? json_real(*(const double *)member) : NULL;
    uint64_t value = load_integer(member, field->size);
    if (value == 0)
        return NULL;
    if (field->type == FIELD_FLAG)
        return json_true();
    if (field->type == FIELD_GUID)
        return json_sprintf("0x%016" PRIx64, value);
    return field->type == FIELD_NAME ? json_string(field->names[value])
                                     : json_integer((json_int_t)value);
}

json_t *fields_encode(const struct field *fields, const void *owner)
{
    json_t *object = json_object();
    for (const struct field *field = fields; field->key; field++) {
        json_t *value = encode(field, (const char *)owner + field->offset);
        if (value)
            json_object_set_new_nocheck(object, field->key, value);
    }
    return object;
}

static bool decode(const struct field *field, void *member, const json_t *value)
{
    const char *text = json_string_value(value);
    json_int_t number = json_is_integer(value) ? json_integer_value(value) : -1;
    switch (field->type) {
    case FIELD_TEXT:
        return text && text_copy(member, field->size, text) && text_clean(member);
    case FIELD_FLAG:
        *(bool *)member = json_is_true(value);
        return json_is_boolean(value);
    case FIELD_GUID:
        return text && store_integer(member, field->size, strtoull(text, NULL, 16));
    case FIELD_REAL:
        *(double *)member = json_number_value(value);
        return *(double *)member > 0 && *(double *)member < 1e6;
    case FIELD_NAME:
        number = text ? text_index(field->names, text) : -1;
        break;
    default:
        break;
    }
    return number >= 0 && (field->type != FIELD_TIME || number < TIME_MAX) &&
           store_integer(member, field->size, (uint64_t)number);
}

int fields_decode(const struct field *fields, void *owner, const json_t *object)
{
    size_t left = json_object_size(object);
    bool sound = json_is_object(object);
    for (const struct field *field = fields; sound && left > 0 && field->key; field++) {
        const json_t *value = json_object_get(object, field->key);
        left -= value != NULL;
        sound = !value || decode(field, (char *)owner + field->offset, value);
    }
    errno = EBADMSG;
    return sound ? 0 : -1;
}
