/* What the parts of the parser share. It reads the text once, and checks each statement and adds it to the IR as it
 * goes. A function that returns false has filled in the diagnostic, and the whole module is then dropped. */
#ifndef PTXLAB_PTX_PARSER_H
#define PTXLAB_PTX_PARSER_H

#include "base/numbers.h"
#include "ptx/constant.h"
#include "ptx/mnemonics.h"
#include "ptx/ptx.h"
#include "ptx/symbols.h"

enum { MAX_DIMENSIONS = 16 };

/* What a declaration says of one name. */
struct shape {
    struct span name;
    uint64_t size; /* In bytes. */
    uint32_t alignment;
    uint32_t line;
    uint8_t space; /* enum ir_space; IR_SPACE_GENERIC for a register. */
    uint8_t type;  /* enum ir_type; IR_NONE for a texture, sampler or surface. */
    uint8_t vector;
    bool is_array;
    bool is_unsized;
    bool is_managed;
};

struct dimensions {
    uint64_t extents[MAX_DIMENSIONS + 1]; /* Outermost first, then a vector's size. 0 for `[]`. */
    unsigned count;
};

/* Its results, then its parameters, stand in parser->formals from `first`. */
struct signature {
    uint32_t first;
    uint32_t result_count;
    uint32_t parameter_count;
};

struct prototype {
    struct signature signature;
    uint32_t name; /* module->names */
};

/* Beside each of module->functions. */
struct function_state {
    struct signature signature;
    uint32_t last_user; /* The last function to refer to it. */
};

/* Beside each of module->variables. */
struct variable_state {
    uint32_t last_user;
    bool is_input; /* A parameter of its function, which cannot be written. */
};

/* A use of a label, which waits for the end of a scope that defines it. */
struct label_use {
    struct span name;
    uint32_t operand; /* In the pool, unless `entry` is set. */
    uint32_t *entry;  /* Of a branch table. */
};

struct scope {
    const char *brace;
    uint32_t first_use;
    uint64_t frame_top;
    uint32_t local_count;
    bool has_labels;
};

/* Where the current function begins in each pool. */
struct pool_bases {
#define AS_FIELD(element, name) uint32_t name;
    IR_POOLS(AS_FIELD)
#undef AS_FIELD
};

/* An operand as it was written, before the checker has seen it. */
struct term {
    struct ir_operand operand;
    struct span text;
};

struct parser {
    struct lexer lexer;
    struct ir_module *module;
    struct region *region; /* The module's, which the parser's own arrays share. */
    struct ir_pools pools; /* The module's, once it is whole. */
    struct pool_bases base;
    struct symbols symbols;
    struct mnemonics mnemonics;
    const char *shortcut_end; /* The last semicolon that is far enough from the end to scan past. */
    struct place guard;

    uint32_t function; /* The one being read, or IR_NO_INDEX. */
    uint64_t frame_top;
    uint64_t table_edges; /* The targets of each brx, added up. */
    uint32_t local_count;
    ARRAY(struct scope) scopes;
    ARRAY(struct label_use) label_uses;

    /* Of the current instruction: its line, its operands, and the text of each item from `first_item` on. */
    uint32_t line;
    ARRAY(struct term) terms;
    ARRAY(struct span) item_texts;
    uint32_t first_item;

    ARRAY(struct shape) formals;
    ARRAY(struct prototype) prototypes;
    ARRAY(struct function_state) function_states;
    ARRAY(struct variable_state) variable_states;
    ARRAY(uint32_t) pool_order; /* The functions, as they stand in the pools. */
    ARRAY(uint8_t) initial;
    ARRAY(struct ir_relocation) relocations;
    bool has_aliases;
};

static inline bool out_of_memory(struct parser *parser)
{
    fail_memory(parser->lexer.diagnostic);
    return false;
}

#define PUSH(parser, array, ...) (REGION_PUSH((parser)->region, array, __VA_ARGS__) || out_of_memory(parser))
/* How many entries the current function has in a pool, and one of them. */
#define POOL_COUNT(parser, pool) ((parser)->pools.pool.count - (parser)->base.pool)
#define POOL_AT(parser, pool, index) ((parser)->pools.pool.items[(parser)->base.pool + (index)])

static inline struct ir_function *current_function(const struct parser *parser)
{
    return &parser->module->functions.items[parser->function];
}

static inline struct ir_operand make_operand(enum ir_operand_kind kind, uint32_t index)
{
    return (struct ir_operand){.kind = kind, .index = index};
}

/* ---- builder.c ---- */

