/* Decoding a mnemonic, and listing an op's variants. */
#include "base/numbers.h"
#include "ir/opcode_match.h"

#include <string.h>

/* ---- From a form's choices to an opcode ---- */

static bool spelled(struct word word, const char *text)
{
    return strncmp(word.text, text, word.length) == 0 && !text[word.length];
}

static enum ir_space word_space(struct word word)
{
    for (int space = IR_SPACE_GENERIC + 1; space < IR_SPACE_COUNT; space++)
        if (word.text[0] == ir_space_names[space][0] && spelled(word, ir_space_names[space]))
            return (enum ir_space)space;
    return IR_SPACE_GENERIC;
}

static bool is_hint(struct word word)
{
    return ir_modifiers[word_modifier(word)].group == IR_GROUP_HINT;
}

static void apply_word(struct ir_opcode *opcode, struct word word)
{
    opcode->minimum_sm = MAX(opcode->minimum_sm, word.sm);
    if (word.length == 2 && word.text[0] == 'v') {
        opcode->vector = (uint8_t)(word.text[1] - '0');
        return;
    }
    enum ir_space space = word_space(word);
    if (space != IR_SPACE_GENERIC) {
        if (opcode->space == IR_SPACE_GENERIC) /* cp.async names two; it keeps the destination's. */
            opcode->space = (uint8_t)space;
        return;
    }
    enum ir_modifier modifier = word_modifier(word);
    opcode->modifiers[modifier / 64] |= UINT64_C(1) << (modifier % 64);
    uint8_t *choice = &opcode->choice[ir_modifiers[modifier].group];
    if (*choice == IR_MOD_NONE)
        *choice = (uint8_t)modifier;
}

/* A conversion to or from one of these takes no wider register on either side. */
static bool needs_exact_registers(enum ir_type type)
{
    return type == IR_BF16 || type == IR_BF16X2 || type == IR_TF32 || type == IR_E4M3X2 || type == IR_E5M2X2;
}

static struct ir_operand_rule resolve_rule(const struct ir_opcode *opcode, struct ir_operand_rule rule)
{
    _Static_assert(IR_U32 == IR_U16 + 1 && IR_U64 == IR_U32 + 1 && IR_S32 == IR_S16 + 1 && IR_S64 == IR_S32 + 1,
                   "the next integer type is twice as wide");
    switch (rule.type) {
    case FORM_TYPE_FIRST: rule.type = opcode->type; break;
    case FORM_TYPE_SECOND: rule.type = opcode->source_type; break;
    case FORM_TYPE_WIDE: rule.type = opcode->type + 1; break;
    default: break;
    }
    rule.flags &= (uint8_t) ~(FORM_IF_OPERATION | FORM_IF_CACHE_HINT);
    if (rule.role == IR_ROLE_SOURCE && (rule.type == IR_PRED || rule.flags & IR_RULE_OR_PREDICATE))
        rule.flags |= IR_RULE_NEGATABLE;
    if (needs_exact_registers(opcode->type) || needs_exact_registers(opcode->source_type))
        rule.flags &= (uint8_t)~IR_RULE_WIDER;
    return rule;
}

static void apply_rules(struct ir_opcode *opcode, const struct form *form)
{
    for (unsigned i = 0; i < form->rule_count; i++) {
        struct ir_operand_rule rule = form->rules[i];
        bool absent = rule.role == FORM_ROLE_NONE ||
                      (rule.flags & FORM_IF_OPERATION && !opcode->choice[IR_GROUP_OPERATION]) ||
                      (rule.flags & FORM_IF_CACHE_HINT && !ir_has(opcode, IR_MOD_L2_CACHE_HINT));
        if (!absent)
            opcode->rules[opcode->rule_count++] = resolve_rule(opcode, rule);
    }
}

