/* Stopping after any instruction, as a debugger does. */
#include "cpu/bare_kernel.h"
#include "cpu/step.h"
#include "random/program.h"
#include "support/snippet.h"

static const char source[] = ".version 8.3\n"
                             ".target sm_90\n"
                             ".address_size 64\n"
                             ".func (.reg .b32 %y) twice(.reg .b32 %x) {\n"
                             "    add.u32 %y, %x, %x;\n" /* Line 5. */
                             "    ret; }\n"
                             ".entry walk(.param .u64 out) {\n"
                             "    .reg .b32 %t, %v; .reg .b64 %at; .reg .pred %low; .shared .b32 cell;\n"
                             "    mov.u32 %t, %tid.x;\n"
                             "    setp.lt.u32 %low, %t, 2;\n" /* Line 10. */
                             "    @%low bra LOW;\n"
                             "    call (%v), twice, (%t);\n"
                             "JOIN: ld.param.u64 %at, [out];\n"
                             "    mad.wide.u32 %at, %t, 4, %at;\n"
                             "    st.u32 [%at], %v;\n" /* Line 15. */
                             "    ret;\n"
                             "LOW: mov.u32 %v, 50;\n"
                             "    st.shared.u32 [cell], %v;\n"
                             "    bra JOIN; }\n";

struct session {
    struct bare_kernel bare;
    struct cpu_stepper *stepper;
    struct cpu_position position;
    uint32_t *out;
};

static void begin(struct session *session, uint32_t blocks, size_t out_words)
{
    struct bare_kernel *bare = &session->bare;
    bare_open(bare, source);
    session->out = bare_allocate(bare, out_words * sizeof(uint32_t));
    struct engine_launch launch = {.grid = {blocks, 1, 1}, .block = {4, 1, 1}, .parameters = (void *)&session->out};
    bare_check(bare, cpu_stepper_open(bare->device, &bare->kernel, &launch, &session->stepper, &bare->diagnostic));
    assert_true(cpu_stepper_position(session->stepper, &session->position));
}

static bool step(struct session *session)
{
    bare_check(&session->bare, cpu_stepper_step(session->stepper, &session->bare.diagnostic));
    return cpu_stepper_position(session->stepper, &session->position);
}

static void run_to(struct session *session, uint32_t line)
{
    while (session->position.line != line)
        assert_true(step(session));
}

static void end(struct session *session)
{
    cpu_stepper_close(session->stepper);
    bare_close(&session->bare);
}

static void each_instruction_is_a_stop_for_the_threads_that_reach_it(void **state)
{
    (void)state;
    static const uint32_t lanes_by_line[20] = {
        [5] = 0xc,  [6] = 0xc,  [9] = 0xf,  [10] = 0xf, [11] = 0xf, [12] = 0xc, [13] = 0xf,
        [14] = 0xf, [15] = 0xf, [16] = 0xf, [17] = 0x3, [18] = 0x3, [19] = 0x3};
    uint32_t seen[2][20] = {0};
    struct session session;
    begin(&session, 2, 4);
    do {
        const struct cpu_position *position = &session.position;
        assert_int_equal(seen[position->block[0]][position->line], 0);
        assert_int_equal(position->call_depth, position->line < 7);
        seen[position->block[0]][position->line] = position->lanes;
    } while (step(&session));
    assert_memory_equal(seen[0], lanes_by_line, sizeof lanes_by_line);
    assert_memory_equal(seen[1], lanes_by_line, sizeof lanes_by_line);
    assert_memory_equal(session.out, ((uint32_t[]){50, 50, 4, 6}), 16);
    end(&session);
}

static uint64_t operand_value(const struct session *session, uint32_t instruction, unsigned lane)
{
    const struct ir_function *function = &session->bare.module->functions.items[session->position.function];
    uint64_t value = 0;
    assert_true(cpu_stepper_register(
        session->stepper, lane, ir_operands(function, &function->instructions.items[instruction])[0].index, &value));
    return value;
}

