#include "inject/exec.h"

#include "base/numbers.h"
#include "base/text.h"
#include "inject/complain.h"
#include "inject/dump_file.h"
#include "inject/replacement.h"
#include "ptx/ptx.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRELOADED_LIBRARY "libptxlab-preload.so"

enum { MOST_WARNINGS = 10 }; /* Of a kind that a large program may earn thousands of. */

static bool plan(const struct session *session, const char *kind, const char *subject, const char *detail)
{
    return session_record(session, EXEC_PLAN, (struct record){kind, subject, detail});
}

static bool plan_dump(const struct session *session, const char *folder)
{
    char path[PATH_MAX];
    struct stat facts = {0};
    int reason = path_format(path, "%s/", folder) ? 0 : ENAMETOOLONG;
    for (char *slash = path; !reason && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        reason = stat(path, &facts) && mkdir(path, 0777) && errno != EEXIST ? errno : 0;
    }
    if (!reason &&
        (!realpath(folder, path) || stat(path, &facts) || (S_ISDIR(facts.st_mode) && access(path, W_OK | X_OK))))
        reason = errno;
    if (reason || !S_ISDIR(facts.st_mode))
        return complain(folder, "cannot save kernels here: %s", strerror(reason ? reason : ENOTDIR));
    return plan(session, PLAN_DUMP, path, NULL);
}

static bool check_override(const char *path)
{
    struct replacement replacement;
    struct ir_module *module = NULL;
    struct diagnostic diagnostic;
    bool sound = replacement_load(path, &replacement) &&
                 (replacement.cubin || !ptx_parse(replacement.ptx.bytes, replacement.ptx.size, &module, &diagnostic) ||
                  complain_of(&diagnostic, path, &replacement.ptx));
    ir_module_free(module);
    replacement_release(&replacement);
    return sound;
}

/* An unedited dump under another name was most likely meant for some other kernel. */
static bool plan_unedited(const struct session *session, struct span kernel, const char *path)
{
    char *name = strndup(kernel.start, kernel.length), readable[READABLE_NAME_SIZE];
    if (!name)
        return complain_of_memory();
    readable_name(name, readable);
    bool is_renamed = !begins_with(basename(path), readable);
    if (is_renamed)
        report("warning: %s matched no kernel: it is an unedited dump of %s, and changes nothing", path, readable);
    bool planned = is_renamed || plan(session, PLAN_UNEDITED, name, path);
    free(name);
    return planned;
}

static bool plan_file(const struct session *session, const char *path)
{
    char absolute[PATH_MAX], here[PATH_MAX] = "";
    ptxl_language language;
    struct stat facts;
    if (!language_of(path, &language) || (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))) {
        report("warning: %s is passed over, since it is not a .ptx, .sass or .cubin file", path);
        return true;
    }
    if ((*path != '/' && !getcwd(here, sizeof here)) || !path_format(absolute, "%s/%s", here, path))
        return complain(path, "cannot tell the file's full path");
    struct text text = {0};
    struct dump_heading heading = {.is_edited = true};
    if (language != PTXL_LANGUAGE_CUBIN && !dump_read_file(path, &text))
        heading = dump_read_heading(&text);
    bool planned =
        heading.is_other_version
            ? complain(path, "another version of ptxlab made this dump; dump it again, or delete its first line")
        : heading.is_edited ? check_override(path) && plan(session, PLAN_OVERRIDE, absolute, path)
                            : plan_unedited(session, heading.kernel, path);
    text_release(&text);
    return planned;
}

/* Editors leave hidden files and backups about. */
static int is_listed(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && !strchr("~#", entry->d_name[strlen(entry->d_name) - 1]);
}

static bool plan_overrides(const struct session *session, const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_listed, alphasort);
    if (count < 0)
        return complain(folder, "cannot read the folder of overrides: %s", strerror(errno));
    if (!count)
        report("warning: %s has no files, so nothing is overridden", folder);
    bool sound = true;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        sound &= path_format(path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", entries[i]->d_name)
                     ? plan_file(session, path)
                     : complain(folder, "a file's path is too long");
        free(entries[i]);
    }
    free(entries);
    return sound;
}

