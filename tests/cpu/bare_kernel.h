/* A kernel set up for the cpu engine with no runtime between, for tests of the engine's insides. */
#ifndef PTXLAB_TESTS_CPU_BARE_KERNEL_H
#define PTXLAB_TESTS_CPU_BARE_KERNEL_H

#include "cpu/handlers.h"
#include "ptx/ptx.h"
#undef fail

#include "support/harness.h"

#include <string.h>

struct bare_kernel {
    struct machine_memory *memory;
    void *device;
    struct ir_module *module;
    struct ir_layout layout;
    struct engine_kernel kernel;
    struct diagnostic diagnostic;
};

static inline void bare_check(const struct bare_kernel *bare, ptxl_status status)
{
    if (status != PTXL_OK)
        fail_msg("line %u: %s", bare->diagnostic.line, bare->diagnostic.message);
}

static inline void *bare_allocate(struct bare_kernel *bare, size_t size)
{
    uint64_t address = 0;
    bare_check(bare, machine_memory_allocate(bare->memory, size, &address, &bare->diagnostic));
    return machine_host_pointer(address);
}

/* The kernel is the module's last function. Its variables may have initial bytes, but no addresses among them. */
static inline void bare_open(struct bare_kernel *bare, const char *ptx)
{
    *bare = (struct bare_kernel){.memory = machine_memory_create()};
    bare_check(bare, cpu_open(bare->memory, NULL, NULL, &bare->device, &bare->diagnostic));
    bare_check(bare, ptx_parse(ptx, strlen(ptx), &bare->module, &bare->diagnostic));
    uint32_t function = bare->module->functions.count - 1;
    bare_check(bare, ir_layout_kernel(bare->module, function, &bare->layout, &bare->diagnostic));
    uint8_t *bank = bare_allocate(bare, bare->module->const_bytes);
    uint64_t *globals = bare_allocate(bare, bare->module->variables.count * sizeof *globals);
    for (uint32_t i = 0; i < bare->module->variables.count; i++) {
        const struct ir_variable *variable = &bare->module->variables.items[i];
        if (variable->storage == IR_STORAGE_GLOBAL)
            globals[i] = (uintptr_t)bare_allocate(bare, variable->size);
        if (variable->initial_size)
            memcpy(globals[i] ? machine_host_pointer(globals[i]) : bank + variable->offset, variable->initial,
                   variable->initial_size);
    }
    bare->kernel = (struct engine_kernel){bare->module, function, &bare->layout, globals, (uintptr_t)bank};
}

static inline void bare_close(struct bare_kernel *bare)
{
    ir_layout_release(&bare->layout);
    ir_module_free(bare->module);
    cpu_engine.close(bare->device);
    machine_memory_destroy(bare->memory);
}

#endif
