/* PTX, and all that follows a load: printing, bytecode, quick's code, and a launch on both simulators. */
#include "base/numbers.h"
#include "fuzz/exercise.h"
#include "inject/outline.h"
#include "interp/interp.h"
#include "ptx/ptx.h"
#include "runtime/module.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_KERNELS = 3 };

/* Native compiles the printed text. */
static void print_and_parse(const struct ir_module *ir)
{
    struct text text = {0};
    struct ir_module *again = NULL;
    struct diagnostic diagnostic;
    struct ptx_print_options options = {.kernel = IR_NO_INDEX};
    if (!ptx_print(ir, &options, &text, &diagnostic) && ptx_parse(text.bytes, text.size, &again, &diagnostic) &&
        diagnostic.status != PTXL_ERROR_MEMORY)
        fuzz_fail("the printed text is refused at line %u: %s", diagnostic.line, diagnostic.message);
    ir_module_free(again);
    text_release(&text);
}

static void print_and_lower(const ptxl_kernel *kernel, uint32_t threads)
{
    const struct ir_module *ir = kernel->view.module;
    struct text text = {0};
    struct diagnostic diagnostic;
    struct ptx_print_options options = {
        .kernel = kernel->view.function, .forbid_fusing = true, .mend_guards = true, .global_table = "table"};
    ptx_print(ir, &options, &text, &diagnostic);
    interp_lower_offline(ir, kernel->view.function, threads, NULL, &diagnostic);
    text_release(&text);
}

/* Quick's code has no hazard, unless inline SASS brings its own control codes. */
static void compile(ptxl_module *module)
{
    void *bytes;
    size_t size;
    ptxl_cubin *cubin = NULL;
    ptxl_error *error;
    if (succeeded(ptxl_compile(module, PTXL_ENGINE_QUICK, &bytes, &size, &error), &error) &&
        must_succeed("reading quick's cubin", ptxl_cubin_read(bytes, size, NULL, &cubin, &error), &error) &&
        !ir_has_inline_sass(module->ir))
        must_succeed("checking quick's code", ptxl_cubin_check(cubin, NULL, &error), &error);
    ptxl_cubin_free(cubin);
    ptxl_free(bytes);
}

/* `build` and `exec` take text apart before it has been checked. */
static void extract_first_kernel(const uint8_t *data, size_t size)
{
    struct text source = {0}, extract = {0};
    struct outline outline = {0};
    text_append(&source, data, size);
    ptx_mentions_sass(&source);
    REQUIRE(outline_read(&source, &outline));
    for (uint32_t i = 0; i < outline.items.count && !extract.size; i++)
        if (item_is_defined_kernel(&outline.items.items[i]))
            outline_extract(&outline, &outline.items.items[i], &extract);
    outline_release(&outline);
    text_release(&extract);
    text_release(&source);
}

/* A module's own copy has room to spare, which would hide a read past its end. */
static void parse_without_slack(const uint8_t *data, size_t size)
{
    char *copy = strndup((const char *)data, size);
    struct ir_module *module;
    struct diagnostic diagnostic;
    REQUIRE(copy);
    ptx_parse(copy, strlen(copy), &module, &diagnostic);
    ir_module_free(module);
    free(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    extract_first_kernel(data, size);
    parse_without_slack(data, size);
    ptxl_module *module = exercise_load(data, size, PTXL_LANGUAGE_PTX);
    if (!module)
        return 0;
    REQUIRE(strlen(module->source.bytes) == module->source.size);
    print_and_parse(module->ir);
    for (size_t i = 0; i < MIN(ptxl_module_kernel_count(module), MOST_KERNELS); i++)
        print_and_lower(ptxl_module_kernel(module, i), size % 2 ? 32 : 1024);
    compile(module);
    exercise_kernels(module, PTXL_ENGINE_CPU);
    exercise_kernels(module, PTXL_ENGINE_QUICK_CPU);
    ptxl_module_free(module);
    return 0;
}
