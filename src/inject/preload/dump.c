/* --dump. A file that is there already is never replaced, since it may have been edited. */
#include "inject/dump_file.h"
#include "inject/preload/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The file appears whole or not at all, and only one process can make it. Gives 0 or an errno value. */
static int create_whole(const char *folder, const char *path, const struct text *contents)
{
    char hidden[PATH_MAX];
    if (!path_format(hidden, "%s/.ptxlab-%d", folder, gettid()))
        return ENAMETOOLONG;
    unlink(hidden);
    int reason = file_write(hidden, contents->bytes, contents->size);
    if (!reason && renameat2(AT_FDCWD, hidden, AT_FDCWD, path, RENAME_NOREPLACE) &&
        (errno == EEXIST || link(hidden, path)))
        reason = errno;
    unlink(hidden);
    return reason;
}

static bool is_dump_of(const char *path, const struct dump_heading *ours)
{
    struct text text = {0};
    bool readable = !dump_read_file(path, &text);
    struct dump_heading theirs = dump_read_heading(&text);
    bool same = readable && spans_equal(theirs.kernel, ours->kernel) && digest_equal(theirs.original, ours->original);
    text_release(&text);
    return same;
}

/* Overloads, and kernels that were compiled in several ways, get some of their digest in the name. */
static void save(const char *kernel, const char *extension, const struct text *contents)
{
    static const int digits[] = {0, 8, DIGEST_TEXT_SIZE - 1};
    const char *folder = preload_state()->dump;
    struct dump_heading heading = dump_read_heading(contents);
    char name[READABLE_NAME_SIZE], digest[DIGEST_TEXT_SIZE], path[PATH_MAX];
    readable_name(kernel, name);
    digest_format(heading.original, digest);
    int reason = EEXIST;
    for (size_t i = 0; i < sizeof digits / sizeof *digits && reason == EEXIST; i++) {
        if (!path_format(path, "%s/%s%s%.*s%s", folder, name, i ? "-" : "", digits[i], digest, extension))
            reason = ENAMETOOLONG;
        else if (access(path, F_OK))
            reason = create_whole(folder, path, contents);
        if (!reason || (reason == EEXIST && is_dump_of(path, &heading))) {
            journal(SAW_DUMP, path, reason ? "kept" : "new");
            return;
        }
    }
    report_error(EXIT_FAILED, path, "cannot save the kernel: %s", strerror(reason));
    preload_stop();
}

void dump_image(const struct image *image)
{
    struct name_list kernels = image_kernels(image);
    ptxl_language language = image->ptx.size ? PTXL_LANGUAGE_PTX : PTXL_LANGUAGE_SASS;
    if (image->has_code && !image->has_cubin && !image->ptx.size)
        journal(SAW_NO_DUMP, "a module", "its machine code could not be read");
    for (uint32_t i = 0; i < kernels.count; i++) {
        const char *kernel = kernels.name(kernels.user, i);
        struct text file = {0};
        struct diagnostic diagnostic;
        if (!kernel)
            continue;
        if (!image_dump_kernel(image, kernel, language, &file, &diagnostic)) {
            save(kernel, language == PTXL_LANGUAGE_PTX ? ".ptx" : ".sass", &file);
        } else {
            char name[READABLE_NAME_SIZE];
            readable_name(kernel, name);
            journal(SAW_NO_DUMP, name, diagnostic.message);
        }
        text_release(&file);
    }
}
