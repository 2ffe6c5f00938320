#include "inject/assembler.h"

#include "base/numbers.h"
#include "base/text.h"
#include "inject/complain.h"
#include "inject/graft.h"
#include "inject/outline.h"
#include "inject/replacement.h"
#include "inject/session.h"
#include "quick/image.h"
#include "splice/splice.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum meaning {
    HINT,
    ARCHITECTURE_FLAG,
    OUTPUT,
    REGISTERS,
    MACHINE,
    VERBOSE,
    VERSION,
    DEBUG,
    RELOCATABLE,
    BEYOND_QUICK
};

/* A hint changes how ptxas works or what it warns of, but not what the code must do. */
static const struct flag {
    const char *names[2];
    bool takes_value;
    enum meaning meaning;
} flags[] = {
    {{"-arch", "--gpu-name"}, true, ARCHITECTURE_FLAG},
    {{"-o", "--output-file"}, true, OUTPUT},
    {{"-maxrregcount", "--maxrregcount"}, true, REGISTERS},
    {{"-m", "--machine"}, true, MACHINE},
    {{"-m64", "--m64"}, false, HINT},
    {{"-v", "--verbose"}, false, VERBOSE},
    {{"-V", "--version"}, false, VERSION},
    {{"-g", "--device-debug"}, false, DEBUG},
    {{"-dont-merge-basicblocks", "--dont-merge-basicblocks"}, false, DEBUG},
    {{"-ret-end", "--return-at-end"}, false, DEBUG},
    {{"-c", "--compile-only"}, false, RELOCATABLE},
    {{"-O", "--opt-level"}, true, HINT},
    {{"-Ofc", "--Ofast-compile"}, true, HINT},
    {{"-fmad", "--fmad"}, true, HINT},
    {{"-regAllocOptLevel", "--regAllocOptLevel"}, true, HINT},
    {{"-regUsageLevel", "--register-usage-level"}, true, HINT},
    {{"-allow-expensive-optimizations", "--allow-expensive-optimizations"}, true, HINT},
    {{"-split-compile", "--split-compile"}, true, HINT},
    {{"-lineinfo", "--generate-line-info"}, false, HINT},
    {{"-suppress-debug-info", "--suppress-debug-info"}, false, HINT},
    {{"-suppress-stack-size-warning", "--suppress-stack-size-warning"}, false, HINT},
    {{"-disable-optimizer-consts", "--disable-optimizer-constants"}, false, HINT},
    {{"-warn-spills", "--warn-on-spills"}, false, HINT},
    {{"-warn-lmem-usage", "--warn-on-local-memory-usage"}, false, HINT},
    {{"-warn-double-usage", "--warn-on-double-precision-use"}, false, HINT},
    {{"-Werror", "--warning-as-error"}, false, HINT},
    {{"-w", "--disable-warnings"}, false, HINT},
    {{"-dlcm", "--def-load-cache"}, true, BEYOND_QUICK},
    {{"-dscm", "--def-store-cache"}, true, BEYOND_QUICK},
    {{"-flcm", "--force-load-cache"}, true, BEYOND_QUICK},
    {{"-fscm", "--force-store-cache"}, true, BEYOND_QUICK},
    {{"-e", "--entry"}, true, BEYOND_QUICK},
    {{"-maxntid", "--maxntid"}, true, BEYOND_QUICK},
    {{"-minnctapersm", "--minnctapersm"}, true, BEYOND_QUICK},
    {{"-optf", "--options-file"}, true, BEYOND_QUICK},
    {{"-ias", "--input-as-string"}, true, BEYOND_QUICK},
};

/* Reads the argument at *at and moves past it, and past its value. NULL for an input or a flag that is not known. */
static const struct flag *next_flag(char ***at, const char **value)
{
    const char *word = *(*at)++;
    size_t length = word[0] == '-' && word[1] == 'O' && is_class(word[2], CHARACTER_DIGIT) ? 2 : strcspn(word, "=");
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        if (!span_is((struct span){word, (uint32_t)length}, flag->names[0]) &&
            !span_is((struct span){word, (uint32_t)length}, flag->names[1]))
            continue;
        *value = word[length] ? word + length + (word[length] == '=') : flag->takes_value && **at ? *(*at)++ : NULL;
        return !*value == !flag->takes_value ? flag : NULL;
    }
    return NULL;
}

