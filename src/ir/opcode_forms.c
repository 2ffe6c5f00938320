/* Expands ops.def into tables. */
#include "ir/opcode_forms.h"

#include "base/numbers.h"

#include <assert.h>

const char *const ir_space_names[IR_SPACE_COUNT] = {"", "global", "shared", "local", "const", "param"};

#define AS_INFO(id, name, group) [IR_MOD_##id] = {name, sizeof(name) - 1, IR_GROUP_##group},
const struct ir_modifier_info ir_modifiers[IR_MODIFIER_COUNT] = {{"", 0, IR_GROUP_FLAG}, IR_MODIFIERS(AS_INFO)};

const struct ir_op_info ir_ops[IR_OP_COUNT] = {
#define OP(id, name, properties, help) [IR_OP_##id] = {name, help, properties},
#define FORM(...)
#define NATIVE_FORM(...)
#define NATIVE_WORDS(...)
#include "ir/ops.def"
};

/* ---- The table's abbreviations: sets of types ---- */

static_assert(IR_TYPE_COUNT < 32, "a set of types is one word");
#define AS_SET(id, ...) id = 1 << IR_##id,
enum {
    IR_TYPES(AS_SET) BITS = B16 | B32 | B64,
    UNSIGNED = U16 | U32 | U64,
    SIGNED = S16 | S32 | S64,
    INTEGERS = UNSIGNED | SIGNED,
    INTEGERS_32_64 = U32 | S32 | U64 | S64,
    ANY_INTEGER = U8 | S8 | INTEGERS,
    HALVES = F16 | F16X2,
    BFLOATS = BF16 | BF16X2,
    SCALARS = BITS | INTEGERS | F32 | F64,
    STORED = B8 | U8 | S8 | SCALARS,
};

/* ---- Modifiers ---- */

#define RND ".rn|.rz|.rm|.rp"
#define IRND ".rni|.rzi|.rmi|.rpi"
#define BITS_TEST "(.eq|.ne){.and|.or|.xor}"
#define SIGNED_TEST "(.eq|.ne|.lt|.le|.gt|.ge){.and|.or|.xor}"
#define UNSIGNED_TEST "(.eq|.ne|.lt|.le|.gt|.ge|.lo|.ls|.hi|.hs){.and|.or|.xor}"
#define FLOAT_TEST "(.eq|.ne|.lt|.le|.gt|.ge|.equ|.neu|.ltu|.leu|.gtu|.geu|.num|.nan){.and|.or|.xor}"
#define SPACES ".global|.shared|.local|.const|.param"
#define SCOPES ".cta|.cluster@90|.gpu|.sys"
#define ATOM_ORDER "{.relaxed|.acquire|.release|.acq_rel}{" SCOPES "}"
#define VECTORS "{.v2|.v4}"
#define LOAD_CACHING ".ca|.cg|.cs|.lu|.cv"
#define STORE_CACHING ".wb|.cg|.cs|.wt"
#define L1_PRIORITY ".L1::evict_normal|.L1::evict_unchanged|.L1::evict_first|.L1::evict_last|.L1::no_allocate"
#define L2_PRIORITIES \
    "(.L2::evict_last|.L2::evict_normal|.L2::evict_first|.L2::evict_unchanged){.L2::evict_first|.L2::evict_unchanged}"
#define CACHE_HINT "{.L2::cache_hint@80}"
#define PREFETCH_SIZE "{.L2::64B|.L2::128B|.L2::256B@80}"

/* ---- Operands ---- */

enum {
    T = FORM_TYPE_FIRST,
    T2 = FORM_TYPE_SECOND,
    WIDE = FORM_TYPE_WIDE,
    OPTIONAL = IR_RULE_OPTIONAL,
    VECTOR = IR_RULE_VECTOR,
    WIDER = IR_RULE_WIDER,
    OR_PREDICATE = IR_RULE_OR_PREDICATE,
};

/* clang-format off */
#define OUT_AS(type, flags) {IR_ROLE_DESTINATION, type, flags, 0}
#define IN_AS(type, flags)  {IR_ROLE_SOURCE, type, flags, 0}
#define OUT_LIST(type, n)   {IR_ROLE_DESTINATION, type, 0, n}
#define IN_LIST(type, n)    {IR_ROLE_SOURCE, type, 0, n}
#define LITERAL(type)       {IR_ROLE_CONSTANT, type, 0, 0}
#define ADDRESS             {IR_ROLE_ADDRESS, IR_U64, 0, 0}
#define TARGET              {IR_ROLE_TARGET, IR_NONE, 0, 0}
#define NO_OPERANDS         ({FORM_ROLE_NONE, IR_NONE, 0, 0})
/* clang-format on */
#define OUT(type) OUT_AS(type, 0)
#define IN(type) IN_AS(type, 0)
#define PAIRED(flags) OUT_AS(IR_PRED, IR_RULE_PAIRED | (flags))
#define LANES IN(IR_B32)
#define COMBINED IN_AS(IR_PRED, FORM_IF_OPERATION)
#define POLICY IN_AS(IR_B64, FORM_IF_CACHE_HINT)

