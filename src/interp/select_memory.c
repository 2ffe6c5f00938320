/* Loads, stores, atomics, fences and copies. */
#include "base/numbers.h"
#include "interp/select_operands.h"

#include <stddef.h>

enum { MAX_ACCESS_WORDS = 4, MAX_ALLOCA_ALIGNMENT = 256 };

static void emit_access(struct selector *selector, unsigned step, struct pair address, const value *words)
{
    const struct step_info *info = &step_infos[step];
    value operands[STEP_MAX_WORDS];
    for (unsigned i = 0; i < info->words - 2U; i++)
        operands[info->results ? i : i + 2] = words[i];
    operands[info->results] = address.low;
    operands[info->results + 1] = address.high;
    emit(selector, step, operands);
}

void emit_load(struct selector *selector, const value *words, struct pair address, unsigned bytes, bool is_volatile)
{
    static const uint16_t steps[2][5] = {{STEP_LOAD_U8, STEP_LOAD_U16, STEP_LOAD_B32, STEP_LOAD_B64, STEP_LOAD_B128},
                                         {STEP_VOLATILE_LOAD_U8, STEP_VOLATILE_LOAD_U16, STEP_VOLATILE_LOAD_B32,
                                          STEP_VOLATILE_LOAD_B64, STEP_VOLATILE_LOAD_B128}};
    emit_access(selector, steps[is_volatile][__builtin_ctz(bytes)], address, words);
}

void emit_store(struct selector *selector, struct pair address, const value *words, unsigned bytes, bool is_volatile)
{
    static const uint16_t steps[2][5] = {
        {STEP_STORE_B8, STEP_STORE_B16, STEP_STORE_B32, STEP_STORE_B64, STEP_STORE_B128},
        {STEP_VOLATILE_STORE_B8, STEP_VOLATILE_STORE_B16, STEP_VOLATILE_STORE_B32, STEP_VOLATILE_STORE_B64,
         STEP_VOLATILE_STORE_B128}};
    emit_access(selector, steps[is_volatile][__builtin_ctz(bytes)], address, words);
}

static void note_poll(struct selector *selector)
{
    selector->last_poll = selector->routine->operations.count + 1;
    selector->selection->polls = true;
}

static void emit_fence(struct selector *selector)
{
    enum ir_modifier scope = selector->opcode->choice[IR_GROUP_SCOPE];
    note_poll(selector);
    emit(selector,
         scope == IR_MOD_CTA   ? STEP_FENCE_BLOCK
         : scope == IR_MOD_SYS ? STEP_FENCE_SYSTEM
                               : STEP_FENCE_DEVICE,
         NULL);
}

static void fence_if(struct selector *selector, enum ir_modifier order)
{
    if (ir_has(selector->opcode, order) || ir_has(selector->opcode, IR_MOD_ACQ_REL))
        emit_fence(selector);
}

/* Programs also rely on the cache operators that pass by L1 to see other multiprocessors' stores. */
static bool is_strong(const struct ir_opcode *opcode)
{
    enum ir_modifier order = opcode->choice[IR_GROUP_ORDER];
    return (order != IR_MOD_NONE && order != IR_MOD_WEAK) ||
           ((ir_has(opcode, IR_MOD_CV) || ir_has(opcode, IR_MOD_CG)) && !ir_has(opcode, IR_MOD_NC));
}

static unsigned access_bytes(const struct ir_opcode *opcode)
{
    return opcode->vector * ir_types[opcode->type].bits / 8U;
}

static bool fits_variable(struct selector *selector, struct ir_address address)
{
    const struct ir_variable *variable = &selector->module->variables.items[address.base.index];
    unsigned bytes = access_bytes(selector->opcode);
    if (address.offset >= 0 && (uint64_t)address.offset + bytes <= align_up(variable->size, 4) &&
        address.offset % MIN(bytes, 4U) == 0)
        return true;
    decline(selector, "an access to %s that is misaligned or out of bounds", variable->name);
    return false;
}

