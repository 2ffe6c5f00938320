/* --override. Where it can be done, only the edited kernels are compiled, and the others keep their machine code. */
#include "base/text.h"
#include "inject/dump_file.h"
#include "inject/graft.h"
#include "inject/merge.h"
#include "inject/preload/preload.h"
#include "sass/program.h"

#include <stdlib.h>

struct override {
    struct replacement replacement;
    ptxl_language language;
    char *stem;   /* Of the file's name. */
    char *dumped; /* The kernel that it is a dump of, or NULL. */
    struct digest original;
};

struct match {
    const struct override *override;
    const char *kernel;
    uint32_t entry;
};

typedef ARRAY(struct match) matches;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static ARRAY(struct override *) overrides;
static struct name_table unedited;

static void require(bool condition)
{
    if (!condition)
        preload_stop();
}

static bool has_entry(const struct replacement *replacement, const char *kernel)
{
    struct name_list entries = replacement_kernels(replacement);
    for (uint32_t i = 0; i < entries.count; i++)
        if (entries.name(entries.user, i) && strcmp(entries.name(entries.user, i), kernel) == 0)
            return true;
    return false;
}

/* A dump whose file and entry have both been renamed has become another kernel. */
static bool read_heading(struct override *override, const char *path)
{
    struct text text = {0};
    char readable[READABLE_NAME_SIZE];
    if (override->language != PTXL_LANGUAGE_CUBIN)
        dump_read_file(path, &text);
    struct dump_heading heading = dump_read_heading(&text);
    char *kernel = strndup(heading.kernel.start, heading.kernel.length);
    text_release(&text);
    if (!kernel)
        return complain_of_memory();
    readable_name(kernel, readable);
    override->original = heading.original;
    if (*kernel && (has_entry(&override->replacement, kernel) || begins_with(override->stem, readable)))
        override->dumped = kernel;
    else
        free(kernel);
    return true;
}

static void load_overrides(void)
{
    const struct records *plan = &preload_state()->plan;
    FOR_EACH_RECORD (file, plan, PLAN_OVERRIDE) {
        struct override *override = calloc(1, sizeof *override);
        const char *name = basename(file->subject);
        require((override && ARRAY_PUSH(&overrides, override) &&
                 (override->stem = strndup(name, (size_t)(strrchr(name, '.') - name)))) ||
                complain_of_memory());
        require(language_of(name, &override->language) && replacement_load(file->subject, &override->replacement) &&
                read_heading(override, file->subject));
        override->replacement.path = file->detail;
    }
    FOR_EACH_RECORD (file, plan, PLAN_UNEDITED)
        require(name_table_set(&unedited, file->subject, strlen(file->subject), 0) || complain_of_memory());
}

static bool is_its_original(const struct image *image, const struct override *override)
{
    struct text file = {0};
    struct diagnostic diagnostic;
    ptxl_status status = image_dump_kernel(image, override->dumped, override->language, &file, &diagnostic);
    require(status != PTXL_ERROR_MEMORY || complain_of_memory());
    bool same = !status && digest_equal(dump_read_heading(&file).original, override->original);
    text_release(&file);
    if (!same)
        journal(SAW_NAMESAKE, override->replacement.path, NULL);
    return same;
}

static void add_match(const struct image *image, const struct override *override, const char *kernel, matches *found)
{
    const char *path = override->replacement.path;
    for (uint32_t i = 0; i < found->count; i++)
        require(found->items[i].kernel != kernel ||
                complain(path, "%s is overridden by %s as well", kernel, found->items[i].override->replacement.path));
    const struct item *item = outline_find(&image->outline, span_of(kernel));
    struct match match = {override, kernel, 0};
    signature original = {0};
    require((item ? signature_of_ptx(&image->outline, item, "the program's PTX", &original)
                  : signature_of_code(cubin_find_function(&image->cubin, kernel), &original)) &&
            replacement_choose(&override->replacement, kernel, &original, &match.entry));
    free(original.items);
    struct architecture target = override->replacement.target, card = {image->toolchain->gpu->sm, 'a'};
    require((target_fits(target, card) && (!override->replacement.cubin || target.sm / 10 == card.sm / 10)) ||
            complain(path, "this is for sm_%u%.1s, but the GPU is sm_%u", ARCHITECTURE(target), card.sm));
    require(ARRAY_PUSH(found, match) || complain_of_memory());
}

