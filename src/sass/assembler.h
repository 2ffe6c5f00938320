/* What the parts of the assembler share. A function is read twice: first its directives and labels, and at its end,
 * when every name is known, its instructions. A function here that gives false has filled in the diagnostic. */
#ifndef PTXLAB_SASS_ASSEMBLER_H
#define PTXLAB_SASS_ASSEMBLER_H

#include "base/name_table.h"
#include "sass/assemble_memo.h"
#include "sass/assemble_scanner.h"
#include "sass/program.h"

struct statement {
    const char *start;
    const char *end;       /* Of the instruction: at its `;`, or at the `{` before its control code and marks. */
    uint32_t returns;      /* The index of the instruction after the next call; 0 if there is none. */
    uint32_t length, hash; /* Of the text up to `end`, less most of its trailing blanks. */
    uint32_t notes_length; /* From `end` to the `;`. */
    bool encoded;          /* `word` lacks only the control code. */
    struct sass_word word;
};

/* A symbol that need not be declared until the end of the file. */
struct reference {
    const char *name;
    const char *place;
};

/* A register name that the assembler is to number. Its meaning has a `width`, which a bound name's lacks. */
struct typed_name {
    struct span name;
    uint32_t meaning;
};

/* What typed names stand for while the code is searched for the registers that it names outright. */
enum trial { TRIAL_NONE, TRIAL_ZEROS, TRIAL_WIDTHS };

/* Symbols other than variables have this index. */
#define NOT_A_VARIABLE UINT32_MAX

struct assembler {
    struct scanner scanner;
    struct cubin *cubin;
    const struct sass_architecture *architecture;
    const struct sass_listener *listener;
    struct name_table symbols; /* To indices of variables. */
    ARRAY(struct reference) references;
    struct text addresses; /* The bytes of constant bank 4. */
    uint32_t constant_end;
    ARRAY(const char *) function_places;
    bool begun;
    struct memo memo;

    /* What `.at` said of the next statement. */
    const char *at_place;
    uint32_t at_offset;

    /* The function in hand, or NULL. */
    struct cubin_function *function;
    const char *table_place;
    struct name_table names; /* To indices of meanings. */
    ARRAY(struct sass_operand) meanings;
    ARRAY(struct typed_name) typed_names;
    enum trial trial;
    ARRAY(struct statement) statements;
    ARRAY(bool) given;
    struct sass_listing listing;
    uint32_t current;        /* The instruction being read; the number of them while the table is. */
    struct span unknown;     /* The last name that could not be resolved. */
    struct span lacks_word;  /* The last register name that was asked for a word past its end. */
    struct span leaves_slot; /* The last .global name that had an offset added. */
    bool named;              /* The instruction being read has a name in it. */
};

/* ---- assemble_registers.c ---- */

/* False, with no diagnostic, if the word is not a numbered register or predicate. */
bool asm_read_register(struct span word, struct sass_operand *operand);
/* Begins after `.reg`. */
bool asm_parse_registers(struct assembler *assembler, unsigned unused);
/* Turns a register name's meaning into an operand, minding any `.hi` after it. */
bool asm_resolve_register(struct assembler *assembler, struct span name, struct sass_operand *operand);
/* Gives each name that was declared by its type registers of its own. */
bool asm_number_registers(struct assembler *assembler);

/* ---- assemble_names.c ---- */

/* Both refuse a name that is taken. The first is for the function in hand, and the second for the whole file. */
bool asm_define_name(struct assembler *assembler, struct span name, struct sass_operand meaning);
bool asm_define_symbol(struct assembler *assembler, struct span name, uint32_t variable, const char **copy);
/* Makes the name stand for the next instruction. */
bool asm_define_label(struct assembler *assembler, struct span name);
bool asm_expect_symbol(struct assembler *assembler, const char **name);
bool asm_check_references(struct assembler *assembler);
/* False, with no diagnostic, if it is no label. */
bool asm_find_label(const struct assembler *assembler, struct span name, uint32_t *offset);
bool asm_expect_label(struct assembler *assembler, uint32_t *offset);
bool asm_fail_undefined(struct assembler *assembler, struct span name);
/* For struct sass_names. A label's operand has a `symbol` that is not 0. */
bool asm_resolve_name(void *assembler, const char *name, size_t length, struct sass_operand *operand);

/* ---- assemble_data.c: each begins after its directive's name ---- */

/* Gives its size in bytes, or 0. */
uint32_t asm_expect_type(struct scanner *scanner);
enum cubin_binding asm_parse_binding(struct scanner *scanner);
bool asm_parse_variables(struct assembler *assembler, unsigned space);
bool asm_parse_parameters(struct assembler *assembler, unsigned unused);
bool asm_parse_shared(struct assembler *assembler, unsigned unused);
bool asm_parse_addresses(struct assembler *assembler, unsigned unused);
bool asm_parse_table(struct assembler *assembler);
/* After the word that gives its type, if asm_is_relocation() knows that. */
bool asm_is_relocation(struct span word);
bool asm_parse_relocation(struct assembler *assembler, struct span word, uint32_t offset, struct cubin_data *data);

/* ---- assemble_code.c ---- */

/* Reads the current statement's instruction, and records nothing. */
bool asm_try_instruction(struct assembler *assembler, struct sass_instruction *instruction);
/* Reads, schedules, checks and encodes the instructions of the function in hand, if there is one. */
bool asm_finish_function(struct assembler *assembler);

#endif
