#include "interp/encoder.h"

#include "base/numbers.h"
#include "interp/steps.h"

#include <stdlib.h>
#include <string.h>

static unsigned source_words(const struct step_info *info, unsigned source)
{
    return 1U + (info->wide >> source & 1);
}

static bool same_slots(const uint32_t *a, const uint32_t *b, unsigned words)
{
    return a[0] == b[0] && a[words - 1] == b[words - 1];
}

/* A handler loads all its slots before it stores any, so a step can reach an earlier step's result only directly. */
static unsigned kinds_from_previous(const struct placed *step, unsigned source, unsigned word, unsigned words)
{
    const struct placed *previous = step - 1;
    const struct step_info *info = &step_infos[previous->step];
    const uint32_t *slots = step->operands + word;
    if (info->results >= words && same_slots(slots, previous->operands, words)) {
        unsigned all = (1U << words) - 1;
        bool is_passed = (step->dying >> word & all) == all;
        for (unsigned other = words; other < info->results; other++)
            is_passed &= previous->operands[other] < JUNK_SLOTS;
        return SOURCE_RESULT | (is_passed ? SOURCE_PASSED : 0);
    }
    if (source >= info->sources || source_words(info, source) != words)
        return 0;
    unsigned there = info->results + source + (unsigned)__builtin_popcount(info->wide & ((1U << source) - 1));
    if ((previous->literals >> there & 1) || !same_slots(slots, previous->operands + there, words))
        return 0;
    for (unsigned result = 0; result < info->results; result++)
        if (previous->operands[result] == slots[0] || previous->operands[result] == slots[words - 1])
            return 0;
    return SOURCE_REPEAT;
}

/* For each source, a byte of the enum source_kind by which a handler could obtain it. */
static uint64_t source_kinds(const struct encoder *encoder, const struct placed *step, bool is_first)
{
    const struct step_info *info = &step_infos[step->step];
    uint64_t all = 0;
    for (unsigned source = 0, word = info->results; source < info->sources; word += source_words(info, source++)) {
        unsigned words = source_words(info, source), kinds = SOURCE_SLOT;
        const uint32_t *slots = step->operands + word;
        if (step->literals >> word & 1) {
            kinds = SOURCE_LITERAL;
        } else if (!is_first) {
            if (encoder->written[slots[0]] == encoder->attempt || encoder->written[slots[words - 1]] == encoder->attempt)
                kinds = 0;
            kinds |= kinds_from_previous(step, source, word, words);
            if (source && source_words(info, source - 1) == words && !(step->literals >> (word - 1) & 1) &&
                same_slots(slots, slots - words, words))
                kinds |= SOURCE_TWIN;
        }
        all |= (uint64_t)kinds << 8 * source;
    }
    return all;
}

static uint16_t swap_bits(unsigned mask, unsigned first, unsigned count)
{
    unsigned difference = ((mask >> first) ^ (mask >> (first + count))) & ((1U << count) - 1);
    return (uint16_t)(mask ^ (difference << first) ^ (difference << (first + count)));
}

static void swap_sources(struct placed *step)
{
    const struct step_info *info = &step_infos[step->step];
    unsigned first = info->results, words = source_words(info, 0);
    for (unsigned i = first; i < first + words; i++) {
        uint32_t operand = step->operands[i];
        step->operands[i] = step->operands[i + words];
        step->operands[i + words] = operand;
    }
    step->literals = swap_bits(step->literals, first, words);
    step->dying = swap_bits(step->dying, first, words);
}

static const struct edge *find_edge(const struct edge *edge, struct placed *step, uint64_t kinds)
{
    const uint64_t positional = (SOURCE_REPEAT | SOURCE_TWIN) * 0x101 | SOURCE_TWIN << 16;
    uint64_t swapped = 0;
    if (step_infos[step->step].flags & STEP_IS_COMMUTATIVE)
        swapped = ((kinds & ~(uint64_t)0xffff) | __builtin_bswap16((uint16_t)kinds)) & ~positional;
    for (;; edge++) {
        if (!(edge->needs & ~kinds))
            return edge;
        if (!(edge->needs & ~swapped)) {
            swap_sources(step);
            return edge;
        }
        if (edge->last)
            return NULL;
    }
}

