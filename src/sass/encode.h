/* The steps of assembling one instruction, which parsing, decoding and error messages share. */
#ifndef PTXLAB_SASS_ENCODE_H
#define PTXLAB_SASS_ENCODE_H

#include "sass/table.h"

#include <string.h>

enum {
    /* With SASS_FROM_DOUBLE: written as a whole decimal number, so it may also be an integer. */
    SASS_WHOLE = 1 << 7,
    SASS_MODIFIERS_SIZE = SASS_MAX_MODIFIERS * SASS_MAX_TEXT + 1,
};

/* Why an operand of the right kind cannot go in a slot. */
enum sass_misfit {
    SASS_FITS,
    SASS_BAD_NUMBER,
    SASS_BAD_UNIFORM,
    SASS_BAD_BANK,
    SASS_BAD_VALUE,
    SASS_BAD_SIGN,
    SASS_BAD_SUFFIX,
    SASS_RESERVED,
};

/* What is to be assembled. */
struct sass_request {
    const char *mnemonic, *modifiers; /* The second starts with a dot, if it is not empty. */
    size_t mnemonic_length, modifiers_length;
    const struct sass_operand *operands;
    unsigned count;
    /* For errors; 0 and NULL if there is no text. */
    uint32_t mnemonic_column, modifiers_column;
    const uint32_t *operand_columns;
    sass_bits *placed; /* If not NULL, gets the opcode and all operands but targets. */
};

/* What the fields can hold but has no meaning: SB6 and SB7, and RZ widened or scaled in an address. */
static inline bool sass_is_reserved(const struct sass_operand *operand)
{
    if (operand->kind == SASS_SCOREBOARD)
        return operand->number >= SASS_SCOREBOARDS;
    return operand->kind == SASS_MEMORY && operand->number == SASS_RZ && operand->suffix &&
           strcmp(operand->suffix, ".U32") != 0;
}

static inline sass_bits sass_guard_bits(const struct sass_instruction *instruction)
{
    return (unsigned)(instruction->guard | instruction->guard_negated << 3) << SASS_GUARD_BIT;
}

static inline bool sass_read_width(const struct sass_choice *choice, sass_bits bits, uint8_t *width)
{
    const struct sass_option *option = choice ? sass_chosen(choice, bits) : NULL;
    *width = option ? option->number : 1;
    return option || !choice;
}

/* Fills in the operand's access and widths. False if the bits are no valid combination. */
static inline bool sass_describe(const struct sass_slot *slot, sass_bits bits, struct sass_operand *operand)
{
    operand->access = slot->access;
    operand->uniform_width = 0;
    return sass_read_width(slot->width, bits, &operand->width) &&
           (!(slot->fixed_flags & SASS_UNIFORM_USES) ||
            sass_read_width(slot->uniform_width, bits, &operand->uniform_width));
}

/* ---- encode.c ---- */

/* Splits a name such as "IMAD.WIDE.U32". */
struct sass_request sass_request_for(const char *name, size_t length);
/* Sets `opcode` if the form can have the request's modifiers. */
bool sass_spell(const struct sass_form *form, const struct sass_request *request, sass_bits *opcode);
bool sass_kinds_match(const struct sass_form *form, const struct sass_request *request);
/* Makes the operand one of the slot's own kind, and ORs it into `bits`. `address` is NULL if it is not known yet; then
 * a target is left out. */
enum sass_misfit sass_place(const struct sass_slot *slot, struct sass_operand *operand, const uint64_t *address,
                            sass_bits *bits);
/* Takes the first form from `forms` on that fits. */
bool sass_select(const struct sass_form *forms, const struct sass_request *request,
                 struct sass_instruction *instruction);

/* ---- decode.c ---- */

/* Gives the end of the text, which has no terminator. */
char *sass_write_modifiers(char *out, const struct sass_instruction *instruction);

/* ---- print.c ---- */

/* ".MOV", ".SHL" or ".IADD" if nvdisasm would write that after this IMAD, or else "". */
const char *sass_spelling(const struct sass_instruction *instruction);

/* ---- explain.c ---- */

/* How much of the user's word a message repeats, for "%.*s". */
static inline int sass_quoted(size_t length)
{
    return length < SASS_MAX_TEXT ? (int)length : SASS_MAX_TEXT;
}

/* Says why sass_select found nothing. */
ptxl_status sass_explain(const struct sass_architecture *architecture, const struct sass_request *request,
                         struct diagnostic *diagnostic) __attribute__((cold));
ptxl_status sass_explain_misfit(const struct sass_form *form, unsigned index, const struct sass_operand *operand,
                                enum sass_misfit misfit, uint32_t column, struct diagnostic *diagnostic)
    __attribute__((cold));
ptxl_status sass_explain_conflict(const struct sass_form *form, uint32_t column, struct diagnostic *diagnostic)
    __attribute__((cold));

/* Whether an address is only a number, whose offset may then be written signed or unsigned. */
static inline bool sass_is_absolute(const struct sass_slot *slot, const struct sass_operand *operand)
{
    bool is_bank_offset =
        slot->kind == SASS_CONSTANT && slot->value.is_signed && !(slot->fixed_flags & SASS_UNIFORM_USES);
    return (slot->unsigned_alone || is_bank_offset) && operand->number == SASS_RZ;
}

#endif
