/* Instruction selection: IR to operations on words. Private to the select*.c files. */
#ifndef PTXLAB_INTERP_SELECTOR_H
#define PTXLAB_INTERP_SELECTOR_H

#include "base/numbers.h"
#include "interp/select.h"
#include "ir/flow.h"

/* A word's index, or a 32-bit literal with LITERAL set. */
typedef uint64_t value;
#define LITERAL ((value)1 << 32)

static inline value literal(uint64_t bits)
{
    return LITERAL | (uint32_t)bits;
}

struct pair {
    value low;
    value high;
};

enum word_flag {
    WORD_COPY = 1 << 0,         /* Last written as a copy of `copy_of`, */
    WORD_LITERAL = 1 << 1,      /* which is a literal, */
    WORD_LASTING = 1 << 2,      /* and can stand for it in every later block. */
    WORD_WRITTEN_ONCE = 1 << 3, /* By one instruction of the function. */
};

enum {
    TEMPORARIES = 256, /* Reused in turn. No instruction keeps nearly so many at once. */
    /* Then a word for each operand's literal. A source that stands for a copy may be any temporary, however old, so
     * taking a new one for a literal could overwrite it. */
    FIRST_LITERAL_WORD = TEMPORARIES,
    FIRST_REGISTER_WORD = FIRST_LITERAL_WORD + STEP_MAX_WORDS,
    MAX_STAGED = 16,
};

struct selector {
    struct selection *selection;
    const struct ir_module *module;
    const struct ir_function *function;
    struct routine *routine;
    struct ir_flow flow;
    uint32_t *first_words; /* By register. */
    uint32_t temporaries_taken;
    uint32_t operations_with_room; /* So many fit the routine's arrays, however many operands they have. */
    uint32_t block_start;          /* The current block's first operation. */
    uint32_t depth;
    bool falls_through;
    uint32_t last_poll; /* The last operation, plus one, by which a thread might be watching another. */
    ptxl_status status; /* The first failure. Selection goes on harmlessly to the block's end. */

    const struct ir_instruction *instruction;
    const struct ir_opcode *opcode;
    const struct ir_operand *operands;
    unsigned step; /* That of its canonical variant, if it has one. */
    select_family *select;

    /* While staging, results go to temporaries, and reach their registers once the whole instruction is done. */
    bool staging;
    unsigned staged_count;
    struct {
        uint32_t from, to;
    } staged[MAX_STAGED];
};

/* ---- select_spaces.c ---- */

/* Gives a place to each local and .param variable of the function. Returns the words that it took, from `first` on. */
uint32_t place_variables(struct selector *selector, uint32_t first);
/* Whether the variable is a call's argument or result, which lives in words like a register. */
bool is_call_variable(const struct selector *selector, struct ir_operand operand);
uint32_t call_variable_word(const struct selector *selector, struct ir_operand operand);
uint64_t parameter_bytes(const struct selector *selector, const struct ir_function *owner, struct ir_operand parameter);
/* Advances *end past a parameter of a call, results first, and returns where it stands in the callee's frame. */
uint32_t place_parameter(const struct selector *selector, uint32_t *end, uint64_t bytes);
/* A variable's address within its own space. */
struct pair variable_address(struct selector *selector, uint32_t index, int64_t offset);
struct pair frame_address(struct selector *selector, uint32_t offset);
/* An address that a load or store step can use. */
struct pair access_address(struct selector *selector, enum ir_space space, struct ir_operand operand);
void select_cvta(struct selector *selector);
void select_isspacep(struct selector *selector);

/* ---- The other families ---- */

/* For an IR_VALUE opcode. */
select_family *choose_value_family(const struct ir_opcode *opcode, unsigned step);
/* Any instruction whose step takes its operands as they stand. */
void select_plain(struct selector *selector);
void select_logic(struct selector *selector);
void select_setp(struct selector *selector);
/* A faster way to do as `general` does, if there is one for this opcode. Else `general`. */
select_family *specialise(const struct ir_opcode *opcode, unsigned step, select_family *general);
void select_move(struct selector *selector);
void select_memory(struct selector *selector);
void select_collective(struct selector *selector);
void select_call(struct selector *selector);
void select_entry(struct selector *selector);
void select_return(struct selector *selector);
/* Of 1, 2, 4, 8 or 16 bytes, zero-extended to a word. */
void emit_load(struct selector *selector, const value *words, struct pair address, unsigned bytes, bool is_volatile);
void emit_store(struct selector *selector, struct pair address, const value *words, unsigned bytes, bool is_volatile);

#endif
