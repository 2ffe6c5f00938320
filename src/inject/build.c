#include "inject/build.h"

#include "base/numbers.h"
#include "base/text.h"
#include "data/output.h"
#include "inject/build_state.h"
#include "inject/complain.h"
#include "inject/nvcc_words.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool check_extract(const struct build *build, const struct build_request *request)
{
    struct diagnostic diagnostic;
    ptxl_language language;
    if (language_of(request->file, &language) && language == PTXL_LANGUAGE_CUBIN)
        return complain(request->file, "--extract writes .ptx or .sass");
    for (const char *const *word = build->options->command; *word; word++)
        if (output_replaces(request->file, *word))
            return complain(request->file, "--extract would replace a file that nvcc reads or writes");
    for (const struct build_request *other = build->options->requests;
         other < build->options->requests + build->options->request_count; other++)
        if (other != request && output_replaces(request->file, other->file))
            return complain(request->file, "--extract would replace the file of another --%s",
                            other->extracts ? "extract" : "replace");
    return !output_check(request->file, &diagnostic) || complain(request->file, "%s", diagnostic.message);
}

static bool load_requests(struct build *build)
{
    for (uint32_t i = 0; i < build->options->request_count; i++) {
        const struct build_request *request = &build->options->requests[i];
        char path[PATH_MAX];
        if (!(request->extracts ? check_extract(build, request)
                                : replacement_load(request->file, &build->replacements[i])))
            return false;
        if (request->source && !realpath(request->source, path))
            return complain(request->source, "cannot find the source that --in names: %s", strerror(errno));
        build->sources[i] = request->source ? build_keep(build, path) : NULL;
    }
    return true;
}

static bool has_one_source(const struct dry_run *run)
{
    for (uint32_t i = 1; i < run->units.count; i++)
        if (strcmp(run->units.items[i].path, run->units.items[0].path) != 0)
            return false;
    return true;
}

/* nvcc names its outputs after the source, as people do their replacements. */
static bool check_outputs(const struct build *build, const struct build_request *request)
{
    for (uint32_t i = 0; i < build->run.outputs.count; i++)
        if (same_file(build->run.outputs.items[i], request->file) ||
            output_replaces(build->run.outputs.items[i], request->file))
            return complain(request->file, "nvcc would write a file of its own here; choose another name");
    return true;
}

/* Among several sources, a declaration counts only once it is known that no other defines the kernel. */
static void settle_for_declarations(struct build *build, const struct records *journal)
{
    for (uint32_t i = 0; i < build->options->request_count; i++) {
        const struct record *declared = records_find(journal, FOUND_DECLARATION, number_of(i).text);
        if (declared && !records_find(journal, FOUND_MATCH, number_of(i).text))
            build->sources[i] = build_keep(build, declared->detail);
    }
}

static bool write_plan(const struct build *build)
{
    const struct session *session = &build->session;
    unlink(session_path(session, BUILD_PLAN).text);
    unlink(session_path(session, BUILD_JOURNAL).text);
    bool written = write_or_complain(session_path(session, BUILD_DRY_RUN).text, &build->listing) &&
                   (!build->options->quick || session_record(session, BUILD_PLAN, (struct record){.kind = PLAN_QUICK}));
    for (uint32_t i = 0; i < build->options->request_count && written; i++) {
        const struct build_request *request = &build->options->requests[i];
        bool defines = build->sources[i] || has_one_source(&build->run);
        written = session_record(session, BUILD_PLAN,
                                 (struct record){request->extracts ? PLAN_EXTRACT : PLAN_REPLACE, request->kernel,
                                                 request->file}) &&
                  session_record(session, BUILD_PLAN,
                                 (struct record){PLAN_SOURCE, build->sources[i], defines ? "define" : ""});
    }
    return written;
}

static bool set_variable(const char *setting)
{
    char *name = strndup(setting, strcspn(setting, "="));
    bool done = name && !setenv(name, strchr(setting, '=') + 1, true);
    free(name);
    return done;
}

/* nvcc's profile would put the toolkit first on PATH. So it is told to skip that, and given the settings ready made. */
static bool interpose(struct build *build)
{
    static const char *const tools[] = {"cudafe++", "cicc", "ptxas"};
    char step[PATH_MAX];
    if (!find_companion("ptxlab-step", LIBEXEC_FROM_PROGRAM, step) || !session_begin(&build->session, BUILD_FOLDER))
        return false;
    if (strpbrk(build->session.folder, ":$`\""))
        return complain(build->session.folder,
                        "nvcc cannot run programs from a folder with such a name; change $TMPDIR");
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (symlink(step, session_path(&build->session, tools[i]).text))
            return complain(build->session.folder, "cannot make a link here: %s", strerror(errno));
    const char *front_end = dry_run_setting(&build->run, "CICC_PATH"), *path = dry_run_setting(&build->run, "PATH");
    const char *libraries = dry_run_setting(&build->run, "NVVMIR_LIBRARY_DIR");
    struct text search = {0};
    text_format(&search, "%s:%s%s%s", build->session.folder, front_end ? front_end : "", front_end ? ":" : "",
                path             ? path
                : getenv("PATH") ? getenv("PATH")
                                 : "");
    bool fits = !search.failed;
    for (uint32_t i = 0; i < build->run.settings.count; i++)
        fits = fits && set_variable(build->run.settings.items[i]);
    /* A compiler cache would not know of the replacement. */
    fits = fits && !setenv("PATH", search.bytes, true) && !setenv("CICC_PATH", build->session.folder, true) &&
           !setenv("CCACHE_DISABLE", "1", true);
    text_release(&search);
    if (libraries && !nvcc_has_flag(build->options->command, "-ldir", "--libdevice-directory"))
        COMMAND_ADD(&build->command, "-ldir", libraries);
    if (!nvcc_has_flag(build->options->command, "-noprof", "--dont-use-profile"))
        COMMAND_ADD(&build->command, "-noprof");
    return fits || complain_of_memory();
}

