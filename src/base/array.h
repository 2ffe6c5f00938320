/* Growable arrays. A zeroed one is empty; free(array.items) releases it. */
#ifndef PTXLAB_BASE_ARRAY_H
#define PTXLAB_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY(type)        \
    struct {               \
        type *items;       \
        uint32_t count;    \
        uint32_t capacity; \
    }

size_t array_next_capacity(uint32_t capacity, size_t needed);
/* `items` points at the array's pointer. On failure the array is unchanged. */
bool array_grow(void *items, uint32_t *capacity, size_t needed, size_t item_size);

/* Both give false when memory runs out. `array` is a pointer, and is evaluated more than once. */
#define ARRAY_RESERVE(array, extra)                           \
    ((size_t)(array)->count + (extra) <= (array)->capacity || \
     array_grow(&(array)->items, &(array)->capacity, (size_t)(array)->count + (extra), sizeof *(array)->items))
#define ARRAY_PUSH(array, ...) (ARRAY_RESERVE(array, 1) && ((array)->items[(array)->count++] = (__VA_ARGS__), true))

/* `item` points at each in turn. An empty array's pointer may be NULL, to which C lets nothing be added, not even 0. */
#define FOR_EACH_ITEM(item, array)                                                                                 \
    for (const __typeof__(*(array)->items) *item = (array)->items; item && item < (array)->items + (array)->count; \
         item++)

#endif
