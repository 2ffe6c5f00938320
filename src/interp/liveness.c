/* One backward pass over each block, then the range of blocks over which each traveller is live. */
#include "base/arena.h"
#include "base/large.h"
#include "base/numbers.h"
#include "interp/routine.h"

#include <stdlib.h>
#include <string.h>

enum {
    DISTANT_OPERATIONS = 24,
    /* Tracing a traveller exactly costs a step for each block that it is live in. These keep the total linear. */
    TRACE_STEPS_EACH = 16,
    TRACE_STEPS_AT_MOST = 1024,
    TRACE_STEPS_PER_OPERATION = 8,
};

/* That a block reads a traveller's incoming value, or writes it. */
struct mention {
    uint32_t block : 31;
    uint32_t writes : 1;
    uint32_t next;
};

struct scan {
    struct routine *routine;
    struct profile *profile;
    ARRAY(struct mention) mentions;
    uint32_t block;
    bool has_loops;
    bool failed;
};

/* What the scan of one block adds up. It stays apart from struct scan so that it can live in registers. */
struct tally {
    struct word *words;
    uint32_t end_event;
    uint32_t live; /* Words that are not travellers. */
    uint32_t most_live;
    uint32_t widest;
    uint32_t distant_reads;
    uint32_t operations;
    uint32_t flags;
    uint32_t tier;
};

/* An event is the next read or write of a word. Zero is none, and so is one at or past the block's end. */
static uint32_t event(uint32_t position, bool writes)
{
    return 2 * position + 2 + writes;
}

static inline uint32_t next_read(const struct tally *tally, const struct word *word)
{
    uint32_t next = word->next_event;
    return (next < tally->end_event) & ~next ? next / 2 - 1 : NO_NEXT_USE;
}

static inline bool travels(const struct word *word)
{
    return word->crossing_reads | word->traveller;
}

static inline bool is_distant(uint32_t position, uint32_t next_use)
{
    return next_use + 1 > position + DISTANT_OPERATIONS;
}

static inline bool leaves_block(const struct scan *scan, const struct word *word)
{
    return word->crossing_reads &&
           (!word->traveller || scan->routine->travellers.items[word->traveller - 1].written_in != scan->block + 1);
}

static void note_traveller(struct scan *scan, uint32_t index, bool writes, bool crossing)
{
    struct routine *routine = scan->routine;
    struct word *word = &routine->words[index];
    if (!word->traveller) {
        if (!ARRAY_PUSH(&routine->travellers, (struct traveller){.word = index, .last_block = scan->block})) {
            scan->failed = true;
            return;
        }
        word->traveller = routine->travellers.count;
    }
    struct traveller *traveller = &routine->travellers.items[word->traveller - 1];
    traveller->first_block = scan->block;
    traveller->weight += block_weight(&routine->blocks.items[scan->block]);
    if (writes)
        traveller->written_in = scan->block + 1;
    if (crossing && scan->has_loops) {
        scan->failed |= !ARRAY_PUSH(&scan->mentions, (struct mention){scan->block, writes, traveller->mentions});
        traveller->mentions = scan->mentions.count;
    }
}

/* A 64-bit operation of which only one half is needed, as for an address in shared or local memory. */
static bool narrow(struct operation *operation, uint32_t *operands, bool keeps_low, struct word *words)
{
    static const struct {
        uint16_t wide, low, high;
        uint8_t sources[2];
    } rules[] = {
        {STEP_ADD_U64, STEP_ADD_U32, STEP_REMOVED, {2, 4}},
        {STEP_SUB_U64, STEP_SUB_U32, STEP_REMOVED, {2, 4}},
        {STEP_MUL_LO_U64, STEP_MUL_LO_U32, STEP_REMOVED, {2, 4}},
        {STEP_SHL_B64, STEP_SHL_B32, STEP_REMOVED, {2, 4}},
        {STEP_MUL_WIDE_U32, STEP_MUL_LO_U32, STEP_MUL_HI_U32, {2, 3}},
        {STEP_MUL_WIDE_S32, STEP_MUL_LO_U32, STEP_MUL_HI_S32, {2, 3}},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct operation narrowed = {
            .step = keeps_low ? rules[i].low : rules[i].high, .size = operation->size, .counts = COUNTS(1, 3)};
        if (rules[i].wide != operation->step || narrowed.step == STEP_REMOVED)
            continue;
        for (unsigned from = 2; from < operation->size; from++)
            if (from != rules[i].sources[0] && from != rules[i].sources[1] && (operation->crossing >> from & 1))
                words[operands[from]].crossing_reads--;
        operands[0] = operands[!keeps_low];
        for (unsigned to = 1; to <= 2; to++) {
            unsigned from = rules[i].sources[to - 1];
            operands[to] = operands[from];
            narrowed.literals |= (operation->literals >> from & 1) << to;
            narrowed.crossing |= (operation->crossing >> from & 1) << to;
        }
        *operation = narrowed;
        return true;
    }
    return false;
}

