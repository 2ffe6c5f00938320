/* What is particular to quick and quick-cpu: register limits, stand-alone cubins, and their place in `auto`. */
#include "ptxlab/sass.h"
#include "runtime/fixture.h"

#include <stdio.h>
#include <string.h>

#define BEGIN "{\n.reg .u32 r<8>; .reg .u64 d<8>; .reg .pred p; ld.param.u64 d0, [out];\n"
#define END "\nst.u32 [d0], r0; }\n"

enum { CROWD = 150 };

static ptxl_engine engine;

static void open_engine(ptxl_context_options options)
{
    use_mock_ptxas();
    options.device = runs_on_cpu(engine) ? PTXL_DEVICE_CPU : PTXL_DEVICE_GPU;
    options.stop_compiles_on_exit = 1;
    open_context(options);
}

static void require_gpu_engine(void)
{
    if (runs_on_cpu(engine))
        skip();
}

/* Loads CROWD words, and only then adds them up, since the store between may change any of them. */
static ptxl_module *load_crowded(const char *directives, unsigned max_registers)
{
    struct text ptx = {0};
    text_format(&ptx, HEADER ".entry k(.param .u64 out) %s" BEGIN ".reg .u32 v<%d>;\n", directives, CROWD);
    for (int i = 0; i < CROWD; i++)
        text_format(&ptx, "ld.volatile.u32 v%d, [d0+%d];\n", i, 4 + 4 * i);
    text_put(&ptx, "bar.sync 0; ld.volatile.u32 r0, [d0+4]; bar.sync 0;\n");
    for (int i = 0; i < CROWD; i++)
        text_format(&ptx, "mad.lo.u32 r0, r0, 3, v%d;\n", i);
    text_put(&ptx, END);
    ptxl_module *module = load_with(ptx.bytes, ptx.size, (ptxl_module_options){.max_registers = max_registers});
    text_release(&ptx);
    return module;
}

static void expect_crowded_sum(ptxl_kernel *kernel, uint32_t block, ptxl_engine on)
{
    uint32_t words[CROWD + 1] = {0}, expected = 7;
    for (uint32_t i = 0; i < CROWD; i++)
        expected = 3 * expected + (words[i + 1] = 7 + 11 * i);
    run_words(kernel, (ptxl_launch_options){.block = {block}, .engine = on}, words, CROWD + 1);
    assert_int_equal(words[0], expected);
}

static void code_is_made_again_for_a_larger_block(void **state)
{
    (void)state;
    open_engine((ptxl_context_options){0});
    ptxl_kernel *kernel = kernel_of(load_crowded("", 0), NULL);
    static const uint32_t blocks[] = {32, 1024, 400, 64, 1000};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        expect_crowded_sum(kernel, blocks[i], engine);
}

static ptxl_cubin *compile(ptxl_module *module)
{
    void *bytes;
    size_t size;
    ptxl_cubin *cubin;
    CHECK(ptxl_compile(module, PTXL_ENGINE_QUICK, &bytes, &size, &fixture.error));
    CHECK(ptxl_cubin_read(bytes, size, NULL, &cubin, &fixture.error));
    CHECK(ptxl_cubin_check(cubin, NULL, &fixture.error));
    ptxl_free(bytes);
    return cubin;
}

static void a_cubin_keeps_to_the_stated_registers(void **state)
{
    (void)state;
    /* A multiprocessor has 65,536 registers, which it grants to four warps at a time. */
    static const struct {
        const char *directives;
        unsigned option, least, most;
    } rows[] = {
        {"", 0, 48, 64},
        {"", 100, 84, 100},
        {"", 8, 16, 32},
        {".maxnreg 80", 40, 64, 80},
        {".maxntid 256", 0, CROWD, 255},
        {".maxntid 256", 72, 56, 72},
        {".reqntid 32, 13", 0, 112, 128},
        {".maxntid 128 .minnctapersm 5", 0, 80, 96},
    };
    open_engine((ptxl_context_options){0});
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        ptxl_cubin *cubin = compile(load_crowded(rows[i].directives, rows[i].option));
        ptxl_function_description kernel = {.size = sizeof kernel};
        ptxl_cubin_describe_function(cubin, 0, &kernel);
        assert_in_range(kernel.registers, rows[i].least, rows[i].most);
        ptxl_cubin_free(cubin);
    }
    assert_int_equal(count_compiles(), 0);
}

