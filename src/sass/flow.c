#include "sass/flow.h"

#include "base/array.h"
#include "base/thread_cache.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Steps ---- */

enum { TIMING_CACHE_BITS = 9 };

struct cached_timing {
    const struct sass_form *form;
    struct sass_word opcode;
    const struct sass_timing *timing;
};

static const struct sass_timing *find_timing(const struct flow *flow, struct cached_timing *cache,
                                             const struct sass_instruction *instruction)
{
    struct sass_word opcode = instruction->opcode;
    struct cached_timing *entry =
        &cache[(opcode.low ^ opcode.high << 12) * 0x9e3779b97f4a7c15 >> (64 - TIMING_CACHE_BITS)];
    if (!entry->timing || entry->form != instruction->form || entry->opcode.low != opcode.low ||
        entry->opcode.high != opcode.high)
        *entry = (struct cached_timing){instruction->form, opcode, sass_timing_of(flow->table, instruction)};
    return entry->timing;
}

static struct register_set as_set(const struct sass_registers *registers)
{
    const uint64_t *general = registers->general;
    return (struct register_set){{general[0], general[1], general[2], general[3], registers->uniform,
                                  registers->predicates | (uint64_t)registers->uniform_predicates << 8}};
}

static void read_operands(const struct sass_instruction *instruction, struct step *step, struct accesses *accesses)
{
    struct sass_registers read, written;
    sass_accesses(instruction, &read, &written);
    *accesses = (struct accesses){as_set(&read), as_set(&written)};
    step->read_summary = set_summary(&accesses->read);
    step->write_summary = set_summary(&accesses->written);
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        step->has_groups |= (instruction->operands[i].width | instruction->operands[i].uniform_width) > 1;
        step->has_odd_constant |= is_odd_constant(&instruction->operands[i]);
    }

    if (instruction->guard != SASS_PT) {
        int guard =
            1 + instruction->guard + (instruction->guard_uniform ? FIRST_UNIFORM_PREDICATE - FIRST_PREDICATE : 0);
        step->guard = (int16_t)(instruction->guard_negated ? -guard : guard);
    } else if (instruction->guard_negated) {
        /* It never runs, though it takes its turn in its unit. */
        *accesses = (struct accesses){0};
        step->read_summary = step->write_summary = 0;
    }
    step->continues =
        !(step->traits & TRAIT_ENDS) || instruction->guard_negated || accesses->read.words[PREDICATE_WORD];

    for (unsigned i = 0; step->traits & (TRAIT_COUNTS | TRAIT_ENDS) && i < instruction->operand_count; i++) {
        const struct sass_operand *operand = &instruction->operands[i];
        if (operand->kind == SASS_SCOREBOARD)
            step->counted = (uint8_t)scoreboard_bit(operand->number);
        else if (operand->kind == SASS_INTEGER)
            step->count = (uint8_t)operand->value;
        else if (operand->flags & SASS_NOT)
            step->continues = true;
    }
}

/* Both the last product of a batch and the wait for batches name gsb0. */
static void read_batch(const struct sass_instruction *instruction, struct step *step)
{
    for (unsigned i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == SASS_NAME)
            *(step->traits & TRAIT_IN_BATCH ? &step->ends_batch : &step->awaits_batch) = true;
    if (step->awaits_batch)
        step->count = (uint8_t)instruction->operands[instruction->operand_count - 1].value;
}

static uint8_t checked_unit(const struct sass_timing *timing)
{
    return timing->traits & TRAIT_LIKE_ALU ? UNIT_ALU : timing->traits & TRAIT_LIKE_FMA ? UNIT_FMA : timing->unit;
}

