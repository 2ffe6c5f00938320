/* What one warp's access costs beyond the least, by the rules in CUDA's programming guide. */
#include "debug/checks.h"

enum { BANKS = 32, BANK_BYTES = 4, SECTOR_BYTES = 32 };

/* Leaves each distinct value of address / unit in `units` once, and gives how many there are. */
static unsigned distinct_units(uint32_t lanes, const uint64_t *addresses, uint64_t unit, uint64_t units[WARP_SIZE])
{
    unsigned count = 0;
    uint64_t highest = 0;
    FOR_EACH_LANE (lane, lanes) {
        uint64_t value = addresses[lane] / unit;
        unsigned same = value > highest ? 0 : count;
        while (same && units[same - 1] != value)
            same--;
        if (!same)
            units[count++] = value;
        highest = MAX(highest, value);
    }
    return count;
}

/* A pass serves one word from each bank, to any number of lanes. Wider accesses go half or a quarter of a warp at a
 * time. */
uint32_t count_bank_conflicts(uint32_t lanes, const uint64_t *addresses, uint32_t size)
{
    unsigned words = MAX(size / BANK_BYTES, 1), together = WARP_SIZE / words, conflicts = 0;
    for (unsigned first = 0; first < WARP_SIZE; first += together) {
        uint64_t units[WARP_SIZE];
        unsigned count =
            distinct_units(lanes & UINT32_MAX >> (WARP_SIZE - together) << first, addresses, words * BANK_BYTES, units);
        unsigned demands[BANKS] = {0}, passes = 1;
        for (unsigned i = 0; i < count; i++) {
            unsigned demand = ++demands[units[i] * words % BANKS];
            passes = MAX(passes, demand);
        }
        conflicts += passes - 1;
    }
    return conflicts;
}

uint32_t count_excess_sectors(uint32_t lanes, const uint64_t *addresses, uint32_t size)
{
    uint64_t units[WARP_SIZE];
    uint32_t least = (uint32_t)divide_up((uint64_t)distinct_units(lanes, addresses, size, units) * size, SECTOR_BYTES);
    return MAX(distinct_units(lanes, addresses, SECTOR_BYTES, units), least) - least;
}
