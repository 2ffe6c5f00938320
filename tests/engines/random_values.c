#include "engines/random_values.h"

#include "base/numbers.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char letters[] = "whlpfd";
static const char *const types[KIND_COUNT] = {"b32", "b16", "b64", "pred", "f32", "f64"};

/* In these patterns $0 is the result and $1 its guard. */
static const char *const word_patterns[] = {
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
    "$1add.u16 $0, $h, $H;", "$1sub.s16 $0, $H, $h;",     "$1mul.lo.u16 $0, $h, $H;",   "$1xor.b16 $0, $h, $H;",
    "$1not.b16 $0, $h;",     "$1shl.b16 $0, $h, 3;",      "$1shr.s16 $0, $h, 5;",       "$1shr.u16 $0, $h, 2;",
    "$1min.s16 $0, $h, $H;", "$1max.u16 $0, $h, $H;",     "$1selp.b16 $0, $H, $h, $p;", "$1cvt.u16.u32 $0, $w;",
    "$1cvt.u16.u64 $0, $l;", "$1cvt.sat.s16.s32 $0, $w;", "$1mov.b32 {_, $0}, $w;",     "$1mov.b16 $0, $H;",
};
static const char *const long_patterns[] = {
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
    "$1mad.lo.u64 $0, $l, $L, $L;",
    "add.cc.u64 $u, $l, $L; $1addc.u64 $0, $u, $L;",
};
static const char *const predicate_patterns[] = {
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
    "$1add.f32 $0, $f, $F;",      "$1sub.f32 $0, $F, $f;",    "$1mul.f32 $0, $f, $F;",
    "$1mul.rn.f32 $0, $f, $f;",   "$1add.rz.f32 $0, $f, $f;", "$1fma.rn.f32 $0, $f, $F, $F;",
    "$1min.f32 $0, $f, $F;",      "$1max.f32 $0, $f, $F;",    "$1neg.f32 $0, $f;",
    "$1abs.f32 $0, $f;",          "$1sqrt.rn.f32 $0, $f;",    "$1div.rn.f32 $0, $F, $f;",
    "$1selp.f32 $0, $F, $f, $p;", "$1cvt.rn.f32.s16 $0, $h;", "shr.s32 $t, $w, 24; $1cvt.rn.f32.s32 $0, $t;",
    "$1cvt.rn.f32.f64 $0, $d;",   "$1mov.f32 $0, $F;",        "$1mad.rn.f32 $0, $f, $f, $F;",
    "$1cvt.rn.f32.s8 $0, $w;",
};
static const char *const double_patterns[] = {
    "$1add.f64 $0, $d, $D;",    "$1sub.f64 $0, $D, $d;", "$1mul.f64 $0, $d, $D;",    "$1fma.rn.f64 $0, $d, $D, $D;",
    "$1max.f64 $0, $d, $D;",    "$1neg.f64 $0, $d;",     "$1div.rn.f64 $0, $d, $D;", "$1selp.f64 $0, $d, $D, $p;",
    "$1cvt.rn.f64.s16 $0, $h;", "$1cvt.f64.f32 $0, $f;", "$1mov.f64 $0, $D;",
};

static const struct {
    const char *const *patterns;
    unsigned count;
} operations[KIND_COUNT] = {
    {word_patterns, COUNT_OF(word_patterns)},   {half_patterns, COUNT_OF(half_patterns)},
    {long_patterns, COUNT_OF(long_patterns)},   {predicate_patterns, COUNT_OF(predicate_patterns)},
    {float_patterns, COUNT_OF(float_patterns)}, {double_patterns, COUNT_OF(double_patterns)},
};

/* A NaN's payload is the one thing here that engines may differ in, so it never reaches the hash. */
static const char *const observations[KIND_COUNT] = {
    "mad.lo.u32 %hash, %hash, 31, $0;",
    "cvt.u32.u16 $t, $0; mad.lo.u32 %hash, %hash, 31, $t;",
    "mul.hi.u64 $u, $0, 0x9e3779b97f4a7c15; cvt.u32.u64 $t, $u; mad.lo.u32 %hash, %hash, 31, $t;",
    "selp.u32 $t, 1, 2, $0; mad.lo.u32 %hash, %hash, 31, $t;",
    "testp.number.f32 %flag, $0; mov.b32 $t, $0; @%flag mad.lo.u32 %hash, %hash, 31, $t;",
    ("testp.number.f64 %flag, $0; mov.b64 $u, $0; mul.hi.u64 $u, $u, 0x9e3779b97f4a7c15; cvt.u32.u64 $t, $u;"
     " @%flag mad.lo.u32 %hash, %hash, 31, $t;"),
};

struct name name_of(const char *format, ...)
{
    struct name name;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    return name;
}

struct name values_new_register(struct values *values, enum kind kind)
{
    return name_of("%%%c%u", letters[kind], values->registers[kind]++);
}

struct name values_variable(struct values *values, enum kind kind)
{
    return name_of("%%%c%u", letters[kind], below(values->random, values->variables[kind]));
}