/* Finds the longest run from `steps` that has a handler, with the edge that each step takes. */
static unsigned match(struct encoder *encoder, struct placed *steps, unsigned available, const struct edge **path)
{
    unsigned length = 1;
    encoder->attempt++;
    path[0] = find_edge(&edges[step_infos[steps->step].first_edge], steps, source_kinds(encoder, steps, true));
    for (unsigned i = 1; i < available && path[i - 1]->node && steps[i].step < FUSIBLE_STEPS; i++) {
        unsigned first = next_edges[path[i - 1]->node * FUSIBLE_STEPS + steps[i].step];
        if (!first)
            break;
        for (unsigned result = 0; result < step_infos[steps[i - 1].step].results; result++)
            encoder->written[steps[i - 1].operands[result]] = encoder->attempt;
        path[i] = find_edge(&edges[first], &steps[i], source_kinds(encoder, &steps[i], false));
        if (!path[i])
            break;
        if (path[i]->handler)
            length = i + 1;
    }
    return length;
}

static bool append_zeros(struct encoder *encoder, uint32_t bytes)
{
    encoder->failed |= !ARRAY_RESERVE(&encoder->code, bytes);
    if (encoder->failed)
        return false;
    memset(encoder->code.items + encoder->code.count, 0, bytes);
    encoder->code.count += bytes;
    return true;
}

static void write_header(uint8_t *instruction, uint16_t handler)
{
    memcpy(instruction, &handler, sizeof handler);
    instruction[CODE_PRELOAD_BYTE] = handler_infos[handler].preloads;
}

/* Every page ends in the step that turns to the next. */
static void make_room(struct encoder *encoder, uint32_t bytes)
{
    uint32_t position = encoder->code.count, left = CODE_PAGE_BYTES - position % CODE_PAGE_BYTES;
    if (bytes + CODE_WORD_BYTES > left && append_zeros(encoder, left))
        write_header(encoder->code.items + position, edges[step_infos[STEP_NEXT_PAGE].first_edge].handler);
}

static void write_instruction(struct encoder *encoder, const struct placed *steps, unsigned count,
                              const struct edge *const *path)
{
    const struct handler_info *handler = &handler_infos[path[count - 1]->handler];
    const uint8_t *fields = handler_fields + handler->first_field;
    make_room(encoder, handler->bytes);
    uint32_t position = encoder->code.count;
    if (!append_zeros(encoder, handler->bytes))
        return;
    uint8_t *instruction = encoder->code.items + position;
    for (const struct placed *step = steps; step < steps + count; step++) {
        /* Operands with no field land on byte 0, which the header then takes. */
        for (unsigned i = 0; i < step_infos[step->step].words; i++, fields++) {
            if (step->literals >> i & 1)
                memcpy(instruction + *fields, &step->operands[i], sizeof(uint32_t));
            else
                instruction[*fields] = (uint8_t)step->operands[i];
        }
    }
    write_header(instruction, path[count - 1]->handler);
    if (step_infos[steps[count - 1].step].flags & STEP_IS_TARGET)
        encoder->failed |= !ARRAY_PUSH(&encoder->label_fields, position + fields[-1]);
    if (encoder->listing)
        list_instruction(encoder->listing, position, steps, count, path);
}

void encoder_drain(struct encoder *encoder, uint32_t keep)
{
    uint32_t done = 0;
    while (encoder->queued - done > keep) {
        const struct edge *path[CODE_MAX_STEPS];
        unsigned count = match(encoder, encoder->queue + done, encoder->queued - done, path);
        write_instruction(encoder, encoder->queue + done, count, path);
        done += count;
    }
    encoder->queued -= done;
    memmove(encoder->queue, encoder->queue + done, encoder->queued * sizeof *encoder->queue);
}

void encoder_begin_block(struct encoder *encoder)
{
    encoder_drain(encoder, 0);
    make_room(encoder, CODE_WORD_BYTES);
    encoder->failed |= !ARRAY_PUSH(&encoder->block_positions, encoder->code.count);
}

void encoder_end_function(struct encoder *encoder, const uint32_t *label_blocks)
{
    encoder_drain(encoder, 0);
    for (uint32_t i = 0; i < encoder->label_fields.count && !encoder->failed; i++) {
        uint8_t *field = encoder->code.items + encoder->label_fields.items[i];
        uint32_t value;
        memcpy(&value, field, sizeof value);
        value = encoder->block_positions.items[label_blocks[value / 2]] | value % 2;
        memcpy(field, &value, sizeof value);
    }
    encoder->label_fields.count = 0;
}

void encoder_end_program(struct encoder *encoder)
{
    append_zeros(encoder, 2 * CODE_PAGE_BYTES - encoder->code.count % CODE_PAGE_BYTES);
}

void encoder_release(struct encoder *encoder)
{
    free(encoder->code.items);
    free(encoder->block_positions.items);
    free(encoder->label_fields.items);
}
