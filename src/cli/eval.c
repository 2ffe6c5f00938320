#include "cli/eval.h"

#include "base/clock.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/session.h"
#include "terminal/progress.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_IMAGE_SIZE = 16384 };

double eval_result(const struct eval *eval, const void *results, size_t index)
{
    return eval->type->size == sizeof(float) ? ((const float *)results)[index] : ((const double *)results)[index];
}

/* The rows, then the target, then the weights. */
static void *gather(const struct eval *eval, const double *values, size_t rows, const size_t extras[2])
{
    size_t columns = eval->table.columns, count = rows * columns;
    void *numbers = calloc(count + 2 * rows + 1, eval->type->size);
    for (size_t i = 0; numbers && i < count + 2 * rows; i++) {
        size_t column = i < count ? 0 : extras[(i - count) / rows];
        double value = i < count ? values[i] : column == SIZE_MAX ? 0 : values[(i - count) % rows * columns + column];
        if (eval->type->size == sizeof(float))
            ((float *)numbers)[i] = (float)value;
        else
            ((double *)numbers)[i] = value;
    }
    return numbers;
}

enum exit_status eval_rows(struct eval *eval, const double *values, size_t rows, ptxl_loss loss, size_t target,
                           size_t weights, void *results)
{
    size_t columns = eval->table.columns, column_bytes = rows * eval->type->size;
    size_t input_bytes = (columns + 2) * column_bytes;
    size_t result_bytes = ptxl_programs_count(eval->programs) * (loss ? eval->type->size : column_bytes);
    void *input = gather(eval, values, rows, (size_t[]){target, weights});
    if (!input)
        return report_no_memory();
    uint64_t memory = 0;
    ptxl_error *error;
    bool failed = ptxl_memory_allocate(eval->context, input_bytes + result_bytes, &memory, &error);
    ptxl_evaluation evaluation = {.size = sizeof evaluation,
                                  .rows = rows,
                                  .variables = (uint32_t)columns,
                                  .loss = loss,
                                  .data = memory,
                                  .row_stride = (int64_t)columns,
                                  .variable_stride = 1,
                                  .target = loss ? memory + columns * column_bytes : 0,
                                  .weights = weights != SIZE_MAX ? memory + (columns + 1) * column_bytes : 0,
                                  .output = memory + input_bytes};
    failed = failed || ptxl_memory_write(eval->context, memory, input, input_bytes, NULL, &error) ||
             ptxl_batch_evaluate(eval->batch, &evaluation, &eval->method, &error) ||
             ptxl_memory_read(eval->context, results, evaluation.output, result_bytes, NULL, &error);
    ptxl_memory_free(eval->context, memory);
    free(input);
    return failed ? report_library_error(error) : EXIT_DONE;
}

static enum exit_status open_batch(struct eval *eval)
{
    ptxl_engine engine = eval->options->engine;
    ptxl_device device = engine == PTXL_ENGINE_AUTO                                     ? PTXL_DEVICE_AUTO
                         : engine == PTXL_ENGINE_CPU || engine == PTXL_ENGINE_QUICK_CPU ? PTXL_DEVICE_CPU
                                                                                        : PTXL_DEVICE_GPU;
    enum exit_status status = session_open(eval->options, device, &eval->context);
    if (status)
        return status;
    ptxl_batch_options settings = {.size = sizeof settings,
                                   .type = eval->type->size == sizeof(float) ? PTXL_F32 : PTXL_F64,
                                   .fast_math = eval->options->fast_math};
    if (engine == PTXL_ENGINE_INTERP)
        settings.method = PTXL_METHOD_INTERPRETER;
    else if (engine == PTXL_ENGINE_QUICK || engine == PTXL_ENGINE_QUICK_CPU)
        settings.method = PTXL_METHOD_DIRECT;
    ptxl_error *error;
    progress_begin("evaluating", eval->options->operands.items[0]);
    if (ptxl_batch_create(eval->context, &settings, &eval->batch, &error) ||
        ptxl_batch_set_programs(eval->batch, eval->programs, NULL, &error))
        return report_library_error(error);
    return EXIT_DONE;
}

static enum exit_status summarise(const struct eval *eval, size_t rows, double start)
{
    size_t programs = ptxl_programs_count(eval->programs);
    const char *how = ptxl_context_device(eval->context) == PTXL_DEVICE_CPU ? "on the CPU"
                      : eval->method == PTXL_METHOD_DIRECT                  ? "as machine code"
                                                                            : "on the GPU's interpreter";
    progress_end();
    report("%zu program%s over %zu row%s in %s, %s, in %s", programs, plural(programs), rows, plural(rows),
           eval->type->name, how, duration(clock_seconds() - start).text);
    return EXIT_DONE;
}

static enum exit_status check_used_columns(const struct eval *eval)
{
    enum exit_status status = EXIT_DONE;
    for (size_t i = 0, count, column; i < ptxl_programs_count(eval->programs); i++) {
        const ptxl_token *token = ptxl_programs_tokens(eval->programs, i, &count);
        for (; count-- && !status; token++)
            if (PTXL_TOKEN_OP(*token) == PTXL_OP_VARIABLE && eval->table.flaws[PTXL_TOKEN_INDEX(*token)].message)
                status = eval_find_column(eval, eval->table.names[PTXL_TOKEN_INDEX(*token)], &column);
    }
    return status;
}

