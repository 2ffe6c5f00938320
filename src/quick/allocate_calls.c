/* The machine code of calls. A frame lies below R1, and a caller lowers R1 past its own for the call. Callees are
 * compiled first, so a caller knows which registers they change, and keeps what it needs in the others. */
#include "quick/allocator.h"

#include <string.h>

enum { DRIVER_REGISTERS = 22, DRIVER_LINK = 20 };

static struct register_mask changes_of(const struct allocator *allocator, const struct instruction *call)
{
    const struct callee *callee = call->value == IR_NO_INDEX ? NULL : &allocator->code->unit->callees[call->value];
    struct register_mask changed;
    if (!callee || !callee->is_compiled || callee->changes_all)
        return *(struct register_mask *)memset(&changed, 0xff, sizeof changed);
    changed = callee->changed;
    unsigned words = MAX(call->shape->write_count, call->shape->operand_count - call->shape->write_count);
    mask_add(&changed, LINK_REGISTER, 2 + words);
    return changed;
}

void quick_watch_next_call(struct allocator *allocator)
{
    const struct code *code = allocator->code;
    allocator->next_call = allocator->calls_left ? code->calls.items[allocator->calls_left - 1] : NO_POSITION;
    if (!allocator->calls_left)
        return;
    allocator->next_call_changes = changes_of(allocator, &code->instructions.items[allocator->next_call]);
    /* Nothing is gained by searching for a register that is not there. */
    if (allocator->next_call_changes.words[PREDICATE_WORD] == UINT64_MAX)
        allocator->next_call_changes = (struct register_mask){{0}};
}

static void put_frame_size(struct allocator *allocator, uint32_t to, bool is_negative)
{
    PUT(allocator, BUILTIN_ADD, 0, to, STACK_REGISTER);
    struct frame_use use = {sass_stream_count(allocator->stream) - 1, is_negative};
    quick_had_memory(allocator->compiler, ARRAY_PUSH(&allocator->frame_uses, use));
}

void quick_put_frame_end(struct allocator *allocator, uint32_t to)
{
    put_frame_size(allocator, to, true);
}

/* ---- Functions ---- */

static bool dies_here(const struct allocator *allocator, uint32_t index)
{
    for (unsigned i = allocator->shape->write_count; i < allocator->shape->operand_count; i++)
        if (term_value(allocator->operands[i]) == index && allocator->operands[i] & TERM_LAST)
            return true;
    return false;
}

static void shuffle_words(struct allocator *allocator, struct shuffle *shuffle, unsigned first)
{
    for (unsigned i = first; i < allocator->shape->operand_count; i++)
        quick_shuffle_in(allocator, shuffle, ARGUMENT_REGISTER + i - first, allocator->operands[i], 1);
    mask_add(&allocator->used, LINK_REGISTER, 2U + allocator->shape->operand_count - first);
}

/* What is wanted after the call moves aside first. That leaves its old register as it was, for use as an argument. */
static void pass_arguments(struct allocator *allocator, const struct register_mask *changed)
{
    struct shuffle shuffle;
    shuffle.move_count = shuffle.load_count = 0;
    shuffle_words(allocator, &shuffle, allocator->shape->write_count);
    bool has_shelter = changed->words[PREDICATE_WORD] != UINT64_MAX;
    FOR_EACH_RESIDENT(home, allocator)
    {
        uint32_t index = allocator->now.owners[home];
        if (!mask_has(changed, home, allocator->values[index].width) || dies_here(allocator, index))
            continue;
        struct register_mask avoided = *changed;
        for (unsigned i = 0; i < shuffle.move_count; i++)
            mask_add(&avoided, shuffle.moves[i].from, 1);
        if (has_shelter)
            quick_displace(allocator, index, &avoided);
        else
            quick_spill(allocator, index);
    }
    quick_shuffle(allocator, &shuffle);
    for (unsigned i = allocator->shape->write_count; i < allocator->shape->operand_count; i++)
        if (allocator->operands[i] & TERM_LAST && is_resident(allocator, term_value(allocator->operands[i])))
            release(allocator, &allocator->values[term_value(allocator->operands[i])]);
}

