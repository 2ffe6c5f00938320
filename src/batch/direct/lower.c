/* Registers follow the stack: a result takes the lowest free one, and gives it back when its last user is done. */
#include "batch/direct/lower.h"

#include "base/numbers.h"
#include "cubin/cubin.h"
#include "formula/programs.h"

#include <stdlib.h>
#include <string.h>

enum {
    REGISTER_LIMIT = 252,
    RESERVED_REGISTERS = 2, /* The hardware's, above those that the code names. */
    ROOMY_REGISTERS = 62,   /* With no more than these, a block can have 32 warps. */
    MAX_HOMES = 12,         /* Variables that stay in registers for a row. */
    WORKING_VALUES = 6,     /* The most that an operator needs beyond the stack: see `apply`. */
    MAX_STACK = 64,
    HOME_CANDIDATES = 64, /* Only so many of the first variables can. */
    MAX_LOAD_OFFSET = (1 << 23) - 1,
    MAX_PIECE_TOKENS = 1 << 19,
    BANK_3 = 3 << 16,
    NO_REGISTER = 0,
};

/* A leaf waits as its token until an operator needs it. */
struct operand {
    ptxl_token token; /* 0 for a value in a register. */
    uint32_t number;
};

struct program {
    const ptxl_token *tokens;
    uint32_t length; /* 0 if it is left to the interpreter. */
};

struct group {
    struct program programs[GROUP_PROGRAMS];
    uint32_t declined; /* A bit for each program. */
    uint32_t constants, tokens, most_values;
    uint64_t variables; /* A bit for each that is used. */
};

/* The tokens of random programs cannot be predicted, so what they need is looked up. */
struct rule {
    uint32_t limit; /* Of its index; 0 if there is no code for it. */
    uint8_t operands;
};

struct lowerer {
    const struct lowering *lowering;
    struct sass_stream *stream;
    struct piece *piece;
    unsigned width;      /* Of a value, in registers. */
    uint32_t first_free; /* The lowest register that is handed out. */
    uint64_t vacant[4];  /* A bit for each value's first register. */
    uint32_t users[256];
    uint8_t homes[HOME_CANDIDATES + 1]; /* By variable: its register. */
    uint8_t reciprocals[256];           /* By register: the one that holds its reciprocal, if it is a home. */
    bool is_home[256];
    struct rule rules[256]; /* By operator. */
    uint32_t spare_values;  /* For reciprocals. */

    uint32_t bit; /* The program's mark. */
    bool failed;
};

/* ---- Registers ---- */

static uint32_t take_register(struct lowerer *l)
{
    unsigned word = 0;
    while (!l->vacant[word]) /* survey_program has seen to it that there is one. */
        word++;
    uint32_t number = word * 64 + (uint32_t)__builtin_ctzll(l->vacant[word]);
    l->vacant[word] &= l->vacant[word] - 1;
    l->users[number] = 1;
    l->piece->registers = MAX(l->piece->registers, number + l->width);
    return number;
}

static void release(struct lowerer *l, uint32_t number)
{
    l->vacant[number / 64] |= (uint64_t)((--l->users[number] == 0) & (number != NO_REGISTER)) << number % 64;
}

static uint32_t share(struct lowerer *l, uint32_t number)
{
    l->users[number]++;
    return number;
}

static uint32_t value_capacity(const struct lowerer *l, uint32_t registers)
{
    return registers > l->first_free ? (registers - l->first_free) / l->width : 0;
}

/* Temporaries are taken and given back here. */
static void put(struct lowerer *l, unsigned id, uint32_t result, uint32_t first, uint32_t second, uint32_t number)
{
    const struct snippet *snippet = &l->lowering->snippets->all[id];
    uint32_t registers[ROLE_COUNT + 1] = {result, first, second};
    for (unsigned i = 0; i < snippet->temporaries; i++)
        registers[ROLE_TEMPORARY + i] = take_register(l);
    snippet_put(l->stream, snippet, registers, number);
    for (unsigned i = 0; i < snippet->temporaries; i++)
        release(l, registers[ROLE_TEMPORARY + i]);
}

/* ---- Operators ---- */

static uint32_t column_offset(const struct lowerer *l, uint32_t column)
{
    return column * CHUNK_ROWS * l->width * sizeof(uint32_t);
}

static bool is_constant(struct operand operand)
{
    return PTXL_TOKEN_OP(operand.token) == PTXL_OP_CONSTANT;
}

