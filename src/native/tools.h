/* NVIDIA's tools and our own helper: where they are, and which release each is. Nothing is looked for until it is asked
 * for, and then only once. */
#ifndef PTXLAB_NATIVE_TOOLS_H
#define PTXLAB_NATIVE_TOOLS_H

#include "driver/driver.h"
#include "native/cache.h"

#include <pthread.h>

enum tool_kind { TOOL_PTXAS, TOOL_NVCC, TOOL_NVRTC, TOOL_HELPER, TOOL_NVDISASM, TOOL_KIND_COUNT };

struct tool {
    char path[PATH_MAX];    /* Absolute. */
    struct digest identity; /* Changes when the file does. Learning it runs nothing. */
    bool searched;
    bool probed;
    uint32_t version;
    struct text architectures; /* What it printed when asked for them. */
};

/* All that compiling needs from its surroundings. Threads may share it. */
struct toolchain {
    const struct gpu *gpu; /* NULL if there is none. */
    struct cache cache;
    void (*notice)(void *user, const char *message);
    void *user;

    pthread_mutex_t lock; /* Guards the tools, and keeps notices apart. */
    struct tool tools[TOOL_KIND_COUNT];
};

/* For a zeroed toolchain, whose first four fields are the caller's to set. */
void toolchain_open(struct toolchain *toolchain);
void toolchain_close(struct toolchain *toolchain);

void toolchain_notice(struct toolchain *toolchain, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Stores an entry in the cache, with a notice if that fails. */
void toolchain_store(struct toolchain *toolchain, struct digest key, const struct text *contents);

/* `reason` is an errno value. */
ptxl_status fail_to_run(const char *program, int reason, struct diagnostic *diagnostic);

/* NULL if it is missing. */
const struct tool *tool_find(struct toolchain *toolchain, enum tool_kind kind);
/* Runs ptxas or nvcc to learn what the next two functions give. Gives 0 or an errno value; a failure is not kept. */
int tool_probe(struct toolchain *toolchain, enum tool_kind kind);
/* Of ptxas or nvcc: 13000 for 13.0, or 0 if it is missing or does not say. */
uint32_t tool_version(struct toolchain *toolchain, enum tool_kind kind);
/* Of ptxas or nvcc: the newest architecture that it knows, up to `sm`; 0 if there is none. */
uint32_t tool_nearest_sm(struct toolchain *toolchain, enum tool_kind kind, uint32_t sm);

#endif