static void call_driver(struct allocator *allocator, uint32_t function)
{
    struct compiler *compiler = allocator->compiler;
    const struct quick_request *request = compiler->request;
    uint32_t slot = 0, after = sass_stream_label(allocator->stream);
    if (!compiler->status)
        compiler->status = request->address_slot(
            request->user, (struct ir_operand){IR_OPERAND_FUNCTION, .index = function}, &slot, compiler->diagnostic);
    quick_link(compiler, CUBIN_IMPORTS, request->module->functions.items[function].name);
    quick_link(compiler, CUBIN_CALLS, request->module->functions.items[function].name);
    for (uint32_t i = 0; i < 2; i++)
        PUT(allocator, BUILTIN_SET_FROM_BANK, QUICK_ADDRESS_BANK << 16 | (slot + 4 * i), LINK_REGISTER + i);
    PUT_LABEL(allocator, BUILTIN_OWN_ADDRESS, after, DRIVER_LINK);
    PUT(allocator, BUILTIN_CALL_DRIVER, 0, LINK_REGISTER);
    quick_mark(compiler, CUBIN_SYSTEM_CALLS, NULL, 0);
    sass_stream_place(allocator->stream, after);
    PUT(allocator, BUILTIN_DESCRIPTOR, 0, 0);
    mask_add(&allocator->used, 0, DRIVER_REGISTERS);
}

static void call_label(struct allocator *allocator, unsigned link, enum builtin how, uint32_t label, uint32_t target)
{
    uint32_t after = sass_stream_label(allocator->stream);
    PUT_LABEL(allocator, BUILTIN_SET, after, link);
    PUT_LABEL(allocator, how, label, target);
    sass_stream_place(allocator->stream, after);
}

static void call_function(struct allocator *allocator, uint32_t function, unsigned arguments_end)
{
    struct unit *unit = allocator->code->unit;
    if (function == IR_NO_INDEX) {
        call_label(allocator, LINK_REGISTER, BUILTIN_CALL_INDIRECTLY, 0, arguments_end - 2);
        allocator->callee_stack_bytes = MAX(allocator->callee_stack_bytes, allocator->compiler->any_target.stack_bytes);
    } else if (unit->module->functions.items[function].is_defined) {
        call_label(allocator, LINK_REGISTER, BUILTIN_CALL,
                   quick_label_of(allocator->compiler, &unit->callees[function]), 0);
        allocator->callee_stack_bytes = MAX(allocator->callee_stack_bytes, unit->callees[function].stack_bytes);
    } else {
        call_driver(allocator, function);
    }
}

static void take_words(struct allocator *allocator, unsigned first)
{
    for (unsigned i = first; i < allocator->shape->write_count; i++)
        if (allocator->operands[i] != TERM_NOTHING && !(allocator->operands[i] & TERM_LAST)) {
            occupy(allocator, term_value(allocator->operands[i]), ARGUMENT_REGISTER + i - first);
        }
}

void quick_put_call(struct allocator *allocator, const struct instruction *instruction)
{
    const struct shape *shape = instruction->shape;
    struct register_mask changed = changes_of(allocator, instruction);
    unsigned end = ARGUMENT_REGISTER + (unsigned)(shape->operand_count - shape->write_count);
    pass_arguments(allocator, &changed);
    if (allocator->code->allocates) {
        /* The last argument is the lowest address that alloca has given out. */
        PUT(allocator, BUILTIN_STORE, -STACK_ALIGNMENT, --end, STACK_REGISTER);
        PUT(allocator, BUILTIN_ADD, -STACK_ALIGNMENT, STACK_REGISTER, end);
        call_function(allocator, instruction->value, end);
        PUT(allocator, BUILTIN_LOAD, 0, STACK_REGISTER, STACK_REGISTER);
    } else {
        put_frame_size(allocator, STACK_REGISTER, true);
        call_function(allocator, instruction->value, end);
        put_frame_size(allocator, STACK_REGISTER, false);
    }
    take_words(allocator, 0);
    struct callee *self = allocator->code->self;
    self->changes_all |= changed.words[PREDICATE_WORD] == UINT64_MAX;
    for (unsigned word = 0; word < MASK_WORDS; word++)
        self->changed.words[word] |= changed.words[word];
    allocator->calls_left--;
    quick_watch_next_call(allocator);
}