/* Room has been reserved. Unless `is_used`, the place stays free. */
static uint32_t bank_place(struct lowerer *l, struct operand constant, bool is_used)
{
    uint32_t index = l->piece->constants.count;
    l->piece->constants.items[index] = PTXL_TOKEN_INDEX(constant.token) | constant.number;
    l->piece->constants.count += is_used;
    return BANK_3 | index * l->width * sizeof(uint32_t);
}

/* The caller releases it. */
static uint32_t in_register(struct lowerer *l, struct operand operand)
{
    if (!operand.token)
        return operand.number;
    uint32_t number = take_register(l);
    if (is_constant(operand))
        put(l, SNIPPET_CONSTANT, number, 0, 0, bank_place(l, operand, true));
    else
        put(l, SNIPPET_LOAD, number, 0, 0, column_offset(l, PTXL_TOKEN_INDEX(operand.token)));
    return number;
}

/* At worst it loads two leaves, and takes a result and three temporaries. */
static struct operand apply(struct lowerer *l, ptxl_op op, struct operand first, struct operand second)
{
    const struct snippet *snippets = l->lowering->snippets->all;
    unsigned id = SNIPPET_FOR(op, FORM_REGISTERS);
    bool has_forms = operator_is_binary(op) && snippets[id + FORM_CONSTANT_FIRST].count;
    unsigned form =
        has_forms * MIN(is_constant(first) * FORM_CONSTANT_FIRST + is_constant(second) * FORM_CONSTANT_SECOND,
                        FORM_CONSTANT_SECOND);
    struct operand operands[] = {{0}, first, second}; /* By the form that takes it from the bank. */
    const uint32_t numbers[] = {l->bit, bank_place(l, operands[form], form != FORM_REGISTERS)};
    operands[form] = operands[0];
    uint32_t x = in_register(l, operands[1]), y = in_register(l, operands[2]);
    id += form;
    /* A single instruction may write over its own source. */
    uint32_t result = snippets[id].count > 1 ? take_register(l) : NO_REGISTER;
    if (result) {
        put(l, id, result, x, y, numbers[form != FORM_REGISTERS]);
        l->piece->marks |= snippets[id].marks;
    }
    release(l, x);
    release(l, y);
    if (!result)
        put(l, id, result = take_register(l), x, y, numbers[form != FORM_REGISTERS]);
    return (struct operand){.number = result};
}

/* A variable's is worked out once for the whole group, if there is room to keep it. */
static struct operand fast_reciprocal(struct lowerer *l, struct operand divisor)
{
    if (is_constant(divisor))
        return (struct operand){divisor.token, CONSTANT_INVERTED};
    if (l->reciprocals[divisor.number]) {
        release(l, divisor.number);
        return (struct operand){.number = share(l, l->reciprocals[divisor.number])};
    }
    struct operand reciprocal = apply(l, PTXL_OP_RECIPROCAL, divisor, (struct operand){0});
    if (l->is_home[divisor.number] && l->spare_values) {
        l->spare_values--;
        l->reciprocals[divisor.number] = (uint8_t)share(l, reciprocal.number);
    }
    return reciprocal;
}

static struct operand leaf(struct lowerer *l, ptxl_token token)
{
    uint32_t variable = MIN(PTXL_TOKEN_INDEX(token), HOME_CANDIDATES);
    uint32_t home = l->homes[variable] * (PTXL_TOKEN_OP(token) == PTXL_OP_VARIABLE);
    return (struct operand){token * (home == NO_REGISTER), share(l, home)};
}

static struct operand apply_binary(struct lowerer *l, ptxl_op op, struct operand first, struct operand second)
{
    if (op == PTXL_OP_DIV && l->lowering->variant->fast_math)
        return apply(l, PTXL_OP_MUL, first, fast_reciprocal(l, second));
    return apply(l, op, first, second);
}

/* Gives the register of the result. */
static uint32_t lower_program(struct lowerer *l, struct program program)
{
    struct operand stack[MAX_STACK + 1] = {0}, *top = stack;
    uint32_t slots[REGISTER_LIMIT], slot_count = 0;
    bool backward = l->lowering->population->order == PTXL_ORDER_PREFIX;
    for (uint32_t i = 0; i < program.length; i++) {
        ptxl_token token = program.tokens[backward ? program.length - 1 - i : i];
        ptxl_op op = PTXL_TOKEN_OP(token);
        uint32_t slot = PTXL_TOKEN_INDEX(token);
        if (operator_is_binary(op)) {
            top--;
            *top = apply_binary(l, op, top[backward], top[!backward]);
        } else if (operator_is_unary(op)) {
            *top = apply(l, op, *top, (struct operand){0});
        } else if (op == PTXL_OP_KEEP) {
            *top = (struct operand){.number = in_register(l, *top)};
            release(l, slot < slot_count ? slots[slot] : NO_REGISTER);
            slots[slot] = share(l, top->number);
            slot_count = MAX(slot_count, slot + 1);
        } else {
            *++top = op == PTXL_OP_RECALL ? (struct operand){.number = share(l, slots[slot])} : leaf(l, token);
        }
    }
    while (slot_count)
        release(l, slots[--slot_count]);
    return in_register(l, *top);
}

