/* Debugging SASS on the emulator: a module that came as machine code, or what quick makes of PTX. */
#ifndef PTXLAB_DEBUG_MACHINE_CODE_H
#define PTXLAB_DEBUG_MACHINE_CODE_H

#include "debug/debugger.h"

/* Sets the debugger's machine_code, program and stepper. */
ptxl_status machine_code_open(ptxl_debugger *debugger, struct diagnostic *diagnostic);
/* For messages about the text that is stepped. */
const char *machine_code_name(const struct machine_code *code);
/* Accepts NULL. */
void machine_code_close(struct machine_code *code);

#endif
