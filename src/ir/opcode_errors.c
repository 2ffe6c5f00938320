/* Says why a mnemonic fits no form, and what was probably meant. */
#include "base/suggest.h"
#include "ir/opcode_match.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define WORD(word) (int)(word).length, (word).text
#define complain(diagnostic, column, ...) fail_at(diagnostic, PTXL_ERROR_INPUT, 0, column, __VA_ARGS__)

__attribute__((format(printf, 2, 3))) static ptxl_status add(struct diagnostic *diagnostic, const char *format, ...)
{
    size_t used = strlen(diagnostic->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(diagnostic->message + used, sizeof diagnostic->message - used, format, arguments);
    va_end(arguments);
    return diagnostic->status;
}

/* Adds ".a, .b or .c". */
static ptxl_status add_choices(struct diagnostic *diagnostic, const struct word *words, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        add(diagnostic, "%s.%.*s", i == 0 ? "" : i + 1 < count ? ", " : " or ", WORD(words[i]));
    return diagnostic->status;
}

static ptxl_status add_suggestion(struct diagnostic *diagnostic, const char *prefix,
                                  const struct suggestion *suggestion)
{
    return suggestion->best[0] ? add(diagnostic, "; did you mean %s%s?", prefix, suggestion->best) : diagnostic->status;
}

ptxl_status opcode_explain_name(const char *text, size_t length, struct diagnostic *diagnostic)
{
    const char *dot = memchr(text, '.', length);
    size_t first_word = dot ? (size_t)(dot - text) : length;
    /* No instruction is named `cp` alone, so there the mistake lies in the second word. */
    if (first_word == 2 && dot && !memcmp(text, "cp", 2)) {
        dot = memchr(dot + 1, '.', length - 3);
        first_word = dot ? (size_t)(dot - text) : length;
    }
    char lower_case[IR_MAX_SPELLING];
    for (size_t i = 0; i < first_word; i++)
        lower_case[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
    struct suggestion suggestion = suggestion_for(lower_case, first_word);
    complain(diagnostic, 1, "unknown instruction %.*s", (int)first_word, text);
    for (int op = 0; op < IR_OP_COUNT; op++) {
        const char *name = ir_ops[op].name;
        if (strlen(name) == first_word && !memcmp(name, lower_case, first_word))
            return add(diagnostic, "; did you mean %s?", name);
        suggestion_offer(&suggestion, name, strlen(name));
    }
    return add_suggestion(diagnostic, "", &suggestion);
}

/* ---- Words that the op never takes ---- */

static bool op_has_word(enum ir_op op, struct word word)
{
    for (const struct form *form = forms_begin(op); form < forms_end(op); form++)
        if (form_has_word(form, word))
            return true;
    return false;
}

static void offer_types(struct suggestion *suggestion, uint32_t types)
{
    for (; types; types &= types - 1)
        suggestion_offer(suggestion, ir_types[__builtin_ctz(types)].name, strlen(ir_types[__builtin_ctz(types)].name));
}

static ptxl_status explain_unknown_word(enum ir_op op, struct word word, struct diagnostic *diagnostic)
{
    struct suggestion suggestion = suggestion_for(word.text, word.length);
    if (word.text[0] == 'i' && word.length <= 3) { /* Other languages write i32 for s32. */
        char as_signed[] = {'s', word.text[word.length > 1], word.text[word.length - 1]};
        if (ir_type_find(as_signed, word.length) != IR_NONE)
            suggestion_offer(&suggestion, as_signed, word.length);
    }
    for (const struct form *form = forms_begin(op); form < forms_end(op); form++) {
        struct slot slot;
        for (const char *cursor = form->pattern; slot_read(&cursor, &slot);)
            for (unsigned i = 0; i < slot.count; i++)
                suggestion_offer(&suggestion, slot.words[i].text, slot.words[i].length);
        offer_types(&suggestion, form->types[0] | form->types[1]);
    }
    complain(diagnostic, word.column, "%s does not accept .%.*s", ir_ops[op].name, WORD(word));
    return add_suggestion(diagnostic, ".", &suggestion);
}

/* ---- Types ---- */

/* The types that some form allows at `position`, after the mnemonic's earlier ones. */
static uint32_t types_at(const struct mnemonic *mnemonic, unsigned position)
{
    uint32_t types = 0;
    for (const struct form *form = forms_begin(mnemonic->op); form < forms_end(mnemonic->op); form++) {
        bool fits = position < FORM_MAX_TYPES;
        for (unsigned i = 0; fits && i < position; i++)
            fits = form->types[i] >> mnemonic->types[i] & 1;
        if (fits)
            types |= form->types[position];
    }
    return types;
}

static ptxl_status add_types(struct diagnostic *diagnostic, uint32_t types)
{
    struct word names[IR_TYPE_COUNT];
    unsigned count = 0;
    for (; types; types &= types - 1) {
        const char *name = ir_types[__builtin_ctz(types)].name;
        names[count++] = (struct word){.text = name, .length = (uint8_t)strlen(name)};
    }
    return add_choices(diagnostic, names, count);
}

static void add_name_and_types(struct diagnostic *diagnostic, const struct mnemonic *mnemonic, unsigned type_count)
{
    add(diagnostic, "%s", ir_ops[mnemonic->op].name);
    for (unsigned i = 0; i < type_count; i++)
        add(diagnostic, ".%s", ir_types[mnemonic->types[i]].name);
}

static void begin(struct diagnostic *diagnostic, unsigned column, const struct mnemonic *mnemonic, unsigned type_count)
{
    complain(diagnostic, column, "%s", "");
    add_name_and_types(diagnostic, mnemonic, type_count);
}

static uint32_t types_of_same_size(uint32_t types, enum ir_type like)
{
    uint32_t same = 0;
    for (int type = 0; type < IR_TYPE_COUNT; type++)
        if (ir_types[type].bits == ir_types[like].bits && ir_types[type].elements == ir_types[like].elements)
            same |= 1U << type;
    return types & same;
}

static ptxl_status explain_types(const struct mnemonic *mnemonic, struct diagnostic *diagnostic)
{
    unsigned position = 0;
    while (position < mnemonic->type_count && types_at(mnemonic, position) >> mnemonic->types[position] & 1)
        position++;
    uint32_t allowed = types_at(mnemonic, position);
    if (position == mnemonic->type_count) {
        begin(diagnostic, 1, mnemonic, position);
        add(diagnostic, " needs %s type: ", position ? "another" : "a");
        return add_types(diagnostic, allowed);
    }
    enum ir_type wrong = mnemonic->types[position];
    begin(diagnostic, mnemonic->type_columns[position], mnemonic, position);
    add(diagnostic, " does not accept .%s; ", ir_types[wrong].name);
    if (!allowed)
        return add(diagnostic, "it takes no %stype", position ? "further " : "");
    uint32_t near = types_of_same_size(allowed, wrong);
    add(diagnostic, near ? "did you mean " : "it takes ");
    add_types(diagnostic, near ? near : allowed);
    return add(diagnostic, "%s", near ? "?" : "");
}

/* ---- Modifiers that the op knows, wrongly combined ---- */

static bool compete_for_slot(const struct form *form, struct word a, struct word b)
{
    struct slot slot;
    for (const char *cursor = form->pattern; slot_read(&cursor, &slot);)
        if (slot_find(&slot, a) && slot_find(&slot, b))
            return true;
    return false;
}

static ptxl_status explain_left_over(const struct mnemonic *mnemonic, const struct form *form,
                                     const struct match *match, struct diagnostic *diagnostic)
{
    struct word word = mnemonic->words[__builtin_ctz(match->left_over)];
    for (unsigned i = 0; i < match->count; i++) {
        struct word taken = match->words[i];
        if (word_equals(taken, word))
            return complain(diagnostic, word.column, ".%.*s is written twice", WORD(word));
        if (compete_for_slot(form, taken, word))
            return complain(diagnostic, word.column, ".%.*s cannot be combined with .%.*s", WORD(word), WORD(taken));
    }
    if (form_has_word(form, word))
        return complain(diagnostic, word.column, ".%.*s is out of order in this %s", WORD(word),
                        ir_ops[mnemonic->op].name);
    begin(diagnostic, word.column, mnemonic, mnemonic->type_count);
    add(diagnostic, " does not accept .%.*s", WORD(word));
    for (unsigned i = 0; i < match->count; i++)
        add(diagnostic, "%s.%.*s", i ? "" : " with ", WORD(match->words[i]));
    struct slot slot;
    const char *cursor = match->missing;
    if (!match->missing_count || !slot_read(&cursor, &slot))
        return diagnostic->status;
    add(diagnostic, "; it needs ");
    return add_choices(diagnostic, slot.words, slot.count);
}

ptxl_status opcode_explain_mismatch(const struct mnemonic *mnemonic, struct diagnostic *diagnostic)
{
    for (unsigned i = 0; i < mnemonic->word_count; i++)
        if (!op_has_word(mnemonic->op, mnemonic->words[i]))
            return explain_unknown_word(mnemonic->op, mnemonic->words[i], diagnostic);

    const struct form *nearest = NULL;
    struct match match = {0};
    unsigned fewest_faults = UINT_MAX;
    for (const struct form *form = forms_begin(mnemonic->op); form < forms_end(mnemonic->op); form++) {
        struct match attempt;
        if (!form_takes_types(form, mnemonic))
            continue;
        form_match(form, mnemonic, &attempt);
        /* A word that was written says more about the intent than one that was not. */
        unsigned faults = 3 * (unsigned)__builtin_popcount(attempt.left_over) + 2 * attempt.missing_count;
        if (faults < fewest_faults) {
            fewest_faults = faults;
            nearest = form;
            match = attempt;
        }
    }
    if (!nearest)
        return explain_types(mnemonic, diagnostic);
    if (match.left_over)
        return explain_left_over(mnemonic, nearest, &match, diagnostic);
    struct slot slot;
    slot_read(&match.missing, &slot);
    begin(diagnostic, 1, mnemonic, mnemonic->type_count);
    add(diagnostic, " needs ");
    return add_choices(diagnostic, slot.words, slot.count);
}
