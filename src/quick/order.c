/* List scheduling, from the end of each block up. Time runs backward, in issue slots. An instruction takes the first
 * free slot that leaves its latency before its first reader, so values are made as late as they can be, which keeps few
 * alive. Only a window of instructions is held at once, and it narrows when registers run short. Going backward also
 * shows which instructions are not needed. */
#include "quick/recipe.h"

enum {
    SLOTS = 64,
    WIDE_WINDOW = 24,
    NARROW_WINDOW = 8,
    SPARE_REGISTERS = 16, /* With fewer than this, the window is narrow. */
};

struct orderer {
    struct code *code;
    struct instruction *out; /* Just past the next one to be written. */
    uint32_t floor;          /* The first slot that is open. */
    uint64_t taken;          /* From the floor up. */
    unsigned held;
    uint32_t live;   /* Words, were the instructions left in their order. */
    uint32_t plenty; /* The most that leave the window wide. */
    uint32_t load_at[SPACE_KINDS], store_at[SPACE_KINDS];
    struct instruction slots[SLOTS];
};

static inline void release_first(struct orderer *orderer)
{
    unsigned skipped = (unsigned)__builtin_ctzll(orderer->taken);
    *--orderer->out = orderer->slots[(orderer->floor + skipped) % SLOTS];
    orderer->taken = orderer->taken >> skipped >> 1;
    orderer->floor += skipped + 1;
    orderer->held--;
}

static __attribute__((noinline)) void release_down_to(struct orderer *orderer, unsigned held)
{
    while (orderer->held > held)
        release_first(orderer);
}

/* A bit for each free slot from `distance` above the floor on. */
static inline uint64_t free_slots(const struct orderer *orderer, uint32_t time, unsigned *distance)
{
    *distance = MAX(time, orderer->floor) - orderer->floor;
    return *distance < SLOTS ? ~orderer->taken >> *distance : 0;
}

static __attribute__((noinline)) void raise_floor(struct orderer *orderer, uint32_t time)
{
    for (unsigned distance; !free_slots(orderer, time, &distance);) {
        if (orderer->taken)
            release_first(orderer);
        else
            orderer->floor = time - (SLOTS - 1);
    }
}

static inline uint32_t take_slot(struct orderer *orderer, uint32_t time)
{
    unsigned distance;
    uint64_t open;
    while (__builtin_expect(!(open = free_slots(orderer, time, &distance)), 0))
        raise_floor(orderer, time);
    distance += (unsigned)__builtin_ctzll(open);
    orderer->taken |= 1ULL << distance;
    orderer->held++;
    return orderer->floor + distance;
}

SPECIALISED unsigned parts_of(const struct shape *shape, unsigned index, term operand, bool has_layout)
{
    static const uint8_t masks[] = {1, 1, 3, 7, 15};
    return (unsigned)(has_layout ? shape->parts[index] : masks[shape->widths[index]]) << term_part(operand);
}

/* Also sends results that nothing reads to RZ. A variable counts as read, since a loop may lead to a read above. */
SPECIALISED bool is_needed(struct value *values, const struct shape *shape, term *operands, unsigned results,
                           bool has_layout)
{
    bool is_needed = !has_layout && shape->order >= ORDER_STORE;
    UNROLLED
    for (unsigned i = 0; i < results; i++) {
        const struct value *value = &values[term_value(operands[i])];
        if (value->wanted_parts & parts_of(shape, i, operands[i], has_layout) || value->flags & VALUE_VARIABLE)
            is_needed = true;
        else if (!value->wanted_parts && shape->kind != SHAPE_SEQUENCE && !shape->reads_late)
            operands[i] = TERM_NOTHING;
    }
    return is_needed;
}

static uint32_t memory_time(const struct orderer *orderer, const struct shape *shape)
{
    uint32_t time = 0;
    for (unsigned space = 0; space < SPACE_KINDS; space++)
        if (shape->spaces >> space & 1)
            time =
                MAX(time, MAX(orderer->store_at[space], shape->order == ORDER_STORE ? orderer->load_at[space] : 0) + 1);
    return time;
}

static void note_memory(struct orderer *orderer, const struct shape *shape, uint32_t time)
{
    uint32_t *times = shape->order == ORDER_STORE ? orderer->store_at : orderer->load_at;
    for (unsigned space = 0; space < SPACE_KINDS; space++)
        if (shape->spaces >> space & 1)
            times[space] = MAX(times[space], time);
}

static inline void begin_life(struct orderer *orderer, struct value *value)
{
    uint8_t general_words = value->width - (value->flags & VALUE_PREDICATE);
    orderer->live -= general_words - value->idle_words;
    value->idle_words = general_words;
    value->wanted_parts = 0;
}

SPECIALISED uint32_t soonest_time(struct value *const *values, const struct shape *shape, const term *operands,
                                  unsigned results, unsigned count)
{
    uint32_t time = 0;
    UNROLLED
    for (unsigned i = 0; i < count; i++) {
        time = MAX(time, values[i]->written_at);
        if (i < results && (results == 1 || operands[i] != TERM_NOTHING))
            time = MAX(time, values[i]->wanted_at + shape->latency);
    }
    return time;
}

