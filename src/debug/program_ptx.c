/* A debugger's view of PTX, from its IR. */
#include "debug/program.h"

#include "debug/registers.h"
#include "ptx/ptx.h"
#include "runtime/names.h"

#include <stdlib.h>
#include <string.h>

/* What a function's code says of one of its registers. */
struct usage {
    uint32_t first;   /* The first instruction that names it, plus one. */
    uint8_t type;     /* enum ir_type */
    uint8_t evidence; /* For that type. */
};

struct details {
    struct engine_kernel kernel;
    struct usage **usages; /* By function, then by register. NULL for a function that is not reached. */
};

/* ---- Types ---- */

struct survey {
    const struct ir_function *function;
    const struct ir_opcode *opcode;
    uint32_t instruction;
    struct usage *usages;
};

/* Compilers move and load floats as integers, and add unsigned numbers as signed, so some uses prove more than others.
 */
static unsigned evidence_of(const struct ir_opcode *opcode, struct register_use use)
{
    enum ir_class kind = ir_types[use.type].type_class;
    if (kind == IR_CLASS_FLOAT)
        return 4;
    if (kind != IR_CLASS_SIGNED && kind != IR_CLASS_UNSIGNED)
        return 0;
    return opcode->properties & IR_VALUE ? 2 + use.written : 1;
}

static void note_use(void *user, struct register_use use)
{
    struct survey *survey = user;
    struct usage *usage = &survey->usages[use.index];
    unsigned evidence = evidence_of(survey->opcode, use);
    if (!usage->first)
        usage->first = survey->instruction + 1;
    if (evidence > usage->evidence &&
        ir_types[use.type].bits == ir_types[survey->function->register_types.items[use.index]].bits)
        *usage = (struct usage){usage->first, use.type == IR_TF32 ? IR_F32 : use.type, (uint8_t)evidence};
}

static struct debug_symbol register_symbol(const struct details *details, uint32_t function, uint32_t index)
{
    enum ir_type declared = details->kernel.module->functions.items[function].register_types.items[index];
    enum ir_type used = details->usages[function][index].type;
    return (struct debug_symbol){
        .kind = DEBUG_REGISTER,
        .type = debug_shown_type(ir_types[declared].type_class == IR_CLASS_BITS && used ? used : declared),
        .function = function,
        .index = index};
}

/* ---- Names ---- */

/* Inner scopes may reuse a name. The one that the code began to use last before this instruction is meant. */
static uint32_t find_register(const struct details *details, struct stepper_site site, const char *name)
{
    const struct ir_function *function = &details->kernel.module->functions.items[site.function];
    uint32_t best = IR_NO_INDEX;
    for (uint32_t i = 0; i < function->register_groups.count; i++) {
        uint32_t index = register_in_group(&function->register_groups.items[i], name);
        if (index != IR_NO_INDEX &&
            (best == IR_NO_INDEX || details->usages[site.function][index].first - 1 <= site.instruction))
            best = index;
    }
    return best;
}

/* "%q.lo" and "%q.hi" are the halves of a .b128. */
static bool find_half(const struct details *details, struct stepper_site site, const char *name,
                      struct debug_symbol *symbol)
{
    const struct ir_function *function = &details->kernel.module->functions.items[site.function];
    const char *dot = strrchr(name, '.');
    char whole[256] = "";
    if (!dot || (size_t)(dot - name) >= sizeof whole || (strcmp(dot, ".lo") != 0 && strcmp(dot, ".hi") != 0))
        return false;
    uint32_t index = find_register(details, site, memcpy(whole, name, (size_t)(dot - name)));
    if (index == IR_NO_INDEX || function->register_types.items[index] != IR_B128)
        return false;
    *symbol = register_symbol(details, site.function, index);
    symbol->part = dot[1] == 'h';
    return true;
}

/* Compilers declare every array as bytes, with the alignment of its elements. Those are taken for floats if the code
 * accesses that space as floats of that width, and never as such integers. */
static enum ir_type element_type(const struct ir_module *module, const struct ir_variable *variable)
{
    static const enum ir_type integers[] = {[2] = IR_U16, [4] = IR_U32, [8] = IR_U64};
    if (variable->type != IR_B8 || variable->storage == IR_STORAGE_FRAME || variable->alignment > 8 ||
        !integers[variable->alignment])
        return debug_shown_type(variable->type);
    enum ir_type found = IR_NONE;
    for (uint32_t i = 0; i < module->opcodes.count; i++) {
        const struct ir_opcode *opcode = &module->opcodes.items[i];
        enum ir_class kind = ir_types[opcode->type].type_class;
        if (opcode->space != variable->space || opcode->op == IR_OP_CVTA || kind == IR_CLASS_BITS ||
            ir_types[opcode->type].bits != 8 * variable->alignment)
            continue;
        if (kind != IR_CLASS_FLOAT)
            return integers[variable->alignment];
        found = opcode->type;
    }
    return found ? found : integers[variable->alignment];
}

