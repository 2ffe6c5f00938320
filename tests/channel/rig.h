/* A channel, perhaps with a paged space, and the kernels of kernels.cu. Any failure fails the test in hand. */
#ifndef PTXLAB_TESTS_CHANNEL_RIG_H
#define PTXLAB_TESTS_CHANNEL_RIG_H

#include "base/text.h"
#include "channel/tally.h"
#include "ptxlab/detail/layout.h"
#include "ptxlab/paging.h"
#include "support/harness.h"

struct rig {
    const struct harness *harness;
    ptxl_channel *channel;
    ptxl_paged *paged;
    struct text printed;
    uint64_t progress[2]; /* The sums of all that was reported. */
};

/* As harness_main, with the kernels loaded. */
int rig_main(int argc, char **argv, const struct CMUnitTest *tests, size_t count);

/* The options' size and callbacks are filled in. */
void rig_open(struct rig *rig, ptxl_channel_options options);
void rig_open_paged(struct rig *rig, ptxl_paged_options options);
void rig_close(struct rig *rig);

/* How much larger a test should be than on a simulator. */
uint32_t rig_scale(void);

struct shot {
    const char *kernel;
    uint32_t blocks, threads; /* 0 means 1. */
    uint64_t a, b;
};

/* So that a test's own clock does not count compiling. */
void rig_prepare(const char *name);
ptxl_status rig_try(const struct rig *rig, struct shot shot, struct tally *tally);
/* The kernel must end well, and must have seen no wrong value. */
struct tally rig_run(const struct rig *rig, struct shot shot);

/* The status must be this failure, and the error's message must hold the phrase. */
void expect_failure(ptxl_status status, ptxl_error **error, ptxl_status expected, const char *phrase);
/* The same for ptxl_channel_check. It then resets the channel. */
void rig_expect(const struct rig *rig, ptxl_status expected, const char *phrase);

#endif
