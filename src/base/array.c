#include "base/array.h"

#include "base/large.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

size_t array_next_capacity(uint32_t capacity, size_t needed)
{
    size_t doubled = MAX((size_t)capacity * 2, 8);
    return MAX(needed, MIN(doubled, UINT32_MAX));
}

bool array_grow(void *items, uint32_t *capacity, size_t needed, size_t item_size)
{
    if (needed > UINT32_MAX)
        return false;
    size_t grown = array_next_capacity(*capacity, needed);
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = memory ? realloc(memory, grown * item_size) : allocate_large(grown * item_size);
    if (!memory)
        return false;
    memcpy(items, &memory, sizeof memory);
    *capacity = (uint32_t)grown;
    return true;
}
