/* The scheduler's and the check's rules, one small program at a time. Expected distances are those measured on a GPU.
 */
#include "base/clock.h"
#include "base/numbers.h"
#include "base/random.h"
#include "schedule/listing.h"

#include <string.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

static struct listing listing;

static void load(const char *text)
{
    listing_release(&listing);
    listing.register_count = 32;
    listing.is_kernel = true;
    listing_add(&listing, "%s", text);
}

static struct sass_control control(uint32_t index)
{
    return listing.instructions.items[index].control;
}

static void schedule(const char *text)
{
    load(text);
    listing_expect_none(&listing, text, listing_schedule(&listing));
    listing_expect_none(&listing, text, listing_check(&listing));
}

static void accept(const char *text)
{
    load(text);
    listing_expect_none(&listing, text, listing_check(&listing));
}

static void expect_one(struct sass_hazards hazards, uint32_t instruction, uint32_t producer, const char *message)
{
    assert_int_equal(hazards.count, 1);
    assert_string_equal(hazards.items[0].message, message);
    assert_int_equal(hazards.items[0].instruction, instruction);
    assert_int_equal(hazards.items[0].producer, producer);
}

static void report(const char *text, uint32_t instruction, uint32_t producer, const char *message)
{
    load(text);
    expect_one(listing_check(&listing), instruction, producer, message);
}

static void refuse(const char *text, uint32_t instruction, uint32_t producer, const char *message)
{
    load(text);
    expect_one(listing_schedule(&listing), instruction, producer, message);
}

static bool waits_for_result(uint32_t index, uint32_t producer)
{
    return control(index).wait >> control(producer).write_scoreboard & 1;
}

/* ---- The check ---- */

TEST(the_words_of_a_wide_product_have_their_own_timing)
{
    accept("{stall 3} IMAD.WIDE R0, R2, R3, R4; {} IADD3 R6, R0, R2, RZ");
    report("{stall 4} IMAD.WIDE R0, R2, R3, R4; {} IADD3 R6, R1, R2, RZ", 1, 0,
           "R1 is read 4 cycles after IMAD writes it, but needs 5");
    report("{stall 4} IMAD.HI R0, R2, R3, R4; {} IADD3 R6, R0, R2, RZ", 1, 0,
           "R0 is read 4 cycles after IMAD writes it, but needs 5");
    accept("{stall 3} MOV R5, R2; {} IMAD.WIDE R0, R2, R3, R4");
    report("{stall 4} MOV R4, R2; {} IMAD.WIDE R0, R2, R3, R4", 1, 0,
           "R4 is read 4 cycles after MOV writes it, but needs 5");
    report("{stall 4} MOV R5, R2; {} IMAD.WIDE R0, R5, R3, R4", 1, 0,
           "R5 is read 4 cycles after MOV writes it, but needs 5");
}

TEST(some_instructions_run_in_other_units)
{
    accept("{stall 5} CS2R.32 R0, SR_CLOCKLO; {} IMAD R1, R2, R2, R0");
    accept("{stall 4} HADD2 R0, R1, R2; {} HADD2 R3, R0, R0");
    report("{stall 4} HMNMX2 R0, R1, R2, PT; {} HADD2 R3, R0, R0", 1, 0,
           "R0 is read 4 cycles after HMNMX2 writes it, but needs 5");
    report("{stall 4} HADD2 R0, R1, R2; {} HADD2.F32 R3, -RZ, R0.H0_H0", 1, 0,
           "R0 is read 4 cycles after HADD2 writes it, but needs 5");
}

