/* What a module does on the engine that the first argument names: its variables, its addresses and its limits. */
#include "runtime/fixture.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define BEGIN "(.param .u64 out) {\n.reg .u32 r<8>; .reg .u64 d<8>; .reg .pred p; ld.param.u64 d0, [out];\n"
#define END "\nst.u32 [d0], r0; }\n"

static ptxl_engine engine;

static void open_engine(void)
{
    use_mock_ptxas();
    open_context((ptxl_context_options){.device = runs_on_cpu(engine) ? PTXL_DEVICE_CPU : PTXL_DEVICE_GPU,
                                        .stop_compiles_on_exit = 1});
}

static uint32_t run(ptxl_module *module, const char *kernel)
{
    return run_on(kernel_of(module, kernel), engine);
}

static void write_word(ptxl_module *module, const char *name, size_t offset, uint32_t word)
{
    CHECK(ptxl_module_write_variable(module, name, offset, &word, sizeof word, NULL, &fixture.error));
}

static void kernels_and_the_host_share_variables(void **state)
{
    (void)state;
    open_engine();
    ptxl_module *module =
        load(HEADER ".global .u8 odd = 1;\n.global .align 1024 .u32 total = 100;\n.global .u32 zeros[1000];\n"
                    ".const .u32 steps[3] = {1, 2};\n.global .u32 _ZN5stats4hitsE = 9;\n"
                    ".entry add" BEGIN "ld.const.u32 r1, [steps+4]; atom.global.add.u32 r0, [total], r1;" END
                    ".entry get" BEGIN "ld.global.u32 r0, [total]; ld.global.u32 r1, [zeros+3996]; add.u32 r0, r0, r1;"
                    "ld.const.u32 r1, [steps+8]; add.u32 r0, r0, r1;" END);
    assert_int_equal(run(module, "add"), 100);
    write_word(module, "steps", 4, 30);
    write_word(module, "steps", 8, 1000);
    assert_int_equal(run(module, "add"), 102);
    assert_int_equal(run(module, "get"), 1132);

    uint64_t address;
    size_t size;
    uint32_t word;
    CHECK(ptxl_module_find_variable(module, "total", &address, &size, &fixture.error));
    assert_true(size == 4 && address % 1024 == 0);
    CHECK(ptxl_memory_read(fixture.harness.context, &word, address, 4, NULL, &fixture.error));
    assert_int_equal(word, 132);
    CHECK(ptxl_module_read_variable(module, "stats::hits", 0, &word, 4, NULL, &fixture.error));
    assert_int_equal(word, 9);
    CHECK(ptxl_module_find_variable(module, "steps", &address, &size, &fixture.error));
    assert_true(size == 12 && address == 0);

    REFUSED(ptxl_module_read_variable(module, "steps", 9, &word, 4, NULL, &fixture.error), PTXL_ERROR_ARGUMENT,
            "4 bytes at offset 9 do not fit in steps");
    REFUSED(ptxl_module_write_variable(module, "steps", SIZE_MAX, &word, 4, NULL, &fixture.error), PTXL_ERROR_ARGUMENT,
            "do not fit");
    REFUSED(ptxl_module_find_variable(module, "totl", NULL, NULL, &fixture.error), PTXL_ERROR_NOT_FOUND,
            "did you mean 'total'?");
}