static void registers_and_memory_can_be_read_at_a_stop(void **state)
{
    (void)state;
    struct session session;
    begin(&session, 1, 4);
    run_to(&session, 6);
    assert_int_equal(operand_value(&session, 0, 3), 6);
    run_to(&session, 15);
    assert_int_equal(operand_value(&session, 1, 1), 1); /* %low is long dead. */
    assert_int_equal(operand_value(&session, 1, 2), 0);
    assert_int_equal(operand_value(&session, session.position.instruction - 1, 2), (uintptr_t)&session.out[2]);
    uint32_t word = 0;
    assert_true(cpu_stepper_read(session.stepper, 0, IR_SPACE_SHARED, IR_SHARED_START, &word, sizeof word));
    assert_int_equal(word, 50);
    assert_false(cpu_stepper_read(session.stepper, 0, IR_SPACE_GLOBAL, 8, &word, sizeof word));
    assert_int_equal(session.out[3], 0);
    step(&session);
    assert_int_equal(session.out[3], 6);
    end(&session);
}

static void a_fault_leaves_the_thread_to_be_examined(void **state)
{
    (void)state;
    struct session session;
    begin(&session, 1, 3);
    run_to(&session, 15);
    for (int attempt = 0; attempt < 2; attempt++) {
        assert_int_equal(cpu_stepper_step(session.stepper, &session.bare.diagnostic), PTXL_ERROR_FAULT);
        assert_int_equal(session.bare.diagnostic.line, 15);
        assert_true(cpu_stepper_position(session.stepper, &session.position));
        assert_int_equal(operand_value(&session, 0, 3), 3);
    }
    end(&session);
}

/* Stepping gives each register its own row, so this also checks that sharing rows changes nothing. */
static void random_programs_give_the_same_when_stepped(void **state)
{
    (void)state;
    for (uint64_t seed = 1000; seed < 1040; seed++) {
        struct random_program program = random_program_write(seed, NULL);
        struct bare_kernel bare;
        bare_open(&bare, program.ptx.bytes);
        size_t size = sizeof(uint32_t) * RANDOM_OUTPUT_WORDS * program.grid * program.block;
        uint32_t *input = bare_allocate(&bare, sizeof(uint32_t) * RANDOM_INPUT_WORDS);
        for (uint32_t i = 0; i < RANDOM_INPUT_WORDS; i++)
            input[i] = snippet_input(i);
        void *whole = bare_allocate(&bare, size), *stepped = bare_allocate(&bare, size), *decoded = NULL;
        struct engine_launch launch = {{program.grid, 1, 1},
                                       {program.block, 1, 1},
                                       .parameters = (uint64_t[]){(uintptr_t)input, (uintptr_t)whole, RANDOM_EXTRA}};
        bare_check(&bare, cpu_engine.prepare(bare.device, &bare.kernel, &launch, &decoded, &bare.diagnostic));
        bare_check(&bare, cpu_engine.launch(decoded, &launch, &bare.diagnostic));
        cpu_engine.release(decoded);

        struct cpu_stepper *stepper = NULL;
        launch.parameters = (uint64_t[]){(uintptr_t)input, (uintptr_t)stepped, RANDOM_EXTRA};
        bare_check(&bare, cpu_stepper_open(bare.device, &bare.kernel, &launch, &stepper, &bare.diagnostic));
        for (struct cpu_position position; cpu_stepper_position(stepper, &position);)
            bare_check(&bare, cpu_stepper_step(stepper, &bare.diagnostic));
        cpu_stepper_close(stepper);
        if (memcmp(whole, stepped, size) != 0)
            fail_msg("seed %u", (unsigned)seed);
        bare_close(&bare);
        text_release(&program.ptx);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_instruction_is_a_stop_for_the_threads_that_reach_it),
        cmocka_unit_test(registers_and_memory_can_be_read_at_a_stop),
        cmocka_unit_test(a_fault_leaves_the_thread_to_be_examined),
        cmocka_unit_test(random_programs_give_the_same_when_stepped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
