/* Every step and handler of the interpreter, as the generator knows them. */
#ifndef PTXLAB_INTERP_GENERATOR_CATALOG_H
#define PTXLAB_INTERP_GENERATOR_CATALOG_H

#include "interp/generator/template.h"

struct step {
    char *name;
    char *body;
    char results[STEP_MAX_WORDS + 1]; /* A type letter for each operand; see template.h. */
    char sources[STEP_MAX_SOURCES + 1];
    unsigned flags; /* enum step_flag */
    enum tier tier;
    unsigned minimum_sm;
    bool from_op_table;
    uint32_t properties; /* enum ir_property */
    bool fusible;        /* Follows another step in some handler. */
    unsigned number;     /* In the lowering's tables, where the fusible ones come first. */
};

struct form {
    unsigned step;
    char letters[STEP_MAX_SOURCES + 1]; /* See device/macros.txt. */
};

struct handler {
    struct form forms[CODE_MAX_STEPS];
    unsigned count;
    enum tier tier;
    unsigned order; /* In which it was asked for, so that related handlers stay together. */
    unsigned bytes;
    unsigned preloads;
    uint8_t fields[CODE_MAX_STEPS][STEP_MAX_WORDS]; /* The byte offset of each word of each step, or 0. */
};

struct catalog {
    struct templates templates;
    ARRAY(struct step) steps;
    ARRAY(struct handler) handlers; /* By tier. The first stands for JOIN, which has no steps. */
};

static inline unsigned type_words(char type)
{
    return type == 'l' ? 2 : 1;
}

unsigned count_words(const char *types);

/* Both read the sections that catalog->templates holds. */
void catalog_add_steps(struct catalog *catalog);
void catalog_add_handlers(struct catalog *catalog);

void write_interpreter(struct catalog *catalog, const struct interpreter_info *interpreter, unsigned sm,
                       struct text *out);
/* Binds `preload` and `handlers` for the kernel's template. */
void bind_handlers(struct catalog *catalog, enum tier tier, unsigned sm);

void write_step_numbers(const struct catalog *catalog, struct text *out);
void write_tables(const struct catalog *catalog, struct text *out);

#endif
