/* Why an instruction cannot be assembled. Each step assumes that those before it found nothing wrong. */
#include "base/suggest.h"
#include "base/text.h"
#include "sass/encode.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { MOST_LISTED_OPTIONS = 12, MOST_LISTED_FORMS = 24 };

static ptxl_status finish(struct text *message, uint32_t column, struct diagnostic *diagnostic)
{
    ptxl_status status = message->failed ? fail_memory(diagnostic)
                                         : fail_at(diagnostic, PTXL_ERROR_INPUT, 0, column, "%s", message->bytes);
    text_release(message);
    return status;
}

static void put_name(struct text *message, const struct sass_request *request)
{
    text_format(message, "%.*s%.*s", sass_quoted(request->mnemonic_length), request->mnemonic,
                sass_quoted(request->modifiers_length), request->modifiers);
}

/* Such as [.RM|.RP|.RZ], in braces if one must be chosen. */
static void put_options(struct text *message, const struct sass_choice *choice)
{
    bool optional = false;
    for (unsigned i = 0; i < choice->count; i++)
        optional |= !choice->options[i].length;
    const char *brackets = optional ? "[]" : "{}";
    if (choice->count == 1) {
        text_put(message, choice->options[0].text);
        return;
    }
    for (unsigned i = 0, listed = 0; i < choice->count && listed <= MOST_LISTED_OPTIONS; i++)
        if (choice->options[i].length) {
            text_format(message, "%c%s", listed ? '|' : brackets[0],
                        listed < MOST_LISTED_OPTIONS ? choice->options[i].text : "...");
            listed++;
        }
    text_append(message, &brackets[1], 1);
}

/* ---- One operand ---- */

