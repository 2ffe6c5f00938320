/* What the parts of the cubin reader share. */
#ifndef PTXLAB_CUBIN_READER_H
#define PTXLAB_CUBIN_READER_H

#include "cubin/elf.h"
#include "cubin/layout.h"

#include <elf.h>
#include <string.h>

struct reader_symbol {
    const char *name; /* Made unique. NULL for one that the cubin will not hold. */
    uint64_t value;
    struct cubin_function *function; /* The one that it is, or lies in. */
};

struct reader {
    struct elf elf;
    struct cubin *cubin;
    struct diagnostic *diagnostic;
    struct elf_section strings; /* Ends with a NUL. */
    struct reader_symbol *symbols;
    uint32_t symbol_count;
    struct cubin_function **owners; /* By section: the function whose code it is. */
};

static inline uint32_t load_word(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

ptxl_status reader_damaged(struct reader *reader, const char *what, const char *name);
/* Notes something that is sound, but that a struct cubin cannot hold. */
ptxl_status reader_unsupported(struct reader *reader, const char *what, const char *name);

/* NULL for an index that is out of range, or a symbol with no name. */
const struct reader_symbol *reader_symbol(const struct reader *reader, uint32_t index);

/* Each takes in one section. `function` is NULL for the cubin's own .nv.info. */
ptxl_status read_info(struct reader *reader, const struct elf_section *section, struct cubin_function *function);
ptxl_status read_compatibility(struct reader *reader, const struct elf_section *section);
ptxl_status read_call_graph(struct reader *reader, const struct elf_section *section);
ptxl_status read_lines(struct reader *reader, const struct elf_section *section, const struct elf_section *relocations);

#endif
