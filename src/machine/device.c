#include "machine/device.h"

#include <inttypes.h>
#include <sched.h>
#include <string.h>

void machine_device_start(struct machine_device *device, struct machine_memory *memory, machine_output_function *output,
                          void *user)
{
    cpu_set_t cores;
    *device = (struct machine_device){
        .memory = memory,
        .output = output,
        .user = user,
        .host_threads = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1,
        .output_lock = PTHREAD_MUTEX_INITIALIZER,
    };
}

enum machine_service machine_service_find(const char *name)
{
    static const char *const names[MACHINE_SERVICE_COUNT] = {
        [MACHINE_SERVICE_VPRINTF] = "vprintf",
        [MACHINE_SERVICE_ASSERT] = "__assertfail",
        [MACHINE_SERVICE_MALLOC] = "malloc",
        [MACHINE_SERVICE_FREE] = "free",
    };
    for (int service = MACHINE_SERVICE_NONE + 1; service < MACHINE_SERVICE_COUNT; service++)
        if (strcmp(name, names[service]) == 0)
            return (enum machine_service)service;
    return MACHINE_SERVICE_NONE;
}

static ptxl_status print(struct machine_device *device, struct machine_reader reader, const uint64_t *arguments,
                         uint64_t *result, struct diagnostic *diagnostic)
{
    struct text text = {0};
    int count;
    bool read = machine_print(reader, arguments[0], arguments[1], &text, &count);
    ptxl_status status = read && text.failed ? fail_memory(diagnostic) : PTXL_OK;
    if (read && !status && text.size && device->output) {
        pthread_mutex_lock(&device->output_lock);
        device->output(device->user, text.bytes, text.size);
        pthread_mutex_unlock(&device->output_lock);
    }
    text_release(&text);
    *result = (uint32_t)count;
    return status;
}

/* The arguments are the condition, the file, the line and the function. */
static ptxl_status fail_assertion(struct machine_reader reader, const uint64_t *arguments,
                                  struct diagnostic *diagnostic)
{
    enum { MAX_PART = 500 };
    struct text text = {0};
    text_put(&text, "assertion `");
    bool read = !arguments[0] || machine_read_string(reader, arguments[0], MAX_PART, &text);
    text_put(&text, "` failed at ");
    read = read && (!arguments[1] || machine_read_string(reader, arguments[1], MAX_PART, &text));
    text_format(&text, ":%u%s", (uint32_t)arguments[2], arguments[3] ? " in " : "");
    read = read && (!arguments[3] || machine_read_string(reader, arguments[3], MAX_PART, &text));
    ptxl_status status =
        read ? fail(diagnostic, PTXL_ERROR_FAULT, "%s", text.failed ? "an assertion failed" : text.bytes) : PTXL_OK;
    text_release(&text);
    return status;
}

ptxl_status machine_serve(struct machine_device *device, enum machine_service service, struct machine_reader reader,
                          const uint64_t arguments[MACHINE_MAX_SERVICE_ARGUMENTS], uint64_t *result,
                          struct diagnostic *diagnostic)
{
    switch (service) {
    case MACHINE_SERVICE_VPRINTF: return print(device, reader, arguments, result, diagnostic);
    case MACHINE_SERVICE_ASSERT: return fail_assertion(reader, arguments, diagnostic);
    case MACHINE_SERVICE_MALLOC: *result = machine_heap_allocate(device->memory, arguments[0]); return PTXL_OK;
    default:
        if (!arguments[0] || machine_heap_free(device->memory, arguments[0]))
            return PTXL_OK;
        return fail(diagnostic, PTXL_ERROR_FAULT,
                    "free of 0x%" PRIx64 ", which malloc did not give or which is already free", arguments[0]);
    }
}