TEST(a_constant_must_be_aligned)
{
    static const char odd[] = "the constant at 0x214 has 8 bytes, so its offset must be a multiple of 8";
    accept("{} LDC R0, c[0x0][0x214]; {} LDC.U8 R1, c[0x0][0x213]; {} IMAD.WIDE R2, R4, c[0x0][0x214], R6");
    accept("{} F2F.F64.F32 R0, c[0x0][0x214]; {} LDC.64 R2, c[0x0][R4+0x214]");
    report("{} LDC.64 R0, c[0x0][0x214]", 0, 0, odd);
    report("{} ULDC.64 UR4, c[0x0][0x214]", 0, 0, odd);
    report("{} DADD R0, R2, c[0x0][0x214]", 0, 0, odd);
    report("{} IMAD.WIDE R2, R4, R5, c[0x0][0x214]", 0, 0, odd);
    report("{} F2F.F32.F64 R0, c[0x0][0x214]", 0, 0, odd);
    report("{} LDC.U16 R0, c[0x0][0x213]", 0, 0,
           "the constant at 0x213 has 2 bytes, so its offset must be a multiple of 2");
}

TEST(a_stale_reuse_is_reported)
{
    static const char stale[] = "R6 has been written since IADD3 kept it with .reuse, so this may read the old value";
#define KEEPS "{stall 1} IADD3 R7, R6.reuse, 0x10, RZ;"
#define READS "; {} IADD3 R4, R6, RZ, RZ"
    report("{stall 6} IADD3 R6, R6.reuse, 0x10, RZ" READS, 1, 0, stale);
    report(KEEPS "{stall 6} MOV R6, 0x11" READS, 2, 0, stale);
    report(KEEPS "{stall 6} IADD3 R6, R9, 0x11, RZ" READS, 2, 0, stale);
    accept(KEEPS "{stall 6} IADD3 R6, R8, 0x11, RZ" READS);
    accept(KEEPS "{stall 6} IMAD R6, R8, R9, R11" READS);
    accept(KEEPS "{stall 12} MOV R6, 0x11" READS);
    accept(KEEPS "{stall 6} MOV R5, 0x11" READS);
}

TEST(what_the_gpu_refuses_is_reported)
{
    accept("{} IADD3 R0, -R1, R2, -R3; {} HADD2.F32 R4, -RZ, R2.H0_H0; {} VIMNMX.RELU R5, R1, R2, PT");
    report("{} IADD3 R0, P0, -R1, -R2, R3", 0, 0, "the first two sources cannot both be negated or inverted");
    report("{} HADD2.F32 R0, R1, R2.H0_H0", 0, 0, "the first source of HADD2.F32 must be RZ");
    report("{} HMUL2.BF16_V2.SAT R0, R1, R2", 0, 0, ".BF16_V2 cannot go with .FTZ, .FMZ or .SAT");
    report("{} VIMNMX.U32.RELU R0, R1, R2, PT", 0, 0, ".RELU cannot go with an unsigned type");
}

#define PRODUCT(result) "{} HGMMA.64x8x16.F32 " result ", gdesc[UR4], " result

TEST(a_warpgroup_product_holds_its_registers)
{
    static const char early[] =
        "R9 is read while HGMMA may still be writing it; wait for its batch with WARPGROUP.DEPBAR";
    accept(PRODUCT("R8") ";" PRODUCT("R8") ", gsb0; {} WARPGROUP.DEPBAR.LE gsb0, 0x0; {} MOV R0, R9");
    accept(PRODUCT("R8") ", gsb0;" PRODUCT("R12") ", gsb0; {} WARPGROUP.DEPBAR.LE gsb0, 0x1; {} MOV R0, R9");
    report(PRODUCT("R8") ", gsb0; {} MOV R0, R9", 1, 0, early);
    report(PRODUCT("R8") "; {} WARPGROUP.DEPBAR.LE gsb0, 0x0; {} MOV R0, R9", 2, 0, early);
    report(PRODUCT("R12") ", gsb0;" PRODUCT("R8") ", gsb0; {} WARPGROUP.DEPBAR.LE gsb0, 0x1; {} MOV R0, R9", 3, 1,
           early);
}

