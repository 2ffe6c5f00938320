/* The first pass of the lowering: a function's IR becomes a routine. */
#ifndef PTXLAB_INTERP_SELECT_H
#define PTXLAB_INTERP_SELECT_H

#include "engine/engine.h"
#include "interp/routine.h"

/* What the selections of one kernel's functions share. */
struct selection {
    const struct engine_kernel *kernel;
    uint32_t sm;
    struct diagnostic *diagnostic;
    uint16_t *steps;           /* By opcode: its canonical step plus one, once it has been looked up. */
    uint32_t *variable_places; /* By variable: an offset in its frame, or its first word. */

    uint32_t frame_alignment;
    uint32_t argument_bytes; /* The most that any call passes. */
    uint32_t table_bytes;
    bool polls; /* Some function so far may wait for another thread by spinning. */
    bool names_barriers;
    bool kernel_parameter_escapes;
    uint32_t parameter_pointer_line; /* Of a function's access to .param through a register. */
    uint32_t shared_float_add_line;  /* Of an atomic whose subnormals depend on really being in shared memory. */
};

/* Functions go callees first. */
ptxl_status select_function(struct selection *selection, uint32_t index, struct routine *routine);

#endif
