/* Each job runs a program that the GPU has never seen, and the host checks its result. */
#include "ptxlab/resident.h"
#include "base/clock.h"
#include "base/random.h"
#include "live/stand.h"
#include "runtime/mapping.h"
#include "terminal/report.h"

#include <assert.h>

enum { OPERATIONS = 20, JOBS = 2000, SIMULATED_JOBS = 20 };

struct formula {
    struct text source;
    uint32_t expected;
};

static void make_formula(struct formula *formula, uint32_t input)
{
    struct random random = {input};
    static const char *const names[] = {"add.u32", "xor.b32", "mul.lo.u32", "sub.u32"};
    uint32_t values[OPERATIONS + 1] = {input};
    formula->source.size = 0;
    text_put(&formula->source, ".version 8.0\n.target sm_75\n.address_size 64\n"
                               ".entry f(.param .u64 out, .param .u32 input) {\n"
                               ".reg .b32 %r<21>; .reg .b64 %out;\n"
                               "ld.param.u64 %out, [out]; ld.param.u32 %r0, [input];\n");
    for (unsigned i = 1; i <= OPERATIONS; i++) {
        uint64_t dice = random_next(&random);
        unsigned kind = dice % 4, other = (unsigned)(dice >> 8) % i;
        bool takes_literal = dice & 4 || other == i - 1;
        uint32_t a = values[i - 1], b = takes_literal ? (uint32_t)(dice >> 32) | 1 : values[other];
        values[i] = kind == 0 ? a + b : kind == 1 ? a ^ b : kind == 2 ? a * b : a - b;
        text_format(&formula->source, "%s %%r%u, %%r%u, %s%u;\n", names[kind], i, i - 1, takes_literal ? "" : "%r",
                    takes_literal ? b : other);
    }
    text_put(&formula->source, "st.global.u32 [%out], %r20;\n}\n");
    formula->expected = values[OPERATIONS];
}

/* Through the driver alone, so that none of our own overhead counts against the launch. */
static bool time_launches(struct stand *stand, unsigned count, double *seconds)
{
    static const char empty[] = ".version 8.0\n.target sm_75\n.address_size 64\n.entry nothing() { ret; }";
    struct gpu *gpu = &stand->context->gpu;
    const struct driver *driver = gpu->driver;
    cuda_module module = NULL;
    cuda_function function;
    struct call call;
    ptxl_status status = call_begin(&call, stand->context);
    cuda_result result = status ? 0 : gpu_load_module(gpu, &module, empty);
    if (module && !result)
        result = driver->module_function(&function, module, "nothing");
    for (unsigned i = 0; module && !result && i < count; i++) {
        double start = clock_seconds();
        result = driver->launch(function, 1, 1, 1, 1, 1, 1, 0, gpu->side_stream, NULL, NULL);
        result = result ? result : driver->stream_synchronize(gpu->side_stream);
        seconds[i] = clock_seconds() - start;
    }
    if (module)
        driver->module_unload(module);
    status = status ? status : driver_check(driver, result, "timing an empty launch", &call.diagnostic);
    return stand_accept(stand, call_end(&call, status, NULL, &stand->error));
}

static bool time_jobs(struct stand *stand, ptxl_resident *resident, struct mapping out, unsigned count, double *jobs,
                      double *from_text)
{
    uint32_t *result = out.host;
    assert(result);
    struct formula formula = {0};
    bool sound = true;
    for (uint32_t i = 0; i < count && sound; i++) {
        ptxl_resident_program *program = NULL;
        ptxl_job job;
        make_formula(&formula, i);
        *result = ~formula.expected;
        double start = clock_seconds();
        sound = stand_accept(stand, ptxl_resident_add(resident, formula.source.bytes, formula.source.size, NULL, NULL,
                                                      &program, &stand->error));
        double lowered = clock_seconds();
        sound = sound &&
                stand_accept(stand,
                             ptxl_resident_submit(program, NULL, (void *[]){&out.address, &i}, &job, &stand->error)) &&
                stand_accept(stand, ptxl_resident_wait(resident, job, 10, &stand->error)) &&
                (*result == formula.expected ||
                 !report_error(EXIT_FAILED, NULL, "resident job %u gave the wrong result", i));
        jobs[i] = clock_seconds() - lowered;
        from_text[i] = jobs[i] + lowered - start;
        ptxl_resident_program_free(program);
    }
    text_release(&formula.source);
    return sound;
}

bool measure_resident(struct stand *stand)
{
    static double launches[JOBS], jobs[JOBS], from_text[JOBS];
    unsigned count = stand->shrink == SIMULATED_SHRINK ? SIMULATED_JOBS : JOBS;
    ptxl_resident *resident = NULL;
    struct mapping out = {0};
    struct call call;
    ptxl_status status = call_begin(&call, stand->context);
    status = status ? status : mapping_create(stand->context, sizeof(uint32_t), &out, &call.diagnostic);
    bool sound = stand_accept(stand, call_end(&call, status, NULL, &stand->error)) &&
                 time_launches(stand, count, launches) &&
                 stand_accept(stand, ptxl_resident_create(stand->context, NULL, &resident, &stand->error)) &&
                 time_jobs(stand, resident, out, count, jobs, from_text);
    ptxl_resident_free(resident);
    mapping_release(stand->context, out, 0);
    if (!sound)
        return false;
    figures_add(stand->results, "resident.empty_launch_us", median(launches, count) * 1e6);
    figures_add(stand->results, "resident.job_us", median(jobs, count) * 1e6);
    figures_add(stand->results, "resident.job_vs_launch", median(jobs, count) / median(launches, count));
    figures_add(stand->results, "resident.text_to_result_us", median(from_text, count) * 1e6);
    return true;
}
