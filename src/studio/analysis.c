/* What the page shows beside the source: its problems, its kernels, and their machine code with the line of each
 * instruction. A listing is the payload, in the format of `ptxlab disasm` or of nvdisasm. */
#include "studio/job.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/process.h"
#include "ptx/ptx.h"
#include "quick/image.h"
#include "runtime/cubin.h"
#include "runtime/module.h"
#include "sass/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool note(struct job *job, const ptxl_module *module, ptxl_status status, const struct diagnostic *diagnostic)
{
    ptxl_error *error = NULL;
    return job_check(job, status ? module_report(module, diagnostic, &error) : PTXL_OK, &error);
}

static json_t *describe_kernel(ptxl_kernel *kernel)
{
    json_t *parameters = json_array();
    for (size_t i = 0; i < ptxl_kernel_parameter_count(kernel); i++)
        json_array_append_new(parameters,
                              json_pack("{so ss sI}", "name", json_text(ptxl_kernel_parameter_name(kernel, i)), "type",
                                        ptxl_kernel_parameter_type(kernel, i), "size",
                                        (json_int_t)ptxl_kernel_parameter_size(kernel, i)));
    return json_pack("{so so so}", "name", json_text(ptxl_kernel_name(kernel)), "title",
                     json_text(ptxl_kernel_display_name(kernel)), "parameters", parameters);
}

/* The one that the request names, else the first; NULL if there is none. */
static ptxl_kernel *choose_kernel(const struct job *job, ptxl_module *module)
{
    ptxl_kernel *kernel;
    return ptxl_module_find_kernel(module, job_string(job, "kernel"), &kernel, NULL) ? ptxl_module_kernel(module, 0)
                                                                                     : kernel;
}

/* NULL if it has none of that name. */
static const struct cubin_function *give_resources(struct job *job, const struct cubin *cubin,
                                                   const ptxl_kernel *kernel)
{
    for (uint32_t i = 0; i < cubin->functions.count; i++) {
        const struct cubin_function *function = &cubin->functions.items[i];
        if (strcmp(function->name, ptxl_kernel_name(kernel)) != 0)
            continue;
        job_give(job, "resources",
                 json_pack("{si si si si}", "registers", (int)function->registers, "shared",
                           (int)function->shared_bytes, "stack", (int)function->stack_bytes, "sm", (int)cubin->sm));
        return function;
    }
    return NULL;
}

static void give_listing(struct job *job, const struct cubin *cubin, const ptxl_kernel *kernel)
{
    struct diagnostic diagnostic;
    struct sass_disassembly options = {.only_kernel = give_resources(job, cubin, kernel)};
    note(job, NULL, sass_disassemble(cubin, &options, &job->payload, &diagnostic), &diagnostic);
}

/* As a launch with the request's block would have it, since that bounds the registers. */
static void give_quick_listing(struct job *job, ptxl_kernel *kernel)
{
    const ptxl_module *module = kernel->module;
    struct diagnostic diagnostic;
    struct ir_layout layout = {0};
    struct cubin cubin = {0};
    struct quick_statistics statistics = {0};
    uint64_t *addresses = calloc(module->ir->variables.count + 1, sizeof *addresses);
    struct engine_kernel view = {module->ir, kernel->view.function, &layout, addresses, 0};
    struct quick_options options = {.block_threads = (uint32_t)MIN(job_number(job, "threads"), 1024),
                                    .max_registers = module->unit.max_registers,
                                    .file = "source"};
    double start = clock_seconds();
    ptxl_status status =
        addresses ? ir_layout_kernel(module->ir, view.function, &layout, &diagnostic) : fail_memory(&diagnostic);
    if (!status)
        status = quick_image_for_launch(&view, &options, &cubin, &statistics, &diagnostic);
    job_give(job, "seconds", json_real(clock_seconds() - start));
    if (note(job, module, status, &diagnostic)) {
        job_give(job, "spills", json_pack("[ii]", (int)statistics.spill_stores, (int)statistics.spill_loads));
        give_listing(job, &cubin, kernel);
    }
    cubin_release(&cubin);
    ir_layout_release(&layout);
    free(addresses);
}

struct origins {
    const char *name;
    json_t *pairs;
};

static void add_origin(void *user, uint32_t line, const char *file, uint32_t origin_line)
{
    struct origins *origins = user;
    if (strcmp(path_name(file), path_name(origins->name)) == 0)
        json_array_append_new(origins->pairs, json_pack("[ii]", (int)line, (int)origin_line));
}

void job_give_origins(struct job *job, const ptxl_module *module)
{
    if (!module->from_cuda)
        return;
    struct arena arena = {0};
    struct origins origins = {job_string(job, "name"), json_array()};
    job->payload.failed |= !ptx_visit_origins(module->ir, &arena, add_origin, &origins);
    job_give(job, "origins", origins.pairs);
    arena_release(&arena);
}

static void add_hazard(void *job, const ptxl_error *hazard)
{
    job_add_problem(job, hazard);
}

/* Loading stops at the first hazard. */
static void give_all_hazards(struct job *job)
{
    ptxl_cubin_options options = {sizeof options, job_string(job, "name"), .allow_hazards = 1, .hazard = add_hazard,
                                  .user = job};
    ptxl_cubin *cubin = NULL;
    ptxl_error *error;
    json_array_clear(json_object_get(job->reply, "problems"));
    job_check(job, ptxl_cubin_assemble(job->source, job->source_size, &options, &cubin, &error), &error);
    ptxl_cubin_free(cubin);
}

