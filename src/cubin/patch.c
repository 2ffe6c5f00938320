#include "cubin/patch.h"

#include "base/numbers.h"
#include "base/text.h"
#include "cubin/elf.h"

#include <elf.h>
#include <string.h>

/* A section, by where its header lies, since the file moves as it grows. */
struct place {
    uint32_t index;
    size_t header_offset;
    Elf64_Shdr header;
};

bool patch_is_relocatable(const struct text *file)
{
    Elf64_Ehdr header;
    if (file->size < sizeof header || !cubin_is_one(file->bytes, file->size))
        return false;
    memcpy(&header, file->bytes, sizeof header);
    return header.e_type == ET_REL;
}

ptxl_status patch_read(struct text *file, struct cubin *cubin, struct diagnostic *diagnostic)
{
    char *type = file->bytes + offsetof(Elf64_Ehdr, e_type);
    *type = ET_EXEC;
    ptxl_status status = cubin_read(file->bytes, file->size, cubin, diagnostic);
    *type = ET_REL;
    return status;
}

static bool find(const struct text *file, const char *prefix, const char *name, struct place *place)
{
    struct elf elf;
    struct diagnostic ignored;
    if (elf_open(file->bytes, file->size, &elf, &ignored))
        return false;
    for (uint32_t i = 0; i < elf.section_count; i++) {
        const char *found = elf_section_at(&elf, i).name;
        if (!begins_with(found, prefix) || strcmp(found + strlen(prefix), name) != 0)
            continue;
        place->index = i;
        place->header_offset = (size_t)(elf.section_headers - elf.bytes) + i * sizeof place->header;
        memcpy(&place->header, file->bytes + place->header_offset, sizeof place->header);
        return true;
    }
    return false;
}

static ptxl_status fail_missing(const char *name, struct diagnostic *diagnostic)
{
    return fail(diagnostic, PTXL_ERROR_INPUT, "the relocatable cubin lacks a section or a symbol for %s", name);
}

static void refill(struct text *file, struct place *place, const void *bytes, size_t size)
{
    while (!file->failed && file->size % MAX(place->header.sh_addralign, 1))
        text_append(file, "", 1);
    place->header.sh_offset = file->size;
    place->header.sh_size = size;
    text_append(file, bytes, size);
    if (!file->failed)
        memcpy(file->bytes + place->header_offset, &place->header, sizeof place->header);
}

ptxl_status patch_code(struct text *file, const struct cubin_function *function, struct diagnostic *diagnostic)
{
    struct place code, symbols;
    if (!find(file, ".text.", function->name, &code) || !find(file, ".symtab", "", &symbols))
        return fail_missing(function->name, diagnostic);
    for (size_t at = 0; at + sizeof(Elf64_Sym) <= symbols.header.sh_size; at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, file->bytes + symbols.header.sh_offset + at, sizeof symbol);
        if (symbol.st_shndx == code.index && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
            symbol.st_value + symbol.st_size == code.header.sh_size)
            symbol.st_size = function->code.size - symbol.st_value;
        memcpy(file->bytes + symbols.header.sh_offset + at, &symbol, sizeof symbol);
    }
    refill(file, &code, function->code.bytes, function->code.size);
    return file->failed ? fail_memory(diagnostic) : PTXL_OK;
}

/* The words of the first record with this id, and with this first word unless that is 0. NULL if there is none. */
static char *find_record(const struct text *file, const struct place *info, uint8_t id, uint32_t first)
{
    char *at = file->bytes + info->header.sh_offset, *end = at + info->header.sh_size;
    for (uint16_t length; end - at >= 12; at += 4 + (at[0] == CUBIN_WORDS ? length : 0)) {
        memcpy(&length, at + 2, sizeof length);
        if (at[0] == CUBIN_WORDS && (uint8_t)at[1] == id && (!first || memcmp(at + 4, &first, sizeof first) == 0))
            return at + 4;
    }
    return NULL;
}

