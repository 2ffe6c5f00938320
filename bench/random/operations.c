/* What random programs compute: operations and idioms that compilers often write, and every exact variant in the op
 * table. */
#include "random/values.h"

#include "base/array.h"
#include "base/numbers.h"
#include "ir/ops.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const char *const word_patterns[] = {
    "shr.u32 $t, $w, $#; add.u32 $t, $t, 1; $1div.u32 $0, $W, $t;",
    "shr.s32 $t, $w, 1; or.b32 $v, $w, 1; $1div.s32 $0, $t, $v;",
    "shr.s32 $t, $w, 1; or.b32 $v, $w, 1; $1rem.s32 $0, $t, $v;",
    "$1div.u32 $0, $w, $#;",
    "$1rem.s32 $0, $w, $#;",
    "$1mul.lo.s32 $0, $w, $#;",
    "shl.b32 $t, $w, $#; $1add.s32 $0, $t, $w;",
    "mul.lo.s32 $t, $w, $W; $1add.s32 $0, $w, $t;",
    "neg.s32 $t, $w; $1add.s32 $0, $t, $W;",
    "not.b32 $t, $w; $1and.b32 $0, $w, $t;",
    "and.b32 $t, $w, $W; $1xor.b32 $0, $t, $w;",
    "add.s32 $t, $w, $W; $1sub.s32 $0, $t, $w;",
    "mov.f32 $y, $f; testp.number.f32 $q, $y; mov.b32 $t, $y; $1selp.b32 $0, $t, 1, $q;",
    "mov.b32 $t, $w; mov.pred $q, $p; @$q add.u32 $v, $w, $W; @$q xor.b32 $t, $t, $v; $1mov.b32 $0, $t;",
    "mov.pred $q, $p; @$q mov.b32 $t, $W; @!$q mov.b32 $t, $W; $1mov.b32 $0, $t;",
    "mov.u32 $t, %laneid; $1xor.b32 $0, $t, $w;",
    "mov.u32 $t, %tid.x; $1add.u32 $0, $t, $W;",
    "$1shr.u32 $0, $w, $n;",
    "$1add.u32 $0, $w, $W;",
    "$1add.s32 $0, $w, $W;",
    "$1sub.u32 $0, $W, $w;",
    "$1xor.b32 $0, $w, $W;",
    "$1xor.b32 $0, $w, $w;",
    "$1and.b32 $0, $w, $W;",
    "$1or.b32 $0, $w, $W;",
    "$1not.b32 $0, $w;",
    "$1neg.s32 $0, $w;",
    "$1mov.b32 $0, $W;",
    "$1mul.lo.u32 $0, $w, $W;",
    "$1mul.hi.s32 $0, $w, $W;",
    "$1mad.lo.s32 $0, $w, $W, $W;",
    "$1min.s32 $0, $w, $W;",
    "$1max.u32 $0, $w, $W;",
    "$1shl.b32 $0, $w, $#;",
    "$1shr.u32 $0, $w, $#;",
    "$1shr.s32 $0, $w, $#;",
    "and.b32 $t, $w, 47; $1shl.b32 $0, $W, $t;",
    "$1shf.l.wrap.b32 $0, $w, $w, $W;",
    "$1selp.b32 $0, $W, $W, $p;",
    "$1selp.b32 $0, $w, $w, $p;",
    "$1popc.b64 $0, $l;",
    "$1clz.b32 $0, $w;",
    "$1brev.b32 $0, $w;",
    "$1bfe.s32 $0, $w, $#, $#;",
    "$1bfi.b32 $0, $w, $w, $#, $#;",
    "$1prmt.b32 $0, $w, $w, $w;",
    "$1lop3.b32 $0, $w, $w, $W, 0xd8;",
    "$1dp4a.u32.s32 $0, $w, $w, $W;",
    "or.b32 $t, $w, 1; $1rem.u32 $0, $w, $t;",
    "$1cvt.u32.u16 $0, $h;",
    "$1cvt.s32.s16 $0, $h;",
    "$1cvt.s32.s8 $0, $w;",
    "$1cvt.u32.u64 $0, $l;",
    "$1mul.wide.s16 $0, $h, $H;",
    "$1mov.b32 $0, {$h, $h};",
    "$1mov.b64 {$t, $0}, $l;",
    "$1cvt.rzi.s32.f32 $0, $f;",
    "$1set.lt.u32.s32 $0, $w, $W;",
    "$1slct.b32.s32 $0, $w, $W, $w;",
};
static const char *const half_patterns[] = {
    "or.b16 $x, $h, 1; $1div.u16 $0, $h, $x;",
    "$1rem.s16 $0, $h, $#;",
    "$1add.u16 $0, $h, $H;",
    "$1sub.s16 $0, $H, $h;",
    "$1mul.lo.u16 $0, $h, $H;",
    "$1xor.b16 $0, $h, $H;",
    "$1not.b16 $0, $h;",
    "$1shl.b16 $0, $h, 3;",
    "$1shr.s16 $0, $h, 5;",
    "$1shr.u16 $0, $h, 2;",
    "$1min.s16 $0, $h, $H;",
    "$1max.u16 $0, $h, $H;",
    "$1selp.b16 $0, $H, $h, $p;",
    "$1cvt.u16.u32 $0, $w;",
    "$1cvt.u16.u64 $0, $l;",
    "$1cvt.sat.s16.s32 $0, $w;",
    "$1mov.b32 {_, $0}, $w;",
    "$1mov.b16 $0, $H;",
};
static const char *const long_patterns[] = {
    "shr.u64 $u, $l, $%; or.b64 $u, $u, 1; $1div.u64 $0, $l, $u;",
    "shr.s64 $u, $l, $%; and.b64 $u, $u, -4; or.b64 $u, $u, 1; $1rem.s64 $0, $l, $u;",
    "$1div.s64 $0, $l, $#;",
    "$1mul.wide.s32 $0, $w, 8;",
    "mul.wide.u32 $u, $w, 4; $1add.s64 $0, $l, $u;",
    "cvt.s64.s32 $u, $w; shl.b64 $u, $u, $#; $1add.s64 $0, $u, $l;",
    "$1or.b64 $0, $l, $L;",
    "mov.b64 {$t, $v}, $l; $1mov.b64 $0, {$v, $t};",
    "$1add.s64 $0, $l, $L;",
    "$1sub.u64 $0, $L, $l;",
    "$1mul.lo.u64 $0, $l, $L;",
    "$1mul.hi.u64 $0, $l, $l;",
    "$1xor.b64 $0, $l, $L;",
    "$1and.b64 $0, $l, $L;",
    "$1shl.b64 $0, $l, $#;",
    "$1shr.s64 $0, $l, $#;",
    "and.b32 $t, $w, 79; $1shr.u64 $0, $l, $t;",
    "$1min.s64 $0, $l, $L;",
    "$1selp.b64 $0, $L, $L, $p;",
    "$1mul.wide.u32 $0, $w, $W;",
    "$1mad.wide.s32 $0, $w, $W, $L;",
    "$1cvt.s64.s32 $0, $w;",
    "$1cvt.u64.u32 $0, $w;",
    "$1cvt.s64.s16 $0, $h;",
    "$1mov.b64 $0, {$w, $w};",
    "$1mov.b64 $0, $L;",
    "$1shr.u64 $0, $l, $%;",
    "$1shr.s64 $0, $l, $%;",
    "$1shl.b64 $0, $l, $%;",
    "$1not.b64 $0, $l;",
    "$1neg.s64 $0, $l;",
    "$1cvt.s8.s32 $0, $w;",
    "{ .reg .b128 wide; mov.b128 wide, {$l, $l}; $1mov.b128 {$u, $0}, wide; }",
    "$1mov.b64 $0, {$h, $h, $h, $h};",
    "$1mad.lo.u64 $0, $l, $L, $L;",
    "add.cc.u64 $u, $l, $L; $1addc.u64 $0, $u, $L;",
};
static const char *const predicate_patterns[] = {
    "neg.f32 $y, $f; $1setp.gtu.f32 $0, $F, $y;",
    "$1setp.lt.u32 $0, $W, $w;",
    "not.pred $q, $p; $1or.pred $0, $q, $p;",
    "$1setp.lt.s32 $0, $w, $W;",
    "$1setp.ge.u32 $0, $w, $w;",
    "$1setp.gt.s32 $0, $w, 0;",
    "$1setp.le.s64 $0, $l, $L;",
    "$1setp.lo.u16 $0, $h, $h;",
    "and.b32 $t, $w, 3; $1setp.eq.u32 $0, $t, 0;",
    "and.b32 $t, $w, 1; $1setp.ne.b32 $0, $t, 0;",
    "$1setp.lt.xor.s32 $0, $w, $w, !$p;",
    "$1setp.gt.and.u32 $0, $w, $w, $p;",
    "$1setp.lt.f32 $0, $f, $F;",
    "$1setp.geu.f64 $0, $d, $D;",
    "$1and.pred $0, $p, $p;",
    "$1or.pred $0, $p, $p;",
    "$1xor.pred $0, $p, $p;",
    "$1not.pred $0, $p;",
    "$1mov.pred $0, $p;",
    "$1and.pred $0, !$p, $p;",
    "$1setp.lt.s32 %flag|$0, $w, $W;",
    "$1setp.ne.or.u64 $0|%flag, $l, $L, $p;",
};
static const char *const float_patterns[] = {
    "$1mov.b32 $0, $w;",
    "neg.f32 $y, $f; $1fma.rn.f32 $0, $y, $F, $f;",
    "abs.f32 $y, $f; neg.f32 $y, $y; $1add.f32 $0, $f, $y;",
    "abs.f32 $y, $f; $1max.f32 $0, $y, $F;",
    "neg.f32 $y, $f; $1mul.f32 $0, $y, $F;",
    "cvt.rn.f32.s32 $y, $w; $1copysign.f32 $0, $y, $f;",
    "$1rcp.rn.f32 $0, $f;",
    "$1add.f32 $0, $f, $F;",
    "$1sub.f32 $0, $F, $f;",
    "$1mul.f32 $0, $f, $F;",
    "$1mul.rn.f32 $0, $f, $f;",
    "$1add.rz.f32 $0, $f, $f;",
    "$1fma.rn.f32 $0, $f, $F, $F;",
    "$1min.f32 $0, $f, $F;",
    "$1max.f32 $0, $f, $F;",
    "$1neg.f32 $0, $f;",
    "$1abs.f32 $0, $f;",
    "$1sqrt.rn.f32 $0, $f;",
    "$1div.rn.f32 $0, $F, $f;",
    "$1selp.f32 $0, $F, $f, $p;",
    "$1cvt.rn.f32.s16 $0, $h;",
    "shr.s32 $t, $w, 24; $1cvt.rn.f32.s32 $0, $t;",
    "$1cvt.rn.f32.f64 $0, $d;",
    "$1mov.f32 $0, $F;",
    "$1mad.rn.f32 $0, $f, $f, $F;",
    "$1cvt.rn.f32.s8 $0, $w;",
};
static const char *const double_patterns[] = {
    "$1mov.b64 $0, $l;",
    "neg.f64 $z, $d; $1fma.rn.f64 $0, $D, $z, $d;",
    "abs.f64 $z, $d; $1sub.f64 $0, $D, $z;",
    "cvt.rn.f64.s32 $z, $w; $1copysign.f64 $0, $z, $d;",
    "abs.f64 $z, $d; $1sqrt.rn.f64 $0, $z;",
    "$1add.f64 $0, $d, $D;",
    "$1sub.f64 $0, $D, $d;",
    "$1mul.f64 $0, $d, $D;",
    "$1fma.rn.f64 $0, $d, $D, $D;",
    "$1max.f64 $0, $d, $D;",
    "$1neg.f64 $0, $d;",
    "$1div.rn.f64 $0, $d, $D;",
    "$1selp.f64 $0, $d, $D, $p;",
    "$1cvt.rn.f64.s16 $0, $h;",
    "$1cvt.f64.f32 $0, $f;",
    "$1mov.f64 $0, $D;",
};

