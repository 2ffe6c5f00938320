/* What the two halves of the printer share. */
#ifndef PTXLAB_PTX_PRINTER_H
#define PTXLAB_PTX_PRINTER_H

#include "ptx/ptx.h"

struct printer {
    const struct ir_module *module;
    const struct ptx_print_options *options;
    struct text *text;
    uint32_t line;
    uint32_t variables_seen;
    const struct ir_function *function;
    uint32_t *table_entries; /* By variable: its place in options->global_table. NULL if there is no table. */
    uint32_t addresses;      /* How many the current instruction has taken from the table so far. */
};

void print_number(struct text *text, uint64_t number);
/* With its semicolon. */
void print_instruction(struct printer *printer, const struct ir_instruction *instruction);

#endif
