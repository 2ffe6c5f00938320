/* Native and quick images on the GPU: loading one, joining it to the module's storage, and launching from it. */
#include "base/numbers.h"
#include "runtime/module.h"

#include <stdio.h>
#include <stdlib.h>

/* The driver's default of 1 KiB is a few calls deep. It reserves a stack for every thread that the card can hold, so
 * ours is also kept to a share of the card's memory. */
enum { DEEP_STACK_BYTES = 16 * 1024, STACKS_TAKE_ONE_PART_IN = 16, THREADS_PER_MULTIPROCESSOR = 2048 };

/* *address is 0 if the image has no such variable, as when none of its code uses it. */
static ptxl_status find_in_image(const struct driver *driver, cuda_module image, const char *name, uint64_t *address,
                                 size_t *size, struct diagnostic *diagnostic)
{
    cuda_result result = driver->module_variable(address, size, image, name);
    if (result)
        *address = 0;
    return result == CUDA_NOT_FOUND ? PTXL_OK : driver_check(driver, result, "finding a variable", diagnostic);
}

static ptxl_status copy_constant(ptxl_module *module, cuda_module image, uint32_t index, ptxl_stream stream,
                                 struct diagnostic *diagnostic)
{
    const struct driver *driver = module->context->gpu.driver;
    const struct ir_variable *variable = &module->ir->variables.items[index];
    uint64_t address;
    size_t size;
    ptxl_status status = find_in_image(driver, image, variable->name, &address, &size, diagnostic);
    if (!address)
        return status;
    cuda_result result =
        driver->copy_on_device_async(address, module->storage.addresses[index], MIN(size, variable->size), stream);
    return driver_check(driver, result ? result : driver->stream_synchronize(stream), "copying a .const variable",
                        diagnostic);
}

ptxl_status images_update_constant(ptxl_module *module, uint32_t variable, ptxl_stream stream,
                                   struct diagnostic *diagnostic)
{
    ptxl_status status = PTXL_OK;
    for (uint32_t i = 0; i < module->images.count && !status; i++)
        status = copy_constant(module, module->images.items[i], variable, stream, diagnostic);
    return status;
}

static ptxl_status fill_global_table(ptxl_module *module, cuda_module image, struct diagnostic *diagnostic)
{
    ptxl_context *context = module->context;
    uint64_t address;
    size_t size;
    ptxl_status status = find_in_image(context->gpu.driver, image, NATIVE_GLOBAL_TABLE, &address, &size, diagnostic);
    if (!address)
        return status;
    ARRAY(uint64_t) table = {0};
    for (uint32_t i = 0; i < module->ir->variables.count && !status; i++)
        if (module->ir->variables.items[i].storage == IR_STORAGE_GLOBAL &&
            !ARRAY_PUSH(&table, module->storage.addresses[i]))
            status = fail_memory(diagnostic);
    if (!status)
        status = memory_write(context, address, table.items, table.count * sizeof *table.items,
                              context->gpu.side_stream, diagnostic);
    free(table.items);
    return status;
}

static ptxl_status adopt_addresses(ptxl_module *module, cuda_module image, struct diagnostic *diagnostic)
{
    ptxl_context *context = module->context;
    uint64_t address;
    size_t size;
    ptxl_status status = find_in_image(context->gpu.driver, image, NATIVE_ADDRESS_TABLE, &address, &size, diagnostic);
    if (!address)
        return status;
    uint64_t *table = malloc(size);
    if (!table)
        return fail_memory(diagnostic);
    status = memory_read(context, table, address, size, context->gpu.side_stream, diagnostic);
    if (!status) {
        /* From the first address written there is no way back, even if a later one fails. */
        module->pinned_engine = PTXL_ENGINE_NATIVE;
        status = storage_relocate(module, table, diagnostic);
    }
    free(table);
    return status;
}

static ptxl_status join_to_storage(ptxl_module *module, cuda_module image, bool has_tables,
                                   struct diagnostic *diagnostic)
{
    ptxl_status status =
        has_tables && module->storage.allocations.count ? fill_global_table(module, image, diagnostic) : PTXL_OK;
    if (!status && has_tables && module->pinned)
        status = adopt_addresses(module, image, diagnostic);
    for (uint32_t i = 0; i < module->ir->variables.count && !status; i++) {
        const struct ir_variable *variable = &module->ir->variables.items[i];
        if (variable->storage == IR_STORAGE_CONST && (module->storage.written[i] || variable->relocation_count))
            status = copy_constant(module, image, i, module->context->gpu.side_stream, diagnostic);
    }
    return status;
}

