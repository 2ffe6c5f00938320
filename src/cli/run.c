#include "cli/run.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/live.h"
#include "cli/parameters.h"
#include "cli/session.h"
#include "data/output.h"
#include "terminal/progress.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static enum exit_status parse_arguments(struct run *run)
{
    const struct words *operands = &run->options->operands;
    run->arguments = calloc(operands->count, sizeof *run->arguments);
    run->values = calloc(operands->count, sizeof *run->values);
    if (!run->arguments || !run->values)
        return report_no_memory();
    enum exit_status status = EXIT_DONE;
    for (size_t i = 1; i < operands->count && !status; i++)
        status = argument_parse(&run->arguments[run->argument_count++], i, operands->items[i]);
    return status;
}

/* The statistics count as the output of one argument more. */
static const char *output_at(const struct run *run, size_t index)
{
    return index < run->argument_count ? run->arguments[index].output : run->options->stats;
}

static enum exit_status check_outputs(struct run *run)
{
    for (size_t i = 0; i <= run->argument_count; i++) {
        const char *path = output_at(run, i);
        enum exit_status status = path ? session_check_output(path, run->source) : EXIT_DONE;
        if (status)
            return status;
        for (size_t j = 0; path && j < i; j++)
            if (output_at(run, j) && output_replaces(path, output_at(run, j)))
                return report_usage("two outputs go to %s, so one would be lost", path);
    }
    return EXIT_DONE;
}

static enum exit_status open_context(struct run *run)
{
    if (run->context)
        return EXIT_DONE;
    ptxl_engine engine = run->options->engine;
    ptxl_device device = engine == PTXL_ENGINE_AUTO                                     ? PTXL_DEVICE_AUTO
                         : engine == PTXL_ENGINE_CPU || engine == PTXL_ENGINE_QUICK_CPU ? PTXL_DEVICE_CPU
                                                                                        : PTXL_DEVICE_GPU;
    double start = clock_seconds();
    enum exit_status status = session_open(run->options, device, &run->context);
    run->timings.open = clock_seconds() - start;
    if (status == EXIT_DECLINED)
        report("note: the %s engine needs a GPU, but --engine %s does not; see 'ptxlab doctor'",
               ptxl_engine_name(engine), engine == PTXL_ENGINE_QUICK ? "quick-cpu" : "cpu");
    return status;
}

static enum exit_status load_kernel(struct run *run)
{
    double start = clock_seconds();
    enum exit_status status =
        run->module ? EXIT_DONE : session_load(run->options, run->context, run->source, &run->module);
    if (status)
        return status;
    ptxl_error *error;
    if (ptxl_module_find_kernel(run->module, run->options->kernel, &run->kernel, &error)) {
        status = report_library_error(error);
        if (!run->options->kernel && ptxl_module_kernel_count(run->module) > 1)
            report("note: choose one with --kernel NAME");
        return ptxl_module_kernel_count(run->module) ? EXIT_USAGE : status;
    }
    run->timings.load = clock_seconds() - start;
    return parameters_match(run->kernel, run->arguments, run->argument_count);
}

static enum exit_status upload(ptxl_context *context, struct argument *argument)
{
    struct buffer *buffer = &argument->buffer;
    ptxl_error *error;
    progress_begin("making", argument->text);
    enum exit_status status = argument_fill(argument);
    if (status)
        return status;
    argument->size = buffer->size;
    if (ptxl_memory_allocate(context, buffer->size, &argument->value, &error))
        return report_library_error(error);
    if (argument->form == ARGUMENT_OUT)
        return EXIT_DONE;
    if (ptxl_memory_write(context, argument->value, buffer->bytes, buffer->size, NULL, &error))
        return report_library_error(error);
    if (argument->form != ARGUMENT_INOUT)
        buffer_release(buffer);
    return EXIT_DONE;
}

static enum exit_status upload_arguments(struct run *run)
{
    enum exit_status status = EXIT_DONE;
    for (size_t i = 0; i < run->argument_count && !status; i++) {
        struct argument *argument = &run->arguments[i];
        run->values[i] = argument->form == ARGUMENT_BYTES ? (void *)argument->buffer.bytes : &argument->value;
        if (argument_is_buffer(argument))
            status = upload(run->context, argument);
    }
    return status;
}

static enum exit_status shape_launch(struct run *run)
{
    const struct options *options = run->options;
    run->launch = (ptxl_launch_options){.size = sizeof run->launch,
                                        .shared_bytes = options->shared_bytes,
                                        .engine = options->engine,
                                        .timeout_seconds = options->timeout_seconds};
    memcpy(run->launch.grid, options->grid, sizeof options->grid);
    memcpy(run->launch.block, options->block, sizeof options->block);
    return EXIT_DONE;
}

