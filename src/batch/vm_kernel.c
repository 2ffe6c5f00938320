/* It is laid out as the formula interpreter is: a program to a warp, code paged into shared memory, the top in
 * registers, a window beneath it, and the rest in global memory with lanes side by side.
 *
 * But a jump may depend on the row, so each lane has its own place and its own depth, and all is checked as it runs.
 * The warp runs the lowest place that any lane is at. Lanes that are further on wait there, and so meet again. */
#include "batch/vm_kernel.h"

#include "ptxlab/vm.h"

enum { WINDOW = 4, PAGE_TOKENS = 128, PAGE_BYTES = PAGE_TOKENS * sizeof(ptxl_token), WORD_ROW_BYTES = 32 * 4 };

struct writer {
    struct text *text;
    unsigned words;
    unsigned entry_bytes; /* Of one of the stack's values, for the whole warp. */
    unsigned labels;
};

#define put(w, ...) text_format((w)->text, __VA_ARGS__)

/* Writes a line for each word of a value. In `format`, %1$u is the word and %2$u its offset. */
static void put_words(struct writer *w, unsigned stride, const char *format)
{
    for (unsigned word = 0; word < w->words; word++)
        put(w, format, word, word * stride);
}

/* ---- The stack. %entry counts from its bottom, and the first %spilled entries are in global memory. ---- */

static void locate_entry(struct writer *w)
{
    put(w,
        "and.b32 %%a, %%entry, %u; setp.lt.u32 %%p, %%entry, %%spilled; selp.u32 %%a, %%entry, %%a, %%p;\n"
        "selp.u64 %%address, %%own_spill, %%window, %%p; mad.wide.u32 %%address, %%a, %u, %%address;\n",
        WINDOW - 1, w->entry_bytes);
}

static void need_values(struct writer *w, unsigned count)
{
    put(w, "setp.lt.u32 %%p, %%depth, %u; @%%p bra $underflow;\n", count);
}

/* Afterwards the top is free to be set. */
static void push(struct writer *w)
{
    unsigned label = w->labels++;
    put(w,
        "setp.ge.u32 %%p, %%depth, %%max_depth; @%%p bra $too_deep;\n"
        "sub.u32 %%entry, %%depth, 1; add.u32 %%depth, %%depth, 1; setp.eq.u32 %%p, %%depth, 1; @%%p bra $pushed%u;\n",
        label);
    locate_entry(w);
    put(w,
        "sub.u32 %%a, %%entry, %%spilled; setp.lt.u32 %%p, %%a, %u; @%%p bra $room%u;\n"
        "mad.wide.u32 %%other, %%spilled, %u, %%own_spill; add.u32 %%spilled, %%spilled, 1;\n",
        WINDOW, label, w->entry_bytes);
    put_words(w, WORD_ROW_BYTES, "ld.u32 %%moved%1$u, [%%address+%2$u];\n");
    put_words(w, WORD_ROW_BYTES, "st.u32 [%%other+%2$u], %%moved%1$u;\n");
    put(w, "$room%u:\n", label);
    put_words(w, WORD_ROW_BYTES, "st.u32 [%%address+%2$u], %%top%1$u;\n");
    put(w, "$pushed%u:\n", label);
}

/* The value beneath the top, if there is one, replaces it. */
static void pop(struct writer *w)
{
    put(w, "sub.u32 %%depth, %%depth, 1; sub.u32 %%entry, %%depth, 1;\n");
    locate_entry(w);
    put(w, "setp.ne.u32 %%p, %%depth, 0; min.u32 %%spilled, %%spilled, %%entry;\n");
    put_words(w, WORD_ROW_BYTES, "@%%p ld.u32 %%top%1$u, [%%address+%2$u];\n");
}

/* ---- Opcodes ---- */

static void write_leaves(struct writer *w)
{
    put(w, "$variable: setp.ge.u32 %%p, %%index, %%variables; @%%p bra $bad_index;\n"
           "cvt.u64.u32 %%leaf, %%index; mad.lo.u64 %%leaf, %%leaf, %%rows, %%row;\n");
    put(w, "mad.lo.u64 %%leaf, %%leaf, %u, %%data; bra $leaf;\n", w->words * 4);
    put(w, "$constant: setp.ge.u32 %%p, %%index, %%constant_count; @%%p bra $bad_index;\n");
    put(w, "mad.wide.u32 %%leaf, %%index, %u, %%constants;\n$leaf:\n", w->words * 4);
    push(w);
    put_words(w, 4, "ld.global.u32 %%top%1$u, [%%leaf+%2$u];\n");
    put(w, "bra $next;\n");
}

