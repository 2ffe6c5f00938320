/* What the parts of instruction selection share. */
#ifndef PTXLAB_QUICK_SELECTOR_H
#define PTXLAB_QUICK_SELECTOR_H

#include "quick/recipe.h"

/* Integer operations, as select_fusions.c sees them. Those from FUSION_WIDE_ADD on may take in an earlier one. */
enum fusion {
    FUSION_NONE,
    FUSION_LEFT,
    FUSION_RIGHT,
    FUSION_PRODUCT,
    FUSION_SIGNED_PRODUCT,
    FUSION_UNSIGNED_PRODUCT,
    FUSION_WIDE_ADD,
    FUSION_ADD,
    FUSION_SUBTRACT,
    FUSION_AND,
    FUSION_OR,
    FUSION_XOR,
};

enum { PRODUCERS = 64 };

struct producer {
    term result, sources[2];
    uint32_t position; /* Just after it. */
    enum fusion kind;
};

enum route {
    ROUTE_DECLINED,
    ROUTE_SCALARS, /* A recipe from values of one or two words to one such value. */
    ROUTE_MOVE,
    ROUTE_OTHER,
};

/* How an opcode is selected, found once for each module. */
struct selection {
    const struct ir_opcode *opcode;
    struct recipe_writer writer;
    struct recipe *recipes; /* The most recent first. */
    struct operand_size sizes[IR_MAX_OPERANDS];
    uint8_t destinations; /* These have a bit for each operand. */
    uint8_t addresses;
    uint8_t origin_signs; /* For a float neg or abs. */
    uint8_t fusion;       /* enum fusion */
    uint8_t route;        /* enum route */
    bool is_plain;        /* It writes its first operand, reads the others, and has no carry. */
    bool carries;
    uint8_t rule_count;
    uint8_t name_class;     /* Of a register that can simply be a name for its first result. */
    uint32_t circumstances; /* With every operand there. */
};

/* Where a frame variable lives. A .param that is only read and written by whole words lives in values. */
struct home {
    uint32_t first_value; /* Each is 0 until it is needed. */
    uint32_t bytes_below; /* The stack pointer. */
    bool escapes;
};

/* A PTX register is a name for the terms that were last assigned to it, if every read is known to see that assignment.
 * Otherwise it is a variable, with a value of its own. */
enum { REGISTER_IS_READ = 1, REGISTER_IS_VARIABLE = 2, REGISTER_WORDS_SHIFT = 2 };

struct binding {
    term words[2]; /* A 128-bit register's are the first two of one value. */
};

enum { NUMBERING_BITS = 8 };

struct numbered {
    uint64_t key[2]; /* Its three sources and its value. */
    const struct shape *shape;
    term result;
    uint32_t position;
};

enum { RECENT_HOMES = 61 };

struct selector {
    struct code *code;
    struct compiler *compiler;
    const struct ir_module *module;
    const struct ir_function *function;
    uint8_t *classes; /* By register, with one more for the carry flag: its flags and its words. */
    struct binding *bindings;
    uint32_t block;
    uint32_t block_start;
    bool with_lines;
    uint32_t *line, routine_line; /* A routine keeps the line of its caller in the compiler. */
    bool has_origins;
    term link, overflow, stack_top, shared_base;
    int logic_lead; /* How many more recent instructions went to the logic unit than to the multiplier. */
    uint32_t overflow_bytes, overflow_below; /* The part of the frame that its calls share. */
    uint32_t recent_homes[RECENT_HOMES]; /* Variables in the frame, plus one, by a hash of their place in the IR's. */
    struct producer producers[PRODUCERS];
    struct numbered numbered[1 << NUMBERING_BITS];

    /* The instruction at hand. */
    const struct ir_opcode *opcode;
    const struct ir_operand *operands;
    term guard;            /* TERM_NOTHING for none. */
    bool touches_variable; /* So its terms may change their meaning later. */
    uint64_t in_place;     /* A bit for each name that is a variable's own value, */
    uint64_t replaced;     /* and for each of those whose old contents are not needed. */
    int32_t offsets[IR_MAX_OPERANDS];
    term words[RECIPE_WORDS + 1]; /* A source is read with the word after it. */
    term groups[RECIPE_WORDS];    /* At a group's first word, its value. */
};

static inline uint32_t carry_register(const struct selector *selector)
{
    return selector->function->register_types.count;
}

/* A float with signs of its own, and then those of `outer`. */
static inline term with_signs_of(term inner, term outer)
{
    return outer & TERM_ABSOLUTE ? (inner & ~TERM_SIGNS) | (outer & TERM_SIGNS) : inner ^ (outer & TERM_NEGATED);
}

/* Of one value: 1, 2 or 4 of them, or 0 for a predicate. */
static inline void copy_words(term *to, const term *from, unsigned width)
{
    to[0] = from[0];
    if (width > 1)
        to[1] = from[1];
    if (width > 2)
        to[2] = from[2], to[3] = from[3];
}

static inline unsigned words_of_type(enum ir_type type)
{
    return type == IR_PRED ? 0 : (ir_types[type].bits + 31U) / 32;
}

static inline unsigned register_words(const struct selector *selector, uint32_t index)
{
    return selector->classes[index] >> REGISTER_WORDS_SHIFT;
}

/* ---- select.c ---- */

