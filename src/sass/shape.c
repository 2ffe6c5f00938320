#include "sass/shape.h"

#include "base/numbers.h"
#include "sass/flow.h"
#include "sass/syntax.h"

#include <pthread.h>
#include <string.h>

#define BIT(unit) (1U << UNIT_##unit)

/* These write no sooner than a cycle after an instruction just before them has read. */
enum {
    LATE_WRITERS = BIT(ALU) | BIT(TO_PREDICATES) | BIT(FMA) | BIT(WIDE) | BIT(HALF) | BIT(DOUBLE),
    ORDINARY_UNITS =
        LATE_WRITERS | BIT(HALF_MMA) | BIT(SHARED) | BIT(GLOBAL) | BIT(CONSTANT) | BIT(SPECIAL) | BIT(GUARD),
};

/* The rules of latency.h, spread out. */
struct distances {
    uint8_t after[DEPENDENCE_COUNT][FILE_COUNT][UNIT_COUNT + 1][UNIT_COUNT]; /* By the later unit, then the earlier. */
};

static struct distances distances_sm90;

static void spread_rules(void)
{
    for (unsigned kind = 0; kind < DEPENDENCE_COUNT * FILE_COUNT; kind++)
        for (unsigned later = 0; later <= UNIT_COUNT; later++)
            for (unsigned earlier = 0; earlier < UNIT_COUNT; earlier++)
                distances_sm90.after[kind / FILE_COUNT][kind % FILE_COUNT][later][earlier] =
                    sass_latency_of(&sass_latencies_sm90, kind / FILE_COUNT, earlier, kind % FILE_COUNT, later).safe;
}

static unsigned longest(enum sass_dependence dependence, enum sass_file file, unsigned earlier, uint32_t later_units)
{
    unsigned cycles = 0;
    for (; later_units; later_units &= later_units - 1)
        cycles = MAX(cycles, distances_sm90.after[dependence][file][__builtin_ctz(later_units)][earlier]);
    return cycles;
}

static struct sass_use *add_use(struct sass_shape *shape, enum sass_file file, unsigned operand, unsigned width,
                                bool written)
{
    static const uint16_t first_slots[] = {0, FIRST_UNIFORM, FIRST_PREDICATE, FIRST_UNIFORM_PREDICATE};
    const uint32_t all_units = (1U << UNIT_COUNT) - 1;
    unsigned unit = shape->unit, later = operand == SASS_SHAPE_GUARD ? UNIT_GUARD : unit;
    struct sass_use *use = &shape->uses[shape->use_count++];
    *use = (struct sass_use){.after = distances_sm90.after[written ? WRITE_AFTER_WRITE : READ_AFTER_WRITE][file][later],
                             .first_slot = first_slots[file],
                             .width = (uint8_t)width,
                             .operand = (uint8_t)operand,
                             .written = written};
    use->hold = (uint8_t)MAX(longest(WRITE_AFTER_READ, file, unit, LATE_WRITERS) + 1,
                             longest(WRITE_AFTER_READ, file, unit, all_units));
    uint32_t users = file == FILE_GENERAL ? ORDINARY_UNITS & ~BIT(GUARD) : all_units | BIT(GUARD);
    unsigned reach = MAX(longest(READ_AFTER_WRITE, file, unit, users), longest(WRITE_AFTER_WRITE, file, unit, users));
    shape->reach = (uint8_t)MAX(shape->reach, written ? reach : use->hold);
    shape->is_rare |= file == FILE_GENERAL && !(ORDINARY_UNITS >> unit & 1);
    return use;
}

static enum sass_file file_for(const struct sass_operand *operand)
{
    switch (operand->kind) {
    case SASS_REGISTER:
    case SASS_CONSTANT:
    case SASS_MEMORY: return FILE_GENERAL;
    case SASS_UNIFORM:
    case SASS_DESCRIPTOR:
    case SASS_MATRIX_DESCRIPTOR: return FILE_UNIFORM;
    case SASS_PREDICATE: return FILE_PREDICATE;
    case SASS_UNIFORM_PREDICATE: return FILE_UNIFORM_PREDICATE;
    default: return FILE_COUNT;
    }
}

static bool open_hole(struct sass_shape *shape, struct sass_instruction *instruction, unsigned index)
{
    struct sass_operand *operand = &instruction->operands[index];
    const struct sass_slot *slot = instruction->form->slots[index];
    enum sass_file file = file_for(operand);
    if ((file != FILE_GENERAL && file != FILE_PREDICATE) || slot->number.run_count != 1 || slot->number.shift ||
        operand->access == (SASS_READ | SASS_WRITE))
        return false;
    struct sass_use *use = add_use(shape, file, index, operand->width, operand->access & SASS_WRITE);
    use->mask = file == FILE_GENERAL ? SASS_RZ : SASS_PT;
    use->position = slot->number.runs[0].start;
    /* Of two operands that are kept in one field, the first fills it. */
    for (const struct sass_use *earlier = shape->uses; earlier < use; earlier++)
        use->mask = earlier->position == use->position ? 0 : use->mask;
    use->signs[0] = slot->sign_bits[0] | slot->sign_bits[2] | slot->sign_bits[3];
    use->signs[1] = slot->sign_bits[1];
    operand->number = 0;
    for (unsigned sign = 0; sign < SASS_SIGN_COUNT; sign++)
        operand->flags &= (uint8_t) ~(slot->sign_bits[sign] ? 1U << sign : 0);
    shape->hole_count++;
    return true;
}

