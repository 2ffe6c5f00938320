/* Parameters, shared arrays, tables, and loads and stores. */
#include "builder/notation.h"

#include "base/numbers.h"

#include <stdio.h>
#include <string.h>

enum { MAX_PARAMETER_BYTES = 4096, SHARED_ALIGNMENT = 16, MAX_VECTOR = 4 };

static struct ir_operand variable_operand(uint32_t variable)
{
    return (struct ir_operand){.kind = IR_OPERAND_VARIABLE, .index = variable};
}

static struct ir_operand make_list(ptxl_builder *b, enum ir_operand_kind kind, const struct ir_operand *items,
                                   unsigned count)
{
    struct ir_operand list = {kind, 0, (uint16_t)count, b->pools.items.count};
    for (unsigned i = 0; i < count; i++)
        builder_fits(b, ARRAY_PUSH(&b->pools.items, items[i]));
    return list;
}

static struct ir_operand make_address(ptxl_builder *b, struct ir_operand base, int32_t offset)
{
    struct ir_operand displacement = builder_operand(NUMBER(PTXL_S64, offset));
    if (!offset)
        displacement.count = IR_NONE; /* So that it is not printed. */
    return make_list(b, IR_OPERAND_ADDRESS, (struct ir_operand[]){base, displacement}, 2);
}

static bool is_taken(const ptxl_builder *b, const char *name)
{
    for (uint32_t i = 0; i < b->variables.count; i++)
        if (strcmp(b->variables.items[i].name, name) == 0)
            return true;
    return false;
}

static bool accepts_stored_type(ptxl_builder *b, ptxl_type type, const char *user)
{
    if (builder_accepts_type(b, type, user) && type == PTXL_BOOL)
        builder_refuse(b, PTXL_ERROR_ARGUMENT, "%s does not take bool; convert to or from an integer", user);
    return b && !b->mistake.status;
}

ptxl_value ptxl_build_parameter(ptxl_builder *b, ptxl_type type, const char *name)
{
    if (!accepts_stored_type(b, type, "a parameter"))
        return (ptxl_value){0};
    if (name && !builder_is_name(name))
        return builder_refuse(b, PTXL_ERROR_ARGUMENT, "'%s' cannot name a parameter; use letters, digits and _", name);
    if (name && is_taken(b, name))
        return builder_refuse(b, PTXL_ERROR_ARGUMENT, "there is already a parameter named '%s'", name);
    char numbered[32];
    snprintf(numbered, sizeof numbered, "parameter$%u", b->pools.parameters.count);
    struct ir_variable parameter = {.name = name ? name : numbered,
                                    .space = IR_SPACE_PARAM,
                                    .storage = IR_STORAGE_PARAMETER,
                                    .type = builder_ir_types[type],
                                    .alignment = type_bytes(type),
                                    .size = type_bytes(type),
                                    .offset = align_up(b->parameter_bytes, type_bytes(type))};
    b->parameter_bytes = (uint32_t)(parameter.offset + parameter.size);
    if (b->parameter_bytes > MAX_PARAMETER_BYTES)
        return builder_refuse(b, PTXL_ERROR_LIMIT, "a kernel's parameters are limited to %d bytes",
                              MAX_PARAMETER_BYTES);
    builder_fits(b, ARRAY_PUSH(&b->pools.parameters, variable_operand(builder_add_variable(b, parameter))));
    return builder_read_parameter(b, type, b->pools.parameters.count - 1);
}

ptxl_value builder_read_parameter(ptxl_builder *b, ptxl_type type, uint32_t position)
{
    if (b->mistake.status)
        return (ptxl_value){0};
    ptxl_value value = builder_register(b, type, VALUE_RESULT);
    struct ir_operand address = make_address(b, b->pools.parameters.items[position], 0);
    builder_emit(b, builder_opcode(b, "ld.param", builder_ir_types[type], IR_NONE), (struct guard){0},
                 (struct ir_operand[]){builder_operand(value), address}, 2);
    return value;
}

ptxl_value ptxl_build_shared(ptxl_builder *b, size_t bytes)
{
    if (!b || b->mistake.status)
        return (ptxl_value){0};
    if (bytes > INT32_MAX)
        return builder_refuse(b, PTXL_ERROR_LIMIT, "no GPU has %zu bytes of shared memory", bytes);
    uint32_t variable = bytes ? IR_NO_INDEX : b->dynamic_shared;
    if (variable == IR_NO_INDEX) {
        char name[32];
        snprintf(name, sizeof name, "shared$%u", b->variables.count);
        variable = builder_add_variable(b, (struct ir_variable){.name = name,
                                                                .space = IR_SPACE_SHARED,
                                                                .storage = IR_STORAGE_SHARED,
                                                                .type = IR_B8,
                                                                .is_extern = bytes == 0,
                                                                .alignment = SHARED_ALIGNMENT,
                                                                .size = bytes,
                                                                .function = bytes ? 0 : IR_NO_INDEX});
    }
    if (!bytes)
        b->dynamic_shared = variable;
    return builder_move(b, PTXL_U32, variable_operand(variable));
}