static uint32_t variant_properties(const struct ir_opcode *opcode)
{
    enum ir_op op = opcode->op;
    uint32_t properties = ir_ops[op].properties;
    if (ir_has(opcode, IR_MOD_CC))
        properties |= IR_WRITES_CARRY;
    if ((op == IR_OP_ADD || op == IR_OP_SUB || op == IR_OP_MUL) &&
        ir_types[opcode->type].type_class == IR_CLASS_FLOAT && !opcode->choice[IR_GROUP_ROUNDING])
        properties |= IR_CONTRACTIBLE;
    if ((op == IR_OP_MIN || op == IR_OP_MAX) && opcode->type == IR_F32 && !ir_has(opcode, IR_MOD_XORSIGN))
        properties |= IR_NATIVE_WITH_EXTRA_SOURCE;
    if (op == IR_OP_TESTP || op == IR_OP_SET)
        properties |= IR_GUARD_MISCOMPILED;
    if ((op == IR_OP_SHFL || op == IR_OP_VOTE) && !ir_has(opcode, IR_MOD_SYNC))
        properties |= IR_UNSYNCED;
    return properties;
}

static char *spell(char *end, const char *text, size_t length)
{
    *end = '.';
    return mempcpy(end + 1, text, length);
}

/* `chosen` has the pattern's own words, in its order. False if the variant is too wide for the engines. */
static bool build_opcode(const struct form *form, const struct mnemonic *chosen, struct ir_opcode *opcode)
{
    *opcode = (struct ir_opcode){.op = chosen->op, .minimum_sm = form->sm, .vector = 1};
    char *end = stpcpy(opcode->spelling, ir_ops[chosen->op].name);
    for (unsigned i = 0; i < chosen->word_count; i++) {
        apply_word(opcode, chosen->words[i]);
        end = spell(end, chosen->words[i].text, chosen->words[i].length);
    }
    for (unsigned i = 0; i < chosen->type_count; i++)
        end = spell(end, ir_types[chosen->types[i]].name, strlen(ir_types[chosen->types[i]].name));
    opcode->type = chosen->type_count ? chosen->types[0] : IR_NONE;
    opcode->source_type = chosen->type_count > 1 ? chosen->types[1] : opcode->type;
    opcode->third_type = chosen->type_count > 2 ? chosen->types[2] : IR_NONE;
    opcode->properties = variant_properties(opcode);
    apply_rules(opcode, form);
    return opcode->vector * ir_types[opcode->type].bits <= 128;
}

static ptxl_status build_native_opcode(enum ir_op op, const char *text, size_t length, struct ir_opcode *opcode)
{
    *opcode = (struct ir_opcode){.op = op, .minimum_sm = IR_BASELINE_SM, .vector = 1};
    opcode->properties = (ir_ops[op].properties & ~(uint32_t)IR_VALUE) | IR_NATIVE_ONLY;
    memcpy(opcode->spelling, text, length);
    return PTXL_OK;
}

static ptxl_status build_sass_opcode(struct ir_opcode *opcode)
{
    *opcode = (struct ir_opcode){"sass", IR_OP_SASS, IR_QUICK_ONLY, IR_BASELINE_SM, .vector = 1};
    return PTXL_OK;
}

/* ---- Decoding ---- */

/* The op with the longest name that begins the mnemonic, or IR_OP_COUNT. */
static enum ir_op find_op(const char *text, size_t length, size_t *name_length)
{
    enum ir_op found = IR_OP_COUNT;
    *name_length = 0;
    for (int op = 0; op < IR_OP_COUNT && length >= 2; op++) {
        const char *name = ir_ops[op].name;
        if (name[0] != text[0] || name[1] != text[1])
            continue;
        size_t size = strlen(name);
        if (size > *name_length && size <= length && !memcmp(name, text, size) &&
            (size == length || text[size] == '.')) {
            found = (enum ir_op)op;
            *name_length = size;
        }
    }
    return found;
}

/* `.shared::cta` and the like only spell out the default. */
static struct word without_default_qualifier(struct word word)
{
    if (word.length > 8 &&
        (spelled(word, "shared::cta") || spelled(word, "param::entry") || spelled(word, "param::func")))
        word.length = (uint8_t)strcspn(word.text, ":");
    return word;
}