/* Any of these would spoil every program's loss alike. */
static enum exit_status check_loss_columns(const struct eval *eval, size_t target, size_t weights)
{
    const struct table *table = &eval->table;
    const char *path = eval->options->data;
    size_t counted = 0;
    for (size_t row = 0; row < table->rows; row++) {
        const double *values = table->values + row * table->columns;
        double weight = weights == SIZE_MAX ? 1 : values[weights];
        if (!isfinite(weight) || weight < 0)
            return report_error(EXIT_FAILED, path, "data row %zu has a weight of %g; a weight is finite and at least 0",
                                row + 1, weight);
        if (weight > 0 && !isfinite(values[target]))
            return report_error(EXIT_FAILED, path,
                                "data row %zu has a target of %g; delete the row, or give it a weight of 0", row + 1,
                                values[target]);
        counted += weight > 0;
    }
    return counted ? EXIT_DONE
                   : report_error(EXIT_FAILED, path, "the table has no rows%s, so there is no loss to rank by",
                                  table->rows ? " with a weight above 0" : "");
}

static enum exit_status over_table(struct eval *eval)
{
    const struct options *options = eval->options;
    size_t target = SIZE_MAX, weights = SIZE_MAX;
    enum exit_status status;
    if ((status = eval_read_table(eval)) || (status = eval_read_programs(eval, eval->table.names)) ||
        (status = check_used_columns(eval)) ||
        (options->target && (status = eval_find_column(eval, options->target, &target))) ||
        (options->weights && (status = eval_find_column(eval, options->weights, &weights))) ||
        (options->target && (status = check_loss_columns(eval, target, weights))) || (status = open_batch(eval)))
        return status;
    double start = clock_seconds();
    ptxl_loss loss = options->loss && strcmp(options->loss, "mae") == 0 ? PTXL_LOSS_MAE : PTXL_LOSS_MSE;
    status = options->target ? eval_write_ranking(eval, loss, target, weights) : eval_write_values(eval);
    return status ? status : summarise(eval, eval->table.rows, start);
}

/* With no -o, the picture is named after the model, in the current folder. */
static enum exit_status over_image(struct eval *eval)
{
    const struct options *options = eval->options;
    const char *source = options->operands.items[0], *name = strrchr(source, '/') ? strrchr(source, '/') + 1 : source;
    char path[PATH_MAX];
    path_format(path, "%.*s.png", (int)(strrchr(name, '.') ? (size_t)(strrchr(name, '.') - name) : strlen(name)),
                strcmp(name, "-") == 0 ? "" : name);
    if (!options->output && path[0] == '.')
        return report_usage("--image needs -o OUT.png here");
    eval->table.columns = 3;
    enum exit_status status;
    if ((!options->output && (status = session_check_output(path, source))) ||
        (status = eval_read_programs(eval, (const char *[]){"x", "y", "z", NULL})))
        return status;
    if (ptxl_programs_count(eval->programs) > 1)
        return report_error(EXIT_FAILED, source, "--image draws one model, and there are %zu; join them with min(a, b)",
                            ptxl_programs_count(eval->programs));
    if ((status = open_batch(eval)))
        return status;
    double start = clock_seconds();
    if ((status = eval_write_image(eval, options->output ? options->output : path)))
        return status;
    if (!options->output)
        report("wrote %s", path);
    return summarise(eval, (size_t)options->image * options->image, start);
}

static enum exit_status check_choice(const char *what, const char *word, const char *first, const char *second)
{
    if (!word || strcmp(word, first) == 0 || strcmp(word, second) == 0)
        return EXIT_DONE;
    return report_usage("%s takes %s or %s, not '%s'", what, first, second, word);
}

static enum exit_status check_options(const struct options *options)
{
    if (!options->data == !options->image)
        return report_usage("give either --data FILE or --image SIZE");
    if (options->image > MAX_IMAGE_SIZE)
        return report_usage("--image is limited to %d", MAX_IMAGE_SIZE);
    if (options->target && !options->data)
        return report_usage("--target needs --data");
    if ((options->target || options->image) && options->output && path_has_extension(options->output, ".npy"))
        return report_usage("only values go to a .npy file; %s",
                            options->image ? "a picture is PNG" : "a ranking is CSV");
    if ((options->loss || options->weights) && !options->target)
        return report_usage("%s needs --target", options->loss ? "--loss" : "--weights");
    if (options->engine == PTXL_ENGINE_NATIVE)
        return report_error(EXIT_DECLINED, NULL, "eval does not use NVIDIA's compiler; try --engine quick");
    if (options->data && strcmp(options->data, "-") == 0 && strcmp(options->operands.items[0], "-") == 0)
        return report_usage("the programs and the table cannot both come from standard input");
    enum exit_status status;
    if ((status = check_choice("--type", options->type, "f32", "f64")) ||
        (status = check_choice("--loss", options->loss, "mse", "mae")) || !options->output)
        return status;
    status = session_check_output(options->output, options->operands.items[0]);
    return status || !options->data ? status : session_check_output(options->output, options->data);
}

enum exit_status command_eval(const struct options *options)
{
    enum exit_status status = check_options(options);
    if (status)
        return status;
    const char *type = options->type ? options->type : options->image || options->fast_math ? "f32" : "f64";
    struct eval eval = {.options = options, .type = element_type_find(type)};
    status = options->image ? over_image(&eval) : over_table(&eval);
    ptxl_batch_free(eval.batch);
    ptxl_context_free(eval.context);
    ptxl_programs_free(eval.programs);
    table_release(&eval.table);
    text_release(&eval.table_text);
    return status;
}
