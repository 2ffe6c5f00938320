#include "sass/stream.h"

#include "base/array.h"
#include "base/large.h"
#include "base/numbers.h"
#include "sass/flow.h"

#include <stdlib.h>

enum {
    COPY_SCOREBOARD = 0,
    READ_SCOREBOARD = 5, /* Memory instructions read their sources soon, so they can all share it. */
    SCOREBOARD_DELAY = 2,
    LONGEST_LATENCY = 32,
    SLOW_RESULT = 200, /* Guesses, which only steer the sharing of scoreboards. */
    FAST_RESULT = 25,
    UNPLACED = -1,
    PADDING_WORDS = 8,
};

/* Positions in a word's high half. */
enum { STALL_BIT = 41, STAY_BIT = 45, WRITE_BIT = 46, READ_BIT = 49, WAIT_BIT = 52 };

static const struct sass_word nop = {0x7918, 0xfc00000000000ULL},
                              endless_loop = {0xfffffffc00fc7947, 0xfc0000383ffffULL};

struct __attribute__((aligned(16))) slot {
    uint32_t written_at, free_at;
    uint8_t unit;        /* Of the last writer. */
    uint8_t read_waits;  /* The scoreboards to wait for before reading it, */
    uint8_t write_waits; /* and before writing it. */
};

struct scoreboard {
    uint32_t set_at, due_at;
    uint32_t count;
    uint16_t slots[REGISTER_SLOTS];
};

struct label {
    int32_t index;
    uint8_t waits; /* Pending at the jumps to it so far. */
    bool is_detour;
};

struct reference {
    const struct sass_field *field;
    uint32_t index, label;
    bool is_relative;
};

struct sass_stream {
    ARRAY(struct sass_word) words;
    ARRAY(struct label) labels;
    ARRAY(struct reference) references;
    uint32_t issued_at;  /* The last instruction, in cycles. */
    uint32_t next_at;    /* The soonest for the next. */
    uint32_t settled_at; /* From here on, no ordinary instruction has to wait for a fixed latency. */
    uint32_t joined_at;  /* The last place that a jump may reach. */
    uint8_t pending;
    uint8_t next_waits;
    uint8_t first_scoreboard;
    bool at_label; /* A stall in the last instruction would not hold for all that reach the next. */
    bool ended;
    bool flushed; /* The last instruction's stall must stay 0. */
    bool failed;
    struct slot slots[REGISTER_SLOTS];
    struct scoreboard scoreboards[SASS_SCOREBOARDS];
};

struct sass_stream *sass_stream_open(const struct sass_stream_options *options)
{
    struct sass_stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return NULL;
    stream->words.capacity = MIN(options->expected_count, INT32_MAX) + 4 * PADDING_WORDS;
    stream->words.items = allocate_filled(stream->words.capacity * sizeof *stream->words.items);
    if (!stream->words.items || !ARRAY_PUSH(&stream->labels, (struct label){0})) {
        sass_stream_close(stream);
        return NULL;
    }
    /* A word before the code spares every instruction the question of whether it is the first. */
    stream->words.items[stream->words.count++] = nop;
    stream->issued_at = LONGEST_LATENCY;
    stream->next_at = LONGEST_LATENCY + 1;
    stream->first_scoreboard = options->counts_copies ? COPY_SCOREBOARD + 1 : 0;
    return stream;
}

void sass_stream_close(struct sass_stream *stream)
{
    if (!stream)
        return;
    free(stream->words.items);
    free(stream->labels.items);
    free(stream->references.items);
    free(stream);
}

uint32_t sass_stream_count(const struct sass_stream *stream)
{
    return stream->words.count - 1;
}

/* ---- Stalls ---- */

static __attribute__((cold, noinline)) void grow(struct sass_stream *stream)
{
    if (ARRAY_RESERVE(&stream->words, 1))
        return;
    stream->failed = true;
    stream->words.count = 1;
}