static const struct {
    const char *const *patterns;
    unsigned count;
} operations[KIND_COUNT] = {
    {word_patterns, COUNT_OF(word_patterns)},   {half_patterns, COUNT_OF(half_patterns)},
    {long_patterns, COUNT_OF(long_patterns)},   {predicate_patterns, COUNT_OF(predicate_patterns)},
    {float_patterns, COUNT_OF(float_patterns)}, {double_patterns, COUNT_OF(double_patterns)},
};

/* Made once, and kept. The patterns of one op stand together, so that an op can be picked first. */
struct catalog {
    ARRAY(char *) patterns;
    ARRAY(uint32_t) op_ends;
};

static struct catalog catalogs[KIND_COUNT];

static enum kind kind_of(enum ir_type type)
{
    unsigned bits = ir_types[type].bits;
    if (type == IR_F32 || type == IR_F64)
        return type == IR_F32 ? FLOAT : DOUBLE;
    return type == IR_PRED ? PREDICATE : bits <= 16 ? HALF : bits == 32 ? WORD : LONG;
}

/* Left out are approximations, those with operands that would be undefined, and those that reveal a NaN's bits. */
static bool is_exact(const struct ir_opcode *opcode)
{
    bool divides =
        (opcode->op == IR_OP_DIV || opcode->op == IR_OP_REM) && ir_types[opcode->type].type_class != IR_CLASS_FLOAT;
    for (unsigned i = 0; i < opcode->rule_count; i++)
        if (ir_types[opcode->rules[i].type].bits == 8 && !(opcode->rules[i].flags & IR_RULE_WIDER))
            return false; /* There are no 8-bit registers here. */
    return (opcode->properties & (IR_VALUE | IR_READS_CARRY | IR_WRITES_CARRY)) == IR_VALUE && !divides &&
           opcode->op != IR_OP_FNS && opcode->op != IR_OP_COPYSIGN && !ir_has(opcode, IR_MOD_APPROX) &&
           !ir_has(opcode, IR_MOD_FULL) && !ir_has(opcode, IR_MOD_XORSIGN) && opcode->type != IR_TF32 &&
           opcode->type != IR_E4M3X2 && opcode->type != IR_E5M2X2 && opcode->minimum_sm <= 90;
}

