/* The PTX that the driver loads for a module that runs on interp: its variables, and kernels that only trap. */
#include "inject/preload/preload.h"
#include "interp/interp.h"

enum { USUAL_BLOCK_THREADS = 256 };

static ptxl_status check_module(const struct ir_module *module, struct diagnostic *diagnostic)
{
    if (native_takes_engine_addresses(module))
        return fail(diagnostic, PTXL_ERROR_DECLINED,
                    "interp cannot share the address of a function or a constant with the driver");
    FOR_EACH_ITEM (at, &module->variables)
        if (at->function != IR_NO_INDEX && (at->storage == IR_STORAGE_GLOBAL || at->storage == IR_STORAGE_CONST))
            return fail_at(diagnostic, PTXL_ERROR_DECLINED, at->line, 0, "interp cannot reach %s inside its function",
                           at->name);
    for (uint32_t i = 0; i < module->functions.count; i++) {
        const struct ir_function *function = &module->functions.items[i];
        if (function->is_kernel && function->is_defined &&
            interp_lower_offline(module, i, USUAL_BLOCK_THREADS, NULL, diagnostic))
            return diagnostic->status;
    }
    return PTXL_OK;
}

ptxl_status interpret_make_stubs(const struct image *image, const struct ir_module *module, struct text *stubs,
                                 struct diagnostic *diagnostic)
{
    if (check_module(module, diagnostic))
        return diagnostic->status;
    struct outline outline;
    stubs->failed = !outline_read(&image->ptx, &outline);
    outline_put_header(&outline, stubs);
    FOR_EACH_ITEM (item, &outline.items) {
        if (item->kind == ITEM_VARIABLE)
            text_format(stubs, "%.*s\n", (int)item->text.length, item->text.start);
        else if (item_is_defined_kernel(item))
            text_format(stubs, "%.*s{ trap; }\n", (int)(item->body - item->text.start), item->text.start);
    }
    outline_release(&outline);
    return stubs->failed ? fail_memory(diagnostic) : PTXL_OK;
}
