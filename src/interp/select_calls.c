/* Calls. The caller stores arguments where the callee's frame will begin, and afterwards loads results from there. */
#include "base/numbers.h"
#include "interp/select_operands.h"

#include <string.h>

/* A piece of a parameter: as many words as one access can move. */
static unsigned piece_bytes(uint64_t left)
{
    return left > 8 ? 16 : left > 4 ? 8 : 4;
}

static struct pair argument_address(struct selector *selector, uint32_t offset)
{
    return COMPUTE_PAIR(selector, STEP_ARGUMENT_ADDRESS, literal(offset));
}

static bool is_own_parameter(const struct selector *selector, struct ir_operand operand)
{
    return operand.kind == IR_OPERAND_VARIABLE && !is_call_variable(selector, operand) &&
           selector->module->variables.items[operand.index].storage == IR_STORAGE_FRAME &&
           selector->module->variables.items[operand.index].space == IR_SPACE_PARAM;
}

static struct pair own_parameter_address(struct selector *selector, struct ir_operand operand, uint32_t offset)
{
    return frame_address(selector, selector->selection->variable_places[operand.index] + offset);
}

static void read_piece(struct selector *selector, struct ir_operand operand, uint32_t offset, unsigned bytes,
                       value *words)
{
    uint64_t size = parameter_bytes(selector, selector->function, operand);
    if (operand.kind != IR_OPERAND_VARIABLE) {
        value whole[4];
        read_quad(selector, operand, whole);
        memcpy(words, whole, bytes / 4 * sizeof *words);
    } else if (is_call_variable(selector, operand)) {
        for (unsigned i = 0; i < bytes / 4; i++)
            words[i] = offset + 4 * i < size ? call_variable_word(selector, operand) + offset / 4 + i : literal(0);
    } else {
        if (!is_own_parameter(selector, operand))
            decline(selector, "a call that passes %s itself", selector->module->variables.items[operand.index].name);
        for (unsigned i = 0; i < bytes / 4; i++)
            words[i] = temporary(selector);
        emit_load(selector, words, own_parameter_address(selector, operand, offset), bytes, false);
    }
}

/* The words that a piece of a result goes to. For the function's own .param, finish_piece then stores them. */
static void begin_piece(struct selector *selector, struct ir_operand operand, uint32_t offset, unsigned bytes,
                        value *words)
{
    uint64_t size = parameter_bytes(selector, selector->function, operand);
    for (unsigned i = 0; i < bytes / 4; i++) {
        if (is_call_variable(selector, operand) && offset + 4 * i < size)
            words[i] = call_variable_word(selector, operand) + offset / 4 + i;
        else
            words[i] = result_word(selector, operand, i);
    }
}

static void finish_piece(struct selector *selector, struct ir_operand operand, uint32_t offset, unsigned bytes,
                         const value *words)
{
    if (is_own_parameter(selector, operand))
        emit_store(selector, own_parameter_address(selector, operand, offset), words, bytes, false);
}

static void transfer(struct selector *selector, struct ir_operand operand, uint32_t place, bool is_result)
{
    uint64_t size = parameter_bytes(selector, selector->function, operand);
    for (uint32_t offset = 0; offset < size && !selector->status; offset += FRAME_GRANULE) {
        unsigned bytes = piece_bytes(size - offset);
        value words[FRAME_GRANULE / 4];
        if (is_result) {
            begin_piece(selector, operand, offset, bytes, words);
            emit_load(selector, words, argument_address(selector, place + offset), bytes, false);
            finish_piece(selector, operand, offset, bytes, words);
        } else {
            read_piece(selector, operand, offset, bytes, words);
            emit_store(selector, argument_address(selector, place + offset), words, bytes, false);
        }
    }
}

/* Places each operand of the list, and moves it too if `moves`. */
static void pass_list(struct selector *selector, enum ir_call_operand which, uint32_t *end, bool moves)
{
    struct ir_operand list = selector->operands[which];
    for (unsigned i = 0; i < list.count; i++) {
        struct ir_operand operand = ir_element(selector->function, list, i);
        uint32_t place = place_parameter(selector, end, parameter_bytes(selector, selector->function, operand));
        if (moves)
            transfer(selector, operand, place, which == IR_CALL_RESULTS);
    }
}