static bool is_count(const struct ir_opcode *opcode, unsigned operand)
{
    switch (opcode->op) {
    case IR_OP_BMSK: return true;
    case IR_OP_SHL:
    case IR_OP_SHR:
    case IR_OP_BFE:
    case IR_OP_SZEXT: return operand >= 2;
    case IR_OP_BFI:
    case IR_OP_SHF: return operand >= 3;
    default: return false;
    }
}

static void write_operand(const struct ir_opcode *opcode, unsigned operand, struct text *text)
{
    struct ir_operand_rule rule = opcode->rules[operand];
    enum kind kind = kind_of(rule.type);
    const struct ir_type_info *type = &ir_types[rule.type];
    bool takes_literal = operand > 1 && opcode->op != IR_OP_CVT && kind != PREDICATE && type->elements == 1 &&
                         (type->type_class != IR_CLASS_FLOAT || type->bits >= 32);
    char letter = "whlpfd"[kind];
    if (rule.role == IR_ROLE_DESTINATION)
        text_put(text, rule.flags & IR_RULE_OPTIONAL ? "" : "|%flag");
    else if (rule.role == IR_ROLE_CONSTANT)
        text_put(text, ", $&");
    else
        text_format(text, ", $%c", is_count(opcode, operand) ? 'n' : takes_literal ? toupper(letter) : letter);
}

