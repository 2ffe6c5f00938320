/* Instruction selection: one walk over the blocks, and the instructions that have no recipe. */
#include "quick/selector.h"

#include <stdlib.h>

static void select_inline_sass(struct selector *selector)
{
    struct compiler *compiler = selector->compiler;
    struct ir_operand list = selector->operands[IR_SASS_REGISTERS];
    struct operand_size sizes[MAX_INLINE_REGISTERS];
    if (list.count > MAX_INLINE_REGISTERS) {
        quick_decline(compiler, "a sass block with more than %d registers", MAX_INLINE_REGISTERS);
        return;
    }
    for (unsigned i = 0; i < list.count; i++) {
        uint32_t index = ir_element(selector->function, list, i).index;
        sizes[i] = (struct operand_size){(uint8_t)register_words(selector, index), 1};
        selector->groups[i * INLINE_WORDS] = quick_variable_of(selector, index);
        quick_read_register(selector, index, &selector->words[i * INLINE_WORDS], sizes[i].words);
    }
    uint32_t line = compiler->line;
    struct recipe_source source = {selector->module->names.items[selector->operands[IR_SASS_TEXT].index], sizes,
                                   list.count, RECIPE_POLLS, .is_inline = true};
    compiler->reads_inline_sass = true;
    const struct recipe *recipe = quick_parse_recipe(compiler, &source);
    compiler->reads_inline_sass = false;
    if (!recipe)
        return;
    compiler->line = line;
    selector->in_place = selector->replaced = UINT64_MAX;
    quick_follow(selector, recipe);
    selector->in_place = 0;
}

static void select_switch(struct selector *selector)
{
    const struct block *block = &selector->code->blocks.items[selector->block];
    uint32_t table = quick_extend_table(selector->compiler, block->successor_count);
    term words[2] = {0};
    quick_read(selector, selector->operands[0], words, 1);
    words[0] = quick_compute(selector, BUILTIN_TABLE_INDEX, table * 4, words[0], 0);
    words[0] = quick_compute(selector, BUILTIN_TABLE_LOAD, 0, words[0], 0);
    EMIT(selector, BUILTIN_SWITCH_END, table, quick_gather(selector, words, 2));
}

bool quick_select_directly(struct selector *selector)
{
    switch (selector->opcode->op) {
    case IR_OP_LD:
    case IR_OP_ST: return quick_select_direct_access(selector);
    case IR_OP_BRX: select_switch(selector); return true;
    case IR_OP_CALL: quick_select_call(selector); return true;
    case IR_OP_EXIT: EMIT(selector, BUILTIN_EXIT, 0, 0); return true;
    case IR_OP_ALLOCA:
    case IR_OP_STACKSAVE:
    case IR_OP_STACKRESTORE: quick_select_stack(selector); return true;
    case IR_OP_SASS: select_inline_sass(selector); return true;
    default: return false;
    }
}

static void select_block(struct selector *selector, uint32_t index)
{
    struct code *code = selector->code;
    struct block *block = &code->blocks.items[selector->block = index];
    const struct ir_instruction *instructions = selector->function->instructions.items;
    block->first = selector->block_start = code->instructions.count;
    selector->guard = TERM_NOTHING;
    if (index == 0)
        quick_select_entry(selector);
    else if (index + 1 == code->blocks.count && !selector->function->is_kernel)
        quick_select_return(selector);
    if (block->source_first < block->source_end)
        quick_select_instructions(selector, block);
    if (block->ending == ENDS_IN_BRANCH)
        EMIT(selector, BUILTIN_BRANCH_END, 0, quick_read_guard(selector, &instructions[block->condition]));
    block->end = code->instructions.count;
    if (QUICK_RESERVE(selector->compiler, &code->instructions, 1))
        code->instructions.items[code->instructions.count++] =
            (struct instruction){quick_builtin(selector->compiler, BUILTIN_NOTHING), 0, 0};
}

static bool has_alloca(const struct code *code)
{
    const struct ir_opcode *opcodes = code->unit->module->opcodes.items;
    for (uint32_t i = 0; code->unit->may_allocate && i < code->function->instructions.count; i++) {
        enum ir_op op = opcodes[code->function->instructions.items[i].opcode].op;
        if (op == IR_OP_ALLOCA || op == IR_OP_STACKSAVE || op == IR_OP_STACKRESTORE)
            return true;
    }
    return false;
}

/* Room that is never touched costs nothing, and growing would. */
static bool reserve(struct code *code)
{
    size_t expected = (size_t)code->function->instructions.count * 2 + 16;
    if (!QUICK_RESERVE(code->compiler, &code->instructions, expected) || !quick_grow_values(code, expected) ||
        !QUICK_RESERVE(code->compiler, &code->operands, expected * 5 + 2 * (size_t)MAX_OPERANDS))
        return false;
    while (code->values.count < FIRST_VALUE)
        code->values.items[code->values.count++] = (struct value){.idle_words = 1, .width = 1};
    return true;
}

bool quick_open_unit(struct compiler *compiler, const struct ir_module *module, struct unit *unit)
{
    *unit = (struct unit){.module = module,
                          .selections = QUICK_NEW(compiler, struct selection, module->opcodes.count),
                          .homes = QUICK_NEW(compiler, struct home, module->variables.count),
                          .callees = QUICK_NEW(compiler, struct callee, module->functions.count)};
    for (uint32_t i = 0; unit->selections && i < module->opcodes.count; i++)
        quick_learn_opcode(&unit->selections[i], &module->opcodes.items[i]);
    return unit->selections && unit->homes && unit->callees;
}

void quick_select(struct code *code)
{
    struct compiler *compiler = code->compiler;
    size_t registers = (size_t)code->function->register_types.count + 1;
    struct selector *selector = calloc(1, sizeof *selector);
    if (!quick_had_memory(compiler, selector))
        return;
    selector->code = code;
    selector->compiler = compiler;
    selector->module = code->unit->module;
    selector->function = code->function;
    selector->bindings = region_allocate_zeroed(&compiler->region, registers * sizeof *selector->bindings);
    selector->classes = QUICK_NEW(compiler, uint8_t, registers);
    selector->with_lines = compiler->request->with_lines;
    selector->line = code->unit->is_routine ? &selector->routine_line : &compiler->line;
    code->allocates = has_alloca(code);
    if (quick_had_memory(compiler, selector->bindings) && reserve(code) && !compiler->status)
        quick_classify_registers(selector);
    for (uint32_t i = 0; i < code->blocks.count && !compiler->status; i++)
        select_block(selector, i);
    region_free(&compiler->region, selector->bindings);
    free(selector);
}