#define UNARY (OUT(T), IN(T))
#define BINARY (OUT(T), IN(T), IN(T))
#define TERNARY (OUT(T), IN(T), IN(T), IN(T))
#define SET_OPERANDS (OUT(T), IN(T2), IN(T2), COMBINED)
#define SETP_OPERANDS (OUT(IR_PRED), PAIRED(OPTIONAL), IN(T), IN(T), COMBINED)
#define CONVERT (OUT_AS(T, WIDER), IN_AS(T2, WIDER))
#define CONVERT_TWO (OUT_AS(T, WIDER), IN_AS(T2, WIDER), IN_AS(T2, WIDER))
#define LOAD (OUT_AS(T, VECTOR | WIDER), ADDRESS, POLICY)
#define STORE (ADDRESS, IN_AS(T, VECTOR | WIDER), POLICY)
#define ATOM_OPERANDS (OUT_AS(T, VECTOR), ADDRESS, IN_AS(T, VECTOR), POLICY)

/* ---- The forms ---- */

#define ITEMS(...) __VA_ARGS__

static const struct form forms[] = {
#define OP(...)
#define FORM(sm, pattern, types, operands)                                                                      \
    {pattern,         {ITEMS types}, FORM_MODELLED, sm, COUNT_OF(((struct ir_operand_rule[]){ITEMS operands})), \
     {ITEMS operands}},
#define NATIVE_FORM(pattern, types) {pattern, {ITEMS types}, FORM_NATIVE, IR_BASELINE_SM, 0, {{0}}},
#define NATIVE_WORDS(pattern) {pattern, {0}, FORM_NATIVE_WORDS, IR_BASELINE_SM, 0, {{0}}},
#include "ir/ops.def"
};

/* Every form takes one number, and an op takes none, so FIRST_x is the index of the form that follows it. */
#define PASTE(a, b) a##b
#define NUMBERED(counter) PASTE(FORM_NUMBER_, counter),
enum {
#define OP(id, ...) FIRST_##id, BEFORE_##id = FIRST_##id - 1,
#define FORM(...) NUMBERED(__COUNTER__)
#define NATIVE_FORM(...) NUMBERED(__COUNTER__)
#define NATIVE_WORDS(...) NUMBERED(__COUNTER__)
#include "ir/ops.def"
};

static const uint16_t first_form[IR_OP_COUNT + 1] = {
#define OP(id, ...) FIRST_##id,
#define FORM(...)
#define NATIVE_FORM(...)
#define NATIVE_WORDS(...)
#include "ir/ops.def"
    COUNT_OF(forms)};

const struct form *forms_begin(enum ir_op op)
{
    return forms + first_form[op];
}

const struct form *forms_end(enum ir_op op)
{
    return forms + first_form[op + 1];
}

/* ---- Patterns ---- */

static bool ends_word(char c)
{
    return c < '0' || c > 'z' || c == '@';
}

/* word = "." name ["@" digit digit] */
static const char *read_word(const char *cursor, struct word *word)
{
    const char *start = ++cursor;
    while (!ends_word(*cursor))
        cursor++;
    *word = (struct word){.text = start, .length = (uint8_t)(cursor - start)};
    if (*cursor != '@')
        return cursor;
    word->sm = (uint8_t)((cursor[1] - '0') * 10 + cursor[2] - '0');
    return cursor + 3;
}

/* slot = word | "(" word {"|" word} ")" | "{" word {"|" word} "}" */
bool slot_read(const char **cursor, struct slot *slot)
{
    const char *at = *cursor + (**cursor == ' ');
    if (!*at)
        return false;
    slot->optional = *at == '{';
    slot->count = 0;
    if (*at == '.') {
        *cursor = read_word(at, &slot->words[slot->count++]);
        return true;
    }
    do {
        assert(slot->count < SLOT_MAX_WORDS);
        at = read_word(at + 1, &slot->words[slot->count++]);
    } while (*at == '|');
    *cursor = at + 1;
    return true;
}

const struct word *slot_find(const struct slot *slot, struct word word)
{
    for (unsigned i = 0; i < slot->count; i++)
        if (word_equals(word, slot->words[i]))
            return &slot->words[i];
    return NULL;
}

bool form_has_word(const struct form *form, struct word word)
{
    struct slot slot;
    for (const char *cursor = form->pattern; slot_read(&cursor, &slot);)
        if (slot_find(&slot, word))
            return true;
    return false;
}

enum ir_modifier word_modifier(struct word word)
{
    for (int modifier = IR_MOD_NONE + 1; modifier < IR_MODIFIER_COUNT; modifier++)
        if (word_equals(word,
                        (struct word){.text = ir_modifiers[modifier].name, .length = ir_modifiers[modifier].length}))
            return (enum ir_modifier)modifier;
    return IR_MOD_NONE;
}
