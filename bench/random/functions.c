/* The functions of random programs, and their calls. */
#include "random/writer.h"

#include "base/numbers.h"

#include <inttypes.h>

enum { RECURSION_DEPTH = 3 };

/* Patterns. In a call, $0 is the result, $1 the callee, $2 the depth and $3 the prototype, with its comma. */
static const struct {
    const char *results, *parameters, *entry, *exit, *call;
} conventions[CONVENTION_COUNT] = {
    [IN_REGISTERS] = {".reg .b64 %result", ".reg .b32 %a, .reg .b32 %c, .reg .b64 %b", "", "", NULL},
    [IN_SCALARS] = {".param .b64 result", ".param .b32 x, .param .b64 y, .param .b32 z",
                    "ld.param.b32 %a, [x]; ld.param.b64 %b, [y]; ld.param.b32 %c, [z];",
                    "st.param.b64 [result], %result;",
                    "{ .param .b32 a; .param .b64 b; .param .b32 c; .param .b64 r;\n"
                    "      SHAPE: .callprototype (.param .b64 _) _ (.param .b32 _, .param .b64 _, .param .b32 _);\n"
                    "      st.param.b32 [a], $W; st.param.b64 [b], $l; st.param.b32 [c], $2; call (r), $1, (a, b, c)$3;"
                    " ld.param.b64 $0, [r]; }"},
    /* The last field points at a word in the caller's frame, which the callee changes. */
    [IN_STRUCTURES] =
        {".param .align 8 .b8 result[16]", ".param .align 8 .b8 x[32]",
         "ld.param.u8 %c, [x+1]; ld.param.s16 $t, [x+2]; ld.param.b32 %a, [x+4]; add.u32 %a, %a, $t;\n"
         "    ld.param.v2.b32 {$t, $v}, [x+8]; mov.b64 %b, {$v, $t}; ld.param.b64 $u, [x+24];\n"
         "    ld.u32 $t, [$u]; mad.lo.u32 $t, $t, 5, %a; st.u32 [$u], $t;",
         "mov.b64 {$t, $v}, %result; st.param.v2.b32 [result], {$t, $v}; st.param.b16 [result+10], $h;",
         "{ .local .u32 cell; .param .align 8 .b8 a[32]; .param .align 8 .b8 r[16];\n"
         "      SHAPE: .callprototype (.param .align 8 .b8 _[16]) _ (.param .align 8 .b8 _[32]);\n"
         "      st.local.u32 [cell], $w; cvta.local.u64 $u, cell;\n"
         "      st.param.b8 [a+1], $2; st.param.b16 [a+2], $h; st.param.b32 [a+4], $W; st.param.b64 [a+8], $l;\n"
         "      st.param.b64 [a+24], $u; call (r), $1, (a)$3; ld.param.b64 $0, [r]; ld.param.u16 $t, [r+10];\n"
         "      ld.local.u32 $v, [cell]; xor.b32 %hash, %hash, $t; mad.lo.u32 %hash, %hash, 31, $v; }"},
    /* More than any convention has registers for. */
    [IN_BULK] =
        {".param .align 16 .b8 result[96]",
         ".param .b32 z, .param .align 16 .b8 x[80], .param .b64 y, .param .align 8 .b8 far[160]",
         "ld.param.b32 %c, [z]; ld.param.b64 %b, [y]; ld.param.v4.b32 {%a, _, $t, _}, [x+64]; xor.b32 %a, %a, $t;\n"
         "    ld.param.b32 $t, [x+4]; ld.param.b32 $v, [far+156]; mad.lo.u32 %a, %a, $t, $v;",
         "st.param.b64 [result+88], %result; st.param.b32 [result+4], $W;",
         "{ .param .b32 a; .param .align 16 .b8 b[80]; .param .b64 c; .param .align 8 .b8 d[160]; .param .align 16 .b8 "
         "r[96];\n"
         "      SHAPE: .callprototype (.param .align 16 .b8 _[96]) _\n"
         "        (.param .b32 _, .param .align 16 .b8 _[80], .param .b64 _, .param .align 8 .b8 _[160]);\n"
         "      st.param.b32 [a], $2; st.param.b32 [b+4], $W; st.param.v4.b32 [b+64], {$w, $w, $w, $w};\n"
         "      st.param.b64 [c], $L; st.param.b32 [d+156], $w; call (r), $1, (a, b, c, d)$3;\n"
         "      ld.param.b64 $0, [r+88]; ld.param.b32 $t, [r+4]; mad.lo.u32 %hash, %hash, 31, $t; }"},
};

