/* On a GPU: the microbenchmarks behind the latency table. One warp runs each pair of instructions at every distance,
 * and the least from which the result stays right must be within what the scheduler leaves. An argument picks tests by
 * name, such as "*", and prints every distance. */
#include "base/numbers.h"
#include "base/random.h"
#include "sass/latency.h"
#include "schedule/device.h"

#include <stdio.h>
#include <string.h>

enum { LANES = 32, DISTANCES = 40, MAX_STALL = 15, REGISTERS = 48 };

/* The registers under test are R12 to R15, UR8 and UR9, P1 and UP1; results go to R16 to R19. Every value is a small
 * multiple of 4. So it is a valid index into shared and constant memory, and as a subnormal it adds like an integer.
 */
static const char prologue[] =
    "S2R R0, SR_TID.X; LDC.64 R2, c[0x0][0x218]; ULDC.64 UR4, c[0x0][0x208]; S2UR UR6, SR_CgaCtaId; UMOV UR7, 0x400;"
    "ULEA UR6, UR6, UR7, 0x18; IMAD.WIDE.U32 R2, R0, 0x10, R2; SHF.L.U32 R1, R0, 0x4, RZ; STS [R1+UR6], R1;"
    "IADD3 R1, R1, UR6, RZ; MOV R4, 0x40; MOV R5, 0x10; MOV R6, 0x20; MOV R7, 0x80; MOV R8, 0x1; MOV R9, 0x3c003c00;"
    "MOV R10, 0x3c003c00; MOV R11, 0x3c003c00; CS2R R20, SRZ; CS2R R22, SRZ; MOV R24, 0xa0; MOV R25, 0xb0; MOV R26, "
    "0xc0;"
    "MOV R27, 0xd0; MOV R28, 0x3c003c00; MOV R29, 0x3c003c00; UMOV UR10, 0x60; UMOV UR11, 0x80; ISETP.EQ.AND P2, PT, "
    "R0, 0x4, PT;"
    "ISETP.EQ.AND P3, PT, RZ, RZ, PT; UMOV UR13, 0x10; UISETP.NE.AND UP0, UPT, URZ, URZ, UPT;";
static const char stale_values[] =
    "MOV R12, 0x130; MOV R13, 0x150; MOV R14, 0x170; MOV R15, 0x190; UMOV UR8, 0x130; UMOV UR9, 0x150; CS2R R16, SRZ;"
    "CS2R R18, SRZ; ISETP.NE.AND P1, PT, RZ, RZ, PT; UISETP.NE.AND UP1, UPT, URZ, URZ, UPT;";

/* In a reader, `$` is the last register that the writer writes. What follows a `;` only fetches the result. */
struct probe {
    enum sass_file file;
    const char *text;
    const char *last;
};

