#include "stress/chores.h"

#include "base/file.h"
#include "ptxlab/debug.h"
#include "ptxlab/resident.h"
#include "ptxlab/sass.h"
#include "ptxlab/vm.h"
#include "stress/meter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEADER ".version 8.0\n.target sm_75\n.address_size 64\n"

enum { THREADS = 40, TEXT_BYTES = 1024 };

void excuse_or_abort(const char *call, ptxl_error *error)
{
    bool lacks_thread = ptxl_error_status(error) == PTXL_ERROR_SYSTEM && strstr(ptxl_error_message(error), "a thread");
    if ((ptxl_error_status(error) != PTXL_ERROR_MEMORY && !lacks_thread) || !meter_take_refusal()) {
        fprintf(stderr, "%s failed with status %d: %s\n", call, (int)ptxl_error_status(error), ptxl_error_text(error));
        abort();
    }
    ptxl_error_free(error);
}

#define EXPECT(condition) expect(condition, #condition)
static void expect(bool holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "a wrong result: %s is false\n", condition);
    abort();
}

static bool is_on_gpu(const struct site *site)
{
    return ptxl_context_device(site->context) == PTXL_DEVICE_GPU;
}

static uint64_t upload(const struct site *site, const void *source, size_t size)
{
    uint64_t address;
    MUST(ptxl_memory_allocate(site->context, size, &address, &error));
    if (source)
        MUST(ptxl_memory_write(site->context, address, source, size, site->stream, &error));
    return address;
}

static void download(const struct site *site, void *destination, uint64_t address, size_t size)
{
    MUST(ptxl_memory_read(site->context, destination, address, size, site->stream, &error));
    ptxl_memory_free(site->context, address);
}

/* ---- Kernels, whose thread t stores 3t + seed ---- */

static size_t write_ptx(char text[TEXT_BYTES], uint32_t seed)
{
    return (size_t)snprintf(text, TEXT_BYTES,
                            HEADER ".global .u32 total;\n.const .u32 three = 3;\n"
                                   ".func (.reg .u32 y) scale(.reg .u32 x) { .reg .u32 k; ld.const.u32 k, [three];\n"
                                   "mad.lo.u32 y, x, k, %u; }\n"
                                   ".entry _Z4stepPj(.param .u64 out) { .reg .u32 t, v; .reg .u64 a; .reg .pred p;\n"
                                   ".local .u32 cell; mov.u32 t, %%tid.x; call (v), scale, (t);\n"
                                   "st.local.u32 [cell], v; bar.sync 0; ld.local.u32 v, [cell];\n"
                                   "LAST: ld.param.u64 a, [out]; mad.wide.u32 a, t, 4, a; st.global.u32 [a], v;\n"
                                   "setp.eq.u32 p, t, 0; @p red.global.add.u32 [total], 1; }\n",
                            seed);
}

static void check_output(const struct site *site, uint64_t output, uint32_t seed)
{
    uint32_t words[THREADS];
    download(site, words, output, sizeof words);
    for (uint32_t t = 0; t < THREADS; t++)
        EXPECT(words[t] == 3 * t + seed);
}

static ptxl_launch_options launch_options(const struct site *site)
{
    return (ptxl_launch_options){sizeof(ptxl_launch_options), .block = {THREADS}, .engine = site->engine,
                                 .stream = site->stream};
}

ptxl_module *chore_load(const struct site *site, uint32_t seed)
{
    char text[TEXT_BYTES];
    size_t size = write_ptx(text, seed);
    ptxl_module *module;
    MUST(ptxl_module_load(site->context, text, size, NULL, &module, &error));
    return module;
}

void chore_launch(const struct site *site, ptxl_module *module, uint32_t seed)
{
    ptxl_kernel *kernel;
    ptxl_launch_options options = launch_options(site);
    uint64_t output = upload(site, NULL, THREADS * sizeof(uint32_t));
    MUST(ptxl_module_find_kernel(module, "step", &kernel, &error));
    EXPECT(strstr(ptxl_kernel_display_name(kernel), "step"));
    MUST(ptxl_launch(kernel, &options, (void *[]){&output}, NULL, &error));
    MUST(ptxl_synchronize(site->context, site->stream, &error));
    check_output(site, output, seed);
}

uint32_t chore_count_launches(const struct site *site, ptxl_module *module)
{
    uint32_t total;
    MUST(ptxl_module_read_variable(module, "total", 0, &total, sizeof total, site->stream, &error));
    return total;
}

void chore_run_ptx(const struct site *site, uint32_t seed)
{
    ptxl_module *module = chore_load(site, seed);
    MUST(ptxl_module_write_variable(module, "total", 0, &seed, sizeof seed, site->stream, &error));
    chore_launch(site, module, seed);
    EXPECT(chore_count_launches(site, module) == seed + 1);
    ptxl_module_free(module);
}

