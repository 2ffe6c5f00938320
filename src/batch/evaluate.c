/* One evaluation: its method, its working memory and its launches. Rows go in slabs, so that memory stays bounded. */
#include "batch/batch.h"

#include "base/numbers.h"
#include "batch/direct/direct.h"
#include "runtime/sized.h"

enum { SLAB_BYTES = 128 << 20, SPILL_BYTES = 512 << 20, CPU_SLAB_BYTES = 16 << 20, SCRATCH_ALIGNMENT = 256 };

/* Seconds, as measured on an H100 with 16 host cores. The first is for each row. */
#define SAVED_ON_A_TOKEN(type) ((type) == PTXL_F32 ? 0.5e-13 : 0.7e-13)
#define LOWERING_AN_INSTRUCTION 25e-9
#define LOADING_AT_ALL 1e-3
#define LAUNCHING_MODULES 150e-6

struct run {
    ptxl_batch *batch;
    const ptxl_evaluation *evaluation;
    struct diagnostic *diagnostic;
    struct arguments arguments;
    ptxl_method method;
    uint64_t slab_rows;
    uint32_t blocks, warps; /* The interpreter's. */
};

static ptxl_status check(const ptxl_batch *batch, const ptxl_evaluation *evaluation, struct diagnostic *diagnostic)
{
    unsigned size = type_bytes(batch->variant.type);
    if ((unsigned)evaluation->loss > PTXL_LOSS_MAE)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "%d is not a ptxl_loss", (int)evaluation->loss);
    if (batch_check_rows(evaluation->rows, diagnostic))
        return diagnostic->status;
    if (evaluation->variables > PTXL_MAX_VARIABLES)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "the data is limited to %d variables", PTXL_MAX_VARIABLES);
    if (evaluation->variables < batch->variables)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the programs have %u variables, but the data has only %u",
                    batch->variables, evaluation->variables);
    if (evaluation->loss && !evaluation->rows)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "a loss needs at least one row");
    if (!evaluation->loss && (evaluation->target || evaluation->weights))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "a target or weights were given, but no loss");
    if (!evaluation->rows || !batch->arrays.programs)
        return PTXL_OK;
    bool fails =
        batch_check_address("output", evaluation->output, size, diagnostic) ||
        (evaluation->variables && batch_check_address("data", evaluation->data, size, diagnostic)) ||
        (evaluation->loss && batch_check_address("target", evaluation->target, size, diagnostic)) ||
        (evaluation->weights && batch_check_address("weights", evaluation->weights, size, diagnostic)) ||
        (evaluation->faults && batch_check_address("faults", evaluation->faults, sizeof(uint32_t), diagnostic));
    return fails ? diagnostic->status : PTXL_OK;
}

/* ---- The method ---- */

/* Programs that stay from one evaluation to the next are lowered once the interpreter has lost as much as that costs.
 * Then no run of evaluations takes more than twice the best. */
static bool direct_would_pay(const ptxl_batch *batch, const ptxl_evaluation *evaluation, struct direct_size size)
{
    double saving = size.tokens * SAVED_ON_A_TOKEN(batch->variant.type), rows = (double)evaluation->rows;
    double cost =
        direct_is_loaded(batch, evaluation) ? 0 : size.instructions * LOWERING_AN_INSTRUCTION + LOADING_AT_ALL;
    return saving * rows > LAUNCHING_MODULES && saving * (rows + batch->rows_interpreted) > cost;
}

static bool is_capturing(const ptxl_context *context, ptxl_stream stream)
{
    int capture = 0;
    return context->on_gpu && (context->gpu.driver->stream_is_capturing(stream, &capture) || capture);
}

