/* A loaded module and its decoded instructions. */
#ifndef PTXLAB_EMULATOR_PROGRAM_H
#define PTXLAB_EMULATOR_PROGRAM_H

#include "base/name_table.h"
#include "emulator/emulator.h"
#include "machine/access.h"
#include "machine/arithmetic.h"
#include "sass/instruction.h"

struct warp;
struct op;
struct values;

/* Runs an instruction for the `lanes` that pass its guard. Gives the next one for all active lanes, or NULL if they
 * have been set aside or the launch has failed. */
typedef const struct op *op_handler(struct warp *warp, const struct op *op, uint32_t lanes);
/* The arithmetic of an instruction that only reads and writes registers. */
typedef void op_arithmetic(const struct op *op, struct values *values);

/* A register is a row of 32 values. A uniform register is one too, with the same in every lane. RZ is four
 * rows, and each file has room for an operand that starts at its end. */
enum { ROW_ZERO = 0, ROW_UNIFORM = 4, ROW_GENERAL = ROW_UNIFORM + SASS_URZ + 4 };
/* A predicate is a mask of lanes. PT and UPT are never written. */
enum { PREDICATE_UNIFORM = SASS_PT + 1, PREDICATE_SINK = 2 * PREDICATE_UNIFORM, PREDICATE_COUNT };
enum { CONVERGENCE_BARRIERS = 16, MAX_SOURCES = 4, MAX_INPUTS = 3, MAX_OUTPUTS = 2 };

/* The modifiers that PTX has no word for, or gives another meaning. */
/* clang-format off */
#define TRAITS(X)                                                                                                 \
    X(EX) X(SX32) X(PAND) X(FTZ) X(FMZ) X(NTZ) X(BF) X(H_AND) X(MERGE_C) X(STRONG) X(CAST) X(ZFILL) X(CLEAR) \
    X(ARV) X(DIV) X(CONV) X(U) X(COLLECTIVE) X(EXCLUSIVE)
/* clang-format on */

#define AS_ENUM(name) TRAIT_##name,
enum trait { TRAITS(AS_ENUM) TRAIT_COUNT };
#undef AS_ENUM

