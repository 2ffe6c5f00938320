/* Whole cubins from the quick compiler: kernels, with the variables and addresses that they need. */
#ifndef PTXLAB_QUICK_IMAGE_H
#define PTXLAB_QUICK_IMAGE_H

#include "engine/engine.h"
#include "quick/quick.h"

struct quick_options {
    uint32_t block_threads; /* Of the launch; 0 if none is known. */
    unsigned max_registers; /* The user's limit, or 0. */
    const char *file;       /* If set, the image records PTX lines under this name. */
    unsigned dumps;         /* enum quick_dump */
    struct text *dump;
    const _Atomic bool *abandoned; /* As in a quick_request. */
};

/* The most registers that a thread of this kernel may have. */
unsigned quick_register_limit(const struct ir_function *kernel, const struct quick_options *options);

/* Reads a list such as "select,allocate", or "all", as a set of enum quick_dump. */
ptxl_status quick_parse_dumps(const char *list, unsigned *dumps, struct diagnostic *diagnostic);

/* Both fill a zeroed cubin, which borrows from the module. Release it even after a failure. */

/* One kernel, for this process alone: it holds the addresses of the module's storage. Its .const variables have their
 * names and initial bytes, but zeros where they hold addresses. `statistics` may be NULL. */
ptxl_status quick_image_for_launch(const struct engine_kernel *kernel, const struct quick_options *options,
                                   struct cubin *cubin, struct quick_statistics *statistics,
                                   struct diagnostic *diagnostic);
/* Every kernel and every variable, for any program to load. */
ptxl_status quick_image_for_module(const struct ir_module *module, const struct quick_options *options,
                                   struct cubin *cubin, struct diagnostic *diagnostic);

#endif
