/* The scheduler: it hands out scoreboards, then lets the passes that find hazards add waits and stalls. */
#include "sass/flow.h"

#include <stdlib.h>

enum {
    COMMIT_SCOREBOARD = 0,
    GIVEN_LOOKAHEAD = 64,
    REUSE_LOOKBACK = 16,
};

/* The next instruction down the page that has to wait for this one's result, and for its sources. */
struct due {
    uint32_t result, sources;
};

static uint32_t soonest(struct register_set registers, const uint32_t *next)
{
    uint32_t index = UINT32_MAX;
    for (int slot; (slot = set_take(&registers)) != NO_REGISTER;)
        if (next[slot] < index)
            index = next[slot];
    return index;
}

/* Jumps are ignored: this guides only the sharing of scoreboards, on which no result depends. */
static void find_dues(const struct flow *flow, struct due *dues)
{
    uint32_t next_use[REGISTER_SLOTS], next_write[REGISTER_SLOTS];
    for (unsigned slot = 0; slot < REGISTER_SLOTS; slot++)
        next_use[slot] = next_write[slot] = flow->count;
    for (uint32_t i = flow->count; i-- > 0;) {
        struct accesses accesses = flow->accesses[i];
        accesses.read.words[PREDICATE_WORD] &= step_is_variable(&flow->steps[i]) ? 0 : UINT64_MAX;
        if (step_is_variable(&flow->steps[i]))
            dues[i] = (struct due){soonest(accesses.written, next_use), soonest(accesses.read, next_write)};
        for (int slot; (slot = set_take(&accesses.read)) != NO_REGISTER;)
            next_use[slot] = i;
        for (int slot; (slot = set_take(&accesses.written)) != NO_REGISTER;)
            next_use[slot] = next_write[slot] = i;
    }
}

/* If only given codes lie between `index` and `due`, the scoreboards that they wait for. */
static unsigned given_waits(const struct flow *flow, uint32_t index, uint32_t due)
{
    unsigned waits = 0;
    for (uint32_t i = index + 1; i <= due && i < flow->count && i <= index + GIVEN_LOOKAHEAD; i++) {
        if (flow->steps[i].scheduled)
            return 0;
        waits |= flow->steps[i].control.wait;
    }
    return waits;
}

/* Takes a scoreboard that is idle, or else the one whose next wait is closest to this one's. */
static uint8_t choose_scoreboard(const struct flow *flow, uint32_t *busy_until, uint32_t index, uint32_t due)
{
    unsigned allowed = ALL_SCOREBOARDS & ~flow->counted, waited = given_waits(flow, index, due) & allowed;
    allowed = waited ? waited : allowed ? allowed : ALL_SCOREBOARDS;
    unsigned best = 0;
    uint32_t best_cost = UINT32_MAX;
    for (unsigned i = 0; i < SASS_SCOREBOARDS; i++) {
        uint32_t until = busy_until[i], cost = until <= index ? 0 : 1 + (until > due ? until - due : due - until);
        if (allowed >> i & 1 && cost < best_cost)
            best = i, best_cost = cost;
    }
    if (busy_until[best] <= index || due < busy_until[best])
        busy_until[best] = due;
    return (uint8_t)best;
}

static void set_scoreboards(struct flow *flow, uint32_t *busy_until, uint32_t index, struct due due)
{
    struct step *step = &flow->steps[index];
    struct sass_control *control = &step->control;
    struct register_set results = flow->accesses[index].written;
    if (step->traits & TRAIT_EARLY_PREDICATE && due.sources != UINT32_MAX)
        results.words[PREDICATE_WORD] = 0;
    bool has_result = !(step->traits & TRAIT_NO_RESULT) && (set_summary(&results) || step->traits & TRAIT_AWAITED);
    if (step->traits & TRAIT_COMMITS) {
        *(step->traits & TRAIT_NO_RESULT ? &control->read_scoreboard : &control->write_scoreboard) = COMMIT_SCOREBOARD;
    } else if (step->traits & TRAIT_AWAITED) {
        *(has_result ? &control->write_scoreboard : &control->read_scoreboard) =
            choose_scoreboard(flow, busy_until, index, index + 1);
    } else {
        if (has_result)
            control->write_scoreboard = choose_scoreboard(flow, busy_until, index, due.result);
        /* The result's scoreboard covers the sources too, only later. */
        if (due.sources != UINT32_MAX && (!has_result || due.sources < due.result))
            control->read_scoreboard = choose_scoreboard(flow, busy_until, index, due.sources);
    }
}

