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
    MAX_STACK = 256,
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

struct home {
    uint32_t variable, value, reciprocal;
};

struct program {
    const ptxl_token *tokens;
    uint32_t length; /* 0 if it is left to the interpreter. */
};

struct group {
    struct program programs[GROUP_PROGRAMS];
    uint32_t declined; /* A bit for each program. */
    uint32_t constants, tokens, most_values;
    struct home homes[MAX_HOMES];
    uint32_t home_count;
};

struct lowerer {
    const struct lowering *lowering;
    struct sass_stream *stream;
    struct piece *piece;
    unsigned width;      /* Of a value, in registers. */
    uint32_t first_free; /* The lowest register that is handed out. */
    uint64_t vacant[4];  /* A bit for each value's first register. */
    uint16_t users[256];
    uint32_t spare_values; /* For reciprocals. */
    struct group *group;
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
    if (number != NO_REGISTER && --l->users[number] == 0)
        l->vacant[number / 64] |= 1ULL << number % 64;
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

static uint32_t bank_place(struct lowerer *l, struct operand constant)
{
    uint32_t offset = l->piece->constants.count * l->width * sizeof(uint32_t);
    l->failed |= !ARRAY_PUSH(&l->piece->constants, PTXL_TOKEN_INDEX(constant.token) | constant.number);
    return BANK_3 | offset;
}

static struct home *find_home(struct group *group, ptxl_token token)
{
    for (uint32_t i = 0; PTXL_TOKEN_OP(token) == PTXL_OP_VARIABLE && i < group->home_count; i++)
        if (group->homes[i].variable == PTXL_TOKEN_INDEX(token))
            return &group->homes[i];
    return NULL;
}

/* The caller releases it. */
static uint32_t in_register(struct lowerer *l, struct operand operand)
{
    if (!operand.token)
        return operand.number;
    const struct home *home = find_home(l->group, operand.token);
    if (home)
        return share(l, home->value);
    uint32_t number = take_register(l);
    if (is_constant(operand))
        put(l, SNIPPET_CONSTANT, number, 0, 0, bank_place(l, operand));
    else
        put(l, SNIPPET_LOAD, number, 0, 0, column_offset(l, PTXL_TOKEN_INDEX(operand.token)));
    return number;
}

/* At worst it loads two leaves, and takes a result and three temporaries. */
static struct operand apply(struct lowerer *l, ptxl_op op, struct operand first, struct operand second)
{
    const struct snippet *snippets = l->lowering->snippets->all;
    enum operand_form form = is_constant(second) ? FORM_CONSTANT_SECOND : is_constant(first) ? FORM_CONSTANT_FIRST : 0;
    if (!operator_is_binary(op) || !snippets[SNIPPET_FOR(op, form)].count)
        form = FORM_REGISTERS;
    unsigned id = SNIPPET_FOR(op, form);
    uint32_t x = form == FORM_CONSTANT_FIRST ? NO_REGISTER : in_register(l, first);
    uint32_t y = form == FORM_CONSTANT_SECOND ? NO_REGISTER : in_register(l, second);
    uint32_t number = form == FORM_REGISTERS ? l->bit : bank_place(l, form == FORM_CONSTANT_FIRST ? first : second);
    /* A single instruction may write over its own source. */
    uint32_t result = snippets[id].count > 1 ? take_register(l) : NO_REGISTER;
    if (result) {
        put(l, id, result, x, y, number);
        l->piece->marks |= snippets[id].marks;
    }
    release(l, x);
    release(l, y);
    if (!result)
        put(l, id, result = take_register(l), x, y, number);
    return (struct operand){.number = result};
}

/* A variable's is worked out once for the whole group, if there is room to keep it. */
static struct operand fast_reciprocal(struct lowerer *l, struct operand divisor)
{
    if (is_constant(divisor))
        return (struct operand){divisor.token, CONSTANT_INVERTED};
    struct home *home = find_home(l->group, divisor.token);
    if (home && home->reciprocal)
        return (struct operand){.number = share(l, home->reciprocal)};
    struct operand reciprocal = apply(l, PTXL_OP_RECIPROCAL, divisor, (struct operand){0});
    if (home && l->spare_values) {
        l->spare_values--;
        home->reciprocal = share(l, reciprocal.number);
    }
    return reciprocal;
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
    bool backward = l->lowering->population->order == PTXL_PREFIX;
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
            *++top =
                op == PTXL_OP_RECALL ? (struct operand){.number = share(l, slots[slot])} : (struct operand){token, 0};
        }
    }
    while (slot_count)
        release(l, slots[--slot_count]);
    return in_register(l, *top);
}

/* ---- Groups ---- */