ptxl_value builder_table(ptxl_builder *b, uint32_t *variable, const char *name, const uint64_t *words, size_t count)
{
    if (*variable == IR_NO_INDEX)
        *variable = builder_add_variable(b, (struct ir_variable){.name = name,
                                                                 .space = IR_SPACE_CONST,
                                                                 .storage = IR_STORAGE_CONST,
                                                                 .type = IR_U64,
                                                                 .alignment = sizeof *words,
                                                                 .size = count * sizeof *words,
                                                                 .function = IR_NO_INDEX,
                                                                 .initial = (const uint8_t *)words,
                                                                 .initial_size = count * sizeof *words});
    return builder_move(b, PTXL_U64, variable_operand(*variable));
}

static bool accepts_address(ptxl_builder *b, ptxl_value address, const char *user)
{
    if (builder_accepts(b, address, user) && type_of(address) != PTXL_U32 && type_of(address) != PTXL_U64)
        builder_refuse(b, PTXL_ERROR_ARGUMENT, "%s needs an address, which is u64 or in shared memory u32, not %s",
                       user, builder_type_name(type_of(address)));
    return b && !b->mistake.status;
}

ptxl_value ptxl_build_element(ptxl_builder *b, ptxl_value address, ptxl_value index, uint32_t stride)
{
    if (!accepts_address(b, address, "element") || !builder_accepts(b, index, "element"))
        return (ptxl_value){0};
    ptxl_type type = type_of(index);
    if (type_is_float(type) || type == PTXL_BOOL)
        return builder_refuse(b, PTXL_ERROR_ARGUMENT, "an index cannot be %s", builder_type_name(type));
    if (stride == 1)
        return ADD(address, CONVERT(type_of(address), index));
    if (type_of(address) == PTXL_U64 && type_bytes(type) == 4 && stride <= INT32_MAX)
        return builder_compute(b, builder_opcode(b, "mad.wide", builder_ir_types[type], IR_NONE), PTXL_U64,
                               VALUES(index, NUMBER(type, stride), address));
    return FMA(CONVERT(type_of(address), index), stride, address);
}

void builder_access(ptxl_builder *b, struct access access, const ptxl_value *values)
{
    uint16_t number = builder_opcode(b, access.stem, builder_ir_types[type_of(values[0])], IR_NONE);
    if (b->mistake.status)
        return;
    unsigned count = MIN(b->opcodes.items[number].vector, MAX_VECTOR);
    bool stores = b->opcodes.items[number].op != IR_OP_LD;
    struct ir_operand items[MAX_VECTOR] = {0}, operands[2];
    for (unsigned i = 0; i < count; i++)
        items[i] = builder_operand(values[i]);
    operands[stores] = count > 1 ? make_list(b, IR_OPERAND_LIST, items, count) : items[0];
    operands[!stores] = make_address(b, builder_operand(builder_in_register(b, access.address)), access.offset);
    builder_emit(b, number, access.guard, operands, 2);
}

ptxl_value builder_load(ptxl_builder *b, const char *stem, ptxl_type type, ptxl_value address, int32_t offset)
{
    ptxl_value value = builder_register(b, type, VALUE_RESULT);
    builder_access(b, (struct access){.stem = stem, .address = address, .offset = offset}, &value);
    return b->mistake.status ? (ptxl_value){0} : value;
}

ptxl_value ptxl_build_load(ptxl_builder *b, ptxl_type type, ptxl_value address, int32_t offset)
{
    if (!accepts_address(b, address, "load") || !accepts_stored_type(b, type, "load"))
        return (ptxl_value){0};
    return builder_load(b, type_of(address) == PTXL_U32 ? "ld.shared" : "ld.global", type, address, offset);
}

static bool accepts_store(ptxl_builder *b, ptxl_value address, ptxl_value value, const char *user)
{
    return accepts_address(b, address, user) && builder_accepts(b, value, user) &&
           accepts_stored_type(b, type_of(value), user);
}

void ptxl_build_store(ptxl_builder *b, ptxl_value address, int32_t offset, ptxl_value value)
{
    const char *stem = type_of(address) == PTXL_U32 ? "st.shared" : "st.global";
    if (accepts_store(b, address, value, "store"))
        builder_access(b, (struct access){.stem = stem, .address = address, .offset = offset}, &value);
}

ptxl_value ptxl_build_atomic_add(ptxl_builder *b, ptxl_value address, int32_t offset, ptxl_value value)
{
    if (!accepts_store(b, address, value, "atomic_add"))
        return (ptxl_value){0};
    ptxl_type type = type_of(value);
    ptxl_value old = builder_register(b, type, VALUE_RESULT);
    struct ir_operand place = make_address(b, builder_operand(builder_in_register(b, address)), offset);
    const char *stem = type_of(address) == PTXL_U32 ? "atom.shared.add" : "atom.global.add";
    builder_emit(b, builder_opcode(b, stem, type == PTXL_S64 ? IR_U64 : builder_ir_types[type], IR_NONE),
                 (struct guard){0}, (struct ir_operand[]){builder_operand(old), place, builder_operand(value)}, 3);
    return old;
}

void ptxl_build_barrier(ptxl_builder *b)
{
    INSTRUCTION("barrier.sync", NUMBER(PTXL_U32, 0));
}