static bool hand_out_scoreboards(struct flow *flow)
{
    struct due *dues = calloc((size_t)flow->count + 1, sizeof *dues);
    if (!dues)
        return false;
    find_dues(flow, dues);
    for (uint32_t i = 0; i < flow->count; i++)
        if (flow->steps[i].traits & TRAIT_COMMITS)
            flow->counted |= 1 << COMMIT_SCOREBOARD;
    uint32_t busy_until[SASS_SCOREBOARDS] = {0};
    for (uint32_t i = 0; i < flow->count; i++)
        if (flow->steps[i].scheduled && step_is_variable(&flow->steps[i]))
            set_scoreboards(flow, busy_until, i, dues[i]);
    free(dues);
    return true;
}

/* The waits that no register calls for. */
static void add_ordering_waits(struct flow *flow)
{
    unsigned used = 0;
    for (uint32_t i = 0; i < flow->count; i++)
        if (!(flow->steps[i].traits & TRAIT_COMMITS))
            used |= step_scoreboards(&flow->steps[i]);

    for (uint32_t i = 0; i < flow->count; i++) {
        struct step *step = &flow->steps[i];
        unsigned awaited = i > 0 && step[-1].traits & TRAIT_AWAITED ? step_scoreboards(&step[-1]) : 0;
        if (!step->scheduled) {
            if (awaited & ~step->control.wait && step[-1].scheduled)
                flow_report(flow, SASS_HAZARD_SCOREBOARD, i, i - 1,
                            "%s has to finish before this; put a NOP between them", flow_mnemonic(flow, i - 1));
            continue;
        }
        bool follows_unseen_code = i > 0 ? step[-1].traits & TRAIT_CALLS : !flow->code->is_kernel;
        step->control.wait =
            (uint8_t)(follows_unseen_code ? ALL_SCOREBOARDS : awaited | (step->traits & TRAIT_FENCES ? used : 0));
        if (step->unit == UNIT_UNKNOWN)
            flow_report(flow, SASS_HAZARD_CONTROL, i, i, "the timing of %s is not known, so it needs a control code",
                        flow_mnemonic(flow, i));
    }
}

/* The operand cache does not see writes, so a given flag must not keep a value that a new instruction replaces. */
static void drop_stale_reuse(struct flow *flow, uint32_t index)
{
    const struct step *writer = &flow->steps[index];
    for (uint32_t i = index; i-- > 0 && index - i <= REUSE_LOOKBACK;) {
        struct step *step = &flow->steps[i];
        if (!step->control.reuse || !(step->read_summary & writer->write_summary))
            continue;
        struct register_set common = set_common(&flow->accesses[i].read, &flow->accesses[index].written);
        int slot = set_take(&common);
        if (slot != NO_REGISTER && slot < FIRST_UNIFORM)
            step->control.reuse = 0;
    }
}

static void store_controls(struct flow *flow)
{
    for (uint32_t i = flow->count; i-- > 0;) {
        struct step *step = &flow->steps[i];
        if (step->scheduled) {
            if (step->traits & TRAIT_FLUSHES)
                step->control.stall = 0;
            step->control.stay = step->control.stall > 0 && step->control.stall <= MAX_STAYING_STALL;
            if (flow->code->given)
                drop_stale_reuse(flow, i);
        }
        flow->code->instructions[i].control = step->control;
    }
}

ptxl_status sass_schedule(const struct sass_code *code, struct sass_hazards *hazards, struct diagnostic *diagnostic)
{
    struct flow flow;
    ptxl_status status = flow_open(&flow, code, true, hazards, diagnostic);
    if (status != PTXL_OK)
        return status;
    bool done = hand_out_scoreboards(&flow);
    if (done)
        add_ordering_waits(&flow);
    done = done && flow_cover_scoreboards(&flow) && flow_cover_stalls(&flow);
    if (done)
        store_controls(&flow);
    flow_close(&flow);
    return done ? PTXL_OK : fail_memory(diagnostic);
}
