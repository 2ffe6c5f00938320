#include "native/tools.h"

#include "base/process.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct {
    const char *override; /* If this variable is set, no other place is tried. */
    const char *names[4];
} kinds[TOOL_KIND_COUNT] = {
    [TOOL_PTXAS] = {"PTXLAB_PTXAS", {"ptxas"}},
    [TOOL_NVCC] = {"PTXLAB_NVCC", {"nvcc"}},
    [TOOL_NVRTC] = {"PTXLAB_NVRTC", {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"}},
    [TOOL_HELPER] = {"PTXLAB_HELPER", {"ptxlab-compile"}},
    [TOOL_NVDISASM] = {"PTXLAB_NVDISASM", {"nvdisasm"}},
};

void toolchain_open(struct toolchain *toolchain)
{
    pthread_mutex_init(&toolchain->lock, NULL);
}

void toolchain_close(struct toolchain *toolchain)
{
    for (int kind = 0; kind < TOOL_KIND_COUNT; kind++)
        text_release(&toolchain->tools[kind].architectures);
    pthread_mutex_destroy(&toolchain->lock);
}

void toolchain_notice(struct toolchain *toolchain, const char *format, ...)
{
    if (!toolchain->notice)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    message[strcspn(message, "\n")] = '\0';
    pthread_mutex_lock(&toolchain->lock);
    toolchain->notice(toolchain->user, message);
    pthread_mutex_unlock(&toolchain->lock);
}

void toolchain_store(struct toolchain *toolchain, struct digest key, const struct text *contents)
{
    int result = cache_store(&toolchain->cache, key, contents->bytes, contents->size);
    if (result)
        toolchain_notice(toolchain, "the result was not cached in %s: %s", toolchain->cache.directory,
                         strerror(result));
}

ptxl_status fail_to_run(const char *program, int reason, struct diagnostic *diagnostic)
{
    return fail(diagnostic, reason == ENOMEM ? PTXL_ERROR_MEMORY : PTXL_ERROR_SYSTEM, "cannot run %s: %s", program,
                strerror(reason));
}

static bool try_file(struct tool *tool, enum tool_kind kind, const char *path)
{
    char here[PATH_MAX] = "";
    struct stat facts;
    if (stat(path, &facts) || !S_ISREG(facts.st_mode) || access(path, kind == TOOL_NVRTC ? R_OK : X_OK))
        return false;
    /* Links stay as they are, since a wrapper such as ccache goes by the name it was called under. */
    if (*path != '/' && !getcwd(here, sizeof here))
        return false;
    int64_t stamp[] = {facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec};
    tool->identity = digest_of(stamp, sizeof stamp);
    return path_format(tool->path, "%s%s%s", here, *here ? "/" : "", path);
}

static bool try_within(struct tool *tool, enum tool_kind kind, const char *folder, const char *relative)
{
    char path[PATH_MAX];
    return path_format(path, "%s/%s", folder, relative) && try_file(tool, kind, path);
}

static bool try_folder(struct tool *tool, enum tool_kind kind, const char *root, const char *below)
{
    char folder[PATH_MAX];
    if (!root || !*root || !path_format(folder, "%s%s", root, below))
        return false;
    for (const char *const *name = kinds[kind].names; *name; name++)
        if (try_within(tool, kind, folder, *name))
            return true;
    return false;
}

static bool try_toolkit(struct tool *tool, enum tool_kind kind, const char *root)
{
    if (kind != TOOL_NVRTC)
        return try_folder(tool, kind, root, "/bin");
    return try_folder(tool, kind, root, "/lib64") || try_folder(tool, kind, root, "/lib");
}

/* NVRTC counts as being on PATH when the toolkit of an nvcc there holds it. */
static bool try_search_path(struct tool *tool, enum tool_kind kind)
{
    char folder[PATH_MAX];
    char nvcc[PATH_MAX];
    for (const char *list = secure_getenv("PATH"); path_list_next(&list, folder);) {
        if (kind != TOOL_NVRTC && try_folder(tool, kind, folder, ""))
            return true;
        if (kind == TOOL_NVRTC && path_format(nvcc, "%s/nvcc", folder) && realpath(nvcc, folder)) {
            path_to_parent(folder);
            path_to_parent(folder);
            if (try_toolkit(tool, kind, folder))
                return true;
        }
    }
    return false;
}

static bool try_system_libraries(struct tool *tool, enum tool_kind kind)
{
    bool found = false;
    for (const char *const *name = kinds[kind].names; *name && !found; name++) {
        void *library = dlopen(*name, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
        struct link_map *map;
        found = library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 && try_file(tool, kind, map->l_name);
        if (library)
            dlclose(library);
    }
    return found;
}

static bool try_helper_near(struct tool *tool, const char *file, const char *installed)
{
    char folder[PATH_MAX], path[PATH_MAX];
    if (!realpath(file, folder))
        return false;
    path_to_parent(folder);
    return try_folder(tool, TOOL_HELPER, folder, "") || (path_format(path, "%s/%s", folder, installed) &&
                                                         realpath(path, folder) && try_file(tool, TOOL_HELPER, folder));
}

/* For a program with the static library in it, once the installation has moved. */
static bool try_helper_of_command(struct tool *tool)
{
    char folder[PATH_MAX], command[PATH_MAX];
    for (const char *list = secure_getenv("PATH"); path_list_next(&list, folder);)
        if (path_format(command, "%s/ptxlab", folder) && try_helper_near(tool, command, HELPER_FROM_PROGRAM))
            return true;
    return false;
}

static bool search_helper(struct tool *tool)
{
    /* The map of a program that was linked statically with the library has no name. */
    Dl_info symbol;
    struct link_map *map;
    bool shared = dladdr1(kinds, &symbol, (void **)&map, RTLD_DL_LINKMAP) && map->l_name[0];
    return (shared && try_helper_near(tool, map->l_name, HELPER_FROM_LIBRARY)) ||
           try_helper_near(tool, "/proc/self/exe", HELPER_FROM_PROGRAM) ||
           try_file(tool, TOOL_HELPER, INSTALLED_HELPER) || try_helper_of_command(tool);
}

/* The one that built ptxlab. A package has none, or names one from the helper's folder. */
static bool try_own_toolkit(struct tool *tool, enum tool_kind kind)
{
    char path[PATH_MAX], root[PATH_MAX];
    if (OWN_TOOLKIT[0] != '.')
        return try_toolkit(tool, kind, OWN_TOOLKIT);
    if (!search_helper(tool))
        return false;
    path_to_parent(tool->path);
    return path_format(path, "%s/%s", tool->path, OWN_TOOLKIT) && realpath(path, root) && try_toolkit(tool, kind, root);
}

static bool search(struct tool *tool, enum tool_kind kind)
{
    const char *override = secure_getenv(kinds[kind].override);
    if (override && *override)
        return try_file(tool, kind, override);
    if (kind == TOOL_HELPER)
        return search_helper(tool);
    /* The build's toolkit comes before PATH, since it may have been fetched because the one there is too old. */
    return try_toolkit(tool, kind, secure_getenv("CUDA_HOME")) || try_toolkit(tool, kind, secure_getenv("CUDA_PATH")) ||
           try_own_toolkit(tool, kind) || try_search_path(tool, kind) || try_toolkit(tool, kind, "/usr/local/cuda") ||
           (kind == TOOL_NVRTC && try_system_libraries(tool, kind));
}

const struct tool *tool_find(struct toolchain *toolchain, enum tool_kind kind)
{
    struct tool *tool = &toolchain->tools[kind];
    pthread_mutex_lock(&toolchain->lock);
    if (!tool->searched && !search(tool, kind))
        tool->path[0] = '\0';
    tool->searched = true;
    pthread_mutex_unlock(&toolchain->lock);
    return tool->path[0] ? tool : NULL;
}

/* The answer is left empty if the tool ran and failed. */
static int ask(const struct tool *tool, const char *question, struct text *answer)
{
    struct command command = {0};
    COMMAND_ADD(&command, tool->path, question);
    int wait_status = 0;
    int result = process_capture(&command, answer, &wait_status);
    command_release(&command);
    if (result || wait_status)
        text_release(answer);
    return result;
}

/* The answer holds "Cuda compilation tools, release 13.0, V13.0.88". */
static int probe(struct tool *tool, enum tool_kind kind)
{
    struct text answer = {0};
    int result = ask(tool, "--version", &answer);
    if (!result)
        result = ask(tool, kind == TOOL_PTXAS ? "--help" : "--list-gpu-arch", &tool->architectures);
    const char *release = !result && answer.bytes ? strstr(answer.bytes, "release ") : NULL;
    if (release) {
        char *end;
        unsigned long major = strtoul(release + strlen("release "), &end, 10);
        tool->version = (uint32_t)(major * 1000 + (*end == '.' ? strtoul(end + 1, NULL, 10) * 10 : 0));
    }
    text_release(&answer);
    return result;
}

int tool_probe(struct toolchain *toolchain, enum tool_kind kind)
{
    struct tool *tool = &toolchain->tools[kind];
    if (!tool_find(toolchain, kind))
        return ENOENT;
    pthread_mutex_lock(&toolchain->lock);
    int result = tool->probed ? 0 : probe(tool, kind);
    tool->probed = result == 0;
    pthread_mutex_unlock(&toolchain->lock);
    return result;
}

uint32_t tool_version(struct toolchain *toolchain, enum tool_kind kind)
{
    return tool_probe(toolchain, kind) ? 0 : toolchain->tools[kind].version;
}

uint32_t tool_nearest_sm(struct toolchain *toolchain, enum tool_kind kind, uint32_t sm)
{
    const char *prefix = kind == TOOL_PTXAS ? "'sm_" : "compute_";
    const char *at = tool_version(toolchain, kind) ? toolchain->tools[kind].architectures.bytes : NULL;
    uint32_t nearest = 0;
    while (at && (at = strstr(at, prefix))) {
        at += strlen(prefix);
        unsigned long known = strtoul(at, NULL, 10);
        nearest = known <= sm && known > nearest ? (uint32_t)known : nearest;
    }
    return nearest;
}
