/* Handlers for the commonest instructions, written as loops over whole rows for the compiler to vectorise. Each is
 * built once for every instruction set that pays, and the decoder picks by the host. */
#include "base/numbers.h"
#include "cpu/handlers.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

/* ---- The words that fast.def uses ---- */

#define S16(bits) ((int16_t)(bits))
#define S32(bits) ((int32_t)(bits))
#define F32(bits) ((union float_pun){.integer = (bits)}.real)
#define F64(bits) ((union double_pun){.integer = (bits)}.real)

union float_pun {
    uint32_t integer;
    float real;
};

union double_pun {
    uint64_t integer;
    double real;
};

enum { CANONICAL_NAN = 0x7fffffff };

INLINE uint32_t float_bits(float value)
{
    return __builtin_isnan(value) ? CANONICAL_NAN : (union float_pun){.real = value}.integer;
}

/* An integer that sorts as the float does, with -0 below +0. */
INLINE int32_t float_order(uint32_t bits)
{
    return S32(bits ^ (uint32_t)(S32(bits) >> 31) >> 1);
}

INLINE uint32_t float_extremum(uint32_t a, uint32_t b, bool first_wins)
{
    uint32_t winner = first_wins ? a : b;
    winner = __builtin_isnan(F32(b)) ? a : winner;
    return __builtin_isnan(F32(a)) ? float_bits(F32(b)) : winner;
}

INLINE uint32_t float_extremum_or_nan(uint32_t a, uint32_t b, bool first_wins)
{
    return __builtin_isunordered(F32(a), F32(b)) ? CANONICAL_NAN : first_wins ? a : b;
}

/* `tie` settles the sign of two zeros. NaN if either is. */
INLINE double double_extremum(uint64_t a, uint64_t b, bool first_wins, uint64_t tie)
{
    uint64_t winner = first_wins || __builtin_isnan(F64(a)) ? a : b;
    return F64(F64(a) == F64(b) ? tie : winner);
}

INLINE uint32_t flushed(uint32_t bits)
{
    return bits & 0x7f800000 ? bits : bits & 0x80000000;
}

INLINE uint32_t truncate_signed(float value)
{
    int32_t whole = (int32_t)(__builtin_fabsf(value) < 0x1p31F ? value : 0);
    whole = value >= 0x1p31F ? INT32_MAX : whole;
    return (uint32_t)(value <= -0x1p31F ? INT32_MIN : whole);
}

INLINE uint32_t truncate_unsigned(float value)
{
    uint32_t whole = (uint32_t)(value > 0 && value < 0x1p32F ? value : 0);
    return value >= 0x1p32F ? UINT32_MAX : whole;
}

INLINE uint64_t product(uint32_t a, uint32_t b)
{
    return (uint64_t)a * b;
}

INLINE uint32_t extract_field(uint32_t value, uint32_t position, uint32_t length)
{
    uint32_t above = UINT32_MAX << (length & 31) & -(uint32_t)(length < 32);
    return value >> (position & 31) & -(uint32_t)(position < 32) & ~above;
}

/* ---- Rows ---- */

typedef uint32_t row_0; /* An absent source, which the compiler drops. */
typedef uint32_t row_32;
typedef uint64_t row_64;

INLINE void *row_at(const struct cpu_warp *warp, const struct cpu_instruction *instruction, unsigned operand)
{
    return warp->registers + (size_t)instruction->rows[operand] * CPU_NARROW_ROW;
}

/* The rows change their type from one instruction to the next, so these stores must be free to alias. */
INLINE void spread_literals(const struct cpu_warp *warp, const struct cpu_instruction *instruction)
{
    typedef uint32_t __attribute__((may_alias)) narrow;
    typedef uint64_t __attribute__((may_alias)) wide;
    uint8_t *row = warp->registers;
    for (unsigned i = 0; i < CPU_MAX_LITERALS && instruction->literal_bytes[i]; i++, row += CPU_WIDE_ROW) {
        uint64_t value = instruction->literals[i];
        if (instruction->literal_bytes[i] == 4) {
            for (unsigned lane = 0; lane < WARP_SIZE; lane++)
                ((narrow *)row)[lane] = (uint32_t)value;
        } else {
            for (unsigned lane = 0; lane < WARP_SIZE; lane++)
                ((wide *)row)[lane] = value;
        }
    }
}

#define DEFINE_COMMIT(bits)                                                                                  \
    INLINE void commit_##bits(row_##bits *restrict row, const row_##bits *restrict values, uint32_t lanes)   \
    {                                                                                                        \
        if (lanes == ALL_LANES) {                                                                            \
            for (unsigned lane = 0; lane < WARP_SIZE; lane++)                                                \
                row[lane] = values[lane];                                                                    \
            return;                                                                                          \
        }                                                                                                    \
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)                                                    \
            row[lane] ^= (row[lane] ^ values[lane]) & -(row_##bits)((lanes & machine_lane_bits[lane]) != 0); \
    }
DEFINE_COMMIT(32)
DEFINE_COMMIT(64)

/* ---- Handlers ---- */

