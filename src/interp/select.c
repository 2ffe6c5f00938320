/* Walks a function's blocks in the order that they will run, turning guards and branches into steps. */
#include "base/numbers.h"
#include "interp/canonical.h"
#include "interp/select_operands.h"

#include <stdlib.h>
#include <string.h>

/* A branch and the join after it cost about two dispatches, so this many guarded instructions cost no more. */
enum { MAX_PREDICATED = 2 };

static int compare_step_name(const void *name, const void *step)
{
    return strcmp(name, step_names + step_infos[*(const uint16_t *)step].name);
}

/* The step of the opcode's canonical variant; STEP_COUNT if it has none. */
static unsigned step_for_opcode(const struct ir_opcode *opcode)
{
    struct ir_opcode canonical;
    bool has_step = (opcode->properties & IR_VALUE) || opcode->op == IR_OP_ATOM || opcode->op == IR_OP_RED;
    if (!has_step || (opcode->properties & IR_NATIVE_ONLY) || !canonical_opcode(opcode, &canonical))
        return STEP_COUNT;
    const uint16_t *found = bsearch(canonical.spelling, steps_by_name, STEP_COUNT, sizeof *found, compare_step_name);
    return found ? *found : STEP_COUNT;
}

/* ---- Blocks and labels. The first labels are the flow graph's blocks. ---- */

static uint32_t current_block(const struct selector *selector)
{
    return selector->routine->blocks.count - 1;
}

static void add_jump(struct selector *selector, uint32_t label)
{
    require_memory(selector, REGION_PUSH(selector->routine->region, &selector->routine->jumps,
                                         (struct jump){current_block(selector), label}));
}

static uint32_t new_label(struct selector *selector)
{
    require_memory(selector, REGION_PUSH(selector->routine->region, &selector->routine->label_blocks, 0));
    return selector->routine->label_blocks.count - 1;
}

static void begin_block(struct selector *selector, uint32_t label)
{
    struct routine *routine = selector->routine;
    if (selector->falls_through)
        add_jump(selector, label);
    selector->falls_through = true;
    selector->block_start = routine->operations.count;
    routine->label_blocks.items[label] = routine->blocks.count;
    require_memory(selector, REGION_PUSH(routine->region, &routine->blocks,
                                         (struct block){.first_operation = routine->operations.count,
                                                        .first_operand = routine->operands.count,
                                                        .depth = selector->depth}));
}

static void emit_branch(struct selector *selector, value condition, bool negated, uint32_t label)
{
    EMIT(selector, STEP_BRANCH, condition, literal(2 * label + negated));
    add_jump(selector, label);
}

static value guard_of(const struct selector *selector, const struct ir_instruction *instruction)
{
    return selector->first_words[instruction->guard];
}

/* ---- Instructions ---- */

static void select_other(struct selector *selector)
{
    switch (selector->opcode->op) {
    case IR_OP_CVTA: select_cvta(selector); break;
    case IR_OP_ISSPACEP: select_isspacep(selector); break;
    case IR_OP_CREATEPOLICY: /* Opaque, and only ever a hint. */
        write_operand(selector, selector->operands[0], (struct pair){literal(0), literal(0)});
        break;
    case IR_OP_ACTIVEMASK: EMIT(selector, STEP_ACTIVE_MASK, result_word(selector, selector->operands[0], 0)); break;
    case IR_OP_CALL: select_call(selector); break;
    case IR_OP_RET:
        select_return(selector);
        selector->falls_through = false;
        break;
    case IR_OP_EXIT:
    case IR_OP_TRAP:
        EMIT(selector, selector->opcode->op == IR_OP_EXIT ? STEP_EXIT : STEP_TRAP,
             literal(selector->instruction->line));
        selector->falls_through = false;
        break;
    case IR_OP_NANOSLEEP: EMIT(selector, STEP_SLEEP, read_operand(selector, selector->operands[0]).low); break;
    case IR_OP_PMEVENT: break;
    case IR_OP_BRKPT: EMIT(selector, STEP_TRAP, literal(selector->instruction->line)); break;
    default: decline(selector, "%s", selector->opcode->spelling);
    }
}

static select_family *choose_family(const struct ir_opcode *opcode, unsigned step)
{
    if (opcode->properties & IR_VALUE)
        return choose_value_family(opcode, step);
    if (opcode->properties & IR_MEMORY)
        return select_memory;
    if (opcode->properties & IR_COLLECTIVE)
        return select_collective;
    return opcode->op == IR_OP_MOV ? select_move : select_other;
}