static const struct probe writers[] = {
    {FILE_GENERAL, "IADD3 R12, R4, R5, RZ", "R12"},
    {FILE_GENERAL, "@P3 MOV R12, R7", "R12"},
    {FILE_GENERAL, "VIMNMX R12, R4, R5, PT", "R12"},
    {FILE_GENERAL, "P2R R12, PR, RZ, 0x8", "R12"},
    {FILE_GENERAL, "I2FP.F32.U32 R12, RZ", "R12"},
    {FILE_GENERAL, "F2FP.F16.F32.PACK_AB R12, RZ, RZ", "R12"},
    {FILE_GENERAL, "IABS R12, R6", "R12"},
    {FILE_GENERAL, "SGXT.U32 R12, R26, 0x7", "R12"},
    {FILE_GENERAL, "BMSK R12, R5, RZ", "R12"},
    {FILE_GENERAL, "FSET.BF.NE.AND R12, R4, R4, PT", "R12"},
    {FILE_GENERAL, "VIADDMNMX R12, R4, R6, R7, PT", "R12"},
    {FILE_GENERAL, "VIMNMX3 R12, R24, R25, R26, PT", "R12"},
    {FILE_GENERAL, "VABSDIFF.U32 R12, R7, R5, RZ", "R12"},
    {FILE_GENERAL, "I2I.U16.S32.SAT R12, R25", "R12"},
    {FILE_GENERAL, "HMNMX2 R12, R26, R27, PT", "R12"},
    {FILE_GENERAL, "FADD R12, R4, R6", "R12"},
    {FILE_GENERAL, "IMAD R12, R7, R8, R5", "R12"},
    {FILE_GENERAL, "VIADD R12, R7, 0x60", "R12"},
    {FILE_GENERAL, "VABSDIFF4.U8 R12, R24, RZ, RZ", "R12"},
    {FILE_GENERAL, "IDP.4A.U8.U8 R12, R6, R8, R27", "R12"},
    {FILE_GENERAL, "IMAD.WIDE.U32 R12, R7, R8, R24", "R12"},
    {FILE_GENERAL, "IMAD.WIDE.U32 R12, R4, R8, R26", "R13"},
    {FILE_GENERAL, "IMAD.HI.U32 R12, R4, R8, R24", "R12"},
    {FILE_GENERAL, "DADD R12, R4, R24", "R12"},
    {FILE_GENERAL, "DADD R12, R4, R26", "R13"},
    {FILE_GENERAL, "HADD2 R12, R7, R26", "R12"},
    {FILE_GENERAL, "HFMA2.MMA R12, R26, R9, R24", "R12"},
    {FILE_GENERAL, "HMMA.1688.F16 R12, R20, R22, R24", "R13"},
    {FILE_GENERAL, "HMMA.1688.F32 R12, R20, R22, R24", "R15"},
    {FILE_GENERAL, "HMMA.1688.F32.TF32 R12, R20, R22, R24", "R15"},
    {FILE_GENERAL, "HMMA.16816.F16 R12, R20, R22, R24", "R13"},
    {FILE_GENERAL, "HMMA.16816.F32 R12, R20, R22, R24", "R15"},
    {FILE_GENERAL, "IMMA.16832.S8.S8 R12, R20.ROW, R22.COL, R24", "R15"},
    {FILE_GENERAL, "IMMA.8816.S8.S8 R12, R20.ROW, R22.COL, R24", "R13"},
    {FILE_GENERAL, "VOTE.ANY R12, PT, P2", "R12"},
    {FILE_GENERAL, "CS2R R12, SRZ", "R13"},
    {FILE_GENERAL, "CS2R.32 R12, SRZ", "R12"},
    {FILE_GENERAL, "LDC R12, c[0x0][0x22c]", "R12"},
    {FILE_GENERAL, "POPC R12, RZ", "R12"},
    {FILE_GENERAL, "LDS R12, [R1]", "R12"},
    {FILE_UNIFORM, "UIADD3 UR8, UR10, 0x10, URZ", "UR8"},
    {FILE_UNIFORM, "UIMAD.WIDE.U32 UR8, UR10, 0x1, UR10", "UR9"},
    {FILE_UNIFORM, "UPOPC UR8, URZ", "UR8"},
    {FILE_UNIFORM, "UFLO.U32 UR8, UR13", "UR8"},
    {FILE_UNIFORM, "UBREV UR8, URZ", "UR8"},
    {FILE_UNIFORM, "UP2UR UR8, UPR, UR11, 0x1", "UR8"},
    {FILE_UNIFORM, "USGXT.U32 UR8, UR10, 0x6", "UR8"},
    {FILE_UNIFORM, "UMOV UR8, 0x20", "UR8"},
    {FILE_UNIFORM, "UMOV UR8, UR11", "UR8"},
    {FILE_UNIFORM, "VOTEU.ANY UR8, UPT, P2", "UR8"},
    {FILE_UNIFORM, "ULDC.64 UR8, c[0x0][0x248]", "UR9"},
    {FILE_UNIFORM, "R2UR UR8, R4", "UR8"},
    {FILE_UNIFORM, "REDUX.OR UR8, R26", "UR8"},
    {FILE_PREDICATE, "ISETP.NE.AND P1, PT, R4, RZ, PT", "P1"},
    {FILE_PREDICATE, "ISETP.EQ.AND P1, PT, R4, RZ, PT", "P1"},
    {FILE_PREDICATE, "FSETP.NEU.AND P1, PT, R9, RZ, PT", "P1"},
    {FILE_PREDICATE, "IADD3 R30, P1, R32, R4, RZ", "P1"},
    {FILE_PREDICATE, "LOP3.LUT P1, RZ, R4, R4, RZ, 0xc0, !PT", "P1"},
    {FILE_PREDICATE, "PLOP3.LUT P1, PT, PT, PT, PT, 0x80, 0x0", "P1"},
    {FILE_PREDICATE, "R2P PR, R32, 0x2", "P1"},
    {FILE_PREDICATE, "IMAD.WIDE.U32 R30, P1, R9, -0x1, R32", "P1"},
    {FILE_PREDICATE, "DSETP.NE.AND P1, PT, R4, RZ, PT", "P1"},
    {FILE_PREDICATE, "HSETP2.NE.AND P1, PT, R9, RZ, PT", "P1"},
    {FILE_PREDICATE, "VOTE.ANY P1, P2", "P1"},
    {FILE_PREDICATE, "SHFL.BFLY P1, R30, R4, 0x1, 0x1f", "P1"},
    {FILE_UNIFORM_PREDICATE, "UISETP.NE.AND UP1, UPT, UR10, URZ, UPT", "UP1"},
    {FILE_UNIFORM_PREDICATE, "UPLOP3.LUT UP1, UPT, UPT, UPT, UPT, 0x80, 0x0", "UP1"},
    {FILE_UNIFORM_PREDICATE, "VOTEU.ANY UP1, P2", "UP1"},
    {FILE_UNIFORM_PREDICATE, "VOTEU.ALL UP1, P2", "UP1"},
};