enum outcome { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

/* A mnemonic with its modifiers, which is decoded once for each module. */
struct variant {
    op_handler *run;
    op_arithmetic *arithmetic;
    struct ir_opcode opcode;       /* Its types and modifiers in PTX's terms, and the nearest PTX instruction. */
    arithmetic_function *function; /* That instruction's. */
    uint32_t traits;
    uint8_t holds_for;    /* enum outcome, of a comparison. */
    uint8_t wide_sources; /* A bit for each source of 64 bits. */
    bool spares_nans;     /* Signs on a source leave a NaN as it is. */
    int8_t amount;        /* A byte's number, or the power of two that scales a product. */
};

static inline bool has_trait(const struct variant *variant, enum trait trait)
{
    return variant->traits >> trait & 1;
}

enum source_kind { SOURCE_ROW, SOURCE_ADJUSTED_ROW, SOURCE_IMMEDIATE, SOURCE_CONSTANT };

/* A word is shifted right, its low half is doubled or its halves swapped if asked, and then it is masked by `keep` and
 * flipped. Of 64 bits, only the high word is, unless it is an integer. An integer's negation is a flip, and its user
 * adds `increment`. */
struct source {
    uint8_t kind; /* enum source_kind */
    uint8_t bank;
    uint8_t shift;
    bool doubled, swapped;
    bool flips_low;
    uint8_t increment;
    uint16_t row;
    uint32_t keep, flip;
    int64_t value; /* Or a constant's offset. */
};

/* The sum of two registers and an offset. */
struct address {
    uint16_t row, uniform_row;
    uint16_t descriptor_row; /* ROW_ZERO for none. */
    bool wide, uniform_wide;
    uint8_t scale; /* A left shift of the first. */
    uint8_t bank;
    int32_t offset;
};

struct condition {
    uint8_t predicate;
    bool negated;
};

struct op {
    op_handler *run; /* NULL until its function has been decoded. */
    const struct variant *variant;
    struct condition guard;
    struct condition inputs[MAX_INPUTS];
    uint8_t outputs[MAX_OUTPUTS];
    uint8_t source_count, input_count;
    uint8_t width; /* Of the destination. */
    uint8_t barrier;
    bool uniform; /* Its results go to every lane. */
    uint16_t destination;
    uint16_t special; /* The meaning of a named operand. */
    uint32_t function;
    uint64_t target; /* A code address. */
    struct address address;
    union {
        struct source sources[MAX_SOURCES];
        struct address copied; /* Where LDGSTS reads. */
    };
};

/* What the decoder knows of some mnemonics. Each family's list ends with an entry that has no names. */
struct mnemonic {
    const char *names; /* With spaces between, as in the next. */
    op_handler *run;
    op_arithmetic *arithmetic;
    enum ir_op op;
    enum ir_type type;    /* Unless a modifier gives one. */
    const char *declined; /* The modifiers that are not modelled. */
    /* May be NULL. `written` has the types that the modifiers give, or IR_NONE. False declines the instruction. */
    bool (*refine)(struct variant *variant, const struct sass_instruction *instruction, const enum ir_type written[2]);
};

/* Begins the definition of a `refine` function. */
#define REFINER(name)                                                             \
    bool name(struct variant *variant __attribute__((unused)),                    \
              const struct sass_instruction *instruction __attribute__((unused)), \
              const enum ir_type written[2] __attribute__((unused)))

extern const struct mnemonic emulator_integers[], emulator_floats[], emulator_conversions[], emulator_functions[],
    emulator_accesses[], emulator_branches[], emulator_collectives[], emulator_specials[], emulator_matrices[];

struct function {
    const struct cubin_function *source;
    struct op *code; /* With one more after its last, which faults. */
    struct machine_region table;
    uint16_t rows;      /* One more than the highest that it names. */
    bool decoded;       /* The rest follow from decoding. */
    bool address_taken; /* By data. */
    bool calls_by_address;
    bool has_open_stack; /* It may nest calls, or it computes a stack pointer. */
};

struct emulator_kernel {
    struct emulator_module *module;
    const struct function *function; /* NULL until it is first asked for. */
    uint32_t rows;
    uint32_t stack_bytes;
};

enum { VARIANT_BUCKETS = 256 };

struct emulator_module {
    const struct cubin *cubin;
    const struct sass_architecture *architecture;
    struct machine_device device;
    bool allow_hazards;
    const char *text;
    struct arena arena;
    struct name_table symbols; /* Functions by their index, and then variables. */
    uint64_t *addresses;       /* By variable. */
    uint64_t const_address;
    bool owns_constants;
    struct machine_region constants, address_table; /* Banks 3 and 4. */
    struct function *functions;
    struct emulator_kernel *kernels; /* By function. */
    struct op *code;
    uint64_t code_count;
    pthread_mutex_t decoding;
    struct known_variant *variants[VARIANT_BUCKETS];
};

/* The driver's functions lie just below the module's. */
#define CODE_START UINT64_C(0x1ffc000001000)
#define SERVICE_START (CODE_START - (uint64_t)MACHINE_SERVICE_COUNT * SASS_WORD_SIZE)

static inline uint64_t code_address(const struct emulator_module *module, const struct op *op)
{
    return CODE_START + (uint64_t)(op - module->code) * SASS_WORD_SIZE;
}

static inline uint32_t code_offset(const struct emulator_module *module, const struct op *op)
{
    return (uint32_t)(op - module->functions[op->function].code) * SASS_WORD_SIZE;
}

/* ---- module.c ---- */

/* False if the module neither defines it nor can be given it. */
bool emulator_symbol_address(const struct emulator_module *module, const char *name, uint64_t *address);

/* Such as "saxpy+0x90", and the line for a diagnostic. */
struct place {
    char text[640];
    uint32_t line;
};

struct place emulator_place(const struct emulator_module *module, const struct cubin_function *function,
                            uint32_t offset);

/* ---- decode.c ---- */

ptxl_status emulator_decode(struct emulator_module *module, struct function *function, struct diagnostic *diagnostic);

/* ---- variants.c ---- */

/* Gives NULL for one that is not modelled. False when memory runs out. */
bool emulator_find_variant(struct emulator_module *module, const struct sass_instruction *instruction,
                           const struct variant **variant);
void emulator_add_modifier(struct variant *variant, enum ir_modifier modifier);

/* ---- specials.c ---- */

/* A number for op->special. False if the name is not modelled. */
bool emulator_find_special(const char *name, uint16_t *special);

#endif