void quick_put_entry(struct allocator *allocator)
{
    mask_add(&allocator->used, LINK_REGISTER, 1U + allocator->shape->write_count);
    if (allocator->operands[0] != TERM_NOTHING)
        occupy(allocator, term_value(allocator->operands[0]), LINK_REGISTER);
    take_words(allocator, 1);
}

static void put_jump_back(struct allocator *allocator)
{
    quick_move(allocator, LINK_REGISTER + 1, SASS_RZ);
    PUT_LABEL(allocator, BUILTIN_RETURN, 0, LINK_REGISTER);
}

void quick_put_return(struct allocator *allocator)
{
    struct shuffle shuffle;
    shuffle.move_count = shuffle.load_count = 0;
    quick_shuffle_in(allocator, &shuffle, LINK_REGISTER, allocator->operands[0], 1);
    shuffle_words(allocator, &shuffle, 1);
    quick_shuffle(allocator, &shuffle);
    put_jump_back(allocator);
}

/* ---- Routines ---- */

/* A detour leaves its arguments below the frame, and jumps to a wrapper that saves all that the routine changes. These
 * are bytes below the frame. */
enum {
    ARGUMENTS_BELOW = 32, /* Eight for each, and the result takes the place of the first. */
    LINK_BELOW = 36,
    PREDICATES_BELOW = 64,
    REGISTERS_BELOW = PREDICATES_BELOW + 4 * QUICK_MIN_REGISTERS,
};

void quick_put_detour(struct allocator *allocator, const struct shape *shape, uint32_t routine, const uint32_t *fills)
{
    struct sass_stream *stream = allocator->stream;
    struct detour detour = {
        shape, sass_stream_label(stream), sass_stream_label(stream), allocator->compiler->line, routine, {0}};
    memcpy(detour.fills, fills, shape->operand_count * sizeof *fills);
    uint32_t guard = shape->has_guard ? fills[shape->operand_count - 1] : ALWAYS;
    const struct shape *branch =
        quick_builtin(allocator->compiler, shape->when_split ? BUILTIN_BRANCH_IF_SPLIT : BUILTIN_BRANCH);
    sass_stream_put_detour(stream, &branch->machine, &guard, detour.label);
    sass_stream_place(stream, detour.return_label);
    quick_had_memory(allocator->compiler, ARRAY_PUSH(&allocator->detours, detour));
}

static void access_below(struct allocator *allocator, bool loads, uint32_t bytes_below, unsigned home, unsigned width)
{
    struct quick_statistics statistics = allocator->compiler->statistics;
    (loads ? quick_load : quick_store)(allocator, -(allocator->code->frame_bytes + bytes_below), home, width);
    allocator->compiler->statistics = statistics;
}

static unsigned argument_count(const struct shape *shape)
{
    return (unsigned)(shape->operand_count - shape->write_count - shape->has_guard);
}

static void put_detour_code(struct allocator *allocator, const struct detour *detour, uint32_t wrapper)
{
    const struct shape *shape = detour->shape;
    quick_note_line(allocator->compiler, detour->line);
    sass_stream_place(allocator->stream, detour->label);
    for (unsigned i = 0; i < argument_count(shape); i++)
        access_below(allocator, false, ARGUMENTS_BELOW - 8 * i, detour->fills[shape->write_count + i],
                     shape->widths[shape->write_count + i]);
    call_label(allocator, SCRATCH_REGISTER, BUILTIN_CALL, wrapper, 0);
    access_below(allocator, true, REGISTERS_BELOW - 4 * LINK_REGISTER, LINK_REGISTER, 2);
    if (shape->write_count)
        access_below(allocator, true, ARGUMENTS_BELOW, detour->fills[0], shape->widths[0]);
    PUT_LABEL(allocator, BUILTIN_JUMP, detour->return_label, 0);
}

