/* Modules, the linker and launches. */
#include "fake.h"

#include "base/numbers.h"
#include "ptx/ptx.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_SHARED_BYTES = 48 * 1024, CONST_BANK_BYTES = 64 * 1024, MAX_PARAMETER_BYTES = 32764 };

struct CUfunc_st {
    struct engine_kernel kernel;
    struct ir_layout layout;
    void *program;
    atomic_int max_dynamic_shared;
};

struct CUmod_st {
    struct ir_module *ir;
    uint64_t *addresses; /* By variable. */
    uint64_t const_address;
    struct CUfunc_st *functions;
    pthread_mutex_t lock;
};

/* A result code cannot carry the reason, and whoever reads the failed test's log needs it. */
static cuda_result complain(const struct diagnostic *diagnostic, cuda_result result)
{
    fprintf(stderr, "simulated GPU: line %u: %s\n", diagnostic->line, diagnostic->message);
    return result;
}

/* ---- Loading ---- */

static uint64_t address_of(const struct CUmod_st *module, struct ir_operand target, bool generic)
{
    if (target.kind == IR_OPERAND_FUNCTION)
        return ir_function_address(target.index);
    const struct ir_variable *variable = &module->ir->variables.items[target.index];
    return variable->storage == IR_STORAGE_CONST && !generic ? variable->offset : module->addresses[target.index];
}

static void initialise(const struct CUmod_st *module, const struct ir_variable *variable, uint8_t *bytes)
{
    if (variable->initial_size)
        memcpy(bytes, variable->initial, variable->initial_size);
    for (uint32_t i = 0; i < variable->relocation_count; i++) {
        const struct ir_relocation *entry = &variable->relocations[i];
        uint64_t address = address_of(module, entry->target, entry->generic) + (uint64_t)entry->addend;
        memcpy(bytes + entry->offset, (uint8_t *)&address + entry->first_byte, entry->byte_count);
    }
}

static ptxl_status place_variables(struct CUmod_st *module, struct diagnostic *diagnostic)
{
    const struct ir_module *ir = module->ir;
    if (ir->const_bytes > CONST_BANK_BYTES)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "more than 64 KiB of constants");
    ptxl_status status = machine_memory_allocate(fake_gpu.memory, ir->const_bytes, &module->const_address, diagnostic);
    for (uint32_t i = 0; i < ir->variables.count && status == PTXL_OK; i++) {
        const struct ir_variable *variable = &ir->variables.items[i];
        if (variable->storage == IR_STORAGE_CONST)
            module->addresses[i] = module->const_address + variable->offset;
        else if (variable->storage == IR_STORAGE_GLOBAL)
            status = machine_memory_allocate(fake_gpu.memory, variable->size, &module->addresses[i], diagnostic);
    }
    for (uint32_t i = 0; i < ir->variables.count && status == PTXL_OK; i++)
        if (module->addresses[i])
            initialise(module, &ir->variables.items[i], machine_host_pointer(module->addresses[i]));
    return status;
}

static void free_module(struct CUmod_st *module)
{
    for (uint32_t i = 0; module->functions && i < module->ir->functions.count; i++) {
        cpu_engine.release(module->functions[i].program);
        ir_layout_release(&module->functions[i].layout);
    }
    for (uint32_t i = 0; module->addresses && i < module->ir->variables.count; i++)
        if (module->ir->variables.items[i].storage == IR_STORAGE_GLOBAL)
            machine_memory_free(fake_gpu.memory, module->addresses[i]);
    machine_memory_free(fake_gpu.memory, module->const_address);
    ir_module_free(module->ir);
    free(module->addresses);
    free(module->functions);
    free(module);
}

static ptxl_status fill_module(struct CUmod_st *module, const char *text, struct diagnostic *diagnostic)
{
    if (ptx_parse(text, strlen(text), &module->ir, diagnostic) != PTXL_OK)
        return diagnostic->status;
    module->addresses = calloc(module->ir->variables.count + 1, sizeof *module->addresses);
    module->functions = calloc(module->ir->functions.count + 1, sizeof *module->functions);
    return module->addresses && module->functions ? place_variables(module, diagnostic) : fail_memory(diagnostic);
}

cuda_result cuModuleLoadData(cuda_module *loaded, const void *image)
{
    if (cuCtxSynchronize())
        return fake_state();
    if (strncmp(image, "\177ELF", 4) == 0 || strncmp(image, "\x50\xed\x55\xba", 4) == 0)
        return FAKE_NO_BINARY;
    struct CUmod_st *module = malloc(sizeof *module);
    if (!module)
        return CUDA_OUT_OF_MEMORY;
    *module = (struct CUmod_st){.lock = PTHREAD_MUTEX_INITIALIZER};
    struct diagnostic diagnostic;
    if (fill_module(module, image, &diagnostic) != PTXL_OK) {
        free_module(module);
        return complain(&diagnostic, FAKE_INVALID_PTX);
    }
    *loaded = module;
    return 0;
}

