/* From a builder to a module, as the parser would have made it from the printed text: lines, notes and all. */
#include "builder/builder.h"

#include "base/numbers.h"
#include "ptx/ptx.h"
#include "runtime/module.h"
#include "runtime/sized.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_FREE_LINE = 5 };

struct finisher {
    const ptxl_builder *builder;
    struct ir_module *module;
    struct text texts;
    uint32_t line;
    uint32_t first_registers[8]; /* By type. */
    bool failed;
};

static const char *copy_name(struct finisher *f, const char *name)
{
    const char *copy = arena_copy(&f->module->arena, name, strlen(name));
    f->failed |= !copy;
    return copy ? copy : "";
}

static const char *numbered_name(struct finisher *f, const char *stem, uint32_t number)
{
    char name[32];
    snprintf(name, sizeof name, "%s%u", stem, number);
    return copy_name(f, name);
}

/* The note's text is what is appended to f->texts from here on. */
static struct ir_note begin_note(struct finisher *f, enum ir_note_kind kind, uint32_t subject)
{
    text_append(&f->texts, "", 1);
    return (struct ir_note){.kind = kind, .subject = subject, .text = (uint32_t)f->texts.size, .line = f->line++};
}

static void begin_module_note(struct finisher *f, enum ir_note_kind kind, uint32_t subject)
{
    f->failed |= !ARRAY_PUSH(&f->module->notes, begin_note(f, kind, subject));
}

static void begin_kernel_note(struct finisher *f, enum ir_note_kind kind, uint32_t subject, uint32_t instruction)
{
    struct ir_note note = begin_note(f, kind, subject);
    note.instruction = instruction;
    f->failed |= !ARRAY_PUSH(&f->module->pools.notes, note);
}

static bool copy_arrays(const ptxl_builder *b, struct ir_module *module)
{
    bool fits = true;
    /* One more of each leaves room for the last `ret`, and no array NULL. */
#define COPY(to, from)                                                      \
    fits = fits && ARRAY_RESERVE(&(to), (size_t)(from).count + 1);          \
    if (fits && (from).items)                                               \
        memcpy((to).items, (from).items, sizeof *(to).items *(from).count); \
    (to).count = fits ? (from).count : 0;
#define COPY_POOL(element, name) COPY(module->pools.name, b->pools.name)
    IR_POOLS(COPY_POOL)
    COPY(module->opcodes, b->opcodes)
    COPY(module->variables, b->variables)
#undef COPY_POOL
#undef COPY
    return fits;
}

static void declare_variable(struct finisher *f, uint32_t index)
{
    struct ir_variable *variable = &f->module->variables.items[index];
    variable->line = f->line;
    if (variable->function == IR_NO_INDEX)
        begin_module_note(f, IR_NOTE_VARIABLE, index);
    else
        begin_kernel_note(f, IR_NOTE_VARIABLE, index, 0);
    text_format(&f->texts, "%s.%s .align %u .%s %s[", variable->is_extern ? ".extern " : "",
                ir_space_names[variable->space], variable->alignment, ir_types[variable->type].name, variable->name);
    if (variable->size)
        text_format(&f->texts, "%" PRIu64, variable->size / variable->element_bytes);
    text_put(&f->texts, "]");
    if (variable->storage != IR_STORAGE_CONST)
        return;
    const uint64_t *words = (const uint64_t *)variable->initial;
    for (size_t i = 0; i < variable->size / sizeof *words; i++)
        text_format(&f->texts, "%s0x%" PRIx64, i ? ", " : " = {", words[i]);
    text_put(&f->texts, "}");
    variable->offset = f->module->const_bytes;
    f->module->const_bytes += variable->size;
}

static void declare_variables(struct finisher *f, uint32_t function)
{
    for (uint32_t i = 0; i < f->module->variables.count; i++) {
        struct ir_variable *variable = &f->module->variables.items[i];
        if (variable->function != function)
            continue;
        variable->source_name = variable->name = copy_name(f, variable->name);
        f->failed |=
            !ARRAY_PUSH(&f->module->pools.references, (struct ir_operand){.kind = IR_OPERAND_VARIABLE, .index = i});
        if (variable->storage != IR_STORAGE_PARAMETER)
            declare_variable(f, i);
    }
}

static void write_heading(struct finisher *f)
{
    const struct ir_pools *pools = &f->module->pools;
    begin_module_note(f, IR_NOTE_DEFINITION, 0);
    text_format(&f->texts, ".visible .entry %s(", f->builder->name);
    for (uint32_t i = 0; i < pools->parameters.count; i++) {
        struct ir_variable *parameter = &f->module->variables.items[pools->parameters.items[i].index];
        parameter->line = f->line++;
        text_format(&f->texts, "%s\n\t.param .%s %s", i ? "," : "", ir_types[parameter->type].name, parameter->name);
    }
    text_put(&f->texts, ")");
    if (f->builder->max_threads)
        text_format(&f->texts, " .maxntid %u, 1, 1 .minnctapersm 1", f->builder->max_threads);
    if (f->builder->keeps_loops)
        text_put(&f->texts, " .pragma \"nounroll\";");
    begin_kernel_note(f, IR_NOTE_TEXT, 0, 0);
    text_put(&f->texts, "{");
}

