/* A recipe, or a block of inline SASS, parsed into steps. recipes/recipes.h describes the text. */
#ifndef PTXLAB_QUICK_RECIPE_H
#define PTXLAB_QUICK_RECIPE_H

#include "quick/constants.h"
#include "quick/recipes/recipes.h"

/* While a recipe is followed, each word of each name has a term. */
enum {
    OPERAND_WORDS = 8,
    CARRY_NAME = IR_MAX_OPERANDS,
    CARRY_WORD = CARRY_NAME * OPERAND_WORDS,
    RECIPE_WORDS = 512,
    EMPTY_WORD = RECIPE_WORDS - 1, /* It stays TERM_NOTHING, for the fields that pad a step. */
    INLINE_WORDS = 4,              /* For each register of inline SASS. */
    MAX_INLINE_REGISTERS = MAX_OPERANDS,
};

/* Beside the traits that a recipe states: it has a BSYNC. */
enum { RECIPE_JOINS = 1 << 8 };

enum field_mode { FIELD_READ, FIELD_FRESH, FIELD_UPDATE };

/* What fills one operand of a step. */
struct field {
    uint16_t word;       /* Within a sequence, the operand of the sequence instead. */
    uint8_t part;        /* Of the word, in the group of words that is one value. */
    uint8_t group_width; /* 0 for a predicate. */
    uint8_t name;
    uint8_t signs;
    uint8_t mode;    /* enum field_mode */
    bool is_first;   /* No earlier step writes its group. */
    bool is_address; /* So it cannot be a pair of RZ. */
    /* A source of a shape with a layout is ready as it is, unless its first word has one of these bits, */
    uint8_t awkward_bits;
    term pair_mask; /* or its second differs in these from the next part. */
};

enum step_kind { STEP_INSTRUCTION, STEP_SAME_WORD, STEP_CONSTANT, STEP_LABEL };

struct step {
    struct shape *shape;
    struct field *fields;
    uint32_t value;  /* The shape's; a label's number; a constant's term. */
    uint8_t kind;    /* enum step_kind */
    uint8_t address; /* The PTX operand whose offset is added to the value, or NO_HOLE. */
    bool has_label;
    bool is_numbered; /* Its one result may be taken from an earlier instruction that is the same. */
    bool is_given;
    struct sass_control control;
    uint32_t line;
};

struct recipe {
    struct step *steps;
    unsigned step_count;
    unsigned traits;         /* enum recipe_trait */
    uint8_t written;         /* These have a bit for each PTX operand. */
    uint8_t writes_directly; /* It is one value, which instructions write. */
    uint8_t may_overlap;     /* No word of a source is read after that word of this has been written. */
    uint8_t folds_offset;    /* It is only used in brackets, with room for an offset, */
    int32_t offset_limit;    /* below this in size. */
    uint64_t source_words;   /* A bit for each word of a PTX operand that it reads. */
    uint64_t routines;
    /* A rigid recipe has one step, whose shape's recipe has the real ones. */
    unsigned label_count;
    bool is_inline, has_given_codes;

    /* What it was written for, and the next one for the same opcode. */
    uint64_t variant;
    uint32_t circumstances;
    struct recipe *next;
};

/* How many words an operand has, in `elements` equal parts; 0 for a predicate. */
struct operand_size {
    uint8_t words, elements;
};

struct recipe_source {
    const char *text;
    const struct operand_size *operands;
    unsigned operand_count;
    unsigned traits;
    bool is_pure;   /* Its routines have no effects. */
    bool is_inline; /* The user wrote it. */
};

/* NULL after a failure. */
struct recipe *quick_parse_recipe(struct compiler *compiler, const struct recipe_source *source);

/* ---- Between the two halves of parsing ---- */

struct name {
    uint16_t first_word;
    struct operand_size size;
    bool is_grouped; /* Its words are one value. */
};

enum { TEMPORARIES = 33, MAX_NAMES = CARRY_NAME + 1 + 4 * TEMPORARIES };

/* Decides how each step treats its names. Until then a field has only its `word`, `name`, `signs` and `is_address`. */
struct recipe *quick_plan_recipe(struct compiler *compiler, const struct recipe_source *source, struct recipe *recipe,
                                 struct name *names);

#endif