/* Ends the last instruction's stall at `cycle`, no more than MAX_STALL on, and appends the word. */
static inline void append(struct sass_stream *stream, struct sass_word word, uint32_t cycle)
{
#define CODE(stall) \
    ((uint64_t)(stall) << STALL_BIT | (uint64_t)((stall) > 0 && (stall) <= MAX_STAYING_STALL) << STAY_BIT)
#define FOUR_CODES(stall) CODE(stall), CODE((stall) + 1), CODE((stall) + 2), CODE((stall) + 3)
    static const uint64_t codes[MAX_STALL + 1] = {FOUR_CODES(0), FOUR_CODES(4), FOUR_CODES(8), FOUR_CODES(12)};
    if (__builtin_expect(stream->words.count == stream->words.capacity, 0))
        grow(stream);
    struct sass_word *next = &stream->words.items[stream->words.count++];
    next[-1].high |= codes[cycle - stream->issued_at];
    *next = word;
    stream->issued_at = cycle;
}

static void append_nop(struct sass_stream *stream, uint32_t cycle, unsigned waits)
{
    append(stream, (struct sass_word){nop.low, nop.high | (uint64_t)waits << WAIT_BIT}, cycle);
    stream->next_at = cycle + 1;
    stream->at_label = false;
}

static __attribute__((noinline)) void append_late(struct sass_stream *stream, struct sass_word word, uint32_t cycle)
{
    if (stream->flushed) {
        append(stream, word, stream->issued_at);
        stream->issued_at = cycle;
        stream->flushed = false;
        return;
    }
    while (cycle - stream->issued_at > MAX_STALL)
        append_nop(stream, stream->issued_at + MAX_STALL, 0);
    append(stream, word, cycle);
}

/* ---- Scoreboards ---- */

static void release(struct sass_stream *stream, unsigned boards)
{
    stream->pending &= (uint8_t)~boards;
    for (unsigned left = boards; left; left &= left - 1) {
        struct scoreboard *board = &stream->scoreboards[__builtin_ctz(left)];
        for (uint32_t i = 0; i < board->count; i++) {
            stream->slots[board->slots[i]].read_waits &= (uint8_t)~boards;
            stream->slots[board->slots[i]].write_waits &= (uint8_t)~boards;
        }
        board->count = 0;
    }
}

/* Gives the soonest cycle at which an instruction can wait for them. */
static __attribute__((noinline)) uint32_t await(struct sass_stream *stream, unsigned waits, uint32_t cycle)
{
    for (unsigned left = waits; left; left &= left - 1)
        cycle = MAX(cycle, stream->scoreboards[__builtin_ctz(left)].set_at + SCOREBOARD_DELAY);
    release(stream, waits);
    return cycle;
}

/* An idle one, or else the one that will be released at most nearly the same time. */
static unsigned choose_scoreboard(struct sass_stream *stream, uint32_t due)
{
    unsigned best = 0;
    uint32_t best_cost = UINT32_MAX;
    for (unsigned i = stream->first_scoreboard; i < READ_SCOREBOARD; i++) {
        if (!(stream->pending >> i & 1))
            return i;
        uint32_t until = stream->scoreboards[i].due_at, cost = until > due ? until - due : due - until;
        if (cost < best_cost)
            best = i, best_cost = cost;
    }
    return best;
}

static void hold_slot(struct sass_stream *stream, unsigned index, unsigned scoreboard, bool written)
{
    struct slot *slot = &stream->slots[index];
    struct scoreboard *board = &stream->scoreboards[scoreboard];
    if (!(slot->write_waits >> scoreboard & 1))
        board->slots[board->count++] = (uint16_t)index;
    slot->write_waits |= (uint8_t)(1 << scoreboard);
    slot->read_waits |= (uint8_t)(written << scoreboard);
}

static uint64_t set_scoreboard(struct sass_stream *stream, unsigned scoreboard, unsigned bit, uint32_t due)
{
    struct scoreboard *board = &stream->scoreboards[scoreboard];
    board->set_at = stream->issued_at;
    board->due_at = stream->pending >> scoreboard & 1 ? MAX(board->due_at, due) : due;
    stream->pending |= (uint8_t)(1 << scoreboard);
    return (uint64_t)(scoreboard ^ SASS_NO_SCOREBOARD) << bit;
}

