/* Saves the first launch of each of a program's kernels, with its PTX and the memory that its parameters point into.
 *
 * It is linked with the sources of the library that `ptxlab exec --dump FOLDER` preloads, and takes the place of four
 * of their functions. corpus/launch.py describes the files. */
#include "cubin/fatbin.h"
#include "inject/preload/hooks.h"
#include "inject/preload/preload.h"
#include "ptx/ptx.h"

#include <stdlib.h>
#include <unistd.h>

enum { MOST_BUFFER_BYTES = 4 << 20, MOST_BUFFERS = 64 };

struct known_kernel {
    const struct ir_module *module;
    uint32_t function;
    bool is_saved;
};

struct buffers {
    uint64_t addresses[MOST_BUFFERS];
    size_t sizes[MOST_BUFFERS];
    unsigned count;
    bool overflows;
};

static struct fatbin_entry last_ptx; /* Of the image that is being loaded. */
static ARRAY(struct known_kernel) kernels;
static struct name_table by_name; /* The newest of each name: a compiler loads a kernel just before its first launch. */

ptxl_status list_fatbin(const void *, size_t, fatbin_entries *, struct diagnostic *) __asm__("__real_fatbin_list");
ptxl_status record_fatbin(const void *, size_t, fatbin_entries *, struct diagnostic *) __asm__("__wrap_fatbin_list");
void record_image(const struct image *image) __asm__("__wrap_dump_image");
bool record_is_idle(void) __asm__("__wrap_interpret_is_idle");
bool record_launch(struct launch_request *request, cuda_result *result) __asm__("__wrap_interpret_launch");

static void insist(bool holds, const char *step)
{
    if (!holds) {
        report("the recorder failed to %s", step);
        preload_stop();
    }
}

/* A library has machine code for this GPU, and PTX only for the newest. Its kernels take the same parameters in both.
 */
ptxl_status record_fatbin(const void *bytes, size_t size, fatbin_entries *entries, struct diagnostic *diagnostic)
{
    ptxl_status status = list_fatbin(bytes, size, entries, diagnostic);
    for (uint32_t i = 0; i < entries->count && !status; i++)
        if (entries->items[i].kind == FATBIN_PTX)
            last_ptx = entries->items[i];
    return status;
}

void record_image(const struct image *image)
{
    struct ir_module *module;
    struct diagnostic diagnostic = {0};
    struct text ptx = image->ptx;
    bool is_for_another_gpu = !ptx.size && last_ptx.kind == FATBIN_PTX;
    insist(!is_for_another_gpu || !fatbin_unpack(&last_ptx, &ptx.bytes, &ptx.size, &diagnostic), "unpack PTX");
    last_ptx = (struct fatbin_entry){0};
    if (!ptx.size)
        return;
    insist(!ptx_parse(ptx.bytes, ptx.size, &module, &diagnostic), diagnostic.message);
    if (is_for_another_gpu) {
        module->target = 90;
        module->target_words = "sm_90";
    }
    for (uint32_t i = 0; i < module->functions.count; i++) {
        const char *name = module->functions.items[i].name;
        if (module->functions.items[i].is_kernel)
            insist(name_table_set(&by_name, name, strlen(name), kernels.count) &&
                       ARRAY_PUSH(&kernels, ((struct known_kernel){module, i, false})),
                   "allocate");
    }
}

bool record_is_idle(void)
{
    return false;
}

static void put_number(struct text *file, uint64_t number)
{
    text_append(file, (const char *)&number, sizeof number);
}

static void put_bytes(struct text *file, const void *bytes, size_t size)
{
    put_number(file, size);
    text_append(file, bytes, size);
}

/* Any word may be a pointer, or padding that happens to hold a stale one. */
static void note_buffer(const struct driver *driver, uint64_t word, struct buffers *buffers)
{
    uint64_t address;
    size_t size;
    if (!word || (driver->address_range(&address, &size, word) && driver->address_range(&address, &size, word - 1)))
        return;
    for (unsigned i = 0; i < buffers->count; i++)
        if (buffers->addresses[i] == address)
            return;
    buffers->overflows |= size > MOST_BUFFER_BYTES || buffers->count == MOST_BUFFERS;
    if (buffers->overflows)
        return;
    buffers->addresses[buffers->count] = address;
    buffers->sizes[buffers->count++] = size;
}

/* False if there is too much memory to save. */
static bool put_arguments(const struct known_kernel *kernel, void *const *arguments, struct text *file)
{
    const struct driver *driver = toolchain_for_current_gpu()->gpu->driver;
    const struct ir_function *function = &kernel->module->functions.items[kernel->function];
    struct buffers buffers = {0};
    insist(!driver->context_synchronize(), "wait for earlier kernels");
    put_number(file, function->parameters.count);
    for (uint32_t i = 0; i < function->parameters.count; i++) {
        uint64_t size = kernel->module->variables.items[function->parameters.items[i].index].size, word;
        put_bytes(file, arguments[i], size);
        for (size_t at = 0; at + sizeof word <= size; at += sizeof word) {
            memcpy(&word, (const char *)arguments[i] + at, sizeof word);
            note_buffer(driver, word, &buffers);
        }
    }
    cuda_result (*copy)(void *, uint64_t, size_t) = driver_symbol("cuMemcpyDtoH_v2");
    put_number(file, buffers.count);
    for (unsigned i = 0; i < buffers.count; i++) {
        static char bytes[MOST_BUFFER_BYTES];
        insist(!copy(bytes, buffers.addresses[i], buffers.sizes[i]), "read a buffer");
        put_number(file, buffers.addresses[i]);
        put_bytes(file, bytes, buffers.sizes[i]);
    }
    return !buffers.overflows;
}

static struct known_kernel *known_as(cuda_function function)
{
    cuda_result (*function_name)(const char **, cuda_function) = driver_symbol("cuFuncGetName");
    cuda_result (*kernel_name)(const char **, cuda_function) = driver_symbol("cuKernelGetName");
    const char *name = NULL;
    uint32_t index;
    insist(function_name && kernel_name && (!function_name(&name, function) || !kernel_name(&name, function)),
           "name a kernel");
    return name_table_find(&by_name, name, strlen(name), &index) ? &kernels.items[index] : NULL;
}

bool record_launch(struct launch_request *request, cuda_result *result)
{
    *result = 0;
    bool is_cooperative = request->needs_code && strstr(request->needs_code, "cooperative");
    struct known_kernel *kernel = request->arguments && !is_cooperative ? known_as(request->function) : NULL;
    if (!kernel || kernel->is_saved)
        return false;
    kernel->is_saved = true;
    const char *name = kernel->module->functions.items[kernel->function].name;
    struct text file = {0}, ptx = {0};
    struct diagnostic diagnostic;
    insist(!ptx_print(kernel->module, &(struct ptx_print_options){.kernel = kernel->function}, &ptx, &diagnostic),
           "print a kernel");
    put_bytes(&file, name, strlen(name));
    put_bytes(&file, ptx.bytes, ptx.size);
    for (int axis = 0; axis < 6; axis++)
        put_number(&file, axis < 3 ? request->grid[axis] : request->block[axis - 3]);
    put_number(&file, request->shared_bytes);
    bool is_whole = put_arguments(kernel, request->arguments, &file);
    char path[PATH_MAX];
    insist(!file.failed &&
               path_format(path, "%s/%d-%td.launch", preload_state()->dump, getpid(), kernel - kernels.items) &&
               (!is_whole || !file_write(path, file.bytes, file.size)),
           "write its file");
    text_release(&file);
    text_release(&ptx);
    return false;
}
