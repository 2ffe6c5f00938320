/* Random programs for a machine with opcodes of every shape, at several widths, against a plain stack in C. */
#include "ptxlab/vm.h"

#include "base/numbers.h"
#include "base/random.h"
#include "base/text.h"
#include "support/harness.h"

#include <string.h>

enum { PROGRAMS = 120, LENGTH = 150, ROWS = 37, VARIABLES = 2, CONSTANTS = 3, DEPTH = 12, STEPS = 200, MAX_WORDS = 8 };
enum { SUBTRACT = PTXL_VM_FIRST_FUNCTION, LOW_BIT, SPLIT, SEVEN, DISCARD, FUNCTION_END };

static const char *const names[] = {"subtract", "low_bit", "split", "seven", "discard", NULL};

struct value {
    uint32_t words[MAX_WORDS];
};

/* Word by word: a - b; a's lowest bit; a + 1 and then a × 3; 7; nothing. A 64-bit value is a scalar, as nvcc has it. */
static void write_functions(unsigned words, struct text *text)
{
    static const struct {
        unsigned inputs, outputs;
        const char *results[2];
    } shapes[] = {{2, 1, {"sub.u32 %r, %a, %b;"}},
                  {1, 1, {"and.b32 %r, %a, %first;"}},
                  {1, 2, {"add.u32 %r, %a, 1;", "mul.lo.u32 %r, %a, 3;"}},
                  {0, 1, {"mov.u32 %r, 7;"}},
                  {1, 0, {NULL}}};
    text_put(text, ".version 8.0\n.target sm_75\n.address_size 64\n");
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        text_put(text, ".func ");
        if (shapes[i].outputs)
            text_format(text, "(.param .align 4 .b8 r[%u]) ", 4 * words * shapes[i].outputs);
        text_format(text, "%s(", names[i]);
        for (unsigned input = 0; input < shapes[i].inputs; input++)
            text_format(text, words == 2 ? "%s.param .b64 %c" : "%s.param .align 4 .b8 %c[%u]", input ? ", " : "",
                        "ab"[input], 4 * words);
        text_put(text, ") {\n.reg .b32 %a, %b, %r, %first; .reg .b64 %wide;\n");
        for (unsigned word = 0; word < words * shapes[i].outputs; word++) {
            for (unsigned input = 0; input < shapes[i].inputs; input++)
                text_format(
                    text,
                    words == 2
                        ? "ld.param.b64 %%wide, [%1$c]; shr.b64 %%wide, %%wide, 8*%2$u; cvt.u32.u64 %%%1$c, %%wide;"
                        : "ld.param.b32 %%%1$c, [%1$c+%2$u];",
                    "ab"[input], word % words * 4);
            text_format(text, "mov.u32 %%first, %d; %s st.param.b32 [r+%u], %%r;\n", word == 0,
                        shapes[i].results[word / words], 4 * word);
        }
        text_put(text, "ret;\n}\n");
    }
}

struct job {
    unsigned words;
    ptxl_token tokens[PROGRAMS][LENGTH];
    uint32_t data[VARIABLES * ROWS * MAX_WORDS], constants[CONSTANTS * MAX_WORDS];
    uint32_t output[PROGRAMS * ROWS * MAX_WORDS], faults[PROGRAMS][ROWS];
};

static const struct effect {
    unsigned needs;
    int change;
} effects[FUNCTION_END] = {[PTXL_VM_VARIABLE] = {0, 1},
                           [PTXL_VM_CONSTANT] = {0, 1},
                           [PTXL_VM_COPY] = {1, 1},
                           [PTXL_VM_SWAP] = {1, 0},
                           [PTXL_VM_DROP] = {1, -1},
                           [PTXL_VM_JUMP_IF] = {1, -1},
                           [PTXL_VM_JUMP_UNLESS] = {1, -1},
                           [SUBTRACT] = {2, -1},
                           [LOW_BIT] = {1, 0},
                           [SPLIT] = {1, 1},
                           [SEVEN] = {0, 1},
                           [DISCARD] = {1, -1}};

