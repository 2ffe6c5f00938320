/* Modules and the linker. */
#include "fake.h"

#include "base/numbers.h"
#include "ptx/ptx.h"

#include <elf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CONST_BANK_BYTES = 64 * 1024, MAX_PARAMETER_BYTES = 32764 };

/* It has either `ir` or `emulated`. */
struct CUmod_st {
    struct ir_module *ir;
    uint64_t *addresses; /* By variable. */
    uint64_t const_address;
    void *image;
    struct cubin cubin;
    struct emulator_module *emulated;
    struct CUfunc_st *functions;
    pthread_mutex_t lock;
};

cuda_result fake_complain(const struct diagnostic *diagnostic, cuda_result result)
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
    for (uint32_t i = 0; module->ir && module->functions && i < module->ir->functions.count; i++) {
        cpu_engine.release(module->functions[i].program);
        ir_layout_release(&module->functions[i].layout);
        free(module->functions[i].description.parameters.items);
    }
    for (uint32_t i = 0; module->ir && module->addresses && i < module->ir->variables.count; i++)
        if (module->ir->variables.items[i].storage == IR_STORAGE_GLOBAL)
            machine_memory_free(fake_gpu.memory, module->addresses[i]);
    machine_memory_free(fake_gpu.memory, module->const_address);
    ir_module_free(module->ir);
    emulator_unload(module->emulated);
    cubin_release(&module->cubin);
    free(module->image);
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

/* The caller gives no size, but a cubin ends with one of its two tables. */
static ptxl_status fill_from_cubin(struct CUmod_st *module, const void *image, struct diagnostic *diagnostic)
{
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    size_t size = MAX(header.e_shoff + (size_t)header.e_shnum * header.e_shentsize,
                      header.e_phoff + (size_t)header.e_phnum * header.e_phentsize);
    if (!(module->image = malloc(size)))
        return fail_memory(diagnostic);
    if (cubin_read(memcpy(module->image, image, size), size, &module->cubin, diagnostic) != PTXL_OK)
        return diagnostic->status;
    if (!(module->functions = calloc(module->cubin.functions.count + 1, sizeof *module->functions)))
        return fail_memory(diagnostic);
    struct emulator_options options = {.memory = fake_gpu.memory, .output = fake_write_output};
    return emulator_load(&module->cubin, &options, &module->emulated, diagnostic);
}