/* False if only ptxas can make sense of it. */
static bool take_flag(struct assembly *assembly, enum meaning meaning, const char *value)
{
    struct diagnostic ignored;
    char *end;
    switch (meaning) {
    case ARCHITECTURE_FLAG:
        assembly->only_checks = begins_with(value, "compute_");
        return !architecture_parse(value, &assembly->architecture, &ignored);
    case OUTPUT: assembly->output = value; return true;
    case REGISTERS:
        assembly->max_registers = (unsigned)strtoul(value, &end, 10);
        return !*end && assembly->max_registers >= QUICK_MIN_REGISTERS;
    case MACHINE: return strcmp(value, "64") == 0;
    case VERBOSE: return assembly->verbose = true;
    case VERSION: assembly->asks_version = true; return false;
    case DEBUG: assembly->debug = true; return false;
    case RELOCATABLE: assembly->relocatable = true; return false;
    default: return meaning == HINT;
    }
}

void assembly_read(char **arguments, struct assembly *assembly)
{
    *assembly = (struct assembly){.arguments = arguments, .output = "elf.o"};
    for (char **at = arguments; *at;) {
        const char *word = *at, *value = NULL;
        const struct flag *flag = next_flag(&at, &value);
        bool is_input = !flag && word[0] != '-';
        bool understood = flag ? take_flag(assembly, flag->meaning, value ? value : "") : is_input && !assembly->input;
        if (!understood && !assembly->beyond_quick)
            assembly->beyond_quick = word;
        assembly->input = is_input ? word : assembly->input;
    }
}

/* `output`, unless NULL, takes the place of the one that was asked for, and debugging information is then left out. */
static int run_ptxas(const struct assembly *assembly, const char *input, const char *output)
{
    if (!assembly->ptxas)
        return report_error(EXIT_FAILED, NULL,
                            "this needs the real ptxas, which was not found: put the CUDA toolkit on "
                            "PATH, or set CUDA_HOME or PTXLAB_PTXAS");
    struct command command = {0};
    COMMAND_ADD(&command, assembly->ptxas);
    for (char **at = assembly->arguments, **start; *(start = at);) {
        const char *value;
        const struct flag *flag = next_flag(&at, &value);
        for (; start < at && !(output && flag && (flag->meaning == OUTPUT || flag->meaning == DEBUG)); start++)
            COMMAND_ADD(&command, *start == assembly->input && input ? input : *start);
    }
    if (output)
        COMMAND_ADD(&command, "-o", output);
    int status = run_program(&command, -1);
    command_release(&command);
    return status;
}

ptxl_status check_stack_is_bounded(const struct ir_module *module, struct diagnostic *diagnostic)
{
    ptxl_status status = PTXL_OK;
    for (uint32_t i = 0; i < module->functions.count && !status; i++) {
        const struct ir_function *kernel = &module->functions.items[i];
        struct ir_layout layout = {0};
        if (kernel->is_kernel && kernel->is_defined && !(status = ir_layout_kernel(module, i, &layout, diagnostic)) &&
            layout.recursive)
            status = fail_at(diagnostic, PTXL_ERROR_DECLINED, kernel->line, 0,
                             "a kernel may recurse, and the program's stack is sized for ptxas's frames, not quick's");
        ir_layout_release(&layout);
    }
    return status;
}

struct work {
    const struct assembly *assembly;
    const char *name;
    struct text source;
    struct ir_module *module;
    struct cubin quick; /* The whole module, once it has been needed. */
    bool has_quick;
    ARRAY(const char *) refused; /* Kernels that could not be spliced. */
    struct diagnostic diagnostic;
};

