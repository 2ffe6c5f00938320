/* One thread checks one program, by the rules of tokens_check, and writes its bytecode. Leaves wait on a stack of
 * tokens until an operator takes them; there, 0 stands for a value that has been computed. A pair, which is + - × or ÷
 * of a variable and another leaf, waits too. It may then be worked out beside the top, with no push and no pop. */
#include "batch/kernels/parts.h"

#include <math.h>

enum { SHARED_PENDING = 16 };

/* A pair's token is the word of its instruction, with HANDLER_BINARY's handler, which is no leaf's operator. */
_Static_assert((int)HANDLER_BINARY > PTXL_OP_RECALL, "a pair must not look like a leaf");

/* An operand is as wide as a number. */
struct instruction {
    ptxl_value word, operand;
};

/* A token, and what its instruction's operand would be. */
struct entry {
    ptxl_value token, operand;
};

struct translator {
    const struct variant *variant;
    ptxl_value tokens, length, is_prefix, code;
    ptxl_value near_pending, far_pending; /* The entries beneath the top one: the first few are in shared memory. */
    /* The rest are variables. */
    struct entry top;
    ptxl_value depth, slots;
    /* The computed values: the last is in registers, the first `spilled` are in global memory, and those between are
     * in the window, which is a ring whose next free place is `place`. */
    ptxl_value computed, spilled, most_spilled, place;
    ptxl_value written; /* In bytes. */
    ptxl_value fault;
    ptxl_label failed;
};

static ptxl_type operand_type(const struct translator *t)
{
    return t->variant->type == PTXL_F32 ? PTXL_U32 : PTXL_U64;
}

static ptxl_value op_of(ptxl_builder *b, ptxl_value token)
{
    return AND(token, 0xff);
}

static ptxl_value is_op(ptxl_builder *b, ptxl_value token, ptxl_op op)
{
    return EQ(op_of(b, token), op);
}

static ptxl_value is_binary(ptxl_builder *b, ptxl_value token)
{
    return LT(SUB(op_of(b, token), FIRST_BINARY), BINARY_COUNT);
}

static ptxl_value flag_if(ptxl_builder *b, ptxl_value condition, uint32_t flag)
{
    return SELECT(condition, U32(flag), 0);
}

static void write_instruction(ptxl_builder *b, const struct translator *t, struct instruction instruction,
                              struct guard guard)
{
    ptxl_value halves[] = {CONVERT(operand_type(t), instruction.word), CONVERT(operand_type(t), instruction.operand)};
    builder_access(b, (struct access){"st.global.v2", ELEMENT(t->code, t->written, 1), 0, guard}, halves);
    builder_assign_if(b, guard, t->written, ADD(t->written, 2 * type_bytes(t->variant->type)));
}

/* The last instruction of every page turns to the next, so the interpreter never has to look. */
static void emit_if(ptxl_builder *b, const struct translator *t, ptxl_value condition, struct instruction instruction)
{
    ptxl_value page_is_full = EQ(AND(t->written, PAGE_BYTES - 1), PAGE_BYTES - 2 * type_bytes(t->variant->type));
    write_instruction(b, t, (struct instruction){U32(HANDLER_NEXT_PAGE), U32(0)}, (struct guard){page_is_full, false});
    write_instruction(b, t, instruction, (struct guard){condition, false});
}

static void emit(ptxl_builder *b, const struct translator *t, struct instruction instruction)
{
    emit_if(b, t, (ptxl_value){0}, instruction);
}

static void fail_if(ptxl_builder *b, const struct translator *t, ptxl_value condition, ptxl_fault fault)
{
    builder_assign_if(b, (struct guard){condition, false}, t->fault, U32(fault));
    ptxl_build_jump_if(b, condition, t->failed);
}

/* A constant that does not exist is not read. */
static ptxl_value fetch_operand(ptxl_builder *b, const struct translator *t, ptxl_value token)
{
    unsigned size = type_bytes(t->variant->type);
    ptxl_value index = SHR(token, 8), slot = FMA(NOT(index), TILE_BYTES, SPILL_OFFSET);
    ptxl_value operand = VARIABLE(
        CONVERT(operand_type(t), SELECT(is_op(b, token, PTXL_OP_VARIABLE), MUL(index, CHUNK_ROWS * size), slot)));
    ptxl_value exists = AND(is_op(b, token, PTXL_OP_CONSTANT), LT(index, PARAMETER(CONSTANT_COUNT)));
    builder_access(b, (struct access){"ld.global", ELEMENT(PARAMETER(CONSTANTS), index, size), 0, {exists, false}},
                   &operand);
    return operand;
}

