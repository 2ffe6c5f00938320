#include "debug/machine_code.h"

ptxl_status machine_code_open(ptxl_debugger *debugger, struct diagnostic *diagnostic)
{
    (void)debugger;
    return fail(diagnostic, PTXL_ERROR_DECLINED, "machine code cannot be stepped in this version");
}

void machine_code_close(struct machine_code *code)
{
    (void)code;
}
