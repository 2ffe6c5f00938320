/* Each sample is a population that the batch has not seen, already on the GPU. The clock runs from the call to the end
 * of a wait for the stream, so it covers any lowering and loading. */
#include "batch.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "ptxlab/batch.h"
#include "ptxlab/builder.h"
#include "subject.h"
#include "suite/trees.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { FEW_ROWS = 256 };
enum { VARIABLES = 8, MOST_ROWS = 1 << 20, MOST_PROGRAMS = 10000, MOST_TOKENS = 310000, CONSTANTS = 1 << 16 };

struct experiment {
    const char *name;
    uint32_t rows;
    ptxl_batch_options options;
    uint32_t leaves;
    bool keeps_programs; /* Only the constants are new in each sample. */
};

#define FAST .fast_math = 1
#define INTERPRETED .method = PTXL_METHOD_INTERPRETER
#define WINDOW(size, trees, leaves)                                                                  \
    {                                                                                                \
        "batch.window_" #size "_" trees, 1 << 17, {FAST, INTERPRETED, .window = size}, leaves, false \
    }
#define WINDOWS(size) WINDOW(size, "small", 16), WINDOW(size, "large", 512)

enum { MAIN_EXPERIMENTS = 4 };
static const struct experiment experiments[] = {
    {"batch.nodes_per_s_1k", 1 << 10, {FAST}, 16, false},
    {"batch.nodes_per_s_16k", 1 << 14, {FAST}, 16, false},
    {"batch.nodes_per_s_131k", 1 << 17, {FAST}, 16, false},
    {"batch.nodes_per_s_1m", 1 << 20, {FAST}, 16, false},
    {"batch.interpreted_1m", 1 << 20, {FAST, INTERPRETED}, 16, false},
    {"batch.new_constants_1m", 1 << 20, {FAST}, 16, true},
    {"batch.exact_f32_16k", 1 << 14, {.type = PTXL_F32}, 16, false},
    {"batch.exact_f32_1m", 1 << 20, {.type = PTXL_F32}, 16, false},
    {"batch.f64_16k", 1 << 14, {.type = PTXL_F64}, 16, false},
    {"batch.f64_1m", 1 << 20, {.type = PTXL_F64}, 16, false},
    WINDOWS(1),
    WINDOWS(2),
    WINDOWS(3),
    WINDOWS(4),
    WINDOWS(6),
    WINDOWS(8),
};

/* The target follows the variables, as one more column. */
struct numbers {
    double data[(VARIABLES + 1) * MOST_ROWS], constants[CONSTANTS], losses[MOST_PROGRAMS];
    float narrow[(VARIABLES + 1) * MOST_ROWS];
    ptxl_token tokens[MOST_TOKENS];
};

struct bench {
    ptxl_context *context;
    struct numbers *host;
    uint64_t data, constants, losses, tokens;
    ptxl_type data_type;
    struct random random;
    ptxl_error *error;
};

static bool upload(struct bench *bench, ptxl_type type, uint64_t address, const double *numbers, size_t count)
{
    for (size_t i = 0; type == PTXL_F32 && i < count; i++)
        bench->host->narrow[i] = (float)numbers[i];
    return !ptxl_memory_write(bench->context, address, type == PTXL_F32 ? (const void *)bench->host->narrow : numbers,
                              count * (type == PTXL_F32 ? sizeof(float) : sizeof(double)), NULL, &bench->error);
}

static bool renew(struct bench *bench, const struct experiment *experiment, const ptxl_token_arrays *arrays, bool trees)
{
    static const ptxl_op operators[] = {PTXL_OP_ADD, PTXL_OP_SUB, PTXL_OP_MUL, PTXL_OP_DIV};
    static const struct tree_recipe recipe = {operators, COUNT_OF(operators), VARIABLES, CONSTANTS};
    struct numbers *host = bench->host;
    for (uint32_t i = 0; trees && i < arrays->programs; i++)
        tree_generate(&recipe, experiment->leaves, &bench->random, host->tokens + (size_t)i * arrays->length);
    for (size_t i = 0; i < CONSTANTS; i++)
        host->constants[i] = tree_number(&bench->random);
    return upload(bench, experiment->options.type, bench->constants, host->constants, CONSTANTS) &&
           !ptxl_memory_write(bench->context, bench->tokens, host->tokens, sizeof host->tokens, NULL, &bench->error);
}

