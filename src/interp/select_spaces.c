/* State spaces: where variables stand, and how an address in each space becomes a generic one. */
#include "base/numbers.h"
#include "interp/select_operands.h"

#include <stddef.h>

enum { MAX_FRAME_BYTES = 512 * 1024, MAX_FRAME_ALIGNMENT = 256 };

/* In variable_places: the variable lives in words, not in the frame. */
#define IN_WORDS 0x80000000U

uint64_t parameter_bytes(const struct selector *selector, const struct ir_function *owner, struct ir_operand parameter)
{
    if (parameter.kind == IR_OPERAND_VARIABLE)
        return selector->module->variables.items[parameter.index].size;
    if (parameter.kind == IR_OPERAND_REGISTER)
        return MAX(ir_types[owner->register_types.items[parameter.index]].bits / 8U, 4U);
    return 8;
}

/* By size alone, and with all scalars alike, so that a caller needs nothing but its own operands. A structure's size
 * is a multiple of its alignment. */
uint32_t place_parameter(const struct selector *selector, uint32_t *end, uint64_t bytes)
{
    uint64_t natural = MIN(bytes & -bytes, (uint64_t)selector->selection->frame_alignment);
    uint64_t alignment = bytes > 8 ? MAX(natural, (uint64_t)FRAME_GRANULE) : 8;
    uint32_t offset = (uint32_t)align_up(*end, alignment);
    *end = (uint32_t)MIN(offset + align_up(bytes, alignment), 2 * (uint64_t)MAX_FRAME_BYTES);
    return offset;
}

/* Own parameters are marked by an offset plus one until the other variables have been told from them. */
static uint32_t place_own_parameters(struct selector *selector)
{
    const struct ir_function *function = selector->function;
    uint32_t end = 0;
    for (uint32_t i = 0; !function->is_kernel && i < function->results.count + function->parameters.count; i++) {
        struct ir_operand parameter = i < function->results.count
                                          ? function->results.items[i]
                                          : function->parameters.items[i - function->results.count];
        uint32_t offset = place_parameter(selector, &end, parameter_bytes(selector, function, parameter));
        if (parameter.kind == IR_OPERAND_VARIABLE)
            selector->selection->variable_places[parameter.index] = offset + 1;
    }
    return end;
}

uint32_t place_variables(struct selector *selector, uint32_t first)
{
    const struct ir_function *function = selector->function;
    uint32_t *places = selector->selection->variable_places;
    uint64_t end = place_own_parameters(selector), words = 0;
    for (uint32_t i = 0; i < function->references.count; i++) {
        uint32_t index = function->references.items[i].index;
        if (function->references.items[i].kind != IR_OPERAND_VARIABLE)
            continue;
        const struct ir_variable *variable = &selector->module->variables.items[index];
        if (variable->storage != IR_STORAGE_FRAME)
            continue;
        if (variable->alignment > MAX_FRAME_ALIGNMENT || variable->size > MAX_FRAME_BYTES) {
            decline(selector, "a function whose variable %s is larger than %d KiB, or aligned to more than %d bytes",
                    variable->name, MAX_FRAME_BYTES >> 10, MAX_FRAME_ALIGNMENT);
            return 0;
        }
        if (variable->function == IR_NO_INDEX || first + words >= IN_WORDS / 2) {
            decline(selector, "a function with the variable %s", variable->name);
            return 0;
        }
        if (places[index]) {
            places[index]--;
        } else if (variable->space == IR_SPACE_PARAM) {
            places[index] = IN_WORDS | (first + (uint32_t)words);
            words += divide_up(variable->size, 4);
        } else {
            places[index] = (uint32_t)align_up(end, MAX(variable->alignment, 1U));
            end = MIN(places[index] + variable->size, 2 * (uint64_t)MAX_FRAME_BYTES);
        }
    }
    if (end > MAX_FRAME_BYTES)
        decline(selector, "a function with more than %d bytes of local memory", MAX_FRAME_BYTES);
    selector->routine->frame_bytes = (uint32_t)align_up(end, selector->selection->frame_alignment);
    return (uint32_t)words;
}