static void read_steps(struct flow *flow, struct cached_timing *cache)
{
    const struct sass_code *code = flow->code;
    for (uint32_t i = 0; i < flow->count; i++) {
        const struct sass_instruction *instruction = &code->instructions[i];
        struct step *step = &flow->steps[i];
        sass_prefetch(code->instructions, i, flow->count);
        *step = (struct step){.control = instruction->control, .unit = UNIT_UNKNOWN, .continues = true};
        if (!instruction->form) {
            step->traits = TRAIT_DRAINS | TRAIT_JUMPS;
            flow->accesses[i] = (struct accesses){0};
            continue;
        }
        const struct sass_timing *timing = find_timing(flow, cache, instruction);
        step->unit = flow->scheduling ? timing->unit : checked_unit(timing);
        step->traits = timing->traits;
        step->scheduled = flow->scheduling && !(code->given && code->given[i]);
        if (step->scheduled)
            step->control = (struct sass_control){
                .stall = timing->stall, .write_scoreboard = SASS_NO_SCOREBOARD, .read_scoreboard = SASS_NO_SCOREBOARD};
        read_operands(instruction, step, &flow->accesses[i]);
        if (!step->control.stall && !step->control.stay && step_can_flush(step))
            step->traits |= TRAIT_FLUSHES;
        if (step->unit == UNIT_WARPGROUP)
            read_batch(instruction, step);
        flow->counted |= step->counted;
    }
    /* A raw word could be a DEPBAR, so the check cannot say that one is missing. */
    for (uint32_t i = 0; flow->counted && !flow->scheduling && i < flow->count; i++)
        if (!code->instructions[i].form)
            flow->steps[i].counted = flow->counted;
}

/* ---- Jumps ---- */

typedef ARRAY(struct sass_edge) edge_list;

/* Each return has an edge to every place that its subroutine is called from. This keeps their number linear. */
enum { MAX_LINKED_RETURNS = 8 };

static bool index_jumps(struct jumps *jumps, uint32_t count, const edge_list *edges, bool by_target)
{
    free(jumps->starts);
    free(jumps->ends);
    jumps->starts = calloc((size_t)count + 2, sizeof *jumps->starts);
    jumps->ends = malloc(((size_t)edges->count + 1) * sizeof *jumps->ends);
    if (!jumps->starts || !jumps->ends)
        return false;
    for (uint32_t i = 0; i < edges->count; i++)
        jumps->starts[(by_target ? edges->items[i].to : edges->items[i].from) + 2]++;
    for (uint32_t i = 0; i < count; i++)
        jumps->starts[i + 2] += jumps->starts[i + 1];
    for (uint32_t i = 0; i < edges->count; i++) {
        struct sass_edge edge = edges->items[i];
        jumps->ends[jumps->starts[(by_target ? edge.to : edge.from) + 1]++] = by_target ? edge.from : edge.to;
    }
    return true;
}

static bool is_called(const struct flow *flow, uint32_t index)
{
    for (uint32_t i = 0; i < flow_jumps_to(flow, index); i++)
        if (flow->steps[flow_predecessor(flow, index, i)].traits & TRAIT_CALLS)
            return true;
    return false;
}

/* A return belongs to the nearest subroutine that starts above it. Only the check relies on that guess: the scheduler
 * leaves nothing in flight at a call or a return. */
static bool add_returns(const struct flow *flow, edge_list *edges)
{
    uint32_t subroutine = 0, linked = MAX_LINKED_RETURNS;
    for (uint32_t i = 0; i < flow->count; i++) {
        if (is_called(flow, i))
            subroutine = i, linked = 0;
        if (!(flow->steps[i].traits & TRAIT_RETURNS) || linked++ >= MAX_LINKED_RETURNS)
            continue;
        for (uint32_t which = 0; which < flow_jumps_to(flow, subroutine); which++) {
            uint32_t call = flow_predecessor(flow, subroutine, which);
            if (flow->steps[call].traits & TRAIT_CALLS && call + 1 < flow->count &&
                !ARRAY_PUSH(edges, (struct sass_edge){i, call + 1}))
                return false;
        }
    }
    return true;
}

