/* The memory accesses of random programs. Each thread touches only memory of its own, or memory that nothing writes. */
#include "random/values.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <string.h>

struct place {
    const char *space, *base;
    unsigned bytes;
    bool takes_atomics;
};

/* A function reaches only the first two. */
static const struct place places[] = {
    {".local", "%frame", LOCAL_BYTES, false},           {"", "%generic_frame", LOCAL_BYTES, false},
    {".shared", "%own_shared", OWN_SHARED_BYTES, true}, {"", "%generic_shared", OWN_SHARED_BYTES, true},
    {".global", "%own_global", OWN_GLOBAL_BYTES, true}, {"", "%generic_global", OWN_GLOBAL_BYTES, true},
};

struct element {
    const char *type;
    enum kind kind;
    unsigned bytes, count;
};

/* Floats are only loaded, since a NaN's payload must not be seen. */
static const struct element elements[] = {
    {".u32", WORD, 4, 1},     {".b32", WORD, 4, 1},      {".s8", WORD, 1, 1},        {".u8", HALF, 1, 1},
    {".s16", LONG, 2, 1},     {".b16", HALF, 2, 1},      {".u64", LONG, 8, 1},       {".s32", LONG, 4, 1},
    {".u16", WORD, 2, 1},     {".f32", FLOAT, 4, 1},     {".f64", DOUBLE, 8, 1},     {".v2.u32", WORD, 8, 2},
    {".v4.b32", WORD, 16, 4}, {".v2.u64", LONG, 16, 2},  {".v4.u8", HALF, 4, 4},     {".v2.s16", WORD, 4, 2},
    {".v4.b16", HALF, 8, 4},  {".v4.f32", FLOAT, 16, 4}, {".v2.f64", DOUBLE, 16, 2},
};

/* An aligned address within the first `bytes` from `base`, which is a register. */
static struct name address_in(struct values *values, const char *base, unsigned bytes, unsigned alignment)
{
    unsigned mask = bytes - alignment, offset = below(values->random, bytes) & mask;
    if (one_in(values->random, 2))
        return name_of("%s+%u", base, offset);
    struct name address = values_new_register(values, LONG);
    if (one_in(values->random, 4)) {
        EMIT(values, "add.s64 $0, $1, $2;", address, name_of("%s", base), name_of("%u", bytes));
        return name_of("%s+-%u", address.text, bytes - offset);
    }
    EMIT(values, "and.b32 $t, $w, $1; cvt.u64.u32 $u, $t; add.u64 $0, $2, $u;", address, name_of("%u", mask & ~offset),
         name_of("%s", base));
    return name_of("%s+%u", address.text, offset);
}

static struct name list_of(const struct name *parts, unsigned count)
{
    if (count == 4)
        return name_of("{%s, %s, %s, %s}", parts[0].text, parts[1].text, parts[2].text, parts[3].text);
    return count == 2 ? name_of("{%s, %s}", parts[0].text, parts[1].text) : parts[0];
}

/* One element goes to a variable. The others, which must differ from it, go to new registers. */
static void load(struct values *values, const char *space, const struct element *element, struct name address)
{
    struct name parts[4], guard = element->count == 1 ? values_guard(values) : name_of("%s", "");
    unsigned chosen = below(values->random, element->count);
    for (unsigned i = 0; i < element->count; i++)
        parts[i] = (i == chosen ? values_variable : values_new_register)(values, element->kind);
    EMIT(values, "$0ld$1 $2, [$3];", guard, name_of("%s%s", space, element->type), list_of(parts, element->count),
         address);
    for (unsigned i = 0; i < element->count; i++)
        if (i != chosen)
            values_add_temporary(values, element->kind, parts[i]);
    if (one_in(values->random, 2))
        values_observe(values, element->kind, parts[below(values->random, element->count)]);
}

static void store(struct values *values, const char *space, const struct element *element, struct name address)
{
    struct name parts[4], guard = values_guard(values);
    for (unsigned i = 0; i < element->count; i++)
        parts[i] =
            values_source(values, element->kind, element->count == 1 && element->bytes >= 4 && element->kind == WORD);
    EMIT(values, "$0st$1 [$3], $2;", guard, name_of("%s%s", space, element->type), list_of(parts, element->count),
         address);
}

static void update_atomically(struct values *values, const struct place *place)
{
    static const struct {
        const char *pattern;
        enum kind kind;
    } atomics[] = {
        {"$3atom$1.add.u32 $0, [$2], $W;", WORD},     {"$3atom$1.min.s32 $0, [$2], $W;", WORD},
        {"$3atom$1.inc.u32 $0, [$2], $W;", WORD},     {"$3atom$1.exch.b32 $0, [$2], $W;", WORD},
        {"$3atom$1.cas.b32 $0, [$2], $W, $W;", WORD}, {"$3red$1.xor.b32 [$2], $W;", WORD},
        {"$3atom$1.add.u64 $0, [$2], $L;", LONG},     {"$3atom$1.max.s64 $0, [$2], $L;", LONG},
        {"$3atom$1.cas.b64 $0, [$2], $L, $l;", LONG}, {"$3red$1.add.u64 [$2], $l;", LONG},
    };
    unsigned choice = below(values->random, COUNT_OF(atomics));
    struct name address = address_in(values, place->base, place->bytes, atomics[choice].kind == LONG ? 8 : 4);
    struct name result = values_variable(values, atomics[choice].kind), guard = values_guard(values);
    EMIT(values, atomics[choice].pattern, result, name_of("%s", place->space), address, guard);
}