/* The mode and flags that supply a leaf as the second operand. */
static ptxl_value leaf_bits(ptxl_builder *b, ptxl_value leaf)
{
    return SELECT(is_op(b, leaf, PTXL_OP_CONSTANT), MODE_CONSTANT,
                  OR(flag_if(b, is_op(b, leaf, PTXL_OP_RECALL), FLAG_FROM_GLOBAL), FLAG_FETCH));
}

static ptxl_value pending_address(ptxl_builder *b, const struct translator *t, ptxl_value position)
{
    unsigned size = 2 * type_bytes(t->variant->type);
    return SELECT(LT(position, SHARED_PENDING), ELEMENT(t->near_pending, position, size * PREPARE_THREADS),
                  ELEMENT(t->far_pending, position, size));
}

static struct entry load_pending(ptxl_builder *b, const struct translator *t, ptxl_value position)
{
    ptxl_value halves[] = {builder_register(b, operand_type(t), VALUE_RESULT),
                           builder_register(b, operand_type(t), VALUE_RESULT)};
    builder_access(b, (struct access){.stem = "ld.v2", .address = pending_address(b, t, position)}, halves);
    return (struct entry){CONVERT(PTXL_U32, halves[0]), halves[1]};
}

static void assign_entry(ptxl_builder *b, struct entry variable, struct entry value)
{
    ASSIGN(variable.token, value.token);
    ASSIGN(variable.operand, value.operand);
}

static struct entry select_entry(ptxl_builder *b, ptxl_value condition, struct entry x, struct entry y)
{
    return (struct entry){SELECT(condition, x.token, y.token), SELECT(condition, x.operand, y.operand)};
}

/* Makes room for one more computed value, and gives the bits of a word that pushes the present one. */
static ptxl_value push(ptxl_builder *b, const struct translator *t)
{
    ptxl_value bits = VARIABLE(U32(0));
    ptxl_build_if(b, NE(t->computed, 0));
    ASSIGN(bits, SHL(t->place, PLACE_SHIFT));
    ptxl_build_if(b, GT(SUB(t->computed, t->spilled), PARAMETER(WINDOW)));
    emit(b, t, (struct instruction){OR(bits, HANDLER_SPILL), FMA(t->spilled, TILE_BYTES, SPILL_OFFSET)});
    ASSIGN(t->spilled, ADD(t->spilled, 1));
    ASSIGN(t->most_spilled, GREATER(t->most_spilled, t->spilled));
    ptxl_build_end(b);
    ASSIGN(bits, OR(bits, FLAG_PUSH));
    ASSIGN(t->place, SELECT(EQ(ADD(t->place, 1), PARAMETER(WINDOW)), 0, ADD(t->place, 1)));
    ptxl_build_end(b);
    ASSIGN(t->computed, ADD(t->computed, 1));
    return bits;
}

/* Supplies the computed value beneath the top as the second operand, from wherever it is. */
static struct instruction pop(ptxl_builder *b, const struct translator *t)
{
    ASSIGN(t->computed, SUB(t->computed, 1));
    ASSIGN(t->place, SUB(SELECT(EQ(t->place, 0), PARAMETER(WINDOW), t->place), 1));
    ptxl_value entry = SUB(t->computed, 1), is_spilled = LT(entry, t->spilled);
    ASSIGN(t->spilled, LESSER(t->spilled, entry));
    return (struct instruction){
        SELECT(is_spilled, FLAG_FETCH | FLAG_FROM_GLOBAL, OR(SHL(t->place, PLACE_SHIFT), FLAG_POP)),
        FMA(entry, TILE_BYTES, SPILL_OFFSET)};
}

static ptxl_value is_pair(ptxl_builder *b, ptxl_value token)
{
    return GE(op_of(b, token), HANDLER_BINARY);
}

