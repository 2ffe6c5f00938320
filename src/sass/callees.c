/* The driver sizes a launch by the kernel's own figures, so they have to cover every function that it reaches. */
#include "base/numbers.h"
#include "sass/assembler.h"

#include <stdlib.h>
#include <string.h>

struct search {
    const struct cubin *cubin;
    struct name_table callees; /* To indices of functions. */
    uint32_t *reached, count;
    uint32_t *visitors, visitor; /* For each function, the last kernel to reach it, counting from 1. */
};

static void reach(struct search *search, const char *name)
{
    uint32_t index;
    if (name_table_find(&search->callees, name, strlen(name), &index) && search->visitors[index] != search->visitor) {
        search->visitors[index] = search->visitor;
        search->reached[search->count++] = index;
    }
}

static void reach_callees(struct search *search, const struct cubin_function *function)
{
    bool indirect = false;
    for (uint32_t i = 0; i < function->links.count; i++)
        indirect |= function->links.items[i].kind == CUBIN_CALLS_INDIRECTLY;
    for (uint32_t i = 0; i < function->links.count; i++) {
        const struct cubin_link *link = &function->links.items[i];
        if (link->kind == CUBIN_CALLS || (indirect && link->kind == CUBIN_TAKES_ADDRESS))
            reach(search, link->target);
    }
    for (uint32_t i = 0; i < function->code.relocations.count; i++)
        if (function->code.relocations.items[i].type == CUBIN_CALLEE)
            reach(search, function->code.relocations.items[i].symbol);
}

static void cover_kernel(struct search *search, uint32_t index)
{
    struct cubin_function *kernel = &search->cubin->functions.items[index];
    uint64_t frames = 0;
    search->visitor = index + 1;
    search->reached[0] = index;
    search->count = 1;
    for (uint32_t i = 0; i < search->count; i++) {
        const struct cubin_function *function = &search->cubin->functions.items[search->reached[i]];
        kernel->registers = MAX(kernel->registers, function->registers);
        kernel->barriers = MAX(kernel->barriers, function->barriers);
        frames += function->frame_bytes;
        for (uint32_t j = 0; j < function->subroutines.count; j++)
            frames += function->subroutines.items[j].frame_bytes;
        reach_callees(search, function);
    }
    kernel->stack_bytes =
        kernel->stack_bytes ? MAX(kernel->stack_bytes, kernel->frame_bytes) : (uint32_t)MIN(frames, UINT32_MAX);
}

bool asm_cover_callees(struct assembler *assembler)
{
    const struct cubin_function *functions = assembler->cubin->functions.items;
    uint32_t count = assembler->cubin->functions.count;
    struct search search = {.cubin = assembler->cubin,
                            .reached = calloc((size_t)count + 1, sizeof *search.reached),
                            .visitors = calloc((size_t)count + 1, sizeof *search.visitors)};
    bool sound = search.reached && search.visitors;
    for (uint32_t i = 0; sound && i < count; i++)
        sound =
            functions[i].is_kernel || name_table_set(&search.callees, functions[i].name, strlen(functions[i].name), i);
    for (uint32_t i = 0; sound && i < count; i++)
        if (functions[i].is_kernel)
            cover_kernel(&search, i);
    name_table_release(&search.callees);
    free(search.reached);
    free(search.visitors);
    return sound || scan_fail_memory(&assembler->scanner);
}