static void compute(const struct job *job, ptxl_token token, unsigned row, struct value *top)
{
    unsigned index = PTXL_TOKEN_INDEX(token);
    for (unsigned i = 0; i < job->words; i++) {
        uint32_t *word = &top->words[i], old = *word;
        switch (token % 256) {
        case PTXL_VM_VARIABLE: top[1].words[i] = job->data[(index * ROWS + row) * job->words + i]; break;
        case PTXL_VM_CONSTANT: top[1].words[i] = job->constants[index * job->words + i]; break;
        case PTXL_VM_COPY: top[1].words[i] = (top - index)->words[i]; break;
        case PTXL_VM_SWAP: *word = (top - index)->words[i], (top - index)->words[i] = old; break;
        case SUBTRACT: top[-1].words[i] -= old; break;
        case LOW_BIT: *word &= i == 0; break;
        case SPLIT: *word = old + 1, top[1].words[i] = old * 3; break;
        case SEVEN: top[1].words[i] = 7; break;
        default: break;
        }
    }
}

static ptxl_fault simulate(const struct job *job, const ptxl_token *tokens, unsigned row, struct value *result)
{
    struct value stack[DEPTH + 2] = {0}, zero = {0};
    unsigned depth = 0;
    for (unsigned place = 0, steps = 0; place < LENGTH && tokens[place] % 256 != PTXL_VM_END; steps++) {
        ptxl_token token = tokens[place++];
        unsigned op = token % 256, index = PTXL_TOKEN_INDEX(token);
        if (steps == STEPS)
            return PTXL_FAULT_STEPS;
        if (op >= FUNCTION_END || (op > PTXL_VM_JUMP_UNLESS && op < SUBTRACT))
            return PTXL_FAULT_OPERATOR;
        if (depth < effects[op].needs || ((op == PTXL_VM_COPY || op == PTXL_VM_SWAP) && index >= depth))
            return PTXL_FAULT_UNDERFLOW;
        bool is_set = memcmp(&stack[depth], &zero, sizeof zero) != 0;
        bool jumps = op == PTXL_VM_JUMP || op == (is_set ? PTXL_VM_JUMP_IF : PTXL_VM_JUMP_UNLESS);
        if ((op == PTXL_VM_VARIABLE && index >= VARIABLES) || (op == PTXL_VM_CONSTANT && index >= CONSTANTS) ||
            (jumps && index > LENGTH))
            return PTXL_FAULT_INDEX;
        if (depth + effects[op].change > DEPTH)
            return PTXL_FAULT_DEPTH;
        compute(job, token, row, &stack[depth]);
        depth += effects[op].change;
        place = jumps ? index : place;
    }
    *result = stack[depth];
    return depth ? PTXL_FAULT_NONE : PTXL_FAULT_UNDERFLOW;
}

/* Sound if no jump is taken, but for a rare token of noise. */
static void write_program(ptxl_token *tokens, struct random *random)
{
    static const unsigned ops[] = {
        PTXL_VM_VARIABLE, PTXL_VM_VARIABLE, PTXL_VM_CONSTANT, PTXL_VM_COPY, PTXL_VM_SWAP, PTXL_VM_DROP,
        SUBTRACT,         SUBTRACT,         SUBTRACT,         SPLIT,        SEVEN,        DISCARD,
        LOW_BIT};
    for (unsigned place = 0, depth = 0; place < LENGTH;) {
        uint64_t bits = random_next(random), index = bits >> 40;
        unsigned op = ops[bits % COUNT_OF(ops)];
        if (place && tokens[place - 1] == LOW_BIT && bits >> 8 & 1)
            op = PTXL_VM_JUMP + (bits >> 9) % 3;
        if (depth < effects[op].needs || depth + effects[op].change > DEPTH - 1)
            continue;
        index = op == PTXL_VM_VARIABLE   ? index % VARIABLES
                : op == PTXL_VM_CONSTANT ? index % CONSTANTS
                : op <= PTXL_VM_SWAP     ? index % MAX(depth, 1)
                : op < SUBTRACT          ? MAX(place + index % 12, 3) - 3
                                         : 0;
        tokens[place++] = (bits >> 16) % 900 ? PTXL_TOKEN(op, index) : (ptxl_token)(bits >> 26) & 0xffff1f;
        depth += effects[op].change;
    }
}

static ptxl_status create(const struct harness *harness, unsigned words, ptxl_vm_options options, ptxl_vm **vm,
                          ptxl_error **error)
{
    struct text source = {0};
    write_functions(words, &source);
    options.size = sizeof options;
    ptxl_status status = ptxl_vm_create(harness->context, source.bytes, source.size, &options, vm, error);
    text_release(&source);
    return status;
}

