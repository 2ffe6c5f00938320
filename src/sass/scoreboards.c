/* Variable latencies. The reads and writes that may be in flight are carried forward through the code, and joined where
 * paths meet, until nothing changes. */
#include "sass/flow.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

/* Accesses that agree in all this are kept as one, which bounds their number however long the code is. */
struct origin {
    uint8_t scoreboards; /* A wait for any of them ends the access. */
    uint8_t unit;
    uint8_t younger; /* Operations since then on the scoreboard, if DEPBAR counts it. For a product, batches. */
    int8_t guard;    /* 0 once the predicate has changed. */
    bool writes;
    bool scheduled;
};

struct flight {
    struct origin origin;
    uint8_t soonest; /* The scoreboard to choose. */
    uint64_t summary;
    struct register_set registers;
};

struct stored_flight {
    struct flight flight;
    uint32_t next; /* From 1; 0 ends the list. */
};

struct tracker {
    struct flow *flow;
    ARRAY(struct flight) flights;
    ARRAY(struct stored_flight) stored;
    uint32_t *entries; /* For the first step of each block, its list in `stored`. */
    bool *settled;     /* The block has been run since its list last grew. */
    ARRAY(uint32_t) queue;
    ARRAY(uint32_t) frontier;
    unsigned max_count;
    bool failed;
};

/* A search back from a clash gives up after this many steps. */
enum { MAX_SEARCH = 4096 };
/* More than a wait can leave in flight. */
enum { MAX_BATCHES = 8 };

/* ---- What is in flight ---- */

static bool same_origin(const struct flight *a, const struct flight *b)
{
    return memcmp(&a->origin, &b->origin, sizeof a->origin) == 0;
}

static bool absorb(struct flight *flight, const struct flight *other)
{
    flight->summary |= other->summary;
    return set_add(&flight->registers, &other->registers);
}

static void add_flight(struct tracker *tracker, const struct flight *flight)
{
    for (uint32_t i = 0; i < tracker->flights.count; i++)
        if (same_origin(&tracker->flights.items[i], flight)) {
            absorb(&tracker->flights.items[i], flight);
            return;
        }
    tracker->failed |= !ARRAY_PUSH(&tracker->flights, *flight);
}

static void add_new_flight(struct tracker *tracker, struct flight *flight)
{
    flight->summary = set_summary(&flight->registers);
    if (flight->summary)
        add_flight(tracker, flight);
}

static void remove_flight(struct tracker *tracker, uint32_t which)
{
    tracker->flights.items[which] = tracker->flights.items[--tracker->flights.count];
}

static void land(struct tracker *tracker, const struct step *step, unsigned waits)
{
    const struct flow *flow = tracker->flow;
    uint32_t done_units = step->traits & TRAIT_FENCES && !flow->scheduling ? flow->table->done_by_barrier : 0;
    for (uint32_t i = tracker->flights.count; i-- > 0;) {
        const struct origin *origin = &tracker->flights.items[i].origin;
        bool counted_out = origin->scoreboards & step->counted && origin->younger >= step->count;
        if (origin->scoreboards & waits || counted_out || done_units >> origin->unit & 1)
            remove_flight(tracker, i);
    }
}

/* Whether an access by `step` is sure to come after the one in flight. The scheduler's own choices never rely on it. */
static bool stays_behind(const struct flow *flow, const struct origin *origin, const struct step *step)
{
    const uint32_t *units = origin->writes ? flow->table->writes_before : flow->table->reads_before;
    return !origin->scheduled && units[origin->unit] >> step->unit & 1;
}

/* A step's scoreboards also cover the accesses that it stays behind. */
static void age(struct tracker *tracker, uint32_t index)
{
    const struct flow *flow = tracker->flow;
    const struct step *step = &flow->steps[index];
    uint32_t count = tracker->flights.count;
    bool changed = false;
    for (uint32_t i = 0; i < count; i++) {
        struct origin *origin = &tracker->flights.items[i].origin, before = *origin;
        if (stays_behind(flow, origin, step)) {
            unsigned covering =
                origin->writes ? scoreboard_bit(step->control.write_scoreboard) : step_scoreboards(step);
            if (origin->scoreboards & covering & flow->counted && origin->younger < tracker->max_count)
                origin->younger++;
            origin->scoreboards |= (uint8_t)covering;
        }
        if (flow->accesses[index].written.words[PREDICATE_WORD] & guard_bit(origin->guard))
            origin->guard = 0;
        changed |= memcmp(origin, &before, sizeof before) != 0;
    }
    if (!changed)
        return;
    /* Some may now agree. */
    tracker->flights.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct flight flight = tracker->flights.items[i];
        add_flight(tracker, &flight);
    }
}

