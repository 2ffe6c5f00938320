/* One machine instruction, and its conversions to and from a 128-bit word. docs/sass-encodings.md describes the table
 * behind them. Nothing here allocates after sass_architecture_find, and everything is safe on any thread. */
#ifndef PTXLAB_SASS_INSTRUCTION_H
#define PTXLAB_SASS_INSTRUCTION_H

#include "base/diagnostic.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Little-endian, so memcpy moves it to and from a code section. */
struct sass_word {
    uint64_t low, high;
};

enum {
    SASS_WORD_SIZE = 16,
    SASS_MAX_OPERANDS = 10,
    SASS_RZ = 255,
    SASS_URZ = 63,
    SASS_PT = 7, /* UPT too. */
    SASS_SCOREBOARDS = 6,
    SASS_NO_SCOREBOARD = 7,
};

/* ---- Architectures and forms ---- */

struct sass_architecture;
/* A mnemonic with one list of operand kinds. Its modifiers are fields. */
struct sass_form;

/* The table for an SM number, which is read on first use and never freed; 90 covers sm_90a. Gives NULL, with the
 * reason, if there is no table or no memory. */
const struct sass_architecture *sass_architecture_find(unsigned sm, struct diagnostic *diagnostic);

/* Forms are numbered densely. */
unsigned sass_form_count(const struct sass_architecture *architecture);
const struct sass_form *sass_form_at(const struct sass_architecture *architecture, unsigned index);
/* Without modifiers: "IMAD" for IMAD.WIDE.U32. */
const char *sass_form_mnemonic(const struct sass_form *form) __attribute__((pure));

/* ---- Instructions ---- */

enum sass_operand_kind {
    SASS_REGISTER,          /* R<number> */
    SASS_UNIFORM,           /* UR<number> */
    SASS_PREDICATE,         /* P<number> */
    SASS_UNIFORM_PREDICATE, /* UP<number> */
    SASS_BARRIER,           /* B<number>, a convergence barrier. */
    SASS_SCOREBOARD,        /* SB<number> */
    SASS_INTEGER,           /* <value> */
    SASS_FLOAT,             /* <value> is the bits in the form's own format; see sass_float. */
    SASS_TARGET,            /* <value> is an address in the code, counted from the same origin as `address` below. */
    SASS_CONSTANT,          /* c[<bank>][R<number> + UR<uniform> + <value>], or cx[UR<uniform>][<value>] */
    SASS_MEMORY,            /* [R<number> + UR<uniform> + <value>], or desc[UR<uniform>][R<number> + <value>] */
    SASS_DESCRIPTOR,        /* desc[UR<number>] */
    SASS_MATRIX_DESCRIPTOR, /* gdesc[UR<number>] */
    SASS_NAME,              /* <suffix>: SR_TID.X, SRZ, PR, gsb0, {2,1} and the like. */
};

enum sass_operand_flag {
    SASS_NEGATE = 1 << 0,         /* -x */
    SASS_ABSOLUTE = 1 << 1,       /* |x| */
    SASS_INVERT = 1 << 2,         /* ~x */
    SASS_NOT = 1 << 3,            /* !p */
    SASS_ADDS_UNIFORM = 1 << 4,   /* An address adds UR<uniform>. */
    SASS_HAS_DESCRIPTOR = 1 << 5, /* An address starts with desc[UR<uniform>] or cx[UR<uniform>]. */
    SASS_FROM_DOUBLE = 1 << 6,    /* A float's <value> is still a double's bits; sass_build converts it. */
};

enum sass_access { SASS_READ = 1, SASS_WRITE = 2 };

struct sass_operand {
    uint8_t kind;    /* enum sass_operand_kind */
    uint8_t flags;   /* enum sass_operand_flag */
    uint8_t number;  /* In an address, SASS_RZ if there is no register. */
    uint8_t uniform; /* Counts only with SASS_ADDS_UNIFORM or SASS_HAS_DESCRIPTOR. */
    uint8_t bank;
    /* Decoding, parsing and building fill in these three. */
    uint8_t access;        /* enum sass_access, of `number`. `uniform` is only ever read. */
    uint8_t width;         /* Registers from `number` on. */
    uint8_t uniform_width; /* Registers from `uniform` on; 0 if there is none. */
    uint32_t symbol;       /* The caller's own tag for an operand written as a name; 0 for none. */
    int64_t value;
    const char *suffix; /* Such as ".H0_H0", or ".64" on an address's register; NULL for none. */
};

