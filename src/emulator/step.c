#include "emulator/step.h"

#include "emulator/state.h"

#include <stdlib.h>

struct emulator_stepper {
    struct stepper base;
    struct launch launch;
    struct worker worker;
};

static struct worker *worker_of(struct stepper *stepper)
{
    return &((struct emulator_stepper *)stepper)->worker;
}

static struct warp *warp_of(struct stepper_warp warp)
{
    return ((struct machine_block *)warp.block)->warps[warp.index];
}

/* ---- Blocks ---- */

static void end_block(struct stepper *stepper, struct stepper_block *block)
{
    (void)stepper;
    for (unsigned index = 0; index < MACHINE_MAX_WARPS; index++)
        emulator_warp_free(warp_of((struct stepper_warp){block, index}));
    free(block);
}

static struct stepper_block *start_block(struct stepper *stepper, uint64_t index)
{
    struct worker *worker = worker_of(stepper);
    struct machine_block *block = machine_block_allocate(worker->base.launch);
    if (!block)
        return NULL;
    machine_block_start(block, worker->base.launch, index);
    for (unsigned warp = 0; warp < block->barriers.warp_count; warp++)
        emulator_warp_start(worker, block, warp);
    struct diagnostic ignored;
    if (!machine_worker_take_failure(&worker->base, &ignored))
        return (struct stepper_block *)block;
    end_block(stepper, (struct stepper_block *)block);
    return NULL;
}

static void close_stepper(struct stepper *stepper)
{
    emulator_launch_release(&((struct emulator_stepper *)stepper)->launch);
    free(stepper);
}

/* ---- Running ---- */

static struct stepper_site site_of(const struct warp *warp, const struct op *op)
{
    return (struct stepper_site){op->function, code_offset(warp->module, op) / SASS_WORD_SIZE};
}

static struct stepper_position locate(struct stepper *stepper, struct stepper_warp located)
{
    (void)stepper;
    const struct warp *warp = warp_of(located);
    if (!warp->active || warp->held)
        return (struct stepper_position){.alive = warp->alive};
    return (struct stepper_position){warp->alive, warp->active, site_of(warp, warp->next),
                                     warp->calls[first_lane(warp->active)].count};
}

static bool find_frame(struct stepper *stepper, struct stepper_warp located, unsigned lane, uint32_t frame,
                       struct stepper_site *site)
{
    (void)stepper;
    const struct warp *warp = warp_of(located);
    uint32_t depth = warp->calls[lane].count;
    if (frame > depth)
        return false;
    const struct op *op = warp->held ? warp->bar : warp->next;
    for (unsigned i = 0; i < warp->path_count; i++)
        op = warp->paths[i].lanes >> lane & 1 ? warp->paths[i].op : op;
    *site = site_of(warp, frame ? warp->calls[lane].items[depth - frame] : op);
    return true;
}

/* The next path is taken at once, so that finding the position changes nothing. */
static ptxl_status step(struct stepper *stepper, struct stepper_warp stepped, struct diagnostic *diagnostic)
{
    struct worker *worker = worker_of(stepper);
    struct warp *warp = worker->warp = warp_of(stepped);
    warp->budget = 0;
    machine_worker_step(&worker->base);
    if (!warp->active)
        emulator_take_path(warp);
    return machine_worker_take_failure(&worker->base, diagnostic);
}

static void explain_deadlock(struct stepper *stepper, struct stepper_block *block, struct diagnostic *diagnostic)
{
    emulator_fault_deadlock((struct machine_block *)block);
    machine_worker_take_failure(&worker_of(stepper)->base, diagnostic);
}

/* ---- State ---- */

/* One lane's share of a register: some bits of a word, or with `copies` of that many words. No word if there is none.
 */
struct cell {
    uint32_t *word;
    unsigned copies;
    uint32_t mask;
    bool is_truth;
};

