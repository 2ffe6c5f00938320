/* Liveness. Each value is live over one stretch of positions, which covers any loop that it may be carried round. Each
 * operand also learns where its value is next used. */
#include "quick/code.h"

#include <stdlib.h>

/* ---- Variables that begin inside a loop ---- */

/* The first mention of a variable in a block. */
struct mention {
    uint32_t block;
    uint32_t next; /* From 1. */
    bool replaces;
};

struct search {
    struct code *code;
    ARRAY(struct mention) mentions;
    uint32_t *latest;       /* By value: its list of mentions. */
    uint32_t *starts;       /* By block, into `predecessors`. */
    uint32_t *predecessors; /* All blocks', side by side. */
    uint32_t *marks;        /* By block: the last variable for which its top was reached, or which it replaces. */
    uint32_t *stack;
    int64_t steps_left;
};

enum { STEPS_FOR_EACH_INSTRUCTION = 16 };

static bool note_mention(struct search *search, uint32_t block, term operand)
{
    const struct code *code = search->code;
    const struct value *value = value_of(code, operand);
    uint32_t *latest = &search->latest[term_value(operand)];
    if (!code->blocks.items[value->block].loop || (*latest && search->mentions.items[*latest - 1].block == block))
        return true;
    if (!ARRAY_PUSH(&search->mentions, (struct mention){block, *latest, operand & TERM_FRESH}))
        return false;
    *latest = search->mentions.count;
    return true;
}

static bool list_mentions(struct search *search)
{
    const struct code *code = search->code;
    const struct value *values = code->values.items;
    for (uint32_t index = 0; index < code->blocks.count; index++)
        for (uint32_t i = code->blocks.items[index].first, end = code->blocks.items[index].end; i < end; i++) {
            const struct instruction *instruction = &code->instructions.items[i];
            const term *operands = code->operands.items + instruction->first_operand;
            for (unsigned operand = instruction->shape->operand_count; operand-- > 0;)
                if (values[term_value(operands[operand])].flags & VALUE_VARIABLE &&
                    !note_mention(search, index, operands[operand]))
                    return false;
        }
    return true;
}

static void list_predecessors(struct search *search)
{
    const struct code *code = search->code;
    for (uint32_t i = 0; i < code->blocks.count; i++)
        for (uint32_t edge = 0; edge < code->blocks.items[i].successor_count; edge++)
            search->starts[block_successors(code, &code->blocks.items[i])[edge] + 2]++;
    for (uint32_t i = 0; i < code->blocks.count; i++)
        search->starts[i + 2] += search->starts[i + 1];
    for (uint32_t i = 0; i < code->blocks.count; i++)
        for (uint32_t edge = 0; edge < code->blocks.items[i].successor_count; edge++)
            search->predecessors[search->starts[block_successors(code, &code->blocks.items[i])[edge] + 1]++] = i;
}

/* Whether a path back from a read leaves the variable's blocks without meeting a write. The searches share a number of
 * steps in proportion to the code, and the answer is yes once those are spent. */
static bool may_be_carried(struct search *search, uint32_t variable)
{
    uint32_t first = search->code->values.items[variable].block, depth = 0;
    for (uint32_t at = search->latest[variable]; at; at = search->mentions.items[at - 1].next) {
        const struct mention *mention = &search->mentions.items[at - 1];
        search->marks[mention->block] = variable;
        if (!mention->replaces)
            search->stack[depth++] = mention->block;
    }
    while (depth) {
        uint32_t block = search->stack[--depth];
        search->steps_left -= 1 + search->starts[block + 1] - search->starts[block];
        if (block <= first || search->steps_left < 0)
            return true;
        for (uint32_t i = search->starts[block]; i < search->starts[block + 1]; i++)
            if (search->marks[search->predecessors[i]] != variable) {
                search->marks[search->predecessors[i]] = variable;
                search->stack[depth++] = search->predecessors[i];
            }
    }
    return false;
}

static bool find_carried_variables(struct code *code)
{
    size_t blocks = code->blocks.count;
    struct search search = {.code = code, .steps_left = (int64_t)code->instructions.count * STEPS_FOR_EACH_INSTRUCTION};
    search.latest = QUICK_NEW(code->compiler, uint32_t, code->values.count + 3 * blocks + 2 + code->successors.count);
    bool done = search.latest && list_mentions(&search);
    if (done && search.mentions.items) {
        search.marks = search.latest + code->values.count;
        search.stack = search.marks + blocks;
        search.starts = search.stack + blocks;
        search.predecessors = search.starts + blocks + 2;
        list_predecessors(&search);
        for (uint32_t i = FIRST_VALUE; i < code->values.count; i++)
            if (search.latest[i] && may_be_carried(&search, i))
                code->values.items[i].block = 0;
    }
    free(search.mentions.items);
    return done;
}