static uint32_t declared_bytes(const struct selector *selector, const struct ir_function *callee)
{
    uint32_t end = 0;
    for (uint32_t i = 0; i < callee->results.count; i++)
        place_parameter(selector, &end, parameter_bytes(selector, callee, callee->results.items[i]));
    for (uint32_t i = 0; i < callee->parameters.count; i++)
        place_parameter(selector, &end, parameter_bytes(selector, callee, callee->parameters.items[i]));
    return end;
}

static unsigned system_call_step(const struct selector *selector, const char *name)
{
    static const struct {
        const char *name;
        uint16_t step;
    } calls[] = {
        {"vprintf", STEP_VPRINTF}, {"malloc", STEP_MALLOC}, {"free", STEP_FREE}, {"__assertfail", STEP_ASSERT_FAIL}};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (strcmp(name, calls[i].name) == 0 &&
            selector->operands[IR_CALL_ARGUMENTS].count == step_infos[calls[i].step].sources)
            return calls[i].step;
    return STEP_COUNT;
}

static void select_system_call(struct selector *selector, const char *name)
{
    unsigned step = system_call_step(selector, name);
    if (step == STEP_COUNT) {
        decline(selector, "a call to %s, which this module does not define", name);
        return;
    }
    const struct step_info *info = &step_infos[step];
    struct ir_operand results = selector->operands[IR_CALL_RESULTS];
    struct ir_operand result = results.count ? ir_element(selector->function, results, 0) : (struct ir_operand){0};
    value operands[STEP_MAX_WORDS], *next = operands + info->results;
    begin_piece(selector, result, 0, 4U * info->results, operands);
    for (unsigned i = 0; i < info->sources; next += 1 + (info->wide >> i++ & 1))
        read_piece(selector, ir_element(selector->function, selector->operands[IR_CALL_ARGUMENTS], i), 0,
                   info->wide >> i & 1 ? 8 : 4, next);
    emit(selector, step, operands);
    if (info->results)
        finish_piece(selector, result, 0, 4U * info->results, operands);
}

void select_call(struct selector *selector)
{
    struct selection *selection = selector->selection;
    struct ir_operand target = selector->operands[IR_CALL_CALLEE];
    const struct ir_function *callee =
        target.kind == IR_OPERAND_FUNCTION ? &selector->module->functions.items[target.index] : NULL;
    if (callee && !callee->is_defined) {
        select_system_call(selector, callee->name);
        return;
    }
    uint32_t end = 0, results_end = 0;
    pass_list(selector, IR_CALL_RESULTS, &end, false);
    pass_list(selector, IR_CALL_ARGUMENTS, &end, true);
    if (callee && end != declared_bytes(selector, callee))
        decline(selector, "a call whose arguments differ in size from the parameters of %s", callee->name);
    selection->argument_bytes = MAX(selection->argument_bytes, end);
    /* A recursive callee may not have been seen yet. */
    if (selection->polls || selection->kernel->layout->recursive)
        selector->last_poll = selector->routine->operations.count + 1;
    EMIT(selector, STEP_CALL, read_operand(selector, target).low, literal(0), literal(selector->instruction->line));
    pass_list(selector, IR_CALL_RESULTS, &results_end, true);
}

/* Moves the function's own register parameters from its frame, or its register results to it. */
static void transfer_registers(struct selector *selector, bool is_entry)
{
    const struct ir_function *function = selector->function;
    uint32_t end = 0;
    for (uint32_t i = 0; i < function->results.count + (is_entry ? function->parameters.count : 0); i++) {
        bool is_result = i < function->results.count;
        struct ir_operand operand =
            is_result ? function->results.items[i] : function->parameters.items[i - function->results.count];
        uint64_t bytes = parameter_bytes(selector, function, operand);
        uint32_t place = place_parameter(selector, &end, bytes);
        if (operand.kind != IR_OPERAND_REGISTER || is_result == is_entry)
            continue;
        value words[4];
        read_quad(selector, operand, words);
        if (is_entry)
            emit_load(selector, words, frame_address(selector, place), (unsigned)bytes, false);
        else
            emit_store(selector, frame_address(selector, place), words, (unsigned)bytes, false);
    }
}

void select_entry(struct selector *selector)
{
    if (!selector->function->is_kernel)
        transfer_registers(selector, true);
}

void select_return(struct selector *selector)
{
    if (!selector->function->is_kernel)
        transfer_registers(selector, false);
    emit(selector, selector->function->is_kernel ? STEP_EXIT : STEP_RETURN, NULL);
}
