/* A batch's life, and how it is given programs. */
#include "batch/batch.h"

#include "base/numbers.h"
#include "batch/direct/direct.h"
#include "formula/programs.h"
#include "runtime/sized.h"

#include <stdlib.h>
#include <string.h>

/* docs/batch.md has the sweep behind this. */
enum { DEFAULT_WINDOW = 2 };

#define COPY_ARRAY(to, from, length)                             \
    ((to)->count = 0, ARRAY_RESERVE(to, (size_t)(length) + 1) && \
                          ((to)->count = (length), !(length) || memcpy((to)->items, from, sizeof *(from) * (length))))

ptxl_status batch_absorb(ptxl_status status, ptxl_error **error, struct diagnostic *diagnostic)
{
    if (status) {
        fail(diagnostic, status, "%s", ptxl_error_message(*error));
        ptxl_error_free(*error);
    }
    return status;
}

ptxl_status batch_enter(ptxl_batch *batch, struct call *call)
{
    pthread_mutex_lock(&batch->lock);
    return call_begin(call, batch->context);
}

ptxl_status batch_leave(ptxl_batch *batch, struct call *call, ptxl_status status, ptxl_error **error)
{
    call_end(call, status, NULL, error);
    pthread_mutex_unlock(&batch->lock);
    return status;
}

ptxl_status batch_launch(const ptxl_batch *batch, ptxl_module *module, ptxl_launch_options options,
                         struct arguments *arguments, struct diagnostic *diagnostic)
{
    void *pointers[PARAMETER_COUNT];
    for (size_t i = 0; i < PARAMETER_COUNT; i++)
        pointers[i] = &arguments->values[i]; /* A narrower one is its low bytes. */
    options.size = sizeof options;
    options.engine = batch_engine(batch->context);
    ptxl_error *error;
    return batch_absorb(ptxl_launch(ptxl_module_kernel(module, 0), &options, pointers, NULL, &error), &error,
                        diagnostic);
}

/* ---- Creating and freeing ---- */

static ptxl_status configure(ptxl_batch *batch, const ptxl_batch_options *given, struct diagnostic *diagnostic)
{
    ptxl_batch_options *options = &batch->options;
    if (options_copy(options, sizeof *options, given, diagnostic))
        return diagnostic->status;
    if (options->type != PTXL_F32 && options->type != PTXL_F64)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "a batch's type is PTXL_F32 or PTXL_F64, not %d", options->type);
    if ((unsigned)options->method > PTXL_METHOD_CPU)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "%d is not a ptxl_method", (int)options->method);
    if (options->method == PTXL_METHOD_CPU && batch->context->on_gpu)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the cpu method needs a context made with PTXL_DEVICE_CPU");
    if (options->window > MAX_WINDOW)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "the window is limited to %d values", MAX_WINDOW);
    if (!options->window)
        options->window = DEFAULT_WINDOW;
    batch->variant =
        variant_for(options->type, options->fast_math, batch->context->on_gpu ? batch->context->gpu.sm : 90);
    return batch_load_kernels(batch, diagnostic);
}

ptxl_status ptxl_batch_create(ptxl_context *context, const ptxl_batch_options *options, ptxl_batch **batch,
                              ptxl_error **error)
{
    if (!context || !batch)
        return error_report_null(__func__, error);
    struct diagnostic diagnostic;
    ptxl_batch *created = calloc(1, sizeof *created);
    if (created) {
        created->context = context;
        pthread_mutex_init(&created->lock, NULL);
    }
    ptxl_status status = created ? configure(created, options, &diagnostic) : fail_memory(&diagnostic);
    if (status)
        ptxl_batch_free(created);
    *batch = status ? NULL : created;
    return status ? error_report(&diagnostic, NULL, NULL, error) : PTXL_OK;
}

void ptxl_batch_free(ptxl_batch *batch)
{
    if (!batch)
        return;
    direct_free(batch->direct);
    for (enum kernel_kind kind = 0; kind < KERNEL_KIND_COUNT; kind++)
        ptxl_module_free(batch->modules[kind]);
    ptxl_memory_free(batch->context, batch->storage);
    free(batch->population.tokens.items);
    free(batch->population.starts.items);
    free(batch->population.constants.items);
    pthread_mutex_destroy(&batch->lock);
    free(batch);
}

/* ---- Programs from the host ---- */

static void forget_programs(ptxl_batch *batch)
{
    batch->arrays = (ptxl_token_arrays){0};
    batch->starts = batch->token_count = batch->longest = batch->variables = 0;
    batch->population.starts.count = 0;
    batch->rows_interpreted = 0;
    direct_forget(batch->direct);
}