/* False if the instruction at hand is left to its recipe. */
bool quick_select_directly(struct selector *selector);

/* ---- select_instructions.c ---- */

void quick_select_instructions(struct selector *selector, const struct block *block);
term quick_read_guard(struct selector *selector, const struct ir_instruction *instruction);

/* ---- select_classes.c ---- */

void quick_classify_registers(struct selector *selector);

/* ---- select_emit.c ---- */

/* Makes room for that many more, or for as many as there may be. False if there is none. */
bool quick_grow_values(struct code *code, size_t count) __attribute__((cold));

/* A predicate has the width 0. */
static inline term new_value(struct selector *selector, unsigned width)
{
    struct code *code = selector->code;
    if (__builtin_expect(code->values.count == code->values.capacity, 0) && !quick_grow_values(code, 1))
        return TERM_NOTHING;
    uint32_t index = code->values.count++;
    struct value *value = &code->values.items[index];
    *value = (struct value){.block = selector->block,
                            .idle_words = (uint8_t)width,
                            .width = (uint8_t)(width + !width),
                            .flags = width ? 0 : VALUE_PREDICATE};
    return index << TERM_VALUE_SHIFT;
}

term quick_new_variable(struct selector *selector, unsigned width);
void quick_emit(struct selector *selector, const struct shape *shape, uint32_t value, const term *operands);
#define EMIT(selector, builtin, value, ...) \
    quick_emit(selector, quick_builtin((selector)->compiler, builtin), value, (term[]){__VA_ARGS__})
/* For a builtin with one 32-bit result. The sources may be constants. */
term quick_compute(struct selector *selector, enum builtin which, uint32_t value, term first, term second);

/* Gives a term that is no constant. */
term quick_in_register(struct selector *selector, term word);
/* Gives the first word of an aligned group that holds these. */
term quick_gather(struct selector *selector, const term *words, unsigned width);
/* Copies the words into a value that has as many, where the guard holds. */
void quick_copy(struct selector *selector, term value, const term *words, unsigned width, term guard);
/* Gives a new value that holds them. */
term quick_copy_of(struct selector *selector, const term *words, unsigned width);

/* ---- select_steps.c ---- */

/* Follows the recipe. Its sources are in `words`, and so are its results afterwards. */
void quick_follow(struct selector *selector, const struct recipe *recipe);

/* ---- select_operands.c ---- */

/* The variable's value, for a register that is one. */
term quick_variable_of(struct selector *selector, uint32_t index);
void quick_read_register(struct selector *selector, uint32_t index, term *words, unsigned count);
/* `count` is 0 for a predicate. Words that the operand lacks are zero. */
void quick_read(struct selector *selector, struct ir_operand operand, term *words, unsigned count);
/* Assigns to a register, under the instruction's guard. */
void quick_write_register(struct selector *selector, uint32_t index, const term *words);
/* Makes the words safe to keep while variables change. */
void quick_detach(struct selector *selector, term *words, unsigned count);

/* A variable's address in its own space, as a base and an offset. */
struct place {
    term base[2];
    int64_t offset;
};

void quick_find_shared_base(struct selector *selector);
struct place quick_place_of(struct selector *selector, uint32_t index);
/* Gives `count` words of base plus offset. */
void quick_add_offset(struct selector *selector, struct place place, term *words, unsigned count);

/* ---- select_fusions.c ---- */

enum fusion quick_fusion_of(const struct ir_opcode *opcode);
/* Both give NULL, or a recipe to follow instead of the opcode's own, with up to three sources put in place for it. */
const struct recipe *quick_fuse(struct selector *selector, enum fusion kind);
const struct recipe *quick_share_work(struct selector *selector, enum fusion kind);
/* Remembers where the result that has just been computed came from. */
void quick_note_producer(struct selector *selector, enum fusion kind, term first, term second);

/* ---- select_moves.c ---- */

void quick_select_move(struct selector *selector);
/* False unless it is an ld or st that needs no access to memory. */
bool quick_select_direct_access(struct selector *selector);

/* ---- select_calls.c ---- */

enum { MAX_PROMOTED_BYTES = 128 };

/* The value for one word of a .param, or TERM_NOTHING if it lives in the frame. */
term quick_parameter_word(struct selector *selector, uint32_t index, unsigned word);
void quick_select_call(struct selector *selector);
void quick_select_entry(struct selector *selector);
void quick_select_return(struct selector *selector);
void quick_select_stack(struct selector *selector);

/* ---- select_recipes.c ---- */

/* What a recipe depends on besides its opcode and variant. */
enum { SPACE_SHIFT = 8, IN_PARAMETER_BANK = 1 << 12 };

static inline unsigned address_words(const struct ir_opcode *opcode, enum ir_space space, unsigned operand)
{
    if (opcode->op == IR_OP_CP_ASYNC)
        return operand ? 2 : 1;
    return space == IR_SPACE_GENERIC || space == IR_SPACE_GLOBAL ? 2 : 1;
}

void quick_learn_opcode(struct selection *selection, const struct ir_opcode *opcode);
const struct recipe *quick_find_recipe(struct selector *selector, struct selection *selection,
                                       const struct recipe_operands *known, uint64_t variant, uint32_t circumstances);
const struct recipe *quick_special_recipe(struct compiler *compiler, const struct ir_module *module,
                                          enum ir_special special);

#endif