/* Hands out the elements that begin `shift` bits into `words`. */
static void unpack_elements(struct selector *selector, const value *words, unsigned shift)
{
    enum ir_type type = selector->opcode->type;
    unsigned bits = ir_types[type].bits;
    for (unsigned i = 0; i < selector->opcode->vector; i++, shift += bits) {
        struct ir_operand element = ir_element(selector->function, selector->operands[0], i);
        if (bits == 128) {
            write_quad(selector, element, words);
        } else if (bits == 64) {
            write_operand(selector, element, (struct pair){words[shift / 32], words[shift / 32 + 1]});
        } else {
            value low = result_word(selector, element, 0);
            emit_field(selector, low, words[shift / 32], shift % 32, type);
            extend_result(selector, element, low, type);
        }
    }
}

/* A call's variables are words already, and most kernel parameters are among the interpreter's own. */
static bool load_without_memory(struct selector *selector, struct ir_address address)
{
    if (address.base.kind != IR_OPERAND_VARIABLE)
        return false;
    const struct ir_variable *variable = &selector->module->variables.items[address.base.index];
    unsigned bytes = access_bytes(selector->opcode);
    bool in_words = is_call_variable(selector, address.base);
    uint64_t offset = (in_words ? 0 : variable->offset) + (uint64_t)address.offset;
    if (!in_words && (variable->storage != IR_STORAGE_PARAMETER || offset > INLINE_PARAMETER_BYTES - bytes ||
                      offset % MIN(bytes, 4U)))
        return false;
    if (in_words && !fits_variable(selector, address))
        return true;
    value words[MAX_ACCESS_WORDS] = {0};
    bool is_direct = selector->opcode->vector == 1 && bytes >= 4 && !in_words;
    for (unsigned i = 0; i < divide_up(bytes, 4); i++) {
        if (in_words) {
            words[i] = call_variable_word(selector, address.base) + offset / 4 + i;
            continue;
        }
        words[i] = is_direct ? result_word(selector, selector->operands[0], i) : temporary(selector);
        EMIT(selector, STEP_LAUNCH_WORD, words[i],
             literal(offsetof(struct launch_block, parameters) + (offset / 4 + i) * 4));
    }
    if (!is_direct)
        unpack_elements(selector, words, offset % 4 * 8);
    else if (bytes == 4)
        extend_result(selector, selector->operands[0], words[0], selector->opcode->type);
    return true;
}

static void select_load(struct selector *selector)
{
    const struct ir_opcode *opcode = selector->opcode;
    if (load_without_memory(selector, ir_address_of(selector->function, selector->operands[1])))
        return;
    struct pair address = access_address(selector, opcode->space, selector->operands[1]);
    unsigned bytes = access_bytes(opcode), bits = ir_types[opcode->type].bits, element_words = (bits + 31) / 32;
    bool is_direct = bits >= 32 || (opcode->vector == 1 && ir_types[opcode->type].type_class != IR_CLASS_SIGNED);
    value words[MAX_ACCESS_WORDS] = {0};
    for (unsigned i = 0; i < divide_up(bytes, 4); i++)
        words[i] = is_direct
                       ? result_word(selector, ir_element(selector->function, selector->operands[0], i / element_words),
                                     i % element_words)
                       : temporary(selector);
    if (is_strong(opcode))
        note_poll(selector);
    emit_load(selector, words, address, bytes, is_strong(opcode));
    if (!is_direct)
        unpack_elements(selector, words, 0);
    for (unsigned i = 0; is_direct && bits < 64 && i < opcode->vector; i++)
        extend_result(selector, ir_element(selector->function, selector->operands[0], i), words[i], opcode->type);
    fence_if(selector, IR_MOD_ACQUIRE);
}

