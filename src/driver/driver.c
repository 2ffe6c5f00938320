/* Loading the driver, and putting its results into words. */
#include "driver/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

/* Written once, under `load_once`. The library stays loaded: unloading a started driver is not safe. */
static pthread_once_t load_once = PTHREAD_ONCE_INIT;
static struct driver loaded;
static struct diagnostic load_failure;

static const char *reason_for(const struct driver *driver, cuda_result result)
{
    const char *reason = NULL;
    return driver->error_string(result, &reason) == 0 && reason ? reason : "unknown error";
}

static void load(void)
{
    static const struct {
        const char *symbol;
        size_t offset;
    } functions[] = {
#define AS_ROW(field, symbol, parameters) {#symbol, offsetof(struct driver, field)},
        DRIVER_FUNCTIONS(AS_ROW)
#undef AS_ROW
    };

    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        fail(&load_failure, PTXL_ERROR_NO_GPU, "no NVIDIA driver was found (%s)", dlerror());
        return;
    }
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *address = dlsym(library, functions[i].symbol);
        if (!address) {
            fail(&load_failure, PTXL_ERROR_NO_GPU, "the NVIDIA driver is too old: it lacks %s", functions[i].symbol);
            return;
        }
        memcpy((char *)&loaded + functions[i].offset, &address, sizeof address);
    }
    cuda_result result = loaded.initialize(0);
    if (result == CUDA_NO_DEVICE)
        fail(&load_failure, PTXL_ERROR_NO_GPU, "the NVIDIA driver sees no GPU");
    else if (result)
        fail(&load_failure, PTXL_ERROR_NO_GPU, "the NVIDIA driver did not start: %s (CUDA error %d)",
             reason_for(&loaded, result), result);
}

ptxl_status driver_load(const struct driver **driver, struct diagnostic *diagnostic)
{
    pthread_once(&load_once, load);
    *driver = &loaded;
    if (load_failure.status)
        *diagnostic = load_failure;
    return load_failure.status;
}

/* After any of these the context is lost, and every later call gives the same result. */
static const char *fault_for(cuda_result result)
{
    switch (result) {
    case 700: return "accessed an illegal address";
    case 702: return "ran past the display's watchdog";
    case 710: return "failed an assertion";
    case 714: return "overflowed or corrupted its stack";
    case 715: return "ran an illegal instruction";
    case 716: return "accessed a misaligned address";
    case 717: return "used an address in the wrong state space";
    case 718: return "jumped to an invalid address";
    case 719: return "trapped or failed";
    default: return NULL;
    }
}

ptxl_status driver_check(const struct driver *driver, cuda_result result, const char *action,
                         struct diagnostic *diagnostic)
{
    if (result == 0)
        return PTXL_OK;
    const char *fault = fault_for(result);
    if (fault)
        return fail(diagnostic, PTXL_ERROR_FAULT, "a kernel %s (CUDA error %d)", fault, result);
    return fail(diagnostic, result == CUDA_OUT_OF_MEMORY ? PTXL_ERROR_MEMORY : PTXL_ERROR_DRIVER,
                "%s failed: %s (CUDA error %d)", action, reason_for(driver, result), result);
}
