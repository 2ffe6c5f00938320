/* Joins that share a barrier. A barrier belongs to the whole warp: if threads wait on it at two joins at once, the GPU
 * sends them all on from the later one. Its order of running threads makes that rare, but does not rule it out. So each
 * thread notes which join it waits at, and one that wakes at another is sent back. */
#include "quick/compiler.h"

static const struct sass_shape *machine(struct compiler *compiler, enum builtin which)
{
    return &quick_builtin(compiler, which)->machine;
}

void quick_put_shared_join(struct compiler *compiler, const struct shape *converge, uint32_t met_label)
{
    struct sass_stream *stream = compiler->stream;
    uint32_t number = compiler->checked_joins.count, checked = sass_stream_label(stream);
    if (!compiler->stray_label)
        compiler->stray_label = sass_stream_label(stream);
    quick_had_memory(compiler, ARRAY_PUSH(&compiler->checked_joins, checked));
    sass_stream_put(stream, machine(compiler, BUILTIN_SET), (uint32_t[]){SCRATCH_REGISTER}, number);
    sass_stream_put(stream, &converge->machine, NULL, 0);
    if (met_label)
        sass_stream_place(stream, met_label);
    sass_stream_put(stream, machine(compiler, BUILTIN_DIFFERS), (uint32_t[]){SCRATCH_PREDICATE, SCRATCH_REGISTER},
                    number);
    sass_stream_put_label(stream, machine(compiler, BUILTIN_BRANCH), (uint32_t[]){SCRATCH_PREDICATE},
                          compiler->stray_label);
    sass_stream_place(stream, checked);
}

/* A binary search for the join's number. An indirect jump would need a pair of registers, and none is free. */
static void put_search(struct compiler *compiler, uint32_t first, uint32_t count)
{
    struct sass_stream *stream = compiler->stream;
    const uint32_t *labels = compiler->checked_joins.items;
    if (count == 1) {
        sass_stream_put_label(stream, machine(compiler, BUILTIN_JUMP), NULL, labels[first]);
        return;
    }
    uint32_t lower = (count + 1) / 2, upper = count - lower,
             label = upper == 1 ? labels[first + lower] : sass_stream_label(stream);
    sass_stream_put(stream, machine(compiler, BUILTIN_REACHES), (uint32_t[]){SCRATCH_PREDICATE, SCRATCH_REGISTER},
                    first + lower);
    sass_stream_put_label(stream, machine(compiler, BUILTIN_BRANCH), (uint32_t[]){SCRATCH_PREDICATE}, label);
    put_search(compiler, first, lower);
    if (upper > 1) {
        sass_stream_place(stream, label);
        put_search(compiler, first + lower, upper);
    }
}

void quick_put_way_back(struct compiler *compiler)
{
    if (!compiler->checked_joins.count)
        return;
    sass_stream_place(compiler->stream, compiler->stray_label);
    put_search(compiler, 0, compiler->checked_joins.count);
}
