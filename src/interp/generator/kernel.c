/* Writes one interpreter: the values that the templates name, then the kernel's template. */
#include "base/numbers.h"
#include "interp/generator/catalog.h"

#include <stddef.h>

/* No step needs more, and later chips take PTX for it. */
enum { NEWEST_TARGET = 90 };

static void bind_constants(struct templates *templates)
{
#define BIND(name) templates_bind(templates, #name, "%d", name);
    BIND(CODE_WORD_BYTES)
    BIND(CODE_PAGE_BYTES)
    BIND(SLOT_BYTES)
    BIND(FRAME_GRANULE)
    BIND(THREAD_Y_SHIFT)
    BIND(THREAD_Z_SHIFT)
    BIND(THREAD_WARP_SHIFT)
    BIND(BLOCK_Z_SHIFT)
    BIND(COLLECTIVE_LINE_SHIFT)
#define BIND_FAULT(id, message) BIND(FAULT_##id)
    FAULTS(BIND_FAULT)
#define BIND_COLLECTIVE(id) BIND(COLLECTIVE_##id)
    COLLECTIVES(BIND_COLLECTIVE)
#define AS_LABEL(id) ", " #id
    templates_bind(templates, "collective_labels", COLLECTIVES(AS_LABEL));
#define BIND_FIELD(bits, name) \
    templates_bind(templates, "." #name, "[launch+%zu]", offsetof(struct launch_block, name));
    LAUNCH_FIELDS(BIND_FIELD)
    templates_bind(templates, "launch_bytes", "%zu", sizeof(struct launch_block));
}

static void bind_residence(struct templates *templates, bool resident)
{
    enum {
        JOB_BYTES = sizeof(struct resident_job),
        JOB_SHARED_BYTES = offsetof(struct resident_job, parameter_copy),
        JOB_UNITS = offsetof(struct resident_job, units),
        JOB_WARPS = offsetof(struct resident_job, warps),
        JOB_FIRST_PAGE = offsetof(struct resident_job, first_page),
        WORKER_BYTES = sizeof(struct resident_worker),
        WORKER_DONE = offsetof(struct resident_worker, done),
    };
    _Static_assert(JOB_SHARED_BYTES > 1024 && JOB_SHARED_BYTES <= 1536, "a warp fetches a job in three loads");
    BIND(JOB_BYTES)
    BIND(JOB_SHARED_BYTES)
    BIND(JOB_UNITS)
    BIND(JOB_WARPS)
    BIND(JOB_FIRST_PAGE)
    BIND(WORKER_BYTES)
    BIND(WORKER_DONE)
    BIND(WORKER_ORDERS)
    BIND(ORDER_TO_PARK)
    BIND(resident)
    templates_bind(templates, "launch_space", resident ? "shared" : "param");
    /* Its code changes while it runs. */
    templates_bind(templates, "load_code", resident ? "ld.global" : "ld.global.nc");
}

void write_interpreter(struct catalog *catalog, const struct interpreter_info *interpreter, unsigned sm,
                       struct text *out)
{
    struct templates *templates = &catalog->templates;
    templates->lanes = interpreter->lanes;
    bind_constants(templates);
    templates_bind(templates, "sm", "%u", MIN(sm, (unsigned)NEWEST_TARGET));
    templates_bind(templates, "sm80", "%d", sm >= 80);
    templates_bind(templates, "sm90", "%d", sm >= 90);
    templates_bind(templates, "registers", "%u", interpreter->registers);
    templates_bind(templates, "wide", "%d", interpreter->lanes > 1);
    templates_bind(templates, "lanes", "%u", interpreter->lanes);
    templates_bind(templates, "lane_threads", "%u", interpreter->lanes * WARP_THREADS);
    templates_bind(templates, "stride", "%u", interpreter->lanes * SLOT_BYTES);
    templates_bind(templates, "cooperative", "%d", interpreter->tier >= TIER_COOPERATIVE);
    templates_bind(templates, "complete", "%d", interpreter->tier >= TIER_COMPLETE);
    bool resident = interpreter == &interpreters[INTERPRETER_resident];
    bind_residence(templates, resident);
    templates_bind(templates, "plain_barriers", "%d", interpreter->tier < TIER_COMPLETE);
    templates_bind(templates, "named_barriers", "%d", interpreter->tier == TIER_COMPLETE && !resident);
    bind_handlers(catalog, interpreter->tier, sm);
    templates_expand(templates, "${kernel}", NULL, EVERY_LANE, out);
}
