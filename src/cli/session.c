#include "cli/session.h"

#include "data/output.h"
#include "terminal/progress.h"

#include <stdio.h>
#include <string.h>

static void print_notice(void *user, const char *message)
{
    (void)user;
    report("note: %s", message);
}

static void print_kernel_output(void *user, const char *text, size_t size)
{
    (void)user;
    progress_hide();
    fwrite(text, 1, size, stdout);
    progress_reveal();
}

enum exit_status session_open(const struct options *options, ptxl_device device, ptxl_context **context)
{
    ptxl_context_options settings = {
        .size = sizeof settings,
        .device = device,
        .no_cache = options->no_cache,
        .notice = print_notice,
        .output = print_kernel_output,
    };
    ptxl_error *error;
    progress_begin("opening", device == PTXL_DEVICE_CPU ? "the CPU" : "the GPU");
    if (ptxl_context_create(&settings, context, &error))
        return report_library_error(error);
    progress_end();
    return EXIT_DONE;
}

enum exit_status session_load(const struct options *options, ptxl_context *context, const char *path,
                              ptxl_module **module)
{
    ptxl_module_options settings = {
        .size = sizeof settings,
        .fmad = options->fmad,
        .max_registers = options->max_registers,
        .architecture = options->architecture,
        .ptxas_options = options->ptxas_options.items,
        .include_directories = options->include_directories.items,
        .defines = options->defines.items,
    };
    ptxl_error *error;
    progress_begin("loading", path);
    if (ptxl_module_load_file(context, strcmp(path, "-") == 0 ? "/dev/stdin" : path, &settings, module, &error))
        return report_library_error(error);
    progress_end();
    return EXIT_DONE;
}

enum exit_status session_check_output(const char *path, const char *source)
{
    struct diagnostic diagnostic;
    if (output_replaces(path, source))
        return report_usage("writing %s would replace the source file", path);
    if (output_check(path, &diagnostic))
        return report_error(EXIT_FAILED, path, "%s", diagnostic.message);
    return EXIT_DONE;
}

enum exit_status session_write(const char *path, const void *bytes, size_t size)
{
    struct diagnostic diagnostic;
    if (output_write(path, &(struct output_part){bytes, size}, 1, &diagnostic))
        return report_error(EXIT_FAILED, path, "%s", diagnostic.message);
    return EXIT_DONE;
}