/* The first of each file also fetches what two writers leave. */
static const struct probe readers[] = {
    {FILE_GENERAL, "IADD3 R16, $, R5, RZ", NULL},
    {FILE_GENERAL, "LOP3.LUT R16, R4, R5, $, 0x96, !PT", NULL},
    {FILE_GENERAL, "FADD R16, $, R5", NULL},
    {FILE_GENERAL, "IMAD R16, R8, R8, $", NULL},
    {FILE_GENERAL, "VIADD R16, $, 0x1", NULL},
    {FILE_GENERAL, "IDP.4A.U8.U8 R16, $, R8, RZ", NULL},
    {FILE_GENERAL, "IMAD.WIDE.U32 R16, $, R8, R4", NULL},
    {FILE_GENERAL, "IMAD.WIDE.U32 R16, R8, R8, R12", NULL},
    {FILE_GENERAL, "DADD R16, R12, R4", NULL},
    {FILE_GENERAL, "HADD2 R16, $, R5", NULL},
    {FILE_GENERAL, "HADD2.F32 R16, -RZ, $.H0_H0", NULL},
    {FILE_GENERAL, "HFMA2.MMA R16, $, R9, R5", NULL},
    {FILE_GENERAL, "HMMA.1688.F32 R16, R12, R9, RZ", NULL},
    {FILE_GENERAL, "HMMA.16816.F32 R16, R12, R10, RZ", NULL},
    {FILE_GENERAL, "HMMA.16816.F32 R16, R8, R12, RZ", NULL},
    {FILE_GENERAL, "IMMA.16832.S8.S8 R16, R20.ROW, R22.COL, R12", NULL},
    {FILE_GENERAL, "R2UR UR12, $; MOV R16, UR12", NULL},
    {FILE_GENERAL, "BREV R16, $", NULL},
    {FILE_GENERAL, "SHFL.BFLY PT, R16, $, 0x1, 0x1f", NULL},
    {FILE_GENERAL, "LDS R16, [$+UR6]", NULL},
    {FILE_GENERAL, "STS [R1+0x400], $; LDS R16, [R1+0x400]", NULL},
    {FILE_GENERAL, "STG.E desc[UR4][R2.64], $; LDG.E.STRONG.GPU R16, desc[UR4][R2.64]", NULL},
    {FILE_GENERAL, "LDC R16, c[0x0][$+0x220]", NULL},
    {FILE_GENERAL, "REDUX.OR UR12, $; MOV R16, UR12", NULL},
    {FILE_GENERAL, "DMMA.8x8x4 R16, R20, R22, R12", NULL},
    {FILE_UNIFORM, "IADD3 R16, R4, $, RZ", NULL},
    {FILE_UNIFORM, "FADD R16, R4, $", NULL},
    {FILE_UNIFORM, "IMAD.WIDE.U32 R16, R8, $, R4", NULL},
    {FILE_UNIFORM, "DADD R16, R4, UR8", NULL},
    {FILE_UNIFORM, "UIADD3 UR12, $, 0x1, URZ; MOV R16, UR12", NULL},
    {FILE_UNIFORM, "UMOV UR12, $; MOV R16, UR12", NULL},
    {FILE_UNIFORM, "ULDC UR12, c[0x0][$+0x220]; MOV R16, UR12", NULL},
    {FILE_UNIFORM, "BREV R16, $", NULL},
    {FILE_UNIFORM, "LDS R16, [R34+$]", NULL},
    {FILE_PREDICATE, "SEL R16, R4, R5, P1", NULL},
    {FILE_PREDICATE, "P2R R16, PR, RZ, 0x2", NULL},
    {FILE_PREDICATE, "IMAD.X R16, R4, R8, R5, P1", NULL},
    {FILE_PREDICATE, "IMAD.WIDE.U32.X R16, R4, R8, R6, P1", NULL},
    {FILE_PREDICATE, "DSETP.NE.AND P4, PT, R4, RZ, P1; SEL R16, R4, R5, P4", NULL},
    {FILE_PREDICATE, "HSETP2.NE.AND P4, PT, R9, RZ, P1; SEL R16, R4, R5, P4", NULL},
    {FILE_PREDICATE, "VOTE.ANY R16, PT, P1", NULL},
    {FILE_PREDICATE, "VOTEU.ANY UR12, UPT, P1; MOV R16, UR12", NULL},
    {FILE_PREDICATE, "BRA P1, #+2; MOV R16, R4", NULL},
    {FILE_PREDICATE, "@P1 MOV R16, R4", NULL},
    {FILE_PREDICATE, "@P1 DADD R16, R4, R4", NULL},
    {FILE_PREDICATE, "@P1 LDS R16, [R1]", NULL},
    {FILE_PREDICATE, "@P1 BREV R16, R4", NULL},
    {FILE_PREDICATE, "@P1 BRA #+2; MOV R16, R4", NULL},
    {FILE_UNIFORM_PREDICATE, "USEL UR12, UR10, 0x1, UP1; MOV R16, UR12", NULL},
    {FILE_UNIFORM_PREDICATE, "PLOP3.LUT P4, PT, PT, PT, UP1, 0x80, 0x0; SEL R16, R4, R5, P4", NULL},
    {FILE_UNIFORM_PREDICATE, "@UP1 UIADD3 UR9, UR10, 0x10, URZ; MOV R16, UR9", NULL},
    {FILE_UNIFORM_PREDICATE, "@UP1 UMOV UR9, 0x10; MOV R16, UR9", NULL},
    {FILE_UNIFORM_PREDICATE, "@UP1 ULDC UR9, c[0x0][0x224]; MOV R16, UR9", NULL},
};