static bool has_unbounded_stack(const ptxl_kernel *kernel)
{
    const struct ir_module *ir = kernel->module->ir;
    bool unbounded = kernel->layout.recursive;
    for (uint32_t i = 0; i < kernel->layout.functions.count; i++)
        unbounded |= ir->functions.items[kernel->layout.functions.items[i]].calls_indirectly;
    for (uint32_t i = 0; i < ir->opcodes.count; i++)
        unbounded |= ir->opcodes.items[i].op == IR_OP_ALLOCA;
    return unbounded;
}

/* Never lowers what the application has set, and settles for less when memory is short. */
static void deepen_stack(const struct gpu *gpu, size_t known_bytes)
{
    uint64_t threads = (uint64_t)MAX(gpu->multiprocessors, 1) * THREADS_PER_MULTIPROCESSOR;
    size_t extra = MIN(DEEP_STACK_BYTES, gpu->memory_bytes / STACKS_TAKE_ONE_PART_IN / threads);
    size_t current = 0;
    gpu->driver->context_limit(&current, CUDA_LIMIT_STACK_SIZE);
    while (extra && known_bytes + extra > current &&
           gpu->driver->context_set_limit(CUDA_LIMIT_STACK_SIZE, align_up(known_bytes + extra, 16)))
        extra /= 2;
}

static uint32_t function_attribute(const struct driver *driver, cuda_function function, int which)
{
    int value = 0;
    return driver->function_attribute(&value, which, function) ? 0 : (uint32_t)value;
}

static ptxl_status bind_function(ptxl_kernel *kernel, cuda_module image, struct native_function *native,
                                 struct diagnostic *diagnostic)
{
    struct gpu *gpu = &kernel->module->context->gpu;
    cuda_function function;
    gpu_hold_residents(gpu); /* The driver may load lazily, and a deeper stack waits too. */
    cuda_result result = gpu->driver->module_function(&function, image, kernel->function->name);
    if (!result && has_unbounded_stack(kernel))
        deepen_stack(gpu, function_attribute(gpu->driver, function, CUDA_FUNCTION_LOCAL_BYTES));
    gpu_release_residents(gpu);
    if (result)
        return driver_check(gpu->driver, result, "loading the kernel's native code", diagnostic);
    *native = (struct native_function){
        .handle = function,
        .max_threads = function_attribute(gpu->driver, function, CUDA_FUNCTION_MAX_THREADS),
        .registers = function_attribute(gpu->driver, function, CUDA_FUNCTION_REGISTERS),
    };
    return PTXL_OK;
}

static ptxl_status add_image(ptxl_module *module, const struct text *cubin, bool has_tables, cuda_module *image,
                             struct diagnostic *diagnostic)
{
    const struct driver *driver = module->context->gpu.driver;
    if (!ARRAY_RESERVE(&module->images, 1))
        return fail_memory(diagnostic);
    ptxl_status status = driver_check(driver, gpu_load_module(&module->context->gpu, image, cubin->bytes),
                                      "loading native code", diagnostic);
    if (status)
        return status;
    status = join_to_storage(module, *image, has_tables, diagnostic);
    if (status)
        driver->module_unload(*image);
    else
        module->images.items[module->images.count++] = *image;
    return status;
}

ptxl_status image_load(ptxl_kernel *kernel, const struct text *cubin, bool whole, struct diagnostic *diagnostic)
{
    ptxl_module *module = kernel->module;
    struct text finished = {0};
    pthread_mutex_lock(&module->lock);
    cuda_module image = module->whole_image;
    ptxl_status status = image ? PTXL_OK : native_finish(module->ir, cubin, &finished, diagnostic);
    if (!status && !image)
        status = add_image(module, &finished, true, &image, diagnostic);
    text_release(&finished);
    if (!status && (whole || module->pinned))
        module->whole_image = image;
    pthread_mutex_unlock(&module->lock);
    return status ? status : bind_function(kernel, image, &kernel->native, diagnostic);
}

ptxl_status image_load_quick(ptxl_kernel *kernel, const struct text *cubin, struct native_function *function,
                             struct diagnostic *diagnostic)
{
    ptxl_module *module = kernel->module;
    cuda_module image;
    pthread_mutex_lock(&module->lock);
    ptxl_status status = add_image(module, cubin, false, &image, diagnostic);
    pthread_mutex_unlock(&module->lock);
    return status ? status : bind_function(kernel, image, function, diagnostic);
}

