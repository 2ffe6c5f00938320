/* Cubins run straight on the driver, so that no check of ours stands between a test and the hardware. */
#ifndef PTXLAB_TESTS_SCHEDULE_DEVICE_H
#define PTXLAB_TESTS_SCHEDULE_DEVICE_H

#include "schedule/listing.h"

struct device_buffer {
    void *bytes;
    size_t size;
};

/* Ends the process as skipped unless there is an sm_90 GPU. */
void device_open(void);
void device_close(void);

/* The kernel takes the addresses of `input` and `output`, then the bytes of `value`. `output` starts as zeros. */
void device_run(const void *cubin, const char *kernel, ptxl_launch_options shape, struct device_buffer input,
                struct device_buffer output, void *value);

enum { DEVICE_TABLE_WORDS = 256, DEVICE_SHARED_BYTES = 2048 };

/* Runs a listing as one warp, since other warps would hide short stalls. Its third parameter is a table, at
 * CUBIN_PARAMETER_BASE + 16 in bank 0, whose word i is 16 * (i % 31). Its input is the same table. */
void device_run_listing(const struct listing *listing, struct device_buffer output);

#endif