static bool verbose;

static const struct sass_timing *timing_at(const struct listing *listing, uint32_t index)
{
    return sass_timing_of(&sass_latencies_sm90, &listing->instructions.items[index]);
}

static struct sass_control stalled(unsigned stall)
{
    return (struct sass_control){(uint8_t)stall, stall < 12, SASS_NO_SCOREBOARD, SASS_NO_SCOREBOARD, 0, 0};
}

/* Adds statements with codes that are safe whatever the latencies, as ptxas's are under -G. */
static void add_slowly(struct listing *listing, const char *text, const char *last)
{
    uint32_t first = listing->instructions.count;
    const char *mark = strchr(text, '$');
    listing_add(listing, "%.*s%s%s", (int)strcspn(text, "$"), text, mark ? last : "", mark ? mark + 1 : "");
    for (uint32_t i = first; i < listing->instructions.count; i++) {
        struct sass_instruction *instruction = &listing->instructions.items[i];
        instruction->control = stalled(MAX_STALL);
        instruction->control.wait = 3;
        if (timing_at(listing, i)->unit < UNIT_FIRST_VARIABLE)
            continue;
        instruction->control.read_scoreboard = 1;
        if (instruction->operands[0].kind != SASS_MEMORY)
            instruction->control.write_scoreboard = 0;
    }
}

