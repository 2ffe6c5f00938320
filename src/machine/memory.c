#include "machine/memory.h"

#include "base/array.h"
#include "base/numbers.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The gap on each side of an allocation belongs to no buffer, so a small overrun never lands in a neighbour. */
enum { ALIGNMENT = 256, GAP = 256, HEAP_BYTES = 8 << 20, HEAP_GRANULE = 64 };

struct entry {
    struct machine_buffer buffer;
    void *allocation; /* NULL if registered. */
};

struct machine_memory {
    pthread_mutex_t lock;
    ARRAY(struct entry) entries; /* By address. */
    uint64_t heap_used;
    _Atomic uint64_t generation;
};

struct machine_memory *machine_memory_create(void)
{
    struct machine_memory *memory = calloc(1, sizeof *memory);
    if (memory && pthread_mutex_init(&memory->lock, NULL) != 0) {
        free(memory);
        return NULL;
    }
    return memory;
}

void machine_memory_destroy(struct machine_memory *memory)
{
    if (!memory)
        return;
    for (uint32_t i = 0; i < memory->entries.count; i++)
        free(memory->entries.items[i].allocation);
    free(memory->entries.items);
    pthread_mutex_destroy(&memory->lock);
    free(memory);
}

/* How many buffers begin at or below the address. */
static uint32_t count_up_to(const struct machine_memory *memory, uint64_t address)
{
    uint32_t low = 0, high = memory->entries.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (memory->entries.items[middle].buffer.address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint64_t heap_cost(struct machine_buffer buffer)
{
    return buffer.kind == MACHINE_BUFFER_HEAP ? align_up(MAX(buffer.size, 1), HEAP_GRANULE) : 0;
}

static ptxl_status insert_locked(struct machine_memory *memory, struct entry entry)
{
    if (memory->heap_used + heap_cost(entry.buffer) > HEAP_BYTES || !ARRAY_RESERVE(&memory->entries, 1))
        return PTXL_ERROR_MEMORY;
    struct entry *entries = memory->entries.items;
    uint64_t address = entry.buffer.address;
    uint32_t place = count_up_to(memory, address);
    if (place > 0 && address - entries[place - 1].buffer.address < MAX(entries[place - 1].buffer.size, 1))
        return PTXL_ERROR_ARGUMENT;
    if (place < memory->entries.count && entries[place].buffer.address - address < entry.buffer.size)
        return PTXL_ERROR_ARGUMENT;
    memmove(entries + place + 1, entries + place, (memory->entries.count++ - place) * sizeof *entries);
    entries[place] = entry;
    memory->heap_used += heap_cost(entry.buffer);
    return PTXL_OK;
}

static ptxl_status insert(struct machine_memory *memory, struct entry entry)
{
    pthread_mutex_lock(&memory->lock);
    ptxl_status status = insert_locked(memory, entry);
    pthread_mutex_unlock(&memory->lock);
    return status;
}

static uint64_t allocate(struct machine_memory *memory, uint64_t size, enum machine_buffer_kind kind)
{
    const size_t extra = 2 * GAP + ALIGNMENT;
    void *allocation = size <= PTRDIFF_MAX - extra ? calloc(1, size + extra) : NULL;
    if (!allocation)
        return 0;
    uint64_t address = align_up((uintptr_t)allocation + GAP, ALIGNMENT);
    if (insert(memory, (struct entry){{address, size, kind, machine_host_pointer(address)}, allocation}) == PTXL_OK)
        return address;
    free(allocation);
    return 0;
}

static bool release(struct machine_memory *memory, uint64_t address, bool from_heap)
{
    pthread_mutex_lock(&memory->lock);
    uint32_t after = count_up_to(memory, address);
    struct entry *entry = after ? &memory->entries.items[after - 1] : NULL;
    bool found = entry && entry->buffer.address == address && (entry->buffer.kind == MACHINE_BUFFER_HEAP) == from_heap;
    if (found) {
        memory->generation++;
        memory->heap_used -= heap_cost(entry->buffer);
        free(entry->allocation);
        memmove(entry, entry + 1, (memory->entries.count-- - after) * sizeof *entry);
    }
    pthread_mutex_unlock(&memory->lock);
    return found;
}

ptxl_status machine_memory_allocate(struct machine_memory *memory, size_t size, uint64_t *address,
                                    struct diagnostic *diagnostic)
{
    *address = allocate(memory, size, MACHINE_BUFFER_ALLOCATED);
    return *address ? PTXL_OK : fail(diagnostic, PTXL_ERROR_MEMORY, "out of memory for a buffer of %zu bytes", size);
}

ptxl_status machine_memory_register(struct machine_memory *memory, void *host, size_t size, uint64_t *address,
                                    struct diagnostic *diagnostic)
{
    if (!host || size > UINTPTR_MAX - (uintptr_t)host)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "cannot register %zu bytes at %p", size, host);
    ptxl_status status = insert(memory, (struct entry){{(uintptr_t)host, size, MACHINE_BUFFER_REGISTERED, host}, NULL});
    if (status == PTXL_ERROR_ARGUMENT)
        return fail(diagnostic, status, "the %zu bytes at %p overlap memory that is already registered", size, host);
    if (status != PTXL_OK)
        return fail_memory(diagnostic);
    *address = (uintptr_t)host;
    return PTXL_OK;
}

ptxl_status machine_memory_mirror(struct machine_memory *memory, uint64_t address, size_t size,
                                  struct diagnostic *diagnostic)
{
    uint8_t *host = calloc(1, size + 1);
    if (host && insert(memory, (struct entry){{address, size, MACHINE_BUFFER_ALLOCATED, host}, host}) == PTXL_OK)
        return PTXL_OK;
    free(host);
    return fail(diagnostic, PTXL_ERROR_MEMORY, "cannot mirror the %zu bytes at 0x%" PRIx64, size, address);
}

bool machine_memory_free(struct machine_memory *memory, uint64_t address)
{
    return release(memory, address, false);
}

uint64_t machine_heap_allocate(struct machine_memory *memory, uint64_t size)
{
    return size <= HEAP_BYTES ? allocate(memory, size, MACHINE_BUFFER_HEAP) : 0;
}

bool machine_heap_free(struct machine_memory *memory, uint64_t address)
{
    return release(memory, address, true);
}

bool machine_memory_find(struct machine_memory *memory, uint64_t address, uint64_t size, struct machine_buffer *buffer)
{
    pthread_mutex_lock(&memory->lock);
    uint32_t after = count_up_to(memory, address);
    if (after)
        *buffer = memory->entries.items[after - 1].buffer;
    pthread_mutex_unlock(&memory->lock);
    return after && size <= buffer->size && address - buffer->address <= buffer->size - size;
}

bool machine_memory_next(struct machine_memory *memory, uint64_t address, struct machine_buffer *buffer)
{
    pthread_mutex_lock(&memory->lock);
    uint32_t index = address ? count_up_to(memory, address - 1) : 0;
    bool found = index < memory->entries.count;
    if (found)
        *buffer = memory->entries.items[index].buffer;
    pthread_mutex_unlock(&memory->lock);
    return found;
}

uint64_t machine_memory_generation(const struct machine_memory *memory)
{
    return memory->generation;
}

static uint64_t distance_to(struct machine_buffer buffer, uint64_t address)
{
    if (address < buffer.address)
        return buffer.address - address;
    return address - MIN(address, buffer.address + buffer.size);
}

void machine_describe_offset(int64_t offset, uint64_t size, const char *name, char *text, size_t capacity)
{
    uint64_t distance = (uint64_t)offset;
    const char *relation = "into";
    if (offset < 0) {
        distance = -distance;
        relation = "before";
    } else if (distance >= size) {
        distance -= size;
        relation = "past the end of";
    }
    if (distance == 0)
        snprintf(text, capacity, "%s %s", size && !offset ? "at the start of" : "just past the end of", name);
    else
        snprintf(text, capacity, "%" PRIu64 " byte%s %s %s", distance, distance == 1 ? "" : "s", relation, name);
}

void machine_memory_describe(struct machine_memory *memory, uint64_t address, char *text, size_t capacity)
{
    struct machine_buffer nearest = {0};
    pthread_mutex_lock(&memory->lock);
    uint32_t after = count_up_to(memory, address);
    for (uint32_t i = after ? after - 1 : 0; i <= after && i < memory->entries.count; i++) {
        struct machine_buffer buffer = memory->entries.items[i].buffer;
        if (!nearest.address || distance_to(buffer, address) < distance_to(nearest, address))
            nearest = buffer;
    }
    pthread_mutex_unlock(&memory->lock);

    if (address < 4096) {
        snprintf(text, capacity, "%s a null pointer", address ? "just past" : "which is");
    } else if (!nearest.address || distance_to(nearest, address) > UINT32_MAX) {
        snprintf(text, capacity, "far from every buffer");
    } else {
        char name[64];
        snprintf(name, sizeof name, "the %" PRIu64 "-byte buffer at 0x%" PRIx64, nearest.size, nearest.address);
        machine_describe_offset((int64_t)(address - nearest.address), nearest.size, name, text, capacity);
    }
}

static uint8_t *find_copy(struct machine_memory *memory, const char *verb, uint64_t address, size_t size,
                          struct diagnostic *diagnostic)
{
    struct machine_buffer buffer;
    if (machine_memory_find(memory, address, size, &buffer))
        return buffer.host + (address - buffer.address);
    char place[160];
    machine_memory_describe(memory, address, place, sizeof place);
    fail(diagnostic, PTXL_ERROR_ARGUMENT, "cannot %s %zu bytes at 0x%" PRIx64 ", %s", verb, size, address, place);
    return NULL;
}

ptxl_status machine_memory_write(struct machine_memory *memory, uint64_t address, const void *source, size_t size,
                                 struct diagnostic *diagnostic)
{
    uint8_t *host = size ? find_copy(memory, "write", address, size, diagnostic) : NULL;
    if (host)
        memmove(host, source, size);
    return host || !size ? PTXL_OK : PTXL_ERROR_ARGUMENT;
}

ptxl_status machine_memory_read(struct machine_memory *memory, void *destination, uint64_t address, size_t size,
                                struct diagnostic *diagnostic)
{
    const uint8_t *host = size ? find_copy(memory, "read", address, size, diagnostic) : NULL;
    if (host)
        memmove(destination, host, size);
    return host || !size ? PTXL_OK : PTXL_ERROR_ARGUMENT;
}
