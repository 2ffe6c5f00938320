/* Modules whose kernels run on interp. The driver holds a module of stubs with the real variables, and a launch of a
 * stub is caught. One that interp cannot serve gets the driver's code after all, which works on the same variables. */
#include "base/numbers.h"
#include "inject/preload/hooks.h"
#include "inject/preload/preload.h"
#include "interp/interp.h"
#include "ptx/ptx.h"
#include "runtime/shape.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { MOST_PARAMETER_BYTES = 32768, CAPTURE_RELAXED = 2 };

/* The interpreter in one context. A context's address may be used again once it is destroyed, but not its id. */
struct place {
    struct place *next;
    uint64_t context_id;
    struct gpu gpu;
    void *engine;
};

struct handle {
    uint64_t context_id;
    cuda_function function;
};

struct stub {
    struct handle handles[2]; /* As a function and, in a library, as a kernel. */
    struct instance *instance;
    struct ir_layout layout;
    struct engine_kernel view;
    void *program;
    cuda_function compiled; /* The driver's code, once that has been needed. */
};

/* A module in one context. */
struct instance {
    struct instance *next;
    struct place *place;
    cuda_module module;
    uint64_t *addresses; /* By variable. */
    uint64_t const_address;
    bool has_const_bank; /* The driver laid out the constants as the IR does. */
    struct stub *stubs;  /* By function. */
    cuda_module compiled;
};

struct adopted {
    struct adopted *next;
    struct ir_module *module;
    void *loaded;
    bool is_library;
    struct instance *instances;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct adopted *_Atomic adopted_modules;
static struct place *places;
static struct name_table by_handle; /* Indices of `known`. */
static ARRAY(struct stub *) known;

static _Noreturn void stop(const char *kernel, const struct diagnostic *diagnostic)
{
    report_error(EXIT_FAILED, NULL, "cannot run %s under --quick: %s", kernel, diagnostic->message);
    preload_stop();
}

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (!memory)
        report_no_memory(), preload_stop();
    return memory;
}

/* 0 if there is no current context. */
static uint64_t current_context_id(void)
{
    static void *_Atomic known_address;
    const struct driver *driver;
    struct diagnostic ignored;
    cuda_context context = NULL;
    if (driver_load(&driver, &ignored) || driver->context_current(&context) || !context)
        return 0;
    cuda_result (*get_id)(cuda_context, uint64_t *) = remembered_symbol(&known_address, "cuCtxGetId");
    uint64_t id;
    return get_id && !get_id(context, &id) ? id + 1 : (uintptr_t)context;
}

static struct place *find_place(uint64_t context_id)
{
    struct place *place = places;
    struct diagnostic diagnostic;
    while (place && place->context_id != context_id)
        place = place->next;
    if (place)
        return place;
    place = allocate(1, sizeof *place);
    *place = (struct place){.next = places, .context_id = context_id};
    if (gpu_open(NULL, &place->gpu, &diagnostic) || interp_open(&place->gpu, &place->engine, &diagnostic))
        stop("a module", &diagnostic);
    return places = place;
}

static void find_variables(const struct ir_module *module, struct instance *instance)
{
    const struct driver *driver = instance->place->gpu.driver;
    instance->has_const_bank = true;
    for (uint32_t i = 0; i < module->variables.count; i++) {
        const struct ir_variable *variable = &module->variables.items[i];
        struct diagnostic diagnostic;
        size_t size;
        if (variable->storage != IR_STORAGE_GLOBAL && variable->storage != IR_STORAGE_CONST)
            continue;
        if (driver_check(driver,
                         driver->module_variable(&instance->addresses[i], &size, instance->module, variable->name),
                         "finding it", &diagnostic))
            stop(variable->name, &diagnostic);
        if (variable->storage == IR_STORAGE_CONST && !instance->const_address)
            instance->const_address = instance->addresses[i] - variable->offset;
        instance->has_const_bank &= variable->storage != IR_STORAGE_CONST ||
                                    instance->addresses[i] == instance->const_address + variable->offset;
    }
}

