#include "native/cuda_parts.h"

#include "base/process.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct nvrtc_program *nvrtc_program;

/* Columns: field, exported symbol, parameters. Each returns 0 for success. */
#define NVRTC_FUNCTIONS(X)                                                                                        \
    X(version, nvrtcVersion, (int *, int *))                                                                      \
    X(architecture_count, nvrtcGetNumSupportedArchs, (int *))                                                     \
    X(architectures, nvrtcGetSupportedArchs, (int *))                                                             \
    X(create, nvrtcCreateProgram, (nvrtc_program *, const char *, const char *, int, const void *, const void *)) \
    X(destroy, nvrtcDestroyProgram, (nvrtc_program *))                                                            \
    X(compile, nvrtcCompileProgram, (nvrtc_program, int, const char *const *))                                    \
    X(ptx_size, nvrtcGetPTXSize, (nvrtc_program, size_t *))                                                       \
    X(ptx, nvrtcGetPTX, (nvrtc_program, char *))                                                                  \
    X(log_size, nvrtcGetProgramLogSize, (nvrtc_program, size_t *))                                                \
    X(log, nvrtcGetProgramLog, (nvrtc_program, char *))

struct nvrtc {
#define AS_FIELD(field, symbol, parameters) int(*field) parameters;
    NVRTC_FUNCTIONS(AS_FIELD)
#undef AS_FIELD
    int major;
    int minor;
};

static bool resolve(void *library, const char *symbol, void *field)
{
    void *address = dlsym(library, symbol);
    memcpy(field, &address, sizeof address);
    return address != NULL;
}

/* The library stays loaded, since loading it is slow and unloading it is not safe. */
static ptxl_status load(const struct tool *tool, struct nvrtc *nvrtc, struct diagnostic *diagnostic)
{
    void *library = dlopen(tool->path, RTLD_NOW | RTLD_LOCAL);
    bool loaded = library != NULL;
#define RESOLVE(field, symbol, parameters) loaded = loaded && resolve(library, #symbol, &nvrtc->field);
    NVRTC_FUNCTIONS(RESOLVE)
#undef RESOLVE
    if (!loaded) {
        fail(diagnostic, PTXL_ERROR_TOOL, "NVRTC did not load: %s", dlerror());
        return PTXL_ERROR_TOOL;
    }
    nvrtc->version(&nvrtc->major, &nvrtc->minor);
    return PTXL_OK;
}

uint32_t nvrtc_version(struct toolchain *toolchain)
{
    const struct tool *tool = tool_find(toolchain, TOOL_NVRTC);
    struct nvrtc nvrtc = {0};
    struct diagnostic ignored;
    return tool && load(tool, &nvrtc, &ignored) == PTXL_OK ? (uint32_t)(nvrtc.major * 1000 + nvrtc.minor * 10) : 0;
}

/* NVRTC asks for its other half by name alone, which fails outside the loader's path unless that is loaded already. */
static void load_builtins(const struct nvrtc *nvrtc, const char *folder)
{
    char path[PATH_MAX];
    if (path_format(path, "%s/libnvrtc-builtins.so.%d.%d", folder, nvrtc->major, nvrtc->minor))
        dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

/* PTX for an older architecture runs on a GPU that is newer than NVRTC. */
static struct architecture nearest_architecture(const struct nvrtc *nvrtc, struct architecture wanted)
{
    int known[256];
    int count = 0;
    if (nvrtc->architecture_count(&count) || count < 1 || count > 256 || nvrtc->architectures(known))
        return wanted;
    uint32_t newest = (uint32_t)known[count - 1];
    return wanted.sm > newest && !wanted.suffix ? (struct architecture){.sm = newest} : wanted;
}

static bool take_text(int (*get_size)(nvrtc_program, size_t *), int (*get)(nvrtc_program, char *),
                      nvrtc_program program, struct text *text)
{
    size_t size = 0;
    if (get_size(program, &size) || !text_reserve(text, size) || get(program, text->bytes))
        return false;
    text->bytes[size] = '\0';
    text->size = strlen(text->bytes);
    return true;
}

static ptxl_status compile(const struct nvrtc *nvrtc, const struct cuda_source *source, const struct command *options,
                           struct cuda_attempt *attempt)
{
    nvrtc_program program;
    if (options->failed || nvrtc->create(&program, source->text->bytes, source->name, 0, NULL, NULL))
        return fail_memory(&attempt->diagnostic);
    struct text log = {0};
    if (nvrtc->compile(program, (int)options->words.count, options->words.items))
        cuda_explain("NVRTC", take_text(nvrtc->log_size, nvrtc->log, program, &log) ? log.bytes : "", attempt);
    else if (!take_text(nvrtc->ptx_size, nvrtc->ptx, program, &attempt->ptx))
        fail_memory(&attempt->diagnostic);
    text_release(&log);
    nvrtc->destroy(&program);
    return attempt->diagnostic.status;
}

ptxl_status cuda_try_nvrtc(const struct tool *nvrtc, const struct cuda_source *source, struct cuda_attempt *attempt)
{
    struct nvrtc library = {0};
    if (load(nvrtc, &library, &attempt->diagnostic))
        return PTXL_ERROR_TOOL;
    char folder[PATH_MAX];
    path_format(folder, "%s", nvrtc->path);
    path_to_parent(folder);
    load_builtins(&library, folder);

    char target[48];
    struct architecture architecture = nearest_architecture(&library, source->architecture);
    snprintf(target, sizeof target, "--gpu-architecture=compute_%u%c", architecture.sm, architecture.suffix);
    char headers[PATH_MAX];
    char more_headers[PATH_MAX];
    path_format(headers, "%s/../include", folder);
    path_format(more_headers, "%s/cccl", headers);

    struct command options = {0};
    COMMAND_ADD(&options, target, "--std=c++17", "--generate-line-info");
    /* From 12.9, NVRTC starts the driver to reach a cache of its own, even for a context that uses no GPU. */
    if (library.major * 100 + library.minor >= 1209)
        COMMAND_ADD(&options, "--no-cache");
    for (const char *const *directory = source->include_directories; directory && *directory; directory++)
        COMMAND_ADD(&options, "-I", *directory);
    COMMAND_ADD(&options, "-I", headers, "-I", more_headers);
    for (const char *const *define = source->defines; define && *define; define++)
        COMMAND_ADD(&options, "-D", *define);
    ptxl_status status = compile(&library, source, &options, attempt);
    command_release(&options);
    return status ? status : cuda_rename_files(".", attempt);
}
