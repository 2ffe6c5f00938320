#include "inject/relocatable.h"

#include "base/numbers.h"
#include "cubin/patch.h"
#include "inject/graft.h"
#include "inject/merge.h"
#include "sass/program.h"

#include <stdlib.h>

/* After the kernel's name: a .const array that takes the place of the donor's bank of addresses. */
#define ADDRESSES "$addresses"

static const struct cubin_variable *find_variable(const struct cubin *cubin, const char *name)
{
    for (uint32_t i = 0; i < cubin->variables.count; i++)
        if (cubin->variables.items[i].space != CUBIN_EXTERN_FUNCTION &&
            strcmp(cubin->variables.items[i].name, name) == 0)
            return &cubin->variables.items[i];
    return NULL;
}

/* One that holds addresses can only be the program's, and so is only declared. */
static void put_variable(const struct outline *program, const struct cubin_variable *variable, struct text *ptx)
{
    bool is_extern = variable->space == CUBIN_EXTERN_DATA || variable->data.relocations.count;
    text_format(ptx, "%s.%s .align %u .b8 %s[%llu]", is_extern ? ".extern " : "",
                variable->space == CUBIN_SPACE_CONST ? "const" : "global", MAX(variable->alignment, 1), variable->name,
                (unsigned long long)MAX(variable->data.size, 1));
    bool has_value = !is_extern && variable->data.bytes && variable->data.size &&
                     (is_compilers_variable(variable->name) || !find_program_variable(program, variable->name));
    for (uint64_t i = 0; has_value && i < variable->data.size; i++)
        text_format(ptx, i ? ", %u" : " = {%u", variable->data.bytes[i]);
    text_put(ptx, has_value ? "};\n" : ";\n");
}

static void put_addresses(const char *kernel, const struct cubin *donor, struct text *ptx)
{
    const struct cubin_data *bank = &donor->addresses;
    text_format(ptx, ".const .align 8 .u64 %s" ADDRESSES "[] = {", kernel);
    for (uint32_t offset = 0, next = 0; offset < bank->size; offset += SLOT_BYTES) {
        while (next < bank->relocations.count && bank->relocations.items[next].offset < offset)
            next++;
        const struct cubin_relocation *slot = next < bank->relocations.count ? &bank->relocations.items[next] : NULL;
        if (slot && slot->offset == offset && find_variable(donor, slot->symbol))
            text_format(ptx, "generic(%s)+%lld, ", slot->symbol, (long long)slot->addend);
        else
            text_put(ptx, "0, ");
    }
    text_put(ptx, "0};\n");
}

/* ptxas keeps a constant, and the linker gives shared memory, only if some code uses it. */
void relocatable_put_stand_in(const struct outline *program, const struct item *kernel, const struct cubin *donor,
                              uint32_t entry, struct text *ptx)
{
    const struct cubin_function *code = &donor->functions.items[entry];
    outline_put_header(program, ptx);
    for (uint32_t i = 0; i < donor->variables.count; i++)
        if (donor->variables.items[i].space != CUBIN_EXTERN_FUNCTION)
            put_variable(program, &donor->variables.items[i], ptx);
    put_addresses(kernel->name, donor, ptx);
    text_format(
        ptx, "%.*s{ .reg .u64 $at; .reg .u32 $byte; ld.const.u64 $at, [%s" ADDRESSES "]; st.volatile.u64 [$at], $at;\n",
        (int)item_heading(kernel).length, kernel->bare, kernel->name);
    for (uint32_t i = 0; i < donor->variables.count; i++)
        if (donor->variables.items[i].space == CUBIN_SPACE_CONST)
            text_format(ptx, "ld.const.u8 $byte, [%s]; st.volatile.u32 [$at], $byte;\n",
                        donor->variables.items[i].name);
    if (code->shared_bytes)
        text_format(ptx, ".shared .align %u .b8 $room[%u]; st.volatile.shared.u8 [$room], 0;\n",
                    MAX(code->shared_alignment, 1),
                    MAX(code->shared_bytes, CUBIN_RESERVED_SHARED_BYTES + 1) - CUBIN_RESERVED_SHARED_BYTES);
    text_put(ptx, "trap; }\n");
}