static struct name literal(struct random *random, enum kind kind)
{
    static const uint64_t edges[] = {0, 1, 2, 0xff, 0x8000, 0x7fffffff, 0x80000000, 0x100000000, UINT64_MAX};
    if (kind == FLOAT || kind == DOUBLE)
        return name_of("%.3f", ((int)below(random, 64) - 24) / 8.0);
    uint64_t value = one_in(random, 2) ? edges[below(random, COUNT_OF(edges))] : random_next(random);
    if (kind != LONG)
        value &= kind == WORD ? UINT32_MAX : UINT16_MAX;
    return name_of("0x%" PRIx64, value);
}

static void compute(struct values *values, enum kind kind, struct name result, struct name guard)
{
    EMIT(values, operations[kind].patterns[below(values->random, operations[kind].count)], result, guard);
}

static struct name source(struct values *values, enum kind kind, bool may_be_literal)
{
    struct random *random = values->random;
    if (may_be_literal && one_in(random, 3))
        return literal(random, kind);
    if (one_in(random, 3)) {
        struct name name = values_new_register(values, kind);
        compute(values, kind, name, name_of("%s", ""));
        if (values->temporary_count < MAX_TEMPORARIES) {
            values->temporaries[values->temporary_count].kind = kind;
            values->temporaries[values->temporary_count++].name = name;
        }
        return name;
    }
    /* Mostly a recent temporary, and now and then an old one. */
    unsigned reach = one_in(random, 4) ? values->temporary_count : MIN(values->temporary_count, 4);
    if (reach && one_in(random, 2)) {
        unsigned index = values->temporary_count - 1 - below(random, reach);
        if (values->temporaries[index].kind == kind)
            return values->temporaries[index].name;
    }
    return values_variable(values, kind);
}

struct name values_guard(struct values *values)
{
    if (!one_in(values->random, 5))
        return name_of("%s", "");
    const char *negation = one_in(values->random, 2) ? "!" : "";
    return name_of("@%s%s ", negation, source(values, PREDICATE, false).text);
}

void values_emit(struct values *values, const char *pattern, const struct name *names)
{
    struct text line = {0};
    struct name scratch[2] = {0};
    for (; *pattern; pattern++) {
        if (*pattern != '$') {
            text_append(&line, pattern, 1);
            continue;
        }
        char key = *++pattern;
        struct name name;
        if (isdigit(key)) {
            name = names[key - '0'];
        } else if (key == '#' || key == '%') {
            name = name_of("%u", key == '#' ? 1 + below(values->random, 24) : below(values->random, 70));
        } else if (key == 't' || key == 'u') {
            if (!scratch[key - 't'].text[0])
                scratch[key - 't'] = values_new_register(values, key == 't' ? WORD : LONG);
            name = scratch[key - 't'];
        } else {
            name = source(values, (enum kind)(strchr(letters, tolower(key)) - letters), isupper(key));
        }
        text_put(&line, name.text);
    }
    text_format(values->code, "    %s\n", line.failed ? "" : line.bytes);
    values->code->failed |= line.failed;
    text_release(&line);
}

static enum kind any_kind(struct random *random)
{
    return one_in(random, 3) ? WORD : (enum kind)below(random, KIND_COUNT);
}

/* The results may be the chain's own sources, and other work may stand between its links. */
static void carry_chain(struct values *values)
{
    static const char *const chains[] = {
        "$3add.cc.u32 $0, $w, $W; $3addc.cc.u32 $1, $w, $W; $3addc.u32 $2, $W, 0;",
        "$3sub.cc.u32 $0, $w, $W; $3subc.cc.u32 $1, $W, $w; $3subc.u32 $2, $w, $W;",
        "$3mad.lo.cc.u32 $0, $w, $W, $w; $3madc.hi.cc.u32 $1, $w, $w, $W; $3madc.lo.u32 $2, $w, $w, $w;",
        "add.cc.u32 $0, $w, $w; xor.b32 $1, $1, $W; $3addc.cc.u32 $1, $1, $w; addc.u32 $2, $2, $0;",
        "add.cc.u32 $0, $w, $w; addc.u32 $1, $w, 0; $3add.cc.u32 $t, $w, $w; addc.u32 $2, $W, 0;",
    };
    struct name names[4];
    for (unsigned i = 0; i < 3; i++)
        names[i] = values_variable(values, WORD);
    names[3] = values_guard(values);
    values_emit(values, chains[below(values->random, COUNT_OF(chains))], names);
}