/* Its error is infinite if some row divides by nearly nothing, or if squares may overflow an f32. */
static struct estimate reference_loss(const struct numbers *host, const ptxl_token *tokens, uint32_t length,
                                      uint32_t rows, double roundoff)
{
    long double sum = 0;
    double error = 0;
    for (uint32_t row = 0; row < rows && isfinite(error); row++) {
        struct estimate value = tree_evaluate(tokens, length, host->data + row, MOST_ROWS, host->constants, roundoff);
        double miss = fabs(value.value - host->data[VARIABLES * MOST_ROWS + row]);
        sum += miss * miss;
        error += value.error > 1e-2 * (miss + 1) || miss > 1e17 ? INFINITY : (2 * miss + value.error) * value.error;
    }
    /* A chunk is added up in the batch's type, and the chunks in f64. */
    double mean = (double)(sum / rows);
    return (struct estimate){mean, error / rows + (64 * roundoff + rows * 0x1p-62) * mean};
}

/* Checks programs from all over the population, until two have been confirmed to 1% and some work has been done. */
static bool losses_are_right(struct bench *bench, const struct experiment *experiment, const ptxl_token_arrays *arrays,
                             uint32_t rows)
{
    struct numbers *host = bench->host;
    bool single = experiment->options.type == PTXL_F32;
    if (ptxl_memory_read(bench->context, single ? (void *)host->narrow : host->losses, bench->losses,
                         arrays->programs * (single ? sizeof(float) : sizeof(double)), NULL, &bench->error))
        return false;
    size_t confirmed = 0, wanted = MAX(2, (1 << 22) / rows / arrays->length);
    for (size_t tried = 0; tried < arrays->programs && confirmed < wanted; tried++) {
        size_t i = tried * 7919 % arrays->programs;
        struct estimate reference =
            reference_loss(host, host->tokens + i * arrays->length, arrays->length, rows, single ? 0x1p-22 : 0x1p-52);
        double loss = single ? host->narrow[i] : host->losses[i];
        if (isfinite(reference.error) && !(fabs(loss - reference.value) <= reference.error))
            return !report_error(EXIT_FAILED, experiment->name, "program %zu has a loss of %g, not %g", i, loss,
                                 reference.value);
        confirmed += reference.error <= 1e-2 * reference.value;
    }
    return confirmed || !report_error(EXIT_FAILED, experiment->name, "no loss could be checked");
}

static bool time_samples(struct bench *bench, const struct experiment *experiment, ptxl_batch *batch, unsigned samples,
                         double *rate)
{
    uint32_t length = 2 * experiment->leaves - 1;
    ptxl_token_arrays arrays = {sizeof arrays,    bench->tokens, MOST_TOKENS / length, length,
                                bench->constants, CONSTANTS,     PTXL_ORDER_POSTFIX};
    size_t size = experiment->options.type == PTXL_F32 ? sizeof(float) : sizeof(double);
    ptxl_evaluation evaluation = {.size = sizeof evaluation,
                                  .rows = experiment->rows,
                                  .variables = VARIABLES,
                                  .loss = PTXL_LOSS_MSE,
                                  .data = bench->data,
                                  .row_stride = 1,
                                  .variable_stride = MOST_ROWS,
                                  .target = bench->data + size * VARIABLES * MOST_ROWS,
                                  .output = bench->losses};
    double seconds[MAX_SAMPLES + 1];
    if (ptxl_batch_set_tokens(batch, &arrays, &bench->error))
        return false;
    for (unsigned sample = 0; sample <= samples; sample++) {
        if (!renew(bench, experiment, &arrays, sample == 0 || !experiment->keeps_programs))
            return false;
        double start = clock_seconds();
        if (ptxl_batch_evaluate(batch, &evaluation, NULL, &bench->error) ||
            ptxl_synchronize(bench->context, NULL, &bench->error))
            return false;
        seconds[sample] = clock_seconds() - start;
    }
    *rate = (double)arrays.programs * length * experiment->rows / median(seconds + 1, samples);
    /* Over many rows every large tree has a pole, so those are checked over a few. */
    if (experiment->leaves > 16) {
        evaluation.rows = FEW_ROWS;
        if (ptxl_batch_evaluate(batch, &evaluation, NULL, &bench->error))
            return false;
    }
    return losses_are_right(bench, experiment, &arrays, (uint32_t)evaluation.rows);
}

