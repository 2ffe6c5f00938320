/* .sass text: its cubin reads back, goes to text and back to the same code, and runs on the emulator. */
#include "fuzz/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ptxl_cubin_options lenient = {sizeof lenient, .allow_hazards = 1};
    ptxl_cubin *assembled, *read;
    ptxl_error *error;
    if (!succeeded(ptxl_cubin_assemble(data, size, &lenient, &assembled, &error), &error))
        return 0;
    const void *bytes = ptxl_cubin_bytes(assembled, &size);
    if (must_succeed("reading the assembler's cubin", ptxl_cubin_read(bytes, size, NULL, &read, &error), &error))
        exercise_cubin(read, true);
    ptxl_module *module = exercise_load(bytes, size, PTXL_LANGUAGE_CUBIN);
    if (module)
        exercise_kernels(module, PTXL_ENGINE_QUICK_CPU);
    ptxl_module_free(module);
    ptxl_cubin_free(read);
    ptxl_cubin_free(assembled);
    return 0;
}
