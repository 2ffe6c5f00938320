/* Combinations that encode, and that nvdisasm prints, but that an H100 stops at as illegal instructions. */
#include "sass/program.h"

static const struct sass_operand *first_source(const struct sass_instruction *instruction)
{
    const struct sass_operand *source = instruction->operands;
    while (source->access & SASS_WRITE)
        source++;
    return source;
}

static const char *objection_to_sum(const struct sass_instruction *instruction)
{
    const struct sass_operand *sources = first_source(instruction);
    bool both = sources[0].flags & (SASS_NEGATE | SASS_INVERT) && sources[1].flags & (SASS_NEGATE | SASS_INVERT);
    return both ? "the first two sources cannot both be negated or inverted" : NULL;
}

static const char *objection_to_halves(const struct sass_instruction *instruction)
{
    if (sass_has_modifier(instruction, "BF16_V2") &&
        (sass_has_modifier(instruction, "FTZ") || sass_has_modifier(instruction, "FMZ") ||
         sass_has_modifier(instruction, "SAT")))
        return ".BF16_V2 cannot go with .FTZ, .FMZ or .SAT";
    if (sass_is(instruction, "HADD2") && first_source(instruction)->number != SASS_RZ &&
        sass_has_modifier(instruction, "F32"))
        return "the first source of HADD2.F32 must be RZ";
    return NULL;
}

static const char *objection_to_extreme(const struct sass_instruction *instruction)
{
    bool is_wrong = sass_has_modifier(instruction, "RELU") &&
                    (sass_has_modifier(instruction, "U32") || sass_has_modifier(instruction, "U16x2"));
    return is_wrong ? ".RELU cannot go with an unsigned type" : NULL;
}

const char *sass_objection(const struct sass_instruction *instruction)
{
    switch (instruction->form ? instruction->form->mnemonic[0] : 0) {
    case 'I':
    case 'L':
    case 'U':
        return sass_is(instruction, "IADD3") || sass_is(instruction, "LEA") || sass_is(instruction, "UIADD3") ||
                       sass_is(instruction, "ULEA")
                   ? objection_to_sum(instruction)
                   : NULL;
    case 'H': return sass_is(instruction, "HMMA") ? NULL : objection_to_halves(instruction);
    case 'V': return objection_to_extreme(instruction);
    default: return NULL;
    }
}