TEST(a_short_stall_is_reported)
{
    accept("{stall 4} FADD R0, R1, R2; {} FADD R3, R0, R0");
    accept("{stall 3} FADD R0, R1, R2; {} NOP; {} FADD R3, R0, R0");
    report("{stall 3} FADD R0, R1, R2; {} FADD R3, R0, R0", 1, 0,
           "R0 is read 3 cycles after FADD writes it, but needs 4");
    report("{stall 7} DADD R0, R2, R2; {} DADD R4, R0, R0", 1, 0,
           "R0 is read 7 cycles after DADD writes it, but needs 8");
}

TEST(a_guard_is_read_early)
{
    accept("{stall 4} ISETP.NE.AND P0, PT, R1, RZ, PT; {} SEL R0, R1, R2, P0");
    report("{stall 12} ISETP.NE.AND P0, PT, R1, RZ, PT; {stall 5} @P0 EXIT", 1, 0,
           "P0 is read 12 cycles after ISETP writes it, but needs 13");
}

TEST(predicates_from_a_register_come_a_cycle_later)
{
    report("{stall 4} R2P PR, R1, 0x1; {} SEL R0, R1, R2, P0", 1, 0,
           "P0 is read 4 cycles after R2P writes it, but needs 5");
}

TEST(stalls_are_followed_round_a_loop)
{
    report("{} @P1 MOV R0, R1; {stall 15} NOP; {} ISETP.NE.AND P1, PT, R1, RZ, PT; {stall 5} @P0 BRA #0", 0, 2,
           "P1 is read 6 cycles after ISETP writes it, but needs 13");
}

TEST(a_missing_wait_is_reported)
{
    accept("{stall 2, write 3} LDS R0, [R1]; {wait 3} MOV R2, R0");
    report("{stall 2, write 3} LDS R0, [R1]; {wait 2} MOV R2, R0", 1, 0,
           "R0 is read while LDS may still be writing it; wait for scoreboard 3");
    report("{write 0} LDS.128 R4, [R1]; {} MOV R7, RZ", 1, 0,
           "R7 is written while LDS may still be writing it; wait for scoreboard 0");
    report("{read 1} STS [R1], R2; {} MOV R2, RZ", 1, 0,
           "R2 is written while STS may still be reading it; wait for scoreboard 1");
    report("{} MUFU.RCP R0, R1; {wait 012345} MOV R2, R0", 1, 0,
           "R0 is read while MUFU may still be writing it; give that a scoreboard, and wait for it");
    report("{write 0} LDS R0, [R1]; {wait 0} MOV R2, R0", 1, 0, "this waits for LDS after 1 cycle, but needs 2");
}

TEST(a_wait_must_lie_on_every_path)
{
    report("{write 0} LDS R0, [R1]; {stall 5} @P0 BRA #3; {wait 0} NOP; {} MOV R2, R0", 3, 0,
           "R0 is read while LDS may still be writing it; wait for scoreboard 0");
    report("{stall 6} MOV R2, R0; {write 4} LDS R0, [R1]; {stall 5} @P0 BRA #0", 0, 1,
           "R0 is read while LDS may still be writing it; wait for scoreboard 4");
    report("{stall 5} CALL.REL.NOINC #3; {} MOV R2, R0; {stall 5} EXIT; {write 1} LDS R0, [R1]; {stall 5} "
           "RET.REL.NODEC R4 #0",
           1, 3, "R0 is read while LDS may still be writing it; wait for scoreboard 1");
}

TEST(only_some_results_come_in_order)
{
    accept("{} LDS R0, [R1]; {stall 2, write 0} LDS R2, [R1]; {wait 0} MOV R3, R0");
    report("{} LDG.E R0, desc[UR4][R4.64]; {stall 2, write 0} LDG.E R2, desc[UR4][R4.64]; {wait 0} MOV R3, R0", 2, 0,
           "R0 is read while LDG may still be writing it; give that a scoreboard, and wait for it");
    accept("{write 5} LDS R0, [R1]; {stall 2, write 5} LDS R2, [R1]; {stall 4} DEPBAR.LE SB5, 0x1; {} MOV R3, R0");
    report("{write 5} LDS R0, [R1]; {stall 2, write 5} LDS R2, [R1]; {stall 4} DEPBAR.LE SB5, 0x1; {} MOV R3, R2", 3, 1,
           "R2 is read while LDS may still be writing it; wait for scoreboard 5");
}