/* With an index register, the offset may mean any constant. NULL unless there is no doubt. */
static const struct cubin_variable *constant_at(const struct cubin *donor, const struct sass_operand *operand)
{
    bool is_indexed = operand->number != SASS_RZ || operand->flags & SASS_ADDS_UNIFORM;
    const struct cubin_variable *found = NULL;
    unsigned count = 0;
    FOR_EACH_ITEM (at, &donor->variables)
        if (at->space == CUBIN_SPACE_CONST &&
            (is_indexed || (uint64_t)(uint16_t)operand->value - at->offset < at->data.size))
            found = at, count++;
    return count == 1 ? found : NULL;
}

static ptxl_status relocate_word(const struct cubin *donor, const char *addresses, struct sass_word *word,
                                 uint32_t offset, struct cubin_data *code, struct diagnostic *diagnostic)
{
    const struct sass_architecture *architecture = sass_architecture_of(donor, diagnostic);
    struct sass_instruction instruction;
    if (!architecture)
        return diagnostic->status;
    bool known = sass_decode(architecture, *word, offset, &instruction);
    for (unsigned i = 0; known && i < instruction.operand_count; i++) {
        struct sass_operand *operand = &instruction.operands[i];
        if (operand->kind != SASS_CONSTANT || (operand->bank == 0 && operand->value != GENERIC_CONSTANTS))
            continue;
        const struct cubin_variable *constant = operand->bank == CONSTANT_BANK ? constant_at(donor, operand) : NULL;
        if ((!constant && operand->bank != ADDRESS_BANK) ||
            !(sass_is(&instruction, "LDC") || sass_is(&instruction, "ULDC")))
            return fail(
                diagnostic, PTXL_ERROR_INPUT,
                "with -rdc=true, a constant is read by LDC or ULDC, and with an index only if the file declares "
                "no other; the instruction at 0x%x does otherwise",
                offset);
        struct cubin_relocation relocation = {offset, CUBIN_CONSTANT_FIELD, constant ? constant->name : addresses,
                                              (uint16_t)operand->value - (constant ? (int64_t)constant->offset : 0)};
        operand->bank = CONSTANT_BANK;
        operand->value = 0;
        return ARRAY_PUSH(&code->relocations, relocation) ? sass_encode(&instruction, offset, word, diagnostic)
                                                          : fail_memory(diagnostic);
    }
    return PTXL_OK;
}

ptxl_status relocatable_graft(struct text *file, const char *kernel, const struct cubin *donor, uint32_t entry,
                              struct diagnostic *diagnostic)
{
    struct cubin_function function = donor->functions.items[entry];
    bool calls_out = function.code.relocations.count || function.table.size;
    for (uint32_t i = 0; i < function.links.count; i++)
        calls_out |= function.links.items[i].kind == CUBIN_IMPORTS;
    if (calls_out)
        return fail(diagnostic, PTXL_ERROR_INPUT,
                    "with -rdc=true, machine code cannot have a table or call a function outside itself; write the "
                    "kernel as PTX, with `sass { ... }` for its instructions, or build without -rdc");
    struct text addresses = {0}, code = {0};
    text_format(&addresses, "%s" ADDRESSES, kernel);
    text_append(&code, function.code.bytes, function.code.size);
    function.name = kernel;
    function.code = (struct cubin_data){.bytes = (const uint8_t *)code.bytes, .size = code.size};
    ptxl_status status = addresses.failed || code.failed ? fail_memory(diagnostic) : PTXL_OK;
    for (uint32_t offset = 0; offset < code.size && !status; offset += SASS_WORD_SIZE)
        status = relocate_word(donor, addresses.bytes, (struct sass_word *)(code.bytes + offset), offset,
                               &function.code, diagnostic);
    if (!status)
        status = patch_kernel(file, &function, is_same_variable, diagnostic);
    free(function.code.relocations.items);
    text_release(&addresses);
    text_release(&code);
    return status;
}
