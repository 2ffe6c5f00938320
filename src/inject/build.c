#include "inject/build.h"

#include "base/numbers.h"
#include "base/text.h"
#include "data/output.h"
#include "inject/complain.h"
#include "sass/program.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct build {
    const struct build_options *options;
    struct replacement *replacements; /* By request. */
    const char **sources;             /* By request: the absolute path of the only source, or NULL. */
    struct command command;
    struct text listing; /* What the dry run printed. */
    struct dry_run run;
    struct session session;
    struct arena arena;
};

static const char *keep(struct build *build, const char *string)
{
    const char *copy = arena_copy(&build->arena, string, strlen(string));
    build->command.failed |= !copy;
    return copy;
}

static bool needs_machine_code(const struct build_request *request)
{
    ptxl_language language = PTXL_LANGUAGE_PTX;
    language_of(request->file, &language);
    return language != PTXL_LANGUAGE_PTX;
}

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
        build->sources[i] = request->source ? keep(build, path) : NULL;
    }
    return true;
}

/* nvcc puts its arguments between double quotes, or none, and hands the result to a shell. */
static bool check_words(const char *const *words)
{
    for (; *words; words++)
        if (strstr(*words, "$(") || strchr(*words, '`'))
            return complain(NULL, "nvcc would have a shell run part of the argument '%s'; use one with no $( or `",
                            *words);
    return true;
}

static bool names_architecture(const char *text, int depth);

static bool file_names_architecture(const char *path, int depth)
{
    struct text contents = {0};
    bool names = depth && !file_read(path, SIZE_MAX, &contents) && names_architecture(contents.bytes, depth - 1);
    text_release(&contents);
    return names;
}

static bool is_flag(const char *word, const char *flag)
{
    return begins_with(word, flag) && strchr("= \t\r\n\"", word[strlen(flag)]);
}

static bool is_options_file(const char *word)
{
    return is_flag(word, "-optf") || is_flag(word, "--options-file");
}

/* `text` is one argument, or several with blanks between them. */
static bool names_architecture(const char *text, int depth)
{
    static const char *const flags[] = {"-arch", "--gpu-architecture", "-gencode", "--generate-code",
                                        "-code", "--gpu-code"};
    static const char blanks[] = " \t\r\n\"";
    for (const char *word = text ? text : ""; *(word += strspn(word, blanks)); word += strcspn(word, blanks)) {
        char path[PATH_MAX];
        for (size_t i = 0; i < COUNT_OF(flags); i++)
            if (is_flag(word, flags[i]))
                return true;
        const char *value = word + strcspn(word, "= ");
        value += strspn(value, "= ");
        if (is_options_file(word) && path_format(path, "%.*s", (int)strcspn(value, blanks), value) &&
            file_names_architecture(path, depth))
            return true;
    }
    return false;
}

static bool has_architecture(const char *const *words)
{
    enum { MOST_NESTED_FILES = 8 };
    for (; *words; words++)
        if ((**words == '-' && names_architecture(*words, MOST_NESTED_FILES)) ||
            (is_options_file(*words) && words[1] && file_names_architecture(words[1], MOST_NESTED_FILES)))
            return true;
    return names_architecture(getenv("NVCC_PREPEND_FLAGS"), MOST_NESTED_FILES) ||
           names_architecture(getenv("NVCC_APPEND_FLAGS"), MOST_NESTED_FILES);
}

/* Gives nvcc's exit status. Its complaints are shown only if it fails, since the real run repeats them. */
static int ask_nvcc(struct build *build, bool shows_failure)
{
    struct command command = {0};
    command_add_list(&command, build->command.words.items);
    COMMAND_ADD(&command, "-dryrun");
    command.failed |= build->command.failed;
    text_release(&build->listing);
    dry_run_release(&build->run);
    int status = run_program_quietly(&command, &build->listing);
    command_release(&command);
    if (!status && !dry_run_read(build->listing.bytes, &build->run))
        return report_no_memory();
    for (const char *line = build->listing.bytes; status && shows_failure && line && *line;) {
        int length = (int)strcspn(line, "\n");
        if (strncmp(line, "#$ ", 3) != 0)
            fprintf(stderr, "%.*s\n", length, line);
        line += length + (line[length] != '\0');
    }
    return status;
}

static bool applies(const struct build *build, uint32_t request, const struct unit *unit)
{
    return !build->sources[request] || same_file(build->sources[request], unit->path);
}

/* What a request's PTX or machine code is for. */
static struct architecture target_of(const struct build *build, uint32_t index)
{
    const struct build_request *request = &build->options->requests[index];
    if (request->extracts)
        return (struct architecture){.sm = needs_machine_code(request) ? SASS_PROGRAM_SM : 0};
    return build->replacements[index].target;
}

static bool fits(const struct build *build, uint32_t request, struct architecture architecture)
{
    struct architecture target = target_of(build, request);
    return target_fits(target, architecture) &&
           (!needs_machine_code(&build->options->requests[request]) || architecture.sm == target.sm);
}

static bool fits_all(const struct build *build, struct architecture architecture)
{
    for (uint32_t i = 0; i < build->options->request_count; i++)
        if (!fits(build, i, architecture))
            return false;
    return true;
}

static uint32_t local_card(void)
{
    const struct driver *driver;
    struct diagnostic ignored;
    return driver_load(&driver, &ignored) ? 0 : device_sm(driver, 0);
}

static void add_code_for(struct build *build, struct architecture architecture, bool with_ptx)
{
    char flag[128];
    snprintf(flag, sizeof flag,
             with_ptx ? "-gencode=arch=compute_%1$u%2$.1s,code=[sm_%1$u%2$.1s,compute_%1$u%2$.1s]"
                      : "-gencode=arch=compute_%1$u%2$.1s,code=sm_%1$u%2$.1s",
             ARCHITECTURE(architecture));
    COMMAND_ADD(&build->command, keep(build, flag));
}