static void launch(struct tracker *tracker, uint32_t index)
{
    const struct flow *flow = tracker->flow;
    const struct step *step = &flow->steps[index];
    struct flight read = {.origin = {.unit = step->unit, .scheduled = step->scheduled},
                          .registers = flow->accesses[index].read};
    if (!flow->scheduling && !(flow->accesses[index].written.words[PREDICATE_WORD] & guard_bit(step->guard)))
        read.origin.guard = (int8_t)step->guard;
    /* Predicates are read as an instruction issues. So are uniform registers, except by bulk copies and the like. */
    read.registers.words[PREDICATE_WORD] = 0;
    if (!step->scheduled && !(flow->scheduling && step->traits & TRAIT_AWAITED))
        read.registers.words[FIRST_UNIFORM / 64] = 0;
    read.origin.scoreboards = (uint8_t)step_scoreboards(step);
    read.soonest = step->control.read_scoreboard;

    struct flight write = {read.origin, step->control.write_scoreboard, 0, flow->accesses[index].written};
    write.origin.scoreboards = (uint8_t)scoreboard_bit(write.soonest);
    write.origin.writes = true;
    if (step->unit == UNIT_UNKNOWN) {
        memset(&read.registers, read.origin.scoreboards ? 0xff : 0, sizeof read.registers);
        memset(&write.registers, write.origin.scoreboards ? 0xff : 0, sizeof write.registers);
    }
    if (step->traits & TRAIT_EARLY_PREDICATE) {
        struct flight early = {.origin = read.origin, .soonest = read.soonest};
        early.origin.writes = true;
        early.registers.words[PREDICATE_WORD] = write.registers.words[PREDICATE_WORD];
        write.registers.words[PREDICATE_WORD] = 0;
        add_new_flight(tracker, &early);
    }
    add_new_flight(tracker, &read);
    add_new_flight(tracker, &write);
}

/* The check follows a warpgroup's products until a wait covers their batch. They keep their order among themselves. */
static void follow_batches(struct tracker *tracker, uint32_t index)
{
    const struct flow *flow = tracker->flow;
    const struct step *step = &flow->steps[index];
    for (int writes = 0; writes < 2 && step->traits & TRAIT_IN_BATCH; writes++) {
        struct flight flight = {.origin = {.unit = UNIT_WARPGROUP, .writes = writes},
                                .registers = writes ? flow->accesses[index].written : flow->accesses[index].read};
        flight.registers.words[FIRST_UNIFORM / 64] = flight.registers.words[PREDICATE_WORD] = 0;
        add_new_flight(tracker, &flight);
    }
    for (uint32_t i = tracker->flights.count; i-- > 0;) {
        struct origin *origin = &tracker->flights.items[i].origin;
        if (origin->unit != UNIT_WARPGROUP)
            continue;
        origin->younger += step->ends_batch && origin->younger < MAX_BATCHES;
        if (step->awaits_batch && origin->younger > step->count)
            remove_flight(tracker, i);
    }
}

/* ---- Clashes ---- */

static void visit_predecessors(struct tracker *tracker, uint32_t index)
{
    struct flow *flow = tracker->flow;
    for (uint32_t which = 0; which < flow_predecessor_count(flow, index); which++) {
        uint32_t predecessor = flow_predecessor(flow, index, which);
        if (flow->marks[predecessor] != flow->search) {
            flow->marks[predecessor] = flow->search;
            tracker->failed |= !ARRAY_PUSH(&tracker->frontier, predecessor);
        }
    }
}

static void start_search(struct tracker *tracker, uint32_t index)
{
    tracker->flow->search++;
    tracker->frontier.count = 0;
    visit_predecessors(tracker, index);
}

static bool could_launch(const struct flow *flow, uint32_t index, const struct origin *origin,
                         const struct register_set *registers)
{
    const struct accesses *accesses = &flow->accesses[index];
    struct register_set common = set_common(registers, origin->writes ? &accesses->written : &accesses->read);
    return flow->steps[index].unit == origin->unit && set_summary(&common);
}

