/* nvcc runs its steps through a shell, so none of the user's text goes on its command line. It works in a scratch
 * folder, where the source, the definitions and links to the include folders have fixed names. */
#include "native/cuda_parts.h"

#include "base/arena.h"
#include "base/process.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct scratch {
    char folder[PATH_MAX];
    struct command command;
    struct arena words;
};

static int write_text(const struct scratch *scratch, const char *name, struct text *text)
{
    char path[PATH_MAX];
    int result = path_format(path, "%s/%s", scratch->folder, name) ? 0 : ENAMETOOLONG;
    if (!result)
        result = text->failed ? ENOMEM : file_write(path, text->bytes, text->size);
    text_release(text);
    return result;
}

static int read_text(const struct scratch *scratch, const char *name, struct text *text)
{
    char path[PATH_MAX];
    return path_format(path, "%s/%s", scratch->folder, name) ? file_read(path, SIZE_MAX, text) : ENAMETOOLONG;
}

static int write_source(const struct scratch *scratch, const struct cuda_source *source)
{
    struct text text = {0};
    text_put(&text, "#line 1 \"");
    for (const char *at = source->name; *at; at++)
        text_format(&text, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at == '\n' ? ' ' : *at);
    text_put(&text, "\"\n");
    text_append(&text, source->text->bytes, source->text->size);
    return write_text(scratch, "ptxlab-source.cu", &text);
}

static int write_defines(const struct scratch *scratch, const char *const *defines)
{
    struct text text = {0};
    for (; defines && *defines; defines++) {
        int length = (int)strcspn(*defines, "=");
        text_format(&text, "#define %.*s %s\n\n", length, *defines, (*defines)[length] ? *defines + length + 1 : "1");
    }
    return write_text(scratch, "ptxlab-defines.h", &text);
}

/* Links to the folder, and adds `option` followed by the link's name. A folder that does not exist is passed over. */
static int add_folder(struct scratch *scratch, const char *option, const char *folder)
{
    char real[PATH_MAX];
    char link[PATH_MAX];
    char word[64];
    if (!realpath(folder, real))
        return 0;
    int length = snprintf(word, sizeof word, "%s" CUDA_INCLUDE_LINK "%u", option, scratch->command.words.count);
    const char *kept = arena_copy(&scratch->words, word, (size_t)length);
    if (!kept)
        return ENOMEM;
    COMMAND_ADD(&scratch->command, kept);
    if (!path_format(link, "%s/%s", scratch->folder, word + strlen(option)))
        return ENAMETOOLONG;
    return symlink(real, link) ? errno : 0;
}

static int lay_out(struct scratch *scratch, const struct cuda_source *source)
{
    char home[PATH_MAX];
    path_format(home, "%s", source->name);
    path_to_parent(home);
    int result = add_folder(scratch, "-Xcompiler=-iquote,", home);
    for (const char *const *folder = source->include_directories; !result && folder && *folder; folder++)
        result = add_folder(scratch, "-I", *folder);
    if (!result)
        result = write_source(scratch, source);
    return result ? result : write_defines(scratch, source->defines);
}

/* Follows a path that goes through one of the scratch folder's links. False for the folder's own files. */
static bool resolve(const struct scratch *scratch, char path[PATH_MAX])
{
    char full[PATH_MAX];
    char real[PATH_MAX];
    if (*path == '/')
        return true;
    return strchr(path, '/') && path_format(full, "%s/%s", scratch->folder, path) && realpath(full, real) &&
           !begins_with(real, scratch->folder) && path_format(path, "%s", real);
}

/* The rule is in make's form, "target : file \ file", in which a backslash escapes a space. */
static void list_dependencies(const struct scratch *scratch, const char *rule, struct text *dependencies)
{
    for (const char *at = rule; *(at += strspn(at, " \n\\"));) {
        char path[PATH_MAX];
        size_t length = 0;
        for (; *at && *at != ' ' && *at != '\n' && length < PATH_MAX - 1; at++) {
            at += at[0] == '\\' && at[1] == ' ';
            path[length++] = *at;
        }
        path[length] = '\0';
        if (resolve(scratch, path))
            text_append(dependencies, path, strlen(path) + 1);
    }
}

static int run(struct scratch *scratch, const struct cuda_source *source, struct cuda_attempt *attempt)
{
    struct text text = {0};
    int wait_status = 0;
    int result = process_capture(&scratch->command, &text, &wait_status);
    if (!result && (wait_status || read_text(scratch, "kernels.ptx", &attempt->ptx))) {
        cuda_explain("nvcc", text.bytes, attempt);
        if (strcmp(attempt->file, source->name) != 0)
            resolve(scratch, attempt->file);
    }
    text_release(&text);
    if (!result && !attempt->diagnostic.status && read_text(scratch, "kernels.d", &text) == 0)
        list_dependencies(scratch, text.bytes, &attempt->dependencies);
    text_release(&text);
    return result;
}

ptxl_status cuda_try_nvcc(const struct tool *nvcc, const struct cuda_source *source, struct cuda_attempt *attempt)
{
    struct scratch scratch = {0};
    int result = folder_create_temporary(scratch.folder);
    if (result)
        return fail(&attempt->diagnostic, PTXL_ERROR_SYSTEM, "cannot make a folder for nvcc in $TMPDIR or /tmp: %s",
                    strerror(result));

    char target[48];
    snprintf(target, sizeof target, "-arch=compute_%u%c", source->architecture.sm, source->architecture.suffix);
    scratch.command.directory = scratch.folder;
    COMMAND_ADD(&scratch.command, nvcc->path, target, "-std=c++17", "-Xcompiler=-imacros,ptxlab-defines.h", "-MD",
                "-MF", "kernels.d", "-ptx", "-o", "kernels.ptx", "ptxlab-source.cu");
    /* nvcc has ptxas check its PTX, which would refuse inline SASS. Asked for its version, ptxas reads nothing. */
    COMMAND_ADD(&scratch.command, "-lineinfo", "-Xptxas=--version");
    result = lay_out(&scratch, source);
    if (!result)
        result = run(&scratch, source, attempt);
    if (result)
        fail_to_run(nvcc->path, result, &attempt->diagnostic);
    if (!attempt->diagnostic.status)
        cuda_rename_files(scratch.folder, attempt);
    folder_remove(scratch.folder);
    command_release(&scratch.command);
    arena_release(&scratch.words);
    return attempt->diagnostic.status;
}
