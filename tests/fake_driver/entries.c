/* The other ways to load a module and to find a function, which `ptxlab exec` must see. A library is just a module. */
#include "fake.h"

#include "base/file.h"
#include "base/numbers.h"
#include "cubin/fatbin.h"
#include "inject/preload/hooks.h"

#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
cuda_result cuLibraryGetModule(cuda_module *module, void *library);
cuda_result cuLibraryGetKernel(cuda_function *kernel, void *library, const char *name);
#pragma GCC visibility pop

/* Machine code for this GPU, or else the last PTX. */
cuda_result fake_load_fatbin(cuda_module *module, const char *image)
{
    uint64_t size;
    if (strncmp(image, "\xb1\x43\x62\x46", 4) == 0)
        memcpy(&image, image + 8, sizeof image);
    memcpy(&size, image + 8, sizeof size);
    fatbin_entries entries = {0};
    struct diagnostic diagnostic;
    const struct fatbin_entry *chosen = NULL;
    fatbin_list(image, size + 16, &entries, &diagnostic);
    for (uint32_t i = 0; i < entries.count; i++)
        if (entries.items[i].kind == FATBIN_PTX ? !chosen || chosen->kind == FATBIN_PTX
                                                : fake_gpu.runs_cubins && entries.items[i].sm == 90)
            chosen = &entries.items[i];
    char *contents = NULL;
    size_t length;
    cuda_result result = chosen && !fatbin_unpack(chosen, &contents, &length, &diagnostic)
                             ? cuModuleLoadData(module, contents)
                             : FAKE_NO_BINARY;
    free(contents);
    free(entries.items);
    return result;
}

cuda_result cuModuleLoadFatBinary(cuda_module *module, const void *image)
{
    return cuModuleLoadData(module, image);
}

cuda_result cuModuleLoadDataEx(cuda_module *module, const void *image, unsigned count, JIT_OPTIONS)
{
    return count && !(options && values) ? FAKE_INVALID_VALUE : cuModuleLoadData(module, image);
}

cuda_result cuModuleLoad(cuda_module *module, const char *path)
{
    struct text file = {0};
    cuda_result result = file_read(path, SIZE_MAX, &file) ? CUDA_NOT_FOUND : cuModuleLoadData(module, file.bytes);
    text_release(&file);
    return result;
}

cuda_result cuLibraryLoadData(cuda_module *library, const void *image, LIBRARY_OPTIONS)
{
    return library_count && !(library_options && library_values)
               ? FAKE_INVALID_VALUE
               : cuModuleLoadDataEx(library, image, count, options, values);
}

cuda_result cuLibraryUnload(cuda_module library)
{
    return cuModuleUnload(library);
}

cuda_result cuLibraryGetModule(cuda_module *module, void *library)
{
    *module = library;
    return fake_state();
}

cuda_result cuLibraryGetKernel(cuda_function *kernel, void *library, const char *name)
{
    return cuModuleGetFunction(kernel, library, name);
}

cuda_result cuLaunchCooperativeKernel(LAUNCH_SHAPE)
{
    return cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, arguments,
                          NULL);
}

#define AS_ENTRY(field, symbol, parameters) {#symbol, (void *)symbol},
#define ENTRY(symbol) AS_ENTRY(, symbol, )

cuda_result cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags, int *outcome)
{
    static const struct {
        const char *symbol;
        void *address;
    } entries[] = {DRIVER_FUNCTIONS(AS_ENTRY) ENTRY(cuGetProcAddress_v2) ENTRY(cuLibraryLoadData) ENTRY(cuLibraryUnload)
                       ENTRY(cuLibraryGetModule) ENTRY(cuLibraryGetKernel)};
    size_t length = strlen(name);
    *address = NULL;
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (strncmp(entries[i].symbol, name, length) == 0 && strchr("_", entries[i].symbol[length]))
            *address = entries[i].address;
    if (outcome)
        *outcome = !*address;
    return version < 12000 || flags ? FAKE_INVALID_VALUE : *address ? 0 : CUDA_NOT_FOUND;
}
