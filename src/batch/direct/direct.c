/* Shares a population out among the host's cores to be lowered, loads the modules as they come, and launches them. */
#include "batch/direct/direct.h"

#include "base/numbers.h"
#include "batch/direct/lower.h"
#include "formula/programs.h"

#include <stdlib.h>

enum { MAX_WORKERS = 64, TOKENS_PER_WORKER = 20000, SAMPLED_PROGRAMS = 64 };

struct worker {
    const struct lowering *lowering;
    uint32_t first_group, end_group;
    ARRAY(struct piece) pieces;
    struct diagnostic diagnostic;
    struct worker *recruits[2]; /* Whose threads it starts, so that the caller has to start only one. */
    pthread_t thread;
    bool has_thread;
};

struct direct {
    struct snippets snippets;
    struct code_kind kind;
    struct worker workers[MAX_WORKERS];
    ARRAY(struct piece) pieces;
    bool is_current; /* Pieces of earlier programs stay until there is time to unload them. */
    bool has_constants;
};

bool direct_suits(const ptxl_batch *batch, const ptxl_evaluation *evaluation)
{
    return (!batch->context->on_gpu || batch->context->gpu.sm == 90) &&
           (evaluation->loss || evaluation->rows <= UINT32_MAX / type_bytes(batch->variant.type));
}

static struct direct_size measure_program(const struct variant *variant, const ptxl_token *tokens, size_t length)
{
    enum { USING_THE_RESULT = 3 };
    struct direct_size size = {(double)length, USING_THE_RESULT};
    for (const ptxl_token *token = tokens; token < tokens + length; token++) {
        unsigned instructions = snippets_length(variant, PTXL_TOKEN_OP(*token));
        if (!instructions && PTXL_TOKEN_OP(*token) > PTXL_OP_RECALL)
            return (struct direct_size){0};
        size.instructions += instructions;
    }
    return size;
}

struct direct_size direct_measure(const ptxl_batch *batch)
{
    const struct population *population = &batch->population;
    uint32_t count = population->starts.count - 1, step = count / SAMPLED_PROGRAMS + 1;
    struct direct_size total = {0};
    for (uint32_t i = 0; i < count; i += step) {
        const uint32_t *start = &population->starts.items[i];
        const ptxl_token *tokens = population->tokens.items + *start;
        struct direct_size size = measure_program(&batch->variant, tokens, tokens_length(tokens, start[1] - *start));
        total.tokens += size.tokens * MIN(step, count - i);
        total.instructions += size.instructions * MIN(step, count - i);
    }
    return total;
}

static struct code_kind kind_for(const ptxl_evaluation *evaluation)
{
    return (struct code_kind){evaluation->variables, evaluation->loss, evaluation->weights != 0};
}

bool direct_is_loaded(const ptxl_batch *batch, const ptxl_evaluation *evaluation)
{
    const struct direct *direct = batch->direct;
    struct code_kind kind = kind_for(evaluation);
    return direct && direct->is_current && kind.variables == direct->kind.variables && kind.loss == direct->kind.loss &&
           kind.is_weighted == direct->kind.is_weighted;
}

bool direct_leaves_marks(const struct direct *direct)
{
    bool marks = false;
    FOR_EACH_ITEM (piece, &direct->pieces)
        marks |= piece->marks;
    return marks;
}

/* ---- Lowering and loading ---- */

static ptxl_engine machine_code_engine(const ptxl_context *context)
{
    return context->on_gpu ? PTXL_ENGINE_NATIVE : PTXL_ENGINE_AUTO;
}

static void *work(void *argument);

static void start(struct worker *worker)
{
    if (worker)
        worker->has_thread = pthread_create(&worker->thread, NULL, work, worker) == 0;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    start(worker->recruits[0]);
    start(worker->recruits[1]);
    ptxl_status status = PTXL_OK;
    for (uint32_t group = worker->first_group; group < worker->end_group && !status;) {
        if (!ARRAY_PUSH(&worker->pieces, (struct piece){.first_group = group})) {
            status = fail_memory(&worker->diagnostic);
            break;
        }
        struct piece *piece = &worker->pieces.items[worker->pieces.count - 1];
        status = lower_piece(worker->lowering, worker->end_group, piece, &worker->diagnostic);
        group += piece->groups;
    }
    worker->diagnostic.status = status;
    return NULL;
}

