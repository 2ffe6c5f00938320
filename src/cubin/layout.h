/* What the reader and the writer both know of NVIDIA's use of ELF. */
#ifndef PTXLAB_CUBIN_LAYOUT_H
#define PTXLAB_CUBIN_LAYOUT_H

#include "cubin/cubin.h"

enum {
    CUBIN_OS_ABI = 0x41,
    CUBIN_ABI_VERSION = 8, /* Before it, the SM number is the lowest byte of the flags, and not the second. */
    CUBIN_OLD_ACCELERATED_FLAG = 0x800,
    CUBIN_SECTION_INFO = 0x70000000,
    CUBIN_SECTION_CALL_GRAPH = 0x70000001,
    CUBIN_SECTION_COMPATIBILITY = 0x70000086,
    CUBIN_SYMBOL_MANAGED = 0x04,
    CUBIN_SYMBOL_KERNEL = 0x10,
    CUBIN_COMPATIBLE_ACCELERATED = 0x09,
    CUBIN_PARAMETER_SIZE_SHIFT = 18,
};

#define CUBIN_RESERVED_SHARED_SECTION ".nv.shared.reserved.0"
#define CUBIN_RESERVED_SHARED_SYMBOL ".nv.reservedSmem.offset0"

static inline bool cubin_link_names_prototype(enum cubin_link_kind kind)
{
    return kind == CUBIN_ADDRESS_TAKEN || kind == CUBIN_CALLS_INDIRECTLY;
}

#endif
