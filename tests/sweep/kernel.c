/* Writes a batch as one PTX kernel. Each probe is a scope that loads %s0..., runs its instruction and stores %d0.... */
#include "base/numbers.h"
#include "sweep.h"

#include <inttypes.h>
#include <string.h>

struct writer {
    struct text *ptx;
    const struct probe *probe;
    const struct input *first; /* Literals come from the first case. */
    size_t row;                /* The index of that case in the batch. */
};

/* The size of the register for a rule: 1 for a predicate. Bytes sit in 16 bits where they may, as compilers have it. */
static unsigned register_bits(const struct writer *writer, struct ir_operand_rule rule)
{
    unsigned bits = ir_types[rule.type].bits;
    if (!(rule.flags & IR_RULE_WIDER))
        return bits;
    return writer->probe->shape == SHAPE_WIDER ? 64 : MAX(bits, 16);
}

static void declare(const struct writer *writer, char letter, unsigned number, unsigned bits)
{
    if (bits == 1)
        text_format(writer->ptx, ".reg .pred %%%c%u;\n", letter, number);
    else
        text_format(writer->ptx, ".reg .b%u %%%c%u;\n", bits, letter, number);
}

static size_t input_offset(const struct writer *writer, unsigned column)
{
    return writer->row * sizeof(struct input) + column * sizeof(uint64_t);
}

static size_t output_offset(const struct writer *writer, unsigned column)
{
    return writer->row * sizeof(struct output) + column * sizeof(uint64_t);
}

static void load(const struct writer *writer, unsigned number, unsigned bits, size_t offset)
{
    declare(writer, 's', number, bits);
    if (bits > 1)
        text_format(writer->ptx, "ld.global.b%u %%s%u, [%%in+%zu];\n", bits, number, offset);
    else
        text_format(writer->ptx, "ld.global.b32 %%word, [%%in+%zu];\nsetp.%s.b32 %%s%u, %%word, 0;\n", offset,
                    writer->probe->shape == SHAPE_GUARDED ? "eq" : "ne", number);
}

static void store(const struct writer *writer, char letter, unsigned number, unsigned bits, size_t offset)
{
    if (bits > 1)
        text_format(writer->ptx, "st.global.b%u [%%out+%zu], %%%c%u;\n", bits, offset, letter, number);
    else
        text_format(writer->ptx, "selp.b32 %%word, 1, 0, %%%c%u;\nst.global.b32 [%%out+%zu], %%word;\n", letter, number,
                    offset);
}

/* A destination that a guard may leave unwritten starts with a known value. */
static void declare_destination(const struct writer *writer, unsigned number, unsigned bits)
{
    declare(writer, 'd', number, bits);
    if (writer->probe->shape != SHAPE_GUARDED)
        return;
    if (bits == 1)
        text_format(writer->ptx, "setp.lt.u32 %%d%u, %%thread, 13;\n", number);
    else
        text_format(writer->ptx, "cvt.u%u.u64 %%d%u, %%noise;\n", bits, number);
}

/* In a chained probe, passes the register through an instruction that leaves it as it was. */
static void chain(const struct writer *writer, char letter, unsigned number, unsigned bits)
{
    if (writer->probe->shape != SHAPE_CHAINED || bits == 8)
        return;
    if (bits == 1)
        text_format(writer->ptx, "xor.pred %%%c%u, %%%c%u, %%never;\n", letter, number, letter, number);
    else
        text_format(writer->ptx, "xor.b%u %%%c%u, %%%c%u, %%zero%u;\n", bits, letter, number, letter, number, bits);
}

static void write_mnemonic(const struct writer *writer)
{
    const struct probe *probe = writer->probe;
    if (probe->shape == SHAPE_GUARDED)
        text_put(writer->ptx, strlen(probe->opcode->spelling) % 2 ? "@%guard " : "@!%guard ");
    text_format(writer->ptx, "%s ", probe->opcode->spelling);
}

static void write_source(const struct writer *writer, unsigned column, unsigned number)
{
    enum ir_type type = input_type(writer->probe->opcode, column);
    uint64_t value = writer->first->words[column] & UINT64_MAX >> (64 - ir_types[type].bits);
    if (!is_literal(writer->probe, column))
        text_format(writer->ptx, ", %s%%s%u", type == IR_PRED && writer->probe->shape == SHAPE_GUARDED ? "!" : "",
                    number);
    else if (type == IR_F32)
        text_format(writer->ptx, ", 0f%08" PRIX64, value);
    else if (type == IR_F64)
        text_format(writer->ptx, ", 0d%016" PRIX64, value);
    else
        text_format(writer->ptx, ", 0x%" PRIx64, value);
}

