/* Modules that come as machine code. Their IR has only what a launch needs to know: kernels with no instructions, their
 * parameters, and the variables, which lie in the one image. */
#include "base/numbers.h"
#include "runtime/cubin.h"
#include "runtime/module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static enum ir_type type_of(const struct cubin_parameter *parameter)
{
    char bits[16];
    snprintf(bits, sizeof bits, "b%u", 8 * parameter->size);
    const char *name = parameter->type ? parameter->type : bits;
    return parameter->size <= sizeof(uint64_t) && ir_type_find(name, strlen(name)) ? ir_type_find(name, strlen(name))
                                                                                   : IR_B8;
}

static bool add_variable(struct ir_module *ir, const char *name, struct ir_variable variable)
{
    variable.source_name = variable.name = arena_copy(&ir->arena, name, strlen(name));
    return variable.name && ARRAY_PUSH(&ir->variables, variable);
}

static void copy_extents(const struct cubin_function *kernel, uint8_t id, uint32_t extents[3])
{
    const struct cubin_attribute *attribute = cubin_find_attribute(&kernel->attributes, id);
    if (attribute && attribute->count == 3)
        memcpy(extents, attribute->values, 3 * sizeof *extents);
}

static bool add_kernel(struct ir_module *ir, const struct cubin_function *kernel)
{
    uint32_t count = kernel->parameters.count;
    struct ir_function function = {.name = arena_copy(&ir->arena, kernel->name, strlen(kernel->name)),
                                   .is_kernel = true,
                                   .is_defined = true,
                                   .parameters = {ARENA_NEW(&ir->arena, struct ir_operand, count + 1), count, count},
                                   .parameter_bytes = cubin_parameter_bytes(kernel),
                                   .alias_of = IR_NO_INDEX};
    copy_extents(kernel, CUBIN_MAX_THREADS, function.max_threads);
    copy_extents(kernel, CUBIN_REQUIRED_THREADS, function.required_threads);
    bool sound = function.name && function.parameters.items;
    for (uint32_t i = 0; i < count && sound; i++) {
        const struct cubin_parameter *parameter = &kernel->parameters.items[i];
        char name[24];
        snprintf(name, sizeof name, "param%u", i);
        function.parameters.items[i] = (struct ir_operand){.kind = IR_OPERAND_VARIABLE, .index = ir->variables.count};
        sound = add_variable(ir, parameter->name ? parameter->name : name,
                             (struct ir_variable){.storage = IR_STORAGE_PARAMETER,
                                                  .type = type_of(parameter),
                                                  .size = parameter->size,
                                                  .offset = parameter->offset,
                                                  .function = ir->functions.count});
    }
    return sound && ARRAY_PUSH(&ir->functions, function);
}

static bool find_variable(const ptxl_module *module, const char *name, uint64_t *address, size_t *size)
{
    if (module->emulator)
        return emulator_find_variable(module->emulator, name, address, size);
    return !module->context->gpu.driver->module_variable(address, size, module->whole_image, name);
}

static bool add_variables(ptxl_module *module, const struct cubin *cubin)
{
    struct storage *storage = &module->storage;
    storage->addresses = ARENA_NEW(&module->arena, uint64_t, cubin->variables.count + 1);
    storage->written = ARENA_NEW(&module->arena, bool, cubin->variables.count + 1);
    bool sound = storage->ready = storage->addresses && storage->written;
    for (uint32_t i = 0; i < cubin->variables.count && sound; i++) {
        const struct cubin_variable *variable = &cubin->variables.items[i];
        uint64_t *address = &storage->addresses[module->ir->variables.count];
        size_t size;
        if (variable->space <= CUBIN_SPACE_CONST && find_variable(module, variable->name, address, &size))
            sound =
                add_variable(module->ir, variable->name,
                             (struct ir_variable){.storage = variable->space == CUBIN_SPACE_CONST ? IR_STORAGE_CONST
                                                                                                  : IR_STORAGE_GLOBAL,
                                                  .size = size,
                                                  .function = IR_NO_INDEX});
    }
    return sound;
}

