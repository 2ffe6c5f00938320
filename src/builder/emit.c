/* A builder's life, its values, and the instructions that everything else is made of. */
#include "builder/builder.h"

#include "base/numbers.h"
#include "runtime/error.h"
#include "runtime/sized.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const uint8_t builder_ir_types[TYPE_COUNT] = {IR_F32, IR_F64, IR_S32, IR_U32, IR_S64, IR_U64, IR_PRED};

enum ir_type builder_bits_type(ptxl_type type)
{
    return type == PTXL_BOOL ? IR_PRED : type_bytes(type) == 8 ? IR_B64 : IR_B32;
}

const char *builder_type_name(ptxl_type type)
{
    return type == PTXL_BOOL ? "bool" : ir_types[builder_ir_types[type]].name;
}

/* ---- Mistakes ---- */

ptxl_value builder_refuse(ptxl_builder *b, ptxl_status status, const char *format, ...)
{
    if (!b->mistake.status) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(b->mistake.message, sizeof b->mistake.message, format, arguments);
        va_end(arguments);
        b->mistake.status = status;
    }
    return (ptxl_value){0};
}

bool builder_fits(ptxl_builder *b, bool fits)
{
    if (!fits)
        builder_refuse(b, PTXL_ERROR_MEMORY, "out of memory");
    return fits;
}

bool builder_accepts(ptxl_builder *b, ptxl_value value, const char *user)
{
    if (!b || b->mistake.status)
        return false;
    if (kind_of(value) != VALUE_NONE && type_of(value) <= PTXL_BOOL &&
        value.id >> VALUE_INDEX_SHIFT <
            (kind_of(value) == VALUE_CONSTANT ? b->pools.constants.count : b->register_counts[type_of(value)]))
        return true;
    builder_refuse(b, PTXL_ERROR_ARGUMENT, "%s was given something that is not one of this builder's values", user);
    return false;
}

bool builder_accepts_as(ptxl_builder *b, ptxl_value value, ptxl_type type, const char *user)
{
    if (!builder_accepts(b, value, user))
        return false;
    if (type_of(value) != type)
        builder_refuse(b, PTXL_ERROR_ARGUMENT, "%s needs %s here, not %s; convert it first", user,
                       builder_type_name(type), builder_type_name(type_of(value)));
    return !b->mistake.status;
}

bool builder_accepts_type(ptxl_builder *b, ptxl_type type, const char *user)
{
    if (b && (unsigned)type > PTXL_BOOL)
        builder_refuse(b, PTXL_ERROR_ARGUMENT, "%s was given %d, which is not a ptxl_type", user, (int)type);
    return b && !b->mistake.status;
}

/* ---- Values ---- */

static ptxl_value make_value(ptxl_type type, enum value_kind kind, uint32_t index)
{
    return (ptxl_value){index << VALUE_INDEX_SHIFT | kind << VALUE_KIND_SHIFT | type};
}

ptxl_type ptxl_value_type(ptxl_value value)
{
    return type_of(value);
}

static ptxl_value refuse_size(ptxl_builder *b)
{
    return builder_refuse(b, PTXL_ERROR_LIMIT, "a kernel is limited to %d values and as many constants", MAX_VALUES);
}

ptxl_value builder_register(ptxl_builder *b, ptxl_type type, enum value_kind kind)
{
    if (b->pools.register_types.count == MAX_VALUES)
        return refuse_size(b);
    b->pools.register_types.count++; /* Only counted: builder_finish fills the pool. */
    return make_value(type, kind, b->register_counts[type]++);
}

ptxl_value builder_in_register(ptxl_builder *b, ptxl_value value)
{
    return kind_of(value) == VALUE_CONSTANT ? ptxl_build_variable(b, value) : value;
}

uint64_t builder_constant_bits(const ptxl_builder *b, ptxl_value constant)
{
    return b->pools.constants.items[constant.id >> VALUE_INDEX_SHIFT];
}

struct ir_operand builder_operand(ptxl_value value)
{
    uint32_t index = value.id >> VALUE_INDEX_SHIFT;
    if (kind_of(value) == VALUE_CONSTANT)
        return (struct ir_operand){IR_OPERAND_IMMEDIATE, 0, builder_ir_types[type_of(value)], index};
    return (struct ir_operand){IR_OPERAND_REGISTER, 0, 0, index * 8 + type_of(value)};
}

ptxl_value ptxl_build_bits(ptxl_builder *b, ptxl_type type, uint64_t bits)
{
    if (!builder_accepts_type(b, type, "a constant"))
        return (ptxl_value){0};
    if (type == PTXL_BOOL) /* A guard or a selector must be a register. */
        return ptxl_build_convert(b, PTXL_BOOL, ptxl_build_bits(b, PTXL_U32, bits != 0));
    if (b->pools.constants.count >= MAX_VALUES)
        return refuse_size(b);
    if (!builder_fits(b, ARRAY_PUSH(&b->pools.constants, type_bytes(type) == 8 ? bits : (uint32_t)bits)))
        return (ptxl_value){0};
    return make_value(type, VALUE_CONSTANT, b->pools.constants.count - 1);
}

