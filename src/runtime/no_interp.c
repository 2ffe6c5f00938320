/* Stands in for the interpreter in a tree that lacks it. */
#include "interp/interp.h"

#ifdef WITHOUT_INTERP
const struct engine interp_engine = {0};

ptxl_status interp_open(struct gpu *gpu, void **state, struct diagnostic *diagnostic)
{
    (void)gpu, (void)state;
    return fail(diagnostic, PTXL_ERROR_DECLINED, "this build has no interpreter");
}

bool interp_explain_fault(void *state, struct diagnostic *diagnostic)
{
    (void)state, (void)diagnostic;
    return false;
}

bool interp_takes(const struct ir_opcode *opcode)
{
    (void)opcode;
    return false;
}
#endif
