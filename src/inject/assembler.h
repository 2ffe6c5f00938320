/* A stand-in for ptxas, which also takes inline SASS. */
#ifndef PTXLAB_INJECT_ASSEMBLER_H
#define PTXLAB_INJECT_ASSEMBLER_H

#include "native/native.h"

/* What a ptxas command line asks for. Its strings are borrowed from that. */
struct assembly {
    char **arguments; /* Without the program's name. */
    const char *input;
    const char *output;
    struct architecture architecture;
    bool only_checks; /* The architecture is a virtual one. */
    bool relocatable;
    bool debug;
    bool verbose;
    bool asks_version;
    unsigned max_registers;
    const char *beyond_quick; /* The first argument that only ptxas can honour, or NULL. */

    /* The caller's to set. */
    const char *ptxas;      /* The real one; NULL if there is none. */
    const char *substitute; /* A file to compile in place of the input, or NULL. */
    const char *name;       /* What messages call the input, or NULL. */
    bool prefers_quick;
    bool explains; /* Say why quick was not used. */
};

void assembly_read(char **arguments, struct assembly *assembly);
/* Gives the exit status. */
int assembly_run(const struct assembly *assembly);

/* PTXL_ERROR_DECLINED if quick's code might overflow a stack that ptxas's would not. */
ptxl_status check_stack_is_bounded(const struct ir_module *module, struct diagnostic *diagnostic);

#endif