/* From a file, and into the caller's own memory. */
static void run_cuda(const struct site *site, uint32_t seed)
{
    if (site->engine != PTXL_ENGINE_AUTO)
        return;
    static const char source[] = "__global__ void step(unsigned *out) { out[threadIdx.x] = 3 * threadIdx.x + SEED; }";
    char path[PATH_MAX], define[32];
    int file = file_create_in_memory();
    EXPECT(!file_write_descriptor(file, source, sizeof source - 1) && path_format(path, "/proc/self/fd/%d", file));
    snprintf(define, sizeof define, "SEED=%u", seed);
    ptxl_module_options options = {sizeof options, "step.cu", PTXL_LANGUAGE_CUDA,
                                   .defines = (const char *[]){define, NULL}};
    ptxl_launch_options launch = launch_options(site);
    ptxl_description description = {.size = sizeof description};
    ptxl_module *module;
    _Alignas(4096) uint32_t words[1024];
    uint64_t output;
    ptxl_context_describe(site->context, &description);
    MUST(ptxl_module_load_file(site->context, path, &options, &module, &error));
    MUST(ptxl_memory_register(site->context, words, sizeof words, &output, &error));
    MUST(ptxl_prepare(ptxl_module_kernel(module, 0), &launch, NULL, &error));
    MUST(ptxl_launch(ptxl_module_kernel(module, 0), &launch, (void *[]){&output}, NULL, &error));
    check_output(site, output, seed);
    ptxl_module_free(module);
    file_close(file);
}

static ptxl_cubin *compile_to_cubin(const struct site *site, uint32_t seed)
{
    ptxl_module *module = chore_load(site, seed);
    ptxl_binary *binary;
    ptxl_cubin *cubin;
    void *bytes;
    size_t size;
    char *passes = NULL;
    MUST((ptxl_free(passes), ptxl_dump_passes(module, "all", &passes, NULL, &error)));
    EXPECT(strstr(passes, "STG"));
    MUST(ptxl_compile(module, PTXL_ENGINE_QUICK, &bytes, &size, &error));
    MUST(ptxl_binary_create(bytes, size, NULL, &binary, &error));
    MUST(ptxl_binary_read_cubin(binary, 0, &cubin, &error));
    ptxl_binary_free(binary);
    ptxl_free(bytes);
    ptxl_free(passes);
    ptxl_module_free(module);
    return cubin;
}

static void run_machine_code(const struct site *site, uint32_t seed)
{
    if (site->engine != PTXL_ENGINE_QUICK && site->engine != PTXL_ENGINE_QUICK_CPU)
        return;
    ptxl_cubin *cubin = compile_to_cubin(site, seed);
    ptxl_disassemble_options bare = {sizeof bare, .omit_control_codes = 1};
    ptxl_module_options options = {sizeof options, .language = PTXL_LANGUAGE_SASS};
    ptxl_module *module;
    char *text;
    size_t size;
    MUST(ptxl_cubin_check(cubin, NULL, &error));
    MUST(ptxl_cubin_disassemble(cubin, &bare, &text, &size, &error));
    MUST(ptxl_module_load(site->context, text, size, &options, &module, &error));
    chore_launch(&(struct site){site->context, PTXL_ENGINE_AUTO, site->stream}, module, seed);
    EXPECT(chore_count_launches(site, module) == 1);
    ptxl_module_free(module);
    ptxl_free(text);
    ptxl_cubin_free(cubin);
}

/* A debugger that has run out of memory in a move stays stopped, so the whole session is what can be done again. */
static ptxl_status debug_to_the_end(const struct site *site, ptxl_kernel *kernel, uint64_t output, ptxl_error **error)
{
    ptxl_launch_options options = launch_options(site);
    ptxl_debugger *debugger = NULL;
    ptxl_status status = ptxl_debugger_create(kernel, &options, (void *[]){&output}, &debugger, error);
    static const ptxl_debug_motion motions[] = {PTXL_DEBUG_STEP, PTXL_DEBUG_BACK, PTXL_DEBUG_CONTINUE};
    for (size_t i = 0; i < sizeof motions / sizeof *motions && !status; i++)
        status = ptxl_debug_move(debugger, motions[i], PTXL_SCOPE_LAUNCH, error);
    ptxl_debugger_free(debugger);
    return status;
}

/* In a context of its own, since going backwards restores every buffer. */
static void debug(const struct site *site, uint32_t seed)
{
    if (is_on_gpu(site))
        return;
    ptxl_context_options settings = {sizeof settings, PTXL_DEVICE_CPU, .no_cache = 1};
    struct site own = {.engine = site->engine};
    MUST(ptxl_context_create(&settings, &own.context, &error));
    ptxl_module *module = chore_load(&own, seed);
    uint64_t output = upload(&own, NULL, THREADS * sizeof(uint32_t));
    MUST(debug_to_the_end(&own, ptxl_module_kernel(module, 0), output, &error));
    check_output(&own, output, seed);
    ptxl_module_free(module);
    ptxl_context_free(own.context);
}