bool is_call_variable(const struct selector *selector, struct ir_operand operand)
{
    return operand.kind == IR_OPERAND_VARIABLE && (selector->selection->variable_places[operand.index] & IN_WORDS);
}

uint32_t call_variable_word(const struct selector *selector, struct ir_operand operand)
{
    return selector->selection->variable_places[operand.index] & ~IN_WORDS;
}

static struct pair literal_pair(uint64_t bits)
{
    return (struct pair){literal(bits), literal(bits >> 32)};
}

static int64_t space_start(enum ir_space space)
{
    switch (space) {
    case IR_SPACE_SHARED: return IR_SHARED_START;
    case IR_SPACE_LOCAL: return IR_LOCAL_START;
    case IR_SPACE_PARAM: return IR_PARAMETER_START;
    default: return 0;
    }
}

struct pair variable_address(struct selector *selector, uint32_t index, int64_t offset)
{
    const struct engine_kernel *kernel = selector->selection->kernel;
    const struct ir_variable *variable = &selector->module->variables.items[index];
    uint32_t place = selector->selection->variable_places[index];
    switch (variable->storage) {
    case IR_STORAGE_GLOBAL:
        if (variable->is_extern)
            break;
        return literal_pair(kernel->global_addresses[index] + (uint64_t)offset);
    case IR_STORAGE_SHARED:
        return literal_pair(IR_SHARED_START + kernel->layout->shared_offsets[index] + (uint64_t)offset);
    case IR_STORAGE_PARAMETER:
        selector->selection->kernel_parameter_escapes = true;
        return literal_pair(IR_PARAMETER_START + variable->offset + (uint64_t)offset);
    case IR_STORAGE_CONST:
        if (variable->is_extern)
            break;
        return literal_pair(variable->offset + (uint64_t)offset);
    case IR_STORAGE_FRAME:
        if ((place & IN_WORDS) || place % MAX(variable->alignment, 1U))
            break;
        place += IR_LOCAL_START;
        if (selector->function->is_kernel)
            return literal_pair(place + (uint64_t)offset);
        return add_offset(selector, (struct pair){compute(selector, STEP_FRAME_OFFSET, literal(place), 0), literal(0)},
                          offset);
    default: break;
    }
    decline(selector, "this use of %s", variable->name);
    return literal_pair(0);
}

struct pair frame_address(struct selector *selector, uint32_t offset)
{
    if (selector->function->is_kernel)
        return COMPUTE_PAIR(selector, STEP_LOCAL_ADDRESS, literal(0), literal(offset));
    return COMPUTE_PAIR(selector, STEP_FRAME_ADDRESS, literal(offset));
}

/* In a .func, a pointer into .param is taken to be to its own parameters, which stand in local memory. */
static enum ir_space pointer_space(struct selector *selector, enum ir_space space)
{
    if (space != IR_SPACE_PARAM || selector->function->is_kernel)
        return space;
    selector->selection->parameter_pointer_line = selector->instruction->line;
    return IR_SPACE_LOCAL;
}

/* The generic address of the space's first byte. Local memory is laid out flat if a pointer to it is ever used. */
static struct pair space_base(struct selector *selector, enum ir_space space, bool is_dereferenced)
{
    if (space == IR_SPACE_CONST)
        return literal_pair(selector->selection->kernel->const_address);
    unsigned local = is_dereferenced ? STEP_FLAT_LOCAL_BASE : STEP_LOCAL_BASE;
    return compute_pair(selector,
                        space == IR_SPACE_SHARED  ? STEP_SHARED_BASE
                        : space == IR_SPACE_LOCAL ? local
                                                  : STEP_PARAMETER_BASE,
                        NULL);
}

static struct pair from_base(struct selector *selector, enum ir_space space, value offset, int64_t displacement)
{
    struct pair base = space_base(selector, space, true);
    value known = resolve(selector, offset);
    if (known & LITERAL)
        return add_offset(selector, base, (uint32_t)((uint32_t)known + (uint64_t)displacement));
    return COMPUTE_PAIR(selector, STEP_OFFSET_ADDRESS, offset, literal((uint64_t)displacement), base.low, base.high);
}