/* What the programs themselves may yet rule out. At best they take one instruction for each operator. */
static ptxl_method likely_method(const ptxl_batch *batch, const ptxl_evaluation *evaluation, bool allows_direct)
{
    struct direct_size least = {(double)batch->token_count, (double)batch->token_count / 2};
    if (!batch->context->on_gpu)
        return batch->longest <= STRAIGHT_MAX_TOKENS ? PTXL_METHOD_CPU : PTXL_METHOD_INTERPRETER;
    return allows_direct && direct_would_pay(batch, evaluation, least) ? PTXL_METHOD_DIRECT : PTXL_METHOD_INTERPRETER;
}

static ptxl_status choose_method(struct run *run)
{
    ptxl_batch *batch = run->batch;
    const ptxl_evaluation *evaluation = run->evaluation;
    ptxl_method asked = batch->options.method;
    bool allows_direct = direct_suits(batch, evaluation) && !is_capturing(batch->context, evaluation->stream);
    if (asked == PTXL_METHOD_DIRECT && !allows_direct)
        return fail(run->diagnostic, PTXL_ERROR_DECLINED,
                    "direct lowering needs an sm_90 GPU, a stream that is not being captured, and under 4 GiB of "
                    "values for each program");
    run->method = asked ? asked : likely_method(batch, evaluation, allows_direct);
    if (run->method != PTXL_METHOD_INTERPRETER && !batch->starts &&
        batch_read_back(batch, evaluation->stream, run->diagnostic))
        return run->diagnostic->status;
    if (!asked && run->method == PTXL_METHOD_DIRECT && !direct_would_pay(batch, evaluation, direct_measure(batch)))
        run->method = PTXL_METHOD_INTERPRETER;
    if (run->method == PTXL_METHOD_INTERPRETER && batch->starts)
        batch->rows_interpreted += (double)evaluation->rows;
    return run->method == PTXL_METHOD_DIRECT ? direct_prepare(batch, evaluation, run->diagnostic) : PTXL_OK;
}

/* ---- Working memory ---- */

static void plan_interpreter(struct run *run)
{
    const ptxl_batch *batch = run->batch;
    const ptxl_context *context = batch->context;
    uint64_t tasks = divide_up(MIN(run->slab_rows, run->evaluation->rows), CHUNK_ROWS) * batch->arrays.programs;
    run->blocks = (uint32_t)MIN(device_width(context), tasks);
    run->warps = context->on_gpu ? (uint32_t)MIN(MAX_WARPS, divide_up(tasks, run->blocks)) : 1;
    while (run->warps > 1 &&
           interpreter_shared_bytes(run->warps, batch->options.window) > context->gpu.shared_per_block)
        run->warps--;
}

/* Enough for every warp, if that is within bounds, and always enough for one. A token needs a tile at most. */
static uint64_t spill_tiles(const struct run *run)
{
    const ptxl_batch *batch = run->batch;
    uint64_t need = MIN(batch->longest, PTXL_MAX_DEPTH + PTXL_MAX_SLOTS);
    uint64_t bound = MIN(SPILL_BYTES, batch->context->on_gpu ? batch->context->gpu.memory_bytes / 32 : SPILL_BYTES / 8);
    return MAX(MIN(need * run->blocks * run->warps, bound / TILE_BYTES), need);
}

static const enum parameter scratch_parts[] = {P_NEEDS,  P_PENDING, P_CODE,  P_CHUNKS, P_PARTIALS,
                                               P_TOTALS, P_MARKS,   P_TASKS, P_SPILL};