static void initialisers_hold_addresses_of_globals(void **state)
{
    (void)state;
    open_engine();
    ptxl_module *module =
        load(HEADER ".global .u32 values[3] = {10, 20, 30};\n.global .u64 second = generic(values) + 4;\n"
                    ".const .u64 third = values + 8;\n.global .u8 low[2] = {0xFF(values + 4), 0xFF00(values + 4)};\n"
                    ".entry k" BEGIN "ld.global.u64 d1, [second]; ld.u32 r0, [d1]; ld.const.u64 d1, [third];"
                    "ld.global.u32 r1, [d1]; add.u32 r0, r0, r1;" END ".entry own" BEGIN
                    ".const .u64 first = values; .global .u32 kept = 5;\n"
                    "ld.const.u64 d1, [first]; ld.global.u32 r1, [d1]; atom.global.add.u32 r0, [kept], r1;" END);
    assert_int_equal(run(module, "k"), 50);
    assert_int_equal(run(module, "own"), 5);
    assert_int_equal(run(module, "own"), 15);
    uint64_t address;
    uint16_t low;
    CHECK(ptxl_module_find_variable(module, "values", &address, NULL, &fixture.error));
    CHECK(ptxl_module_read_variable(module, "low", 0, &low, 2, NULL, &fixture.error));
    assert_int_equal(low, (address + 4) & 0xffff);
}

static void initialisers_hold_addresses_of_functions_and_constants(void **state)
{
    (void)state;
    open_engine();
#define CALL_D1 "{ shape: .callprototype (.reg .u32 _) _ (.reg .u32 _); call (r0), d1, (r0), shape; }\n"
    ptxl_module *module =
        load(HEADER ".func (.reg .u32 y) twice(.reg .u32 x) { add.u32 y, x, x; ret; }\n"
                    ".func (.reg .u32 y) next(.reg .u32 x) { add.u32 y, x, 1; ret; }\n"
                    ".const .u32 seeds[2] = {3, 20};\n.global .u64 seed = generic(seeds) + 4;\n"
                    ".global .u64 table[2] = {twice, next};\n.const .u64 last = next;\n.global .u64 chosen;\n"
                    ".entry choose" BEGIN "mov.u64 d1, twice; st.global.u64 [chosen], d1; ld.global.u64 d2, [table];"
                    "setp.eq.u64 p, d1, d2; selp.u32 r0, 1, 0, p;" END ".entry apply" BEGIN
                    "ld.global.u64 d1, [seed]; ld.u32 r0, [d1]; ld.global.u64 d1, [table+8];" CALL_D1
                    "ld.global.u64 d1, [chosen];" CALL_D1 "ld.const.u64 d1, [last];" CALL_D1 END);
    assert_int_equal(run(module, "choose"), 1);
    assert_int_equal(run(module, "apply"), (20 + 1) * 2 + 1);
}

static void a_full_constant_bank_leaves_room_for_globals(void **state)
{
    (void)state;
    open_engine();
    ptxl_module *module =
        load(HEADER ".const .u32 bank[16384];\n.global .u32 base = 40;\n.entry k" BEGIN
                    "ld.const.u32 r0, [bank+65532]; ld.global.u32 r1, [base]; add.u32 r0, r0, r1;" END);
    write_word(module, "bank", 65532, 2);
    assert_int_equal(run(module, NULL), 42);
}

static void recursion_goes_deeper_than_the_default_stack(void **state)
{
    (void)state;
    open_engine();
    ptxl_module *module =
        load(HEADER ".func (.reg .u32 sum) down(.reg .u32 n) { .local .u32 kept[8]; .reg .pred p; .reg .u32 m;\n"
                    "mov.u32 sum, 0; setp.eq.u32 p, n, 0; @p ret; st.local.u32 [kept+28], n; sub.u32 m, n, 1;\n"
                    "call (sum), down, (m); ld.local.u32 m, [kept+28]; mad.lo.u32 sum, sum, 3, m; ret; }\n"
                    ".entry k" BEGIN "ld.u32 r1, [d0]; call (r0), down, (r1);" END);
    uint32_t word = 100;
    uint32_t expected = 0;
    for (uint32_t n = 1; n <= word; n++)
        expected = expected * 3 + n;
    run_words(kernel_of(module, NULL), (ptxl_launch_options){.engine = engine}, &word, 1);
    assert_int_equal(word, expected);
}