static struct cell find_cell(struct warp *warp, unsigned lane, uint32_t number, enum sass_operand_kind kind)
{
    if (kind == SASS_REGISTER && number < warp->launch->kernel->rows - ROW_GENERAL)
        return (struct cell){&warp->rows[ROW_GENERAL + number][lane], 1, UINT32_MAX, false};
    if (kind == SASS_UNIFORM && number < SASS_URZ)
        return (struct cell){warp->rows[ROW_UNIFORM + number], WARP_SIZE, UINT32_MAX, false};
    if (kind == SASS_PREDICATE && number < SASS_PT)
        return (struct cell){&warp->predicates[number], 1, 1U << lane, true};
    if (kind == SASS_UNIFORM_PREDICATE && number < SASS_PT)
        return (struct cell){&warp->predicates[PREDICATE_UNIFORM + number], 1, ALL_LANES, true};
    if (kind == SASS_BARRIER && number < CONVERGENCE_BARRIERS)
        return (struct cell){&warp->barriers[number], 1, UINT32_MAX, false};
    return (struct cell){0};
}

static bool read_register(struct stepper *stepper, struct stepper_warp warp, unsigned lane, uint32_t function,
                          uint32_t index, unsigned part, uint64_t *value)
{
    (void)stepper, (void)function;
    struct cell cell = find_cell(warp_of(warp), lane, index, part);
    if (cell.word)
        *value = cell.is_truth ? (*cell.word & cell.mask) != 0 : *cell.word;
    return cell.word;
}

static bool write_register(struct stepper *stepper, struct stepper_warp warp, unsigned lane, uint32_t function,
                           uint32_t index, unsigned part, uint64_t value)
{
    (void)stepper, (void)function;
    struct cell cell = find_cell(warp_of(warp), lane, index, part);
    uint32_t bits = cell.is_truth ? -(uint32_t)(value != 0) : (uint32_t)value;
    for (unsigned i = 0; i < cell.copies; i++)
        cell.word[i] ^= (cell.word[i] ^ bits) & cell.mask;
    return cell.word;
}

static uint8_t *find_memory(struct stepper *stepper, struct stepper_warp located, unsigned lane, enum ir_space space,
                            uint64_t address, uint32_t size)
{
    struct warp *warp = warp_of(located);
    struct machine_access access = {space == IR_SPACE_PARAM ? IR_SPACE_CONST : space, MACHINE_READ, size, 1};
    struct stepper_observer observer = stepper->observer;
    struct diagnostic ignored;
    stepper->observer.access = NULL;
    machine_forget_freed_buffers(&warp->worker->base);
    uint8_t *pointer = emulator_locate_one(warp, warp->next, access, lane, address);
    machine_worker_take_failure(&warp->worker->base, &ignored);
    stepper->observer = observer;
    return pointer;
}

void emulator_observe_access(const struct warp *warp, struct machine_access access, uint32_t lanes,
                             const uint64_t addresses[WARP_SIZE])
{
    const struct stepper_observer *observer = &warp->worker->stepper->observer;
    while (lanes && observer->access) {
        enum ir_space space = access.space ? access.space : emulator_space_of(addresses[first_lane(lanes)]);
        uint64_t within[WARP_SIZE];
        uint32_t alike = 0;
        FOR_EACH_LANE (lane, lanes) {
            within[lane] = addresses[lane] - (access.space ? 0 : emulator_window(space));
            alike |= lane_bit_if(access.space || emulator_space_of(addresses[lane]) == space, lane);
        }
        observer->access(observer->user, space, access.purpose != MACHINE_READ, alike, within, access.size);
        lanes &= ~alike;
    }
}

ptxl_status emulator_stepper_open(const struct emulator_kernel *kernel, const struct engine_launch *launch,
                                  struct stepper **stepper, struct diagnostic *diagnostic)
{
    static const struct stepper_methods methods = {
        start_block, end_block,        close_stepper, locate,         find_frame,
        step,        explain_deadlock, read_register, write_register, find_memory,
    };
    struct emulator_stepper *opened = malloc(sizeof *opened);
    if (!opened)
        return fail_memory(diagnostic);
    opened->base = (struct stepper){.methods = &methods};
    opened->worker = (struct worker){.base.launch = &opened->launch.base, .stepper = &opened->base};
    ptxl_status status = emulator_launch_start(&opened->launch, kernel, launch, diagnostic);
    if (status)
        close_stepper(&opened->base);
    else
        *stepper = &opened->base;
    return status;
}