/* Gives the last instruction, which has a variable latency, its scoreboards. */
static void launch(struct sass_stream *stream, const struct sass_shape *shape, const uint16_t *slots)
{
    uint64_t *high = &stream->words.items[stream->words.count - 1].high;
    if (shape->traits & TRAIT_COMMITS) {
        *high ^= (uint64_t)(COPY_SCOREBOARD ^ SASS_NO_SCOREBOARD)
                 << (shape->traits & TRAIT_NO_RESULT ? READ_BIT : WRITE_BIT);
        return;
    }
    bool writes = shape->traits & TRAIT_AWAITED, reads = shape->traits & TRAIT_AWAITED;
    for (unsigned i = 0; i < shape->use_count; i++) {
        writes |= shape->uses[i].written && slots[i] != REGISTER_SLOTS;
        reads |= !shape->uses[i].written && slots[i] < FIRST_PREDICATE;
    }
    writes &= !(shape->traits & TRAIT_NO_RESULT);
    bool is_slow = shape->unit == UNIT_GLOBAL;
    uint32_t due = stream->issued_at + (is_slow ? SLOW_RESULT : FAST_RESULT);
    unsigned result = writes ? choose_scoreboard(stream, due) : SASS_NO_SCOREBOARD;
    unsigned sources = writes && !is_slow ? result : READ_SCOREBOARD;
    if (writes)
        *high ^= set_scoreboard(stream, result, WRITE_BIT, due);
    if (reads && sources != result)
        *high ^= set_scoreboard(stream, sources, READ_BIT, due);
    for (unsigned i = 0; i < shape->use_count; i++) {
        const struct sass_use *use = &shape->uses[i];
        if (use->written ? slots[i] != REGISTER_SLOTS : slots[i] < FIRST_PREDICATE)
            for (unsigned j = 0; j < use->width; j++)
                hold_slot(stream, slots[i] + j, use->written && writes ? result : sources, use->written);
    }
    if (shape->traits & TRAIT_AWAITED)
        stream->next_waits |= (uint8_t)(1 << (writes ? result : sources));
}

/* ---- Instructions ---- */

struct filled {
    struct sass_word word;
    uint32_t cycle;
    unsigned waits;
    uint16_t slots[SASS_SHAPE_REGISTERS]; /* REGISTER_SLOTS for RZ and PT. */
};

static inline sass_bits sign_bits(const struct sass_use *use, uint32_t fill)
{
    return (sass_bits)(fill >> SASS_FILL_SIGN_SHIFT & 1) << use->signs[0] |
           (sass_bits)(fill >> (SASS_FILL_SIGN_SHIFT + 1) & 1) << use->signs[1];
}

static void fill_holes(const struct sass_stream *stream, const struct sass_shape *shape, const uint32_t *fills,
                       uint32_t value, struct filled *filled)
{
    uint64_t halves[2] = {shape->word.low ^ (uint64_t)(value & shape->value_mask) << shape->value_shift,
                          shape->word.high};
    uint32_t cycle = stream->next_at;
    unsigned waits = stream->next_waits;
    for (unsigned i = 0; i < shape->use_count; i++) {
        const struct sass_use *use = &shape->uses[i];
        uint32_t fill = i < shape->hole_count ? fills[i] : 0, number = fill & use->mask;
        halves[use->position / 64] ^= (uint64_t)number << use->position % 64;
        if (fill >> SASS_FILL_SIGN_SHIFT) {
            halves[0] ^= (uint64_t)sign_bits(use, fill);
            halves[1] ^= (uint64_t)(sign_bits(use, fill) >> 64);
        }
        if (number == use->mask && number) {
            filled->slots[i] = REGISTER_SLOTS;
            continue;
        }
        filled->slots[i] = (uint16_t)(use->first_slot + number);
        const struct slot *slot = &stream->slots[use->first_slot + number], *end = slot + use->width;
        do {
            cycle = MAX(cycle, slot->written_at + use->after[slot->unit]);
            cycle = MAX(cycle, use->written ? MAX(slot->free_at, 1) - shape->slack : 0);
            waits |= use->written ? slot->write_waits : slot->read_waits;
        } while (++slot < end);
    }
    filled->word = (struct sass_word){halves[0], halves[1]};
    filled->cycle = cycle;
    filled->waits = waits;
}

