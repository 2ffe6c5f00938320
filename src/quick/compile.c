/* The pipeline. A kernel's code is a short prologue, then its callees and routines, then the kernel itself. */
#include "ptx/ptx.h"
#include "quick/code.h"
#include "quick/recipes/recipes.h"

#include <stdlib.h>
#include <string.h>

enum {
    BYTES_FOR_A_STATEMENT = 100, /* Roughly what the passes write. */
    STACK_TOP_OFFSET = 0x28,     /* In bank 0. */
    /* Where recursion or alloca leaves the stack's size open, it has this much more, or as many more frames. */
    SPARE_STACK_BYTES = 2048,
    SPARE_FRAMES = 32,
    MOST_SPARE_STACK_BYTES = 16 << 10,
    MOST_ALLOCA_BYTES = 64 << 10, /* They may never run, and every resident thread pays for the room. */
};

static void compile_routine(struct compiler *compiler, struct callee *routine);

static void put(struct compiler *compiler, enum builtin which, uint32_t value, uint32_t first, uint32_t second)
{
    sass_stream_put(compiler->stream, &quick_builtin(compiler, which)->machine, (uint32_t[]){first, second}, value);
}

static void begin_function(struct compiler *compiler, const struct code *code)
{
    bool follows_prologue = !compiler->has_left_prologue;
    compiler->has_left_prologue = true;
    if (follows_prologue && code->function->is_kernel)
        return;
    if (follows_prologue)
        sass_stream_put_label(compiler->stream, &quick_builtin(compiler, BUILTIN_JUMP)->machine, NULL,
                              compiler->kernel_label = sass_stream_label(compiler->stream));
    sass_stream_place(compiler->stream,
                      code->function->is_kernel ? compiler->kernel_label : quick_label_of(compiler, code->self));
}

/* The routines that a function needs come before it. */
static void begin_output(struct code *code)
{
    struct compiler *compiler = code->compiler;
    for (uint64_t left = code->routines; left && !compiler->status; left &= left - 1)
        if (!compiler->routines[__builtin_ctzll(left)].is_compiled)
            compile_routine(compiler, &compiler->routines[__builtin_ctzll(left)]);
    begin_function(compiler, code);
}

static void run_passes(struct code *code)
{
    static const struct {
        void (*run)(struct code *code);
        enum quick_dump dump;
    } passes[] = {
        {quick_find_blocks, 0},
        {quick_select, QUICK_DUMP_SELECT},
        {quick_flatten, 0},
        {quick_find_regions, QUICK_DUMP_FLOW},
        {quick_order, QUICK_DUMP_ORDER},
        {quick_find_lives, QUICK_DUMP_LIVE},
        {begin_output, 0},
        {quick_allocate, 0},
    };
    for (size_t i = 0; i < COUNT_OF(passes) && !code->compiler->status; i++) {
        passes[i].run(code);
        if (code->compiler->request->dumps & passes[i].dump && !code->compiler->status)
            quick_dump(code, passes[i].dump);
        if (code->compiler->request->abandoned && *code->compiler->request->abandoned)
            quick_decline(code->compiler, "a kernel that is no longer wanted");
    }
}

static void compile_function(struct compiler *compiler, struct unit *unit, uint32_t index, struct callee *self)
{
    const struct ir_function *function = &unit->module->functions.items[index];
    struct code code = {.compiler = compiler, .unit = unit, .function = function, .self = self};
    if (!unit->is_routine)
        compiler->line = function->native_only ? function->native_only_line : function->line;
    if (function->native_only)
        quick_decline(compiler, "%s", function->native_only);
    run_passes(&code);
    region_free(&compiler->region, code.blocks.items);
    region_free(&compiler->region, code.instructions.items);
    region_free(&compiler->region, code.operands.items);
    region_free(&compiler->region, code.values.items);
    region_free(&compiler->region, code.next_uses);
    free(code.successors.items);
    free(code.calls.items);
}

static bool has_op(const struct ir_module *module, enum ir_op op)
{
    for (uint32_t i = 0; i < module->opcodes.count; i++)
        if (module->opcodes.items[i].op == op)
            return true;
    return false;
}

static void compile_routine(struct compiler *compiler, struct callee *routine)
{
    struct text text = {0};
    struct ir_module *module = NULL;
    struct unit unit;
    if (!recipe_routine(routine->name, &text))
        quick_decline(compiler, "the routine %s", routine->name);
    else if (quick_had_memory(compiler, !text.failed))
        compiler->status = ptx_parse(text.bytes, text.size, &module, compiler->diagnostic);
    if (module && quick_open_unit(compiler, module, &unit)) {
        unit.is_routine = true;
        compile_function(compiler, &unit, module->functions.count - 1, routine);
    }
    ir_module_free(module);
    text_release(&text);
}