static void add_prologue(struct listing *listing)
{
    listing->register_count = REGISTERS;
    listing->is_kernel = true;
    add_slowly(listing, prologue, NULL);
    add_slowly(listing, "MOV R32, -0x1; MOV R33, -0x1; MOV R34, UR6", NULL);
}

/* R35 counts the turns. */
static void add_loop_end(struct listing *listing, uint32_t top)
{
    char text[96];
    snprintf(text, sizeof text, "VIADD R35, R35, -0x1; ISETP.NE.AND P0, PT, R35, RZ, PT; @P0 BRA #%u", top);
    add_slowly(listing, text, NULL);
}

static void add_epilogue(struct listing *listing)
{
    add_slowly(listing, "EXIT; BRA #+0", NULL);
    while (listing->instructions.count % 8)
        add_slowly(listing, "NOP", NULL);
}

/* ---- Pairs ---- */

struct pair {
    enum sass_dependence dependence;
    const struct probe *first, *second;
    const char *last;
    const char *fetch; /* What comes after both, or "". */
    struct sass_latency latency;
    uint32_t position; /* Of the first, in the latest trial. */
};

static void add_head(struct listing *listing, const struct probe *probe, const char *last)
{
    char head[80];
    snprintf(head, sizeof head, "%.*s", (int)strcspn(probe->text, ";"), probe->text);
    add_slowly(listing, head, last);
}

/* It is run three times, because a miss in the instruction cache would part the two. */
static void add_trial(struct listing *listing, struct pair *pair, unsigned distance)
{
    add_slowly(listing, "MOV R35, 0x3", NULL);
    uint32_t top = listing->instructions.count;
    add_slowly(listing, stale_values, NULL);

    uint32_t first = pair->position = listing->instructions.count;
    add_head(listing, pair->first, pair->last);
    for (unsigned left = distance; left > 0; left -= MIN(left, MAX_STALL)) {
        if (left < distance)
            listing_add(listing, "NOP");
        struct sass_control *control = &listing->instructions.items[listing->instructions.count - 1].control;
        control->stall = (uint8_t)MIN(left, MAX_STALL);
        control->stay = stalled(control->stall).stay;
    }
    uint32_t second = listing->instructions.count;
    add_slowly(listing, pair->second->text, pair->last);
    listing->instructions.items[second].control.wait = 0;
    bool guards = pair->dependence == READ_AFTER_WRITE && pair->second->text[0] == '@';
    pair->latency = sass_latency_of(&sass_latencies_sm90, pair->dependence, timing_at(listing, first)->unit,
                                    pair->first->file, guards ? UNIT_GUARD : timing_at(listing, second)->unit);

    add_slowly(listing, "NOP; NOP", NULL);
    add_slowly(listing, pair->fetch, pair->last);
    add_slowly(listing, "STG.E.128 desc[UR4][R2.64], R16", NULL);
    add_loop_end(listing, top);
    add_slowly(listing, "IADD3 R2, P0, R2, 0x200, RZ; IADD3.X R3, RZ, R3, RZ, P0, !PT", NULL);
}

