/* Putting a kernel's machine code into a program's sm_90 cubin, in the place of one of its own. */
#ifndef PTXLAB_INJECT_GRAFT_H
#define PTXLAB_INJECT_GRAFT_H

#include "runtime/cubin.h"

/* Where code finds the program's constants, the addresses of its variables and, in bank 0, that of the former. */
enum { CONSTANT_BANK = 3, ADDRESS_BANK = 4, GENERIC_CONSTANTS = 0xd0, SLOT_BYTES = 8 };

/* Rewrites the file so that `kernel` is function `entry` of the donor. Variables are shared as by merge_kernel, and
 * the code's constant offsets follow them. The parameters are taken to agree. Debugging sections other than the line
 * table are lost. For a relocatable file, see relocatable.h. */
ptxl_status graft_kernel(struct text *file, const char *kernel, const struct cubin *donor, uint32_t entry,
                         struct diagnostic *diagnostic);

/* Whether the host can name nothing in it but a single kernel. */
bool cubin_is_one_kernel(const struct cubin *cubin);
/* As graft_kernel. But a file of just that kernel gives way to a donor that has its name, on any architecture. */
ptxl_status graft_or_exchange(struct text *file, const char *kernel, const ptxl_cubin *donor, uint32_t entry,
                              struct diagnostic *diagnostic);

#endif