/* ---- Value instructions ---- */

static void write_value_probe(const struct writer *writer)
{
    const struct probe *probe = writer->probe;
    const struct ir_opcode *opcode = probe->opcode;
    unsigned first_source = opcode->rules[1].role == IR_ROLE_DESTINATION ? 2 : 1;
    unsigned sources = opcode->rule_count - first_source, destinations = first_source;
    if (opcode->rules[1].flags & IR_RULE_OPTIONAL && (probe->shape == SHAPE_IMMEDIATE || probe->shape == SHAPE_CHAINED))
        destinations = 1;

    for (unsigned i = 0; i < sources; i++)
        if (!is_literal(probe, i))
            load(writer, i, register_bits(writer, opcode->rules[first_source + i]), input_offset(writer, i));
    for (unsigned i = 0; i < destinations; i++)
        declare_destination(writer, i, register_bits(writer, opcode->rules[i]));
    if (uses_carry(opcode))
        text_format(writer->ptx, "ld.global.b32 %%word, [%%in+%zu];\nadd.cc.u32 %%word, %%word, 0xffffffff;\n",
                    input_offset(writer, sources));
    chain(writer, 's', probe->column, register_bits(writer, opcode->rules[first_source + probe->column]));

    write_mnemonic(writer);
    char letter = probe->shape == SHAPE_IN_PLACE ? 's' : 'd';
    unsigned result = probe->shape == SHAPE_IN_PLACE ? probe->column : 0;
    text_format(writer->ptx, "%%%c%u%s", letter, result, destinations == 2 ? "|%d1" : "");
    for (unsigned i = 0; i < sources; i++)
        write_source(writer, i, i);
    text_put(writer->ptx, ";\n");

    chain(writer, 'd', 0, register_bits(writer, opcode->rules[0]));
    if (uses_carry(opcode))
        text_format(writer->ptx, "addc.u32 %%word, 0, 0;\nst.global.b32 [%%out+%zu], %%word;\n",
                    output_offset(writer, 1));
    for (unsigned i = 0; i < destinations; i++)
        store(writer, i ? 'd' : letter, i ? i : result, register_bits(writer, opcode->rules[i]),
              output_offset(writer, i));
}

/* ---- Atomics. Each thread has 16 bytes of its own: in its output, or in shared memory. ---- */

static bool is_in_shared(const struct probe *probe)
{
    return probe->opcode->space == IR_SPACE_SHARED || probe->shape == SHAPE_VIA_SHARED;
}

static void copy_cell(const struct writer *writer, const char *from_space, const char *from, size_t from_offset,
                      const char *to_space, const char *to, size_t to_offset)
{
    for (size_t i = 0; i < 16; i += 8)
        text_format(writer->ptx, "ld.%s.b64 %%long, [%s+%zu];\nst.%s.b64 [%s+%zu], %%long;\n", from_space, from,
                    from_offset + i, to_space, to, to_offset + i);
}

static void write_list(const struct writer *writer, const char *before, char letter, unsigned count)
{
    text_put(writer->ptx, before);
    for (unsigned i = 0; i < count; i++)
        text_format(writer->ptx, "%s%%%c%u", i ? ", " : count > 1 ? "{" : "", letter, i);
    text_put(writer->ptx, count > 1 ? "}" : "");
}

static void write_atomic_instruction(const struct writer *writer)
{
    const struct ir_opcode *opcode = writer->probe->opcode;
    write_mnemonic(writer);
    if (opcode->op == IR_OP_ATOM) {
        write_list(writer, "", 'd', opcode->vector);
        text_put(writer->ptx, ", ");
    }
    if (is_in_shared(writer->probe))
        text_put(writer->ptx, opcode->space == IR_SPACE_SHARED ? "[%cell]" : "[%generic_cell]");
    else
        text_format(writer->ptx, "[%s+%zu]", opcode->space == IR_SPACE_GLOBAL ? "%out" : "%generic_out",
                    output_offset(writer, ATOMIC_MEMORY));
    if (opcode->vector > 1)
        write_list(writer, ", ", 's', opcode->vector);
    else
        write_source(writer, ATOMIC_B, 0);
    if (ir_has(opcode, IR_MOD_CAS))
        write_source(writer, ATOMIC_C, 1);
    text_put(writer->ptx, ";\n");
}

