#include "sass.h"

#include "base/clock.h"
#include "jobs.h"
#include "ptxlab/sass.h"
#include "subject.h"
#include "terminal/progress.h"
#include "terminal/report.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MEASURED_SM = 90, INSTRUCTION_BYTES = 16 };

struct totals {
    double instructions;
    double assemble[MAX_SAMPLES], disassemble[MAX_SAMPLES], schedule[MAX_SAMPLES];
    double nvdisasm;
};

static bool find_beside(const char *program, const char *pattern, char path[PATH_MAX])
{
    char folder[PATH_MAX];
    if (!program || !realpath(program, folder))
        return false;
    path_to_parent(folder);
    glob_t matches = {0};
    bool found = path_format(path, "%s/%s", folder, pattern) && glob(path, 0, NULL, &matches) == 0 &&
                 path_format(path, "%s", matches.gl_pathv[0]);
    globfree(&matches);
    return found;
}

bool find_sass_binary(const char *ptxas, char path[PATH_MAX])
{
    return find_beside(ptxas, "../lib*/libcurand.so*", path);
}

static bool find_nvdisasm(const char *ptxas, char path[PATH_MAX])
{
    char folder[PATH_MAX];
    if (find_beside(ptxas, "nvdisasm", path))
        return true;
    for (const char *list = getenv("PATH"); path_list_next(&list, folder);)
        if (path_format(path, "%s/nvdisasm", folder) && access(path, X_OK) == 0)
            return true;
    return false;
}

static bool has_same_code(const ptxl_cubin *a, const ptxl_cubin *b)
{
    bool same = ptxl_cubin_function_count(a) == ptxl_cubin_function_count(b);
    for (size_t i = 0; same && i < ptxl_cubin_function_count(a); i++) {
        ptxl_function_description first = {.size = sizeof first}, second = first;
        ptxl_cubin_describe_function(a, i, &first);
        ptxl_cubin_describe_function(b, i, &second);
        same = first.code_bytes == second.code_bytes && memcmp(first.code, second.code, first.code_bytes) == 0;
    }
    return same;
}

/* From a file's bytes to text and back, hazard check included. `disassemble` is NULL to strip the control codes. */
static bool time_round_trip(const void *bytes, size_t size, double *disassemble, double *assemble)
{
    ptxl_disassemble_options options = {.size = sizeof options, .omit_control_codes = !disassemble};
    ptxl_cubin *original = NULL, *rebuilt = NULL;
    ptxl_error *error = NULL;
    char *text = NULL;
    double start = clock_seconds();
    if (!ptxl_cubin_read(bytes, size, NULL, &original, &error) &&
        !ptxl_cubin_disassemble(original, &options, &text, &size, &error)) {
        double middle = clock_seconds();
        ptxl_cubin_assemble(text, size, NULL, &rebuilt, &error);
        *assemble += clock_seconds() - middle;
        if (disassemble)
            *disassemble += middle - start;
    }
    bool sound = !error && (!disassemble || has_same_code(original, rebuilt));
    if (error)
        report_library_error(error);
    else if (!sound)
        report_error(EXIT_FAILED, NULL, "a round trip changed the code");
    ptxl_free(text);
    ptxl_cubin_free(original);
    ptxl_cubin_free(rebuilt);
    return sound;
}

static bool measure_cubin(const ptxl_cubin *cubin, const char *nvdisasm, unsigned samples, struct totals *totals)
{
    struct text file = {0}, listing = {0};
    file.bytes = (char *)ptxl_cubin_bytes(cubin, &file.size);
    for (size_t i = 0; i < ptxl_cubin_function_count(cubin); i++) {
        ptxl_function_description function = {.size = sizeof function};
        ptxl_cubin_describe_function(cubin, i, &function);
        totals->instructions += (double)function.code_bytes / INSTRUCTION_BYTES;
    }
    bool sound = true;
    for (unsigned i = 0; i < samples && sound; i++)
        sound = time_round_trip(file.bytes, file.size, &totals->disassemble[i], &totals->assemble[i]) &&
                time_round_trip(file.bytes, file.size, NULL, &totals->schedule[i]);
    struct job job = {
        .name = "nvdisasm", .command = {nvdisasm, "--print-code", JOB_INPUT}, .input = &file, .output = &listing};
    if (sound && nvdisasm && (sound = jobs_run("disassembling", &job, 1)))
        totals->nvdisasm += job.seconds;
    text_release(&listing);
    return sound;
}

static bool measure_binary(const ptxl_binary *binary, const char *nvdisasm, unsigned samples, struct totals *totals)
{
    bool sound = true;
    for (size_t i = 0; i < ptxl_binary_cubin_count(binary) && sound; i++) {
        ptxl_cubin *cubin = NULL;
        ptxl_error *error;
        if (ptxl_binary_cubin_sm(binary, i) != MEASURED_SM)
            continue;
        progress_begin("measuring", "asm and disasm");
        sound = ptxl_binary_read_cubin(binary, i, &cubin, &error)
                    ? !report_library_error(error)
                    : !ptxl_cubin_function_count(cubin) || measure_cubin(cubin, nvdisasm, samples, totals);
        ptxl_cubin_free(cubin);
    }
    progress_end();
    return sound;
}

bool measure_sass(const char *path, const char *ptxas, unsigned samples, struct sass_figures *figures)
{
    char nvdisasm[PATH_MAX];
    bool compare = find_nvdisasm(ptxas, nvdisasm);
    if (!compare)
        report("nvdisasm was not found, so it was not measured");
    struct text contents = {0};
    struct totals totals = {0};
    ptxl_cubin_options options = {.size = sizeof options, .name = path};
    ptxl_binary *binary = NULL;
    ptxl_error *error;
    int reason = file_read(path, SIZE_MAX, &contents);
    bool sound = reason ? !report_error(EXIT_FAILED, path, "cannot read the file: %s", strerror(reason))
                 : ptxl_binary_create(contents.bytes, contents.size, &options, &binary, &error)
                     ? !report_library_error(error)
                     : measure_binary(binary, compare ? nvdisasm : NULL, samples, &totals);
    ptxl_binary_free(binary);
    text_release(&contents);
    if (sound && !totals.instructions)
        return !report_error(EXIT_FAILED, path, "it has no code for sm_90");
    if (sound)
        *figures = (struct sass_figures){{totals.instructions, totals.instructions / median(totals.assemble, samples),
                                          totals.instructions / median(totals.schedule, samples),
                                          totals.instructions / median(totals.disassemble, samples),
                                          compare ? totals.instructions / totals.nvdisasm : FIGURE_MISSING}};
    return sound;
}
