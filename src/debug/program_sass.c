/* A debugger's view of SASS: instructions from the cubin, and their lines, labels and names from its text, which the
 * assembler has already found sound. */
#include "debug/program.h"

#include "base/numbers.h"
#include "sass/program.h"

#include <ctype.h>
#include <stdlib.h>

enum { TYPE_SEARCH = 256 };

struct alias {
    const char *name;
    uint32_t function;
    struct sass_operand meaning;
};

struct details {
    const struct cubin *cubin;
    const struct ir_module *module; /* For the kernel's parameters. */
    const struct ir_function *kernel;
    const struct sass_architecture *architecture;
    ARRAY(struct alias) aliases;
};

static const struct bank {
    const char *prefix;
    enum sass_operand_kind kind;
    unsigned count;
} banks[] = {
    {"R", SASS_REGISTER, SASS_RZ},           {"P", SASS_PREDICATE, SASS_PT}, {"UR", SASS_UNIFORM, SASS_URZ},
    {"UP", SASS_UNIFORM_PREDICATE, SASS_PT}, {"B", SASS_BARRIER, 16},
};

/* ---- Instructions ---- */

static bool decode(const struct details *details, struct stepper_site site, struct sass_instruction *instruction)
{
    const struct cubin_data *code = &details->cubin->functions.items[site.function].code;
    uint64_t offset = (uint64_t)site.instruction * SASS_WORD_SIZE;
    struct sass_word word;
    return offset < code->size && memcpy(&word, code->bytes + offset, sizeof word) &&
           sass_decode(details->architecture, word, offset, instruction);
}

static bool includes(const struct sass_registers *set, struct sass_operand name)
{
    uint64_t bits = name.kind == SASS_REGISTER            ? set->general[name.number / 64]
                    : name.kind == SASS_UNIFORM           ? set->uniform
                    : name.kind == SASS_PREDICATE         ? set->predicates
                    : name.kind == SASS_UNIFORM_PREDICATE ? set->uniform_predicates
                                                          : set->barriers;
    return bits >> name.number % 64 & 1;
}

static bool is_among(const struct sass_instruction *instruction, const char *const *prefixes)
{
    while (*prefixes && !sass_is(instruction, *prefixes))
        prefixes++;
    return *prefixes;
}

/* Machine registers have no type. One is shown as a float if the code before made it as one, or that after takes it so.
 */
static bool holds_float(const struct details *details, struct stepper_site site, struct sass_operand name)
{
    static const char *const arithmetic[] = {"FADD", "FMUL", "FFMA", "FMNMX", "FSEL", "FRND", "MUFU", NULL};
    struct sass_instruction instruction;
    struct sass_registers read, written;
    for (struct stepper_site at = site;
         site.instruction - at.instruction < TYPE_SEARCH && at.instruction-- && decode(details, at, &instruction);) {
        sass_accesses(&instruction, &read, &written);
        if (is_among(&instruction, arithmetic) && (includes(&written, name) || includes(&read, name)))
            return true;
        if (includes(&written, name) && sass_is(&instruction, "I2F"))
            return true;
        if (includes(&written, name))
            break;
    }
    for (struct stepper_site at = site;
         at.instruction - site.instruction < TYPE_SEARCH && decode(details, at, &instruction); at.instruction++) {
        sass_accesses(&instruction, &read, &written);
        if (includes(&read, name) || includes(&written, name))
            return includes(&read, name) && is_among(&instruction, arithmetic);
    }
    return false;
}

/* ---- Names ---- */

static bool read_register(const char *word, size_t length, struct sass_operand *name)
{
    for (const struct bank *bank = banks; bank < banks + COUNT_OF(banks); bank++) {
        size_t prefix = strlen(bank->prefix);
        if (length <= prefix || strncmp(word, bank->prefix, prefix) != 0 ||
            strspn(word + prefix, "0123456789") != length - prefix)
            continue;
        unsigned long number = strtoul(word + prefix, NULL, 10);
        *name = sass_numbered(bank->kind, (unsigned)number);
        return number < bank->count;
    }
    return false;
}

static struct debug_symbol register_symbol(const struct details *details, struct stepper_site site,
                                           struct sass_operand name)
{
    bool is_predicate = name.kind == SASS_PREDICATE || name.kind == SASS_UNIFORM_PREDICATE;
    return (struct debug_symbol){DEBUG_REGISTER,
                                 is_predicate                       ? IR_PRED
                                 : holds_float(details, site, name) ? IR_F32
                                                                    : IR_U32,
                                 .function = site.function, .index = name.number, .part = name.kind};
}