TEST(a_count_covers_only_the_older_results)
{
    report(
        "{write 5} LDS R0, [R1]; {write 5} LDS R2, [R1]; {stall 2, write 5} LDS R3, [R1]; {stall 4} DEPBAR.LE SB5, 0x2;"
        "{} MOV R4, R0; {} MOV R5, R2",
        5, 1, "R2 is read while LDS may still be writing it; wait for scoreboard 5");
    accept("{stall 2, write 5} LDS R0, [R1]; {stall 4} DEPBAR.LE SB5, 0x1; {stall 4} raw; {} MOV R3, R0");
}

TEST(opposite_guards_do_not_clash_until_the_predicate_changes)
{
    accept("{write 0} @P0 LDS R0, [R1]; {} @!P0 MOV R0, RZ");
    report("{write 0} @P0 LDS R0, [R1]; {stall 13} ISETP.NE.AND P0, PT, R2, RZ, PT; {} @!P0 MOV R0, RZ", 2, 0,
           "R0 is written while LDS may still be writing it; wait for scoreboard 0");
}

TEST(registers_are_aligned_and_counted)
{
    report("{} DADD R0, R3, R4", 0, 0, "R3 starts a group of 2 registers, so its number must be a multiple of 2");
    report("{} STS.128 [R0], R6", 0, 0, "R6 starts a group of 4 registers, so its number must be a multiple of 4");
    report("{} STG.E desc[UR5][R2.64], R0", 0, 0,
           "UR5 starts a group of 2 registers, so its number must be a multiple of 2");
    accept("{} DADD R28, R0, RZ");
    report("{} MOV R0, R30", 0, 0, "R30 needs a count of 33 registers, but 32 are declared");
}

TEST(the_first_hazards_are_kept_in_order)
{
    load("");
    for (unsigned i = 0; i < 2 * SASS_MAX_HAZARDS; i++)
        listing_add(&listing, "{} FADD R0, R0, R0");
    listing_add(&listing, "{} MOV R31, RZ");
    struct sass_hazards hazards = listing_check(&listing);
    assert_true(hazards.more);
    assert_int_equal(hazards.count, SASS_MAX_HAZARDS);
    for (uint32_t i = 0; i < hazards.count; i++)
        assert_int_equal(hazards.items[i].instruction, i + 1);
}

/* ---- The scheduler ---- */

TEST(stalls_are_no_longer_than_needed)
{
    schedule("FADD R0, R1, R2; FADD R3, R1, R2; FADD R4, R0, R0; ISETP.NE.AND P0, PT, R1, RZ, PT; @P0 EXIT");
    static const uint8_t stalls[] = {1, 3, 1, 13};
    for (uint32_t i = 0; i < COUNT_OF(stalls); i++)
        assert_int_equal(control(i).stall, stalls[i]);
}

TEST(loads_overlap)
{
    schedule("LDS R0, [R1]; LDS R2, [R1+0x4]; MOV R3, R0; MOV R4, R2");
    assert_int_equal(control(1).wait, 0);
    assert_true(waits_for_result(2, 0) && !waits_for_result(2, 1) && waits_for_result(3, 1));
}

TEST(waits_cross_branches_loops_and_jump_tables)
{
    schedule("MOV R2, R0; LDS R0, [R1]; @P0 BRA #0");
    assert_true(waits_for_result(0, 1));
    assert_int_equal(control(2).wait, 0);

    load("LDS R0, [R1]; BRX R4 -0x20; EXIT; MOV R2, R0; EXIT");
    assert_true(ARRAY_PUSH(&listing.edges, (struct sass_edge){1, 3}));
    assert_int_equal(listing_schedule(&listing).count, 0);
    assert_true(waits_for_result(3, 0));
}

