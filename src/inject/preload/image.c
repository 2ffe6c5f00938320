/* The driver's loading functions take an image with no size, so each kind has to tell its own. */
#include "base/numbers.h"
#include "base/text.h"
#include "cubin/elf.h"
#include "cubin/fatbin.h"
#include "inject/dump_file.h"
#include "inject/preload/preload.h"
#include "ptx/ptx.h"
#include "sass/program.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>

#define FATBIN_MAGIC "\x50\xed\x55\xba"
#define WRAPPER_MAGIC "\xb1\x43\x62\x46"

static size_t elf_size(const char *bytes)
{
    Elf64_Ehdr file;
    memcpy(&file, bytes, sizeof file);
    size_t size =
        MAX(file.e_shoff + file.e_shnum * sizeof(Elf64_Shdr), file.e_phoff + file.e_phnum * sizeof(Elf64_Phdr));
    for (unsigned i = 0; i < file.e_shnum; i++) {
        Elf64_Shdr section;
        memcpy(&section, bytes + file.e_shoff + i * sizeof section, sizeof section);
        bool is_stored =
            section.sh_type != SHT_NOBITS && (section.sh_type < SHT_LOPROC || !(section.sh_flags & SHF_WRITE));
        size = MAX(size, is_stored ? section.sh_offset + section.sh_size : 0);
    }
    return size;
}

static size_t fatbin_size(const char *bytes)
{
    struct {
        uint32_t magic;
        uint16_t version, header_size;
        uint64_t size;
    } header;
    memcpy(&header, bytes, sizeof header);
    return header.header_size + header.size;
}

static bool unpack(const struct fatbin_entry *entry, struct text *text)
{
    struct diagnostic diagnostic;
    text_release(text);
    if (fatbin_unpack(entry, &text->bytes, &text->size, &diagnostic) == PTXL_ERROR_MEMORY)
        report_no_memory(), preload_stop();
    text->capacity = text->size;
    return text->size;
}

static struct architecture target_of(const struct text *ptx)
{
    struct architecture target = {0};
    struct diagnostic ignored;
    struct tokens tokens = tokens_of((struct span){ptx->bytes, (uint32_t)MIN(ptx->size, PTX_MAX_BYTES)});
    while (tokens_next(&tokens) && !span_is(tokens.token, ".target"))
        continue;
    char word[16];
    tokens_next(&tokens);
    snprintf(word, sizeof word, "%.*s", SPAN(tokens.token));
    architecture_parse(word, &target, &ignored);
    return target;
}

/* The newest that the GPU can take; of two for one architecture, that which uses the chip's own features. */
static void choose_ptx(struct image *image, const fatbin_entries *entries, uint32_t sm)
{
    uint32_t best = 0;
    FOR_EACH_ITEM (entry, entries) {
        struct text ptx = {0};
        if (entry->kind != FATBIN_PTX || entry->sm > sm || entry->sm < best || !unpack(entry, &ptx))
            continue;
        struct architecture target = target_of(&ptx);
        bool better = target_fits(target, (struct architecture){sm, 'a'}) && (entry->sm > best || target.suffix);
        text_release(better ? &image->ptx : &ptx);
        if (better) {
            image->ptx = ptx;
            best = entry->sm;
        }
    }
}

static bool is_accelerated(const struct text *file)
{
    struct cubin cubin;
    struct diagnostic ignored;
    bool accelerated = !cubin_read(file->bytes, file->size, &cubin, &ignored) && cubin.accelerated;
    cubin_release(&cubin);
    return accelerated;
}

static void open_fatbin(struct image *image, const char *bytes, bool closely)
{
    const char *forced = getenv("CUDA_FORCE_PTX_JIT");
    uint32_t sm = image->toolchain->gpu->sm, best = 0;
    fatbin_entries entries = {0};
    struct diagnostic ignored;
    if (fatbin_list(bytes, fatbin_size(bytes), &entries, &ignored))
        entries.count = 0;
    for (uint32_t i = 0; i < entries.count && !(forced && *forced == '1'); i++)
        if (entries.items[i].kind == FATBIN_CUBIN && entries.items[i].sm / 10 == sm / 10 && entries.items[i].sm <= sm)
            best = MAX(best, entries.items[i].sm);
    image->has_code = best;
    for (uint32_t i = 0; i < entries.count && closely; i++)
        if (entries.items[i].kind == FATBIN_CUBIN && entries.items[i].sm == best &&
            !(image->file.size && is_accelerated(&image->file)))
            unpack(&entries.items[i], &image->file);
    if (closely || !best)
        choose_ptx(image, &entries, sm);
    free(entries.items);
}

/* With line information, as Triton asks for, ptxas keeps the PTX in the cubin. Its lines end with NULs there. */
static void take_kept_ptx(struct image *image)
{
    struct elf elf;
    struct elf_section section;
    struct diagnostic ignored;
    struct ir_module *module = NULL;
    if (elf_open(image->file.bytes, image->file.size, &elf, &ignored) ||
        !elf_find_section(&elf, ".nv_debug_ptx_txt", &section))
        return;
    for (const char *line = (const char *)section.bytes, *end = line + section.size; line < end; line++) {
        size_t length = strnlen(line, (size_t)(end - line));
        bool is_statement = length && line[length - 1] == ';';
        text_format(&image->ptx, "%s%.*s%s", is_statement && *line != '.' ? "\t" : "", (int)length, line,
                    length ? "\n" : "");
        line += length;
    }
    /* Splicing leaves its markers there, and a graft its stub. */
    if (!image->ptx.size || image->ptx.failed || strstr(image->ptx.bytes, "$sass") ||
        ptx_parse(image->ptx.bytes, image->ptx.size, &module, &ignored))
        text_release(&image->ptx);
    ir_module_free(module);
}