static ptxl_status compile_quick(struct work *work)
{
    struct architecture architecture = work->assembly->architecture;
    if (work->has_quick)
        return PTXL_OK;
    const char *target = strstr(work->module->target_words, "sm_90a");
    if (work->module->target > QUICK_SM || (target && architecture.suffix != 'a'))
        return fail(&work->diagnostic, PTXL_ERROR_DECLINED, "the PTX has .target %s", work->module->target_words);
    cubin_release(&work->quick);
    work->quick = (struct cubin){.accelerated = architecture.suffix == 'a'};
    ptxl_status status =
        quick_image_for_module(work->module, &(struct quick_options){.max_registers = work->assembly->max_registers},
                               &work->quick, &work->diagnostic);
    work->has_quick = !status;
    return status;
}

/* In ptxas's own words, which some callers read. */
static void describe(const struct cubin *cubin)
{
    FOR_EACH_ITEM (at, &cubin->functions)
        fprintf(stderr,
                "ptxas info    : Compiling entry function '%s' for 'sm_90%s' with quick\n"
                "ptxas info    : Used %u registers, used %u barriers, %u bytes cumulative stack size, %u bytes smem\n",
                at->name, cubin->accelerated ? "a" : "", at->registers, at->barriers, at->stack_bytes,
                at->shared_bytes ? at->shared_bytes - CUBIN_RESERVED_SHARED_BYTES : 0);
}

static ptxl_status write_quick(struct work *work, struct text *file)
{
    text_release(file);
    ptxl_status status = compile_quick(work);
    if (!status && !(status = cubin_write(&work->quick, file, &work->diagnostic)) && work->assembly->verbose)
        describe(&work->quick);
    return status;
}

static ptxl_status note_refusal(void *user, const char *kernel, const struct diagnostic *reason)
{
    struct work *work = user;
    char *shown = name_demangle(kernel);
    report("compiling %s with quick, because at line %u of %s %s", shown ? shown : kernel, reason->line, work->name,
           reason->message);
    free(shown);
    const char *copy = arena_copy(&work->module->arena, kernel, strlen(kernel));
    return copy && ARRAY_PUSH(&work->refused, copy) ? PTXL_OK : fail_memory(&work->diagnostic);
}

/* The two compilers disagree on the addresses of functions and of constants. */
static bool compilers_can_mix(const struct ir_module *module)
{
    return !module->indirect_targets.count && !module->const_bytes;
}

static ptxl_status replace_refused(struct work *work, struct text *file)
{
    if (work->refused.count && !compilers_can_mix(work->module)) {
        report("compiling the rest of %s with quick too, since its kernels share constants or function pointers",
               work->name);
        return write_quick(work, file);
    }
    ptxl_status status = work->refused.count ? compile_quick(work) : PTXL_OK;
    struct name_list kernels = cubin_kernels(&work->quick);
    for (uint32_t i = 0, entry; i < work->refused.count && !status; i++)
        if (!(status = name_find(&kernels, work->refused.items[i], &entry, &work->diagnostic)))
            status = graft_kernel(file, work->refused.items[i], &work->quick, entry, &work->diagnostic);
    return status;
}

/* Gives ptxas's exit status, and leaves any other failure in the diagnostic. */
static int compile_with_markers(struct work *work, const struct session *session, struct text *file)
{
    struct session_path input = session_path(session, "markers.ptx"), output = session_path(session, "markers.cubin");
    struct text ptx = {0};
    if (work->assembly->debug)
        report("assembling %s without -g, under which inline SASS cannot be spliced", work->name);
    work->module->is_debug = false;
    put_line_mark(work->name, &ptx);
    int status = 0;
    if (!splice_print(work->module, &(struct ptx_print_options){.kernel = IR_NO_INDEX}, &ptx, &work->diagnostic)) {
        status = write_or_complain(input.text, &ptx) ? run_ptxas(work->assembly, input.text, output.text) : EXIT_FAILED;
        if (!status && !read_or_complain(output.text, file))
            status = EXIT_FAILED;
        if (!status)
            work->diagnostic.status =
                splice_cubin(work->module, &(struct splice_listener){note_refusal, work}, file, &work->diagnostic);
    }
    text_release(&ptx);
    return status;
}