/* ptxas lets most flags be written twice. */
static void add_word(struct mnemonic *mnemonic, struct word word)
{
    for (unsigned i = 0; i < mnemonic->word_count; i++)
        if (word_equals(mnemonic->words[i], word) && !is_hint(word))
            return;
    mnemonic->words[mnemonic->word_count++] = word;
}

static ptxl_status split_words(const char *text, size_t at, size_t length, struct mnemonic *mnemonic,
                               struct diagnostic *diagnostic)
{
    mnemonic->word_count = mnemonic->type_count = 0;
    while (at < length) {
        struct word word = {.text = text + at + 1, .column = (uint8_t)(at + 1)};
        for (at++; at < length && text[at] != '.'; at++)
            word.length++;
        if (!word.length)
            return fail_at(diagnostic, PTXL_ERROR_INPUT, 0, word.column, "expected a modifier or a type after the dot");
        if (mnemonic->word_count + mnemonic->type_count == MNEMONIC_MAX_WORDS)
            return fail_at(diagnostic, PTXL_ERROR_INPUT, 0, word.column, "%s has too many modifiers",
                           ir_ops[mnemonic->op].name);
        enum ir_type type = ir_type_find(word.text, word.length);
        if (type == IR_NONE) {
            add_word(mnemonic, without_default_qualifier(word));
        } else {
            mnemonic->type_columns[mnemonic->type_count] = word.column;
            mnemonic->types[mnemonic->type_count++] = (uint8_t)type;
        }
    }
    return PTXL_OK;
}

bool form_takes_types(const struct form *form, const struct mnemonic *mnemonic)
{
    if (form->kind == FORM_NATIVE_WORDS || mnemonic->type_count > FORM_MAX_TYPES)
        return false;
    for (unsigned i = 0; i < FORM_MAX_TYPES; i++)
        if (i < mnemonic->type_count ? !(form->types[i] >> mnemonic->types[i] & 1) : form->types[i] != 0)
            return false;
    return true;
}

/* Fills the slot with the first of the `candidates` that it allows, and gives that word's index, or -1. */
static int fill_slot(const struct slot *slot, const struct mnemonic *mnemonic, unsigned candidates, struct match *match)
{
    for (; candidates; candidates &= candidates - 1) {
        int index = __builtin_ctz(candidates);
        const struct word *word = slot_find(slot, mnemonic->words[index]);
        if (word) {
            match->words[match->count++] = *word;
            match->left_over &= ~(1U << index);
            return index;
        }
    }
    return -1;
}

bool form_match(const struct form *form, const struct mnemonic *mnemonic, struct match *match)
{
    match->count = match->missing_count = 0;
    match->left_over = (1U << mnemonic->word_count) - 1;
    const char *fixed_end = strchr(form->pattern, ' ');
    unsigned after_space = ~0U; /* Two state spaces keep their order. */
    struct slot slot;
    for (const char *cursor = form->pattern, *start = cursor; slot_read(&cursor, &slot); start = cursor) {
        bool is_space = word_space(slot.words[0]) != IR_SPACE_GENERIC;
        unsigned candidates = match->left_over & (is_space ? after_space : ~0U);
        if (fixed_end && start < fixed_end)
            candidates &= 1U << match->count;
        int index = fill_slot(&slot, mnemonic, candidates, match);
        if (index >= 0 && is_space)
            after_space = ~0U << index;
        if (index < 0 && !slot.optional && match->missing_count++ == 0)
            match->missing = start;
    }
    return !match->left_over && !match->missing_count;
}

static bool has_native_word(const struct form *form, const struct mnemonic *mnemonic)
{
    for (unsigned i = 0; i < mnemonic->word_count; i++)
        if (form_has_word(form, mnemonic->words[i]))
            return true;
    for (unsigned i = 0; i < mnemonic->type_count; i++) {
        const char *name = ir_types[mnemonic->types[i]].name;
        if (form_has_word(form, (struct word){.text = name, .length = (uint8_t)strlen(name)}))
            return true;
    }
    return false;
}

