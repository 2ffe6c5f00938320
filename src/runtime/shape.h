/* Whether a launch's grid, block and shared memory suit the device and the kernel. */
#ifndef PTXLAB_RUNTIME_SHAPE_H
#define PTXLAB_RUNTIME_SHAPE_H

#include "engine/engine.h"

ptxl_status shape_check(const struct engine_kernel *kernel, const struct engine_launch *launch, uint32_t shared_limit,
                        struct diagnostic *diagnostic);

#endif