static void remove_operation(struct operation *operation, const uint32_t *operands, struct word *words)
{
    for (unsigned mask = operation->crossing; mask; mask &= mask - 1)
        words[operands[__builtin_ctz(mask)]].crossing_reads--;
    operation->step = STEP_REMOVED;
}

ALWAYS_INLINE void scan_results(struct scan *scan, struct tally *tally, uint32_t position, const uint32_t *operands,
                                uint32_t *next_uses, unsigned results)
{
    for (unsigned i = results; i-- > 0;) {
        struct word *word = &tally->words[operands[i]];
        uint32_t next_use = next_uses[i] = next_read(tally, word);
        word->next_event = event(position, true);
        tally->distant_reads += is_distant(position, next_use);
        if (travels(word)) {
            bool leaves = leaves_block(scan, word);
            scan->routine->operations.items[position].crossing |= (unsigned)leaves << i;
            note_traveller(scan, operands[i], true, leaves);
        } else {
            tally->live -= next_use != NO_NEXT_USE;
        }
    }
}

/* Of two reads of one word, the earlier has the operation itself as its next use. */
ALWAYS_INLINE void scan_source(struct scan *scan, struct tally *tally, uint32_t position, uint32_t index, bool crossing,
                               uint32_t *next_use)
{
    struct word *word = &tally->words[index];
    uint32_t next = *next_use = next_read(tally, word);
    word->next_event = event(position, false);
    tally->distant_reads += is_distant(position, next);
    if (travels(word)) {
        tally->distant_reads += crossing && next == NO_NEXT_USE;
        note_traveller(scan, index, false, crossing && next == NO_NEXT_USE);
    } else {
        tally->live += next == NO_NEXT_USE;
    }
}

/* False if it has narrowed the operation, which must then be scanned again. */
ALWAYS_INLINE bool scan_operation(struct scan *scan, struct tally *tally, uint32_t position, uint32_t operand,
                                  unsigned results, unsigned count)
{
    struct operation *operation = &scan->routine->operations.items[position];
    uint32_t *operands = scan->routine->operands.items + operand, *next_uses = scan->routine->next_uses + operand;
    const struct step_info *info = &step_infos[operation->step];
    unsigned needed = 0, literals = operation->literals, crossing = operation->crossing;
    for (unsigned i = 0; i < results; i++) {
        const struct word *word = &tally->words[operands[i]];
        needed |= (unsigned)(next_read(tally, word) != NO_NEXT_USE || leaves_block(scan, word)) << i;
    }
    if (!needed && !(info->flags & STEP_IS_EFFECT)) {
        remove_operation(operation, operands, tally->words);
        return true;
    }
    if (results == 2 && (needed == 1 || needed == 2) && narrow(operation, operands, needed == 1, tally->words))
        return false;
    scan_results(scan, tally, position, operands, next_uses, results);
    for (unsigned i = count; i-- > results;)
        if (!(literals >> i & 1))
            scan_source(scan, tally, position, operands[i], crossing >> i & 1, &next_uses[i]);
    tally->most_live = MAX(tally->most_live, tally->live);
    tally->widest = MAX(tally->widest, count);
    tally->flags |= info->flags;
    tally->tier = MAX(tally->tier, info->tier);
    tally->operations++;
    return true;
}