/* ---- Groups ---- */

static void write_rules(struct lowerer *l)
{
    const struct lowering *lowering = l->lowering;
    l->rules[PTXL_OP_VARIABLE].limit = lowering->kind.variables;
    l->rules[PTXL_OP_CONSTANT].limit = lowering->population->constants.count;
    l->rules[PTXL_OP_KEEP].operands = 1;
    for (ptxl_op op = (ptxl_op)FIRST_UNARY; op < FIRST_BINARY + BINARY_COUNT; op++)
        if (snippets_length(lowering->variant, op))
            l->rules[op] = (struct rule){UINT32_MAX, 1 + operator_is_binary(op)};
}

/* Whether the program is sound, and there is code and room for it. If so, the group takes note of its needs. */
static bool survey_program(const struct lowerer *l, struct group *group, struct program program)
{
    bool backward = l->lowering->population->order == PTXL_ORDER_PREFIX, is_wrong = false;
    uint32_t depth = 0, computed = 0, most_computed = 0, slots = 0, constants = group->constants;
    uint64_t are_computed = 0, variables = 0; /* The top of the stack is the lowest bit. */
    for (uint32_t i = 0; i < program.length && !is_wrong; i++) {
        ptxl_token token = program.tokens[backward ? program.length - 1 - i : i];
        uint32_t op = PTXL_TOKEN_OP(token), index = PTXL_TOKEN_INDEX(token), computes = op > PTXL_OP_CONSTANT;
        struct rule rule = l->rules[op];
        if (op - PTXL_OP_KEEP <= PTXL_OP_RECALL - PTXL_OP_KEEP && !backward) {
            rule.limit = slots + (op == PTXL_OP_KEEP);
            slots += index == slots;
        }
        is_wrong = (index >= rule.limit) | (depth < rule.operands) | (depth == MAX_STACK);
        depth += 1 - rule.operands;
        uint32_t taken = (uint32_t)are_computed & ((1U << rule.operands) - 1);
        computed += computes - (taken & 1) - (taken >> 1);
        are_computed = are_computed >> rule.operands << 1 | computes;
        most_computed = MAX(most_computed, computed);
        constants += op == PTXL_OP_CONSTANT;
        variables |= (uint64_t)((op == PTXL_OP_VARIABLE) & (index < HOME_CANDIDATES)) << index % HOME_CANDIDATES;
    }
    if (is_wrong || depth != 1 || program.length > MAX_PIECE_TOKENS - group->tokens ||
        most_computed + slots + MAX_HOMES + WORKING_VALUES > value_capacity(l, REGISTER_LIMIT) ||
        constants * l->width * sizeof(uint32_t) > CUBIN_BANK_BYTES)
        return false;
    group->most_values = MAX(group->most_values, most_computed + slots);
    group->constants = constants;
    group->tokens += program.length;
    group->variables |= variables;
    return true;
}

static void survey_group(const struct lowerer *l, uint32_t index, struct group *group)
{
    const struct population *population = l->lowering->population;
    bool in_reach = (uint64_t)(l->lowering->kind.variables + EXTRA_COLUMNS) * column_offset(l, 1) <= MAX_LOAD_OFFSET;
    *group = (struct group){0};
    for (uint32_t i = 0; i < GROUP_PROGRAMS && index * GROUP_PROGRAMS + i + 1 < population->starts.count; i++) {
        const uint32_t *start = &population->starts.items[index * GROUP_PROGRAMS + i];
        struct program program = {.tokens = population->tokens.items + *start};
        program.length = (uint32_t)tokens_length(program.tokens, start[1] - *start);
        if (in_reach && survey_program(l, group, program))
            group->programs[i] = program;
        else
            group->declined |= 1U << i;
    }
}

static void use_result(struct lowerer *l, uint32_t index, uint32_t result)
{
    struct code_kind kind = l->lowering->kind;
    unsigned id = (kind.loss == PTXL_LOSS_MSE ? SNIPPET_ADD_SQUARE : SNIPPET_ADD_SIZE) + kind.is_weighted;
    /* Without a loss, the registers from FIRST_LOSS_REGISTER on take turns as addresses. */
    if (kind.loss)
        put(l, id, FIRST_LOSS_REGISTER + index * l->width, result, 0, 0);
    else
        put(l, SNIPPET_STORE_VALUE, FIRST_LOSS_REGISTER + index % 2 * 2, result, 0, index);
    release(l, result);
}

