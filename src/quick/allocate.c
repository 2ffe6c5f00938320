/* The walk that gives each instruction its registers and writes it out. */
#include "quick/allocator.h"

#include <stdlib.h>

static inline uint32_t fill_for(unsigned home, term operand)
{
#define OFFSET(low) (((low) >> TERM_PART_SHIFT) | ((low)&TERM_SIGNS) << SASS_FILL_SIGN_SHIFT)
#define ANY_SIGNS(low) OFFSET(low), OFFSET((low) + 1), OFFSET((low) + 2), OFFSET((low) + 3)
#define ANY_FLAGS(low) ANY_SIGNS(low), ANY_SIGNS(low), ANY_SIGNS(low), ANY_SIGNS(low)
    static const uint32_t offsets[TERM_STACK] = {ANY_FLAGS(0), ANY_FLAGS(TERM_PART), ANY_FLAGS(2 * TERM_PART),
                                                 ANY_FLAGS(3 * TERM_PART)};
    return (home & SASS_RZ) + offsets[operand % TERM_STACK];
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
        fills[i] = fill_for(allocator->values[index].home, operands[i]);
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
        mask_remove(&allocator->now.saved, value->home, 1);
        fills[i] = fill_for(value->home, operand);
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

static __attribute__((noinline)) void put_instruction(struct allocator *allocator,
                                                      const struct instruction *instruction, const uint32_t *next_uses)
{
    const struct shape *shape = instruction->shape;
    uint32_t fills[MAX_OPERANDS];
    fills[0] = fills[1] = fills[2] = ALWAYS;
    if (shape->kind == SHAPE_SEQUENCE)
        quick_place_groups(allocator);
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

/* ---- The same, faster, for plain arithmetic whose sources are in registers ---- */

/* Even and odd registers lie in two banks, and an instruction reads its sources sooner if they are spread over both.
 * Gives the registers that suit a value whose next reader is at that position. */
static inline uint64_t emptier_bank(const struct allocator *allocator, uint32_t position)
{
    const uint64_t even_bits = 0x5555555555555555;
    const struct instruction *reader = &allocator->code->instructions.items[position];
    if (reader->shape->layout != SASS_LAYOUT_WORDS)
        return UINT64_MAX;
    const term *sources = allocator->code->operands.items + reader->first_operand + 1;
    unsigned placed = 0, odd = 0;
    UNROLLED
    for (unsigned i = 0; i < SASS_LAYOUT_SOURCES; i++) {
        unsigned home = allocator->values[term_value(sources[i])].home;
        unsigned has_home = home - 1 < SASS_RZ - 1;
        placed += has_home;
        odd += (home + term_part(sources[i])) & has_home;
    }
    return (2 * odd >= placed ? even_bits : 0) | (2 * odd <= placed ? ~even_bits : 0);
}

SPECIALISED void assign_quickly(struct allocator *allocator, struct value *value, uint32_t index, uint32_t next_use,
                                bool wide)
{
    if (!(value->flags & (VALUE_VARIABLE | VALUE_HAS_PARTNER)) && value->end <= allocator->next_call) {
        unsigned word = (value->flags & VALUE_PREDICATE) * PREDICATE_WORD;
        uint64_t bank = !wide && value->width == 1 ? emptier_bank(allocator, next_use) : UINT64_MAX;
        do {
            uint64_t free = allocator->now.free.words[word], ready = free & ~allocator->cooling.words[word];
            uint64_t starts = ready ? best_starts(ready & bank ? ready & bank : ready, free, value->width) : 0;
            if (starts) {
                occupy_in_word(allocator, value, index, word, (unsigned)__builtin_ctzll(starts));
                return;
            }
        } while (++word < PREDICATE_WORD);
    }
    allocator->has_sources = true;
    quick_assign(allocator, index);
    allocator->has_sources = false;
}

SPECIALISED void release_if_last(struct allocator *allocator, const struct value *value, unsigned home, term operand)
{
    /* By TERM_LAST and the width. */
    static const uint8_t freed[2 * TERM_LAST] = {
        [TERM_LAST + 1] = 1, [TERM_LAST + 2] = 3, [TERM_LAST + 3] = 7, [TERM_LAST + 4] = 15};
    allocator->now.owners[home] &= (operand / TERM_LAST & 1) - 1;
    allocator->now.free.words[home / 64] |= (uint64_t)freed[(operand & TERM_LAST) + value->width] << home % 64;
}

SPECIALISED bool put_plain(struct allocator *allocator, const struct instruction *instruction, const term *operands,
                           const uint32_t *next_uses, unsigned results, unsigned count, bool wide)
{
    struct value *all_values = allocator->values, *values[SASS_LAYOUT_HOLES];
    uint32_t *owners = allocator->now.owners, fills[SASS_LAYOUT_HOLES];
    UNROLLED
    for (unsigned i = 0; i < count; i++) {
        values[i] = &all_values[term_value(operands[i])];
        if (!(i < results && operands[i] & TERM_FRESH) &&
            __builtin_expect(owners[values[i]->home] != term_value(operands[i]), 0))
            return false;
    }
    UNROLLED
    for (unsigned i = count; i-- > results;) {
        term operand = operands[i];
        unsigned home = values[i]->home;
        values[i]->upcoming = next_uses[i];
        fills[i] = fill_for(home, operand);
        release_if_last(allocator, values[i], home, operand);
    }
    UNROLLED
    for (unsigned i = results; i-- > 0;) {
        term operand = operands[i];
        if (owners[values[i]->home] == term_value(operand))
            mask_remove(&allocator->now.saved, values[i]->home, 1);
        else
            assign_quickly(allocator, values[i], term_value(operand), next_uses[i], wide);
        values[i]->upcoming = next_uses[i];
        fills[i] = (values[i]->home + term_part(operand)) & SASS_RZ;
    }
    (results == 2 ? sass_stream_put_two_results
     : wide       ? sass_stream_put_pairs
                  : sass_stream_put_words)(allocator->stream, &instruction->shape->machine, fills, instruction->value);
    if ((operands[0] | operands[results - 1]) & TERM_LAST)
        release_last(allocator, 0, results);
    return true;
}

/* ---- Blocks ---- */

static void put_boundary(struct allocator *allocator, const struct instruction *instruction, const uint32_t *next_uses)
{
    for (unsigned i = instruction->shape->operand_count; i-- > 0;) {
        struct value *value = &allocator->values[term_value(allocator->operands[i])];
        value->upcoming = next_uses[i];
        expect_load(allocator, value);
    }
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
    const struct instruction *instructions = allocator->code->instructions.items;
    const term *all_operands = allocator->code->operands.items;
    const uint32_t *all_next_uses = allocator->code->next_uses;
    bool with_lines = allocator->compiler->request->with_lines;
    uint32_t fill = 0, table = 0;
    for (uint32_t end = block->end; allocator->position < end; allocator->position++) {
        const struct instruction *instruction = &instructions[allocator->position];
        const uint32_t *next_uses = all_next_uses + instruction->first_operand;
        const term *operands = allocator->operands = all_operands + instruction->first_operand;
        allocator->shape = instruction->shape;
        if (with_lines)
            quick_note_line(allocator->compiler, operands[-1]);
        if (allocator->position == allocator->cooling_until)
            allocator->cooling = (struct register_mask){{0}};
        if (allocator->is_crowded)
            quick_look_ahead(allocator, block->end);
        if (BY_LAYOUT(instruction->shape, put_plain, false, allocator, instruction, operands, next_uses))
            continue;
        enum shape_kind kind = instruction->shape->kind;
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

static void put_blocks(struct allocator *allocator)
{
    const struct code *code = allocator->code;
    bool falls_in = true;
    for (uint32_t i = 0; i < code->blocks.count && !allocator->compiler->status; i++) {
        if (!is_reachable(code, i))
            continue;
        allocator->block = i;
        allocator->position = code->blocks.items[i].first;
        falls_in = quick_enter_block(allocator, falls_in) && put_block(allocator, &code->blocks.items[i]);
    }
}

/* Where so many registers are wanted that few warps fit on a multiprocessor, a little spilling outside loops is a small
 * price for one more block. */
static unsigned choose_limit(const struct code *code)
{
    enum { FEW_WARPS = 16, OVERHEAD = LINK_REGISTER + HIDDEN_REGISTERS };
    const struct quick_request *request = code->compiler->request;
    uint32_t wanted = 0, wanted_in_loops = 0, warps = (uint32_t)divide_up(request->block_threads, 32), resident = warps;
    for (const struct block *block = code->blocks.items; block < code->blocks.items + code->blocks.count; block++) {
        wanted = MAX(wanted, block->pressure + OVERHEAD);
        wanted_in_loops = MAX(wanted_in_loops, block->loop ? block->pressure + OVERHEAD : 0);
    }
    while (warps && resident <= FEW_WARPS && quick_registers_for_warps(resident) >= wanted)
        resident += warps;
    unsigned lower = warps && resident <= FEW_WARPS ? quick_registers_for_warps(resident) : request->max_registers;
    bool is_cheap =
        code->function->is_kernel && !code->calls.count && wanted_in_loops <= lower && wanted <= lower + lower / 4;
    return is_cheap ? MIN(lower, request->max_registers) : request->max_registers;
}

void quick_allocate(struct code *code)
{
    struct compiler *compiler = code->compiler;
    unsigned limit = code->unit->is_routine ? QUICK_MIN_REGISTERS : choose_limit(code);
    struct allocator allocator = {.code = code,
                                  .compiler = compiler,
                                  .stream = compiler->stream,
                                  .values = code->values.items,
                                  .limit = limit - HIDDEN_REGISTERS,
                                  .calls_left = code->calls.count,
                                  .entries = QUICK_NEW(compiler, struct entry, code->blocks.count),
                                  .may_load = QUICK_NEW(compiler, bool, code->instructions.count + (size_t)1),
                                  .guard = ALWAYS};
    if (!allocator.entries || !allocator.may_load)
        return;
    value_of(code, TERM_NOTHING)->home = SASS_RZ;
    value_of(code, TERM_STACK)->home = STACK_REGISTER;
    allocator.now.owners[STACK_REGISTER] = term_value(TERM_STACK);
    quick_open_registers(&allocator);
    quick_watch_next_call(&allocator);
    put_blocks(&allocator);
    if (!compiler->status)
        quick_end_function(&allocator);
    for (size_t i = 0; i < COUNT_OF(allocator.free_slots); i++)
        free(allocator.free_slots[i].slots.items);
    free(allocator.busy_slots.items);
    free(allocator.detours.items);
    free(allocator.frame_uses.items);
}
