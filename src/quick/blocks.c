/* Control flow: the IR's blocks, split where a guard has to become a branch, with their loops and dominators. */
#include "ir/flow.h"
#include "quick/code.h"

struct splitter {
    struct code *code;
    struct ir_flow flow;
    uint32_t *starts; /* The first block made from each of the flow's. */
    bool failed;
};

static const struct ir_opcode *opcode_at(const struct code *code, uint32_t index)
{
    return &code->unit->module->opcodes.items[code->function->instructions.items[index].opcode];
}

static bool is_guarded(const struct code *code, uint32_t index)
{
    return code->function->instructions.items[index].guard != IR_NO_INDEX;
}

static bool needs_branch(const struct code *code, uint32_t index)
{
    const struct ir_opcode *opcode = opcode_at(code, index);
    switch (opcode->op) {
    case IR_OP_LD:
    case IR_OP_ST: return ir_has(opcode, IR_MOD_ACQUIRE) || ir_has(opcode, IR_MOD_RELEASE);
    case IR_OP_LDU:
    case IR_OP_MOV:
    case IR_OP_CVTA:
    case IR_OP_ISSPACEP:
    case IR_OP_BRA: return false;
    default: return !(opcode->properties & IR_VALUE);
    }
}

/* Threads may come back from these calls apart. A branch around one that is never taken makes a join after it. */
static bool parts_threads(const struct code *code, uint32_t index)
{
    const struct ir_instruction *instruction = &code->function->instructions.items[index];
    return opcode_at(code, index)->op == IR_OP_CALL &&
           (code->compiler->request->layout->recursive ||
            ir_operands(code->function, instruction)[IR_CALL_CALLEE].kind == IR_OPERAND_REGISTER);
}

/* Gives the next instruction from `index` on whose guard becomes a branch, or `end`. */
static uint32_t next_split(struct code *code, uint32_t index, uint32_t end)
{
    bool has_such_calls = code->compiler->request->layout->recursive || code->function->calls_indirectly;
    for (; index < end; index++) {
        code->has_guards |= is_guarded(code, index);
        if (is_guarded(code, index) ? needs_branch(code, index) : has_such_calls && parts_threads(code, index))
            break;
    }
    return index;
}

static struct block *add_block(struct splitter *splitter, uint32_t first, uint32_t end)
{
    struct code *code = splitter->code;
    code->blocks.items[code->blocks.count] =
        (struct block){.source_first = first, .source_end = end, .first_successor = code->successors.count};
    return &code->blocks.items[code->blocks.count++];
}

static void add_edge(struct splitter *splitter, struct block *from, uint32_t to)
{
    splitter->failed |= !ARRAY_PUSH(&splitter->code->successors, to);
    from->successor_count++;
}

static void add_flow_edges(struct splitter *splitter, struct block *from, uint32_t first, uint32_t count)
{
    for (uint32_t i = first; i < first + count; i++)
        add_edge(splitter, from, splitter->starts[splitter->flow.successors[i]]);
}

static bool returns(const struct code *code, enum ir_op op)
{
    return op == IR_OP_RET || (op == IR_OP_EXIT && code->function->is_kernel);
}

static void end_block(struct splitter *splitter, struct block *block, uint32_t first_edge, uint32_t edge_count)
{
    const struct code *code = splitter->code;
    enum ir_op op = block->source_end > block->source_first ? opcode_at(code, block->source_end - 1)->op : IR_OP_MOV;
    if (returns(code, op)) {
        add_edge(splitter, block, splitter->starts[splitter->flow.count]);
        block->source_end--;
        return;
    }
    add_flow_edges(splitter, block, first_edge, edge_count);
    if (op == IR_OP_BRX) {
        block->ending = ENDS_IN_SWITCH;
    } else if (op == IR_OP_BRA) {
        block->ending = edge_count == 2 ? ENDS_IN_BRANCH : ENDS_BY_ITSELF;
        block->condition = --block->source_end;
    }
}

static void split_block(struct splitter *splitter, const struct ir_block *whole, bool has_splits)
{
    struct code *code = splitter->code;
    uint32_t first = whole->first, first_edge = whole->first_successor, edge_count = whole->successor_count;
    for (uint32_t at; has_splits && (at = next_split(code, first, whole->end)) < whole->end; first = at + 1) {
        struct block *before = add_block(splitter, first, at);
        before->ending = ENDS_IN_BRANCH;
        before->condition = at;
        add_edge(splitter, before, code->blocks.count);
        add_edge(splitter, before, code->blocks.count + 1);

        struct block *guarded = add_block(splitter, at, at + 1);
        enum ir_op op = opcode_at(code, at)->op;
        guarded->is_under_guard = true;
        if (op == IR_OP_BRX) {
            end_block(splitter, guarded, first_edge, edge_count - 1);
            first_edge += edge_count - 1;
            edge_count = 1;
        } else if (op == IR_OP_RET || op == IR_OP_EXIT) {
            end_block(splitter, guarded, 0, 0);
        } else {
            add_edge(splitter, guarded, code->blocks.count);
        }
    }
    end_block(splitter, add_block(splitter, first, whole->end), first_edge, edge_count);
}

