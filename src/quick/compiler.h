/* What lasts while one kernel is compiled: the code so far, its tables, and the shapes of its instructions. */
#ifndef PTXLAB_QUICK_COMPILER_H
#define PTXLAB_QUICK_COMPILER_H

#include "base/numbers.h"
#include "base/region.h"
#include "quick/quick.h"
#include "quick/shapes.h"
#include "sass/stream.h"

/* General registers and predicates have one numbering. */
enum {
    SCRATCH_REGISTER = 0,
    STACK_REGISTER = 1,
    LINK_REGISTER = 2, /* With the next, which is zero. */
    ARGUMENT_REGISTER = 4,
    ARGUMENT_WORDS = 16,
    CALL_WORDS = ARGUMENT_WORDS + 5, /* With those that the compiler adds. */
    PREDICATE_BASE = 256,
    PREDICATE_COUNT = 7,
    SCRATCH_PREDICATE = PREDICATE_COUNT - 1, /* Only in a function that checks joins. */
    REGISTER_COUNT = PREDICATE_BASE + PREDICATE_COUNT,
    MASK_WORDS = 5,
    HIDDEN_REGISTERS = 2, /* A cubin declares this many more than the code uses. */
};

/* Convergence barriers. Functions share them from the bottom up and own them from the top down, inline code has one,
 * and routines the last two. The driver's functions use the first few. */
enum { DRIVER_BARRIERS = 6, FUNCTION_BARRIERS = 13, FIRST_ROUTINE_BARRIER = 14, ALL_BARRIERS = 16 };

enum { TABLE_BANK = 2, STACK_ALIGNMENT = 16, MAX_STACK_BYTES = 512 << 10, MAX_ROUTINES = 64 };

struct register_mask {
    uint64_t words[MASK_WORDS];
};

static inline bool mask_has(const struct register_mask *mask, unsigned first, unsigned width)
{
    return mask->words[first / 64] >> first % 64 & ((1U << width) - 1);
}

static inline void mask_add(struct register_mask *mask, unsigned first, unsigned width)
{
    mask->words[first / 64] |= ((1ULL << width) - 1) << first % 64;
}

static inline void mask_remove(struct register_mask *mask, unsigned first, unsigned width)
{
    mask->words[first / 64] &= ~(((1ULL << width) - 1) << first % 64);
}

/* What callers need to know of a function or a routine. */
struct callee {
    const char *name;
    uint32_t label; /* 0 until it is needed. */
    uint32_t stack_bytes;
    struct register_mask changed;
    uint8_t barriers;
    bool is_compiled; /* Until then, the rest is not known. */
    bool polls;
    bool changes_all;
};

/* A module that code comes from: the kernel's, or a routine's. */
struct unit {
    const struct ir_module *module;
    struct selection *selections; /* By opcode. */
    struct home *homes;           /* By variable. */
    struct callee *callees;       /* By function. */
    bool is_routine;
    bool may_allocate; /* It has an alloca somewhere. */
};

/* A word of TABLE_BANK that is to hold a label's offset. */
struct table_label {
    uint32_t word, label;
};

/* Inline SASS with control codes of its own, in the stream. */
struct given_code {
    const struct recipe *recipe;
    uint32_t *indices; /* Of each step. */
    uint32_t first, end;
};

enum { CONSTANT_CACHE_BITS = 10 };

/* Those up to FUSED_LOGIC come in a version for each value of a byte. */
enum fused_recipe {
    FUSED_LEFT,
    FUSED_RIGHT,
    FUSED_LOGIC,
    FUSED_SUM,
    FUSED_PRODUCT = FUSED_SUM + 4,
    FUSED_WIDE = FUSED_PRODUCT + 2,
    FUSED_NUMBER = FUSED_WIDE + 2,
    FUSED_RECIPES
};

struct compiler {
    const struct quick_request *request;
    const struct sass_architecture *architecture;
    struct region region;
    struct arena arena;
    struct diagnostic *diagnostic;
    ptxl_status status;
    uint32_t line; /* Of the PTX at hand. */