static bool choose_method(struct selector *selector, struct method *method)
{
    const struct ir_opcode *opcode = method->opcode;
    if (opcode->properties & (IR_NATIVE_ONLY | IR_NOT_INTERPRETED)) {
        decline(selector, "%s", opcode->spelling);
    } else if (opcode->properties & IR_QUICK_ONLY) {
        decline(selector, "inline SASS");
    } else if (opcode->minimum_sm > selector->selection->sm) {
        decline(selector, "%s on this GPU", opcode->spelling);
    } else {
        method->step = (uint16_t)step_for_opcode(opcode);
        method->select = choose_family(opcode, method->step);
        if (!selector->selection->is_plain)
            method->select = specialise(opcode, method->step, method->select);
    }
    return method->select;
}

void prepare_methods(const struct ir_module *module, struct method *methods)
{
    for (uint32_t i = 0; i < module->opcodes.count; i++) {
        const struct ir_opcode *opcode = methods[i].opcode = &module->opcodes.items[i];
        uint8_t count = 0;
        while (count < opcode->rule_count && opcode->rules[count].role == IR_ROLE_DESTINATION)
            count++;
        methods[i].destinations = opcode->op == IR_OP_CALL ? IR_CALL_RESULTS + 1 : count;
    }
}

static inline bool begin_instruction(struct selector *selector, const struct ir_instruction *instruction)
{
    struct method *method = &selector->selection->methods[instruction->opcode];
    selector->instruction = instruction;
    selector->operands = ir_operands(selector->function, instruction);
    if (selector->status || (!method->select && !choose_method(selector, method)))
        return false;
    selector->opcode = method->opcode;
    selector->step = method->step;
    selector->select = method->select;
    return true;
}

static inline void select_unguarded(struct selector *selector)
{
    selector->select(selector);
    if (!selector->staging)
        return;
    for (unsigned i = 0; i < selector->staged_count; i++)
        emit_copy(selector, selector->staged[i].to, selector->staged[i].from);
    selector->staging = false;
    selector->staged_count = 0;
}

/* Whether every thread may as well run it, and then keep or drop its results. */
static bool is_harmless(const struct ir_opcode *opcode)
{
    return opcode->op == IR_OP_MOV || (opcode->properties & (IR_VALUE | IR_WRITES_CARRY)) == IR_VALUE;
}

static void select_predicated(struct selector *selector, value guard, bool negated)
{
    selector->staging = true;
    selector->select(selector);
    for (unsigned i = 0; i < selector->staged_count; i++) {
        value to = selector->staged[i].to, from = selector->staged[i].from;
        EMIT(selector, STEP_SELP_B32, to, negated ? to : from, negated ? from : to, guard);
    }
    selector->staging = false;
    selector->staged_count = 0;
}

/* A copy, in case the instructions under the guard write it. */
static value copy_guard(struct selector *selector, const struct ir_instruction *instruction)
{
    value guard = temporary(selector);
    emit_copy(selector, guard, guard_of(selector, instruction));
    return guard;
}

/* Threads whose guard fails branch to the label returned, which the caller binds. */
static uint32_t begin_skip(struct selector *selector)
{
    uint32_t skip = new_label(selector), body = new_label(selector);
    emit_branch(selector, guard_of(selector, selector->instruction), !selector->instruction->guard_negated, skip);
    begin_block(selector, body);
    return skip;
}

static void select_guarded(struct selector *selector)
{
    const struct ir_instruction *instruction = selector->instruction;
    if (is_harmless(selector->opcode)) {
        select_predicated(selector, copy_guard(selector, instruction), instruction->guard_negated);
    } else {
        uint32_t skip = begin_skip(selector);
        select_unguarded(selector);
        begin_block(selector, skip);
    }
}

static void select_instructions(struct selector *selector, const struct ir_instruction *first,
                                const struct ir_instruction *end)
{
    for (const struct ir_instruction *at = first; at < end && begin_instruction(selector, at); at++) {
        if (at->guard == IR_NO_INDEX)
            select_unguarded(selector);
        else
            select_guarded(selector);
    }
}

/* ---- The ends of blocks ---- */

static const uint32_t *successors_of(const struct selector *selector, uint32_t block)
{
    return selector->flow.successors + selector->flow.blocks[block].first_successor;
}

static enum ir_op last_op(const struct selector *selector, const struct ir_block *block)
{
    return selector->module->opcodes.items[selector->function->instructions.items[block->end - 1].opcode].op;
}

/* Before going back to a loop's start: if the loop may be waiting for another thread, lets parked threads run. */
static void yield_if_polling(struct selector *selector, uint32_t block)
{
    const struct routine *routine = selector->routine;
    for (uint32_t i = 0; i < selector->flow.blocks[block].successor_count && !selector->status; i++) {
        uint32_t target = successors_of(selector, block)[i];
        if (target <= block &&
            selector->last_poll > routine->blocks.items[routine->label_blocks.items[target]].first_operation) {
            emit(selector, STEP_YIELD, NULL);
            return;
        }
    }
}