static struct debug_symbol variable_symbol(const struct engine_kernel *kernel, uint32_t index)
{
    const struct ir_variable *variable = &kernel->module->variables.items[index];
    if (variable->storage == IR_STORAGE_PARAMETER)
        return debug_parameter_symbol(variable, IR_PARAMETER_START);
    struct debug_symbol symbol = {DEBUG_VARIABLE, element_type(kernel->module, variable), variable->space,
                                  .function = variable->function, .address = variable->offset};
    if (variable->storage == IR_STORAGE_GLOBAL) {
        symbol.address = kernel->global_addresses[index];
    } else if (variable->storage == IR_STORAGE_SHARED) {
        symbol.address = IR_SHARED_START + kernel->layout->shared_offsets[index];
    } else if (variable->storage == IR_STORAGE_FRAME) {
        symbol.kind = DEBUG_AUTOMATIC;
        symbol.space = IR_SPACE_LOCAL;
    }
    return symbol;
}

/* C++ compilers mangle a variable's name, and call a parameter FUNCTION_param_N. */
static bool is_known_as(const struct ir_variable *variable, const char *name)
{
    const char *ending = strstr(variable->source_name, "_param_");
    return ending ? strcmp(ending + 1, name) == 0 : *name != '%' && name_means(name, variable->source_name);
}

static uint32_t find_variable(const struct debug_program *program, struct stepper_site site, const char *name,
                              bool exactly)
{
    const struct ir_module *module = ((const struct details *)program->details)->kernel.module;
    uint32_t index = IR_NO_INDEX, line = debug_instruction_at(program, site)->line;
    for (uint32_t i = 0; i < module->variables.count; i++) {
        const struct ir_variable *variable = &module->variables.items[i];
        bool visible = variable->function == IR_NO_INDEX || variable->function == site.function ||
                       (variable->function == program->kernel && variable->storage != IR_STORAGE_FRAME);
        if (visible && (index == IR_NO_INDEX || variable->line <= line) &&
            (exactly ? strcmp(variable->source_name, name) == 0 : is_known_as(variable, name)))
            index = i;
    }
    return index;
}

static bool find(struct debug_program *program, struct stepper_site site, const char *name, struct debug_symbol *symbol)
{
    const struct details *details = program->details;
    uint32_t index = find_register(details, site, name);
    if (index != IR_NO_INDEX) {
        *symbol = register_symbol(details, site.function, index);
        return true;
    }
    if ((index = find_variable(program, site, name, true)) == IR_NO_INDEX)
        index = find_variable(program, site, name, false);
    if (index != IR_NO_INDEX)
        *symbol = variable_symbol(&details->kernel, index);
    return index != IR_NO_INDEX || find_half(details, site, name, symbol);
}

static void list_registers(struct debug_program *program, struct stepper_site site, uint32_t limit, struct text *names)
{
    const struct details *details = program->details;
    const struct ir_function *function = &details->kernel.module->functions.items[site.function];
    register_list nearby = {0};
    struct text name = {0};
    names->failed |= !find_nearby_registers(details->kernel.module, function, site.instruction, limit, &nearby);
    for (uint32_t i = 0; i < nearby.count && !names->failed; i++) {
        name.size = 0;
        append_register_name(function, nearby.items[i], &name);
        if ((names->failed = name.failed) || find_register(details, site, name.bytes) != nearby.items[i])
            continue;
        if (function->register_types.items[nearby.items[i]] == IR_B128)
            text_format(names, "%s.lo\n%s.hi\n", name.bytes, name.bytes);
        else
            text_format(names, "%s\n", name.bytes);
    }
    text_release(&name);
    free(nearby.items);
}

static bool find_guard(struct debug_program *program, struct stepper_site site, struct debug_symbol *guard,
                       bool *negated)
{
    const struct details *details = program->details;
    const struct ir_instruction *instruction =
        &details->kernel.module->functions.items[site.function].instructions.items[site.instruction];
    if (instruction->guard == IR_NO_INDEX)
        return false;
    *guard = register_symbol(details, site.function, instruction->guard);
    *negated = instruction->guard_negated;
    return true;
}

static void release(struct debug_program *program)
{
    free(program->details);
}

static const struct debug_language ptx = {find, list_registers, find_guard, release};

/* ---- Building ---- */

