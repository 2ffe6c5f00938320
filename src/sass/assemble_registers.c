/* `.reg`: names for registers. One declared by its type gets registers that the function's code does not name itself,
 * and keeps them throughout. */
#include "base/numbers.h"
#include "sass/assembler.h"

#include <stdlib.h>

enum { USABLE_REGISTERS = SASS_RZ - 2, CONVERGENCE_BARRIERS = 16, FILES = SASS_BARRIER + 1, MAX_ALIGNMENT = 4 };

enum { UNUSED_UNIFORMS = 4 }; /* ptxas leaves them alone. */

static const struct {
    const char *prefix, *plural;
    unsigned count;
} files[FILES] = {
    [SASS_REGISTER] = {"R", "registers", SASS_RZ},
    [SASS_UNIFORM] = {"UR", "uniform registers", SASS_URZ},
    [SASS_PREDICATE] = {"P", "predicates", SASS_PT},
    [SASS_UNIFORM_PREDICATE] = {"UP", "uniform predicates", SASS_PT},
    [SASS_BARRIER] = {"B", "convergence barriers", CONVERGENCE_BARRIERS},
};

bool asm_read_register(struct span word, struct sass_operand *operand)
{
    for (unsigned kind = 0; kind < FILES; kind++) {
        size_t length = strlen(files[kind].prefix);
        if (word.length <= length || strncmp(word.bytes, files[kind].prefix, length) != 0 ||
            strspn(word.bytes + length, "0123456789") != word.length - length)
            continue;
        unsigned long number = strtoul(word.bytes + length, NULL, 10);
        *operand = sass_numbered(kind, (unsigned)number);
        return number < files[kind].count;
    }
    return false;
}

/* ---- Declarations ---- */

/* name "=" register */
static bool parse_bound_name(struct assembler *assembler)
{
    struct scanner *scanner = &assembler->scanner;
    struct span name;
    struct sass_operand operand;
    if (!scan_expect_name(scanner, "a name", &name))
        return false;
    if (!scan_accept(scanner, '='))
        return scan_fail(scanner, name.bytes, "write %.*s=REGISTER, or give a type first, as in .reg .u32 %.*s",
                         SPAN_ARGUMENTS(name), SPAN_ARGUMENTS(name));
    struct span word = scan_name(scanner);
    if (asm_read_register(word, &operand))
        return asm_define_name(assembler, name, operand);
    scanner->at = word.bytes;
    return scan_fail_expecting(scanner, "a register such as R0, UR4, P0, UP0 or B0");
}

/* ".barrier" | [".uniform"] (".pred" | ".b128" | type). The `width` is that of one element. */
static bool parse_type(struct scanner *scanner, struct sass_operand *type)
{
    *type = (struct sass_operand){.kind = SASS_BARRIER, .width = 1};
    if (scan_accept_word(scanner, ".barrier"))
        return true;
    bool uniform = scan_accept_word(scanner, ".uniform");
    if (scan_accept_word(scanner, ".pred")) {
        type->kind = uniform ? SASS_UNIFORM_PREDICATE : SASS_PREDICATE;
        return true;
    }
    uint32_t bytes = scan_accept_word(scanner, ".b128") ? 16 : asm_expect_type(scanner);
    type->kind = uniform ? SASS_UNIFORM : SASS_REGISTER;
    type->width = (uint8_t)divide_up(bytes, sizeof(uint32_t));
    return bytes != 0;
}

/* name ["[" N "]"] */
static bool parse_typed_name(struct assembler *assembler, struct sass_operand type)
{
    struct scanner *scanner = &assembler->scanner;
    struct typed_name typed = {.meaning = assembler->meanings.count};
    uint32_t count = 1;
    if (!scan_expect_name(scanner, "a name", &typed.name))
        return false;
    if (type.kind <= SASS_UNIFORM && scan_accept(scanner, '[') &&
        !(scan_expect_number(scanner, "a number of elements", SASS_RZ / type.width, &count) &&
          scan_expect(scanner, ']')))
        return false;
    if (!count)
        return scan_fail(scanner, typed.name.bytes, "%.*s needs at least one element", SPAN_ARGUMENTS(typed.name));
    type.width *= (uint8_t)count;
    return asm_define_name(assembler, typed.name, type) &&
           (ARRAY_PUSH(&assembler->typed_names, typed) || scan_fail_memory(scanner));
}

bool asm_parse_registers(struct assembler *assembler, unsigned unused)
{
    (void)unused;
    struct scanner *scanner = &assembler->scanner;
    struct sass_operand type = {0};
    if (scan_peek(scanner) == '.' && !parse_type(scanner, &type))
        return false;
    do {
        if (!(type.width ? parse_typed_name(assembler, type) : parse_bound_name(assembler)))
            return false;
    } while (scan_accept(scanner, ','));
    return true;
}

/* ---- Uses ---- */

/* Reads ".lo", ".hi" or ".wN", and gives its end; NULL if none is there. */
static const char *read_word_suffix(const char *at, unsigned long *word)
{
    char *end = (char *)at + strlen(".lo");
    if (strncmp(at, ".lo", 3) == 0 || strncmp(at, ".hi", 3) == 0)
        *word = at[1] == 'h';
    else if (strncmp(at, ".w", 2) == 0 && scan_digit_value(at[2]) < 10)
        *word = strtoul(at + 2, &end, 10);
    else
        return NULL;
    return *end != '.' && sass_is_name_character(*end) ? NULL : end;
}

