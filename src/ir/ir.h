/* The IR: a checked PTX module in flat arrays. Scopes are resolved, names are indices, vector registers are split into
 * scalars, and literals have their operand's type. Once built it never changes, so threads may share it. */
#ifndef PTXLAB_IR_IR_H
#define PTXLAB_IR_IR_H

#include "base/arena.h"
#include "base/region.h"
#include "ir/ops.h"
#include "ir/specials.h"

#define IR_NO_INDEX UINT32_MAX

enum ir_operand_kind {
    IR_OPERAND_NONE,      /* Left out, or the sink `_`. */
    IR_OPERAND_REGISTER,  /* index: function->register_types */
    IR_OPERAND_IMMEDIATE, /* index: function->constants, which holds the rule's type, zero-extended */
    IR_OPERAND_SPECIAL,   /* index: enum ir_special */
    IR_OPERAND_VARIABLE,  /* index: module->variables. Its address within its own state space. */
    IR_OPERAND_FUNCTION,  /* index: module->functions */
    IR_OPERAND_LABEL,     /* index: function->labels */
    IR_OPERAND_TABLE,     /* index: function->branch_tables */
    IR_OPERAND_ADDRESS,   /* `[base+offset]` or `variable+offset`; see ir_address_of */
    IR_OPERAND_LIST,      /* `{a, b}` or `(a, b)`: `count` operands from function->items[index] */
    IR_OPERAND_NAME,      /* index: module->names. Something that only native understands, or inline SASS. */
};

enum ir_operand_flag {
    IR_OPERAND_NEGATED = 1 << 0,
    /* The rest say how it was written. They serve the printer, and only in native-only code do they add meaning. */
    IR_OPERAND_MINUS = 1 << 1,        /* `-a` */
    IR_OPERAND_PAIRED = 1 << 2,       /* After `|`, in an instruction with no rules. */
    IR_OPERAND_BARE = 1 << 3,         /* An address with no brackets. */
    IR_OPERAND_BRACKETS = 1 << 4,     /* A list in `[]`: a texture and its coordinates. */
    IR_OPERAND_SUFFIXED = 1 << 5,     /* A list of an operand and the name of its suffix: `a.b0`. */
    IR_OPERAND_INDEXED = 1 << 6,      /* A list of an array and its index: `a[i]`. */
    IR_OPERAND_WHOLE_VECTOR = 1 << 7, /* A list that is a vector's name; in a call, its first element. */
};

struct ir_operand {
    uint8_t kind;   /* enum ir_operand_kind */
    uint8_t flags;  /* enum ir_operand_flag */
    uint16_t count; /* Of a list's elements. For an immediate, the enum ir_type that the printer writes it as. */
    uint32_t index;
};

/* Operand i follows opcode->rules[i], and operand_count equals rule_count: an optional operand that was left out is
 * IR_OPERAND_NONE. Any source may be a register, an immediate, a special register, a variable, a function or
 * `variable+offset`. Either side of a `mov` may be a list, which packs or unpacks unless the opcode has a vector size.
 * A `call` has the four operands of enum ir_call_operand, and `sass` those of enum ir_sass_operand. */
struct ir_instruction {
    uint16_t opcode; /* module->opcodes */
    uint8_t operand_count;
    bool guard_negated;
    uint32_t guard;         /* A predicate register, or IR_NO_INDEX. */
    uint32_t first_operand; /* function->operands */
    uint32_t line;
};

enum ir_sass_operand {
    /* A name: what stood between the braces, from the instruction's line on, less comments and `.reg` declarations but
     * with their line breaks. Each PTX register is written `%K`, and keeps its suffix. */
    IR_SASS_TEXT,
    IR_SASS_REGISTERS, /* A list, maybe empty, of distinct registers. Element K is `%K`. */
    IR_SASS_OPERAND_COUNT,
};

enum ir_call_operand {
    IR_CALL_RESULTS,   /* A list, maybe empty, of registers and .param variables. */
    IR_CALL_CALLEE,    /* A function or a register. */
    IR_CALL_ARGUMENTS, /* A list, maybe empty, of registers, immediates and .param variables. */
    IR_CALL_PROTOTYPE, /* For the printer. */
};

