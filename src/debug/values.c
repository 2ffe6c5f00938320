/* Reading and changing what threads hold. */
#include "debug/checks.h"
#include "runtime/sized.h"

#include <inttypes.h>
#include <stdlib.h>

struct evaluation {
    ptxl_debugger *debugger;
    struct live_block *block;
    unsigned warp, lane;
    bool unset;
    uint64_t values[DEBUG_MAX_TERMS];
};

static uint64_t special_value(const struct evaluation *state, enum ir_special special)
{
    const struct engine_launch *launch = &state->debugger->launch;
    uint32_t id[3];
    switch (special) {
    case IR_SPECIAL_TID_X ... IR_SPECIAL_TID_Z:
        machine_split_index(state->warp * WARP_SIZE + state->lane, launch->block, id);
        return id[special - IR_SPECIAL_TID_X];
    case IR_SPECIAL_CTAID_X ... IR_SPECIAL_CTAID_Z:
        machine_split_index(state->block->index, launch->grid, id);
        return id[special - IR_SPECIAL_CTAID_X];
    case IR_SPECIAL_NTID_X ... IR_SPECIAL_NTID_Z: return launch->block[special - IR_SPECIAL_NTID_X];
    case IR_SPECIAL_NCTAID_X ... IR_SPECIAL_NCTAID_Z: return launch->grid[special - IR_SPECIAL_NCTAID_X];
    case IR_SPECIAL_LANEID: return state->lane;
    default: return state->warp;
    }
}

static const uint8_t *find_bytes(ptxl_debugger *debugger, const struct live_block *block, unsigned warp, unsigned lane,
                                 enum ir_space space, uint64_t address, uint32_t size)
{
    struct machine_buffer buffer;
    if (block)
        return debugger->stepper->methods->find_memory(debugger->stepper, debug_warp(block, warp), lane, space, address,
                                                       size);
    if (space <= IR_SPACE_GLOBAL && machine_memory_find(debugger->memory, address, size, &buffer))
        return buffer.host + (address - buffer.address);
    return NULL;
}

static bool load(const struct evaluation *state, enum ir_space space, uint64_t address, enum ir_type type,
                 uint64_t *value)
{
    uint32_t size = ir_types[type].bits / 8;
    const uint8_t *bytes = find_bytes(state->debugger, state->block, state->warp, state->lane, space, address, size);
    return bytes && memcpy(value, bytes, size);
}

static bool read_symbol(struct evaluation *state, const struct debug_symbol *symbol, uint64_t *value)
{
    struct stepper *stepper = state->debugger->stepper;
    if (symbol->kind == DEBUG_PARAMETER)
        return memcpy(value, (const uint8_t *)state->debugger->launch.parameters + symbol->index,
                      ir_types[symbol->type].bits / 8);
    if (symbol->kind == DEBUG_VARIABLE) {
        *value = symbol->address;
        return true;
    }
    if (!state->block)
        return false;
    struct stepper_warp warp = debug_warp(state->block, state->warp);
    if (symbol->kind == DEBUG_SPECIAL)
        *value = special_value(state, symbol->index);
    else if (symbol->kind == DEBUG_AUTOMATIC)
        *value = cpu_stepper_frame(warp, state->lane, symbol->function) + symbol->address;
    else if (!stepper->methods->read_register(stepper, warp, state->lane, symbol->function, symbol->index, symbol->part,
                                              value) ||
             !checks_is_set(state->debugger, state->block, state->warp, state->lane, symbol))
        state->unset = true;
    return true;
}

static bool evaluate_term(struct evaluation *state, const struct debug_term *term, uint64_t *value)
{
    *value = term->literal;
    if (term->kind == TERM_SYMBOL)
        return read_symbol(state, &term->symbol, value);
    if (term->kind == TERM_LOAD)
        return load(state, term->space, state->values[term->sources[0]], term->type, value);
    if (term->kind == TERM_OPERATION) {
        struct arithmetic_operands operands = {0};
        unsigned places[2], count = debug_source_operands(term, places);
        for (unsigned i = 0; i < count; i++) {
            unsigned bits = ir_types[term->opcode.rules[places[i]].type].bits;
            operands.values[places[i]] = state->values[term->sources[i]] & UINT64_MAX >> (64 - bits);
        }
        term->arithmetic(&term->opcode, &operands);
        *value = operands.values[0];
    }
    return true;
}