struct sass_control {
    uint8_t stall;            /* Bits 105-108. */
    uint8_t stay;             /* Bit 109 as it is stored: 0 yields to another warp. */
    uint8_t write_scoreboard; /* SASS_NO_SCOREBOARD for none. */
    uint8_t read_scoreboard;
    uint8_t wait;  /* A bit for each scoreboard. */
    uint8_t reuse; /* Bits 122-125. The text shows them as .reuse on operands, so parsing sets them. */
};

struct sass_instruction {
    const struct sass_form *form;
    struct sass_word opcode; /* The form's fixed bits and the modifiers; the same for all operands and controls. */
    uint8_t guard;           /* SASS_PT if there is none. */
    bool guard_negated;
    bool guard_uniform; /* Set by the form: the guard is UP<guard>. */
    uint8_t operand_count;
    struct sass_control control;
    struct sass_operand operands[SASS_MAX_OPERANDS]; /* As the text lists them. */
};

/* `address` is where the word lies. False if the table has no text that encodes back to exactly this word. */
bool sass_decode(const struct sass_architecture *architecture, struct sass_word word, uint64_t address,
                 struct sass_instruction *instruction);

/* Fails, with no place, if a value does not fit its field or the form lacks an operand's flag or suffix. */
ptxl_status sass_encode(const struct sass_instruction *instruction, uint64_t address, struct sass_word *word,
                        struct diagnostic *diagnostic);

/* These two work on any word, known or not. */
struct sass_control sass_control_of(struct sass_word word);
struct sass_word sass_with_control(struct sass_word word, struct sass_control control);

/* Finds the form for a name such as "IMAD.WIDE.U32" and these operands. The result has no guard, no stall and no
 * scoreboards. A compiler can build each shape once, then copy it and change numbers, values, flags and guard.
 * `operands` must not lie inside `instruction`. */
ptxl_status sass_build(const struct sass_architecture *architecture, const char *name,
                       const struct sass_operand *operands, unsigned count, struct sass_instruction *instruction,
                       struct diagnostic *diagnostic);

/* For registers, predicates, barriers and descriptors. */
static inline struct sass_operand sass_numbered(enum sass_operand_kind kind, unsigned number)
{
    return (struct sass_operand){.kind = (uint8_t)kind, .number = (uint8_t)number};
}

static inline struct sass_operand sass_integer(int64_t value)
{
    return (struct sass_operand){.kind = SASS_INTEGER, .value = value};
}

static inline struct sass_operand sass_constant(unsigned bank, int64_t offset)
{
    return (struct sass_operand){.kind = SASS_CONSTANT, .number = SASS_RZ, .bank = (uint8_t)bank, .value = offset};
}

struct sass_operand sass_float(double value);

enum { SASS_LOOKAHEAD = 6 };

/* For a pass over an array. Instructions are so large that the processor does not fetch them ahead by itself. */
static inline void sass_prefetch(const struct sass_instruction *instructions, uint32_t index, uint32_t count)
{
    if (index + SASS_LOOKAHEAD < count) {
        const struct sass_instruction *coming = &instructions[index + SASS_LOOKAHEAD];
        __builtin_prefetch(coming);
        __builtin_prefetch(&coming->operands[1]);
        __builtin_prefetch(&coming->operands[3].suffix);
    }
}

/* ---- Questions ---- */

static inline const char *sass_mnemonic(const struct sass_instruction *instruction)
{
    return sass_form_mnemonic(instruction->form);
}

/* `modifier` has no dot: "WIDE". The answer depends only on `form` and `opcode`. IMAD's .MOV, .SHL and .IADD are
 * spellings and not modifiers. */
bool sass_has_modifier(const struct sass_instruction *instruction, const char *modifier);

/* Why the GPU would refuse an instruction that assembles, or NULL. */
const char *sass_objection(const struct sass_instruction *instruction);

/* A bit for each. RZ, URZ, PT and UPT are never included. */
struct sass_registers {
    uint64_t general[4];
    uint64_t uniform;
    uint8_t predicates;
    uint8_t uniform_predicates;
    uint16_t barriers;
};

/* All that the instruction reads, its guard included, and writes. PR and UPR count as the predicates in their mask. */
void sass_accesses(const struct sass_instruction *instruction, struct sass_registers *read,
                   struct sass_registers *written);

#endif
