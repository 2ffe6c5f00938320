/* A cubin: read, checked, disassembled and run on the emulator. */
#include "fuzz/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ptxl_cubin *cubin;
    ptxl_error *error;
    if (!succeeded(ptxl_cubin_read(data, size, NULL, &cubin, &error), &error))
        return 0;
    exercise_cubin(cubin, false);
    ptxl_cubin_free(cubin);
    ptxl_module *module = exercise_load(data, size, PTXL_LANGUAGE_CUBIN);
    if (module)
        exercise_kernels(module, PTXL_ENGINE_QUICK_CPU);
    ptxl_module_free(module);
    return 0;
}
