/* The pipeline: select and analyse every function, plan the slots, then allocate and encode every function. */
#include "interp/lower.h"

#include "base/numbers.h"
#include "interp/encoder.h"
#include "interp/select.h"

#include <stdlib.h>
#include <string.h>

enum { SLOTS_FOR_RECURSION = 32, MAX_STACK_ALIGNMENT = 256, USUAL_BYTES_PER_INSTRUCTION = 64 };

struct lowering {
    const struct engine_kernel *kernel;
    struct selection selection;
    struct profile profile;
    struct encoder encoder;
    struct region region;
    struct arena arena;
    struct routine *routines; /* In the layout's order. */
    uint64_t *depths;         /* By function; for deepest_need. */
    uint8_t *tables;
};

static const struct ir_function *function_at(const struct lowering *lowering, uint32_t index)
{
    return &lowering->kernel->module->functions.items[lowering->kernel->layout->functions.items[index]];
}

static uint32_t function_count(const struct lowering *lowering)
{
    return lowering->kernel->layout->functions.count;
}

void routine_release(struct routine *routine)
{
    region_free(routine->region, routine->operations.items);
    region_free(routine->region, routine->operands.items);
    region_free(routine->region, routine->next_uses);
    region_free(routine->region, routine->words);
    region_free(routine->region, routine->blocks.items);
    region_free(routine->region, routine->label_blocks.items);
    region_free(routine->region, routine->jumps.items);
    region_free(routine->region, routine->travellers.items);
    region_free(routine->region, routine->table_labels.items);
    *routine = (struct routine){.frame_bytes = routine->frame_bytes, .slots = routine->slots, .cells = routine->cells};
}

static uint64_t need_pressure(const struct routine *routine)
{
    return routine->pressure;
}

static uint64_t need_slots(const struct routine *routine)
{
    return routine->slots;
}

/* A call may also have to save as many slots as its callee uses. */
static uint64_t need_cells(const struct routine *routine)
{
    return (uint64_t)routine->cells + CALL_RECORD_CELLS + routine->slots;
}

static uint64_t need_frame(const struct routine *routine)
{
    return routine->frame_bytes;
}

/* The largest sum of `need` along a chain of calls from the kernel, going round no cycle. */
static uint64_t deepest_need(const struct lowering *lowering, uint64_t (*need)(const struct routine *))
{
    const uint32_t *indices = lowering->kernel->layout->functions.items;
    uint64_t by_pointer = 0, depth = 0;
    for (uint32_t i = 0; i < function_count(lowering); i++)
        lowering->depths[indices[i]] = 0;
    for (uint32_t i = 0; i < function_count(lowering); i++) {
        const struct ir_function *function = function_at(lowering, i);
        depth = function->calls_indirectly ? by_pointer : 0;
        for (uint32_t k = 0; k < function->references.count; k++)
            if (function->references.items[k].kind == IR_OPERAND_FUNCTION)
                depth = MAX(depth, lowering->depths[function->references.items[k].index]);
        lowering->depths[indices[i]] = depth += need(&lowering->routines[i]);
        if (function->address_taken)
            by_pointer = MAX(by_pointer, depth);
    }
    return depth;
}

static bool prepare(struct lowering *lowering)
{
    const struct ir_module *module = lowering->kernel->module;
    struct selection *selection = &lowering->selection;
    size_t instructions = 0;
    selection->frame_alignment = FRAME_GRANULE;
    for (uint32_t i = 0; i < function_count(lowering); i++) {
        const struct ir_function *function = function_at(lowering, i);
        instructions += function->instructions.count;
        selection->frame_alignment =
            MAX(selection->frame_alignment, MIN(function->frame_alignment, (uint32_t)MAX_STACK_ALIGNMENT));
        if (function->is_defined && !function->is_kernel)
            selection->table_bytes =
                MAX(selection->table_bytes,
                    (uint32_t)ir_function_address(lowering->kernel->layout->functions.items[i] + 1));
        if (function->calls_indirectly)
            selection->table_bytes = MAX(selection->table_bytes, (uint32_t)sizeof(struct function_entry));
    }
    region_open(&lowering->region, instructions * USUAL_BYTES_PER_INSTRUCTION);
    lowering->routines = ARENA_NEW(&lowering->arena, struct routine, function_count(lowering));
    lowering->depths = ARENA_NEW(&lowering->arena, uint64_t, module->functions.count);
    selection->methods = ARENA_NEW(&lowering->arena, struct method, module->opcodes.count + 1);
    selection->variable_places = ARENA_NEW(&lowering->arena, uint32_t, module->variables.count + 1);
    if (selection->methods)
        prepare_methods(module, selection->methods);
    return lowering->routines && lowering->depths && selection->methods && selection->variable_places;
}

