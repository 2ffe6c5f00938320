/* Which probes there are, and what their words mean. */
#include "sweep.h"

#include <stdlib.h>

void *checked(void *allocation)
{
    if (!allocation) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return allocation;
}

bool is_atomic(const struct ir_opcode *opcode)
{
    return opcode->op == IR_OP_ATOM || opcode->op == IR_OP_RED;
}

bool is_ordered(const struct ir_opcode *opcode)
{
    return opcode->choice[IR_GROUP_ORDER] || opcode->choice[IR_GROUP_SCOPE];
}

bool is_approximate(const struct ir_opcode *opcode)
{
    return ir_has(opcode, IR_MOD_APPROX) || ir_has(opcode, IR_MOD_FULL);
}

bool uses_carry(const struct ir_opcode *opcode)
{
    return opcode->properties & (IR_READS_CARRY | IR_WRITES_CARRY);
}

static unsigned destination_count(const struct ir_opcode *opcode)
{
    return opcode->rules[1].role == IR_ROLE_DESTINATION ? 2 : 1;
}

static enum ir_type vector_word_type(const struct ir_opcode *opcode, unsigned word)
{
    return word * 64 < (unsigned)opcode->vector * ir_types[opcode->type].bits ? opcode->type : IR_NONE;
}

enum ir_type input_type(const struct ir_opcode *opcode, unsigned column)
{
    if (is_atomic(opcode))
        return column < ATOMIC_C || ir_has(opcode, IR_MOD_CAS) ? vector_word_type(opcode, column % 2) : IR_NONE;
    unsigned rule = destination_count(opcode) + column;
    if (rule < opcode->rule_count)
        return opcode->rules[rule].type;
    return rule == opcode->rule_count && uses_carry(opcode) ? IR_PRED : IR_NONE;
}

enum ir_type output_type(const struct ir_opcode *opcode, unsigned column)
{
    if (is_atomic(opcode))
        return column < ATOMIC_RETURNED || opcode->op == IR_OP_ATOM ? vector_word_type(opcode, column % 2) : IR_NONE;
    if (column < destination_count(opcode))
        return opcode->rules[column].type;
    return column == 1 && uses_carry(opcode) ? IR_PRED : IR_NONE;
}

/* The rule of a source that stands in the instruction as one operand, or NULL. */
static const struct ir_operand_rule *source_rule(const struct ir_opcode *opcode, unsigned column)
{
    unsigned rule = destination_count(opcode) + column;
    if (is_atomic(opcode)) {
        if (opcode->vector > 1 || (column != ATOMIC_B && column != ATOMIC_C))
            return NULL;
        rule = (opcode->op == IR_OP_ATOM) + column / 2;
    }
    return rule < opcode->rule_count ? &opcode->rules[rule] : NULL;
}

bool is_literal(const struct probe *probe, unsigned column)
{
    const struct ir_operand_rule *rule = source_rule(probe->opcode, column);
    if (probe->shape == SHAPE_FIELD)
        return rule && column >= probe->column;
    return rule && (rule->role == IR_ROLE_CONSTANT || (probe->shape == SHAPE_IMMEDIATE && probe->column == column));
}

bool is_far_field(const struct probe *probe)
{
    return probe->shape == SHAPE_FIELD && probe->draw >= NEAR_FIELD_DRAWS;
}

/* ---- The list ---- */

/* Comparisons are many and have few ways to go wrong. */
static bool is_comparison(const struct ir_opcode *opcode)
{
    return opcode->op == IR_OP_SET || opcode->op == IR_OP_SETP;
}

static unsigned literal_draws(const struct ir_opcode *opcode, const struct ir_operand_rule *rule)
{
    enum ir_class type_class = ir_types[rule->type].type_class;
    if (rule->role == IR_ROLE_CONSTANT)
        return 256; /* Every truth table of lop3. */
    if (type_class == IR_CLASS_PREDICATE || ir_types[rule->type].elements > 1 ||
        (type_class == IR_CLASS_FLOAT && rule->type != IR_F32 && rule->type != IR_F64))
        return 0;
    return is_comparison(opcode) || opcode->op == IR_OP_CVT || is_atomic(opcode) ? 1 : 6;
}