static ptxl_status write_constants(ptxl_batch *batch, size_t first, const double *constants, size_t count,
                                   ptxl_stream stream, struct diagnostic *diagnostic)
{
    size_t size = type_bytes(batch->variant.type);
    uint64_t address = batch->arrays.constants + first * size;
    if (size == sizeof *constants || count == 0)
        return memory_write(batch->context, address, constants, count * size, stream, diagnostic);
    float *rounded = malloc(count * size);
    if (!rounded)
        return fail_memory(diagnostic);
    for (size_t i = 0; i < count; i++)
        rounded[i] = (float)constants[i];
    ptxl_status status = memory_write(batch->context, address, rounded, count * size, stream, diagnostic);
    free(rounded);
    return status;
}

static ptxl_status reserve_storage(ptxl_batch *batch, size_t bytes, struct diagnostic *diagnostic)
{
    if (bytes <= batch->storage_bytes)
        return PTXL_OK;
    if (batch->storage)
        memory_free(batch->context, batch->storage);
    uint64_t address;
    ptxl_status status = memory_allocate(batch->context, bytes + bytes / 2, &address, diagnostic);
    batch->storage = status ? 0 : address;
    batch->storage_bytes = status ? 0 : bytes + bytes / 2;
    return status;
}

static ptxl_status check_program_count(uint64_t count, struct diagnostic *diagnostic)
{
    if (count > PTXL_MAX_PROGRAMS)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "a batch is limited to %d programs", PTXL_MAX_PROGRAMS);
    return PTXL_OK;
}

static ptxl_status set_programs(ptxl_batch *batch, const ptxl_programs *programs, ptxl_stream stream,
                                struct diagnostic *diagnostic)
{
    struct population *copy = &batch->population;
    size_t constant_bytes = programs->constants.count * sizeof(double);
    size_t start_bytes = programs->starts.count * sizeof(uint32_t),
           token_bytes = programs->tokens.count * sizeof(ptxl_token);
    copy->order = PTXL_ORDER_POSTFIX;
    if (!COPY_ARRAY(&copy->tokens, programs->tokens.items, programs->tokens.count) ||
        !COPY_ARRAY(&copy->starts, programs->starts.items, programs->starts.count) ||
        !COPY_ARRAY(&copy->constants, programs->constants.items, programs->constants.count))
        return fail_memory(diagnostic);
    if (check_program_count(programs->texts.count, diagnostic) ||
        reserve_storage(batch, constant_bytes + start_bytes + token_bytes, diagnostic))
        return diagnostic->status;

    batch->starts = batch->storage + constant_bytes;
    batch->arrays = (ptxl_token_arrays){.tokens = batch->starts + start_bytes,
                                        .programs = programs->texts.count,
                                        .constants = batch->storage,
                                        .constant_count = programs->constants.count};
    batch->token_count = programs->tokens.count;
    batch->variables = programs->variables.count;
    for (uint32_t i = 0; i < programs->texts.count; i++)
        batch->longest = MAX(batch->longest, copy->starts.items[i + 1] - copy->starts.items[i]);
    if (write_constants(batch, 0, copy->constants.items, copy->constants.count, stream, diagnostic) ||
        memory_write(batch->context, batch->starts, copy->starts.items, start_bytes, stream, diagnostic))
        return diagnostic->status;
    return memory_write(batch->context, batch->arrays.tokens, copy->tokens.items, token_bytes, stream, diagnostic);
}

ptxl_status ptxl_batch_set_programs(ptxl_batch *batch, const ptxl_programs *programs, ptxl_stream stream,
                                    ptxl_error **error)
{
    if (!batch || !programs)
        return error_report_null(__func__, error);
    struct call call;
    ptxl_status status = batch_enter(batch, &call);
    forget_programs(batch);
    if (!status)
        status = set_programs(batch, programs, stream, &call.diagnostic);
    if (status)
        forget_programs(batch);
    return batch_leave(batch, &call, status, error);
}

static ptxl_status set_constants(ptxl_batch *batch, size_t first, const double *constants, size_t count,
                                 ptxl_stream stream, struct diagnostic *diagnostic)
{
    uint32_t held = batch->arrays.constant_count;
    if (first > held || count > held - first)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT,
                    "the programs have %u constants, so %zu cannot be set from number %zu on", held, count, first);
    if (batch->starts && count)
        memcpy(batch->population.constants.items + first, constants, count * sizeof *constants);
    direct_note_constants(batch->direct);
    return write_constants(batch, first, constants, count, stream, diagnostic);
}

ptxl_status ptxl_batch_set_constants(ptxl_batch *batch, size_t first, const double *constants, size_t count,
                                     ptxl_stream stream, ptxl_error **error)
{
    if (!batch || (count && !constants))
        return error_report_null(__func__, error);
    struct call call;
    ptxl_status status = batch_enter(batch, &call);
    if (!status)
        status = set_constants(batch, first, constants, count, stream, &call.diagnostic);
    return batch_leave(batch, &call, status, error);
}

