#include "machine/access.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const space_names[] = {
    [IR_SPACE_GLOBAL] = "global",  [IR_SPACE_SHARED] = "shared",   [IR_SPACE_LOCAL] = "local",
    [IR_SPACE_CONST] = "constant", [IR_SPACE_PARAM] = "parameter",
};

struct machine_region machine_find_buffer(struct machine_worker *worker, uint64_t address)
{
    struct machine_buffer *buffer = worker->known_buffers, *end = buffer + MACHINE_KNOWN_BUFFERS;
    while (buffer < end && address - buffer->address >= buffer->size)
        buffer++;
    if (buffer == end) {
        buffer = &worker->known_buffers[worker->oldest_buffer++ % MACHINE_KNOWN_BUFFERS];
        if (!machine_memory_find(worker->launch->device->memory, address, 1, buffer))
            *buffer = (struct machine_buffer){0};
    }
    return (struct machine_region){buffer->address, buffer->size, buffer->host, IR_SPACE_GLOBAL};
}

static void describe(struct machine_memory *memory, const struct machine_region *region, uint64_t address, char *text,
                     size_t capacity)
{
    static const char *const owners[] = {
        [IR_SPACE_SHARED] = "the block's",
        [IR_SPACE_LOCAL] = "the thread's",
        [IR_SPACE_CONST] = "the module's",
        [IR_SPACE_PARAM] = "the kernel's",
    };
    if (region->space == IR_SPACE_GLOBAL) {
        machine_memory_describe(memory, address, text, capacity);
        return;
    }
    if (region->space == IR_SPACE_SHARED && !region->size) {
        snprintf(text, capacity, "but the launch asked for no dynamic shared memory (--shared BYTES)");
        return;
    }
    char name[64];
    snprintf(name, sizeof name, "%s %" PRIu64 " bytes of %s memory", owners[region->space], region->size,
             space_names[region->space]);
    machine_describe_offset((int32_t)(address - region->start), region->size, name, text, capacity);
}

void machine_explain_access(struct machine_memory *memory, const struct machine_region *region,
                            struct machine_access access, uint64_t address, char *text, size_t capacity)
{
    static const char *const verbs[] = {
        [MACHINE_READ] = "read", [MACHINE_WRITE] = "write", [MACHINE_UPDATE] = "atomic update"};
    const char *problem = "forbidden";
    if (!machine_region_holds(region, address, access.size))
        problem = "out-of-bounds";
    else if (address % access.alignment)
        problem = "misaligned";
    char place[160];
    describe(memory, region, address, place, sizeof place);
    snprintf(text, capacity, "%s %s of %u byte%s at %s address 0x%" PRIx64 ", %s", problem, verbs[access.purpose],
             access.size, access.size == 1 ? "" : "s", space_names[region->space], address, place);
}

static pthread_mutex_t wide_access_lock = PTHREAD_MUTEX_INITIALIZER;

void machine_begin_wide_access(void)
{
    pthread_mutex_lock(&wide_access_lock);
}

void machine_end_wide_access(void)
{
    pthread_mutex_unlock(&wide_access_lock);
}