static ptxl_status analyse_functions(struct lowering *lowering)
{
    struct selection *selection = &lowering->selection;
    for (uint32_t i = 0; i < function_count(lowering); i++) {
        const struct ir_function *function = function_at(lowering, i);
        if (!function->is_defined && function->address_taken)
            return fail_at(selection->diagnostic, PTXL_ERROR_DECLINED, function->line, 0,
                           "the interp engine cannot call %s through a pointer", function->name);
        if (!function->is_defined)
            continue;
        lowering->routines[i].region = &lowering->region;
        ptxl_status status =
            select_function(selection, lowering->kernel->layout->functions.items[i], &lowering->routines[i]);
        if (status)
            return status;
        if (!analyse_liveness(&lowering->routines[i], &lowering->profile))
            return fail_memory(selection->diagnostic);
    }
    if (selection->kernel_parameter_escapes && selection->parameter_pointer_line)
        return fail_at(
            selection->diagnostic, PTXL_ERROR_DECLINED, selection->parameter_pointer_line, 0,
            "the interp engine cannot tell whether this points to the function's parameters or the kernel's");
    if (selection->names_barriers)
        lowering->profile.tier = TIER_COMPLETE;
    return PTXL_OK;
}

static ptxl_status make_plan(struct lowering *lowering, const struct gpu *gpu, struct shape shape, struct plan *plan)
{
    uint64_t pressure = deepest_need(lowering, need_pressure);
    if (lowering->kernel->layout->recursive)
        pressure += SLOTS_FOR_RECURSION;
    if (shape.resident_slots && lowering->selection.names_barriers)
        return fail(lowering->selection.diagnostic, PTXL_ERROR_DECLINED,
                    "the resident interpreter has only barrier 0, for the whole block");
    *plan = choose_plan(gpu, shape, &lowering->profile, (uint32_t)MIN(pressure, UINT32_MAX));
    if (!plan->slots)
        return fail(lowering->selection.diagnostic, PTXL_ERROR_DECLINED,
                    "the interp engine cannot fit blocks of %u threads into this GPU's shared memory", shape.threads);
    if (plan->moves_shared && lowering->selection.shared_float_add_line)
        return fail_at(lowering->selection.diagnostic, PTXL_ERROR_DECLINED, lowering->selection.shared_float_add_line,
                       0, "the interp engine cannot run an f32 atomic beside this much shared memory");
    return PTXL_OK;
}

static void list_labels(struct text *listing, const struct routine *routine, const uint32_t *positions)
{
    for (uint32_t label = 0; label < routine->label_blocks.count; label++) {
        uint32_t block = routine->label_blocks.items[label];
        if (block && block < routine_block_count(routine))
            text_format(listing, "  L%u = %x\n", label, positions[block]);
    }
}

static struct function_entry describe_function(struct lowering *lowering, const struct routine *routine)
{
    const uint32_t *positions = lowering->encoder.block_positions.items;
    for (uint32_t i = 0; i < routine->table_labels.count; i++)
        memcpy(lowering->tables + routine->table_offset + i * sizeof(uint32_t),
               &positions[routine->label_blocks.items[routine->table_labels.items[i]]], sizeof(uint32_t));
    if (lowering->encoder.listing)
        list_labels(lowering->encoder.listing, routine, positions);
    return (struct function_entry){.position = positions[0],
                                   .slot_bytes = routine->slots * SLOT_BYTES,
                                   .cell_bytes = (routine->cells + CALL_RECORD_CELLS) * lowering->encoder.slot_bytes,
                                   .frame_bytes = routine->frame_bytes};
}

