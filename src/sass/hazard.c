/* The hazard check. What one instruction can get wrong alone is found here. */
#include "sass/flow.h"

#include "sass/program.h"

/* The hardware keeps the last two of a kernel's registers for itself. */
enum { RESERVED_REGISTERS = 2 };
/* The bits of an opcode that do not depend on the kinds of its operands. */
enum { OPERATION_MASK = 0x1ff };

static void check_control(const struct flow *flow, uint32_t index)
{
    struct sass_control control = flow->steps[index].control;
    if (control.stay && (control.stall == 0 || control.stall > MAX_STAYING_STALL))
        flow_report(flow, SASS_HAZARD_CONTROL, index, index, "a stall of %u is legal only with a yield", control.stall);
    if (control.write_scoreboard == SASS_SCOREBOARDS || control.read_scoreboard == SASS_SCOREBOARDS)
        flow_report(flow, SASS_HAZARD_CONTROL, index, index, "there is no scoreboard %d", SASS_SCOREBOARDS);
    else if (flow->steps[index].unit <= UNIT_HALF_MMA && step_scoreboards(&flow->steps[index]))
        flow_report(flow, SASS_HAZARD_CONTROL, index, index,
                    "%s has a fixed latency, so it takes a stall and no scoreboard", flow_mnemonic(flow, index));
}

static void check_legality(const struct flow *flow, uint32_t index)
{
    const char *objection = sass_objection(&flow->code->instructions[index]);
    if (objection)
        flow_report(flow, SASS_HAZARD_ILLEGAL, index, index, "%s", objection);
}

static void check_group(const struct flow *flow, uint32_t index, bool uniform, unsigned first, unsigned width)
{
    unsigned zero = uniform ? SASS_URZ : SASS_RZ;
    unsigned alignment = flow->steps[index].unit == UNIT_DOUBLE_MMA ? width : width > 2 ? 4 : 2;
    if (width < 2 || first == zero || (first % alignment == 0 && first + width <= zero))
        return;
    struct register_name name = register_name((int)first + (uniform ? FIRST_UNIFORM : 0));
    if (first % alignment)
        flow_report(flow, SASS_HAZARD_ALIGNMENT, index, index,
                    "%s starts a group of %u registers, so its number must be a multiple of %u", name.text, width,
                    alignment);
    else
        flow_report(flow, SASS_HAZARD_ALIGNMENT, index, index,
                    "%s starts a group of %u registers, which runs past the last one", name.text, width);
}

static void check_alignment(const struct flow *flow, uint32_t index)
{
    const struct sass_instruction *instruction = &flow->code->instructions[index];
    for (unsigned i = 0; flow->steps[index].has_groups && i < instruction->operand_count; i++) {
        const struct sass_operand *operand = &instruction->operands[i];
        bool general = operand->kind == SASS_REGISTER || operand->kind == SASS_MEMORY || operand->kind == SASS_CONSTANT;
        if (operand->width > 1)
            check_group(flow, index, !general, operand->number, operand->width);
        if (operand->uniform_width > 1)
            check_group(flow, index, true, operand->uniform, operand->uniform_width);
    }
}

/* A constant stands where another form of the instruction has registers, and is as wide as those. */
static unsigned constant_words(const struct sass_instruction *instruction, unsigned position)
{
    const struct sass_form *own = instruction->form;
    const struct sass_form *form = sass_forms_of(sass_architecture_find(SASS_PROGRAM_SM, &(struct diagnostic){0}),
                                                 own->mnemonic, strlen(own->mnemonic));
    for (; form; form = form->next_of_mnemonic) {
        bool fits = form->slot_count == own->slot_count && !((form->fixed ^ own->fixed) & OPERATION_MASK) &&
                    form->slots[position]->kind == SASS_REGISTER;
        const struct sass_choice *width = fits ? form->slots[position]->width : NULL;
        const struct sass_option *chosen = width ? sass_chosen(width, sass_bits_of(instruction->opcode)) : NULL;
        if (fits)
            return chosen ? chosen->number : 1;
    }
    return 1;
}

static unsigned constant_bytes(const struct sass_instruction *instruction, unsigned position)
{
    if (!sass_is(instruction, "LDC") && !sass_is(instruction, "ULDC"))
        return constant_words(instruction, position) * (unsigned)sizeof(uint32_t);
    if (sass_has_modifier(instruction, "U8") || sass_has_modifier(instruction, "S8"))
        return 1;
    if (sass_has_modifier(instruction, "U16") || sass_has_modifier(instruction, "S16"))
        return 2;
    return instruction->operands[0].width * (unsigned)sizeof(uint32_t);
}

static void check_constant(const struct flow *flow, uint32_t index)
{
    const struct sass_instruction *instruction = &flow->code->instructions[index];
    for (unsigned i = 0; flow->steps[index].has_odd_constant && i < instruction->operand_count; i++) {
        const struct sass_operand *operand = &instruction->operands[i];
        unsigned bytes = is_odd_constant(operand) ? constant_bytes(instruction, i) : 1;
        if (bytes && operand->value % bytes)
            flow_report(flow, SASS_HAZARD_ALIGNMENT, index, index,
                        "the constant at 0x%x has %u bytes, so its offset must be a multiple of %u",
                        (uint16_t)operand->value, bytes, bytes);
    }
}

static void check_register_count(const struct flow *flow, uint32_t index)
{
    const struct accesses *accesses = &flow->accesses[index];
    for (unsigned word = FIRST_UNIFORM / 64; word-- > 0;) {
        uint64_t used = accesses->read.words[word] | accesses->written.words[word];
        if (!used)
            continue;
        unsigned highest = word * 64 + 63 - (unsigned)__builtin_clzll(used), needed = highest + 1 + RESERVED_REGISTERS;
        if (needed > flow->code->register_count)
            flow_report(flow, SASS_HAZARD_REGISTER_COUNT, index, index,
                        "R%u needs a count of %u registers, but %u are declared", highest, needed,
                        flow->code->register_count);
        return;
    }
}

ptxl_status sass_check_hazards(const struct sass_code *code, struct sass_hazards *hazards,
                               struct diagnostic *diagnostic)
{
    struct flow flow;
    ptxl_status status = flow_open(&flow, code, false, hazards, diagnostic);
    if (status != PTXL_OK)
        return status;

    bool count_holds = code->register_count != 0;
    for (uint32_t i = 0; i < flow.count; i++) {
        sass_prefetch(code->instructions, i, flow.count);
        check_control(&flow, i);
        check_legality(&flow, i);
        check_alignment(&flow, i);
        check_constant(&flow, i);
        if (flow.steps[i].control.reuse)
            flow_check_reuse(&flow, i);
        count_holds &= !(flow.steps[i].traits & TRAIT_RESIZES);
    }
    for (uint32_t i = 0; count_holds && i < flow.count; i++)
        check_register_count(&flow, i);

    bool done = flow_cover_scoreboards(&flow) && flow_cover_stalls(&flow);
    flow_close(&flow);
    return done ? PTXL_OK : fail_memory(diagnostic);
}