static void run_resident(const struct site *site, uint32_t seed)
{
    if (site->engine != PTXL_ENGINE_CPU && site->engine != PTXL_ENGINE_INTERP)
        return;
    char text[TEXT_BYTES];
    size_t size = write_ptx(text, seed + 1);
    ptxl_resident_options one = {sizeof one, .workers = 1, .code_bytes = 1 << 16};
    ptxl_launch_options options = {sizeof options, .block = {THREADS}};
    ptxl_resident *resident;
    ptxl_resident_program *program;
    uint64_t output = upload(site, NULL, THREADS * sizeof(uint32_t));
    MUST(ptxl_resident_create(site->context, &one, &resident, &error));
    MUST(ptxl_resident_add(resident, text, size, NULL, "step", &program, &error));
    size = write_ptx(text, seed);
    MUST(ptxl_resident_replace(program, text, size, NULL, &error));
    MUST(ptxl_resident_submit(program, &options, (void *[]){&output}, NULL, &error));
    MUST(ptxl_resident_wait(resident, PTXL_ALL_JOBS, 60, &error));
    ptxl_resident_program_free(program);
    ptxl_resident_free(resident);
    check_output(site, output, seed);
}

/* ---- Programs ---- */

static void evaluate_batch(const struct site *site, uint32_t seed)
{
    if (site->engine == PTXL_ENGINE_AUTO || site->engine == PTXL_ENGINE_NATIVE)
        return;
    bool is_direct = site->engine == PTXL_ENGINE_QUICK || site->engine == PTXL_ENGINE_QUICK_CPU;
    ptxl_batch_options options = {sizeof options, PTXL_F32,
                                  .method = is_direct ? PTXL_METHOD_DIRECT : PTXL_METHOD_INTERPRETER};
    ptxl_programs *programs;
    ptxl_batch *batch;
    char text[TEXT_BYTES];
    size_t size = (size_t)snprintf(text, sizeof text, "x + %u\nsqrt(x) * x\n", seed % 1000);
    float values[2][2];
    ptxl_evaluation evaluation = {sizeof evaluation,
                                  .rows = 2,
                                  .variables = 1,
                                  .data = upload(site, (float[]){4, 9}, 2 * sizeof(float)),
                                  .output = upload(site, NULL, sizeof values),
                                  .stream = site->stream};
    MUST(ptxl_programs_create(NULL, &programs, &error));
    MUST(ptxl_programs_add_formulas(programs, text, size, NULL, &error));
    MUST(ptxl_batch_create(site->context, &options, &batch, &error));
    MUST(ptxl_batch_set_programs(batch, programs, site->stream, &error));
    MUST(ptxl_batch_evaluate(batch, &evaluation, NULL, &error));
    download(site, values, evaluation.output, sizeof values);
    EXPECT(values[0][0] == 4 + seed % 1000 && values[0][1] == 9 + seed % 1000);
    EXPECT(values[1][0] == 8 && values[1][1] == 27);
    ptxl_batch_free(batch);
    ptxl_programs_free(programs);
    ptxl_memory_free(site->context, evaluation.data);
}

static void run_machine(const struct site *site, uint32_t seed)
{
    static const char source[] =
        HEADER ".func (.param .b32 r) twice(.param .b32 a) { .reg .b32 v; ld.param.b32 v, [a]; add.u32 v, v, v;\n"
               "st.param.b32 [r], v; ret; }\n";
    static const ptxl_token tokens[] = {PTXL_VM_VARIABLE, PTXL_VM_FIRST_FUNCTION};
    if (site->engine != (is_on_gpu(site) ? PTXL_ENGINE_NATIVE : PTXL_ENGINE_CPU))
        return;
    ptxl_vm_options options = {sizeof options, .functions = (const char *[]){"twice", NULL}};
    ptxl_token_arrays programs = {sizeof programs, upload(site, tokens, sizeof tokens), .programs = 1, .length = 2};
    ptxl_vm_run_options run = {sizeof run,
                               .rows = 1,
                               .variables = 1,
                               .data = upload(site, &seed, sizeof seed),
                               .output = upload(site, NULL, sizeof seed),
                               .stream = site->stream};
    ptxl_vm *vm;
    uint32_t result;
    MUST(ptxl_vm_create(site->context, source, sizeof source - 1, &options, &vm, &error));
    MUST(ptxl_vm_run(vm, &programs, &run, &error));
    download(site, &result, run.output, sizeof result);
    EXPECT(result == 2 * seed);
    ptxl_vm_free(vm);
    ptxl_memory_free(site->context, run.data);
    ptxl_memory_free(site->context, programs.tokens);
}

const struct chore chores[] = {
    {"ptx", chore_run_ptx},     {"cuda", run_cuda},        {"machine code", run_machine_code}, {"debugger", debug},
    {"resident", run_resident}, {"batch", evaluate_batch}, {"stack machine", run_machine},     {0},
};
