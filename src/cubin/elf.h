/* The sections of a 64-bit ELF file in memory: a cubin, a library or a program. */
#ifndef PTXLAB_CUBIN_ELF_H
#define PTXLAB_CUBIN_ELF_H

#include "base/diagnostic.h"

#include <stdbool.h>

struct elf {
    const uint8_t *bytes;
    size_t size;
    const uint8_t *section_headers;
    uint32_t section_count;
    const char *section_names;
};

/* Borrowed from the file. A section that takes no room there has a size of 0. */
struct elf_section {
    const char *name;
    const uint8_t *bytes;
    size_t size;
    uint64_t memory_size;
    uint32_t type;
    uint64_t flags;
    uint32_t link;
    uint32_t info;
    uint64_t alignment;
};

/* Checks that every section lies within the file, so that reading one cannot fail. */
ptxl_status elf_open(const void *bytes, size_t size, struct elf *elf, struct diagnostic *diagnostic);
struct elf_section elf_section_at(const struct elf *elf, uint32_t index);
bool elf_find_section(const struct elf *elf, const char *name, struct elf_section *section);

#endif
