/* The limits of batches and of virtual machines. */
#include "ptxlab/vm.h"
#include "stress/capped.h"

#include <stdio.h>

static ptxl_batch *open_batch(const struct harness *harness)
{
    ptxl_batch *batch;
    ptxl_batch_options options = {sizeof options, PTXL_F32, .method = PTXL_METHOD_INTERPRETER};
    expect_done(ptxl_batch_create(harness->context, &options, &batch, &error));
    return batch;
}

static ptxl_status set_tokens(ptxl_batch *batch, uint64_t tokens, uint32_t programs, uint32_t length)
{
    ptxl_token_arrays arrays = {sizeof arrays, tokens, programs, length, .order = PTXL_ORDER_POSTFIX};
    return ptxl_batch_set_tokens(batch, &arrays, &error);
}

/* With no rows or no programs, nothing is read. */
static void sizes_of_a_batch(void **state)
{
    const struct harness *harness = *state;
    ptxl_batch *batch = open_batch(harness);
    uint64_t tokens = harness_upload(harness, NULL, sizeof(ptxl_token));
    ptxl_evaluation most = {sizeof most, PTXL_MAX_ROWS, .variables = PTXL_MAX_VARIABLES}, tall = most, wide = most;
    tall.rows++;
    wide.variables++;
    expect_done(ptxl_batch_evaluate(batch, &most, NULL, &error));
    expect_refusal(ptxl_batch_evaluate(batch, &tall, NULL, &error), PTXL_ERROR_LIMIT, "2^37");
    expect_refusal(ptxl_batch_evaluate(batch, &wide, NULL, &error), PTXL_ERROR_LIMIT, "65535");
    expect_done(set_tokens(batch, tokens, PTXL_MAX_PROGRAMS, 1));
    expect_refusal(set_tokens(batch, tokens, PTXL_MAX_PROGRAMS + 1, 1), PTXL_ERROR_LIMIT, "67108864");
    expect_done(set_tokens(batch, tokens, 1023, PTXL_MAX_TOKENS));
    expect_refusal(set_tokens(batch, tokens, 1, PTXL_MAX_TOKENS + 1), PTXL_ERROR_LIMIT, "4194304");
    expect_refusal(set_tokens(batch, tokens, 65535, 65537), PTXL_ERROR_LIMIT, "2^32 - 2");
    ptxl_batch_free(batch);
    ptxl_memory_free(harness->context, tokens);
}

/* Each program is the variable, which is 5 in every row, and the target is 0. */
static void expect_losses_of_25(const struct harness *harness, uint32_t programs, uint64_t rows)
{
    ptxl_token *tokens = malloc(programs * sizeof *tokens);
    float *losses = malloc(programs * sizeof *losses);
    assert_true(tokens && losses);
    for (uint32_t i = 0; i < programs; i++)
        tokens[i] = PTXL_TOKEN(PTXL_OP_VARIABLE, 0);
    uint64_t address = harness_upload(harness, tokens, programs * sizeof *tokens);
    ptxl_evaluation evaluation = {sizeof evaluation,
                                  rows,
                                  .variables = 1,
                                  .loss = PTXL_LOSS_MSE,
                                  .data = harness_upload(harness, &(float){5}, sizeof(float)),
                                  .variable_stride = 1,
                                  .target = harness_upload(harness, NULL, rows * sizeof(float)),
                                  .output = harness_upload(harness, NULL, programs * sizeof *losses)};
    ptxl_batch *batch = open_batch(harness);
    expect_done(set_tokens(batch, address, programs, 1));
    expect_done(ptxl_batch_evaluate(batch, &evaluation, NULL, &error));
    harness_download(harness, losses, evaluation.output, programs * sizeof *losses);
    for (uint32_t i = 0; i < programs; i++)
        assert_true(losses[i] == 25);
    ptxl_batch_free(batch);
    ptxl_memory_free(harness->context, address);
    ptxl_memory_free(harness->context, evaluation.data);
    ptxl_memory_free(harness->context, evaluation.target);
    free(tokens);
    free(losses);
}

/* The target of 2^37 rows would fill 512 GiB, so this goes only past what 32 bits can count. */
static void the_largest_batches(void **state)
{
    bool is_large = is_full() && !harness_is_simulated(*state);
    expect_losses_of_25(*state, is_large ? PTXL_MAX_PROGRAMS : 33, 1);
    expect_losses_of_25(*state, 1, is_large ? (1ULL << 32) + 1 : 1025);
}

