/* Bytecode as text. `s3` is a slot, `^` the previous step's result, and `_` a result that is passed on but not stored.
 */
#include "interp/encoder.h"

static bool needs(const struct edge *edge, unsigned kinds)
{
    return edge->needs & kinds * 0x0101010101010101U;
}

static void list_step(struct text *listing, const struct placed *step, bool is_passed)
{
    const struct step_info *info = &step_infos[step->step];
    unsigned word = 0;
    text_put(listing, step_names + info->name);
    for (; word < info->results; word++)
        text_format(listing, is_passed ? " _" : " s%u", step->operands[word]);
    text_put(listing, info->results && info->sources ? " <-" : "");
    for (unsigned source = 0; source < info->sources; source++) {
        bool is_result = step->edge->needs >> 8 * source & (SOURCE_RESULT | SOURCE_PASSED);
        for (unsigned end = word + 1 + (info->wide >> source & 1); word < end; word++) {
            uint32_t operand = step->operands[word];
            if ((info->flags & STEP_IS_TARGET) && word + 1 == info->words)
                text_format(listing, " %sL%u", operand % 2 ? "unless " : "", operand / 2);
            else
                text_format(listing, is_result ? " ^" : step->literals >> word & 1 ? " %#x" : " s%u", operand);
        }
    }
}

void list_instruction(struct text *listing, uint32_t position, const struct placed *first, const struct placed *last)
{
    text_format(listing, "%8x  ", position);
    for (const struct placed *step = first; step <= last; step++) {
        list_step(listing, step, step < last && needs(step[1].edge, SOURCE_PASSED));
        text_put(listing, step < last ? "; " : "\n");
    }
}
