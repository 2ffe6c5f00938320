/* Finding a module's kernels, and what they say of themselves. */
#include "runtime/module.h"
#include "runtime/names.h"

#include <stdlib.h>
#include <string.h>

size_t ptxl_module_kernel_count(const ptxl_module *module)
{
    return module->kernel_count;
}

ptxl_kernel *ptxl_module_kernel(ptxl_module *module, size_t index)
{
    return index < module->kernel_count ? &module->kernels[index] : NULL;
}

static const char *kernel_name_at(const void *module, uint32_t index)
{
    return ((const ptxl_module *)module)->kernels[index].function->name;
}

ptxl_status ptxl_module_find_kernel(ptxl_module *module, const char *name, ptxl_kernel **kernel, ptxl_error **error)
{
    if (!module || !kernel)
        return error_report_null(__func__, error);
    struct name_list kernels = {"kernel", module->kernel_count, kernel_name_at, module};
    struct diagnostic diagnostic;
    uint32_t index;
    *kernel = name_find(&kernels, name, &index, &diagnostic) ? NULL : &module->kernels[index];
    if (!module->kernel_count)
        fail(&diagnostic, PTXL_ERROR_NOT_FOUND, "the module has no kernels: %s",
             module->from_cuda ? "a kernel is a __global__ function, and a template must be instantiated, as in "
                                 "'template __global__ void scale<float>(float *);'"
                               : "a kernel is an .entry with a body");
    return *kernel ? PTXL_OK : module_report(module, &diagnostic, error);
}

const char *ptxl_kernel_name(const ptxl_kernel *kernel)
{
    return kernel->function->name;
}

const char *ptxl_kernel_display_name(const ptxl_kernel *named)
{
    ptxl_module *module = named->module;
    ptxl_kernel *kernel = &module->kernels[named - module->kernels]; /* The name is worked out at first use. */
    pthread_mutex_lock(&module->lock);
    char *demangled = kernel->display_name ? NULL : name_demangle(kernel->function->name);
    if (demangled)
        kernel->display_name = arena_copy(&module->arena, demangled, strlen(demangled));
    const char *name = kernel->display_name ? kernel->display_name : kernel->function->name;
    pthread_mutex_unlock(&module->lock);
    free(demangled);
    return name;
}

size_t ptxl_kernel_parameter_count(const ptxl_kernel *kernel)
{
    return kernel->function->parameters.count;
}

static const struct ir_variable *parameter_at(const ptxl_kernel *kernel, size_t index)
{
    if (index >= kernel->function->parameters.count)
        return NULL;
    return &kernel->module->ir->variables.items[kernel->function->parameters.items[index].index];
}

const char *ptxl_kernel_parameter_name(const ptxl_kernel *kernel, size_t index)
{
    const struct ir_variable *parameter = parameter_at(kernel, index);
    return parameter ? parameter->name : NULL;
}

const char *ptxl_kernel_parameter_type(const ptxl_kernel *kernel, size_t index)
{
    const struct ir_variable *parameter = parameter_at(kernel, index);
    return parameter ? ir_types[parameter->type].name : NULL;
}

size_t ptxl_kernel_parameter_size(const ptxl_kernel *kernel, size_t index)
{
    const struct ir_variable *parameter = parameter_at(kernel, index);
    return parameter ? parameter->size : 0;
}