ptxl_value ptxl_build_number(ptxl_builder *b, ptxl_type type, double number)
{
    if (!builder_accepts_type(b, type, "a constant"))
        return (ptxl_value){0};
    union {
        float f32;
        double f64;
        uint32_t u32;
        uint64_t u64;
    } bits;
    if (type == PTXL_F32) {
        bits.f32 = (float)number;
        return ptxl_build_bits(b, type, bits.u32);
    }
    bits.f64 = number;
    if (type == PTXL_F64)
        return ptxl_build_bits(b, type, bits.u64);
    double span = type == PTXL_BOOL ? 2 : type_bytes(type) == 8 ? 0x1p64 : 0x1p32;
    double least = type_is_signed(type) ? -span / 2 : 0;
    if (!(number >= least && number < least + span) || number != floor(number))
        return builder_refuse(b, PTXL_ERROR_ARGUMENT, "%s cannot hold %.17g", builder_type_name(type), number);
    return ptxl_build_bits(b, type, number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number);
}

/* ---- Instructions ---- */

uint16_t builder_opcode_named(ptxl_builder *b, const char *mnemonic)
{
    size_t length = strlen(mnemonic);
    uint32_t number = 0;
    if (b->mistake.status || name_table_find(&b->opcode_numbers, mnemonic, length, &number))
        return (uint16_t)number;
    struct ir_opcode opcode;
    struct diagnostic cause;
    number = b->opcodes.count;
    if (ir_opcode_decode(mnemonic, length, &opcode, &cause)) {
        builder_refuse(b, PTXL_ERROR_ARGUMENT, "%s", cause.message);
    } else if (number == UINT16_MAX) {
        builder_refuse(b, PTXL_ERROR_LIMIT, "a kernel is limited to %d different mnemonics", UINT16_MAX);
    } else {
        const char *name = arena_copy(&b->arena, mnemonic, length);
        builder_fits(b, name && ARRAY_PUSH(&b->opcodes, opcode) &&
                            name_table_set(&b->opcode_numbers, name, length, number));
    }
    return (uint16_t)number;
}

static __attribute__((noinline)) void cache_opcode(ptxl_builder *b, struct cached_opcode *cached, const char *stem,
                                                   enum ir_type type, enum ir_type source_type)
{
    char mnemonic[IR_MAX_SPELLING];
    snprintf(mnemonic, sizeof mnemonic, "%s%s%s%s%s", stem, type ? "." : "", ir_types[type].name,
             source_type ? "." : "", ir_types[source_type].name);
    *cached = (struct cached_opcode){stem, type, source_type, builder_opcode_named(b, mnemonic)};
}

uint16_t builder_opcode(ptxl_builder *b, const char *stem, enum ir_type type, enum ir_type source_type)
{
    size_t hash = (uintptr_t)stem * 7 + (size_t)type * 61 + (size_t)source_type * 199;
    struct cached_opcode *cached = &b->opcode_cache[hash % OPCODE_CACHE_SIZE];
    if (cached->stem != stem || cached->type != type || cached->source_type != source_type)
        cache_opcode(b, cached, stem, type, source_type);
    return cached->opcode;
}

/* To a new block, since that gets huge pages and a reallocated one does not. A fourfold step keeps the copying small,
 * and what is never touched costs nothing. */
static __attribute__((noinline)) bool move_pool(void *items, uint32_t count, uint32_t *capacity, size_t item_size)
{
    void *old, *moved = NULL;
    uint32_t room = 0;
    if (!array_grow(&moved, &room, 4 * ((size_t)count + IR_MAX_OPERANDS), item_size))
        return false;
    memcpy(&old, items, sizeof old);
    if (count)
        memcpy(moved, old, count * item_size);
    free(old);
    memcpy(items, &moved, sizeof moved);
    *capacity = room;
    return true;
}

#define POOL_RESERVE(pool, extra)                 \
    ((pool).capacity - (pool).count >= (extra) || \
     move_pool(&(pool).items, (pool).count, &(pool).capacity, sizeof *(pool).items))

/* Gives the place for its operands, or NULL after a mistake. */
static inline struct ir_operand *add_instruction(ptxl_builder *b, uint16_t opcode, struct guard guard)
{
    struct ir_pools *pools = &b->pools;
    if (b->mistake.status ||
        !builder_fits(b, POOL_RESERVE(pools->instructions, 1) && POOL_RESERVE(pools->operands, IR_MAX_OPERANDS)))
        return NULL;
    uint32_t first = pools->operands.count;
    uint8_t count = b->opcodes.items[opcode].rule_count;
    pools->operands.count += count;
    pools->instructions.items[pools->instructions.count++] = (struct ir_instruction){
        .opcode = opcode,
        .operand_count = count,
        .guard_negated = guard.negated,
        .guard = guard.condition.id ? builder_operand(guard.condition).index : IR_NO_INDEX,
        .first_operand = first,
    };
    return pools->operands.items + first;
}