static struct name function_name(const struct writer *writer, unsigned index)
{
    return name_of("function%u_%" PRIu64, index, writer->source.seed);
}

static void call(struct writer *writer, unsigned index, struct name depth, struct name guard)
{
    struct values *values = &writer->values;
    const struct callee *chosen = &writer->callees[index];
    struct name result = values_variable(values, LONG), callee = function_name(writer, index);
    if (chosen->convention == IN_REGISTERS) {
        EMIT(values, "$3call ($0), $1, ($W, $2, $L);", result, callee, depth, guard);
        return;
    }
    unsigned other = below(values->random, index + 1), skip = random_new_labels(writer, 2);
    const struct callee *rival = &writer->callees[other];
    bool indirect = writer->may_call_indirectly && rival->convention == chosen->convention && !rival->is_collective &&
                    !chosen->is_collective;
    if (indirect) {
        struct name pointer = values_new_register(values, LONG);
        EMIT(values, "mov.u64 $0, $1; mov.u64 $u, $2; selp.b64 $0, $0, $u, $p;", pointer, callee,
             function_name(writer, other));
        callee = pointer;
    }
    unsigned temporaries = values->temporary_count;
    if (guard.text[0]) {
        EMIT(values, "$0bra $1; bra $2;", guard, label(skip + 1), label(skip));
        random_place_label(writer, skip + 1);
    }
    EMIT(values, conventions[chosen->convention].call, result, callee, depth, name_of("%s", indirect ? ", SHAPE" : ""));
    random_place_label(writer, skip);
    values->temporary_count = temporaries;
}

bool random_write_call(struct writer *writer, struct scope scope)
{
    struct values *values = &writer->values;
    unsigned index = writer->callee_count ? below(values->random, writer->callee_count) : 0;
    const struct callee *callee = &writer->callees[index];
    unsigned cost = scope.repeats * callee->cost;
    if (!writer->callee_count || writer->cost + cost > MAX_COST || (callee->is_collective && !scope.whole_block))
        return false;
    writer->cost += cost;
    struct name depth = values_new_register(values, WORD);
    EMIT(values, "mul.hi.u32 $0, $w, $1;", depth, name_of("%d", RECURSION_DEPTH));
    call(writer, index, depth, callee->is_collective ? name_of("%s", "") : values_guard(values));
    return true;
}

/* Mostly a handful of live values, but now and then more of one kind than any register file holds. */
void random_begin_function(struct writer *writer, struct text *code, bool is_kernel)
{
    static const unsigned crowds[KIND_COUNT] = {300, 60, 150, 24, 100, 60};
    struct random *random = &writer->source.random;
    struct values *values = &writer->values;
    *values = (struct values){.source = &writer->source, .random = random, .code = code, .in_kernel = is_kernel};
    values->uses_memory = one_in(random, is_kernel ? 2 : 3) && !writer->source.has_no_guards;
    unsigned pressure = one_in(random, 6) ? 10 : 2;
    writer->cost = 0;
    writer->way_out = NULL;
    writer->may_allocate = true;
    writer->has_dived = !is_kernel;
    for (unsigned kind = 0; kind < KIND_COUNT; kind++) {
        bool crowded = one_in(random, (kind == PREDICATE ? 6 : 20) * (is_kernel ? 1 : 3));
        values->registers[kind] = values->variables[kind] =
            1 + below(random, crowded ? crowds[kind] : pressure * (kind == WORD ? 3 : 1));
        writer->cost += 2 * values->variables[kind];
    }
}