struct pair access_address(struct selector *selector, enum ir_space space, struct ir_operand operand)
{
    struct ir_address address = ir_address_of(selector->function, operand);
    if (address.base.kind == IR_OPERAND_VARIABLE) {
        const struct ir_variable *variable = &selector->module->variables.items[address.base.index];
        if (variable->storage == IR_STORAGE_FRAME && !is_call_variable(selector, address.base))
            return frame_address(selector,
                                 selector->selection->variable_places[address.base.index] + (uint32_t)address.offset);
        space = variable->space;
    }
    struct pair base = read_operand(selector, address.base);
    space = pointer_space(selector, space);
    if (space == IR_SPACE_GENERIC || space == IR_SPACE_GLOBAL)
        return add_offset(selector, base, address.offset);
    int64_t displacement = (int64_t)((uint64_t)address.offset - (uint64_t)space_start(space));
    if (space == IR_SPACE_SHARED || space == IR_SPACE_LOCAL)
        return COMPUTE_PAIR(selector, space == IR_SPACE_SHARED ? STEP_SHARED_ADDRESS : STEP_LOCAL_ADDRESS, base.low,
                            literal((uint64_t)displacement));
    return from_base(selector, space, base.low, displacement);
}

void select_cvta(struct selector *selector)
{
    struct ir_operand destination = selector->operands[0];
    struct pair source = read_operand(selector, selector->operands[1]);
    enum ir_space space = pointer_space(selector, selector->opcode->space);
    if (space == IR_SPACE_GLOBAL) {
        write_operand(selector, destination, source);
        return;
    }
    bool to_space = ir_has(selector->opcode, IR_MOD_TO);
    struct pair base = space_base(selector, space, !to_space);
    value low = result_word(selector, destination, 0), high = result_word(selector, destination, 1);
    if (to_space) {
        EMIT(selector, STEP_ADD_U32, low, compute(selector, STEP_SUB_U32, source.low, base.low),
             literal((uint64_t)space_start(space)));
        emit_copy(selector, high, literal(0));
    } else {
        source = add_offset(selector, source, -space_start(space));
        EMIT(selector, STEP_ADD_U64, low, high, source.low, source.high, base.low, base.high);
    }
}

static value is_within(struct selector *selector, struct pair address, enum ir_space space)
{
    const struct engine_kernel *kernel = selector->selection->kernel;
    value size = literal(space == IR_SPACE_CONST ? selector->module->const_bytes
                                                 : selector->module->functions.items[kernel->function].parameter_bytes);
    if (space == IR_SPACE_SHARED || space == IR_SPACE_LOCAL)
        size = compute(selector, STEP_LAUNCH_WORD,
                       literal(space == IR_SPACE_SHARED ? offsetof(struct launch_block, shared_bytes)
                                                        : offsetof(struct launch_block, stack_bytes)),
                       0);
    struct pair base = space_base(selector, space, false);
    struct pair distance = COMPUTE_PAIR(selector, STEP_SUB_U64, address.low, address.high, base.low, base.high);
    value within = temporary(selector);
    EMIT(selector, STEP_SETP_LT_U64, within, distance.low, distance.high, size, literal(0));
    return within;
}

/* The parameter window lies within the global one. */
void select_isspacep(struct selector *selector)
{
    struct pair address = read_operand(selector, selector->operands[1]);
    value truth;
    if (selector->opcode->space == IR_SPACE_GLOBAL) {
        truth = is_within(selector, address, IR_SPACE_SHARED);
        truth = compute(selector, STEP_OR_B32, truth, is_within(selector, address, IR_SPACE_LOCAL));
        truth = compute(selector, STEP_OR_B32, truth, is_within(selector, address, IR_SPACE_CONST));
        truth = compute(selector, STEP_XOR_B32, truth, literal(1));
    } else {
        truth = is_within(selector, address, selector->opcode->space);
    }
    emit_copy(selector, result_word(selector, selector->operands[0], 0), truth);
}