/* Makes the entry the top in registers, and gives the bits that the next instruction needs for that. */
static ptxl_value bring_to_top(ptxl_builder *b, const struct translator *t, struct entry entry)
{
    ptxl_value bits = VARIABLE(U32(0));
    ptxl_build_if(b, NE(entry.token, 0));
    ptxl_value pushes = push(b, t), is_variable = is_op(b, entry.token, PTXL_OP_VARIABLE);
    ptxl_value word = SELECT(is_pair(b, entry.token), OR(entry.token, FLAG_START), leaf_bits(b, entry.token));
    ASSIGN(bits, SELECT(is_variable, OR(OR(pushes, FLAG_START), SHL(SHR(entry.token, 8), START_SHIFT)), 0));
    emit_if(b, t, NOT(is_variable), (struct instruction){OR(word, pushes), entry.operand});
    ptxl_build_end(b);
    return bits;
}

/* What an operator comes to. They are variables. */
struct choice {
    struct instruction instruction;
    struct entry first; /* It must be the top for the instruction. */
    struct entry aside; /* A pair that then becomes the second tile; or else its token is 0. */
    ptxl_value waits;   /* The instruction is a pair. */
};

/* The higher of two operands becomes the top: a computed value, then a pair, then a variable. */
static ptxl_value rank(ptxl_builder *b, ptxl_value token)
{
    return SELECT(EQ(token, 0), 3, SELECT(is_pair(b, token), 2, flag_if(b, is_op(b, token, PTXL_OP_VARIABLE), 1)));
}

static void choose_binary(ptxl_builder *b, const struct translator *t, ptxl_value op, struct choice choice)
{
    ASSIGN(t->depth, SUB(t->depth, 1));
    struct entry left = load_pending(b, t, t->depth), right = t->top;
    ptxl_value exchanged = OR(EQ(right.token, 0), GT(rank(b, right.token), rank(b, left.token)));
    struct entry first = select_entry(b, exchanged, right, left), second = select_entry(b, exchanged, left, right);
    ptxl_value reversed = BINARY(XOR, exchanged, t->is_prefix), word = choice.instruction.word,
               operand = choice.instruction.operand, goes_aside = is_pair(b, second.token);
    ASSIGN(word, SELECT(goes_aside, 0, leaf_bits(b, second.token)));
    ASSIGN(operand, second.operand);
    ptxl_build_if(b, EQ(second.token, 0));
    struct instruction popped = pop(b, t);
    ASSIGN(word, popped.word);
    ASSIGN(operand, CONVERT(operand_type(t), popped.operand));
    ptxl_build_end(b);
    if (t->variant->fast_math) {
        ptxl_value inverts = AND(AND(EQ(op, PTXL_OP_DIV), EQ(word, MODE_CONSTANT)), NOT(reversed));
        op = SELECT(inverts, PTXL_OP_MUL, op);
        ptxl_build_if(b, inverts);
        ASSIGN(operand, BITS_AS(PTXL_U32, INSTRUCTION("rcp.rn.f32", BITS_AS(PTXL_F32, operand))));
        ptxl_build_end(b);
    }
    ASSIGN(word,
           OR(OR(word, FMA(SUB(op, FIRST_BINARY), MODE_COUNT, HANDLER_BINARY)), flag_if(b, reversed, MODE_REVERSED)));
    /* A slot may be overwritten, so it cannot wait. */
    ASSIGN(choice.waits, AND(AND(LE(op, last_operator_aside(b)), is_op(b, first.token, PTXL_OP_VARIABLE)),
                             NOT(is_op(b, second.token, PTXL_OP_RECALL))));
    assign_entry(b, choice.first, first);
    assign_entry(b, choice.aside, (struct entry){SELECT(goes_aside, second.token, 0), second.operand});
}

static void translate_operator(ptxl_builder *b, const struct translator *t, struct entry entry)
{
    ptxl_value op = op_of(b, entry.token);
    ptxl_value handler = SELECT(EQ(op, PTXL_OP_KEEP), HANDLER_KEEP, ADD(SUB(op, FIRST_UNARY), HANDLER_UNARY));
    struct choice choice = {{VARIABLE(handler), VARIABLE(entry.operand)},
                            {VARIABLE(t->top.token), VARIABLE(t->top.operand)},
                            {VARIABLE(U32(0)), VARIABLE(entry.operand)},
                            VARIABLE(NUMBER(PTXL_BOOL, 0))};
    ptxl_build_if(b, is_binary(b, entry.token));
    choose_binary(b, t, op, choice);
    ptxl_build_end(b);
    ptxl_value pair = OR(choice.instruction.word, SHL(SHR(choice.first.token, 8), START_SHIFT));
    assign_entry(b, t->top, (struct entry){SELECT(choice.waits, pair, 0), choice.instruction.operand});

    ptxl_build_if(b, NOT(choice.waits));
    ptxl_value bits = bring_to_top(b, t, choice.first);
    emit_if(b, t, NE(choice.aside.token, 0),
            (struct instruction){ADD(choice.aside.token, HANDLER_ASIDE - HANDLER_BINARY), choice.aside.operand});
    emit(b, t, (struct instruction){OR(choice.instruction.word, bits), choice.instruction.operand});
    ptxl_build_end(b);
}

