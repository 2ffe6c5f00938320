/* Breakpoints and watchpoints. */
#include "debug/debugger.h"
#include "runtime/sized.h"

#include <stdlib.h>

const struct point *debug_breakpoint_at(ptxl_debugger *debugger, struct live_block *block, unsigned warp,
                                        struct stepper_position position, uint32_t *lanes)
{
    for (uint32_t i = 0; i < debugger->points.count; i++) {
        const struct point *point = &debugger->points.items[i];
        if (point->is_watch || !debug_same_site(point->site, position.site))
            continue;
        *lanes = position.lanes;
        if (!point->expression.count)
            return point;
        ptxl_debug_value value;
        debug_evaluate(debugger, &point->expression, block, warp, position.lanes, &value);
        *lanes = 0;
        FOR_EACH_LANE (lane, value.valid)
            *lanes |= (uint32_t)value.bits[lane] << lane;
        if (*lanes)
            return point;
    }
    return NULL;
}

const struct point *debug_update_watches(ptxl_debugger *debugger)
{
    const struct point *changed = NULL;
    for (uint32_t i = 0; i < debugger->points.count; i++) {
        struct point *point = &debugger->points.items[i];
        if (!point->is_watch)
            continue;
        ptxl_debug_value value;
        struct thread_id thread = point->thread;
        debug_evaluate(debugger, &point->expression, debug_find_block(debugger, thread.block), thread.warp,
                       1U << thread.lane, &value);
        if (value.valid && point->known && value.bits[thread.lane] != point->bits) {
            point->old_bits = point->bits;
            changed = changed ? changed : point;
        }
        point->known = value.valid;
        point->bits = value.valid ? value.bits[thread.lane] : point->bits;
    }
    return changed;
}

uint32_t debug_culprits(const ptxl_debugger *debugger, const struct point *watch, uint32_t lanes)
{
    const struct debug_term *term = debug_result(&watch->expression);
    uint32_t culprits = 1U << watch->thread.lane;
    if (term->kind == TERM_LOAD && term->space != IR_SPACE_LOCAL) {
        uint64_t address = watch->expression.items[term->sources[0]].literal;
        culprits = 0;
        FOR_EACH_LANE (lane, debugger->write.lanes)
            if (debugger->write.addresses[lane] < address + ir_types[term->type].bits / 8 &&
                address < debugger->write.addresses[lane] + debugger->write.size)
                culprits |= 1U << lane;
    }
    return culprits & lanes ? culprits & lanes : lanes;
}

void debug_release_point(struct point *point)
{
    free(point->text);
    free(point->expression.items);
}

/* Keeps the point under the next number, or after a failure releases it. */
static ptxl_status add_point(ptxl_debugger *debugger, struct point point, const char *text, ptxl_status status,
                             struct diagnostic *diagnostic)
{
    point.number = debugger->last_number + 1;
    if (!status && (!(point.text = strdup(text)) || !ARRAY_PUSH(&debugger->points, point)))
        status = fail_memory(diagnostic);
    if (status)
        debug_release_point(&point);
    return status;
}

/* False if there is none with that number. */
static bool remove_points(ptxl_debugger *debugger, uint32_t number)
{
    uint32_t before = debugger->points.count;
    debugger->points.count = 0;
    for (uint32_t i = 0; i < before; i++) {
        struct point *point = &debugger->points.items[i];
        if (point->number == number)
            debug_release_point(point);
        else
            debugger->points.items[debugger->points.count++] = *point;
    }
    return debugger->points.count < before;
}

/* Uses up the next number, or after a failure removes what was added under it. */
static void conclude_points(ptxl_debugger *debugger, ptxl_status status, uint32_t *number)
{
    if (status)
        remove_points(debugger, debugger->last_number + 1);
    else
        debugger->last_number++;
    if (!status && number)
        *number = debugger->last_number;
}

ptxl_status ptxl_debug_break(ptxl_debugger *debugger, const char *place, const char *condition, uint32_t *number,
                             ptxl_error **error)
{
    if (!debugger || !place)
        return error_report_null(__func__, error);
    struct diagnostic diagnostic;
    struct stepper_site here;
    site_list sites = {0};
    debug_present_site(debugger, &here);
    ptxl_status status = debug_find_place(&debugger->program, place, here.function, &sites, &diagnostic);
    for (uint32_t i = 0; !status && i < sites.count; i++) {
        struct point point = {.site = sites.items[i]};
        if (condition && *condition)
            status =
                debug_compile(&debugger->program, &point.site, 1, condition, IR_PRED, &point.expression, &diagnostic);
        status = add_point(debugger, point, condition ? condition : "", status, &diagnostic);
    }
    free(sites.items);
    conclude_points(debugger, status, number);
    return status ? error_report(&diagnostic, NULL, NULL, error) : PTXL_OK;
}

static ptxl_status compile_watch(ptxl_debugger *debugger, const char *text, debug_expression *expression,
                                 struct diagnostic *diagnostic)
{
    if (debug_compile_here(debugger, text, IR_NONE, expression, diagnostic))
        return diagnostic->status;
    struct debug_term load = *debug_result(expression);
    if (load.kind != TERM_LOAD)
        return PTXL_OK;
    uint64_t address;
    if (!debug_load_address(debugger, expression, &address))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the address in %s cannot be read", text);
    load.sources[0] = 0;
    expression->items[0].literal = address;
    expression->items[1] = load;
    expression->count = 2;
    return PTXL_OK;
}

ptxl_status ptxl_debug_watch(ptxl_debugger *debugger, const char *expression, uint32_t *number, ptxl_error **error)
{
    if (!debugger || !expression)
        return error_report_null(__func__, error);
    struct debug_call call;
    struct point point = {.is_watch = true, .thread = debugger->chosen};
    ptxl_status status = debug_begin(&call, debugger);
    if (!status)
        status = compile_watch(debugger, expression, &point.expression, &call.call.diagnostic);
    status = add_point(debugger, point, expression, status, &call.call.diagnostic);
    conclude_points(debugger, status, number);
    return debug_end(&call, debugger, status, error);
}

ptxl_status ptxl_debug_delete(ptxl_debugger *debugger, uint32_t number, ptxl_error **error)
{
    if (!debugger)
        return error_report_null(__func__, error);
    if (remove_points(debugger, number))
        return PTXL_OK;
    struct diagnostic diagnostic;
    fail(&diagnostic, PTXL_ERROR_NOT_FOUND, "there is no breakpoint or watchpoint %u", number);
    return error_report(&diagnostic, NULL, NULL, error);
}

void ptxl_debug_describe_point(ptxl_debugger *debugger, size_t index, ptxl_debug_point *description)
{
    ptxl_debug_point all = {0};
    size_t seen = 0;
    for (uint32_t i = 0; i < debugger->points.count && seen <= index + 1; i++) {
        const struct point *point = &debugger->points.items[i];
        seen += !i || point->number != point[-1].number;
        if (seen != index + 1 || all.sites++)
            continue;
        all.number = point->number;
        all.expression = point->text;
        if (point->is_watch) {
            all.type = ir_types[debug_result(&point->expression)->type].name;
            all.old_bits = point->old_bits;
            all.new_bits = point->bits;
        } else {
            all.line = debug_instruction_at(&debugger->program, point->site)->line;
        }
    }
    result_copy(description, &all, sizeof all);
}
