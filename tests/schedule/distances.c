/* Prints the least distance that ptxas leaves between dependent instructions in the cubins named, by the units of the
 * latency table and beside the table's own figures. Only straight-line code counts. */
#include "base/file.h"
#include "sass/flow.h"
#include "schedule/listing.h"

#include <stdio.h>

enum { WINDOW = 40 };

static struct observation {
    unsigned cycles;
    unsigned long times;
    const char *earlier, *later;
} observations[DEPENDENCE_COUNT][UNIT_FIRST_VARIABLE][FILE_COUNT][UNIT_GUARD + 1];

static void observe(const struct flow *flow, uint32_t earlier, uint32_t later, enum sass_dependence dependence,
                    struct register_set registers, unsigned cycles)
{
    const struct step *step = &flow->steps[later];
    for (int slot; (slot = set_take(&registers)) != NO_REGISTER;) {
        struct observation *seen =
            &observations[dependence][flow->steps[earlier].unit][file_of(slot)][step_unit_for(step, dependence, slot)];
        if (!seen->times || cycles < seen->cycles)
            *seen = (struct observation){cycles, 0, flow_mnemonic(flow, earlier), flow_mnemonic(flow, later)};
        seen->times += cycles == seen->cycles;
    }
}

static void look_back(const struct flow *flow, uint32_t later)
{
    struct accesses live = flow->accesses[later];
    unsigned cycles = 0;
    for (uint32_t i = later; i-- > 0 && !(flow->steps[i].traits & (TRAIT_ENDS | TRAIT_DRAINS | TRAIT_FLUSHES));) {
        const struct step *step = &flow->steps[i];
        const struct accesses *accesses = &flow->accesses[i];
        if ((cycles += step->control.stall) > WINDOW)
            return;
        if (!step_is_variable(step) && !(step->guard && step->guard == -flow->steps[later].guard)) {
            observe(flow, i, later, READ_AFTER_WRITE, set_common(&accesses->written, &live.read), cycles);
            observe(flow, i, later, WRITE_AFTER_WRITE, set_common(&accesses->written, &live.written), cycles);
            observe(flow, i, later, WRITE_AFTER_READ, set_common(&accesses->read, &live.written), cycles);
        }
        set_remove(&live.read, &accesses->written);
        set_remove(&live.written, &accesses->written);
    }
}

static void observe_function(void *user, const char *name, struct listing *listing)
{
    (void)user, (void)name;
    struct sass_code code = listing_code(listing);
    struct sass_hazards hazards;
    struct diagnostic diagnostic;
    struct flow flow;
    assert_int_equal(flow_open(&flow, &code, false, &hazards, &diagnostic), PTXL_OK);
    for (uint32_t i = 0; i < flow.count; i++)
        look_back(&flow, i);
    flow_close(&flow);
}

static void print_row(enum sass_dependence dependence, unsigned earlier, enum sass_file file)
{
#define AS_NAME(unit) #unit,
    static const char *const units[] = {SASS_UNITS(AS_NAME) "GUARD"};
    static const char *const dependences[] = {"RAW", "WAW", "WAR"}, *const files[] = {"R", "UR", "P", "UP"};
    for (unsigned later = 0; later <= UNIT_GUARD; later++) {
        const struct observation *seen = &observations[dependence][earlier][file][later];
        struct sass_latency latency = sass_latency_of(&sass_latencies_sm90, dependence, earlier, file, later);
        if (seen->times)
            printf("%s %-2s %-12s %-12s ptxas %2u checked %2u scheduled %2u  %lu times, such as %s then %s\n",
                   dependences[dependence], files[file], units[earlier], units[later], seen->cycles, latency.least,
                   latency.safe, seen->times, seen->earlier, seen->later);
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct text file = {0};
        if (file_read(argv[i], SIZE_MAX, &file) != 0) {
            fprintf(stderr, "cannot read %s\n", argv[i]);
            return 1;
        }
        listing_visit_cubin(file.bytes, file.size, observe_function, NULL);
        text_release(&file);
    }
    for (unsigned dependence = 0; dependence < DEPENDENCE_COUNT; dependence++)
        for (unsigned row = 0; row < UNIT_FIRST_VARIABLE * FILE_COUNT; row++)
            print_row(dependence, row / FILE_COUNT, row % FILE_COUNT);
    return 0;
}
