#include "ir/flow.h"

#include "base/numbers.h"

#include <stdlib.h>

enum { MAX_JUMPS_SKIPPED = 8 };

/* A block in source order. Links hold a block's index plus one, so that zero is none. */
struct node {
    struct ir_block block;
    uint32_t entered; /* Depth-first times; a descendant's lie within its ancestor's. 0 if unreachable. */
    uint32_t left;
    uint32_t visited_successors;
    uint32_t first_predecessor;
    uint32_t header;      /* Link: of the innermost loop around it, itself aside. */
    uint32_t outermost;   /* Link: toward the header of the outermost loop found so far. */
    uint32_t first_child; /* Link: the blocks and loops directly inside its loop. */
    uint32_t next_sibling;
    uint32_t place;
};

struct builder {
    const struct ir_module *module;
    const struct ir_function *function;
    struct arena arena;
    struct node *nodes;
    uint32_t count;
    uint32_t reached;
    uint64_t *starts; /* A bit for each instruction that begins a block, but the first, and for the end. */
    uint32_t *label_blocks;
    ARRAY(uint32_t) successors;
    uint32_t *predecessors;
    uint32_t *preorder;
    uint32_t *postorder;
    uint32_t *stack;
};

static enum ir_op op_at(const struct builder *builder, uint32_t index)
{
    return builder->module->opcodes.items[builder->function->instructions.items[index].opcode].op;
}

static bool is_guarded(const struct builder *builder, uint32_t index)
{
    return builder->function->instructions.items[index].guard != IR_NO_INDEX;
}

static inline bool ends_block(enum ir_op op, bool guarded)
{
    return op == IR_OP_BRA || op == IR_OP_BRX ||
           ((op == IR_OP_RET || op == IR_OP_EXIT || op == IR_OP_TRAP) && !guarded);
}

static inline void mark_start(struct builder *builder, uint32_t instruction)
{
    uint64_t *word = &builder->starts[instruction / 64], bit = (uint64_t)1 << instruction % 64;
    builder->count += !(*word & bit) && instruction > 0;
    *word |= instruction > 0 ? bit : 0;
}

static void mark_starts(struct builder *builder)
{
    const struct ir_function *function = builder->function;
    const struct ir_opcode *opcodes = builder->module->opcodes.items;
    const struct ir_instruction *first = function->instructions.items, *end = first + function->instructions.count;
    for (uint32_t i = 0; i < function->labels.count; i++)
        mark_start(builder, function->labels.items[i].instruction);
    for (const struct ir_instruction *at = first; at < end; at++)
        if (ends_block(opcodes[at->opcode].op, at->guard != IR_NO_INDEX))
            mark_start(builder, (uint32_t)(at - first) + 1);
    mark_start(builder, function->instructions.count);
}

/* A block's index is the number of starts up to its own. */
static void place_labels(struct builder *builder, const uint32_t *blocks_before)
{
    for (uint32_t i = 0; i < builder->function->labels.count; i++) {
        uint32_t instruction = builder->function->labels.items[i].instruction;
        uint64_t passed = builder->starts[instruction / 64] << (63 - instruction % 64);
        builder->label_blocks[i] = blocks_before[instruction / 64] + (uint32_t)__builtin_popcountll(passed);
    }
}

static bool find_blocks(struct builder *builder)
{
    uint32_t words = builder->function->instructions.count / 64 + 1;
    uint32_t *blocks_before = ARENA_NEW(&builder->arena, uint32_t, words);
    builder->starts = ARENA_NEW(&builder->arena, uint64_t, words);
    builder->label_blocks = ARENA_NEW(&builder->arena, uint32_t, builder->function->labels.count);
    if (!blocks_before || !builder->starts || !builder->label_blocks)
        return false;
    mark_starts(builder);
    if (!(builder->nodes = ARENA_NEW(&builder->arena, struct node, builder->count)))
        return false;
    for (uint32_t word = 0, first = 0, count = 0; word < words; word++) {
        blocks_before[word] = count;
        for (uint64_t bits = builder->starts[word]; bits; bits &= bits - 1) {
            struct ir_block *block = &builder->nodes[count++].block;
            block->first = first;
            block->end = first = 64 * word + (uint32_t)__builtin_ctzll(bits);
        }
    }
    place_labels(builder, blocks_before);
    return true;
}