static void load_homes(struct lowerer *l, const struct group *group)
{
    uint32_t count = 0;
    for (uint64_t left = group->variables; left && count < MAX_HOMES; left &= left - 1, count++) {
        uint32_t variable = (uint32_t)__builtin_ctzll(left), number = take_register(l);
        l->homes[variable] = (uint8_t)number;
        l->is_home[number] = true;
        put(l, SNIPPET_LOAD, number, 0, 0, column_offset(l, variable));
    }
    /* Fast operators take two working values at most. */
    uint32_t needed = count + group->most_values + 2, roomy = value_capacity(l, ROOMY_REGISTERS);
    l->spare_values = roomy > needed ? roomy - needed : 0;
}

static void release_homes(struct lowerer *l)
{
    for (uint8_t *home = l->homes; home < l->homes + HOME_CANDIDATES; home++) {
        release(l, *home);
        release(l, l->reciprocals[*home]);
        l->is_home[*home] = false;
        l->reciprocals[*home] = NO_REGISTER;
        *home = NO_REGISTER;
    }
}

static void lower_row(struct lowerer *l, const struct group *group)
{
    struct code_kind kind = l->lowering->kind;
    load_homes(l, group);
    if (kind.loss) {
        put(l, SNIPPET_LOAD, TARGET_REGISTER, 0, 0, column_offset(l, kind.variables));
        put(l, SNIPPET_LOAD, WEIGHT_REGISTER, 0, 0, column_offset(l, kind.variables + 1));
    }
    put(l, kind.loss ? SNIPPET_TEST_WEIGHT : SNIPPET_TEST_ROW, 0, 0, 0, 0);
    for (uint32_t i = 0; i < GROUP_PROGRAMS; i++) {
        l->bit = 1U << i;
        if (group->programs[i].length)
            use_result(l, i, lower_program(l, group->programs[i]));
    }
    release_homes(l);
    if (!kind.loss)
        put(l, SNIPPET_NEXT_VALUES, 0, 0, 0, WARP_LANES * l->width * sizeof(uint32_t));
}

static void lower_group(struct lowerer *l, struct group *group, uint32_t end)
{
    l->piece->marks |= group->declined != 0;
    if (group->declined)
        put(l, SNIPPET_MARK, 0, 0, 0, group->declined);
    uint32_t row = sass_stream_label(l->stream);
    sass_stream_place(l->stream, row);
    if (group->tokens)
        lower_row(l, group);
    put(l, SNIPPET_NEXT_ROW, 0, 0, 0, row);
    put(l, SNIPPET_JUMP, 0, 0, 0, end);
}

/* ---- The kernel ---- */

/* A binary search for the block's group, whose number is in the register `chosen` until then. */
static void lower_groups(struct lowerer *l, struct group *groups, uint32_t first, uint32_t count, uint32_t chosen,
                         uint32_t end)
{
    if (count == 1) {
        lower_group(l, &groups[first], end);
        return;
    }
    uint32_t half = count / 2, upper = sass_stream_label(l->stream);
    put(l, SNIPPET_COMPARE_GROUP, 0, chosen, 0, first + half);
    put(l, SNIPPET_JUMP_IF, 0, 0, 0, upper);
    lower_groups(l, groups, first, half, chosen, end);
    sass_stream_place(l->stream, upper);
    lower_groups(l, groups, first + half, count - half, chosen, end);
}

/* Each step halves the losses that a lane holds, so that lane i ends with program i's, added up as kernel_warp_sum
 * does.
 */
static void store_losses(struct lowerer *l)
{
    uint32_t others[4];
    for (unsigned i = 0; i < COUNT_OF(others); i++)
        others[i] = take_register(l);
    for (uint32_t distance = WARP_LANES / 2; distance; distance /= 2) {
        put(l, SNIPPET_TEST_LANE, 0, 0, 0, distance);
        for (uint32_t i = 0; i < distance; i++)
            put(l, SNIPPET_EXCHANGE, others[i % COUNT_OF(others)], FIRST_LOSS_REGISTER + i * l->width,
                FIRST_LOSS_REGISTER + (i + distance) * l->width, distance);
    }
    put(l, SNIPPET_STORE_LOSS, 0, FIRST_LOSS_REGISTER, 0, 0);
}

