#include "native/cuda_parts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Gives false if the key may miss a header. */
static bool key_for(struct toolchain *toolchain, const struct cuda_source *source, struct digest *key)
{
    static const char *const variables[] = {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH",
                                            "CPLUS_INCLUDE_PATH"};
    *key = digest_begin("cuda");
    digest_add(key, source->text->bytes, source->text->size);
    digest_add_string(key, source->name);
    uint32_t architecture[] = {source->architecture.sm, (uint32_t)source->architecture.suffix};
    digest_add(key, architecture, sizeof architecture);
    digest_add_list(key, source->defines);
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        digest_add_string(key, getenv(variables[i]));
    for (enum tool_kind kind = TOOL_NVCC; kind <= TOOL_NVRTC; kind++) {
        const struct tool *tool = tool_find(toolchain, kind);
        digest_add(key, tool ? &tool->identity : NULL, tool ? sizeof tool->identity : 0);
    }
    return cuda_digest_headers(source, key);
}

/* Changes when any of the files does. */
static struct digest stamp_of(const char *paths, size_t size)
{
    struct digest stamp = {0};
    for (const char *path = paths; path < paths + size; path += strlen(path) + 1) {
        struct stat facts = {0};
        stat(path, &facts);
        int64_t fields[] = {facts.st_size, facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec};
        digest_add(&stamp, fields, sizeof fields);
    }
    return stamp;
}

/* An entry holds the PTX, a NUL, the dependencies and their stamp. */
static bool fetch(const struct cache *cache, struct digest key, struct text *ptx)
{
    if (!cache_fetch(cache, key, ptx))
        return false;
    size_t length = strlen(ptx->bytes);
    if (length + sizeof(struct digest) < ptx->size) {
        size_t end = ptx->size - sizeof(struct digest);
        struct digest stamp = stamp_of(ptx->bytes + length + 1, end - length - 1);
        if (memcmp(&stamp, ptx->bytes + end, sizeof stamp) == 0) {
            ptx->size = length;
            return true;
        }
    }
    text_release(ptx);
    return false;
}

static void store(struct toolchain *toolchain, struct digest key, const struct cuda_attempt *attempt)
{
    const struct text *dependencies = &attempt->dependencies;
    struct digest stamp = dependencies->size ? stamp_of(dependencies->bytes, dependencies->size) : (struct digest){0};
    struct text entry = {0};
    text_append(&entry, attempt->ptx.bytes, attempt->ptx.size + 1);
    text_append(&entry, dependencies->bytes, dependencies->size);
    text_append(&entry, &stamp, sizeof stamp);
    if (!entry.failed && !dependencies->failed)
        toolchain_store(toolchain, key, &entry);
    text_release(&entry);
}

/* Gives the attempt that succeeded, or the one whose error says most. nvcc takes all that NVRTC does, so its complaint
 * about the source is the truer one. */
static struct cuda_attempt *try_compilers(struct toolchain *toolchain, const struct cuda_source *source,
                                          struct cuda_attempt attempts[2])
{
    const struct tool *nvrtc = tool_find(toolchain, TOOL_NVRTC);
    const struct tool *nvcc = tool_find(toolchain, TOOL_NVCC);
    if (!nvrtc && !nvcc)
        fail(&attempts[0].diagnostic, PTXL_ERROR_TOOL,
             "CUDA source needs NVRTC or nvcc, and neither was found: put the CUDA toolkit on PATH, or set CUDA_HOME");
    if (nvrtc && cuda_try_nvrtc(nvrtc, source, &attempts[0]) == PTXL_OK)
        return &attempts[0];
    if (nvrtc && !nvcc)
        toolchain_notice(toolchain, "nvcc was not found; NVRTC alone takes neither host code nor the host's headers");
    if (!nvcc)
        return &attempts[0];

    /* PTX for an older architecture runs on a GPU that is newer than nvcc. */
    struct cuda_source for_nvcc = *source;
    uint32_t nearest = tool_nearest_sm(toolchain, TOOL_NVCC, source->architecture.sm);
    if (nearest && !source->architecture.suffix)
        for_nvcc.architecture.sm = nearest;
    if (cuda_try_nvcc(nvcc, &for_nvcc, &attempts[1]) == PTXL_OK || attempts[1].diagnostic.line ||
        !attempts[0].diagnostic.line)
        return &attempts[1];
    toolchain_notice(toolchain, "%s", attempts[1].diagnostic.message);
    return &attempts[0];
}

static void report(struct cuda_attempt *attempt, const struct cuda_source *source, char header[PATH_MAX],
                   struct diagnostic *diagnostic)
{
    struct text contents = {0};
    path_format(header, "%s", strcmp(attempt->file, source->name) == 0 ? "" : attempt->file);
    if (!header[0] || file_read(header, CUDA_MAX_HEADER_BYTES, &contents) == 0)
        cuda_find_column(attempt, header[0] ? &contents : source->text);
    text_release(&contents);
    *diagnostic = attempt->diagnostic;
}

ptxl_status cuda_compile(struct toolchain *toolchain, const struct cuda_source *source, struct text *ptx,
                         char header[PATH_MAX], struct diagnostic *diagnostic)
{
    header[0] = '\0';
    for (const char *const *define = source->defines; define && *define; define++)
        if (**define == '=' || **define == '\0' || strpbrk(*define, "\r\n"))
            return fail(diagnostic, PTXL_ERROR_ARGUMENT, "a definition is NAME or NAME=VALUE on one line, not '%s'",
                        *define);
    bool cached = cache_is_on(&toolchain->cache);
    struct digest key = {0};
    bool key_is_complete = cached && key_for(toolchain, source, &key);
    if (cached && fetch(&toolchain->cache, key, ptx))
        return PTXL_OK;

    struct cuda_attempt attempts[2] = {0};
    struct cuda_attempt *best = try_compilers(toolchain, source, attempts);
    ptxl_status status = best->diagnostic.status;
    if (status) {
        report(best, source, header, diagnostic);
    } else {
        /* A header that was saved during the compile makes the key a lie. */
        struct digest key_now = {0};
        if (cached)
            key_for(toolchain, source, &key_now);
        if (cached && digest_equal(key, key_now) && (key_is_complete || best->dependencies.size))
            store(toolchain, key, best);
        *ptx = best->ptx;
        best->ptx = (struct text){0};
    }
    for (int i = 0; i < 2; i++) {
        text_release(&attempts[i].ptx);
        text_release(&attempts[i].dependencies);
    }
    return status;
}
