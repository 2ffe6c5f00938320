/* Races in shared memory, by vector clocks. Each byte remembers its last writer and two of its readers, and each thread
 * knows up to what time every other's accesses are ordered before its own. The order in which the debugger happens to
 * run warps therefore hides no race between them. */
#include "debug/checks.h"
#include "machine/barrier.h"

#include <stdlib.h>

struct touch {
    uint32_t time; /* 0 for none. */
    uint32_t line;
    uint16_t thread;
    bool strong;
};

struct shadow {
    struct touch write, reads[2];
};

/* For each warp of the block, a time: its accesses up to then are known to have happened. */
struct clocks {
    uint32_t of[MACHINE_MAX_WARPS];
};

struct races {
    uint32_t time;
    struct clocks known[MACHINE_MAX_WARPS];
    struct clocks barriers[MACHINE_BARRIER_COUNT];
    struct clocks released; /* Which flag a fence goes with is not followed: any acquires what all have released. */
    struct shadow *bytes;
    uint32_t lanes_known[][WARP_SIZE]; /* By thread, then by lane of its own warp. */
};

/* Of the block in hand, made at first use. NULL if there is no shared memory. */
static struct races *races_of(ptxl_debugger *debugger)
{
    size_t bytes = debugger->kernel->layout.shared_bytes + debugger->launch.shared_bytes;
    size_t head = sizeof(struct races) + debugger->block_threads * sizeof(uint32_t[WARP_SIZE]);
    struct races **races = &debugger->block->races;
    if (*races || !bytes)
        return *races;
    if ((*races = calloc(1, head + bytes * sizeof(struct shadow))))
        (*races)->bytes = (struct shadow *)((char *)*races + head);
    debugger->out_of_memory |= !*races;
    return *races;
}

static void merge(struct clocks *into, const struct clocks *from)
{
    for (unsigned warp = 0; warp < MACHINE_MAX_WARPS; warp++)
        into->of[warp] = MAX(into->of[warp], from->of[warp]);
}

static void publish(struct races *races, unsigned warp, struct clocks *into)
{
    merge(into, &races->known[warp]);
    into->of[warp] = races->time;
}

void races_order(ptxl_debugger *debugger)
{
    struct races *races = races_of(debugger);
    if (!races)
        return;
    publish(races, debugger->warp, &races->released);
    merge(&races->known[debugger->warp], &races->released);
}

void races_warp_barrier(void *debugger, unsigned warp, uint32_t lanes)
{
    struct races *races = races_of(debugger);
    uint32_t joint[WARP_SIZE] = {0};
    FOR_EACH_LANE (lane, races ? lanes : 0)
        for (unsigned other = 0; other < WARP_SIZE; other++)
            joint[other] = lanes >> other & 1 ? races->time
                                              : MAX(joint[other], races->lanes_known[warp * WARP_SIZE + lane][other]);
    FOR_EACH_LANE (lane, races ? lanes : 0)
        memcpy(races->lanes_known[warp * WARP_SIZE + lane], joint, sizeof joint);
}

void races_arrive(void *debugger, unsigned warp, unsigned barrier)
{
    struct races *races = races_of(debugger);
    if (races)
        publish(races, warp, &races->barriers[barrier]);
}

void races_release(void *user, uint32_t warps, unsigned barrier)
{
    ptxl_debugger *debugger = user;
    struct races *races = races_of(debugger);
    if (!races)
        return;
    /* A warp that exits counts as arriving. */
    for (unsigned warp = 0; warp < debugger->warp_count; warp++)
        if (!debug_locate(debugger, debugger->block, warp).alive)
            publish(races, warp, &races->barriers[barrier]);
    FOR_EACH_LANE (warp, warps)
        merge(&races->known[warp], &races->barriers[barrier]);
    races->barriers[barrier] = (struct clocks){0};
}

static bool precedes(const struct races *races, struct touch earlier, uint16_t thread)
{
    unsigned warp = thread / WARP_SIZE, other = earlier.thread / WARP_SIZE;
    return earlier.thread == thread || earlier.time <= races->known[warp].of[other] ||
           (warp == other && earlier.time <= races->lanes_known[thread][earlier.thread % WARP_SIZE]);
}

static void check_pair(ptxl_debugger *debugger, struct touch earlier, bool wrote, struct touch now, bool writes,
                       uint64_t address)
{
    if ((earlier.strong && now.strong) || precedes(debugger->block->races, earlier, now.thread) ||
        !checks_is_new(debugger, PTXL_FINDING_RACE, earlier.line))
        return;
    uint32_t other[3];
    machine_split_index(earlier.thread, debugger->launch.block, other);
    checks_report(
        debugger, PTXL_FINDING_RACE, earlier.line, now.thread % WARP_SIZE,
        "race on shared address 0x%x: no barrier separates the %s by thread (%u,%u,%u) on line %u from this %s",
        (uint32_t)address, wrote ? "write" : "read", other[0], other[1], other[2], earlier.line,
        writes ? "write" : "read");
}

static void touch_byte(ptxl_debugger *debugger, uint64_t address, struct touch now, bool writes)
{
    struct races *races = debugger->block->races;
    struct shadow *byte = &races->bytes[address - IR_SHARED_START];
    if (!byte->write.time && (!writes || debugger->instruction->traits & DEBUG_UPDATES) &&
        checks_is_new(debugger, PTXL_FINDING_UNSET_SHARED, 0))
        checks_report(debugger, PTXL_FINDING_UNSET_SHARED, 0, now.thread % WARP_SIZE,
                      "read of uninitialised shared memory at 0x%x", (uint32_t)address);
    check_pair(debugger, byte->write, true, now, writes, address);
    if (writes) {
        check_pair(debugger, byte->reads[0], false, now, true, address);
        check_pair(debugger, byte->reads[1], false, now, true, address);
        byte->write = now;
        return;
    }
    /* Of the readers that may still race, one from another warp is the better to keep. */
    if (!precedes(races, byte->reads[0], now.thread) &&
        (byte->reads[0].thread / WARP_SIZE != debugger->warp || precedes(races, byte->reads[1], now.thread)))
        byte->reads[1] = byte->reads[0];
    byte->reads[0] = now;
}

void races_access(ptxl_debugger *debugger, bool writes, uint32_t lanes, const uint64_t *addresses, uint32_t size)
{
    struct races *races = races_of(debugger);
    if (!races)
        return;
    uint32_t traits = debugger->instruction->traits;
    struct touch now = {++races->time, debugger->instruction->line, 0, traits & DEBUG_STRONG};
    FOR_EACH_LANE (lane, lanes) {
        now.thread = (uint16_t)(debugger->warp * WARP_SIZE + lane);
        for (uint32_t i = 0; i < size; i++)
            touch_byte(debugger, addresses[lane] + i, now, writes);
    }
}
