/* The walk that gives each instruction its registers and writes it out. */
#include "quick/allocator.h"

#include <stdlib.h>

static inline uint32_t fill_for(const struct value *value, term operand)
{
    return ((value->home + term_part(operand)) & SASS_RZ) | (operand & TERM_SIGNS) << SASS_FILL_SIGN_SHIFT;
}

static inline void place_sources(struct allocator *allocator, const uint32_t *next_uses, uint32_t *fills)
{
    const struct shape *shape = allocator->shape;
    const term *operands = allocator->operands;
    for (unsigned i = shape->operand_count; i-- > shape->write_count;) {
        uint32_t index = term_value(operands[i]);
        if (__builtin_expect(!is_resident(allocator, index), 0))
            quick_reload(allocator, index);
        allocator->values[index].upcoming = next_uses[i];
        fills[i] = fill_for(&allocator->values[index], operands[i]);
    }
}

static inline void release_last(struct allocator *allocator, unsigned first, unsigned end)
{
    for (unsigned i = first; i < end; i++) {
        if (!(allocator->operands[i] & TERM_LAST))
            continue;
        const struct value *value = &allocator->values[term_value(allocator->operands[i])];
        release(allocator, value);
        if (allocator->shape->reads_late)
            cool(allocator, value);
    }
}

/* A value that is only partly written has to be loaded, so it gets its register before any source gives one up. */
static inline void place_results(struct allocator *allocator, const uint32_t *next_uses, uint32_t *fills, bool fresh)
{
    for (unsigned i = allocator->shape->write_count; i-- > 0;) {
        term operand = allocator->operands[i];
        uint32_t index = term_value(operand);
        if (((operand & TERM_FRESH) != 0) != fresh)
            continue;
        if (!is_resident(allocator, index))
            (fresh ? quick_assign : quick_reload)(allocator, index);
        struct value *value = &allocator->values[index];
        value->upcoming = next_uses[i];
        allocator->is_saved[value->home] = false;
        fills[i] = fill_for(value, operand);
    }
}

/* A copy of a value that dies takes over its registers. */
static bool takes_over(struct allocator *allocator, const uint32_t *next_uses)
{
    term to = allocator->operands[0], from = allocator->operands[1];
    struct value *result = &allocator->values[term_value(to)], *source = &allocator->values[term_value(from)];
    unsigned width = MAX(allocator->shape->widths[0], 1);
    if ((to & (TERM_FRESH | TERM_LAST)) != TERM_FRESH || (from & (TERM_LAST | TERM_SIGNS)) != TERM_LAST ||
        allocator->shape->has_guard || result->width != width)
        return false;
    if (is_resident(allocator, term_value(to)))
        release(allocator, result);
    release(allocator, source);
    occupy(allocator, term_value(to), source->home + term_part(from));
    allocator->is_saved[result->home] = false;
    result->upcoming = next_uses[0];
    return true;
}

static void put_copy(struct allocator *allocator, const uint32_t *fills)
{
    const struct shape *shape = allocator->shape;
    allocator->guard = shape->has_guard ? fills[2] : ALWAYS;
    if (!shape->widths[0])
        quick_move(allocator, PREDICATE_BASE + fills[0], fills[1]);
    for (unsigned i = 0; i < shape->widths[0]; i++)
        quick_move(allocator, fills[0] + i, fills[1] + i);
    allocator->guard = ALWAYS;
}

static void put_special(struct allocator *allocator, const struct instruction *instruction, const uint32_t *fills)
{
    switch (instruction->shape->kind) {
    case SHAPE_COPY: put_copy(allocator, fills); break;
    case SHAPE_SEQUENCE: quick_put_sequence(allocator, instruction->shape->recipe, fills); break;
    case SHAPE_ROUTINE: quick_put_detour(allocator, instruction->shape, instruction->value, fills); break;
    case SHAPE_FRAME_END: quick_put_frame_end(allocator, fills[0]); break;
    default: quick_put_machine(allocator, instruction->shape, fills, instruction->value); break;
    }
}

static inline void put_instruction(struct allocator *allocator, const struct instruction *instruction,
                                   const uint32_t *next_uses)
{
    const struct shape *shape = instruction->shape;
    uint32_t fills[MAX_OPERANDS];
    place_sources(allocator, next_uses, fills);
    if (shape->kind == SHAPE_COPY && takes_over(allocator, next_uses))
        return;
    place_results(allocator, next_uses, fills, false);
    /* A sequence writes before it has read everything. */
    if (shape->kind != SHAPE_SEQUENCE)
        release_last(allocator, shape->write_count, shape->operand_count);
    allocator->has_sources = true;
    place_results(allocator, next_uses, fills, true);
    allocator->has_sources = false;
    if (shape->kind == SHAPE_MACHINE && shape->order != ORDER_FIXED)
        sass_stream_put(allocator->stream, &shape->machine, fills, instruction->value);
    else
        put_special(allocator, instruction, fills);
    release_last(allocator, 0, shape->kind == SHAPE_SEQUENCE ? shape->operand_count : shape->write_count);
}

