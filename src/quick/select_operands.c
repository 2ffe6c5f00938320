/* PTX operands as terms, and terms as the new contents of PTX registers. */
#include "quick/selector.h"

#include <string.h>

/* ---- Registers ---- */

static struct binding binding_for(term first, unsigned width)
{
    return (struct binding){{first, width > 1 ? first + TERM_PART : TERM_NOTHING}};
}

term quick_variable_of(struct selector *selector, uint32_t index)
{
    struct binding *binding = &selector->bindings[index];
    selector->touches_variable = true;
    if (!binding->words[0])
        *binding =
            binding_for(quick_new_variable(selector, register_words(selector, index)), register_words(selector, index));
    return binding->words[0];
}

void quick_read_register(struct selector *selector, uint32_t index, term *words, unsigned count)
{
    const struct binding *binding = &selector->bindings[index];
    words[0] = selector->classes[index] & REGISTER_IS_VARIABLE ? quick_variable_of(selector, index) : binding->words[0];
    for (unsigned i = 1; i < count; i++)
        words[i] = i == 1                                            ? binding->words[1]
                   : words[0] && register_words(selector, index) > 2 ? words[0] + i * TERM_PART
                                                                     : TERM_NOTHING;
}

static bool is_variable(const struct selector *selector, term word)
{
    return !(word & TERM_CONSTANT) && value_of(selector->code, word)->flags & VALUE_VARIABLE;
}

void quick_detach(struct selector *selector, term *words, unsigned count)
{
    for (unsigned i = 0; selector->touches_variable && i < count; i++) {
        if (!is_variable(selector, words[i]))
            continue;
        bool is_pair = i + 1 < count && words[i + 1] == words[i] + TERM_PART && term_part(words[i]) % 2 == 0;
        unsigned width = value_of(selector->code, words[i])->flags & VALUE_PREDICATE ? 0 : 1 + is_pair;
        term copy = new_value(selector, width);
        quick_copy(selector, copy, &words[i], width, TERM_NOTHING);
        words[i] = copy;
        if (is_pair)
            words[++i] = copy + TERM_PART;
    }
}

void quick_write_register(struct selector *selector, uint32_t index, const term *words)
{
    unsigned width = register_words(selector, index), count = MAX(width, 1);
    term own[4];
    copy_words(own, words, width);
    if (!(selector->classes[index] & REGISTER_IS_VARIABLE)) {
        quick_detach(selector, own, count);
        selector->bindings[index] = width > 2 ? binding_for(quick_gather(selector, own, width), width)
                                              : (struct binding){{own[0], width == 2 ? own[1] : 0}};
    } else if (selector->classes[index] & REGISTER_IS_READ) {
        term variable = quick_variable_of(selector, index);
        bool overlaps = false;
        for (unsigned i = 0; i < count; i++)
            overlaps |= !(own[i] & TERM_CONSTANT) && term_value(own[i]) == term_value(variable);
        if (overlaps)
            quick_detach(selector, own, count);
        quick_copy(selector, variable, own, width, selector->guard);
    }
}

/* ---- Addresses ---- */

uint32_t quick_extend_frame(struct code *code, uint64_t bytes, unsigned alignment)
{
    uint64_t size = align_up(code->frame_bytes + bytes, alignment);
    if (size > MAX_STACK_BYTES)
        quick_decline(code->compiler, "a function with more than %d KiB of local memory", MAX_STACK_BYTES >> 10);
    else
        code->frame_bytes = (uint32_t)size;
    return code->frame_bytes;
}

/* Variables that have the same place in the IR's frame belong to different calls, so they share one here too. */
static uint32_t find_room(struct selector *selector, uint32_t index, uint32_t slack)
{
    const struct ir_variable *variables = selector->module->variables.items, *variable = &variables[index];
    uint32_t *recent = &selector->recent_homes[(variable->offset + 7 * variable->size) % RECENT_HOMES];
    const struct ir_variable *other = *recent ? &variables[*recent - 1] : NULL;
    if (other && other->offset == variable->offset && other->size == variable->size &&
        other->alignment == variable->alignment)
        return selector->code->unit->homes[*recent - 1].bytes_below;
    *recent = index + 1;
    return quick_extend_frame(selector->code, align_up(MAX(variable->size, 1), 4) + slack,
                              MIN(MAX(variable->alignment, 4), STACK_ALIGNMENT));
}

static struct place place_in_frame(struct selector *selector, uint32_t index)
{
    const struct ir_variable *variable = &selector->module->variables.items[index];
    struct home *home = &selector->code->unit->homes[index];
    /* The stack pointer is aligned only so far, so a stricter variable gets room to be moved up in. */
    uint32_t slack = variable->alignment > STACK_ALIGNMENT ? variable->alignment - STACK_ALIGNMENT : 0;
    if (!home->bytes_below)
        home->bytes_below = find_room(selector, index, slack);
    if (!slack)
        return (struct place){{TERM_STACK}, -(int64_t)home->bytes_below};
    term top = quick_compute(selector, BUILTIN_ADD, slack - home->bytes_below, TERM_STACK, 0);
    return (struct place){{quick_compute(selector, BUILTIN_AND, -variable->alignment, top, 0)}, 0};
}

/* A shared address begins with its block's rank, in case the kernel is launched in clusters. */
void quick_find_shared_base(struct selector *selector)
{
    const struct ir_function *function = selector->function;
    for (uint32_t i = 0; i < function->references.count && !selector->shared_base; i++) {
        struct ir_operand reference = function->references.items[i];
        if (reference.kind == IR_OPERAND_VARIABLE &&
            selector->module->variables.items[reference.index].storage == IR_STORAGE_SHARED)
            selector->shared_base =
                quick_compute(selector, BUILTIN_TOP_BYTE, 0, quick_compute(selector, BUILTIN_RANK, 0, 0, 0), 0);
    }
}

