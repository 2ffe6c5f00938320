#include "base/name_table.h"

#include <stdlib.h>
#include <string.h>

struct name_slot {
    const char *name; /* NULL in a free slot. */
    uint32_t length;
    uint32_t value;
};

/* The name's slot, or the free one where it would go. The hash is FNV-1a. */
static struct name_slot *slot_for(const struct name_table *table, const char *name, size_t length)
{
    uint32_t hash = 0x811c9dc5;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)name[i]) * 0x01000193;
    for (hash ^= hash >> 15;; hash++) {
        struct name_slot *slot = &table->slots[hash & (table->capacity - 1)];
        if (!slot->name || (slot->length == length && memcmp(slot->name, name, length) == 0))
            return slot;
    }
}

static bool grow(struct name_table *table)
{
    struct name_table larger = {.count = table->count, .capacity = table->capacity ? table->capacity * 2 : 64};
    if (!larger.capacity || !(larger.slots = calloc(larger.capacity, sizeof *larger.slots)))
        return false;
    for (uint32_t i = 0; i < table->capacity; i++)
        if (table->slots[i].name)
            *slot_for(&larger, table->slots[i].name, table->slots[i].length) = table->slots[i];
    free(table->slots);
    *table = larger;
    return true;
}

bool name_table_find(const struct name_table *table, const char *name, size_t length, uint32_t *value)
{
    const struct name_slot *slot = table->count ? slot_for(table, name, length) : NULL;
    if (slot && slot->name && value)
        *value = slot->value;
    return slot && slot->name;
}

bool name_table_set(struct name_table *table, const char *name, size_t length, uint32_t value)
{
    if (table->count >= table->capacity / 2 && !grow(table))
        return false;
    struct name_slot *slot = slot_for(table, name, length);
    table->count += !slot->name;
    *slot = (struct name_slot){name, (uint32_t)length, value};
    return true;
}

void name_table_release(struct name_table *table)
{
    free(table->slots);
    *table = (struct name_table){0};
}