static void continue_at(struct selector *selector, uint32_t block, uint32_t target)
{
    if (target == block + 1)
        return;
    EMIT(selector, STEP_JUMP, literal(2 * target));
    add_jump(selector, target);
    selector->falls_through = false;
}

static void select_jump_table(struct selector *selector, uint32_t block)
{
    struct routine *routine = selector->routine;
    bool is_guarded = selector->instruction->guard != IR_NO_INDEX;
    uint32_t count = selector->flow.blocks[block].successor_count - is_guarded;
    uint32_t skip = is_guarded ? begin_skip(selector) : 0;
    EMIT(selector, STEP_JUMP_TABLE, read_operand(selector, selector->operands[0]).low,
         literal(routine->table_offset + sizeof(uint32_t) * routine->table_labels.count), literal(count - 1));
    for (uint32_t i = 0; i < count; i++) {
        require_memory(selector,
                       REGION_PUSH(routine->region, &routine->table_labels, successors_of(selector, block)[i]));
        add_jump(selector, successors_of(selector, block)[i]);
    }
    selector->falls_through = false;
    if (is_guarded) {
        begin_block(selector, skip);
        continue_at(selector, block, successors_of(selector, block)[count]);
    }
}

/* Whether the next block is a short one that only this branch reaches, on the way to the branch's other target. */
static bool can_predicate(const struct selector *selector, uint32_t block, uint32_t other)
{
    const struct ir_block *next = &selector->flow.blocks[block + 1];
    uint32_t end = next->end - (last_op(selector, next) == IR_OP_BRA);
    if (other != block + 2 || next->predecessor_count != 1 || next->successor_count != 1 ||
        *successors_of(selector, block + 1) != other || end - next->first > MAX_PREDICATED)
        return false;
    for (uint32_t i = next->first; i < end; i++) {
        const struct ir_instruction *instruction = &selector->function->instructions.items[i];
        if (instruction->guard != IR_NO_INDEX || !is_harmless(&selector->module->opcodes.items[instruction->opcode]))
            return false;
    }
    return true;
}

static void predicate_next_block(struct selector *selector, uint32_t block, bool negated)
{
    const struct ir_block *next = &selector->flow.blocks[block + 1];
    value guard = copy_guard(selector, selector->instruction);
    for (uint32_t i = next->first; i < next->end - (last_op(selector, next) == IR_OP_BRA); i++)
        if (begin_instruction(selector, &selector->function->instructions.items[i]))
            select_predicated(selector, guard, negated);
    selector->flow.blocks[block + 2].predecessor_count--;
}

/* True if it took in the next block too. */
static bool select_conditional(struct selector *selector, uint32_t block)
{
    uint32_t taken = successors_of(selector, block)[0], other = successors_of(selector, block)[1];
    bool negated = selector->instruction->guard_negated;
    if (taken == block + 1) {
        taken = other;
        other = block + 1;
        negated = !negated;
    }
    if (other == block + 1 && can_predicate(selector, block, taken)) {
        predicate_next_block(selector, block, !negated);
        return true;
    }
    emit_branch(selector, guard_of(selector, selector->instruction), negated, taken);
    begin_block(selector, new_label(selector));
    continue_at(selector, block, other);
    return false;
}

/* Returns the next block to select. */
static uint32_t select_block(struct selector *selector, uint32_t index)
{
    const struct ir_block *block = &selector->flow.blocks[index];
    enum ir_op last = last_op(selector, block);
    bool branches = last == IR_OP_BRA || last == IR_OP_BRX;
    bool continues = selector->falls_through && block->predecessor_count == 1 && block->depth == selector->depth;
    selector->depth = block->depth;
    if (!continues || !index)
        begin_block(selector, index);
    const struct ir_instruction *instructions = selector->function->instructions.items;
    select_instructions(selector, instructions + block->first, instructions + block->end - branches);
    if (selector->status || (branches && !begin_instruction(selector, instructions + block->end - 1)))
        return index + 1;
    yield_if_polling(selector, index);
    if (last == IR_OP_BRX)
        select_jump_table(selector, index);
    else if (block->successor_count == 2)
        return index + 1 + select_conditional(selector, index);
    else if (block->successor_count == 1)
        continue_at(selector, index, *successors_of(selector, index));
    return index + 1;
}

/* ---- Functions ---- */

static inline void count_write(const struct ir_function *function, struct ir_operand operand, uint8_t *writes)
{
    if (operand.kind == IR_OPERAND_REGISTER)
        writes[operand.index] = writes[operand.index] << 1 | 1;
    else if (operand.kind == IR_OPERAND_LIST)
        for (const struct ir_operand *item = function->items.items + operand.index; operand.count--; item++)
            if (item->kind == IR_OPERAND_REGISTER)
                writes[item->index] = writes[item->index] << 1 | 1;
}

