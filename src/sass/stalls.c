/* Fixed latencies. From each instruction, a walk goes back along every path until the stalls that it has passed add up
 * to the longest latency that may still be running. */
#include "sass/flow.h"

#include "base/numbers.h"

#include <stdlib.h>

enum { MAX_PATH = 64 }; /* More than any latency. */

/* For how many cycles after a step issues a later one may clash with it, and with any step before it. */
struct shadow {
    uint8_t own, inherited;
    bool general; /* It is being checked, and writes only general registers. */
};

struct walk {
    struct flow *flow;
    uint8_t reach[UNIT_COUNT];
    uint8_t general_reach[UNIT_COUNT][UNIT_COUNT]; /* By the earlier unit and the later; 0 until it is needed. */
    unsigned horizon;
    struct shadow *shadows;
    uint8_t *distances; /* The least at which this walk has reached each marked jump. */

    uint32_t later;
    struct {
        uint32_t index;
        bool jumped;
    } path[MAX_PATH]; /* Nearest first. */
    bool lengthened, pruned;
};

struct clash {
    unsigned cycles;
    enum sass_dependence dependence;
    int slot; /* NO_REGISTER if the wait is not for one in particular. */
};

static unsigned cycles_of(const struct flow *flow, uint32_t index, bool jumped)
{
    const struct step *step = &flow->steps[index];
    unsigned least = step->traits & TRAIT_FLUSHES ? MAX_STALL : jumped ? flow->table->jump_cycles : 1;
    return step->control.stall > least ? step->control.stall : least;
}

static unsigned path_cycles(const struct walk *walk, unsigned depth)
{
    unsigned cycles = 0;
    for (unsigned i = 0; i <= depth; i++)
        cycles += cycles_of(walk->flow, walk->path[i].index, walk->path[i].jumped);
    return cycles;
}

/* Raises the stalls that are ours, nearest first, so that the instructions in between are not held up. */
static unsigned lengthen(struct walk *walk, unsigned depth, unsigned needed)
{
    unsigned cycles = path_cycles(walk, depth);
    for (unsigned i = 0; i <= depth && cycles < needed; i++) {
        struct step *step = &walk->flow->steps[walk->path[i].index];
        if (!step->scheduled || step->control.stall == MAX_STALL)
            continue;
        unsigned stall = cycles_of(walk->flow, walk->path[i].index, walk->path[i].jumped) + needed - cycles;
        step->control.stall = (uint8_t)(stall < MAX_STALL ? stall : MAX_STALL);
        walk->lengthened = true;
        cycles = path_cycles(walk, depth);
    }
    return cycles;
}

/* Whether the later instruction cannot meet the earlier one in this register: a write lies in between, or their guards
 * are opposites. */
static bool is_hidden(const struct walk *walk, unsigned depth, int slot)
{
    const struct flow *flow = walk->flow;
    int earlier = flow->steps[walk->path[depth].index].guard, later = flow->steps[walk->later].guard;
    uint64_t changed = flow->accesses[walk->path[depth].index].written.words[PREDICATE_WORD];
    for (unsigned i = 0; i < depth; i++) {
        const struct register_set *written = &flow->accesses[walk->path[i].index].written;
        int guard = flow->steps[walk->path[i].index].guard;
        if (set_has(written, slot) && (!guard || guard == earlier || guard == later))
            return true;
        changed |= written->words[PREDICATE_WORD];
    }
    return earlier && earlier == -later && !(changed & guard_bit(earlier));
}

/* Whether a wide multiplication reads the register only as the high word of its addend. */
static bool is_read_late(const struct sass_instruction *instruction, int slot)
{
    bool late = false;
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const struct sass_operand *operand = &instruction->operands[i];
        if (!(operand->access & SASS_READ) || operand->kind != SASS_REGISTER)
            continue;
        if (operand->number == slot)
            return false;
        late |= operand->width == 2 && operand->number + 1 == slot;
    }
    return late;
}

/* The cycles by which the later access may come sooner than the table says. A guard is read at once. */
static unsigned leeway(const struct flow *flow, enum sass_dependence dependence, uint32_t earlier, uint32_t later,
                       int slot)
{
    const struct sass_operand *result = &flow->code->instructions[earlier].operands[0];
    if (dependence == WRITE_AFTER_READ && step_unit_for(&flow->steps[earlier], READ_AFTER_WRITE, slot) == UNIT_GUARD)
        return MAX_STALL;
    if (dependence != READ_AFTER_WRITE || slot >= FIRST_UNIFORM)
        return 0;
    bool early = flow->steps[earlier].unit == UNIT_WIDE && result->width == 2 && result->number == slot;
    bool late = flow->steps[later].unit == UNIT_WIDE && is_read_late(&flow->code->instructions[later], slot);
    return (unsigned)(early + late) * flow->table->wide_word_gap;
}

