/* Calls. Arguments and results go in registers from ARGUMENT_REGISTER on, a word each, with anything wider than a word
 * starting on an even one. That is the driver's convention too. What does not fit goes in the caller's frame, whose
 * address is then one more argument. */
#include "quick/selector.h"

#include <string.h>

/* ---- Parameters ---- */

term quick_parameter_word(struct selector *selector, uint32_t index, unsigned word)
{
    const struct ir_variable *variable = &selector->module->variables.items[index];
    struct home *home = &selector->code->unit->homes[index];
    if (variable->storage != IR_STORAGE_FRAME || variable->space != IR_SPACE_PARAM || home->escapes ||
        variable->size > MAX_PROMOTED_BYTES || selector->compiler->status)
        return TERM_NOTHING;
    if (!home->first_value) {
        home->first_value = selector->code->values.count;
        for (uint64_t i = 0; i < divide_up(variable->size, 4); i++)
            quick_new_variable(selector, 1);
    }
    selector->touches_variable = true;
    return selector->compiler->status ? TERM_NOTHING : (home->first_value + word) << TERM_VALUE_SHIFT;
}

static uint32_t words_in(const struct ir_module *module, const struct ir_function *function, struct ir_operand operand)
{
    if (operand.kind == IR_OPERAND_VARIABLE)
        return (uint32_t)MIN(divide_up(module->variables.items[operand.index].size, 4), MAX_STACK_BYTES);
    enum ir_type type =
        operand.kind == IR_OPERAND_REGISTER ? function->register_types.items[operand.index] : operand.count;
    return MAX(words_of_type(type), 1);
}

static bool is_predicate(const struct selector *selector, struct ir_operand operand)
{
    return operand.kind == IR_OPERAND_REGISTER && !register_words(selector, operand.index);
}

static term load_word(struct selector *selector, struct place place, uint32_t word)
{
    term value = new_value(selector, 1);
    EMIT(selector, BUILTIN_LOAD, (uint32_t)place.offset + 4 * word, value | TERM_FRESH, place.base[0]);
    return value;
}

static void store_word(struct selector *selector, struct place place, uint32_t word, term value)
{
    term held = quick_in_register(selector, value);
    EMIT(selector, BUILTIN_STORE, (uint32_t)place.offset + 4 * word, place.base[0], held);
}

static term read_word(struct selector *selector, struct ir_operand operand, uint32_t word)
{
    term words[4];
    if (operand.kind == IR_OPERAND_VARIABLE) {
        term variable = quick_parameter_word(selector, operand.index, word);
        return variable ? variable : load_word(selector, quick_place_of(selector, operand.index), word);
    }
    if (!is_predicate(selector, operand)) {
        quick_read(selector, operand, words, 4);
        return quick_in_register(selector, words[word]);
    }
    quick_read(selector, operand, words, 0);
    words[1] = new_value(selector, 1);
    EMIT(selector, BUILTIN_FROM_PREDICATE, 0, words[1] | TERM_FRESH, words[0] ^ TERM_NEGATED);
    return words[1];
}

/* A register is written once its last word has come. */
static void write_word(struct selector *selector, struct ir_operand operand, uint32_t word, term value, term *collected)
{
    if (operand.kind == IR_OPERAND_VARIABLE) {
        term variable = quick_parameter_word(selector, operand.index, word);
        if (variable)
            quick_copy(selector, variable, &value, 1, TERM_NOTHING);
        else
            store_word(selector, quick_place_of(selector, operand.index), word, value);
    } else if (is_predicate(selector, operand)) {
        term is_zero = new_value(selector, 0);
        EMIT(selector, BUILTIN_TO_PREDICATE, 0, is_zero | TERM_FRESH, value);
        quick_write_register(selector, operand.index, (term[]){is_zero | TERM_NEGATED});
    } else if (operand.kind == IR_OPERAND_REGISTER) {
        collected[word] = value;
        if (word + 1 == register_words(selector, operand.index))
            quick_write_register(selector, operand.index, collected);
    }
}

/* ---- Lists of them ---- */

struct list {
    const struct ir_function *function;
    const struct ir_operand *operands;
    uint32_t count;
};

struct extent {
    uint32_t registers; /* Words. */
    uint32_t overflow;
};

static struct list list_in(const struct selector *selector, enum ir_call_operand which)
{
    struct ir_operand list = selector->operands[which];
    return (struct list){selector->function, list.count ? selector->function->items.items + list.index : NULL,
                         list.count};
}

/* Gives the operand's first word, which counts within the overflow if it is ARGUMENT_WORDS or more. */
static uint32_t place_next(struct extent *extent, uint32_t words)
{
    uint32_t first = (uint32_t)align_up(extent->registers, words > 1 ? 2 : 1);
    if (first + words <= ARGUMENT_WORDS) {
        extent->registers = first + words;
        return first;
    }
    extent->overflow = MIN(extent->overflow + words, MAX_STACK_BYTES);
    return ARGUMENT_WORDS + extent->overflow - words;
}