static bool read_jumps(struct flow *flow)
{
    edge_list edges = {0};
    bool done = ARRAY_RESERVE(&edges, flow->code->edge_count);
    for (uint32_t i = 0; done && i < flow->code->edge_count; i++) {
        struct sass_edge edge = flow->code->edges[i];
        if (edge.from < flow->count && edge.to < flow->count && flow->steps[edge.from].traits & TRAIT_JUMPS)
            edges.items[edges.count++] = edge;
    }
    done = done && index_jumps(&flow->to, flow->count, &edges, true) && add_returns(flow, &edges) &&
           index_jumps(&flow->to, flow->count, &edges, true) && index_jumps(&flow->from, flow->count, &edges, false);
    free(edges.items);

    for (uint32_t i = 0; done && i < flow->count; i++)
        if (flow->steps[i].traits & TRAIT_JUMPS && flow->from.starts[i] == flow->from.starts[i + 1])
            flow->steps[i].traits |= TRAIT_DRAINS;
    return done;
}

ptxl_status flow_open(struct flow *flow, const struct sass_code *code, bool scheduling, struct sass_hazards *hazards,
                      struct diagnostic *diagnostic)
{
    hazards->count = 0;
    hazards->more = false;
    *flow = (struct flow){.code = code, .hazards = hazards, .scheduling = scheduling, .count = code->count};
    flow->table = sass_latencies_find(code->sm);
    if (!flow->table) {
        fail(diagnostic, PTXL_ERROR_INPUT, "there is no table of latencies for sm_%u", code->sm);
        return PTXL_ERROR_INPUT;
    }
    size_t room = (size_t)code->count + 1;
    flow->steps = malloc(room * sizeof *flow->steps);
    flow->accesses = malloc(room * sizeof *flow->accesses);
    flow->marks = calloc(room, sizeof *flow->marks);
    /* It outlasts the function: forms are never freed, and each belongs to one chip. */
    static struct thread_cache timings = {.bytes = sizeof(struct cached_timing) << TIMING_CACHE_BITS};
    struct cached_timing *cache = thread_cache_get(&timings);
    if (flow->steps && flow->accesses && flow->marks && cache) {
        read_steps(flow, cache);
        if (read_jumps(flow))
            return PTXL_OK;
    }
    flow_close(flow);
    return fail_memory(diagnostic);
}

void flow_close(struct flow *flow)
{
    free(flow->steps);
    free(flow->accesses);
    free(flow->marks);
    free(flow->from.starts);
    free(flow->from.ends);
    free(flow->to.starts);
    free(flow->to.ends);
}

/* ---- Reports ---- */

struct register_name register_name(int slot)
{
    static const struct {
        const char *prefix;
        int first;
    } files[FILE_COUNT] = {{"R", 0}, {"UR", FIRST_UNIFORM}, {"P", FIRST_PREDICATE}, {"UP", FIRST_UNIFORM_PREDICATE}};
    struct register_name name;
    snprintf(name.text, sizeof name.text, "%s%d", files[file_of(slot)].prefix, slot - files[file_of(slot)].first);
    return name;
}

const char *flow_mnemonic(const struct flow *flow, uint32_t index)
{
    const struct sass_instruction *instruction = &flow->code->instructions[index];
    return instruction->form ? sass_mnemonic(instruction) : "a raw word";
}

void flow_report(const struct flow *flow, enum sass_hazard_kind kind, uint32_t instruction, uint32_t producer,
                 const char *format, ...)
{
    struct sass_hazards *hazards = flow->hazards;
    uint32_t place = 0;
    for (; place < hazards->count && hazards->items[place].instruction <= instruction; place++)
        if (hazards->items[place].instruction == instruction && hazards->items[place].kind == kind)
            return;
    if (hazards->count == SASS_MAX_HAZARDS) {
        hazards->more = true;
        if (place == SASS_MAX_HAZARDS)
            return;
        hazards->count--;
    }
    struct sass_hazard *hazard = &hazards->items[place];
    memmove(hazard + 1, hazard, (hazards->count++ - place) * sizeof *hazard);
    *hazard = (struct sass_hazard){.kind = kind, .instruction = instruction, .producer = producer};

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(hazard->message, sizeof hazard->message, format, arguments);
    va_end(arguments);
}
