/* cudafe++ and cicc, which both read the preprocessed source. The second writes its PTX. */
#include "base/numbers.h"
#include "inject/complain.h"
#include "inject/declarations.h"
#include "inject/step/step.h"
#include "splice/splice.h"

#include <stdlib.h>
#include <unistd.h>

#define INLINE_SASS_MACRO "PTXLAB_INLINE_SASS"

/* An argument, by its place in the list, and what it becomes. */
struct change {
    char **place;
    const char *value;
};

static int run_tool(const struct step *step, const struct change *changes, size_t count, struct text *log)
{
    struct command command = {0};
    COMMAND_ADD(&command, step->tool);
    for (char **at = step->arguments; *at; at++) {
        const char *word = *at;
        for (size_t i = 0; i < count; i++)
            word = changes[i].place == at ? changes[i].value : word;
        COMMAND_ADD(&command, word);
    }
    int status = log ? run_program_quietly(&command, log) : run_program(&command, -1);
    command_release(&command);
    return status;
}

/* Sets *input to the copy, if one had to be made. */
static bool give_bodies(const struct step *step, const char *source, const char *copy, const char **input)
{
    struct text text = {0};
    struct records spared = {0};
    bool changed = false;
    bool sound =
        !step->tasks.count || (read_or_complain(*input, &text) && session_read(&step->session, BUILD_SPARED, &spared));
    for (uint32_t i = 0; i < step->tasks.count && sound; i++) {
        const struct task *task = &step->tasks.items[i];
        struct text defined = {0};
        if (!task_applies(task, source) || !define_declared_kernels(&text, task->request.kernel, &spared, &defined))
            continue;
        sound = defined.failed
                    ? complain_of_memory()
                    : task->defines || session_record(&step->session, BUILD_JOURNAL,
                                                      (struct record){FOUND_DECLARATION, number_of(i).text, source});
        changed |= task->defines;
        text_release(task->defines ? &text : &defined);
        text = task->defines ? defined : text;
    }
    sound = sound && (!changed || write_or_complain(*input = copy, &text));
    records_release(&spared);
    text_release(&text);
    return sound;
}

int step_host_side(struct step *step)
{
    char **source = value_after(step->arguments, "--orig_src_path_name"), **last = source;
    while (last && last[1])
        last++;
    struct session_path copy = step_path(step, ".cpp4.ii");
    struct change input = {last, last ? *last : NULL};
    return !source || give_bodies(step, *source, copy.text, &input.value) ? run_tool(step, &input, 1, NULL)
                                                                          : EXIT_FAILED;
}

/* Compiles `input`, and gives the PTX with the tasks carried out. Only the `first` run of the two has side effects. */
static int compile(const struct step *step, const struct unit *unit, const char *input, bool first, struct text *ptx)
{
    char **output = value_after(step->arguments, "-o");
    struct session_path copy = step_path(step, ".cpp1.ii"), made = step_path(step, ".ptx");
    struct session_path unused[] = {step_path(step, ".c"), step_path(step, ".stub.c"), step_path(step, ".gpu")};
    struct change changes[] = {{output - 2, input},
                               {output, made.text},
                               {value_after(step->arguments, "--gen_c_file_name"), unused[0].text},
                               {value_after(step->arguments, "--stub_file_name"), unused[1].text},
                               {value_after(step->arguments, "--gen_device_file_name"), unused[2].text}};
    if (!give_bodies(step, unit->path, copy.text, &changes[0].value))
        return EXIT_FAILED;
    struct text log = {0};
    int status = run_tool(step, changes, first ? 2 : COUNT_OF(changes), first ? NULL : &log);
    if (status && log.size)
        fputs(log.bytes, stderr);
    text_release(&log);
    return status || (read_or_complain(made.text, ptx) && step_edit_ptx(step, unit, *output, first, ptx)) ? status
                                                                                                          : EXIT_FAILED;
}

