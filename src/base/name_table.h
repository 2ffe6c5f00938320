/* Numbers, found by name. A zeroed struct is empty. Names are borrowed, and need no terminator. */
#ifndef PTXLAB_BASE_NAME_TABLE_H
#define PTXLAB_BASE_NAME_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct name_table {
    struct name_slot *slots;
    uint32_t count;
    uint32_t capacity;
};

/* `value` may be NULL. */
bool name_table_find(const struct name_table *table, const char *name, size_t length, uint32_t *value);
/* Replaces an earlier value. False when memory runs out. */
bool name_table_set(struct name_table *table, const char *name, size_t length, uint32_t value);
void name_table_release(struct name_table *table);

#endif