static void index_stubs(const struct adopted *adopted, struct instance *instance)
{
    for (struct stub *stub = instance->stubs; stub < instance->stubs + adopted->module->functions.count; stub++)
        for (struct handle *handle = stub->handles; handle < stub->handles + COUNT_OF(stub->handles); handle++)
            if (handle->function && !(name_table_set(&by_handle, (const char *)handle, sizeof *handle, known.count) &&
                                      ARRAY_PUSH(&known, stub)))
                report_no_memory(), preload_stop();
}

static void add_instance(struct adopted *adopted, uint64_t context_id)
{
    cuda_result (*module_of)(cuda_module *, void *) = driver_symbol("cuLibraryGetModule");
    cuda_result (*kernel_of)(cuda_function *, void *, const char *) = driver_symbol("cuLibraryGetKernel");
    const struct ir_module *module = adopted->module;
    struct instance *instance = allocate(1, sizeof *instance);
    struct diagnostic diagnostic;
    *instance = (struct instance){.next = adopted->instances,
                                  .place = find_place(context_id),
                                  .module = adopted->loaded,
                                  .addresses = allocate(module->variables.count, sizeof *instance->addresses),
                                  .stubs = allocate(module->functions.count, sizeof *instance->stubs)};
    const struct driver *driver = instance->place->gpu.driver;
    if (adopted->is_library &&
        driver_check(driver, module_of(&instance->module, adopted->loaded), "loading it", &diagnostic))
        stop("a library", &diagnostic);
    find_variables(module, instance);
    for (uint32_t i = 0; i < module->functions.count; i++) {
        struct stub *stub = &instance->stubs[i];
        const char *name = module->functions.items[i].name;
        if (!module->functions.items[i].is_kernel)
            continue;
        *stub = (struct stub){.handles = {{.context_id = context_id}, {.context_id = context_id}},
                              .instance = instance,
                              .view = {module, i, &stub->layout, instance->addresses, instance->const_address}};
        driver->module_function(&stub->handles[0].function, instance->module, name);
        if (adopted->is_library)
            kernel_of(&stub->handles[1].function, adopted->loaded, name);
        if (ir_layout_kernel(module, i, &stub->layout, &diagnostic))
            stop(name, &diagnostic);
    }
    adopted->instances = instance;
    index_stubs(adopted, instance);
}

void interpret_adopt(struct ir_module *module, void *loaded, bool is_library)
{
    struct adopted *adopted = allocate(1, sizeof *adopted);
    pthread_mutex_lock(&lock);
    *adopted = (struct adopted){adopted_modules, module, loaded, is_library, NULL};
    adopted_modules = adopted;
    if (!is_library)
        add_instance(adopted, current_context_id());
    pthread_mutex_unlock(&lock);
}

/* What lies in another context goes with that context. Launches may still be reading their bytecode. */
static void release_instance(const struct ir_module *module, struct instance *instance)
{
    const struct driver *driver = instance->place->gpu.driver;
    bool is_current = instance->place->context_id == current_context_id() && !driver->context_synchronize();
    for (uint32_t i = 0; i < module->functions.count; i++) {
        if (instance->stubs[i].program && is_current)
            interp_engine.release(instance->stubs[i].program);
        ir_layout_release(&instance->stubs[i].layout);
    }
    if (instance->compiled && is_current)
        ORIGINAL(cuModuleUnload)(instance->compiled);
    free(instance->addresses);
    free(instance->stubs);
    free(instance);
}

void interpret_forget(void *loaded)
{
    if (interpret_is_idle() || hooks_are_bypassed)
        return;
    pthread_mutex_lock(&lock);
    struct adopted *gone = adopted_modules, *before = NULL;
    for (; gone && gone->loaded != loaded; gone = gone->next)
        before = gone;
    if (gone) {
        if (before)
            before->next = gone->next;
        else
            adopted_modules = gone->next;
        for (struct instance *instance; (instance = gone->instances);) {
            gone->instances = instance->next;
            release_instance(gone->module, instance);
        }
        ir_module_free(gone->module);
        free(gone);
        name_table_release(&by_handle);
        known.count = 0;
        for (struct adopted *adopted = adopted_modules; adopted; adopted = adopted->next)
            for (struct instance *instance = adopted->instances; instance; instance = instance->next)
                index_stubs(adopted, instance);
    }
    pthread_mutex_unlock(&lock);
}

bool interpret_is_idle(void)
{
    return !atomic_load_explicit(&adopted_modules, memory_order_relaxed);
}