enum ir_storage {
    IR_STORAGE_GLOBAL,
    IR_STORAGE_CONST,     /* offset: within the module's constant bank */
    IR_STORAGE_SHARED,    /* Placed for each kernel by ir_layout_kernel. */
    IR_STORAGE_FRAME,     /* .local, a .func's own .param and a call's .param. offset: within the function's frame */
    IR_STORAGE_PARAMETER, /* A kernel's. offset: within its parameter block */
    IR_STORAGE_OPAQUE,    /* A texture, sampler or surface reference. */
};

/* Part of an initialiser that holds an address. */
struct ir_relocation {
    uint64_t offset;          /* Within the variable. */
    struct ir_operand target; /* A variable or a function. */
    int64_t addend;
    bool generic;       /* generic(name) */
    uint8_t first_byte; /* The bytes of the address that are stored: mask() picks a single one. */
    uint8_t byte_count;
};

struct ir_variable {
    const char *name; /* As written, but made unique in the module for a .const variable inside a function. */
    const char *source_name;
    uint8_t space;   /* enum ir_space */
    uint8_t storage; /* enum ir_storage */
    uint8_t type;    /* enum ir_type */
    bool is_extern;  /* Not defined here. In shared memory that is the dynamic array. */
    bool is_managed;
    bool is_call_table; /* An indirect call names it as the list of its targets. */
    uint8_t element_bytes;
    uint32_t alignment;
    uint64_t size;
    uint64_t offset;
    uint32_t function; /* The one that declares it, or IR_NO_INDEX. */
    uint32_t line;
    const uint8_t *initial; /* The first initial_size bytes; the rest are zero. */
    uint64_t initial_size;
    const struct ir_relocation *relocations;
    uint32_t relocation_count;
};

struct ir_label {
    const char *name;
    uint32_t instruction; /* The one that it stands before. */
};

struct ir_branch_table {
    const uint32_t *labels;
    uint32_t count;
    const char *name;
};

/* The registers of one declared name: `count` of them from `first`, a vector's elements side by side. */
struct ir_register_group {
    const char *name;
    uint32_t first;
    uint32_t count;
    uint8_t vector;
    bool numbered; /* `%r<N>` */
};

enum ir_note_kind {
    IR_NOTE_TEXT,        /* A directive or a brace that stands as it is. */
    IR_NOTE_LABEL,       /* subject: function->labels */
    IR_NOTE_VARIABLE,    /* subject: module->variables */
    IR_NOTE_DECLARATION, /* subject: module->functions */
    IR_NOTE_DEFINITION,  /* subject: module->functions. The text is its heading. */
    IR_NOTE_ALIAS,       /* subject: module->functions, the alias */
    IR_NOTE_DWARF,       /* A section that describes the whole module, and so cannot go with a part of it. */
};

/* A statement that is no instruction, kept for the printer: NVIDIA's compiler heeds directives that the engines don't.
 */
struct ir_note {
    uint8_t kind; /* enum ir_note_kind */
    uint32_t subject;
    uint32_t text; /* Where it begins in module->texts: ASCII, with no comments, and with the source's line breaks. */
    uint32_t line;
    uint32_t instruction; /* In a function, the one that it stands before. */
};

/* Columns: element, name. Functions do not own these arrays: each is a stretch of the module's pool of that name. */
#define IR_POOLS(X)                              \
    X(struct ir_operand, parameters)             \
    X(struct ir_operand, results)                \
    X(struct ir_instruction, instructions)       \
    X(struct ir_operand, operands)               \
    X(struct ir_operand, items)                  \
    X(uint64_t, constants)                       \
    X(uint8_t, register_types)                   \
    X(struct ir_label, labels)                   \
    X(struct ir_branch_table, branch_tables)     \
    X(struct ir_operand, references)             \
    X(struct ir_register_group, register_groups) \
    X(struct ir_note, notes)

struct ir_pools {
#define AS_FIELD(element, name) ARRAY(element) name;
    IR_POOLS(AS_FIELD)
#undef AS_FIELD
};

