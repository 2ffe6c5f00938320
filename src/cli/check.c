#include "cli/commands.h"
#include "cli/session.h"
#include "runtime/module.h"

#include <stdio.h>

/* The instructions of a sass block are read only by a compiler. That quick declines a kernel is no mistake. */
static enum exit_status check_inline_sass(ptxl_module *module)
{
    void *cubin = NULL;
    size_t size;
    ptxl_error *error = NULL;
    ptxl_status status =
        ir_has_inline_sass(module->ir) ? ptxl_compile(module, PTXL_ENGINE_QUICK, &cubin, &size, &error) : PTXL_OK;
    ptxl_free(cubin);
    if (status == PTXL_ERROR_INPUT)
        return report_library_error(error);
    ptxl_error_free(error);
    return EXIT_DONE;
}

enum exit_status command_check(const struct options *options)
{
    ptxl_context *context = NULL;
    enum exit_status result = session_open(options, PTXL_DEVICE_CPU, &context);
    for (size_t i = 0; context && i < options->operands.count; i++) {
        const char *path = options->operands.items[i];
        if (is_machine_code(path)) {
            result = check_machine_code(options, path) ? EXIT_FAILED : result;
            continue;
        }
        ptxl_module *module = NULL;
        enum exit_status status = session_load(options, context, path, &module);
        if (!status)
            status = check_inline_sass(module);
        if (status) {
            result = status;
        } else {
            size_t kernels = ptxl_module_kernel_count(module);
            printf("%s: ok, %zu kernel%s\n", path, kernels, plural(kernels));
        }
        ptxl_module_free(module);
    }
    ptxl_context_free(context);
    return result;
}