static void put_boundary(struct allocator *allocator, const struct instruction *instruction, const uint32_t *next_uses)
{
    for (unsigned i = instruction->shape->operand_count; i-- > 0;)
        allocator->values[term_value(allocator->operands[i])].upcoming = next_uses[i];
    if (instruction->shape->kind == SHAPE_CALL)
        quick_put_call(allocator, instruction);
    else if (instruction->shape->kind == SHAPE_ENTRY)
        quick_put_entry(allocator);
    else
        quick_put_return(allocator);
}

/* Gives true if the registers carry on into the next block. */
static bool put_block(struct allocator *allocator, const struct block *block)
{
    const struct code *code = allocator->code;
    bool with_lines = allocator->compiler->request->with_lines;
    uint32_t fill = 0, table = 0;
    for (; allocator->position < block->end; allocator->position++) {
        const struct instruction *instruction = &code->instructions.items[allocator->position];
        const uint32_t *next_uses = code->next_uses + instruction->first_operand;
        enum shape_kind kind = instruction->shape->kind;
        allocator->shape = instruction->shape;
        allocator->operands = code->operands.items + instruction->first_operand;
        if (with_lines)
            quick_note_line(allocator->compiler, allocator->operands[-1]);
        if (allocator->position == allocator->cooling_until)
            allocator->cooling = (struct register_mask){{0}};
        if (allocator->is_crowded)
            quick_look_ahead(allocator, block->end);
        if (kind < SHAPE_CALL) {
            put_instruction(allocator, instruction, next_uses);
        } else if (kind < SHAPE_BRANCH) {
            put_boundary(allocator, instruction, next_uses);
        } else {
            place_sources(allocator, next_uses, &fill);
            release_last(allocator, 0, 1);
            table = instruction->value;
        }
    }
    return quick_leave_block(allocator, fill, table);
}

static void skip_calls(struct allocator *allocator)
{
    while (allocator->calls_left && allocator->code->calls.items[allocator->calls_left - 1] < allocator->position)
        allocator->calls_left--;
    quick_watch_next_call(allocator);
}

static void put_blocks(struct allocator *allocator)
{
    const struct code *code = allocator->code;
    bool falls_in = true;
    for (uint32_t i = 0; i < code->blocks.count && !allocator->compiler->status; i++) {
        if (!is_reachable(code, i))
            continue;
        allocator->block = i;
        allocator->position = code->blocks.items[i].first;
        skip_calls(allocator);
        falls_in = quick_enter_block(allocator, falls_in) && put_block(allocator, &code->blocks.items[i]);
    }
}

void quick_allocate(struct code *code)
{
    struct compiler *compiler = code->compiler;
    unsigned limit = code->unit->is_routine ? QUICK_MIN_REGISTERS : compiler->request->max_registers;
    struct allocator allocator = {.code = code,
                                  .compiler = compiler,
                                  .stream = compiler->stream,
                                  .values = code->values.items,
                                  .ceiling = QUICK_MIN_REGISTERS - HIDDEN_REGISTERS,
                                  .limit = limit - HIDDEN_REGISTERS,
                                  .calls_left = code->calls.count,
                                  .entries = calloc(code->blocks.count, sizeof *allocator.entries),
                                  .guard = ALWAYS};
    if (!quick_had_memory(compiler, allocator.entries))
        return;
    value_of(code, TERM_NOTHING)->home = SASS_RZ;
    value_of(code, TERM_STACK)->home = STACK_REGISTER;
    allocator.owners[STACK_REGISTER] = term_value(TERM_STACK);
    quick_clear_registers(&allocator);
    quick_clear_escaping(&allocator);
    put_blocks(&allocator);
    quick_sort_escapes(&allocator);
    if (!compiler->status)
        quick_end_function(&allocator);
    for (uint32_t i = 0; i < code->blocks.count; i++)
        free(allocator.entries[i].residents);
    for (size_t i = 0; i < COUNT_OF(allocator.free_slots); i++)
        free(allocator.free_slots[i].slots.items);
    free(allocator.entries);
    free(allocator.escapes.items);
    free(allocator.busy_slots.items);
    free(allocator.detours.items);
    free(allocator.frame_uses.items);
}
