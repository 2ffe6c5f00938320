#include "quick/compiler.h"

#include <stdio.h>
#include <string.h>

void quick_decline(struct compiler *compiler, const char *format, ...)
{
    if (compiler->status)
        return;
    char what[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    compiler->status = compiler->reads_inline_sass
                           ? fail_at(compiler->diagnostic, PTXL_ERROR_INPUT, compiler->line, 0, "%s", what)
                           : fail_at(compiler->diagnostic, PTXL_ERROR_DECLINED, compiler->line, 0,
                                     "the quick engine cannot run %s", what);
}

void quick_out_of_memory(struct compiler *compiler)
{
    if (!compiler->status)
        compiler->status = fail_memory(compiler->diagnostic);
}

void *quick_new(struct compiler *compiler, size_t count, size_t size)
{
    void *memory = arena_allocate(&compiler->arena, count, size);
    quick_had_memory(compiler, memory);
    return memory;
}

uint32_t quick_label_of(struct compiler *compiler, struct callee *callee)
{
    return callee->label ? callee->label : (callee->label = sass_stream_label(compiler->stream));
}

uint32_t quick_extend_table(struct compiler *compiler, uint32_t count)
{
    uint32_t first = compiler->table.count;
    if (count > CUBIN_BANK_BYTES / 4 - first) {
        quick_decline(compiler, "a kernel whose jump tables need more than %d KiB", CUBIN_BANK_BYTES >> 10);
    } else if (count && quick_had_memory(compiler, ARRAY_RESERVE(&compiler->table, count))) {
        memset(compiler->table.items + first, 0, count * sizeof *compiler->table.items);
        compiler->table.count += count;
    }
    return first;
}

unsigned quick_find_routine(struct compiler *compiler, const char *name, size_t length)
{
    for (unsigned i = 0; i < compiler->routine_count; i++)
        if (strncmp(compiler->routines[i].name, name, length) == 0 && !compiler->routines[i].name[length])
            return i;
    const char *copy = arena_copy(&compiler->arena, name, length);
    if (compiler->routine_count == MAX_ROUTINES)
        quick_decline(compiler, "a kernel that needs more than %d routines", MAX_ROUTINES);
    if (!quick_had_memory(compiler, copy) || compiler->status)
        return 0;
    compiler->routines[compiler->routine_count].name = copy;
    return compiler->routine_count++;
}

void quick_mark(struct compiler *compiler, uint8_t attribute, const uint32_t *values, uint32_t count)
{
    /* A list has to fit in 64 KiB. Only tools read these two, so they may be cut short. */
    enum { MOST_FOR_TOOLS = 8000, MOST_SYSTEM_CALLS = UINT16_MAX / 4 };
    if ((attribute == CUBIN_EXITS || attribute == CUBIN_ANNOTATIONS) && compiler->output->marks.count >= MOST_FOR_TOOLS)
        return;
    if (attribute == CUBIN_SYSTEM_CALLS && compiler->system_calls++ == MOST_SYSTEM_CALLS)
        quick_decline(compiler, "a kernel that calls printf and the like in more than %d places", MOST_SYSTEM_CALLS);
    struct cubin_mark mark = {(sass_stream_count(compiler->stream) - 1) * SASS_WORD_SIZE,
                              cubin_find_mark_kind(attribute), count, values};
    quick_had_memory(compiler, ARRAY_PUSH(&compiler->output->marks, mark));
}

void quick_link(struct compiler *compiler, enum cubin_link_kind kind, const char *target)
{
    struct cubin_function *output = compiler->output;
    for (uint32_t i = 0; i < output->links.count; i++)
        if (output->links.items[i].kind == kind && output->links.items[i].target == target)
            return;
    quick_had_memory(compiler, ARRAY_PUSH(&output->links, (struct cubin_link){kind, target}));
}
