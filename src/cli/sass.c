/* The commands for machine code. */
#include "ptxlab/sass.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/session.h"
#include "terminal/progress.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { KNOWN_SM = 90 };

static enum exit_status read_input(const char *path, unsigned most_gib, struct text *contents)
{
    int reason = file_read(strcmp(path, "-") == 0 ? "/dev/stdin" : path, (size_t)most_gib << 30, contents);
    if (reason == EFBIG)
        return report_error(EXIT_FAILED, path, "the file is larger than the limit of %u GiB", most_gib);
    return reason ? report_error(EXIT_FAILED, path, "cannot read the file: %s", strerror(reason)) : EXIT_DONE;
}

static void print_hazard(void *options, const ptxl_error *hazard)
{
    progress_hide();
    if (((const struct options *)options)->allow_hazards)
        fprintf(stderr, "%s:%u:%u: warning: %s\n", ptxl_error_file(hazard), ptxl_error_line(hazard),
                ptxl_error_column(hazard), ptxl_error_message(hazard));
    else
        fprintf(stderr, "%s\n", ptxl_error_text(hazard));
    progress_reveal();
}

/* Assembles or reads the file, and checks it for hazards. */
static enum exit_status load(const struct options *options, const char *path, bool is_text, ptxl_cubin **cubin)
{
    ptxl_cubin_options settings = {sizeof settings, path, options->allow_hazards, print_hazard, (void *)options};
    struct text contents = {0};
    ptxl_error *error;
    progress_begin(is_text ? "assembling" : "checking", path);
    enum exit_status status = read_input(path, 1, &contents);
    if (!status &&
        ((is_text ? ptxl_cubin_assemble : ptxl_cubin_read)(contents.bytes, contents.size, &settings, cubin, &error) ||
         (!is_text && ptxl_cubin_check(*cubin, &settings, &error))))
        status = report_library_error(error);
    progress_end();
    text_release(&contents);
    return status;
}

bool is_machine_code(const char *path)
{
    return path_has_extension(path, ".sass") || path_has_extension(path, ".cubin");
}

enum exit_status check_machine_code(const struct options *options, const char *path)
{
    ptxl_cubin *cubin = NULL;
    enum exit_status status = load(options, path, path_has_extension(path, ".sass"), &cubin);
    size_t kernels = 0;
    for (size_t i = 0; !status && i < ptxl_cubin_function_count(cubin); i++) {
        ptxl_function_description function = {.size = sizeof function};
        ptxl_cubin_describe_function(cubin, i, &function);
        kernels += function.is_kernel;
    }
    if (!status)
        printf("%s: ok, %zu kernel%s\n", path, kernels, plural(kernels));
    ptxl_cubin_free(cubin);
    return status;
}

enum exit_status command_asm(const struct options *options)
{
    const char *source = options->operands.items[0];
    if (!options->output)
        return report_usage("no output given; add -o OUT.cubin");
    ptxl_cubin *cubin = NULL;
    enum exit_status status = session_check_output(options->output, source);
    if (!status)
        status = load(options, source, true, &cubin);
    if (!status) {
        size_t size;
        const void *bytes = ptxl_cubin_bytes(cubin, &size);
        status = session_write(options->output, bytes, size);
    }
    ptxl_cubin_free(cubin);
    return status;
}

struct disassembly {
    const struct options *options;
    const char *path;
    ptxl_binary *binary;
    size_t available; /* Of the cubins for our architecture. */
    size_t listed;
    struct text text; /* What is yet to be written. */
};

/* Of several cubins, those that have nothing of what was asked for are passed over. */
static enum exit_status list_cubin(struct disassembly *work, size_t index, size_t number)
{
    const struct options *options = work->options;
    ptxl_disassemble_options settings = {sizeof settings, .omit_control_codes = options->no_control,
                                         .kernel = options->kernel};
    bool choosing = work->available > 1 && !options->cubin;
    ptxl_cubin *cubin = NULL;
    ptxl_error *error = NULL;
    char *text = NULL;
    size_t size = 0;
    if (!ptxl_binary_read_cubin(work->binary, index, &cubin, &error) &&
        (!choosing || ptxl_cubin_function_count(cubin)) &&
        !ptxl_cubin_disassemble(cubin, &settings, &text, &size, &error)) {
        if (work->available > 1)
            text_format(&work->text, "%s// Cubin %zu of %zu\n", work->listed ? "\n" : "", number, work->available);
        text_append(&work->text, text, size);
        work->listed++;
    }
    ptxl_free(text);
    ptxl_cubin_free(cubin);
    if (error && (!choosing || ptxl_error_status(error) != PTXL_ERROR_NOT_FOUND))
        return report_library_error(error);
    ptxl_error_free(error);
    if (!options->output && work->text.size) {
        progress_hide();
        fwrite(work->text.bytes, 1, work->text.size, stdout);
        progress_reveal();
        work->text.size = 0;
    }
    return work->text.failed ? report_no_memory() : EXIT_DONE;
}

static enum exit_status list_cubins(struct disassembly *work)
{
    const struct options *options = work->options;
    size_t count = ptxl_binary_cubin_count(work->binary);
    for (size_t i = 0; i < count; i++)
        work->available += ptxl_binary_cubin_sm(work->binary, i) == KNOWN_SM;
    if (!count)
        return report_error(EXIT_FAILED, work->path, "it holds no machine code; compile it with -arch=sm_90");
    if (!work->available)
        return report_error(EXIT_FAILED, work->path, "it has code for sm_%u, but only sm_90's instructions are known",
                            ptxl_binary_cubin_sm(work->binary, count - 1));
    if (options->cubin > work->available)
        return report_usage("there is no cubin %u: %s has %zu for sm_90", options->cubin, work->path, work->available);
    enum exit_status status = EXIT_DONE;
    for (size_t i = 0, number = 0; i < count && !status && !ferror(stdout); i++)
        if (ptxl_binary_cubin_sm(work->binary, i) == KNOWN_SM && (++number == options->cubin || !options->cubin)) {
            progress_step(number, work->available);
            status = list_cubin(work, i, number);
        }
    if (!status && !work->listed)
        return report_error(EXIT_FAILED, work->path, "its cubins for sm_90 have no kernel%s%s",
                            options->kernel ? " named " : "s", options->kernel ? options->kernel : "");
    return status;
}

enum exit_status command_disasm(const struct options *options)
{
    struct disassembly work = {.options = options, .path = options->operands.items[0]};
    struct text contents = {0};
    ptxl_error *error;
    enum exit_status status = options->output ? session_check_output(options->output, work.path) : EXIT_DONE;
    progress_begin("disassembling", work.path);
    if (!status)
        status = read_input(work.path, 4, &contents);
    ptxl_cubin_options settings = {.size = sizeof settings, .name = work.path};
    if (!status)
        status = ptxl_binary_create(contents.bytes, contents.size, &settings, &work.binary, &error)
                     ? report_library_error(error)
                     : list_cubins(&work);
    progress_end();
    if (!status && options->output)
        status = session_write(options->output, work.text.bytes, work.text.size);
    if (!status && work.listed > 1)
        report("note: these are %zu cubins, and asm takes one; choose it with --cubin N or --kernel NAME", work.listed);
    ptxl_binary_free(work.binary);
    text_release(&work.text);
    text_release(&contents);
    return status;
}
