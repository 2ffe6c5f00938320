/* A cubin by what it means rather than by its sections: functions, variables and what refers to them. Things refer to
 * each other by name, and offsets in code count bytes from the start of their function. */
#ifndef PTXLAB_CUBIN_CUBIN_H
#define PTXLAB_CUBIN_CUBIN_H

#include "base/arena.h"
#include "base/array.h"
#include "base/diagnostic.h"
#include "base/text.h"
#include "cubin/attributes.h"

enum {
    CUBIN_WORD_BYTES = 16,
    CUBIN_PARAMETER_BASE = 0x210, /* In constant bank 0. */
    CUBIN_RESERVED_SHARED_BYTES = 0x400,
    CUBIN_BANK_BYTES = 0x10000,
};

enum cubin_binding { CUBIN_GLOBAL, CUBIN_LOCAL, CUBIN_WEAK };

enum cubin_relocation_type {
    CUBIN_ADDRESS = 2, /* 8 bytes, as is the next. */
    CUBIN_GENERIC_ADDRESS = 4,
    CUBIN_ADDRESS_LOW = 0x38, /* The rest fill in a field of an instruction. */
    CUBIN_ADDRESS_HIGH = 0x39,
    CUBIN_CONSTANT_FIELD = 0x42, /* The bank and the offset, for the linker. */
    CUBIN_CALLEE = 0x4b,
    CUBIN_GENERIC_BYTE = 0x54, /* Plus N, it is byte N of a generic address, in a variable. */
};

/* An address that the driver fills in when it loads the cubin. */
struct cubin_relocation {
    uint32_t offset;
    uint32_t type;
    const char *symbol;
    int64_t addend;
};

struct cubin_data {
    const uint8_t *bytes; /* NULL for zeros that take no room in the file. */
    uint64_t size;
    ARRAY(struct cubin_relocation) relocations; /* By offset. */
};

enum cubin_space { CUBIN_SPACE_GLOBAL, CUBIN_SPACE_CONST, CUBIN_EXTERN_DATA, CUBIN_EXTERN_FUNCTION };

struct cubin_variable {
    const char *name;
    enum cubin_space space;
    enum cubin_binding binding;
    bool managed;
    uint32_t alignment;
    uint32_t offset; /* Of a constant in bank 3, where code expects it. */
    struct cubin_data data;
};

struct cubin_parameter {
    uint32_t offset;
    uint32_t size;
    const char *name; /* A file records neither of these, so they are NULL when read from one. */
    const char *type;
};

/* A callee that was copied into its caller's code. It ends where the next begins. */
struct cubin_subroutine {
    const char *name;
    enum cubin_binding binding;
    uint32_t offset;
    uint32_t frame_bytes;
};

/* A record that names no instruction and no symbol. A byte or a half is its only value. */
struct cubin_attribute {
    uint8_t id;
    uint8_t format; /* enum cubin_format */
    uint32_t count;
    const uint32_t *values;
};
typedef ARRAY(struct cubin_attribute) cubin_attributes;

/* Something that the driver or a debugger is told about one instruction. */
struct cubin_mark {
    uint32_t offset;
    const struct cubin_mark_kind *kind;
    uint32_t count;
    const uint32_t *values; /* For CUBIN_BRANCH_TARGETS, offsets. */
};

/* The first four number the call graph's lists. */
enum cubin_link_kind {
    CUBIN_CALLS,
    CUBIN_ADDRESS_TAKEN,    /* The target is the function's prototype. */
    CUBIN_CALLS_INDIRECTLY, /* The target is the callee's prototype. */
    CUBIN_TAKES_ADDRESS,
    CUBIN_IMPORTS,
};

struct cubin_link {
    enum cubin_link_kind kind;
    const char *target;
};

/* From `offset` on, code comes from this line. Files count from 1. */
struct cubin_line {
    uint32_t offset;
    uint32_t file;
    uint32_t line;
};

struct cubin_function {
    const char *name;
    enum cubin_binding binding;
    bool is_kernel;
    struct cubin_data code;
    struct cubin_data table; /* Its own constant bank 2. */
    uint32_t registers;
    uint32_t barriers;
    uint32_t frame_bytes;
    uint32_t stack_bytes;  /* With its callees' frames. */
    uint32_t shared_bytes; /* With the reserved part, unless it is 0. */
    uint32_t shared_alignment;
    ARRAY(struct cubin_parameter) parameters;
    ARRAY(struct cubin_subroutine) subroutines; /* These three are in order of offset. */
    ARRAY(struct cubin_mark) marks;
    ARRAY(struct cubin_line) lines;
    ARRAY(struct cubin_link) links;
    cubin_attributes attributes;
    const uint32_t *text_offsets; /* If it was assembled: where each instruction stands in the text, or 0. */
};

struct cubin {
    struct arena arena;
    ARRAY(void *) blocks; /* From malloc, and freed with it: code that is too large to copy into the arena. */
    uint32_t sm;
    bool accelerated; /* As sm_90a is. */
    ARRAY(struct cubin_function) functions;
    ARRAY(struct cubin_variable) variables; /* Constants are in order of offset. */
    struct cubin_data addresses;            /* Constant bank 4. */
    ARRAY(const char *) files;
    cubin_attributes compatibility; /* Where it differs from the usual. */
    /* The first thing in the file that this structure cannot hold, so that writing it back would lose it; or NULL.
     * Debugging sections other than the line table do not count. */
    const char *unsupported;
};

bool cubin_is_one(const void *bytes, size_t size);

/* The result borrows from `bytes`. Release it even after a failure. */
ptxl_status cubin_read(const void *bytes, size_t size, struct cubin *cubin, struct diagnostic *diagnostic);
/* Fills an empty text with an sm_90 file, as CUDA 13 lays them out. */
ptxl_status cubin_write(const struct cubin *cubin, struct text *file, struct diagnostic *diagnostic);
void cubin_release(struct cubin *cubin);
/* For one that is taken out of its cubin. */
void cubin_release_function(struct cubin_function *function);

static inline uint32_t cubin_parameter_bytes(const struct cubin_function *function)
{
    uint32_t count = function->parameters.count;
    return count ? function->parameters.items[count - 1].offset + function->parameters.items[count - 1].size : 0;
}

/* Both give NULL if there is none. */
struct cubin_function *cubin_find_function(const struct cubin *cubin, const char *name);
const struct cubin_attribute *cubin_find_attribute(const cubin_attributes *attributes, uint8_t id);

#endif