ALWAYS_INLINE bool scan_any_operation(struct scan *scan, struct tally *tally, uint32_t position, uint32_t operand)
{
    const struct operation *operation = &scan->routine->operations.items[position];
    switch (operation->counts) {
#define AS_CASE(results, words) \
    case COUNTS(results, words): return scan_operation(scan, tally, position, operand, results, words);
        COMMON_COUNTS(AS_CASE)
#undef AS_CASE
    default:
        return scan_operation(scan, tally, position, operand, step_infos[operation->step].results,
                              step_infos[operation->step].words);
    }
}

static void scan_block(struct scan *scan, uint32_t index)
{
    const struct operation *operations = scan->routine->operations.items;
    struct block *block = &scan->routine->blocks.items[index];
    struct profile *profile = scan->profile;
    struct tally tally = {.words = scan->routine->words, .end_event = event(block[1].first_operation, false)};
    uint32_t operand = block[1].first_operand, first = block->first_operation;
    scan->block = index;
    for (uint32_t position = block[1].first_operation; position-- > first;) {
        operand -= operations[position].size;
        while (!scan_any_operation(scan, &tally, position, operand))
            ;
    }
    block->local_pressure = tally.most_live;
    block->widest = tally.widest;
    block->distant_reads = tally.distant_reads;
    profile->flags |= tally.flags;
    profile->tier = MAX(profile->tier, (enum tier)tally.tier);
    profile->operations += (double)tally.operations * block_weight(block);
}

/* The blocks as tracing sees them. */
struct trace_block {
    uint32_t first_predecessor;
    uint32_t loop_first; /* The run of blocks in loops that it belongs to; itself if it is in none. */
    uint32_t loop_last;
    uint32_t written; /* The traveller being traced, if the block writes it. */
    uint32_t live_in; /* Likewise. */
};

struct tracer {
    struct trace_block *blocks;
    uint32_t *predecessors;
    uint32_t *stack;
    uint64_t steps_left;
};

static bool prepare_tracer(const struct routine *routine, struct arena *arena, struct tracer *tracer)
{
    uint32_t count = routine_block_count(routine);
    struct trace_block *blocks = tracer->blocks = ARENA_NEW(arena, struct trace_block, count + 1);
    tracer->predecessors = ARENA_NEW(arena, uint32_t, routine->jumps.count + 1);
    tracer->stack = ARENA_NEW(arena, uint32_t, count);
    tracer->steps_left = (uint64_t)TRACE_STEPS_PER_OPERATION * routine->operations.count;
    if (!blocks || !tracer->predecessors || !tracer->stack)
        return false;
    for (uint32_t i = 0; i < routine->jumps.count; i++)
        blocks[routine->label_blocks.items[routine->jumps.items[i].label]].first_predecessor++;
    for (uint32_t i = 1; i <= count; i++)
        blocks[i].first_predecessor += blocks[i - 1].first_predecessor;
    for (uint32_t i = 0; i < routine->jumps.count; i++) {
        struct trace_block *to = &blocks[routine->label_blocks.items[routine->jumps.items[i].label]];
        tracer->predecessors[--to->first_predecessor] = routine->jumps.items[i].from;
    }
    const struct block *plain = routine->blocks.items;
    for (uint32_t i = 0; i < count; i++)
        blocks[i].loop_first = i && plain[i].depth && plain[i - 1].depth ? blocks[i - 1].loop_first : i;
    for (uint32_t i = count; i-- > 0;)
        blocks[i].loop_last = plain[i].depth && plain[i + 1].depth ? blocks[i + 1].loop_last : i;
    return true;
}