/* PTX for an older architecture may have been preprocessed otherwise, so it serves only where SASS cannot. */
static void look_closely(struct image *image)
{
    struct diagnostic ignored;
    image->has_cubin = image->file.size && !cubin_read(image->file.bytes, image->file.size, &image->cubin, &ignored);
    if (image->has_cubin && image->ptx.size && image->cubin.sm == SASS_PROGRAM_SM) {
        struct architecture target = target_of(&image->ptx);
        if (target.sm != image->cubin.sm || (image->cubin.accelerated && !target.suffix))
            text_release(&image->ptx);
    }
    if (image->has_cubin && !image->ptx.size)
        take_kept_ptx(image);
    if (!outline_read(&image->ptx, &image->outline))
        report_no_memory(), preload_stop();
}

static void open_text(struct image *image, const char *text)
{
    struct diagnostic ignored;
    size_t size = strlen(text);
    image->borrows_ptx = size <= PTX_MAX_BYTES && ptx_is_normal(text, size);
    if (image->borrows_ptx)
        image->ptx = (struct text){.bytes = (char *)text, .size = size};
    else if (ptx_normalize(text, size, &image->ptx, &ignored))
        text_release(&image->ptx);
}

void image_open(struct image *image, const void *bytes, bool closely)
{
    if (begins_with(bytes, WRAPPER_MAGIC))
        memcpy(&bytes, (const char *)bytes + 2 * sizeof(uint32_t), sizeof bytes);
    if (begins_with(bytes, ELFMAG)) {
        image->has_code = true;
        if (closely && ((const char *)bytes)[EI_CLASS] == ELFCLASS64)
            text_append(&image->file, bytes, elf_size(bytes));
    } else if (begins_with(bytes, FATBIN_MAGIC)) {
        open_fatbin(image, bytes, closely);
    } else {
        open_text(image, bytes);
    }
    if (image->file.failed)
        report_no_memory(), preload_stop();
    if (closely)
        look_closely(image);
}

bool image_is_whole(const struct text *file)
{
    enum { FATBIN_HEADER_BYTES = 16 };
    struct elf elf;
    struct diagnostic ignored;
    if (begins_with(file->bytes, ELFMAG))
        return !elf_open(file->bytes, file->size, &elf, &ignored) && elf_size(file->bytes) <= file->size;
    if (begins_with(file->bytes, FATBIN_MAGIC))
        return file->size >= FATBIN_HEADER_BYTES && fatbin_size(file->bytes) <= file->size;
    return !begins_with(file->bytes, WRAPPER_MAGIC);
}

void image_release(struct image *image)
{
    cubin_release(&image->cubin);
    outline_release(&image->outline);
    text_release(&image->file);
    if (!image->borrows_ptx)
        text_release(&image->ptx);
}

struct name_list image_kernels(const struct image *image)
{
    if (!image->ptx.size && image->has_cubin)
        return cubin_kernels(&image->cubin);
    return (struct name_list){"kernel", image->outline.items.count, outline_kernel_name, &image->outline};
}

ptxl_status image_dump_kernel(const struct image *image, const char *kernel, ptxl_language language, struct text *file,
                              struct diagnostic *diagnostic)
{
    struct text code = {0};
    const struct item *item = outline_find(&image->outline, span_of(kernel));
    const struct cubin_function *function = image->has_cubin ? cubin_find_function(&image->cubin, kernel) : NULL;
    ptxl_status status = PTXL_OK;
    if (language == PTXL_LANGUAGE_PTX && item)
        outline_extract(&image->outline, item, &code);
    else if (language == PTXL_LANGUAGE_SASS && function)
        status =
            sass_disassemble(&image->cubin, &(struct sass_disassembly){.only_kernel = function}, &code, diagnostic);
    else
        status = fail(diagnostic, PTXL_ERROR_NOT_FOUND, "the program has no such code of it");
    if (!status)
        dump_compose(kernel, &code, file);
    text_release(&code);
    return !status && file->failed ? fail_memory(diagnostic) : status;
}

static uint32_t find_function(const struct ir_module *module, const char *name)
{
    for (uint32_t i = 0; name && i < module->functions.count; i++)
        if (strcmp(module->functions.items[i].name, name) == 0)
            return i;
    return IR_NO_INDEX;
}

/* Each compile numbers the functions that a pointer may lead to in its own way. */
ptxl_status image_compile(const struct image *image, const struct text *ptx, const char *kernel, struct text *cubin,
                          struct diagnostic *diagnostic)
{
    struct ir_module *module = NULL;
    struct text compiled = {0};
    ptxl_status status = ptx_parse(ptx->bytes, ptx->size, &module, diagnostic);
    if (!status && kernel && module->indirect_targets.count)
        status = fail(diagnostic, PTXL_ERROR_DECLINED,
                      "PTX that uses function pointers cannot join a module that the program has only as machine code; "
                      "edit the kernel's .sass dump instead");
    if (!status) {
        struct native_unit unit = {module,
                                   digest_of(ptx->bytes, ptx->size),
                                   find_function(module, kernel),
                                   .stand_alone = true,
                                   .architecture = {.sm = image->toolchain->gpu->sm},
                                   .fmad = true,
                                   .max_registers = image->max_registers,
                                   .ptxas_options = preload_state()->ptxas_options.words.items};
        status = native_compile(image->toolchain, &unit, &compiled, diagnostic);
    }
    if (!status)
        status = native_finish(module, &compiled, cubin, diagnostic);
    text_release(&compiled);
    ir_module_free(module);
    return status;
}
