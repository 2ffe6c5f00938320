/* The control flow and calls of random programs. Each has only some of the features, so that the paths which an engine
 * keeps for simple kernels are tried as well. */
#include "engines/random_program.h"

#include "base/numbers.h"
#include "engines/random_values.h"

enum feature { BRANCHES, LOOPS, DIVERGENT_LOOPS, SWITCHES, TANGLES, CALLS, EXITS, COLLECTIVES, FEATURE_COUNT };

enum { MAX_FUNCTIONS = 3, MAX_NESTING = 4, MAX_TRIPS = 4, MAX_CASES = 5, RECURSION_DEPTH = 3 };

/* About how many statements one thread may run. */
enum { MAX_COST = 4000 };

struct callee {
    bool in_registers; /* Else its parameters are in .param space. */
    unsigned cost;
};

struct writer {
    struct random random;
    bool features[FEATURE_COUNT];
    uint32_t block;
    unsigned length; /* The most statements in each part of the kernel. */
    struct callee callees[MAX_FUNCTIONS];
    unsigned callee_count;
    unsigned labels;
    /* The function in hand. */
    struct values values;
    struct text cold; /* Blocks that stand after its end. */
    unsigned cost;
};

/* Where a statement stands. Labels are 0 if there is none. */
struct scope {
    unsigned nesting;
    unsigned repeats;
    bool whole_block; /* Every thread of the block comes here, the same number of times. */
    unsigned break_label, continue_label;
};

static void write_statements(struct writer *writer, struct scope scope, unsigned count);

static struct name label(unsigned number)
{
    return name_of("L%u", number);
}

static unsigned new_labels(struct writer *writer, unsigned count)
{
    return (writer->labels += count) - count + 1;
}

static void place_label(struct writer *writer, unsigned number)
{
    text_format(writer->values.code, "L%u:\n", number);
}

static void branch_maybe(struct writer *writer, unsigned target)
{
    EMIT(&writer->values, one_in(&writer->random, 2) ? "@$p bra $0;" : "@!$p bra $0;", label(target));
}

/* Code that may be skipped, so that its temporaries are of no use after it. */
static void write_body(struct writer *writer, struct scope scope)
{
    unsigned temporaries = writer->values.temporary_count;
    scope.nesting++;
    write_statements(writer, scope, 1 + below(&writer->random, one_in(&writer->random, 2) ? 2 : 8));
    writer->values.temporary_count = temporaries;
}

static void write_cold_branch(struct writer *writer, struct scope scope)
{
    unsigned cold = new_labels(writer, 2), join = cold + 1;
    struct text body = {0}, *code = writer->values.code;
    branch_maybe(writer, cold);
    place_label(writer, join);
    writer->values.code = &body;
    place_label(writer, cold);
    write_body(writer, scope);
    EMIT(&writer->values, "bra $0;", label(join));
    writer->values.code = code;
    text_append(&writer->cold, body.bytes, body.size);
    text_release(&body);
}

static void write_branch(struct writer *writer, struct scope scope)
{
    scope.whole_block = false;
    if (one_in(&writer->random, 5)) {
        write_cold_branch(writer, scope);
        return;
    }
    unsigned otherwise = new_labels(writer, 2), join = otherwise + 1;
    bool has_else = one_in(&writer->random, 2);
    branch_maybe(writer, otherwise);
    write_body(writer, scope);
    if (has_else)
        EMIT(&writer->values, "bra $0;", label(join));
    place_label(writer, otherwise);
    if (has_else)
        write_body(writer, scope);
    place_label(writer, join);
}

static void write_loop(struct writer *writer, struct scope scope, bool divergent)
{
    struct values *values = &writer->values;
    unsigned top = new_labels(writer, 3), next = top + 1, end = top + 2;
    struct name counter = values_new_register(values, WORD), more = values_new_register(values, PREDICATE);
    struct name trips = name_of("%u", 1 + below(&writer->random, MAX_TRIPS));
    EMIT(values, divergent ? "and.b32 $0, $w, 3;" : "mov.u32 $0, $1;", counter, trips);
    scope.repeats *= MAX_TRIPS;
    scope.whole_block &= !divergent;
    scope.break_label = divergent ? end : 0;
    bool tests_first = one_in(&writer->random, 2);
    scope.continue_label = divergent ? (tests_first ? top : next) : 0;
    place_label(writer, top);
    if (tests_first)
        EMIT(values, "setp.gt.s32 $1, $0, 0; @!$1 bra $2; sub.s32 $0, $0, 1;", counter, more, label(end));
    write_body(writer, scope);
    place_label(writer, next);
    EMIT(values, tests_first ? "bra $2;" : "sub.s32 $0, $0, 1; setp.gt.s32 $1, $0, 0; @$1 bra $2;", counter, more,
         label(top));
    place_label(writer, end);
}