static void store_call_variable(struct selector *selector, struct ir_address address, const value *words)
{
    if (!fits_variable(selector, address))
        return;
    unsigned bytes = access_bytes(selector->opcode);
    value first = call_variable_word(selector, address.base) + (uint64_t)address.offset / 4;
    if (bytes < 4 && selector->module->variables.items[address.base.index].size > bytes)
        EMIT(selector, STEP_BFI_B32, first, words[0], first, literal((uint64_t)address.offset % 4 * 8),
             literal(bytes * 8));
    else
        for (unsigned i = 0; i < divide_up(bytes, 4); i++)
            emit_copy(selector, first + i, words[i]);
}

static void select_store(struct selector *selector)
{
    const struct ir_opcode *opcode = selector->opcode;
    struct ir_address address = ir_address_of(selector->function, selector->operands[0]);
    value words[MAX_ACCESS_WORDS] = {0};
    pack_elements(selector, selector->operands[1], opcode->vector, ir_types[opcode->type].bits, words);
    if (is_call_variable(selector, address.base)) {
        store_call_variable(selector, address, words);
        return;
    }
    fence_if(selector, IR_MOD_RELEASE);
    emit_store(selector, access_address(selector, opcode->space, selector->operands[0]), words, access_bytes(opcode),
               is_strong(opcode));
}

/* The elements from `first` on, as many as the step takes. */
static void emit_atomic(struct selector *selector, struct pair address, unsigned first, unsigned count)
{
    const struct ir_function *function = selector->function;
    bool has_result = selector->opcode->op == IR_OP_ATOM, is_wide = ir_types[selector->opcode->type].bits == 64;
    value operands[STEP_MAX_WORDS], *next = operands;
    for (unsigned i = first; has_result && i < first + count; i++)
        for (unsigned half = 0; half <= is_wide; half++)
            *next++ = result_word(selector, ir_element(function, selector->operands[0], i), half);
    *next++ = address.low;
    *next++ = address.high;
    for (unsigned source = 0; source <= ir_has(selector->opcode, IR_MOD_CAS); source++) {
        for (unsigned i = first; i < first + count; i++) {
            struct pair element =
                read_operand(selector, ir_element(function, selector->operands[has_result + 1 + source], i));
            *next++ = element.low;
            if (is_wide)
                *next++ = element.high;
        }
    }
    emit(selector, selector->step, operands);
}

/* A compare-and-swap has more words than a step can name, so what it expects goes ahead in a step of its own. */
static void emit_wide_exchange(struct selector *selector, struct pair address)
{
    bool compares = ir_has(selector->opcode, IR_MOD_CAS);
    value operands[STEP_MAX_WORDS] = {0};
    if (compares) {
        read_quad(selector, selector->operands[2], operands);
        emit(selector, STEP_EXPECT_B128, operands);
    }
    for (unsigned i = 0; i < 4; i++)
        operands[i] = result_word(selector, selector->operands[0], i);
    operands[4] = address.low;
    operands[5] = address.high;
    read_quad(selector, selector->operands[2 + compares], operands + 6);
    emit(selector, compares ? STEP_SWAP_IF_EXPECTED_B128 : STEP_SWAP_B128, operands);
}

static void select_atomic(struct selector *selector)
{
    const struct ir_opcode *opcode = selector->opcode;
    bool has_result = opcode->op == IR_OP_ATOM;
    if (opcode->type == IR_F32 && opcode->space != IR_SPACE_GLOBAL)
        selector->selection->shared_float_add_line = selector->instruction->line;
    if (has_result)
        note_poll(selector);
    fence_if(selector, IR_MOD_RELEASE);
    struct pair address = access_address(selector, opcode->space, selector->operands[has_result]);
    selector->staging |= opcode->vector == 8;
    if (opcode->type == IR_B128)
        emit_wide_exchange(selector, address);
    else
        emit_atomic(selector, address, 0, MIN(opcode->vector, 4));
    if (opcode->vector == 8)
        emit_atomic(selector, add_offset(selector, address, access_bytes(opcode) / 2), 4, 4);
    fence_if(selector, IR_MOD_ACQUIRE);
}