cuda_result cuModuleUnload(cuda_module module)
{
    cuda_result result = cuCtxSynchronize();
    if (result != FAKE_INVALID_CONTEXT)
        free_module(module);
    return result;
}

static ptxl_status prepare(struct CUmod_st *module, uint32_t index, struct diagnostic *diagnostic)
{
    struct CUfunc_st *function = &module->functions[index];
    if (function->program)
        return PTXL_OK;
    if (module->ir->functions.items[index].parameter_bytes > MAX_PARAMETER_BYTES)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "too many bytes of parameters");
    if (!function->kernel.module && ir_layout_kernel(module->ir, index, &function->layout, diagnostic) != PTXL_OK)
        return diagnostic->status;
    function->kernel = (struct engine_kernel){.module = module->ir,
                                              .function = index,
                                              .layout = &function->layout,
                                              .global_addresses = module->addresses,
                                              .const_address = module->const_address};
    function->max_dynamic_shared = DEFAULT_SHARED_BYTES - (int)function->layout.shared_bytes;
    return cpu_engine.prepare(fake_gpu.engine, &function->kernel, NULL, &function->program, diagnostic);
}

cuda_result cuModuleGetFunction(cuda_function *function, cuda_module module, const char *name)
{
    for (uint32_t i = 0; i < module->ir->functions.count; i++) {
        if (!module->ir->functions.items[i].is_kernel || strcmp(module->ir->functions.items[i].name, name) != 0)
            continue;
        struct diagnostic diagnostic;
        pthread_mutex_lock(&module->lock);
        ptxl_status status = prepare(module, i, &diagnostic);
        pthread_mutex_unlock(&module->lock);
        *function = &module->functions[i];
        return status == PTXL_OK ? fake_state() : complain(&diagnostic, FAKE_INVALID_PTX);
    }
    return CUDA_NOT_FOUND;
}

cuda_result cuModuleGetGlobal_v2(uint64_t *address, size_t *size, cuda_module module, const char *name)
{
    for (uint32_t i = 0; i < module->ir->variables.count; i++) {
        const struct ir_variable *variable = &module->ir->variables.items[i];
        if (!module->addresses[i] || variable->function != IR_NO_INDEX || strcmp(variable->name, name) != 0)
            continue;
        if (address)
            *address = module->addresses[i];
        if (size)
            *size = variable->size;
        return fake_state();
    }
    return CUDA_NOT_FOUND;
}

/* ---- The linker, whose "cubin" is the PTX that it was given ---- */

struct CUlinkState_st {
    struct text ptx;
    char *log;
    size_t log_size;
};

// NOLINTNEXTLINE(readability-non-const-parameter): the driver's own signature.
cuda_result cuLinkCreate_v2(unsigned count, int *options, void **values, cuda_linker *linker)
{
    if (fake_state())
        return fake_state();
    *linker = calloc(1, sizeof **linker);
    for (unsigned i = 0; *linker && i < count; i++) {
        if (options[i] == CUDA_JIT_ERROR_LOG)
            (*linker)->log = values[i];
        else if (options[i] == CUDA_JIT_ERROR_LOG_SIZE)
            (*linker)->log_size = (uintptr_t)values[i];
    }
    return *linker ? 0 : CUDA_OUT_OF_MEMORY;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the driver's own signature.
cuda_result cuLinkAddData_v2(cuda_linker linker, int kind, void *data, size_t size, const char *name, unsigned count,
                             int *options, void **values)
{
    (void)name, (void)options, (void)values;
    if (kind != CUDA_JIT_INPUT_PTX || count || linker->ptx.size)
        return FAKE_INVALID_VALUE;
    text_append(&linker->ptx, data, strnlen(data, size));
    if (!linker->ptx.bytes)
        return FAKE_INVALID_PTX;
    struct diagnostic diagnostic;
    struct ir_module *module = NULL;
    ptxl_status status = ptx_parse(linker->ptx.bytes, linker->ptx.size, &module, &diagnostic);
    ir_module_free(module);
    if (status != PTXL_OK && linker->log)
        snprintf(linker->log, linker->log_size, "ptxas application ptx input, line %u; error   : %s", diagnostic.line,
                 diagnostic.message);
    return status == PTXL_OK ? 0 : FAKE_INVALID_PTX;
}

cuda_result cuLinkComplete(cuda_linker linker, void **image, size_t *size)
{
    *image = linker->ptx.bytes;
    *size = linker->ptx.size + 1;
    return linker->ptx.bytes ? 0 : FAKE_INVALID_VALUE;
}

cuda_result cuLinkDestroy(cuda_linker linker)
{
    text_release(&linker->ptx);
    free(linker);
    return 0;
}

/* ---- Functions ---- */

static const struct ir_function *source_of(cuda_function function)
{
    return &function->kernel.module->functions.items[function->kernel.function];
}

static uint32_t max_threads(cuda_function function)
{
    const uint32_t *most = source_of(function)->max_threads;
    return most[0] ? most[0] * MAX(most[1], 1) * MAX(most[2], 1) : CPU_MAX_BLOCK_THREADS;
}

cuda_result cuFuncGetAttribute(int *value, int attribute, cuda_function function)
{
    switch (attribute) {
    case CUDA_FUNCTION_MAX_THREADS: *value = (int)max_threads(function); break;
    case CUDA_FUNCTION_STATIC_SHARED: *value = (int)function->layout.shared_bytes; break;
    case CUDA_FUNCTION_LOCAL_BYTES: *value = (int)source_of(function)->frame_bytes; break;
    case CUDA_FUNCTION_REGISTERS: *value = 32; break;
    case CUDA_FUNCTION_MAX_DYNAMIC_SHARED: *value = function->max_dynamic_shared; break;
    default: return FAKE_INVALID_VALUE;
    }
    return fake_state();
}

cuda_result cuFuncSetAttribute(cuda_function function, int attribute, int value)
{
    if (attribute == CUDA_FUNCTION_SHARED_CARVEOUT && value >= -1 && value <= 100)
        return fake_state();
    if (attribute != CUDA_FUNCTION_MAX_DYNAMIC_SHARED || value < 0 ||
        value > CPU_MAX_SHARED_BYTES - (int)function->layout.shared_bytes)
        return FAKE_INVALID_VALUE;
    function->max_dynamic_shared = value;
    return fake_state();
}

cuda_result cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, cuda_function function, int threads, size_t shared)
{
    if (threads <= 0)
        return FAKE_INVALID_VALUE;
    uint64_t by_shared =
        FAKE_SHARED_PER_MULTIPROCESSOR / (function->layout.shared_bytes + shared + FAKE_SHARED_RESERVED);
    bool fits = (uint32_t)threads <= max_threads(function) && shared <= (size_t)function->max_dynamic_shared;
    *blocks = fits ? (int)MIN(MIN(by_shared, 64 / divide_up((uint64_t)threads, 32)), 32) : 0;
    return fake_state();
}

