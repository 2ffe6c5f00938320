#include "terminal/library.h"

#include "terminal/report.h"

#include <dlfcn.h>
#include <string.h>

bool library_load(const char *const *files, const char *const *names, void *functions)
{
    void *library = NULL;
    for (size_t i = 0; files[i] && !library; i++)
        library = dlopen(files[i], RTLD_NOW);
    size_t found = 0;
    for (void *function; library && names[found] && (function = dlsym(library, names[found])); found++)
        memcpy((char *)functions + found * sizeof function, (void *)&function, sizeof function);
    if (names[found])
        report("%s cannot be loaded; install the system's package of that library", files[0]);
    return !names[found];
}