struct ir_function {
    const char *name;
    bool is_kernel;
    bool is_defined;    /* False for one that is only declared, such as vprintf. */
    bool address_taken; /* Anywhere in the module, so an indirect call may reach it. */
    uint32_t line;

    /* Each is a variable or, in a .func, a register. A call copies its arguments in and its results out. */
    ARRAY(struct ir_operand) parameters;
    ARRAY(struct ir_operand) results;
    uint32_t parameter_bytes; /* A kernel's parameter block. */
    uint32_t frame_bytes;
    uint32_t frame_alignment;
    uint32_t max_threads[3];      /* .maxntid, or zeros. */
    uint32_t required_threads[3]; /* .reqntid, or zeros. */
    uint32_t min_blocks;          /* .minnctapersm, or 0. */
    uint32_t max_registers;       /* .maxnreg, or 0. */
    /* The first directive, special register or operand in it that only native takes; NULL if there is none. */
    const char *native_only;
    uint32_t native_only_line;
    uint32_t sass_line; /* Of its first inline SASS, or 0. */

    /* In a defined function the last instruction is an unguarded `ret`, `exit`, `trap` or branch, added if the source
     * ran off its end, and every label stands before an instruction. */
    ARRAY(struct ir_instruction) instructions;
    ARRAY(struct ir_operand) operands;
    ARRAY(struct ir_operand) items;
    ARRAY(uint64_t) constants;
    ARRAY(uint8_t) register_types; /* enum ir_type */
    ARRAY(struct ir_label) labels;
    ARRAY(struct ir_branch_table) branch_tables;
    /* The variables and functions that its instructions name, once each. */
    ARRAY(struct ir_operand) references;
    bool calls_indirectly;

    bool ret_added; /* The source ran off its end. */
    /* Set by .alias, else IR_NO_INDEX. Operands and relocations never name an alias, but the function it stands for. */
    uint32_t alias_of;
    uint32_t last_line;
    ARRAY(struct ir_register_group) register_groups; /* In the order of their registers. */
    ARRAY(struct ir_note) notes;
};

struct ir_module {
    struct region region; /* For the arena, and for all the arrays but `opcodes`. */
    struct arena arena;
    uint32_t version; /* 87 for 8.7. */
    uint32_t target;  /* 90 for sm_90 and sm_90a. */
    uint64_t const_bytes;
    ARRAY(struct ir_opcode) opcodes;
    ARRAY(struct ir_variable) variables; /* Of every scope. */
    ARRAY(struct ir_function) functions;
    ARRAY(const char *) names;
    ARRAY(uint32_t) indirect_targets; /* Each .func whose address is taken. */
    struct ir_pools pools;

    uint32_t version_line;
    const char *target_words; /* "sm_90a, texmode_independent": all but `debug`. */
    bool is_debug;
    ARRAY(struct ir_note) notes;
    ARRAY(char) texts;
};

/* Accepts NULL. */
void ir_module_free(struct ir_module *module);
bool ir_has_inline_sass(const struct ir_module *module);

static inline const struct ir_operand *ir_operands(const struct ir_function *function,
                                                   const struct ir_instruction *instruction)
{
    return function->operands.items + instruction->first_operand;
}

/* Element `index` of a list. Anything else is its own only element. */
static inline struct ir_operand ir_element(const struct ir_function *function, struct ir_operand operand,
                                           unsigned index)
{
    return operand.kind == IR_OPERAND_LIST ? function->items.items[operand.index + index] : operand;
}

static inline const struct ir_register_group *ir_register_group_of(const struct ir_function *function, uint32_t index)
{
    const struct ir_register_group *group = function->register_groups.items;
    for (uint32_t count = function->register_groups.count; count > 1; count -= count / 2)
        group += group[count / 2].first <= index ? count / 2 : 0;
    return group;
}

struct ir_address {
    struct ir_operand base; /* A register of 32 or 64 bits, a variable, or none. */
    int64_t offset;
};

static inline struct ir_address ir_address_of(const struct ir_function *function, struct ir_operand address)
{
    const struct ir_operand *parts = function->items.items + address.index;
    return (struct ir_address){parts[0], (int64_t)function->constants.items[parts[1].index]};
}

#endif
