/* The first pass of the lowering: a function's IR becomes a routine. */
#ifndef PTXLAB_INTERP_SELECT_H
#define PTXLAB_INTERP_SELECT_H

#include "engine/engine.h"
#include "interp/routine.h"

struct selector;
typedef void select_family(struct selector *selector);

/* How to select an opcode, decided at its first use. */
struct method {
    select_family *select;
    const struct ir_opcode *opcode;
    uint16_t step;        /* That of its canonical variant, if it has one. */
    uint8_t destinations; /* How many of its first operands are written. Known from the start. */
};

/* What the selections of one kernel's functions share. */
struct selection {
    const struct engine_kernel *kernel;
    uint32_t sm;
    bool is_plain; /* No method is specialised, for the test that this changes nothing. */
    struct diagnostic *diagnostic;
    struct method *methods;    /* By opcode. */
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

/* Fills in what is known of each method from the start. */
void prepare_methods(const struct ir_module *module, struct method *methods);

/* Functions go callees first. */
ptxl_status select_function(struct selection *selection, uint32_t index, struct routine *routine);

#endif
