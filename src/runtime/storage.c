/* The memory behind a module's .global and .const variables, with their initialisers. */
#include "base/numbers.h"
#include "runtime/module.h"

#include <stdlib.h>
#include <string.h>

/* Every allocation is aligned to this already. */
enum { BASE_ALIGNMENT = 256 };
#define MAX_STORAGE_BYTES (UINT64_C(1) << 48)

static bool is_initialised(const struct ir_variable *variable)
{
    return variable->initial_size || variable->relocation_count;
}

static ptxl_status allocate(ptxl_module *module, uint64_t size, uint64_t alignment, uint64_t *address,
                            struct diagnostic *diagnostic)
{
    struct storage *storage = &module->storage;
    if (size >= MAX_STORAGE_BYTES)
        return fail(diagnostic, PTXL_ERROR_MEMORY, "the module's .global variables are larger than any memory");
    if (!ARRAY_RESERVE(&storage->allocations, 1))
        return fail_memory(diagnostic);
    size += alignment > BASE_ALIGNMENT ? alignment : 0;
    ptxl_status status = memory_allocate(module->context, size, address, diagnostic);
    if (status)
        return status;
    storage->allocations.items[storage->allocations.count++] = *address;
    *address = align_up(*address, MAX(alignment, 1));
    return PTXL_OK;
}

static uint64_t largest_alignment(const struct ir_module *ir)
{
    uint64_t alignment = 1;
    for (uint32_t i = 0; i < ir->variables.count; i++)
        alignment = MAX(alignment, ir->variables.items[i].alignment);
    return alignment;
}

/* On the CPU each variable is a buffer of its own, so that running off its end is caught. */
static ptxl_status place_apart(ptxl_module *module, struct diagnostic *diagnostic)
{
    const struct ir_module *ir = module->ir;
    struct storage *storage = &module->storage;
    ptxl_status status = PTXL_OK;
    if (ir->const_bytes)
        status = allocate(module, ir->const_bytes, largest_alignment(ir), &storage->const_address, diagnostic);
    for (uint32_t i = 0; i < ir->variables.count && !status; i++) {
        const struct ir_variable *variable = &ir->variables.items[i];
        if (variable->storage == IR_STORAGE_GLOBAL)
            status = allocate(module, variable->size, variable->alignment, &storage->addresses[i], diagnostic);
    }
    return status;
}

/* Gives offsets from `end` on to the .global variables that are, or are not, initialised. Returns the new end. */
static uint64_t append_globals(ptxl_module *module, bool initialised, uint64_t end)
{
    for (uint32_t i = 0; i < module->ir->variables.count && end < MAX_STORAGE_BYTES; i++) {
        const struct ir_variable *variable = &module->ir->variables.items[i];
        if (variable->storage == IR_STORAGE_GLOBAL && is_initialised(variable) == initialised) {
            module->storage.addresses[i] = align_up(end, MAX(variable->alignment, 16));
            end = module->storage.addresses[i] + MIN(MAX(variable->size, 1), MAX_STORAGE_BYTES);
        }
    }
    return end;
}

/* On a GPU it takes one allocation and one copy: the constant bank, then what has an initialiser, then the rest. */
static ptxl_status place_together(ptxl_module *module, uint64_t *initialised_bytes, struct diagnostic *diagnostic)
{
    const struct ir_module *ir = module->ir;
    struct storage *storage = &module->storage;
    *initialised_bytes = append_globals(module, true, ir->const_bytes);
    uint64_t size = append_globals(module, false, *initialised_bytes);
    ptxl_status status = size ? allocate(module, size, largest_alignment(ir), &storage->const_address, diagnostic) : 0;
    for (uint32_t i = 0; i < ir->variables.count; i++)
        storage->addresses[i] += storage->const_address;
    return status;
}

/* The target's address on every engine but native. */
static uint64_t target_address(const ptxl_module *module, const struct ir_relocation *relocation)
{
    uint32_t index = relocation->target.index;
    if (relocation->target.kind == IR_OPERAND_FUNCTION)
        return ir_function_address(index);
    const struct ir_variable *target = &module->ir->variables.items[index];
    return target->storage == IR_STORAGE_CONST && !relocation->generic ? target->offset
                                                                       : module->storage.addresses[index];
}

