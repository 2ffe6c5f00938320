#include "random/program.h"

#include "base/numbers.h"
#include "random/writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PARTS = 7 };

uint32_t random_input(uint32_t index)
{
    return (uint32_t)random_next(&(struct random){index});
}

/* %uniform is the same in all of a block. */
static void write_opening(struct writer *writer, const struct random_program *program, struct text *ptx)
{
    static const unsigned register_limits[] = {32, 33, 40, 48, 64, 96, 128};
    struct values *values = &writer->values;
    text_format(ptx, "// --grid %u --block %u\n", program->grid, program->block);
    text_format(ptx, ".entry %s(.param .u64 input, .param .u64 output, .param .align 16 .b8 extra[16]) .maxntid %u",
                program->kernel, program->block);
    unsigned limit = PICK(values->random, register_limits);
    if (one_in(values->random, 2) && limit * program->block <= 65536)
        text_format(ptx, " .maxnreg %u", limit);
    text_put(ptx, "\n{\n    .reg .b32 %thread, %threads, %index, %uniform;\n"
                  "    .reg .b64 %input, %own_global, %own_shared, %next_shared, %generic_global, %generic_shared;\n");
    EMIT(values,
         "mov.u32 %thread, %tid.x; mov.u32 %threads, %ntid.x; mov.u32 %uniform, %ctaid.x;\n"
         "    ld.param.u64 %own_global, [output]; cvta.to.global.u64 %own_global, %own_global;\n"
         "    mad.lo.u32 %index, %uniform, %threads, %thread; mad.wide.u32 %own_global, %index, $0, %own_global;\n"
         "    rem.u32 %uniform, %uniform, $1; mad.lo.u32 %index, %uniform, %threads, %thread; add.u32 %uniform, "
         "%uniform, 3;\n"
         "    ld.param.u64 %input, [input]; cvta.to.global.u64 %input, %input;\n"
         "    and.b32 %hash, %index, $2; mad.wide.u32 %own_shared, %hash, 4, %input; ld.global.u32 %hash, "
         "[%own_shared];\n"
         "    add.u32 %hash, %hash, %index;",
         name_of("%d", 4 * RANDOM_OUTPUT_WORDS), name_of("%u", program->grid), name_of("%d", RANDOM_INPUT_WORDS - 1));
    values_begin(values);
    if (values->uses_memory || writer->features[COLLECTIVES]) {
        text_format(ptx, "    .shared .align 16 .b8 tile[%u];\n", program->block * OWN_SHARED_BYTES);
        EMIT(values,
             "mov.u64 $u, tile; mad.wide.u32 %own_shared, %thread, $0, $u;\n"
             "    add.u32 $t, %thread, 1; setp.lt.u32 $q, $t, %threads; selp.u32 $t, $t, 0, $q;"
             " mad.wide.u32 %next_shared, $t, $0, $u;",
             name_of("%d", OWN_SHARED_BYTES));
        values_emit(values, "st.shared.v4.u32 [%own_shared], {$w, $w, %hash, %index};", NULL);
    }
    values_memory_begin(values);
}

/* `length` is the most statements in each part. */
static void write_kernel(struct writer *writer, const struct random_program *program, unsigned length, struct text *ptx)
{
    struct text code = {0};
    struct values *values = &writer->values;
    random_begin_function(writer, &code, true);
    write_opening(writer, program, ptx);
    struct scope scope = random_enter_together(writer);
    for (unsigned part = 0; part < PARTS; part++) {
        random_write_statements(writer, scope, 1 + below(values->random, length));
        /* Each part's hash is kept, which shows where two engines first differ. */
        struct step step = step_begin(values);
        EMIT(values, "st.global.u32 [%own_global+$0], %hash;", name_of("%u", OWN_GLOBAL_BYTES + 4 * part));
        step_end(values, step);
    }
    values_drop_temporaries(values, 0);
    values_end(values);
    values_memory_end(values);
    EMIT(values, "st.global.u32 [%own_global+$0], %hash;", name_of("%u", OWN_GLOBAL_BYTES + 4 * PARTS));
    random_end_function(writer, ptx);
}

/* Puts before the kernel the functions and variables that it needs. */
static void assemble(struct writer *writer, struct text code, struct random_program *program)
{
    for (unsigned i = writer->callee_count; i-- > 0;) {
        struct text *function = &writer->callees[i].text;
        if (!code.failed && strstr(code.bytes, name_of("function%u_", i).text)) {
            text_append(function, code.bytes, code.size);
            text_release(&code);
            code = *function;
        } else {
            text_release(function);
        }
    }
    text_put(&program->ptx, RANDOM_HEADER);
    program->ptx.failed |= code.failed;
    if (!code.failed) {
        program->calls_indirectly = strstr(code.bytes, ", SHAPE") != NULL;
        values_memory_declare_module(writer->source.seed, code.bytes, &program->ptx);
        text_append(&program->ptx, code.bytes, code.size);
    }
    text_release(&code);
}

struct random_program random_program_write(uint64_t seed, const bool *omitted)
{
    static const uint32_t blocks[] = {1, 7, 32, 32, 33, 64, 64, 96, 100, 128, 256};
    static const unsigned lengths[] = {1, 2, 2, 2, 3, 3, 4, 6, 10};
    struct random_program program = {0};
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return (struct random_program){.ptx.failed = true};
    writer->source = (struct source){.random = {seed}, .seed = seed, .omitted = omitted};
    struct random *random = &writer->source.random;
    /* A few have the largest block, a few the deepest nest, and a few are too long for any store of code on the chip.
     */
    unsigned extreme = below(random, 400);
    bool is_long = extreme < 2;
    writer->source.has_no_guards = extreme == 0 || one_in(random, 16);
    writer->source.polls = one_in(random, 5);
    writer->source.reuses_registers = one_in(random, 3);
    writer->source.keeps_temporaries = one_in(random, 4);
    writer->deepest = extreme % 50 == 49 ? 16 : USUAL_NESTING;
    unsigned richness = writer->source.has_no_guards ? 0 : below(random, 6);
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
        writer->features[feature] = below(random, 5) < richness;
    writer->source.uses_op_table = one_in(random, 2);
    writer->may_call_indirectly = one_in(random, 3);
    writer->features[STACK] &= one_in(random, 4);
    writer->block = program.block = extreme >= 390 ? 1024 : extreme >= 382 ? 640 : PICK(random, blocks);
    program.grid = 1 + below(random, program.block <= 64 ? 3 : 1);
    snprintf(program.kernel, sizeof program.kernel, "random%" PRIu64, seed);
    for (unsigned count = writer->features[CALLS] ? 1 + below(random, MAX_FUNCTIONS) : 0; count; count--)
        random_write_function(writer);
    struct text kernel = {0};
    write_kernel(writer, &program, is_long ? 160 : PICK(random, lengths), &kernel);
    assemble(writer, kernel, &program);
    program.steps = writer->source.steps;
    free(writer);
    return program;
}
