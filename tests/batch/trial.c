#include "trial.h"

#include <math.h>
#include <stdlib.h>

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    assert_non_null(memory);
    return memory;
}

static double *random_numbers(struct random *random, size_t count)
{
    double *numbers = allocate(count, sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = tree_number(random);
    return numbers;
}

struct trial trial_create(const struct harness *harness, uint32_t programs, uint32_t length, uint32_t variables,
                          uint32_t rows)
{
    struct random random = {rows};
    struct trial trial = {.harness = harness,
                          .options = {.size = sizeof trial.options, .method = PTXL_METHOD_INTERPRETER},
                          .tokens = allocate((size_t)programs * length, sizeof(ptxl_token)),
                          .programs = programs,
                          .length = length,
                          .constant_count = 50,
                          .variables = variables,
                          .rows = rows,
                          .faults = allocate(programs, sizeof(uint32_t))};
    trial.constants = random_numbers(&random, trial.constant_count);
    trial.data = random_numbers(&random, (size_t)variables * rows);
    trial.target = random_numbers(&random, rows);
    trial.weights = random_numbers(&random, rows);
    for (uint32_t row = 0; row < rows; row++)
        trial.weights[row] = fmax(trial.weights[row], 0);
    return trial;
}

void trial_release(struct trial *trial)
{
    free(trial->tokens);
    free(trial->constants);
    free(trial->data);
    free(trial->target);
    free(trial->weights);
    free(trial->faults);
}

static uint64_t upload(const struct trial *trial, const double *numbers, size_t count)
{
    if (trial->options.type == PTXL_F64)
        return harness_upload(trial->harness, numbers, count * sizeof *numbers);
    float *narrow = allocate(count, sizeof *narrow);
    for (size_t i = 0; numbers && i < count; i++)
        narrow[i] = (float)numbers[i];
    uint64_t address = harness_upload(trial->harness, narrow, count * sizeof *narrow);
    free(narrow);
    return address;
}

static double *download(const struct trial *trial, uint64_t address, size_t count)
{
    double *numbers = allocate(count, sizeof *numbers);
    if (trial->options.type == PTXL_F64) {
        harness_download(trial->harness, numbers, address, count * sizeof *numbers);
        return numbers;
    }
    float *narrow = allocate(count, sizeof *narrow);
    harness_download(trial->harness, narrow, address, count * sizeof *narrow);
    for (size_t i = 0; i < count; i++)
        numbers[i] = narrow[i];
    free(narrow);
    return numbers;
}

double *trial_evaluate(struct trial *trial, ptxl_batch *batch, ptxl_loss loss)
{
    size_t count = loss ? trial->programs : (size_t)trial->programs * trial->rows;
    ptxl_evaluation evaluation = {
        .size = sizeof evaluation,
        .rows = trial->rows,
        .variables = trial->variables,
        .loss = loss,
        .data = upload(trial, trial->data, (size_t)trial->variables * trial->rows),
        .target = loss ? upload(trial, trial->target, trial->rows) : 0,
        .weights = loss && trial->is_weighted ? upload(trial, trial->weights, trial->rows) : 0,
        .output = upload(trial, NULL, count),
        .faults = harness_upload(trial->harness, NULL, trial->programs * sizeof(uint32_t)),
    };
    ptxl_error *error;
    ptxl_method method;
    harness_check(ptxl_batch_evaluate(batch, &evaluation, &method, &error), &error);
    assert_true(!trial->options.method || method == trial->options.method);
    harness_download(trial->harness, trial->faults, evaluation.faults, trial->programs * sizeof(uint32_t));
    ptxl_memory_free(trial->harness->context, evaluation.data);
    ptxl_memory_free(trial->harness->context, evaluation.target);
    ptxl_memory_free(trial->harness->context, evaluation.weights);
    return download(trial, evaluation.output, count);
}

double *trial_run(struct trial *trial, ptxl_loss loss)
{
    ptxl_token_arrays arrays = {
        .size = sizeof arrays,
        .tokens = harness_upload(trial->harness, trial->tokens, sizeof(ptxl_token) * trial->programs * trial->length),
        .programs = trial->programs,
        .length = trial->length,
        .constants = upload(trial, trial->constants, trial->constant_count),
        .constant_count = trial->constant_count,
        .order = trial->order,
    };
    ptxl_batch *batch;
    ptxl_error *error;
    harness_check(ptxl_batch_create(trial->harness->context, &trial->options, &batch, &error), &error);
    harness_check(ptxl_batch_set_tokens(batch, &arrays, &error), &error);
    double *results = trial_evaluate(trial, batch, loss);
    ptxl_batch_free(batch);
    ptxl_memory_free(trial->harness->context, arrays.tokens);
    ptxl_memory_free(trial->harness->context, arrays.constants);
    return results;
}

void assert_same_numbers(const double *left, const double *right, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!(isnan(left[i]) && isnan(right[i])) && (left[i] != right[i] || !signbit(left[i]) != !signbit(right[i])))
            fail_msg("number %zu is %a in one and %a in the other", i, left[i], right[i]);
}
