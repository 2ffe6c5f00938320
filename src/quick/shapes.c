#include "quick/compiler.h"
#include "sass/encode.h"
#include "sass/syntax.h"

#include <stdio.h>
#include <string.h>

static _Thread_local struct shape stand_in;

static struct shape *failed_shape(void)
{
    stand_in = (struct shape){.swaps = {NO_HOLE, NO_HOLE}};
    return &stand_in;
}

struct shape *quick_new_shape(struct compiler *compiler, enum shape_kind kind, unsigned writes, unsigned reads)
{
    struct shape *shape = QUICK_NEW(compiler, struct shape, 1);
    if (!shape)
        return failed_shape();
    shape->kind = kind;
    shape->serial = ++compiler->shape_count * 0x9e3779b1U;
    shape->write_count = (uint8_t)writes;
    shape->operand_count = (uint8_t)(writes + reads);
    shape->order = ORDER_FIXED;
    shape->latency = 1;
    shape->swaps[0] = shape->swaps[1] = NO_HOLE;
    memset(shape->widths, 1, shape->operand_count);
    return shape;
}

/* ---- What the passes ask of a machine instruction ---- */

static bool is_among(const char *mnemonic, const char *list)
{
    size_t length = strlen(mnemonic);
    for (const char *at = list; (at = strstr(at + 1, mnemonic));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

static bool reads_steady_special(const struct sass_instruction *instruction)
{
    const char *name = instruction->operands[1].suffix;
    return name && (strstr(name, "TID.") || strstr(name, "CTAID.") || strstr(name, "LANEID") || strstr(name, "MASK") ||
                    strstr(name, "WINHI") || strcmp(name, "SRZ") == 0);
}

static void describe_memory(struct shape *shape, const char *mnemonic)
{
    bool is_load = is_among(mnemonic, " LD LDG LDS LDL "), is_store = is_among(mnemonic, " ST STG STS STL ");
    bool is_atomic = is_among(mnemonic, " ATOM ATOMG ATOMS REDG ");
    if (!is_load && !is_store && !is_atomic)
        return;
    bool is_strong = is_atomic || sass_has_modifier(shape->model, "STRONG") || sass_has_modifier(shape->model, "MMIO");
    shape->order = is_load && !is_strong ? ORDER_LOAD : ORDER_STORE;
    shape->spaces = is_strong || !mnemonic[2] ? ALL_SPACES
                    : mnemonic[2] == 'G'      ? SPACE_GLOBAL
                    : mnemonic[2] == 'S'      ? SPACE_SHARED
                                              : SPACE_LOCAL;
}

static void describe_order(struct shape *shape, const char *mnemonic)
{
    /* In issue slots, so FP64, which takes two cycles to issue, counts half. */
    static const uint8_t latencies[UNIT_COUNT] = {
        [UNIT_ALU] = 3,     [UNIT_FMA] = 3,      [UNIT_WIDE] = 3,      [UNIT_DOUBLE] = 4,
        [UNIT_HALF] = 4,    [UNIT_HALF_MMA] = 6, [UNIT_CONSTANT] = 12, [UNIT_SPECIAL] = 10,
        [UNIT_SHARED] = 16, [UNIT_GLOBAL] = 40,  [UNIT_SYSTEM] = 16,   [UNIT_VOTE] = 4};
    const struct sass_shape *machine = &shape->machine;
    bool is_arithmetic = machine->unit <= UNIT_HALF_MMA || machine->unit == UNIT_SPECIAL ||
                         machine->unit == UNIT_CONSTANT || strcmp(mnemonic, "QSPC") == 0;
    if ((is_arithmetic && machine->use_count == machine->hole_count) ||
        (is_among(mnemonic, " S2R CS2R ") && reads_steady_special(shape->model)))
        shape->order = ORDER_FREE;
    /* A computed address may be wild where the guard does not hold. No store changes a bank, so it has no space. */
    if (machine->unit == UNIT_CONSTANT && shape->order == ORDER_FREE && shape->holes & 1U << 1)
        shape->order = ORDER_LOAD;
    describe_memory(shape, mnemonic);
    shape->latency = MAX(latencies[machine->unit], 1);
    shape->reads_late = machine->unit >= UNIT_FIRST_VARIABLE;
}

static void find_swaps(struct shape *shape, const char *mnemonic)
{
    if (!is_among(mnemonic, " FADD FMUL FFMA DADD DMUL DFMA IMAD IADD3 FMNMX VIMNMX SEL FSEL "))
        return;
    const struct sass_use *uses = shape->machine.uses;
    unsigned first = 1, hole = shape->write_count;
    while (shape->model->operands[first].kind == SASS_PREDICATE)
        first++;
    if (hole + 1 >= shape->operand_count || uses[hole].operand != first || uses[hole + 1].operand != first + 1)
        return;
    /* A selection can swap only if its predicate can be turned round too. */
    if (strstr(mnemonic, "SEL") && (hole + 2 >= shape->operand_count || uses[hole + 2].operand != first + 2))
        return;
    shape->swaps[0] = (uint8_t)hole;
    shape->swaps[1] = strstr(mnemonic, "SEL") ? (uint8_t)(hole + 2) : NO_HOLE;
}

/* Whether `|x|` still lets x's sign count, so that nothing may be folded beneath it. */
static bool sees_through_signs(const struct sass_instruction *instruction)
{
    return sass_has_modifier(instruction, "XORSIGN");
}

static void take_layout(struct shape *shape)
{
    if (shape->order != ORDER_FREE || !shape->machine.layout)
        return;
    shape->layout = shape->machine.layout;
    shape->padding = (uint8_t)(shape->write_count + SASS_LAYOUT_SOURCES - shape->operand_count);
    for (unsigned i = 0; i < shape->write_count + (unsigned)SASS_LAYOUT_SOURCES; i++) {
        shape->widths[i] = i < shape->operand_count ? shape->widths[i] : 1;
        shape->parts[i] = shape->widths[i] == 2 ? 3 : 1;
        shape->delays[i] = shape->has_guard && i + 1 == shape->operand_count ? GUARD_DELAY : 0;
    }
}

static bool take_machine_shape(struct compiler *compiler, struct shape *shape)
{
    struct diagnostic diagnostic;
    const struct sass_instruction *model = shape->model;
    if (sass_shape_make(QUICK_SM, model, shape->holes, shape->value_operand, &shape->machine, &diagnostic) != PTXL_OK) {
        quick_decline(compiler, "%s", diagnostic.message);
        return false;
    }
    shape->operand_count = shape->machine.hole_count;
    shape->write_count = shape->machine.write_count;
    shape->has_guard = shape->holes >> SASS_SHAPE_GUARD & 1;
    for (unsigned i = 0; i < shape->operand_count; i++)
        shape->widths[i] = shape->machine.uses[i].mask == SASS_PT ? 0 : shape->machine.uses[i].width;

    const char *mnemonic = sass_mnemonic(model);
    describe_order(shape, mnemonic);
    find_swaps(shape, mnemonic);
    take_layout(shape);
    shape->is_join = strcmp(mnemonic, "BSYNC") == 0;
    shape->logic_lead = (int8_t)((shape->machine.unit == UNIT_ALU) -
                                 (shape->machine.unit == UNIT_FMA || shape->machine.unit == UNIT_WIDE));
    shape->is_exit = strcmp(mnemonic, "EXIT") == 0;
    shape->takes_floats =
        is_among(mnemonic, " FADD FMUL FFMA FMNMX FSETP DADD DMUL DFMA DSETP ") && !sees_through_signs(model);
    if (strcmp(mnemonic, "BAR") == 0)
        shape->barriers = model->operands[0].kind == SASS_INTEGER ? (uint8_t)(model->operands[0].value + 1) : 16;
    return true;
}

static struct shape *machine_shape(struct compiler *compiler, const struct sass_instruction *instruction,
                                   unsigned holes, unsigned value_operand)
{
    struct shape *shape = quick_new_shape(compiler, SHAPE_MACHINE, 0, 0);
    shape->model = arena_copy(&compiler->arena, instruction, sizeof *instruction);
    shape->holes = holes;
    shape->value_operand = value_operand;
    if (!quick_had_memory(compiler, shape->model) || !take_machine_shape(compiler, shape))
        return failed_shape();
    return shape;
}

struct shape *quick_shape_of(struct compiler *compiler, const char *text, const struct sass_instruction *instruction)
{
    uint32_t index;
    if (name_table_find(&compiler->shapes_by_text, text, strlen(text), &index))
        return compiler->shapes.items[index];
    unsigned holes = sass_shape_holes(instruction), value_operand = SASS_SHAPE_NO_VALUE, addresses = 0;
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const struct sass_operand *operand = &instruction->operands[i];
        bool is_address = (operand->kind == SASS_MEMORY || operand->kind == SASS_CONSTANT) && holes >> i & 1;
        addresses += operand->kind == SASS_MEMORY || operand->kind == SASS_CONSTANT;
        if (operand->symbol || (is_address && instruction->form->slots[i]->value.run_count == 1))
            value_operand = i;
    }
    struct shape *shape =
        machine_shape(compiler, instruction, holes, addresses > 1 ? SASS_SHAPE_NO_VALUE : value_operand);
    const char *key = arena_copy(&compiler->arena, text, strlen(text));
    quick_had_memory(compiler,
                     key && ARRAY_PUSH(&compiler->shapes, shape) &&
                         name_table_set(&compiler->shapes_by_text, key, strlen(key), compiler->shapes.count - 1));
    return shape;
}

/* ---- Variants ---- */

struct shape *quick_guarded(struct compiler *compiler, const struct shape *shape)
{
    struct shape *plain = (struct shape *)shape;
    if (plain->guarded || compiler->status)
        return plain->guarded ? plain->guarded : failed_shape();
    if (shape->kind == SHAPE_MACHINE) {
        plain->guarded =
            machine_shape(compiler, shape->model, shape->holes | 1U << SASS_SHAPE_GUARD, shape->value_operand);
    } else {
        plain->guarded = quick_new_shape(compiler, shape->kind, shape->write_count, 0);
        memcpy(plain->guarded->widths, shape->widths, shape->operand_count);
        plain->guarded->operand_count = shape->operand_count + 1;
        plain->guarded->has_guard = true;
    }
    plain->guarded->order = shape->order;
    plain->guarded->spaces = shape->spaces;
    plain->guarded->latency = shape->latency;
    return plain->guarded;
}

struct shape *quick_ordered(struct compiler *compiler, const struct shape *shape)
{
    struct shape *plain = (struct shape *)shape;
    if (shape->order != ORDER_LOAD)
        return plain;
    if (!plain->ordered) {
        plain->ordered = machine_shape(compiler, shape->model, shape->holes, shape->value_operand);
        plain->ordered->order = ORDER_STORE;
        plain->ordered->spaces = ALL_SPACES;
    }
    return plain->ordered;
}

static bool rebuild(const struct compiler *compiler, const struct shape *shape, unsigned index,
                    struct sass_operand constant, struct sass_instruction *instruction)
{
    const struct sass_instruction *model = shape->model;
    struct sass_operand operands[SASS_MAX_OPERANDS];
    for (unsigned i = 0; i < model->operand_count; i++) {
        operands[i] = i == index ? constant : model->operands[i];
        if (i != index && shape->holes >> i & 1)
            operands[i].flags = 0;
    }
    char modifiers[SASS_MODIFIERS_SIZE];
    const char *mnemonic = sass_mnemonic(model);
    struct sass_request request = {.mnemonic = mnemonic,
                                   .mnemonic_length = strlen(mnemonic),
                                   .modifiers = modifiers,
                                   .modifiers_length = (size_t)(sass_write_modifiers(modifiers, model) - modifiers),
                                   .operands = operands,
                                   .count = model->operand_count};
    if (!sass_select(sass_forms_of(compiler->architecture, mnemonic, request.mnemonic_length), &request, instruction))
        return false;
    instruction->guard = model->guard;
    instruction->guard_negated = model->guard_negated;
    return true;
}

static bool takes_immediate(const struct compiler *compiler, const struct shape *shape, unsigned index,
                            struct sass_instruction *instruction)
{
    bool is_double = shape->machine.unit == UNIT_DOUBLE;
    if (shape->model->operands[index].width != (is_double ? 2 : 1) ||
        (!rebuild(compiler, shape, index, sass_integer(0), instruction) &&
         !rebuild(compiler, shape, index, sass_float(0), instruction)))
        return false;
    return instruction->form->slots[index]->value.size == 32;
}

static bool takes_bank(const struct compiler *compiler, const struct shape *shape, unsigned index, unsigned signs,
                       struct sass_instruction *instruction)
{
    struct sass_operand constant = sass_constant(0, 0);
    unsigned negation = shape->model->form->slots[index]->sign_bits[0] ? SASS_NEGATE : SASS_INVERT;
    constant.flags = (uint8_t)((signs & 1 ? negation : 0) | (signs & 2 ? SASS_ABSOLUTE : 0));
    return rebuild(compiler, shape, index, constant, instruction);
}

struct shape *quick_make_with_constant(struct compiler *compiler, struct shape *shape, unsigned hole, unsigned kind)
{
    struct shape **variant = &shape->with_constant[kind][hole];
    *variant = shape;
    unsigned unit = shape->machine.unit, index = shape->machine.uses[hole].operand;
    if (shape->kind != SHAPE_MACHINE || shape->value_operand != SASS_SHAPE_NO_VALUE || !shape->widths[hole] ||
        (unit != UNIT_ALU && unit != UNIT_FMA && unit != UNIT_WIDE && unit != UNIT_DOUBLE) ||
        shape->model->operands[index].suffix || sees_through_signs(shape->model))
        return NULL;
    struct sass_instruction instruction;
    if (kind >= AS_BANK ? !takes_bank(compiler, shape, index, kind - AS_BANK, &instruction)
                        : !takes_immediate(compiler, shape, index, &instruction))
        return NULL;
    return *variant = machine_shape(compiler, &instruction, shape->holes & ~(1U << index), index);
}

/* ---- The compiler's own ---- */

static struct shape *parse_builtin(struct compiler *compiler, const char *text, unsigned value_operand)
{
    struct sass_instruction instruction;
    struct diagnostic diagnostic;
    if (sass_parse(compiler->architecture, text, strlen(text), NULL, &instruction, &diagnostic) != PTXL_OK) {
        quick_decline(compiler, "%s: %s", text, diagnostic.message);
        return failed_shape();
    }
    return machine_shape(compiler, &instruction, sass_shape_holes(&instruction), value_operand);
}

static struct shape *make_barrier_builtin(struct compiler *compiler, enum builtin which)
{
    char text[32];
    unsigned barrier = (which - BUILTIN_DIVERGE) % ALL_BARRIERS;
    snprintf(text, sizeof text,
             which < BUILTIN_LEAVE      ? "BSSY B%u, 0x0"
             : which < BUILTIN_CONVERGE ? "@P0 BREAK B%u"
                                        : "BSYNC B%u",
             barrier);
    return parse_builtin(compiler, text, which < BUILTIN_LEAVE ? 1 : SASS_SHAPE_NO_VALUE);
}

static struct shape *make_pseudo_builtin(struct compiler *compiler, enum builtin which)
{
    if (which == BUILTIN_FRAME_END)
        return quick_new_shape(compiler, SHAPE_FRAME_END, 1, 0);
    if (which == BUILTIN_NOTHING) {
        struct shape *nothing = quick_new_shape(compiler, SHAPE_MACHINE, 0, 0);
        nothing->order = ORDER_FREE;
        return nothing;
    }
    bool is_copy = which < BUILTIN_BRANCH_END, is_branch = which == BUILTIN_BRANCH_END;
    struct shape *shape = quick_new_shape(compiler,
                                          is_copy     ? SHAPE_COPY
                                          : is_branch ? SHAPE_BRANCH
                                                      : SHAPE_SWITCH,
                                          is_copy, 1);
    shape->widths[0] = shape->widths[1] = is_copy ? (uint8_t)(which - BUILTIN_COPY) : is_branch ? 0 : 2;
    shape->order = is_copy ? ORDER_FREE : ORDER_FIXED;
    return shape;
}

struct shape *quick_make_builtin(struct compiler *compiler, enum builtin which)
{
    enum { NONE = SASS_SHAPE_NO_VALUE };
    static const struct {
        uint8_t value_operand;
        const char *text;
    } rows[] = {
#define AS_ROW(id, value_operand, text) {value_operand, text},
        BUILTINS(AS_ROW)
#undef AS_ROW
    };
    struct shape *shape = which >= BUILTIN_DIVERGE ? make_barrier_builtin(compiler, which)
                          : which >= BUILTIN_COPY
                              ? make_pseudo_builtin(compiler, which)
                              : parse_builtin(compiler, rows[which].text, rows[which].value_operand);
    return compiler->status ? failed_shape() : (compiler->builtins[which] = shape);
}
