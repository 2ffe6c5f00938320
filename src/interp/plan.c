#include "interp/plan.h"

#include "base/numbers.h"

enum {
    REGISTERS_PER_SCHEDULER = 16384,
    SCHEDULERS = 4,
    MAX_RESIDENT_BLOCKS = 16,
    MAX_BLOCKS_WITH_NAMED_BARRIERS = 4,
    SHARED_ALLOCATION_BYTES = 256,
    SPARE_SLOTS = 4, /* Beyond what the widest operation needs. */
    LARGEST_CLASS_WARPS = 64,
};

/* Rough cycles on an H200 for each operation, by lanes: of one warp alone, and of a saturated multiprocessor. Only
 * their ratios matter. */
static const double operation_latency[] = {[1] = 70, [2] = 80};
static const double operation_issue[] = {[1] = 4.0, [2] = 6.5};
/* Of one warp, for each word that is filled, with its share of spills. */
static const double fill_latency = 160;

static uint32_t warps_in(struct shape shape)
{
    return (uint32_t)divide_up(shape.threads, WARP_THREADS);
}

static uint64_t real_warps(struct shape shape, struct plan plan)
{
    return divide_up(shape.blocks * warps_in(shape), interpreters[plan.interpreter].lanes);
}

static struct geometry arrange(const struct gpu *gpu, struct shape shape, struct plan plan, uint32_t warps)
{
    const struct interpreter_info *interpreter = &interpreters[plan.interpreter];
    struct geometry geometry = {.blocks = divide_up(real_warps(shape, plan), warps), .warps = warps};
    if (plan.keeps_blocks && !plan.moves_shared)
        geometry.windows_offset = (uint32_t)align_up(shape.shared_bytes, SLOT_BYTES);
    geometry.shared_bytes =
        geometry.windows_offset + warps * (CODE_PAGE_BYTES + plan.slots * SLOT_BYTES * interpreter->lanes);
    if (geometry.shared_bytes > gpu->shared_per_block)
        return geometry;
    uint32_t by_shared =
        gpu->shared_per_multiprocessor /
        (uint32_t)align_up(geometry.shared_bytes + gpu->shared_reserved_per_block, SHARED_ALLOCATION_BYTES);
    uint32_t by_registers = SCHEDULERS * (REGISTERS_PER_SCHEDULER / (WARP_THREADS * interpreter->registers)) / warps;
    uint32_t by_count = interpreter->tier == TIER_COMPLETE ? MAX_BLOCKS_WITH_NAMED_BARRIERS : MAX_RESIDENT_BLOCKS;
    geometry.blocks_per_multiprocessor = MIN(MIN(by_shared, by_registers), by_count);
    return geometry;
}

/* The warps that share a multiprocessor, and how many times over the launch fills it. */
struct load {
    double warps;
    double waves;
};

static struct load measure_load(const struct gpu *gpu, struct geometry geometry)
{
    uint64_t blocks = divide_up(geometry.blocks, gpu->multiprocessors);
    uint64_t waves = divide_up(blocks, geometry.blocks_per_multiprocessor);
    return (struct load){(double)(blocks * geometry.warps) / (double)waves, (double)waves};
}

/* Latency and issue rate give way to each other smoothly, not at a corner. */
static double estimate_cycles(struct load load, uint32_t lanes, double operations, double fills)
{
    double alone = operations * operation_latency[lanes] + fills * fill_latency;
    double saturated = load.warps * (operations + 2 * fills) * operation_issue[lanes];
    return load.waves * (MAX(alone, saturated) + MIN(alone, saturated) / 4);
}

struct geometry plan_geometry(const struct gpu *gpu, struct shape shape, struct plan plan)
{
    if (plan.keeps_blocks)
        return arrange(gpu, shape, plan, warps_in(shape));
    struct geometry best = {0};
    double least = 0;
    for (uint32_t warps = 1; warps <= 16; warps++) {
        struct geometry geometry = arrange(gpu, shape, plan, warps);
        if (!geometry.blocks_per_multiprocessor)
            break;
        double cycles = estimate_cycles(measure_load(gpu, geometry), interpreters[plan.interpreter].lanes, 1, 0);
        if (!best.warps || cycles < least * 0.99) {
            best = geometry;
            least = cycles;
        }
    }
    return best;
}

/* As if distant reads fell evenly on the live words. */
static double estimate_fills(const struct profile *profile, uint32_t slots)
{
    double fills = 0;
    for (uint32_t pressure = slots + 1; pressure < PRESSURE_LEVELS; pressure++)
        if (profile->distant_reads[pressure] > 0)
            fills += profile->distant_reads[pressure] * (pressure - slots) / pressure;
    return fills;
}

struct search {
    const struct gpu *gpu;
    struct shape shape;
    const struct profile *profile;
    uint32_t pressure;
    struct plan best;
    double least_cycles;
};

static uint32_t fewest_slots(const struct profile *profile)
{
    return JUNK_SLOTS + profile->widest + SPARE_SLOTS;
}

/* Tries, for each number of resident warps, the most slots that still allow it. */
static void try_slots(struct search *search, struct plan plan)
{
    uint32_t fewest = fewest_slots(search->profile), resident = 0;
    uint32_t most = MAX(MIN(search->pressure, (uint32_t)MAX_SLOTS), fewest);
    for (plan.slots = most; plan.slots >= fewest; plan.slots -= 1 + plan.slots / 32) {
        struct geometry geometry = plan_geometry(search->gpu, search->shape, plan);
        if (geometry.blocks_per_multiprocessor * geometry.warps <= resident)
            continue;
        resident = geometry.blocks_per_multiprocessor * geometry.warps;
        double cycles = estimate_cycles(measure_load(search->gpu, geometry), interpreters[plan.interpreter].lanes,
                                        search->profile->operations, estimate_fills(search->profile, plan.slots));
        if (!search->best.slots || cycles < search->least_cycles) {
            search->best = plan;
            search->least_cycles = cycles;
        }
    }
}

struct plan choose_plan(const struct gpu *gpu, struct shape shape, const struct profile *profile, uint32_t pressure)
{
    struct search search = {.gpu = gpu, .shape = shape, .profile = profile, .pressure = pressure};
    struct plan plan = {.interpreter = profile->tier == TIER_COMPLETE ? INTERPRETER_complete : INTERPRETER_narrow,
                        .keeps_blocks = profile->flags & STEP_IS_BLOCK};
    if (shape.resident_slots) {
        plan.interpreter = INTERPRETER_resident;
        plan.slots = MAX(MIN(pressure, shape.resident_slots), fewest_slots(profile));
        return plan;
    }
    try_slots(&search, plan);
    if (profile->tier == TIER_INDEPENDENT)
        try_slots(&search, (struct plan){.interpreter = INTERPRETER_wide});
    if (!search.best.slots) {
        plan.moves_shared = true;
        try_slots(&search, plan);
    }
    return search.best;
}

uint32_t shape_class(const struct gpu *gpu, struct shape shape)
{
    uint64_t warps =
        MIN(divide_up(shape.blocks * warps_in(shape), gpu->multiprocessors), (uint64_t)LARGEST_CLASS_WARPS);
    return (uint32_t)(63 - __builtin_clzll(warps)) / 2;
}
