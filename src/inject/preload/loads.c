/* The driver's loading functions, and its linker. */
#include "base/numbers.h"
#include "inject/preload/hooks.h"
#include "inject/preload/preload.h"
#include "ptx/ptx.h"

#include <stdlib.h>

enum { LIBRARY_BINARY_IS_PRESERVED = 1, MOST_LIBRARY_OPTIONS = 16 };

struct load {
    cuda_module *handle; /* A library is one here too. */
    unsigned count;
    int *options;
    void **values;
    bool is_library;
    unsigned library_count;
    int *library_options;
    void **library_values;
};

/* Our image does not last, whatever the program promised of its own. */
static cuda_result load_ours(const struct load *load, const struct text *image)
{
    if (!load->is_library)
        return ORIGINAL(cuModuleLoadDataEx)(load->handle, image->bytes, load->count, load->options, load->values);
    int options[MOST_LIBRARY_OPTIONS];
    void *values[MOST_LIBRARY_OPTIONS];
    unsigned count = 0;
    for (unsigned i = 0; i < load->library_count && count < MOST_LIBRARY_OPTIONS; i++) {
        options[count] = load->library_options[i];
        values[count] = load->library_values[i];
        count += options[count] != LIBRARY_BINARY_IS_PRESERVED;
    }
    return ORIGINAL(cuLibraryLoadData)(load->handle, image->bytes, load->options, load->values, load->count, options,
                                       values, count);
}

static void take_options(struct image *image, unsigned count, const int *options, void *const *values)
{
    /* Each does nothing with the value 0. */
    static const char *const demanding[] = {[1] = "CU_JIT_THREADS_PER_BLOCK",
                                            [11] = "CU_JIT_GENERATE_DEBUG_INFO",
                                            [14] = "CU_JIT_CACHE_MODE",
                                            [31] = "CU_JIT_MIN_CTA_PER_SM",
                                            [32] = "CU_JIT_MAX_THREADS_PER_BLOCK",
                                            [33] = "CU_JIT_OVERRIDE_DIRECTIVE_VALUES"};
    for (unsigned i = 0; options && values && i < count; i++) {
        if (options[i] == CUDA_JIT_MAX_REGISTERS)
            image->max_registers = (unsigned)(uintptr_t)values[i];
        if ((unsigned)options[i] < COUNT_OF(demanding) && demanding[options[i]] && (unsigned)(uintptr_t)values[i])
            image->jit_option = demanding[options[i]];
    }
}

static bool load_override(const struct load *load, const struct image *image)
{
    struct text edited = {0};
    struct diagnostic diagnostic;
    if (!override_image(image, &edited))
        return false;
    if (driver_check(image->toolchain->gpu->driver, load_ours(load, &edited), "loading the overridden module",
                     &diagnostic)) {
        report_error(EXIT_FAILED, NULL, "%s", diagnostic.message);
        preload_stop();
    }
    text_release(&edited);
    return true;
}

static bool load_shortcut(const struct load *load, const struct image *image)
{
    struct shortcut shortcut;
    struct diagnostic diagnostic;
    shortcut_find(image, true, &shortcut);
    if (shortcut.image.size &&
        driver_check(image->toolchain->gpu->driver, load_ours(load, &shortcut.image), "loading it", &diagnostic))
        shortcut_give_up(&shortcut, diagnostic.message);
    bool loaded = shortcut.image.size;
    shortcut_conclude(image, &shortcut, loaded ? *load->handle : NULL);
    return loaded;
}

/* Gives the state, with the hooks bypassed, unless the call is to go straight through. */
static const struct preload *enter(struct image *image)
{
    if (hooks_are_bypassed)
        return NULL;
    hooks_are_bypassed = true;
    const struct preload *state = preload_state();
    image->toolchain = state ? toolchain_for_current_gpu() : NULL;
    hooks_are_bypassed = image->toolchain;
    return image->toolchain ? state : NULL;
}

static void leave(struct image *image)
{
    image_release(image);
    hooks_are_bypassed = false;
}

static bool has_context(const struct image *image)
{
    cuda_context context = NULL;
    return !image->toolchain->gpu->driver->context_current(&context) && context;
}

/* True if something else has been loaded in the image's place. */
static bool substitute(const struct load *load, const void *bytes)
{
    struct image image = {.is_library = load->is_library};
    const struct preload *state = bytes && load->handle ? enter(&image) : NULL;
    if (!state)
        return false;
    take_options(&image, load->count, load->options, load->values);
    if (load->is_library || has_context(&image))
        image_open(&image, bytes, state->dump || state->overrides);
    if (state->dump)
        dump_image(&image);
    bool loaded = (state->overrides && load_override(load, &image)) ||
                  (state->quick && !image.has_code && image.ptx.size && load_shortcut(load, &image));
    leave(&image);
    return loaded;
}

/* A file may be cut short, which the sizes within it would not show. */
static bool substitute_file(const struct load *load, const char *path)
{
    struct text file = {0};
    bool loaded = path && !hooks_are_bypassed && !file_read(path, PTX_MAX_BYTES, &file) && image_is_whole(&file) &&
                  substitute(load, file.bytes);
    text_release(&file);
    return loaded;
}

cuda_result cuModuleLoad(cuda_module *module, const char *path)
{
    return substitute_file(&(struct load){.handle = module}, path) ? 0 : ORIGINAL(cuModuleLoad)(module, path);
}

cuda_result cuModuleLoadData(cuda_module *module, const void *image)
{
    return substitute(&(struct load){.handle = module}, image) ? 0 : ORIGINAL(cuModuleLoadData)(module, image);
}

