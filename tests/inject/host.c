/* A driver-API program that knows nothing of ptxlab.
 *
 * Usage: inject_host FINDING LOADING IMAGE STEP...
 *   FINDING  linked, dlsym or address: how it reaches the driver's functions
 *   LOADING  data, options, uncached, file, fatbin, wrapper, library, linker or threads
 *   STEP     KERNEL launches kernel(unsigned *out) in one warp, and prints out[0] to out[3]
 *            together:KERNEL does so cooperatively, and VARIABLE=NUMBER sets a word */
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4, WARP = 32, WORDS = 256, MOST_BYTES = 1 << 24 };

static const char *finding, *loading, *path;
static char **steps;
static _Alignas(16) char image[MOST_BYTES];
static size_t image_size;
static CUcontext context;

static void check(CUresult result, const char *call)
{
    if (result) {
        fprintf(stderr, "host: %s gave %d\n", call, result);
        exit(4);
    }
}

/* The runtime finds cuGetProcAddress with dlsym, asks it for itself, and then asks that for the rest. */
static void *find(const char *name, const char *symbol, void *linked)
{
    if (strcmp(finding, "linked") == 0)
        return linked;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *address;
    if (strcmp(finding, "dlsym") == 0)
        return dlsym(driver, symbol);
    CUresult (*ask)(const char *, void **, int, cuuint64_t, void *) = dlsym(driver, "cuGetProcAddress_v2");
    check(ask("cuGetProcAddress", (void **)&ask, 12000, 0, NULL), "cuGetProcAddress");
    check(ask(name, &address, 12000, 0, NULL), name);
    return address;
}

#define SPELL(symbol) #symbol
#define CALL(name, ...) check(((__typeof__(&name))find(#name, SPELL(name), (void *)name))(__VA_ARGS__), #name)

static CUmodule load_through_linker(void)
{
    CUmodule module;
    CUlinkState linker;
    void *linked;
    size_t size;
    CALL(cuLinkCreate, 0, NULL, NULL, &linker);
    CALL(cuLinkAddData, linker, CU_JIT_INPUT_PTX, image, image_size + 1, "input", 0, NULL, NULL);
    CALL(cuLinkComplete, linker, &linked, &size);
    CALL(cuModuleLoadData, &module, linked);
    CALL(cuLinkDestroy, linker);
    return module;
}

static CUmodule load(CUlibrary *library)
{
    struct {
        unsigned magic, version;
        const void *data, *unused;
    } wrapper = {0x466243b1, 1, image, NULL};
    CUmodule module;
    if (strcmp(loading, "library") == 0) {
        CALL(cuLibraryLoadData, library, image[0] == '\x50' ? (void *)&wrapper : image, NULL, NULL, 0,
             (CUlibraryOption[]){CU_LIBRARY_BINARY_IS_PRESERVED}, (void *[]){(void *)1}, 1);
        CALL(cuLibraryGetModule, &module, *library);
    } else if (strcmp(loading, "options") == 0) {
        CALL(cuModuleLoadDataEx, &module, image, 1, (CUjit_option[]){CU_JIT_MAX_REGISTERS}, (void *[]){(void *)40});
    } else if (strcmp(loading, "uncached") == 0) {
        CALL(cuModuleLoadDataEx, &module, image, 1, (CUjit_option[]){CU_JIT_CACHE_MODE},
             (void *[]){(void *)CU_JIT_CACHE_OPTION_CG});
    } else if (strcmp(loading, "file") == 0) {
        CALL(cuModuleLoad, &module, path);
    } else if (strcmp(loading, "fatbin") == 0) {
        CALL(cuModuleLoadFatBinary, &module, image);
    } else if (strcmp(loading, "linker") == 0) {
        module = load_through_linker();
    } else {
        CALL(cuModuleLoadData, &module, strcmp(loading, "wrapper") == 0 ? (void *)&wrapper : image);
    }
    return module;
}

static void launch(CUmodule module, CUlibrary library, const char *step)
{
    const char *colon = strchr(step, ':'), *name = colon ? colon + 1 : step;
    unsigned out[4];
    CUdeviceptr buffer;
    CUfunction function;
    if (library)
        CALL(cuLibraryGetKernel, (CUkernel *)&function, library, name);
    else
        CALL(cuModuleGetFunction, &function, module, name);
    CALL(cuMemAlloc, &buffer, WORDS * sizeof *out);
    CALL(cuMemsetD32Async, buffer, 0, WORDS, NULL);
    if (colon)
        CALL(cuLaunchCooperativeKernel, function, 1, 1, 1, WARP, 1, 1, 0, NULL, (void *[]){&buffer});
    else
        CALL(cuLaunchKernel, function, 1, 1, 1, WARP, 1, 1, 0, NULL, (void *[]){&buffer}, NULL);
    CALL(cuMemcpyDtoHAsync, out, buffer, sizeof out, NULL);
    CALL(cuStreamSynchronize, NULL);
    CALL(cuMemFree, buffer);
    printf("%u %u %u %u\n", out[0], out[1], out[2], out[3]);
}

static void set_variable(CUmodule module, const char *step, const char *equals)
{
    char name[256];
    CUdeviceptr address;
    size_t size;
    unsigned value = (unsigned)strtoul(equals + 1, NULL, 10);
    snprintf(name, sizeof name, "%.*s", (int)(equals - step), step);
    CALL(cuModuleGetGlobal, &address, &size, module, name);
    CALL(cuMemcpyHtoDAsync, address, &value, sizeof value, NULL);
    CALL(cuStreamSynchronize, NULL);
}

static void *work(void *unused)
{
    CUlibrary library = NULL;
    CALL(cuCtxPushCurrent, context);
    CUmodule module = load(&library);
    for (char **step = steps; *step; step++) {
        if (strchr(*step, '='))
            set_variable(module, *step, strchr(*step, '='));
        else
            launch(module, library, *step);
    }
    if (library)
        CALL(cuLibraryUnload, library);
    else
        CALL(cuModuleUnload, module);
    return unused;
}

int main(int count, char **arguments)
{
    FILE *file = count > 3 ? fopen(path = arguments[3], "rb") : NULL;
    /* What follows this program in the search order is the preloaded library, if its dlsym keeps track of the caller.
     */
    if (!file || dlsym(RTLD_NEXT, "cuModuleLoad") != dlsym(RTLD_DEFAULT, "cuModuleLoad"))
        return 5;
    image_size = fread(image, 1, sizeof image - 1, file);
    fclose(file);
    finding = arguments[1], loading = arguments[2], steps = arguments + 4;
    check(cuInit(0), "cuInit");
    check(cuDevicePrimaryCtxRetain(&context, 0), "cuDevicePrimaryCtxRetain");
    pthread_t threads[THREADS];
    int started = strcmp(loading, "threads") == 0 ? THREADS : 1;
    for (int i = 0; i < started; i++)
        check((CUresult)pthread_create(&threads[i], NULL, work, NULL), "pthread_create");
    for (int i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