static void write_shuffles(struct writer *w)
{
    put(w, "$copy: setp.ge.u32 %%p, %%index, %%depth; @%%p bra $underflow;\n");
    push(w);
    put(w, "sub.u32 %%entry, %%entry, %%index;\n");
    locate_entry(w);
    put_words(w, WORD_ROW_BYTES, "ld.u32 %%top%1$u, [%%address+%2$u];\n");
    put(w, "bra $next;\n$swap: setp.ge.u32 %%p, %%index, %%depth; @%%p bra $underflow;\n"
           "setp.eq.u32 %%p, %%index, 0; @%%p bra $next; not.b32 %%a, %%index; add.u32 %%entry, %%depth, %%a;\n");
    locate_entry(w);
    put_words(w, WORD_ROW_BYTES, "ld.u32 %%moved%1$u, [%%address+%2$u];\n");
    put_words(w, WORD_ROW_BYTES, "st.u32 [%%address+%2$u], %%top%1$u; mov.b32 %%top%1$u, %%moved%1$u;\n");
    put(w, "bra $next;\n$drop:\n");
    need_values(w, 1);
    pop(w);
    put(w, "bra $next;\n");
}

static void write_jumps(struct writer *w)
{
    put(w, "$test:\n");
    need_values(w, 1);
    put(w, "mov.b32 %%b, 0;\n");
    put_words(w, 0, "or.b32 %%b, %%b, %%top%1$u;\n");
    pop(w);
    put(w, "setp.eq.u32 %%p, %%op, %d; setp.ne.xor.u32 %%p, %%b, 0, %%p; @%%p bra $next;\n", PTXL_VM_JUMP_IF);
    put(w, "$jump: setp.gt.u32 %%p, %%index, %%length; @%%p bra $bad_index; mov.u32 %%place, %%index; bra $next;\n");
}

static void write_endings(struct writer *w)
{
    static const char *const labels[] = {[PTXL_FAULT_OPERATOR] = "bad_op",
                                         [PTXL_FAULT_INDEX] = "bad_index",
                                         [PTXL_FAULT_UNDERFLOW] = "underflow",
                                         [PTXL_FAULT_DEPTH] = "too_deep",
                                         [PTXL_FAULT_STEPS] = "too_long"};
    for (ptxl_fault fault = PTXL_FAULT_OPERATOR; fault <= PTXL_FAULT_STEPS; fault++)
        if (labels[fault])
            put(w, "$%s: mov.u32 %%fault, %d; bra $stop;\n", labels[fault], fault);
    put(w, "$end:\n");
    need_values(w, 1);
    put(w, "$stop: mov.u32 %%place, -1; bra $next;\n");
}

static bool is_array(const struct ir_variable *variable)
{
    return variable->size != variable->element_bytes;
}

static void declare_like(struct writer *w, const struct ir_variable *variable, const char *name, unsigned number)
{
    put(w, ".param .align %u .%s %s%u", variable->alignment, ir_types[variable->type].name, name, number);
    put(w, is_array(variable) ? "[%u];\n" : ";\n", (unsigned)(variable->size / variable->element_bytes));
}

/* A 64-bit scalar has to be written and read whole. */
static bool is_wide_scalar(const struct ir_variable *variable)
{
    return !is_array(variable) && variable->size == 8;
}

static void pass_argument(struct writer *w, const struct ir_variable *parameter, unsigned number)
{
    if (is_wide_scalar(parameter))
        put(w, "mov.b64 %%other, {%%held%u, %%held%u}; st.param.b64 [vm$argument%u], %%other;\n", 2 * number,
            2 * number + 1, number);
    for (unsigned word = 0; !is_wide_scalar(parameter) && word < w->words; word++)
        put(w, "st.param.b32 [vm$argument%u+%u], %%held%u;\n", number, 4 * word, number * w->words + word);
}

/* Nothing may come between the stores of a call's arguments and the call, so they wait in %held. */
static void write_call(struct writer *w, const struct ir_module *module, const struct ir_function *function)
{
    const struct ir_variable *variables = module->variables.items;
    const struct ir_variable *result = function->results.count ? &variables[function->results.items[0].index] : NULL;
    unsigned inputs = function->parameters.count;
    put(w, "{\n");
    for (unsigned i = 0; i < inputs; i++) {
        const struct ir_variable *parameter = &variables[function->parameters.items[i].index];
        declare_like(w, parameter, "vm$argument", i);
        pass_argument(w, parameter, i);
    }
    if (result)
        declare_like(w, result, "vm$result", 0);
    put(w, "call %s%s, (", result ? "(vm$result0), " : "", function->name);
    for (unsigned i = 0; i < inputs; i++)
        put(w, "%svm$argument%u", i ? ", " : "", i);
    put(w, ");\n");
    if (result && is_wide_scalar(result))
        put(w, "ld.param.b64 %%other, [vm$result0]; mov.b64 {%%held0, %%held1}, %%other;\n");
    for (unsigned word = 0; result && !is_wide_scalar(result) && word < result->size / 4; word++)
        put(w, "ld.param.b32 %%held%u, [vm$result0+%u];\n", word, 4 * word);
    put(w, "}\n");
}