static bool split_blocks(struct splitter *splitter)
{
    struct code *code = splitter->code;
    const struct ir_flow *flow = &splitter->flow;
    uint32_t count = 1;
    for (uint32_t i = 0; i < flow->count; i++) {
        splitter->starts[i] = count++;
        for (uint32_t at = flow->blocks[i].first;
             (at = next_split(code, at, flow->blocks[i].end)) < flow->blocks[i].end; at++)
            count += 2;
    }
    splitter->starts[flow->count] = count;
    if (!QUICK_RESERVE(code->compiler, &code->blocks, (size_t)count + 1))
        return false;
    add_edge(splitter, add_block(splitter, 0, 0), 1);
    for (uint32_t i = 0; i < flow->count; i++)
        split_block(splitter, &flow->blocks[i], splitter->starts[i + 1] > splitter->starts[i] + 1);
    add_block(splitter, 0, 0)->only_exits = code->function->is_kernel;
    return !splitter->failed;
}

/* An edge to a block that only returns goes straight to the epilogue. */
static void shorten_returns(struct code *code)
{
    uint32_t epilogue = code->blocks.count - 1;
    for (uint32_t i = 0; i < code->successors.count; i++) {
        const struct block *to = &code->blocks.items[code->successors.items[i]];
        if (to->source_first == to->source_end && to->successor_count == 1 && to->ending == ENDS_BY_ITSELF &&
            block_successors(code, to)[0] == epilogue)
            code->successors.items[i] = epilogue;
    }
}

/* ---- Loops ---- */

void quick_count_edges(struct code *code)
{
    struct block *blocks = code->blocks.items;
    for (uint32_t i = 0; i < code->blocks.count; i++)
        blocks[i].forward_count = 0;
    for (uint32_t i = 0; i < code->blocks.count; i++) {
        if (!is_reachable(code, i))
            blocks[i].successor_count = 0;
        for (uint32_t edge = 0; edge < blocks[i].successor_count; edge++) {
            uint32_t to = block_successors(code, &blocks[i])[edge];
            if (to <= i)
                blocks[to].loop_last = MAX(blocks[to].loop_last, i);
            else if (!blocks[to].forward_count++)
                blocks[to].first_predecessor = i;
            code->has_loops |= to <= i;
        }
    }
}

/* Gives the innermost loop that is still open at the block. One that overlaps a loop inside it grows to hold that. */
static uint32_t close_loops(struct block *blocks, uint32_t loop, uint32_t block)
{
    for (; loop && blocks[loop].loop_last < block; loop = blocks[loop].outer_loop) {
        struct block *outer = &blocks[blocks[loop].outer_loop];
        outer->loop_last = outer == blocks ? 0 : MAX(outer->loop_last, blocks[loop].loop_last);
    }
    return loop;
}

/* A loop is the stretch from its header to its last backward edge. */
static void nest_loops(struct code *code)
{
    struct block *blocks = code->blocks.items;
    uint32_t loop = 0;
    for (uint32_t i = 1; i < code->blocks.count; i++) {
        loop = close_loops(blocks, loop, i);
        if (blocks[i].loop_last) {
            const struct block *outer = &blocks[loop], *far = &blocks[outer->far_loop];
            bool joins_leaps = outer->depth - far->depth == far->depth - blocks[far->far_loop].depth;
            blocks[i].outer_loop = loop;
            blocks[i].far_loop = joins_leaps ? far->far_loop : loop;
            blocks[i].depth = outer->depth + 1;
            loop = i;
        }
        blocks[i].loop = loop;
    }
    close_loops(blocks, loop, code->blocks.count);
}

/* ---- Dominators ---- */

uint32_t *quick_find_entries(const struct code *code, bool above_loops)
{
    const struct block *blocks = code->blocks.items;
    uint32_t *entries = QUICK_NEW(code->compiler, uint32_t, code->blocks.count);
    for (uint32_t i = 1; entries && i < code->blocks.count; i++) {
        uint32_t limit = blocks[i].forward_count ? blocks[i].first_predecessor : i - 1, entry = i - 1;
        for (uint32_t loop = blocks[i - 1].loop; above_loops && loop && blocks[loop].loop_last < i;
             loop = blocks[loop].outer_loop)
            limit = MIN(limit, loop - 1);
        /* Each step passes over a stretch that no later search enters, so they add up to the number of blocks. */
        while (entry > limit)
            entry = entries[entry];
        entries[i] = entry;
    }
    return entries;
}

/* The chain of entries from a block holds only blocks that dominate it, provided that every backward edge leads to one
 * in its chain. Otherwise the flow is irreducible, and no block is taken to dominate another. */
static bool find_dominators(struct code *code)
{
    struct block *blocks = code->blocks.items;
    uint32_t count = code->blocks.count, *entries = quick_find_entries(code, false);
    if (!entries)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        blocks[i].dominates_until = count;
        for (uint32_t passed = i - 1; i && passed > entries[i]; passed = entries[passed])
            blocks[passed].dominates_until = i;
    }
    bool is_reducible = true;
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t edge = 0; edge < blocks[i].successor_count; edge++)
            is_reducible &= i < blocks[block_successors(code, &blocks[i])[edge]].dominates_until;
    for (uint32_t i = 1; !is_reducible && i < count; i++)
        blocks[i].dominates_until = i + 1;
    return true;
}

void quick_find_blocks(struct code *code)
{
    struct compiler *compiler = code->compiler;
    struct splitter splitter = {.code = code};
    compiler->status =
        ir_flow_build(code->unit->module, code->function, &compiler->region, &splitter.flow, compiler->diagnostic);
    if (compiler->status)
        return;
    splitter.starts = QUICK_NEW(compiler, uint32_t, (size_t)splitter.flow.count + 1);
    if (quick_had_memory(compiler, splitter.starts && split_blocks(&splitter))) {
        shorten_returns(code);
        quick_count_edges(code);
        nest_loops(code);
        quick_had_memory(compiler, find_dominators(code));
    }
    ir_flow_release(&splitter.flow);
}