/* Fills in offsets, and gives the size of the whole. */
static uint64_t lay_out_scratch(struct run *run)
{
    const ptxl_batch *batch = run->batch;
    uint64_t size = type_bytes(batch->variant.type), programs = batch->arrays.programs;
    uint64_t chunk_bytes = (run->evaluation->variables + EXTRA_COLUMNS) * size * CHUNK_ROWS;
    uint64_t slab_bytes = batch->context->on_gpu ? SLAB_BYTES : CPU_SLAB_BYTES;
    uint64_t chunks = MAX(slab_bytes / MAX(chunk_bytes, (programs + 1) * size), 1);
    chunks = MIN(chunks, divide_up(run->evaluation->rows, CHUNK_ROWS));
    run->slab_rows = chunks * CHUNK_ROWS;
    plan_interpreter(run);

    uint64_t *values = run->arguments.values, total = 0, has_loss = run->evaluation->loss != PTXL_LOSS_NONE;
    uint64_t is_direct = run->method == PTXL_METHOD_DIRECT;
    values[P_SPILL_TILES] = run->method == PTXL_METHOD_CPU ? 0 : spill_tiles(run);
    const uint64_t sizes[] = {2 * sizeof(uint32_t),
                              batch->token_count * 2 * size,
                              variant_code_bytes(&batch->variant, programs, batch->token_count),
                              chunks * chunk_bytes,
                              has_loss * chunks * (programs + 1) * size,
                              has_loss * programs * 2 * sizeof(double),
                              is_direct * chunks * divide_up(programs, 32) * sizeof(uint32_t),
                              is_direct * (1 + chunks * programs) * sizeof(uint32_t),
                              values[P_SPILL_TILES] * TILE_BYTES};
    for (size_t i = 0; i < COUNT_OF(scratch_parts); i++) {
        values[scratch_parts[i]] = total;
        total += align_up(sizes[i], SCRATCH_ALIGNMENT);
    }
    return total;
}

static ptxl_status allocate_scratch(struct run *run, uint64_t *scratch)
{
    uint64_t bytes = lay_out_scratch(run);
    if (scratch_allocate(run->batch->context, bytes, run->evaluation->stream, scratch, run->diagnostic))
        return run->diagnostic->status;
    for (size_t i = 0; i < COUNT_OF(scratch_parts); i++)
        run->arguments.values[scratch_parts[i]] += *scratch;
    if (run->method != PTXL_METHOD_DIRECT)
        run->arguments.values[P_TASKS] = 0;
    return PTXL_OK;
}

/* ---- Launches ---- */

static void describe_programs(struct run *run)
{
    const ptxl_batch *batch = run->batch;
    uint64_t *values = run->arguments.values;
    values[P_TOKENS] = batch->arrays.tokens;
    values[P_STARTS] = batch->starts;
    values[P_LENGTH] = batch->arrays.length;
    values[P_IS_PREFIX] = batch->arrays.order == PTXL_ORDER_PREFIX;
    values[P_CONSTANTS] = batch->arrays.constants;
    values[P_CONSTANT_COUNT] = batch->arrays.constant_count;
    values[P_PROGRAMS] = batch->arrays.programs;
    values[P_WINDOW] = batch->options.window;
    values[P_FAULTS] = run->evaluation->faults;
}

static void describe_slab(struct run *run, uint64_t first)
{
    const ptxl_evaluation *evaluation = run->evaluation;
    uint64_t *values = run->arguments.values, size = type_bytes(run->batch->variant.type);
    bool is_strided = evaluation->row_stride || evaluation->variable_stride;
    values[P_VARIABLES] = evaluation->variables;
    values[P_ROW_STRIDE] = (is_strided ? (uint64_t)evaluation->row_stride : 1) * size;
    values[P_VARIABLE_STRIDE] = (is_strided ? (uint64_t)evaluation->variable_stride : evaluation->rows) * size;
    values[P_DATA] = evaluation->data + first * values[P_ROW_STRIDE];
    values[P_TARGET] = evaluation->target ? evaluation->target + first * size : 0;
    values[P_WEIGHTS] = evaluation->weights ? evaluation->weights + first * size : 0;
    values[P_ROWS] = MIN(run->slab_rows, evaluation->rows - first);
    values[P_LOSS] = evaluation->loss;
    values[P_OUTPUT] = evaluation->output + (evaluation->loss ? 0 : first * size);
    values[P_OUTPUT_STRIDE] = evaluation->rows * size;
    values[P_IS_FIRST] = first == 0;
    values[P_TRANSLATORS] = first == 0 ? divide_up(values[P_PROGRAMS], PREPARE_THREADS) : 0;
}