static bool is_named_for(const struct override *override, const char *kernel)
{
    char readable[READABLE_NAME_SIZE];
    readable_name(kernel, readable);
    size_t length = strlen(readable);
    return name_means(override->stem, kernel) || (strncmp(override->stem, readable, length) == 0 &&
                                                  (!override->stem[length] || override->stem[length] == '-'));
}

/* A file that is no dump goes by its own name. Its entries settle a doubt, and count by themselves if that fits none.
 */
static void match_by_name(const struct image *image, const struct override *override, matches *found)
{
    struct name_list kernels = image_kernels(image);
    struct text candidates = {0};
    const char *named = NULL;
    uint32_t count = 0, before = found->count;
    for (uint32_t i = 0; i < kernels.count; i++) {
        const char *kernel = kernels.name(kernels.user, i);
        if (!kernel || !is_named_for(override, kernel))
            continue;
        char *shown = name_demangle(named = kernel);
        text_format(&candidates, "\n  %s", shown ? shown : kernel);
        free(shown);
        count++;
    }
    for (uint32_t i = 0; i < kernels.count; i++) {
        const char *kernel = kernels.name(kernels.user, i);
        if (kernel &&
            (count == 1 ? kernel == named
                        : has_entry(&override->replacement, kernel) && (!count || is_named_for(override, kernel))))
            add_match(image, override, kernel, found);
    }
    require(!count || found->count > before ||
            complain(override->replacement.path,
                     "'%s' could be any of %u kernels; give the file or its entry the mangled name of one:%s",
                     override->stem, count, candidates.failed ? "" : candidates.bytes));
    text_release(&candidates);
}

static void find_matches(const struct image *image, matches *found)
{
    struct name_list kernels = image_kernels(image);
    for (uint32_t i = 0; i < kernels.count; i++) {
        const char *kernel = kernels.name(kernels.user, i);
        if (kernel && name_table_find(&unedited, kernel, strlen(kernel), NULL))
            journal(SAW_UNEDITED, kernel, NULL);
        for (uint32_t j = 0; kernel && j < overrides.count; j++)
            if (overrides.items[j]->dumped && strcmp(overrides.items[j]->dumped, kernel) == 0 &&
                is_its_original(image, overrides.items[j]))
                add_match(image, overrides.items[j], kernel, found);
    }
    for (uint32_t i = 0; i < overrides.count; i++)
        if (!overrides.items[i]->dumped)
            match_by_name(image, overrides.items[i], found);
}

/* Gives how many of the merged text's lines come before the override's. Without the program's PTX, it goes into a
 * module of its own, and any variable that it declares is matched up later. */
static uint32_t merge_into(const struct text *program_text, const struct match *match, bool is_program,
                           struct text *merged)
{
    const struct replacement *replacement = &match->override->replacement;
    struct outline program;
    uint32_t lines = 0;
    require(outline_read(program_text, &program) || complain_of_memory());
    const struct item *kernel = outline_find(&program, span_of(match->kernel));
    require(
        merge_kernel(&(struct merge_request){&program, kernel, replacement, match->entry, .relocatable = !is_program,
                                             .raises_target = true, .lines_before = &lines},
                     merged));
    outline_release(&program);
    return lines;
}

static _Noreturn void stop_for(struct diagnostic *diagnostic, const struct match *match, uint32_t lines_before)
{
    diagnostic->line = diagnostic->line > lines_before ? diagnostic->line - lines_before : 0;
    complain_of(diagnostic, match->override->replacement.path, &match->override->replacement.ptx);
    preload_stop();
}