enum exit_status run_set_up(struct run *run)
{
    /* The cheapest checks come first, and all that can be checked comes before the launch. */
    static enum exit_status (*const steps[])(struct run *) = {
        parse_arguments, check_outputs, open_context, load_kernel, upload_arguments, live_open, shape_launch,
    };
    enum exit_status status = EXIT_DONE;
    for (size_t i = 0; i < COUNT_OF(steps) && !status; i++)
        status = steps[i](run);
    progress_end();
    return status;
}

static enum exit_status prepare(struct run *run)
{
    ptxl_error *error;
    progress_begin("compiling", run->source);
    double start = clock_seconds();
    if (ptxl_prepare(run->kernel, &run->launch, &run->engine, &error))
        return report_library_error(error);
    run->timings.prepare = clock_seconds() - start;
    return EXIT_DONE;
}

static enum exit_status report_failed_launch(const struct run *run, ptxl_error *error)
{
    bool on_gpu = ptxl_context_device(run->context) == PTXL_DEVICE_GPU;
    ptxl_status cause = ptxl_error_status(error);
    enum exit_status status = report_library_error(error);
    /* The kernel is still running, and releasing anything would wait for it. */
    if (on_gpu && cause == PTXL_ERROR_TIMEOUT)
        _exit(status);
    return status;
}

/* Compiles, and launches as many times as the options say. */
static enum exit_status run_launch(struct run *run)
{
    enum exit_status status = prepare(run);
    if (!status)
        status = live_begin(run);
    if (!status)
        progress_begin("running", ptxl_kernel_display_name(run->kernel));
    for (uint32_t done = 0; done < run->options->repeat && !status && !live_has_failed(run); done++) {
        ptxl_error *error;
        progress_step(done + 1, run->options->repeat);
        double start = clock_seconds();
        if (ptxl_launch(run->kernel, &run->launch, run->values, &run->engine, &error) ||
            ptxl_synchronize(run->context, NULL, &error))
            status = report_failed_launch(run, error);
        else
            status = timings_add_launch(&run->timings, run->engine, clock_seconds() - start);
    }
    progress_end();
    return live_end(run, status);
}

static enum exit_status deliver(ptxl_context *context, struct argument *argument)
{
    struct buffer *buffer = &argument->buffer;
    struct diagnostic diagnostic;
    ptxl_error *error;
    if (ptxl_memory_read(context, buffer->bytes, argument->value, buffer->size, NULL, &error))
        return report_library_error(error);
    if (argument->output || !isatty(STDOUT_FILENO))
        progress_begin("writing", argument->text);
    if (!argument->output)
        buffer_print(buffer, argument->type, stdout);
    /* The file may be /dev/stdout, and must then follow what was printed. */
    fflush(stdout);
    if (argument->output && buffer_save(buffer, argument->output, &diagnostic))
        return report_error(EXIT_FAILED, argument->output, "%s", diagnostic.message);
    progress_end();
    return EXIT_DONE;
}

/* One output that fails does not cost the others. */
enum exit_status run_deliver(struct run *run)
{
    bool failed = false;
    for (struct argument *argument = run->arguments; argument < run->arguments + run->argument_count; argument++)
        if (argument->form == ARGUMENT_OUT || argument->form == ARGUMENT_INOUT)
            failed |= deliver(run->context, argument) != EXIT_DONE;
    return failed ? EXIT_FAILED : EXIT_DONE;
}

static enum exit_status deliver_results(struct run *run)
{
    bool failed = run_deliver(run) != EXIT_DONE;
    timings_report(&run->timings);
    if (run->options->stats)
        failed |= timings_save(&run->timings, run->options, ptxl_kernel_name(run->kernel)) != EXIT_DONE;
    return failed ? EXIT_FAILED : EXIT_DONE;
}

void run_release(struct run *run)
{
    progress_end();
    live_release(run);
    for (size_t i = 0; i < run->argument_count; i++) {
        if (run->arguments[i].value && argument_is_buffer(&run->arguments[i]))
            ptxl_memory_free(run->context, run->arguments[i].value);
        argument_release(&run->arguments[i]);
    }
    ptxl_module_free(run->module);
    if (!run->borrows_context)
        ptxl_context_free(run->context);
    free(run->timings.stretches.items);
    free(run->arguments);
    free(run->values);
}

enum exit_status command_run(const struct options *options)
{
    struct run run = {.options = options, .source = options->operands.items[0]};
    enum exit_status status = run_set_up(&run);
    if (!status)
        status = run_launch(&run);
    if (!status)
        status = deliver_results(&run);
    run_release(&run);
    return status;
}