/* The copy happens at once, so there is never anything to wait for. */
static void select_copy(struct selector *selector)
{
    struct ir_operand limit = selector->operands[3];
    uint64_t bytes = selector->function->constants.items[selector->operands[2].index];
    if (bytes != 4 && bytes != 8 && bytes != 16) {
        decline(selector, "a cp.async of this size");
        return;
    }
    value words[MAX_ACCESS_WORDS] = {0}, available = literal(bytes);
    if (register_bits(selector, limit) == 1) {
        available = temporary(selector);
        EMIT(selector, STEP_SELP_B32, available, literal(0), literal(bytes), read_predicate(selector, limit));
    } else if (limit.kind != IR_OPERAND_NONE) {
        available = read_operand(selector, limit).low;
    }
    struct pair source = access_address(selector, IR_SPACE_GLOBAL, selector->operands[1]);
    bool is_whole = resolve(selector, available) == literal(bytes);
    for (unsigned i = 0; i < bytes / 4; i++) {
        words[i] = temporary(selector);
        if (!is_whole)
            EMIT(selector, STEP_LOAD_PARTIAL, words[i], source.low, source.high, available, literal(4 * i));
    }
    if (is_whole)
        emit_load(selector, words, source, (unsigned)bytes, false);
    emit_store(selector, access_address(selector, IR_SPACE_SHARED, selector->operands[0]), words, (unsigned)bytes,
               false);
}

static void select_alloca(struct selector *selector)
{
    struct selection *selection = selector->selection;
    struct ir_operand stated = selector->operands[2];
    uint64_t alignment = stated.kind == IR_OPERAND_NONE ? 1 : selector->function->constants.items[stated.index];
    if (alignment > MAX_ALLOCA_ALIGNMENT || (alignment & (alignment - 1)))
        decline(selector, "an alloca with this alignment");
    struct pair size = read_operand(selector, selector->operands[1]);
    value bytes = temporary(selector), address = temporary(selector);
    EMIT(selector, STEP_SELP_B32, bytes, literal(UINT32_MAX), size.low, size.high);
    EMIT(selector, STEP_ALLOCATE, address, bytes, literal(MAX(alignment, selection->frame_alignment) - 1),
         literal(selector->instruction->line));
    write_operand(selector, selector->operands[0],
                  (struct pair){compute(selector, STEP_ADD_U32, address, literal(IR_LOCAL_START)), literal(0)});
}

void select_memory(struct selector *selector)
{
    switch (selector->opcode->op) {
    case IR_OP_LD:
    case IR_OP_LDU: select_load(selector); break;
    case IR_OP_ST: select_store(selector); break;
    case IR_OP_ATOM:
    case IR_OP_RED: select_atomic(selector); break;
    case IR_OP_MEMBAR:
    case IR_OP_FENCE: emit_fence(selector); break;
    case IR_OP_CP_ASYNC: select_copy(selector); break;
    case IR_OP_ALLOCA: select_alloca(selector); break;
    case IR_OP_STACKSAVE:
        write_operand(selector, selector->operands[0],
                      (struct pair){compute(selector, STEP_SAVE_TOP, 0, 0), literal(0)});
        break;
    case IR_OP_STACKRESTORE: EMIT(selector, STEP_RESTORE_TOP, read_operand(selector, selector->operands[0]).low); break;
    case IR_OP_GRIDDEPCONTROL: /* The interpreter is never launched to overlap another grid. */
    case IR_OP_PREFETCH:
    case IR_OP_PREFETCHU:
    case IR_OP_CP_ASYNC_COMMIT_GROUP:
    case IR_OP_CP_ASYNC_WAIT_GROUP:
    case IR_OP_CP_ASYNC_WAIT_ALL: break;
    default: decline(selector, "%s", selector->opcode->spelling);
    }
}
