#include "debug/probes.h"

#include "ptx/ptx.h"
#include "ptx/specials.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>

/* How long earlier warps may run on after a stop, in nanoseconds. They may be waiting for the warp that stopped. */
enum { GRACE = 250 * 1000 * 1000 };

struct prober {
    const struct probe_plan *plan;
    const struct ir_module *module;
    const struct ir_function *function; /* That `repeats` is for. */
    bool *repeats;                      /* By instruction: a loop or a recursion may come back to it. */
    struct text *text;
};

/* In `format`, `#` begins the name of one of the probe's own registers or labels. */
static void __attribute__((format(printf, 2, 3))) emit(struct prober *prober, const char *format, ...)
{
    struct text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&line, format, arguments);
    va_end(arguments);
    prober->text->failed |= line.failed;
    for (char *rest = line.failed ? NULL : line.bytes; rest;) {
        text_put(prober->text, strsep(&rest, "#"));
        text_put(prober->text, rest ? "$ptxlab_" : " ");
    }
    text_release(&line);
}

static void open_probe(struct prober *prober)
{
    emit(prober, "{ .reg .b64 #control, #key, #a, #b, #at; .reg .b32 #w, #x, #active, #hits; .reg .b16 #h;");
    emit(prober, ".reg .pred #p, #leads; mov.b64 #control, %" PRIu64 ";", prober->plan->control);
}

static void compute_key(struct prober *prober)
{
    const struct engine_launch *launch = &prober->plan->debugger->launch;
    emit(prober, "mov.b32 #w, %%ctaid.z; mov.b32 #x, %%ctaid.y; mad.lo.u32 #w, #w, %u, #x;", launch->grid[1]);
    emit(prober, "mov.b32 #x, %%ctaid.x; cvt.u64.u32 #key, #x; mad.wide.u32 #key, #w, %u, #key;", launch->grid[0]);
    emit(prober, "mov.b32 #w, %%tid.z; mov.b32 #x, %%tid.y; mad.lo.u32 #w, #w, %u, #x;", launch->block[1]);
    emit(prober, "mov.b32 #x, %%tid.x; mad.lo.u32 #w, #w, %u, #x; shr.u32 #w, #w, 5;", launch->block[0]);
    emit(prober, "shl.b64 #key, #key, 5; cvt.u64.u32 #a, #w; or.b64 #key, #key, #a;");
}

static void set_deadline(struct prober *prober, const char *guard, uint64_t nanoseconds)
{
    emit(prober, "mov.u64 #a, %%globaltimer; add.u64 #a, #a, %" PRIu64 ";", nanoseconds);
    emit(prober, "@%s red.global.min.u64 [#control+%zu], #a;", guard, offsetof(struct probe_control, deadline));
}

static void choose_blocks(struct prober *prober)
{
    const struct probe_plan *plan = prober->plan;
    const struct finished_blocks *finished = &plan->debugger->finished;
    open_probe(prober);
    compute_key(prober);
    emit(prober, "shr.u64 #a, #key, 5; setp.lt.u64 #p, #a, %" PRIu64 ";", finished->first);
    emit(prober, "setp.ge.or.u64 #p, #a, %" PRIu64 ", #p;", plan->end_block);
    for (uint32_t i = 0; i < finished->later.count; i++)
        emit(prober, "setp.eq.or.u64 #p, #a, %" PRIu64 ", #p;", finished->later.items[i]);
    emit(prober, "@#p exit;");
    if (plan->budget_seconds) {
        emit(prober, "mov.b32 #x, %%laneid; or.b32 #x, #x, #w; setp.eq.u32 #leads, #x, 0;");
        set_deadline(prober, "#leads", (uint64_t)(plan->budget_seconds * 1e9));
    }
    emit(prober, "}");
}

/* Ends a thread that comes after a stop. Past a barrier that is every thread of the block, since the warp that stopped
 * did not do its share. */
static void check_for_stop(struct prober *prober, bool after_barrier)
{
    open_probe(prober);
    emit(prober, "ld.volatile.global.v2.b64 {#at, #b}, [#control]; and.b64 #a, #at, #b;");
    emit(prober, "setp.eq.s64 #p, #a, -1; @#p bra #done;");
    compute_key(prober);
    emit(prober, "or.b64 #key, #key, %d; setp.%s.u64 #p, #at, #key; @#p exit;",
         after_barrier ? MACHINE_MAX_WARPS - 1 : 0, after_barrier ? "le" : "lt");
    emit(prober, "mov.u64 #a, %%globaltimer; setp.ge.u64 #p, #a, #b;");
    emit(prober, "@#p st.volatile.global.b32 [#control+%zu], 1; @#p exit; #done: }",
         offsetof(struct probe_control, cut_short));
}