static bool write_plan(const struct session *session, const struct exec_options *options)
{
    bool sound = (!options->dump || plan_dump(session, options->dump)) &&
                 (!options->override || plan_overrides(session, options->override)) &&
                 (!options->quick || plan(session, PLAN_ENGINE, options->only_interp ? "interp" : "quick", NULL)) &&
                 (!options->no_cache || plan(session, PLAN_NO_CACHE, NULL, NULL)) &&
                 (!options->fmad || plan(session, PLAN_FMAD, NULL, NULL));
    for (const char *const *option = options->ptxas_options; sound && option && *option; option++)
        sound = plan(session, PLAN_PTXAS_OPTION, *option, NULL);
    return sound;
}

/* LD_PRELOAD has no way to quote a blank or a colon, so a path with one is reached through a link. */
static bool preload(const struct session *session)
{
    char library[PATH_MAX];
    if (!find_companion(PRELOADED_LIBRARY, LIBEXEC_FROM_PROGRAM, library))
        return false;
    struct session_path link = session_path(session, PRELOADED_LIBRARY);
    const char *path = strpbrk(library, " :") ? link.text : library, *others = getenv("LD_PRELOAD");
    if (path == link.text && (strpbrk(path, " :") || symlink(library, path)))
        return complain(library, "a library cannot be preloaded from a path with a blank or a colon");
    struct text list = {0};
    text_format(&list, "%s%s%s", others ? others : "", others && *others ? ":" : "", path);
    bool set = !list.failed && !setenv("LD_PRELOAD", list.bytes, true);
    text_release(&list);
    return set || complain_of_memory();
}

static uint32_t count_of(const struct records *journal, const char *kind, const char *subject, const char *detail)
{
    uint32_t count = 0;
    FOR_EACH_RECORD (record, journal, kind)
        count +=
            (!subject || strcmp(record->subject, subject) == 0) && (!detail || strcmp(record->detail, detail) == 0);
    return count;
}

/* Several processes, or several loads, may have had the same to say. */
static bool is_repeat(const struct records *journal, const struct record *record)
{
    for (const struct record *earlier = journal->list.items; earlier < record; earlier++)
        if (strcmp(earlier->kind, record->kind) == 0 && strcmp(earlier->subject, record->subject) == 0 &&
            strcmp(earlier->detail, record->detail) == 0)
            return true;
    return false;
}

static void sum_up_dump(const struct records *journal, const char *folder)
{
    struct name_table files = {0};
    FOR_EACH_RECORD (record, journal, SAW_DUMP)
        name_table_set(&files, record->subject, strlen(record->subject), 0);
    uint32_t made = count_of(journal, SAW_DUMP, NULL, "new"), kept = files.count - MIN(made, files.count);
    name_table_release(&files);
    if (kept)
        report("saved %u kernel%s in %s, and left %u that %s there already as %s", made, plural(made), folder, kept,
               kept == 1 ? "was" : "were", kept == 1 ? "it is" : "they are");
    else
        report("saved %u kernel%s in %s", made, plural(made), folder);
    uint32_t missed = 0;
    FOR_EACH_RECORD (record, journal, SAW_NO_DUMP)
        if ((missed >= MOST_WARNINGS || !is_repeat(journal, record)) && missed++ < MOST_WARNINGS)
            report("warning: did not save %s: %s", record->subject, record->detail);
    if (missed > MOST_WARNINGS)
        report("warning: nor %u more", missed - MOST_WARNINGS);
}