void job_check_source(struct job *job)
{
    ptxl_module *module = job_load(job, PTXL_DEVICE_CPU);
    if (!module && job_module_options(job).language == PTXL_LANGUAGE_SASS)
        give_all_hazards(job);
    if (!module)
        return;
    json_t *kernels = json_array();
    for (size_t i = 0; i < ptxl_module_kernel_count(module); i++)
        json_array_append_new(kernels, describe_kernel(ptxl_module_kernel(module, i)));
    job_give(job, "kernels", kernels);
    job_give_origins(job, module);
    if (module->from_cuda)
        job_give(job, "ptx", json_text(module->source.bytes));
    ptxl_kernel *kernel = choose_kernel(job, module);
    if (kernel && module->is_machine_code)
        give_listing(job, &module->cubin->contents, kernel);
    else if (kernel)
        give_quick_listing(job, kernel);
    ptxl_module_free(module);
}

/* ---- ptxas ---- */

static bool names_files(const struct ir_module *module)
{
    for (uint32_t i = 0; i < module->notes.count; i++)
        if (module->notes.items[i].kind == IR_NOTE_TEXT &&
            strncmp(module->texts.items + module->notes.items[i].text, ".file", 5) == 0)
            return true;
    return false;
}

static void place_instruction(void *user, const struct ir_function *function, uint32_t index, bool after,
                              struct text *text)
{
    (void)user;
    if (!after)
        text_format(text, ".loc 1 %u 1 ", function->instructions.items[index].line);
}

/* The same module, with a `.loc` that gives each instruction its own line. NULL after a problem. */
static ptxl_module *load_with_lines(struct job *job, const ptxl_module *plain)
{
    struct ptx_print_options printing = {.kernel = IR_NO_INDEX, .decline_sass = true, .annotate = place_instruction};
    ptxl_module_options options = job_module_options(job);
    struct diagnostic diagnostic;
    struct text text = {0};
    ptxl_module *module = NULL;
    ptxl_error *error;
    options.ptxas_options = (const char *[]){"--generate-line-info", NULL};
    ptxl_status status = ptx_print(plain->ir, &printing, &text, &diagnostic);
    text_put(&text, names_files(plain->ir) ? "" : ".file 1 \"source\"\n");
    if (note(job, plain, !status && text.failed ? fail_memory(&diagnostic) : status, &diagnostic))
        job_check(job, ptxl_module_load(plain->context, text.bytes, text.size, &options, &module, &error), &error);
    text_release(&text);
    return module;
}

static ptxl_status run_nvdisasm(ptxl_context *context, const struct text *cubin, struct text *listing,
                                struct diagnostic *diagnostic)
{
    const struct tool *nvdisasm = tool_find(&context->toolchain, TOOL_NVDISASM);
    if (!nvdisasm)
        return fail(diagnostic, PTXL_ERROR_TOOL,
                    "code for chips other than sm_90 is listed by nvdisasm, which was not found; put it on PATH, or "
                    "set PTXLAB_NVDISASM");
    struct command command = {0};
    int files[] = {-1, file_create_in_memory(), -1, file_create_in_memory()};
    pid_t process;
    COMMAND_ADD(&command, nvdisasm->path, "--print-code", "--print-line-info", "/proc/self/fd/3");
    int result = files[1] < 0 || files[3] < 0 ? ENOMEM : file_write_descriptor(files[3], cubin->bytes, cubin->size);
    if (!result)
        result = process_start(&command, files, COUNT_OF(files), &process);
    bool refused = !result && process_wait(process);
    if (!result)
        result = file_read_descriptor(files[1], SIZE_MAX, listing);
    command_release(&command);
    file_close(files[1]);
    file_close(files[3]);
    if (refused)
        return fail(diagnostic, PTXL_ERROR_TOOL, "%s cannot list this code", nvdisasm->path);
    return result ? fail_to_run(nvdisasm->path, result, diagnostic) : PTXL_OK;
}

static void give_ptxas_listing(struct job *job, ptxl_module *module, const ptxl_kernel *kernel)
{
    struct diagnostic diagnostic;
    void *bytes = NULL;
    size_t size;
    ptxl_cubin *cubin = NULL;
    ptxl_error *error;
    double start = clock_seconds();
    if (job_check(job, ptxl_compile(module, PTXL_ENGINE_NATIVE, &bytes, &size, &error), &error) &&
        job_check(job, ptxl_cubin_read(bytes, size, NULL, &cubin, &error), &error)) {
        job_give(job, "seconds", json_real(clock_seconds() - start));
        if (cubin->contents.sm == SASS_PROGRAM_SM) {
            give_listing(job, &cubin->contents, kernel);
        } else {
            give_resources(job, &cubin->contents, kernel);
            note(job, NULL, run_nvdisasm(module->context, &cubin->file, &job->payload, &diagnostic), &diagnostic);
        }
    }
    ptxl_cubin_free(cubin);
    ptxl_free(bytes);
}

void job_compile_with_ptxas(struct job *job)
{
    ptxl_module *plain = job_load(job, PTXL_DEVICE_CPU);
    ptxl_module *module = plain && !plain->is_machine_code ? load_with_lines(job, plain) : NULL;
    const ptxl_kernel *kernel = module ? choose_kernel(job, module) : NULL;
    if (kernel)
        give_ptxas_listing(job, module, kernel);
    ptxl_module_free(module);
    ptxl_module_free(plain);
}
