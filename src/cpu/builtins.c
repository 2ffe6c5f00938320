/* The functions that the driver supplies to every kernel. */
#include "cpu/handlers.h"
#include "machine/print.h"

#include <inttypes.h>
#include <string.h>

enum cpu_builtin cpu_builtin_find(const char *name)
{
    static const char *const names[CPU_BUILTIN_COUNT] = {
        [CPU_BUILTIN_VPRINTF] = "vprintf",
        [CPU_BUILTIN_ASSERT] = "__assertfail",
        [CPU_BUILTIN_MALLOC] = "malloc",
        [CPU_BUILTIN_FREE] = "free",
    };
    for (int builtin = CPU_BUILTIN_NONE + 1; builtin < CPU_BUILTIN_COUNT; builtin++)
        if (strcmp(name, names[builtin]) == 0)
            return (enum cpu_builtin)builtin;
    return CPU_BUILTIN_NONE;
}

struct caller {
    struct cpu_warp *warp;
    const struct cpu_instruction *instruction;
    unsigned lane;
};

static bool read_generic(void *user, uint64_t address, void *destination, uint32_t size)
{
    const struct caller *caller = user;
    uint64_t addresses[WARP_SIZE];
    uint8_t *pointers[WARP_SIZE];
    addresses[caller->lane] = address;
    struct cpu_access access = {IR_SPACE_GENERIC, CPU_READ, size, size};
    if (!cpu_locate(caller->warp, caller->instruction, access, 1U << caller->lane, addresses, pointers))
        return false;
    memcpy(destination, pointers[caller->lane], size);
    return true;
}

static void print(struct caller *caller, uint64_t format, uint64_t arguments, uint64_t *result)
{
    struct cpu_device *device = caller->warp->program->device;
    struct text text = {0};
    int count;
    bool read = machine_print((struct machine_reader){read_generic, caller}, format, arguments, &text, &count);
    if (read && text.failed) {
        cpu_fault_memory(caller->warp);
    } else if (read && text.size && device->output) {
        pthread_mutex_lock(&device->output_lock);
        device->output(device->user, text.bytes, text.size);
        pthread_mutex_unlock(&device->output_lock);
    }
    text_release(&text);
    *result = (uint32_t)count;
}

/* The arguments are the condition, the file, the line and the function. */
static void fail_assertion(struct caller *caller, const uint64_t *arguments)
{
    enum { MAX_PART = 500 };
    struct machine_reader reader = {read_generic, caller};
    struct text text = {0};
    text_put(&text, "assertion `");
    bool read = !arguments[0] || machine_read_string(reader, arguments[0], MAX_PART, &text);
    text_put(&text, "` failed at ");
    read = read && (!arguments[1] || machine_read_string(reader, arguments[1], MAX_PART, &text));
    text_format(&text, ":%u%s", (uint32_t)arguments[2], arguments[3] ? " in " : "");
    read = read && (!arguments[3] || machine_read_string(reader, arguments[3], MAX_PART, &text));
    if (read)
        cpu_fault(caller->warp, caller->instruction, caller->lane, "%s",
                  text.failed ? "an assertion failed" : text.bytes);
    text_release(&text);
}

bool cpu_call_builtin(struct cpu_warp *warp, const struct cpu_instruction *instruction, unsigned lane,
                      enum cpu_builtin builtin, const uint64_t arguments[CPU_MAX_BUILTIN_ARGUMENTS], uint64_t *result)
{
    struct caller caller = {warp, instruction, lane};
    struct machine_memory *memory = warp->program->device->memory;
    switch (builtin) {
    case CPU_BUILTIN_VPRINTF: print(&caller, arguments[0], arguments[1], result); break;
    case CPU_BUILTIN_ASSERT: fail_assertion(&caller, arguments); break;
    case CPU_BUILTIN_MALLOC: *result = machine_heap_allocate(memory, arguments[0]); break;
    default:
        if (arguments[0] && !machine_heap_free(memory, arguments[0]))
            cpu_fault(warp, instruction, lane,
                      "free of 0x%" PRIx64 ", which malloc did not give or which is already free", arguments[0]);
        break;
    }
    return warp->worker->diagnostic.status == PTXL_OK;
}