static void a_cubin_brings_its_own_variables(void **state)
{
    (void)state;
    open_engine((ptxl_context_options){0});
    ptxl_cubin *cubin = compile(
        load(HEADER ".global .u32 words[4] = {1, 20};\n.global .u32 zeros[100];\n.const .u32 steps[2] = {0, 300};\n"
                    ".func (.reg .u32 x) f() { .global .u32 own = 4000; ld.global.u32 x, [own]; }\n"
                    ".global .u64 pointers[3] = {generic(words) + 4, generic(steps) + 4, f};\n"
                    ".entry first(.param .u64 out)" BEGIN ".global .u32 own = 50000; ld.global.u32 r0, [own];\n"
                    "ld.global.u64 d1, [pointers]; ld.u32 r1, [d1]; add.u32 r0, r0, r1;\n"
                    "ld.global.u64 d1, [pointers+8]; ld.u32 r1, [d1]; add.u32 r0, r0, r1;\n"
                    "cvta.const.u64 d2, steps; sub.u64 d1, d1, d2; cvt.u32.u64 r1, d1; add.u32 r0, r0, r1;\n"
                    "ld.global.u64 d1, [pointers+16]; shape: .callprototype (.reg .u32 _) _ (); call (r1), d1, shape;\n"
                    "add.u32 r0, r0, r1; st.global.u32 [zeros+396], r0;" END ".entry second(.param .u64 out)" BEGIN
                    "ld.global.u32 r0, [zeros+396];" END));
    size_t size;
    const void *bytes = ptxl_cubin_bytes(cubin, &size);
    ptxl_module *module = load_with(bytes, size, (ptxl_module_options){.language = PTXL_LANGUAGE_CUBIN});
    ptxl_cubin_free(cubin);
    assert_int_equal(run_on(kernel_of(module, "second"), PTXL_ENGINE_AUTO), 0);
    assert_int_equal(run_on(kernel_of(module, "first"), PTXL_ENGINE_AUTO), 54324);
    assert_int_equal(run_on(kernel_of(module, "second"), PTXL_ENGINE_AUTO), 54324);
}

static void what_quick_cannot_take_is_declined_by_name(void **state)
{
    (void)state;
    open_engine((ptxl_context_options){0});
    ptxl_launch_options options = {.size = sizeof options, .engine = engine};
    ptxl_kernel *kernel = kernel_of(load(HEADER ".entry k() { .reg .u32 r;\nvadd.u32.u32.u32 r, 40, 2; }"), NULL);
    REFUSED(ptxl_prepare(kernel, &options, NULL, &fixture.error), PTXL_ERROR_DECLINED, "vadd");
    assert_int_equal(ptxl_error_line(fixture.error), 5);
    kernel = kernel_of(load(".version 8.8\n.target sm_100\n.address_size 64\n.entry k() {}"), NULL);
    REFUSED(ptxl_prepare(kernel, &options, NULL, &fixture.error), PTXL_ERROR_DECLINED, "sm_100");
}

static void auto_never_drops_inline_sass(void **state)
{
    (void)state;
    open_engine((ptxl_context_options){.no_quick = 1});
    ptxl_kernel *kernel = kernel_of(load(HEADER ".func (.reg .u32 x) f(.reg .u32 y) { sass { BREV x, y; } }\n"
                                                ".entry k(.param .u64 out)" BEGIN "call (r0), f, (6);" END),
                                    NULL);
    uint32_t word = 0;
    assert_int_equal(run_words(kernel, (ptxl_launch_options){0}, &word, 1), engine);
    assert_int_equal(word, 0x60000000);
    ptxl_launch_options other = {.size = sizeof other,
                                 .engine = runs_on_cpu(engine) ? PTXL_ENGINE_CPU : PTXL_ENGINE_INTERP};
    REFUSED(ptxl_prepare(kernel, &other, NULL, &fixture.error), PTXL_ERROR_DECLINED, "inline SASS");
}

#define COUNTER ".global .u32 count;\n.const .u32 step = 1;\n"
#define COUNT "ld.const.u32 r1, [step]; atom.global.add.u32 r0, [count], r1;"

static void auto_moves_through_the_engines_and_keeps_the_state(void **state)
{
    (void)state;
    require_gpu_engine();
    open_engine((ptxl_context_options){0});
    ptxl_module *module = load(HEADER COUNTER ".entry k(.param .u64 out)" BEGIN COUNT "nanosleep.u32 500000;" END);
    uint32_t count = 0, step = 5;
    static const ptxl_engine order[] = {PTXL_ENGINE_INTERP, PTXL_ENGINE_QUICK, PTXL_ENGINE_NATIVE};
    for (int stage = 0, launches = 0; stage < 2; launches++, count += step) {
        uint32_t word = 0;
        step += 2;
        CHECK(ptxl_module_write_variable(module, "step", 0, &step, sizeof step, NULL, &fixture.error));
        ptxl_engine taken = run_words(kernel_of(module, NULL), (ptxl_launch_options){0}, &word, 1);
        stage += launches > 0 && taken != order[stage];
        assert_int_equal(taken, order[stage]);
        assert_int_equal(word, count);
        assert_in_range(launches, 0, 200000);
    }
}

/* The kernel spins for a millisecond, which the mock compiler makes `native_nanoseconds`. Gives the engines of the
 * launches from native's first on, as letters. */
