/* The commands that wrap another program. */
#include "cli/commands.h"
#include "inject/build.h"
#include "inject/exec.h"

#include <stdlib.h>
#include <string.h>

/* `words` has each option's name and then its value. The kernels' names are copied. */
static enum exit_status read_requests(const struct words *words, struct arena *arena, struct build_options *build)
{
    struct build_request *requests = ARENA_NEW(arena, struct build_request, words->count);
    const char *source = NULL;
    build->requests = requests;
    for (size_t i = 0; requests && i < words->count; i += 2) {
        const char *option = words->items[i], *value = words->items[i + 1], *equals = strchr(value, '=');
        if (strcmp(option, "--in") == 0) {
            if (i + 2 == words->count)
                return report_usage("--in %s must come before the --replace or --extract that it is for", value);
            source = value;
            continue;
        }
        if (!equals || equals == value || !equals[1])
            return report_usage("%s takes KERNEL=FILE, not '%s'", option, value);
        const char *kernel = arena_copy(arena, value, (size_t)(equals - value));
        if (!kernel)
            return report_no_memory();
        requests[build->request_count++] =
            (struct build_request){strcmp(option, "--extract") == 0, kernel, equals + 1, source};
    }
    return requests ? EXIT_DONE : report_no_memory();
}

enum exit_status command_build(const struct options *options)
{
    if (!options->operands.count)
        return report_usage("no command given; usage: ptxlab build [OPTION]... -- nvcc ARG...");
    struct arena arena = {0};
    struct build_options build = {.quick = options->quick, .command = options->operands.items};
    int status = read_requests(&options->requests, &arena, &build);
    if (!status)
        status = build_run(&build);
    arena_release(&arena);
    return status;
}

enum exit_status command_exec(const struct options *options)
{
    if (!options->operands.count)
        return report_usage("no program given; usage: ptxlab exec [OPTION]... -- PROGRAM ARG...");
    if (options->engine != PTXL_ENGINE_AUTO && options->engine != PTXL_ENGINE_QUICK &&
        options->engine != PTXL_ENGINE_INTERP)
        return report_usage("exec runs PTX on quick or interp, not on %s", ptxl_engine_name(options->engine));
    bool quick = options->quick || options->engine != PTXL_ENGINE_AUTO;
    if (!options->dump_folder && !options->override_folder && !quick)
        return report_usage("nothing to do; give --dump FOLDER, --override FOLDER or --quick");
    return exec_run(&(struct exec_options){options->dump_folder, options->override_folder, quick,
                                           options->engine == PTXL_ENGINE_INTERP, options->no_cache, options->fmad,
                                           options->ptxas_options.items, options->operands.items});
}