/* Whether there is code for the program, and room for it. If so, the group takes note of its needs. */
static bool survey_program(const struct lowerer *l, struct group *group, struct program program)
{
    const struct lowering *lowering = l->lowering;
    const struct population *population = lowering->population;
    size_t position;
    if (program.length > MAX_PIECE_TOKENS - group->tokens ||
        tokens_check(program.tokens, program.length, population->order, lowering->kind.variables,
                     population->constants.count, &position))
        return false;
    bool is_computed[MAX_STACK + 1] = {0};
    uint32_t depth = 0, computed = 0, most_computed = 0, slots = 0, constants = group->constants;
    for (uint32_t i = 0; i < program.length; i++) {
        ptxl_token token = program.tokens[population->order == PTXL_PREFIX ? program.length - 1 - i : i];
        ptxl_op op = PTXL_TOKEN_OP(token);
        bool computes = op >= (int)FIRST_UNARY;
        if (computes && !lowering->snippets->all[SNIPPET_FOR(op, FORM_REGISTERS)].count)
            return false;
        for (int operands = operator_is_binary(op) + (computes || op == PTXL_OP_KEEP); operands; operands--)
            computed -= is_computed[depth--];
        if (depth == MAX_STACK)
            return false;
        computed += is_computed[++depth] = op > PTXL_OP_CONSTANT;
        most_computed = MAX(most_computed, computed);
        slots = op == PTXL_OP_KEEP ? MAX(slots, PTXL_TOKEN_INDEX(token) + 1) : slots;
        constants += op == PTXL_OP_CONSTANT;
        if (op == PTXL_OP_VARIABLE && group->home_count < MAX_HOMES && !find_home(group, token))
            group->homes[group->home_count++] = (struct home){.variable = PTXL_TOKEN_INDEX(token)};
    }
    if (most_computed + slots + MAX_HOMES + WORKING_VALUES > value_capacity(l, REGISTER_LIMIT) ||
        constants * l->width * sizeof(uint32_t) > CUBIN_BANK_BYTES)
        return false;
    group->most_values = MAX(group->most_values, most_computed + slots);
    group->constants = constants;
    group->tokens += program.length;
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

static void lower_row(struct lowerer *l, struct group *group)
{
    struct code_kind kind = l->lowering->kind;
    for (struct home *home = group->homes; home < group->homes + group->home_count; home++)
        put(l, SNIPPET_LOAD, home->value = take_register(l), 0, 0, column_offset(l, home->variable));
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
    for (struct home *home = group->homes; home < group->homes + group->home_count; home++) {
        release(l, home->value);
        release(l, home->reciprocal);
    }
    if (!kind.loss)
        put(l, SNIPPET_NEXT_VALUES, 0, 0, 0, WARP_LANES * l->width * sizeof(uint32_t));
}

static void lower_group(struct lowerer *l, struct group *group, uint32_t end)
{
    /* Fast operators take two working values at most. */
    uint32_t needed = group->home_count + group->most_values + 2, roomy = value_capacity(l, ROOMY_REGISTERS);
    l->spare_values = roomy > needed ? roomy - needed : 0;
    l->group = group;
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

static ptxl_status write_cubin(const struct lowerer *l, struct text *file, struct diagnostic *diagnostic)
{
    static const uint8_t zeros[CUBIN_BANK_BYTES];
    struct sass_word *words;
    uint32_t count;
    if (!sass_stream_finish(l->stream, &words, &count) || l->failed)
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
                                  .data = {zeros, MAX(l->piece->constants.count, 1) * l->width * sizeof(uint32_t)}};
    struct cubin cubin = {.sm = 90, .functions = {&kernel, 1, 1}, .variables = {&bank, 1, 1}};
    return cubin_write(&cubin, file, diagnostic);
}

ptxl_status lower_piece(const struct lowering *lowering, uint32_t end_group, struct piece *piece, struct text *cubin,
                        struct diagnostic *diagnostic)
{
    struct lowerer l = {.lowering = lowering, .piece = piece, .width = type_bytes(lowering->variant->type) / 4};
    l.first_free = FIRST_LOSS_REGISTER + (lowering->kind.loss ? GROUP_PROGRAMS * l.width : 4);
    for (uint32_t number = l.first_free; number + l.width <= REGISTER_LIMIT; number += l.width)
        l.vacant[number / 64] |= 1ULL << number % 64;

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
    l.stream = l.failed ? NULL : sass_stream_open(&(struct sass_stream_options){.expected_count = tokens + 1024});
    if (l.stream)
        lower_kernel(&l, groups.items);
    ptxl_status status = l.stream ? write_cubin(&l, cubin, diagnostic) : fail_memory(diagnostic);
    if (l.stream)
        sass_stream_close(l.stream);
    free(groups.items);
    return status;
}