static void run(const struct harness *harness, struct job *job)
{
    size_t value_bytes = job->words * sizeof(uint32_t);
    ptxl_vm *vm;
    ptxl_error *error;
    harness_check(
        create(harness, job->words, (ptxl_vm_options){.value_bits = 32 * job->words, .functions = names}, &vm, &error),
        &error);
    ptxl_token_arrays programs = {.size = sizeof programs,
                                  .tokens = harness_upload(harness, job->tokens, sizeof job->tokens),
                                  .programs = PROGRAMS,
                                  .length = LENGTH,
                                  .constants = harness_upload(harness, job->constants, CONSTANTS * value_bytes),
                                  .constant_count = CONSTANTS};
    ptxl_vm_run_options options = {.size = sizeof options,
                                   .rows = ROWS,
                                   .variables = VARIABLES,
                                   .max_steps = STEPS,
                                   .max_depth = DEPTH,
                                   .data = harness_upload(harness, job->data, value_bytes * VARIABLES * ROWS),
                                   .output = harness_upload(harness, NULL, value_bytes * PROGRAMS * ROWS),
                                   .faults = harness_upload(harness, NULL, sizeof job->faults)};
    harness_check(ptxl_vm_run(vm, &programs, &options, &error), &error);
    harness_download(harness, job->output, options.output, value_bytes * PROGRAMS * ROWS);
    harness_download(harness, job->faults, options.faults, sizeof job->faults);
    ptxl_memory_free(harness->context, programs.tokens);
    ptxl_memory_free(harness->context, programs.constants);
    ptxl_memory_free(harness->context, options.data);
    ptxl_vm_free(vm);
}

static void random_programs_match_a_plain_stack(void **state)
{
    static struct job job;
    static const unsigned widths[] = {1, 2, 5, 8};
    unsigned outcomes[PTXL_FAULT_STEPS + 1] = {0};
    for (size_t width = 0; width < COUNT_OF(widths); width++) {
        struct random random = {job.words = widths[width]};
        for (size_t i = 0; i < COUNT_OF(job.data); i++)
            job.constants[i % COUNT_OF(job.constants)] = ~(job.data[i] = (uint32_t)random_next(&random));
        for (unsigned i = 0; i < PROGRAMS; i++)
            write_program(job.tokens[i], &random);
        run(*state, &job);
        for (unsigned i = 0; i < PROGRAMS * ROWS; i++) {
            struct value expected = {0};
            ptxl_fault fault = simulate(&job, job.tokens[i / ROWS], i % ROWS, &expected);
            assert_int_equal(job.faults[i / ROWS][i % ROWS], fault);
            assert_memory_equal(&job.output[i * job.words], fault ? &(struct value){0} : &expected,
                                job.words * sizeof(uint32_t));
            outcomes[fault]++;
        }
    }
    for (ptxl_fault fault = 0; fault <= PTXL_FAULT_STEPS; fault++)
        assert_true(fault == PTXL_FAULT_LEFTOVER || outcomes[fault] > (fault ? 10 : 1000));
}

static void expect_refusal(const struct harness *harness, ptxl_vm_options options, const char *words)
{
    ptxl_vm *vm;
    ptxl_error *error;
    assert_int_not_equal(create(harness, 1, options, &vm, &error), PTXL_OK);
    if (!strstr(ptxl_error_text(error), words))
        fail_msg("'%s' lacks '%s'", ptxl_error_text(error), words);
    ptxl_error_free(error);
}

static void wrong_functions_are_named(void **state)
{
    expect_refusal(*state, (ptxl_vm_options){.functions = (const char *[]){"subtrakt", NULL}},
                   "did you mean 'subtract'");
    expect_refusal(*state, (ptxl_vm_options){.name = "ops.ptx", .value_bits = 64, .functions = names},
                   "ops.ptx:4:1: error: parameter 1 of subtract must be a .param of 8 bytes");
    expect_refusal(*state, (ptxl_vm_options){.value_bits = 288}, "up to 256");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_programs_match_a_plain_stack),
                                       cmocka_unit_test(wrong_functions_are_named)};
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
