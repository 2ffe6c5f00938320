/* Inline SASS in code that ptxas compiles. Each block is printed as markers, which are volatile shared accesses between
 * two performance events. In the cubin they show where the block goes and which registers ptxas chose for it. */
#ifndef PTXLAB_SPLICE_SPLICE_H
#define PTXLAB_SPLICE_SPLICE_H

#include "ptx/ptx.h"

enum { SPLICE_SM = 90 };

/* The line of the module's first inline SASS, or 0. */
uint32_t splice_first_line(const struct ir_module *module);

/* As ptx_print, with markers for the blocks. PTXL_ERROR_DECLINED is for a module that only quick can compile. */
ptxl_status splice_print(const struct ir_module *module, const struct ptx_print_options *options, struct text *ptx,
                         struct diagnostic *diagnostic);

/* Is told of a kernel whose markers were not recognised. That kernel must not be run as it is. */
struct splice_listener {
    ptxl_status (*refused)(void *user, const char *kernel, const struct diagnostic *reason);
    void *user;
};

/* Turns the sm_90 cubin that was compiled from splice_print's text into the real one. It may be relocatable. With no
 * listener, markers that are not recognised give PTXL_ERROR_DECLINED. */
ptxl_status splice_cubin(const struct ir_module *module, const struct splice_listener *listener, struct text *file,
                         struct diagnostic *diagnostic);

#endif
