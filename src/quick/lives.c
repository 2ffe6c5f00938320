/* Liveness. Each value is live over one stretch of positions, which covers any loop that it may be carried round. Each
 * operand also learns where its value is next used. */
#include "base/large.h"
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
    if (!(value->flags & VALUE_VARIABLE) || !code->blocks.items[value->block].loop ||
        (*latest && search->mentions.items[*latest - 1].block == block))
        return true;
    if (!ARRAY_PUSH(&search->mentions, (struct mention){block, *latest, operand & TERM_FRESH}))
        return false;
    *latest = search->mentions.count;
    return true;
}

static bool list_mentions(struct search *search)
{
    const struct code *code = search->code;
    for (uint32_t index = 0; index < code->blocks.count; index++)
        for (uint32_t i = code->blocks.items[index].first; i < code->blocks.items[index].end; i++) {
            const struct instruction *instruction = &code->instructions.items[i];
            for (unsigned operand = instruction->shape->operand_count; operand-- > 0;)
                if (!note_mention(search, index, code->operands.items[instruction->first_operand + operand]))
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
    search.latest = calloc(code->values.count + 3 * blocks + 2 + code->successors.count, sizeof *search.latest);
    bool done = search.latest && list_mentions(&search);
    if (done) {
        search.marks = search.latest + code->values.count;
        search.stack = search.marks + blocks;
        search.starts = search.stack + blocks;
        search.predecessors = search.starts + blocks + 2;
        list_predecessors(&search);
        for (uint32_t i = FIRST_VALUE; i < code->values.count; i++)
            if (search.latest[i] && may_be_carried(&search, i))
                code->values.items[i].block = 0;
    }
    free(search.latest);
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
                               uint32_t position)
{
    struct value *value = &values[term_value(*operand)];
    uint32_t next = value->upcoming;
    if (place->loop > value->block)
        next = next_use_in_loop(place, value, next);
    bool is_last = next - NO_POSITION < place->end;
    value->end = MAX(value->end, position);
    value->upcoming = position + (*operand & TERM_FRESH) * (NO_POSITION / TERM_FRESH);
    *next_use = next & ~NO_POSITION;
    *operand |= is_last * TERM_LAST;
}

static bool find_next_uses(struct code *code, uint32_t index)
{
    const struct block *block = &code->blocks.items[index];
    const struct place place = {code, index, block->end, block->loop, block->loop ? end_of_loop(code, block->loop) : 0};
    struct value *values = code->values.items;
    for (uint32_t position = block->end, first = block->first; position-- > first;) {
        const struct instruction *instruction = &code->instructions.items[position];
        term *operands = code->operands.items + instruction->first_operand;
        uint32_t *next = code->next_uses + instruction->first_operand;
        unsigned count = instruction->shape->operand_count + instruction->shape->padding, done = 0;
        if (count > SASS_LAYOUT_SOURCES)
            UNROLLED
        for (; done <= SASS_LAYOUT_SOURCES; done++)
            find_next_use(&place, values, &operands[done], &next[done], position);
        for (; done < count; done++)
            find_next_use(&place, values, &operands[done], &next[done], position);
        if (instruction->shape->kind == SHAPE_CALL && !ARRAY_PUSH(&code->calls, position))
            return false;
    }
    return true;
}

void quick_find_lives(struct code *code)
{
    code->next_uses = allocate_large(((size_t)code->operands.count + 1) * sizeof *code->next_uses);
    bool done = code->next_uses && (!code->has_loops || !code->has_variables || find_carried_variables(code));
    for (uint32_t i = 0; i < code->values.count; i++) {
        struct value *value = &code->values.items[i];
        value->end = value->home = 0;
        value->upcoming = i < FIRST_VALUE ? 0 : NO_POSITION;
    }
    for (uint32_t index = code->blocks.count; done && index-- > 0;)
        done = find_next_uses(code, index);
    quick_had_memory(code->compiler, done);
}
