/* NVRTC does not say which headers it read, so this finds all that it might: every file named by an #include or a
 * __has_include, whatever the conditionals around it, in every folder of the user's where it exists. The toolkit's own
 * headers change only with the compiler, which is in the key already. */
#include "native/cuda_parts.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct scan {
    const struct cuda_source *source;
    ARRAY(char *) headers; /* Each once, in the order found. */
    ARRAY(struct digest) places;
    bool complete;
};

/* The folder is made canonical but the file is not, since a linked header's own includes are looked for beside the
 * link. */
static void add_candidate(struct scan *scan, const char *folder, const char *name, int length)
{
    char path[PATH_MAX];
    char parent[PATH_MAX];
    char real[PATH_MAX];
    if (!path_format(path, "%s/%.*s", *name == '/' ? "" : folder, length, name))
        return;
    path_format(parent, "%s", path);
    path_to_parent(parent);
    if (!realpath(path, real) || !realpath(parent, real) || !path_format(parent, "%s%s", real, strrchr(path, '/')))
        return;
    struct digest place = digest_of(parent, strlen(parent));
    for (uint32_t i = 0; i < scan->places.count; i++)
        if (digest_equal(scan->places.items[i], place))
            return;
    char *copy = strdup(parent);
    if (!copy || !ARRAY_PUSH(&scan->places, place) || !ARRAY_PUSH(&scan->headers, copy)) {
        free(copy);
        scan->complete = false;
    }
}

static bool follows_hash(const char *text, const char *word)
{
    while (word > text && (word[-1] == ' ' || word[-1] == '\t'))
        word--;
    return word > text && word[-1] == '#';
}

static void scan_text(struct scan *scan, const char *text, const char *path)
{
    char folder[PATH_MAX];
    path_format(folder, "%s", path);
    path_to_parent(folder);
    for (const char *at = text; (at = strstr(at, "include"));) {
        bool is_directive = follows_hash(text, at);
        at += strlen("include");
        at += strncmp(at, "_next", 5) == 0 ? 5 : 0;
        at += strspn(at, " \t(");
        if (*at != '"' && *at != '<') {
            /* A macro, a comment or a continued line stands between the directive and its file. */
            if (is_directive && (isalpha((unsigned char)*at) || *at == '_' || *at == '/' || *at == '\\'))
                scan->complete = false;
            continue;
        }
        int length = (int)strcspn(at + 1, "\">\n");
        add_candidate(scan, folder, at + 1, length);
        for (const char *const *directory = scan->source->include_directories; directory && *directory; directory++)
            add_candidate(scan, *directory, at + 1, length);
    }
}

/* Where the folders really are, since the same relative names mean other folders in another working directory. */
static void add_folder(struct digest *key, const char *folder)
{
    char real[PATH_MAX];
    digest_add_string(key, realpath(folder, real));
}

bool cuda_digest_headers(const struct cuda_source *source, struct digest *key)
{
    char folder[PATH_MAX];
    path_format(folder, "%s", source->name);
    path_to_parent(folder);
    add_folder(key, folder);
    for (const char *const *directory = source->include_directories; directory && *directory; directory++)
        add_folder(key, *directory);

    struct scan scan = {.source = source, .complete = true};
    scan_text(&scan, source->text->bytes, source->name);
    for (uint32_t i = 0; i < scan.headers.count; i++) {
        char *path = scan.headers.items[i];
        struct text contents = {0};
        int result = file_read(path, CUDA_MAX_HEADER_BYTES, &contents);
        digest_add_string(key, path);
        digest_add(key, contents.bytes, contents.size);
        if (!result)
            scan_text(&scan, contents.bytes, path);
        /* Past a NUL, as in UTF-16, the scan is blind. */
        if (result ? result != EISDIR : strlen(contents.bytes) != contents.size)
            scan.complete = false;
        text_release(&contents);
        free(path);
    }
    free(scan.headers.items);
    free(scan.places.items);
    return scan.complete;
}