/* Puts a wait on every path to a given instruction, in the nearest control code that is ours. */
static bool wait_earlier(struct tracker *tracker, uint32_t index, const struct flight *flight,
                         const struct register_set *registers, unsigned scoreboard)
{
    start_search(tracker, index);
    for (uint32_t i = 0; i < tracker->frontier.count; i++) {
        uint32_t earlier = tracker->frontier.items[i];
        struct step *step = &tracker->flow->steps[earlier];
        bool launches =
            step_scoreboards(step) & scoreboard && could_launch(tracker->flow, earlier, &flight->origin, registers);
        if (launches || i == MAX_SEARCH)
            return false;
        if (step->scheduled)
            step->control.wait |= (uint8_t)scoreboard;
        else if (!(step->control.wait & scoreboard))
            visit_predecessors(tracker, earlier);
    }
    return true;
}

static uint32_t find_producer(struct tracker *tracker, uint32_t index, const struct flight *flight,
                              const struct register_set *registers)
{
    start_search(tracker, index);
    for (uint32_t i = 0; i < tracker->frontier.count && i < MAX_SEARCH; i++) {
        uint32_t earlier = tracker->frontier.items[i];
        if (could_launch(tracker->flow, earlier, &flight->origin, registers))
            return earlier;
        if (!(tracker->flow->steps[earlier].control.wait & flight->origin.scoreboards))
            visit_predecessors(tracker, earlier);
    }
    return index;
}

static void report(struct tracker *tracker, uint32_t index, const struct flight *flight, struct register_set registers)
{
    const struct flow *flow = tracker->flow;
    if (flow->hazards->more && flow->hazards->items[SASS_MAX_HAZARDS - 1].instruction < index)
        return;
    int slot = set_take(&registers);
    registers = (struct register_set){0};
    registers.words[slot / 64] = 1ULL << slot % 64;
    uint32_t producer = find_producer(tracker, index, flight, &registers);

    const struct accesses *accesses = &flow->accesses[index];
    bool reads = flight->origin.writes && set_has(&accesses->read, slot);
    const char *use = reads ? "is read" : set_has(&accesses->written, slot) ? "is written" : "may be used";
    char wait[] = "wait for scoreboard 0";
    wait[sizeof wait - 2] = (char)('0' + flight->soonest);
    const char *remedy = flight->origin.unit == UNIT_WARPGROUP ? "wait for its batch with WARPGROUP.DEPBAR"
                         : !flight->origin.scoreboards         ? "give that a scoreboard, and wait for it"
                         : flight->origin.scheduled            ? "put a NOP between them"
                                                               : wait;
    bool found = could_launch(flow, producer, &flight->origin, &registers);
    flow_report(flow, SASS_HAZARD_SCOREBOARD, index, producer, "%s %s while %s may still be %s it; %s",
                register_name(slot).text, use, found ? flow_mnemonic(flow, producer) : "an earlier instruction",
                flight->origin.writes ? "writing" : "reading", remedy);
}

static struct register_set find_clash(const struct flow *flow, uint32_t index, const struct flight *flight)
{
    const struct step *step = &flow->steps[index];
    const struct origin *origin = &flight->origin;
    struct register_set used = {0};
    if (step->traits & TRAIT_DRAINS && (origin->scheduled || (step->scheduled && origin->scoreboards)))
        return flight->registers;
    if ((flow->scheduling && !origin->scheduled && !step->scheduled) ||
        (origin->guard && origin->guard == -step->guard) ||
        (origin->unit == UNIT_WARPGROUP && step->unit == UNIT_WARPGROUP))
        return used;
    if (!stays_behind(flow, origin, step) || (step->scheduled && origin->scoreboards))
        used = flow->accesses[index].written;
    if (origin->writes)
        set_add(&used, &flow->accesses[index].read);
    return set_common(&used, &flight->registers);
}

/* Gives the scoreboard that is now waited for, or 0. */
static unsigned resolve(struct tracker *tracker, uint32_t index, struct flight *flight)
{
    struct step *step = &tracker->flow->steps[index];
    struct register_set clash = find_clash(tracker->flow, index, flight);
    if (!set_summary(&clash))
        return 0;
    if (flight->origin.scoreboards && !(flight->origin.scoreboards & scoreboard_bit(flight->soonest)))
        flight->soonest = (uint8_t)__builtin_ctz(flight->origin.scoreboards);
    unsigned scoreboard = flight->origin.scoreboards & scoreboard_bit(flight->soonest);
    if (scoreboard && step->scheduled) {
        step->control.wait |= (uint8_t)scoreboard;
        return scoreboard;
    }
    /* That wait may come before other users of the scoreboard, so it ends only these accesses. */
    if (!scoreboard || !tracker->flow->scheduling || !wait_earlier(tracker, index, flight, &clash, scoreboard))
        report(tracker, index, flight, clash);
    set_remove(&flight->registers, &clash);
    flight->summary = set_summary(&flight->registers);
    return 0;
}