static struct extent measure(const struct selector *selector, struct list list)
{
    struct extent extent = {0};
    for (uint32_t i = 0; i < list.count; i++)
        place_next(&extent, words_in(selector->module, list.function, list.operands[i]));
    return extent;
}

static void send(struct selector *selector, struct list list, term *registers, struct place overflow)
{
    struct extent extent = {0};
    for (uint32_t i = 0; i < list.count; i++) {
        uint32_t words = words_in(selector->module, list.function, list.operands[i]),
                 first = place_next(&extent, words);
        for (uint32_t word = 0; word < words && !selector->compiler->status; word++) {
            term value = read_word(selector, list.operands[i], word);
            if (first < ARGUMENT_WORDS)
                registers[first + word] = value;
            else
                store_word(selector, overflow, first - ARGUMENT_WORDS + word, value);
        }
    }
}

static void receive(struct selector *selector, struct list list, const term *registers, struct place overflow)
{
    struct extent extent = {0};
    for (uint32_t i = 0; i < list.count; i++) {
        uint32_t words = words_in(selector->module, list.function, list.operands[i]),
                 first = place_next(&extent, words);
        term collected[4];
        for (uint32_t word = 0; word < words && !selector->compiler->status; word++) {
            term value = first < ARGUMENT_WORDS ? registers[first + word] & ~TERM_FRESH
                                                : load_word(selector, overflow, first - ARGUMENT_WORDS + word);
            write_word(selector, list.operands[i], word, value, collected);
        }
    }
}

static struct list parameters_of(const struct ir_function *function)
{
    return (struct list){function, function->parameters.items, function->parameters.count};
}

static struct list results_of(const struct ir_function *function)
{
    return (struct list){function, function->results.items, function->results.count};
}

static void define_words(struct selector *selector, term *words, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        words[i] = new_value(selector, 1) | TERM_FRESH;
}

/* ---- The callee's side ---- */

void quick_select_entry(struct selector *selector)
{
    const struct ir_function *function = selector->function;
    if (selector->code->allocates)
        selector->stack_top = quick_new_variable(selector, 1);
    if (!function->is_kernel) {
        struct extent parameters = measure(selector, parameters_of(function));
        bool overflows = parameters.overflow || measure(selector, results_of(function)).overflow;
        term words[1 + ARGUMENT_WORDS + 1] = {0};
        unsigned count = 1 + parameters.registers + overflows;
        define_words(selector, words, count);
        quick_emit(selector, quick_new_shape(selector->compiler, SHAPE_ENTRY, count, 0), 0, words);
        selector->link = words[0] & ~TERM_FRESH;
        selector->overflow = overflows ? words[count - 1] & ~TERM_FRESH : TERM_NOTHING;
        receive(selector, parameters_of(function), words + 1, (struct place){{selector->overflow}, 0});
    }
    if (selector->code->allocates)
        EMIT(selector, BUILTIN_FRAME_END, 0, selector->stack_top | TERM_FRESH);
    quick_find_shared_base(selector);
}

void quick_select_return(struct selector *selector)
{
    struct list results = results_of(selector->function);
    term words[1 + ARGUMENT_WORDS] = {selector->link};
    send(selector, results, words + 1, (struct place){{selector->overflow}, 0});
    quick_emit(selector, quick_new_shape(selector->compiler, SHAPE_RETURN, 0, 1 + measure(selector, results).registers),
               0, words);
}

/* ---- The caller's side ---- */

static bool is_alike(const struct selector *selector, struct list given, struct list declared)
{
    struct extent first = measure(selector, given), second = measure(selector, declared);
    return first.registers == second.registers && first.overflow == second.overflow;
}

static void check_callee(struct selector *selector, const struct ir_function *callee)
{
    static const char *const supplied[] = {"vprintf", "malloc", "free", "__assertfail"};
    bool exists = callee->is_defined;
    for (size_t i = 0; i < COUNT_OF(supplied); i++)
        exists |= strcmp(callee->name, supplied[i]) == 0;
    struct list results = list_in(selector, IR_CALL_RESULTS);
    if (!exists)
        quick_decline(selector->compiler, "a call to %s, which this module does not define", callee->name);
    else if (!is_alike(selector, list_in(selector, IR_CALL_ARGUMENTS), parameters_of(callee)) ||
             !is_alike(selector, results, results_of(callee)))
        quick_decline(selector->compiler, "a call whose arguments differ in size from the parameters of %s",
                      callee->name);
}

static void note_callee(struct selector *selector, const struct callee *callee)
{
    struct code *code = selector->code;
    struct block *block = &code->blocks.items[selector->block];
    block->polls |= !callee->is_compiled || callee->polls;
    code->callee_barriers = MAX(code->callee_barriers, callee->barriers);
}