static bool find(struct debug_program *program, struct stepper_site site, const char *word, struct debug_symbol *symbol)
{
    const struct details *details = program->details;
    struct sass_operand name;
    bool found = read_register(word, strlen(word), &name);
    for (uint32_t i = 0; i < details->aliases.count && !found; i++) {
        name = details->aliases.items[i].meaning;
        found =
            details->aliases.items[i].function == site.function && strcmp(details->aliases.items[i].name, word) == 0;
    }
    if (found)
        *symbol = register_symbol(details, site, name);
    for (uint32_t i = 0; i < details->kernel->parameters.count && !found; i++) {
        const struct ir_variable *parameter =
            &details->module->variables.items[details->kernel->parameters.items[i].index];
        found = strcmp(parameter->source_name, word) == 0;
        *symbol = debug_parameter_symbol(parameter, CUBIN_PARAMETER_BASE);
    }
    return found;
}

static void put_name(const struct details *details, uint32_t function, const struct bank *bank, unsigned number,
                     struct text *names)
{
    FOR_EACH_ITEM (alias, &details->aliases) {
        if (alias->function == function && alias->meaning.kind == bank->kind && alias->meaning.number == number) {
            text_format(names, "%s\n", alias->name);
            return;
        }
    }
    text_format(names, "%s%u\n", bank->prefix, number);
}

static void list_registers(struct debug_program *program, struct stepper_site site, uint32_t limit, struct text *names)
{
    const struct details *details = program->details;
    bool used[COUNT_OF(banks)][SASS_RZ] = {{0}};
    uint32_t count = 0;
    for (uint32_t turn = 0; turn < 4 * TYPE_SEARCH && count < limit; turn++) {
        struct stepper_site at = {site.function,
                                  turn % 2 ? site.instruction - (turn + 1) / 2 : site.instruction + turn / 2};
        struct sass_instruction instruction;
        struct sass_registers read, written;
        if (!decode(details, at, &instruction))
            continue;
        sass_accesses(&instruction, &read, &written);
        for (size_t bank = 0; bank < COUNT_OF(banks); bank++)
            for (unsigned number = 0; number < banks[bank].count; number++)
                if (!used[bank][number] && includes(&written, sass_numbered(banks[bank].kind, number)))
                    count += used[bank][number] = true;
    }
    for (size_t bank = 0; bank < COUNT_OF(banks); bank++)
        for (unsigned number = 0; number < banks[bank].count; number++)
            if (used[bank][number])
                put_name(details, site.function, &banks[bank], number, names);
}

static bool find_guard(struct debug_program *program, struct stepper_site site, struct debug_symbol *guard,
                       bool *negated)
{
    struct sass_instruction instruction;
    if (!decode(program->details, site, &instruction))
        return false;
    *guard = (struct debug_symbol){DEBUG_REGISTER, IR_PRED, .function = site.function, .index = instruction.guard,
                                   .part = instruction.guard_uniform ? SASS_UNIFORM_PREDICATE : SASS_PREDICATE};
    *negated = instruction.guard_negated;
    return true;
}

static void release(struct debug_program *program)
{
    free(((struct details *)program->details)->aliases.items);
    free(program->details);
}

static const struct debug_language sass = {find, list_registers, find_guard, release};

/* ---- Reading the text ---- */

struct reader {
    struct debug_program *program;
    struct details *details;
    const char *at;
    uint32_t line;
    uint32_t function; /* IR_NO_INDEX before the first. */
    struct debug_origin origin;
    bool failed;
};

/* Gives the next word's length, and leaves `at` after it. */
static size_t take_word(struct reader *reader, const char **word)
{
    *word = reader->at += strspn(reader->at, " \t,=");
    while (isalnum((unsigned char)*reader->at) || (*reader->at && strchr("_.$", *reader->at)))
        reader->at++;
    return (size_t)(reader->at - *word);
}

static bool is_word(const char *word, size_t length, const char *wanted)
{
    return strlen(wanted) == length && memcmp(word, wanted, length) == 0;
}

/* It may follow `.local` or `.weak`. */
static size_t take_symbol(struct reader *reader, const char **word)
{
    size_t length = take_word(reader, word);
    return is_word(*word, length, ".local") || is_word(*word, length, ".weak") ? take_word(reader, word) : length;
}

static void add_label(struct reader *reader, const char *word, size_t length)
{
    struct debug_function *function = &reader->program->functions.items[reader->function];
    struct debug_label label = {arena_copy(&reader->program->arena, word, length), function->written};
    reader->failed |= !label.name || !ARRAY_PUSH(&function->labels, label);
}

static void read_aliases(struct reader *reader)
{
    const char *name, *meaning;
    for (size_t length; (length = take_word(reader, &name));) {
        struct alias alias = {arena_copy(&reader->program->arena, name, length), reader->function, {0}};
        size_t meaning_length = take_word(reader, &meaning);
        if (read_register(meaning, meaning_length, &alias.meaning))
            reader->failed |= !alias.name || !ARRAY_PUSH(&reader->details->aliases, alias);
    }
}

