/* The kinds of instruction in a function's code: the machine's, and a few that stand for several of those. */
#ifndef PTXLAB_QUICK_SHAPES_H
#define PTXLAB_QUICK_SHAPES_H

#include "sass/shape.h"

struct compiler;

enum shape_kind {
    SHAPE_MACHINE,
    SHAPE_COPY,      /* destination, source */
    SHAPE_SEQUENCE,  /* A rigid recipe, or inline SASS. */
    SHAPE_ROUTINE,   /* result, arguments, guard. The value is the routine. */
    SHAPE_FRAME_END, /* The lowest address of the frame. */
    SHAPE_CALL,      /* results, then arguments, a word each. The value is the function. */
    SHAPE_ENTRY,     /* link, parameters */
    SHAPE_RETURN,    /* link, results */
    SHAPE_BRANCH,    /* predicate */
    SHAPE_SWITCH,    /* A pair with the target's offset. The value is the table's first word. */
};

/* What an instruction may not be moved across. */
enum shape_order { ORDER_FREE, ORDER_LOAD, ORDER_STORE, ORDER_FIXED };
enum { SPACE_GLOBAL = 1, SPACE_SHARED = 2, SPACE_LOCAL = 4, SPACE_KINDS = 3, ALL_SPACES = 7 };

/* A predicate takes longer to reach a guard. */
enum { GUARD_DELAY = 8 };

/* Calls `function(..., results, operands, has_wide_ones)` with constants, where the shape's layout allows. */
#define BY_LAYOUT(shape, function, otherwise, ...)                                                           \
    ((shape)->layout == SASS_LAYOUT_WORDS         ? function(__VA_ARGS__, 1, 1 + SASS_LAYOUT_SOURCES, false) \
     : (shape)->layout == SASS_LAYOUT_PAIRS       ? function(__VA_ARGS__, 1, 1 + SASS_LAYOUT_SOURCES, true)  \
     : (shape)->layout == SASS_LAYOUT_TWO_RESULTS ? function(__VA_ARGS__, 2, 2 + SASS_LAYOUT_SOURCES, true)  \
                                                  : (otherwise))
#define SPECIALISED static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 5")

enum { MAX_OPERANDS = 64, NO_HOLE = 0xff };
/* A constant in a bank keeps its signs, which are added to AS_BANK. */
enum { AS_IMMEDIATE, AS_BANK, CONSTANT_KINDS = AS_BANK + 4, CONSTANT_HOLES = 6 };

struct shape {
    uint8_t kind;                      /* enum shape_kind */
    uint8_t layout;                    /* enum sass_layout. Its operands are padded with TERM_NOTHING, */
    uint8_t padding;                   /* this many. */
    uint8_t parts[SASS_LAYOUT_HOLES];  /* With a layout: a bit for each word of the operand, */
    uint8_t delays[SASS_LAYOUT_HOLES]; /* and how much sooner than usual it is needed. */
    uint8_t operand_count;
    uint8_t write_count; /* These come first. */
    uint8_t order;       /* enum shape_order */
    uint8_t spaces;
    uint8_t latency;   /* In the ordering pass's units. */
    bool has_guard;    /* As its last operand. */
    bool reads_late;   /* Its sources should not be written again soon. */
    int8_t logic_lead; /* 1 for the logic unit, -1 for the multiplier. */
    bool is_exit;
    bool is_join;
    bool when_split;   /* A routine that is called only if some of the warp is elsewhere. */
    bool takes_floats; /* Its signs are those of f32 or f64. */
    uint8_t swaps[2]; /* An operand that may change places with the next, and a predicate to negate then; or NO_HOLE. */
    uint8_t barriers; /* How many of the block's it needs. */
    uint32_t serial;  /* For hashing. Its address would make the code differ from run to run. */
    uint8_t widths[MAX_OPERANDS]; /* 0 for a predicate. */
    struct sass_shape machine;

    const struct recipe *recipe; /* Of a sequence. */
    /* What variants are made from, and those made so far; a shape itself stands for one that does not exist. */
    const struct sass_instruction *model;
    unsigned holes, value_operand;
    struct shape *guarded, *ordered;
    struct shape *with_constant[CONSTANT_KINDS][CONSTANT_HOLES];
};

