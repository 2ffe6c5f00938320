/* Writes out instructions that the cubin has to know about, and sequences, which come out in one piece. */
#include "quick/allocator.h"
#include "quick/recipe.h"

void quick_note_line(struct compiler *compiler, uint32_t line)
{
    struct cubin_function *output = compiler->output;
    struct cubin_line next = {sass_stream_count(compiler->stream) * SASS_WORD_SIZE, 1, line};
    if (!compiler->request->with_lines)
        return;
    compiler->line = line;
    /* A line that came to no instruction is dropped. */
    if (output->lines.count && output->lines.items[output->lines.count - 1].offset == next.offset)
        output->lines.count--;
    if (!output->lines.count || output->lines.items[output->lines.count - 1].line != line)
        quick_had_memory(compiler, ARRAY_PUSH(&output->lines, next));
}

void quick_put_machine(struct allocator *allocator, const struct shape *shape, const uint32_t *fills, uint32_t value)
{
    struct cubin_function *output = allocator->compiler->output;
    sass_stream_put(allocator->stream, &shape->machine, fills, value);
    if (shape->is_exit)
        quick_mark(allocator->compiler, CUBIN_EXITS, NULL, 0);
    /* A routine's barrier is one that its caller names too. */
    if (!allocator->code->unit->is_routine)
        output->barriers = MAX(output->barriers, shape->barriers);
}

static void put_step(struct allocator *allocator, const struct step *step, const uint32_t *outer, uint32_t first_label)
{
    const struct shape *shape = step->shape;
    uint32_t fills[SASS_SHAPE_REGISTERS];
    for (unsigned i = 0; i < shape->operand_count; i++) {
        const struct field *field = &step->fields[i];
        fills[i] = MIN(outer[field->word] + field->part, SASS_RZ) | (uint32_t)field->signs << SASS_FILL_SIGN_SHIFT;
    }
    if (shape->kind == SHAPE_ROUTINE)
        quick_put_detour(allocator, shape, step->value, fills);
    else if (step->has_label)
        sass_stream_put_label(allocator->stream, &shape->machine, fills, first_label + step->value);
    else
        quick_put_machine(allocator, shape, fills, step->value);
}

void quick_put_sequence(struct allocator *allocator, const struct recipe *recipe, const uint32_t *fills)
{
    struct compiler *compiler = allocator->compiler;
    struct sass_stream *stream = allocator->stream;
    struct given_code given = {
        recipe, recipe->has_given_codes ? QUICK_NEW(compiler, uint32_t, recipe->step_count) : NULL, 0, 0};
    uint32_t first_label = 0;
    for (unsigned i = 0; i < recipe->label_count; i++)
        first_label = sass_stream_label(stream) - i;
    if (given.indices)
        sass_stream_drain(stream);
    given.first = sass_stream_count(stream);
    for (unsigned i = 0; i < recipe->step_count && !compiler->status; i++) {
        const struct step *step = &recipe->steps[i];
        if (recipe->is_inline)
            quick_note_line(compiler, step->line);
        if (step->kind == STEP_LABEL)
            sass_stream_place(stream, first_label + step->value);
        else if (step->shape->is_join && !recipe->is_inline)
            quick_put_shared_join(compiler, step->shape, 0);
        else
            put_step(allocator, step, fills, first_label);
        if (given.indices)
            given.indices[i] = sass_stream_count(stream) - 1;
    }
    if (given.indices) {
        sass_stream_drain(stream);
        sass_stream_drain(stream);
        given.end = sass_stream_count(stream);
        quick_had_memory(compiler, ARRAY_PUSH(&compiler->given, given));
    }
}