static void write_function(struct writer *w, const struct ir_module *module, const struct ir_function *function)
{
    unsigned inputs = function->parameters.count, outputs = 0;
    if (function->results.count)
        outputs = (unsigned)(module->variables.items[function->results.items[0].index].size / 4 / w->words);
    need_values(w, inputs);
    /* The first result takes the first operand's place, with no pop and push. */
    for (unsigned i = inputs; i--;) {
        for (unsigned word = 0; word < w->words; word++)
            put(w, "mov.b32 %%held%u, %%top%u;\n", i * w->words + word, word);
        if (i || !outputs)
            pop(w);
    }
    write_call(w, module, function);
    for (unsigned i = 0; i < outputs; i++) {
        if (i || !inputs)
            push(w);
        for (unsigned word = 0; word < w->words; word++)
            put(w, "mov.b32 %%top%u, %%held%u;\n", word, i * w->words + word);
    }
    put(w, "bra $next;\n");
}

/* ---- The kernel ---- */

static void write_heading(struct writer *w)
{
    const char *separator = "";
    put(w, "\n.visible .entry %s(", VM_KERNEL_NAME);
#define DECLARE(name, bits) put(w, "%s.param .u" #bits " vm$" #name, separator), separator = ", ";
    VM_PARAMETERS(DECLARE)
#undef DECLARE
    put(w, ") .maxntid %d, 1, 1\n{\n", VM_WARPS * 32);
#define READ(name, bits) put(w, ".reg .u" #bits " %%" #name "; ld.param.u" #bits " %%" #name ", [vm$" #name "];\n");
    VM_PARAMETERS(READ)
#undef READ
    put(w,
        ".reg .pred %%p, %%live; .reg .b32 %%top<%u>, %%moved<%u>, %%held<%u>;\n"
        ".reg .b32 %%a, %%b, %%lane, %%page, %%page_start, %%lowest, %%place, %%op, %%index, %%steps, %%fault;\n"
        ".reg .b32 %%depth, %%spilled, %%entry;\n"
        ".reg .b64 %%task, %%warps, %%groups, %%program, %%row, %%code, %%window, %%own_spill, %%address, %%other, "
        "%%leaf;\n"
        ".shared .align 16 .b8 vm$shared[%u];\n",
        w->words, w->words, VM_MAX_VALUES * w->words, VM_WARPS * (PAGE_BYTES + WINDOW * w->entry_bytes));
    put(w,
        "mov.u32 %%lane, %%laneid; mov.u32 %%a, %%tid.x; shr.u32 %%a, %%a, 5; mov.u32 %%page, vm$shared;\n"
        "mad.lo.u32 %%page, %%a, %u, %%page; mad.lo.u32 %%b, %%lane, 4, %%page; add.u32 %%b, %%b, %u;\n"
        "cvt.u64.u32 %%window, %%b; cvta.shared.u64 %%window, %%window;\n"
        "mov.u32 %%b, %%nctaid.x; mul.wide.u32 %%warps, %%b, %u;\n"
        "mov.u32 %%b, %%ctaid.x; mad.lo.u32 %%a, %%b, %u, %%a; cvt.u64.u32 %%task, %%a;\n"
        "mul.lo.u32 %%b, %%max_depth, %u; mad.wide.u32 %%own_spill, %%a, %%b, %%spill;\n"
        "mad.wide.u32 %%own_spill, %%lane, 4, %%own_spill; add.u64 %%groups, %%rows, 31; shr.u64 %%groups, %%groups, "
        "5;\n",
        PAGE_BYTES + WINDOW * w->entry_bytes, PAGE_BYTES, VM_WARPS, VM_WARPS, w->entry_bytes);
}

/* A task is one program over 32 rows. */
static void begin_task(struct writer *w)
{
    put(w, "$task: div.u64 %%program, %%task, %%groups; cvt.u64.u32 %%other, %%programs;\n"
           "setp.ge.u64 %%p, %%program, %%other; @%%p ret;\n"
           "mul.lo.u64 %%row, %%program, %%groups; sub.u64 %%row, %%task, %%row; cvt.u64.u32 %%other, %%lane;\n"
           "mad.lo.u64 %%row, %%row, 32, %%other; setp.lt.u64 %%live, %%row, %%rows; selp.u32 %%place, 0, -1, %%live;\n"
           "mul.wide.u32 %%other, %%length, 4; mad.lo.u64 %%code, %%program, %%other, %%tokens;\n"
           "mov.u32 %%page_start, -1; mov.u32 %%depth, 0; mov.u32 %%spilled, 0; mov.u32 %%steps, 0; mov.u32 %%fault, "
           "0;\n");
    put_words(w, 0, "mov.b32 %%top%1$u, 0;\n");
}

