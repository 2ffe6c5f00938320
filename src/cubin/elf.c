#include "cubin/elf.h"

#include <elf.h>
#include <string.h>

static Elf64_Shdr header_at(const struct elf *elf, uint32_t index)
{
    Elf64_Shdr header;
    memcpy(&header, elf->section_headers + index * sizeof header, sizeof header);
    if (header.sh_type == SHT_NOBITS || header.sh_type == SHT_NULL)
        header.sh_offset = header.sh_size = 0;
    return header;
}

static bool lies_within(const struct elf *elf, uint64_t offset, uint64_t size)
{
    return offset <= elf->size && size <= elf->size - offset;
}

ptxl_status elf_open(const void *bytes, size_t size, struct elf *elf, struct diagnostic *diagnostic)
{
    Elf64_Ehdr file;
    if (size < sizeof file || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return fail(diagnostic, PTXL_ERROR_INPUT, "this is not an ELF file");
    memcpy(&file, bytes, sizeof file);
    if (file.e_ident[EI_CLASS] != ELFCLASS64 || file.e_ident[EI_DATA] != ELFDATA2LSB)
        return fail(diagnostic, PTXL_ERROR_INPUT, "this ELF file is not for a 64-bit little-endian machine");
    *elf = (struct elf){.bytes = bytes, .size = size, .section_count = file.e_shnum};
    if (file.e_shentsize != sizeof(Elf64_Shdr) || file.e_shstrndx >= file.e_shnum ||
        !lies_within(elf, file.e_shoff, file.e_shnum * sizeof(Elf64_Shdr)))
        return fail(diagnostic, PTXL_ERROR_INPUT, "the ELF file has no whole table of sections; is it cut short?");
    elf->section_headers = elf->bytes + file.e_shoff;
    Elf64_Shdr names = header_at(elf, file.e_shstrndx);
    for (uint32_t i = 0; i < elf->section_count; i++) {
        Elf64_Shdr header = header_at(elf, i);
        if (!lies_within(elf, header.sh_offset, header.sh_size) || header.sh_name >= names.sh_size)
            return fail(diagnostic, PTXL_ERROR_INPUT, "section %u of the ELF file lies outside it", i);
    }
    elf->section_names = (const char *)elf->bytes + names.sh_offset;
    if (elf->section_names[names.sh_size - 1] != '\0')
        return fail(diagnostic, PTXL_ERROR_INPUT, "the names of the ELF file's sections are damaged");
    return PTXL_OK;
}

struct elf_section elf_section_at(const struct elf *elf, uint32_t index)
{
    Elf64_Shdr header = header_at(elf, index);
    struct elf_section section = {.name = elf->section_names + header.sh_name,
                                  .bytes = elf->bytes + header.sh_offset,
                                  .size = header.sh_size,
                                  .type = header.sh_type,
                                  .flags = header.sh_flags,
                                  .link = header.sh_link,
                                  .info = header.sh_info,
                                  .alignment = header.sh_addralign};
    memcpy(&section.memory_size, elf->section_headers + index * sizeof header + offsetof(Elf64_Shdr, sh_size),
           sizeof section.memory_size);
    return section;
}

bool elf_find_section(const struct elf *elf, const char *name, struct elf_section *section)
{
    for (uint32_t i = 0; i < elf->section_count; i++) {
        *section = elf_section_at(elf, i);
        if (strcmp(section->name, name) == 0)
            return true;
    }
    return false;
}
