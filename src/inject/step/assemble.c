/* ptxas, after which machine code goes into the cubin or is extracted from it. */
#include "inject/assembler.h"
#include "inject/complain.h"
#include "inject/graft.h"
#include "inject/step/step.h"
#include "sass/program.h"

#include <stdlib.h>
#include <unistd.h>

static bool graft(const struct step *step, const char *stub, struct text *cubin)
{
    char *kernel;
    const struct task *task = &step->tasks.items[strtoul(stub, &kernel, 10)];
    struct replacement replacement;
    struct diagnostic diagnostic;
    uint32_t entry;
    bool done = replacement_load(task->request.file, &replacement) &&
                replacement_choose(&replacement, ++kernel, NULL, &entry) &&
                (!graft_or_exchange(cubin, kernel, replacement.cubin, entry, &diagnostic) ||
                 complain(task->request.file, "%s", diagnostic.message));
    replacement_release(&replacement);
    return done;
}

static bool extracts_code(const struct task *task)
{
    ptxl_language language;
    return task->request.extracts && language_of(task->request.file, &language) && language == PTXL_LANGUAGE_SASS;
}

static bool extract(const struct step *step, uint32_t task, const char *kernel, const struct text *file)
{
    struct cubin cubin;
    struct text text = {0};
    struct diagnostic diagnostic;
    ptxl_status status = cubin_read(file->bytes, file->size, &cubin, &diagnostic);
    for (uint32_t i = 0; !status && i < cubin.functions.count; i++)
        if (strcmp(cubin.functions.items[i].name, kernel) == 0)
            status = sass_disassemble(&cubin, &(struct sass_disassembly){.only_kernel = &cubin.functions.items[i]},
                                      &text, &diagnostic);
    bool done = status ? complain(step->tasks.items[task].request.file, "%s", diagnostic.message)
                       : !text.size ||
                             step_offer_extract(step, task,
                                                (struct architecture){cubin.sm, cubin.accelerated ? 'a' : '\0'}, &text);
    cubin_release(&cubin);
    text_release(&text);
    return done;
}

static bool edit_cubin(const struct step *step, const struct records *journal, const char *ptx, struct text *cubin)
{
    for (uint32_t i = 0; i < step->tasks.count; i++) {
        const struct record *match = records_find(journal, FOUND_MATCH, number_of(i).text);
        if (match && extracts_code(&step->tasks.items[i]) && !extract(step, i, match->detail, cubin))
            return false;
    }
    FOR_EACH_RECORD (stub, journal, FOUND_STUB)
        if (strcmp(stub->subject, ptx) == 0 && !graft(step, stub->detail, cubin))
            return false;
    return true;
}

/* The cubin may be nvcc's own output, so it appears only when it is whole. */
static int assemble_and_edit(const struct step *step, const struct records *journal, struct assembly *assembly,
                             char *made)
{
    const char *output = assembly->output;
    char **place = value_after(step->arguments, "-o");
    if (place)
        assembly->output = *place = made;
    struct text cubin = {0};
    int status = assembly_run(assembly);
    if (!status && !(read_or_complain(assembly->output, &cubin) && edit_cubin(step, journal, assembly->input, &cubin) &&
                     write_or_complain(output, &cubin)))
        status = EXIT_FAILED;
    text_release(&cubin);
    return status;
}

int step_assembler(struct step *step)
{
    struct assembly assembly;
    struct records journal;
    assembly_read(step->arguments, &assembly);
    assembly.ptxas = step->tool;
    assembly.prefers_quick = assembly.explains = records_find(&step->plan, PLAN_QUICK, NULL);
    if (!session_read(&step->session, BUILD_JOURNAL, &journal) || !assembly.input)
        return records_release(&journal), assembly_run(&assembly);

    char name[PATH_MAX];
    const struct record *unit = records_find(&journal, FOUND_UNIT, assembly.input);
    if (unit && path_format(name, "%s (as PTX)", unit->detail))
        assembly.name = name;
    struct session_path variant = step_variant_path(step, assembly.input), made = step_path(step, ".cubin");
    bool makes_ours = assembly.architecture.sm == SASS_PROGRAM_SM && !assembly.only_checks;
    if (makes_ours && access(variant.text, F_OK) == 0)
        assembly.substitute = variant.text;
    /* quick's constants and function pointers are not those that a graft expects. */
    assembly.prefers_quick &= !records_find(&journal, FOUND_STUB, assembly.input);
    bool edits = (makes_ours && step->tasks.count) ||
                 (!assembly.only_checks && records_find(&journal, FOUND_STUB, assembly.input));
    int status = edits ? assemble_and_edit(step, &journal, &assembly, made.text) : assembly_run(&assembly);
    records_release(&journal);
    return status;
}