static void declare_registers(struct finisher *f)
{
    static const char *const names[TYPE_COUNT] = {"%f", "%fd", "%s", "%u", "%sd", "%ud", "%p"};
    struct ir_pools *pools = &f->module->pools;
    for (uint32_t type = 0, first = 0; type < TYPE_COUNT; type++) {
        uint32_t count = f->builder->register_counts[type];
        f->first_registers[type] = first;
        if (!count)
            continue;
        memset(pools->register_types.items + first, builder_ir_types[type], count);
        f->failed |=
            !ARRAY_PUSH(&pools->register_groups, (struct ir_register_group){names[type], first, count, 1, true});
        begin_kernel_note(f, IR_NOTE_TEXT, 0, 0);
        text_format(&f->texts, ".reg .%s %s<%u>;", ir_types[builder_ir_types[type]].name, names[type], count);
        first += count;
    }
}

static void declare_labels(struct finisher *f)
{
    struct ir_pools *pools = &f->module->pools;
    for (uint32_t i = 0; i < pools->labels.count; i++)
        pools->labels.items[i].name = numbered_name(f, "$L", i + 1);
    for (uint32_t i = 0; i < pools->branch_tables.count; i++) {
        struct ir_branch_table *table = &pools->branch_tables.items[i];
        table->name = numbered_name(f, "$T", i + 1);
        begin_kernel_note(f, IR_NOTE_TEXT, 0, 0);
        text_format(&f->texts, "%s: .branchtargets", table->name);
        for (uint32_t j = 0; j < table->count; j++)
            text_format(&f->texts, " $L%u%c", table->labels[j] + 1, j + 1 < table->count ? ',' : ';');
        table->labels = arena_copy(&f->module->arena, table->labels, table->count * sizeof *table->labels);
        f->failed |= !table->labels;
    }
}

static uint32_t register_number(const struct finisher *f, uint32_t provisional)
{
    return f->first_registers[provisional % 8] + provisional / 8;
}

static void number_registers(const struct finisher *f, struct ir_operand *operands, uint32_t count)
{
    for (struct ir_operand *operand = operands; operand < operands + count; operand++)
        if (operand->kind == IR_OPERAND_REGISTER)
            operand->index = register_number(f, operand->index);
}

static void add_return(struct ir_module *module)
{
    struct diagnostic unused;
    uint32_t opcode = 0;
    while (opcode < module->opcodes.count && strcmp(module->opcodes.items[opcode].spelling, "ret") != 0)
        opcode++;
    if (opcode == module->opcodes.count)
        ir_opcode_decode("ret", 3, &module->opcodes.items[module->opcodes.count++], &unused);
    module->pools.instructions.items[module->pools.instructions.count++] = (struct ir_instruction){
        .opcode = (uint16_t)opcode, .guard = IR_NO_INDEX, .first_operand = module->pools.operands.count};
}

static void write_body(struct finisher *f)
{
    struct ir_pools *pools = &f->module->pools;
    add_return(f->module);
    number_registers(f, pools->operands.items, pools->operands.count);
    number_registers(f, pools->items.items, pools->items.count);
    for (uint32_t i = 0, placed = 0; i < pools->instructions.count; i++) {
        const uint32_t *labels = f->builder->placed_labels.items;
        while (placed < f->builder->placed_labels.count && pools->labels.items[labels[placed]].instruction == i)
            begin_kernel_note(f, IR_NOTE_LABEL, labels[placed++], i);
        struct ir_instruction *instruction = &pools->instructions.items[i];
        instruction->line = f->line++;
        if (instruction->guard != IR_NO_INDEX)
            instruction->guard = register_number(f, instruction->guard);
    }
    begin_kernel_note(f, IR_NOTE_TEXT, 0, pools->instructions.count);
    text_put(&f->texts, "}");
}

static void write_kernel(struct finisher *f)
{
    const ptxl_builder *b = f->builder;
    struct ir_function kernel = {.name = copy_name(f, b->name),
                                 .is_kernel = true,
                                 .is_defined = true,
                                 .line = f->line,
                                 .parameter_bytes = b->parameter_bytes,
                                 .frame_alignment = 1,
                                 .max_threads = {b->max_threads, b->max_threads != 0, b->max_threads != 0},
                                 .alias_of = IR_NO_INDEX};
    write_heading(f);
    declare_registers(f);
    declare_variables(f, 0);
    declare_labels(f);
    write_body(f);
    kernel.last_line = f->line - 1;
#define LEND(element, name)                          \
    kernel.name.items = f->module->pools.name.items; \
    kernel.name.count = f->module->pools.name.count;
    IR_POOLS(LEND)
#undef LEND
    f->failed |= !ARRAY_PUSH(&f->module->functions, kernel);
}

