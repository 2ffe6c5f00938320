#include "random/rig.h"

#include "base/numbers.h"
#include "driver/driver.h"

#include <string.h>

enum { THREADS_PER_MULTIPROCESSOR = 2048, BLOCKS_PER_MULTIPROCESSOR = 32, CHECKER_BLOCK = 256, STACK_BYTES = 16384 };
enum { THREAD_BYTES = 4 * RANDOM_OUTPUT_WORDS, GPU_TIMEOUT_SECONDS = 2, CPU_TIMEOUT_SECONDS = 20 };

/* Each word past the first `period` must repeat the one there, and is zeroed for the next run. One that does not sets
 * the flag. This saves copying megabytes. */
static const char checker[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".entry check(.param .u64 words, .param .u32 period, .param .u32 count, .param .u64 flag) {\n"
    ".reg .b32 i, n, a, b; .reg .b64 base, at; .reg .pred p;\n"
    "mov.u32 i, %ctaid.x; mov.u32 n, %ntid.x; mov.u32 a, %tid.x; mad.lo.u32 i, i, n, a;\n"
    "ld.param.u32 n, [period]; add.u32 i, i, n;\n"
    "ld.param.u32 a, [count]; setp.ge.u32 p, i, a; @p ret;\n"
    "ld.param.u64 base, [words]; mad.wide.u32 at, i, 4, base; ld.u32 a, [at]; st.u32 [at], 0;\n"
    "rem.u32 n, i, n; mad.wide.u32 at, n, 4, base; ld.u32 b, [at];\n"
    "ld.param.u64 at, [flag]; setp.ne.u32 p, a, b; @p st.u32 [at], i; }\n";

/* Moves the error of a failed library call into the diagnostic. */
static ptxl_status rig_accept(ptxl_status status, ptxl_error **error, struct diagnostic *diagnostic)
{
    if (status) {
        fail(diagnostic, status, "%s", ptxl_error_text(*error));
        ptxl_error_free(*error);
    }
    return status;
}

/* Set once, since the driver is slow to grow it. */
static void set_stack(void)
{
    struct gpu gpu;
    struct diagnostic ignored;
    bool pushed;
    if (gpu_open(NULL, &gpu, &ignored))
        return;
    if (!gpu_enter(&gpu, &pushed, &ignored))
        gpu.driver->context_set_limit(CUDA_LIMIT_STACK_SIZE, 2 * (size_t)STACK_BYTES);
    gpu_leave(&gpu, pushed);
    gpu_close(&gpu);
}

/* The flag is the word before the output. */
enum { FLAG_ROOM = 256 };

ptxl_status rig_open(struct rig *rig, ptxl_device device, struct diagnostic *diagnostic)
{
    ptxl_context_options options = {.size = sizeof options, .device = device, .no_cache = 1};
    ptxl_error *error = NULL;
    *rig = (struct rig){0};
    if (ptxl_context_create(&options, &rig->context, &error))
        return rig_accept(ptxl_error_status(error), &error, diagnostic);
    if (device == PTXL_DEVICE_GPU) {
        ptxl_description facts = {.size = sizeof facts};
        ptxl_context_describe(rig->context, &facts);
        rig->multiprocessors = facts.gpu_multiprocessors;
        set_stack();
    }
    uint32_t words[RANDOM_INPUT_WORDS];
    for (uint32_t i = 0; i < RANDOM_INPUT_WORDS; i++)
        words[i] = random_input(i);
    size_t threads = MAX(rig->multiprocessors * THREADS_PER_MULTIPROCESSOR, RANDOM_MAX_THREADS);
    ptxl_status status = ptxl_memory_allocate(rig->context, sizeof words, &rig->input, &error);
    if (!status)
        status = ptxl_memory_write(rig->context, rig->input, words, sizeof words, NULL, &error);
    if (!status)
        status = ptxl_memory_allocate(rig->context, FLAG_ROOM + threads * THREAD_BYTES, &rig->output, &error);
    if (!status && rig->multiprocessors)
        status = ptxl_module_load(rig->context, checker, strlen(checker), NULL, &rig->checker, &error);
    return rig_accept(status, &error, diagnostic);
}

void rig_close(struct rig *rig)
{
    ptxl_module_free(rig->checker);
    if (rig->input)
        ptxl_memory_free(rig->context, rig->input);
    if (rig->output)
        ptxl_memory_free(rig->context, rig->output);
    ptxl_context_free(rig->context);
}

ptxl_status rig_load(const struct rig *rig, const struct text *source, ptxl_language language, const char *ptxas_option,
                     ptxl_module **module, struct diagnostic *diagnostic)
{
    ptxl_module_options options = {.size = sizeof options,
                                   .name = "random.ptx",
                                   .language = language,
                                   .ptxas_options = (const char *[]){ptxas_option, NULL}};
    ptxl_error *error = NULL;
    *module = NULL;
    if (source->failed)
        return fail_memory(diagnostic);
    return rig_accept(ptxl_module_load(rig->context, source->bytes, source->size, &options, module, &error), &error,
                      diagnostic);
}

static ptxl_launch_options launch_for(const struct rig *rig, const struct random_program *program, ptxl_engine engine,
                                      enum rig_shape shape)
{
    uint32_t resident =
        MIN(THREADS_PER_MULTIPROCESSOR / (uint32_t)align_up(program->block, 32), BLOCKS_PER_MULTIPROCESSOR);
    return (ptxl_launch_options){
        .size = sizeof(ptxl_launch_options),
        .grid = {shape == ONE_WARP ? 1 : MAX(resident * rig->multiprocessors, program->grid)},
        .block = {shape == ONE_WARP ? MIN(program->block, 32) : program->block},
        .engine = engine,
        .timeout_seconds = rig->multiprocessors ? GPU_TIMEOUT_SECONDS : CPU_TIMEOUT_SECONDS,
    };
}

ptxl_status rig_prepare(const struct rig *rig, const struct random_program *program, ptxl_module *module,
                        ptxl_engine engine, enum rig_shape shape, struct diagnostic *diagnostic)
{
    ptxl_launch_options options = launch_for(rig, program, engine, shape);
    ptxl_kernel *kernel;
    ptxl_error *error = NULL;
    ptxl_status status = ptxl_module_find_kernel(module, program->kernel, &kernel, &error);
    return rig_accept(status ? status : ptxl_prepare(kernel, &options, NULL, &error), &error, diagnostic);
}

/* Checks and clears all but the first `period` words. */
static ptxl_status check_repeats(struct rig *rig, uint32_t period, uint32_t count, uint32_t *flag, ptxl_error **error)
{
    uint64_t words = rig->output + FLAG_ROOM;
    ptxl_launch_options options = {.size = sizeof options,
                                   .grid = {(uint32_t)divide_up(count - period, CHECKER_BLOCK)},
                                   .block = {CHECKER_BLOCK},
                                   .engine = PTXL_ENGINE_NATIVE};
    ptxl_status status = ptxl_launch(ptxl_module_kernel(rig->checker, 0), &options,
                                     (void *[]){&words, &period, &count, &rig->output}, NULL, error);
    return status ? status : ptxl_memory_read(rig->context, flag, rig->output, sizeof *flag, NULL, error);
}

ptxl_status rig_run(struct rig *rig, const struct random_program *program, ptxl_module *module, ptxl_engine engine,
                    enum rig_shape shape, struct rig_output *output, struct diagnostic *diagnostic)
{
    static const uint8_t zeros[FLAG_ROOM + sizeof output->words];
    ptxl_launch_options options = launch_for(rig, program, engine, shape);
    uint64_t words = rig->output + FLAG_ROOM, extra[] = {RANDOM_EXTRA};
    uint32_t block_words = options.block[0] * RANDOM_OUTPUT_WORDS, flag = 0;
    output->count = MIN(options.grid[0], program->grid) * block_words;
    size_t bytes = output->count * sizeof *output->words;
    ptxl_kernel *kernel;
    ptxl_error *error = NULL;
    ptxl_status status = ptxl_module_find_kernel(module, program->kernel, &kernel, &error);
    if (!status)
        status = ptxl_launch(kernel, &options, (void *[]){&rig->input, &words, extra}, NULL, &error);
    if (!status && options.grid[0] > program->grid)
        status = check_repeats(rig, output->count, options.grid[0] * block_words, &flag, &error);
    if (!status)
        status = ptxl_memory_read(rig->context, output->words, words, bytes, NULL, &error);
    rig_accept(status, &error, diagnostic);
    if (status != PTXL_ERROR_TIMEOUT || !rig->multiprocessors)
        ptxl_memory_write(rig->context, rig->output, zeros, FLAG_ROOM + bytes, NULL, NULL);
    if (!status && flag)
        return fail(diagnostic, PTXL_ERROR_INPUT, "thread %u of the grid does not repeat the first blocks' output",
                    flag / RANDOM_OUTPUT_WORDS);
    return status;
}

ptxl_status rig_compare(const struct rig_output *actual, const struct rig_output *expected,
                        struct diagnostic *diagnostic)
{
    for (uint32_t i = 0; i < expected->count; i++) {
        /* The hashes, in the second half of a thread's words, are in the order that they were made. */
        uint32_t word = i ^ RANDOM_OUTPUT_WORDS / 2;
        if (actual->words[word] != expected->words[word])
            return fail(diagnostic, PTXL_ERROR_INPUT, "thread %u stored 0x%08x at offset %u, not 0x%08x",
                        word / RANDOM_OUTPUT_WORDS, actual->words[word], 4 * (word % RANDOM_OUTPUT_WORDS),
                        expected->words[word]);
    }
    return PTXL_OK;
}
