#include "interp/encoder.h"

#include "base/numbers.h"
#include "interp/steps.h"

#include <stdlib.h>
#include <string.h>

static inline unsigned source_words(const struct step_info *info, unsigned source)
{
    return 1U + (info->wide >> source & 1);
}

static inline bool same_slots(const uint32_t *a, const uint32_t *b, unsigned words)
{
    return (a[0] == b[0]) & (a[words - 1] == b[words - 1]);
}

/* The enum source_kind by which a handler could obtain a source that is in slots. It loads all its slots before it
 * stores any, so a step can reach an earlier step's result only directly. Twins and repeats are known only between
 * operands that line up. */
ALWAYS_INLINE unsigned slot_kinds(const struct encoder *encoder, const struct placed *step, unsigned word,
                                  unsigned words, bool lines_up, bool follows_equal)
{
    const struct placed *previous = step - 1;
    const uint32_t *slots = step->operands + word;
    unsigned results = step_infos[previous->step].results, all = (1U << words) - 1;
    uint32_t written = MAX(encoder->written[slots[0]], encoder->written[slots[words - 1]]);
    bool is_result = (results >= words) & same_slots(slots, previous->operands, words);
    bool is_passed = is_result & ((step->dying >> word & all) == all) &
                     (results == words || (results == 2 && previous->operands[1] < JUNK_SLOTS));
    bool repeats = lines_up & !(previous->literals >> word & 1) & same_slots(slots, previous->operands + word, words) &
                   (written != encoder->time);
    bool is_twin = follows_equal && !(step->literals >> (word - 1) & 1) & same_slots(slots, slots - words, words);
    return (written <= encoder->start) * SOURCE_SLOT | is_result * SOURCE_RESULT | is_passed * SOURCE_PASSED |
           repeats * SOURCE_REPEAT | is_twin * SOURCE_TWIN;
}

/* A byte for each source. `width` is that of every source, or 0 if they differ. */
ALWAYS_INLINE uint64_t counted_kinds(const struct encoder *encoder, const struct placed *step, unsigned sources,
                                     unsigned width)
{
    const struct step_info *info = &step_infos[step->step], *previous = &step_infos[step[-1].step];
    bool lines_up =
        (info->results == previous->results) & (info->words == previous->words) & (info->wide == previous->wide);
    uint64_t all = 0;
    for (unsigned source = 0, word = info->results; source < sources; source++) {
        unsigned words = width ? width : source_words(info, source), kinds = SOURCE_LITERAL;
        if (!(step->literals >> word & 1))
            kinds = slot_kinds(encoder, step, word, words, lines_up, width && source);
        all |= (uint64_t)kinds << 8 * source;
        word += words;
    }
    return all;
}

