/* The records of a cubin's .nv.info sections: a format byte, an id byte, and 16 bits of value or of length. */
#ifndef PTXLAB_CUBIN_ATTRIBUTES_H
#define PTXLAB_CUBIN_ATTRIBUTES_H

#include <stdbool.h>
#include <stdint.h>

enum cubin_format { CUBIN_FLAG = 1, CUBIN_BYTE = 2, CUBIN_HALF = 3, CUBIN_WORDS = 4 };

enum cubin_attribute_id {
    CUBIN_MAX_THREADS = 0x05,
    CUBIN_PARAMETER_BANK = 0x0a,
    CUBIN_EXTERNS = 0x0f,
    CUBIN_REQUIRED_THREADS = 0x10,
    CUBIN_FRAME_SIZE = 0x11,
    CUBIN_STACK_SIZE = 0x12,
    CUBIN_PARAMETER = 0x17,
    CUBIN_PARAMETER_SIZE = 0x19,
    CUBIN_MAX_REGISTERS = 0x1b,
    CUBIN_EXITS = 0x1c,
    CUBIN_MAX_STACK_SIZE = 0x23,
    CUBIN_COOPERATIVE = 0x28,
    CUBIN_COOPERATIVE_MASKS = 0x29,
    CUBIN_REGISTERS = 0x2f,
    CUBIN_BRANCH_TARGETS = 0x34,
    CUBIN_LARGE_PARAMETER = 0x45,
    CUBIN_SYSTEM_CALLS = 0x46,
    CUBIN_BARRIERS = 0x4c,
    CUBIN_ANNOTATIONS = 0x55,
};

/* An attribute that is known to hold no offset into code. */
struct cubin_setting {
    const char *name;
    uint8_t id;
    uint8_t format;
    uint8_t count;
    bool always;    /* Every function has it, */
    uint32_t usual; /* most often with this value. */
};

/* An attribute that lists instructions, each with `values` words of its own. */
struct cubin_mark_kind {
    const char *name;
    uint8_t id;
    uint8_t values;
};

/* Each ends with an entry that has no name. */
extern const struct cubin_setting cubin_settings[];
extern const struct cubin_setting cubin_compatibility[];
extern const struct cubin_mark_kind cubin_mark_kinds[];

/* NULL for an id that is not in the list. */
const struct cubin_setting *cubin_find_setting(const struct cubin_setting *list, uint8_t id);
const struct cubin_mark_kind *cubin_find_mark_kind(uint8_t id);

#endif