cuda_result cuModuleLoadFatBinary(cuda_module *module, const void *image)
{
    return substitute(&(struct load){.handle = module}, image) ? 0 : ORIGINAL(cuModuleLoadFatBinary)(module, image);
}

cuda_result cuModuleLoadDataEx(cuda_module *module, const void *image, unsigned count, JIT_OPTIONS)
{
    struct load load = {.handle = module, count, options, values};
    return substitute(&load, image) ? 0 : ORIGINAL(cuModuleLoadDataEx)(module, image, count, options, values);
}

#define LIBRARY_LOAD \
    (&(struct load){library, count, options, values, true, library_count, library_options, library_values})
#define LIBRARY_ARGUMENTS options, values, count, library_options, library_values, library_count

cuda_result cuLibraryLoadData(cuda_module *library, const void *image, LIBRARY_OPTIONS)
{
    return substitute(LIBRARY_LOAD, image) ? 0 : ORIGINAL(cuLibraryLoadData)(library, image, LIBRARY_ARGUMENTS);
}

cuda_result cuLibraryLoadFromFile(cuda_module *library, const char *path, LIBRARY_OPTIONS)
{
    return substitute_file(LIBRARY_LOAD, path) ? 0 : ORIGINAL(cuLibraryLoadFromFile)(library, path, LIBRARY_ARGUMENTS);
}

cuda_result cuModuleUnload(cuda_module module)
{
    interpret_forget(module);
    return ORIGINAL(cuModuleUnload)(module);
}

cuda_result cuLibraryUnload(cuda_module library)
{
    interpret_forget(library);
    return ORIGINAL(cuLibraryUnload)(library);
}

/* ---- The linker, which is often given just one PTX text. That is held back until a second input comes ---- */

struct link {
    struct link *next;
    cuda_linker linker;
    struct image image;
    struct shortcut shortcut; /* Its `way` is NULL unless an input is held back. */
    bool has_input;
    struct text result;
};

static pthread_mutex_t links_lock = PTHREAD_MUTEX_INITIALIZER;
static struct link *links;

static struct link *find_link(cuda_linker linker, bool removes)
{
    pthread_mutex_lock(&links_lock);
    struct link **place = &links;
    while (*place && (*place)->linker != linker)
        place = &(*place)->next;
    struct link *link = *place;
    if (link && removes)
        *place = link->next;
    pthread_mutex_unlock(&links_lock);
    return link;
}

cuda_result cuLinkCreate_v2(unsigned count, JIT_OPTIONS, cuda_linker *linker)
{
    cuda_result result = ORIGINAL(cuLinkCreate_v2)(count, options, values, linker);
    struct image image = {0};
    const struct preload *state = result ? NULL : enter(&image);
    if (!state)
        return result;
    /* A dump and an override are to see the same machine code with and without --quick. */
    struct link *link = state->quick && !state->dump && !state->overrides ? calloc(1, sizeof *link) : NULL;
    if (link) {
        take_options(&image, count, options, values);
        pthread_mutex_lock(&links_lock);
        *link = (struct link){.next = links, *linker, image};
        links = link;
        pthread_mutex_unlock(&links_lock);
    }
    leave(&image);
    return result;
}

static void conclude(struct link *link)
{
    shortcut_conclude(&link->image, &link->shortcut, NULL);
    link->shortcut.way = NULL;
}

/* Gives the driver what was held back. */
static cuda_result add_more(cuda_linker linker)
{
    struct link *link = find_link(linker, false);
    if (link)
        link->has_input = true;
    if (!link || !link->shortcut.way)
        return 0;
    shortcut_give_up(&link->shortcut, "it is linked with other code");
    conclude(link);
    return ORIGINAL(cuLinkAddData_v2)(linker, CUDA_JIT_INPUT_PTX, link->image.ptx.bytes, link->image.ptx.size + 1,
                                      "input", 0, NULL, NULL);
}

cuda_result cuLinkAddData_v2(cuda_linker linker, int kind, void *data, size_t size, const char *name, unsigned count,
                             JIT_OPTIONS)
{
    struct link *link = find_link(linker, false);
    struct diagnostic ignored;
    if (link && !link->has_input && kind == CUDA_JIT_INPUT_PTX && data &&
        !ptx_normalize(data, strnlen(data, size), &link->image.ptx, &ignored) && link->image.ptx.size) {
        take_options(&link->image, count, options, values);
        shortcut_find(&link->image, false, &link->shortcut);
        link->has_input = true;
        if (link->shortcut.image.size)
            return 0;
        conclude(link);
    }
    cuda_result result = add_more(linker);
    return result ? result : ORIGINAL(cuLinkAddData_v2)(linker, kind, data, size, name, count, options, values);
}

cuda_result cuLinkAddFile_v2(cuda_linker linker, int kind, const char *path, unsigned count, JIT_OPTIONS)
{
    cuda_result result = add_more(linker);
    return result ? result : ORIGINAL(cuLinkAddFile_v2)(linker, kind, path, count, options, values);
}

cuda_result cuLinkComplete(cuda_linker linker, void **image, size_t *size)
{
    struct link *link = find_link(linker, false);
    if (link && link->shortcut.way) {
        link->result = link->shortcut.image;
        link->shortcut.image = (struct text){0};
        conclude(link);
    }
    if (!link || !link->result.size)
        return ORIGINAL(cuLinkComplete)(linker, image, size);
    if (image)
        *image = link->result.bytes;
    if (size)
        *size = link->result.size;
    return 0;
}

cuda_result cuLinkDestroy(cuda_linker linker)
{
    struct link *link = find_link(linker, true);
    if (link && link->shortcut.way)
        conclude(link);
    if (link) {
        image_release(&link->image);
        text_release(&link->result);
    }
    free(link);
    return ORIGINAL(cuLinkDestroy)(linker);
}
