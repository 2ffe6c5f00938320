/* printf, malloc and free, and launches on different streams. */
#include "base/numbers.h"
#include "engines/services.h"
#include "support/snippet.h"

#include <stdio.h>
#include <unistd.h>

static char printed[1 << 16];

/* The code stores the arguments in `arguments`, and may clear %p7 to keep a thread quiet. %o0 is printf's result. */
static const struct outcome *print(void **state, uint32_t threads, const char *format, const char *code)
{
    struct text declarations = {0}, body = {0};
    declare_services(&declarations);
    declare_string(&declarations, "format", format);
    declare_string(&declarations, "word", "héllo");
    text_format(&body, ".local .align 8 .b8 arguments[128]; setp.eq.u32 %%p7, %%t, %%t; %s", code);
    text_put(&body, "@!%p7 bra DONE; cvta.global.u64 %d14, format; cvta.local.u64 %d15, arguments;"
                    "{ .param .b64 first; .param .b64 second; .param .b32 count;"
                    "st.param.b64 [first], %d14; st.param.b64 [second], %d15;"
                    "call (count), vprintf, (first, second); ld.param.b32 %o0, [count]; }");

    FILE *capture = tmpfile();
    assert_non_null(capture);
    fflush(stdout);
    int original = dup(STDOUT_FILENO);
    dup2(fileno(capture), STDOUT_FILENO);
    const struct outcome *outcome = snippet_run(
        state, (struct snippet){.block = {threads}, .declarations = declarations.bytes, .code = body.bytes});
    fflush(stdout);
    dup2(original, STDOUT_FILENO);
    close(original);
    ssize_t size = pread(fileno(capture), printed, sizeof printed - 1, 0);
    printed[MAX(size, 0)] = '\0';
    fclose(capture);
    text_release(&declarations);
    text_release(&body);
    return outcome;
}

/* clang-format off */

static void printf_formats_integers(void **state)
{
    const struct outcome *outcome = print(state, 1, "%d %u [%5x] [%-4o] %+03i %lld %#lX %hd %c 100%%\n", PTX(
        st.local.u32 [arguments], -7;  st.local.u32 [arguments+4], -7;  st.local.u32 [arguments+8], 255;
        st.local.u32 [arguments+12], 8;  st.local.u32 [arguments+16], 5;  st.local.u64 [arguments+24], -5000000000;
        st.local.u64 [arguments+32], 0xabcdef0123;  st.local.u32 [arguments+40], -2;  st.local.u32 [arguments+44], 65;
    ));
    assert_string_equal(printed, "-7 4294967289 [   ff] [10  ] +05 -5000000000 0XABCDEF0123 -2 A 100%\n");
    EXPECT(outcome, 0, 9);
}

static void printf_formats_floats_strings_and_pointers(void **state)
{
    print(state, 1, "%f %.2e %g [%8.3f] %s [%.1s] [%-8s] %s %p\n", PTX(
        st.local.f64 [arguments], 1.5;  st.local.f64 [arguments+8], -12345.678;  st.local.f64 [arguments+16], 0.0001;
        st.local.f64 [arguments+24], 3.14159;  cvta.global.u64 %d0, word;  st.local.u64 [arguments+32], %d0;
        st.local.u64 [arguments+40], %d0;  st.local.u64 [arguments+48], %d0;  st.local.u64 [arguments+56], 0;
        st.local.u64 [arguments+64], 0x1234;
    ));
    assert_string_equal(printed, "1.500000 -1.23e+04 0.0001 [   3.142] héllo [h] [héllo  ] (null) 0x1234\n");
}

static void printf_takes_a_width_from_its_arguments(void **state)
{
    print(state, 1, "[%*d]\n", PTX(st.local.u32 [arguments], 5;  st.local.u32 [arguments+4], 42;));
    assert_string_equal(printed, "[   42]\n");
}

static void each_thread_prints_a_whole_line(void **state)
{
    print(state, 70, "<%02d %03d>\n", PTX(
        st.local.u32 [arguments], %t;  mul.lo.u32 %r0, %t, 10;  st.local.u32 [arguments+4], %r0;
        rem.u32 %r0, %t, 3;  setp.eq.u32 %p7, %r0, 0;
    ));
    assert_int_equal(strlen(printed), 24 * strlen("<00 000>\n"));
    for (int t = 0; t < 70; t += 3) {
        char line[32];
        snprintf(line, sizeof line, "<%02d %03d>\n", t, t * 10);
        assert_non_null(strstr(printed, line));
    }
}