static ptxl_status load_on_gpu(ptxl_module *module, const ptxl_cubin *cubin, struct diagnostic *diagnostic)
{
    struct gpu *gpu = &module->context->gpu;
    uint32_t sm = cubin->contents.sm;
    if (sm / 10 != gpu->sm / 10 || sm > gpu->sm)
        return fail(diagnostic, PTXL_ERROR_DECLINED, "this code is for sm_%u, but the GPU is sm_%u", sm, gpu->sm);
    if (!ARRAY_RESERVE(&module->images, 1))
        return fail_memory(diagnostic);
    ptxl_status status = driver_check(gpu->driver, gpu_load_module(gpu, &module->whole_image, cubin->file.bytes),
                                      "loading the cubin", diagnostic);
    if (!status)
        module->images.items[module->images.count++] = module->whole_image;
    return status;
}

static ptxl_status load_on_cpu(ptxl_module *module, const ptxl_cubin *cubin, struct diagnostic *diagnostic)
{
    const ptxl_context *context = module->context;
    struct emulator_options options = {.memory = context->memory,
                                       .output = context->options.output,
                                       .user = context->options.user,
                                       .text = module->source.bytes ? module->source.bytes : ""};
    return emulator_load(&cubin->contents, &options, &module->emulator, diagnostic);
}

static ptxl_status load_image(ptxl_module *module, const ptxl_cubin *cubin, struct diagnostic *diagnostic)
{
    if (!(module->ir = calloc(1, sizeof *module->ir)))
        return fail_memory(diagnostic);
    ptxl_status status = (module->context->on_gpu ? load_on_gpu : load_on_cpu)(module, cubin, diagnostic);
    if (status)
        return status;
    bool sound = add_variables(module, &cubin->contents);
    for (uint32_t i = 0; i < cubin->contents.functions.count && sound; i++)
        sound = !cubin->contents.functions.items[i].is_kernel ||
                add_kernel(module->ir, &cubin->contents.functions.items[i]);
    return sound ? PTXL_OK : fail_memory(diagnostic);
}

ptxl_status machine_code_load(ptxl_module *module, ptxl_language language, struct diagnostic *diagnostic)
{
    ptxl_cubin *cubin = module->cubin = calloc(1, sizeof *cubin);
    if (!cubin)
        return fail_memory(diagnostic);
    ptxl_status status;
    module->is_machine_code = true;
    if (language == PTXL_LANGUAGE_SASS) {
        status = cubin_assemble(&module->source, &(ptxl_cubin_options){0}, cubin, diagnostic);
    } else {
        cubin->file = module->source;
        module->source = (struct text){0};
        status = cubin_read(cubin->file.bytes, cubin->file.size, &cubin->contents, diagnostic);
    }
    if (!status) {
        struct call call;
        if (!(status = call_begin(&call, module->context)))
            status = load_image(module, cubin, &call.diagnostic);
        if (call_end(&call, status, NULL, NULL))
            *diagnostic = call.diagnostic;
    }
    if (!module->emulator)
        machine_code_release(module);
    return status;
}

void machine_code_release(ptxl_module *module)
{
    emulator_unload(module->emulator);
    ptxl_cubin_free(module->cubin);
    module->emulator = NULL;
    module->cubin = NULL;
}

ptxl_status machine_code_emulate(const ptxl_kernel *kernel, const struct engine_launch *launch,
                                 struct diagnostic *diagnostic)
{
    const struct emulator_kernel *emulated;
    ptxl_status status = emulator_find_kernel(kernel->module->emulator, kernel->function->name, &emulated, diagnostic);
    return status || !launch->parameters ? status : emulator_launch(emulated, launch, diagnostic);
}
