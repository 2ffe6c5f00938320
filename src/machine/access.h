/* One thread's access to memory. Other host threads run other blocks, so each element is one host atomic access. */
#ifndef PTXLAB_MACHINE_ACCESS_H
#define PTXLAB_MACHINE_ACCESS_H

#include "ir/ops.h"
#include "machine/launch.h"

enum machine_purpose { MACHINE_READ, MACHINE_WRITE, MACHINE_UPDATE };

struct machine_access {
    enum ir_space space;
    enum machine_purpose purpose;
    uint32_t size;
    uint32_t alignment;
};

/* A run of addresses that may be touched. */
struct machine_region {
    uint64_t start;
    uint64_t size;
    uint8_t *host;
    enum ir_space space;
};

/* Generic addresses: global and constant memory keep their host addresses, and each other space has a window of 4 GiB
 * where no host has memory. */
static inline uint64_t machine_window(enum ir_space space)
{
    return (0x7000000ULL + space) << 32;
}

static inline bool machine_region_holds(const struct machine_region *region, uint64_t address, uint32_t size)
{
    return address - region->start < region->size && region->size - (address - region->start) >= size;
}

static inline bool machine_region_permits(const struct machine_region *region, struct machine_access access,
                                          uint64_t address)
{
    enum ir_space space = region->space;
    return machine_region_holds(region, address, access.size) && !(address & (access.alignment - 1)) &&
           (access.purpose == MACHINE_READ || space == IR_SPACE_GLOBAL || space == IR_SPACE_SHARED ||
            (space == IR_SPACE_LOCAL && access.purpose == MACHINE_WRITE));
}

/* The global buffer that holds the address, or an empty region. */
struct machine_region machine_find_buffer(struct machine_worker *worker, uint64_t address);

/* Says why the region does not permit the access. */
void machine_explain_access(struct machine_memory *memory, const struct machine_region *region,
                            struct machine_access access, uint64_t address, char *text, size_t capacity);

/* `order` is one of the compiler's __ATOMIC_ constants. */
static inline __attribute__((always_inline)) uint64_t machine_load_in_order(const uint8_t *pointer, unsigned size,
                                                                            int order)
{
    switch (size) {
    case 1: return __atomic_load_n(pointer, order);
    case 2: return __atomic_load_n((const uint16_t *)pointer, order);
    case 4: return __atomic_load_n((const uint32_t *)pointer, order);
    default: return __atomic_load_n((const uint64_t *)pointer, order);
    }
}

static inline __attribute__((always_inline)) void machine_store_in_order(void *pointer, unsigned size, uint64_t value,
                                                                         int order)
{
    switch (size) {
    case 1: __atomic_store_n((uint8_t *)pointer, (uint8_t)value, order); break;
    case 2: __atomic_store_n((uint16_t *)pointer, (uint16_t)value, order); break;
    case 4: __atomic_store_n((uint32_t *)pointer, (uint32_t)value, order); break;
    default: __atomic_store_n((uint64_t *)pointer, value, order); break;
    }
}

static inline uint64_t machine_load(const uint8_t *pointer, unsigned size)
{
    return machine_load_in_order(pointer, size, __ATOMIC_RELAXED);
}

static inline void machine_store(void *pointer, unsigned size, uint64_t value)
{
    machine_store_in_order(pointer, size, value, __ATOMIC_RELAXED);
}

static inline bool machine_replace(void *pointer, unsigned size, uint64_t old, uint64_t value)
{
    switch (size) {
    case 2: return __sync_bool_compare_and_swap((uint16_t *)pointer, (uint16_t)old, (uint16_t)value);
    case 4: return __sync_bool_compare_and_swap((uint32_t *)pointer, (uint32_t)old, (uint32_t)value);
    default: return __sync_bool_compare_and_swap((uint64_t *)pointer, old, value);
    }
}

/* Not every host can access 16 bytes at once, so the accesses of that size that must be indivisible take turns. The ISA
 * makes them so only against one another. */
void machine_begin_wide_access(void);
void machine_end_wide_access(void);

#endif
