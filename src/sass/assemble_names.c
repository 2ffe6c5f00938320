/* Labels, named registers, parameters and symbols. */
#include "base/numbers.h"
#include "cubin/layout.h"
#include "sass/assembler.h"
#include "sass/program_words.h"

#include <stdlib.h>
#include <string.h>

/* What the driver puts in constant bank 0. */
static const struct {
    const char *name;
    uint32_t offset;
} launch_constants[] = {
    {"block_size_x", 0x0}, {"block_size_y", 0x4}, {"block_size_z", 0x8}, {"grid_size_x", 0xc},
    {"grid_size_y", 0x10}, {"grid_size_z", 0x14}, {"stack_top", 0x28},   {"global_descriptor", 0x208},
};

static bool is_register(struct span name)
{
    struct sass_operand unused;
    return asm_read_register(name, &unused) || span_is(name, "RZ") || span_is(name, "URZ") || span_is(name, "PT") ||
           span_is(name, "UPT");
}

bool asm_define_name(struct assembler *assembler, struct span name, struct sass_operand meaning)
{
    /* An operand would still mean the register. A label may come from a symbol, and `(NAME) reaches it. */
    if (meaning.kind != SASS_TARGET && is_register(name))
        return scan_fail(&assembler->scanner, name.bytes, "%.*s is a register already; choose another name",
                         SPAN_ARGUMENTS(name));
    if (name_table_find(&assembler->names, name.bytes, name.length, NULL) || span_is(name, SASS_RETURN_LABEL) ||
        span_is(name, SASS_CALLER_LABEL))
        return scan_fail(&assembler->scanner, name.bytes, "%.*s is already defined in this function",
                         SPAN_ARGUMENTS(name));
    return (name_table_set(&assembler->names, name.bytes, name.length, assembler->meanings.count) &&
            ARRAY_PUSH(&assembler->meanings, meaning)) ||
           scan_fail_memory(&assembler->scanner);
}

bool asm_define_label(struct assembler *assembler, struct span name)
{
    int64_t offset = (int64_t)assembler->statements.count * SASS_WORD_SIZE;
    return asm_define_name(assembler, name, (struct sass_operand){.kind = SASS_TARGET, .symbol = 1, .value = offset});
}

bool asm_define_symbol(struct assembler *assembler, struct span name, uint32_t variable, const char **copy)
{
    if (name_table_find(&assembler->symbols, name.bytes, name.length, NULL))
        return scan_fail(&assembler->scanner, name.bytes, "%.*s is already defined", SPAN_ARGUMENTS(name));
    *copy = arena_copy(&assembler->cubin->arena, name.bytes, name.length);
    return (*copy && name_table_set(&assembler->symbols, *copy, name.length, variable)) ||
           scan_fail_memory(&assembler->scanner);
}

bool asm_expect_symbol(struct assembler *assembler, const char **name)
{
    struct span word;
    if (!scan_expect_name(&assembler->scanner, "the name of a function or a variable", &word))
        return false;
    *name = arena_copy(&assembler->cubin->arena, word.bytes, word.length);
    return (*name && ARRAY_PUSH(&assembler->references, (struct reference){*name, word.bytes})) ||
           scan_fail_memory(&assembler->scanner);
}

bool asm_check_references(struct assembler *assembler)
{
    for (uint32_t i = 0; i < assembler->references.count; i++) {
        const struct reference *reference = &assembler->references.items[i];
        if (!name_table_find(&assembler->symbols, reference->name, strlen(reference->name), NULL) &&
            strcmp(reference->name, CUBIN_RESERVED_SHARED_SYMBOL) != 0)
            return scan_fail(&assembler->scanner, reference->place, "no function, variable or label is named %s",
                             reference->name);
    }
    return true;
}

static const struct sass_operand *find_name(const struct assembler *assembler, struct span name)
{
    uint32_t index;
    return name_table_find(&assembler->names, name.bytes, name.length, &index) ? &assembler->meanings.items[index]
                                                                               : NULL;
}

/* The last name in a CALL's text. */
static struct span callee_of(const struct statement *call)
{
    const char *end = call->start + call->length;
    while (end > call->start && !sass_is_name_character(end[-1]))
        end--;
    const char *start = end;
    while (start > call->start && sass_is_name_character(start[-1]))
        start--;
    return (struct span){start, (size_t)(end - start)};
}

/* Where the only call of the subroutine in hand returns to; 0 unless there is exactly one. */
static uint32_t find_caller(const struct assembler *assembler)
{
    const struct cubin_function *function = assembler->function;
    uint32_t inside = function->subroutines.count, returns = 0, calls = 0;
    while (inside && function->subroutines.items[inside - 1].offset > assembler->current * SASS_WORD_SIZE)
        inside--;
    for (uint32_t i = 0; inside && i < assembler->statements.count; i++) {
        const struct statement *statement = &assembler->statements.items[i];
        const struct sass_operand *callee =
            statement->returns == i + 1 ? find_name(assembler, callee_of(statement)) : NULL;
        if (callee && callee->kind == SASS_TARGET && callee->value == function->subroutines.items[inside - 1].offset) {
            returns = statement->returns;
            calls++;
        }
    }
    return calls == 1 ? returns * SASS_WORD_SIZE : 0;
}

