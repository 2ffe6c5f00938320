/* dlsym tells its caller by the return address, so ours has to reach the real one by a jump. This file is therefore
 * always optimised. It is never sanitized, since a sanitizer calls it before being ready itself. */
#include "inject/preload/hooks.h"

#include <dlfcn.h>

typedef void *finder(void *library, const char *name);

static finder *find_original(void)
{
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"};
    static finder *_Atomic known;
    for (size_t i = 0; !known && i < sizeof versions / sizeof *versions; i++)
        known = (finder *)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return known;
}

void *original_dlsym(void *library, const char *name)
{
    return find_original()(library, name);
}

__attribute__((visibility("default"))) void *dlsym(void *handle, const char *name)
{
    if (name[0] == 'c' && name[1] == 'u' && handle != RTLD_NEXT && handle != RTLD_DEFAULT)
        return hook_dlsym(handle, name);
    return find_original()(handle, name);
}
