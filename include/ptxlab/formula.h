/* ptxlab: small programs that compute one number from a row of variables, read from formulas, tapes or tokens.
 * batch.h evaluates them. The conventions are those of ptxlab.h, except that a set of programs must not be changed
 * while another thread uses it. */
#ifndef PTXLAB_FORMULA_H
#define PTXLAB_FORMULA_H

#include "ptxlab/operators.h"
#include "ptxlab/ptxlab.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    PTXL_MAX_TOKENS = 1 << 22, /* In a program. */
    PTXL_MAX_NESTING = 1000,   /* In a formula. */
    PTXL_MAX_DEPTH = 4096,     /* Values on the stack. */
    PTXL_MAX_SLOTS = 16384,    /* Values kept at once. */
    PTXL_MAX_VARIABLES = 65535,
    PTXL_MAX_CONSTANTS = 1 << 24, /* In a set of programs. */
};

/* Why one program failed. */
typedef enum ptxl_fault {
    PTXL_FAULT_NONE = 0,
    PTXL_FAULT_OPERATOR = 1,  /* A token holds no operator. */
    PTXL_FAULT_INDEX = 2,     /* No such variable, constant, slot or place to jump to. */
    PTXL_FAULT_UNDERFLOW = 3, /* An operand, or the result, is missing. */
    PTXL_FAULT_LEFTOVER = 4,  /* More than one value remains. */
    PTXL_FAULT_DEPTH = 5,     /* The stack grew too deep. */
    PTXL_FAULT_STEPS = 6,     /* It reached the step limit. */
} ptxl_fault;

/* Such as "an operand is missing"; NULL past the last fault. */
PTXL_API const char *ptxl_fault_text(ptxl_fault fault);
/* Such as "add"; NULL for a number that is no operator. */
PTXL_API const char *ptxl_op_name(ptxl_op op);

typedef enum ptxl_order {
    PTXL_ORDER_POSTFIX = 0,
    PTXL_ORDER_PREFIX = 1, /* Has no PTXL_OP_KEEP or PTXL_OP_RECALL. */
} ptxl_order;

typedef struct ptxl_programs ptxl_programs;

/* `variables` names the columns of the data, and ends with NULL. If it is NULL itself, each new name in a program adds
 * a variable, and so do e, E and tau. */
PTXL_API ptxl_status ptxl_programs_create(const char *const *variables, ptxl_programs **programs, ptxl_error **error);
/* Accepts NULL. */
PTXL_API void ptxl_programs_free(ptxl_programs *programs);

/* These four add nothing if they fail. Text needs no terminator; `name`, which may be NULL, is its file's. */

/* One program for each line that holds a formula. docs/formulas.md gives the syntax. */
PTXL_API ptxl_status ptxl_programs_add_formulas(ptxl_programs *programs, const char *text, size_t size,
                                                const char *name, ptxl_error **error);
/* One program, from a tape in Fidget's .vm format. Its variables are x, y and z. */
PTXL_API ptxl_status ptxl_programs_add_tape(ptxl_programs *programs, const char *text, size_t size, const char *name,
                                            ptxl_error **error);
/* Appends to the constants, for tokens to refer to. */
PTXL_API ptxl_status ptxl_programs_add_constants(ptxl_programs *programs, const double *constants, size_t count,
                                                 ptxl_error **error);
/* One program, which ends after `count` tokens or at PTXL_OP_END. */
PTXL_API ptxl_status ptxl_programs_add_tokens(ptxl_programs *programs, const ptxl_token *tokens, size_t count,
                                              ptxl_order order, ptxl_error **error);

/* What these give is borrowed until the next addition. Past the last index it is NULL. */
PTXL_API size_t ptxl_programs_count(const ptxl_programs *programs);
/* In postfix order. */
PTXL_API const ptxl_token *ptxl_programs_tokens(const ptxl_programs *programs, size_t index, size_t *count);
/* The formula as it was written, or "" for a program that was not one. */
PTXL_API const char *ptxl_programs_text(const ptxl_programs *programs, size_t index);
PTXL_API const char *ptxl_programs_variable(const ptxl_programs *programs, size_t index);
/* Those of all the programs, in the order written. They may be changed in place. */
PTXL_API double *ptxl_programs_constants(ptxl_programs *programs, size_t *count);

#ifdef __cplusplus
}
#endif
#endif