static bool wants_variant(const struct unit *unit, const char *input)
{
    bool for_splicing = false;
    for (uint32_t i = 0; i < unit->machine_count; i++)
        for_splicing |= unit->machines[i].sm == SPLICE_SM;
    struct text source = {0};
    bool wants = for_splicing && unit->preprocess && !file_read(input, SIZE_MAX, &source) &&
                 sources_mention(&source, INLINE_SASS_MACRO);
    text_release(&source);
    return wants;
}

/* nvcc makes one PTX text serve both ptxas and the fatbin, so the macro takes a second compile. */
static int compile_variant(const struct step *step, const struct unit *unit, const char *ptx_file)
{
    struct session_path input = step_path(step, ".sass.ii");
    struct command command = {0};
    struct text ptx = {0};
    command_add_list(&command, (const char *const *)unit->preprocess);
    COMMAND_ADD(&command, input.text, "-D" INLINE_SASS_MACRO "=1", "-w");
    int status = run_program(&command, -1);
    if (!status)
        status = compile(step, unit, input.text, false, &ptx);
    if (!status && !write_or_complain(step_variant_path(step, ptx_file).text, &ptx))
        status = EXIT_FAILED;
    command_release(&command);
    text_release(&ptx);
    return status;
}

/* The last of them all stops nvcc, before it writes its output, if a kernel was not found. */
static bool finish(const struct step *step, const struct dry_run *run, const struct unit *unit, const char *ptx_file)
{
    struct records journal = {0};
    bool sound = session_record(&step->session, BUILD_JOURNAL, (struct record){FOUND_UNIT, ptx_file, unit->source}) &&
                 session_read(&step->session, BUILD_JOURNAL, &journal);
    uint32_t done = 0;
    FOR_EACH_RECORD (record, &journal, FOUND_UNIT)
        done++;
    sound = sound && (done < run->units.count || step_check_matches(step, run, &journal));
    records_release(&journal);
    return sound;
}

static const struct unit *find_unit(const struct step *step, const struct dry_run *run)
{
    char **path = value_after(step->arguments, "--orig_src_path_name"), **name = value_after(step->arguments, "-arch");
    struct architecture virtual;
    struct diagnostic ignored;
    if (!path || !name || !value_after(step->arguments, "-o") || architecture_parse(*name, &virtual, &ignored))
        return NULL;
    FOR_EACH_ITEM (unit, &run->units)
        if (strcmp(unit->path, *path) == 0 && unit->virtual.sm == virtual.sm && unit->virtual.suffix == virtual.suffix)
            return unit;
    return NULL;
}

static int serve(const struct step *step, const struct dry_run *run)
{
    const struct unit *unit = find_unit(step, run);
    if (!unit && step->tasks.count)
        return report_error(EXIT_FAILED, NULL, "nvcc ran a compile that its -dryrun did not list");
    if (!unit || unit->makes_other_ir) {
        int status = run_tool(step, NULL, 0, NULL);
        return status || !unit || finish(step, run, unit, "") ? status : EXIT_FAILED;
    }
    char **output = value_after(step->arguments, "-o");
    struct text ptx = {0};
    unlink(step_variant_path(step, *output).text);
    int status = compile(step, unit, output[-2], true, &ptx);
    if (!status && run->makes_fatbin && ptx_mentions_sass(&ptx))
        report("warning: %s has inline SASS outside #ifdef %s, so no driver can compile the PTX that is embedded",
               unit->source, INLINE_SASS_MACRO);
    if (!status && wants_variant(unit, output[-2]))
        status = compile_variant(step, unit, *output);
    if (!status && !(finish(step, run, unit, *output) && write_or_complain(*output, &ptx)))
        status = EXIT_FAILED;
    text_release(&ptx);
    return status;
}

int step_front_end(struct step *step)
{
    struct text listing = {0};
    struct dry_run run = {0};
    bool ready = read_or_complain(session_path(&step->session, BUILD_DRY_RUN).text, &listing) &&
                 (dry_run_read(listing.bytes, &run) || complain_of_memory());
    int status = ready ? serve(step, &run) : EXIT_FAILED;
    dry_run_release(&run);
    text_release(&listing);
    return status;
}
