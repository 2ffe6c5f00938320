/* PTX text to IR and back. */
#ifndef PTXLAB_PTX_PTX_H
#define PTXLAB_PTX_PTX_H

#include "base/text.h"
#include "ir/ir.h"

enum {
    PTX_MAX_BYTES = 1 << 30,
    PTX_MAX_NESTING = 1000,
    PTX_MAX_REGISTERS = 1 << 24, /* In a function. */
    PTX_MAX_MODULE_REGISTERS = 1 << 28,
};

/* Whether ptx_normalize would change nothing, so that text with a NUL after it can be parsed where it lies. */
bool ptx_is_normal(const void *source, size_t size);

/* Appends the source as ptxas wants it, line for line: UTF-16 and UTF-32 decoded, a BOM and trailing NULs dropped,
 * and every line ending a newline. */
ptxl_status ptx_normalize(const void *source, size_t size, struct text *text, struct diagnostic *diagnostic);

/* Parses and checks normalised text, which is not kept. text[size] must be NUL. */
ptxl_status ptx_parse(const char *text, size_t size, struct ir_module **module, struct diagnostic *diagnostic);

/* Appends "\nfile:line: note: ..." for the place that `.loc` gives to this line, and for each place where that was
 * inlined. Appends nothing if there is none. */
void ptx_describe_origin(const struct ir_module *module, uint32_t line, struct text *text);

/* Visits the line of each instruction that `.loc` places, with the place: for inlined code, the outermost caller's.
 * File names are kept in `arena`. False when memory runs out. */
bool ptx_visit_origins(const struct ir_module *module, struct arena *arena,
                       void (*visit)(void *user, uint32_t line, const char *file, uint32_t origin_line), void *user);

/* Appends a file name that a compiler wrote with C's escapes, from after its opening quote. Returns where it ends. */
const char *ptx_unescape(const char *string, struct text *text);

struct ptx_print_options {
    uint32_t kernel;        /* Leave out the code that this kernel cannot reach; IR_NO_INDEX for the whole module. */
    uint32_t version_limit; /* Lower .version to this; 0 for no limit. */
    bool forbid_fusing;     /* Write .rn on every IR_CONTRACTIBLE instruction. */
    bool decline_sass;      /* For NVIDIA's compiler: inline SASS in the code that is kept is PTXL_ERROR_DECLINED. */
    /* If set, gives the PTX to print in place of a sass statement. In that, %K is its Kth register and %% is %. */
    const char *(*sass_stand_in)(void *user, const struct ir_instruction *statement);
    void *sass_user;
    bool mend_guards; /* Branch around a guarded IR_GUARD_MISCOMPILED instruction. */
    /* If set, .global variables are not defined. Code takes their addresses from a `.const .u64` array of this name,
     * which has one entry for each IR_STORAGE_GLOBAL variable, in order. Relocations in .const are left as zeros,
     * and every .const variable stands at module scope under its ir_variable.name. */
    const char *global_table;
    bool table_in_global; /* Makes that array .global, for a module whose constant bank is full. */
    /* If set, it is called before and after each instruction, and may append statements with no line break. */
    void (*annotate)(void *user, const struct ir_function *function, uint32_t instruction, bool after,
                     struct text *text);
    void *user;
};

/* Appends ASCII PTX that means the same. Kernels and module variables keep their names exactly, and every
 * statement keeps its line, so the lines in ptxas's messages are the source's. */
ptxl_status ptx_print(const struct ir_module *module, const struct ptx_print_options *options, struct text *text,
                      struct diagnostic *diagnostic);

#endif