cuda_result cuModuleLoadData(cuda_module *loaded, const void *image)
{
    if (cuCtxSynchronize())
        return fake_state();
    bool is_cubin = strncmp(image, ELFMAG, SELFMAG) == 0;
    if (strncmp(image, "\x50\xed\x55\xba", 4) == 0 || strncmp(image, "\xb1\x43\x62\x46", 4) == 0)
        return fake_load_fatbin(loaded, image);
    if (is_cubin && !fake_gpu.runs_cubins)
        return FAKE_NO_BINARY;
    struct CUmod_st *module = malloc(sizeof *module);
    if (!module)
        return CUDA_OUT_OF_MEMORY;
    *module = (struct CUmod_st){.lock = PTHREAD_MUTEX_INITIALIZER};
    struct diagnostic diagnostic;
    if ((is_cubin ? fill_from_cubin(module, image, &diagnostic) : fill_module(module, image, &diagnostic)) != PTXL_OK) {
        free_module(module);
        return fake_complain(&diagnostic, is_cubin ? FAKE_NO_BINARY : FAKE_INVALID_PTX);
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

static void set_limits(struct CUfunc_st *function, const uint32_t *most_threads, uint32_t shared_bytes)
{
    enum { DEFAULT_SHARED_BYTES = 48 * 1024, REGISTER_FILE = 65536, REGISTER_UNIT = 8, THREAD_UNIT = 128 };
    uint64_t fitting = REGISTER_FILE / align_up(MAX(function->description.registers, 1), REGISTER_UNIT);
    function->max_threads = (uint32_t)MIN(fitting - fitting % THREAD_UNIT, CPU_MAX_BLOCK_THREADS);
    if (most_threads && most_threads[0])
        function->max_threads = most_threads[0] * MAX(most_threads[1], 1) * MAX(most_threads[2], 1);
    function->shared_bytes = shared_bytes;
    /* Code for sm_90a may have more static shared memory than the default. */
    function->max_dynamic_shared = MAX(DEFAULT_SHARED_BYTES - (int)shared_bytes, 0);
}

static bool describe(struct CUfunc_st *function, const struct ir_module *ir, const struct ir_function *source)
{
    function->description.parameters.count = 0;
    function->description.registers = 32;
    function->description.stack_bytes = source->frame_bytes;
    set_limits(function, source->max_threads, (uint32_t)function->layout.shared_bytes);
    for (uint32_t i = 0; i < source->parameters.count; i++) {
        const struct ir_variable *parameter = &ir->variables.items[source->parameters.items[i].index];
        if (!ARRAY_PUSH(&function->description.parameters,
                        (struct cubin_parameter){.offset = parameter->offset, .size = (uint32_t)parameter->size}))
            return false;
    }
    return true;
}

static ptxl_status prepare_emulated(struct CUmod_st *module, uint32_t index, struct diagnostic *diagnostic)
{
    struct CUfunc_st *function = &module->functions[index];
    if (function->emulated)
        return PTXL_OK;
    const struct cubin_function *source = &module->cubin.functions.items[index];
    const struct cubin_attribute *most = cubin_find_attribute(&source->attributes, CUBIN_MAX_THREADS);
    function->description = *source;
    set_limits(function, most && most->count == 3 ? most->values : NULL,
               MAX(source->shared_bytes, FAKE_SHARED_RESERVED) - FAKE_SHARED_RESERVED);
    return emulator_find_kernel(module->emulated, source->name, &function->emulated, diagnostic);
}

static bool is_kernel_named(const struct CUmod_st *module, uint32_t index, const char *name)
{
    if (module->emulated)
        return module->cubin.functions.items[index].is_kernel &&
               strcmp(module->cubin.functions.items[index].name, name) == 0;
    return module->ir->functions.items[index].is_kernel && strcmp(module->ir->functions.items[index].name, name) == 0;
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
    if (!describe(function, module->ir, &module->ir->functions.items[index]))
        return fail_memory(diagnostic);
    return cpu_engine.prepare(fake_gpu.engine, &function->kernel, NULL, &function->program, diagnostic);
}

cuda_result cuModuleGetFunction(cuda_function *function, cuda_module module, const char *name)
{
    for (uint32_t i = 0; i < (module->emulated ? module->cubin.functions.count : module->ir->functions.count); i++) {
        if (!is_kernel_named(module, i, name))
            continue;
        struct diagnostic diagnostic;
        pthread_mutex_lock(&module->lock);
        ptxl_status status = (module->emulated ? prepare_emulated : prepare)(module, i, &diagnostic);
        pthread_mutex_unlock(&module->lock);
        *function = &module->functions[i];
        return status == PTXL_OK ? fake_state() : fake_complain(&diagnostic, FAKE_INVALID_PTX);
    }
    return CUDA_NOT_FOUND;
}

static bool find_variable(const struct CUmod_st *module, const char *name, uint64_t *address, uint64_t *size)
{
    if (module->emulated)
        return emulator_find_variable(module->emulated, name, address, size);
    for (uint32_t i = 0; i < module->ir->variables.count; i++) {
        const struct ir_variable *variable = &module->ir->variables.items[i];
        *address = module->addresses[i];
        *size = variable->size;
        if (*address && variable->function == IR_NO_INDEX && strcmp(variable->name, name) == 0)
            return true;
    }
    return false;
}

cuda_result cuModuleGetGlobal_v2(uint64_t *address, size_t *size, cuda_module module, const char *name)
{
    uint64_t found_address, found_size;
    if (!find_variable(module, name, &found_address, &found_size))
        return CUDA_NOT_FOUND;
    if (address)
        *address = found_address;
    if (size)
        *size = found_size;
    return fake_state();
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
