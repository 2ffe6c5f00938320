/* The quick compiler: IR to sm_90 machine code in a few linear passes. docs/quick.md describes them. */
#ifndef PTXLAB_QUICK_QUICK_H
#define PTXLAB_QUICK_QUICK_H

#include "cubin/cubin.h"
#include "ir/layout.h"

enum {
    QUICK_SM = 90,
    QUICK_MIN_REGISTERS = 32,
    QUICK_MAX_REGISTERS = 255,
    QUICK_CONSTANT_BANK = 3, /* A .const variable lies there at its ir_variable.offset. */
    QUICK_ADDRESS_BANK = 4,  /* It begins with the generic address of the .const variables. */
};

/* A multiprocessor deals warps out to four quarters, each with registers of its own, which it grants in eights. */
static inline unsigned quick_registers_for_warps(uint64_t warps)
{
    enum { QUARTERS = 4, REGISTERS_PER_LANE = 512, GRANULE = 8 };
    return (unsigned)(REGISTERS_PER_LANE / ((warps + QUARTERS - 1) / QUARTERS) / GRANULE * GRANULE);
}

/* Each pass can describe its result. */
enum quick_dump {
    QUICK_DUMP_FLOW = 1 << 0,
    QUICK_DUMP_SELECT = 1 << 1,
    QUICK_DUMP_LIVE = 1 << 2,
    QUICK_DUMP_ORDER = 1 << 3,
    QUICK_DUMP_ALLOCATE = 1 << 4,
};

struct quick_request {
    const struct ir_module *module;
    uint32_t kernel;
    const struct ir_layout *layout;
    unsigned max_registers; /* As a cubin declares them: from QUICK_MIN_REGISTERS to QUICK_MAX_REGISTERS. */
    uint32_t block_threads; /* Of the launch, or 0. With it, fewer registers may be used so that more blocks fit. */
    bool with_lines;        /* Record the PTX line of the code, as file 1. */
    /* Gives the offset in QUICK_ADDRESS_BANK of the 8 bytes that hold the address of a .global variable, or of a
     * function that the driver supplies, such as vprintf. It is asked about the same one many times. */
    ptxl_status (*address_slot)(void *user, struct ir_operand target, uint32_t *offset, struct diagnostic *diagnostic);
    void *user;
    unsigned dumps; /* enum quick_dump */
    struct text *dump;
    const _Atomic bool *abandoned; /* If there is one, another thread may set it to end the compile early. */
};

struct quick_statistics {
    uint32_t instructions;
    uint32_t spill_stores;
    uint32_t spill_loads;
};

bool quick_takes(const struct ir_opcode *opcode);

/* Appends the kernel, with its callees inside it, to cubin->functions: code, tables, parameters, shared memory, stack,
 * marks and links. A function's address is ir_function_address, as on the other engines. PTXL_ERROR_DECLINED comes with
 * the instruction and its line. `statistics` may be NULL. */
ptxl_status quick_compile_kernel(const struct quick_request *request, struct cubin *cubin,
                                 struct quick_statistics *statistics, struct diagnostic *diagnostic);

#endif