bool asm_resolve_register(struct assembler *assembler, struct span name, struct sass_operand *operand)
{
    unsigned long word = 0;
    unsigned declared = operand->width;
    const char *end = operand->kind <= SASS_UNIFORM ? read_word_suffix(name.bytes + name.length, &word) : NULL;
    if (word >= (declared ? declared : files[operand->kind].count - operand->number)) {
        assembler->lacks_word = (struct span){name.bytes, (size_t)(end - name.bytes)};
        return false;
    }
    if (declared && assembler->trial)
        operand->number =
            assembler->trial == TRIAL_WIDTHS ? (uint8_t)MIN(declared - word, files[operand->kind].count - 1) : 0;
    else
        operand->number += (uint8_t)word;
    operand->width = 0;
    operand->suffix = end;
    return true;
}

/* ---- Numbering ---- */

struct usage {
    bool taken[FILES][SASS_RZ + 1];
};

static void take(struct usage *usage, unsigned kind, unsigned first, unsigned width)
{
    for (unsigned i = first; i < first + MAX(width, 1U) && i <= SASS_RZ; i++)
        usage->taken[kind][i] = true;
}

static unsigned file_of(const struct sass_operand *operand)
{
    switch (operand->kind) {
    case SASS_CONSTANT:
    case SASS_MEMORY: return SASS_REGISTER;
    case SASS_DESCRIPTOR:
    case SASS_MATRIX_DESCRIPTOR: return SASS_UNIFORM;
    default: return operand->kind;
    }
}

/* A number that is the same in both trials was written outright. Any other is a typed name's, and its width. */
static bool survey_group(struct assembler *assembler, struct usage *usage, unsigned kind, const uint8_t trials[2],
                         unsigned width)
{
    if (trials[0] == trials[1])
        take(usage, kind, trials[0], width);
    return trials[0] == trials[1] || width <= trials[1] ||
           scan_fail(&assembler->scanner, assembler->statements.items[assembler->current].start,
                     "an operand here takes %u %s, but its name has only %u", width, files[kind].plural, trials[1]);
}

static bool refuse_shared_registers(struct assembler *assembler)
{
    struct span name = assembler->typed_names.items[0].name;
    return scan_fail(&assembler->scanner, name.bytes,
                     "this function shares its registers with code that %s, so choose them: .reg %.*s=REGISTER",
                     assembler->function->is_kernel ? "it calls" : "calls it", SPAN_ARGUMENTS(name));
}

static bool survey_statement(struct assembler *assembler, struct usage *usage)
{
    struct sass_instruction tries[2];
    for (int i = 0; i < 2; i++) {
        assembler->trial = i ? TRIAL_WIDTHS : TRIAL_ZEROS;
        if (!asm_try_instruction(assembler, &tries[i]))
            return false;
    }
    assembler->trial = TRIAL_NONE;
    if (sass_is(&tries[0], "CALL") && sass_has_modifier(&tries[0], "ABS"))
        return refuse_shared_registers(assembler);
    if (tries[0].guard == tries[1].guard)
        take(usage, tries[0].guard_uniform ? SASS_UNIFORM_PREDICATE : SASS_PREDICATE, tries[0].guard, 1);
    bool sound = true;
    for (unsigned i = 0; sound && i < tries[0].operand_count; i++) {
        const struct sass_operand *a = &tries[0].operands[i], *b = &tries[1].operands[i];
        if (file_of(a) < FILES)
            sound = survey_group(assembler, usage, file_of(a), (uint8_t[]){a->number, b->number}, a->width);
        if (sound && a->uniform_width)
            sound = survey_group(assembler, usage, SASS_UNIFORM, (uint8_t[]){a->uniform, b->uniform}, a->uniform_width);
    }
    return sound;
}

static bool number_name(struct assembler *assembler, struct usage *usage, const struct typed_name *typed)
{
    struct sass_operand *meaning = &assembler->meanings.items[typed->meaning];
    unsigned kind = meaning->kind, width = meaning->width;
    unsigned limit = kind == SASS_REGISTER ? USABLE_REGISTERS : files[kind].count;
    for (unsigned first = 0; first + width <= limit; first += width > 2 ? MAX_ALIGNMENT : width) {
        if (memchr(&usage->taken[kind][first], true, width))
            continue;
        take(usage, kind, first, width);
        meaning->number = (uint8_t)first;
        return true;
    }
    return scan_fail(&assembler->scanner, typed->name.bytes, "no %s are left for %.*s", files[kind].plural,
                     SPAN_ARGUMENTS(typed->name));
}

/* Wider names go first, so that single ones fill the gaps. */
bool asm_number_registers(struct assembler *assembler)
{
    struct usage usage = {0};
    take(&usage, SASS_UNIFORM, 0, UNUSED_UNIFORMS);
    if (!assembler->typed_names.count)
        return true;
    if (!assembler->function->is_kernel)
        return refuse_shared_registers(assembler);
    for (uint32_t i = 0; i < assembler->meanings.count; i++)
        if (assembler->meanings.items[i].kind < FILES && !assembler->meanings.items[i].width)
            take(&usage, assembler->meanings.items[i].kind, assembler->meanings.items[i].number, 1);
    for (assembler->current = 0; assembler->current < assembler->statements.count; assembler->current++)
        if (!survey_statement(assembler, &usage))
            return false;
    for (unsigned width = 3; width > 0; width--)
        for (uint32_t i = 0; i < assembler->typed_names.count; i++) {
            const struct typed_name *typed = &assembler->typed_names.items[i];
            if (MIN(assembler->meanings.items[typed->meaning].width, 3U) == width &&
                !number_name(assembler, &usage, typed))
                return false;
        }
    return true;
}
