#include "native/link.h"

static void *as_option(uintptr_t number)
{
    return (void *)number; // NOLINT(performance-no-int-to-ptr): the driver takes numbers in pointers.
}

ptxl_status link_with_driver(const struct driver *driver, const struct text *ptx, unsigned max_registers,
                             struct text *cubin, struct diagnostic *diagnostic)
{
    char log[sizeof diagnostic->message] = "";
    int options[] = {CUDA_JIT_ERROR_LOG, CUDA_JIT_ERROR_LOG_SIZE, CUDA_JIT_MAX_REGISTERS};
    void *values[] = {log, as_option(sizeof log - 1), as_option(max_registers)};
    cuda_linker linker;
    cuda_result result = driver->link_create(max_registers ? 3 : 2, options, values, &linker);
    if (result)
        return driver_check(driver, result, "starting the driver's linker", diagnostic);

    void *image;
    size_t size;
    result = driver->link_add(linker, CUDA_JIT_INPUT_PTX, ptx->bytes, ptx->size + 1, "input", 0, NULL, NULL);
    if (!result)
        result = driver->link_complete(linker, &image, &size);
    if (!result)
        text_append(cubin, image, size);
    driver->link_destroy(linker);
    if (result && log[0])
        return fail(diagnostic, PTXL_ERROR_TOOL, "%s", log);
    return cubin->failed ? fail_memory(diagnostic)
                         : driver_check(driver, result, "compiling with the driver's linker", diagnostic);
}