static const struct ir_operand *operands_at(const struct builder *builder, uint32_t index)
{
    return ir_operands(builder->function, &builder->function->instructions.items[index]);
}

static bool add_successor(struct builder *builder, uint32_t target)
{
    for (unsigned skipped = 0; skipped < MAX_JUMPS_SKIPPED; skipped++) {
        uint32_t first = builder->nodes[target].block.first;
        if (op_at(builder, first) != IR_OP_BRA || is_guarded(builder, first))
            break;
        target = builder->label_blocks[operands_at(builder, first)[0].index];
    }
    return REGION_PUSH(builder->arena.region, &builder->successors, target);
}

static bool link_block(struct builder *builder, uint32_t index)
{
    struct ir_block *block = &builder->nodes[index].block;
    uint32_t last = block->end - 1;
    bool linked = true;
    block->first_successor = builder->successors.count;
    if (op_at(builder, last) == IR_OP_BRA)
        linked = add_successor(builder, builder->label_blocks[operands_at(builder, last)[0].index]);
    if (op_at(builder, last) == IR_OP_BRX) {
        struct ir_branch_table table = builder->function->branch_tables.items[operands_at(builder, last)[1].index];
        for (uint32_t i = 0; i < table.count && linked; i++)
            linked = add_successor(builder, builder->label_blocks[table.labels[i]]);
    }
    if (linked && (!ends_block(op_at(builder, last), false) || is_guarded(builder, last)))
        linked = add_successor(builder, index + 1);
    block->successor_count = builder->successors.count - block->first_successor;
    return linked;
}

/* A branch's target is searched before the block it falls into, which then keeps its place right after the branch. */
static void search(struct builder *builder)
{
    uint32_t height = 0, time = 0, finished = 0;
    builder->stack[height++] = builder->preorder[builder->reached++] = 0;
    builder->nodes[0].entered = ++time;
    while (height) {
        struct node *node = &builder->nodes[builder->stack[height - 1]];
        if (node->visited_successors == node->block.successor_count) {
            node->left = ++time;
            builder->postorder[finished++] = builder->stack[--height];
            continue;
        }
        uint32_t next = builder->successors.items[node->block.first_successor + node->visited_successors++];
        builder->nodes[next].block.predecessor_count++;
        if (!builder->nodes[next].entered) {
            builder->nodes[next].entered = ++time;
            builder->stack[height++] = builder->preorder[builder->reached++] = next;
        }
    }
}

static void list_predecessors(struct builder *builder)
{
    for (uint32_t i = 0, total = 0; i < builder->count; i++) {
        total += builder->nodes[i].block.predecessor_count;
        builder->nodes[i].first_predecessor = total;
    }
    for (uint32_t i = 0; i < builder->reached; i++) {
        const struct ir_block *block = &builder->nodes[builder->preorder[i]].block;
        for (uint32_t edge = 0; edge < block->successor_count; edge++) {
            struct node *next = &builder->nodes[builder->successors.items[block->first_successor + edge]];
            builder->predecessors[--next->first_predecessor] = builder->preorder[i];
        }
    }
}

static uint32_t find_outermost(struct node *nodes, uint32_t index)
{
    while (nodes[index].outermost) {
        struct node *parent = &nodes[nodes[index].outermost - 1];
        if (parent->outermost)
            nodes[index].outermost = parent->outermost;
        index = nodes[index].outermost - 1;
    }
    return index;
}

/* A header's loop is those of its descendants that lead back to it. Inner loops, found first, count as one block. */
static void find_loop(struct builder *builder, uint32_t header)
{
    struct node *nodes = builder->nodes;
    uint32_t height = 0;
    builder->stack[height++] = header;
    while (height) {
        const struct node *node = &nodes[builder->stack[--height]];
        for (uint32_t i = 0; i < node->block.predecessor_count; i++) {
            uint32_t from = find_outermost(nodes, builder->predecessors[node->first_predecessor + i]);
            if (nodes[from].entered > nodes[header].entered && nodes[from].left < nodes[header].left) {
                nodes[from].header = nodes[from].outermost = header + 1;
                builder->stack[height++] = from;
            }
        }
    }
}