bool asm_find_label(const struct assembler *assembler, struct span name, uint32_t *offset)
{
    if (span_is(name, SASS_RETURN_LABEL) && assembler->current < assembler->statements.count)
        return (*offset = assembler->statements.items[assembler->current].returns * SASS_WORD_SIZE) != 0;
    if (span_is(name, SASS_CALLER_LABEL))
        return (*offset = find_caller(assembler)) != 0;
    const struct sass_operand *meaning = find_name(assembler, name);
    *offset = meaning ? (uint32_t)meaning->value : 0;
    return meaning && meaning->kind == SASS_TARGET;
}

bool asm_fail_undefined(struct assembler *assembler, struct span name)
{
    if (span_is(name, SASS_RETURN_LABEL))
        return scan_fail(&assembler->scanner, name.bytes, "no CALL follows, so there is nowhere to return to");
    if (span_is(name, SASS_CALLER_LABEL))
        return scan_fail(&assembler->scanner, name.bytes, "this must lie in a subroutine that exactly one CALL names");
    return scan_fail(&assembler->scanner, name.bytes, "undefined label %.*s", SPAN_ARGUMENTS(name));
}

bool asm_expect_label(struct assembler *assembler, uint32_t *offset)
{
    struct span name;
    return scan_expect_name(&assembler->scanner, "a label", &name) &&
           (asm_find_label(assembler, name, offset) || asm_fail_undefined(assembler, name));
}

/* Code finds a global variable through its address in bank 4, which is added there at first use. */
static struct sass_operand address_slot(struct assembler *assembler, const char *name)
{
    struct cubin_data *bank = &assembler->cubin->addresses;
    for (uint32_t i = 0; i < bank->relocations.count; i++) {
        const struct cubin_relocation *entry = &bank->relocations.items[i];
        if (entry->type == CUBIN_ADDRESS && !entry->addend && strcmp(entry->symbol, name) == 0)
            return sass_constant(4, entry->offset);
    }
    uint32_t offset = (uint32_t)align_up(assembler->addresses.size, sizeof(uint64_t));
    text_append(&assembler->addresses, (uint64_t[2]){0}, offset + sizeof(uint64_t) - assembler->addresses.size);
    assembler->addresses.failed |=
        !ARRAY_PUSH(&bank->relocations, (struct cubin_relocation){offset, CUBIN_ADDRESS, name, 0});
    return sass_constant(4, offset);
}

/* Past the high word of a variable's address lies another's address, and not more of the variable. */
static bool stays_in_slot(const char *after)
{
    after += *after == ')';
    after += strspn(after, " \t");
    if (*after != '+' && *after != '-')
        return true;
    char *end;
    bool is_high_word = strtol(after + 1, &end, 0) == sizeof(uint32_t) && *after == '+';
    return is_high_word && !strchr("+-", end[strspn(end, " \t")]);
}

static bool resolve_outer_name(struct assembler *assembler, struct span name, struct sass_operand *operand)
{
    uint32_t index;
    if (name_table_find(&assembler->symbols, name.bytes, name.length, &index) && index != NOT_A_VARIABLE) {
        const struct cubin_variable *variable = &assembler->cubin->variables.items[index];
        if (variable->space != CUBIN_SPACE_CONST && !stays_in_slot(name.bytes + name.length)) {
            assembler->leaves_slot = name;
            return false;
        }
        *operand = variable->space == CUBIN_SPACE_CONST ? sass_constant(3, variable->offset)
                                                        : address_slot(assembler, variable->name);
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(launch_constants); i++)
        if (span_is(name, launch_constants[i].name)) {
            *operand = sass_constant(0, launch_constants[i].offset);
            return true;
        }
    return false;
}

bool asm_resolve_name(void *user, const char *bytes, size_t length, struct sass_operand *operand)
{
    struct assembler *assembler = user;
    struct span name = {bytes, length};
    bool quoted = bytes[-1] == '(';
    assembler->named = true;
    /* A symbol from CUDA source may be called c, desc or INF, and must not change what those words mean. */
    if (bytes[length] == '[')
        return false;
    uint32_t offset;
    const struct sass_operand *meaning = find_name(assembler, name);
    if (meaning && (quoted || !span_is(name, assembler->function->name))) {
        *operand = *meaning;
        return meaning->kind > SASS_BARRIER || asm_resolve_register(assembler, name, operand);
    }
    if (*bytes == '.' && asm_find_label(assembler, name, &offset)) {
        *operand = (struct sass_operand){.kind = SASS_TARGET, .symbol = 1, .value = offset};
        return true;
    }
    if (quoted || *bytes == '.')
        assembler->unknown = name;
    return resolve_outer_name(assembler, name, operand);
}