/* The least distance from which every result is that of the greatest. */
static unsigned measure(struct pair *pair)
{
    static uint32_t results[DISTANCES][LANES][4];
    struct listing listing = {0};
    add_prologue(&listing);
    for (unsigned distance = 1; distance <= DISTANCES; distance++)
        add_trial(&listing, pair, distance);
    add_epilogue(&listing);
    device_run_listing(&listing, (struct device_buffer){results, sizeof results});
    listing_release(&listing);

    unsigned distance = DISTANCES;
    while (distance > 1 && memcmp(results[distance - 2], results[DISTANCES - 1], sizeof *results) == 0)
        distance--;
    return distance;
}

/* Whether the hazard check objects to the pair at that distance. */
static bool is_reported(struct pair *pair, unsigned distance)
{
    struct listing listing = {0};
    add_trial(&listing, pair, distance);
    struct sass_hazards hazards = listing_check(&listing);
    bool reported = false;
    for (uint32_t i = 0; i < hazards.count; i++)
        reported |= hazards.items[i].kind == SASS_HAZARD_STALL && hazards.items[i].producer == pair->position;
    listing_release(&listing);
    return reported;
}

static bool is_variable(const struct probe *probe)
{
    struct listing listing = {0};
    add_head(&listing, probe, probe->file == FILE_UNIFORM ? "UR8" : "R12");
    bool variable = timing_at(&listing, 0)->unit >= UNIT_FIRST_VARIABLE;
    listing_release(&listing);
    return variable;
}

static bool make_pair(enum sass_dependence dependence, const struct probe *writer, const struct probe *other,
                      struct pair *pair)
{
    *pair =
        (struct pair){.dependence = dependence, .first = writer, .second = other, .last = writer->last, .fetch = ""};
    if (dependence == WRITE_AFTER_WRITE) {
        const struct probe *reader = readers;
        while (reader->file != writer->file)
            reader++;
        pair->fetch = reader->text;
    } else if (dependence == WRITE_AFTER_READ) {
        pair->first = other, pair->second = writer;
        pair->fetch = other->text + strcspn(other->text, ";");
        /* A taken branch would pass over the writer. Any instruction reads its predicates at a fixed time. */
        if (strstr(other->text, "BRA"))
            return false;
        if (writer->file >= FILE_PREDICATE)
            return writer->file == other->file;
    }
    return writer->file == other->file && !is_variable(pair->first);
}

static void scheduled_distances_are_enough(void **state)
{
    static const char *const names[] = {"read after write", "write after write", "write after read"};
    enum sass_dependence dependence = *(const enum sass_dependence *)*state;
    const struct probe *others = dependence == WRITE_AFTER_WRITE ? writers : readers;
    size_t other_count = dependence == WRITE_AFTER_WRITE ? COUNT_OF(writers) : COUNT_OF(readers);
    unsigned pairs = 0, sensitive = 0, unsafe = 0, unreported = 0;
    for (size_t i = 0; i < COUNT_OF(writers) * other_count; i++) {
        struct pair pair;
        if (!make_pair(dependence, &writers[i / other_count], &others[i % other_count], &pair))
            continue;
        unsigned measured = measure(&pair);
        pairs++;
        sensitive += measured > 1;
        unsafe += measured > pair.latency.safe;
        bool missed = measured > 1 && !is_reported(&pair, measured - 1);
        unreported += missed;
        if (verbose || missed || measured > pair.latency.safe)
            printf("%s | %s | %s | %s | measured %u, scheduled %u%s\n", names[dependence], pair.last, pair.first->text,
                   pair.second->text, measured, pair.latency.safe, missed ? ", missed by the check" : "");
    }
    printf("%s: %u pairs; %u go wrong when too close, %u of them at a distance that the check accepts\n",
           names[dependence], pairs, sensitive, unreported);
    assert_true(sensitive > 0);
    assert_int_equal(unsafe, 0);
    assert_int_equal(unreported, 0);
}

