#include "splice/splice.h"

#include "cubin/patch.h"
#include "splice/edit.h"

#include <stdlib.h>

/* A module's blocks, which their markers name by their place here. Each is assembled when it is first needed. */
struct plan {
    const struct ir_module *module;
    ARRAY(struct block) blocks;
    const struct ir_function *counted;
    uint32_t *mentions; /* For that function. */
    struct arena arena;
    struct text markers;
    struct diagnostic *diagnostic;
};

uint32_t splice_first_line(const struct ir_module *module)
{
    for (uint32_t i = 0; i < module->functions.count; i++)
        if (module->functions.items[i].sass_line)
            return module->functions.items[i].sass_line;
    return 0;
}

static ptxl_status list_blocks(struct plan *plan)
{
    const struct ir_module *module = plan->module;
    for (uint32_t i = 0; i < module->functions.count; i++) {
        const struct ir_function *function = &module->functions.items[i];
        for (uint32_t j = 0; j < function->instructions.count; j++) {
            const struct ir_instruction *statement = &function->instructions.items[j];
            const struct ir_opcode *opcode = &module->opcodes.items[statement->opcode];
            if (opcode->op == IR_OP_PMEVENT && strstr(opcode->spelling, ".mask"))
                return fail_at(plan->diagnostic, PTXL_ERROR_DECLINED, statement->line, 0,
                               "inline SASS cannot be spliced into a module that uses pmevent.mask");
            if (opcode->op != IR_OP_SASS)
                continue;
            if (plan->blocks.count == MAX_BLOCKS)
                return fail_at(plan->diagnostic, PTXL_ERROR_DECLINED, statement->line, 0,
                               "no more than %d sass blocks can be spliced into a module", MAX_BLOCKS);
            if (!ARRAY_PUSH(&plan->blocks, (struct block){.function = function, .statement = statement}))
                return fail_memory(plan->diagnostic);
        }
    }
    return PTXL_OK;
}

static void plan_release(struct plan *plan)
{
    free(plan->blocks.items);
    free(plan->mentions);
    arena_release(&plan->arena);
    text_release(&plan->markers);
}

static void count_operands(const struct ir_operand *operands, uint32_t count, uint32_t *mentions)
{
    for (uint32_t i = 0; i < count; i++)
        if (operands[i].kind == IR_OPERAND_REGISTER)
            mentions[operands[i].index]++;
}

static bool count_mentions(struct plan *plan, const struct ir_function *function)
{
    free(plan->mentions);
    plan->mentions = calloc((size_t)function->register_types.count + 1, sizeof *plan->mentions);
    plan->counted = plan->mentions ? function : NULL;
    if (!plan->mentions)
        return false;
    count_operands(function->operands.items, function->operands.count, plan->mentions);
    count_operands(function->items.items, function->items.count, plan->mentions);
    count_operands(function->parameters.items, function->parameters.count, plan->mentions);
    count_operands(function->results.items, function->results.count, plan->mentions);
    for (uint32_t i = 0; i < function->instructions.count; i++)
        if (function->instructions.items[i].guard != IR_NO_INDEX)
            plan->mentions[function->instructions.items[i].guard]++;
    return true;
}

static ptxl_status prepare_block(struct plan *plan, struct block *block)
{
    if (block->instructions)
        return PTXL_OK;
    if (plan->counted != block->function && !count_mentions(plan, block->function))
        return fail_memory(plan->diagnostic);
    return block_assemble(plan->module, plan->mentions, block, &plan->arena, plan->diagnostic);
}

static const char *markers_for(void *user, const struct ir_instruction *statement)
{
    struct plan *plan = user;
    uint32_t number = 0;
    while (plan->blocks.items[number].statement != statement)
        number++;
    if (plan->diagnostic->status)
        return "";
    plan->markers.size = 0;
    ptxl_status status = prepare_block(plan, &plan->blocks.items[number]);
    if (!status)
        block_put_markers(&plan->blocks.items[number], number, &plan->markers);
    else /* A lone event, so that only the kernels which hold the block are refused. */
        text_format(&plan->markers, "pmevent.mask %u;", EVENT_END | number);
    plan->diagnostic->status = status == PTXL_ERROR_DECLINED ? PTXL_OK : status;
    return plan->markers.failed && fail_memory(plan->diagnostic) ? "" : plan->markers.bytes;
}

ptxl_status splice_print(const struct ir_module *module, const struct ptx_print_options *options, struct text *ptx,
                         struct diagnostic *diagnostic)
{
    struct plan plan = {.module = module, .diagnostic = diagnostic};
    struct ptx_print_options with_markers = *options;
    with_markers.decline_sass = false;
    with_markers.sass_stand_in = markers_for;
    with_markers.sass_user = &plan;
    diagnostic->status = PTXL_OK;
    if (!list_blocks(&plan))
        ptx_print(module, &with_markers, ptx, diagnostic);
    plan_release(&plan);
    return diagnostic->status;
}