static void sum_up_overrides(const struct records *plan, const struct records *journal)
{
    FOR_EACH_RECORD (record, journal, SAW_OVERRIDE)
        if (!is_repeat(journal, record))
            report("%s took the place of %s", record->subject, record->detail);
    FOR_EACH_RECORD (file, plan, PLAN_OVERRIDE)
        if (!records_find(journal, SAW_OVERRIDE, file->detail))
            report("warning: %s matched no kernel%s", file->detail,
                   records_find(journal, SAW_NAMESAKE, file->detail)
                       ? ": the program's kernel of that name is not the one that was dumped. Dump it again, or delete "
                         "the file's first line to use it regardless"
                       : " that the program loaded");
    uint32_t unmatched = 0;
    FOR_EACH_RECORD (file, plan, PLAN_UNEDITED)
        if (!records_find(journal, SAW_UNEDITED, file->subject) && unmatched++ < MOST_WARNINGS)
            report("warning: %s matched no kernel that the program loaded", file->detail);
    if (unmatched > MOST_WARNINGS)
        report("warning: nor did %u more unedited files", unmatched - MOST_WARNINGS);
    if (!records_find(plan, PLAN_OVERRIDE, NULL) && records_find(plan, PLAN_UNEDITED, NULL))
        report("no dump has been edited, so the program ran its own code");
}

static void sum_up_compiles(const struct records *journal)
{
    static const char *const ways[][2] = {{"quick", "compiled with quick"},
                                          {"cache", "optimised, from the cache"},
                                          {"interp", "run on interp"},
                                          {"driver", "left to the driver"}};
    uint32_t total = count_of(journal, SAW_COMPILE, NULL, NULL), started = count_of(journal, SAW_BACKGROUND, "", NULL);
    struct text line = {0};
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        if (count_of(journal, SAW_COMPILE, ways[i][0], NULL))
            text_format(&line, "%s %u %s", line.size ? "," : "", count_of(journal, SAW_COMPILE, ways[i][0], NULL),
                        ways[i][1]);
    if (started)
        text_format(&line, "; optimising %u for the next run", started);
    if (total)
        report("%u PTX module%s:%s", total, plural(total), line.failed ? "" : line.bytes);
    else
        report("the program gave the driver only machine code, so there was no JIT to spare it");
    text_release(&line);
    FOR_EACH_RECORD (record, journal, SAW_FALLBACK)
        if (!is_repeat(journal, record))
            report("  %s %s", record->subject, record->detail);
    FOR_EACH_RECORD (record, journal, SAW_BACKGROUND)
        if (*record->subject && !is_repeat(journal, record))
            report("warning: nothing is optimised for the next run: %s", record->subject);
}

/* A child that the library had to end fails the command, whatever its parent made of that. */
static int sum_up(const struct session *session, const struct exec_options *options, int status)
{
    enum { CANNOT_RUN = 126, NOT_FOUND = 127 };
    struct records plan = {0}, journal = {0};
    bool sound = session_read(session, EXEC_PLAN, &plan) && session_read(session, EXEC_JOURNAL, &journal) &&
                 !records_find(&journal, SAW_FAILURE, NULL);
    bool loaded = records_find(&journal, SAW_LOAD, NULL), ran = loaded || (status != CANNOT_RUN && status != NOT_FOUND);
    if (sound && ran && !loaded)
        report("warning: %s was not seen to load any GPU code", options->command[0]);
    if (sound && loaded && options->dump)
        sum_up_dump(&journal, options->dump);
    if (sound && ran)
        sum_up_overrides(&plan, &journal);
    if (sound && loaded && options->quick)
        sum_up_compiles(&journal);
    records_release(&plan);
    records_release(&journal);
    return status || sound ? status : EXIT_FAILED;
}

int exec_run(const struct exec_options *options)
{
    struct session session;
    struct command command = {0};
    command_add_list(&command, options->command);
    int status = EXIT_FAILED;
    if (session_begin(&session, EXEC_FOLDER) && write_plan(&session, options) && preload(&session))
        status = sum_up(&session, options, run_program(&command, -1));
    session_end(&session);
    command_release(&command);
    return status;
}
