#include "variants.h"

#include "base/numbers.h"

#include <string.h>

/* Variants with an optional hint, which the enumeration leaves out. */
static const char *const hinted[] = {
    "ld.global.nc.L1::no_allocate.L2::128B.v4.f32",
    "ld.shared.cv.u8",
    "ld.acquire.gpu.L1::evict_last.L2::cache_hint.b64",
    "ld.volatile.global.L2::256B.u32",
    "st.weak.global.wt.L2::cache_hint.v2.s16",
    "st.release.sys.L1::evict_first.f64",
    "atom.global.exch.L2::cache_hint.b32",
    "red.add.noftz.L2::cache_hint.v8.bf16",
    "cp.async.ca.shared.global.L2::cache_hint.L2::64B",
    "createpolicy.fractional.L2::evict_first.L2::evict_unchanged.b64",
};

bool variants_visit(void (*visit)(void *user, const struct ir_opcode *opcode), void *user)
{
    for (int op = 0; op < IR_OP_COUNT; op++)
        ir_opcode_enumerate((enum ir_op)op, visit, user);
    for (size_t i = 0; i < COUNT_OF(hinted); i++) {
        struct ir_opcode opcode;
        struct diagnostic diagnostic;
        if (ir_opcode_decode(hinted[i], strlen(hinted[i]), &opcode, &diagnostic) != PTXL_OK)
            return false;
        visit(user, &opcode);
    }
    return true;
}

static void write_register(struct text *text, const struct ir_opcode *opcode, struct ir_operand_rule rule)
{
    unsigned count = ir_rule_elements(opcode, rule);
    for (unsigned i = 0; i < count; i++)
        text_format(text, "%sr%u_%u", i ? ", " : count > 1 || rule.listed ? "{" : "", ir_types[rule.type].bits, i);
    text_put(text, count > 1 || rule.listed ? "}" : "");
}

static void write_operand(struct text *text, const struct ir_opcode *opcode, struct ir_operand_rule rule)
{
    switch (rule.role) {
    case IR_ROLE_CONSTANT: text_put(text, opcode->op == IR_OP_PMEVENT ? "1" : "16"); break;
    case IR_ROLE_TARGET: text_put(text, opcode->op == IR_OP_BRX ? "table" : "end"); break;
    case IR_ROLE_ADDRESS:
        text_put(text, opcode->space != IR_SPACE_PARAM ? "[r64_0]" : opcode->op == IR_OP_ST ? "[out]" : "[in]");
        break;
    default:
        text_put(text, rule.flags & IR_RULE_NEGATABLE && rule.type == IR_PRED ? "!" : "");
        write_register(text, opcode, rule);
    }
}

static bool may_be_literal(const struct ir_opcode *opcode, struct ir_operand_rule rule)
{
    return rule.role == IR_ROLE_SOURCE && (rule.type == IR_B32 || rule.type == IR_U32 || rule.type == IR_S32) &&
           ir_rule_elements(opcode, rule) == 1 && !rule.listed;
}

void variant_write(struct text *text, const struct ir_opcode *opcode, bool sparsely)
{
    text_format(text, "%s %s", opcode->spelling, opcode->op == IR_OP_CALL ? "callee" : "");
    for (unsigned i = 0; i < opcode->rule_count; i++) {
        struct ir_operand_rule rule = opcode->rules[i];
        if (sparsely && rule.flags & IR_RULE_OPTIONAL)
            continue;
        text_put(text, i == 0 ? "" : rule.flags & IR_RULE_PAIRED ? "|" : ", ");
        if (sparsely && may_be_literal(opcode, rule))
            text_put(text, opcode->op == IR_OP_BAR || opcode->op == IR_OP_BARRIER ? "0" : "1");
        else
            write_operand(text, opcode, rule);
    }
    text_put(text, ";\n");
}
