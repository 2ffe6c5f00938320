/* The driver sizes a launch by the kernel's own figures, so they have to cover every function that it reaches. */
#ifndef PTXLAB_SASS_CALLEES_H
#define PTXLAB_SASS_CALLEES_H

#include "sass/program.h"

/* Raises each kernel's registers, barriers and stack to what its callees need. False if memory ran out. */
bool sass_cover_callees(struct cubin *cubin, const struct sass_architecture *architecture);

/* Tells of each function whose declared figures disagree with its callees' or with each other. The message does not
 * name that function. False if memory ran out. */
bool sass_check_resources(const struct cubin *cubin, const struct sass_architecture *architecture,
                          void (*report)(void *user, uint32_t function, struct diagnostic *fault), void *user);

#endif