/* Gives the cycle at which it issues. */
static inline __attribute__((always_inline)) uint32_t issue_word(struct sass_stream *stream,
                                                                 const struct sass_shape *shape, struct sass_word word,
                                                                 uint32_t cycle, unsigned waits)
{
    if (waits) {
        cycle = await(stream, waits, cycle);
        word.high |= (uint64_t)waits << WAIT_BIT;
        stream->next_waits = 0;
    }
    if (__builtin_expect(cycle - stream->issued_at > MAX_STALL || stream->flushed, 0))
        append_late(stream, word, cycle);
    else
        append(stream, word, cycle);
    stream->next_at = cycle + shape->stall;
    stream->settled_at = MAX(stream->settled_at, cycle + shape->reach);
    stream->at_label = stream->ended = false;
    return cycle;
}

static void issue(struct sass_stream *stream, const struct sass_shape *shape, struct filled *filled)
{
    uint32_t cycle = issue_word(stream, shape, filled->word, filled->cycle, filled->waits);
    for (unsigned i = 0; i < shape->use_count; i++) {
        const struct sass_use *use = &shape->uses[i];
        if (filled->slots[i] == REGISTER_SLOTS)
            continue;
        struct slot *slot = &stream->slots[filled->slots[i]], *end = slot + use->width;
        do {
            if (use->written)
                slot->written_at = cycle, slot->unit = shape->unit;
            else
                slot->free_at = MAX(slot->free_at, cycle + use->hold);
        } while (++slot < end);
    }
}

/* Holds what follows the last instruction, on either path, until ordinary instructions are safe there. */
static void settle(struct sass_stream *stream)
{
    stream->next_at = MAX(stream->next_at, stream->settled_at);
}

static void join(struct sass_stream *stream)
{
    stream->joined_at = stream->next_at;
    stream->at_label = true;
}

static void put_unusual(struct sass_stream *stream, const struct sass_shape *shape, struct filled *filled, bool leaves)
{
    enum { RARE_EXTRA = 9 }; /* The most by which a rare unit's distance passes an ordinary one's. */
    if (shape->is_rare && filled->cycle < stream->joined_at + RARE_EXTRA) {
        if (stream->at_label)
            append_nop(stream, stream->next_at, 0);
        filled->cycle = stream->joined_at + RARE_EXTRA;
    }
    if (leaves || shape->traits & TRAIT_DRAINS)
        filled->cycle = MAX(filled->cycle + MAX_STALL, stream->settled_at) - MAX_STALL;
    if (shape->traits & (TRAIT_FENCES | TRAIT_DRAINS))
        filled->waits |= stream->pending;
    issue(stream, shape, filled);
    if (shape->unit >= UNIT_FIRST_VARIABLE)
        launch(stream, shape, filled->slots);
    if (leaves || shape->traits & TRAIT_DRAINS)
        settle(stream);
    if (shape->traits & TRAIT_FLUSHES) {
        stream->flushed = true;
        stream->next_at = MAX(stream->issued_at + MAX_STALL, stream->settled_at);
    }
    if (shape->traits & TRAIT_CALLS) {
        /* The driver's own functions return with scoreboards pending. */
        stream->next_waits = ALL_SCOREBOARDS >> stream->first_scoreboard << stream->first_scoreboard;
        join(stream);
    }
    stream->ended = shape->ends;
}

