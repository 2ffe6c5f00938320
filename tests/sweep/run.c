/* Runs batches through the public API. */
#include "base/numbers.h"
#include "quick/quick.h"
#include "sweep.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

ptxl_context *context_open(ptxl_device device)
{
    ptxl_context_options options = {.size = sizeof options, .device = device, .no_cache = 1};
    ptxl_context *context = NULL;
    ptxl_error *error = NULL;
    if (ptxl_context_create(&options, &context, &error) != PTXL_OK) {
        puts(ptxl_error_message(error));
        ptxl_error_free(error);
        return NULL;
    }
    return context;
}

bool runs_quick(ptxl_context *gpu)
{
    ptxl_description description = {.size = sizeof description};
    ptxl_context_describe(gpu, &description);
    return description.gpu_sm == QUICK_SM;
}

static bool launch(ptxl_context *context, ptxl_module *module, ptxl_engine engine, const struct batch *batch,
                   struct output *outputs, ptxl_error **error)
{
    size_t rows = (size_t)batch->count * batch->cases;
    size_t input_bytes = rows * sizeof *batch->inputs, output_bytes = rows * sizeof *outputs;
    uint64_t out, zero = 0;
    if (ptxl_memory_allocate(context, output_bytes + input_bytes, &out, error) != PTXL_OK)
        return false;
    uint64_t in = out + output_bytes;
    void *arguments[] = {&in, &out, &zero};
    ptxl_launch_options options = {.size = sizeof options,
                                   .grid = {(uint32_t)divide_up(batch->cases, BLOCK_THREADS), 1 + batch->extra_copies},
                                   .block = {MIN(batch->cases, BLOCK_THREADS)},
                                   .engine = engine};
    bool done = ptxl_memory_write(context, in, batch->inputs, input_bytes, NULL, error) == PTXL_OK &&
                ptxl_launch(ptxl_module_kernel(module, 0), &options, arguments, NULL, error) == PTXL_OK &&
                ptxl_synchronize(context, NULL, error) == PTXL_OK &&
                ptxl_memory_read(context, outputs, out, output_bytes, NULL, error) == PTXL_OK;
    ptxl_memory_free(context, out);
    return done;
}

struct output *batch_run(const struct batch *batch, ptxl_context *context, ptxl_engine engine)
{
    struct text ptx = {0};
    kernel_write(batch, &ptx);
    struct output *outputs = checked(malloc((size_t)batch->count * batch->cases * sizeof *outputs));
    ptxl_module *module = NULL;
    ptxl_error *error = NULL;
    const char *ptxas_options[] = {batch->ptxas_option, NULL};
    ptxl_module_options options = {.size = sizeof options, .ptxas_options = ptxas_options};
    if (ptxl_module_load(context, ptx.bytes, ptx.size, &options, &module, &error) != PTXL_OK ||
        !launch(context, module, engine, batch, outputs, &error)) {
        printf("%s cannot run the batch that begins with %s: %s\n", ptxl_engine_name(engine),
               batch->probes->opcode->spelling, ptxl_error_text(error));
        ptxl_error_free(error);
        free(outputs);
        outputs = NULL;
    }
    ptxl_module_free(module);
    text_release(&ptx);
    return outputs;
}

size_t compare_engine(const struct batch *batch, ptxl_context *context, ptxl_engine engine, const char *reference_name,
                      const struct output *reference)
{
    struct output *outputs = batch_run(batch, context, engine);
    size_t wrong = batch_compare(batch, ptxl_engine_name(engine), outputs, reference_name, reference);
    free(outputs);
    return wrong;
}

size_t compare_interp(const struct batch *batch, ptxl_context *gpu, unsigned many_threads, const char *reference_name,
                      const struct output *reference)
{
    size_t wrong = compare_engine(batch, gpu, PTXL_ENGINE_INTERP, reference_name, reference);
    for (size_t first = 0, end; reference && first < batch->count; first = end) {
        const struct ir_opcode *opcode = batch->probes[first].opcode;
        for (end = first; end < batch->count && batch->probes[end].opcode == opcode;)
            end++;
        if (opcode->op == IR_OP_SET || is_ordered(opcode)) /* Thousands, made of the others' handlers. */
            continue;
        size_t row = first * batch->cases;
        struct batch alone = {
            batch->probes + first, (unsigned)(end - first), batch->cases, batch->inputs + row, 0, NULL};
        wrong += compare_engine(&alone, gpu, PTXL_ENGINE_INTERP, reference_name, reference + row);
        alone.extra_copies = many_threads / batch->cases;
        if (alone.extra_copies && !is_atomic(opcode))
            wrong += compare_engine(&alone, gpu, PTXL_ENGINE_INTERP, reference_name, reference + row);
    }
    return wrong;
}

/* ---- Every core takes batches from one list ---- */

enum { BATCH_PROBES = 128, MOST_THREADS = 64 };

struct work {
    pthread_mutex_t lock;
    const struct probe *next, *end;
    size_t (*check)(void *user, const struct batch *batch);
    void *user;
    size_t total;
};

static struct batch take_batch(struct work *work, size_t last_result)
{
    pthread_mutex_lock(&work->lock);
    work->total += last_result;
    struct batch batch = {.probes = work->next, .cases = work->next < work->end ? work->next->cases : 0};
    for (; work->next < work->end && work->next->cases == batch.cases && batch.count < BATCH_PROBES; work->next++)
        batch.count++;
    pthread_mutex_unlock(&work->lock);
    return batch;
}

static void *check_batches(void *argument)
{
    struct work *work = argument;
    for (struct batch batch = take_batch(work, 0); batch.count;) {
        batch.inputs = checked(malloc((size_t)batch.count * batch.cases * sizeof *batch.inputs));
        for (size_t i = 0; i < batch.count; i++)
            operands_generate(&batch.probes[i], batch.inputs + i * batch.cases);
        size_t result = work->check(work->user, &batch);
        free(batch.inputs);
        batch = take_batch(work, result);
    }
    return NULL;
}

size_t batches_check(const struct probe *probes, size_t count, size_t (*check)(void *user, const struct batch *batch),
                     void *user)
{
    struct work work = {PTHREAD_MUTEX_INITIALIZER, probes, probes + count, check, user, 0};
    cpu_set_t cores;
    int helpers = sched_getaffinity(0, sizeof cores, &cores) == 0 ? MIN(CPU_COUNT(&cores), MOST_THREADS) - 1 : 0;
    pthread_t threads[MOST_THREADS];
    int started = 0;
    while (started < helpers && pthread_create(&threads[started], NULL, check_batches, &work) == 0)
        started++;
    check_batches(&work);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    return work.total;
}

size_t first_cases_check(unsigned sm, size_t (*check)(void *user, const struct batch *batch), void *user)
{
    enum { CASES = 32 };
    struct probes probes;
    probes_list(&probes, sm);
    for (uint32_t i = 0; i < probes.list.count; i++)
        probes.list.items[i].cases = CASES;
    size_t wrong = batches_check(probes.list.items, probes.list.count, check, user);
    printf("%u probes, %zu wrong\n", probes.list.count, wrong);
    probes_release(&probes);
    return wrong;
}
