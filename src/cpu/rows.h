/* Gives each register a row: one value for every thread of a warp. Registers whose lives do not overlap share a row, so
 * that a kernel with 100,000 of them still works within the host's first cache. */
#ifndef PTXLAB_CPU_ROWS_H
#define PTXLAB_CPU_ROWS_H

#include "cpu/order.h"

/* A narrow row holds 32-bit values, and a wide one 64-bit values. A .b128 register has two, the low half first. */
enum { CPU_NARROW_ROW = 32 * 4, CPU_WIDE_ROW = 32 * 8 };

/* A function's rows, as byte offsets in a warp's register file: wide ones from `start`, then narrow ones. */
struct cpu_rows {
    uint64_t start;
    uint64_t narrow;
    uint64_t end;
};

/* Fills in offsets[register], beginning at rows->start. A register that no reachable code names gets IR_NO_INDEX.
 * Unless `share` is set, each register keeps a row to itself. False when memory runs out. */
bool cpu_assign_rows(const struct ir_module *module, const struct ir_function *function, const struct cpu_order *order,
                     bool share, struct cpu_rows *rows, uint32_t *offsets);

#endif