/* Goes to one of `count` labels from `first` on. */
static void branch_by_table(struct writer *writer, unsigned first, unsigned count)
{
    unsigned table = new_labels(writer, 1);
    text_format(writer->values.code, "L%u: .branchtargets L%u", table, first);
    for (unsigned i = 1; i < 8; i++)
        text_format(writer->values.code, ", L%u", first + below(&writer->random, count));
    text_put(writer->values.code, ";\n");
    EMIT(&writer->values, "and.b32 $t, $w, 7; brx.idx $t, $0;", label(table));
}

static void write_switch(struct writer *writer, struct scope scope)
{
    unsigned cases = 1 + below(&writer->random, MAX_CASES), first = new_labels(writer, cases + 1);
    scope.whole_block = false;
    branch_by_table(writer, first, cases + 1);
    for (unsigned i = 0; i < cases; i++) {
        place_label(writer, first + i);
        write_body(writer, scope);
        if (!one_in(&writer->random, 4))
            EMIT(&writer->values, "bra $0;", label(first + cases));
    }
    place_label(writer, first + cases);
}

/* Blocks that jump to one another at random until their fuel is spent, which often makes irreducible loops. */
static void write_tangle(struct writer *writer, struct scope scope)
{
    struct values *values = &writer->values;
    unsigned blocks = 2 + below(&writer->random, MAX_CASES - 1), first = new_labels(writer, blocks + 1);
    struct name fuel = values_new_register(values, WORD), more = values_new_register(values, PREDICATE);
    scope.whole_block = false;
    scope.repeats *= 2;
    EMIT(values, "mov.u32 $0, $1;", fuel, name_of("%u", 2 * blocks));
    branch_maybe(writer, first + below(&writer->random, blocks));
    unsigned temporaries = values->temporary_count;
    for (unsigned i = 0; i < blocks; i++) {
        place_label(writer, first + i);
        write_body(writer, scope);
        EMIT(values, "sub.s32 $0, $0, 1; setp.gt.and.s32 $1, $0, 0, $p; @$1 bra $2;", fuel, more,
             label(first + below(&writer->random, blocks + 1)));
        values->temporary_count = temporaries;
    }
    place_label(writer, first + blocks);
}

/* Every function takes a word, a long and how much deeper it may recurse, and gives a long. */
static void call(struct writer *writer, unsigned index, struct name depth, struct name guard)
{
    struct values *values = &writer->values;
    struct name result = values_variable(values, LONG), callee = name_of("function%u", index);
    if (writer->callees[index].in_registers) {
        EMIT(values, "$3call ($0), $1, ($W, $l, $2);", result, callee, depth, guard);
        return;
    }
    unsigned other = below(&writer->random, index + 1), skip = new_labels(writer, 2);
    bool indirect = other < index && !writer->callees[other].in_registers;
    if (indirect) {
        struct name pointer = values_new_register(values, LONG);
        EMIT(values, "mov.u64 $0, $1; mov.u64 $u, function$2; selp.b64 $0, $0, $u, $p;", pointer, callee,
             name_of("%u", other));
        callee = pointer;
    }
    unsigned temporaries = values->temporary_count;
    if (guard.text[0]) {
        EMIT(values, "$0bra $1; bra $2;", guard, label(skip + 1), label(skip));
        place_label(writer, skip + 1);
    }
    EMIT(values,
         "{ .param .b32 a; .param .b64 b; .param .b32 c; .param .b64 r;\n"
         "      SHAPE: .callprototype (.param .b64 _) _ (.param .b32 _, .param .b64 _, .param .b32 _);\n"
         "      st.param.b32 [a], $W; st.param.b64 [b], $l; st.param.b32 [c], $2; call (r), $1, (a, b, c)$3;"
         " ld.param.b64 $0, [r]; }",
         result, callee, depth, name_of("%s", indirect ? ", SHAPE" : ""));
    place_label(writer, skip);
    values->temporary_count = temporaries;
}

static bool write_call(struct writer *writer, struct scope scope)
{
    unsigned index = writer->callee_count ? below(&writer->random, writer->callee_count) : 0;
    unsigned cost = scope.repeats * writer->callees[index].cost;
    if (!writer->callee_count || writer->cost + cost > MAX_COST)
        return false;
    writer->cost += cost;
    struct name depth = values_new_register(&writer->values, WORD);
    EMIT(&writer->values, "rem.u32 $0, $w, $1;", depth, name_of("%d", RECURSION_DEPTH));
    call(writer, index, depth, values_guard(&writer->values));
    return true;
}

