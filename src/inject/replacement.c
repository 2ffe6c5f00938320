#include "inject/replacement.h"

#include "base/file.h"
#include "inject/complain.h"
#include "ptx/ptx.h"
#include "sass/program.h"

#include <stdlib.h>

bool language_of(const char *path, ptxl_language *language)
{
    *language = path_has_extension(path, ".sass")    ? PTXL_LANGUAGE_SASS
                : path_has_extension(path, ".cubin") ? PTXL_LANGUAGE_CUBIN
                                                     : PTXL_LANGUAGE_PTX;
    return *language != PTXL_LANGUAGE_PTX || path_has_extension(path, ".ptx");
}

static bool load_ptx(const struct text *file, struct replacement *replacement)
{
    struct diagnostic diagnostic;
    if (ptx_normalize(file->bytes, file->size, &replacement->ptx, &diagnostic))
        return complain_of(&diagnostic, replacement->path, NULL);
    text_put(&replacement->ptx, "");
    if (!outline_read(&replacement->ptx, &replacement->outline))
        return complain_of_memory();
    replacement->target = replacement->outline.target;
    bool has_kernel = false;
    for (uint32_t i = 0; i < replacement->outline.items.count; i++)
        has_kernel |= item_is_defined_kernel(&replacement->outline.items.items[i]);
    if (has_kernel && replacement->outline.version && replacement->target.sm)
        return true;
    struct ir_module *module = NULL;
    if (ptx_parse(replacement->ptx.bytes, replacement->ptx.size, &module, &diagnostic))
        return complain_of(&diagnostic, replacement->path, &replacement->ptx);
    ir_module_free(module);
    return complain(replacement->path, "the file defines no kernel");
}

static bool load_code(const struct text *file, ptxl_language language, struct replacement *replacement)
{
    ptxl_cubin_options options = {.size = sizeof options, .name = replacement->path};
    ptxl_error *error;
    if ((language == PTXL_LANGUAGE_SASS ? ptxl_cubin_assemble : ptxl_cubin_read)(file->bytes, file->size, &options,
                                                                                 &replacement->cubin, &error))
        return report_library_error(error), false;
    const struct cubin *cubin = &replacement->cubin->contents;
    replacement->target = (struct architecture){cubin->sm, cubin->accelerated ? 'a' : '\0'};
    return true;
}

bool replacement_load(const char *path, struct replacement *replacement)
{
    *replacement = (struct replacement){.path = path};
    ptxl_language language;
    if (!language_of(path, &language))
        return complain(path, "a replacement's name ends in .ptx, .sass or .cubin");
    struct text file = {0};
    bool loaded =
        read_or_complain(path, &file) &&
        (language == PTXL_LANGUAGE_PTX ? load_ptx(&file, replacement) : load_code(&file, language, replacement));
    text_release(&file);
    return loaded;
}

void replacement_release(struct replacement *replacement)
{
    outline_release(&replacement->outline);
    text_release(&replacement->ptx);
    ptxl_cubin_free(replacement->cubin);
    replacement->cubin = NULL;
}

struct name_list replacement_kernels(const struct replacement *replacement)
{
    if (replacement->cubin)
        return cubin_kernels(&replacement->cubin->contents);
    return (struct name_list){"kernel", replacement->outline.items.count, outline_kernel_name, &replacement->outline};
}

bool find_kernel(const struct name_list *kernels, const char *wanted, uint32_t *index, struct diagnostic *diagnostic)
{
    enum { MOST_SHOWN = 40 };
    if (!name_find(kernels, wanted, index, diagnostic))
        return true;
    struct text list = {0};
    uint32_t count = 0, candidates = 0;
    for (uint32_t i = 0; i < kernels->count; i++)
        candidates += kernels->name(kernels->user, i) && name_means(wanted, kernels->name(kernels->user, i));
    for (uint32_t i = 0; i < kernels->count; i++) {
        const char *name = kernels->name(kernels->user, i);
        if (!name || (candidates && !name_means(wanted, name)) || count++ >= MOST_SHOWN)
            continue;
        char *shown = name_demangle(name);
        text_format(&list, "\n  %.200s", shown ? shown : name);
        free(shown);
    }
    if (count > MOST_SHOWN)
        text_format(&list, "\n  and %u more", count - MOST_SHOWN);
    if (candidates)
        fail(diagnostic, PTXL_ERROR_NOT_FOUND, "'%s' could be any of %u kernels:%s", wanted, count,
             list.failed ? "" : list.bytes);
    else
        fail(diagnostic, PTXL_ERROR_NOT_FOUND, "there is no kernel '%s'; %s%s", wanted,
             count ? "the kernels are:" : "there are none at all", list.size ? list.bytes : "");
    text_release(&list);
    return false;
}

/* The entry has the kernel's own name, or is the only one, or has the plain name of a C++ kernel. */
static bool find_entry(const struct replacement *replacement, const char *kernel, uint32_t *entry)
{
    struct name_list entries = replacement_kernels(replacement);
    struct diagnostic diagnostic;
    if (!name_find(&entries, kernel, entry, &diagnostic) || !name_find(&entries, NULL, entry, &diagnostic))
        return true;
    for (*entry = 0; *entry < entries.count; ++*entry) {
        const char *name = entries.name(entries.user, *entry);
        if (name && name_means(name, kernel))
            return true;
    }
    char *shown = name_demangle(kernel);
    report_error(EXIT_FAILED, replacement->path, "no entry is named like %s, and %s", shown ? shown : kernel,
                 diagnostic.message);
    free(shown);
    return false;
}

bool replacement_choose(const struct replacement *replacement, const char *kernel, const signature *original,
                        uint32_t *entry)
{
    if (!find_entry(replacement, kernel, entry))
        return false;
    if (!original)
        return true;
    const struct outline *outline = &replacement->outline;
    signature ours = {0};
    bool agree =
        (replacement->cubin ? signature_of_code(&replacement->cubin->contents.functions.items[*entry], &ours)
                            : signature_of_ptx(outline, &outline->items.items[*entry], replacement->path, &ours)) &&
        signature_check(original, &ours, kernel, replacement->path);
    free(ours.items);
    return agree;
}

bool target_fits(struct architecture target, struct architecture architecture)
{
    if (target.suffix == 'a')
        return architecture.sm == target.sm && architecture.suffix == 'a';
    return architecture.sm >= target.sm &&
           (!target.suffix || (architecture.suffix && architecture.sm / 10 == target.sm / 10));
}