static uint32_t traits_of(const struct ir_opcode *opcode)
{
    enum ir_modifier order = opcode->choice[IR_GROUP_ORDER];
    bool strong = order != IR_MOD_NONE && order != IR_MOD_WEAK;
    uint32_t traits = strong ? DEBUG_STRONG : 0;
    if (strong && order != IR_MOD_VOLATILE && order != IR_MOD_RELAXED)
        traits |= DEBUG_ORDERS;
    switch (opcode->op) {
    case IR_OP_BRA:
    case IR_OP_BRX: return DEBUG_BRANCHES;
    case IR_OP_BAR:
    case IR_OP_BARRIER: return ir_has(opcode, IR_MOD_WARP) ? 0 : DEBUG_BARRIER;
    case IR_OP_NANOSLEEP: return DEBUG_POLLS;
    case IR_OP_MEMBAR:
    case IR_OP_FENCE: return DEBUG_POLLS | DEBUG_ORDERS;
    case IR_OP_LD: return strong ? traits | DEBUG_POLLS : 0;
    case IR_OP_ATOM: return traits | DEBUG_STRONG | DEBUG_POLLS | (ir_has(opcode, IR_MOD_EXCH) ? 0 : DEBUG_UPDATES);
    case IR_OP_RED: return traits | DEBUG_STRONG | DEBUG_UPDATES;
    case IR_OP_MBARRIER_ARRIVE:
    case IR_OP_MBARRIER_ARRIVE_DROP:
    case IR_OP_CP_ASYNC_MBARRIER: return DEBUG_STRONG | DEBUG_UPDATES | (order == IR_MOD_RELAXED ? 0 : DEBUG_ORDERS);
    case IR_OP_MBARRIER_TEST_WAIT:
    case IR_OP_MBARRIER_TRY_WAIT: return DEBUG_STRONG | DEBUG_POLLS | (order == IR_MOD_RELAXED ? 0 : DEBUG_ORDERS);
    default: return traits;
    }
}

static bool add_function(struct debug_program *program, const struct ir_module *module, uint32_t index)
{
    const struct ir_function *function = &module->functions.items[index];
    if (!ARRAY_PUSH(&program->functions, (struct debug_function){.name = function->name}))
        return false;
    struct debug_function *added = &program->functions.items[index];
    if (!ARRAY_RESERVE(&added->instructions, function->instructions.count) ||
        !ARRAY_RESERVE(&added->labels, function->labels.count))
        return false;
    added->written = function->instructions.count - function->ret_added;
    for (uint32_t i = 0; i < function->instructions.count; i++) {
        const struct ir_instruction *instruction = &function->instructions.items[i];
        added->instructions.items[added->instructions.count++] =
            (struct debug_instruction){instruction->line, traits_of(&module->opcodes.items[instruction->opcode])};
    }
    for (uint32_t i = 0; i < function->labels.count; i++)
        added->labels.items[added->labels.count++] =
            (struct debug_label){function->labels.items[i].name, function->labels.items[i].instruction};
    return true;
}

static bool survey_function(struct debug_program *program, struct details *details, uint32_t index)
{
    const struct ir_module *module = details->kernel.module;
    const struct ir_function *function = &module->functions.items[index];
    struct survey survey = {function,
                            .usages = ARENA_NEW(&program->arena, struct usage, function->register_types.count + 1)};
    details->usages[index] = survey.usages;
    program->functions.items[index].reached = true;
    for (; survey.usages && survey.instruction < function->instructions.count; survey.instruction++) {
        survey.opcode = &module->opcodes.items[function->instructions.items[survey.instruction].opcode];
        visit_registers(module, function, survey.instruction, note_use, &survey);
    }
    return survey.usages;
}

static void set_origin(void *user, uint32_t line, const char *file, uint32_t origin_line)
{
    struct debug_program *program = user;
    program->origins[line] = (struct debug_origin){file, origin_line};
}

bool debug_program_from_ptx(struct debug_program *program, const struct engine_kernel *kernel,
                            const struct text *source)
{
    const struct ir_module *module = kernel->module;
    struct details *details = program->details = malloc(sizeof *details);
    program->language = &ptx;
    program->kernel = kernel->function;
    if (!details)
        return false;
    *details = (struct details){*kernel, ARENA_NEW(&program->arena, struct usage *, module->functions.count)};
    bool fits = details->usages && debug_program_start(program, source);
    for (uint32_t i = 0; fits && i < module->functions.count; i++)
        fits = add_function(program, module, i);
    for (uint32_t i = 0; fits && i < kernel->layout->functions.count; i++)
        fits = survey_function(program, details, kernel->layout->functions.items[i]);
    return fits && ptx_visit_origins(module, &program->arena, set_origin, program);
}
