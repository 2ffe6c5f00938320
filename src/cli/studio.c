/* `ptxlab studio`, and its workers. */
#include "cli/studio.h"

#include "cli/commands.h"
#include "studio/server.h"

#include <stdlib.h>

static bool is_inside(const char *path)
{
    char resolved[PATH_MAX];
    struct diagnostic diagnostic;
    return !path || !folder_resolve(path, resolved, &diagnostic) ||
           !report_error(EXIT_FAILED, path, "%s", diagnostic.message);
}

static bool stays_inside(const struct options *options)
{
    bool inside = true;
    for (size_t i = 1; inside && i < options->operands.count; i++) {
        struct argument argument;
        inside = !argument_parse(&argument, i, options->operands.items[i]) && is_inside(argument.input) &&
                 is_inside(argument.output);
        argument_release(&argument);
    }
    return inside;
}

bool studio_prepare_run(struct job *job, struct options *options, struct run *run)
{
    json_t *words = json_object_get(job->request, "words");
    size_t count = json_array_size(words);
    const char **argv = calloc(count + 3, sizeof *argv);
    *options = (struct options){0};
    if (!argv)
        return !report_no_memory();
    argv[0] = "studio";
    argv[1] = "FILE";
    for (size_t i = 0; i < count; i++)
        argv[2 + i] = json_is_string(json_array_get(words, i)) ? json_string_value(json_array_get(words, i)) : "";
    enum exit_status status =
        options_parse(options, OPTIONS_LAUNCH | OPTIONS_ANY_ENGINE, (int)count + 2, (char **)argv);
    free((void *)argv);
    if (status || !stays_inside(options))
        return false;
    bool on_cpu = options->engine == PTXL_ENGINE_CPU || options->engine == PTXL_ENGINE_QUICK_CPU;
    run->options = options;
    run->source = options->operands.items[0] = job_string(job, "name");
    run->module = job_load(job, on_cpu ? PTXL_DEVICE_CPU : PTXL_DEVICE_GPU);
    run->context = run->module ? job_context(job, on_cpu ? PTXL_DEVICE_CPU : PTXL_DEVICE_GPU) : NULL;
    run->borrows_context = true;
    if (run->module)
        job_give_origins(job, run->module);
    return run->module;
}

enum exit_status command_studio(const struct options *options)
{
    static const struct job_kind kinds[] = {
        {"check", job_check_source},
        {"ptxas", job_compile_with_ptxas},
        {"instructions", job_list_instructions},
        {"explain", job_explain_instruction},
        {"machine", job_describe_machine},
        {"run", studio_run},
        {"debug", studio_debug},
        {0},
    };
    if (options->is_worker)
        return job_serve(kinds);
    char *end = NULL;
    unsigned long port = options->port ? strtoul(options->port, &end, 10) : 0;
    if (end && (*end || port > UINT16_MAX))
        return report_usage("--port takes a number from 1 to %d, or 0 for any, not '%s'", UINT16_MAX, options->port);
    return studio_serve(options->operands.count ? options->operands.items[0] : NULL, options->port, (unsigned)port);
}