static void read_directive(struct reader *reader, const char *word, size_t length)
{
    const struct cubin *cubin = reader->details->cubin;
    const char *name;
    if (is_word(word, length, ".kernel") || is_word(word, length, ".function")) {
        length = take_symbol(reader, &name);
        for (uint32_t i = 0; i < cubin->functions.count; i++)
            reader->function = is_word(name, length, cubin->functions.items[i].name) ? i : reader->function;
        reader->origin = (struct debug_origin){0};
    } else if (is_word(word, length, ".loc")) {
        char *end;
        unsigned long file = strtoul(reader->at, &end, 0) - 1;
        reader->origin = (struct debug_origin){file < cubin->files.count ? cubin->files.items[file] : NULL,
                                               (uint32_t)strtoul(end, NULL, 0)};
    } else if (is_word(word, length, ".reg")) {
        read_aliases(reader);
    } else if (is_word(word, length, ".subroutine")) {
        length = take_symbol(reader, &name);
        add_label(reader, name, length);
    }
}

/* Labels, and then a directive or instructions, which each end with a semicolon. */
static void read_line(struct reader *reader)
{
    const char *word;
    size_t length = take_word(reader, &word);
    for (; reader->function != IR_NO_INDEX && length && *reader->at == ':'; length = take_word(reader, &word)) {
        add_label(reader, word, length);
        reader->at++;
    }
    if (*word == '.' && !is_word(word, length, ".at") && !is_word(word, length, ".raw")) {
        read_directive(reader, word, length);
        return;
    }
    struct debug_function *function =
        reader->function == IR_NO_INDEX ? NULL : &reader->program->functions.items[reader->function];
    for (; function && *reader->at && !strchr("\n/", *reader->at); reader->at++) {
        if (*reader->at == ';' && function->written < function->instructions.count) {
            function->instructions.items[function->written++].line = reader->line;
            reader->program->origins[reader->line] = reader->origin.line ? reader->origin : (struct debug_origin){0};
        }
    }
}

static uint32_t traits_of(const struct sass_instruction *instruction)
{
    static const char *const branches[] = {"BRA", "BRX", NULL}, *const polls[] = {"ATOM", "MEMBAR", "NANOSLEEP", NULL};
    if (is_among(instruction, polls) || (sass_is(instruction, "LD") && sass_has_modifier(instruction, "STRONG")))
        return DEBUG_POLLS;
    return is_among(instruction, branches) ? DEBUG_BRANCHES : sass_is(instruction, "BAR") ? DEBUG_BARRIER : 0;
}

static bool add_function(struct debug_program *program, const struct details *details, uint32_t index)
{
    const struct cubin_function *function = &details->cubin->functions.items[index];
    bool is_launched = strcmp(function->name, details->kernel->name) == 0;
    uint32_t count = (uint32_t)(function->code.size / SASS_WORD_SIZE);
    program->kernel = is_launched ? index : program->kernel;
    if (!ARRAY_PUSH(&program->functions,
                    (struct debug_function){function->name, .reached = is_launched || !function->is_kernel}))
        return false;
    struct debug_function *added = &program->functions.items[index];
    if (!ARRAY_RESERVE(&added->instructions, count))
        return false;
    for (struct stepper_site site = {index, 0}; site.instruction < count; site.instruction++) {
        struct sass_instruction instruction;
        uint32_t traits = added->reached && decode(details, site, &instruction) ? traits_of(&instruction) : 0;
        added->instructions.items[added->instructions.count++] = (struct debug_instruction){0, traits};
    }
    return true;
}

ptxl_status debug_program_from_sass(struct debug_program *program, const struct cubin *cubin,
                                    const struct engine_kernel *kernel, const struct text *source,
                                    struct diagnostic *diagnostic)
{
    const struct sass_architecture *architecture = sass_architecture_of(cubin, diagnostic);
    struct details *details = program->details = architecture ? malloc(sizeof *details) : NULL;
    program->language = &sass;
    program->is_scheduled = true;
    if (!details)
        return architecture ? fail_memory(diagnostic) : diagnostic->status;
    *details =
        (struct details){cubin, kernel->module, &kernel->module->functions.items[kernel->function], architecture, {0}};
    struct reader reader = {program, details,     source->bytes,
                            1,       IR_NO_INDEX, .failed = !debug_program_start(program, source)};
    for (uint32_t i = 0; i < cubin->functions.count && !reader.failed; i++)
        reader.failed = !add_function(program, details, i);
    for (; *reader.at && !reader.failed; reader.line++) {
        read_line(&reader);
        reader.at += strcspn(reader.at, "\n");
        reader.at += *reader.at == '\n';
    }
    return reader.failed ? fail_memory(diagnostic) : PTXL_OK;
}