/* A library comes into a context unseen, so a launch there is the first sign of that. */
static struct stub *find_stub(cuda_function function)
{
    struct handle handle = {current_context_id(), function};
    uint32_t index;
    for (struct adopted *adopted = adopted_modules; adopted && handle.context_id; adopted = adopted->next) {
        struct instance *instance = adopted->instances;
        while (instance && instance->place->context_id != handle.context_id)
            instance = instance->next;
        if (!instance && adopted->is_library)
            add_instance(adopted, handle.context_id);
    }
    return name_table_find(&by_handle, (const char *)&handle, sizeof handle, &index) ? known.items[index] : NULL;
}

static ptxl_status load_compiled(const struct ir_module *module, struct instance *instance,
                                 struct diagnostic *diagnostic)
{
    const struct driver *driver = instance->place->gpu.driver;
    struct text ptx = {0};
    ARRAY(uint64_t) table = {0};
    ptxl_status status = ptx_print(module,
                                   &(struct ptx_print_options){.kernel = IR_NO_INDEX,
                                                               .forbid_fusing = true,
                                                               .mend_guards = true,
                                                               .global_table = NATIVE_GLOBAL_TABLE,
                                                               .table_in_global = true},
                                   &ptx, diagnostic);
    if (!status)
        status = driver_check(driver, driver->module_load(&instance->compiled, ptx.bytes), "compiling it", diagnostic);
    for (uint32_t i = 0; i < module->variables.count && !status; i++)
        if (module->variables.items[i].storage == IR_STORAGE_GLOBAL && !ARRAY_PUSH(&table, instance->addresses[i]))
            status = fail_memory(diagnostic);
    uint64_t address;
    size_t size;
    ptxl_stream stream = instance->place->gpu.side_stream;
    if (!status && table.count) {
        cuda_result result = driver->module_variable(&address, &size, instance->compiled, NATIVE_GLOBAL_TABLE);
        if (!result &&
            !(result = driver->copy_to_device_async(address, table.items, table.count * sizeof *table.items, stream)))
            result = driver->stream_synchronize(stream);
        status = driver_check(driver, result, "sharing its variables", diagnostic);
    }
    free(table.items);
    text_release(&ptx);
    return status;
}

/* The program writes constants into the stubs' module, so they are copied over ahead of each launch. */
static ptxl_status copy_constants(const struct stub *stub, const struct launch_request *request,
                                  struct diagnostic *diagnostic)
{
    const struct driver *driver = stub->instance->place->gpu.driver;
    const struct ir_module *module = stub->view.module;
    cuda_result result = 0;
    if (request->is_recorded && module->const_bytes)
        return fail(diagnostic, PTXL_ERROR_DECLINED,
                    "a graph's node would not see later changes to the module's constants; "
                    "run it again once the optimised code is in the cache");
    for (uint32_t i = 0; i < module->variables.count && !result; i++) {
        const struct ir_variable *variable = &module->variables.items[i];
        uint64_t address;
        size_t size;
        if (variable->storage == IR_STORAGE_CONST &&
            !(result = driver->module_variable(&address, &size, stub->instance->compiled, variable->name)))
            result =
                driver->copy_on_device_async(address, stub->instance->addresses[i], variable->size, request->stream);
    }
    return driver_check(driver, result, "copying its constants", diagnostic);
}

static void use_compiled(struct stub *stub, struct launch_request *request, const char *reason)
{
    struct instance *instance = stub->instance;
    const struct driver *driver = instance->place->gpu.driver;
    const char *name = stub->view.module->functions.items[stub->view.function].name;
    struct diagnostic diagnostic;
    if (!stub->compiled) {
        if ((!instance->compiled && load_compiled(stub->view.module, instance, &diagnostic)) ||
            driver_check(driver, driver->module_function(&stub->compiled, instance->compiled, name), "compiling it",
                         &diagnostic))
            stop(name, &diagnostic);
        char *shown = name_demangle(name);
        fail(&diagnostic, PTXL_ERROR_DECLINED, "went to the driver after all: %.1900s", reason);
        journal(SAW_FALLBACK, shown ? shown : name, diagnostic.message);
        free(shown);
    }
    int allowed = 0;
    if (!driver->function_attribute(&allowed, CUDA_FUNCTION_MAX_DYNAMIC_SHARED, stub->compiled) &&
        request->shared_bytes > (uint32_t)allowed)
        driver->function_set_attribute(stub->compiled, CUDA_FUNCTION_MAX_DYNAMIC_SHARED, (int)request->shared_bytes);
    if (copy_constants(stub, request, &diagnostic))
        stop(name, &diagnostic);
    request->function = stub->compiled;
}

