/* Whole programs: the .sass text that docs/sass.md describes, to and from a cubin. */
#ifndef PTXLAB_SASS_PROGRAM_H
#define PTXLAB_SASS_PROGRAM_H

#include "cubin/cubin.h"
#include "sass/schedule.h"
#include "sass/table.h"

#include <string.h>

enum { SASS_FORMAT_VERSION = 1, SASS_PROGRAM_SM = 90 };

/* Is told of each hazard. In text it has a line; in a cubin, its message begins with the function and the offset. */
struct sass_listener {
    void (*hazard)(void *user, const struct diagnostic *hazard);
    void *user;
};

/* `text` is UTF-8 with plain newlines, and its comments are overwritten with blanks. Hazards between given control
 * codes go to the listener and are no failure; with no listener they are not looked for. Release the cubin even after a
 * failure. */
ptxl_status sass_assemble(struct text *text, const struct sass_listener *listener, struct cubin *cubin,
                          struct diagnostic *diagnostic);

struct sass_disassembly {
    const struct cubin_function *only_kernel; /* NULL for all of them. */
    bool omit_control;
};

/* Appends the text. */
ptxl_status sass_disassemble(const struct cubin *cubin, const struct sass_disassembly *options, struct text *text,
                             struct diagnostic *diagnostic);

ptxl_status sass_check_cubin(const struct cubin *cubin, const struct sass_listener *listener,
                             struct diagnostic *diagnostic);

/* One function's instructions, as the scheduler and the hazard check take them. It may be filled again and again. */
struct sass_listing {
    ARRAY(struct sass_instruction) instructions;
    ARRAY(struct sass_edge) edges;
    struct sass_code code;
};

/* The table for the cubin's code. Gives NULL, with the reason, if it is for another architecture. */
const struct sass_architecture *sass_architecture_of(const struct cubin *cubin, struct diagnostic *diagnostic);

/* Both give false when memory runs out. The second finds the edges and sets `code`, and the first ends with it. */
bool sass_listing_decode(struct sass_listing *listing, const struct sass_architecture *architecture,
                         const struct cubin_function *function);
bool sass_listing_connect(struct sass_listing *listing, const struct cubin_function *function);
void sass_listing_release(struct sass_listing *listing);

/* Whether the mnemonic begins with these two or more letters; false for a raw word. */
static inline bool sass_is(const struct sass_instruction *instruction, const char *prefix)
{
    const char *mnemonic = instruction->form ? instruction->form->mnemonic : "";
    return mnemonic[0] == prefix[0] && mnemonic[1] == prefix[1] && strncmp(mnemonic, prefix, strlen(prefix)) == 0;
}

/* Whether every thread that reaches it writes its results. A MOV's third operand is a mask of lanes. */
static inline bool sass_always_writes(const struct sass_instruction *instruction)
{
    return instruction->guard == SASS_PT && !instruction->guard_negated &&
           !(sass_is(instruction, "MOV") && instruction->operand_count > 2);
}

/* Whether it is a CALL to a register plus a base. */
bool sass_calls_indirectly(const struct sass_instruction *instruction);

#endif
