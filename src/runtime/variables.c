/* The host's access to a module's variables. */
#include "runtime/module.h"
#include "runtime/names.h"

#include <inttypes.h>

static const char *variable_name_at(const void *ir, uint32_t index)
{
    const struct ir_variable *variable = &((const struct ir_module *)ir)->variables.items[index];
    bool stored = variable->storage == IR_STORAGE_GLOBAL || variable->storage == IR_STORAGE_CONST;
    return stored && variable->function == IR_NO_INDEX ? variable->name : NULL;
}

static bool holds_engine_addresses(const struct ir_module *ir, const struct ir_variable *variable)
{
    for (uint32_t i = 0; i < variable->relocation_count; i++)
        if (native_resolves(ir, &variable->relocations[i]))
            return true;
    return false;
}

/* Finds the variable, and sees that its storage exists and has its lasting contents. */
static ptxl_status reach(ptxl_module *module, const char *name, size_t offset, size_t size, uint32_t *index,
                         struct diagnostic *diagnostic)
{
    const struct ir_module *ir = module->ir;
    struct name_list variables = {"variable", ir->variables.count, variable_name_at, ir};
    ptxl_status status = name_find(&variables, name, index, diagnostic);
    if (status)
        return status;
    const struct ir_variable *variable = &ir->variables.items[*index];
    if (offset > variable->size || size > variable->size - offset)
        return fail_at(diagnostic, PTXL_ERROR_ARGUMENT, variable->line, 0,
                       "%zu bytes at offset %zu do not fit in %s, which has %" PRIu64, size, offset, name,
                       variable->size);
    pthread_mutex_lock(&module->lock);
    status = storage_create(module, diagnostic);
    pthread_mutex_unlock(&module->lock);
    return !status && holds_engine_addresses(ir, variable) ? module_settle_engine(module, diagnostic) : status;
}

ptxl_status ptxl_module_find_variable(ptxl_module *module, const char *name, uint64_t *address, size_t *size,
                                      ptxl_error **error)
{
    if (!module || !name)
        return error_report_null(__func__, error);
    struct call call;
    uint32_t index = 0;
    ptxl_status status = call_begin(&call, module->context);
    if (!status)
        status = reach(module, name, 0, 0, &index, &call.diagnostic);
    if (!status && address)
        *address =
            module->ir->variables.items[index].storage == IR_STORAGE_GLOBAL ? module->storage.addresses[index] : 0;
    if (!status && size)
        *size = module->ir->variables.items[index].size;
    return call_end(&call, status, module, error);
}

/* The lock keeps an image from being loaded between the write and the copies. */
static ptxl_status write_variable(ptxl_module *module, uint32_t index, size_t offset, const void *source, size_t size,
                                  ptxl_stream stream, struct diagnostic *diagnostic)
{
    pthread_mutex_lock(&module->lock);
    ptxl_status status =
        memory_write(module->context, module->storage.addresses[index] + offset, source, size, stream, diagnostic);
    if (!status && module->ir->variables.items[index].storage == IR_STORAGE_CONST) {
        module->storage.written[index] = true;
        status = images_update_constant(module, index, stream, diagnostic);
    }
    pthread_mutex_unlock(&module->lock);
    return status;
}

/* Writes `source` to the variable, or else reads from it into `destination`. */
static ptxl_status transfer(ptxl_module *module, const char *name, size_t offset, const void *source, void *destination,
                            size_t size, ptxl_stream stream, ptxl_error **error)
{
    struct call call;
    uint32_t index = 0;
    ptxl_status status = call_begin(&call, module->context);
    if (!status)
        status = reach(module, name, offset, size, &index, &call.diagnostic);
    if (!status)
        status = streams_wait(module->context, stream, 0, &call.diagnostic);
    if (!status)
        status = source ? write_variable(module, index, offset, source, size, stream, &call.diagnostic)
                        : memory_read(module->context, destination, module->storage.addresses[index] + offset, size,
                                      stream, &call.diagnostic);
    return call_end(&call, status, module, error);
}

ptxl_status ptxl_module_write_variable(ptxl_module *module, const char *name, size_t offset, const void *source,
                                       size_t size, ptxl_stream stream, ptxl_error **error)
{
    if (!module || !name || (size && !source))
        return error_report_null(__func__, error);
    return transfer(module, name, offset, source, NULL, size, stream, error);
}

ptxl_status ptxl_module_read_variable(ptxl_module *module, const char *name, size_t offset, void *destination,
                                      size_t size, ptxl_stream stream, ptxl_error **error)
{
    if (!module || !name || (size && !destination))
        return error_report_null(__func__, error);
    return transfer(module, name, offset, NULL, destination, size, stream, error);
}
