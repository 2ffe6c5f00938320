/* The DWARF 2 line table, in .debug_line. */
#ifndef PTXLAB_CUBIN_LINES_H
#define PTXLAB_CUBIN_LINES_H

#include "cubin/cubin.h"

/* Fills an empty text. Sets places[i] to where the table needs function i's address, or to 0 if it has no lines. */
void write_lines(const struct cubin *cubin, struct text *table, uint32_t *places);

#endif
