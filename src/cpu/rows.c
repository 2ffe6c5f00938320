/* A linear scan. Code runs forwards outside loops, so a register lives from its first mention to its last, widened to
 * the loops that it touches unless one block both makes and consumes it. */
#include "cpu/rows.h"

enum size_class { DOUBLE_WIDE, WIDE, NARROW, CLASS_COUNT };

struct life {
    uint32_t first, last;
    uint32_t block;
    bool mentioned;
    bool leaves_block; /* Its value may come from another block or an earlier iteration. */
    uint32_t row;
    /* Lists of registers, each entry being its index plus one. */
    uint32_t next_starting, next_ending, next_free;
};

struct scan {
    const struct ir_function *function;
    const struct cpu_order *order;
    struct life *lives;
};

static enum size_class class_of(const struct ir_function *function, uint32_t index)
{
    unsigned bits = ir_types[function->register_types.items[index]].bits;
    return bits <= 32 ? NARROW : bits == 64 ? WIDE : DOUBLE_WIDE;
}

static void mention_register(struct scan *scan, uint32_t index, uint32_t place, bool overwritten)
{
    struct life *life = &scan->lives[index];
    uint32_t block = scan->order->places.items[place].block;
    if (!life->mentioned)
        *life = (struct life){.first = place, .block = block, .mentioned = true, .leaves_block = !overwritten};
    life->last = place;
    life->leaves_block |= block != life->block;
}

static void mention(struct scan *scan, struct ir_operand operand, uint32_t place, bool overwritten)
{
    if (operand.kind == IR_OPERAND_REGISTER)
        mention_register(scan, operand.index, place, overwritten);
    else if (operand.kind == IR_OPERAND_ADDRESS)
        mention(scan, ir_address_of(scan->function, operand).base, place, false);
    for (unsigned i = 0; operand.kind == IR_OPERAND_LIST && i < operand.count; i++)
        mention(scan, ir_element(scan->function, operand, i), place, overwritten);
}

static bool is_destination(const struct ir_opcode *opcode, unsigned operand)
{
    return opcode->op == IR_OP_CALL ? operand == IR_CALL_RESULTS : opcode->rules[operand].role == IR_ROLE_DESTINATION;
}

static void scan_instruction(struct scan *scan, const struct ir_module *module, uint32_t place, uint32_t index)
{
    const struct ir_instruction *instruction = &scan->function->instructions.items[index];
    const struct ir_opcode *opcode = &module->opcodes.items[instruction->opcode];
    const struct ir_operand *operands = ir_operands(scan->function, instruction);
    bool guarded = instruction->guard != IR_NO_INDEX;
    if (guarded)
        mention_register(scan, instruction->guard, place, false);
    /* Backwards, because sources are read before the destinations, which stand first, are written. */
    for (unsigned i = instruction->operand_count; i-- > 0;)
        mention(scan, operands[i], place, !guarded && is_destination(opcode, i));
}

static void find_lives(struct scan *scan, const struct ir_module *module)
{
    const struct ir_function *function = scan->function;
    const struct cpu_place *places = scan->order->places.items;
    uint32_t place_count = scan->order->places.count;
    for (uint32_t i = 0; i < function->parameters.count; i++)
        mention(scan, function->parameters.items[i], 0, false);
    for (uint32_t i = 0; i < function->results.count; i++)
        mention(scan, function->results.items[i], 0, false);
    for (uint32_t i = 0; i < place_count; i++)
        if (places[i].instruction != IR_NO_INDEX)
            scan_instruction(scan, module, i, places[i].instruction);
    for (uint32_t i = 0; i < function->results.count; i++)
        mention(scan, function->results.items[i], place_count - 1, false);
    for (uint32_t i = 0; i < function->register_types.count; i++) {
        struct life *life = &scan->lives[i];
        if (life->leaves_block) {
            life->first = places[life->first].loop_first;
            life->last = places[life->last].loop_last;
        }
    }
}

/* Numbers the rows within each class. `starting` and `ending` are by place. */
static void number_rows(struct scan *scan, bool share, uint32_t *starting, uint32_t *ending, uint32_t *counts)
{
    struct life *lives = scan->lives;
    for (uint32_t i = 0; i < scan->function->register_types.count; i++) {
        if (lives[i].mentioned) {
            lives[i].next_starting = starting[lives[i].first];
            lives[i].next_ending = ending[lives[i].last];
            starting[lives[i].first] = ending[lives[i].last] = i + 1;
        }
    }
    uint32_t free_list[CLASS_COUNT] = {0};
    for (uint32_t place = 0; place < scan->order->places.count; place++) {
        for (uint32_t entry = starting[place]; entry; entry = lives[entry - 1].next_starting) {
            enum size_class size = class_of(scan->function, entry - 1);
            const struct life *dead = free_list[size] ? &lives[free_list[size] - 1] : NULL;
            lives[entry - 1].row = dead ? dead->row : counts[size]++;
            free_list[size] = dead ? dead->next_free : 0;
        }
        for (uint32_t entry = ending[place]; share && entry; entry = lives[entry - 1].next_ending) {
            enum size_class size = class_of(scan->function, entry - 1);
            lives[entry - 1].next_free = free_list[size];
            free_list[size] = entry;
        }
    }
}

bool cpu_assign_rows(const struct ir_module *module, const struct ir_function *function, const struct cpu_order *order,
                     bool share, struct cpu_rows *rows, uint32_t *offsets)
{
    struct arena arena = {0};
    struct scan scan = {function, order, ARENA_NEW(&arena, struct life, function->register_types.count + 1)};
    uint32_t *starting = ARENA_NEW(&arena, uint32_t, order->places.count);
    uint32_t *ending = ARENA_NEW(&arena, uint32_t, order->places.count);
    bool allocated = scan.lives && starting && ending;
    if (allocated) {
        static const uint64_t row_bytes[CLASS_COUNT] = {2ULL * CPU_WIDE_ROW, CPU_WIDE_ROW, CPU_NARROW_ROW};
        uint32_t counts[CLASS_COUNT] = {0};
        find_lives(&scan, module);
        number_rows(&scan, share, starting, ending, counts);
        uint64_t starts[CLASS_COUNT + 1] = {rows->start};
        for (unsigned size = 0; size < CLASS_COUNT; size++)
            starts[size + 1] = starts[size] + counts[size] * row_bytes[size];
        rows->narrow = starts[NARROW];
        rows->end = starts[CLASS_COUNT];
        for (uint32_t i = 0; i < function->register_types.count; i++) {
            enum size_class size = class_of(function, i);
            offsets[i] =
                scan.lives[i].mentioned ? (uint32_t)(starts[size] + scan.lives[i].row * row_bytes[size]) : IR_NO_INDEX;
        }
    }
    arena_release(&arena);
    return allocated;
}
