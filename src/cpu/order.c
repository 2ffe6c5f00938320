/* A weak topological order, by Bourdoncle's method: find the strongly connected components, then take each one's head
 * away and look for the loops inside it. */
#include "cpu/order.h"

#include "base/numbers.h"

#include <stdlib.h>

/* Deeper loops keep the order in which they were found. That bounds the time and the recursion. */
enum { MAX_LOOP_DEPTH = 24 };
#define PLACED UINT32_MAX

struct block {
    uint32_t first, end; /* Instructions. */
    const uint32_t *labels;
    uint32_t label_count;
    bool falls_through;
    bool needs_latch;
    bool heads_loop;
    uint32_t number; /* In the search: 0 before it, then the visit's number, then PLACED. */
    uint32_t lowest;
    uint32_t next_edge;
    uint32_t slot, latch_slot; /* In `sequence`. */
};

struct slot {
    uint32_t block;
    bool is_latch; /* The end of the loop that `block` heads. */
    uint32_t place;
};

struct graph {
    const struct ir_module *module;
    const struct ir_function *function;
    uint32_t *block_of; /* By instruction. */
    struct block *blocks;
    uint32_t block_count;
    uint32_t *path, *pending;
    uint32_t path_size, pending_size, visits;
    struct slot *sequence; /* Filled from its end. */
    uint32_t sequence_first, sequence_end;
};

static enum ir_op op_at(const struct graph *graph, uint32_t instruction)
{
    return graph->module->opcodes.items[graph->function->instructions.items[instruction].opcode].op;
}

static bool leaves_block(enum ir_op op)
{
    return op == IR_OP_BRA || op == IR_OP_BRX || op == IR_OP_RET || op == IR_OP_EXIT || op == IR_OP_TRAP;
}

static void find_edges(const struct graph *graph, struct block *block)
{
    const struct ir_function *function = graph->function;
    const struct ir_instruction *last = &function->instructions.items[block->end - 1];
    enum ir_op op = op_at(graph, block->end - 1);
    block->falls_through = !leaves_block(op) || last->guard != IR_NO_INDEX;
    if (op == IR_OP_BRA) {
        block->labels = &ir_operands(function, last)[0].index;
        block->label_count = 1;
    } else if (op == IR_OP_BRX) {
        struct ir_branch_table table = function->branch_tables.items[ir_operands(function, last)[1].index];
        block->labels = table.labels;
        block->label_count = table.count;
    }
}

static bool find_blocks(struct graph *graph, struct arena *arena)
{
    const struct ir_function *function = graph->function;
    uint32_t count = function->instructions.count;
    uint32_t *block_of = graph->block_of = ARENA_NEW(arena, uint32_t, count);
    if (!block_of)
        return false;
    for (uint32_t i = 0; i < function->labels.count; i++)
        block_of[function->labels.items[i].instruction] = true;
    for (uint32_t i = 0; i < count; i++) {
        graph->block_count += i == 0 || block_of[i] || leaves_block(op_at(graph, i - 1));
        block_of[i] = graph->block_count - 1;
    }
    graph->sequence_first = graph->sequence_end = 2 * graph->block_count;
    graph->blocks = ARENA_NEW(arena, struct block, graph->block_count);
    graph->path = ARENA_NEW(arena, uint32_t, graph->block_count);
    graph->pending = ARENA_NEW(arena, uint32_t, graph->block_count);
    graph->sequence = ARENA_NEW(arena, struct slot, graph->sequence_end);
    if (!graph->blocks || !graph->path || !graph->pending || !graph->sequence)
        return false;
    for (uint32_t i = 0; i < count; i++)
        graph->blocks[block_of[i]].end = i + 1;
    for (uint32_t i = 0; i < graph->block_count; i++) {
        graph->blocks[i].first = i ? graph->blocks[i - 1].end : 0;
        find_edges(graph, &graph->blocks[i]);
    }
    return true;
}

static uint32_t edge_count(const struct block *block)
{
    return block->label_count + block->falls_through;
}

/* Falling through is the last edge, so that its block tends to be laid out next. */
static uint32_t successor(const struct graph *graph, const struct block *block, uint32_t edge)
{
    return graph->block_of[edge < block->label_count ? graph->function->labels.items[block->labels[edge]].instruction
                                                     : block->end];
}

static void prepend(struct graph *graph, uint32_t index, bool is_latch)
{
    struct block *block = &graph->blocks[index];
    graph->sequence[--graph->sequence_first] = (struct slot){index, is_latch, 0};
    *(is_latch ? &block->latch_slot : &block->slot) = graph->sequence_first;
    block->number = PLACED;
}

static void search(struct graph *graph, uint32_t start, unsigned depth);

/* Lays out the component of `head`, whose other blocks lie above it in `pending`. */
static void place_component(struct graph *graph, uint32_t head, unsigned depth)
{
    struct block *block = &graph->blocks[head];
    if (block->heads_loop)
        prepend(graph, head, true); /* This also hides the head from the search below. */
    for (uint32_t member; (member = graph->pending[--graph->pending_size]) != head;) {
        if (depth < MAX_LOOP_DEPTH)
            graph->blocks[member].number = 0;
        else
            prepend(graph, member, false);
    }
    for (uint32_t edge = 0; block->heads_loop && edge < edge_count(block); edge++)
        if (!graph->blocks[successor(graph, block, edge)].number)
            search(graph, successor(graph, block, edge), depth + 1);
    prepend(graph, head, false);
}

