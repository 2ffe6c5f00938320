/* The limits of the GPU interpreter, launched and resident. */
#include "ptxlab/resident.h"
#include "stress/capped.h"

/* The first %s is for more parameters, and the second for statements. It stores v. */
#define MODULE                                                             \
    PTX_HEADER ".entry k(.param .u64 out%s) { .reg .u64 a; .reg .u32 v;\n" \
               "ld.param.u64 a, [out]; mov.u32 v, 42;\n%s st.global.u32 [a], v; }"

static struct text through(const char *space, unsigned alignment, unsigned bytes)
{
    struct text body = {0}, source = {0};
    text_format(&body, ".%s .align %u .b8 x[%u]; st.volatile.%s.u8 [x + %u], v; ld.volatile.%s.u8 v, [x + %u];", space,
                alignment, bytes, space, bytes - 1, space, bytes - 1);
    text_format(&source, MODULE, "", body.bytes);
    text_release(&body);
    return source;
}

static struct text with(const char *parameters, const char *body)
{
    struct text source = {0};
    text_format(&source, MODULE, parameters, body);
    return source;
}

static ptxl_module *load(const struct harness *harness, struct text source)
{
    ptxl_module *module = harness_load(harness, source.bytes);
    text_release(&source);
    return module;
}

static ptxl_status prepare(const struct harness *harness, struct text source, uint32_t blocks)
{
    ptxl_module *module = load(harness, source);
    ptxl_launch_options options = {sizeof options, .grid = {blocks}, .block = {64}, .engine = harness->engine};
    ptxl_status status = ptxl_prepare(ptxl_module_kernel(module, 0), &options, NULL, &error);
    ptxl_module_free(module);
    return status;
}

static void launches(void **state)
{
    assert_int_equal(run_for_word(*state, load(*state, through("local", 256, 512 << 10)), 0), 42);
    expect_refusal(prepare(*state, through("local", 1, (512 << 10) + 1), 1), PTXL_ERROR_DECLINED, "512 KiB");
    expect_refusal(prepare(*state, through("local", 512, 4), 1), PTXL_ERROR_DECLINED, "256");
    expect_done(prepare(*state, with("", ""), (1 << 30) - 1));
    expect_refusal(prepare(*state, with("", ""), 1 << 30), PTXL_ERROR_DECLINED, "warps");
}

static ptxl_resident *open_resident(const struct harness *harness, ptxl_resident_options options)
{
    ptxl_resident *resident;
    options.size = sizeof options;
    options.workers = 1;
    expect_done(ptxl_resident_create(harness->context, &options, &resident, &error));
    return resident;
}

/* A job that is taken must give 42. */
static ptxl_status try_job(const struct harness *harness, ptxl_resident *resident, struct text source, uint32_t threads)
{
    static char more[512] = {[375] = 42};
    ptxl_resident_program *program = NULL;
    ptxl_launch_options options = {sizeof options, .block = {threads}, .timeout_seconds = 100};
    uint32_t word;
    uint64_t out = harness_upload(harness, NULL, sizeof word);
    ptxl_status status = ptxl_resident_add(resident, source.bytes, source.size, NULL, NULL, &program, &error);
    status = status ? status : ptxl_resident_submit(program, &options, (void *[]){&out, more}, NULL, &error);
    status = status ? status : ptxl_resident_wait(resident, PTXL_ALL_JOBS, 100, &error);
    ptxl_resident_program_free(program);
    harness_download(harness, &word, out, sizeof word);
    text_release(&source);
    assert_int_equal(word, status ? 0 : 42);
    return status;
}

static void resident_defaults(void **state)
{
    ptxl_resident *resident = open_resident(*state, (ptxl_resident_options){0});
    const ptxl_status declined = PTXL_ERROR_DECLINED;
    expect_done(try_job(*state, resident, with("", "bar.sync 0;"), 256));
    expect_refusal(try_job(*state, resident, with("", "bar.sync 0;"), 257), declined, "257 threads");
    expect_refusal(try_job(*state, resident, with("", "bar.sync 1;"), 32), declined, "barrier");
    expect_done(try_job(*state, resident, through("shared", 1, 16384), 1));
    expect_refusal(try_job(*state, resident, through("shared", 1, 16385), 1), declined, "16384");
    expect_done(try_job(*state, resident, through("local", 1, 2048), 1));
    expect_refusal(try_job(*state, resident, through("local", 1, 2049), 1), declined, "2048");
    expect_done(try_job(*state, resident, with(", .param .b8 x[376]", "ld.param.u8 v, [x + 375];"), 1));
    expect_refusal(try_job(*state, resident, with(", .param .b8 x[377]", ""), 1), declined, "384");
    ptxl_resident_free(resident);
}

static void resident_options(void **state)
{
    const struct harness *harness = *state;
    ptxl_resident *resident = open_resident(harness, (ptxl_resident_options){.threads = 1024, .shared_bytes = 16385});
    expect_done(try_job(harness, resident, through("shared", 1, 16385), 1024));
    ptxl_resident_free(resident);
    ptxl_resident_options past[] = {{sizeof *past, .threads = 1025},
                                    {sizeof *past, .local_bytes = (1 << 20) + 1},
                                    {sizeof *past, .shared_bytes = 227 << 10}};
    for (size_t i = 0; i < COUNT_OF(past); i++)
        expect_refusal(ptxl_resident_create(harness->context, &past[i], &resident, &error), PTXL_ERROR_LIMIT, "worker");
}

/* Programs are added until one is refused, and removing one makes room again. */
static void resident_code(void **state)
{
    enum { MOST = 1 << 16 };
    static ptxl_resident_program *programs[MOST];
    ptxl_resident *resident = open_resident(*state, (ptxl_resident_options){.code_bytes = is_full() ? 0 : 1 << 16});
    struct text source = with("", "");
    ptxl_status status = PTXL_OK;
    size_t count = 0;
    while (count < MOST &&
           !(status = ptxl_resident_add(resident, source.bytes, source.size, NULL, NULL, &programs[count], &error)))
        count++;
    expect_refusal(status, PTXL_ERROR_LIMIT, is_full() ? "16777216" : "65536");
    ptxl_resident_program_free(programs[--count]);
    expect_done(try_job(*state, resident, source, 1));
    while (count)
        ptxl_resident_program_free(programs[--count]);
    ptxl_resident_free(resident);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(launches), cmocka_unit_test(resident_defaults),
                                       cmocka_unit_test(resident_options), cmocka_unit_test(resident_code)};
    return capped_main(argc, argv, tests, COUNT_OF(tests));
}