void builder_emit(ptxl_builder *b, uint16_t opcode, struct guard guard, const struct ir_operand *operands,
                  unsigned count)
{
    struct ir_operand *places = add_instruction(b, opcode, guard);
    for (unsigned i = 0, given = 0; places && i < b->opcodes.items[opcode].rule_count; i++) {
        bool is_left_out = b->opcodes.items[opcode].rules[i].flags & IR_RULE_OPTIONAL || given == count;
        places[i] = is_left_out ? (struct ir_operand){0} : operands[given++];
    }
}

ptxl_value builder_compute(ptxl_builder *b, uint16_t opcode, ptxl_type result, const ptxl_value *sources,
                           unsigned count)
{
    ptxl_value value = builder_register(b, result, VALUE_RESULT);
    struct ir_operand operands[IR_MAX_OPERANDS];
    operands[0] = builder_operand(value);
    for (unsigned i = 0; i < MIN(count, IR_MAX_OPERANDS - 1); i++)
        operands[1 + i] = builder_operand(sources[i]);
    builder_emit(b, opcode, (struct guard){0}, operands, 1 + count);
    return b->mistake.status ? (ptxl_value){0} : value;
}

/* Most of any kernel comes this way, so it writes straight into the pool. */
__attribute__((flatten)) ptxl_value builder_typed(ptxl_builder *b, const char *stem, const ptxl_value *sources,
                                                  unsigned count)
{
    ptxl_type type = type_of(sources[0]);
    ptxl_value value = builder_register(b, type, VALUE_RESULT);
    struct ir_operand *places =
        add_instruction(b, builder_opcode(b, stem, builder_ir_types[type], IR_NONE), (struct guard){0});
    if (!places)
        return (ptxl_value){0};
    places[0] = builder_operand(value);
    for (unsigned i = 0; i < count; i++)
        places[1 + i] = builder_operand(sources[i]);
    return value;
}

uint32_t builder_add_variable(ptxl_builder *b, struct ir_variable variable)
{
    variable.source_name = variable.name = arena_copy(&b->arena, variable.name, strlen(variable.name));
    variable.element_bytes = ir_types[variable.type].bits / 8;
    return builder_fits(b, variable.name && ARRAY_PUSH(&b->variables, variable)) ? b->variables.count - 1 : IR_NO_INDEX;
}

/* ---- The builder ---- */

/* Our own names all have a `$`. */
bool builder_is_name(const char *name)
{
    size_t length = 0;
    while (isascii(name[length]) && (isalnum((unsigned char)name[length]) || name[length] == '_'))
        length++;
    return length && !name[length] && !isdigit((unsigned char)name[0]) && strcmp(name, "_") != 0 &&
           strcmp(name, "WARP_SZ") != 0;
}

static ptxl_status create(const ptxl_builder_options *options, ptxl_builder **builder, struct diagnostic *diagnostic)
{
    ptxl_builder_options chosen;
    if (options_copy(&chosen, sizeof chosen, options, diagnostic))
        return diagnostic->status;
    const char *name = chosen.name ? chosen.name : "kernel";
    if (!builder_is_name(name))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "'%s' cannot name a kernel; use letters, digits and _", name);
    ptxl_builder *b = calloc(1, sizeof *b);
    if (!b || !(b->name = arena_copy(&b->arena, name, strlen(name)))) {
        free(b);
        return fail_memory(diagnostic);
    }
    b->fast_math = chosen.fast_math;
    b->sm = IR_BASELINE_SM;
    b->dynamic_shared = b->pi_table = IR_NO_INDEX;
    *builder = b;
    return PTXL_OK;
}

ptxl_status ptxl_builder_create(const ptxl_builder_options *options, ptxl_builder **builder, ptxl_error **error)
{
    if (!builder)
        return error_report_null(__func__, error);
    *builder = NULL;
    struct diagnostic diagnostic;
    return create(options, builder, &diagnostic) ? error_report(&diagnostic, NULL, NULL, error) : PTXL_OK;
}

void ptxl_builder_free(ptxl_builder *b)
{
    if (!b)
        return;
#define RELEASE(element, name) free(b->pools.name.items);
    IR_POOLS(RELEASE)
#undef RELEASE
    free(b->opcodes.items);
    free(b->variables.items);
    free(b->placed_labels.items);
    free(b->blocks.items);
    name_table_release(&b->opcode_numbers);
    arena_release(&b->arena);
    free(b);
}

ptxl_status ptxl_builder_check(const ptxl_builder *b, ptxl_error **error)
{
    if (!b)
        return error_report_null(__func__, error);
    return b->mistake.status ? error_report(&b->mistake, NULL, NULL, error) : PTXL_OK;
}

size_t ptxl_builder_instruction_count(const ptxl_builder *b)
{
    return b ? b->pools.instructions.count : 0;
}