static void read_fixed(struct values *values, const struct element *element)
{
    /* A function reaches only those before the kernel's parameters. */
    static const struct {
        const char *space, *name, *generic;
        unsigned bytes;
    } tables[] = {{".const", "constants", NULL, 32}, {".global", "table", NULL, 32}, {"", "table", ".global", 32},
                  {"", "constants", ".const", 32},   {".param", "extra", NULL, 16},  {".param", "extra", NULL, 16}};
    unsigned choice = below(values->random, values->in_kernel ? COUNT_OF(tables) + 2 : COUNT_OF(tables) - 2);
    if (choice >= COUNT_OF(tables)) {
        load(values, choice % 2 ? ".global" : ".global.nc", element,
             address_in(values, "%input", 4096, element->bytes));
        return;
    }
    struct name table = tables[choice].bytes == 16 ? name_of("%s", tables[choice].name)
                                                   : name_of("%s%" PRIu64, tables[choice].name, values->source->seed);
    struct name address = name_of("%s+%u", table.text, below(values->random, tables[choice].bytes) & -element->bytes);
    if (tables[choice].generic || one_in(values->random, 3)) {
        struct name base = values_new_register(values, LONG);
        EMIT(values, tables[choice].generic ? "cvta$2.u64 $0, $1;" : "mov.u64 $0, $1;", base, table,
             name_of("%s", tables[choice].generic ? tables[choice].generic : ""));
        address = address_in(values, base.text, tables[choice].bytes, element->bytes);
    }
    load(values, tables[choice].space, element, address);
}

static void access_own(struct values *values, const struct element *element)
{
    struct random *random = values->random;
    const struct place *place = &places[below(random, values->in_kernel ? COUNT_OF(places) : 2)];
    if (place->takes_atomics && one_in(random, 4)) {
        update_atomically(values, place);
        return;
    }
    struct name base = name_of("%s", place->base);
    unsigned bytes = place->bytes;
    /* Neighbouring threads reach different state spaces with one instruction. */
    if (!place->space[0] && one_in(random, 4)) {
        struct name either = values_new_register(values, LONG);
        EMIT(values, "selp.b64 $0, $1, %generic_frame, $p;", either, base);
        base = either;
    }
    struct name address = address_in(values, base.text, bytes, element->bytes);
    if (place == places && one_in(random, 3))
        address = name_of("frame+%u", below(random, bytes) & -element->bytes);
    (element->kind < FLOAT && one_in(random, 2) ? store : load)(values, place->space, element, address);
}

void values_memory_statement(struct values *values)
{
    struct step step = step_begin(values);
    const struct element *element = &PICK(values->random, elements);
    (one_in(values->random, 5) ? read_fixed : access_own)(values, element);
    step.omitted |= values->memory_omitted;
    step_end(values, step);
}

void values_memory_begin(struct values *values)
{
    if (!values->uses_memory)
        return;
    struct step step = step_begin(values);
    values_emit(values, "mov.u64 %frame, frame; cvta.local.u64 %generic_frame, %frame;", NULL);
    if (values->in_kernel)
        values_emit(values,
                    "cvta.shared.u64 %generic_shared, %own_shared; cvta.global.u64 %generic_global, %own_global;",
                    NULL);
    for (unsigned offset = 0; offset < LOCAL_BYTES; offset += 16)
        EMIT(values, "st.local.v4.u32 [frame+$0], {$w, %hash, $w, %hash};", name_of("%u", offset));
    values->memory_omitted = step.omitted;
    step_end(values, step);
}

void values_memory_end(struct values *values)
{
    for (unsigned offset = 0; values->uses_memory && offset < LOCAL_BYTES + (values->in_kernel ? OWN_SHARED_BYTES : 0U);
         offset += 8) {
        struct step step = step_begin(values);
        EMIT(values, "ld$0 {$t, $v}, [$1+$2]; xor.b32 %hash, %hash, $t; mad.lo.u32 %hash, %hash, 31, $v;",
             name_of("%s.v2.u32", offset < LOCAL_BYTES ? ".local" : ".shared"),
             name_of("%s", offset < LOCAL_BYTES ? "frame" : "%own_shared"), name_of("%u", offset % LOCAL_BYTES));
        step.omitted |= values->memory_omitted;
        step_end(values, step);
    }
}

void values_memory_declare_module(uint64_t seed, const char *code, struct text *text)
{
    if (strstr(code, "constants"))
        text_format(text,
                    ".const .align 16 .u32 constants%" PRIu64
                    "[8] = {3, 0x80000001, 0xdeadbeef, 77, 0x3fc00000, 0x40090000};\n",
                    seed);
    if (strstr(code, "table"))
        text_format(
            text, ".global .align 16 .u32 table%" PRIu64 "[8] = {0xfedcba98, 5, 0xbf000000, 0x80, 0, 0xc0100000, 9};\n",
            seed);
}
