/* One backward pass over each block, then the range of blocks over which each traveller is live. */
#include "base/arena.h"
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
    uint32_t block_end; /* The operation after its last. */
    float weight;
    bool has_loops;
    bool failed;
};

/* What the scan of one block adds up. It stays apart from struct scan so that it can live in registers. */
struct tally {
    struct word *words;
    uint32_t live; /* Words that are not travellers. */
    uint32_t most_live;
    uint32_t widest;
    uint32_t distant_reads;
    uint32_t removed;
    uint32_t needs; /* Of step_needs. */
};

enum { TIER_SHIFT = 16 };

/* Its flags, and above them a bit for its tier. */
static inline uint32_t step_needs(const struct step_info *info)
{
    return info->flags | 1U << TIER_SHIFT << info->tier;
}

static inline bool travels(const struct word *word)
{
    return word->crossing_reads | word->traveller;
}

static inline uint32_t travellers_next_use(const struct scan *scan, const struct word *word)
{
    return word->next_use <= scan->block_end ? word->next_use : 0;
}

static inline bool is_distant(uint32_t position, uint32_t next_use)
{
    return next_use > position + DISTANT_OPERATIONS;
}

static inline bool leaves_block(const struct scan *scan, const struct word *word)
{
    return word->crossing_reads &&
           (!word->traveller || scan->routine->travellers.items[word->traveller - 1].written_in != scan->block + 1);
}

static inline bool is_needed(const struct scan *scan, const struct word *word)
{
    return travels(word) ? travellers_next_use(scan, word) || leaves_block(scan, word) : word->next_use;
}

static bool add_traveller(struct scan *scan, struct word *word)
{
    struct routine *routine = scan->routine;
    struct traveller traveller = {.word = (uint32_t)(word - routine->words), .last_block = scan->block};
    scan->failed |= !REGION_PUSH(scan->routine->region, &routine->travellers, traveller);
    word->traveller = scan->failed ? 0 : routine->travellers.count;
    return !scan->failed;
}

static void add_mention(struct scan *scan, struct traveller *traveller, bool writes)
{
    scan->failed |= !REGION_PUSH(scan->routine->region, &scan->mentions,
                                 (struct mention){scan->block, writes, traveller->mentions});
    traveller->mentions = scan->mentions.count;
}

static inline void note_traveller(struct scan *scan, struct word *word, bool writes, bool crossing)
{
    if (!word->traveller && !add_traveller(scan, word))
        return;
    struct traveller *traveller = &scan->routine->travellers.items[word->traveller - 1];
    traveller->first_block = scan->block;
    traveller->weight += scan->weight;
    if (writes)
        traveller->written_in = scan->block + 1;
    if (scan->has_loops && crossing)
        add_mention(scan, traveller, writes);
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
    operation->counts = COUNTS(0, 0);
}

ALWAYS_INLINE void scan_result(struct scan *scan, struct tally *tally, struct cursor at, unsigned i)
{
    struct word *word = &tally->words[at.operands[i]];
    uint32_t next_use = word->next_use;
    if (travels(word)) {
        bool leaves = leaves_block(scan, word);
        next_use = travellers_next_use(scan, word);
        at.operation->crossing |= (unsigned)leaves << i;
        note_traveller(scan, word, true, leaves);
    } else {
        tally->live -= next_use != 0;
    }
    word->next_use = 0;
    at.next_uses[i] = next_use;
    tally->distant_reads += is_distant(at.position, next_use);
}

/* Of two reads of one word, the earlier has the operation itself as its next use. */
ALWAYS_INLINE void scan_source(struct scan *scan, struct tally *tally, struct cursor at, unsigned i)
{
    struct word *word = &tally->words[at.operands[i]];
    uint32_t next_use = word->next_use;
    if (travels(word)) {
        next_use = travellers_next_use(scan, word);
        bool arrives = (at.operation->crossing >> i & 1) & !next_use;
        tally->distant_reads += arrives;
        note_traveller(scan, word, false, arrives);
    } else {
        tally->live += !next_use;
    }
    word->next_use = at.position + 1;
    at.next_uses[i] = next_use;
    tally->distant_reads += is_distant(at.position, next_use);
}

/* False if it has narrowed the operation, which must then be scanned again. */
ALWAYS_INLINE bool scan_operation(struct scan *scan, struct tally *tally, struct cursor at, unsigned results,
                                  unsigned count)
{
    unsigned needed = 0, literals = at.operation->literals;
    for (unsigned i = 0; i < results; i++)
        needed |= (unsigned)is_needed(scan, &tally->words[at.operands[i]]) << i;
    if (!needed && !(step_infos[at.operation->step].flags & STEP_IS_EFFECT)) {
        remove_operation(at.operation, at.operands, tally->words);
        tally->removed++;
        return true;
    }
    if (results == 2 && (needed == 1 || needed == 2) && narrow(at.operation, at.operands, needed == 1, tally->words))
        return false;
    tally->needs |= step_needs(&step_infos[at.operation->step]);
    for (unsigned i = results; i-- > 0;)
        scan_result(scan, tally, at, i);
    for (unsigned i = count; i-- > results;)
        if (!(literals >> i & 1))
            scan_source(scan, tally, at, i);
    tally->most_live = MAX(tally->most_live, tally->live);
    tally->widest = MAX(tally->widest, count);
    return true;
}

ALWAYS_INLINE bool scan_any_operation(struct scan *scan, struct tally *tally, struct cursor at)
{
    const struct step_info *info = &step_infos[at.operation->step];
    switch (at.operation->counts) {
#define AS_CASE(results, words) \
    case COUNTS(results, words): return scan_operation(scan, tally, at, results, words);
        COMMON_COUNTS(AS_CASE)
#undef AS_CASE
    default: return scan_operation(scan, tally, at, info->results, info->words);
    }
}

static void scan_block(struct scan *scan, uint32_t index)
{
    const struct routine *routine = scan->routine;
    struct block *block = &routine->blocks.items[index];
    struct tally tally = {.words = routine->words};
    uint32_t first = block->first_operation, end = block[1].first_operation;
    struct cursor at = cursor_at(routine, block + 1);
    scan->block = index;
    scan->block_end = end;
    scan->weight = block_weight(block);
    while (at.position-- > first) {
        at.operation--;
        at.operands -= at.operation->size;
        at.next_uses -= at.operation->size;
        while (!scan_any_operation(scan, &tally, at))
            ;
    }
    block->local_pressure = tally.most_live;
    block->widest = tally.widest;
    block->distant_reads = tally.distant_reads;
    scan->profile->flags |= tally.needs % (1U << TIER_SHIFT);
    while (tally.needs >> TIER_SHIFT >> scan->profile->tier > 1)
        scan->profile->tier++;
    scan->profile->operations += (double)(end - first - tally.removed) * scan->weight;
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
    struct arena arena = {.region = routine->region};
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
    routine->next_uses =
        region_allocate(routine->region, (routine->operands.count + (size_t)1) * sizeof *routine->next_uses);
    if (!routine->next_uses)
        return false;
    for (uint32_t i = 0; i < routine->word_count; i++)
        routine->words[i].next_use = routine->words[i].traveller = 0;
    for (uint32_t i = 0; i < routine_block_count(routine); i++)
        scan.has_loops |= routine->blocks.items[i].depth > 0;
    for (uint32_t i = routine_block_count(routine); i-- > 0 && !scan.failed;)
        scan_block(&scan, i);
    bool done = !scan.failed && (!scan.has_loops || extend_over_loops(&scan));
    region_free(routine->region, scan.mentions.items);
    if (done)
        measure_pressure(routine, profile);
    return done;
}