static void translate_leaf(ptxl_builder *b, const struct translator *t, struct entry entry, ptxl_value next)
{
    builder_access(b, (struct access){.stem = "st.v2", .address = pending_address(b, t, t->depth)},
                   (ptxl_value[]){CONVERT(operand_type(t), t->top.token), t->top.operand});
    ASSIGN(t->depth, ADD(t->depth, 1));
    assign_entry(b, t->top, entry);
    /* A slot may be overwritten, so it cannot wait. */
    ptxl_build_if(b, AND(is_op(b, entry.token, PTXL_OP_RECALL), NOT(is_binary(b, next))));
    bring_to_top(b, t, entry);
    ASSIGN(t->top.token, 0);
    ptxl_build_end(b);
}

/* Gives whether the token is a leaf. `left` tokens may follow it. */
static ptxl_value check_token(ptxl_builder *b, const struct translator *t, ptxl_value token, ptxl_value left)
{
    ptxl_value op = op_of(b, token), index = SHR(token, 8), binary = is_binary(b, token);
    ptxl_value computes = OR(binary, LT(SUB(op, FIRST_UNARY), UNARY_COUNT)), keeps = EQ(op, PTXL_OP_KEEP);
    ptxl_value is_leaf = NOT(OR(computes, keeps));
    fail_if(b, t, AND(NOT(computes), GT(op, SELECT(t->is_prefix, U32(PTXL_OP_CONSTANT), PTXL_OP_RECALL))),
            PTXL_FAULT_OPERATOR);
    ptxl_value limit = SELECT(keeps, LESSER(ADD(t->slots, 1), PTXL_MAX_SLOTS), t->slots);
    limit = SELECT(EQ(op, PTXL_OP_VARIABLE), PARAMETER(VARIABLES), limit);
    limit = SELECT(EQ(op, PTXL_OP_CONSTANT), PARAMETER(CONSTANT_COUNT), limit);
    fail_if(b, t, AND(NOT(computes), GE(index, limit)), PTXL_FAULT_INDEX);
    fail_if(b, t, AND(NOT(is_leaf), LE(t->depth, CONVERT(PTXL_U32, binary))), PTXL_FAULT_UNDERFLOW);
    fail_if(b, t, AND(is_leaf, EQ(t->depth, PTXL_MAX_DEPTH)), PTXL_FAULT_DEPTH);
    /* Knowing this early is what bounds the length of the code, and of the pending stack. */
    fail_if(b, t, AND(is_leaf, GT(t->depth, left)), PTXL_FAULT_LEFTOVER);
    ASSIGN(t->slots, SELECT(AND(keeps, EQ(index, t->slots)), ADD(t->slots, 1), t->slots));
    return is_leaf;
}

/* PTXL_OP_END past the last one. */
static ptxl_value read_token(ptxl_builder *b, const struct translator *t, ptxl_value position, ptxl_value backward)
{
    ptxl_value token = VARIABLE(U32(PTXL_OP_END));
    ptxl_value index = SELECT(backward, SUB(SUB(t->length, 1), position), position);
    builder_access(b,
                   (struct access){
                       "ld.global", ELEMENT(t->tokens, index, sizeof(ptxl_token)), 0, {LT(position, t->length), false}},
                   &token);
    return token;
}

/* A prefix program is read backward from its end. */
static void find_prefix_end(ptxl_builder *b, const struct translator *t)
{
    ptxl_build_if(b, t->is_prefix);
    ptxl_value position = VARIABLE(U32(0));
    ptxl_build_loop(b);
    ptxl_build_break_if(b, is_op(b, read_token(b, t, position, NUMBER(PTXL_BOOL, 0)), PTXL_OP_END));
    ASSIGN(position, ADD(position, 1));
    ptxl_build_end(b);
    ASSIGN(t->length, position);
    ptxl_build_end(b);
}

