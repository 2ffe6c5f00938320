/* The GPU as the benchmark sees it, through the driver alone: one output buffer, and timed launches into it. */
#ifndef PTXLAB_BENCH_DEVICE_H
#define PTXLAB_BENCH_DEVICE_H

#include "driver/driver.h"
#include "suite/suite.h"

struct device {
    struct gpu gpu;
    bool pushed;
    uint64_t output;
    cuda_event start, stop;
    ptxl_engine taken;            /* By the library's last launch. */
    struct diagnostic diagnostic; /* Why the last call gave false. */
};

/* A kernel of the suite: loaded by the driver, or else by the library. */
struct contender {
    cuda_module module;
    cuda_function function;
    ptxl_kernel *kernel;
    ptxl_engine engine;
};

/* A library context with a kernel of the suite loaded in it. */
struct guest {
    ptxl_context *context;
    ptxl_module *module;
    struct contender contender;
};

/* Its context stays current on this thread. A device that failed to open needs no closing. */
bool device_open(struct device *device, uint32_t max_threads);
void device_close(struct device *device);

/* `image` is a cubin or PTX. Unload even after a failure. */
bool device_load(struct device *device, const void *image, struct contender *contender);
void device_unload(struct device *device, struct contender *contender);

/* Starts afresh, so that nothing of an earlier sample is cached, not even its heap pages. It keeps the engine. */
bool guest_open(struct device *device, struct guest *guest, double *seconds);
bool guest_load(struct device *device, struct guest *guest, const struct text *ptx);
void guest_release(struct guest *guest);

/* These wait for the GPU. */
bool device_clear(struct device *device, size_t bytes);
bool device_read(struct device *device, void *destination, size_t bytes);
bool device_run(struct device *device, const struct contender *contender, uint32_t threads);
/* The same, timed by events. */
bool device_time(struct device *device, const struct contender *contender, uint32_t threads, double *seconds);

#endif
