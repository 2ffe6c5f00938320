#include "sass/callees.h"

#include "base/numbers.h"

#include <stdlib.h>

enum { MAX_STACK_BYTES = 512 << 10 };
/* What ptxas declares where it finds recursion. */
#define OPEN_STACK UINT32_MAX

struct search {
    const struct cubin *cubin;
    const struct sass_architecture *architecture;
    struct name_table callees; /* To indices of functions. */
    bool *pointed_at;          /* For each function, whether something holds its address. */
    uint32_t *reached, count;
    uint32_t *visitors, visitor; /* For each function, the last kernel to reach it, counting from 1. */
};

static bool find_callee(const struct search *search, const char *name, uint32_t *index)
{
    return name_table_find(&search->callees, name, strlen(name), index);
}

/* An address inside a function is one to return to. */
static void note_pointers(struct search *search, const struct cubin_data *data)
{
    uint32_t index;
    for (uint32_t i = 0; i < data->relocations.count; i++) {
        const struct cubin_relocation *entry = &data->relocations.items[i];
        if (entry->type != CUBIN_CALLEE && !entry->addend && find_callee(search, entry->symbol, &index))
            search->pointed_at[index] = true;
    }
}

static bool search_open(struct search *search)
{
    const struct cubin *cubin = search->cubin;
    const struct cubin_function *functions = cubin->functions.items;
    size_t room = (size_t)cubin->functions.count + 1;
    search->pointed_at = calloc(room, sizeof *search->pointed_at);
    search->reached = calloc(room, sizeof *search->reached);
    search->visitors = calloc(room, sizeof *search->visitors);
    bool sound = search->pointed_at && search->reached && search->visitors;
    for (uint32_t i = 0; sound && i < cubin->functions.count; i++)
        sound =
            functions[i].is_kernel || name_table_set(&search->callees, functions[i].name, strlen(functions[i].name), i);
    if (!sound)
        return false;
    note_pointers(search, &cubin->addresses);
    for (uint32_t i = 0; i < cubin->variables.count; i++)
        note_pointers(search, &cubin->variables.items[i].data);
    for (uint32_t i = 0; i < cubin->functions.count; i++) {
        note_pointers(search, &functions[i].code);
        note_pointers(search, &functions[i].table);
    }
    return true;
}

static void search_close(struct search *search)
{
    name_table_release(&search->callees);
    free(search->pointed_at);
    free(search->reached);
    free(search->visitors);
}

static void reach(struct search *search, uint32_t index)
{
    if (search->visitors[index] != search->visitor) {
        search->visitors[index] = search->visitor;
        search->reached[search->count++] = index;
    }
}

static void reach_named(struct search *search, const char *name)
{
    uint32_t index;
    if (find_callee(search, name, &index))
        reach(search, index);
}

/* A NULL target stands for any. */
static bool has_link(const struct cubin_function *function, enum cubin_link_kind kind, const char *target)
{
    for (uint32_t i = 0; i < function->links.count; i++)
        if (function->links.items[i].kind == kind && (!target || strcmp(function->links.items[i].target, target) == 0))
            return true;
    return false;
}

/* Calls of the driver's functions go through a register too, but are marked. */
static bool calls_through_pointer(const struct search *search, const struct cubin_function *function)
{
    uint32_t calls = 0, system_calls = 0;
    for (uint64_t offset = 0; offset + SASS_WORD_SIZE <= function->code.size; offset += SASS_WORD_SIZE) {
        struct sass_word word;
        struct sass_instruction instruction;
        memcpy(&word, function->code.bytes + offset, sizeof word);
        const struct sass_form *form = search->architecture->by_opcode[word.low % SASS_OPCODES];
        calls += form && strcmp(form->mnemonic, "CALL") == 0 &&
                 sass_decode(search->architecture, word, offset, &instruction) &&
                 sass_has_modifier(&instruction, "ABS") &&
                 (sass_calls_indirectly(&instruction) ||
                  instruction.operands[instruction.operand_count - 1].kind != SASS_INTEGER);
    }
    for (uint32_t i = 0; i < function->marks.count; i++)
        system_calls += function->marks.items[i].kind->id == CUBIN_SYSTEM_CALLS;
    return calls > system_calls;
}

/* ptxas gives the prototypes that a function calls. Code that does not may call whatever has its address taken. */
static void reach_through_pointers(struct search *search, const struct cubin_function *function)
{
    bool has_prototypes = has_link(function, CUBIN_CALLS_INDIRECTLY, NULL);
    if (!has_prototypes && !calls_through_pointer(search, function))
        return;
    for (uint32_t i = 0; i < search->cubin->functions.count; i++) {
        const struct cubin_function *callee = &search->cubin->functions.items[i];
        bool is_taken = has_link(callee, CUBIN_ADDRESS_TAKEN, NULL);
        bool fits = has_link(function, CUBIN_TAKES_ADDRESS, callee->name) ||
                    (is_taken ? !has_prototypes : search->pointed_at[i]);
        for (uint32_t j = 0; !fits && j < callee->links.count; j++)
            fits = callee->links.items[j].kind == CUBIN_ADDRESS_TAKEN &&
                   has_link(function, CUBIN_CALLS_INDIRECTLY, callee->links.items[j].target);
        if (fits && !callee->is_kernel)
            reach(search, i);
    }
}