/* Halves live in integer registers, so their NaNs are given one form at once. */
static void add_variant(void *user, const struct ir_opcode *opcode)
{
    (void)user;
    if (!is_exact(opcode))
        return;
    const struct ir_type_info *type = &ir_types[opcode->rules[0].type];
    enum kind kind = kind_of(opcode->rules[0].type);
    bool is_half = type->type_class == IR_CLASS_FLOAT && kind <= HALF;
    struct text text = {0};
    text_format(&text, is_half ? "%s $%c" : "$1%s $0", opcode->spelling, kind == HALF ? 'x' : 't');
    for (unsigned i = 1; i < opcode->rule_count; i++)
        write_operand(opcode, i, &text);
    text_put(&text, ";");
    if (is_half)
        text_format(&text,
                    kind == HALF ? " setp.nan.%s $q, $x, $x; $1selp.b16 $0, 0x7fff, $x, $q;"
                                 : " set.nan.u32.%s $v, $t, $t; $1or.b32 $0, $t, $v;",
                    type->name);
    if (text.failed || !ARRAY_PUSH(&catalogs[kind].patterns, text.bytes))
        text_release(&text);
}

static void make_catalogs(void)
{
    for (enum ir_op op = 0; op < IR_OP_COUNT; op++) {
        ir_opcode_enumerate(op, add_variant, NULL);
        for (struct catalog *catalog = catalogs; catalog < catalogs + KIND_COUNT; catalog++) {
            uint32_t start = catalog->op_ends.count ? catalog->op_ends.items[catalog->op_ends.count - 1] : 0;
            if (catalog->patterns.count > start && !ARRAY_PUSH(&catalog->op_ends, catalog->patterns.count))
                return;
        }
    }
}

const char *operation_pick(struct source *source, enum kind kind)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_catalogs);
    const struct catalog *catalog = &catalogs[kind];
    if (!source->uses_op_table || !catalog->op_ends.count || one_in(&source->random, 2))
        return operations[kind].patterns[below(&source->random, operations[kind].count)];
    uint32_t op = below(&source->random, catalog->op_ends.count), start = op ? catalog->op_ends.items[op - 1] : 0;
    return catalog->patterns.items[start + below(&source->random, catalog->op_ends.items[op] - start)];
}
