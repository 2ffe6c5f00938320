/* One function's instructions, from text or from a cubin, as the scheduler takes them. Any failure fails the test. */
#ifndef PTXLAB_TESTS_SCHEDULE_LISTING_H
#define PTXLAB_TESTS_SCHEDULE_LISTING_H

#include "cubin/cubin.h"
#include "sass/schedule.h"
#include "support/harness.h"

/* A zeroed one is empty. */
struct listing {
    ARRAY(struct sass_instruction) instructions;
    ARRAY(bool) given;
    ARRAY(struct sass_edge) edges;
    uint32_t register_count;
    bool is_kernel;
};

/* Appends statements, each ended by `;` or by the text. A target is an index after `#`, or after `#+` counts from its
 * own statement. A control code may come first, as in "{stall 4, write 0, read 1, wait 02}"; every part is optional.
 * "raw" is a raw word. */
void listing_add(struct listing *listing, const char *format, ...) __attribute__((format(printf, 2, 3)));
void listing_release(struct listing *listing);
/* Decodes each function in turn, with every control code given. Those that `visit` leaves are patched into the file. */
void listing_visit_cubin(char *bytes, size_t size, void (*visit)(void *user, const char *name, struct listing *listing),
                         void *user);

/* Forgets the control codes, but a raw word keeps its scoreboards and waits for all. */
void listing_strip(struct listing *listing);

struct sass_code listing_code(const struct listing *listing);
struct sass_hazards listing_schedule(const struct listing *listing);
struct sass_hazards listing_check(const struct listing *listing);
/* Fails with the first hazard and its instructions, if there is one. */
void listing_expect_none(const struct listing *listing, const char *name, struct sass_hazards hazards);

/* Reads NAME.BUILD.cubin, which the build makes from tests/kernels. PTXLAB_TEST_CUBINS may name another folder. */
void listing_read_kernels(const char *name, const char *build, struct text *file);

#endif
