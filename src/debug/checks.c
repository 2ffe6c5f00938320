#include "debug/checks.h"

#include "debug/registers.h"

#include <stdlib.h>

enum { MOST_FINDINGS = 200 };

/* ---- Findings ---- */

bool checks_is_new(const ptxl_debugger *debugger, ptxl_debug_finding_kind kind, uint32_t other_line)
{
    uint32_t line = debugger->instruction->line;
    for (uint32_t i = 0; i < debugger->findings.count; i++) {
        const struct finding *finding = &debugger->findings.items[i];
        if (finding->kind == kind && ((finding->line == line && finding->other_line == other_line) ||
                                      (finding->line == other_line && finding->other_line == line)))
            return false;
    }
    return debugger->findings.count < MOST_FINDINGS;
}

void checks_report(ptxl_debugger *debugger, ptxl_debug_finding_kind kind, uint32_t other_line, unsigned lane,
                   const char *format, ...)
{
    struct text message = {0};
    uint32_t block[3], thread[3];
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&message, format, arguments);
    va_end(arguments);
    machine_split_index(debugger->block->index, debugger->launch.grid, block);
    machine_split_index(debugger->warp * WARP_SIZE + lane, debugger->launch.block, thread);
    text_format(&message, ", in block (%u,%u,%u), thread (%u,%u,%u)", block[0], block[1], block[2], thread[0],
                thread[1], thread[2]);
    struct finding finding = {debugger->stepper->clock, kind, debugger->instruction->line, other_line, message.bytes};
    if (message.failed || !ARRAY_PUSH(&debugger->findings, finding)) {
        text_release(&message);
        debugger->out_of_memory = true;
    }
}

/* ---- Registers that have not been set ---- */

static const struct ir_function *ir_function_at(const ptxl_debugger *debugger, uint32_t function)
{
    return &debugger->kernel->module->ir->functions.items[function];
}

static void set_parameters(const struct ir_function *function, uint32_t *written, uint32_t lanes)
{
    for (uint32_t i = 0; i < function->parameters.count; i++)
        if (function->parameters.items[i].kind == IR_OPERAND_REGISTER)
            written[function->parameters.items[i].index] |= lanes;
}

/* Made at first use. NULL when memory runs out. */
static uint32_t *written_in(ptxl_debugger *debugger, struct live_warp *warp, uint32_t function)
{
    if (!warp->written)
        warp->written = calloc(debugger->program.functions.count, sizeof *warp->written);
    if (warp->written && !warp->written[function])
        warp->written[function] =
            calloc(ir_function_at(debugger, function)->register_types.count + 1, sizeof(uint32_t));
    debugger->out_of_memory |= !warp->written || !warp->written[function];
    return warp->written ? warp->written[function] : NULL;
}

bool checks_is_set(const ptxl_debugger *debugger, const struct live_block *block, unsigned warp, unsigned lane,
                   const struct debug_symbol *symbol)
{
    if (debugger->machine_code)
        return true;
    uint32_t *const *written = block->warps[warp].written;
    if (written && written[symbol->function] && written[symbol->function][symbol->index] >> lane & 1)
        return true;
    const struct ir_function *function = ir_function_at(debugger, symbol->function);
    for (uint32_t i = 0; i < function->parameters.count; i++)
        if (function->parameters.items[i].kind == IR_OPERAND_REGISTER &&
            function->parameters.items[i].index == symbol->index)
            return true;
    return false;
}

void checks_note_register(ptxl_debugger *debugger, struct live_block *block, struct thread_id thread,
                          const struct debug_symbol *symbol)
{
    uint32_t *written =
        debugger->machine_code ? NULL : written_in(debugger, &block->warps[thread.warp], symbol->function);
    if (written)
        written[symbol->index] |= 1U << thread.lane;
}

struct register_check {
    ptxl_debugger *debugger;
    const struct ir_function *function;
    uint32_t *written;
    uint32_t lanes;
    bool copies;    /* Compilers copy registers that are unset on some paths, so a copy only passes that on. */
    uint32_t unset; /* The lanes of such a copy. */
};