static void place_blocks(struct builder *builder)
{
    struct node *nodes = builder->nodes;
    uint32_t link = 0, place = 0;
    for (uint32_t i = 0; i < builder->reached; i++) {
        struct node *node = &nodes[builder->postorder[i]];
        uint32_t *list = node->header ? &nodes[node->header - 1].first_child : &link;
        node->next_sibling = *list;
        *list = builder->postorder[i] + 1;
    }
    while (link) {
        struct node *node = &nodes[link - 1];
        node->place = place++;
        link = node->first_child;
        while (!link && node) {
            link = node->next_sibling;
            node = node->header ? &nodes[node->header - 1] : NULL;
        }
    }
}

static void measure_depths(struct ir_flow *flow, uint32_t *loop_ends, uint32_t *closing)
{
    for (uint32_t i = 0; i < flow->count; i++)
        loop_ends[i] = closing[i] = 0;
    for (uint32_t i = 0; i < flow->count; i++)
        for (uint32_t edge = 0; edge < flow->blocks[i].successor_count; edge++)
            if (flow->successors[flow->blocks[i].first_successor + edge] <= i)
                loop_ends[flow->successors[flow->blocks[i].first_successor + edge]] = i + 1;
    for (uint32_t i = 0, depth = 0; i < flow->count; i++) {
        if (loop_ends[i]) {
            depth++;
            closing[loop_ends[i] - 1]++;
        }
        flow->blocks[i].depth = depth;
        depth -= closing[i];
    }
}

static bool build(struct builder *builder, struct ir_flow *flow)
{
    if (!find_blocks(builder))
        return false;
    for (uint32_t i = 0; i < builder->count; i++)
        if (!link_block(builder, i))
            return false;
    builder->predecessors = ARENA_NEW(&builder->arena, uint32_t, builder->successors.count + 1);
    builder->preorder = ARENA_NEW(&builder->arena, uint32_t, builder->count);
    builder->postorder = ARENA_NEW(&builder->arena, uint32_t, builder->count);
    builder->stack = ARENA_NEW(&builder->arena, uint32_t, builder->count);
    if (!builder->predecessors || !builder->preorder || !builder->postorder || !builder->stack)
        return false;
    search(builder);
    list_predecessors(builder);
    for (uint32_t i = builder->reached; i-- > 0;)
        find_loop(builder, builder->preorder[i]);
    place_blocks(builder);

    flow->blocks = region_allocate(flow->region, builder->reached * sizeof *flow->blocks);
    if (!flow->blocks)
        return false;
    flow->count = builder->reached;
    flow->successors = builder->successors.items;
    for (uint32_t i = 0; i < builder->reached; i++)
        flow->blocks[builder->nodes[builder->preorder[i]].place] = builder->nodes[builder->preorder[i]].block;
    for (uint32_t i = 0; i < builder->successors.count; i++)
        flow->successors[i] = builder->nodes[flow->successors[i]].place;
    measure_depths(flow, builder->preorder, builder->postorder);
    return true;
}

ptxl_status ir_flow_build(const struct ir_module *module, const struct ir_function *function, struct region *region,
                          struct ir_flow *flow, struct diagnostic *diagnostic)
{
    struct builder builder = {.module = module, .function = function, .arena = {.region = region}};
    *flow = (struct ir_flow){.region = region};
    bool built = build(&builder, flow);
    if (!built)
        region_free(region, builder.successors.items);
    arena_release(&builder.arena);
    return built ? PTXL_OK : fail_memory(diagnostic);
}

void ir_flow_release(struct ir_flow *flow)
{
    region_free(flow->region, flow->blocks);
    region_free(flow->region, flow->successors);
    *flow = (struct ir_flow){0};
}