static int splice(struct work *work, struct text *file)
{
    struct session session;
    int status =
        session_begin(&session, "PTXLAB_SPLICE_FOLDER") ? compile_with_markers(work, &session, file) : EXIT_FAILED;
    session_end(&session);
    if (status)
        return status;
    ptxl_status outcome = work->diagnostic.status;
    if (outcome == PTXL_ERROR_DECLINED && !work->assembly->relocatable) {
        report("compiling %s with quick, because at line %u %s", work->name, work->diagnostic.line,
               work->diagnostic.message);
        outcome = write_quick(work, file);
    } else if (!outcome) {
        outcome = replace_refused(work, file);
    }
    return outcome && !complain_of(&work->diagnostic, work->name, &work->source) ? EXIT_FAILED : EXIT_DONE;
}

static bool try_quick(struct work *work, struct text *file)
{
    const struct assembly *assembly = work->assembly;
    if (assembly->beyond_quick)
        fail(&work->diagnostic, PTXL_ERROR_DECLINED, "quick does not take %s", assembly->beyond_quick);
    else if (assembly->architecture.sm != QUICK_SM)
        fail(&work->diagnostic, PTXL_ERROR_DECLINED, "quick compiles only for sm_%d", QUICK_SM);
    else if (work->module && !check_stack_is_bounded(work->module, &work->diagnostic) && !write_quick(work, file))
        return true;
    if (assembly->explains && work->diagnostic.line)
        report("using ptxas for %s, because at line %u %s", work->name, work->diagnostic.line,
               work->diagnostic.message);
    else if (assembly->explains)
        report("using ptxas for %s, because %s", work->name, work->diagnostic.message);
    return false;
}

/* ptxas has the last word on PTX that is not understood here, unless it holds inline SASS. */
static int assemble(struct work *work, struct text *file)
{
    const struct assembly *assembly = work->assembly;
    bool has_sass = ptx_mentions_sass(&work->source), for_quick = assembly->architecture.sm == QUICK_SM;
    if ((has_sass || (assembly->prefers_quick && (assembly->only_checks || (for_quick && !assembly->beyond_quick)))) &&
        ptx_parse(work->source.bytes, work->source.size, &work->module, &work->diagnostic) &&
        (has_sass || !assembly->ptxas))
        return complain_of(&work->diagnostic, work->name, &work->source), EXIT_FAILED;
    if (assembly->only_checks)
        return work->module ? EXIT_DONE : run_ptxas(assembly, assembly->substitute, NULL);
    if (has_sass && !for_quick) {
        fail_at(&work->diagnostic, PTXL_ERROR_INPUT, splice_first_line(work->module), 0,
                "inline SASS compiles only for sm_90, not sm_%u; put it under #ifdef PTXLAB_INLINE_SASS, with an #else",
                assembly->architecture.sm);
        return complain_of(&work->diagnostic, work->name, &work->source), EXIT_FAILED;
    }
    bool done = assembly->prefers_quick && try_quick(work, file);
    if (!done && !has_sass)
        return run_ptxas(assembly, assembly->substitute, NULL);
    int status = done ? EXIT_DONE : splice(work, file);
    return status || write_or_complain(assembly->output, file) ? status : EXIT_FAILED;
}

int assembly_run(const struct assembly *assembly)
{
    const char *input = assembly->substitute ? assembly->substitute : assembly->input;
    struct work work = {.assembly = assembly, .name = assembly->name ? assembly->name : input};
    struct text file = {0};
    struct stat facts;
    /* What is read from a pipe could not be given to ptxas afterwards. */
    bool readable = input && !assembly->asks_version && !stat(input, &facts) && S_ISREG(facts.st_mode) &&
                    !file_read(input, PTX_MAX_BYTES, &file);
    if (readable && ptx_is_normal(file.bytes, file.size)) {
        work.source = file;
        file = (struct text){0};
    } else {
        readable =
            readable && !ptx_normalize(file.bytes, file.size, &work.source, &work.diagnostic) && work.source.size;
        text_release(&file);
    }
    int status = readable ? assemble(&work, &file) : run_ptxas(assembly, assembly->substitute, NULL);
    cubin_release(&work.quick);
    ir_module_free(work.module);
    text_release(&work.source);
    text_release(&file);
    free(work.refused.items);
    return status;
}
