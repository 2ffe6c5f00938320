/* NVIDIA's installed libraries, as a source of real code. `name` is such as "curand". */
#ifndef PTXLAB_TESTS_SUPPORT_LIBRARIES_H
#define PTXLAB_TESTS_SUPPORT_LIBRARIES_H

#include "base/file.h"
#include "cubin/fatbin.h"

bool library_find(const char *name, char path[PATH_MAX]);
/* Ends the process as skipped if the library is not installed. */
void library_require(const char *name);

struct library {
    void *bytes;
    size_t size;
    fatbin_entries entries;
};

/* Maps it and lists its PTX files and cubins, or fails the test. */
struct library library_open(const char *name);
void library_close(struct library *library);

/* Visits a seeded sample of its PTX files, or of its sm_90 and sm_90a cubins, of at most `budget` bytes in all;
 * SIZE_MAX takes every one. Fails the test if there is none. */
void library_sample(const char *name, enum fatbin_kind kind, size_t budget,
                    void (*visit)(void *user, char *bytes, size_t size), void *user);

#endif
