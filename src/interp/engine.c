/* The engine's interface. A program holds one bytecode for each kind of launch that it has seen. */
#include "base/numbers.h"
#include "interp/device_state.h"
#include "interp/interp.h"
#include "interp/launch.h"

#include <stdlib.h>

struct version {
    struct version *next;
    uint32_t shape_class;
    struct loaded_code code;
};

struct program {
    struct device_state *state;
    struct engine_kernel kernel;
    pthread_mutex_t lock;
    struct version *versions;
};

static ptxl_status load_code(struct device_state *state, struct loaded_code *code, struct diagnostic *diagnostic)
{
    struct bytecode *bytecode = &code->bytecode;
    ptxl_status status = interp_load_interpreter(state, bytecode->plan.interpreter, &code->function, diagnostic);
    if (!status && (bytecode->flags & STEP_IS_FAULTS))
        status = interp_fault_address(state, &code->fault_address, diagnostic);
    if (!status)
        status = gpu_upload(state->gpu, bytecode->bytes, bytecode->size, &code->address, diagnostic);
    free(bytecode->bytes);
    bytecode->bytes = NULL;
    return status;
}

static void free_version(const struct program *program, struct version *version)
{
    if (version->code.address)
        program->state->gpu->driver->free(version->code.address);
    free(version);
}

static ptxl_status add_version(struct program *program, struct shape shape, struct diagnostic *diagnostic)
{
    struct device_state *state = program->state;
    struct version *version = calloc(1, sizeof *version);
    if (!version)
        return fail_memory(diagnostic);
    version->shape_class = shape_class(state->gpu, shape);
    version->code.parameter_bytes = program->kernel.module->functions.items[program->kernel.function].parameter_bytes;
    ptxl_status status =
        lower_kernel(&program->kernel, state->gpu, state->sm, shape, NULL, &version->code.bytecode, diagnostic);
    if (!status)
        status = load_code(state, &version->code, diagnostic);
    if (status) {
        free_version(program, version);
        return status;
    }
    version->next = program->versions;
    program->versions = version;
    return PTXL_OK;
}

static ptxl_status find_code(struct program *program, struct shape shape, const struct loaded_code **code,
                             struct diagnostic *diagnostic)
{
    const struct gpu *gpu = program->state->gpu;
    pthread_mutex_lock(&program->lock);
    const struct version *version = program->versions;
    while (version && (version->shape_class != shape_class(gpu, shape) ||
                       (version->code.bytecode.plan.keeps_blocks &&
                        !plan_geometry(gpu, shape, version->code.bytecode.plan).blocks_per_multiprocessor)))
        version = version->next;
    ptxl_status status = version ? PTXL_OK : add_version(program, shape, diagnostic);
    if (!status)
        *code = version ? &version->code : &program->versions->code;
    pthread_mutex_unlock(&program->lock);
    return status;
}

static void release_program(void *opaque)
{
    struct program *program = opaque;
    while (program->versions) {
        struct version *version = program->versions;
        program->versions = version->next;
        free_version(program, version);
    }
    pthread_mutex_destroy(&program->lock);
    free(program);
}

static ptxl_status check_build(const struct device_state *state, struct diagnostic *diagnostic)
{
    if (state->sm)
        return PTXL_OK;
    return fail(diagnostic, PTXL_ERROR_DECLINED, "this build has no interpreter for sm_%u", state->gpu->sm);
}

ptxl_status interp_check(void *opened, const struct engine_kernel *kernel, const struct engine_launch *launch,
                         struct diagnostic *diagnostic)
{
    const struct device_state *state = opened;
    struct shape shape;
    struct bytecode bytecode = {0};
    ptxl_status status = check_build(state, diagnostic);
    if (!status)
        status = launch_measure_shape(kernel, launch, &shape, diagnostic);
    if (!status)
        status = lower_kernel(kernel, state->gpu, state->sm, shape, NULL, &bytecode, diagnostic);
    if (!status)
        free(bytecode.bytes);
    return status;
}

static ptxl_status prepare_program(void *opened, const struct engine_kernel *kernel, const struct engine_launch *launch,
                                   void **prepared, struct diagnostic *diagnostic)
{
    struct device_state *state = opened;
    if (check_build(state, diagnostic))
        return diagnostic->status;
    struct program *program = calloc(1, sizeof *program);
    if (!program)
        return fail_memory(diagnostic);
    program->state = state;
    program->kernel = *kernel;
    pthread_mutex_init(&program->lock, NULL);
    struct shape shape;
    ptxl_status status = launch_measure_shape(&program->kernel, launch, &shape, diagnostic);
    if (!status)
        status = add_version(program, shape, diagnostic);
    if (status)
        release_program(program);
    else
        *prepared = program;
    return status;
}

static ptxl_status launch_program(void *opaque, const struct engine_launch *launch, struct diagnostic *diagnostic)
{
    struct program *program = opaque;
    const struct loaded_code *code = NULL;
    struct shape shape;
    ptxl_status status = launch_measure_shape(&program->kernel, launch, &shape, diagnostic);
    if (!status)
        status = find_code(program, shape, &code, diagnostic);
    return status ? status : launch_code(program->state->gpu, code, shape, launch, diagnostic);
}

const struct engine interp_engine = {prepare_program, launch_program, release_program, interp_close};