static void lower_kernel(struct lowerer *l, struct group *groups)
{
    bool has_loss = l->lowering->kind.loss != PTXL_LOSS_NONE;
    uint32_t chosen = take_register(l), end = sass_stream_label(l->stream);
    put(l, SNIPPET_BEGIN, chosen, 0, 0, 0);
    for (uint32_t number = FIRST_LOSS_REGISTER; has_loss && number < l->first_free; number++)
        put(l, SNIPPET_ZERO, number, 0, 0, 0);
    if (!has_loss)
        put(l, SNIPPET_BEGIN_VALUES, 0, chosen, 0, 0);
    release(l, chosen);
    lower_groups(l, groups, 0, l->piece->groups, chosen, end);
    sass_stream_place(l->stream, end);
    if (has_loss)
        store_losses(l);
    put(l, SNIPPET_END, 0, 0, 0, 0);
}

void *piece_bank(const struct piece *piece, const struct population *population, ptxl_type type, size_t *bytes)
{
    *bytes = (size_t)MAX(piece->constants.count, 1) * type_bytes(type);
    void *bank = calloc(1, *bytes);
    for (uint32_t i = 0; bank && i < piece->constants.count; i++) {
        uint32_t entry = piece->constants.items[i];
        double constant = population->constants.items[entry & ~CONSTANT_INVERTED];
        if (type == PTXL_F64)
            ((double *)bank)[i] = constant;
        else
            ((float *)bank)[i] = entry & CONSTANT_INVERTED ? 1 / (float)constant : (float)constant;
    }
    return bank;
}

static ptxl_status write_cubin(const struct lowerer *l, struct text *file, struct diagnostic *diagnostic)
{
    struct sass_word *words;
    uint32_t count;
    size_t bank_bytes;
    uint8_t *contents = sass_stream_finish(l->stream, &words, &count)
                            ? piece_bank(l->piece, l->lowering->population, l->lowering->variant->type, &bank_bytes)
                            : NULL;
    if (!contents)
        return fail_memory(diagnostic);
    struct cubin_parameter parameter = {.size = sizeof(struct direct_arguments)};
    struct cubin_function kernel = {.name = "batch_direct",
                                    .is_kernel = true,
                                    .code = {(const uint8_t *)words, (uint64_t)count * SASS_WORD_SIZE},
                                    .registers = l->piece->registers + RESERVED_REGISTERS,
                                    .parameters = {&parameter, 1, 1}};
    struct cubin_variable bank = {.name = DIRECT_CONSTANTS,
                                  .space = CUBIN_SPACE_CONST,
                                  .alignment = sizeof(double),
                                  .data = {contents, bank_bytes}};
    struct cubin cubin = {.sm = 90, .functions = {&kernel, 1, 1}, .variables = {&bank, 1, 1}};
    ptxl_status status = cubin_write(&cubin, file, diagnostic);
    free(contents);
    return status;
}

ptxl_status lower_piece(const struct lowering *lowering, uint32_t end_group, struct piece *piece,
                        struct diagnostic *diagnostic)
{
    struct lowerer l = {.lowering = lowering, .piece = piece, .width = type_bytes(lowering->variant->type) / 4};
    l.first_free = FIRST_LOSS_REGISTER + (lowering->kind.loss ? GROUP_PROGRAMS * l.width : 4);
    for (uint32_t number = l.first_free; number + l.width <= REGISTER_LIMIT; number += l.width)
        l.vacant[number / 64] |= 1ULL << number % 64;

    write_rules(&l);
    ARRAY(struct group) groups = {0};
    uint32_t constants = 0, tokens = 0;
    while (piece->first_group + groups.count < end_group && !(l.failed = !ARRAY_RESERVE(&groups, 1))) {
        struct group *group = &groups.items[groups.count];
        survey_group(&l, piece->first_group + groups.count, group);
        constants += group->constants;
        tokens += group->tokens;
        if (constants * l.width * sizeof(uint32_t) > CUBIN_BANK_BYTES || tokens > MAX_PIECE_TOKENS)
            break;
        groups.count++;
    }
    piece->groups = groups.count;
    l.failed |= !ARRAY_RESERVE(&piece->constants, (size_t)constants + 1);
    l.stream = l.failed ? NULL : sass_stream_open(&(struct sass_stream_options){.expected_count = tokens + 1024});
    if (l.stream)
        lower_kernel(&l, groups.items);
    ptxl_status status = l.stream ? write_cubin(&l, &piece->cubin, diagnostic) : fail_memory(diagnostic);
    if (l.stream)
        sass_stream_close(l.stream);
    free(groups.items);
    return status;
}