static void find_clash(const struct walk *walk, unsigned depth, enum sass_dependence dependence, bool cautious,
                       struct clash *worst)
{
    const struct flow *flow = walk->flow;
    uint32_t index = walk->path[depth].index;
    const struct step *later = &flow->steps[walk->later];
    const struct accesses *first = &flow->accesses[index], *second = &flow->accesses[walk->later];
    const uint64_t *a = (dependence == WRITE_AFTER_READ ? &first->read : &first->written)->words;
    const uint64_t *b = (dependence == READ_AFTER_WRITE ? &second->read : &second->written)->words;
    for (int word = 0; word < SET_WORDS; word++)
        for (uint64_t common = a[word] & b[word]; common; common &= common - 1) {
            int slot = word * 64 + __builtin_ctzll(common);
            struct sass_latency latency = sass_latency_of(flow->table, dependence, flow->steps[index].unit,
                                                          file_of(slot), step_unit_for(later, dependence, slot));
            unsigned cycles = cautious ? latency.safe : latency.least;
            if (!cautious && cycles > worst->cycles)
                cycles -= MIN(cycles, leeway(flow, dependence, index, walk->later, slot));
            if (cycles > worst->cycles && (cautious || !is_hidden(walk, depth, slot)))
                *worst = (struct clash){cycles, dependence, slot};
        }
}

static void report(const struct walk *walk, uint32_t earlier, struct clash clash, unsigned cycles)
{
    static const char *const verbs[DEPENDENCE_COUNT][2] = {
        {"read", "writes"}, {"written", "writes"}, {"written", "reads"}};
    const struct flow *flow = walk->flow;
    const char *advice = flow->scheduling ? "; put a NOP between them" : "", *plural = cycles == 1 ? "" : "s";
    if (clash.slot == NO_REGISTER)
        flow_report(flow, SASS_HAZARD_STALL, walk->later, earlier, "this waits for %s after %u cycle%s, but needs %u%s",
                    flow_mnemonic(flow, earlier), cycles, plural, clash.cycles, advice);
    else
        flow_report(flow, SASS_HAZARD_STALL, walk->later, earlier, "%s is %s %u cycle%s after %s %s it, but needs %u%s",
                    register_name(clash.slot).text, verbs[clash.dependence][0], cycles, plural,
                    flow_mnemonic(flow, earlier), verbs[clash.dependence][1], clash.cycles, advice);
}

/* Holds the later instruction far enough behind the one at `depth`, and returns the cycles between them. */
static unsigned separate(struct walk *walk, unsigned depth, unsigned cycles)
{
    const struct flow *flow = walk->flow;
    uint32_t index = walk->path[depth].index;
    struct step *earlier = &flow->steps[index];
    const struct step *later = &flow->steps[walk->later];
    bool cautious = earlier->scheduled || later->scheduled;
    if (earlier->traits & TRAIT_FLUSHES && step_can_flush(earlier))
        return cycles;

    unsigned waits = later->control.wait | (cautious ? later->counted : 0);
    struct clash clash = {cycles, READ_AFTER_WRITE, NO_REGISTER};
    if (cycles < flow->table->scoreboard_delay && step_scoreboards(earlier) & waits)
        clash.cycles = flow->table->scoreboard_delay;
    if (earlier->write_summary & later->read_summary)
        find_clash(walk, depth, READ_AFTER_WRITE, cautious, &clash);
    if (earlier->write_summary & later->write_summary)
        find_clash(walk, depth, WRITE_AFTER_WRITE, cautious, &clash);
    if (earlier->read_summary & later->write_summary)
        find_clash(walk, depth, WRITE_AFTER_READ, cautious, &clash);

    /* Where one side is unknown, the most that could be needed is left as far as the given codes allow. */
    bool unknown = earlier->unit == UNIT_UNKNOWN || (later->traits & TRAIT_DRAINS && earlier->write_summary);
    if (cautious && unknown)
        cycles = lengthen(walk, depth, walk->reach[earlier->unit]);
    if (cycles >= clash.cycles)
        return cycles;
    cycles = lengthen(walk, depth, clash.cycles);
    if (cycles < clash.cycles && earlier->scheduled && step_can_flush(earlier))
        earlier->traits |= TRAIT_FLUSHES;
    else if (cycles < clash.cycles && (cautious || !flow->scheduling))
        report(walk, index, clash, cycles);
    return cycles;
}

/* False only if separate() would do nothing. */
static bool may_clash(const struct step *earlier, const struct step *later)
{
    return (earlier->write_summary & (later->read_summary | later->write_summary)) |
           (earlier->read_summary & later->write_summary) |
           (step_scoreboards(earlier) & (later->control.wait | later->counted)) | (earlier->unit == UNIT_UNKNOWN) |
           (later->traits & TRAIT_DRAINS);
}