SPECIALISED void note_operands(struct orderer *orderer, struct value *const *values, const struct shape *shape,
                               const term *operands, uint32_t time, unsigned results, unsigned count, bool has_layout)
{
    uint32_t woken = 0;
    UNROLLED
    for (unsigned i = 0; i < count; i++) {
        struct value *value = values[i];
        if (i < results) {
            value->written_at = time + 1;
            if (operands[i] & TERM_FRESH)
                begin_life(orderer, value);
            continue;
        }
        bool is_condition = !has_layout && i + 1 == count && (shape->has_guard || shape->kind == SHAPE_BRANCH);
        unsigned delay = has_layout ? shape->delays[i] : is_condition ? GUARD_DELAY : 0U;
        woken += value->idle_words;
        value->idle_words = 0;
        value->wanted_parts |= (uint8_t)parts_of(shape, i, operands[i], has_layout);
        value->wanted_at = MAX(value->wanted_at, time + delay);
    }
    orderer->live += woken;
}

/* `values` is room for a pointer for each operand. */
SPECIALISED void place(struct orderer *orderer, struct value *all_values, struct value **values,
                       const struct instruction *instruction, term *operands, unsigned results, unsigned count,
                       bool has_layout)
{
    const struct shape *shape = instruction->shape;
    if (!is_needed(all_values, shape, operands, results, has_layout)) {
        if (results && operands[0] & TERM_FRESH)
            begin_life(orderer, &all_values[term_value(operands[0])]);
        return;
    }
    UNROLLED
    for (unsigned i = 0; i < count; i++)
        values[i] = &all_values[term_value(operands[i])];
    if (!has_layout && (shape->kind == SHAPE_ROUTINE || shape->kind == SHAPE_SEQUENCE))
        orderer->code->routines |= shape->kind == SHAPE_ROUTINE ? 1ULL << instruction->value : shape->recipe->routines;
    uint32_t time;
    if (!has_layout && shape->order == ORDER_FIXED) {
        release_down_to(orderer, 0);
        time = orderer->floor++;
        *--orderer->out = *instruction;
    } else {
        time = soonest_time(values, shape, operands, results, count);
        time = take_slot(orderer, !has_layout && shape->spaces ? MAX(time, memory_time(orderer, shape)) : time);
        orderer->slots[time % SLOTS] = *instruction;
        if (!has_layout && shape->spaces)
            note_memory(orderer, shape, time);
    }
    note_operands(orderer, values, shape, operands, time, results, count, has_layout);
    if (results != 1 || !has_layout)
        all_values[term_value(TERM_NOTHING)].written_at = 0;
}

static __attribute__((noinline)) void place_any(struct orderer *orderer, struct value *values,
                                                const struct instruction *instruction, term *operands)
{
    struct value *room[MAX_OPERANDS];
    place(orderer, values, room, instruction, operands, instruction->shape->write_count,
          instruction->shape->operand_count, false);
}

/* Gives the most words that were live. */
static uint32_t order_block(struct orderer *orderer, const struct block *block)
{
    const struct instruction *instructions = orderer->code->instructions.items;
    struct value *values = orderer->code->values.items, *room[SASS_LAYOUT_HOLES];
    term *all_operands = orderer->code->operands.items;
    uint32_t pressure = orderer->live;
    for (uint32_t i = block->end, first = block->first; i-- > first;) {
        const struct instruction *instruction = &instructions[i];
        term *operands = all_operands + instruction->first_operand;
        if (instruction->shape->layout == SASS_LAYOUT_ANY)
            place_any(orderer, values, instruction, operands);
        else if (instruction->shape->layout == SASS_LAYOUT_TWO_RESULTS)
            place(orderer, values, room, instruction, operands, 2, 2 + SASS_LAYOUT_SOURCES, true);
        else
            place(orderer, values, room, instruction, operands, 1, 1 + SASS_LAYOUT_SOURCES, true);
        pressure = MAX(pressure, orderer->live);
        unsigned window = orderer->live <= orderer->plenty ? WIDE_WINDOW : NARROW_WINDOW;
        if (orderer->held == window + 1)
            release_first(orderer);
        else if (orderer->held > window)
            release_down_to(orderer, window);
    }
    release_down_to(orderer, 0);
    return pressure;
}

void quick_order(struct code *code)
{
    struct orderer orderer = {.code = code,
                              .out = code->instructions.items + code->instructions.count,
                              .floor = 1,
                              .plenty = code->compiler->request->max_registers - SPARE_REGISTERS};
    for (uint32_t i = 0; code->has_variables && i < code->values.count; i++)
        code->values.items[i].written_at = 0;
    for (struct block *block = code->blocks.items + code->blocks.count; block-- > code->blocks.items;) {
        if (!is_reachable(code, (uint32_t)(block - code->blocks.items))) {
            block->first = block->end = (uint32_t)(orderer.out - code->instructions.items) - 1;
            continue;
        }
        uint32_t end = (uint32_t)(--orderer.out - code->instructions.items), pressure = order_block(&orderer, block);
        block->first = (uint32_t)(orderer.out - code->instructions.items);
        block->end = end;
        block->pressure = MAX(block->pressure, pressure);
        struct block *header = &code->blocks.items[block->loop_last ? block->outer_loop : block->loop];
        header->pressure = MAX(header->pressure, block->pressure);
    }
}