/* ---- Blocks ---- */

static void run_step(struct tracker *tracker, uint32_t index)
{
    const struct flow *flow = tracker->flow;
    const struct step *step = &flow->steps[index];
    if (step->control.wait || step->counted || step->traits & TRAIT_FENCES)
        land(tracker, step, step->control.wait);

    uint64_t used = step->traits & TRAIT_DRAINS ? UINT64_MAX : step->read_summary | step->write_summary;
    unsigned waits = 0;
    for (uint32_t i = 0; i < tracker->flights.count; i++) {
        struct flight *flight = &tracker->flights.items[i];
        if (flight->summary & used && !(flight->origin.scoreboards & waits))
            waits |= resolve(tracker, index, flight);
    }
    if (waits)
        land(tracker, step, waits);

    if (step_is_variable(step) || (step->write_summary && flow->accesses[index].written.words[PREDICATE_WORD]))
        age(tracker, index);
    if (step_is_variable(step) || (step->unit == UNIT_UNKNOWN && flow->scheduling))
        launch(tracker, index);
    if (step->unit == UNIT_WARPGROUP && !flow->scheduling)
        follow_batches(tracker, index);
}

static void report_unfinished(struct tracker *tracker, uint32_t last)
{
    for (uint32_t i = 0; i < tracker->flights.count; i++)
        if (tracker->flights.items[i].summary)
            report(tracker, last, &tracker->flights.items[i], tracker->flights.items[i].registers);
}

static void pass_on(struct tracker *tracker, uint32_t block)
{
    bool grew = false;
    for (uint32_t i = 0; i < tracker->flights.count; i++) {
        const struct flight *flight = &tracker->flights.items[i];
        uint32_t at = tracker->entries[block];
        while (at && !same_origin(&tracker->stored.items[at - 1].flight, flight))
            at = tracker->stored.items[at - 1].next;
        if (at) {
            grew |= absorb(&tracker->stored.items[at - 1].flight, flight);
        } else if (ARRAY_PUSH(&tracker->stored, (struct stored_flight){*flight, tracker->entries[block]})) {
            tracker->entries[block] = tracker->stored.count;
            grew = true;
        } else {
            tracker->failed = true;
        }
    }
    if (grew && tracker->settled[block]) {
        tracker->settled[block] = false;
        tracker->failed |= !ARRAY_PUSH(&tracker->queue, block);
    }
}

/* A block is entered only at its top, but may be left anywhere. Returns the start of the next. */
static uint32_t run_block(struct tracker *tracker, uint32_t index)
{
    const struct flow *flow = tracker->flow;
    tracker->settled[index] = true;
    tracker->flights.count = 0;
    for (uint32_t at = tracker->entries[index]; at; at = tracker->stored.items[at - 1].next)
        tracker->failed |= !ARRAY_PUSH(&tracker->flights, tracker->stored.items[at - 1].flight);

    for (;;) {
        run_step(tracker, index);
        if (index + 1 == flow->count && flow->code->is_followed && !flow->scheduling)
            report_unfinished(tracker, index);
        for (uint32_t i = flow->from.starts[index]; i < flow->from.starts[index + 1]; i++)
            pass_on(tracker, flow->from.ends[i]);
        if (!flow->steps[index++].continues || index == flow->count)
            return index;
        if (flow_jumps_to(flow, index)) {
            pass_on(tracker, index);
            return index;
        }
    }
}

bool flow_cover_scoreboards(struct flow *flow)
{
    struct tracker tracker = {.flow = flow};
    tracker.entries = calloc((size_t)flow->count + 1, sizeof *tracker.entries);
    tracker.settled = calloc((size_t)flow->count + 1, sizeof *tracker.settled);
    tracker.failed = !tracker.entries || !tracker.settled;
    for (uint32_t i = 0; flow->counted && i < flow->count; i++)
        if (flow->steps[i].counted && flow->steps[i].count > tracker.max_count)
            tracker.max_count = flow->steps[i].count;

    for (uint32_t i = 0; i < flow->count && !tracker.failed;)
        i = run_block(&tracker, i);
    for (uint32_t i = 0; i < tracker.queue.count && !tracker.failed; i++)
        run_block(&tracker, tracker.queue.items[i]);

    free(tracker.flights.items);
    free(tracker.stored.items);
    free(tracker.entries);
    free(tracker.settled);
    free(tracker.queue.items);
    free(tracker.frontier.items);
    return !tracker.failed;
}
