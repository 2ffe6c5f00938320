#include "interp/encoder.h"

#include "base/large.h"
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

/* What a step is being fused to. */
struct run {
    uint64_t start;    /* The time just before the handler's first step. */
    uint64_t previous; /* That of the step before this one. */
};

/* The enum source_kind by which a handler could obtain a source that is in slots. It loads all its slots before it
 * stores any, so a step can reach an earlier step's result only directly. */
ALWAYS_INLINE unsigned slot_kinds(const struct encoder *encoder, struct run run, const struct placed *step,
                                  unsigned word, unsigned words)
{
    uint64_t low = encoder->written[step->operands[word]], high = encoder->written[step->operands[word + words - 1]];
    if (low != run.previous || high != run.previous + words - 1)
        return MAX(low, high) <= run.start ? SOURCE_SLOT : 0;
    unsigned results = step[-1].results, all = (1U << words) - 1;
    bool is_whole = results == words || (results == 2 && step[-1].operands[1] < JUNK_SLOTS);
    return SOURCE_RESULT | (is_whole & ((step->dying >> word & all) == all)) * SOURCE_PASSED;
}

/* Repeats and twins, which are known only between operands that line up. */
ALWAYS_INLINE unsigned compared_kinds(const struct encoder *encoder, struct run run, const struct placed *step,
                                      unsigned word, unsigned words, bool lines_up, bool follows_equal)
{
    const struct placed *previous = step - 1;
    const uint32_t *slots = step->operands + word;
    bool repeats = lines_up && same_slots(slots, previous->operands + word, words) &&
                   !(previous->literals >> word & 1) &&
                   MAX(encoder->written[slots[0]], encoder->written[slots[words - 1]]) < run.previous;
    bool is_twin = follows_equal && same_slots(slots, slots - words, words) && !(step->literals >> (word - 1) & 1);
    return repeats * SOURCE_REPEAT | is_twin * SOURCE_TWIN;
}

/* A byte for each source. `width` is that of every source, or 0 if they differ. */
ALWAYS_INLINE uint64_t counted_kinds(const struct encoder *encoder, struct run run, const struct placed *step,
                                     bool compares, unsigned results, unsigned sources, unsigned width)
{
    const struct step_info *info = &step_infos[step->step];
    bool lines_up = compares && results == step[-1].results && step->words == step[-1].words &&
                    info->wide == step_infos[step[-1].step].wide;
    uint64_t all = 0;
    for (unsigned source = 0, word = results; source < sources; source++) {
        unsigned words = width ? width : source_words(info, source), kinds = SOURCE_LITERAL;
        if (!(step->literals >> word & 1)) {
            kinds = slot_kinds(encoder, run, step, word, words);
            if (compares)
                kinds |= compared_kinds(encoder, run, step, word, words, lines_up, width && source);
        }
        all |= (uint64_t)kinds << 8 * source;
        word += words;
    }
    return all;
}

ALWAYS_INLINE uint64_t source_kinds(const struct encoder *encoder, struct run run, const struct placed *step,
                                    bool compares)
{
    const struct step_info *info = &step_infos[step->step];
    if (info->wide == 0 && info->sources == 2)
        return counted_kinds(encoder, run, step, compares, step->results, 2, 1);
    if (info->wide == 0 && info->sources == 3)
        return counted_kinds(encoder, run, step, compares, step->results, 3, 1);
    if (info->wide == 7 && info->sources == 3)
        return counted_kinds(encoder, run, step, compares, step->results, 3, 2);
    if (info->wide == 0 && info->sources == 1)
        return counted_kinds(encoder, run, step, compares, step->results, 1, 1);
    return counted_kinds(encoder, run, step, compares, step->results, info->sources, 0);
}