static bool pack_parameters(const struct engine_kernel *view, const struct launch_request *request, uint8_t *packed)
{
    const struct ir_function *kernel = &view->module->functions.items[view->function];
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (void **extra = request->extra; extra && extra[0]; extra += 2) {
        buffer = extra[0] == CUDA_LAUNCH_BUFFER ? extra[1] : buffer;
        size = extra[0] == CUDA_LAUNCH_BUFFER_SIZE ? extra[1] : size;
    }
    memset(packed, 0, kernel->parameter_bytes);
    if (buffer && size)
        memcpy(packed, buffer, MIN(*size, kernel->parameter_bytes));
    for (uint32_t i = 0; request->arguments && i < kernel->parameters.count; i++) {
        const struct ir_variable *parameter = &view->module->variables.items[kernel->parameters.items[i].index];
        memcpy(packed + parameter->offset, request->arguments[i], parameter->size);
    }
    return !kernel->parameters.count || !request->arguments != !(buffer && size);
}

static ptxl_status run(struct stub *stub, const struct launch_request *request, struct diagnostic *diagnostic)
{
    static _Alignas(16) uint8_t parameters[MOST_PARAMETER_BYTES]; /* Guarded by the lock. */
    struct place *place = stub->instance->place;
    struct engine_launch launch = {
        .shared_bytes = request->shared_bytes, .parameters = parameters, .stream = request->stream};
    bool is_empty = false;
    for (int axis = 0; axis < 3; axis++)
        is_empty |= !(launch.grid[axis] = request->grid[axis]) || !(launch.block[axis] = request->block[axis]);
    if (request->needs_code || !stub->instance->has_const_bank)
        return fail(diagnostic, PTXL_ERROR_DECLINED, "%s",
                    request->needs_code ? request->needs_code : "the driver has moved its constants");
    if (is_empty || stub->view.module->functions.items[stub->view.function].parameter_bytes > sizeof parameters ||
        !pack_parameters(&stub->view, request, parameters) ||
        shape_check(&stub->view, &launch, place->gpu.shared_per_block, diagnostic))
        return PTXL_ERROR_ARGUMENT;
    if (!stub->program && interp_engine.prepare(place->engine, &stub->view, &launch, &stub->program, diagnostic))
        return diagnostic->status;
    return interp_engine.launch(stub->program, &launch, diagnostic);
}

/* Preparing allocates memory, which a stream that is being captured would otherwise forbid. */
static void exchange_capture_mode(int *mode)
{
    static void *_Atomic known_address;
    cuda_result (*exchange)(int *) = remembered_symbol(&known_address, "cuThreadExchangeStreamCaptureMode");
    if (exchange)
        exchange(mode);
}

bool interpret_launch(struct launch_request *request, cuda_result *result)
{
    struct diagnostic diagnostic;
    int mode = CAPTURE_RELAXED;
    exchange_capture_mode(&mode);
    pthread_mutex_lock(&lock);
    struct stub *stub = find_stub(request->function);
    ptxl_status status = stub ? run(stub, request, &diagnostic) : PTXL_ERROR_DECLINED;
    if (stub && status == PTXL_ERROR_DECLINED)
        use_compiled(stub, request, diagnostic.message);
    *result = status == PTXL_ERROR_ARGUMENT ? CUDA_INVALID_VALUE : status == PTXL_ERROR_MEMORY ? CUDA_OUT_OF_MEMORY : 0;
    /* After a fault the context is lost, and the driver has the code for that. */
    if (status && status != PTXL_ERROR_DECLINED && !*result &&
        (status != PTXL_ERROR_FAULT || !(*result = stub->instance->place->gpu.driver->context_synchronize())))
        stop(stub->view.module->functions.items[stub->view.function].name, &diagnostic);
    pthread_mutex_unlock(&lock);
    exchange_capture_mode(&mode);
    return status != PTXL_ERROR_DECLINED;
}