enum { TEXT_OPEN_BRACE = 0, TEXT_CLOSE_BRACE = 2 };

bool begin_module(struct parser *parser);
bool finish_module(struct parser *parser);
bool begin_function(struct parser *parser, uint32_t function);
void finish_function(struct parser *parser);
bool copy_name(struct parser *parser, struct span name, const char **copy);
bool add_name(struct parser *parser, struct span name, uint32_t *index);
/* Its text is `head` on one line, if there is one, and then `body`. */
bool add_note(struct parser *parser, struct ir_note note, struct span head, struct span body);
/* For a note whose text is in place. */
bool place_note(struct parser *parser, struct ir_note note);
bool add_symbol(struct parser *parser, struct span name, struct symbol symbol);
bool add_registers(struct parser *parser, const struct shape *shape, uint32_t count, bool numbered, uint32_t *first);
bool add_variable(struct parser *parser, const struct shape *shape, enum ir_storage storage, uint32_t *index);
bool add_constant(struct parser *parser, struct constant constant, struct ir_operand *operand);
/* Records that the current function names a variable or a function. */
bool add_reference(struct parser *parser, struct ir_operand operand);
void mark_native_only(struct parser *parser, const char *what, uint32_t line);

/* Keeps the statement from `start` to the cursor as it stands. */
static inline bool add_text_note(struct parser *parser, enum ir_note_kind kind, uint32_t subject, const char *start,
                                 uint32_t line)
{
    struct ir_note note = {.kind = kind, .subject = subject, .line = line};
    return add_note(parser, note, (struct span){0}, lexer_since(&parser->lexer, start));
}

/* ---- declaration.c and initializer.c ---- */

struct statement {
    const char *start;
    uint32_t line;
    bool is_extern;
};

/* Variables, registers or a function, with any linkage. */
bool parse_declaration(struct parser *parser);
bool parse_formal(struct parser *parser, struct shape *shape);
bool parse_attributes(struct parser *parser, bool *is_managed);
/* After the `=`. Completes the size of an array declared with `[]`. */
bool parse_initializer(struct parser *parser, struct dimensions *dimensions, uint32_t variable);

/* ---- function.c and body.c ---- */

bool parse_function(struct parser *parser, struct statement statement, bool is_kernel);
bool parse_alias(struct parser *parser);
bool parse_prototype(struct parser *parser, struct signature *signature);
/* Gives the parameters of the functions that were only declared their variables and registers. */
bool complete_declarations(struct parser *parser);
bool expect_function(struct parser *parser, uint32_t *function);
bool open_scope(struct parser *parser, const char *brace);
bool close_scope(struct parser *parser);
/* From after the opening brace, whose scope is open, to after the closing one. */
bool parse_body(struct parser *parser);

/* ---- directive.c ---- */

bool parse_pragma(struct parser *parser);
/* .pragma, .loc, .file and .section, which the printer alone needs. Sets *found if one stands at the cursor. */
bool parse_passive_directive(struct parser *parser, bool *found);

/* ---- instruction.c, shortcut.c, operand.c, check.c, call.c and inline_sass.c ---- */

bool parse_instruction(struct parser *parser);
void prepare_shortcut(struct parser *parser);
/* Takes instructions for as long as they are well formed and written as compilers write them. */
void parse_common_instructions(struct parser *parser);
bool parse_term(struct parser *parser, struct term *term);
/* Sets the operand from the name in term->text, and takes a vector's component if one follows. */
bool resolve_name(struct parser *parser, struct term *term);
/* Moves parser->terms from `first` on into a list. */
bool make_list(struct parser *parser, uint32_t first, struct ir_operand *list);
/* Checks parser->terms against the opcode's rules, and adds the operands. */
bool bind_operands(struct parser *parser, const struct form *form, const char *at);
bool check_register(struct parser *parser, struct term term, uint32_t accepted, enum ir_type type, const char *user);
bool check_constant(struct parser *parser, struct term *term, enum ir_type type, const char *user);
bool parse_call(struct parser *parser);
/* Completes the instruction and adds it. `guard` is its guard's name, or empty. */
bool parse_inline_sass(struct parser *parser, struct ir_instruction instruction, struct span guard);

/* ---- advice.c: errors that guess what was meant ---- */

void report_undeclared(struct parser *parser, struct span name);
/* `expected` says what may stand here if the token is no directive at all. */
void report_directive(struct parser *parser, const char *expected);
/* Reports the statement at `start` if it is C, and says whether it was. */
bool report_c_statement(struct parser *parser, const char *start);

#endif
