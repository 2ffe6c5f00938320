/* Machine code in a relocatable module, where only the link settles the places of variables. ptxas compiles a stand-in
 * that has the same needs, and then the code is swapped and its constant operands become relocations. */
#ifndef PTXLAB_INJECT_RELOCATABLE_H
#define PTXLAB_INJECT_RELOCATABLE_H

#include "cubin/cubin.h"
#include "inject/outline.h"

/* Appends a PTX module to replace the program's kernel with. Its kernel has the donor's shared memory and variables,
 * and traps. */
void relocatable_put_stand_in(const struct outline *program, const struct item *kernel, const struct cubin *donor,
                              uint32_t entry, struct text *ptx);

/* As graft_kernel, for the cubin that was compiled from that. */
ptxl_status relocatable_graft(struct text *file, const char *kernel, const struct cubin *donor, uint32_t entry,
                              struct diagnostic *diagnostic);

#endif
