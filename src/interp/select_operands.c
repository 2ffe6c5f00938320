#include "interp/select_operands.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

void decline(struct selector *selector, const char *format, ...)
{
    if (selector->status)
        return;
    char what[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    uint32_t line = selector->instruction ? selector->instruction->line : selector->function->line;
    selector->status =
        fail_at(selector->selection->diagnostic, PTXL_ERROR_DECLINED, line, 0, "the interp engine cannot run %s", what);
}

void require_memory(struct selector *selector, bool obtained)
{
    if (!obtained && !selector->status)
        selector->status = fail_memory(selector->selection->diagnostic);
}

bool grow_operations(struct selector *selector)
{
    struct routine *routine = selector->routine;
    if (!REGION_RESERVE(routine->region, &routine->operations, 1) ||
        !REGION_RESERVE(routine->region, &routine->operands, STEP_MAX_WORDS)) {
        require_memory(selector, false);
        return false;
    }
    uint32_t by_operands = (routine->operands.capacity - routine->operands.count) / STEP_MAX_WORDS;
    selector->operations_with_room = MIN(routine->operations.capacity, routine->operations.count + by_operands);
    return true;
}

/* A move has a handler for a literal. */
static inline void append_move(struct selector *selector, uint32_t to, uint32_t from, bool is_literal)
{
    struct draft draft;
    draft.step = STEP_MOVE;
    draft.literals = is_literal ? 1 << 1 : 0;
    draft.operands[0] = to;
    draft.operands[1] = from;
    append_fitted(selector, &draft, 1, 2);
}

void hold_literals(struct selector *selector, struct draft *draft, unsigned literals)
{
    draft->literals &= ~literals;
    for (; literals; literals &= literals - 1) {
        unsigned index = (unsigned)__builtin_ctz(literals);
        append_move(selector, FIRST_LITERAL_WORD + index, draft->operands[index], true);
        draft->operands[index] = FIRST_LITERAL_WORD + index;
    }
}

ALWAYS_INLINE void emit_counted(struct selector *selector, unsigned step, const value *operands, unsigned results,
                                unsigned count)
{
    struct draft draft;
    draft.step = step;
    resolve_sources(selector, &draft, operands, results, count);
    append_draft(selector, &draft, results, count);
}

void emit(struct selector *selector, unsigned step, const value *operands)
{
    const struct step_info *info = &step_infos[step];
    switch (COUNTS(info->results, info->words)) {
#define AS_CASE(results, words) \
    case COUNTS(results, words): emit_counted(selector, step, operands, results, words); break;
        COMMON_COUNTS(AS_CASE)
#undef AS_CASE
    default: emit_counted(selector, step, operands, info->results, info->words);
    }
}

/* Later reads go to the source where they can, which usually leaves the copy dead. In a loop the source may be written
 * again while the copy is still wanted, so there only a literal lasts beyond the block. */
void emit_copy(struct selector *selector, value to, value from)
{
    struct word *words = selector->routine->words, *word = &words[to];
    from = resolve(selector, from);
    bool lasts =
        (word->flags & WORD_WRITTEN_ONCE) &&
        ((from & LITERAL) || (!selector->depth && (words[from].flags & WORD_WRITTEN_ONCE) && words[from].written_at));
    if (!lasts || word->crossing_reads) {
        value source = resolve(selector, from);
        append_move(selector, (uint32_t)to, (uint32_t)source, source & LITERAL);
    }
    word->copy_of = (uint32_t)from;
    word->flags |= WORD_COPY | (from & LITERAL ? WORD_LITERAL : 0) | (lasts ? WORD_LASTING : 0);
}

value compute(struct selector *selector, unsigned step, value a, value b)
{
    value result = temporary(selector);
    EMIT(selector, step, result, a, b);
    return result;
}

struct pair compute_pair(struct selector *selector, unsigned step, const value *sources)
{
    value operands[STEP_MAX_WORDS] = {0};
    operands[0] = temporary(selector);
    operands[1] = temporary(selector);
    for (unsigned i = 2; i < step_infos[step].words; i++)
        operands[i] = sources[i - 2]; /* NOLINT(clang-analyzer-core.uninitialized.Assign): as in emit_counted */
    emit(selector, step, operands);
    return (struct pair){operands[0], operands[1]};
}

struct pair add_offset(struct selector *selector, struct pair base, int64_t offset)
{
    value low = resolve(selector, base.low), high = resolve(selector, base.high);
    if (low & high & LITERAL) {
        uint64_t sum = (high << 32 | (uint32_t)low) + (uint64_t)offset;
        return (struct pair){literal(sum), literal(sum >> 32)};
    }
    if (!offset)
        return base;
    return COMPUTE_PAIR(selector, STEP_ADD_U64, base.low, base.high, literal((uint64_t)offset),
                        literal((uint64_t)offset >> 32));
}

static struct pair read_special(struct selector *selector, enum ir_special special)
{
#define LAUNCH_WORD(field)                                     \
    {                                                          \
        STEP_LAUNCH_WORD, offsetof(struct launch_block, field) \
    }
#define REAL(id) [IR_SPECIAL_##id] = {STEP_##id}
    static const struct {
        uint16_t step, first, second;
    } readers[IR_SPECIAL_COUNT] = {
        [IR_SPECIAL_TID_X] = {STEP_THREAD_FIELD, 0, THREAD_Y_SHIFT},
        [IR_SPECIAL_TID_Y] = {STEP_THREAD_FIELD, THREAD_Y_SHIFT, THREAD_Z_SHIFT - THREAD_Y_SHIFT},
        [IR_SPECIAL_TID_Z] = {STEP_THREAD_FIELD, THREAD_Z_SHIFT, THREAD_WARP_SHIFT - THREAD_Z_SHIFT},
        [IR_SPECIAL_WARPID] = {STEP_THREAD_FIELD, THREAD_WARP_SHIFT, 32 - THREAD_WARP_SHIFT},
        [IR_SPECIAL_CTAID_X] = {STEP_BLOCK_X},
        [IR_SPECIAL_CTAID_Y] = {STEP_BLOCK_FIELD, 0, BLOCK_Z_SHIFT},
        [IR_SPECIAL_CTAID_Z] = {STEP_BLOCK_FIELD, BLOCK_Z_SHIFT, 32 - BLOCK_Z_SHIFT},
        [IR_SPECIAL_NTID_X] = LAUNCH_WORD(block_x),
        [IR_SPECIAL_NTID_Y] = LAUNCH_WORD(block_y),
        [IR_SPECIAL_NTID_Z] = LAUNCH_WORD(block_z),
        [IR_SPECIAL_NCTAID_X] = LAUNCH_WORD(grid_x),
        [IR_SPECIAL_NCTAID_Y] = LAUNCH_WORD(grid_y),
        [IR_SPECIAL_NCTAID_Z] = LAUNCH_WORD(grid_z),
        [IR_SPECIAL_DYNAMIC_SMEM_SIZE] = LAUNCH_WORD(dynamic_shared_bytes),
        REAL(LANEID),
        REAL(NWARPID),
        REAL(SMID),
        REAL(NSMID),
        REAL(GRIDID),
        REAL(LANEMASK_EQ),
        REAL(LANEMASK_LE),
        REAL(LANEMASK_LT),
        REAL(LANEMASK_GE),
        REAL(LANEMASK_GT),
        REAL(CLOCK),
        REAL(CLOCK_HI),
        REAL(CLOCK64),
        REAL(GLOBALTIMER),
        REAL(GLOBALTIMER_LO),
        REAL(GLOBALTIMER_HI),
    };
    unsigned step = readers[special].step;
    if (step_infos[step].results == 2)
        return COMPUTE_PAIR(selector, step, 0);
    return (struct pair){compute(selector, step, literal(readers[special].first), literal(readers[special].second)),
                         literal(0)};
}

struct pair read_rare_operand(struct selector *selector, struct ir_operand operand)
{
    struct ir_address address = {operand, 0};
    if (operand.kind == IR_OPERAND_ADDRESS)
        address = ir_address_of(selector->function, operand);
    if (address.base.kind == IR_OPERAND_SPECIAL)
        return read_special(selector, address.base.index);
    if (address.base.kind == IR_OPERAND_VARIABLE)
        return variable_address(selector, address.base.index, address.offset);
    if (address.base.kind == IR_OPERAND_REGISTER)
        return add_offset(selector, read_operand(selector, address.base), address.offset);
    if (address.base.kind == IR_OPERAND_FUNCTION) {
        const struct ir_function *function = &selector->module->functions.items[address.base.index];
        if (!function->is_defined || function->is_kernel)
            decline(selector, "this use of the address of %s", function->name);
        return (struct pair){literal(ir_function_address(address.base.index) + (uint64_t)address.offset), literal(0)};
    }
    if (address.base.kind != IR_OPERAND_NONE)
        decline(selector, "%s with this operand", selector->opcode->spelling);
    return (struct pair){literal((uint64_t)address.offset), literal((uint64_t)address.offset >> 32)};
}

void read_quad(struct selector *selector, struct ir_operand operand, value *words)
{
    struct pair low = read_operand(selector, operand);
    bool is_whole = register_bits(selector, operand) == 128;
    words[0] = low.low;
    words[1] = is_whole ? low.low + 1 : low.high;
    for (unsigned i = 2; i < 4; i++)
        words[i] = is_whole ? low.low + i : literal(0);
}

value read_predicate(struct selector *selector, struct ir_operand operand)
{
    value truth = read_operand(selector, operand).low;
    bool negated = operand.flags & IR_OPERAND_NEGATED;
    if (truth & LITERAL)
        return literal(((uint32_t)truth != 0) != negated);
    return negated ? compute(selector, STEP_XOR_B32, truth, literal(1)) : truth;
}

value stage_result(struct selector *selector, uint32_t word)
{
    selector->staged[selector->staged_count].to = word;
    return selector->staged[selector->staged_count++].from = temporary(selector);
}

void write_operand(struct selector *selector, struct ir_operand operand, struct pair source)
{
    if (operand.kind == IR_OPERAND_REGISTER)
        emit_copy(selector, result_word(selector, operand, 0), source.low);
    if (register_bits(selector, operand) == 64)
        emit_copy(selector, result_word(selector, operand, 1), source.high);
}

void write_quad(struct selector *selector, struct ir_operand operand, const value *words)
{
    for (unsigned i = 0; i < 4; i++)
        emit_copy(selector, result_word(selector, operand, i), words[i]);
}

void extend_result(struct selector *selector, struct ir_operand operand, value low, enum ir_type type)
{
    if (register_bits(selector, operand) != 64)
        return;
    if (ir_types[type].type_class == IR_CLASS_SIGNED)
        EMIT(selector, STEP_SHR_S32, result_word(selector, operand, 1), low, literal(31));
    else
        emit_copy(selector, result_word(selector, operand, 1), literal(0));
}

void emit_field(struct selector *selector, value to, value source, unsigned position, enum ir_type type)
{
    unsigned bits = ir_types[type].bits;
    bool is_signed = ir_types[type].type_class == IR_CLASS_SIGNED;
    if (bits >= 32)
        emit_copy(selector, to, source);
    else if (!is_signed && !position)
        EMIT(selector, STEP_AND_B32, to, source, literal((1U << bits) - 1));
    else
        EMIT(selector, is_signed ? STEP_BFE_S32 : STEP_BFE_U32, to, source, literal(position), literal(bits));
}

void pack_elements(struct selector *selector, struct ir_operand list, unsigned count, unsigned bits, value *words)
{
    if (bits == 128) {
        read_quad(selector, list, words);
        return;
    }
    for (unsigned i = 0; i < count; i++) {
        struct pair element = read_operand(selector, ir_element(selector->function, list, i));
        value *word = &words[i * bits / 32];
        if (i * bits % 32 == 0) {
            *word = element.low;
        } else {
            value packed = temporary(selector);
            EMIT(selector, STEP_BFI_B32, packed, element.low, *word, literal(i * bits % 32), literal(bits));
            *word = packed;
        }
        if (bits == 64)
            word[1] = element.high;
    }
}