/* Fills `reached`, beginning with the kernel. */
static void reach_from(struct search *search, uint32_t kernel)
{
    search->visitor = kernel + 1;
    search->reached[0] = kernel;
    search->count = 1;
    for (uint32_t i = 0; i < search->count && search->callees.count; i++) {
        const struct cubin_function *function = &search->cubin->functions.items[search->reached[i]];
        for (uint32_t j = 0; j < function->links.count; j++)
            if (function->links.items[j].kind == CUBIN_CALLS)
                reach_named(search, function->links.items[j].target);
        for (uint32_t j = 0; j < function->code.relocations.count; j++)
            if (function->code.relocations.items[j].type == CUBIN_CALLEE)
                reach_named(search, function->code.relocations.items[j].symbol);
        reach_through_pointers(search, function);
    }
}

/* The larger of the stack that the search's kernel declares and any frame that it reaches. */
static uint32_t least_stack(const struct search *search, const struct cubin_function *kernel)
{
    uint32_t bytes = kernel->stack_bytes == OPEN_STACK ? 0 : kernel->stack_bytes;
    for (uint32_t i = 0; i < search->count; i++) {
        const struct cubin_function *function = &search->cubin->functions.items[search->reached[i]];
        bytes = MAX(bytes, function->frame_bytes);
        for (uint32_t j = 0; j < function->subroutines.count; j++)
            bytes = MAX(bytes, function->subroutines.items[j].frame_bytes);
    }
    return bytes;
}

static void cover_kernel(const struct search *search, struct cubin_function *kernel)
{
    uint64_t frames = 0;
    for (uint32_t i = 0; i < search->count; i++) {
        const struct cubin_function *function = &search->cubin->functions.items[search->reached[i]];
        kernel->registers = MAX(kernel->registers, function->registers);
        kernel->barriers = MAX(kernel->barriers, function->barriers);
        frames += function->frame_bytes;
        for (uint32_t j = 0; j < function->subroutines.count; j++)
            frames += function->subroutines.items[j].frame_bytes;
    }
    kernel->stack_bytes =
        kernel->stack_bytes ? MAX(kernel->stack_bytes, kernel->frame_bytes) : (uint32_t)MIN(frames, OPEN_STACK - 1);
}

bool sass_cover_callees(struct cubin *cubin, const struct sass_architecture *architecture)
{
    struct search search = {.cubin = cubin, .architecture = architecture};
    bool sound = search_open(&search);
    for (uint32_t i = 0; sound && i < cubin->functions.count; i++)
        if (cubin->functions.items[i].is_kernel) {
            reach_from(&search, i);
            cover_kernel(&search, &cubin->functions.items[i]);
        }
    search_close(&search);
    return sound;
}

static bool find_fault(struct search *search, uint32_t index, struct diagnostic *fault)
{
    const struct cubin_function *function = &search->cubin->functions.items[index];
    if (!function->is_kernel)
        return false;
    const struct cubin_attribute *limit = cubin_find_attribute(&function->attributes, CUBIN_MAX_REGISTERS);
    if (limit && limit->count && limit->values[0] < function->registers)
        return fail(fault, PTXL_ERROR_INPUT, "it has %u registers, but .max_registers is %u", function->registers,
                    limit->values[0]);
    reach_from(search, index);
    uint32_t stack_bytes = least_stack(search, function);
    if (stack_bytes > MAX_STACK_BYTES)
        return fail(fault, PTXL_ERROR_INPUT, "its .frame or .stack needs %u bytes, but a thread has at most %d KiB",
                    stack_bytes, MAX_STACK_BYTES >> 10);
    for (uint32_t i = 1; i < search->count; i++) {
        const struct cubin_function *callee = &search->cubin->functions.items[search->reached[i]];
        if (callee->registers > function->registers)
            return fail(fault, PTXL_ERROR_INPUT, "it declares %u registers, but calls %.900s, which needs %u",
                        function->registers, callee->name, callee->registers);
        if (callee->barriers > function->barriers)
            return fail(fault, PTXL_ERROR_INPUT, "it declares %u barriers, but calls %.900s, which needs %u",
                        function->barriers, callee->name, callee->barriers);
    }
    return false;
}

bool sass_check_resources(const struct cubin *cubin, const struct sass_architecture *architecture,
                          void (*report)(void *user, uint32_t function, struct diagnostic *fault), void *user)
{
    struct search search = {.cubin = cubin, .architecture = architecture};
    bool sound = search_open(&search);
    for (uint32_t i = 0; sound && i < cubin->functions.count; i++) {
        struct diagnostic fault;
        if (find_fault(&search, i, &fault))
            report(user, i, &fault);
    }
    search_close(&search);
    return sound;
}