/* Loads are begun a turn before they are needed, since one thread has nothing else to do while it waits. */
static void translate_tokens(ptxl_builder *b, const struct translator *t)
{
    ptxl_value position = VARIABLE(U32(0)), next = read_token(b, t, U32(1), t->is_prefix);
    struct entry entry = {.token = read_token(b, t, position, t->is_prefix)};
    entry.operand = fetch_operand(b, t, entry.token);
    ptxl_build_loop(b);
    ptxl_build_break_if(b, is_op(b, entry.token, PTXL_OP_END));
    ASSIGN(position, ADD(position, 1));
    ptxl_value after_next = read_token(b, t, ADD(position, 1), t->is_prefix), next_operand = fetch_operand(b, t, next);
    ptxl_build_if(b, check_token(b, t, entry.token, SUB(t->length, position)));
    translate_leaf(b, t, entry, next);
    ptxl_build_else(b);
    translate_operator(b, t, entry);
    ptxl_build_end(b);
    assign_entry(b, entry, (struct entry){next, next_operand});
    ASSIGN(next, after_next);
    ptxl_build_end(b);
    fail_if(b, t, EQ(t->depth, 0), PTXL_FAULT_UNDERFLOW);
    fail_if(b, t, GT(t->depth, 1), PTXL_FAULT_LEFTOVER);
}

static void note_need(ptxl_builder *b, ptxl_value tiles, int32_t offset)
{
    ptxl_build_if(b, NE(tiles, 0));
    builder_access(b, (struct access){.stem = "red.global.max", .address = PARAMETER(NEEDS), .offset = offset}, &tiles);
    ptxl_build_end(b);
}

static void end_program(ptxl_builder *b, const struct translator *t, ptxl_value program)
{
    ptxl_value word = VARIABLE(ADD(PARAMETER(LOSS), HANDLER_END));
    ptxl_build_if(b, EQ(t->fault, PTXL_FAULT_NONE));
    ASSIGN(word, OR(word, bring_to_top(b, t, t->top)));
    note_need(b, t->slots, 0);
    note_need(b, t->most_spilled, sizeof(uint32_t));
    ptxl_build_else(b);
    ASSIGN(t->written, 0);
    emit(b, t,
         (struct instruction){U32(HANDLER_TAKE | MODE_CONSTANT),
                              BITS_AS(operand_type(t), NUMBER(t->variant->type, NAN))});
    ptxl_build_end(b);
    ptxl_value target = MUL(PARAMETER(VARIABLES), CHUNK_ROWS * type_bytes(t->variant->type));
    emit(b, t, (struct instruction){OR(word, flag_if(b, NE(PARAMETER(LOSS), PTXL_LOSS_NONE), FLAG_FETCH)), target});

    ptxl_build_if(b, NE(PARAMETER(FAULTS), 0));
    STORE(ELEMENT(PARAMETER(FAULTS), program, sizeof(uint32_t)), 0, t->fault);
    ptxl_build_end(b);
}

void build_translator(ptxl_builder *b, const struct variant *variant, ptxl_value program)
{
    ptxl_value start = kernel_program_start(b, program), end = kernel_program_start(b, ADD(program, 1));
    struct translator t = {.variant = variant, .failed = ptxl_build_label(b)};
    t.tokens = ELEMENT(PARAMETER(TOKENS), start, sizeof(ptxl_token));
    unsigned entry_bytes = 2 * type_bytes(variant->type);
    ptxl_value near = ptxl_build_shared(b, (size_t)SHARED_PENDING * PREPARE_THREADS * entry_bytes);
    t.near_pending = INSTRUCTION("cvta.shared.u64", WIDE(ELEMENT(near, PLACE(THREAD), entry_bytes)));
    t.far_pending = ELEMENT(PARAMETER(PENDING), start, entry_bytes);
    t.top.operand = VARIABLE(NUMBER(operand_type(&t), 0));
    t.code = kernel_program_code(b, variant, program, start);
    t.length = VARIABLE(CONVERT(PTXL_U32, SUB(end, start)));
    t.is_prefix = NE(PARAMETER(IS_PREFIX), 0);
    ptxl_value *counters[] = {&t.top.token,    &t.depth, &t.slots,   &t.computed, &t.spilled,
                              &t.most_spilled, &t.place, &t.written, &t.fault};
    for (size_t i = 0; i < sizeof counters / sizeof *counters; i++)
        *counters[i] = VARIABLE(U32(0));

    find_prefix_end(b, &t);
    translate_tokens(b, &t);
    ptxl_build_put_label(b, t.failed);
    end_program(b, &t, program);
}