static void enter(struct graph *graph, uint32_t index)
{
    struct block *block = &graph->blocks[index];
    block->number = ++graph->visits;
    block->lowest = PLACED;
    block->next_edge = 0;
    graph->path[graph->path_size++] = graph->pending[graph->pending_size++] = index;
}

static void search(struct graph *graph, uint32_t start, unsigned depth)
{
    uint32_t base = graph->path_size;
    enter(graph, start);
    while (graph->path_size > base) {
        uint32_t index = graph->path[graph->path_size - 1];
        struct block *block = &graph->blocks[index];
        if (block->next_edge < edge_count(block)) {
            uint32_t next = successor(graph, block, block->next_edge++);
            if (graph->blocks[next].number)
                block->lowest = MIN(block->lowest, graph->blocks[next].number);
            else
                enter(graph, next);
            continue;
        }
        graph->path_size--;
        if (block->lowest >= block->number) {
            block->heads_loop = block->lowest == block->number;
            place_component(graph, index, depth);
        } else {
            struct block *parent = &graph->blocks[graph->path[graph->path_size - 1]];
            parent->lowest = MIN(parent->lowest, block->lowest);
        }
    }
}

static bool is_back_edge(const struct block *from, const struct block *to)
{
    return to->heads_loop && to->slot <= from->slot;
}

/* Threads that turn back early wait at a jump at the loop's end, or they would run whole iterations ahead. */
static void find_latches(struct graph *graph)
{
    for (uint32_t i = 0; i < graph->block_count; i++) {
        const struct block *from = &graph->blocks[i];
        for (uint32_t edge = 0; from->number && edge < edge_count(from); edge++) {
            struct block *to = &graph->blocks[successor(graph, from, edge)];
            to->needs_latch |= is_back_edge(from, to) && from->slot + 1 != to->latch_slot;
        }
    }
}

static uint32_t target_slot(const struct graph *graph, const struct block *from, uint32_t edge)
{
    const struct block *to = &graph->blocks[successor(graph, from, edge)];
    return is_back_edge(from, to) && to->needs_latch ? to->latch_slot : to->slot;
}

static uint32_t next_slot_with_code(const struct graph *graph, uint32_t slot)
{
    do
        slot++;
    while (slot < graph->sequence_end && graph->sequence[slot].is_latch &&
           !graph->blocks[graph->sequence[slot].block].needs_latch);
    return slot;
}

/* Targets are slots for now. */
static bool add_place(struct cpu_order *order, uint32_t instruction, uint32_t target, uint32_t block)
{
    uint32_t own = order->places.count;
    return ARRAY_PUSH(&order->places, (struct cpu_place){instruction, target, block, own, own});
}

static bool add_block(const struct graph *graph, struct cpu_order *order, uint32_t index)
{
    const struct block *block = &graph->blocks[index];
    for (uint32_t i = block->first; i < block->end; i++)
        if (!add_place(order, i, IR_NO_INDEX, index))
            return false;
    uint32_t *target = &order->places.items[order->places.count - 1].target;
    if (op_at(graph, block->end - 1) == IR_OP_BRX) {
        *target = order->tables.count;
        for (uint32_t edge = 0; edge < block->label_count; edge++)
            if (!ARRAY_PUSH(&order->tables, target_slot(graph, block, edge)))
                return false;
    } else if (block->label_count) {
        *target = target_slot(graph, block, 0);
    }
    if (!block->falls_through)
        return true;
    uint32_t next = target_slot(graph, block, block->label_count);
    return next == next_slot_with_code(graph, block->slot) || add_place(order, IR_NO_INDEX, next, index);
}

static bool add_places(struct graph *graph, struct cpu_order *order)
{
    unsigned depth = 0;
    for (uint32_t i = graph->sequence_first; i < graph->sequence_end; i++) {
        struct slot *slot = &graph->sequence[i];
        const struct block *block = &graph->blocks[slot->block];
        slot->place = order->places.count;
        if (!slot->is_latch) {
            depth += block->heads_loop;
            if (!add_block(graph, order, slot->block))
                return false;
            continue;
        }
        if (block->needs_latch && !add_place(order, IR_NO_INDEX, block->slot, slot->block))
            return false;
        uint32_t first = graph->sequence[block->slot].place;
        if (--depth == 0) {
            for (uint32_t place = first; place < order->places.count; place++) {
                order->places.items[place].loop_first = first;
                order->places.items[place].loop_last = order->places.count - 1;
            }
        }
    }
    return true;
}

static void resolve_targets(const struct graph *graph, struct cpu_order *order)
{
    for (uint32_t i = 0; i < order->places.count; i++) {
        struct cpu_place *place = &order->places.items[i];
        if (place->instruction == IR_NO_INDEX || op_at(graph, place->instruction) == IR_OP_BRA)
            place->target = graph->sequence[place->target].place;
    }
    for (uint32_t i = 0; i < order->tables.count; i++)
        order->tables.items[i] = graph->sequence[order->tables.items[i]].place;
}

bool cpu_order_function(const struct ir_module *module, const struct ir_function *function, struct cpu_order *order)
{
    struct arena arena = {0};
    struct graph graph = {.module = module, .function = function};
    *order = (struct cpu_order){0};
    bool done = find_blocks(&graph, &arena);
    if (done) {
        search(&graph, 0, 0);
        find_latches(&graph);
        done = add_places(&graph, order);
    }
    if (done)
        resolve_targets(&graph, order);
    arena_release(&arena);
    return done;
}

void cpu_order_release(struct cpu_order *order)
{
    free(order->places.items);
    free(order->tables.items);
}