static bool run_experiment(struct bench *bench, const struct experiment *experiment, unsigned samples,
                           struct results *results)
{
    ptxl_batch_options options = experiment->options;
    options.size = sizeof options;
    if (bench->data_type != options.type &&
        !upload(bench, bench->data_type = options.type, bench->data, bench->host->data, COUNT_OF(bench->host->data)))
        return false;
    ptxl_batch *batch;
    double rate;
    bool sound = !ptxl_batch_create(bench->context, &options, &batch, &bench->error) &&
                 time_samples(bench, experiment, batch, samples, &rate);
    ptxl_batch_free(batch);
    if (sound)
        figures_add(results, experiment->name, round(rate));
    return sound;
}

static bool run_experiments(struct bench *bench, size_t count, unsigned samples, struct results *results)
{
    struct numbers *host = bench->host;
    for (size_t i = 0; i < COUNT_OF(host->data); i++)
        host->data[i] = tree_number(&bench->random);
    uint64_t *addresses[] = {&bench->data, &bench->constants, &bench->losses, &bench->tokens};
    const size_t sizes[] = {sizeof host->data, sizeof host->constants, sizeof host->losses, sizeof host->tokens};
    bool sound = true;
    for (size_t i = 0; sound && i < COUNT_OF(sizes); i++)
        sound = !ptxl_memory_allocate(bench->context, sizes[i], addresses[i], &bench->error);
    for (size_t i = 0; sound && i < count; i++)
        sound = run_experiment(bench, &experiments[i], samples, results);
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        ptxl_memory_free(bench->context, *addresses[i]);
    return sound;
}

/* A tape like the suite's, from nothing to a module that is ready to launch. */
static bool time_builder(struct bench *bench, double *rate)
{
    enum { OPERATIONS = 1000000, LIVE = 48 };
    static const ptxl_op operators[] = {PTXL_OP_ADD, PTXL_OP_SUB, PTXL_OP_MUL, PTXL_OP_DIV};
    ptxl_builder *builder;
    ptxl_module *module = NULL;
    ptxl_value live[LIVE];
    double start = clock_seconds();
    if (ptxl_builder_create(NULL, &builder, &bench->error))
        return false;
    ptxl_value address = ptxl_build_parameter(builder, PTXL_U64, NULL);
    for (int i = 0; i < LIVE; i++)
        live[i] = ptxl_build_load(builder, PTXL_F32, address, 4 * i);
    for (int i = 0; i < OPERATIONS; i++) {
        uint64_t choice = random_next(&bench->random);
        ptxl_value other = i % 4 ? live[(choice >> 8) % LIVE] : ptxl_build_number(builder, PTXL_F32, i);
        live[i % LIVE] = ptxl_build_binary(builder, operators[choice % COUNT_OF(operators)], live[i % LIVE], other);
    }
    for (int i = 0; i < LIVE; i++)
        ptxl_build_store(builder, address, 4 * i, live[i]);
    bool sound = !ptxl_builder_load(builder, bench->context, NULL, &module, &bench->error);
    *rate = OPERATIONS / (clock_seconds() - start);
    ptxl_module_free(module);
    ptxl_builder_free(builder);
    return sound;
}

static bool measure(struct bench *bench, bool brief, unsigned samples, struct results *results)
{
    double rates[MAX_SAMPLES];
    for (unsigned sample = 0; !brief && sample < samples; sample++)
        if (!time_builder(bench, &rates[sample]))
            return false;
    if (!brief)
        figures_add(results, "batch.builder_operations_per_s", round(median(rates, samples)));
    ptxl_description facts = {.size = sizeof facts};
    ptxl_context_describe(bench->context, &facts);
    if (!facts.gpu_name) {
        report("batch evaluation was not measured: %s", facts.no_gpu_reason);
        return true;
    }
    snprintf(results->gpu, sizeof results->gpu, "%s", facts.gpu_name);
    results->driver_version = facts.driver_version;
    if (!(bench->host = malloc(sizeof *bench->host)))
        return !report_no_memory();
    return run_experiments(bench, brief ? MAIN_EXPERIMENTS : COUNT_OF(experiments), samples, results);
}

enum exit_status measure_batch(bool brief, unsigned samples, struct results *results)
{
    struct bench bench = {.data_type = PTXL_BOOL};
    ptxl_context_options options = {.size = sizeof options, .no_cache = 1};
    bool sound =
        !ptxl_context_create(&options, &bench.context, &bench.error) && measure(&bench, brief, samples, results);
    free(bench.host);
    ptxl_context_free(bench.context);
    return bench.error ? report_library_error(bench.error) : sound ? EXIT_DONE : EXIT_FAILED;
}
