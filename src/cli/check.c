#include "cli/commands.h"
#include "cli/session.h"

#include <stdio.h>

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
        if (status) {
            result = status;
            continue;
        }
        size_t kernels = ptxl_module_kernel_count(module);
        printf("%s: ok, %zu kernel%s\n", path, kernels, plural(kernels));
        ptxl_module_free(module);
    }
    ptxl_context_free(context);
    return result;
}
