#include "base/clock.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/session.h"
#include "data/output.h"
#include "terminal/progress.h"

#include <stdio.h>
#include <string.h>

static enum exit_status dump_passes(ptxl_module *module, const char *passes)
{
    char *text;
    ptxl_error *error;
    ptxl_status status = ptxl_dump_passes(module, passes, &text, NULL, &error);
    fputs(text ? text : "", stdout);
    ptxl_free(text);
    return status ? report_library_error(error) : EXIT_DONE;
}

static enum exit_status compile(const struct options *options, ptxl_module *module)
{
    ptxl_engine engine = options->engine == PTXL_ENGINE_QUICK ? PTXL_ENGINE_QUICK : PTXL_ENGINE_NATIVE;
    void *cubin;
    size_t size;
    ptxl_error *error;
    double start = clock_seconds();
    progress_begin("compiling", options->operands.items[0]);
    if (ptxl_compile(module, engine, &cubin, &size, &error))
        return report_library_error(error);
    progress_end();
    enum exit_status status = session_write(options->output, cubin, size);
    if (!status)
        report("engine %s, %zu bytes in %s", ptxl_engine_name(engine), size, duration(clock_seconds() - start).text);
    ptxl_free(cubin);
    return status;
}

enum exit_status command_compile(const struct options *options)
{
    const char *source = options->operands.items[0];
    bool is_quick = options->engine == PTXL_ENGINE_QUICK;
    if (!options->output)
        return report_usage("no output given; add -o OUT.cubin");
    if (path_has_extension(options->output, ".ptx") && !output_replaces(options->output, source))
        return report_usage("compile writes a cubin, not PTX; name the output OUT.cubin");
    if (is_machine_code(source))
        return report_usage("%s is machine code; see 'ptxlab asm' and 'ptxlab disasm'", source);
    if (options->engine != PTXL_ENGINE_AUTO && options->engine != PTXL_ENGINE_NATIVE && !is_quick)
        return report_usage("the %s engine makes no cubin; use --engine native or quick",
                            ptxl_engine_name(options->engine));
    if (options->dump && !is_quick)
        return report_usage("--dump shows the passes of the quick engine; add --engine quick");

    ptxl_context *context = NULL;
    ptxl_module *module = NULL;
    enum exit_status status = session_check_output(options->output, source);
    /* The GPU is opened only to learn its architecture. */
    if (!status)
        status =
            session_open(options, options->architecture || is_quick ? PTXL_DEVICE_CPU : PTXL_DEVICE_AUTO, &context);
    if (!status)
        status = session_load(options, context, source, &module);
    if (!status && options->dump)
        status = dump_passes(module, options->dump);
    if (!status)
        status = compile(options, module);
    ptxl_module_free(module);
    ptxl_context_free(context);
    return status;
}