/* Leaves the register's bits in #a, and the high half of a .b128 in #b. */
static void widen_register(struct prober *prober, uint32_t index)
{
    struct text name = {0};
    append_register_name(prober->function, index, &name);
    prober->text->failed |= name.failed;
    switch (name.failed ? 0 : ir_types[prober->function->register_types.items[index]].bits) {
    case 1: emit(prober, "selp.b64 #a, 1, 0, %s;", name.bytes); break;
    case 8: emit(prober, "cvt.u64.u8 #a, %s;", name.bytes); break;
    case 16: emit(prober, "mov.b16 #h, %s; cvt.u64.u16 #a, #h;", name.bytes); break;
    case 32: emit(prober, "mov.b32 #w, %s; cvt.u64.u32 #a, #w;", name.bytes); break;
    case 64: emit(prober, "mov.b64 #a, %s;", name.bytes); break;
    case 128: emit(prober, "mov.b128 {#a, #b}, %s;", name.bytes); break;
    default: break;
    }
    text_release(&name);
}

static void print_symbol(struct prober *prober, const struct debug_symbol *symbol, uint32_t term)
{
    uint64_t value = symbol->address;
    if (symbol->kind == DEBUG_REGISTER) {
        widen_register(prober, symbol->index);
        emit(prober, "mov.b64 #t%u, %s;", term, symbol->part ? "#b" : "#a");
    } else if (symbol->kind == DEBUG_SPECIAL && symbol->index == IR_SPECIAL_WARPID) {
        compute_key(prober);
        emit(prober, "and.b64 #t%u, #key, %d;", term, MACHINE_MAX_WARPS - 1);
    } else if (symbol->kind == DEBUG_SPECIAL) {
        emit(prober, "mov.b32 #w, %s; cvt.u64.u32 #t%u, #w;", ptx_specials[symbol->index].name, term);
    } else {
        if (symbol->kind == DEBUG_PARAMETER) {
            value = 0;
            memcpy(&value, prober->plan->debugger->parameters + symbol->index, ir_types[symbol->type].bits / 8);
        }
        emit(prober, "mov.b64 #t%u, %" PRIu64 ";", term, value);
    }
}

static void print_operation(struct prober *prober, const struct debug_term *term, uint32_t index)
{
    unsigned places[2], first = term->sources[0], second = term->sources[1];
    const char *spelling = term->opcode.spelling;
    if (term->opcode.op == IR_OP_SETP)
        emit(prober, "%s #p, #t%u, #t%u; selp.b64 #t%u, 1, 0, #p;", spelling, first, second, index);
    else if (term->opcode.op == IR_OP_SHL || term->opcode.op == IR_OP_SHR)
        emit(prober, "cvt.u32.u64 #w, #t%u; %s #t%u, #t%u, #w;", second, spelling, index, first);
    else if (debug_source_operands(term, places) == 2)
        emit(prober, "%s #t%u, #t%u, #t%u;", spelling, index, first, second);
    else
        emit(prober, "%s #t%u, #t%u;", spelling, index, first);
}

/* Leaves the lanes that meet it in #hits. */
static void test_condition(struct prober *prober, const debug_expression *condition)
{
    emit(prober, ".reg .b64 #t<%u>; mov.b64 #t0, 1;", MAX(condition->count, 1));
    for (uint32_t i = 0; i < condition->count; i++) {
        const struct debug_term *term = &condition->items[i];
        if (term->kind == TERM_LITERAL)
            emit(prober, "mov.b64 #t%u, %" PRIu64 ";", i, term->literal);
        else if (term->kind == TERM_SYMBOL)
            print_symbol(prober, &term->symbol, i);
        else
            print_operation(prober, term, i);
    }
    emit(prober, "setp.ne.u64 #p, #t%u, 0; activemask.b32 #active;", MAX(condition->count, 1) - 1);
    emit(prober, "vote.sync.ballot.b32 #hits, #p, #active;");
}

/* Leaves in #at a record, if the warp is the earliest to have stopped; else ends it. */
static void claim_record(struct prober *prober)
{
    compute_key(prober);
    emit(prober, "mov.b32 #x, %%laneid; bfind.u32 #w, #active; setp.eq.u32 #leads, #x, #w; mov.b64 #b, 0;");
    emit(prober, "@#leads atom.global.min.u64 #b, [#control], #key; setp.gt.u64 #p, #b, #key; mov.b32 #x, -1;");
    emit(prober, "@#p atom.global.add.u32 #x, [#control+%zu], 1;", offsetof(struct probe_control, records));
    set_deadline(prober, "#p", GRACE);
    emit(prober, "membar.gl; shfl.sync.idx.b32 #x, #x, #w, 31, #active; setp.ge.u32 #p, #x, %d; @#p exit;",
         PROBE_RECORDS);
    emit(prober, "cvt.u64.u32 #at, #x; mad.lo.u64 #at, #at, %" PRIu64 ", #control;", prober->plan->record_bytes);
    emit(prober, "add.u64 #at, #at, %zu;", sizeof(struct probe_control));
}

/* The active lanes share the work, a byte each. */
static void save_shared(struct prober *prober)
{
    emit(prober, "mov.b32 #x, %%lanemask_lt; and.b32 #x, #x, #active; popc.b32 #x, #x; popc.b32 #active, #active;");
    emit(prober, "#copy: setp.ge.u32 #p, #x, %u; @#p bra #copied;", prober->plan->shared_bytes);
    emit(prober, "ld.shared.u8 #w, [#x+%d]; cvt.u64.u32 #a, #x; add.u64 #a, #a, #at;", IR_SHARED_START);
    emit(prober,
         "st.global.u8 [#a+%zu], #w; add.u32 #x, #x, #active; bra #copy; #copied:", sizeof(struct probe_record));
}