/* Each function's code offset, by its address. */
static uint32_t make_function_table(struct selector *selector)
{
    struct compiler *compiler = selector->compiler;
    const struct ir_module *module = selector->module;
    uint32_t count = 1;
    for (uint32_t i = 0; i < module->indirect_targets.count; i++)
        count = MAX(count, module->indirect_targets.items[i] + 2);
    uint32_t first = quick_extend_table(compiler, count);
    compiler->trap_label = sass_stream_label(compiler->stream);
    for (uint32_t i = 0; i < count && !compiler->status; i++) {
        const struct ir_function *function = &module->functions.items[i ? i - 1 : 0];
        bool is_target = i && function->address_taken && !function->is_kernel;
        if (is_target && !function->is_defined)
            quick_decline(compiler, "a call through a pointer, which may be to the undefined %s", function->name);
        uint32_t label =
            is_target ? quick_label_of(compiler, &selector->code->unit->callees[i - 1]) : compiler->trap_label;
        quick_had_memory(compiler, ARRAY_PUSH(&compiler->table_labels, (struct table_label){first + i, label}));
    }
    return first;
}

static term find_indirect_callee(struct selector *selector)
{
    struct compiler *compiler = selector->compiler;
    if (!compiler->function_table)
        compiler->function_table = make_function_table(selector) + 1;
    note_callee(selector, &compiler->any_target);
    term address;
    quick_read(selector, selector->operands[IR_CALL_CALLEE], &address, 1);
    _Static_assert(IR_FUNCTION_ADDRESS_STEP == 4 * sizeof(uint32_t),
                   "a quarter of an address is its place in the table");
    term place = quick_compute(selector, BUILTIN_QUARTER, 0, address, 0);
    place = quick_compute(selector, BUILTIN_ADD, (compiler->function_table - 1) * 4, place, 0);
    return quick_compute(selector, BUILTIN_TABLE_LOAD, 0, place, 0);
}

void quick_select_call(struct selector *selector)
{
    struct ir_operand target = selector->operands[IR_CALL_CALLEE];
    bool is_direct = target.kind == IR_OPERAND_FUNCTION;
    if (is_direct) {
        check_callee(selector, &selector->module->functions.items[target.index]);
        note_callee(selector, &selector->code->unit->callees[target.index]);
    }
    struct list results = list_in(selector, IR_CALL_RESULTS), arguments = list_in(selector, IR_CALL_ARGUMENTS);
    struct extent returned = measure(selector, results), passed = measure(selector, arguments);
    term operands[MAX_OPERANDS] = {0}, *next = operands + returned.registers + passed.registers;
    uint32_t overflow_bytes = 4 * MAX(returned.overflow, passed.overflow);
    if (overflow_bytes > selector->overflow_bytes) {
        selector->overflow_bytes = overflow_bytes;
        selector->overflow_below = quick_extend_frame(selector->code, overflow_bytes, 4);
    }
    struct place overflow = {{TERM_STACK}, -(int64_t)selector->overflow_below};
    if (overflow_bytes)
        quick_add_offset(selector, overflow, next++, 1);
    send(selector, arguments, operands + returned.registers, overflow);
    if (!is_direct) {
        next += (next - operands - returned.registers) % 2;
        *next = find_indirect_callee(selector);
        next += 2;
    }
    if (selector->code->allocates)
        *next++ = selector->stack_top;
    define_words(selector, operands, returned.registers);
    unsigned reads = (unsigned)(next - operands) - returned.registers;
    struct shape **shape = &selector->compiler->call_shapes[returned.registers][reads];
    if (!*shape)
        *shape = quick_new_shape(selector->compiler, SHAPE_CALL, returned.registers, reads);
    quick_emit(selector, *shape, is_direct ? target.index : IR_NO_INDEX, operands);
    /* A value that was computed before the call is not worth keeping across it. */
    selector->block_start = selector->code->instructions.count;
    receive(selector, results, operands, overflow);
}

/* ---- alloca ---- */

void quick_select_stack(struct selector *selector)
{
    const struct ir_operand *operands = selector->operands;
    term words[2] = {selector->stack_top, TERM_NOTHING};
    selector->touches_variable = true;
    if (selector->opcode->op == IR_OP_ALLOCA) {
        uint64_t alignment =
            operands[2].kind == IR_OPERAND_IMMEDIATE ? selector->function->constants.items[operands[2].index] : 0;
        quick_read(selector, operands[1], words, 1);
        alignment = MAX(alignment, STACK_ALIGNMENT);
        selector->compiler->alloca_bytes += number_of(selector->compiler, words[0]) + alignment;
        words[0] = quick_compute(selector, BUILTIN_SUM, 0, selector->stack_top,
                                 quick_in_register(selector, words[0]) | TERM_NEGATED);
        words[0] = quick_compute(selector, BUILTIN_AND, -(uint32_t)alignment, words[0], 0);
    } else if (selector->opcode->op == IR_OP_STACKRESTORE) {
        quick_read(selector, operands[0], words, 1);
    }
    quick_copy(selector, selector->stack_top, words, 1, TERM_NOTHING);
    if (selector->opcode->op != IR_OP_STACKRESTORE && operands[0].kind == IR_OPERAND_REGISTER)
        quick_write_register(selector, operands[0].index, words);
}
