#include "cubin/attributes.h"

#include <stddef.h>

const struct cubin_setting cubin_settings[] = {
    {"api_version", 0x37, CUBIN_WORDS, 1, true, 130},
    {"sparse_mma_mask", 0x50, CUBIN_HALF, 1, true, 0},
    {"max_registers", CUBIN_MAX_REGISTERS, CUBIN_HALF, 1, true, 255},
    {"mercury_version", 0x5f, CUBIN_HALF, 1, true, 0x101},
    {"workarounds", 0x36, CUBIN_WORDS, 1, true, 8},
    {"max_threads", CUBIN_MAX_THREADS, CUBIN_WORDS, 3, false, 0},
    {"required_threads", CUBIN_REQUIRED_THREADS, CUBIN_WORDS, 3, false, 0},
    {"call_stack", 0x1e, CUBIN_WORDS, 1, false, 0},
    {"mbarriers", 0x38, CUBIN_HALF, 1, false, 0},
    {"cluster", 0x3d, CUBIN_WORDS, 3, false, 0},
    {"explicit_cluster", 0x3e, CUBIN_FLAG, 0, false, 0},
    {"max_cluster_rank", 0x3f, CUBIN_WORDS, 1, false, 0},
    {"reallocates_registers", 0x54, CUBIN_FLAG, 0, false, 0},
    {0},
};

/* The records of .nv.compat have ids of their own. */
const struct cubin_setting cubin_compatibility[] = {
    {"instruction_class", 0x02, CUBIN_BYTE, 1, true, 1},
    {"tensor_core_class", 0x05, CUBIN_BYTE, 1, true, 5},
    {"mercury_version", 0x07, CUBIN_HALF, 1, true, 0x101},
    {"tensor_map", 0x03, CUBIN_BYTE, 1, true, 0},
    {"finalization", 0x06, CUBIN_BYTE, 1, true, 1},
    {"fast_finalization", 0x0b, CUBIN_WORDS, 2, true, 0},
    {0},
};

const struct cubin_mark_kind cubin_mark_kinds[] = {
    {"exit", CUBIN_EXITS, 0},
    {"cooperative", CUBIN_COOPERATIVE, 1}, /* Its value lies in a list of its own, CUBIN_COOPERATIVE_MASKS. */
    {"emulated_atomic", 0x2e, 1},
    {"warp_wide", 0x31, 0},
    {"targets", CUBIN_BRANCH_TARGETS, 0}, /* A zero, a count and that many offsets follow. */
    {"mbarrier", 0x39, 3},
    {"unused_bytes", 0x44, 1},
    {"system_call", CUBIN_SYSTEM_CALLS, 0},
    {"spill", CUBIN_ANNOTATIONS, 0}, /* A 1, for this kind of annotation, goes before the offset. */
    {0},
};

const struct cubin_setting *cubin_find_setting(const struct cubin_setting *list, uint8_t id)
{
    while (list->name && list->id != id)
        list++;
    return list->name ? list : NULL;
}

const struct cubin_mark_kind *cubin_find_mark_kind(uint8_t id)
{
    const struct cubin_mark_kind *kind = cubin_mark_kinds;
    while (kind->name && kind->id != id)
        kind++;
    return kind->name ? kind : NULL;
}
