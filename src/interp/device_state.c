#include "interp/device_state.h"

#include "interp/interp.h"
#include "interp/tables.h"

#include <stdlib.h>
#include <zstd.h>

/* A cubin runs on later chips of its own generation. Failing that, the driver compiles PTX. NULL if none suits. */
static const struct interpreter_image *choose_image(uint32_t interpreter, uint32_t sm)
{
    const struct interpreter_image *cubin = NULL, *text = NULL;
    for (const struct interpreter_image *image = interpreter_images; image->begin; image++) {
        const struct interpreter_image **best = image->is_text ? &text : &cubin;
        if (image->interpreter == interpreter && image->sm <= sm && (image->is_text || image->sm / 10 == sm / 10) &&
            (!*best || image->sm > (*best)->sm))
            *best = image;
    }
    return cubin ? cubin : text;
}

static ptxl_status load_image(struct device_state *state, uint32_t interpreter, struct diagnostic *diagnostic)
{
    const struct interpreter_image *image = choose_image(interpreter, state->gpu->sm);
    char *text = NULL;
    if (image->is_text) {
        size_t packed = (size_t)(image->end - image->begin), size = ZSTD_getFrameContentSize(image->begin, packed);
        text = malloc(size);
        if (!text || ZSTD_isError(ZSTD_decompress(text, size, image->begin, packed))) {
            free(text);
            return fail_memory(diagnostic);
        }
    }
    const struct driver *driver = state->gpu->driver;
    cuda_result result =
        gpu_load_module(state->gpu, &state->modules[interpreter], text ? text : (const void *)image->begin);
    free(text);
    return driver_check(driver, result, "loading the interpreter", diagnostic);
}

static ptxl_status find_function(struct device_state *state, uint32_t interpreter, struct diagnostic *diagnostic)
{
    const struct driver *driver = state->gpu->driver;
    cuda_function function;
    cuda_result result = driver->module_function(&function, state->modules[interpreter], "ptxlab_interpreter");
    int own_shared = 0;
    if (!result)
        result = driver->function_attribute(&own_shared, CUDA_FUNCTION_STATIC_SHARED, function);
    if (!result)
        result = driver->function_set_attribute(function, CUDA_FUNCTION_MAX_DYNAMIC_SHARED,
                                                (int)state->gpu->shared_per_block - own_shared);
    if (!result)
        state->functions[interpreter] = function;
    return driver_check(driver, result, "preparing the interpreter", diagnostic);
}

ptxl_status interp_load_interpreter(struct device_state *state, uint32_t interpreter, cuda_function *function,
                                    struct diagnostic *diagnostic)
{
    pthread_mutex_lock(&state->lock);
    ptxl_status status = state->modules[interpreter] ? PTXL_OK : load_image(state, interpreter, diagnostic);
    if (!status && !state->functions[interpreter])
        status = find_function(state, interpreter, diagnostic);
    *function = state->functions[interpreter];
    pthread_mutex_unlock(&state->lock);
    return status;
}

ptxl_status interp_open(struct gpu *gpu, void **opened, struct diagnostic *diagnostic)
{
    struct device_state *state = calloc(1, sizeof *state);
    if (!state)
        return fail_memory(diagnostic);
    state->gpu = gpu;
    pthread_mutex_init(&state->lock, NULL);
    const struct interpreter_image *image = choose_image(INTERPRETER_complete, gpu->sm);
    state->sm = image ? image->sm : 0;
    /* Loading a module waits for every running kernel, which a launch must not do. A failure here is tried again, and
     * reported, by the launch that needs that interpreter. */
    for (uint32_t interpreter = 0; image && !image->is_text && interpreter < INTERPRETER_resident; interpreter++) {
        struct diagnostic ignored;
        cuda_function function;
        interp_load_interpreter(state, interpreter, &function, &ignored);
    }
    *opened = state;
    return PTXL_OK;
}

ptxl_status interp_fault_address(struct device_state *state, uint64_t *address, struct diagnostic *diagnostic)
{
    const struct driver *driver = state->gpu->driver;
    cuda_result result = 0;
    pthread_mutex_lock(&state->lock);
    if (!state->fault) {
        void *record = NULL;
        result = driver->host_allocate(&record, sizeof *state->fault, CUDA_HOST_MAPPED);
        if (!result)
            *(state->fault = record) = (struct fault_record){0};
    }
    if (!result && !state->fault_address)
        result = driver->host_device_address(&state->fault_address, (void *)state->fault, 0);
    *address = state->fault_address;
    pthread_mutex_unlock(&state->lock);
    return driver_check(driver, result, "allocating the interpreter's fault record", diagnostic);
}

static uint32_t field(uint32_t word, unsigned first, unsigned end)
{
    return (word >> first) & ((1U << (end - first)) - 1);
}

bool interp_explain_fault(void *opened, struct diagnostic *diagnostic)
{
#define AS_MESSAGE(id, message) [FAULT_##id] = message,
    static const char *const messages[FAULT_COUNT] = {FAULTS(AS_MESSAGE)};
    struct device_state *state = opened;
    pthread_mutex_lock(&state->lock);
    struct fault_record record = state->fault ? *state->fault : (struct fault_record){0};
    pthread_mutex_unlock(&state->lock);
    uint32_t reason = record.thread >> THREAD_WARP_SHIFT;
    if (reason == FAULT_NONE || reason >= FAULT_COUNT)
        return false;
    fail_at(diagnostic, PTXL_ERROR_FAULT, record.line, 0, "%s, in block (%u,%u,%u), thread (%u,%u,%u)",
            messages[reason], record.block_x, field(record.block_yz, 0, BLOCK_Z_SHIFT),
            record.block_yz >> BLOCK_Z_SHIFT, field(record.thread, 0, THREAD_Y_SHIFT),
            field(record.thread, THREAD_Y_SHIFT, THREAD_Z_SHIFT),
            field(record.thread, THREAD_Z_SHIFT, THREAD_WARP_SHIFT));
    return true;
}

void interp_close(void *opened)
{
    struct device_state *state = opened;
    for (unsigned i = 0; i < INTERPRETER_COUNT; i++)
        if (state->modules[i])
            state->gpu->driver->module_unload(state->modules[i]);
    if (state->fault)
        state->gpu->driver->host_free((void *)state->fault);
    pthread_mutex_destroy(&state->lock);
    free(state);
}
