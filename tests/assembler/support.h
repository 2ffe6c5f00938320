/* What the assembler's tests share. A helper that cannot do its job fails the test. */
#ifndef PTXLAB_TESTS_ASSEMBLER_SUPPORT_H
#define PTXLAB_TESTS_ASSEMBLER_SUPPORT_H

#include "base/numbers.h"
#include "runtime/cubin.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#undef fail /* cmocka has one too. */
#include <cmocka.h>

ptxl_cubin *must_read(const void *bytes, size_t size);
ptxl_cubin *must_read_file(const char *path);
/* The result is read back from the file that was written. */
ptxl_cubin *must_assemble(const char *text);
char *must_disassemble(const ptxl_cubin *cubin, bool omit_control_codes);

/* Adds a NOP before instructions 1, 1 + `period`, 1 + 2 * `period` and so on of each function, ahead of their labels.
 */
char *insert_nops(const char *text, unsigned period);

/* Adds work in new registers. Before each 32-bit store to global memory, its value takes a detour through them. */
char *insert_work(const char *text, unsigned period);

#endif