TEST(nothing_is_in_flight_where_code_cannot_be_seen)
{
    schedule("LDS R0, [R1]; ISETP.NE.AND P0, PT, R1, RZ, PT; RET.ABS.NODEC R20 0x0");
    assert_true(waits_for_result(2, 0));
    assert_true(control(1).stall >= 13);

    schedule("LDS R0, [R1]; DADD R2, R4, R4; {stall 2, write 4} raw; MOV R6, R7");
    assert_true(waits_for_result(1, 0) && waits_for_result(3, 2));
    assert_true(control(1).stall >= 10);
}

TEST(a_fence_follows_the_load_that_it_orders)
{
    schedule("LDG.E.STRONG.GPU R0, desc[UR4][R2.64]; CCTL.IVALL");
    assert_true(waits_for_result(1, 0));
}

TEST(scoreboard_0_is_kept_for_groups_of_copies)
{
    schedule("LDS R0, [R1]; LDGDEPBAR; BAR.SYNC.DEFER_BLOCKING 0x0; DEPBAR.LE SB0, 0x1");
    assert_int_equal(control(1).write_scoreboard, 0);
    assert_int_not_equal(control(0).write_scoreboard, 0);
    assert_int_equal(control(2).wait & 1, 0);
}

TEST(given_codes_are_kept_and_counted)
{
    schedule("FADD R0, R1, R2; {stall 2, wait 5} NOP; FADD R3, R0, R0");
    assert_int_equal(control(0).stall, 2);
    assert_int_equal(control(1).stall, 2);
    assert_int_equal(control(1).wait, 1 << 5);

    schedule("LDS R0, [R1]; {wait 3} MOV R2, R0");
    assert_int_equal(control(0).write_scoreboard, 3);
    schedule("LDS R0, [R1]; NOP; {} NOP; {} MOV R2, R0");
    assert_true(waits_for_result(1, 0));
}

TEST(a_reuse_flag_does_not_outlive_its_value)
{
    schedule("{stall 2} FFMA R0, R1.reuse, R2, R3; MOV R4, RZ; {} FFMA R5, R1, R2, R3");
    assert_int_equal(control(0).reuse, 1);
    schedule("{stall 2} FFMA R0, R1.reuse, R2, R3; MOV R1, RZ; {} FFMA R5, R1, R2, R3");
    assert_int_equal(control(0).reuse, 0);
    schedule("FFMA R0, R1.reuse, R2, R3");
    assert_int_equal(control(0).reuse, 0);
}

TEST(what_cannot_be_made_safe_is_refused)
{
    refuse("{} FADD R0, R1, R2; FADD R3, R0, R0", 1, 0,
           "R0 is read 1 cycle after FADD writes it, but needs 4; put a NOP between them");
    refuse("{} LDS R0, [R1]; MOV R3, R0; {stall 2, write 0} LDS R2, [R1]", 1, 0,
           "R0 is read while LDS may still be writing it; give that a scoreboard, and wait for it");
    load("@P0 HMMA.16816.F32 R0, R4, R8, RZ; MOV R10, R0");
    assert_int_equal(listing_schedule(&listing).count, 1);
    schedule("@P0 HMMA.16816.F32 R0, R4, R8, RZ; NOP; MOV R10, R0");
}

/* ptxas -O0 writes this. */
TEST(a_matrix_product_with_no_stall_count_is_awaited)
{
    schedule("HMMA.16816.F32 R0, R4, R8, RZ; MOV R10, R0");
    assert_true(control(0).stall == 0 && !control(0).stay);
    schedule("HMMA.16816.F32 R0, R4, R8, RZ; NOP; MOV R10, R0");
    assert_in_range(control(0).stall + control(1).stall, 25, 30);
}