struct place quick_place_of(struct selector *selector, uint32_t index)
{
    struct compiler *compiler = selector->compiler;
    const struct quick_request *request = compiler->request;
    const struct ir_variable *variable = &selector->module->variables.items[index];
    uint32_t slot = 0;
    switch (variable->storage) {
    case IR_STORAGE_CONST: return (struct place){.offset = (int64_t)variable->offset};
    case IR_STORAGE_SHARED:
        return (struct place){{selector->shared_base}, IR_SHARED_START + request->layout->shared_offsets[index]};
    case IR_STORAGE_PARAMETER: return (struct place){.offset = IR_PARAMETER_START + (int64_t)variable->offset};
    case IR_STORAGE_FRAME: return place_in_frame(selector, index);
    case IR_STORAGE_GLOBAL:
        if (!compiler->status)
            compiler->status = request->address_slot(
                request->user, (struct ir_operand){IR_OPERAND_VARIABLE, .index = index}, &slot, compiler->diagnostic);
        return (struct place){{bank_term(QUICK_ADDRESS_BANK, slot), bank_term(QUICK_ADDRESS_BANK, slot + 4)}, 0};
    default:
        quick_decline(compiler, "the texture, sampler or surface %s", variable->source_name);
        return (struct place){0};
    }
}

void quick_add_offset(struct selector *selector, struct place place, term *words, unsigned count)
{
    struct compiler *compiler = selector->compiler;
    term sum[2] = {place.base[0], place.base[1]};
    if (is_number(sum[0]) && is_number(sum[1])) {
        uint64_t bits =
            ((uint64_t)number_of(compiler, sum[1]) << 32 | number_of(compiler, sum[0])) + (uint64_t)place.offset;
        sum[0] = immediate_term(compiler, (uint32_t)bits);
        sum[1] = immediate_term(compiler, (uint32_t)(bits >> 32));
    } else if (place.offset && (count < 2 || sum[0] == TERM_STACK || (sum[0] && sum[0] == selector->shared_base))) {
        sum[0] = quick_compute(selector, BUILTIN_ADD, (uint32_t)place.offset, sum[0], 0);
    } else if (place.offset) {
        term low = quick_in_register(selector, sum[0]), high = quick_in_register(selector, sum[1]);
        term pair = new_value(selector, 2), carry = new_value(selector, 0);
        EMIT(selector, BUILTIN_ADD_LOW, (uint32_t)place.offset, pair | TERM_FRESH, carry | TERM_FRESH, low);
        EMIT(selector, BUILTIN_ADD_HIGH, (uint32_t)((uint64_t)place.offset >> 32), pair + TERM_PART, high, carry);
        sum[0] = pair;
        sum[1] = pair + TERM_PART;
    }
    for (unsigned i = 0; i < MAX(count, 1); i++)
        words[i] = i < 2 ? sum[i] : TERM_NOTHING;
}

/* ---- Any source ---- */

/* This may happen while the sources of another recipe are being collected. */
static void read_special(struct selector *selector, enum ir_special special, term *words, unsigned count)
{
    const struct recipe *recipe = quick_special_recipe(selector->compiler, selector->module, special);
    term outer[2] = {selector->words[0], selector->words[1]}, guard = selector->guard;
    selector->words[0] = selector->words[1] = selector->guard = TERM_NOTHING;
    if (recipe)
        quick_follow(selector, recipe);
    struct place result = {{selector->words[0], selector->words[1]}, 0};
    memcpy(selector->words, outer, sizeof outer);
    selector->guard = guard;
    quick_add_offset(selector, result, words, count);
}

static void read_address(struct selector *selector, struct ir_address address, term *words, unsigned count)
{
    struct place place = {0};
    if (address.base.kind == IR_OPERAND_VARIABLE)
        place = quick_place_of(selector, address.base.index);
    else
        quick_read(selector, address.base, place.base, 2);
    place.offset = (int64_t)((uint64_t)place.offset + (uint64_t)address.offset);
    quick_add_offset(selector, place, words, count);
}

void quick_read(struct selector *selector, struct ir_operand operand, term *words, unsigned count)
{
    struct place number = {0};
    switch (operand.kind) {
    case IR_OPERAND_REGISTER:
        quick_read_register(selector, operand.index, words, count);
        words[0] ^= operand.flags & IR_OPERAND_NEGATED ? TERM_NEGATED : 0;
        return;
    case IR_OPERAND_SPECIAL: read_special(selector, operand.index, words, count); return;
    case IR_OPERAND_VARIABLE: read_address(selector, (struct ir_address){operand, 0}, words, count); return;
    case IR_OPERAND_ADDRESS: read_address(selector, ir_address_of(selector->function, operand), words, count); return;
    case IR_OPERAND_IMMEDIATE: number.offset = (int64_t)selector->function->constants.items[operand.index]; break;
    case IR_OPERAND_FUNCTION: number.offset = (int64_t)ir_function_address(operand.index); break;
    case IR_OPERAND_NONE: break;
    default: quick_decline(selector->compiler, "an operand of %s", selector->opcode->spelling); break;
    }
    if (count)
        quick_add_offset(selector, number, words, count);
    else
        words[0] = (number.offset != 0) != ((operand.flags & IR_OPERAND_NEGATED) != 0) ? TERM_NOTHING : TERM_FALSE;
}