/* The driver finishes loading a kernel at its first launch. That is left until then, when the GPU has the earlier
 * pieces to get on with. */
static ptxl_status load_piece(ptxl_context *context, struct piece *piece, struct diagnostic *diagnostic)
{
    ptxl_module_options options = {.size = sizeof options, .language = PTXL_LANGUAGE_CUBIN};
    ptxl_error *error;
    ptxl_status status =
        ptxl_module_load(context, piece->cubin.bytes, piece->cubin.size, &options, &piece->module, &error);
    text_release(&piece->cubin);
    return batch_absorb(status, &error, diagnostic);
}

static void free_piece(struct piece *piece)
{
    ptxl_module_free(piece->module);
    text_release(&piece->cubin);
    free(piece->constants.items);
}

static void unload(struct direct *direct)
{
    while (direct->pieces.count)
        free_piece(&direct->pieces.items[--direct->pieces.count]);
}

/* Gives `status` if that is already a failure, but still waits for the worker. One with no thread works here. */
static ptxl_status collect(ptxl_batch *batch, struct worker *worker, ptxl_status status, struct diagnostic *diagnostic)
{
    if (worker->has_thread)
        pthread_join(worker->thread, NULL);
    else
        work(worker);
    if (!status && (status = worker->diagnostic.status))
        *diagnostic = worker->diagnostic;
    for (uint32_t i = 0; i < worker->pieces.count; i++) {
        struct piece *piece = &worker->pieces.items[i];
        if (!status)
            status = load_piece(batch->context, piece, diagnostic);
        if (!status && !ARRAY_PUSH(&batch->direct->pieces, *piece))
            status = fail_memory(diagnostic);
        if (status)
            free_piece(piece);
    }
    free(worker->pieces.items);
    return status;
}

/* Only this thread calls the driver, which takes twice as long over loads from several. It unloads the old modules
 * while the workers begin. */
static ptxl_status lower_population(ptxl_batch *batch, struct direct *direct, struct diagnostic *diagnostic)
{
    struct lowering lowering = {&batch->variant, &direct->snippets, &batch->population, direct->kind};
    uint64_t groups = divide_up(batch->arrays.programs, GROUP_PROGRAMS);
    uint64_t count = MIN(MIN(host_cores(), MAX_WORKERS), MIN(groups, batch->token_count / TOKENS_PER_WORKER + 1));
    for (uint64_t i = 0; i < count; i++) {
        direct->workers[i] = (struct worker){.lowering = &lowering,
                                             .first_group = (uint32_t)(groups * i / count),
                                             .end_group = (uint32_t)(groups * (i + 1) / count)};
        if (i)
            direct->workers[(i - 1) / 2].recruits[(i - 1) % 2] = &direct->workers[i];
    }
    if (count > 1)
        start(direct->workers);
    unload(direct);
    ptxl_status status = PTXL_OK;
    for (uint64_t i = 0; i < count; i++)
        status = collect(batch, &direct->workers[i], status, diagnostic);
    direct->is_current = direct->has_constants = !status;
    return status;
}

static ptxl_status fill_bank(const ptxl_batch *batch, const struct piece *piece, ptxl_stream stream,
                             struct diagnostic *diagnostic)
{
    size_t bytes;
    void *bank = piece_bank(piece, &batch->population, batch->variant.type, &bytes);
    if (!bank)
        return fail_memory(diagnostic);
    ptxl_error *error;
    ptxl_status status = ptxl_module_write_variable(piece->module, DIRECT_CONSTANTS, 0, bank, bytes, stream, &error);
    free(bank);
    return batch_absorb(status, &error, diagnostic);
}