static void write_atomic_probe(const struct writer *writer)
{
    const struct ir_opcode *opcode = writer->probe->opcode;
    unsigned bits = ir_types[opcode->type].bits, results = opcode->op == IR_OP_ATOM ? opcode->vector : 0;
    bool shared = is_in_shared(writer->probe);
    size_t memory = output_offset(writer, ATOMIC_MEMORY);

    copy_cell(writer, "global", "%in", input_offset(writer, ATOMIC_MEMORY), shared ? "shared" : "global",
              shared ? "%cell" : "%out", shared ? 0 : memory);
    for (unsigned i = 0; i < opcode->vector; i++)
        load(writer, i, bits, input_offset(writer, ATOMIC_B) + i * bits / 8);
    if (ir_has(opcode, IR_MOD_CAS))
        load(writer, 1, bits, input_offset(writer, ATOMIC_C));
    for (unsigned i = 0; i < results; i++)
        declare_destination(writer, i, bits);
    chain(writer, 's', writer->probe->column == ATOMIC_C, bits);

    write_atomic_instruction(writer);

    if (results)
        chain(writer, 'd', 0, bits);
    for (unsigned i = 0; i < results; i++)
        store(writer, 'd', i, bits, output_offset(writer, ATOMIC_RETURNED) + i * bits / 8);
    if (shared)
        copy_cell(writer, "shared", "%cell", 0, "global", "%out", memory);
}

/* ---- The kernel ---- */

static void write_prologue(struct text *ptx, unsigned sm)
{
    text_format(ptx,
                ".version 8.3\n.target sm_%u\n.address_size 64\n"
                ".visible .entry sweep(.param .u64 inputs, .param .u64 outputs, .param .u64 zero)\n{\n"
                ".reg .pred %%guard, %%never;\n.reg .b16 %%zero16;\n.reg .b32 %%thread, %%word, %%cell, %%zero32;\n"
                ".reg .b64 %%in, %%out, %%generic_out, %%generic_cell, %%long, %%noise, %%zero64;\n"
                "ld.param.u64 %%zero64, [zero];\ncvt.u32.u64 %%zero32, %%zero64;\ncvt.u16.u64 %%zero16, %%zero64;\n"
                "setp.ne.b32 %%never, %%zero32, 0;\n"
                "mov.u32 %%thread, %%tid.x;\nmov.u32 %%word, %%ctaid.x;\nmad.lo.u32 %%thread, %%word, %d, %%thread;\n"
                "cvt.u64.u32 %%noise, %%thread;\nmul.lo.u64 %%noise, %%noise, 0xbf58476d1ce4e5b9;\n"
                "mul.lo.u32 %%word, %%thread, 0x9e3779b9;\nsetp.lt.s32 %%guard, %%word, 0;\n"
                "ld.param.u64 %%in, [inputs];\nmad.wide.u32 %%in, %%thread, %zu, %%in;\n"
                "ld.param.u64 %%out, [outputs];\nmad.wide.u32 %%generic_out, %%thread, %zu, %%out;\n"
                "cvta.to.global.u64 %%in, %%in;\ncvta.to.global.u64 %%out, %%generic_out;\n",
                sm, BLOCK_THREADS, sizeof(struct input), sizeof(struct output));
}

static void write_cells(struct text *ptx)
{
    text_format(ptx,
                ".shared .align 16 .b8 cells[%d];\n"
                "mov.u32 %%word, %%tid.x;\nmov.u32 %%cell, cells;\nmad.lo.u32 %%cell, %%word, 16, %%cell;\n"
                "cvt.u64.u32 %%generic_cell, %%cell;\ncvta.shared.u64 %%generic_cell, %%generic_cell;\n",
                16 * BLOCK_THREADS);
}

void kernel_write(const struct batch *batch, struct text *ptx)
{
    unsigned sm = IR_BASELINE_SM;
    bool shared = false;
    for (unsigned i = 0; i < batch->count; i++) {
        sm = MAX(sm, batch->probes[i].opcode->minimum_sm);
        shared |= is_in_shared(&batch->probes[i]);
    }
    write_prologue(ptx, sm);
    if (shared)
        write_cells(ptx);
    for (unsigned i = 0; i < batch->count; i++) {
        size_t row = (size_t)i * batch->cases;
        struct writer writer = {ptx, &batch->probes[i], &batch->inputs[row], row};
        text_put(ptx, "{\n");
        if (is_atomic(writer.probe->opcode))
            write_atomic_probe(&writer);
        else
            write_value_probe(&writer);
        text_put(ptx, "}\n");
    }
    text_put(ptx, "ret;\n}\n");
    checked(ptx->failed ? NULL : ptx);
}
