/* A few lines of PTX, set in a kernel that gives them registers and keeps their results.
 *
 * Free to use:  %r0-31 (.b32), %d0-15 (.b64), %h0-7 (.b16), %f0-7 (.f32), %fd0-3 (.f64) and %p0-7.
 * Given:        %t and %g, the thread's index in its block and in the grid; %b, the block's index; %lane;
 *               %in, the address of SNIPPET_WORDS words of snippet_input(); %data, that of as many zeros.
 * Kept:         %o0-7, which begin as 0 and are stored when the thread reaches the end or the label DONE; and %data. */
#ifndef PTXLAB_TESTS_SUPPORT_SNIPPET_H
#define PTXLAB_TESTS_SUPPORT_SNIPPET_H

#include "support/harness.h"

#define PTX(...) #__VA_ARGS__ " "

/* For the inside of a loop that waits, so that a broken engine fails the test and does not hold the GPU. */
#define GIVE_UP_AT_LAST "add.u32 %spins, %spins, 1; setp.gt.u32 %tired, %spins, 3000000; @%tired trap; "

enum { SNIPPET_WORDS = 8192, SNIPPET_OUTPUTS = 8, SNIPPET_MAX_THREADS = 8192 };

struct snippet {
    const char *declarations; /* At module scope. May be NULL. */
    const char *code;
    uint32_t grid[3];  /* Zero means 1, */
    uint32_t block[3]; /* but a block with no size at all is one warp. */
    uint32_t shared_bytes;
    double timeout_seconds;
    const char *header; /* The .version and .target lines. NULL for 8.3 and sm_90. */
};

struct outcome {
    uint32_t threads;
    uint32_t outputs[SNIPPET_MAX_THREADS][SNIPPET_OUTPUTS];
    uint32_t data[SNIPPET_WORDS];
};

uint32_t snippet_input(uint32_t index);

/* The module's text, one statement a line. Its kernel takes the addresses of the outputs, %in and %data. The caller
 * frees it. */
char *snippet_text(struct snippet snippet);

/* `state` is a test's, from harness_main. The outcome is good until the next run. */
const struct outcome *snippet_run(void **state, struct snippet snippet);
/* For a snippet that should fail. NULL if it did not. */
ptxl_error *snippet_fail(const struct harness *harness, struct snippet snippet);
/* Checks that it fails with this status, and with these words in its message. */
void snippet_expect_error(const struct harness *harness, struct snippet snippet, ptxl_status status, const char *words);

/* Checks one output of every thread against an expression in `g`, the thread's index in the grid, and `lane`. */
#define EXPECT(outcome, output, expected)                                                           \
    for (uint32_t g = 0, lane __attribute__((unused)) = 0; g < (outcome)->threads; lane = ++g % 32) \
    snippet_compare((outcome), g, (output), (uint32_t)(expected), __FILE__, __LINE__)

void snippet_compare(const struct outcome *outcome, uint32_t thread, unsigned output, uint32_t expected,
                     const char *file, int line);

#endif
