/* The emulator, driven an instruction at a time. */
#include "emulator/step.h"
#include "sass/program.h"

#undef fail /* cmocka has one too. */
#include <setjmp.h>

#include <cmocka.h>

/* Each instruction's index stands beside it. */
static const char source[] = ".kernel k\n.shared .u32 cells[64]\n.frame 8\n"
                             "S2R R0, SR_TID.X;\n"                 /* 0 */
                             "LDC R1, stack_top;\n"                /* 1 */
                             "ISETP.LT.AND P0, PT, R0, 0x4, PT;\n" /* 2 */
                             "BSSY B3, joined;\n"                  /* 3 */
                             "@!P0 BRA join;\n"                    /* 4 */
                             "MOV R4, `(.return);\n"               /* 5 */
                             "CALL.REL.NOINC add;\n"               /* 6 */
                             "join:\nBSYNC B3;\n"                  /* 7 */
                             "joined:\nLEA R6, R0, cells, 0x2;\n"  /* 8 */
                             "STS [R6], R7;\n"                     /* 9 */
                             "BAR.SYNC.DEFER_BLOCKING 0x0;\n"      /* 10 */
                             "CS2R.32 R8, SR_CLOCKLO;\n"           /* 11 */
                             "LDL R9, [R1-0x8];\n"                 /* 12 */
                             "EXIT;\n"                             /* 13 */
                             ".subroutine add\nMOV R5, RZ;\n"      /* 14 */
                             "IADD3 R7, R0, UR9, RZ;\n"            /* 15 */
                             "RET.REL.NODEC R4 `(k);\n";           /* 16 */

struct fixture {
    struct cubin cubin;
    struct machine_memory *memory;
    struct emulator_module *module;
    struct stepper *stepper;
    struct stepper_warp warps[2];
    uint32_t written_lanes, released_warps;
};

static void note_access(void *user, enum ir_space space, bool writes, uint32_t lanes, const uint64_t *addresses,
                        uint32_t size)
{
    if (space == IR_SPACE_SHARED && writes && size == 4 && addresses[1] == CUBIN_RESERVED_SHARED_BYTES + 4)
        ((struct fixture *)user)->written_lanes = lanes;
}

static void note_release(void *user, uint32_t warps, unsigned barrier)
{
    ((struct fixture *)user)->released_warps = barrier == 0 ? warps : 0;
}

static int set_up(void **state)
{
    static struct fixture fixture;
    *state = &fixture;
    fixture = (struct fixture){.memory = machine_memory_create()};
    struct diagnostic diagnostic;
    struct text text = {0};
    text_put(&text, source);
    const struct emulator_kernel *kernel;
    struct engine_launch launch = {.grid = {1, 1, 1}, .block = {64, 1, 1}};
    if (sass_assemble(&text, NULL, &fixture.cubin, &diagnostic) ||
        emulator_load(&fixture.cubin, &(struct emulator_options){.memory = fixture.memory}, &fixture.module,
                      &diagnostic) ||
        emulator_find_kernel(fixture.module, "k", &kernel, &diagnostic) ||
        emulator_stepper_open(kernel, &launch, &fixture.stepper, &diagnostic))
        fail_msg("%s", diagnostic.message);
    text_release(&text);
    fixture.stepper->observer = (struct stepper_observer){&fixture, .access = note_access, .release = note_release};
    struct stepper_block *block = fixture.stepper->methods->start_block(fixture.stepper, 0);
    for (unsigned index = 0; index < 2; index++)
        fixture.warps[index] = (struct stepper_warp){block, index};
    return !block;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    fixture->stepper->methods->end_block(fixture->stepper, fixture->warps[0].block);
    fixture->stepper->methods->close(fixture->stepper);
    emulator_unload(fixture->module);
    cubin_release(&fixture->cubin);
    machine_memory_destroy(fixture->memory);
    return 0;
}

/* Calls a method for a warp of the fixture. */
#define CALL(method, warp, ...) fixture->stepper->methods->method(fixture->stepper, fixture->warps[warp], ##__VA_ARGS__)

/* Steps until the warp is about to run that instruction, or cannot run. */
static struct stepper_position run_to(struct fixture *fixture, unsigned warp, uint32_t instruction)
{
    struct diagnostic diagnostic;
    struct stepper_position position;
    while ((position = CALL(locate, warp)).lanes && position.site.instruction != instruction)
        assert_int_equal(CALL(step, warp, &diagnostic), PTXL_OK);
    return position;
}

