/* List scheduling, from the end of each block up. Time runs backward, in issue slots. An instruction takes the first
 * free slot that leaves its latency before its first reader, so values are made as late as they can be, which keeps few
 * alive. Only a window of instructions is held at once, and it narrows when registers run short. Going backward also
 * shows which instructions are not needed. */
#include "quick/code.h"

enum {
    SLOTS = 64,
    WIDE_WINDOW = 24,
    NARROW_WINDOW = 8,
    SPARE_REGISTERS = 16, /* With fewer than this, the window is narrow. */
    GUARD_DELAY = 8,      /* A predicate takes longer to reach a guard. */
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

static void release_all(struct orderer *orderer)
{
    while (orderer->taken)
        release_first(orderer);
}

static inline uint32_t take_slot(struct orderer *orderer, uint32_t time)
{
    for (;;) {
        unsigned distance = time > orderer->floor ? time - orderer->floor : 0;
        uint64_t open = distance < SLOTS ? ~orderer->taken >> distance : 0;
        if (open) {
            distance += (unsigned)__builtin_ctzll(open);
            orderer->taken |= 1ULL << distance;
            orderer->held++;
            return orderer->floor + distance;
        }
        if (orderer->taken)
            release_first(orderer);
        else
            orderer->floor = time - (SLOTS - 1);
    }
}

static inline unsigned parts_of(const struct shape *shape, unsigned index, term operand)
{
    static const uint8_t masks[] = {1, 1, 3, 7, 15};
    return (unsigned)masks[shape->widths[index]] << term_part(operand);
}

/* Also sends results that nothing reads to RZ. A variable counts as read, since a loop may lead to a read above. */
static inline bool is_needed(const struct code *code, const struct shape *shape, term *operands)
{
    bool is_needed = shape->order >= ORDER_STORE;
    for (unsigned i = 0; i < shape->write_count; i++) {
        const struct value *value = value_of(code, operands[i]);
        if (value->flags & VALUE_VARIABLE || value->wanted_parts & parts_of(shape, i, operands[i]))
            is_needed |= operands[i] >= TERM_STACK;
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

static inline uint32_t soonest_time(const struct code *code, const struct shape *shape, const term *operands)
{
    uint32_t time = 0;
    for (unsigned i = 0; i < shape->write_count; i++) {
        const struct value *value = value_of(code, operands[i]);
        if (operands[i] != TERM_NOTHING)
            time = MAX(time, MAX(value->wanted_at + shape->latency, value->written_at + 1));
    }
    for (unsigned i = shape->write_count; i < shape->operand_count; i++)
        time = MAX(time, value_of(code, operands[i])->written_at + 1);
    return time;
}

static inline void begin_life(struct orderer *orderer, struct value *value)
{
    orderer->live -= value->wanted_parts && !(value->flags & VALUE_PREDICATE) ? value->width : 0;
    value->wanted_parts = 0;
}

static inline void note_operands(struct orderer *orderer, const struct shape *shape, const term *operands,
                                 uint32_t time)
{
    const struct code *code = orderer->code;
    for (unsigned i = 0; i < shape->write_count; i++) {
        struct value *value = value_of(code, operands[i]);
        if (operands[i] == TERM_NOTHING)
            continue;
        value->written_at = time;
        if (operands[i] & TERM_FRESH)
            begin_life(orderer, value);
    }
    for (unsigned i = shape->write_count; i < shape->operand_count; i++) {
        struct value *value = value_of(code, operands[i]);
        orderer->live += value->wanted_parts || value->flags & VALUE_PREDICATE ? 0 : value->width;
        value->wanted_parts |= (uint16_t)parts_of(shape, i, operands[i]);
        value->wanted_at = MAX(value->wanted_at, time);
    }
    if (shape->has_guard || shape->kind == SHAPE_BRANCH) {
        struct value *guard = value_of(code, operands[shape->operand_count - 1]);
        guard->wanted_at = MAX(guard->wanted_at, time + GUARD_DELAY);
    }
}

static inline void place(struct orderer *orderer, struct instruction instruction, const term *operands)
{
    const struct shape *shape = instruction.shape;
    uint32_t time;
    if (shape->order == ORDER_FIXED) {
        release_all(orderer);
        time = orderer->floor++;
        *--orderer->out = instruction;
    } else {
        time = soonest_time(orderer->code, shape, operands);
        time = take_slot(orderer, shape->spaces ? MAX(time, memory_time(orderer, shape)) : time);
        orderer->slots[time % SLOTS] = instruction;
        if (shape->spaces)
            note_memory(orderer, shape, time);
    }
    note_operands(orderer, shape, operands, time);
    while (orderer->held > (orderer->live <= orderer->plenty ? WIDE_WINDOW : NARROW_WINDOW))
        release_first(orderer);
}

void quick_order(struct code *code)
{
    struct orderer orderer = {.code = code,
                              .out = code->instructions.items + code->instructions.count,
                              .floor = 1,
                              .plenty = code->compiler->request->max_registers - SPARE_REGISTERS};
    for (uint32_t i = 0; i < code->values.count; i++)
        code->values.items[i].written_at = 0;
    for (struct block *block = code->blocks.items + code->blocks.count; block-- > code->blocks.items;) {
        if (!is_reachable(code, (uint32_t)(block - code->blocks.items))) {
            block->first = block->end = (uint32_t)(orderer.out - code->instructions.items) - 1;
            continue;
        }
        uint32_t end = (uint32_t)(--orderer.out - code->instructions.items), pressure = orderer.live;
        for (uint32_t i = block->end; i-- > block->first;) {
            struct instruction instruction = code->instructions.items[i];
            term *operands = code->operands.items + instruction.first_operand;
            if (is_needed(code, instruction.shape, operands))
                place(&orderer, instruction, operands);
            else if (instruction.shape->write_count && operands[0] & TERM_FRESH)
                begin_life(&orderer, value_of(code, operands[0]));
            pressure = MAX(pressure, orderer.live);
        }
        release_all(&orderer);
        block->first = (uint32_t)(orderer.out - code->instructions.items);
        block->end = end;
        block->pressure = MAX(block->pressure, pressure);
        struct block *header = &code->blocks.items[block->loop_last ? block->outer_loop : block->loop];
        header->pressure = MAX(header->pressure, block->pressure);
    }
}