static bool open_holes(struct sass_shape *shape, struct sass_instruction *instruction, unsigned holes)
{
    for (int writing = 1; writing >= 0; writing--) {
        for (unsigned i = 0; i < instruction->operand_count; i++)
            if (holes >> i & 1 && (instruction->operands[i].access & SASS_WRITE) == (writing ? SASS_WRITE : 0) &&
                !open_hole(shape, instruction, i))
                return false;
        if (writing)
            shape->write_count = shape->hole_count;
    }
    if (holes >> SASS_SHAPE_GUARD & 1) {
        struct sass_use *use = add_use(shape, FILE_PREDICATE, SASS_SHAPE_GUARD, 1, false);
        use->mask = SASS_PT;
        use->position = SASS_GUARD_BIT;
        use->signs[0] = SASS_GUARD_BIT + 3;
        instruction->guard = 0;
        instruction->guard_negated = false;
        shape->hole_count++;
    }
    return !(holes >> SASS_SHAPE_GUARD & 1 && instruction->guard_uniform);
}

static bool add_fixed(struct sass_shape *shape, enum sass_file file, unsigned operand, unsigned number, unsigned width,
                      bool written)
{
    static const uint8_t nothing[] = {SASS_RZ, SASS_URZ, SASS_PT, SASS_PT};
    if (file == FILE_COUNT || number == nothing[file] || !width)
        return true;
    if (shape->use_count == SASS_SHAPE_REGISTERS)
        return false;
    add_use(shape, file, operand, width, written)->first_slot += number;
    return true;
}

static bool add_fixed_uses(struct sass_shape *shape, const struct sass_instruction *instruction, unsigned holes)
{
    bool fits = holes >> SASS_SHAPE_GUARD & 1 ||
                add_fixed(shape, instruction->guard_uniform ? FILE_UNIFORM_PREDICATE : FILE_PREDICATE, SASS_SHAPE_GUARD,
                          instruction->guard, 1, false);
    for (unsigned i = 0; fits && i < instruction->operand_count; i++) {
        const struct sass_operand *operand = &instruction->operands[i];
        fits = add_fixed(shape, FILE_UNIFORM, i, operand->uniform, operand->uniform_width, false);
        for (unsigned access = SASS_READ; access <= SASS_WRITE && !(holes >> i & 1); access++)
            if (operand->access & access)
                fits &= add_fixed(shape, file_for(operand), i, operand->number, operand->width, access == SASS_WRITE);
        fits &=
            operand->kind != SASS_NAME || (strcmp(operand->suffix, "PR") != 0 && strcmp(operand->suffix, "UPR") != 0);
    }
    return fits;
}

static bool open_value(struct sass_shape *shape, struct sass_instruction *instruction, unsigned index,
                       bool has_register)
{
    enum { OFFSET_BITS = 16 };
    const struct sass_slot *slot = instruction->form->slots[index];
    const struct sass_field *field = shape->value_field = &slot->value;
    struct sass_operand *operand = &instruction->operands[index];
    operand->value = operand->kind == SASS_TARGET ? SASS_WORD_SIZE : 0;
    if (operand->kind == SASS_TARGET || shape->traits & TRAIT_JUMPS)
        return true;
    unsigned size = field->size + field->shift;
    if (field->run_count != 1 || field->base || size > 32 || field->runs[0].start + field->size > 64)
        return false;
    shape->value_shift = field->runs[0].start - field->shift;
    shape->value_mask = UINT32_MAX >> (32 - size) >> field->shift << field->shift;
    if (operand->kind != SASS_CONSTANT || has_register)
        return true;
    operand->bank = 0;
    shape->value_mask |= ((1U << slot->bank.size) - 1) << OFFSET_BITS;
    return size == OFFSET_BITS && slot->bank.runs[0].start == shape->value_shift + OFFSET_BITS;
}

static void describe_control(struct sass_shape *shape, const struct sass_instruction *instruction)
{
    shape->jumps = shape->traits & TRAIT_JUMPS || strcmp(sass_mnemonic(instruction), "WARPSYNC") == 0;
    shape->ends = shape->traits & TRAIT_ENDS && !(shape->traits & TRAIT_CALLS) && !instruction->guard_negated;
    for (unsigned i = 0; i < shape->use_count; i++)
        shape->ends &= shape->uses[i].first_slot < FIRST_PREDICATE;
    for (unsigned i = 0; i < instruction->operand_count; i++)
        shape->ends &= !(instruction->operands[i].flags & SASS_NOT);
}