/* The bytes to store come first. */
static uint64_t relocation_value(const struct ir_relocation *relocation, uint64_t address)
{
    return (address + (uint64_t)relocation->addend) >> 8 * relocation->first_byte;
}

static void write_initialiser(const ptxl_module *module, const struct ir_variable *variable, uint8_t *bytes)
{
    if (variable->initial_size)
        memcpy(bytes, variable->initial, variable->initial_size);
    for (uint32_t i = 0; i < variable->relocation_count; i++) {
        const struct ir_relocation *relocation = &variable->relocations[i];
        uint64_t value = relocation_value(relocation, target_address(module, relocation));
        memcpy(bytes + relocation->offset, &value, relocation->byte_count);
    }
}

/* `copy` stands for the GPU memory from the constant bank on; without one, the storage is written in place. */
static void write_initialisers(const ptxl_module *module, uint8_t *copy)
{
    const struct storage *storage = &module->storage;
    for (uint32_t i = 0; i < module->ir->variables.count; i++) {
        const struct ir_variable *variable = &module->ir->variables.items[i];
        uint64_t address = storage->addresses[i];
        if (is_initialised(variable) &&
            (variable->storage == IR_STORAGE_GLOBAL || variable->storage == IR_STORAGE_CONST))
            write_initialiser(module, variable,
                              copy ? copy + (address - storage->const_address) : machine_host_pointer(address));
    }
}

static ptxl_status upload_initialisers(ptxl_module *module, uint64_t size, struct diagnostic *diagnostic)
{
    uint8_t *copy = calloc(1, size);
    if (!copy)
        return fail_memory(diagnostic);
    write_initialisers(module, copy);
    ptxl_context *context = module->context;
    ptxl_status status =
        memory_write(context, module->storage.const_address, copy, size, context->gpu.side_stream, diagnostic);
    free(copy);
    return status;
}

ptxl_status storage_create(ptxl_module *module, struct diagnostic *diagnostic)
{
    const struct ir_module *ir = module->ir;
    struct storage *storage = &module->storage;
    if (storage->ready)
        return PTXL_OK;
    storage->addresses = ARENA_NEW(&module->arena, uint64_t, ir->variables.count + 1);
    storage->written = ARENA_NEW(&module->arena, bool, ir->variables.count + 1);
    if (!storage->addresses || !storage->written)
        return fail_memory(diagnostic);

    bool on_gpu = module->context->on_gpu;
    uint64_t initialised_bytes = 0;
    ptxl_status status =
        on_gpu ? place_together(module, &initialised_bytes, diagnostic) : place_apart(module, diagnostic);
    for (uint32_t i = 0; i < ir->variables.count; i++)
        if (ir->variables.items[i].storage == IR_STORAGE_CONST)
            storage->addresses[i] = storage->const_address + ir->variables.items[i].offset;
    if (!status && !on_gpu)
        write_initialisers(module, NULL);
    if (!status && initialised_bytes)
        status = upload_initialisers(module, initialised_bytes, diagnostic);
    while (status && storage->allocations.count)
        memory_free(module->context, storage->allocations.items[--storage->allocations.count]);
    storage->ready = status == PTXL_OK;
    return status;
}

ptxl_status storage_relocate(ptxl_module *module, const uint64_t *addresses, struct diagnostic *diagnostic)
{
    ptxl_context *context = module->context;
    ptxl_status status = PTXL_OK;
    for (uint32_t i = 0; i < module->ir->variables.count; i++) {
        const struct ir_variable *variable = &module->ir->variables.items[i];
        for (uint32_t j = 0; j < variable->relocation_count && !status; j++) {
            const struct ir_relocation *relocation = &variable->relocations[j];
            if (!native_resolves(module->ir, relocation))
                continue;
            uint64_t value = relocation_value(relocation, *addresses++);
            status = memory_write(context, module->storage.addresses[i] + relocation->offset, &value,
                                  relocation->byte_count, context->gpu.side_stream, diagnostic);
        }
    }
    return status;
}