/* ---- Next uses ---- */

struct place {
    struct code *code;
    uint32_t block;
    uint32_t end;      /* Of the block. */
    uint32_t loop;     /* Its innermost. */
    uint32_t loop_end; /* A position. */
};

static uint32_t end_of_loop(const struct code *code, uint32_t loop)
{
    return code->blocks.items[code->blocks.items[loop].loop_last].end;
}

/* A value from outside a loop lives on to the loop's end, and is wanted again by then. */
static uint32_t next_use_in_loop(const struct place *place, struct value *value, uint32_t next)
{
    if (!value->end)
        value->end = end_of_loop(place->code, outermost_loop_after(place->code, place->block, value->block));
    return next != NO_POSITION && next - NO_POSITION < place->end
               ? next
               : MIN(next == NO_POSITION ? next : next & ~NO_POSITION, place->loop_end);
}

/* Until the allocator takes over, `upcoming` has NO_POSITION added if that mention replaces the value. If that is in
 * the same block, the value is dead until then. */
SPECIALISED void find_next_use(const struct place *place, struct value *values, term *operand, uint32_t *next_use,
                               uint32_t position, bool in_loop, bool may_be_result)
{
    term known = *operand;
    struct value *value = &values[term_value(known)];
    uint32_t next = value->upcoming;
    if (in_loop && place->loop > value->block)
        next = next_use_in_loop(place, value, next);
    bool is_last = (next ^ NO_POSITION) < place->end;
    value->end = MAX(value->end, position);
    value->upcoming = position + (may_be_result ? (known & TERM_FRESH) * (NO_POSITION / TERM_FRESH) : 0);
    *next_use = next & ~NO_POSITION;
    *operand = known | is_last * TERM_LAST;
}

SPECIALISED bool find_next_uses(struct code *code, uint32_t index, bool in_loop)
{
    const struct block *block = &code->blocks.items[index];
    const struct place place = {code, index, block->end, block->loop, in_loop ? end_of_loop(code, block->loop) : 0};
    const struct instruction *instructions = code->instructions.items;
    struct value *values = code->values.items;
    term *all_operands = code->operands.items;
    uint32_t *next_uses = code->next_uses;
    for (uint32_t position = block->end, first = block->first; position-- > first;) {
        const struct shape *shape = instructions[position].shape;
        term *operands = all_operands + instructions[position].first_operand;
        uint32_t *next = next_uses + instructions[position].first_operand;
        if (shape->layout) {
            if (shape->layout == SASS_LAYOUT_TWO_RESULTS)
                find_next_use(&place, values, operands++, next++, position, in_loop, true);
            UNROLLED
            for (unsigned i = 0; i <= SASS_LAYOUT_SOURCES; i++)
                find_next_use(&place, values, &operands[i], &next[i], position, in_loop, i == 0);
            continue;
        }
        for (unsigned i = 0, count = shape->operand_count; i < count; i++)
            find_next_use(&place, values, &operands[i], &next[i], position, in_loop, true);
        if (shape->kind == SHAPE_CALL && !ARRAY_PUSH(&code->calls, position))
            return false;
    }
    return true;
}

void quick_find_lives(struct code *code)
{
    code->next_uses =
        region_allocate(&code->compiler->region, (code->operands.count + (size_t)1) * sizeof *code->next_uses);
    bool done = code->next_uses && (!code->has_loops || !code->has_variables || find_carried_variables(code));
    for (struct value *value = code->values.items, *end = value + code->values.count; value < end; value++) {
        value->end = value->home = 0;
        value->upcoming = NO_POSITION;
    }
    value_of(code, TERM_NOTHING)->upcoming = value_of(code, TERM_STACK)->upcoming = 0;
    for (uint32_t index = code->blocks.count; done && index-- > 0;)
        done = code->blocks.items[index].loop ? find_next_uses(code, index, true) : find_next_uses(code, index, false);
    quick_had_memory(code->compiler, done);
}
