/* A trial is one instruction that computes registers from registers, run on many operands. */
#ifndef PTXLAB_TESTS_EMULATOR_TRIAL_H
#define PTXLAB_TESTS_EMULATOR_TRIAL_H

#include "base/array.h"
#include "base/text.h"
#include "ptxlab/ptxlab.h"

/* Its sources are the pairs from R8 or UR8 on, or from c[0x0][0x220] on, and its result goes to R16 or UR16. It reads
 * P0 to P2 and writes P3 and P4, or the uniform ones. */
enum {
    TRIAL_CASES = 96,
    TRIAL_SOURCES = 8,
    TRIAL_CONSTANTS = 0x220,
    TRIAL_RESULT = 16,
    TRIAL_PREDICATE_RESULTS = 3,
};

struct trial_input {
    uint64_t sources[3];
    uint64_t predicates;
};

struct trial_output {
    uint32_t low, high, predicates;
};

struct trial {
    char text[112];
    struct trial_output outputs[TRIAL_CASES];
};

typedef ARRAY(struct trial) trial_list;

/* They depend only on the text. */
void trial_inputs(const struct trial *trial, struct trial_input inputs[TRIAL_CASES]);
/* On the context's GPU, or else on the emulator. `error` may be NULL. */
ptxl_status trial_run(ptxl_context *context, struct trial *trial, ptxl_error **error);
uint32_t trial_digest(const struct trial *trial);

/* Every form of such instructions, with seeded random modifiers, signs and immediates. MUFU.TANH is
 * left out, since the emulator does not claim its bits. */
void trials_draw(trial_list *trials);

#endif
