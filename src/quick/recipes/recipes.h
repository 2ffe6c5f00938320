/* What each PTX instruction becomes: a recipe, which is SASS text with names for its registers. A recipe is written and
 * parsed once for each opcode and variant in a kernel, so only `variant` functions need to be fast.
 *
 *     "I2F.U32.RP t0, %2; MUFU.RCP t0, t0; ISETP.NE.AND p0, PT, %2, RZ, PT; @!p0 MOV %0, -1;"
 *
 * Names
 *   %N        Operand N, numbered as the opcode's rules are. A vector of 32-bit or wider elements is one aligned group.
 *   %N[k]     Element k of a vector.
 *   tN wN qN  Temporaries of 32, 64 and 128 bits; pN is a predicate. N is below 32.
 *   cc        The carry flag, a predicate.
 *   LN        A label, defined by `LN:`.
 * `.lo`, `.hi` and `.w0` to `.w3` after a name pick a word. A plain name means its first word, or as many as the
 * instruction takes there. RZ and PT are the only registers named outright, and UR4 holds the global descriptor.
 *
 * Values
 * - A value under 32 bits lies in the low bits of a register, and the bits above it are undefined. But a destination
 * with IR_RULE_WIDER must be extended to 32 bits by its type; the selector adds the high word for a 64-bit register.
 * - Destinations never overlap sources, and both they and temporaries may be written again and read back.
 * - A destination that is left out may be written. A source that is left out must not be named.
 * - An address is written `desc[UR4][%1.64]`, `[%1]`, `[%1+4]` or `c[0x3][%1]`. It has 64 bits in the generic and
 * global spaces and 32 in the others. Outside brackets it is the address's value. Shared addresses begin at
 * IR_SHARED_START, a local one is what LDL takes, a constant's is its offset, and a kernel parameter's is
 * IR_PARAMETER_START plus its offset.
 *
 * Write sources as registers. The selector puts immediates and constants where a form has room for them, swaps the
 * sources of commutative instructions, folds address offsets and float signs, and applies the PTX guard. An unguarded
 * MOV that is the only write of its destination costs nothing, and instructions whose results are unused are removed.
 *
 * `@p0 ROUTINE name, %0, %1, %2;` calls out of line, with the first operand as the result. If the guard holds in any
 * active lane all of them call, so the routine has to be right for every input. The call takes no registers from the
 * kernel and does not end a block, but costs a few hundred cycles. `ROUTINE.DIV` calls if any thread of the warp that
 * has not exited is elsewhere. */
#ifndef PTXLAB_QUICK_RECIPES_RECIPES_H
#define PTXLAB_QUICK_RECIPES_RECIPES_H

#include "base/text.h"
#include "ir/ir.h"

enum recipe_trait {
    /* Its loads keep their place among all memory accesses, and stay even if unused. That already holds for every other
     * instruction that is not plain arithmetic. */
    RECIPE_ORDERED = 1 << 0,
    /* It comes out in one piece, with nothing scheduled or spilled into it. Labels imply this. All its names then hold
     * registers at once, sources are always in registers, and barrier B13 and UR6 are its own to use. */
    RECIPE_RIGID = 1 << 1,
    RECIPE_POLLS = 1 << 2, /* A loop around it may be waiting for another thread, or for time to pass. */
};

struct recipe_text {
    /* Where an address names a variable, the space is that variable's: a frame's is IR_SPACE_LOCAL, and a kernel
     * parameter's is IR_SPACE_CONST with `bank` 0. So IR_SPACE_PARAM comes only with an address in a register. */
    const struct ir_opcode *opcode;
    const struct ir_module *module;
    bool in_routine; /* All of a kernel's calls to a routine reach one copy, so threads from anywhere can meet there. */
    unsigned bank;
    unsigned present; /* A bit for each operand that is not left out. */
    uint64_t variant;

    struct text text;
    unsigned traits; /* enum recipe_trait */
};

#define recipe_add(recipe, ...) text_format(&(recipe)->text, __VA_ARGS__)

/* What is known of one instruction's sources. */
struct recipe_operands {
    const struct ir_opcode *opcode;
    unsigned known;      /* A bit for each scalar source whose value is in `constants`, cut to its type. */
    unsigned predicates; /* A bit for each source that is a predicate register. */
    uint64_t constants[IR_MAX_OPERANDS];
};

struct recipe_writer {
    void (*write)(struct recipe_text *recipe);
    /* May be NULL. It is asked when a source is a constant or IR_RULE_OR_PREDICATE; otherwise the variant is 0. The
     * answer may be any number, such as a shift count or a divisor. */
    uint64_t (*variant)(const struct recipe_operands *operands);
};

/* Both give a NULL `write` for an opcode that is not theirs. The first has the IR_VALUE ops. The second has the rest
 * but mov, bra, brx, call, ret, exit, alloca, stacksave and stackrestore, which the selector does itself. */
struct recipe_writer recipe_for_value(const struct ir_opcode *opcode);
struct recipe_writer recipe_for_effect(const struct ir_opcode *opcode);

/* Reads a special register into %0. `opcode` is NULL. */
void recipe_for_special(struct recipe_text *recipe, enum ir_special special);

/* Appends a PTX module whose only function is that routine: a .func with at most three `.reg` parameters and one `.reg`
 * result, of 32 or 64 bits each, which uses no routine itself. False if there is no such routine. */
bool recipe_routine(const char *name, struct text *ptx);
/* The same for the routines of collectives, which recipe_routine passes on. Some have no result: their callers give RZ.
 */
bool recipe_meeting_routine(const char *name, struct text *ptx);

#endif