static uint64_t source_kinds(const struct encoder *encoder, const struct placed *step)
{
    const struct step_info *info = &step_infos[step->step];
    if (info->wide == 0 && info->sources == 2)
        return counted_kinds(encoder, step, 2, 1);
    if (info->wide == 0 && info->sources == 3)
        return counted_kinds(encoder, step, 3, 1);
    if (info->wide == 7 && info->sources == 3)
        return counted_kinds(encoder, step, 3, 2);
    return counted_kinds(encoder, step, info->sources, 0);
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

static struct choice search_edges(unsigned first, const struct placed *step, uint64_t kinds)
{
    const uint64_t positional = (SOURCE_REPEAT | SOURCE_TWIN) * 0x101 | SOURCE_TWIN << 16;
    uint64_t swapped = 0;
    if (step_infos[step->step].flags & STEP_IS_COMMUTATIVE)
        swapped = ((kinds & ~(uint64_t)0xffff) | __builtin_bswap16((uint16_t)kinds)) & ~positional;
    for (unsigned edge = first;; edge++) {
        bool fits = !(edges[edge].needs & ~kinds);
        if (fits || !(edges[edge].needs & ~swapped))
            return (struct choice){kinds, (uint16_t)first, (uint16_t)edge, !fits};
        if (edges[edge].last)
            return (struct choice){kinds, (uint16_t)first, 0, false};
    }
}

/* A program asks the same few questions again and again, so the answers are kept. NULL if no edge fits. */
static inline const struct edge *follow_edge(struct encoder *encoder, unsigned first, struct placed *step)
{
    uint64_t kinds = source_kinds(encoder, step);
    struct choice *choice =
        &encoder->choices[(kinds + ((uint64_t)first << 40)) * 0x9e3779b97f4a7c15U >> (64 - CHOICE_BITS)];
    if (choice->kinds != kinds || choice->first != first)
        *choice = search_edges(first, step, kinds);
    if (choice->swaps)
        swap_sources(step);
    return choice->edge ? &edges[choice->edge] : NULL;
}

/* Selection left only literals that some handler takes, though an earlier match may have swapped them since. */
static inline const struct edge *first_edge(struct placed *step)
{
    const struct edge *first = &edges[step_infos[step->step].first_edge];
    for (;; swap_sources(step)) {
        for (const struct edge *edge = first;; edge++) {
            if (edge->literals == step->literals)
                return edge;
            if (edge->last)
                break;
        }
    }
}

/* Finds the longest run from `steps` that has a handler, with the edge that each step takes. */
static unsigned match(struct encoder *encoder, struct placed *steps, unsigned available, const struct edge **path)
{
    unsigned length = 1;
    encoder->start = encoder->time;
    path[0] = first_edge(steps);
    for (unsigned i = 1; i < available && path[i - 1]->node && steps[i].step < FUSIBLE_STEPS; i++) {
        unsigned first = next_edges[path[i - 1]->node * FUSIBLE_STEPS + steps[i].step];
        if (!first)
            break;
        encoder->time++;
        for (unsigned result = 0; result < step_infos[steps[i - 1].step].results; result++)
            encoder->written[steps[i - 1].operands[result]] = encoder->time;
        path[i] = follow_edge(encoder, first, &steps[i]);
        if (!path[i])
            break;
        length = path[i]->handler ? i + 1 : length;
    }
    return length;
}

/* Starts a page of zeros at the end of the code. */
static void open_page(struct encoder *encoder)
{
    encoder->failed |= !ARRAY_RESERVE(&encoder->code, CODE_PAGE_BYTES);
    if (!encoder->failed)
        memset(encoder->code.items + encoder->code.count, 0, CODE_PAGE_BYTES);
}

static void write_header(uint8_t *instruction, uint16_t handler)
{
    memcpy(instruction, &handler, sizeof handler);
    instruction[CODE_PRELOAD_BYTE] = handler_infos[handler].preloads;
}

static void turn_page(struct encoder *encoder)
{
    write_header(encoder->code.items + encoder->code.count, edges[step_infos[STEP_NEXT_PAGE].first_edge].handler);
    encoder->code.count = (uint32_t)align_up(encoder->code.count + 1, CODE_PAGE_BYTES);
    open_page(encoder);
}

/* Every page ends in the step that turns to the next. */
static inline bool make_room(struct encoder *encoder, uint32_t bytes)
{
    if (!encoder->failed && encoder->code.count % CODE_PAGE_BYTES + bytes + CODE_WORD_BYTES > CODE_PAGE_BYTES)
        turn_page(encoder);
    return !encoder->failed;
}

/* Operands with no field land on byte 0, which the header then takes. Returns the fields of the next step. */
static inline const uint8_t *write_step(uint8_t *restrict instruction, const struct placed *step, const uint8_t *fields)
{
    unsigned words = step_infos[step->step].words, done = 0;
    for (; done < words; done += FIELD_GROUP)
        for (unsigned i = 0; i < FIELD_GROUP; i++)
            instruction[fields[done + i]] = (uint8_t)step->operands[done + i];
    for (unsigned mask = step->literals; mask; mask &= mask - 1)
        memcpy(instruction + fields[__builtin_ctz(mask)], &step->operands[__builtin_ctz(mask)], sizeof(uint32_t));
    return fields + done;
}

static void write_instruction(struct encoder *encoder, const struct placed *steps, unsigned count,
                              const struct edge *const *path)
{
    const struct handler_info *handler = &handler_infos[path[count - 1]->handler];
    const struct step_info *last = &step_infos[steps[count - 1].step];
    const uint8_t *fields = handler_fields + handler->first_field, *last_fields = fields;
    if (!make_room(encoder, handler->bytes))
        return;
    uint32_t position = encoder->code.count;
    uint8_t *instruction = encoder->code.items + position;
    encoder->code.count += handler->bytes;
    for (unsigned i = 0; i < count; i++)
        fields = write_step(instruction, &steps[i], last_fields = fields);
    write_header(instruction, path[count - 1]->handler);
    if (last->flags & STEP_IS_TARGET)
        encoder->failed |= !ARRAY_PUSH(&encoder->label_fields, position + last_fields[last->words - 1]);
    if (encoder->listing)
        list_instruction(encoder->listing, position, steps, count, path);
}

void encoder_begin_program(struct encoder *encoder, uint32_t lanes, size_t operations)
{
    encoder->slot_bytes = lanes * SLOT_BYTES;
    encoder->failed = !ARRAY_RESERVE(&encoder->code, MIN(operations * CODE_WORD_BYTES, (size_t)MAX_CODE_BYTES));
    open_page(encoder);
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
    turn_page(encoder);
    encoder->code.count += CODE_PAGE_BYTES;
}

void encoder_release(struct encoder *encoder)
{
    free(encoder->code.items);
    free(encoder->block_positions.items);
    free(encoder->label_fields.items);
}