static const char *engines_after_native(const char *native_nanoseconds)
{
    enum { LAUNCHES = 10 };
    static char letters[LAUNCHES + 1];
    char script[64];
    snprintf(script, sizeof script, "s/1000001/%s/", native_nanoseconds);
    put_file("edit", script);
    open_engine((ptxl_context_options){.no_cache = 1});
    ptxl_kernel *kernel = kernel_of(
        load(HEADER COUNTER ".entry k(.param .u64 out)" BEGIN "mov.u64 d1, %globaltimer; add.u64 d1, d1, 1000001;\n"
                            "AGAIN: mov.u64 d2, %globaltimer; setp.lt.u64 p, d2, d1; @p bra AGAIN;\n" COUNT END),
        NULL);
    for (uint32_t count = 0, seen = 0; seen < LAUNCHES; count++) {
        uint32_t word = 0;
        ptxl_engine taken = run_words(kernel, (ptxl_launch_options){0}, &word, 1);
        if (seen || taken == PTXL_ENGINE_NATIVE)
            letters[seen++] = ptxl_engine_name(taken)[0];
        assert_int_equal(word, count);
        assert_in_range(count, 0, 30000);
    }
    return letters;
}

/* A host that stalls can spoil a timing, and rightly ends the race, so each outcome has a few tries. */
static void auto_returns_to_quick_only_from_slower_native_code(void **state)
{
    (void)state;
    require_gpu_engine();
    static const char *const rows[][2] = {{"50000000", "nnqnqnqqqq"}, {"1", "nnnnnnnnnn"}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        const char *letters = "";
        for (int tries = 0; tries < 5 && strcmp(letters, rows[i][1]) != 0; tries++)
            letters = engines_after_native(rows[i][0]);
        assert_string_equal(letters, rows[i][1]);
    }
}

static ptxl_engine first_choice(const char *ptx, uint32_t grid)
{
    ptxl_engine taken;
    ptxl_launch_options options = {.size = sizeof options, .grid = {grid}, .block = {256}};
    CHECK(ptxl_prepare(kernel_of(load(ptx), NULL), &options, &taken, &fixture.error));
    return taken;
}

static void auto_starts_a_large_launch_on_quick(void **state)
{
    (void)state;
    require_gpu_engine();
    static const char ptx[] = HEADER COUNTER ".entry k(.param .u64 out)" BEGIN COUNT END;
    open_engine((ptxl_context_options){0});
    assert_int_equal(first_choice(ptx, 1), PTXL_ENGINE_INTERP);
    assert_int_equal(first_choice(ptx, 1 << 24), PTXL_ENGINE_QUICK);
    open_engine((ptxl_context_options){.no_quick = 1});
    assert_int_equal(first_choice(ptx, 1 << 24), PTXL_ENGINE_INTERP);
}

/* What one of our engines stores, the other can use. */
static void addresses_pass_between_quick_and_the_other_engine(void **state)
{
    (void)state;
    open_engine((ptxl_context_options){0});
    ptxl_module *module = load(
        HEADER ".const .u32 steps[2] = {1, 20};\n.global .u64 kept[2];\n.func (.reg .u32 x) f() { mov.u32 x, 300; }\n"
               ".entry keep(.param .u64 out)" BEGIN "mov.u64 d1, f; cvta.const.u64 d2, steps;\n"
               "st.global.u64 [kept], d1; st.global.u64 [kept+8], d2; mov.u32 r0, 0;" END
               ".entry use(.param .u64 out)" BEGIN "ld.global.u64 d1, [kept]; ld.global.u64 d2, [kept+8];\n"
               "shape: .callprototype (.reg .u32 _) _ (); call (r0), d1, shape; ld.u32 r1, [d2]; add.u32 r0, r0, r1;\n"
               "cvta.to.const.u64 d2, d2; ld.const.u32 r1, [d2+4]; add.u32 r0, r0, r1;" END);
    ptxl_engine engines[] = {engine, runs_on_cpu(engine) ? PTXL_ENGINE_CPU : PTXL_ENGINE_INTERP};
    for (int i = 0; i < 2; i++) {
        run_on(kernel_of(module, "keep"), engines[i]);
        assert_int_equal(run_on(kernel_of(module, "use"), engines[1 - i]), 321);
    }
}

int main(int argc, char **argv)
{
    engine = harness_parse_arguments(argc, argv);
    if (!runs_on_cpu(engine)) {
        require_gpu();
        struct harness probe = harness_open(engine);
        harness_close(&probe);
    }
    const struct CMUnitTest tests[] = {
        TEST(code_is_made_again_for_a_larger_block),
        TEST(a_cubin_keeps_to_the_stated_registers),
        TEST(a_cubin_brings_its_own_variables),
        TEST(what_quick_cannot_take_is_declined_by_name),
        TEST(auto_never_drops_inline_sass),
        TEST(auto_moves_through_the_engines_and_keeps_the_state),
        TEST(auto_starts_a_large_launch_on_quick),
        TEST(addresses_pass_between_quick_and_the_other_engine),
        TEST(auto_returns_to_quick_only_from_slower_native_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
