/* A file whose kernel is to stand in for one of a program's. The functions here report their failures. */
#ifndef PTXLAB_INJECT_REPLACEMENT_H
#define PTXLAB_INJECT_REPLACEMENT_H

#include "inject/signature.h"
#include "runtime/cubin.h"
#include "runtime/names.h"

struct replacement {
    const char *path;
    struct architecture target;
    struct text ptx; /* Normalised. Empty for machine code. */
    struct outline outline;
    ptxl_cubin *cubin; /* NULL for PTX. */
};

/* By the name's ending. False for any but .ptx, .sass and .cubin. */
bool language_of(const char *path, ptxl_language *language);

/* `path` is borrowed. Machine code is checked, but PTX only outlined. Release it even after a failure. */
bool replacement_load(const char *path, struct replacement *replacement);
void replacement_release(struct replacement *replacement);

/* Indices count its outline's items, or its cubin's functions. */
struct name_list replacement_kernels(const struct replacement *replacement);

/* As name_find, but a failure always lists the candidates, and is not reported. */
bool find_kernel(const struct name_list *kernels, const char *wanted, uint32_t *index, struct diagnostic *diagnostic);

/* Finds the entry that stands in for the kernel of this exact name, and compares their parameters unless
 * `original` is NULL. */
bool replacement_choose(const struct replacement *replacement, const char *kernel, const signature *original,
                        uint32_t *entry);

/* Whether PTX with this .target compiles for that architecture. */
bool target_fits(struct architecture target, struct architecture architecture);

/* The arguments of "sm_%u%.1s". */
#define ARCHITECTURE(architecture) (architecture).sm, &(architecture).suffix

#endif