/* After anything but a jump, the lanes that ran are still the lowest, so there is no need to look. */
static void find_token(struct writer *w)
{
    put(w, "$gather: mov.u32 %%lowest, %%place;\n");
    for (unsigned distance = 16; distance; distance /= 2)
        put(w, "shfl.sync.bfly.b32 %%a, %%lowest, %u, 31, -1; min.u32 %%lowest, %%lowest, %%a;\n", distance);
    put(w,
        "setp.eq.u32 %%p, %%lowest, -1; @%%p bra.uni $done;\n"
        "$fetch: and.b32 %%a, %%lowest, -%d; setp.eq.u32 %%p, %%a, %%page_start; @%%p bra.uni $paged;\n"
        "mov.u32 %%page_start, %%a; bar.warp.sync -1;\n",
        PAGE_TOKENS);
    for (unsigned first = 0; first < PAGE_TOKENS; first += 32)
        put(w,
            "add.u32 %%a, %%page_start, %%lane; add.u32 %%a, %%a, %u; setp.lt.u32 %%p, %%a, %%length; mov.u32 %%b, 0;\n"
            "mad.wide.u32 %%address, %%a, 4, %%code; @%%p ld.global.u32 %%b, [%%address];\n"
            "mad.lo.u32 %%a, %%lane, 4, %%page; st.shared.u32 [%%a+%u], %%b;\n",
            first, 4 * first);
    put(w,
        "bar.warp.sync -1;\n"
        "$paged: sub.u32 %%a, %%lowest, %%page_start; mad.lo.u32 %%a, %%a, 4, %%page; ld.shared.u32 %%index, [%%a];\n"
        "and.b32 %%op, %%index, 255; shr.u32 %%index, %%index, 8;\n");
}

static void dispatch(struct writer *w, size_t functions)
{
    put(w, "$handlers: .branchtargets $end, $variable, $constant, $copy, $swap, $drop, $jump, $test, $test");
    for (unsigned op = PTXL_VM_JUMP_UNLESS + 1; op < PTXL_VM_FIRST_FUNCTION; op++)
        put(w, ", $bad_op");
    for (size_t i = 0; i < functions; i++)
        put(w, ", $function%zu", i);
    put(w,
        ", $bad_op;\nsetp.ne.u32 %%p, %%place, %%lowest; @%%p bra $next;\n"
        "setp.ne.u32 %%p, %%op, 0; setp.eq.and.u32 %%p, %%steps, %%max_steps, %%p; @%%p bra $too_long;\n"
        "add.u32 %%steps, %%steps, 1; add.u32 %%place, %%place, 1; min.u32 %%a, %%op, %zu; brx.idx %%a, $handlers;\n",
        PTXL_VM_FIRST_FUNCTION + functions);
}

static void end_token_and_task(struct writer *w)
{
    put(w,
        "$next: add.u32 %%lowest, %%lowest, 1; setp.eq.u32 %%p, %%place, %%lowest; vote.sync.any.pred %%p, %%p, -1;\n"
        "sub.u32 %%a, %%op, %d; setp.gt.and.u32 %%p, %%a, %d, %%p; @%%p bra.uni $fetch; bra.uni $gather;\n"
        "$done: mad.lo.u64 %%row, %%program, %%rows, %%row; mad.lo.u64 %%address, %%row, %u, %%output;\n"
        "setp.eq.u32 %%p, %%fault, 0;\n",
        PTXL_VM_JUMP, PTXL_VM_JUMP_UNLESS - PTXL_VM_JUMP, w->words * 4);
    put_words(w, 4, "selp.b32 %%a, %%top%1$u, 0, %%p; @%%live st.global.u32 [%%address+%2$u], %%a;\n");
    put(w, "setp.ne.and.u64 %%p, %%faults, 0, %%live; mad.lo.u64 %%address, %%row, 4, %%faults;\n"
           "@%%p st.global.u32 [%%address], %%fault; add.u64 %%task, %%task, %%warps; bra.uni $task;\n}\n");
}

void vm_write_kernel(const struct ir_module *module, const uint32_t *functions, size_t count, unsigned words,
                     struct text *text)
{
    struct writer w = {.text = text, .words = words, .entry_bytes = words * WORD_ROW_BYTES};
    write_heading(&w);
    begin_task(&w);
    find_token(&w);
    dispatch(&w, count);
    write_leaves(&w);
    write_shuffles(&w);
    write_jumps(&w);
    for (size_t i = 0; i < count; i++) {
        put(&w, "$function%zu:\n", i);
        write_function(&w, module, &module->functions.items[functions[i]]);
    }
    write_endings(&w);
    end_token_and_task(&w);
}