static void write_collective(struct writer *writer)
{
    static const char *const patterns[] = {
        "vote.sync.ballot.b32 $0, $p, -1;",
        "redux.sync.add.u32 $0, $w, -1;",
        "and.b32 $t, $w, 3; match.any.sync.b32 $0, $t, -1;",
        "barrier.red.popc.u32 $0, 1, $p;",
        "barrier.sync 0; ld.shared.u32 $0, [%next_shared]; barrier.sync 0;",
        /* These need whole warps. */
        "shfl.sync.bfly.b32 $0, $w, $#, 31, -1;",
        "shfl.sync.idx.b32 $0, $w, $w, 31, -1;",
    };
    unsigned choice = below(&writer->random, COUNT_OF(patterns) - (writer->block % 32 ? 2 : 0));
    EMIT(&writer->values, patterns[choice], values_variable(&writer->values, WORD));
}

/* False if the feature does not suit the place. */
static bool write_feature(struct writer *writer, struct scope scope, enum feature feature)
{
    if (!writer->features[feature] || scope.nesting >= MAX_NESTING || writer->cost > MAX_COST)
        return false;
    switch (feature) {
    case BRANCHES: write_branch(writer, scope); return true;
    case LOOPS:
    case DIVERGENT_LOOPS: write_loop(writer, scope, feature == DIVERGENT_LOOPS); return true;
    case SWITCHES: write_switch(writer, scope); return true;
    case TANGLES: write_tangle(writer, scope); return true;
    case EXITS:
        /* A shuffle must not read a thread that has gone. */
        if (!writer->features[COLLECTIVES])
            values_emit(&writer->values, "and.b32 $t, %hash, 0x700; setp.eq.u32 %flag, $t, 0; @%flag exit;", NULL);
        return !writer->features[COLLECTIVES];
    case CALLS: return write_call(writer, scope);
    default:
        if (scope.whole_block)
            write_collective(writer);
        return scope.whole_block;
    }
}

static void write_statements(struct writer *writer, struct scope scope, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        unsigned choice = below(&writer->random, (scope.nesting + 3) * 2 * FEATURE_COUNT);
        writer->cost += scope.repeats;
        if (choice < FEATURE_COUNT && write_feature(writer, scope, (enum feature)choice))
            continue;
        if (scope.break_label && one_in(&writer->random, 8))
            branch_maybe(writer, one_in(&writer->random, 2) ? scope.break_label : scope.continue_label);
        else
            values_statement(&writer->values);
    }
}

/* From a handful of live values to far more than any register file holds. */
static void begin_function(struct writer *writer, struct text *code, bool is_kernel)
{
    static const unsigned pressures[] = {1, 2, 4, 4, 12, 40, 120};
    unsigned pressure = pressures[below(&writer->random, COUNT_OF(pressures) - (is_kernel ? 0 : 1))];
    writer->values = (struct values){.random = &writer->random, .code = code, .in_kernel = is_kernel};
    writer->values.uses_memory = !one_in(&writer->random, 3);
    for (unsigned kind = 0; kind < KIND_COUNT; kind++)
        writer->values.variables[kind] = 1 + below(&writer->random, pressure * (kind == WORD ? 3 : 1));
    writer->cost = 8 * pressure;
}

static void end_function(struct writer *writer, struct text *ptx)
{
    struct text *code = writer->values.code;
    values_declare(&writer->values, ptx);
    text_format(ptx, "%s    ret;\n%s}\n\n", code->bytes, writer->cold.bytes ? writer->cold.bytes : "");
    ptx->failed |= code->failed || writer->cold.failed;
    text_release(code);
    text_release(&writer->cold);
}

static void write_function(struct writer *writer, struct text *ptx)
{
    struct text code = {0};
    struct values *values = &writer->values;
    unsigned index = writer->callee_count;
    bool in_registers = writer->callees[index].in_registers = one_in(&writer->random, 3);
    begin_function(writer, &code, false);
    if (in_registers) {
        text_format(ptx, ".func (.reg .b64 %%result) function%u(.reg .b32 %%a, .reg .b64 %%b, .reg .b32 %%c)\n{\n",
                    index);
    } else {
        text_format(ptx, ".func (.param .b64 result) function%u(.param .b32 x, .param .b64 y, .param .b32 z)\n{\n",
                    index);
        text_put(ptx, "    .reg .b32 %a, %c;\n    .reg .b64 %b, %result;\n");
        text_put(&code, "    ld.param.b32 %a, [x]; ld.param.b64 %b, [y]; ld.param.b32 %c, [z];\n");
    }
    text_put(&code, "    mov.b32 %hash, %a;\n");
    values_begin(values);
    EMIT(values, "mov.b64 $0, %b;", values_variable(values, LONG));
    struct scope scope = {.repeats = 1, .break_label = new_labels(writer, 1)};
    scope.continue_label = scope.break_label;
    write_statements(writer, scope, 2 + below(&writer->random, 12));
    if (one_in(&writer->random, 3)) {
        struct name deeper = values_new_register(values, PREDICATE), depth = values_new_register(values, WORD);
        EMIT(values, "setp.ne.u32 $0, %c, 0; sub.u32 $1, %c, 1;", deeper, depth);
        call(writer, index, depth, name_of("@%s ", deeper.text));
        write_statements(writer, scope, 3);
        writer->cost *= RECURSION_DEPTH;
    }
    place_label(writer, scope.break_label);
    values->temporary_count = 0;
    values_end(values);
    values_emit(values, "mov.b64 %result, {%hash, $w};", NULL);
    if (!in_registers)
        text_put(&code, "    st.param.b64 [result], %result;\n");
    end_function(writer, ptx);
    /* An indirect call may reach any earlier function instead. */
    writer->callees[writer->callee_count++].cost = MAX(writer->cost, index ? writer->callees[index - 1].cost : 0);
}