struct scope random_enter_together(struct writer *writer)
{
    struct scope scope = {.repeats = 1, .whole_block = true};
    if (writer->features[COLLECTIVES]) {
        scope.members = values_new_register(&writer->values, WORD);
        EMIT(&writer->values, "setp.eq.u32 $q, %hash, %hash; vote.sync.ballot.b32 $0, $q, -1;", scope.members);
    }
    return scope;
}

void random_end_function(struct writer *writer, struct text *ptx)
{
    struct text *code = writer->values.code, *cold = &writer->values.cold;
    values_declare(&writer->values, ptx);
    text_format(ptx, "%s    ret;\n%s}\n\n", code->size ? code->bytes : "", cold->size ? cold->bytes : "");
    ptx->failed |= code->failed || cold->failed;
    text_release(code);
    text_release(cold);
}

static void write_recursion(struct writer *writer, struct scope scope)
{
    struct values *values = &writer->values;
    struct step step = step_begin(values);
    struct name deeper = values_new_register(values, PREDICATE), depth = values_new_register(values, WORD);
    EMIT(values, "setp.ne.u32 $0, %c, 0; sub.u32 $1, %c, 1;", deeper, depth);
    call(writer, writer->callee_count, depth, name_of("@%s ", deeper.text));
    step_end(values, step);
    random_write_statements(writer, scope, 2);
    writer->cost *= RECURSION_DEPTH;
}

void random_write_function(struct writer *writer)
{
    struct text code = {0};
    struct values *values = &writer->values;
    struct random *random = &writer->source.random;
    unsigned index = writer->callee_count;
    struct callee *callee = &writer->callees[index];
    callee->convention = below(random, CONVENTION_COUNT);
    callee->is_collective = writer->features[COLLECTIVES] && one_in(random, 3);
    random_begin_function(writer, &code, false);
    text_format(&callee->text, ".func (%s) %s(%s)\n{\n", conventions[callee->convention].results,
                function_name(writer, index).text, conventions[callee->convention].parameters);
    if (callee->convention != IN_REGISTERS)
        text_put(&callee->text, "    .reg .b32 %a, %c;\n    .reg .b64 %b, %result;\n");
    values_emit(values, conventions[callee->convention].entry, NULL);
    text_put(&code, "    mov.b32 %hash, %a;\n");
    values_begin(values);
    values_memory_begin(values);
    EMIT(values, "mov.b64 $0, %b;", values_variable(values, LONG));
    unsigned end = random_new_labels(writer, 1);
    struct scope scope = callee->is_collective
                             ? random_enter_together(writer)
                             : (struct scope){.repeats = 1, .break_label = end, .continue_label = end};
    bool recurses = !callee->is_collective && one_in(random, 3);
    /* At every level, ptxas 13.0 loses the frame of a function with an alloca that it cannot copy into its caller. */
    writer->may_allocate = !recurses && !writer->may_call_indirectly;
    writer->way_out = callee->is_collective ? NULL : conventions[callee->convention].exit;
    random_write_statements(writer, scope, 1 + below(random, 8));
    if (recurses)
        write_recursion(writer, scope);
    random_place_label(writer, end);
    values->temporary_count = 0;
    values_end(values);
    values_memory_end(values);
    values_emit(values, "mov.b64 %result, {%hash, $w};", NULL);
    values_emit(values, conventions[callee->convention].exit, NULL);
    random_end_function(writer, &callee->text);
    /* An indirect call may reach any earlier function instead. */
    callee->cost = MAX(writer->cost, index ? writer->callees[index - 1].cost : 0);
    writer->callee_count++;
}