static ptxl_status graft_compiled(const struct text *compiled, const char *kernel, struct text *result,
                                  struct diagnostic *diagnostic)
{
    struct cubin donor;
    ptxl_status status = cubin_read(compiled->bytes, compiled->size, &donor, diagnostic);
    const struct cubin_function *function = status ? NULL : cubin_find_function(&donor, kernel);
    if (!status)
        status = function
                     ? graft_kernel(result, kernel, &donor, (uint32_t)(function - donor.functions.items), diagnostic)
                     : fail(diagnostic, PTXL_ERROR_TOOL, "the compiler left out the kernel");
    cubin_release(&donor);
    return status;
}

/* False if the kernel cannot be moved, but the whole of the program's PTX could be compiled instead. */
static bool apply_one_ptx(const struct image *image, const struct match *match, struct text *result)
{
    struct text empty = {0}, merged = {0}, compiled = {0};
    struct diagnostic diagnostic;
    bool is_alone = image->has_cubin && cubin_is_one_kernel(&image->cubin);
    outline_put_header(&match->override->replacement.outline, &empty);
    text_format(&empty, ".visible .entry %s() { ret; }\n", match->kernel);
    uint32_t lines = merge_into(image->ptx.size ? &image->ptx : &empty, match, image->ptx.size, &merged);
    ptxl_status status = image_compile(image, &merged, is_alone ? NULL : match->kernel, &compiled, &diagnostic);
    if (!status && is_alone) {
        result->size = 0;
        text_append(result, compiled.bytes, compiled.size);
    } else if (!status) {
        status = graft_compiled(&compiled, match->kernel, result, &diagnostic);
    }
    if (status && !image->ptx.size)
        stop_for(&diagnostic, match, lines);
    text_release(&empty);
    text_release(&merged);
    text_release(&compiled);
    return !status;
}

static void compile_whole(const struct image *image, const matches *found, struct text *result)
{
    struct text ptx = {0};
    struct diagnostic diagnostic;
    const struct match *last = found->items;
    uint32_t lines = UINT32_MAX;
    text_append(&ptx, image->ptx.bytes, image->ptx.size);
    FOR_EACH_ITEM (match, found) {
        struct text merged = {0};
        if (match->override->replacement.cubin)
            continue;
        lines = merge_into(&ptx, last = match, true, &merged);
        text_release(&ptx);
        ptx = merged;
    }
    text_release(result);
    if (ptx.failed ? fail_memory(&diagnostic) : image_compile(image, &ptx, NULL, result, &diagnostic))
        stop_for(&diagnostic, last, lines);
    text_release(&ptx);
}

bool override_image(const struct image *image, struct text *result)
{
    matches found = {0};
    pthread_once(&once, load_overrides);
    find_matches(image, &found);
    if (!found.count)
        return false;
    bool one_by_one = image->has_cubin && (image->cubin.sm == SASS_PROGRAM_SM || !image->ptx.size);
    if (one_by_one)
        text_append(result, image->file.bytes, image->file.size);
    for (uint32_t i = 0; i < found.count && one_by_one; i++)
        one_by_one = found.items[i].override->replacement.cubin || apply_one_ptx(image, &found.items[i], result);
    if (!one_by_one)
        compile_whole(image, &found, result);
    FOR_EACH_ITEM (match, &found) {
        const ptxl_cubin *code = match->override->replacement.cubin;
        struct diagnostic diagnostic;
        if (code && graft_or_exchange(result, match->kernel, code, match->entry, &diagnostic))
            stop_for(&diagnostic, match, UINT32_MAX);
        char *shown = name_demangle(match->kernel);
        journal(SAW_OVERRIDE, match->override->replacement.path, shown ? shown : match->kernel);
        free(shown);
    }
    free(found.items);
    require(!result->failed || complain_of_memory());
    return true;
}
