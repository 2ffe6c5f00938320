#include "random/values.h"

#include "base/numbers.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char letters[] = "whlpfd";
static const char *const types[KIND_COUNT] = {"b32", "b16", "b64", "pred", "f32", "f64"};

/* A NaN's payload is the one thing here that engines may differ in, so it never reaches the hash. */
static const char *const observations[KIND_COUNT] = {
    "mad.lo.u32 %hash, %hash, 31, $0;",
    "cvt.u32.u16 $t, $0; mad.lo.u32 %hash, %hash, 31, $t;",
    "mul.hi.u64 $u, $0, 0x9e3779b97f4a7c15; cvt.u32.u64 $t, $u; mad.lo.u32 %hash, %hash, 31, $t;",
    "selp.u32 $t, 1, 2, $0; mad.lo.u32 %hash, %hash, 31, $t;",
    "testp.number.f32 %flag, $0; mov.b32 $t, $0; selp.b32 $t, $t, 1, %flag; mad.lo.u32 %hash, %hash, 31, $t;",
    ("testp.number.f64 %flag, $0; mov.b64 $u, $0; mul.hi.u64 $u, $u, 0x9e3779b97f4a7c15; cvt.u32.u64 $t, $u;"
     " selp.b32 $t, $t, 1, %flag; mad.lo.u32 %hash, %hash, 31, $t;"),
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

static struct name register_name(enum kind kind, unsigned number)
{
    return name_of("%%%c%u", letters[kind], number);
}

struct step step_begin(struct values *values)
{
    struct source *source = values->source;
    uint32_t number = source->steps++;
    return (struct step){source->omitted && source->omitted[number], values->code->size, values->cold.size,
                         values->temporary_count};
}

static void truncate_text(struct text *text, size_t size)
{
    if (text->size > size)
        text->bytes[text->size = size] = '\0';
}

void step_end(struct values *values, struct step step)
{
    if (!step.omitted)
        return;
    truncate_text(values->code, step.code_size);
    truncate_text(&values->cold, step.cold_size);
    for (unsigned i = step.temporary_count; i < values->temporary_count; i++) {
        enum kind kind = values->temporaries[i].kind;
        values->temporaries[i] = (struct temporary){kind, register_name(kind, 0), ""};
    }
}

struct name values_new_register(struct values *values, enum kind kind)
{
    return register_name(kind, values->registers[kind]++);
}

/* Mostly a recent one, and now and then an old one. NULL if there is none. */
static const struct temporary *pick_temporary(struct values *values)
{
    unsigned reach = one_in(values->random, 4) ? values->temporary_count : MIN(values->temporary_count, 4);
    return reach ? &values->temporaries[values->temporary_count - 1 - below(values->random, reach)] : NULL;
}

static struct name variable_name(const struct values *values, enum kind kind, unsigned number)
{
    return register_name(kind, values->variable_omitted[kind][number] ? 0 : number);
}

struct name values_variable(struct values *values, enum kind kind)
{
    const struct temporary *temporary = values->source->reuses_registers ? pick_temporary(values) : NULL;
    if (temporary && temporary->kind == kind)
        return temporary->name;
    return variable_name(values, kind, below(values->random, values->variables[kind]));
}

static struct name literal(struct random *random, enum kind kind)
{
    static const uint64_t edges[] = {
        0,      1,          2,          4,          32,          0xff,           0x8000,
        0xffff, 0x7fffffff, 0x80000000, 0xffffffff, 0x100000000, UINT64_MAX - 7, UINT64_MAX};
    static const uint32_t floats[] = {0, 0x80000000, 1, 0x3f800000, 0xbf800000, 0x7f800000, 0x3dcccccd, 0x7f7fffff};
    static const uint64_t doubles[] = {
        0, UINT64_C(1) << 63, 1, 0x3ff0000000000000, 0x3fb999999999999a, 0xfff0000000000000};
    if (kind == FLOAT && one_in(random, 4))
        return name_of("0f%08" PRIX32, PICK(random, floats));
    if (kind == DOUBLE && one_in(random, 4))
        return name_of("0d%016" PRIX64, PICK(random, doubles));
    if (kind == FLOAT || kind == DOUBLE)
        return name_of("%.3f", ((int)below(random, 64) - 24) / 8.0);
    uint64_t value = one_in(random, 2) ? PICK(random, edges) : random_next(random);
    if (kind != LONG)
        value &= kind == WORD ? UINT32_MAX : UINT16_MAX;
    return name_of("0x%" PRIx64, value);
}

void values_compute(struct values *values, enum kind kind, struct name result, struct name guard)
{
    const char *pattern;
    do
        pattern = operation_pick(values->source, kind);
    while (values->source->has_no_guards && strchr(pattern, '@'));
    EMIT(values, pattern, result, guard);
}

void values_add_temporary(struct values *values, enum kind kind, struct name name)
{
    if (values->temporary_count < MAX_TEMPORARIES)
        values->temporaries[values->temporary_count++] = (struct temporary){kind, name, ""};
}

/* The last line written, with $0 for the temporary that it set. */
static void keep_pattern(const struct text *code, struct temporary *temporary)
{
    const char *newline = code->failed ? NULL : memrchr(code->bytes, '\n', code->size - 1);
    if (!newline || strlen(newline) >= sizeof temporary->pattern)
        return;
    size_t length = strlen(temporary->name.text);
    char *out = temporary->pattern;
    for (const char *at = newline + strspn(newline, "\n "); *at != '\n';) {
        bool is_result = strncmp(at, temporary->name.text, length) == 0 && !isdigit((unsigned char)at[length]);
        out = mempcpy(out, is_result ? "$0" : at, is_result ? 2 : 1);
        at += is_result ? length : 1;
    }
}

static struct name compute_temporary(struct values *values, enum kind kind, bool is_literal)
{
    struct step step = step_begin(values);
    struct name name = values_new_register(values, kind);
    if (is_literal)
        EMIT(values, "mov.$1 $0, $2;", name, name_of("%s", types[kind]), literal(values->random, kind));
    else
        values_compute(values, kind, name, name_of("%s", ""));
    bool has_room = values->temporary_count < MAX_TEMPORARIES;
    values_add_temporary(values, kind, name);
    if (has_room)
        keep_pattern(values->code, &values->temporaries[values->temporary_count - 1]);
    step_end(values, step);
    return step.omitted ? register_name(kind, 0) : name;
}

struct name values_source(struct values *values, enum kind kind, bool may_be_literal)
{
    struct random *random = values->random;
    if (may_be_literal && one_in(random, 3))
        return literal(random, kind);
    if (one_in(random, 4))
        return compute_temporary(values, kind, kind != PREDICATE && one_in(random, 8));
    for (unsigned tries = below(random, 3); tries; tries--) {
        const struct temporary *temporary = pick_temporary(values);
        if (temporary && temporary->kind == kind)
            return temporary->name;
    }
    return values_variable(values, kind);
}

struct name values_guard(struct values *values)
{
    if (values->source->has_no_guards || !one_in(values->random, 5))
        return name_of("%s", "");
    const char *negation = one_in(values->random, 2) ? "!" : "";
    return name_of("@%s%s ", negation, values_source(values, PREDICATE, false).text);
}

static struct name shift_count(struct values *values)
{
    if (one_in(values->random, 2))
        return name_of("%u", below(values->random, 70));
    struct name count = values_new_register(values, WORD);
    EMIT(values, "and.b32 $0, $w, $1;", count, name_of("%d", one_in(values->random, 2) ? 31 : 79));
    return count;
}

static const char scratch_letters[] = "txuqyzv";

static struct name expand(struct values *values, char key, struct name scratch[])
{
    switch (key) {
    case '#': return name_of("%u", 1 + below(values->random, 24));
    case '%': return name_of("%u", below(values->random, 70));
    case '&': return name_of("%u", below(values->random, 256));
    case 'n': return shift_count(values);
    case 's': return name_of("%" PRIu64, values->source->seed);
    default: break;
    }
    if (!strchr(scratch_letters, key))
        return values_source(values, (enum kind)(strchr(letters, tolower(key)) - letters), isupper(key));
    size_t index = (size_t)(strchr(scratch_letters, key) - scratch_letters);
    if (!scratch[index].text[0])
        scratch[index] = values_new_register(values, index % KIND_COUNT);
    return scratch[index];
}

void values_emit(struct values *values, const char *pattern, const struct name *names)
{
    struct text line = {0};
    struct name own[COUNT_OF(values->scratch)] = {0},
                *scratch = values->source->reuses_registers ? values->scratch : own;
    for (const char *key; (key = strchr(pattern, '$')); pattern = key + 2) {
        text_append(&line, pattern, (size_t)(key - pattern));
        text_put(&line, (isdigit(key[1]) ? names[key[1] - '0'] : expand(values, key[1], scratch)).text);
    }
    text_format(values->code, "    %s%s\n", line.size ? line.bytes : "", pattern);
    values->code->failed |= line.failed;
    text_release(&line);
}

enum kind any_kind(struct random *random)
{
    return one_in(random, 3) ? WORD : (enum kind)below(random, KIND_COUNT);
}

void values_observe(struct values *values, enum kind kind, struct name name)
{
    struct step step = step_begin(values);
    EMIT(values, observations[kind], name);
    step_end(values, step);
}

void values_drop_temporaries(struct values *values, unsigned first)
{
    for (unsigned i = first; values->source->keeps_temporaries && i < values->temporary_count; i++)
        if (one_in(values->random, 2))
            values_observe(values, values->temporaries[i].kind, values->temporaries[i].name);
    values->temporary_count = first;
}

/* The results may be the chain's own sources, and other work may stand between its links. */
static void carry_chain(struct values *values)
{
    static const char *const chains[] = {
        "$3add.cc.u32 $0, $w, $W; $3addc.cc.u32 $1, $w, $W; $3addc.u32 $2, $W, 0;",
        "$3sub.cc.u32 $0, $w, $W; $3subc.cc.u32 $1, $W, $w; $3subc.u32 $2, $w, $W;",
        "$3mad.lo.cc.u32 $0, $w, $W, $w; $3madc.hi.cc.u32 $1, $w, $w, $W; $3madc.lo.u32 $2, $w, $w, $w;",
        "add.cc.u32 $0, $w, $w; xor.b32 $1, $1, $W; $3addc.cc.u32 $1, $1, $w; addc.u32 $2, $2, $0;",
        ("mov.b32 $t, $w; mov.b32 $v, $W; $3mad.lo.cc.u32 $0, $t, $v, $0; $3madc.hi.cc.u32 $1, $t, $v, $1; $3addc.u32 "
         "$2, $2, 0;"),
        "add.cc.u32 $0, $w, $w; addc.u32 $1, $w, 0; $3add.cc.u32 $t, $w, $w; addc.u32 $2, $W, 0;",
    };
    struct name names[4];
    for (unsigned i = 0; i < 3; i++)
        names[i] = values_variable(values, WORD);
    names[3] = values_guard(values);
    values_emit(values, chains[below(values->random, COUNT_OF(chains))], names);
}

/* Copies in a cycle, which an allocator cannot all make free. */
static void rotate(struct values *values, enum kind kind)
{
    struct name names[5] = {values_new_register(values, kind), [4] = name_of("%s", types[kind])};
    for (unsigned i = 1; i < 4; i++)
        names[i] = values_variable(values, kind);
    values_emit(values, "mov.$4 $0, $1; mov.$4 $1, $2; mov.$4 $2, $3; mov.$4 $3, $0;", names);
}

/* The same operation on the same registers, which may have changed since. */
static void repeat(struct values *values)
{
    const struct temporary *earlier = pick_temporary(values);
    if (!earlier)
        return;
    struct name again = values_new_register(values, earlier->kind);
    if (earlier->pattern[0])
        EMIT(values, earlier->pattern, again);
    values_observe(values, earlier->kind, earlier->pattern[0] ? again : earlier->name);
}

void values_statement(struct values *values)
{
    enum kind kind = any_kind(values->random);
    struct name variable = values_variable(values, kind);
    unsigned choice = below(values->random, 24);
    if (choice == 0) {
        carry_chain(values);
    } else if (choice <= 4 && values->uses_memory) {
        values_memory_statement(values);
    } else if (choice >= 20 && values->source->polls) {
        static const char *const pauses[] = {"$0nanosleep.u32 $#;", "$0mov.u32 $t, %clock;", "$0fence.acq_rel.cta;",
                                             "$0ld.volatile.global.u32 $1, [table$s+4];"};
        struct name guard = values_guard(values);
        EMIT(values, PICK(values->random, pauses), guard, values_variable(values, WORD));
    } else if (choice == 5) {
        EMIT(values, "xor.b32 $0, $w, %hash;", values_variable(values, WORD));
    } else if (choice == 6) {
        rotate(values, kind);
    } else if (choice <= 8) {
        repeat(values);
    } else {
        values_compute(values, kind, variable, values_guard(values));
        if (choice >= 16)
            values_observe(values, kind, variable);
    }
}

void values_begin(struct values *values)
{
    static const char *const beginnings[KIND_COUNT] = {
        "mad.lo.u32 $0, %hash, $1, $&;",
        "mul.hi.u32 $t, %hash, $1; cvt.u16.u32 $0, $t;",
        "mul.wide.s32 $0, %hash, $1;",
        "mul.lo.u32 $t, %hash, $1; setp.lt.s32 $0, $t, 0;",
        "mul.hi.s32 $t, %hash, $&; cvt.rn.f32.s32 $0, $t;",
        "mul.hi.s32 $t, %hash, $&; cvt.rn.f64.s32 $0, $t;",
    };
    for (unsigned kind = 0; kind < KIND_COUNT; kind++) {
        for (unsigned i = 0; i < values->variables[kind]; i++) {
            struct step step = step_begin(values);
            values->variable_omitted[kind][i] = step.omitted &= i > 0;
            struct name factor = name_of("0x%" PRIx32, (uint32_t)random_next(values->random) | 1);
            EMIT(values, beginnings[kind], register_name(kind, i), factor);
            step_end(values, step);
        }
    }
}

void values_end(struct values *values)
{
    for (unsigned kind = 0; kind < KIND_COUNT; kind++)
        for (unsigned i = 0; i < values->variables[kind]; i++)
            if (!one_in(values->random, 8))
                values_observe(values, kind, variable_name(values, kind, i));
}

void values_declare(const struct values *values, struct text *text)
{
    for (unsigned kind = 0; kind < KIND_COUNT; kind++)
        text_format(text, "    .reg .%s %%%c<%u>;\n", types[kind], letters[kind], values->registers[kind]);
    text_put(text, "    .reg .b32 %hash;\n    .reg .pred %flag;\n");
    if (values->uses_memory && !values->memory_omitted)
        text_format(text, "    .local .align 16 .b8 frame[%d];\n    .reg .b64 %%frame, %%generic_frame;\n",
                    LOCAL_BYTES);
}