/* Each thread touches only memory of its own, or memory that nothing writes. */
static void access_memory(struct values *values)
{
    static const struct {
        const char *space, *base;
        unsigned bytes;
    } places[] = {
        {".local", "%frame", LOCAL_BYTES},
        {"", "%generic_frame", LOCAL_BYTES},
        {".shared", "%own_shared", OWN_SHARED_BYTES},
        {".global", "%own_global", 32},
    };
    static const struct {
        const char *type;
        enum kind kind;
        unsigned bytes;
    } elements[] = {{".u32", WORD, 4}, {".b32", WORD, 4}, {".s8", WORD, 1},  {".u8", HALF, 1},
                    {".s16", LONG, 2}, {".b16", HALF, 2}, {".u64", LONG, 8}, {".v2.u32", WORD, 8}};
    struct random *random = values->random;
    unsigned place = below(random, values->in_kernel ? COUNT_OF(places) : 2),
             element = below(random, COUNT_OF(elements));
    unsigned mask = places[place].bytes - elements[element].bytes;
    struct name address = name_of("%s+%u", places[place].base, below(random, 64) & mask);
    if (one_in(random, 2)) {
        address = values_new_register(values, LONG);
        EMIT(values, "and.b32 $t, $w, $1; cvt.u64.u32 $u, $t; add.u64 $0, $2, $u;", address, name_of("%u", mask),
             name_of("%s", places[place].base));
    }
    struct name value = values_variable(values, elements[element].kind), guard = values_guard(values);
    if (elements[element].type[1] == 'v')
        value = name_of("{%s, %%hash}", value.text);
    struct name suffix = name_of("%s%s", places[place].space, elements[element].type);
    if (one_in(random, 2))
        EMIT(values, "$0st$1 [$2], $3;", guard, suffix, address, value);
    else if (elements[element].type[1] == 'v')
        EMIT(values, "mov.b32 $t, %hash; $0ld$1 $3, [$2]; add.u32 %hash, %hash, $t;", guard, suffix, address, value);
    else
        EMIT(values, "$0ld$1 $3, [$2];", guard, suffix, address, value);
}

static void read_input(struct values *values)
{
    struct name result = values_variable(values, WORD);
    if (values->in_kernel && one_in(values->random, 2))
        EMIT(values, "and.b32 $t, $w, 1023; mad.wide.u32 $u, $t, 4, %input; ld.global.u32 $0, [$u];", result);
    else
        EMIT(values, "and.b32 $t, $w, 3; mov.u64 $u, constants; mad.wide.u32 $u, $t, 4, $u; ld.const.u32 $0, [$u];",
             result);
}

void values_statement(struct values *values)
{
    enum kind kind = any_kind(values->random);
    struct name variable = values_variable(values, kind);
    unsigned choice = below(values->random, 20);
    if (choice == 0) {
        carry_chain(values);
    } else if (choice <= 2 && values->uses_memory) {
        access_memory(values);
    } else if (choice == 3 && values->uses_memory) {
        read_input(values);
    } else if (choice == 4) {
        EMIT(values, "xor.b32 $0, $w, %hash;", values_variable(values, WORD));
    } else {
        compute(values, kind, variable, values_guard(values));
        if (choice >= 13)
            EMIT(values, observations[kind], variable);
    }
}

void values_begin(struct values *values)
{
    static const char *const beginnings[KIND_COUNT] = {
        "mov.b32 $0, %hash;",
        "cvt.u16.u32 $0, %hash;",
        "mul.wide.s32 $0, %hash, 0x6c8e9cf5;",
        "setp.lt.s32 $0, %hash, 0;",
        "shr.s32 $t, %hash, 25; cvt.rn.f32.s32 $0, $t;",
        "shr.s32 $t, %hash, 25; cvt.rn.f64.s32 $0, $t;",
    };
    memcpy(values->registers, values->variables, sizeof values->registers);
    for (unsigned kind = 0; kind < KIND_COUNT; kind++) {
        for (unsigned i = 0; i < values->variables[kind]; i++) {
            values_emit(values, "shf.l.wrap.b32 $t, %hash, %hash, 13; mad.lo.u32 %hash, $t, 0x2c1b3c6d, 0x297a2d39;",
                        NULL);
            EMIT(values, beginnings[kind], name_of("%%%c%u", letters[kind], i));
        }
    }
    if (!values->uses_memory)
        return;
    values_emit(values, "mov.u64 %frame, frame; cvta.local.u64 %generic_frame, %frame;", NULL);
    for (unsigned offset = 0; offset < LOCAL_BYTES; offset += 16)
        EMIT(values, "st.local.v4.u32 [frame+$0], {$w, $w, $w, $w};", name_of("%u", offset));
}

void values_end(struct values *values)
{
    for (unsigned kind = 0; kind < KIND_COUNT; kind++)
        for (unsigned i = 0; i < values->variables[kind]; i++)
            if (!one_in(values->random, 4))
                EMIT(values, observations[kind], name_of("%%%c%u", letters[kind], i));
    for (unsigned offset = 0; values->uses_memory && offset < LOCAL_BYTES; offset += 4)
        EMIT(values, "ld.local.u32 $t, [frame+$0]; mad.lo.u32 %hash, %hash, 31, $t;", name_of("%u", offset));
}

void values_declare(const struct values *values, struct text *text)
{
    for (unsigned kind = 0; kind < KIND_COUNT; kind++)
        text_format(text, "    .reg .%s %%%c<%u>;\n", types[kind], letters[kind], values->registers[kind]);
    text_put(text, "    .reg .b32 %hash;\n    .reg .pred %flag;\n");
    if (values->uses_memory)
        text_format(text, "    .local .align 16 .b8 frame[%d];\n    .reg .b64 %%frame, %%generic_frame;\n",
                    LOCAL_BYTES);
}
