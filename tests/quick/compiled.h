/* Compiles PTX text with quick, and holds what came of it. */
#ifndef PTXLAB_TESTS_QUICK_COMPILED_H
#define PTXLAB_TESTS_QUICK_COMPILED_H

#include "ptx/ptx.h"
#include "quick/image.h"
#include "sass/program.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define HEADER ".version 8.3\n.target sm_90\n.address_size 64\n"

struct compiled {
    struct ir_module *module;
    struct cubin cubin;
    struct text dump;
};

static inline void refuse_hazard(void *user, const struct diagnostic *hazard)
{
    (void)user;
    fail_msg("%s", hazard->message);
}

/* Fails the test unless it compiles. */
static inline struct compiled compile_text(const char *ptx, struct quick_options options, bool checks_hazards)
{
    struct compiled compiled = {0};
    struct diagnostic diagnostic;
    options.dump = &compiled.dump;
    if (ptx_parse(ptx, strlen(ptx), &compiled.module, &diagnostic) ||
        quick_image_for_module(compiled.module, &options, &compiled.cubin, &diagnostic) ||
        (checks_hazards &&
         sass_check_cubin(&compiled.cubin, &(struct sass_listener){refuse_hazard, NULL}, &diagnostic)))
        fail_msg("line %u: %s", diagnostic.line, diagnostic.message);
    return compiled;
}

static inline void release_compiled(struct compiled *compiled)
{
    cubin_release(&compiled->cubin);
    ir_module_free(compiled->module);
    text_release(&compiled->dump);
}

#endif