/* 0 if the bits are in neither window. */
static uint64_t bit_in_windows(unsigned position, unsigned size)
{
    if (position >= SASS_FIRST_WINDOW && position + size <= SASS_FIRST_WINDOW + 32)
        return 1ULL << (position - SASS_FIRST_WINDOW);
    if (position >= SASS_SECOND_WINDOW && position + size <= SASS_SECOND_WINDOW + 32)
        return 1ULL << (position - SASS_SECOND_WINDOW + 32);
    return 0;
}

static bool describe_hole(const struct sass_use *use, struct sass_hole *hole)
{
    uint64_t first = bit_in_windows(use->signs[0], 1), second = bit_in_windows(use->signs[1], 1);
    *hole = (struct sass_hole){bit_in_windows(use->position, use->mask == SASS_RZ ? 8 : 3),
                               {0, first, second, first ^ second},
                               .second = use->width == 2};
    memcpy(hole->after, use->after, sizeof hole->after);
    return use->width <= 2 && use->mask && hole->lowest_bit && (first || !use->signs[0]) && (second || !use->signs[1]);
}

static void choose_layout(struct sass_shape *shape)
{
    unsigned holes = shape->write_count + SASS_LAYOUT_SOURCES;
    bool has_only_words = true;
    if (shape->traits || shape->unit >= UNIT_CONTROL || shape->is_rare || shape->use_count != shape->hole_count ||
        shape->write_count - 1U > 1 || shape->hole_count > holes)
        return;
    for (unsigned i = 0; i < shape->hole_count; i++) {
        const struct sass_use *use = &shape->uses[i];
        if (!describe_hole(use, &shape->holes[i]))
            return;
        has_only_words &= use->width == 1 && use->mask == SASS_RZ;
    }
    for (unsigned i = shape->hole_count; i < holes; i++)
        shape->uses[i] = (struct sass_use){.mask = SASS_RZ, .width = 1};
    shape->layout = shape->write_count == 2 ? SASS_LAYOUT_TWO_RESULTS
                    : has_only_words        ? SASS_LAYOUT_WORDS
                                            : SASS_LAYOUT_PAIRS;
}

ptxl_status sass_shape_make(unsigned sm, const struct sass_instruction *instruction, unsigned holes,
                            unsigned value_operand, struct sass_shape *shape, struct diagnostic *diagnostic)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (sass_latencies_find(sm) != &sass_latencies_sm90)
        return fail(diagnostic, PTXL_ERROR_INPUT, "there is no table of latencies for sm_%u", sm);
    pthread_once(&once, spread_rules);
    const struct sass_timing *timing = sass_timing_of(&sass_latencies_sm90, instruction);
    const char *name = sass_mnemonic(instruction);
    if (timing->unit == UNIT_UNKNOWN || timing->unit == UNIT_WARPGROUP || timing->traits & TRAIT_RESIZES)
        return fail(diagnostic, PTXL_ERROR_INPUT, "%s cannot be scheduled among compiled code", name);
    *shape = (struct sass_shape){.unit = timing->unit,
                                 .stall = timing->stall,
                                 .traits = timing->traits,
                                 .slack = LATE_WRITERS >> timing->unit & 1};
    struct sass_instruction open = *instruction;
    open.control = (struct sass_control){.write_scoreboard = SASS_NO_SCOREBOARD, .read_scoreboard = SASS_NO_SCOREBOARD};
    if (!open_holes(shape, &open, holes) || !add_fixed_uses(shape, &open, holes))
        return fail(diagnostic, PTXL_ERROR_INPUT, "a compiler cannot choose the registers of this form of %s", name);
    if (value_operand < open.operand_count && !open_value(shape, &open, value_operand, holes >> value_operand & 1))
        return fail(diagnostic, PTXL_ERROR_INPUT, "operand %u of %s is not a plain number", value_operand + 1, name);
    describe_control(shape, &open);
    choose_layout(shape);
    return sass_encode(&open, 0, &shape->word, diagnostic);
}

unsigned sass_shape_holes(const struct sass_instruction *instruction)
{
    unsigned holes = (unsigned)(instruction->guard != SASS_PT && !instruction->guard_uniform) << SASS_SHAPE_GUARD;
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const struct sass_operand *operand = &instruction->operands[i];
        enum sass_file file = file_for(operand);
        if ((file == FILE_GENERAL && operand->number != SASS_RZ) ||
            (file == FILE_PREDICATE && operand->number != SASS_PT))
            holes |= 1U << i;
    }
    return holes;
}

ptxl_status sass_shape_parse(unsigned sm, const char *text, unsigned value_operand, struct sass_shape *shape,
                             struct diagnostic *diagnostic)
{
    const struct sass_architecture *architecture = sass_architecture_find(sm, diagnostic);
    if (!architecture)
        return diagnostic->status;
    struct sass_instruction instruction;
    ptxl_status status = sass_parse(architecture, text, strlen(text), NULL, &instruction, diagnostic);
    if (status != PTXL_OK)
        return status;
    return sass_shape_make(sm, &instruction, sass_shape_holes(&instruction), value_operand, shape, diagnostic);
}