/* ---- The kernel as a cubin's function ---- */

static void add_attribute(struct compiler *compiler, uint8_t id, const uint32_t *values)
{
    struct cubin_attribute attribute = {id, CUBIN_WORDS, 3, values};
    if (values[0])
        quick_had_memory(compiler, ARRAY_PUSH(&compiler->output->attributes, attribute));
}

static void describe_interface(struct compiler *compiler)
{
    const struct quick_request *request = compiler->request;
    const struct ir_function *kernel = &request->module->functions.items[request->kernel];
    struct cubin_function *output = compiler->output;
    for (uint32_t i = 0; i < kernel->parameters.count; i++) {
        const struct ir_variable *variable = &request->module->variables.items[kernel->parameters.items[i].index];
        struct cubin_parameter parameter = {(uint32_t)variable->offset, (uint32_t)variable->size, NULL, NULL};
        quick_had_memory(compiler, ARRAY_PUSH(&output->parameters, parameter));
    }
    output->shared_bytes =
        request->layout->shared_bytes ? CUBIN_RESERVED_SHARED_BYTES + request->layout->shared_bytes : 0;
    output->shared_alignment = STACK_ALIGNMENT;
    add_attribute(compiler, CUBIN_MAX_THREADS, kernel->max_threads);
    add_attribute(compiler, CUBIN_REQUIRED_THREADS, kernel->required_threads);
}

static void describe_resources(struct compiler *compiler, const struct callee *kernel)
{
    struct cubin_function *output = compiler->output;
    mask_add(&compiler->used, 0, ARGUMENT_REGISTER);
    for (unsigned word = 0; word < PREDICATE_BASE / 64; word++)
        if (compiler->used.words[word])
            output->registers =
                64 * word + 64 - (unsigned)__builtin_clzll(compiler->used.words[word]) + HIDDEN_REGISTERS;
    uint32_t bytes = kernel->stack_bytes;
    if (compiler->alloca_bytes || compiler->request->layout->recursive)
        bytes += MIN(MAX(SPARE_FRAMES * compiler->largest_frame, SPARE_STACK_BYTES), MOST_SPARE_STACK_BYTES);
    bytes += (uint32_t)align_up(MIN(compiler->alloca_bytes, MOST_ALLOCA_BYTES), STACK_ALIGNMENT);
    /* The prologue may lower the stack pointer to align it. */
    output->frame_bytes = output->stack_bytes = bytes ? bytes + STACK_ALIGNMENT : 0;
    if (output->stack_bytes > MAX_STACK_BYTES)
        quick_decline(compiler, "a kernel with more than %d KiB of local memory", MAX_STACK_BYTES >> 10);
}

static const void *keep(struct compiler *compiler, const void *bytes, size_t size)
{
    const void *copy = size ? arena_copy(&compiler->cubin->arena, bytes, size) : NULL;
    quick_had_memory(compiler, copy || !size);
    return copy;
}

static void fill_in_labels(struct compiler *compiler)
{
    struct cubin_function *output = compiler->output;
    for (uint32_t i = 0; i < compiler->table_labels.count; i++)
        compiler->table.items[compiler->table_labels.items[i].word] =
            sass_stream_offset(compiler->stream, compiler->table_labels.items[i].label);
    output->table.size = compiler->table.count * sizeof *compiler->table.items;
    output->table.bytes = keep(compiler, compiler->table.items, output->table.size);
    for (struct cubin_mark *mark = output->marks.items; mark && mark < output->marks.items + output->marks.count;
         mark++) {
        for (uint32_t i = 0; i < mark->count; i++)
            ((uint32_t *)mark->values)[i] = sass_stream_offset(compiler->stream, mark->values[i]);
        mark->values = keep(compiler, mark->values, mark->count * sizeof *mark->values);
    }
}