void debug_evaluate(ptxl_debugger *debugger, const debug_expression *expression, struct live_block *block,
                    unsigned warp, uint32_t lanes, ptxl_debug_value *value)
{
    const struct debug_term *result = debug_result(expression);
    *value = (ptxl_debug_value){.type = ir_types[result->type].name};
    if (result->element_type) {
        value->space = (ptxl_debug_space)result->space;
        value->element_type = ir_types[result->element_type].name;
    }
    struct evaluation state = {debugger, block, warp, .unset = false};
    FOR_EACH_LANE (lane, lanes) {
        bool valid = true;
        state.lane = lane;
        state.unset = false;
        for (uint32_t i = 0; valid && i < expression->count; i++)
            valid = evaluate_term(&state, &expression->items[i], &state.values[i]);
        value->bits[lane] = valid ? state.values[expression->count - 1] : 0;
        value->valid |= (uint32_t)valid << lane;
        value->unset |= (uint32_t)state.unset << lane;
    }
}

uint32_t debug_enabled_lanes(ptxl_debugger *debugger, const struct live_block *block, unsigned warp,
                             struct stepper_position position)
{
    struct stepper *stepper = debugger->stepper;
    struct debug_symbol guard;
    bool negated;
    if (!position.lanes || !debugger->program.language->guard(&debugger->program, position.site, &guard, &negated))
        return position.lanes;
    uint32_t enabled = 0;
    FOR_EACH_LANE (lane, position.lanes) {
        uint64_t value = 1;
        stepper->methods->read_register(stepper, debug_warp(block, warp), lane, guard.function, guard.index, guard.part,
                                        &value);
        enabled |= (uint32_t)((value != 0) != negated) << lane;
    }
    return enabled;
}

/* ---- The chosen thread ---- */

static struct live_block *chosen_block(const ptxl_debugger *debugger)
{
    return debug_find_block(debugger, debugger->chosen.block);
}

bool debug_lane_frame(ptxl_debugger *debugger, unsigned warp, unsigned lane, uint32_t frame, struct stepper_site *site)
{
    const struct live_block *block = chosen_block(debugger);
    return block && debug_locate(debugger, block, warp).alive >> lane & 1 &&
           debugger->stepper->methods->frame(debugger->stepper, debug_warp(block, warp), lane, frame, site);
}

bool debug_present_site(ptxl_debugger *debugger, struct stepper_site *site)
{
    struct thread_id chosen = debugger->chosen;
    const struct live_block *block = chosen_block(debugger);
    struct stepper_position position =
        block ? debug_locate(debugger, block, chosen.warp) : (struct stepper_position){0};
    uint32_t kernel = debugger->program.kernel;
    *site = position.site;
    if (position.lanes)
        return true;
    if (position.alive)
        return debug_lane_frame(debugger, chosen.warp,
                                position.alive >> chosen.lane & 1 ? chosen.lane : first_lane(position.alive), 0, site);
    *site = (struct stepper_site){kernel, debugger->program.functions.items[kernel].instructions.count - 1};
    return false;
}

ptxl_status debug_compile_here(ptxl_debugger *debugger, const char *text, enum ir_type type,
                               debug_expression *expression, struct diagnostic *diagnostic)
{
    struct stepper_site sites[16];
    unsigned count = 1;
    debug_present_site(debugger, sites);
    while (count < COUNT_OF(sites) &&
           debug_lane_frame(debugger, debugger->chosen.warp, debugger->chosen.lane, count - 1, &sites[count]))
        count++;
    return debug_compile(&debugger->program, sites, count, text, type, expression, diagnostic);
}

static bool evaluate_for_chosen(ptxl_debugger *debugger, const debug_expression *expression, uint64_t *bits)
{
    ptxl_debug_value value;
    debug_evaluate(debugger, expression, chosen_block(debugger), debugger->chosen.warp, 1U << debugger->chosen.lane,
                   &value);
    *bits = value.bits[debugger->chosen.lane];
    return value.valid;
}

bool debug_load_address(ptxl_debugger *debugger, const debug_expression *expression, uint64_t *address)
{
    debug_expression inner = *expression;
    inner.count = debug_result(expression)->sources[0] + 1U;
    return evaluate_for_chosen(debugger, &inner, address);
}

