/* Reuse flags. A flagged source stays in the operand cache, which has an entry for each operand position and register
 * bank and does not see writes. The next read of that position and bank replaces the entry, and a yield empties it. */
#include "sass/flow.h"
#include "sass/table.h"

enum { BANKS = 2, MAX_DISTANCE = 16 };

/* The register that the instruction reads through the same entry as `cached`, or NO_REGISTER. */
static int read_through(const struct sass_instruction *instruction, unsigned flag, int cached)
{
    for (unsigned i = 0; instruction->form->reuse & flag && i < instruction->operand_count; i++) {
        const struct sass_operand *operand = &instruction->operands[i];
        int word = (cached + operand->number) % BANKS;
        if (instruction->form->slots[i]->reuse == flag && operand->number != SASS_RZ && word < operand->width)
            return operand->number + word;
    }
    return NO_REGISTER;
}

static void follow_entry(const struct flow *flow, uint32_t first, unsigned flag, int cached)
{
    bool is_stale = false;
    for (uint32_t i = first; i + 1 < flow->count && i < first + MAX_DISTANCE; i++) {
        const struct step *next = &flow->steps[i + 1];
        if (!flow->steps[i].control.stay || !flow->steps[i].continues || next->unit == UNIT_UNKNOWN)
            return;
        is_stale |= set_has(&flow->accesses[i].written, cached);
        int read = read_through(&flow->code->instructions[i + 1], flag, cached);
        if (read == cached && is_stale)
            flow_report(flow, SASS_HAZARD_CONTROL, i + 1, first,
                        "%s has been written since %s kept it with .reuse, so this may read the old value",
                        register_name(cached).text, flow_mnemonic(flow, first));
        if (read != NO_REGISTER)
            return;
    }
}

void flow_check_reuse(const struct flow *flow, uint32_t index)
{
    const struct sass_instruction *instruction = &flow->code->instructions[index];
    for (unsigned i = 0; instruction->form && i < instruction->operand_count; i++) {
        const struct sass_operand *operand = &instruction->operands[i];
        unsigned flag = instruction->form->slots[i]->reuse & flow->steps[index].control.reuse;
        for (int word = 0; flag && word < operand->width && word < BANKS && operand->number + word < SASS_RZ; word++)
            follow_entry(flow, index, flag, operand->number + word);
    }
}
