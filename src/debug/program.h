/* What the debugger knows of the code, in the same terms for PTX and for SASS: lines, labels and names. */
#ifndef PTXLAB_DEBUG_PROGRAM_H
#define PTXLAB_DEBUG_PROGRAM_H

#include "base/text.h"
#include "engine/stepper.h"

enum debug_trait {
    DEBUG_BRANCHES = 1 << 0,
    DEBUG_POLLS = 1 << 1,   /* A thread that waits for another runs such instructions. */
    DEBUG_STRONG = 1 << 2,  /* A volatile, ordered or atomic access, which does not race with its like. */
    DEBUG_ORDERS = 1 << 3,  /* A fence, an acquire or a release. */
    DEBUG_UPDATES = 1 << 4, /* It reads the memory that it writes. */
    DEBUG_BARRIER = 1 << 5,
};

struct debug_instruction {
    uint32_t line;
    uint32_t traits;
};

struct debug_label {
    const char *name;
    uint32_t instruction;
};

struct debug_function {
    const char *name;
    const char *title; /* For a mangled name that is reached, its C++ form; else the same. */
    bool reached;      /* From the kernel. */
    uint32_t written;  /* How many of its instructions stand in the source; the rest were added. */
    ARRAY(struct debug_instruction) instructions;
    ARRAY(struct debug_label) labels;
};

struct debug_origin {
    const char *file; /* NULL for none. */
    uint32_t line;
};

enum debug_symbol_kind {
    DEBUG_REGISTER,
    DEBUG_SPECIAL,   /* index: enum ir_special */
    DEBUG_VARIABLE,  /* It stands for `address`. */
    DEBUG_AUTOMATIC, /* It stands for the thread's frame plus `address`. */
    DEBUG_PARAMETER, /* It stands for its value, at offset `index` in the parameter block. */
};

struct debug_symbol {
    enum debug_symbol_kind kind;
    enum ir_type type; /* A variable's is that of its elements. */
    enum ir_space space;
    uint32_t function, index, part; /* A register, as the stepper takes it. */
    uint64_t address;
};

struct debug_program;

struct debug_language {
    /* `name` ends with a NUL. */
    bool (*find)(struct debug_program *program, struct stepper_site site, const char *name,
                 struct debug_symbol *symbol);
    /* As ptxl_debug_registers describes. */
    void (*list_registers)(struct debug_program *program, struct stepper_site site, uint32_t limit, struct text *names);
    /* False if the instruction has no guard. */
    bool (*guard)(struct debug_program *program, struct stepper_site site, struct debug_symbol *guard, bool *negated);
    void (*release)(struct debug_program *program);
};

/* A zeroed one is empty. Release it even after a failure. */
struct debug_program {
    const struct debug_language *language;
    void *details; /* The language's own. */
    struct arena arena;
    const struct text *source;
    uint32_t line_count;
    struct debug_origin *origins; /* By line. */
    uint32_t kernel;
    bool is_scheduled; /* The instructions of neighbouring source lines are mingled. */
    ARRAY(struct debug_function) functions;
};

/* Both give false when memory runs out. The first sets the source, and is called by the languages. */
bool debug_program_start(struct debug_program *program, const struct text *source);
bool debug_program_from_ptx(struct debug_program *program, const struct engine_kernel *kernel,
                            const struct text *source);
struct cubin;
/* `kernel` gives only the name and the parameters. */
ptxl_status debug_program_from_sass(struct debug_program *program, const struct cubin *cubin,
                                    const struct engine_kernel *kernel, const struct text *source,
                                    struct diagnostic *diagnostic);
/* Sets each function's title. False when memory runs out. */
bool debug_program_demangle(struct debug_program *program);
void debug_program_release(struct debug_program *program);

/* The type that a value of a declared type is shown as. */
enum ir_type debug_shown_type(enum ir_type type);
/* `start` is the address of the first parameter. */
struct debug_symbol debug_parameter_symbol(const struct ir_variable *parameter, uint64_t start);

static inline const struct debug_instruction *debug_instruction_at(const struct debug_program *program,
                                                                   struct stepper_site site)
{
    return &program->functions.items[site.function].instructions.items[site.instruction];
}

static inline bool debug_same_site(struct stepper_site a, struct stepper_site b)
{
    return a.function == b.function && a.instruction == b.instruction;
}

typedef ARRAY(struct stepper_site) site_list;

/* Adds the instructions that a breakpoint's place names: one, or for a line that `.loc` names, the start of each copy
 * that unrolling or inlining has made. A label is looked for in `function` first. */
ptxl_status debug_find_place(const struct debug_program *program, const char *place, uint32_t function,
                             site_list *sites, struct diagnostic *diagnostic);

#endif
