#include "ir/ir.h"

#include <stdlib.h>

void ir_module_free(struct ir_module *module)
{
    if (!module)
        return;
#define RELEASE(element, name) free(module->pools.name.items);
    IR_POOLS(RELEASE)
#undef RELEASE
    free(module->opcodes.items);
    free(module->variables.items);
    free(module->functions.items);
    free(module->names.items);
    free(module->indirect_targets.items);
    free(module->notes.items);
    free(module->texts.items);
    arena_release(&module->arena);
    free(module);
}

bool ir_has_inline_sass(const struct ir_module *module)
{
    for (uint32_t i = 0; i < module->functions.count; i++)
        if (module->functions.items[i].sass_line)
            return true;
    return false;
}