/* ---- Random programs ---- */

/* What a reader gives is mostly hashed into R36 and R37. A matrix instruction may outlast one stall count. */
static void add_random_statement(struct listing *listing, uint64_t bits)
{
    static const char *const lasts[FILE_COUNT][2] = {{"R12", "R13"}, {"UR8", "UR9"}, {"P1", "P1"}, {"UP1", "UP1"}};
    const struct probe *probe =
        bits & 1 ? &writers[(bits >> 8) % COUNT_OF(writers)] : &readers[(bits >> 8) % COUNT_OF(readers)];
    add_slowly(listing, probe->text, lasts[probe->file][bits >> 1 & 1]);
    if (strstr(probe->text, "MMA."))
        add_slowly(listing, "NOP; NOP", NULL);
    if (!probe->last && bits & 12)
        add_slowly(listing, "IMAD R36, R36, 0x21, R16; LOP3.LUT R37, R37, R36, R17, 0x96, !PT", NULL);
    if (!(bits & 0xf0))
        add_slowly(listing, "ISETP.NE.AND P1, PT, RZ, RZ, PT; UISETP.NE.AND UP1, UPT, URZ, URZ, UPT", NULL);
}

/* Runs the statements in a loop, first with the slow control codes and then with the scheduler's. */
static bool keeps_its_result(struct listing *listing, const uint64_t *statements, unsigned count)
{
    add_prologue(listing);
    add_slowly(listing, stale_values, NULL);
    add_slowly(listing, "MOV R35, 0x3; MOV R36, 0x1; MOV R37, RZ", NULL);
    uint32_t top = listing->instructions.count;
    for (unsigned i = 0; i < count; i++)
        add_random_statement(listing, statements[i]);
    add_loop_end(listing, top);
    add_slowly(listing, "STG.E.64 desc[UR4][R2.64], R36", NULL);
    add_epilogue(listing);

    uint32_t expected[LANES][4], found[LANES][4];
    device_run_listing(listing, (struct device_buffer){expected, sizeof expected});
    listing_strip(listing);
    listing_expect_none(listing, "a random program", listing_schedule(listing));
    device_run_listing(listing, (struct device_buffer){found, sizeof found});
    assert_int_not_equal(expected[0][0], 0);
    return memcmp(expected, found, sizeof found) == 0;
}

static void random_programs_keep_their_results(void **state)
{
    (void)state;
    enum { PROGRAMS = 1000, STATEMENTS = 200 };
    struct random random = {1};
    for (unsigned program = 0; program < PROGRAMS; program++) {
        uint64_t statements[STATEMENTS];
        for (unsigned i = 0; i < STATEMENTS; i++)
            statements[i] = random_next(&random);
        struct listing listing = {0};
        if (!keeps_its_result(&listing, statements, STATEMENTS))
            fail_msg("program %u gives another result", program);
        listing_release(&listing);
    }
}

int main(int argc, char **argv)
{
    static enum sass_dependence dependences[] = {READ_AFTER_WRITE, WRITE_AFTER_WRITE, WRITE_AFTER_READ};
    const struct CMUnitTest tests[] = {
        {.name = "read_after_write", .test_func = scheduled_distances_are_enough, .initial_state = &dependences[0]},
        {.name = "write_after_write", .test_func = scheduled_distances_are_enough, .initial_state = &dependences[1]},
        {.name = "write_after_read", .test_func = scheduled_distances_are_enough, .initial_state = &dependences[2]},
        cmocka_unit_test(random_programs_keep_their_results),
    };
    verbose = argc > 1;
    if (verbose)
        cmocka_set_test_filter(argv[1]);
    device_open();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    device_close();
    return failures != 0;
}
