#include "sass/program.h"

#include "sass/callees.h"

#include <stdlib.h>
#include <string.h>

bool sass_calls_indirectly(const struct sass_instruction *instruction)
{
    unsigned count = instruction->operand_count;
    return sass_is(instruction, "CALL") && count > 1 && instruction->operands[count - 2].kind <= SASS_UNIFORM;
}

const struct sass_architecture *sass_architecture_of(const struct cubin *cubin, struct diagnostic *diagnostic)
{
    if (cubin->sm == SASS_PROGRAM_SM)
        return sass_architecture_find(cubin->sm, diagnostic);
    fail(diagnostic, PTXL_ERROR_INPUT, "this cubin is for sm_%u, but only sm_90's instructions are known", cubin->sm);
    return NULL;
}

static bool add_edge(struct sass_listing *listing, uint32_t from, int64_t offset)
{
    uint64_t to = (uint64_t)offset / SASS_WORD_SIZE;
    return to >= listing->instructions.count || ARRAY_PUSH(&listing->edges, (struct sass_edge){from, (uint32_t)to});
}

/* After a register, a target is only the base that the register is added to. */
static bool add_edges_from(struct sass_listing *listing, const struct cubin_function *function, uint32_t index)
{
    const struct sass_instruction *instruction = &listing->instructions.items[index];
    if (!instruction->form || !instruction->operand_count)
        return true;
    const struct sass_operand *last = &instruction->operands[instruction->operand_count - 1];
    if (last->kind != SASS_TARGET || sass_is(instruction, "RET") || sass_is(instruction, "BRX"))
        return true;
    if (!sass_calls_indirectly(instruction))
        return add_edge(listing, index, last->value);
    for (uint32_t i = 0; i < function->subroutines.count; i++)
        if (!add_edge(listing, index, function->subroutines.items[i].offset))
            return false;
    return true;
}

bool sass_listing_connect(struct sass_listing *listing, const struct cubin_function *function)
{
    listing->edges.count = 0;
    for (uint32_t i = 0; i < listing->instructions.count; i++) {
        sass_prefetch(listing->instructions.items, i, listing->instructions.count);
        if (!add_edges_from(listing, function, i))
            return false;
    }
    for (uint32_t i = 0; i < function->marks.count; i++) {
        const struct cubin_mark *mark = &function->marks.items[i];
        for (uint32_t j = 0; mark->kind->id == CUBIN_BRANCH_TARGETS && j < mark->count; j++)
            if (!add_edge(listing, mark->offset / SASS_WORD_SIZE, mark->values[j]))
                return false;
    }
    listing->code = (struct sass_code){.sm = SASS_PROGRAM_SM,
                                       .instructions = listing->instructions.items,
                                       .count = listing->instructions.count,
                                       .edges = listing->edges.items,
                                       .edge_count = listing->edges.count,
                                       .register_count = function->registers,
                                       .is_kernel = function->is_kernel};
    return true;
}

bool sass_listing_decode(struct sass_listing *listing, const struct sass_architecture *architecture,
                         const struct cubin_function *function)
{
    listing->instructions.count = 0;
    if (!ARRAY_RESERVE(&listing->instructions, function->code.size / SASS_WORD_SIZE) || !listing->instructions.items)
        return false;
    for (size_t offset = 0; offset < function->code.size; offset += SASS_WORD_SIZE) {
        struct sass_instruction *instruction = &listing->instructions.items[listing->instructions.count++];
        struct sass_word word;
        memcpy(&word, function->code.bytes + offset, sizeof word);
        if (!sass_decode(architecture, word, offset, instruction))
            *instruction =
                (struct sass_instruction){.opcode = word, .guard = SASS_PT, .control = sass_control_of(word)};
    }
    return sass_listing_connect(listing, function);
}

void sass_listing_release(struct sass_listing *listing)
{
    free(listing->instructions.items);
    free(listing->edges.items);
    *listing = (struct sass_listing){0};
}

struct checked_cubin {
    const struct cubin *cubin;
    const struct sass_listener *listener;
};

static void report_resources(void *user, uint32_t function, struct diagnostic *fault)
{
    const struct checked_cubin *checked = user;
    struct diagnostic report;
    fail(&report, PTXL_ERROR_INPUT, "%.900s: %.1100s", checked->cubin->functions.items[function].name, fault->message);
    checked->listener->hazard(checked->listener->user, &report);
}

ptxl_status sass_check_cubin(const struct cubin *cubin, const struct sass_listener *listener,
                             struct diagnostic *diagnostic)
{
    const struct sass_architecture *architecture = sass_architecture_of(cubin, diagnostic);
    struct sass_listing listing = {0};
    ptxl_status status = architecture ? PTXL_OK : diagnostic->status;
    for (uint32_t i = 0; i < cubin->functions.count && !status; i++) {
        const struct cubin_function *function = &cubin->functions.items[i];
        struct sass_hazards hazards = {0};
        status = sass_listing_decode(&listing, architecture, function)
                     ? sass_check_hazards(&listing.code, &hazards, diagnostic)
                     : fail_memory(diagnostic);
        for (const struct sass_hazard *hazard = hazards.items;
             !status && hazard && hazard < hazards.items + hazards.count; hazard++) {
            struct diagnostic report;
            fail(&report, PTXL_ERROR_INPUT,
                 hazard->producer == hazard->instruction ? "%.1800s+0x%x: %s" : "%.1800s+0x%x: %s (see +0x%x)",
                 function->name, hazard->instruction * SASS_WORD_SIZE, hazard->message,
                 hazard->producer * SASS_WORD_SIZE);
            listener->hazard(listener->user, &report);
        }
    }
    sass_listing_release(&listing);
    if (!status &&
        !sass_check_resources(cubin, architecture, report_resources, &(struct checked_cubin){cubin, listener}))
        return fail_memory(diagnostic);
    return status;
}
