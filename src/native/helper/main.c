/* ptxlab-compile: the library's helper for compiles that must not happen in the application's own process. */
#include "native/helper/protocol.h"
#include "native/helper/supervise.h"
#include "native/link.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ptxl_status link_on_gpu(int ordinal, unsigned max_registers, const struct text *ptx, struct text *cubin,
                               struct diagnostic *diagnostic)
{
    struct gpu gpu;
    ptxl_status status = gpu_open(&ordinal, &gpu, diagnostic);
    if (status)
        return status;
    bool pushed;
    status = gpu_enter(&gpu, &pushed, diagnostic);
    if (!status)
        status = link_with_driver(gpu.driver, ptx, max_registers, cubin, diagnostic);
    gpu_leave(&gpu, pushed);
    gpu_close(&gpu);
    return status;
}

static int link_main(char **arguments)
{
    struct text ptx = {0};
    struct text cubin = {0};
    struct diagnostic diagnostic = {0};
    int result = file_read_descriptor(HELPER_PTX, SIZE_MAX, &ptx);
    if (!result && link_on_gpu((int)strtol(arguments[0], NULL, 10), (unsigned)strtoul(arguments[1], NULL, 10), &ptx,
                               &cubin, &diagnostic) == PTXL_OK)
        result = file_write_descriptor(HELPER_CUBIN, cubin.bytes, cubin.size);
    if (result)
        fail(&diagnostic, PTXL_ERROR_SYSTEM, "ptxlab-compile: %s", strerror(result));
    if (diagnostic.status)
        fprintf(stderr, "%s\n", diagnostic.message);
    text_release(&ptx);
    text_release(&cubin);
    return diagnostic.status != PTXL_OK;
}

static int refuse(void)
{
    fputs("ptxlab-compile is run by the ptxlab library of its own version, and by nothing else\n", stderr);
    return 2;
}

static int supervise_main(char **arguments)
{
    struct supervision supervision = {.cache.limit_bytes = strtoull(arguments[1], NULL, 10),
                                      .tied = strcmp(arguments[3], "tied") == 0};
    if (!path_format(supervision.cache.directory, "%s", arguments[0]) || !digest_parse(arguments[2], &supervision.key))
        return refuse();
    command_add_list(&supervision.compiler, (const char *const *)arguments + 4);
    int status = supervision.compiler.failed ? 1 : supervise(&supervision);
    command_release(&supervision.compiler);
    return status;
}

int main(int count, char **arguments)
{
    if (count == 4 && strcmp(arguments[1], HELPER_LINK) == 0)
        return link_main(arguments + 2);
    if (count > 6 && strcmp(arguments[1], HELPER_SUPERVISE) == 0)
        return supervise_main(arguments + 2);
    return refuse();
}