static void probe_breakpoint(struct prober *prober, uint32_t point)
{
    const struct probe_plan *plan = prober->plan;
    const register_list *registers = &plan->registers[point];
    open_probe(prober);
    test_condition(prober, &plan->debugger->points.items[point].expression);
    emit(prober, "setp.eq.u32 #p, #hits, 0; @#p bra #done;");
    claim_record(prober);
    emit(prober, "st.global.b64 [#at], #key; st.global.b32 [#at+%zu], %u;", offsetof(struct probe_record, point),
         point);
    emit(prober, "st.global.b32 [#at+%zu], #active; st.global.b32 [#at+%zu], #hits;",
         offsetof(struct probe_record, active), offsetof(struct probe_record, hits));
    if (plan->shared_bytes)
        save_shared(prober);
    emit(prober, "mov.b32 #x, %%laneid; mad.wide.u32 #at, #x, 8, #at;");
    uint64_t offset = sizeof(struct probe_record) + align_up(plan->shared_bytes, 8);
    for (uint32_t i = 0; i < registers->count; i++) {
        widen_register(prober, registers->items[i]);
        bool is_wide = prober->function->register_types.items[registers->items[i]] == IR_B128;
        for (int half = 0; half <= is_wide; half++, offset += PROBE_ROW_BYTES)
            emit(prober, "st.global.b64 [#at+%" PRIu64 "], %s;", offset, half ? "#b" : "#a");
    }
    emit(prober, "exit; #done: }");
}

static void find_repeats(struct prober *prober, const struct ir_function *function)
{
    free(prober->repeats);
    prober->function = function;
    if (!(prober->repeats = calloc(function->instructions.count, sizeof *prober->repeats)))
        return;
    prober->repeats[0] = function->is_kernel || prober->plan->debugger->kernel->layout.recursive;
    for (uint32_t i = 0; i < function->instructions.count; i++) {
        const struct ir_instruction *instruction = &function->instructions.items[i];
        enum ir_op op = prober->module->opcodes.items[instruction->opcode].op;
        prober->repeats[i] |=
            op == IR_OP_BRX ||
            (op == IR_OP_BRA && function->labels.items[ir_operands(function, instruction)->index].instruction <= i);
    }
}

static bool prints(const struct ir_module *module, const struct ir_function *function, uint32_t index)
{
    const struct ir_instruction *instruction = &function->instructions.items[index];
    if (module->opcodes.items[instruction->opcode].op != IR_OP_CALL)
        return false;
    struct ir_operand callee = ir_operands(function, instruction)[IR_CALL_CALLEE];
    return callee.kind == IR_OPERAND_FUNCTION && strcmp(module->functions.items[callee.index].name, "vprintf") == 0;
}

bool probes_leave_out_output(const ptxl_debugger *debugger)
{
    const struct ir_layout *layout = &debugger->kernel->layout;
    for (uint32_t i = 0; i < layout->functions.count; i++)
        if (strcmp(debugger->program.functions.items[layout->functions.items[i]].name, "vprintf") == 0)
            return true;
    return false;
}

static void annotate(void *user, const struct ir_function *function, uint32_t index, bool after, struct text *text)
{
    struct prober *prober = user;
    const ptxl_debugger *debugger = prober->plan->debugger;
    struct stepper_site site = {(uint32_t)(function - prober->module->functions.items), index};
    bool searches = prober->plan->registers, skipped = searches && prints(prober->module, function, index);
    if (!debugger->program.functions.items[site.function].reached)
        return;
    if (prober->function != function)
        find_repeats(prober, function);
    if ((text->failed |= !prober->repeats))
        return;
    if (after) {
        if (skipped)
            emit(prober, " #skip: }");
        if (debug_instruction_at(&debugger->program, site)->traits & DEBUG_BARRIER)
            check_for_stop(prober, true);
        return;
    }
    if (site.function == debugger->program.kernel && index == 0)
        choose_blocks(prober);
    if (prober->repeats[index])
        check_for_stop(prober, false);
    for (uint32_t i = 0; searches && i < debugger->points.count; i++)
        if (debug_same_site(debugger->points.items[i].site, site))
            probe_breakpoint(prober, i);
    if (skipped)
        emit(prober, "{ bra.uni #skip;");
}

ptxl_status probes_add(const struct probe_plan *plan, struct ir_module **module, struct diagnostic *diagnostic)
{
    struct text text = {0};
    struct prober prober = {plan, plan->debugger->kernel->module->ir, .text = &text};
    struct ptx_print_options options = {.kernel = IR_NO_INDEX, .annotate = annotate, .user = &prober};
    ptxl_status status = ptx_print(prober.module, &options, &text, diagnostic);
    if (!status)
        status = ptx_parse(text.bytes, text.size, module, diagnostic);
    free(prober.repeats);
    text_release(&text);
    return status;
}