static void write_module(struct finisher *f)
{
    struct ir_module *module = f->module;
    module->target = f->builder->sm;
    for (uint32_t i = 0; i < module->opcodes.count; i++)
        module->target = MAX(module->target, module->opcodes.items[i].minimum_sm);
    module->target_words = numbered_name(f, "sm_", module->target);
    module->version = module->target > 90 ? 88 : 80;
    module->version_line = 1;
    declare_variables(f, IR_NO_INDEX);
    write_kernel(f);
    f->failed |= f->texts.failed;
    module->texts.items = f->texts.bytes;
    module->texts.count = (uint32_t)f->texts.size + 1;
}

static ptxl_status check_complete(const ptxl_builder *b, struct diagnostic *diagnostic)
{
    if (b->mistake.status)
        return fail(diagnostic, b->mistake.status, "%s", b->mistake.message);
    if (b->blocks.count)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "%s has not been ended",
                    b->blocks.items[b->blocks.count - 1].kind == BLOCK_LOOP ? "a loop" : "an if");
    for (uint32_t i = 0; i < b->pools.labels.count; i++)
        if (b->pools.labels.items[i].instruction == IR_NO_INDEX)
            return fail(diagnostic, PTXL_ERROR_ARGUMENT, "label %u has not been put anywhere", i + 1);
    return PTXL_OK;
}

/* A new module that shares nothing with the builder. */
static ptxl_status builder_finish(const ptxl_builder *b, struct ir_module **module, struct diagnostic *diagnostic)
{
    ptxl_status status = check_complete(b, diagnostic);
    if (status)
        return status;
    struct finisher f = {.builder = b, .module = calloc(1, sizeof *f.module), .line = FIRST_FREE_LINE};
    f.failed = !f.module || !copy_arrays(b, f.module);
    if (!f.failed)
        write_module(&f);
    if (f.failed) {
        ir_module_free(f.module);
        return fail_memory(diagnostic);
    }
    *module = f.module;
    return PTXL_OK;
}

ptxl_status ptxl_builder_print(const ptxl_builder *b, char **text, size_t *size, ptxl_error **error)
{
    if (!b || !text)
        return error_report_null(__func__, error);
    struct diagnostic diagnostic;
    struct ir_module *module = NULL;
    struct text printed = {0};
    ptxl_status status = builder_finish(b, &module, &diagnostic);
    if (!status)
        status = ptx_print(module, &(struct ptx_print_options){.kernel = IR_NO_INDEX}, &printed, &diagnostic);
    ir_module_free(module);
    if (status)
        text_release(&printed);
    *text = printed.bytes;
    if (size)
        *size = printed.size;
    return status ? error_report(&diagnostic, NULL, NULL, error) : PTXL_OK;
}

/* Stands for the source in the cache's keys. The texts hold every declaration, and no pool taken has padding. */
static struct digest digest_module(const struct ir_module *module)
{
    const struct ir_pools *pools = &module->pools;
    struct digest digest = digest_begin("built");
    digest_add_string(&digest, module->target_words);
    for (uint32_t i = 0; i < module->opcodes.count; i++)
        digest_add_string(&digest, module->opcodes.items[i].spelling);
    for (uint32_t i = 0; i < module->variables.count; i++)
        digest_add_string(&digest, module->variables.items[i].name);
    for (uint32_t i = 0; i < pools->labels.count; i++)
        digest_add(&digest, &pools->labels.items[i].instruction, sizeof(uint32_t));
    digest_add(&digest, module->texts.items, module->texts.count);
    digest_add(&digest, pools->instructions.items, pools->instructions.count * sizeof(struct ir_instruction));
    digest_add(&digest, pools->operands.items, pools->operands.count * sizeof(struct ir_operand));
    digest_add(&digest, pools->items.items, pools->items.count * sizeof(struct ir_operand));
    digest_add(&digest, pools->constants.items, pools->constants.count * sizeof(uint64_t));
    return digest;
}

ptxl_status ptxl_builder_load(const ptxl_builder *b, ptxl_context *context, const ptxl_module_options *options,
                              ptxl_module **module, ptxl_error **error)
{
    if (!b || !context || !module)
        return error_report_null(__func__, error);
    *module = NULL;
    struct diagnostic diagnostic;
    ptxl_module_options chosen;
    struct ir_module *ir = NULL;
    if (options_copy(&chosen, sizeof chosen, options, &diagnostic) || builder_finish(b, &ir, &diagnostic) || !ir)
        return error_report(&diagnostic, NULL, NULL, error);
    if (!chosen.name)
        chosen.name = b->name;
    return module_adopt(context, ir, digest_module(ir), &chosen, module, error);
}