static void write_kernel(struct writer *writer, struct text *ptx)
{
    struct text code = {0};
    struct values *values = &writer->values;
    begin_function(writer, &code, true);
    text_format(ptx, ".entry random(.param .u64 input, .param .u64 output) .maxntid %u\n{\n", writer->block);
    text_put(ptx, "    .reg .b32 %thread, %index;\n    .reg .b64 %input, %own_global, %own_shared, %next_shared;\n");
    text_format(
        &code,
        "    mov.u32 %%thread, %%tid.x; mov.u32 %%index, %%ctaid.x; mad.lo.u32 %%index, %%index, %u, %%thread;\n",
        writer->block);
    text_put(&code, "    ld.param.u64 %input, [input]; cvta.to.global.u64 %input, %input;\n"
                    "    ld.param.u64 %own_global, [output]; cvta.to.global.u64 %own_global, %own_global;\n");
    text_format(&code, "    mad.wide.u32 %%own_global, %%index, %d, %%own_global;\n", 4 * RANDOM_OUTPUT_WORDS);
    text_format(&code, "    rem.u32 %%hash, %%index, %d; mad.wide.u32 %%own_shared, %%hash, 4, %%input;\n",
                RANDOM_INPUT_WORDS - 1);
    text_put(&code, "    ld.global.u32 %hash, [%own_shared];\n");
    values_begin(values);
    if (values->uses_memory || writer->features[COLLECTIVES]) {
        text_format(ptx, "    .shared .align 16 .b8 tile[%u];\n", writer->block * OWN_SHARED_BYTES);
        EMIT(values,
             "mov.u64 $u, tile; mad.wide.u32 %own_shared, %thread, $0, $u;"
             " add.u32 $t, %thread, 5; rem.u32 $t, $t, $1; mad.wide.u32 %next_shared, $t, $0, $u;",
             name_of("%d", OWN_SHARED_BYTES), name_of("%u", writer->block));
        values_emit(values, "st.shared.v4.u32 [%own_shared], {$w, $w, $w, $w};", NULL);
    }
    for (unsigned part = 0; part < 7; part++) {
        write_statements(writer, (struct scope){.repeats = 1, .whole_block = true},
                         1 + below(&writer->random, writer->length));
        /* Each part's hash is kept, which shows where two engines first differ. */
        EMIT(values, "st.global.u32 [%own_global+$0], %hash;", name_of("%u", 32 + 4 * part));
    }
    values_end(values);
    values_emit(values, "st.global.u32 [%own_global+60], %hash;", NULL);
    end_function(writer, ptx);
}

struct random_program random_program_write(uint64_t seed)
{
    static const uint32_t blocks[] = {1, 7, 32, 33, 64, 96, 100, 128, 256};
    struct writer writer = {.random = {seed}};
    unsigned richness = below(&writer.random, 5);
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
        writer.features[feature] = below(&writer.random, 4) < richness;
    struct random_program program = {.block = blocks[below(&writer.random, COUNT_OF(blocks))]};
    program.grid = 1 + below(&writer.random, program.block <= 64 ? 3 : 2);
    /* A few have enough threads to fill a small GPU, and a few are too long for any store of code on the chip. */
    unsigned extreme = below(&writer.random, 12);
    if (extreme == 0) {
        program.block = 1024;
    } else if (extreme <= 2) {
        unsigned fewer = below(&writer.random, 2);
        program.grid = MIN(RANDOM_MAX_THREADS / program.block, 101) - fewer;
    }
    writer.length = extreme == 3 ? 500 : 16;
    writer.block = program.block;
    text_put(&program.ptx, ".version 8.3\n.target sm_90\n.address_size 64\n\n"
                           ".const .align 4 .u32 constants[4] = {3, 0x80000001, 0xdeadbeef, 77};\n\n");
    for (unsigned count = writer.features[CALLS] ? 1 + below(&writer.random, MAX_FUNCTIONS) : 0; count; count--)
        write_function(&writer, &program.ptx);
    write_kernel(&writer, &program.ptx);
    return program;
}