struct launch {
    cuda_function function;
    struct engine_launch shape;
    uint8_t parameters[];
};

static cuda_result result_for(const char *fault)
{
    if (strstr(fault, "assertion"))
        return FAKE_ASSERTION;
    if (strstr(fault, "misaligned"))
        return FAKE_MISALIGNED;
    return strstr(fault, " address ") ? FAKE_ILLEGAL_ADDRESS : FAKE_LAUNCH_FAILED;
}

static void run_launch(void *data)
{
    const struct launch *launch = data;
    struct diagnostic diagnostic;
    if (!fake_gpu.fault && cpu_engine.launch(launch->function->program, &launch->shape, &diagnostic) != PTXL_OK)
        fake_gpu.fault = complain(&diagnostic, result_for(diagnostic.message));
}

/* They come one by one, or packed in `extra` as keys and values: 1 for the block and 2 for its size. */
static bool pack_parameters(cuda_function function, void **arguments, void **extra, uint8_t *packed)
{
    const struct ir_function *kernel = source_of(function);
    for (uint32_t i = 0; arguments && i < kernel->parameters.count; i++) {
        const struct ir_variable *parameter =
            &function->kernel.module->variables.items[kernel->parameters.items[i].index];
        memcpy(packed + parameter->offset, arguments[i], parameter->size);
    }
    if (!extra)
        return arguments || !kernel->parameters.count;
    const void *given[3] = {NULL};
    for (; (uintptr_t)extra[0] == 1 || (uintptr_t)extra[0] == 2; extra += 2)
        given[(uintptr_t)extra[0]] = extra[1];
    if (arguments || !given[1] || !given[2] || *(const size_t *)given[2] > kernel->parameter_bytes)
        return false;
    memcpy(packed, given[1], *(const size_t *)given[2]);
    return true;
}

static bool is_valid(cuda_function function, const struct engine_launch *shape)
{
    const uint32_t *grid = shape->grid, *block = shape->block;
    uint64_t threads = (uint64_t)block[0] * block[1] * block[2];
    return grid[0] - 1 < INT32_MAX && grid[1] - 1 < UINT16_MAX && grid[2] - 1 < UINT16_MAX && threads &&
           threads <= max_threads(function) && block[2] <= 64 &&
           (int64_t)shape->shared_bytes <= function->max_dynamic_shared;
}

cuda_result cuLaunchKernel(cuda_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                           unsigned block_y, unsigned block_z, unsigned shared, ptxl_stream stream, void **arguments,
                           void **extra)
{
    struct launch *launch = calloc(1, sizeof *launch + source_of(function)->parameter_bytes);
    if (!launch)
        return CUDA_OUT_OF_MEMORY;
    launch->function = function;
    launch->shape = (struct engine_launch){.grid = {grid_x, grid_y, grid_z},
                                           .block = {block_x, block_y, block_z},
                                           .shared_bytes = shared,
                                           .parameters = launch->parameters};
    if (is_valid(function, &launch->shape) && pack_parameters(function, arguments, extra, launch->parameters))
        return fake_enqueue(stream, run_launch, launch);
    free(launch);
    return FAKE_INVALID_VALUE;
}