static void check_use(void *user, struct register_use use)
{
    struct register_check *check = user;
    uint32_t unset = check->lanes & ~check->written[use.index];
    if (use.written) {
        check->written[use.index] = (check->written[use.index] | check->lanes) & ~check->unset;
    } else if (check->copies) {
        check->unset = unset;
    } else if (unset && checks_is_new(check->debugger, PTXL_FINDING_UNSET_REGISTER, 0)) {
        struct text name = {0};
        append_register_name(check->function, use.index, &name);
        checks_report(check->debugger, PTXL_FINDING_UNSET_REGISTER, 0, first_lane(unset),
                      "read of uninitialised register %s", name.failed ? "" : name.bytes);
        text_release(&name);
    }
}

static void check_registers(ptxl_debugger *debugger, struct stepper_position position)
{
    const struct ir_module *module = debugger->kernel->module->ir;
    const struct ir_function *function = ir_function_at(debugger, position.site.function);
    const struct ir_instruction *instruction = &function->instructions.items[position.site.instruction];
    struct live_warp *warp = &debugger->block->warps[debugger->warp];
    struct register_check check = {debugger, function, written_in(debugger, warp, position.site.function),
                                   position.lanes, .unset = 0};
    if (!check.written)
        return;
    /* A call begins with nothing set, but the frames of a recursion share one record. */
    if (!position.site.instruction && position.depth > warp->last.depth && !debugger->kernel->layout.recursive)
        for (uint32_t i = 0; i < function->register_types.count; i++)
            check.written[i] &= ~position.lanes;
    if (!position.site.instruction)
        set_parameters(function, check.written, position.lanes);
    if (instruction->guard != IR_NO_INDEX)
        check_use(&check, (struct register_use){.index = instruction->guard});
    check.lanes = debug_enabled_lanes(debugger, debugger->block, debugger->warp, position);
    check.copies = module->opcodes.items[instruction->opcode].op == IR_OP_MOV &&
                   ir_operands(function, instruction)[1].kind == IR_OPERAND_REGISTER;
    visit_registers(module, function, position.site.instruction, check_use, &check);
}

/* ---- Steps ---- */

void checks_before_step(ptxl_debugger *debugger, struct stepper_position position)
{
    debugger->write.lanes = 0;
    if (debugger->machine_code)
        return;
    check_registers(debugger, position);
    if (debugger->instruction->traits & DEBUG_ORDERS)
        races_order(debugger);
}

static void observe_access(void *user, enum ir_space space, bool writes, uint32_t lanes, const uint64_t *addresses,
                           uint32_t size)
{
    ptxl_debugger *debugger = user;
    struct line_counts *counts = &debugger->counts[debugger->instruction->line];
    FOR_EACH_LANE (lane, writes ? lanes : 0)
        debugger->write.addresses[lane] = addresses[lane];
    if (writes) {
        debugger->write.lanes |= lanes;
        debugger->write.size = size;
    }
    if (space == IR_SPACE_GLOBAL)
        counts->excess_sectors += count_excess_sectors(lanes, addresses, size);
    if (space != IR_SPACE_SHARED)
        return;
    counts->bank_conflicts += count_bank_conflicts(lanes, addresses, size);
    if (!debugger->machine_code)
        races_access(debugger, writes, lanes, addresses, size);
}

struct stepper_observer checks_observer(ptxl_debugger *debugger)
{
    if (debugger->machine_code)
        return (struct stepper_observer){.user = debugger, .access = observe_access};
    return (struct stepper_observer){debugger, observe_access, races_warp_barrier, races_arrive, races_release};
}

void checks_release_block(ptxl_debugger *debugger, struct live_block *block)
{
    for (unsigned warp = 0; warp < debugger->warp_count; warp++) {
        for (uint32_t i = 0; block->warps[warp].written && i < debugger->program.functions.count; i++)
            free(block->warps[warp].written[i]);
        free((void *)block->warps[warp].written);
    }
    free(block->races);
}