/* Columns: id, the operand that is its value or NONE, text. Registers are holes, whatever their number. */
#define BUILTINS(X)                                                        \
    X(MOVE, NONE, "@P0 MOV R0, R0")                                        \
    X(MOVE_BY_MULTIPLIER, NONE, "@P0 IMAD.MOV.U32 R0, RZ, RZ, R0")         \
    X(MOVE_PREDICATE, NONE, "@P0 PLOP3.LUT P0, PT, P0, PT, PT, 0x80, 0x0") \
    X(SET, 1, "MOV R0, 0x0")                                               \
    X(SET_FROM_BANK, 1, "MOV R0, c[0x0][0x0]")                             \
    X(ADD, 2, "IADD3 R0, R0, 0x0, RZ")                                     \
    X(ADD_LOW, 3, "IADD3 R0, P0, R0, 0x0, RZ")                             \
    X(ADD_HIGH, 2, "IADD3.X R0, R0, 0x0, RZ, P0, !PT")                     \
    X(SUM, NONE, "IADD3 R0, R0, R0, RZ")                                   \
    X(AND, 2, "LOP3.LUT R0, R0, 0x0, RZ, 0xc0, !PT")                       \
    X(BOTH, NONE, "PLOP3.LUT P0, PT, P0, P0, PT, 0x80, 0x0")               \
    X(PERMUTE, 2, "PRMT R0, R0, 0x0, R0")                                  \
    X(ANY, NONE, "VOTE.ANY P0, P0")                                        \
    X(SIGN, NONE, "SHF.R.S32.HI R0, RZ, 0x1f, R0")                         \
    X(QUARTER, NONE, "SHF.R.U32.HI R0, RZ, 0x2, R0")                       \
    X(TABLE_INDEX, 2, "LEA R0, R0, 0x0, 0x2")                              \
    X(TABLE_LOAD, NONE, "LDC R0, c[0x2][R0]")                              \
    X(LOAD, 1, "LDL R0, [R0]")                                             \
    X(STORE, 0, "STL [R0], R0")                                            \
    X(FILL_1, 1, "@P0 LDL R0, [R0]")                                       \
    X(FILL_2, 1, "@P0 LDL.64 R0, [R0]")                                    \
    X(FILL_4, 1, "@P0 LDL.128 R0, [R0]")                                   \
    X(SPILL_1, 0, "@P0 STL [R0], R0")                                      \
    X(SPILL_2, 0, "@P0 STL.64 [R0], R0")                                   \
    X(SPILL_4, 0, "@P0 STL.128 [R0], R0")                                  \
    X(FROM_PREDICATE, NONE, "SEL R0, RZ, 0x1, P0")                         \
    X(TO_PREDICATE, NONE, "ISETP.EQ.AND P0, PT, R0, RZ, PT")               \
    X(DIFFERS, 3, "ISETP.NE.AND P0, PT, R0, 0x0, PT")                      \
    X(REACHES, 3, "ISETP.GE.U32.AND P0, PT, R0, 0x0, PT")                  \
    X(RANK, NONE, "S2R R0, SR_CgaCtaId")                                   \
    X(TOP_BYTE, NONE, "SHF.L.U32 R0, R0, 0x18, RZ")                        \
    X(DESCRIPTOR, NONE, "ULDC.64 UR4, c[0x0][0x208]")                      \
    X(JUMP, 0, "BRA 0x0")                                                  \
    X(BRANCH_IF_SPLIT, 0, "BRA.DIV 0x0")                                   \
    X(BRANCH, 0, "@P0 BRA 0x0")                                            \
    X(SWITCH, 1, "BRX R0 0x0")                                             \
    X(CALL, 0, "CALL.REL.NOINC 0x0")                                       \
    X(CALL_INDIRECTLY, 1, "CALL.REL.NOINC R0 0x0")                         \
    X(CALL_DRIVER, NONE, "CALL.ABS.NOINC R0")                              \
    X(OWN_ADDRESS, 1, "LEPC R0, 0x0")                                      \
    X(RETURN, 1, "RET.REL.NODEC R0 0x0")                                   \
    X(EXIT, NONE, "EXIT")                                                  \
    X(EXIT_IF, NONE, "@P0 EXIT")                                           \
    X(TRAP, NONE, "BPT.TRAP 0x1")                                          \
    X(YIELD, NONE, "YIELD")

/* These have no text, or one for each convergence barrier. */
enum builtin {
#define AS_ENUM(id, ...) BUILTIN_##id,
    BUILTINS(AS_ENUM)
#undef AS_ENUM
        BUILTIN_COPY, /* Plus the width; 0 for a predicate. */
    BUILTIN_BRANCH_END = BUILTIN_COPY + 5,
    BUILTIN_SWITCH_END,
    BUILTIN_FRAME_END,
    BUILTIN_NOTHING,
    BUILTIN_DIVERGE,
    BUILTIN_LEAVE = BUILTIN_DIVERGE + 16,
    BUILTIN_CONVERGE = BUILTIN_LEAVE + 16,
    BUILTIN_COUNT = BUILTIN_CONVERGE + 16,
};

/* After a failure these give a harmless shape, so that callers need not check. */
struct shape *quick_make_builtin(struct compiler *compiler, enum builtin which);
/* Its operands are single words until the caller says otherwise. */
struct shape *quick_new_shape(struct compiler *compiler, enum shape_kind kind, unsigned writes, unsigned reads);
/* With a guard as one more operand. The shape must have none. */
struct shape *quick_guarded(struct compiler *compiler, const struct shape *shape);
/* A load that keeps its place among all accesses. */
struct shape *quick_ordered(struct compiler *compiler, const struct shape *shape);

/* Every register in `instruction` but RZ and PT becomes a hole, and so does a label or a lone address's offset. Shapes
 * with the same `text` are the same. */
struct shape *quick_shape_of(struct compiler *compiler, const char *text, const struct sass_instruction *instruction);

/* The shape without that operand, which has become its value; NULL if the machine has no such form. */
struct shape *quick_make_with_constant(struct compiler *compiler, struct shape *shape, unsigned hole, unsigned kind);

static inline struct shape *quick_with_constant(struct compiler *compiler, struct shape *shape, unsigned hole,
                                                unsigned kind)
{
    struct shape *variant = hole < CONSTANT_HOLES ? shape->with_constant[kind][hole] : shape;
    return variant == shape ? NULL : variant ? variant : quick_make_with_constant(compiler, shape, hole, kind);
}

#endif
