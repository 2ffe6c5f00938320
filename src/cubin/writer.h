/* What the parts of the cubin writer share. Like a text, a writer remembers a failure, so it is checked once. */
#ifndef PTXLAB_CUBIN_WRITER_H
#define PTXLAB_CUBIN_WRITER_H

#include "base/name_table.h"
#include "cubin/layout.h"

#include <elf.h>

struct output_section {
    Elf64_Shdr header;
    struct text contents;
    const uint8_t *borrowed; /* If set, the contents instead: code is too large to copy twice. */
};

/* The indices of a function's sections; 0 for one that it lacks. */
struct function_sections {
    uint32_t info, table, code, shared, parameters;
    uint32_t parameters_symbol;
};

enum { SECTION_NAMES = 1, SYMBOL_NAMES, SYMBOLS };

struct writer {
    const struct cubin *cubin;
    struct diagnostic *diagnostic;
    ptxl_status status;
    struct output_section *sections;
    uint32_t section_count;
    uint32_t lines, info, compatibility, call_graph, addresses, constants, initialised, zeroed, reserved;
    struct function_sections *functions;
    uint64_t *variable_offsets;
    uint32_t *line_places;
    struct name_table symbols;
};

static inline struct text *writer_contents(struct writer *writer, uint32_t section)
{
    return &writer->sections[section].contents;
}

uint32_t writer_symbol(struct writer *writer, const char *name);
/* Adds it to the symbols' names, and gives its offset there. */
uint32_t writer_string(struct writer *writer, const char *string);

/* Fills the sections of attributes and the call graph, once the symbols are numbered. */
void write_info(struct writer *writer);

#endif