static void note_registers(struct editor *editor)
{
    const struct sass_listing *listing = &editor->places.listing;
    for (uint32_t i = 0; i < listing->instructions.count; i++) {
        struct sass_registers reads, writes;
        /* A word that is not known may use any. */
        memset(&reads, UINT8_MAX, sizeof reads);
        writes = reads;
        if (listing->instructions.items[i].form)
            sass_accesses(&listing->instructions.items[i], &reads, &writes);
        registers_add(&editor->used, &reads);
        registers_add(&editor->used, &writes);
    }
}

/* *line is that of the last block that was tried, and stays 0 in a function with none. */
static ptxl_status edit_sites(struct plan *plan, struct editor *editor, uint32_t *line)
{
    const struct sass_listing *listing = &editor->places.listing;
    for (uint32_t i = 0; i < listing->instructions.count; i++) {
        unsigned mask = event_mask(&listing->instructions.items[i]), number = mask % MAX_BLOCKS;
        if ((mask - number != EVENT_BEGIN && mask - number != EVENT_END) || number >= plan->blocks.count ||
            (editor->edits && editor->edits[i].replaced))
            continue;
        struct block *block = &plan->blocks.items[number];
        *line = block->statement->line;
        if (prepare_block(plan, block))
            return plan->diagnostic->status;
        if (mask - number == EVENT_END)
            return decline_block(block, plan->diagnostic, "the sass block cannot be spliced: ptxas parted its markers");
        if (!editor->edits) {
            if (!(editor->edits = calloc(listing->instructions.count, sizeof *editor->edits)))
                return fail_memory(plan->diagnostic);
            note_registers(editor);
        }
        if (edit_site(editor, block, i))
            return plan->diagnostic->status;
    }
    return PTXL_OK;
}

/* A relocatable file keeps all that it says about the function, and gets only new code. */
static ptxl_status splice_function(struct plan *plan, struct editor *editor, struct text *relocatable)
{
    struct cubin_function *function = editor->function;
    uint32_t line = 0, barriers = function->barriers;
    if (!places_find(&editor->places, editor->architecture, editor->cubin, function))
        return fail_memory(plan->diagnostic);
    editor->may_move = !relocatable && !editor->places.pinned;
    ptxl_status status = edit_sites(plan, editor, &line);
    if (status || !line)
        return status;
    status = edit_finish(editor);
    if (!status && function->barriers > barriers && (relocatable || !function->is_kernel))
        status = fail(plan->diagnostic, PTXL_ERROR_DECLINED,
                      "the sass block cannot be spliced: it uses a barrier that the code around it does not");
    if (!status && relocatable)
        status = patch_code(relocatable, function, plan->diagnostic);
    plan->diagnostic->line = line;
    return status;
}

/* What the cubin says of the kernel's offsets may have been changed already. */
static ptxl_status give_up(struct cubin_function *kernel, const struct splice_listener *listener,
                           const struct diagnostic *reason)
{
    kernel->marks.count = kernel->lines.count = kernel->subroutines.count = kernel->links.count = 0;
    kernel->code.relocations.count = kernel->table.relocations.count = 0;
    return listener->refused(listener->user, kernel->name, reason);
}

static ptxl_status splice_functions(struct plan *plan, struct cubin *cubin, const struct splice_listener *listener,
                                    struct text *relocatable)
{
    const struct sass_architecture *architecture = sass_architecture_of(cubin, plan->diagnostic);
    ptxl_status status = architecture ? PTXL_OK : plan->diagnostic->status;
    for (uint32_t i = 0; i < cubin->functions.count && !status; i++) {
        struct editor editor = {.architecture = architecture,
                                .cubin = cubin,
                                .function = &cubin->functions.items[i],
                                .diagnostic = plan->diagnostic};
        status = splice_function(plan, &editor, relocatable);
        if (status == PTXL_ERROR_DECLINED && listener && editor.function->is_kernel && !relocatable)
            status = give_up(editor.function, listener, plan->diagnostic);
        places_release(&editor.places);
        free(editor.edits);
        free(editor.added.items);
    }
    return status;
}

ptxl_status splice_cubin(const struct ir_module *module, const struct splice_listener *listener, struct text *file,
                         struct diagnostic *diagnostic)
{
    struct plan plan = {.module = module, .diagnostic = diagnostic};
    struct cubin cubin = {0};
    struct text result = {0};
    bool relocatable = patch_is_relocatable(file);
    if (relocatable)
        text_append(&result, file->bytes, file->size);
    ptxl_status status = result.failed ? fail_memory(diagnostic) : list_blocks(&plan);
    if (!status)
        status = relocatable ? patch_read(file, &cubin, diagnostic)
                             : cubin_read(file->bytes, file->size, &cubin, diagnostic);
    if (!status && !relocatable && cubin.unsupported)
        status = fail_at(diagnostic, PTXL_ERROR_DECLINED, splice_first_line(module), 0,
                         "inline SASS cannot be spliced into a cubin with %s", cubin.unsupported);
    if (!status)
        status = splice_functions(&plan, &cubin, listener, relocatable ? &result : NULL);
    if (!status && !relocatable)
        status = cubin_write(&cubin, &result, diagnostic);
    cubin_release(&cubin);
    plan_release(&plan);
    text_release(status ? &result : file);
    if (!status)
        *file = result;
    return status;
}
