/* A kernel, with all that it calls, as bytecode. */
#ifndef PTXLAB_INTERP_LOWER_H
#define PTXLAB_INTERP_LOWER_H

#include "base/text.h"
#include "engine/engine.h"
#include "interp/plan.h"

struct bytecode {
    uint8_t *bytes; /* The code, a page of padding, then the tables. Release with free. */
    uint32_t size;
    uint32_t code_bytes;
    uint32_t tables_offset;
    uint32_t function_bytes;
    uint32_t entry;
    struct plan plan;
    uint32_t flags; /* enum step_flag, of all its steps. Recursion counts as STEP_IS_GROWS_STACK. */

    /* Cells are counted for a warp and frames for a thread: the kernel's own, and with its deepest calls. */
    uint32_t kernel_cell_bytes;
    uint32_t kernel_frame_bytes;
    uint64_t cell_bytes;
    uint64_t frame_bytes;
    uint32_t argument_bytes;
    uint32_t frame_alignment;
};

/* `sm` is that of the interpreter that will run it. `listing` may be NULL. */
ptxl_status lower_kernel(const struct engine_kernel *kernel, const struct gpu *gpu, uint32_t sm, struct shape shape,
                         struct text *listing, struct bytecode *bytecode, struct diagnostic *diagnostic);

#endif