static bool can_be_in_place(const struct ir_opcode *opcode, const struct ir_operand_rule *rule)
{
    return !is_atomic(opcode) && rule->role == IR_ROLE_SOURCE &&
           ir_types[rule->type].bits == ir_types[opcode->rules[0].type].bits;
}

static void add(struct probes *probes, struct probe probe)
{
    checked(ARRAY_PUSH(&probes->list, probe) ? probes : NULL);
}

static void add_other_shapes(struct probes *probes, const struct ir_opcode *opcode)
{
    const unsigned cases = 2 * BLOCK_THREADS;
    add(probes, (struct probe){opcode, SHAPE_GUARDED, .cases = cases});
    /* ptxas 13.0 fails on a flushed f64 to f32 conversion into a wider register. */
    if (opcode->rules[0].flags & IR_RULE_WIDER &&
        !(opcode->type == IR_F32 && opcode->source_type == IR_F64 && ir_has(opcode, IR_MOD_FTZ)))
        add(probes, (struct probe){opcode, SHAPE_WIDER, .cases = cases});
    for (unsigned column = 0; column < INPUT_WORDS; column++) {
        const struct ir_operand_rule *rule = source_rule(opcode, column);
        if (rule && rule->role == IR_ROLE_SOURCE)
            add(probes, (struct probe){opcode, SHAPE_CHAINED, column, .cases = cases});
        if (rule && can_be_in_place(opcode, rule))
            add(probes, (struct probe){opcode, SHAPE_IN_PLACE, column, .cases = cases});
        for (unsigned draw = 0; rule && draw < literal_draws(opcode, rule); draw++)
            add(probes, (struct probe){opcode, SHAPE_IMMEDIATE, column, draw, cases});
        /* Zero has a register of its own, and loses its carry when negated. */
        if (rule && rule->role == IR_ROLE_SOURCE && literal_draws(opcode, rule) && opcode->op != IR_OP_SET)
            add(probes, (struct probe){opcode, SHAPE_IMMEDIATE, column, ZERO_DRAW, cases});
    }
    for (unsigned draw = 0; (opcode->op == IR_OP_BFE || opcode->op == IR_OP_BFI) && draw < FIELD_DRAWS; draw++)
        add(probes, (struct probe){opcode, SHAPE_FIELD, opcode->op == IR_OP_BFE ? 1 : 2, draw, cases});
}

static unsigned plain_cases(const struct ir_opcode *opcode)
{
    return is_ordered(opcode) ? BLOCK_THREADS : is_comparison(opcode) ? 4 * BLOCK_THREADS : 32 * BLOCK_THREADS;
}

static void add_plain(struct probes *probes, const struct ir_opcode *opcode)
{
    add(probes, (struct probe){opcode, SHAPE_PLAIN, .cases = plain_cases(opcode)});
    if (is_atomic(opcode) && opcode->space == IR_SPACE_GENERIC && opcode->vector == 1)
        add(probes, (struct probe){opcode, SHAPE_VIA_SHARED, .cases = plain_cases(opcode)});
}

static void keep_opcode(void *user, const struct ir_opcode *opcode)
{
    struct probes *probes = user;
    /* An operand here is at most 64 bits. tests/engines has the .b128 atomics. */
    if (opcode->properties & IR_VALUE || (is_atomic(opcode) && opcode->type != IR_B128))
        checked(ARRAY_PUSH(&probes->opcodes, *opcode) ? probes : NULL);
}

void probes_list(struct probes *probes, unsigned sm)
{
    *probes = (struct probes){0};
    for (int op = 0; op < IR_OP_COUNT; op++)
        ir_opcode_enumerate((enum ir_op)op, keep_opcode, probes);
    const struct ir_opcode *begin = probes->opcodes.items, *end = begin + probes->opcodes.count;
    for (unsigned cases = 32 * BLOCK_THREADS; cases >= BLOCK_THREADS; cases /= 2)
        for (const struct ir_opcode *opcode = begin; opcode < end; opcode++)
            if (opcode->minimum_sm <= sm && plain_cases(opcode) == cases)
                add_plain(probes, opcode);
    for (const struct ir_opcode *opcode = begin; opcode < end; opcode++)
        if (opcode->minimum_sm <= sm && !is_ordered(opcode))
            add_other_shapes(probes, opcode);
}

void probes_release(struct probes *probes)
{
    free(probes->opcodes.items);
    free(probes->list.items);
}