static void swap_sources(struct placed *step)
{
    const struct step_info *info = &step_infos[step->step];
    unsigned first = info->results, words = source_words(info, 0);
    swap_words(step->operands + first, words);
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
static inline const struct edge *follow_edge(struct encoder *encoder, struct run run, unsigned first,
                                             struct placed *step)
{
    uint64_t kinds =
        edges[first].compares ? source_kinds(encoder, run, step, true) : source_kinds(encoder, run, step, false);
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
    if (!step->literals)
        return first + step_infos[step->step].plain_edge;
    for (;; swap_sources(step)) {
        for (const struct edge *edge = first;; edge++) {
            if (edge->literals == step->literals)
                return edge;
            if (edge->last)
                break;
        }
    }
}

static inline void note_results(struct encoder *encoder, const struct placed *step, uint64_t time)
{
    if (step->results == 1)
        encoder->written[step->operands[0]] = time;
    else
        for (unsigned i = 0; i < step->results; i++)
            encoder->written[step->operands[i]] = time + i;
}

/* Finds the longest run from `steps` that has a handler, with the edge that each step takes. Returns its last step. */
static inline struct placed *match(struct encoder *encoder, struct placed *steps, const struct placed *end)
{
    struct placed *last = steps;
    struct run run = {.start = encoder->time + STEP_MAX_WORDS - 1};
    const struct edge *edge = steps->edge = first_edge(steps);
    for (struct placed *step = steps + 1; edge->node && step < end && step->step < FUSIBLE_STEPS; step++) {
        unsigned first = next_edges[edge->node * FUSIBLE_STEPS + step->step];
        if (!first)
            break;
        run.previous = encoder->time += STEP_MAX_WORDS;
        note_results(encoder, step - 1, run.previous);
        if (!(edge = step->edge = follow_edge(encoder, run, first, step)))
            break;
        last = edge->handler ? step : last;
    }
    return last;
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
    const uint8_t *next = fields;
    for (const uint32_t *operands = step->operands; next < fields + step->words; operands += FIELD_GROUP)
        for (unsigned i = 0; i < FIELD_GROUP; i++)
            instruction[*next++] = (uint8_t)operands[i];
    for (unsigned mask = step->literals; mask; mask &= mask - 1) {
        size_t word = (unsigned)__builtin_ctz(mask);
        memcpy(instruction + fields[word], &step->operands[word], sizeof(uint32_t));
    }
    return next;
}

static inline void write_instruction(struct encoder *encoder, const struct placed *first, const struct placed *last)
{
    uint16_t number = last->edge->handler;
    const struct handler_info *handler = &handler_infos[number];
    const uint8_t *fields = handler_fields + handler->first_field;
    if (!make_room(encoder, handler->bytes))
        return;
    uint32_t position = encoder->code.count;
    uint8_t *instruction = encoder->code.items + position;
    encoder->code.count += handler->bytes;
    for (const struct placed *step = first; step < last; step++)
        fields = write_step(instruction, step, fields);
    write_step(instruction, last, fields);
    write_header(instruction, number);
    if (step_infos[last->step].flags & STEP_IS_TARGET)
        encoder->failed |= !ARRAY_PUSH(&encoder->label_fields, position + fields[last->words - 1]);
    if (encoder->listing)
        list_instruction(encoder->listing, position, first, last);
}

void encoder_begin_program(struct encoder *encoder, uint32_t lanes, size_t operations)
{
    encoder->slot_bytes = lanes * SLOT_BYTES;
    uint32_t capacity = (uint32_t)MIN(operations * CODE_WORD_BYTES + 2 * CODE_PAGE_BYTES, (size_t)MAX_CODE_BYTES);
    encoder->code.items = allocate_filled(capacity);
    encoder->failed = !encoder->code.items;
    encoder->code.capacity = encoder->failed ? 0 : capacity;
    open_page(encoder);
}

void encoder_drain(struct encoder *encoder, uint32_t keep)
{
    struct placed *next = encoder->queue, *end = next + encoder->queued;
    for (const struct placed *stop = end - keep; next < stop;) {
        struct placed *last = match(encoder, next, end);
        write_instruction(encoder, next, last);
        next = last + 1;
    }
    encoder->queued = (uint32_t)(end - next);
    if (encoder->queued)
        memmove(encoder->queue, next, encoder->queued * sizeof *next);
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