static void keep_registers(struct allocator *allocator, const struct callee *routine, bool restores)
{
    for (unsigned home = ARGUMENT_REGISTER; home < QUICK_MIN_REGISTERS; home += 2)
        if (mask_has(&routine->changed, home, 2)) {
            access_below(allocator, restores, REGISTERS_BELOW - 4 * home, home, 2);
            mask_add(&allocator->compiler->used, home, 2);
        }
    for (unsigned i = 0; i < PREDICATE_COUNT; i++)
        if (mask_has(&routine->changed, PREDICATE_BASE + i, 1))
            access_below(allocator, restores, PREDICATES_BELOW - 4 * i, PREDICATE_BASE + i, 1);
}

static void put_wrapper(struct allocator *allocator, const struct detour *detour)
{
    const struct shape *shape = detour->shape;
    struct callee *routine = &allocator->compiler->routines[detour->routine];
    uint32_t depth = allocator->code->frame_bytes + REGISTERS_BELOW;
    access_below(allocator, false, LINK_BELOW, SCRATCH_REGISTER, 1);
    access_below(allocator, false, REGISTERS_BELOW - 4 * LINK_REGISTER, LINK_REGISTER, 2);
    keep_registers(allocator, routine, false);
    for (unsigned i = 0, home = ARGUMENT_REGISTER; i < argument_count(shape); i++) {
        unsigned width = shape->widths[shape->write_count + i];
        home = (unsigned)align_up(home, width);
        access_below(allocator, true, ARGUMENTS_BELOW - 8 * i, home, width);
        home += width;
    }
    PUT(allocator, BUILTIN_ADD, -depth, STACK_REGISTER, STACK_REGISTER);
    call_label(allocator, LINK_REGISTER, BUILTIN_CALL, routine->label, 0);
    PUT(allocator, BUILTIN_ADD, depth, STACK_REGISTER, STACK_REGISTER);
    access_below(allocator, false, ARGUMENTS_BELOW, ARGUMENT_REGISTER, 2);
    keep_registers(allocator, routine, true);
    access_below(allocator, true, LINK_BELOW, LINK_REGISTER, 1);
    put_jump_back(allocator);
}

/* Gives the bytes that they need below the frame. */
static uint32_t put_detours(struct allocator *allocator)
{
    uint32_t wrappers[MAX_ROUTINES] = {0}, bytes = 0;
    for (const struct detour *detour = allocator->detours.items;
         detour && detour < allocator->detours.items + allocator->detours.count; detour++) {
        bool is_first = !wrappers[detour->routine];
        if (is_first)
            wrappers[detour->routine] = sass_stream_label(allocator->stream);
        put_detour_code(allocator, detour, wrappers[detour->routine]);
        if (is_first) {
            sass_stream_place(allocator->stream, wrappers[detour->routine]);
            put_wrapper(allocator, detour);
            bytes = MAX(bytes, REGISTERS_BELOW + allocator->compiler->routines[detour->routine].stack_bytes);
        }
    }
    return bytes;
}

void quick_end_function(struct allocator *allocator)
{
    struct code *code = allocator->code;
    struct compiler *compiler = allocator->compiler;
    quick_extend_frame(code, 0, STACK_ALIGNMENT);
    uint32_t below = allocator->detours.count ? put_detours(allocator) : 0,
             deepest = MAX(below, allocator->callee_stack_bytes);
    /* What alloca gives out must lie below the detours' room. */
    uint32_t frame = code->frame_bytes + (code->allocates ? below : 0);
    for (uint32_t i = 0; i < allocator->frame_uses.count; i++)
        sass_stream_set_value(allocator->stream, allocator->frame_uses.items[i].index,
                              &quick_builtin(compiler, BUILTIN_ADD)->machine,
                              allocator->frame_uses.items[i].is_negative ? -frame : frame);
    code->self->stack_bytes = MIN(frame + deepest, 2 * MAX_STACK_BYTES);
    compiler->largest_frame = MAX(compiler->largest_frame, frame);
    for (unsigned word = 0; word < MASK_WORDS; word++) {
        code->self->changed.words[word] |= allocator->used.words[word];
        compiler->used.words[word] |= allocator->used.words[word];
    }
    code->self->is_compiled = true;
    if (code->function->address_taken) {
        compiler->any_target.stack_bytes = MAX(compiler->any_target.stack_bytes, code->self->stack_bytes);
        compiler->any_target.barriers = MAX(compiler->any_target.barriers, code->self->barriers);
    }
}
