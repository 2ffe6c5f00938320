#include "inject/preload/hooks.h"

#include <dlfcn.h>
#include <string.h>

enum { PER_THREAD_STREAM_FLAG = 2 };

_Thread_local bool hooks_are_bypassed;

static const struct {
    const char *symbol;
    int since;
    void (*ours)(void);
} hooks[HOOK_COUNT] = {
#define AS_ROW(symbol, since, parameters) {#symbol, since, (void (*)(void))symbol},
    HOOKS(AS_ROW)
#undef AS_ROW
};

static void *_Atomic originals[HOOK_COUNT];

void *driver_symbol(const char *name)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *address = library ? original_dlsym(library, name) : NULL;
    if (library)
        dlclose(library);
    return address;
}

void *remembered_symbol(void *_Atomic *memory, const char *name)
{
    void *address = *memory;
    if (!address)
        *memory = address = driver_symbol(name);
    return address;
}

static cuda_result refuse(void)
{
    return CUDA_NOT_INITIALIZED;
}

void (*hook_original(enum hook hook))(void)
{
    void *address = remembered_symbol(&originals[hook], hooks[hook].symbol);
    return address ? (void (*)(void))address : (void (*)(void))refuse;
}

/* Another library may have a function of the same name, such as one that leads on to the driver's. */
void *hook_dlsym(void *library, const char *name)
{
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
        if (strcmp(name, hooks[hook].symbol) != 0)
            continue;
        void *drivers = driver_symbol(name), *address = original_dlsym(library, name);
        return address && address == drivers ? (void *)hooks[hook].ours : address;
    }
    return original_dlsym(library, name);
}

/* Later rows are newer, or are for the per-thread stream. */
static void intercept(const char *name, void **address, int version, uint64_t flags)
{
    size_t length = strlen(name);
    for (enum hook hook = HOOK_COUNT; hook--;) {
        const char *suffix = strncmp(hooks[hook].symbol, name, length) == 0 ? hooks[hook].symbol + length : "other";
        if ((*suffix && *suffix != '_') || version < hooks[hook].since ||
            (strcmp(suffix, "_ptsz") == 0 && !(flags & PER_THREAD_STREAM_FLAG)))
            continue;
        if (*address != (void *)hooks[hook].ours)
            originals[hook] = *address;
        *address = (void *)hooks[hook].ours;
        return;
    }
}

cuda_result cuGetProcAddress(const char *name, void **address, int version, uint64_t flags)
{
    cuda_result result = ORIGINAL(cuGetProcAddress)(name, address, version, flags);
    if (!result && *address)
        intercept(name, address, version, flags);
    return result;
}

cuda_result cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags, int *outcome)
{
    cuda_result result = ORIGINAL(cuGetProcAddress_v2)(name, address, version, flags, outcome);
    if (!result && *address)
        intercept(name, address, version, flags);
    return result;
}