    struct name_table shapes_by_text;
    ARRAY(struct shape *) shapes;
    uint32_t shape_count; /* With those that have no text. */
    struct shape *builtins[BUILTIN_COUNT];
    struct shape *call_shapes[ARGUMENT_WORDS + 1][CALL_WORDS + 1]; /* By results and arguments. */
    struct recipe *fused[FUSED_SUM * 256 + FUSED_RECIPES];
    struct recipe *specials[IR_SPECIAL_COUNT];
    struct callee routines[MAX_ROUTINES];
    unsigned routine_count;

    struct sass_stream *stream;
    uint32_t kernel_label;
    bool has_left_prologue;
    struct cubin *cubin;
    struct cubin_function *output;
    ARRAY(uint32_t) table;
    ARRAY(struct table_label) table_labels;
    uint16_t pooled_doubles[1 << CONSTANT_CACHE_BITS]; /* Where recent ones lie in the table, by hash. */
    ARRAY(uint32_t) immediates;
    uint32_t recent_immediates[1 << CONSTANT_CACHE_BITS];
    uint32_t function_table;  /* Its first word plus one, or 0. */
    struct callee any_target; /* Of a call through a pointer: the most stack and barriers that one needs so far. */
    uint32_t trap_label;
    uint32_t system_calls;
    ARRAY(struct given_code) given;
    struct register_mask used;
    uint32_t largest_frame;
    unsigned first_barrier, shared_barriers_end, first_own_barrier;
    ARRAY(uint32_t) checked_joins; /* For each, the label at which its threads go on. */
    uint32_t stray_label;
    bool reads_inline_sass; /* So a failure is the user's error. */
    uint64_t alloca_bytes;  /* What every alloca takes if it runs once, as far as that is known. Never 0 with one. */
    struct quick_statistics statistics;
};

/* Both keep the first failure. */
void quick_decline(struct compiler *compiler, const char *format, ...) __attribute__((format(printf, 2, 3), cold));
void quick_out_of_memory(struct compiler *compiler) __attribute__((cold));

/* Gives `done`, and fails if that is false. */
static inline bool quick_had_memory(struct compiler *compiler, bool done)
{
    if (!done)
        quick_out_of_memory(compiler);
    return done;
}

/* Zeroed, and lasting as long as the compiler. NULL after a failure. */
void *quick_new(struct compiler *compiler, size_t count, size_t size);
#define QUICK_NEW(compiler, type, count) ((type *)quick_new(compiler, count, sizeof(type)))
/* For an array that is released with region_free. False after a failure. */
#define QUICK_RESERVE(compiler, array, extra) \
    quick_had_memory(compiler, REGION_RESERVE(&(compiler)->region, array, extra))

/* Gives false if memory ran out. */
bool quick_open_unit(struct compiler *compiler, const struct ir_module *module, struct unit *unit);

/* Appends a BSYNC on a barrier that other joins use too, and what keeps that safe. */
void quick_put_shared_join(struct compiler *compiler, const struct shape *converge, uint32_t met_label);
/* Appends the code that those joins need, once for the kernel. */
void quick_put_way_back(struct compiler *compiler);

void quick_keep_given_codes(struct compiler *compiler, const struct given_code *given, struct sass_word *words);
void quick_dump_words(const struct compiler *compiler, const struct sass_word *words, uint32_t count);

uint32_t quick_label_of(struct compiler *compiler, struct callee *callee);
/* Gives the first of `count` new words of TABLE_BANK. */
uint32_t quick_extend_table(struct compiler *compiler, uint32_t count);
/* Gives the routine's number. It is compiled later. */
unsigned quick_find_routine(struct compiler *compiler, const char *name, size_t length);
/* Tells the driver about the last instruction. */
void quick_mark(struct compiler *compiler, uint8_t attribute, const uint32_t *values, uint32_t count);
void quick_link(struct compiler *compiler, enum cubin_link_kind kind, const char *target);

static inline const struct shape *quick_builtin(struct compiler *compiler, enum builtin which)
{
    return compiler->builtins[which] ? compiler->builtins[which] : quick_make_builtin(compiler, which);
}

#endif