static ptxl_status launch(struct run *run, enum kernel_kind kind, uint64_t blocks, uint32_t threads, uint32_t shared)
{
    ptxl_launch_options options = {
        .grid = {(uint32_t)blocks}, .block = {threads}, .shared_bytes = shared, .stream = run->evaluation->stream};
    return batch_launch(run->batch, run->batch->modules[kind], options, &run->arguments, run->diagnostic);
}

static ptxl_status gather_marks(struct run *run)
{
    const uint64_t *values = run->arguments.values;
    uint64_t words = divide_up(values[P_ROWS], CHUNK_ROWS) * divide_up(values[P_PROGRAMS], 32);
    ptxl_status status =
        scratch_clear(run->batch->context, values[P_TASKS], sizeof(uint32_t), run->evaluation->stream, run->diagnostic);
    return status ? status : launch(run, KERNEL_GATHER, divide_up(words, GATHER_THREADS), GATHER_THREADS, 0);
}

static ptxl_status run_programs(struct run *run)
{
    ptxl_batch *batch = run->batch;
    if (run->method == PTXL_METHOD_CPU)
        return straight_run(batch, &run->arguments, run->diagnostic);
    if (run->method == PTXL_METHOD_DIRECT) {
        ptxl_status status = direct_launch(batch, &run->arguments, run->evaluation->stream, run->diagnostic);
        if (status || !direct_leaves_marks(batch->direct) || (status = gather_marks(run)))
            return status;
    }
    return launch(run, KERNEL_INTERPRET, run->blocks, run->warps * WARP_LANES,
                  interpreter_shared_bytes(run->warps, batch->options.window));
}

static ptxl_status run_slab(struct run *run)
{
    const uint64_t *values = run->arguments.values;
    uint64_t packers = divide_up(values[P_ROWS], CHUNK_ROWS) * (values[P_VARIABLES] + EXTRA_COLUMNS) * WARP_LANES;
    ptxl_status status =
        launch(run, KERNEL_PREPARE, values[P_TRANSLATORS] + divide_up(packers, PREPARE_THREADS), PREPARE_THREADS, 0);
    if (!status)
        status = run_programs(run);
    if (!status && run->evaluation->loss)
        status = launch(run, KERNEL_FINISH, divide_up(values[P_PROGRAMS], FINISH_THREADS), FINISH_THREADS, 0);
    return status;
}

static ptxl_status evaluate(struct run *run)
{
    const ptxl_evaluation *evaluation = run->evaluation;
    ptxl_context *context = run->batch->context;
    uint64_t scratch;
    ptxl_status status = check(run->batch, evaluation, run->diagnostic);
    if (status || !evaluation->rows || !run->batch->arrays.programs)
        return status;
    if (choose_method(run) || allocate_scratch(run, &scratch))
        return run->diagnostic->status;
    describe_programs(run);
    status = scratch_clear(context, run->arguments.values[P_NEEDS], 2 * sizeof(uint32_t), evaluation->stream,
                           run->diagnostic);
    for (uint64_t first = 0; first < evaluation->rows && !status; first += run->slab_rows) {
        describe_slab(run, first);
        status = run_slab(run);
    }
    scratch_free(context, scratch, evaluation->stream);
    return status;
}

ptxl_status ptxl_batch_evaluate(ptxl_batch *batch, const ptxl_evaluation *evaluation, ptxl_method *method,
                                ptxl_error **error)
{
    if (!batch || !evaluation)
        return error_report_null(__func__, error);
    struct call call;
    ptxl_evaluation chosen;
    struct run run = {
        .batch = batch, .evaluation = &chosen, .diagnostic = &call.diagnostic, .method = PTXL_METHOD_INTERPRETER};
    ptxl_status status = batch_enter(batch, &call);
    if (!status)
        status = options_copy(&chosen, sizeof chosen, evaluation, &call.diagnostic);
    if (!status)
        status = evaluate(&run);
    if (!status && method)
        *method = run.method;
    return batch_leave(batch, &call, status, error);
}
