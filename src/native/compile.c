/* Running a recipe: in a child that the caller waits for, or in the background under the helper. */
#include "cubin/cubin.h"
#include "native/helper/protocol.h"
#include "native/link.h"
#include "native/recipe.h"
#include "splice/splice.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct native_job {
    int ptx;
    int log;
    int cubin;
    int control;
};

static void close_files(const struct native_job *job)
{
    file_close(job->ptx);
    file_close(job->log);
    file_close(job->cubin);
    file_close(job->control);
}

static int create_files(struct native_job *job, const struct text *ptx)
{
    *job = (struct native_job){-1, -1, -1, -1};
    if ((job->ptx = file_create_in_memory()) < 0 || (job->log = file_create_in_memory()) < 0 ||
        (job->cubin = file_create_in_memory()) < 0)
        return errno;
    int result = file_write_descriptor(job->ptx, ptx->bytes, ptx->size);
    return result || lseek(job->ptx, 0, SEEK_SET) == 0 ? result : errno;
}

/* Runs the command to its end. `control` is the child's end of the socket, or -1. */
static int run(const struct native_job *job, const struct command *command, int control, int *wait_status)
{
    int files[] = {job->ptx, job->log, job->log, job->cubin, control};
    pid_t process;
    int result = process_start(command, files, PROCESS_MAX_FILES, &process);
    if (!result)
        *wait_status = process_wait(process);
    return result;
}

static ptxl_status explain(const struct native_job *job, struct diagnostic *diagnostic)
{
    struct text log = {0};
    ptxl_status status = file_read_descriptor(job->log, SIZE_MAX, &log)
                             ? fail_memory(diagnostic)
                             : recipe_explain(log.size ? log.bytes : "the compiler's process was ended", diagnostic);
    text_release(&log);
    return status;
}

static ptxl_status collect(const struct native_job *job, int wait_status, struct text *cubin,
                           struct diagnostic *diagnostic)
{
    if (helper_collect_cubin(wait_status, job->cubin, job->log, cubin))
        return PTXL_OK;
    bool lacked_memory = cubin->failed;
    text_release(cubin);
    return lacked_memory ? fail_memory(diagnostic) : explain(job, diagnostic);
}

static ptxl_status compile_in_child(const struct recipe *recipe, struct text *cubin, struct diagnostic *diagnostic)
{
    struct native_job job;
    int wait_status = 0;
    int result = create_files(&job, &recipe->ptx);
    if (!result)
        result = run(&job, &recipe->command, -1, &wait_status);
    ptxl_status status = result ? fail_to_run(recipe->command.words.items[0], result, diagnostic)
                                : collect(&job, wait_status, cubin, diagnostic);
    close_files(&job);
    return status;
}

static ptxl_status compile_here(const struct toolchain *toolchain, const struct native_unit *unit,
                                const struct recipe *recipe, struct text *cubin, struct diagnostic *diagnostic)
{
    struct diagnostic log;
    if (link_with_driver(toolchain->gpu->driver, &recipe->ptx, unit->max_registers, cubin, &log) == PTXL_OK)
        return PTXL_OK;
    return recipe_explain(log.message, diagnostic);
}

ptxl_status native_compile(struct toolchain *toolchain, const struct native_unit *unit, struct text *cubin,
                           struct diagnostic *diagnostic)
{
    struct recipe recipe = {0};
    ptxl_status status = recipe_begin(toolchain, unit, &recipe, diagnostic);
    if (status || cache_fetch(&toolchain->cache, recipe.key, cubin))
        return status;
    status = recipe_complete(toolchain, unit, &recipe, diagnostic);
    if (!status)
        status = recipe.command.words.count ? compile_in_child(&recipe, cubin, diagnostic)
                                            : compile_here(toolchain, unit, &recipe, cubin, diagnostic);
    if (!status)
        toolchain_store(toolchain, recipe.key, cubin);
    recipe_release(&recipe);
    return status;
}

ptxl_status native_finish(const struct ir_module *module, const struct text *compiled, struct text *cubin,
                          struct diagnostic *diagnostic)
{
    text_append(cubin, compiled->bytes, compiled->size);
    if (cubin->failed)
        return fail_memory(diagnostic);
    bool has_markers = ir_has_inline_sass(module) && cubin_is_one(cubin->bytes, cubin->size);
    return has_markers ? splice_cubin(module, NULL, cubin, diagnostic) : PTXL_OK;
}

static ptxl_status hand_to_helper(const char *helper, const struct cache *cache, const struct recipe *recipe, bool tied,
                                  struct native_job *job, struct diagnostic *diagnostic)
{
    char limit[32];
    char key[DIGEST_TEXT_SIZE];
    snprintf(limit, sizeof limit, "%" PRIu64, cache->limit_bytes);
    digest_format(recipe->key, key);
    struct command command = {0};
    COMMAND_ADD(&command, helper, HELPER_SUPERVISE, cache->directory, limit, key, tied ? "tied" : "free");
    command_add_list(&command, recipe->command.words.items);

    int sockets[2] = {-1, -1};
    int wait_status = 0;
    int result = create_files(job, &recipe->ptx);
    if (!result && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        result = errno;
    if (!result)
        result = run(job, &command, sockets[1], &wait_status);
    job->control = sockets[0];
    file_close(sockets[1]);
    command_release(&command);
    if (result)
        return fail_to_run(helper, result, diagnostic);
    return wait_status ? explain(job, diagnostic) : PTXL_OK;
}

ptxl_status native_job_start(struct toolchain *toolchain, const struct native_unit *unit, bool tied,
                             struct native_job **job, struct diagnostic *diagnostic)
{
    const struct tool *helper = tool_find(toolchain, TOOL_HELPER);
    if (!helper)
        return fail(diagnostic, PTXL_ERROR_TOOL, "ptxlab-compile was not found: set PTXLAB_HELPER to its path");
    struct native_job *started = malloc(sizeof *started);
    if (!started)
        return fail_memory(diagnostic);
    *started = (struct native_job){-1, -1, -1, -1};

    struct recipe recipe = {0};
    ptxl_status status = recipe_begin(toolchain, unit, &recipe, diagnostic);
    if (!status)
        status = recipe_complete(toolchain, unit, &recipe, diagnostic);
    /* With no cache to finish into, there is nothing to go on for. */
    if (!status)
        status = hand_to_helper(helper->path, &toolchain->cache, &recipe, tied || !cache_is_writable(&toolchain->cache),
                                started, diagnostic);
    recipe_release(&recipe);
    if (status)
        native_job_free(started);
    else
        *job = started;
    return status;
}

bool native_job_is_done(const struct native_job *job)
{
    return poll(&(struct pollfd){.fd = job->control, .events = POLLIN}, 1, 0) > 0;
}

ptxl_status native_job_finish(struct native_job *job, struct text *cubin, struct diagnostic *diagnostic)
{
    char byte;
    ssize_t count;
    shutdown(job->control, SHUT_WR);
    while ((count = read(job->control, &byte, 1)) < 0 && errno == EINTR)
        continue;
    return count == 1 ? collect(job, 0, cubin, diagnostic) : explain(job, diagnostic);
}

void native_job_free(struct native_job *job)
{
    if (job)
        close_files(job);
    free(job);
}