/* Function i adds i to its first operand, to make its last result. */
static ptxl_status create_vm(const struct harness *harness, unsigned count, unsigned pops, unsigned pushes,
                             ptxl_vm **vm)
{
    char names[241][8];
    const char *functions[COUNT_OF(names) + 1] = {0};
    struct text source = {0};
    text_format(&source, PTX_HEADER);
    for (unsigned i = 0; i < count; i++) {
        snprintf(names[i], sizeof names[i], "f%u", i % 1000);
        functions[i] = names[i];
        text_format(&source, ".func (.param .align 4 .b8 r[%u]) f%u(", 4 * pushes, i);
        for (unsigned k = 0; k < pops; k++)
            text_format(&source, "%s.param .b32 a%u", k ? ", " : "", k);
        text_format(&source, ") { .reg .u32 v; ld.param.u32 v, [a0]; add.u32 v, v, %u; st.param.u32 [r + %u], v; }\n",
                    i, 4 * (pushes - 1));
    }
    ptxl_vm_options options = {sizeof options, .functions = functions};
    ptxl_status status = ptxl_vm_create(harness->context, source.bytes, source.size, &options, vm, &error);
    text_release(&source);
    return status;
}

struct result {
    uint32_t value, fault;
};

/* The program pushes a constant of 7 so many times, and then has one more token. */
static struct result run_vm(const struct harness *harness, ptxl_vm *vm, uint32_t pushes, ptxl_token last,
                            ptxl_vm_run_options options)
{
    ptxl_token tokens[PTXL_MAX_DEPTH + 2];
    for (uint32_t i = 0; i <= pushes; i++)
        tokens[i] = i < pushes ? PTXL_TOKEN(PTXL_VM_CONSTANT, 0) : last;
    ptxl_token_arrays arrays = {sizeof arrays,
                                harness_upload(harness, tokens, (pushes + 1) * sizeof *tokens),
                                .programs = 1,
                                .length = pushes + 1,
                                .constants = harness_upload(harness, &(uint32_t){7}, sizeof(uint32_t)),
                                .constant_count = 1};
    struct result result;
    options.size = sizeof options;
    options.rows = 1;
    options.output = harness_upload(harness, NULL, sizeof result);
    options.faults = options.output + offsetof(struct result, fault);
    ptxl_status status = ptxl_vm_run(vm, &arrays, &options, &error);
    harness_download(harness, &result, options.output, sizeof result);
    ptxl_memory_free(harness->context, arrays.tokens);
    ptxl_memory_free(harness->context, arrays.constants);
    if (options.max_depth > PTXL_MAX_DEPTH)
        expect_refusal(status, PTXL_ERROR_LIMIT, "4096");
    else
        expect_done(status);
    return result;
}

static void virtual_machines(void **state)
{
    const ptxl_token last_function = PTXL_VM_FIRST_FUNCTION + 239, push = PTXL_TOKEN(PTXL_VM_CONSTANT, 0);
    const ptxl_vm_run_options usual = {0}, deep = {.max_depth = 4096}, brief = {.max_steps = 9};
    ptxl_vm *vm;
    expect_refusal(create_vm(*state, 241, 1, 1, &vm), PTXL_ERROR_LIMIT, "240");
    expect_refusal(create_vm(*state, 1, 9, 1, &vm), PTXL_ERROR_LIMIT, "8");
    expect_refusal(create_vm(*state, 1, 1, 9, &vm), PTXL_ERROR_INPUT, "8");
    expect_done(create_vm(*state, 1, 8, 8, &vm));
    ptxl_vm_free(vm);
    /* ptxas takes half a minute over the widest. */
    expect_done(create_vm(*state, 240, is_full() ? 8 : 1, is_full() ? 8 : 1, &vm));
    assert_int_equal(run_vm(*state, vm, 4096, last_function, deep).value, 7 + 239);
    assert_int_equal(run_vm(*state, vm, 4096, push, deep).fault, PTXL_FAULT_DEPTH);
    run_vm(*state, vm, 0, push, (ptxl_vm_run_options){.max_depth = 4097});
    assert_int_equal(run_vm(*state, vm, 63, push, usual).value, 7);
    assert_int_equal(run_vm(*state, vm, 64, push, usual).fault, PTXL_FAULT_DEPTH);
    assert_int_equal(run_vm(*state, vm, 8, push, brief).value, 7);
    assert_int_equal(run_vm(*state, vm, 9, push, brief).fault, PTXL_FAULT_STEPS);
    assert_int_equal(run_vm(*state, vm, 0, PTXL_TOKEN(PTXL_VM_JUMP, 0), usual).fault, PTXL_FAULT_STEPS);
    ptxl_vm_free(vm);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(sizes_of_a_batch), cmocka_unit_test(the_largest_batches),
                                       cmocka_unit_test(virtual_machines)};
    return capped_main(argc, argv, tests, COUNT_OF(tests));
}
