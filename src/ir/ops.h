/* The op table's interface. ops.def states every instruction once; the parser, the checker, the interpreter's
 * generator, the instruction sweep and the coverage page all read it through these functions. */
#ifndef PTXLAB_IR_OPS_H
#define PTXLAB_IR_OPS_H

#include "base/diagnostic.h"
#include "ir/modifiers.h"
#include "ir/types.h"

#include <stdbool.h>

enum ir_op {
#define OP(id, ...) IR_OP_##id,
#define FORM(...)
#define NATIVE_FORM(...)
#define NATIVE_WORDS(...)
#include "ir/ops.def"
    IR_OP_COUNT
};

enum ir_property {
    IR_VALUE = 1 << 0, /* Its results depend on its scalar sources and the carry flag alone. */
    IR_MEMORY = 1 << 1,
    IR_CONTROL = 1 << 2,
    IR_COLLECTIVE = 1 << 3,  /* Waits for other threads. */
    IR_NATIVE_ONLY = 1 << 4, /* Its operands are parsed but not modelled, so only NVIDIA's compiler can take it. */
    IR_READS_CARRY = 1 << 5,
    IR_WRITES_CARRY = 1 << 6,
    IR_CONTRACTIBLE = 1 << 7, /* A float add, sub or mul with no rounding stated, which ptxas may fuse. */
    /* Written with one source more than its rules, it is a variant for native alone: min and max of three. */
    IR_NATIVE_WITH_EXTRA_SOURCE = 1 << 8,
    /* ptxas 13.0 lets it write its destination even when its guard is false. A branch around it is compiled rightly. */
    IR_GUARD_MISCOMPILED = 1 << 9,
    /* Old PTX's shfl or vote with no `.sync`. It has no member mask: the threads that run it together take part. */
    IR_UNSYNCED = 1 << 10,
    IR_QUICK_ONLY = 1 << 11,      /* Inline SASS. It has no rules, and no variants to enumerate. */
    IR_NOT_INTERPRETED = 1 << 12, /* Every engine but interp takes it. */
    IR_OPEN_ENDED = 1 << 13,      /* A variant that fits none of its forms is left for ptxas to judge. */
};

struct ir_op_info {
    const char *name;
    const char *help;
    uint32_t properties;
};

extern const struct ir_op_info ir_ops[IR_OP_COUNT];

/* `.shared::cta` is IR_SPACE_SHARED, and `.param::entry` and `.param::func` are IR_SPACE_PARAM. */
enum ir_space { IR_SPACE_GENERIC, IR_SPACE_GLOBAL, IR_SPACE_SHARED, IR_SPACE_LOCAL, IR_SPACE_CONST, IR_SPACE_PARAM };
enum { IR_SPACE_COUNT = IR_SPACE_PARAM + 1 };

/* With no leading dot; "" for the generic space. */
extern const char *const ir_space_names[IR_SPACE_COUNT];

enum ir_role {
    IR_ROLE_DESTINATION,
    IR_ROLE_SOURCE,
    IR_ROLE_CONSTANT, /* A source that must be a literal, such as lop3's table. */
    IR_ROLE_ADDRESS,
    IR_ROLE_TARGET, /* A label, or a .branchtargets table. */
};

enum ir_rule_flag {
    IR_RULE_OPTIONAL = 1 << 0,
    IR_RULE_PAIRED = 1 << 1,       /* The `p` of `d|p`. */
    IR_RULE_VECTOR = 1 << 2,       /* A list of `vector` elements when that is above 1. */
    IR_RULE_NEGATABLE = 1 << 3,    /* `!p` is allowed. */
    IR_RULE_WIDER = 1 << 4,        /* The register may be wider than the type: results extend, sources are cut. */
    IR_RULE_OR_PREDICATE = 1 << 5, /* A predicate may stand here instead: cp.async's ignore-src. */
};

struct ir_operand_rule {
    uint8_t role;   /* enum ir_role */
    uint8_t type;   /* enum ir_type */
    uint8_t flags;  /* enum ir_rule_flag */
    uint8_t listed; /* If not 0, it is that many elements in braces. The IR holds a lone one with no list. */
};

enum { IR_MAX_OPERANDS = 8, IR_MAX_SPELLING = 192, IR_BASELINE_SM = 75 };

/* One mnemonic, such as "fma.rn.ftz.f32", decoded. A module decodes each distinct mnemonic once and its instructions
 * refer to the result, so engines too can do their costly choosing once for each. */
struct ir_opcode {
    char spelling[IR_MAX_SPELLING]; /* Modifiers in the table's order; as written if IR_NATIVE_ONLY. */
    enum ir_op op;
    uint32_t properties; /* enum ir_property, of this variant. */
    uint16_t minimum_sm; /* 90 for sm_90. Never below IR_BASELINE_SM, which IR_NATIVE_ONLY variants give too. */
    uint8_t type;        /* enum ir_type: the first type written, which for cvt and set is the destination's. */
    uint8_t source_type; /* The second type written, else the first. */
    uint8_t third_type;  /* Of mma's second factor. */
    uint8_t space;       /* enum ir_space */
    uint8_t vector;      /* 1, 2, 4 or 8. */
    uint8_t choice[IR_GROUP_COUNT]; /* enum ir_modifier: the one taken from each group, or IR_MOD_NONE. */
    uint64_t modifiers[(IR_MODIFIER_COUNT + 63) / 64];
    /* `call` and IR_NATIVE_ONLY opcodes have no rules. */
    uint8_t rule_count;
    struct ir_operand_rule rules[IR_MAX_OPERANDS];
};

static inline bool ir_has(const struct ir_opcode *opcode, enum ir_modifier modifier)
{
    return opcode->modifiers[modifier / 64] >> (modifier % 64) & 1;
}

static inline unsigned ir_rule_elements(const struct ir_opcode *opcode, struct ir_operand_rule rule)
{
    return rule.listed ? rule.listed : rule.flags & IR_RULE_VECTOR ? opcode->vector : 1;
}

/* Where a warp operation has its member mask, which follows its other operands. One past the last if IR_UNSYNCED. */
static inline unsigned ir_members_operand(const struct ir_opcode *opcode)
{
    return opcode->rule_count - (opcode->properties & IR_UNSYNCED ? 0U : 1U);
}

/* Decodes a mnemonic, with its modifiers in any order that ptxas takes. On failure the message gives the cause and the
 * near miss; the diagnostic's line is 0 and its column is that of the offending word within the mnemonic. */
ptxl_status ir_opcode_decode(const char *mnemonic, size_t length, struct ir_opcode *opcode,
                             struct diagnostic *diagnostic);

/* Visits every variant of the op that is not IR_NATIVE_ONLY, once each, in a fixed order, leaving hints out. */
void ir_opcode_enumerate(enum ir_op op, void (*visit)(void *user, const struct ir_opcode *opcode), void *user);

#endif