static uint64_t read_register(struct fixture *fixture, unsigned lane, enum sass_operand_kind kind, uint32_t number)
{
    uint64_t value = 0;
    assert_true(CALL(read_register, 0, lane, 0, number, kind, &value));
    return value;
}

static void positions_follow_divergence_and_calls(void **state)
{
    struct fixture *fixture = *state;
    struct stepper_position inside = run_to(fixture, 0, 15);
    assert_int_equal(inside.lanes, 0xf);
    assert_int_equal(inside.alive, UINT32_MAX);
    assert_int_equal(inside.depth, 1);
    struct stepper_site site;
    assert_true(CALL(frame, 0, 2, 1, &site) && site.instruction == 6);
    assert_true(CALL(frame, 0, 9, 0, &site) && site.instruction == 7);
    assert_false(CALL(frame, 0, 9, 1, &site));
    assert_int_equal(read_register(fixture, 0, SASS_BARRIER, 3), UINT32_MAX);
    struct stepper_position joined = run_to(fixture, 0, 8);
    assert_int_equal(joined.lanes, UINT32_MAX);
    assert_int_equal(joined.depth, 0);
}

static void registers_can_be_read_and_written(void **state)
{
    struct fixture *fixture = *state;
    run_to(fixture, 0, 3);
    assert_int_equal(read_register(fixture, 21, SASS_REGISTER, 0), 21);
    assert_int_equal(read_register(fixture, 3, SASS_PREDICATE, 0), 1);
    assert_int_equal(read_register(fixture, 4, SASS_PREDICATE, 0), 0);
    assert_true(CALL(write_register, 0, 20, 0, 0, SASS_PREDICATE, 1));
    assert_true(CALL(write_register, 0, 0, 0, 9, SASS_UNIFORM, 100));
    assert_false(CALL(write_register, 0, 0, 0, SASS_RZ, SASS_REGISTER, 1));
    assert_false(CALL(write_register, 0, 0, 0, SASS_PT, SASS_PREDICATE, 0));
    assert_int_equal(run_to(fixture, 0, 16).lanes, 0x10000f);
    assert_int_equal(read_register(fixture, 20, SASS_REGISTER, 7), 120);
}

static void a_barrier_holds_a_warp_until_the_other_comes(void **state)
{
    struct fixture *fixture = *state;
    assert_int_equal(run_to(fixture, 0, 11).lanes, 0);
    assert_int_equal(fixture->written_lanes, UINT32_MAX);
    assert_int_equal(fixture->released_warps, 0);
    assert_int_equal(run_to(fixture, 1, 11).lanes, UINT32_MAX);
    assert_int_equal(fixture->released_warps, 3);
    fixture->stepper->clock = 1234;
    run_to(fixture, 0, 12);
    assert_int_equal(read_register(fixture, 0, SASS_REGISTER, 8), 1234);
}

static void memory_is_the_lanes_own(void **state)
{
    struct fixture *fixture = *state;
    CALL(write_register, 0, 0, 0, 9, SASS_UNIFORM, 100);
    run_to(fixture, 0, 11);
    run_to(fixture, 1, 11);
    const uint8_t *cell = CALL(find_memory, 1, 0, IR_SPACE_SHARED, CUBIN_RESERVED_SHARED_BYTES + 8, 4);
    assert_true(cell && *cell == 102);
    assert_null(CALL(find_memory, 0, 0, IR_SPACE_SHARED, CUBIN_RESERVED_SHARED_BYTES + 256, 1));
    uint8_t *slot = CALL(find_memory, 0, 5, IR_SPACE_LOCAL, read_register(fixture, 5, SASS_REGISTER, 1) - 8, 4);
    assert_non_null(slot);
    memcpy(slot, &(uint32_t){77}, 4);
    assert_int_equal(run_to(fixture, 0, UINT32_MAX).alive, 0);
    assert_int_equal(read_register(fixture, 5, SASS_REGISTER, 9), 77);
    assert_int_not_equal(read_register(fixture, 6, SASS_REGISTER, 9), 77);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(positions_follow_divergence_and_calls, set_up, tear_down),
        cmocka_unit_test_setup_teardown(registers_can_be_read_and_written, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_barrier_holds_a_warp_until_the_other_comes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(memory_is_the_lanes_own, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
