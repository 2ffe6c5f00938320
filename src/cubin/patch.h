/* Changing one function of a relocatable cubin, such as `nvcc -rdc=true` makes. A struct cubin cannot hold all that
 * such a file says, so new contents go at the file's end and the section's header is pointed at them. */
#ifndef PTXLAB_CUBIN_PATCH_H
#define PTXLAB_CUBIN_PATCH_H

#include "cubin/cubin.h"

bool patch_is_relocatable(const struct text *file);

/* Reads the functions, and leaves the file as it was. The cubin may lack relocations and variables, and must not be
 * written. Release it even after a failure. */
ptxl_status patch_read(struct text *file, struct cubin *cubin, struct diagnostic *diagnostic);

/* Gives the function of that name this code. Its relocations stay, and so must the instructions that they fill in. */
ptxl_status patch_code(struct text *file, const struct cubin_function *function, struct diagnostic *diagnostic);

typedef bool patch_matcher(const char *symbol, const char *name);

/* Replaces the kernel of that name, with its relocations. Those name symbols of the file, as `matches` judges. The old
 * kernel must have the same parameters and shared memory, have a relocation, and call nothing. */
ptxl_status patch_kernel(struct text *file, const struct cubin_function *kernel, patch_matcher *matches,
                         struct diagnostic *diagnostic);

#endif
