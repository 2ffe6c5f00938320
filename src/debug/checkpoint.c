/* Between blocks, a launch is no more than its global memory and the list of the blocks that have finished. */
#include "debug/debugger.h"

#include <stdlib.h>

static size_t counts_size(const ptxl_debugger *debugger)
{
    return (debugger->program.line_count + 1) * sizeof *debugger->counts;
}

static bool copy_finished(struct finished_blocks *to, const struct finished_blocks *from)
{
    to->first = from->first;
    to->later.count = 0;
    for (uint32_t i = 0; i < from->later.count; i++)
        if (!ARRAY_PUSH(&to->later, from->later.items[i]))
            return false;
    return true;
}

bool checkpoint_take(ptxl_debugger *debugger, struct checkpoint *checkpoint)
{
    *checkpoint = (struct checkpoint){.time = debugger->stepper->clock,
                                      .stints = debugger->stints.count,
                                      .edits = debugger->edits.count,
                                      .counts = malloc(counts_size(debugger)),
                                      .bytes = counts_size(debugger)};
    if (!checkpoint->counts || !copy_finished(&checkpoint->finished, &debugger->finished))
        return false;
    memcpy(checkpoint->counts, debugger->counts, counts_size(debugger));
    struct machine_buffer buffer = {0};
    while (machine_memory_next(debugger->memory, buffer.address + 1, &buffer)) {
        uint8_t *bytes = ARRAY_RESERVE(&checkpoint->buffers, 1) ? malloc(buffer.size + 1) : NULL;
        if (!bytes)
            return false;
        checkpoint->buffers.items[checkpoint->buffers.count++] =
            (struct saved_buffer){buffer, memcpy(bytes, buffer.host, buffer.size)};
        checkpoint->bytes += buffer.size;
    }
    return true;
}

static bool is_saved(const struct checkpoint *checkpoint, struct machine_buffer buffer)
{
    for (uint32_t i = 0; i < checkpoint->buffers.count; i++)
        if (checkpoint->buffers.items[i].buffer.address == buffer.address)
            return true;
    return false;
}

static bool still_exists(struct machine_memory *memory, struct machine_buffer buffer)
{
    struct machine_buffer found;
    return machine_memory_next(memory, buffer.address, &found) && found.host == buffer.host &&
           found.size == buffer.size;
}

ptxl_status checkpoint_restore(ptxl_debugger *debugger, const struct checkpoint *checkpoint,
                               struct diagnostic *diagnostic)
{
    const struct saved_buffer *first = checkpoint->buffers.items, *end = first + checkpoint->buffers.count;
    for (const struct saved_buffer *saved = first; saved < end; saved++)
        if (!still_exists(debugger->memory, saved->buffer))
            return fail(diagnostic, PTXL_ERROR_DECLINED, "cannot go back, since a buffer has been freed");
    debug_end_blocks(debugger, NULL, true);
    for (struct machine_buffer buffer = {0}; machine_memory_next(debugger->memory, buffer.address + 1, &buffer);)
        if (buffer.kind == MACHINE_BUFFER_HEAP && !is_saved(checkpoint, buffer))
            machine_heap_free(debugger->memory, buffer.address);
    /* A buffer that has not changed may be one that cannot be written. */
    for (const struct saved_buffer *saved = first; saved < end; saved++)
        if (memcmp(saved->buffer.host, saved->bytes, saved->buffer.size) != 0)
            memcpy(saved->buffer.host, saved->bytes, saved->buffer.size);
    memcpy(debugger->counts, checkpoint->counts, counts_size(debugger));
    debugger->stepper->clock = checkpoint->time;
    debugger->fault.status = PTXL_OK;
    debugger->out_of_memory = false;
    return copy_finished(&debugger->finished, &checkpoint->finished) ? PTXL_OK : fail_memory(diagnostic);
}

void checkpoint_release(struct checkpoint *checkpoint)
{
    for (uint32_t i = 0; i < checkpoint->buffers.count; i++)
        free(checkpoint->buffers.items[i].bytes);
    free(checkpoint->buffers.items);
    free(checkpoint->finished.later.items);
    free(checkpoint->counts);
}