/* Walks back from the reads to the writes that reach them. False if that takes too long. */
static bool trace(const struct scan *scan, struct tracer *tracer, uint32_t number, struct traveller *traveller)
{
    struct trace_block *blocks = tracer->blocks;
    uint64_t allowed = TRACE_STEPS_EACH + MIN(tracer->steps_left, (uint64_t)TRACE_STEPS_AT_MOST), steps = 0;
    uint32_t height = 0;
    for (uint32_t link = traveller->mentions; link; link = scan->mentions.items[link - 1].next) {
        struct mention mention = scan->mentions.items[link - 1];
        if (mention.writes) {
            blocks[mention.block].written = number;
        } else if (blocks[mention.block].live_in != number) {
            blocks[mention.block].live_in = number;
            tracer->stack[height++] = mention.block;
        }
    }
    while (height && steps <= allowed) {
        const struct trace_block *block = &blocks[tracer->stack[--height]];
        for (uint32_t i = block->first_predecessor; i < block[1].first_predecessor && ++steps <= allowed; i++) {
            uint32_t from = tracer->predecessors[i];
            traveller->first_block = MIN(traveller->first_block, from);
            traveller->last_block = MAX(traveller->last_block, from);
            if (blocks[from].written != number && blocks[from].live_in != number) {
                blocks[from].live_in = number;
                tracer->stack[height++] = from;
            }
        }
    }
    tracer->steps_left -= MIN(tracer->steps_left, steps);
    return steps <= allowed;
}

/* Covering whole runs of loops is always right, and loses little for a traveller that starts outside them. */
static bool extend_over_loops(const struct scan *scan)
{
    const struct routine *routine = scan->routine;
    struct arena arena = {0};
    struct tracer tracer;
    bool prepared = prepare_tracer(routine, &arena, &tracer);
    for (uint32_t i = 0; prepared && i < routine->travellers.count; i++) {
        struct traveller *traveller = &routine->travellers.items[i], traced = *traveller;
        traveller->first_block = tracer.blocks[traced.first_block].loop_first;
        traveller->last_block = tracer.blocks[traced.last_block].loop_last;
        if (routine->blocks.items[traced.first_block].depth && trace(scan, &tracer, i + 1, &traced)) {
            traveller->first_block = MAX(traveller->first_block, traced.first_block);
            traveller->last_block = MIN(traveller->last_block, traced.last_block);
        }
    }
    arena_release(&arena);
    return prepared;
}

static void measure_pressure(struct routine *routine, struct profile *profile)
{
    struct traveller *travellers = routine->travellers.items;
    for (uint32_t i = 0; i < routine->travellers.count; i++) {
        struct block *first = &routine->blocks.items[travellers[i].first_block];
        struct block *last = &routine->blocks.items[travellers[i].last_block];
        travellers[i].next_starting = first->first_starting;
        travellers[i].next_ending = last->first_ending;
        first->first_starting = last->first_ending = i + 1;
    }
    for (uint32_t i = 0, live = JUNK_SLOTS; i < routine_block_count(routine); i++) {
        const struct block *block = &routine->blocks.items[i];
        for (uint32_t link = block->first_starting; link; link = travellers[link - 1].next_starting)
            live++;
        uint32_t pressure = live + block->local_pressure;
        routine->pressure = MAX(routine->pressure, pressure);
        profile->widest = MAX(profile->widest, block->widest);
        profile->distant_reads[MIN(pressure, PRESSURE_LEVELS - 1U)] +=
            (double)block->distant_reads * block_weight(block);
        for (uint32_t link = block->first_ending; link; link = travellers[link - 1].next_ending)
            live--;
    }
}

bool analyse_liveness(struct routine *routine, struct profile *profile)
{
    struct scan scan = {.routine = routine, .profile = profile};
    routine->next_uses = allocate_large((routine->operands.count + (size_t)1) * sizeof *routine->next_uses);
    if (!routine->next_uses)
        return false;
    for (uint32_t i = 0; i < routine->word_count; i++)
        routine->words[i].next_event = routine->words[i].traveller = 0;
    for (uint32_t i = 0; i < routine_block_count(routine); i++)
        scan.has_loops |= routine->blocks.items[i].depth > 0;
    for (uint32_t i = routine_block_count(routine); i-- > 0 && !scan.failed;)
        scan_block(&scan, i);
    bool done = !scan.failed && (!scan.has_loops || extend_over_loops(&scan));
    free(scan.mentions.items);
    if (done)
        measure_pressure(routine, profile);
    return done;
}