/* Each thread reads its neighbour's allocation. Asking for a terabyte must fail. */
static void malloc_gives_each_thread_memory_that_others_can_read(void **state)
{
    struct text declarations = {0};
    declare_services(&declarations);
    const struct outcome *outcome = snippet_run(state, (struct snippet){.grid = {2}, .block = {40},
                                                                        .declarations = declarations.bytes, .code = PTX(
        { .param .b64 size;  .param .b64 pointer;
          mad.wide.u32 %d0, %t, 4, 8;  st.param.b64 [size], %d0;  call (pointer), malloc, (size);
          ld.param.b64 %d1, [pointer]; }
        st.u32 [%d1+4], %g;  cvt.u32.u64 %r0, %d1;  and.b32 %o1, %r0, 15;
        mad.wide.u32 %d2, %g, 8, %data;  st.global.u64 [%d2], %d1;
        bar.sync 0;
        xor.b32 %r0, %g, 1;  mad.wide.u32 %d2, %r0, 8, %data;  ld.global.u64 %d3, [%d2];  ld.u32 %o0, [%d3+4];
        bar.sync 0;
        { .param .b64 pointer;  st.param.b64 [pointer], %d1;  call free, (pointer); }
        { .param .b64 size;  .param .b64 pointer;
          st.param.b64 [size], 0x10000000000;  call (pointer), malloc, (size);  ld.param.b64 %d1, [pointer]; }
        set.eq.u32.u64 %o2, %d1, 0;
        { .param .b64 pointer;  st.param.b64 [pointer], %d1;  call free, (pointer); }
    )});
    text_release(&declarations);
    EXPECT(outcome, 0, g ^ 1);
    EXPECT(outcome, 1, 0);
    EXPECT(outcome, 2, 0xffffffff);
}

/* It keeps much in local memory and in live registers, which is what two launches might wrongly share. */
static const char stirring_ptx[] = ".version 8.3\n.target sm_90\n.address_size 64\n" PTX(
    .entry stir(.param .u64 out, .param .u32 seed)
    {
        .local .align 4 .b32 words[64];
        .reg .b32 %i, %g, %seed, %value, %word;  .reg .b64 %base, %at;  .reg .pred %more;
        mov.u32 %g, %ctaid.x;  mov.u32 %i, %tid.x;  mad.lo.u32 %g, %g, 64, %i;  ld.param.u32 %seed, [seed];
        mov.u64 %base, words;  mov.u32 %i, 0;
    FILL:
        mad.wide.u32 %at, %i, 4, %base;  mad.lo.u32 %word, %i, %seed, %g;  st.local.u32 [%at], %word;
        add.u32 %i, %i, 1;  setp.lt.u32 %more, %i, 64;  @%more bra FILL;
        ld.param.u64 %at, [out];  mad.wide.u32 %at, %g, 4, %at;  ld.u32 %value, [%at];
    SUM:
        sub.u32 %i, %i, 1;  mad.wide.u32 %at, %i, 4, %base;  ld.local.u32 %word, [%at];  add.u32 %value, %value, %word;
        setp.ne.u32 %more, %i, 0;  @%more bra SUM;
        ld.param.u64 %at, [out];  mad.wide.u32 %at, %g, 4, %at;  st.u32 [%at], %value;
        ret;
    }
);

/* clang-format on */

static void launches_on_different_streams_leave_each_other_alone(void **state)
{
    enum { STREAMS = 3, ROUNDS = 4, BLOCKS = 4 };
    ptxl_stream streams[STREAMS];
    const struct harness *harness = *state;
    ptxl_module *module = harness_load(harness, stirring_ptx);
    uint32_t results[BLOCKS * 64];
    uint64_t buffers[STREAMS];
    for (uint32_t i = 0; i < STREAMS; i++) {
        streams[i] = harness_create_stream(harness);
        buffers[i] = harness_upload(harness, NULL, sizeof results);
    }
    ptxl_error *error = NULL;
    for (uint32_t launch = 0; launch < STREAMS * ROUNDS; launch++) {
        ptxl_launch_options options = {sizeof options, .grid = {BLOCKS}, .block = {64}, .engine = harness->engine,
                                       .stream = streams[launch % STREAMS]};
        void *arguments[] = {&buffers[launch % STREAMS], &launch};
        harness_check(ptxl_launch(ptxl_module_kernel(module, 0), &options, arguments, NULL, &error), &error);
    }
    for (uint32_t i = 0; i < STREAMS; i++) {
        harness_check(ptxl_synchronize(harness->context, streams[i], &error), &error);
        harness_destroy_stream(harness, streams[i]);
        harness_download(harness, results, buffers[i], sizeof results);
        uint32_t seeds = ROUNDS * i + STREAMS * ROUNDS * (ROUNDS - 1) / 2;
        for (uint32_t g = 0; g < COUNT_OF(results); g++)
            assert_int_equal(results[g], seeds * (63 * 64 / 2) + ROUNDS * 64 * g);
    }
    ptxl_module_free(module);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(printf_formats_integers),
        cmocka_unit_test(printf_formats_floats_strings_and_pointers),
        cmocka_unit_test(printf_takes_a_width_from_its_arguments),
        cmocka_unit_test(each_thread_prints_a_whole_line),
        cmocka_unit_test(malloc_gives_each_thread_memory_that_others_can_read),
        cmocka_unit_test(launches_on_different_streams_leave_each_other_alone),
    };
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