/* RZ and PT are followed like any register, which saves asking, and are forgotten again afterwards. */
static inline __attribute__((always_inline)) void put_plain(struct sass_stream *stream, const struct sass_shape *shape,
                                                            const uint32_t *fills, uint32_t value, unsigned results,
                                                            bool wide)
{
    struct slot *slots[SASS_LAYOUT_HOLES][2];
    uint64_t windows = 0;
    uint32_t cycle = stream->next_at;
    uint8_t waits = stream->next_waits;
#pragma GCC unroll 5
    for (unsigned i = 0; i < results + SASS_LAYOUT_SOURCES; i++) {
        const struct sass_use *use = &shape->uses[i];
        const struct sass_hole *hole = &shape->holes[i];
        uint64_t number = fills[i] & (wide ? use->mask : SASS_RZ);
        windows ^= number * hole->lowest_bit ^ (i < results ? 0 : hole->signs[fills[i] >> SASS_FILL_SIGN_SHIFT]);
        slots[i][0] = &stream->slots[number + (wide ? use->first_slot : 0)];
        slots[i][1] = slots[i][0] + (hole->second & ~number); /* A pair is even, and RZ odd. */
#pragma GCC unroll 2
        for (unsigned j = 0; j <= wide; j++) {
            const struct slot *slot = slots[i][j];
            cycle = MAX(cycle, slot->written_at + hole->after[slot->unit]);
            cycle = i < results ? MAX(cycle + shape->slack, slot->free_at) - shape->slack : cycle;
            waits |= i < results ? slot->write_waits : slot->read_waits;
        }
    }
    struct sass_word word = {shape->word.low ^ (uint64_t)(value & shape->value_mask) << shape->value_shift ^
                                 (windows & UINT32_MAX) << SASS_FIRST_WINDOW ^ windows >> 32 << SASS_SECOND_WINDOW,
                             shape->word.high ^ windows >> 32 >> (64 - SASS_SECOND_WINDOW)};
    cycle = issue_word(stream, shape, word, cycle, waits);
#pragma GCC unroll 5
    for (unsigned i = 0; i < results + SASS_LAYOUT_SOURCES; i++)
#pragma GCC unroll 2
        for (unsigned j = 0; j <= wide; j++) {
            if (i < results)
                slots[i][j]->written_at = cycle, slots[i][j]->unit = shape->unit;
            else
                slots[i][j]->free_at = MAX(slots[i][j]->free_at, cycle + shape->uses[i].hold);
        }
    stream->slots[SASS_RZ].written_at = stream->slots[SASS_RZ].free_at = 0;
    if (wide)
        stream->slots[FIRST_PREDICATE + SASS_PT].written_at = stream->slots[FIRST_PREDICATE + SASS_PT].free_at = 0;
}

void sass_stream_put_words(struct sass_stream *stream, const struct sass_shape *shape, const uint32_t *fills,
                           uint32_t value)
{
    put_plain(stream, shape, fills, value, 1, false);
}

void sass_stream_put_pairs(struct sass_stream *stream, const struct sass_shape *shape, const uint32_t *fills,
                           uint32_t value)
{
    put_plain(stream, shape, fills, value, 1, true);
}

void sass_stream_put_two_results(struct sass_stream *stream, const struct sass_shape *shape, const uint32_t *fills,
                                 uint32_t value)
{
    put_plain(stream, shape, fills, value, 2, true);
}

void sass_stream_put(struct sass_stream *stream, const struct sass_shape *shape, const uint32_t *fills, uint32_t value)
{
    if (shape->layout == SASS_LAYOUT_ANY) {
        struct filled filled;
        fill_holes(stream, shape, fills, value, &filled);
        put_unusual(stream, shape, &filled, false);
        return;
    }
    uint32_t padded[SASS_LAYOUT_HOLES] = {SASS_RZ, SASS_RZ, SASS_RZ, SASS_RZ, SASS_RZ};
    for (unsigned i = 0; i < shape->hole_count; i++)
        padded[i] = fills[i];
    (shape->layout == SASS_LAYOUT_WORDS   ? sass_stream_put_words
     : shape->layout == SASS_LAYOUT_PAIRS ? sass_stream_put_pairs
                                          : sass_stream_put_two_results)(stream, shape, padded, value);
}

void sass_stream_set_value(struct sass_stream *stream, uint32_t index, const struct sass_shape *shape, uint32_t value)
{
    if (!stream->failed)
        stream->words.items[index + 1].low |= (uint64_t)(value & shape->value_mask) << shape->value_shift;
}