/* Of several architectures, the lowest gives the PTX that fits them all. The steps' file names sort that way. */
static bool write_extract(const struct build *build, const struct records *journal, uint32_t index)
{
    const char *name = NULL;
    FOR_EACH_RECORD (record, journal, FOUND_EXTRACT)
        if (strcmp(record->subject, number_of(index).text) == 0 && (!name || strcmp(record->detail, name) < 0))
            name = record->detail;
    const struct build_request *request = &build->options->requests[index];
    struct text contents = {0};
    bool written = name ? read_or_complain(session_path(&build->session, name).text, &contents) &&
                              write_or_complain(request->file, &contents)
                        : complain(request->file, "nvcc made no such code of %s", request->kernel);
    text_release(&contents);
    return written;
}

static bool is_wanted(const struct build *build, uint32_t request)
{
    for (uint32_t i = 0; i < build->run.units.count; i++)
        if (build_applies(build, request, &build->run.units.items[i]))
            return true;
    return false;
}

static bool conclude(const struct build *build, const struct records *journal)
{
    for (uint32_t i = 0; i < build->options->request_count; i++) {
        const struct build_request *request = &build->options->requests[i];
        const struct record *match = records_find(journal, FOUND_MATCH, number_of(i).text);
        if (!is_wanted(build, i))
            continue;
        if (!match)
            return complain(NULL, "%s did not run its compilers from PATH, so %s was out of reach",
                            build->options->command[0], request->kernel);
        if (request->extracts && !write_extract(build, journal, i))
            return false;
        char *shown = name_demangle(match->detail);
        report(request->extracts ? "extracted %s to %s" : "replaced %s by %s", shown ? shown : match->detail,
               request->file);
        free(shown);
    }
    return true;
}

/* Otherwise make would take them to be up to date. */
static void remove_outputs(const struct dry_run *run)
{
    struct stat facts;
    for (uint32_t i = 0; i < run->outputs.count; i++)
        if (!lstat(run->outputs.items[i], &facts) && S_ISREG(facts.st_mode))
            unlink(run->outputs.items[i]);
}

static int run_nvcc(struct build *build)
{
    enum { MOST_ATTEMPTS = 3 }; /* One finds the declarations, and one those among them that were not meant. */
    struct records journal = {0};
    int status = EXIT_FAILED;
    for (int attempt = 0; attempt < MOST_ATTEMPTS && (!attempt || records_find(&journal, FOUND_RETRY, NULL));
         attempt++) {
        settle_for_declarations(build, &journal);
        status = write_plan(build) ? run_program(&build->command, -1) : EXIT_FAILED;
        records_release(&journal);
        if (!session_read(&build->session, BUILD_JOURNAL, &journal))
            status = EXIT_FAILED;
    }
    if (records_find(&journal, FOUND_RETRY, NULL))
        report_error(EXIT_FAILED, NULL,
                     "cannot tell which declaration is the kernel's; give it an empty body in the source");
    if (!status && !conclude(build, &journal)) {
        remove_outputs(&build->run);
        status = EXIT_FAILED;
    }
    records_release(&journal);
    return status;
}

/* A command that only preprocesses, or compiles host code, is no reason to stop a whole build. */
static bool check_idle(const struct build *build)
{
    for (uint32_t i = 0; i < build->options->request_count; i++) {
        const struct build_request *request = &build->options->requests[i];
        if (request->source)
            continue;
        if (build->run.links || request->extracts)
            return complain(
                NULL,
                "this command compiles no CUDA source, so %s is not found; put --%s on the command that compiles it",
                request->kernel, request->extracts ? "extract" : "replace");
        report("this command compiles no CUDA source, so %s is not replaced", request->kernel);
    }
    return true;
}

static int build_with(struct build *build)
{
    const char *const *words = build->options->command;
    command_add_list(&build->command, words);
    if (!load_requests(build) || !nvcc_check_words(words))
        return EXIT_FAILED;
    if (nvcc_has_flag(words, "-dryrun", "--dryrun"))
        return run_program(&build->command, -1);
    int status = build_ask_nvcc(build, true);
    if (status)
        return status;
    if (!build->run.settings.count && build->options->request_count && !nvcc_has_flag(words, "-V", "--version"))
        return report_usage("%s does not behave as nvcc does; usage: ptxlab build [OPTION]... -- nvcc ARG...",
                            words[0]);
    if (!build->run.units.count && !check_idle(build))
        return EXIT_FAILED;
    if (!build->run.settings.count)
        return run_program(&build->command, -1);
    if (build->run.units.count && !nvcc_has_architecture(words) && (status = build_choose_architectures(build)))
        return status;
    for (uint32_t i = 0; i < build->options->request_count; i++)
        if (!build_check_fit(build, i) || !check_outputs(build, &build->options->requests[i]))
            return EXIT_FAILED;
    return interpose(build) ? run_nvcc(build) : EXIT_FAILED;
}

int build_run(const struct build_options *options)
{
    struct build build = {.options = options};
    build.replacements = ARENA_NEW(&build.arena, struct replacement, options->request_count);
    build.sources = ARENA_NEW(&build.arena, const char *, options->request_count);
    int status = build.replacements && build.sources ? build_with(&build) : (int)report_no_memory();
    session_end(&build.session);
    for (uint32_t i = 0; build.replacements && i < options->request_count; i++)
        replacement_release(&build.replacements[i]);
    command_release(&build.command);
    text_release(&build.listing);
    dry_run_release(&build.run);
    arena_release(&build.arena);
    return status;
}