/* The lowest architecture that suits every request, and the card's if that is another that does. */
static int choose_architectures(struct build *build, uint32_t card_sm)
{
    struct architecture usual = build->run.units.items[0].virtual, lowest = usual, card = {.sm = card_sm};
    for (uint32_t i = 0; i < build->options->request_count; i++)
        if (!target_fits(target_of(build, i), lowest))
            lowest = target_of(build, i);
    bool adds_card = card.sm > lowest.sm && fits_all(build, card);
    if (!adds_card && lowest.sm == usual.sm && !lowest.suffix) {
        report("no -arch was given, so building for nvcc's usual sm_%u%s", usual.sm,
               build->options->request_count ? "" : "; inline SASS and quick need -arch=sm_90");
        return EXIT_DONE;
    }
    uint32_t words = build->command.words.count;
    bool both = adds_card && build->run.makes_fatbin;
    struct architecture main = adds_card && !both ? card : lowest;
    char flag[32];
    snprintf(flag, sizeof flag, "-arch=sm_%u%.1s", ARCHITECTURE(main));
    if (both) {
        add_code_for(build, lowest, true);
        add_code_for(build, card, false);
    } else {
        COMMAND_ADD(&build->command, keep(build, flag));
    }
    int status = ask_nvcc(build, !adds_card);
    if (status && adds_card && !build->command.failed) { /* The card is newer than this nvcc. */
        build->command.words.items[build->command.words.count = words] = NULL;
        return (status = ask_nvcc(build, true)) ? status : choose_architectures(build, 0);
    }
    if (!status && both)
        report("no -arch was given, so building for sm_%u%.1s and for this machine's sm_%u", ARCHITECTURE(lowest),
               card.sm);
    else if (!status)
        report("no -arch was given, so building for %s sm_%u%.1s", adds_card ? "this machine's" : "the file's",
               ARCHITECTURE(main));
    return status;
}

static bool complain_unfit(const struct build *build, uint32_t index, const char *prefix, struct architecture wanted)
{
    const struct build_request *request = &build->options->requests[index];
    struct architecture target = target_of(build, index);
    return complain(request->file, "this %s sm_%u%.1s, but nvcc was asked for %s_%u%.1s",
                    needs_machine_code(request) ? "is machine code for" : "has .target", ARCHITECTURE(target), prefix,
                    ARCHITECTURE(wanted));
}

/* -arch=sm_90a also asks for plain compute_90 PTX, and -arch=sm_90 for PTX that machine code cannot give. */
static bool check_fit(const struct build *build, uint32_t index)
{
    const struct build_request *request = &build->options->requests[index];
    struct architecture target = target_of(build, index);
    bool is_code = needs_machine_code(request);
    const struct unit *served = NULL, *unserved = NULL;
    FOR_EACH_ITEM (unit, &build->run.units) {
        if (!applies(build, index, unit))
            continue;
        if (unit->makes_other_ir)
            return complain(request->file, "a kernel cannot be %s under link-time optimisation or for OptiX",
                            request->extracts ? "extracted" : "replaced");
        for (uint32_t i = 0; is_code && i < unit->machine_count; i++) {
            if (fits(build, index, unit->machines[i]))
                served = unit;
            else if (!request->extracts)
                return complain_unfit(build, index, "sm", unit->machines[i]);
        }
        if (!is_code && fits(build, index, unit->virtual))
            served = unit;
        else if (!request->extracts && (unit->machine_count ? !is_code : unit->virtual.sm != target.sm))
            return complain_unfit(build, index, "compute", unit->virtual);
        else
            unserved = unit;
    }
    if (!served && unserved)
        return complain_unfit(build, index, unserved->machine_count ? "sm" : "only the PTX of compute",
                              unserved->machine_count ? unserved->machines[0] : unserved->virtual);
    if (unserved && !request->extracts && build->run.makes_fatbin)
        report("%s suits only sm_%u%.1s, so in any PTX that is embedded for other GPUs the kernel traps", request->file,
               ARCHITECTURE(target));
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
            build->sources[i] = keep(build, declared->detail);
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

static bool has_flag(const char *const *words, const char *flag, const char *long_flag)
{
    while (*words && !is_flag(*words, flag) && !is_flag(*words, long_flag))
        words++;
    return *words;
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
    if (libraries && !has_flag(build->options->command, "-ldir", "--libdevice-directory"))
        COMMAND_ADD(&build->command, "-ldir", libraries);
    if (!has_flag(build->options->command, "-noprof", "--dont-use-profile"))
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
        if (applies(build, request, &build->run.units.items[i]))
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
    if (!load_requests(build) || !check_words(words))
        return EXIT_FAILED;
    if (has_flag(words, "-dryrun", "--dryrun"))
        return run_program(&build->command, -1);
    int status = ask_nvcc(build, true);
    if (status)
        return status;
    if (!build->run.settings.count && build->options->request_count && !has_flag(words, "-V", "--version"))
        return report_usage("%s does not behave as nvcc does; usage: ptxlab build [OPTION]... -- nvcc ARG...",
                            words[0]);
    if (!build->run.units.count && !check_idle(build))
        return EXIT_FAILED;
    if (!build->run.settings.count)
        return run_program(&build->command, -1);
    if (build->run.units.count && !has_architecture(words) && (status = choose_architectures(build, local_card())))
        return status;
    for (uint32_t i = 0; i < build->options->request_count; i++)
        if (!check_fit(build, i) || !check_outputs(build, &build->options->requests[i]))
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