ptxl_status ir_opcode_decode(const char *mnemonic, size_t length, struct ir_opcode *opcode,
                             struct diagnostic *diagnostic)
{
    if (length >= IR_MAX_SPELLING)
        return fail_at(diagnostic, PTXL_ERROR_INPUT, 0, 1, "no instruction is %zu characters long", length);
    size_t name_length;
    struct mnemonic split;
    split.op = find_op(mnemonic, length, &name_length);
    if (split.op == IR_OP_COUNT)
        return opcode_explain_name(mnemonic, length, diagnostic);
    if (ir_ops[split.op].properties & IR_NATIVE_ONLY)
        return build_native_opcode(split.op, mnemonic, length, opcode);
    if (split.op == IR_OP_SASS)
        return length == name_length ? build_sass_opcode(opcode)
                                     : fail_at(diagnostic, PTXL_ERROR_INPUT, 0, 1, "sass takes no modifiers");
    /* Its two layouts are the only modifiers whose order has a meaning. */
    if (split.op == IR_OP_MMA && !memmem(mnemonic, length, ".row.col", strlen(".row.col")))
        return build_native_opcode(split.op, mnemonic, length, opcode);
    ptxl_status status = split_words(mnemonic, name_length, length, &split, diagnostic);
    if (status != PTXL_OK)
        return status;

    for (const struct form *form = forms_begin(split.op), *end = forms_end(split.op); form < end; form++) {
        struct match match;
        if (form->kind == FORM_NATIVE_WORDS && has_native_word(form, &split))
            return build_native_opcode(split.op, mnemonic, length, opcode);
        if (!form_takes_types(form, &split) || !form_match(form, &split, &match))
            continue;
        memcpy(split.words, match.words, match.count * sizeof *match.words);
        if (form->kind == FORM_MODELLED && build_opcode(form, &split, opcode))
            return PTXL_OK;
        return build_native_opcode(split.op, mnemonic, length, opcode);
    }
    if (ir_ops[split.op].properties & IR_OPEN_ENDED)
        return build_native_opcode(split.op, mnemonic, length, opcode);
    return opcode_explain_mismatch(&split, diagnostic);
}

/* ---- Enumerating ---- */

struct enumeration {
    const struct form *form;
    struct mnemonic chosen;
    void (*visit)(void *user, const struct ir_opcode *opcode);
    void *user;
};

static void enumerate_modifiers(struct enumeration *state, const char *cursor)
{
    struct slot slot;
    if (!slot_read(&cursor, &slot)) {
        struct ir_opcode opcode;
        if (build_opcode(state->form, &state->chosen, &opcode))
            state->visit(state->user, &opcode);
        return;
    }
    if (slot.optional)
        enumerate_modifiers(state, cursor);
    if (slot.optional && is_hint(slot.words[0]))
        return;
    for (unsigned i = 0; i < slot.count; i++) {
        state->chosen.words[state->chosen.word_count++] = slot.words[i];
        enumerate_modifiers(state, cursor);
        state->chosen.word_count--;
    }
}

static void enumerate_types(struct enumeration *state)
{
    unsigned position = state->chosen.type_count;
    if (position == FORM_MAX_TYPES || !state->form->types[position]) {
        enumerate_modifiers(state, state->form->pattern);
        return;
    }
    for (uint32_t types = state->form->types[position]; types; types &= types - 1) {
        state->chosen.types[state->chosen.type_count++] = (uint8_t)__builtin_ctz(types);
        enumerate_types(state);
        state->chosen.type_count--;
    }
}

void ir_opcode_enumerate(enum ir_op op, void (*visit)(void *user, const struct ir_opcode *opcode), void *user)
{
    struct enumeration state = {.chosen.op = op, .visit = visit, .user = user};
    for (state.form = forms_begin(op); state.form < forms_end(op); state.form++)
        if (state.form->kind == FORM_MODELLED)
            enumerate_types(&state);
}