static void put_signed(struct text *message, int64_t value)
{
    text_format(message, "%s0x%" PRIx64, value < 0 ? "-" : "", value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static void put_range(struct text *message, const char *what, const struct sass_field *field)
{
    unsigned magnitude_bits = field->size - field->is_signed + field->shift;
    text_format(message, "%s must be ", what);
    if (!field->size) {
        put_signed(message, field->base);
        return;
    }
    uint64_t step = 1ULL << field->shift, limit = 1ULL << (magnitude_bits < 63 ? magnitude_bits : 63);
    text_put(message, "from ");
    put_signed(message, field->is_signed ? (int64_t)-limit : 0);
    text_put(message, " to ");
    put_signed(message, (int64_t)(limit - step));
    if (field->shift)
        text_format(message, " and a multiple of %" PRIu64, step);
}

static void put_bad_value(struct text *message, const struct sass_slot *slot, const struct sass_operand *operand)
{
    static const char *const formats[] = {
        [SASS_F32] = "a 32-bit float",
        [SASS_F64_HIGH] = "the high 32 bits of a double",
        [SASS_F16] = "a 16-bit float",
        [SASS_BF16] = "a bfloat16",
    };
    text_put(message, "is out of range: ");
    if (slot->kind == SASS_FLOAT)
        text_format(message, "it must fit %s", formats[slot->float_format]);
    else if (slot->kind == SASS_INTEGER && slot->value.size == 32)
        text_put(message, "it must fit 32 bits");
    else if (sass_is_absolute(slot, operand))
        put_range(message, "the offset", &(struct sass_field){.size = slot->value.size, .shift = slot->value.shift});
    else
        put_range(message,
                  slot->kind == SASS_INTEGER  ? "it"
                  : slot->kind == SASS_TARGET ? "the distance"
                                              : "the offset",
                  &slot->value);
}

static void put_bad_sign(struct text *message, const struct sass_slot *slot, const struct sass_operand *operand)
{
    static const char *const signs[SASS_SIGN_COUNT] = {"-", "| |", "~", "!"};
    for (unsigned i = 0; i < SASS_SIGN_COUNT; i++) {
        if ((operand->flags ^ slot->fixed_flags) >> i & 1 && !slot->sign_bits[i]) {
            text_format(message, "%s have '%s'", operand->flags >> i & 1 ? "cannot" : "must", signs[i]);
            return;
        }
    }
    text_put(message, "has a flag that does not suit it");
}

static void put_bad_suffix(struct text *message, const struct sass_slot *slot, const struct sass_operand *operand)
{
    const char *text = operand->suffix ? operand->suffix : "";
    if (*text)
        text_format(message, "cannot %s '%s'", slot->kind == SASS_NAME ? "be" : "have", text);
    else
        text_put(message, "needs a suffix");
    if (!slot->suffix)
        return;
    struct suggestion suggestion = suggestion_for(text, strlen(text));
    for (unsigned i = 0; *text && i < slot->suffix->count; i++)
        suggestion_offer(&suggestion, slot->suffix->options[i].text, slot->suffix->options[i].length);
    if (suggestion.best[0]) {
        text_put(message, suggestion_phrase(&suggestion));
    } else {
        text_put(message, "; it takes ");
        put_options(message, slot->suffix);
    }
}

ptxl_status sass_explain_misfit(const struct sass_form *form, unsigned index, const struct sass_operand *operand,
                                enum sass_misfit misfit, uint32_t column, struct diagnostic *diagnostic)
{
    const struct sass_slot *slot = form->slots[index];
    struct text message = {0};
    text_format(&message, "operand %u of %s ", index + 1, form->mnemonic);
    if (misfit == SASS_BAD_VALUE)
        put_bad_value(&message, slot, operand);
    else if (misfit == SASS_BAD_SIGN)
        put_bad_sign(&message, slot, operand);
    else if (misfit == SASS_BAD_SUFFIX)
        put_bad_suffix(&message, slot, operand);
    else if (misfit == SASS_RESERVED)
        text_put(&message, slot->kind == SASS_MEMORY ? "needs a register other than RZ" : "is not a scoreboard");
    else if (misfit == SASS_BAD_BANK)
        put_range(&message, "is out of range: the bank", &slot->bank);
    else if (misfit == SASS_BAD_UNIFORM)
        put_range(&message, "is out of range: the uniform register's number", &slot->uniform);
    else if (!slot->number.size && slot->number.base == SASS_RZ)
        text_put(&message, "cannot use a register");
    else
        put_range(&message, "is out of range: the register's number", &slot->number);
    return finish(&message, column, diagnostic);
}

ptxl_status sass_explain_conflict(const struct sass_form *form, uint32_t column, struct diagnostic *diagnostic)
{
    return fail_at(diagnostic, PTXL_ERROR_INPUT, 0, column,
                   form->shares_bits ? "this form of %s keeps two operands in one field, so they must be the same"
                                     : "these modifiers and suffixes of %s do not go together",
                   form->mnemonic);
}

/* ---- The name ---- */

static ptxl_status explain_mnemonic(const struct sass_architecture *architecture, const struct sass_request *request,
                                    struct diagnostic *diagnostic)
{
    struct suggestion suggestion = suggestion_for(request->mnemonic, request->mnemonic_length);
    for (unsigned i = 0; i < architecture->form_count; i++) {
        const char *mnemonic = sass_form_at(architecture, i)->mnemonic;
        size_t length = strlen(mnemonic);
        if (length == suggestion.length && strncasecmp(mnemonic, suggestion.word, length) == 0)
            return fail_at(diagnostic, PTXL_ERROR_INPUT, 0, request->mnemonic_column,
                           "instructions are written in capitals; did you mean '%s'?", mnemonic);
        suggestion_offer(&suggestion, mnemonic, length);
    }
    /* Older chips have IADD and LOP, where this one has IADD3 and LOP3. */
    for (unsigned i = 0; i < architecture->form_count; i++) {
        const char *mnemonic = sass_form_at(architecture, i)->mnemonic;
        if (strncmp(mnemonic, suggestion.word, suggestion.length) == 0 &&
            strcmp(mnemonic + suggestion.length, "3") == 0)
            snprintf(suggestion.best, sizeof suggestion.best, "%s", mnemonic);
    }
    return fail_at(diagnostic, PTXL_ERROR_INPUT, 0, request->mnemonic_column, "unknown instruction '%.*s'%s",
                   sass_quoted(request->mnemonic_length), request->mnemonic, suggestion_phrase(&suggestion));
}

static bool choice_has_word(const struct sass_choice *choice, struct suggestion *word)
{
    for (unsigned i = 0; i < choice->count; i++) {
        for (const char *text = choice->options[i].text, *end; *text; text = end) {
            end = strchrnul(text + 1, '.');
            if ((size_t)(end - text) == word->length && memcmp(text, word->word, word->length) == 0)
                return true;
            suggestion_offer(word, text, (size_t)(end - text));
        }
    }
    return false;
}

static bool any_has_word(const struct sass_form *forms, struct suggestion *word)
{
    for (const struct sass_form *form = forms; form; form = form->next_of_mnemonic)
        for (unsigned i = 0; i < form->modifier_count; i++)
            if (choice_has_word(form->modifiers[i], word))
                return true;
    return false;
}

/* Appends a line unless the message has it already. */
static void put_line_once(struct text *message, struct text *line, unsigned *count)
{
    text_put(line, "\n");
    message->failed |= line->failed;
    if (!message->failed && !strstr(message->bytes, line->bytes) && (*count)++ <= MOST_LISTED_FORMS)
        text_put(message, *count > MOST_LISTED_FORMS ? "  ...\n" : line->bytes);
    text_release(line);
}

static ptxl_status finish_lines(struct text *message, uint32_t column, struct diagnostic *diagnostic)
{
    if (!message->failed)
        message->bytes[--message->size] = '\0';
    return finish(message, column, diagnostic);
}

static ptxl_status explain_modifiers(const struct sass_form *forms, const struct sass_request *request,
                                     struct diagnostic *diagnostic)
{
    const char *end = request->modifiers + request->modifiers_length;
    for (const char *word = request->modifiers, *next; word < end; word = next) {
        for (next = word + 1; next < end && *next != '.';)
            next++;
        struct suggestion suggestion = suggestion_for(word, (size_t)(next - word));
        uint32_t offset = request->modifiers_column ? (uint32_t)(word - request->modifiers) : 0;
        if (!any_has_word(forms, &suggestion))
            return fail_at(diagnostic, PTXL_ERROR_INPUT, 0, request->modifiers_column + offset,
                           "%s has no modifier '%.*s'%s", forms->mnemonic, sass_quoted(suggestion.length), word,
                           suggestion_phrase(&suggestion));
    }
    bool any_kinds_match = false;
    for (const struct sass_form *form = forms; form; form = form->next_of_mnemonic)
        any_kinds_match |= sass_kinds_match(form, request);
    struct text message = {0};
    text_put(&message, "there is no ");
    put_name(&message, request);
    text_put(&message, "; the modifiers go in this order:\n");
    unsigned count = 0;
    for (const struct sass_form *form = forms; form; form = form->next_of_mnemonic) {
        if (any_kinds_match && !sass_kinds_match(form, request))
            continue;
        struct text line = {0};
        text_format(&line, "  %s", form->mnemonic);
        for (unsigned i = 0; i < form->modifier_count; i++)
            put_options(&line, form->modifiers[i]);
        put_line_once(&message, &line, &count);
    }
    return finish_lines(&message, request->mnemonic_column, diagnostic);
}

/* ---- The kinds of operands ---- */

static const char *pattern_of(const struct sass_slot *slot)
{
    static const char *const plain[] = {
        "R", "UR", "P", "UP", "B", "SB", "integer", "float", "label", NULL, NULL, "desc[UR]", "gdesc[UR]", "name",
    };
    /* By the use of a uniform register, then by whether there is an ordinary one. */
    static const char *const constants[3][2] = {
        {"c[bank][offset]", "c[bank][R+offset]"},
        {"c[bank][UR+offset]", "c[bank][R+UR+offset]"},
        {"cx[UR][offset]", "cx[UR][R+offset]"},
    };
    static const char *const addresses[3][2] = {
        {"[offset]", "[R+offset]"},
        {"[UR+offset]", "[R+UR+offset]"},
        {"desc[UR][offset]", "desc[UR][R+offset]"},
    };
    unsigned use = (slot->fixed_flags & SASS_UNIFORM_USES) / SASS_ADDS_UNIFORM;
    if (slot->kind == SASS_CONSTANT || slot->kind == SASS_MEMORY)
        return (slot->kind == SASS_CONSTANT ? constants : addresses)[use][slot->number.size != 0];
    if (slot->kind == SASS_NAME && slot->suffix->count == 1)
        return slot->suffix->options[0].text;
    return plain[slot->kind];
}

static ptxl_status explain_kinds(const struct sass_form *forms, const struct sass_request *request,
                                 struct diagnostic *diagnostic)
{
    struct text message = {0};
    put_name(&message, request);
    text_put(&message, " has no form with these operands; it takes:\n");
    unsigned count = 0;
    sass_bits opcode;
    for (const struct sass_form *form = forms; form; form = form->next_of_mnemonic) {
        if (!sass_spell(form, request, &opcode))
            continue;
        struct text line = {0};
        text_put(&line, form->slot_count ? " " : "  no operands");
        for (unsigned i = 0; i < form->slot_count; i++)
            text_format(&line, "%s%s", i == 0 || form->slots[i]->spaced ? " " : ", ", pattern_of(form->slots[i]));
        put_line_once(&message, &line, &count);
    }
    bool has_operands = request->count && request->operand_columns;
    return finish_lines(&message, has_operands ? request->operand_columns[0] : request->mnemonic_column, diagnostic);
}

static ptxl_status explain_operands(const struct sass_form *form, const struct sass_request *request,
                                    struct diagnostic *diagnostic)
{
    for (unsigned i = 0; i < request->count; i++) {
        struct sass_operand operand = request->operands[i];
        sass_bits bits = 0;
        enum sass_misfit misfit = sass_place(form->slots[i], &operand, NULL, &bits);
        if (misfit)
            return sass_explain_misfit(form, i, &request->operands[i], misfit,
                                       request->operand_columns ? request->operand_columns[i] : 0, diagnostic);
    }
    return sass_explain_conflict(form, request->mnemonic_column, diagnostic);
}

ptxl_status sass_explain(const struct sass_architecture *architecture, const struct sass_request *request,
                         struct diagnostic *diagnostic)
{
    const struct sass_form *forms = sass_forms_of(architecture, request->mnemonic, request->mnemonic_length);
    if (!forms)
        return explain_mnemonic(architecture, request, diagnostic);
    bool any_spelled = false;
    sass_bits opcode;
    for (const struct sass_form *form = forms; form; form = form->next_of_mnemonic) {
        if (!sass_spell(form, request, &opcode))
            continue;
        any_spelled = true;
        if (sass_kinds_match(form, request))
            return explain_operands(form, request, diagnostic);
    }
    return any_spelled ? explain_kinds(forms, request, diagnostic) : explain_modifiers(forms, request, diagnostic);
}
