/* What the engine can say with no GPU. */
#include "interp/interp.h"
#include "interp/lower.h"
#include "interp/select.h"

#include <stdlib.h>

enum { OFFLINE_THREADS = 1 << 20 };

static const struct gpu h100 = {.sm = 90,
                                .multiprocessors = 132,
                                .shared_per_multiprocessor = 228 * 1024,
                                .shared_per_block = 227 * 1024,
                                .shared_reserved_per_block = 1024};

bool interp_takes(const struct ir_opcode *opcode)
{
    return !(opcode->properties & (IR_NATIVE_ONLY | IR_QUICK_ONLY | IR_NOT_INTERPRETED)) &&
           opcode->minimum_sm <= h100.sm;
}

ptxl_status interp_lower_offline(const struct ir_module *module, uint32_t function, uint32_t threads,
                                 struct text *listing, struct diagnostic *diagnostic)
{
    struct ir_layout layout;
    ptxl_status status = ir_layout_kernel(module, function, &layout, diagnostic);
    if (status)
        return status;
    uint64_t *addresses = calloc(module->variables.count + (size_t)1, sizeof *addresses);
    struct engine_kernel kernel = {module, function, &layout, addresses, 0};
    struct shape shape = {.blocks = OFFLINE_THREADS / threads, .threads = threads, .shared_bytes = layout.shared_bytes};
    struct bytecode bytecode = {0};
    status = addresses ? lower_kernel(&kernel, &h100, h100.sm, shape, listing, &bytecode, diagnostic)
                       : fail_memory(diagnostic);
    if (!status && listing)
        text_format(listing, "interpreter %s, %u slots, %u bytes of code\n",
                    interpreters[bytecode.plan.interpreter].name, bytecode.plan.slots, bytecode.code_bytes);
    free(bytecode.bytes);
    free(addresses);
    ir_layout_release(&layout);
    return status;
}
