/* The inline parts of appending an instruction. One that has just been computed is not computed again. */
#ifndef PTXLAB_QUICK_SELECT_EMIT_H
#define PTXLAB_QUICK_SELECT_EMIT_H

#include "quick/selector.h"

#include <string.h>

enum { NUMBERING_REACH = 96 }; /* In instructions. An older result is not worth a register. */

static inline bool is_group(const term *words, unsigned width)
{
    for (unsigned i = 1; i < width; i++)
        if (words[i] != words[0] + i * TERM_PART)
            return false;
    return !(words[0] & TERM_CONSTANT) && term_part(words[0]) % MAX(width, 1) == 0;
}

/* With `is_padded`, there are SASS_LAYOUT_HOLES operands, and those past the shape's are TERM_NOTHING. */
SPECIALISED void emit(struct selector *selector, const struct shape *shape, uint32_t value, const term *operands,
                      bool is_padded)
{
    struct code *code = selector->code;
    if (!QUICK_RESERVE(selector->compiler, &code->instructions, 1) ||
        !QUICK_RESERVE(selector->compiler, &code->operands, MAX_OPERANDS + 1 + SASS_LAYOUT_HOLES))
        return;
    if (selector->with_lines)
        code->operands.items[code->operands.count++] = selector->compiler->line;
    term *stored = code->operands.items + code->operands.count;
    code->instructions.items[code->instructions.count++] = (struct instruction){shape, value, code->operands.count};
    code->operands.count += shape->operand_count + shape->padding;
    selector->logic_lead += shape->logic_lead;
    if (is_padded) {
        UNROLLED
        for (unsigned i = 0; i < SASS_LAYOUT_HOLES; i++)
            stored[i] = operands[i];
        return;
    }
    for (unsigned i = 0; i < shape->operand_count; i++)
        stored[i] = operands[i];
    memset(stored + shape->operand_count, 0, SASS_LAYOUT_SOURCES * sizeof *stored);
}

/* Gives the entry for this computation. Its result is TERM_NOTHING unless it can be used again. */
static inline struct numbered *look_up(struct selector *selector, const struct shape *shape, uint32_t value, term first,
                                       term second, term third)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t key[] = {first | (uint64_t)second << 32, third | (uint64_t)value << 32};
    struct numbered *entry =
        &selector->numbered[(key[0] * odd + key[1] + shape->serial) * odd >> (64 - NUMBERING_BITS)];
    uint32_t position = selector->code->instructions.count;
    if (entry->key[0] != key[0] || entry->key[1] != key[1] || entry->shape != shape ||
        entry->position < selector->block_start || position - entry->position > NUMBERING_REACH) {
        entry->key[0] = key[0];
        entry->shape = shape;
        entry->key[1] = key[1];
        entry->position = position;
        entry->result = TERM_NOTHING;
    }
    return entry;
}

/* The operands are padded. */
SPECIALISED term emit_numbered(struct selector *selector, const struct shape *shape, uint32_t value, term *operands)
{
    struct numbered *entry = look_up(selector, shape, value, operands[1], operands[2], operands[3]);
    if (entry->result == TERM_NOTHING) {
        entry->result = new_value(selector, shape->widths[0]);
        operands[0] = entry->result | TERM_FRESH;
        emit(selector, shape, value, operands, true);
    }
    return entry->result;
}

#endif