/* ---- The caller's own arrays ---- */

ptxl_status batch_take_arrays(const ptxl_token_arrays *given, unsigned constant_alignment, ptxl_token_arrays *arrays,
                              struct diagnostic *diagnostic)
{
    if (options_copy(arrays, sizeof *arrays, given, diagnostic) || check_program_count(arrays->programs, diagnostic))
        return diagnostic->status;
    uint64_t tokens = (uint64_t)arrays->programs * arrays->length;
    if (arrays->length > PTXL_MAX_TOKENS || tokens >= UINT32_MAX)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "a program is limited to %d tokens, and a batch to 2^32 - 2",
                    PTXL_MAX_TOKENS);
    if ((unsigned)arrays->order > PTXL_ORDER_PREFIX)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "%d is not a ptxl_order", (int)arrays->order);
    if (tokens && batch_check_address("tokens", arrays->tokens, sizeof(ptxl_token), diagnostic))
        return diagnostic->status;
    return arrays->constant_count ? batch_check_address("constants", arrays->constants, constant_alignment, diagnostic)
                                  : PTXL_OK;
}

ptxl_status batch_check_rows(uint64_t rows, struct diagnostic *diagnostic)
{
    return rows > PTXL_MAX_ROWS ? fail(diagnostic, PTXL_ERROR_LIMIT, "the data is limited to 2^37 rows") : PTXL_OK;
}

ptxl_status batch_check_address(const char *name, uint64_t address, unsigned alignment, struct diagnostic *diagnostic)
{
    if (!address)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the address of the %s is missing", name);
    if (address % alignment)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the address of the %s is not a multiple of %u", name, alignment);
    return PTXL_OK;
}

ptxl_status ptxl_batch_set_tokens(ptxl_batch *batch, const ptxl_token_arrays *arrays, ptxl_error **error)
{
    if (!batch || !arrays)
        return error_report_null(__func__, error);
    struct call call;
    ptxl_token_arrays taken;
    ptxl_status status = batch_enter(batch, &call);
    if (!status)
        status = batch_take_arrays(arrays, type_bytes(batch->variant.type), &taken, &call.diagnostic);
    if (!status) {
        forget_programs(batch);
        batch->arrays = taken;
        batch->longest = taken.length;
        batch->token_count = (uint64_t)taken.programs * taken.length;
    }
    return batch_leave(batch, &call, status, error);
}

static ptxl_status read_constants(ptxl_batch *batch, ptxl_stream stream, struct diagnostic *diagnostic)
{
    struct population *copy = &batch->population;
    uint32_t count = MIN(batch->arrays.constant_count, PTXL_MAX_CONSTANTS);
    size_t size = type_bytes(batch->variant.type);
    copy->constants.count = 0;
    if (!ARRAY_RESERVE(&copy->constants, (size_t)count + 1))
        return fail_memory(diagnostic);
    if (memory_read(batch->context, copy->constants.items, batch->arrays.constants, count * size, stream, diagnostic))
        return diagnostic->status;
    copy->constants.count = count;
    /* Widened where they lie, from the last. */
    for (size_t i = size == sizeof(float) ? count : 0; i--;) {
        float narrow;
        memcpy(&narrow, (const char *)copy->constants.items + i * size, sizeof narrow);
        copy->constants.items[i] = narrow;
    }
    direct_note_constants(batch->direct);
    return PTXL_OK;
}

ptxl_status batch_read_back(ptxl_batch *batch, ptxl_stream stream, struct diagnostic *diagnostic)
{
    struct population *copy = &batch->population;
    size_t bytes = batch->token_count * sizeof(ptxl_token);
    ptxl_token *tokens = malloc(bytes + 1);
    if (!tokens || !ARRAY_RESERVE(&copy->starts, copy->starts.count ? 0 : (size_t)batch->arrays.programs + 1)) {
        free(tokens);
        return fail_memory(diagnostic);
    }
    ptxl_status status = streams_wait(batch->context, stream, 0, diagnostic);
    if (!status)
        status = memory_read(batch->context, tokens, batch->arrays.tokens, bytes, stream, diagnostic);
    if (status || (copy->starts.count && memcmp(tokens, copy->tokens.items, bytes) == 0)) {
        free(tokens);
        return status ? status : read_constants(batch, stream, diagnostic);
    }
    direct_forget(batch->direct);
    free(copy->tokens.items);
    copy->tokens.items = tokens;
    copy->tokens.count = copy->tokens.capacity = (uint32_t)batch->token_count;
    copy->order = batch->arrays.order;
    for (copy->starts.count = 0; copy->starts.count <= batch->arrays.programs; copy->starts.count++)
        copy->starts.items[copy->starts.count] = copy->starts.count * batch->arrays.length;
    return read_constants(batch, stream, diagnostic);
}