ptxl_status ptxl_debug_evaluate(ptxl_debugger *debugger, const char *text, ptxl_debug_value *value, ptxl_error **error)
{
    if (!debugger || !text || !value)
        return error_report_null(__func__, error);
    struct debug_call call;
    debug_expression expression = {0};
    ptxl_status status = debug_begin(&call, debugger);
    if (!status)
        status = debug_compile_here(debugger, text, IR_NONE, &expression, &call.call.diagnostic);
    if (!status) {
        ptxl_debug_value all;
        unsigned warp = debugger->chosen.warp;
        debug_evaluate(debugger, &expression, chosen_block(debugger), warp, debug_lanes_of(debugger, warp), &all);
        result_copy(value, &all, sizeof all);
    }
    free(expression.items);
    return debug_end(&call, debugger, status, error);
}

static ptxl_status assign(ptxl_debugger *debugger, const char *place, const char *text, debug_expression both[2],
                          struct diagnostic *diagnostic)
{
    if (debug_compile_here(debugger, place, IR_NONE, &both[0], diagnostic))
        return diagnostic->status;
    const struct debug_term *target = debug_result(&both[0]);
    struct edit edit = {.thread = debugger->chosen, .target = target->symbol};
    if (target->kind == TERM_LOAD) {
        edit.target.space = target->space;
        edit.size = ir_types[target->type].bits / 8;
    } else if (target->kind != TERM_SYMBOL || target->symbol.kind != DEBUG_REGISTER) {
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "%s is not a register or an element of memory", place);
    }
    if (target->kind == TERM_LOAD && target->space == IR_SPACE_PARAM)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT,
                    "a kernel's parameters cannot be changed; set the register that one is loaded into");
    if (debug_compile_here(debugger, text, target->type, &both[1], diagnostic))
        return diagnostic->status;
    const struct live_block *block = chosen_block(debugger);
    if (!block || !block->alive || debugger->stop.cannot_step)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT,
                    "the chosen block is not running, so nothing in it can be changed");
    if (!evaluate_for_chosen(debugger, &both[1], &edit.bits) ||
        (edit.size && !debug_load_address(debugger, &both[0], &edit.target.address)))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "it reads memory that is out of bounds");
    /* What a fault half did is undone, so that the instruction can be tried again. */
    if (debugger->fault.status) {
        if (debug_travel(debugger, debugger->stepper->clock, diagnostic))
            return diagnostic->status;
        debugger->stop = (ptxl_debug_stop){.reason = PTXL_STOP_STEP};
    }
    return debug_edit(debugger, edit, diagnostic);
}

ptxl_status ptxl_debug_assign(ptxl_debugger *debugger, const char *target, const char *text, ptxl_error **error)
{
    if (!debugger || !target || !text)
        return error_report_null(__func__, error);
    struct debug_call call;
    debug_expression both[2] = {{0}};
    ptxl_status status = debug_begin(&call, debugger);
    if (!status && !(status = assign(debugger, target, text, both, &call.call.diagnostic)))
        chosen_block(debugger)->warps[debugger->chosen.warp].shown |= debugger->stop.reason != PTXL_STOP_START;
    free(both[0].items);
    free(both[1].items);
    return debug_end(&call, debugger, status, error);
}

ptxl_status ptxl_debug_read(ptxl_debugger *debugger, ptxl_debug_space space, uint64_t address, void *destination,
                            size_t size, ptxl_error **error)
{
    if (!debugger || !destination)
        return error_report_null(__func__, error);
    const uint8_t *bytes = NULL;
    if ((unsigned)space < IR_SPACE_COUNT && size <= UINT32_MAX)
        bytes = find_bytes(debugger, chosen_block(debugger), debugger->chosen.warp, debugger->chosen.lane,
                           (enum ir_space)space, address, (uint32_t)size);
    if (bytes) {
        memcpy(destination, bytes, size);
        return PTXL_OK;
    }
    struct diagnostic diagnostic;
    fail(&diagnostic, PTXL_ERROR_ARGUMENT, "cannot read %zu bytes at %s address 0x%" PRIx64, size,
         space && (unsigned)space < IR_SPACE_COUNT ? ir_space_names[space] : "generic", address);
    return error_report(&diagnostic, NULL, NULL, error);
}

const char *ptxl_debug_registers(ptxl_debugger *debugger, uint32_t limit)
{
    struct stepper_site site;
    debug_present_site(debugger, &site);
    text_release(&debugger->answer);
    text_put(&debugger->answer, "");
    debugger->program.language->list_registers(&debugger->program, site, limit, &debugger->answer);
    return debugger->answer.failed ? NULL : debugger->answer.bytes;
}
