/* A kernel under construction. Its pools are the IR's, except that registers are numbered within their type until
 * finish.c makes a module of them. */
#ifndef PTXLAB_BUILDER_BUILDER_H
#define PTXLAB_BUILDER_BUILDER_H

#include "base/name_table.h"
#include "ir/ir.h"
#include "ptxlab/builder.h"

enum { TYPE_COUNT = PTXL_BOOL + 1, OPCODE_CACHE_SIZE = 512 };

/* A value's id is its index, then its kind, then its type. */
enum value_kind { VALUE_NONE, VALUE_RESULT, VALUE_VARIABLE, VALUE_CONSTANT };
enum { VALUE_KIND_SHIFT = 3, VALUE_INDEX_SHIFT = 5, MAX_VALUES = 1 << 24 };

struct cached_opcode {
    const char *stem;
    uint8_t type, source_type;
    uint16_t opcode;
};

enum block_kind { BLOCK_IF, BLOCK_ELSE, BLOCK_LOOP };

struct block {
    enum block_kind kind;
    ptxl_label start, end;
};

struct ptxl_builder {
    struct diagnostic mistake;
    struct arena arena;
    const char *name;
    bool fast_math;
    uint32_t sm;          /* The oldest GPU that the code must suit. */
    bool uniform;         /* Promises that the jumps being built go the same way in all of a warp. */
    bool keeps_loops;     /* Asks NVIDIA's compiler to unroll none. */
    uint32_t max_threads; /* In a block, or 0. */

    struct ir_pools pools;
    uint32_t register_counts[TYPE_COUNT];
    uint32_t parameter_bytes;
    ARRAY(struct ir_opcode) opcodes;
    ARRAY(struct ir_variable) variables;
    ARRAY(uint32_t) placed_labels; /* In order. */
    ARRAY(struct block) blocks;    /* Those still open. */
    uint32_t dynamic_shared;       /* These two are variables, or IR_NO_INDEX until they are needed. */
    uint32_t pi_table;

    struct name_table opcode_numbers;
    struct cached_opcode opcode_cache[OPCODE_CACHE_SIZE];
};

static inline ptxl_type type_of(ptxl_value value)
{
    return value.id % (1 << VALUE_KIND_SHIFT);
}

static inline enum value_kind kind_of(ptxl_value value)
{
    return value.id % (1 << VALUE_INDEX_SHIFT) >> VALUE_KIND_SHIFT;
}

static inline bool type_is_float(ptxl_type type)
{
    return type <= PTXL_F64;
}

static inline bool type_is_signed(ptxl_type type)
{
    return type == PTXL_S32 || type == PTXL_S64;
}

static inline unsigned type_bytes(ptxl_type type)
{
    return type == PTXL_F64 || type == PTXL_S64 || type == PTXL_U64 ? 8 : 4;
}

/* ---- emit.c ---- */

extern const uint8_t builder_ir_types[TYPE_COUNT];
/* .b32, .b64 or .pred. */
enum ir_type builder_bits_type(ptxl_type type);
const char *builder_type_name(ptxl_type type);
/* Whether a user may give this name to a kernel or a parameter. */
bool builder_is_name(const char *name);

/* Remembers the first mistake, and gives the value that stands for failure. */
ptxl_value builder_refuse(ptxl_builder *b, ptxl_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));
/* Passes `fits` on, and remembers running out of memory if it is false. */
bool builder_fits(ptxl_builder *b, bool fits);
/* These are false after any mistake. `user` names the caller in the message. */
bool builder_accepts(ptxl_builder *b, ptxl_value value, const char *user);
bool builder_accepts_as(ptxl_builder *b, ptxl_value value, ptxl_type type, const char *user);
bool builder_accepts_type(ptxl_builder *b, ptxl_type type, const char *user);

/* A register that nothing has set yet. */
ptxl_value builder_register(ptxl_builder *b, ptxl_type type, enum value_kind kind);
/* The value itself, or a register that holds it if it is a constant. */
ptxl_value builder_in_register(ptxl_builder *b, ptxl_value value);
uint64_t builder_constant_bits(const ptxl_builder *b, ptxl_value constant);
struct ir_operand builder_operand(ptxl_value value);
/* IR_NO_INDEX after a mistake. */
uint32_t builder_add_variable(ptxl_builder *b, struct ir_variable variable);

/* The opcode spelled by `stem`, a string that never changes, and then each type that is not IR_NONE. */
uint16_t builder_opcode(ptxl_builder *b, const char *stem, enum ir_type type, enum ir_type source_type);
uint16_t builder_opcode_named(ptxl_builder *b, const char *mnemonic);

struct guard {
    ptxl_value condition; /* An id of 0 for none. */
    bool negated;
};

/* The operands follow the opcode's rules, with optional ones left out. They are not checked. */
void builder_emit(ptxl_builder *b, uint16_t opcode, struct guard guard, const struct ir_operand *operands,
                  unsigned count);
/* Emits `opcode result, sources...`. */
ptxl_value builder_compute(ptxl_builder *b, uint16_t opcode, ptxl_type result, const ptxl_value *sources,
                           unsigned count);

/* The same for `stem.TYPE`, which has no optional operands. TYPE is that of the first source and of the result. */
ptxl_value builder_typed(ptxl_builder *b, const char *stem, const ptxl_value *sources, unsigned count);

#define VALUES(...) (const ptxl_value[]){__VA_ARGS__}, sizeof((const ptxl_value[]){__VA_ARGS__}) / sizeof(ptxl_value)

/* ---- values.c ---- */

/* Copies a special register or a variable's address. */
ptxl_value builder_move(ptxl_builder *b, ptxl_type type, struct ir_operand source);
void builder_assign_if(ptxl_builder *b, struct guard guard, ptxl_value variable, ptxl_value value);

/* ---- memory.c ---- */

struct access {
    const char *stem; /* Such as "ld.global.nc.v4". The values' type follows it. */
    ptxl_value address;
    int32_t offset;
    struct guard guard;
};

/* Loads into registers that exist already, or stores from them: as many as the stem's vector has. */
void builder_access(ptxl_builder *b, struct access access, const ptxl_value *values);
ptxl_value builder_load(ptxl_builder *b, const char *stem, ptxl_type type, ptxl_value address, int32_t offset);
/* Reads a parameter afresh, which spares the register that would hold it from the start. */
ptxl_value builder_read_parameter(ptxl_builder *b, ptxl_type type, uint32_t position);
/* The constant-space address of a table, which *variable numbers once it has been made. */
ptxl_value builder_table(ptxl_builder *b, uint32_t *variable, const char *name, const uint64_t *words, size_t count);

/* ---- finish.c ---- */

#endif