static void add_random_code(struct random *random, uint32_t count)
{
    static const char *const shapes[] = {"FADD R%u, R%u, R1",      "IADD3 R%u, P0, R%u, R2, RZ",  "@P0 MOV R%u, R%u",
                                         "DADD R%u, R%u, R2",      "LDS.64 R%u, [R%u]",           "STS [R%u], R%u",
                                         "@!P0 MUFU.RCP R%u, R%u", "LDG.E R%u, desc[UR4][R%u.64]"};
    for (uint32_t i = 0; i < count; i++) {
        uint64_t bits = random_next(random);
        unsigned shape = bits % (COUNT_OF(shapes) + 1), first = bits >> 8 & 14, second = bits >> 16 & 14;
        if (shape < COUNT_OF(shapes))
            listing_add(&listing, shapes[shape], first, second);
        else
            listing_add(&listing, "@P0 BRA #%u", (unsigned)((bits >> 32) % count));
    }
}

/* Then half of the codes are forgotten, and assigned again around the rest. */
TEST(random_code_passes_the_check)
{
    struct random random = {1};
    unsigned accepted = 0;
    for (unsigned program = 0; program < 2000; program++) {
        load("");
        add_random_code(&random, 24);
        listing_expect_none(&listing, "random code", listing_schedule(&listing));
        listing_expect_none(&listing, "random code", listing_check(&listing));

        struct sass_control before[24];
        for (uint32_t i = 0; i < COUNT_OF(before); i++) {
            before[i] = control(i);
            listing.given.items[i] = random_next(&random) & 1;
        }
        if (listing_schedule(&listing).count)
            continue;
        accepted += listing_check(&listing).count == 0;
        for (uint32_t i = 0; i < COUNT_OF(before); i++)
            if (listing.given.items[i])
                assert_memory_equal(&before[i], &listing.instructions.items[i].control, sizeof *before);
    }
    assert_true(accepted > 500);
}

/* Quadratic time would take hours. */
TEST(tangled_code_takes_linear_time)
{
    struct random random = {2};
    load("");
    add_random_code(&random, 100000);
    double start = clock_seconds();
    assert_int_equal(listing_schedule(&listing).count, 0);
    assert_int_equal(listing_check(&listing).count, 0);
    assert_true(clock_seconds() - start < 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_words_of_a_wide_product_have_their_own_timing),
        cmocka_unit_test(some_instructions_run_in_other_units),
        cmocka_unit_test(a_stale_reuse_is_reported),
        cmocka_unit_test(what_the_gpu_refuses_is_reported),
        cmocka_unit_test(a_constant_must_be_aligned),
        cmocka_unit_test(a_warpgroup_product_holds_its_registers),
        cmocka_unit_test(a_short_stall_is_reported),
        cmocka_unit_test(a_guard_is_read_early),
        cmocka_unit_test(predicates_from_a_register_come_a_cycle_later),
        cmocka_unit_test(stalls_are_followed_round_a_loop),
        cmocka_unit_test(a_missing_wait_is_reported),
        cmocka_unit_test(a_wait_must_lie_on_every_path),
        cmocka_unit_test(only_some_results_come_in_order),
        cmocka_unit_test(a_count_covers_only_the_older_results),
        cmocka_unit_test(opposite_guards_do_not_clash_until_the_predicate_changes),
        cmocka_unit_test(registers_are_aligned_and_counted),
        cmocka_unit_test(the_first_hazards_are_kept_in_order),
        cmocka_unit_test(stalls_are_no_longer_than_needed),
        cmocka_unit_test(loads_overlap),
        cmocka_unit_test(waits_cross_branches_loops_and_jump_tables),
        cmocka_unit_test(nothing_is_in_flight_where_code_cannot_be_seen),
        cmocka_unit_test(a_fence_follows_the_load_that_it_orders),
        cmocka_unit_test(scoreboard_0_is_kept_for_groups_of_copies),
        cmocka_unit_test(given_codes_are_kept_and_counted),
        cmocka_unit_test(a_reuse_flag_does_not_outlive_its_value),
        cmocka_unit_test(what_cannot_be_made_safe_is_refused),
        cmocka_unit_test(a_matrix_product_with_no_stall_count_is_awaited),
        cmocka_unit_test(random_code_passes_the_check),
        cmocka_unit_test(tangled_code_takes_linear_time),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    listing_release(&listing);
    return failures != 0;
}