/* An image that the driver refuses, as when ptxas is newer than it, is a miss. */
static bool load_cached(ptxl_kernel *kernel, const struct native_unit *unit)
{
    struct toolchain *toolchain = &kernel->module->context->toolchain;
    for (enum native_compiler compiler = 0; compiler < NATIVE_COMPILER_COUNT && !kernel->native.handle; compiler++) {
        struct digest key;
        struct text cubin = {0};
        struct diagnostic ignored;
        if (native_key(toolchain, unit, compiler, &key) && cache_fetch(&toolchain->cache, key, &cubin))
            image_load(kernel, &cubin, unit->kernel == IR_NO_INDEX, &ignored);
        text_release(&cubin);
    }
    return kernel->native.handle != NULL;
}

bool image_find(ptxl_kernel *kernel)
{
    ptxl_module *module = kernel->module;
    ptxl_context *context = module->context;
    pthread_mutex_lock(&module->lock);
    cuda_module image = module->whole_image;
    pthread_mutex_unlock(&module->lock);
    struct diagnostic ignored;
    if (image)
        return bind_function(kernel, image, &kernel->native, &ignored) == PTXL_OK;
    if (!cache_is_on(&context->toolchain.cache))
        return false;
    struct native_unit own = module_unit(module, kernel->view.function, context->gpu.sm);
    struct native_unit whole = module_unit(module, IR_NO_INDEX, context->gpu.sm);
    return load_cached(kernel, &own) || (whole.kernel != own.kernel && load_cached(kernel, &whole));
}

ptxl_status image_compile_and_load(ptxl_kernel *kernel, struct diagnostic *diagnostic)
{
    ptxl_context *context = kernel->module->context;
    if (kernel->module->is_machine_code) /* There is nothing to compile, so this only says why the driver refuses it. */
        return bind_function(kernel, kernel->module->whole_image, &kernel->native, diagnostic);
    struct native_unit unit = module_unit(kernel->module, kernel->view.function, context->gpu.sm);
    struct text cubin = {0};
    ptxl_status status = native_compile(&context->toolchain, &unit, &cubin, diagnostic);
    if (!status)
        status = image_load(kernel, &cubin, false, diagnostic);
    text_release(&cubin);
    return status;
}

/* The driver keeps local memory for every thread that the GPU can hold, and a little of each thread's 512 KiB for
 * itself. When either runs out it names no cause. */
static ptxl_status explain_failed_launch(const struct driver *driver, const struct native_function *native,
                                         cuda_result result, struct diagnostic *diagnostic)
{
    enum { MUCH_LOCAL_MEMORY = 16 << 10 };
    uint32_t bytes = function_attribute(driver, native->handle, CUDA_FUNCTION_LOCAL_BYTES);
    char action[96] = "launching the kernel";
    if (bytes >= MUCH_LOCAL_MEMORY)
        snprintf(action, sizeof action, "launching the kernel, with %u bytes of local memory for each thread,", bytes);
    return driver_check(driver, result, action, diagnostic);
}

ptxl_status image_launch(ptxl_kernel *kernel, struct native_function *native, const struct engine_launch *launch,
                         struct diagnostic *diagnostic)
{
    const struct driver *driver = kernel->module->context->gpu.driver;
    uint32_t threads = launch->block[0] * launch->block[1] * launch->block[2];
    if (native->max_threads && threads > native->max_threads)
        return fail_at(diagnostic, PTXL_ERROR_DECLINED, kernel->function->line, 0,
                       "native code for this kernel uses %u registers a thread, so a block holds at most %u threads, "
                       "not %u; use a smaller block, or limit the registers",
                       native->registers, native->max_threads, threads);
    /* Without opting in, a kernel gets 48 KiB at most. */
    if (launch->shared_bytes > native->shared_allowed) {
        if (driver->function_set_attribute(native->handle, CUDA_FUNCTION_MAX_DYNAMIC_SHARED, (int)launch->shared_bytes))
            return fail_at(diagnostic, PTXL_ERROR_DECLINED, kernel->function->line, 0,
                           "native code for this kernel has no room for %u bytes of dynamic shared memory",
                           launch->shared_bytes);
        native->shared_allowed = launch->shared_bytes;
    }
    if (!launch->parameters)
        return PTXL_OK;

    size_t size = kernel->function->parameter_bytes;
    void *block[] = {CUDA_LAUNCH_BUFFER, (void *)launch->parameters, CUDA_LAUNCH_BUFFER_SIZE, &size, NULL};
    cuda_result result = driver->launch(native->handle, launch->grid[0], launch->grid[1], launch->grid[2],
                                        launch->block[0], launch->block[1], launch->block[2], launch->shared_bytes,
                                        launch->stream, NULL, size ? block : NULL);
    return result ? explain_failed_launch(driver, native, result, diagnostic) : PTXL_OK;
}