/* The kernel's own attributes come from a cubin that is written for it alone. */
static ptxl_status patch_attributes(struct text *file, const struct cubin_function *kernel,
                                    struct diagnostic *diagnostic)
{
    struct cubin_function copy = *kernel;
    struct cubin alone = {.sm = 90, .functions = {&copy, 1, 1}};
    struct text written = {0};
    struct place ours, theirs;
    copy.lines.count = copy.links.count = copy.code.relocations.count = 0;
    ptxl_status status = cubin_write(&alone, &written, diagnostic);
    if (!status && find(&written, ".nv.info.", kernel->name, &ours) && find(file, ".nv.info.", kernel->name, &theirs)) {
        char *bank = find_record(&written, &ours, CUBIN_PARAMETER_BANK, 0);
        const char *old_bank = find_record(file, &theirs, CUBIN_PARAMETER_BANK, 0);
        if (bank && old_bank)
            memcpy(bank, old_bank, sizeof(uint32_t));
        refill(file, &theirs, written.bytes + ours.header.sh_offset, ours.header.sh_size);
    } else if (!status) {
        status = fail_missing(kernel->name, diagnostic);
    }
    text_release(&written);
    return status;
}

/* 0 if there is none. */
static uint32_t find_symbol(const struct text *file, const char *name, patch_matcher *matches)
{
    struct place symbols, names;
    bool found = find(file, ".symtab", "", &symbols) && find(file, ".strtab", "", &names);
    for (uint32_t i = 1; found && i < symbols.header.sh_size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        memcpy(&symbol, file->bytes + symbols.header.sh_offset + i * sizeof symbol, sizeof symbol);
        if (symbol.st_name < names.header.sh_size &&
            matches(file->bytes + names.header.sh_offset + symbol.st_name, name))
            return i;
    }
    return 0;
}

static ptxl_status patch_relocations(struct text *file, const struct cubin_function *kernel, patch_matcher *matches,
                                     struct diagnostic *diagnostic)
{
    struct place place;
    if (!find(file, ".rela.text.", kernel->name, &place))
        return fail_missing(kernel->name, diagnostic);
    struct text entries = {0};
    ptxl_status status = PTXL_OK;
    text_put(&entries, "");
    for (uint32_t i = 0; i < kernel->code.relocations.count && !status; i++) {
        const struct cubin_relocation *relocation = &kernel->code.relocations.items[i];
        uint32_t symbol = find_symbol(file, relocation->symbol, matches);
        text_append(&entries,
                    &(Elf64_Rela){relocation->offset, ELF64_R_INFO(symbol, relocation->type), relocation->addend},
                    sizeof(Elf64_Rela));
        status = symbol ? PTXL_OK : fail_missing(relocation->symbol, diagnostic);
    }
    if (!status && entries.failed)
        status = fail_memory(diagnostic);
    if (!status)
        refill(file, &place, entries.bytes, entries.size);
    text_release(&entries);
    return status;
}

ptxl_status patch_kernel(struct text *file, const struct cubin_function *kernel, patch_matcher *matches,
                         struct diagnostic *diagnostic)
{
    enum { SYMBOL_MASK = 0xffffff };
    struct place code, info;
    if (!find(file, ".text.", kernel->name, &code) || !find(file, ".nv.info", "", &info))
        return fail_missing(kernel->name, diagnostic);
    char *registers = find_record(file, &info, CUBIN_REGISTERS, code.header.sh_info & SYMBOL_MASK);
    char *frame = find_record(file, &info, CUBIN_FRAME_SIZE, code.header.sh_info & SYMBOL_MASK);
    if (!registers || !frame)
        return fail_missing(kernel->name, diagnostic);
    memcpy(registers + sizeof(uint32_t), &kernel->registers, sizeof kernel->registers);
    memcpy(frame + sizeof(uint32_t), &kernel->stack_bytes, sizeof kernel->stack_bytes);
    ptxl_status status = patch_relocations(file, kernel, matches, diagnostic);
    if (!status)
        status = patch_attributes(file, kernel, diagnostic);
    return status ? status : patch_code(file, kernel, diagnostic);
}