static void finish_code(struct compiler *compiler)
{
    struct sass_word *words;
    uint32_t count;
    quick_put_way_back(compiler);
    if (compiler->trap_label) {
        sass_stream_place(compiler->stream, compiler->trap_label);
        put(compiler, BUILTIN_TRAP, 0, 0, 0);
    }
    if (!quick_had_memory(compiler, sass_stream_finish(compiler->stream, &words, &count)))
        return;
    if (count > INT32_MAX / SASS_WORD_SIZE)
        quick_decline(compiler, "a kernel with more than 2 GiB of machine code");
    for (uint32_t i = 0; i < compiler->given.count && !compiler->status; i++)
        quick_keep_given_codes(compiler, &compiler->given.items[i], words);
    fill_in_labels(compiler);
    compiler->statistics.instructions = count;
    compiler->output->code.size = (uint64_t)count * SASS_WORD_SIZE;
    if (quick_had_memory(compiler, ARRAY_PUSH(&compiler->cubin->blocks, sass_stream_take_words(compiler->stream))))
        compiler->output->code.bytes = (const uint8_t *)words;
    if (compiler->request->dumps & QUICK_DUMP_ALLOCATE && !compiler->status)
        quick_dump_words(compiler, words, count);
}

static void compile_kernel(struct compiler *compiler, struct unit *unit)
{
    const struct ir_layout *layout = compiler->request->layout;
    put(compiler, BUILTIN_SET_FROM_BANK, STACK_TOP_OFFSET, STACK_REGISTER, 0);
    put(compiler, BUILTIN_DESCRIPTOR, 0, 0, 0);
    put(compiler, BUILTIN_AND, -STACK_ALIGNMENT, STACK_REGISTER, STACK_REGISTER);
    compiler->first_own_barrier = FUNCTION_BARRIERS;
    for (uint32_t i = 0; i < layout->functions.count; i++)
        if (!unit->module->functions.items[layout->functions.items[i]].is_defined)
            compiler->first_barrier = DRIVER_BARRIERS;
    unit->may_allocate = has_op(unit->module, IR_OP_ALLOCA) || has_op(unit->module, IR_OP_STACKSAVE) ||
                         has_op(unit->module, IR_OP_STACKRESTORE);
    for (uint32_t i = 0; i < layout->functions.count && !compiler->status; i++) {
        uint32_t index = layout->functions.items[i];
        if (unit->module->functions.items[index].is_defined)
            compile_function(compiler, unit, index, &unit->callees[index]);
    }
    describe_interface(compiler);
    describe_resources(compiler, &unit->callees[compiler->request->kernel]);
    if (!compiler->status)
        finish_code(compiler);
}

static uint64_t count_statements(const struct quick_request *request)
{
    uint64_t statements = 0;
    for (uint32_t i = 0; i < request->layout->functions.count; i++)
        statements += request->module->functions.items[request->layout->functions.items[i]].instructions.count;
    return statements;
}

static struct sass_stream *open_stream(const struct ir_module *module, uint64_t statements)
{
    struct sass_stream_options options = {(uint32_t)MIN(2 * statements, INT32_MAX),
                                          has_op(module, IR_OP_CP_ASYNC_COMMIT_GROUP) ||
                                              has_op(module, IR_OP_CP_ASYNC_WAIT_ALL) || has_op(module, IR_OP_SASS)};
    return sass_stream_open(&options);
}

ptxl_status quick_compile_kernel(const struct quick_request *request, struct cubin *cubin,
                                 struct quick_statistics *statistics, struct diagnostic *diagnostic)
{
    const struct sass_architecture *architecture = sass_architecture_find(QUICK_SM, diagnostic);
    if (!architecture)
        return diagnostic->status;
    struct cubin_function output = {.name = request->module->functions.items[request->kernel].name, .is_kernel = true};
    struct compiler *compiler = calloc(1, sizeof *compiler);
    if (!compiler || !ARRAY_PUSH(&cubin->functions, output)) {
        free(compiler);
        return fail_memory(diagnostic);
    }
    compiler->request = request;
    compiler->architecture = architecture;
    compiler->diagnostic = diagnostic;
    compiler->cubin = cubin;
    compiler->output = &cubin->functions.items[cubin->functions.count - 1];
    uint64_t statements = count_statements(request);
    region_open(&compiler->region, statements * BYTES_FOR_A_STATEMENT);
    compiler->arena.region = &compiler->region;
    compiler->stream = open_stream(request->module, statements);
    struct unit unit;
    if (quick_had_memory(compiler, compiler->stream) && quick_open_unit(compiler, request->module, &unit))
        compile_kernel(compiler, &unit);
    if (statistics)
        *statistics = compiler->statistics;
    ptxl_status status = compiler->status;
    sass_stream_close(compiler->stream);
    name_table_release(&compiler->shapes_by_text);
    arena_release(&compiler->arena);
    region_release(&compiler->region);
    free(compiler->shapes.items);
    free(compiler->immediates.items);
    free(compiler->table.items);
    free(compiler->table_labels.items);
    free(compiler->given.items);
    free(compiler->checked_joins.items);
    free(compiler);
    return status;
}
