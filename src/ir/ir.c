#include "ir/ir.h"

#include <stdlib.h>

void ir_module_free(struct ir_module *module)
{
    if (!module)
        return;
#define RELEASE(element, name) region_free(&module->region, module->pools.name.items);
    IR_POOLS(RELEASE)
#undef RELEASE
    free(module->opcodes.items);
    region_free(&module->region, module->variables.items);
    region_free(&module->region, module->functions.items);
    region_free(&module->region, module->names.items);
    region_free(&module->region, module->indirect_targets.items);
    region_free(&module->region, module->notes.items);
    region_free(&module->region, module->texts.items);
    arena_release(&module->arena);
    region_release(&module->region);
    free(module);
}

bool ir_has_inline_sass(const struct ir_module *module)
{
    for (uint32_t i = 0; i < module->functions.count; i++)
        if (module->functions.items[i].sass_line)
            return true;
    return false;
}