/* `each` runs for every lane, active or not, with a, b and c set. `after` runs before the results are stored. */
#define HANDLER(attributes, name, result_bits, a_bits, b_bits, c_bits, before, each, after)                         \
    attributes static const struct cpu_instruction *name(struct cpu_warp *warp,                                     \
                                                         const struct cpu_instruction *instruction, uint32_t lanes) \
    {                                                                                                               \
        spread_literals(warp, instruction);                                                                         \
        const row_##a_bits *a_row = row_at(warp, instruction, 1);                                                   \
        const row_##b_bits *b_row = row_at(warp, instruction, 2);                                                   \
        const row_##c_bits *c_row = row_at(warp, instruction, 3);                                                   \
        row_##result_bits results[WARP_SIZE];                                                                       \
        before;                                                                                                     \
        for (unsigned lane = 0; lane < WARP_SIZE; lane++) {                                                         \
            row_##a_bits a = a_row[lane];                                                                           \
            __attribute__((unused)) row_##b_bits b = b_row[lane];                                                   \
            __attribute__((unused)) row_##c_bits c = c_row[lane];                                                   \
            each;                                                                                                   \
        }                                                                                                           \
        after;                                                                                                      \
        commit_##result_bits(row_at(warp, instruction, 0), results, lanes);                                         \
        return instruction + 1;                                                                                     \
    }

#ifdef __x86_64__
#define HANDLERS(name, ...)                                                \
    HANDLER(, name##_plain, __VA_ARGS__)                                   \
    HANDLER(__attribute__((target("avx2,fma"))), name##_avx2, __VA_ARGS__) \
    HANDLER(__attribute__((target("avx512f,avx512dq,avx512vl,avx512bw,fma"))), name##_avx512, __VA_ARGS__)
#define HANDLER_NAMES(name) name##_plain, name##_avx2, name##_avx512
#else
#define HANDLERS(name, ...) HANDLER(, name##_plain, __VA_ARGS__)
#define HANDLER_NAMES(name) name##_plain
#endif

#define FAST(name, spellings, result_bits, a_bits, b_bits, c_bits, result) \
    HANDLERS(name, result_bits, a_bits, b_bits, c_bits, , results[lane] = (row_##result_bits)(result), )
#define FAST_DOUBLE(name, spellings, a_bits, b_bits, c_bits, result)                         \
    HANDLERS(name, 64, a_bits, b_bits, c_bits, uint64_t nan_lanes = 0,                       \
             results[lane] = (union double_pun){.real = (result)}.integer;                   \
             nan_lanes |= __builtin_isnan(F64(results[lane])) ? machine_lane_bits[lane] : 0, \
             if (nan_lanes & lanes) return cpu_run_arithmetic(warp, instruction, lanes))
#define FAST_CARRY(name, spellings, c_bits, writes, sum)                                                \
    HANDLERS(name, 32, 32, 32, c_bits, uint32_t *flags = (uint32_t *)(warp->registers + CPU_CARRY_ROW); \
             uint32_t carries[WARP_SIZE], __attribute__((unused)) uint32_t carry = flags[lane];         \
             results[lane] = (uint32_t)(sum);                                                           \
             carries[lane] = (uint32_t)((sum) >> 32), if (writes) commit_32(flags, carries, lanes))
#include "cpu/fast.def"

static const struct cpu_fast_form forms[] = {
#define FAST(name, spellings, result_bits, a_bits, b_bits, c_bits, result) \
    {{HANDLER_NAMES(name)}, spellings, {(result_bits) / 8, (a_bits) / 8, (b_bits) / 8, (c_bits) / 8}},
#define FAST_DOUBLE(name, spellings, a_bits, b_bits, c_bits, result) FAST(name, spellings, 64, a_bits, b_bits, c_bits, )
#define FAST_CARRY(name, spellings, c_bits, writes, sum) FAST(name, spellings, 32, 32, 32, c_bits, )
#include "cpu/fast.def"
};

/* ---- Choosing ---- */

enum cpu_vector_level cpu_host_vector_level(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
        return CPU_VECTORS_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return CPU_VECTORS_AVX2;
#endif
    return CPU_VECTORS_PLAIN;
}

static bool has_word(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *found = words; (found = strstr(found, word)); found++)
        if ((found == words || found[-1] == ' ') && (found[length] == ' ' || !found[length]))
            return true;
    return false;
}

const struct cpu_fast_form *cpu_fast_find(const struct ir_opcode *opcode)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (has_word(forms[i].spellings, opcode->spelling))
            return &forms[i];
    return NULL;
}

static bool take_register(const struct cpu_operand *operand, struct ir_operand_rule rule, uint16_t *row)
{
    *row = (uint16_t)(operand->index / CPU_NARROW_ROW);
    return (operand->kind == CPU_OPERAND_NARROW || operand->kind == CPU_OPERAND_WIDE) && !operand->negated &&
           !operand->value && operand->bits == ir_types[rule.type].bits &&
           operand->index / CPU_NARROW_ROW <= UINT16_MAX;
}

void cpu_fast_apply(const struct cpu_fast_form *form, enum cpu_vector_level level, const struct ir_opcode *opcode,
                    const struct cpu_operand *operands, struct cpu_instruction *instruction)
{
    struct cpu_instruction fast = {.run = form->run[level], .guard = instruction->guard};
    unsigned taken = 0, literals = 0;
    for (unsigned i = 0; i < opcode->rule_count; i++) {
        if (opcode->rules[i].flags & IR_RULE_PAIRED && operands[i].kind == CPU_OPERAND_NONE)
            continue;
        unsigned bytes = taken < COUNT_OF(form->bytes) ? form->bytes[taken] : 0;
        if (!bytes)
            return;
        if (operands[i].kind == CPU_OPERAND_IMMEDIATE && literals < CPU_MAX_LITERALS) {
            fast.literals[literals] = operands[i].value & cpu_mask_of(ir_types[opcode->rules[i].type].bits);
            fast.literal_bytes[literals] = (uint8_t)bytes;
            fast.rows[taken] = (uint16_t)(literals++ * CPU_WIDE_ROW / CPU_NARROW_ROW);
        } else if (!take_register(&operands[i], opcode->rules[i], &fast.rows[taken])) {
            return;
        }
        taken++;
    }
    *instruction = fast;
}
