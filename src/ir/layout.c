#include "ir/layout.h"

#include "base/numbers.h"

#include <stdlib.h>

enum mark { UNSEEN, OPEN, CLOSED };

struct visit {
    uint32_t node;
    uint32_t next_edge;
};

/* A depth-first walk of the call graph. One extra node stands between all indirect calls and all their targets, which
 * keeps the number of edges linear. */
struct walk {
    const struct ir_module *module;
    struct ir_layout *layout;
    uint32_t indirect_node;
    uint8_t *marks; /* enum mark: the nodes', then the variables'. */
    ARRAY(struct visit) path;
    ARRAY(uint32_t) dynamic_arrays;
    uint64_t shared_bytes;
};

static bool reach_node(struct walk *walk, uint32_t node)
{
    walk->layout->recursive |= walk->marks[node] == OPEN;
    if (walk->marks[node] != UNSEEN)
        return true;
    walk->marks[node] = OPEN;
    return ARRAY_PUSH(&walk->path, (struct visit){node, 0});
}

static bool reach_variable(struct walk *walk, uint32_t index)
{
    const struct ir_variable *variable = &walk->module->variables.items[index];
    uint8_t *mark = &walk->marks[(size_t)walk->indirect_node + 1 + index];
    if (variable->storage != IR_STORAGE_SHARED || *mark != UNSEEN)
        return true;
    *mark = CLOSED;
    if (variable->is_extern)
        return ARRAY_PUSH(&walk->dynamic_arrays, index);
    uint64_t offset = align_up(walk->shared_bytes, variable->alignment);
    walk->layout->shared_offsets[index] = (uint32_t)offset;
    walk->shared_bytes = MIN(offset + variable->size, UINT32_MAX);
    return true;
}

static bool step(struct walk *walk)
{
    const struct ir_module *module = walk->module;
    struct visit *visit = &walk->path.items[walk->path.count - 1];
    uint32_t node = visit->node, edge = visit->next_edge++;
    if (node == walk->indirect_node) {
        if (edge < module->indirect_targets.count)
            return reach_node(walk, module->indirect_targets.items[edge]);
    } else {
        const struct ir_function *function = &module->functions.items[node];
        if (edge < function->references.count) {
            struct ir_operand reference = function->references.items[edge];
            if (reference.kind == IR_OPERAND_VARIABLE)
                return reach_variable(walk, reference.index);
            /* A kernel is named only to be launched on its own. */
            return module->functions.items[reference.index].is_kernel || reach_node(walk, reference.index);
        }
        if (edge == function->references.count && function->calls_indirectly)
            return reach_node(walk, walk->indirect_node);
    }
    walk->path.count--;
    walk->marks[node] = CLOSED;
    return node == walk->indirect_node || ARRAY_PUSH(&walk->layout->functions, node);
}

/* The dynamic arrays all begin at one place, which suits the most demanding of them. */
static void place_dynamic_arrays(struct walk *walk)
{
    for (uint32_t i = 0; i < walk->dynamic_arrays.count; i++) {
        uint32_t alignment = walk->module->variables.items[walk->dynamic_arrays.items[i]].alignment;
        walk->shared_bytes = align_up(walk->shared_bytes, alignment);
    }
    walk->layout->shared_bytes = (uint32_t)walk->shared_bytes;
    for (uint32_t i = 0; i < walk->dynamic_arrays.count; i++)
        walk->layout->shared_offsets[walk->dynamic_arrays.items[i]] = walk->layout->shared_bytes;
}

ptxl_status ir_layout_kernel(const struct ir_module *module, uint32_t kernel, struct ir_layout *layout,
                             struct diagnostic *diagnostic)
{
    /* Large zeroed blocks come untouched from the system, so the parts that the kernel never reaches cost nothing. */
    *layout = (struct ir_layout){.shared_offsets = calloc((size_t)module->variables.count + 1, sizeof(uint32_t))};
    struct walk walk = {.module = module, .layout = layout, .indirect_node = module->functions.count};
    walk.marks = calloc((size_t)module->functions.count + 1 + module->variables.count, 1);
    bool fits = layout->shared_offsets && walk.marks && reach_node(&walk, kernel);
    while (fits && walk.path.count)
        fits = step(&walk);
    if (fits)
        place_dynamic_arrays(&walk);
    free(walk.marks);
    free(walk.path.items);
    free(walk.dynamic_arrays.items);
    if (fits && walk.shared_bytes <= INT32_MAX)
        return PTXL_OK;
    ir_layout_release(layout);
    if (!fits)
        return fail_memory(diagnostic);
    const struct ir_function *function = &module->functions.items[kernel];
    return fail_at(diagnostic, PTXL_ERROR_LIMIT, function->line, 0,
                   "the .shared variables of '%s' take 2 GiB or more, which no GPU has", function->name);
}

void ir_layout_release(struct ir_layout *layout)
{
    free(layout->functions.items);
    free(layout->shared_offsets);
    *layout = (struct ir_layout){0};
}