void sass_stream_drain(struct sass_stream *stream)
{
    unsigned waits = stream->pending | stream->next_waits;
    uint32_t cycle = await(stream, waits, MAX(stream->next_at, MAX(stream->settled_at, MAX_STALL) - MAX_STALL));
    append_late(stream, (struct sass_word){nop.low, nop.high | (uint64_t)waits << WAIT_BIT}, cycle);
    stream->next_at = cycle + MAX_STALL;
    stream->next_waits = 0;
    stream->at_label = stream->ended = false;
}

/* ---- Labels ---- */

uint32_t sass_stream_label(struct sass_stream *stream)
{
    stream->failed |= !ARRAY_PUSH(&stream->labels, (struct label){.index = UNPLACED});
    return stream->labels.count - 1;
}

uint32_t sass_stream_offset(const struct sass_stream *stream, uint32_t label)
{
    return (uint32_t)stream->labels.items[label].index * SASS_WORD_SIZE;
}

void sass_stream_place(struct sass_stream *stream, uint32_t label)
{
    struct label *place = &stream->labels.items[label];
    place->index = (int32_t)sass_stream_count(stream);
    if (stream->ended) {
        /* Nothing of the code above is in flight here. */
        release(stream, stream->pending);
        stream->issued_at += LONGEST_LATENCY;
        stream->next_at += LONGEST_LATENCY;
        stream->next_waits = 0;
        stream->ended = false;
    }
    stream->next_waits |= place->waits;
    join(stream);
    if (place->is_detour)
        sass_stream_drain(stream);
}

static void put_reference(struct sass_stream *stream, const struct sass_shape *shape, const uint32_t *fills,
                          uint32_t label, bool is_detour)
{
    struct filled filled;
    fill_holes(stream, shape, fills, 0, &filled);
    struct label *place = &stream->labels.items[label];
    if (shape->jumps && place->index != UNPLACED)
        filled.waits |= stream->pending;
    if (is_detour)
        filled.cycle = MAX(filled.cycle + MAX_STALL, stream->settled_at) - MAX_STALL;
    put_unusual(stream, shape, &filled, shape->jumps && !is_detour);
    if (shape->jumps)
        place->waits |= stream->pending;
    place->is_detour |= is_detour;
    struct reference reference = {shape->value_field, sass_stream_count(stream) - 1, label, !shape->value_mask};
    stream->failed |= !ARRAY_PUSH(&stream->references, reference);
}

void sass_stream_put_label(struct sass_stream *stream, const struct sass_shape *shape, const uint32_t *fills,
                           uint32_t label)
{
    put_reference(stream, shape, fills, label, false);
}

void sass_stream_put_detour(struct sass_stream *stream, const struct sass_shape *shape, const uint32_t *fills,
                            uint32_t label)
{
    put_reference(stream, shape, fills, label, true);
}

void *sass_stream_take_words(struct sass_stream *stream)
{
    void *block = stream->words.items;
    stream->words.items = NULL;
    return block;
}

bool sass_stream_finish(struct sass_stream *stream, struct sass_word **words, uint32_t *count)
{
    append_late(stream, endless_loop, stream->next_at);
    /* The instruction cache reads ahead. */
    for (unsigned i = 0; i < PADDING_WORDS || (sass_stream_count(stream) % PADDING_WORDS && !stream->failed); i++)
        append(stream, nop, stream->issued_at);
    if (stream->failed)
        return false;
    /* The caller may keep the block, which can be a huge page for a little code. */
    struct sass_word *fitted = realloc(stream->words.items, stream->words.count * sizeof *fitted);
    stream->words.items = fitted ? fitted : stream->words.items;
    *words = stream->words.items + 1;
    *count = sass_stream_count(stream);
    for (uint32_t i = 0; i < stream->references.count; i++) {
        const struct reference *reference = &stream->references.items[i];
        int64_t distance =
            (int64_t)stream->labels.items[reference->label].index - (reference->is_relative ? reference->index + 1 : 0);
        sass_bits bits =
            sass_scatter(reference->field, (uint64_t)(distance * SASS_WORD_SIZE >> reference->field->shift));
        (*words)[reference->index] = sass_word_of(sass_bits_of((*words)[reference->index]) | bits);
    }
    return true;
}