static ptxl_status create(ptxl_batch *batch, struct diagnostic *diagnostic)
{
    struct direct *direct = calloc(1, sizeof *direct);
    ptxl_status status =
        direct ? snippets_parse(&batch->variant, &direct->snippets, diagnostic) : fail_memory(diagnostic);
    if (status)
        direct_free(direct);
    else
        batch->direct = direct;
    return status;
}

ptxl_status direct_prepare(ptxl_batch *batch, const ptxl_evaluation *evaluation, struct diagnostic *diagnostic)
{
    if (!batch->direct && create(batch, diagnostic))
        return diagnostic->status;
    struct direct *direct = batch->direct;
    if (!direct_is_loaded(batch, evaluation)) {
        direct->kind = kind_for(evaluation);
        return lower_population(batch, direct, diagnostic);
    }
    FOR_EACH_ITEM (piece, &direct->pieces)
        if (!direct->has_constants && fill_bank(batch, piece, evaluation->stream, diagnostic))
            return diagnostic->status;
    direct->has_constants = true;
    return PTXL_OK;
}

/* ---- Launching ---- */

/* As many as have registers, so that a multiprocessor's instruction cache holds one group. But no fewer blocks than
 * there are multiprocessors. */
static uint32_t choose_warps(const ptxl_context *context, const struct piece *piece, uint64_t chunks)
{
    enum { QUARTERS = 4, REGISTERS_PER_LANE = 512, GRANULE = 8 };
    uint64_t most = MIN(QUARTERS * (REGISTERS_PER_LANE / align_up(piece->registers + 2, GRANULE)), WARP_LANES);
    return (uint32_t)MIN(MIN(most, chunks), divide_up(piece->groups * chunks, device_width(context)));
}

ptxl_status direct_launch(ptxl_batch *batch, const struct arguments *arguments, ptxl_stream stream,
                          struct diagnostic *diagnostic)
{
    const uint64_t *values = arguments->values;
    uint64_t size = type_bytes(batch->variant.type), chunks = divide_up(values[P_ROWS], CHUNK_ROWS);
    FOR_EACH_ITEM (piece, &batch->direct->pieces) {
        uint64_t first = (uint64_t)piece->first_group * GROUP_PROGRAMS;
        struct direct_arguments own = {
            .chunks = values[P_CHUNKS],
            .results =
                values[P_LOSS] ? values[P_PARTIALS] + first * size : values[P_OUTPUT] + first * values[P_OUTPUT_STRIDE],
            .marks = values[P_MARKS] + piece->first_group * sizeof(uint32_t),
            .chunk_bytes = (uint32_t)((values[P_VARIABLES] + EXTRA_COLUMNS) * CHUNK_ROWS * size),
            .rows = (uint32_t)values[P_ROWS],
            .result_stride = (uint32_t)(values[P_LOSS] ? (values[P_PROGRAMS] + 1) * size : values[P_OUTPUT_STRIDE]),
            .mark_stride = (uint32_t)(divide_up(values[P_PROGRAMS], GROUP_PROGRAMS) * sizeof(uint32_t)),
            .programs = (uint32_t)(values[P_PROGRAMS] - first),
        };
        uint32_t warps = choose_warps(batch->context, piece, chunks);
        ptxl_launch_options options = {.size = sizeof options,
                                       .grid = {piece->groups, (uint32_t)divide_up(chunks, warps)},
                                       .block = {warps * WARP_LANES},
                                       .engine = machine_code_engine(batch->context),
                                       .stream = stream};
        ptxl_error *error;
        if (batch_absorb(ptxl_launch(ptxl_module_kernel(piece->module, 0), &options, (void *[]){&own}, NULL, &error),
                         &error, diagnostic))
            return diagnostic->status;
    }
    return PTXL_OK;
}

/* ---- Forgetting ---- */

void direct_forget(struct direct *direct)
{
    if (direct)
        direct->is_current = false;
}

void direct_note_constants(struct direct *direct)
{
    if (direct)
        direct->has_constants = false;
}

void direct_free(struct direct *direct)
{
    if (!direct)
        return;
    unload(direct);
    free(direct->pieces.items);
    arena_release(&direct->snippets.arena);
    free(direct);
}