static ptxl_status encode_function(struct lowering *lowering, uint32_t index, struct bytecode *bytecode)
{
    const struct ir_function *function = function_at(lowering, index);
    struct routine *routine = &lowering->routines[index];
    struct encoder *encoder = &lowering->encoder;
    if (encoder->listing)
        text_format(encoder->listing, "%s:\n", function->name);
    encoder->block_positions.count = 0;
    if (!choose_homes(routine, bytecode->plan.slots) || !allocate(routine, bytecode->plan.slots, encoder))
        return fail_memory(lowering->selection.diagnostic);
    if (routine->cells > MAX_CELLS || encoder->code.count > MAX_CODE_BYTES)
        return fail_at(lowering->selection.diagnostic, PTXL_ERROR_DECLINED, function->line, 0,
                       "%s is too large for the interp engine", function->name);
    encoder_end_function(encoder, routine->label_blocks.items);
    if (encoder->failed)
        return fail_memory(lowering->selection.diagnostic);

    struct function_entry entry = describe_function(lowering, routine);
    if (function->is_kernel) {
        bytecode->entry = entry.position;
        bytecode->kernel_cell_bytes = entry.cell_bytes;
        bytecode->kernel_frame_bytes = entry.frame_bytes;
    } else {
        memcpy(lowering->tables + ir_function_address(lowering->kernel->layout->functions.items[index]), &entry,
               sizeof entry);
    }
    routine_release(routine);
    return PTXL_OK;
}

static void measure_needs(const struct lowering *lowering, struct bytecode *bytecode)
{
    const struct routine *kernel = &lowering->routines[function_count(lowering) - 1];
    bool recursive = lowering->kernel->layout->recursive;
    if (!recursive)
        bytecode->plan.slots = (uint32_t)MIN(bytecode->plan.slots, deepest_need(lowering, need_slots));
    bytecode->flags = lowering->profile.flags | (recursive ? STEP_IS_GROWS_STACK : 0);
    if (kernel->cells || bytecode->function_bytes)
        bytecode->cell_bytes = (deepest_need(lowering, need_cells) - kernel->slots) * lowering->encoder.slot_bytes;
    bytecode->frame_bytes = deepest_need(lowering, need_frame);
    bytecode->argument_bytes = lowering->selection.argument_bytes;
    bytecode->frame_alignment =
        lowering->profile.flags & STEP_IS_GROWS_STACK ? MAX_STACK_ALIGNMENT : lowering->selection.frame_alignment;
}

static ptxl_status encode_program(struct lowering *lowering, struct bytecode *bytecode)
{
    struct encoder *encoder = &lowering->encoder;
    uint32_t table_bytes = lowering->selection.table_bytes;
    size_t operations = 0;
    for (uint32_t i = 0; i < function_count(lowering); i++)
        operations += lowering->routines[i].operations.count;
    encoder_begin_program(encoder, interpreters[bytecode->plan.interpreter].lanes, operations);
    lowering->tables = ARENA_NEW(&lowering->arena, uint8_t, table_bytes + (size_t)1);
    if (!lowering->tables)
        return fail_memory(lowering->selection.diagnostic);
    for (uint32_t i = 0; i < function_count(lowering); i++) {
        ptxl_status status = function_at(lowering, i)->is_defined ? encode_function(lowering, i, bytecode) : PTXL_OK;
        if (status)
            return status;
    }
    bytecode->code_bytes = encoder->code.count;
    encoder_end_program(encoder);
    if (encoder->failed || !ARRAY_RESERVE(&encoder->code, table_bytes))
        return fail_memory(lowering->selection.diagnostic);
    memcpy(encoder->code.items + encoder->code.count, lowering->tables, table_bytes);
    bytecode->tables_offset = encoder->code.count;
    bytecode->size = encoder->code.count + table_bytes;
    bytecode->bytes = encoder->code.items;
    encoder->code.items = NULL;
    measure_needs(lowering, bytecode);
    return PTXL_OK;
}

ptxl_status lower_kernel(const struct engine_kernel *kernel, const struct gpu *gpu, uint32_t sm, struct shape shape,
                         struct text *listing, struct bytecode *bytecode, struct diagnostic *diagnostic)
{
    struct lowering lowering = {.kernel = kernel,
                                .selection = {.kernel = kernel, .sm = sm, .diagnostic = diagnostic},
                                .encoder = {.listing = listing}};
    ptxl_status status = prepare(&lowering) ? PTXL_OK : fail_memory(diagnostic);
    *bytecode = (struct bytecode){.function_bytes = lowering.selection.table_bytes};
    if (!status)
        status = analyse_functions(&lowering);
    if (!status)
        status = make_plan(&lowering, gpu, shape, &bytecode->plan);
    if (!status)
        status = encode_program(&lowering, bytecode);
    for (uint32_t i = 0; lowering.routines && i < function_count(&lowering); i++)
        routine_release(&lowering.routines[i]);
    encoder_release(&lowering.encoder);
    arena_release(&lowering.arena);
    region_release(&lowering.region);
    return status;
}
