/* Why a launch stopped, with the instruction, block and thread. */
#include "emulator/state.h"
#include "sass/table.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Such as "LDG at saxpy+0x90". */
static struct place place_of(const struct emulator_module *module, const struct op *op)
{
    const struct cubin_function *function = module->functions[op->function].source;
    uint32_t offset = code_offset(module, op);
    struct sass_instruction instruction;
    struct sass_word word;
    bool known = offset < function->code.size;
    if (known) {
        memcpy(&word, function->code.bytes + offset, sizeof word);
        known = sass_decode(module->architecture, word, offset, &instruction);
    }
    struct place bare = emulator_place(module, function, offset), place = {.line = bare.line};
    snprintf(place.text, sizeof place.text, "%.16s at %.610s", known ? sass_mnemonic(&instruction) : "end", bare.text);
    return place;
}

static void report(struct warp *warp, ptxl_status status, const struct op *op, unsigned lane, const char *cause)
{
    char text[sizeof warp->worker->base.diagnostic.message];
    struct place place = place_of(warp->module, op);
    snprintf(text, sizeof text, "%.1250s, at the %s", cause, place.text);
    machine_worker_fail(&warp->worker->base, warp->block, warp->index * WARP_SIZE + lane, status, place.line, text);
}

const struct op *emulator_fault(struct warp *warp, const struct op *op, unsigned lane, const char *format, ...)
{
    char cause[sizeof warp->worker->base.diagnostic.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    report(warp, PTXL_ERROR_FAULT, op, lane, cause);
    return NULL;
}

const struct op *emulator_fault_memory(struct warp *warp)
{
    fail_memory(&warp->worker->base.diagnostic);
    return NULL;
}

void emulator_fault_chosen(struct machine_worker *worker, ptxl_status status, const char *cause)
{
    struct warp *warp = ((struct worker *)worker)->warp;
    report(warp, status, warp->next, first_lane(warp->active), cause);
}

void emulator_fault_starvation(struct warp *warp)
{
    const struct path *other = &warp->paths[0];
    emulator_fault(warp, warp->next, first_lane(warp->active),
                   "deadlock: lanes 0x%08x spin with no YIELD in their loop, so lanes 0x%08x cannot go on from the %s",
                   warp->active, other->lanes, place_of(warp->module, other->op).text);
}

static void report_warp(struct warp *warp)
{
    const struct path *path = &warp->paths[0], *other = &warp->paths[1];
    emulator_fault(warp, path->op, first_lane(path->lanes),
                   "deadlock: lanes 0x%08x wait for ever, because lanes 0x%08x wait at the %s%s", path->lanes,
                   other->lanes, place_of(warp->module, other->op).text,
                   other->op == path->op ? " with another mask" : "");
}

static void report_barrier(struct machine_block *block)
{
    const struct machine_barriers *barriers = &block->barriers;
    struct warp *warp = block->warps[first_lane(barriers->alive)];
    const struct machine_barrier *barrier = &barriers->barriers[warp->bar_number];
    uint32_t absent = barriers->alive & ~barrier->arrived, expected = barrier->expected_threads;
    char others[sizeof(struct place) + 64] = "the block has no more";
    if (absent) {
        const struct warp *other = block->warps[first_lane(absent)];
        snprintf(others, sizeof others, "warp %u waits for barrier %u at the %s", other->index, other->bar_number,
                 place_of(other->module, other->bar).text);
    }
    emulator_fault(warp, warp->bar, first_lane(warp->active),
                   "deadlock: barrier %u can never complete, because %u of its %u warps have arrived and %s",
                   warp->bar_number, barrier->arrivals,
                   expected ? expected / WARP_SIZE : (uint32_t)__builtin_popcount(barriers->alive), others);
}

/* A warp that is at odds with itself holds up any barrier too, so it is the better one to name. */
void emulator_fault_deadlock(struct machine_block *block)
{
    FOR_EACH_LANE (index, block->barriers.alive) {
        struct warp *warp = block->warps[index];
        if (!warp->held) {
            report_warp(warp);
            return;
        }
    }
    report_barrier(block);
}