/* Each write shifts a one into its register's byte, so the byte is 1 for a register that is written once. */
static void count_writes(const struct selector *selector, uint8_t *restrict writes)
{
    const struct ir_function *function = selector->function;
    const struct method *methods = selector->selection->methods;
    for (uint32_t i = 0; i < function->parameters.count; i++)
        count_write(function, function->parameters.items[i], writes);
    const struct ir_instruction *at = function->instructions.items, *end = at + function->instructions.count;
    for (; at < end; at++)
        for (unsigned k = methods[at->opcode].destinations; k-- > 0;)
            count_write(function, ir_operands(function, at)[k], writes);
}

static bool find_single_writes(struct selector *selector)
{
    uint32_t registers = selector->function->register_types.count;
    uint8_t *writes = region_allocate_zeroed(selector->routine->region, registers + (size_t)1);
    if (!writes)
        return false;
    count_writes(selector, writes);
    struct word *words = selector->routine->words;
    const uint32_t *first_words = selector->first_words;
    for (uint32_t i = 0; i < registers; i++)
        if (writes[i] == 1)
            for (uint32_t word = first_words[i], end = first_words[i + 1]; word < end; word++)
                words[word].flags = WORD_WRITTEN_ONCE;
    region_free(selector->routine->region, writes);
    return true;
}

/* Registers come in long runs of one type. Returns how many words there then are. */
static uint32_t number_words(const struct ir_function *function, uint32_t *restrict first_words)
{
    uint32_t words = FIRST_REGISTER_WORD;
    for (uint32_t i = 0; i < function->register_groups.count; i++) {
        struct ir_register_group group = function->register_groups.items[i];
        uint32_t each = group.count ? (ir_types[function->register_types.items[group.first]].bits + 31U) / 32 : 0;
        for (uint32_t *next = first_words + group.first, *end = next + group.count; next < end; words += each)
            *next++ = words;
    }
    return first_words[function->register_types.count] = words;
}

static bool prepare_words(struct selector *selector)
{
    const struct ir_function *function = selector->function;
    struct routine *routine = selector->routine;
    selector->first_words =
        region_allocate(routine->region, (function->register_types.count + (size_t)1) * sizeof *selector->first_words);
    if (!selector->first_words)
        return false;
    uint32_t words = number_words(function, selector->first_words);
    routine->word_count = words + place_variables(selector, words);
    routine->words = region_allocate_zeroed(routine->region, routine->word_count * sizeof *routine->words);
    if (!routine->words)
        return false;
    return selector->flow.count == 1 || find_single_writes(selector);
}

/* Untouched memory is free, so ample room at the start beats growing. */
static bool prepare_arrays(struct selector *selector)
{
    struct routine *routine = selector->routine;
    size_t instructions = selector->function->instructions.count;
    if (!REGION_RESERVE(routine->region, &routine->operations, 2 * instructions) ||
        !REGION_RESERVE(routine->region, &routine->operands, 6 * instructions) ||
        !REGION_RESERVE(routine->region, &routine->blocks, selector->flow.count + (size_t)2) ||
        !REGION_RESERVE(routine->region, &routine->label_blocks, selector->flow.count))
        return false;
    routine->label_blocks.count = selector->flow.count;
    memset(routine->label_blocks.items, 0, selector->flow.count * sizeof *routine->label_blocks.items);
    return true;
}

static void select_blocks(struct selector *selector)
{
    begin_block(selector, new_label(selector));
    select_entry(selector);
    for (uint32_t block = 0; block < selector->flow.count && !selector->status;)
        block = select_block(selector, block);
    selector->falls_through = false;
    selector->depth = 0;
    begin_block(selector, new_label(selector));
}

ptxl_status select_function(struct selection *selection, uint32_t index, struct routine *routine)
{
    const struct ir_module *module = selection->kernel->module;
    const struct ir_function *function = &module->functions.items[index];
    if (function->native_only)
        return fail_at(selection->diagnostic, PTXL_ERROR_DECLINED, function->native_only_line, 0,
                       "the interp engine cannot run %s", function->native_only);
    struct selector selector = {.selection = selection, .module = module, .function = function, .routine = routine};
    routine->table_offset = selection->table_bytes;
    selector.status = ir_flow_build(module, function, routine->region, &selector.flow, selection->diagnostic);
    if (!selector.status)
        require_memory(&selector, prepare_words(&selector) && prepare_arrays(&selector));
    if (!selector.status)
        select_blocks(&selector);
    selection->table_bytes += routine->table_labels.count * (uint32_t)sizeof(uint32_t);
    ir_flow_release(&selector.flow);
    region_free(routine->region, selector.first_words);
    return selector.status;
}