/* From this many cycles on, the later step is clear of the one at `index`. */
static unsigned reach_of(struct walk *walk, uint32_t index)
{
    unsigned earlier = walk->flow->steps[index].unit, later = walk->flow->steps[walk->later].unit;
    uint8_t *general = &walk->general_reach[earlier][later];
    if (!*general)
        *general = (uint8_t)sass_latency_general_reach(walk->flow->table, earlier, 1U << later);
    return walk->shadows[index].general ? *general : walk->shadows[index].own;
}

static bool was_reached_sooner(struct walk *walk, uint32_t index, unsigned cycles)
{
    struct flow *flow = walk->flow;
    if (flow->marks[index] == flow->search && walk->distances[index] <= cycles)
        return walk->pruned = true;
    flow->marks[index] = flow->search;
    walk->distances[index] = (uint8_t)cycles;
    return false;
}

/* Puts `index` on the path at `depth`, and goes on from there. `cycles` is the length of the path so far. */
static void walk_back(struct walk *walk, uint32_t index, bool jumped, unsigned depth, unsigned cycles);

static void walk_jumps(struct walk *walk, uint32_t index, unsigned depth, unsigned cycles)
{
    for (uint32_t which = 0; which < flow_jumps_to(walk->flow, index); which++)
        walk_back(walk, flow_predecessor(walk->flow, index, which), true, depth, cycles);
}

static void walk_back(struct walk *walk, uint32_t index, bool jumped, unsigned depth, unsigned cycles)
{
    const struct flow *flow = walk->flow;
    for (;; index--, jumped = false) {
        const struct step *step = &flow->steps[index];
        cycles += cycles_of(flow, index, jumped);
        if (cycles >= walk->horizon || (jumped && was_reached_sooner(walk, index, cycles)))
            return;
        walk->path[depth].index = index;
        walk->path[depth].jumped = jumped;
        bool near = cycles < reach_of(walk, index), related = may_clash(step, &flow->steps[walk->later]);
        if (near && related)
            cycles = separate(walk, depth, cycles);
        if (cycles >= walk->shadows[index].inherited)
            return;
        depth++;
        if (flow_jumps_to(flow, index))
            walk_jumps(walk, index, depth, cycles);
        if (index == 0 || !step[-1].continues)
            return;
    }
}

static void cast_shadows(struct walk *walk)
{
    const struct flow *flow = walk->flow;
    uint32_t units = 0;
    for (uint32_t i = 0; i < flow->count; i++)
        units |= 1U << flow->steps[i].unit;
    uint8_t general_reach[UNIT_COUNT] = {0};
    for (uint32_t left = units; left; left &= left - 1) {
        unsigned unit = (unsigned)__builtin_ctz(left);
        walk->reach[unit] = (uint8_t)sass_latency_reach(flow->table, unit);
        general_reach[unit] = (uint8_t)sass_latency_general_reach(flow->table, unit, units);
        walk->horizon = MAX(walk->horizon, walk->reach[unit]);
    }
    for (uint32_t i = 0; i < flow->count; i++) {
        const uint64_t *written = flow->accesses[i].written.words;
        bool general = !(flow->scheduling | written[FIRST_UNIFORM / 64] | written[PREDICATE_WORD]);
        walk->shadows[i] =
            (struct shadow){(general ? general_reach : walk->reach)[flow->steps[i].unit], UINT8_MAX, general};
    }
}

/* Stalls only ever grow, so this stays an upper bound. */
static uint8_t inherited_shadow(const struct walk *walk, uint32_t index)
{
    if (index == 0 || flow_jumps_to(walk->flow, index))
        return (uint8_t)walk->horizon;
    struct shadow above = walk->shadows[index - 1];
    unsigned longest = MAX(above.own, above.inherited), cycles = cycles_of(walk->flow, index - 1, false);
    return (uint8_t)(longest - MIN(longest, cycles));
}

bool flow_cover_stalls(struct flow *flow)
{
    size_t room = (size_t)flow->count + 1;
    struct walk walk = {.flow = flow, .distances = malloc(room), .shadows = calloc(room, sizeof *walk.shadows)};
    bool done = walk.distances && walk.shadows;
    if (done)
        cast_shadows(&walk);
    for (uint32_t i = 0; done && i < flow->count; i++) {
        walk.later = i;
        /* A path that was passed over as the longer may be the shorter once another has been lengthened. */
        do {
            walk.lengthened = walk.pruned = false;
            flow->search++;
            if (i > 0 && flow->steps[i - 1].continues)
                walk_back(&walk, i - 1, false, 0, 0);
            if (flow_jumps_to(flow, i))
                walk_jumps(&walk, i, 0, 0);
        } while (walk.lengthened && walk.pruned);
        walk.shadows[i].inherited = inherited_shadow(&walk, i);
    }
    free(walk.distances);
    free(walk.shadows);
    return done;
}