static void dynamic_shared_memory_goes_past_48_kib(void **state)
{
    (void)state;
    open_engine();
    ptxl_module *module = load(HEADER ".extern .shared .align 4 .b8 pool[];\n.entry k" BEGIN
                                      "mov.u32 r0, %dynamic_smem_size; mov.u32 r1, pool; add.u32 r1, r1, r0;"
                                      "st.volatile.shared.u32 [r1+-4], r0; ld.volatile.shared.u32 r0, [r1+-4];" END);
    for (uint32_t bytes = 20 * 1024; bytes <= 60 * 1024; bytes += 20 * 1024) {
        uint32_t word = 0;
        run_words(kernel_of(module, NULL), (ptxl_launch_options){.engine = engine, .shared_bytes = bytes}, &word, 1);
        assert_int_equal(word, bytes);
    }
}

static void files_run_however_they_were_saved(void **state)
{
    (void)state;
    open_engine();
#define BODY ".target sm_75\r\n.address_size 64 // π ≈ 3\r\n.entry k" BEGIN "mov.u32 r0, 3; /* café\xff */" END
    static const char marked[] = "\xef\xbb\xbf.version 8.0\r\n" BODY;
    static const char future[] = ".version 9.9\r\n" BODY;
    assert_int_equal(run(load_with(marked, sizeof marked, (ptxl_module_options){0}), "k"), 3);
    assert_int_equal(run(load(future), "k"), 3);
    static const uint16_t wide[] = u"\uFEFF" HEADER "// π\r\n.entry k" BEGIN "mov.u32 r0, 4;" END;
    assert_int_equal(run(load_with(wide, sizeof wide, (ptxl_module_options){0}), "k"), 4);
}

enum { THREADS = 4, LAUNCHES = 25 };

static void *launch_many(void *kernel)
{
    ptxl_launch_options options = {.size = sizeof options, .engine = engine, .block = {32}};
    for (int i = 0; i < LAUNCHES; i++)
        if (ptxl_launch(kernel, &options, NULL, NULL, NULL))
            return kernel;
    return NULL;
}

static void threads_share_a_module(void **state)
{
    (void)state;
    open_engine();
    ptxl_module *module = load(HEADER ".global .u32 count;\n.entry one() { red.global.add.u32 [count], 1; }\n"
                                      ".entry ten() { red.global.add.u32 [count], 10; }");
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, launch_many, ptxl_module_kernel(module, i % 2)), 0);
    for (size_t i = 0; i < THREADS; i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        assert_null(failed);
    }
    uint32_t count;
    CHECK(ptxl_module_read_variable(module, "count", 0, &count, 4, NULL, &fixture.error));
    assert_int_equal(count, THREADS / 2 * LAUNCHES * 32 * 11);
}

static void kernels_reach_registered_memory(void **state)
{
    (void)state;
    open_engine();
    ptxl_context *context = fixture.harness.context;
    uint32_t *host = aligned_alloc(4096, 4096);
    uint64_t address;
    host[0] = 41;
    CHECK(ptxl_memory_register(context, host, 4096, &address, &fixture.error));
    fixture.harness.engine = engine;
    harness_run(&fixture.harness, load(HEADER ".entry k" BEGIN "ld.u32 r0, [d0]; add.u32 r0, r0, 1;" END), NULL,
                (ptxl_launch_options){0}, (void *[]){&address});
    assert_int_equal(host[0], 42);
    ptxl_memory_free(context, address);
    free(host);
}

int main(int argc, char **argv)
{
    engine = harness_parse_arguments(argc, argv);
    if (!runs_on_cpu(engine))
        require_gpu();
    const struct CMUnitTest tests[] = {
        TEST(kernels_and_the_host_share_variables),
        TEST(initialisers_hold_addresses_of_globals),
        TEST(initialisers_hold_addresses_of_functions_and_constants),
        TEST(a_full_constant_bank_leaves_room_for_globals),
        TEST(recursion_goes_deeper_than_the_default_stack),
        TEST(dynamic_shared_memory_goes_past_48_kib),
        TEST(files_run_however_they_were_saved),
        TEST(threads_share_a_module),
        TEST(kernels_reach_registered_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
