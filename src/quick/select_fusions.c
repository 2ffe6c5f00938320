/* Integer instructions that the machine can do together with the one before: a shift and an add, two adds, a multiply
 * and an add, or two logical operations. The later one takes the earlier one's sources. If nothing else reads the
 * earlier one it is removed, and if something does, no instruction has been added.
 *
 * Also, plain adds and shifts go to the multiplier whenever the logic unit has had more to do. */
#include "quick/selector.h"

#include <stdio.h>

enum { FIRST = OPERAND_WORDS, SECOND = 2 * OPERAND_WORDS, THIRD = 3 * OPERAND_WORDS, MOST_LEAD = 6 };

enum fusion quick_fusion_of(const struct ir_opcode *opcode)
{
    const struct ir_type_info *type = &ir_types[opcode->type];
    bool is_plain = type->type_class != IR_CLASS_FLOAT && type->elements == 1 && !ir_has(opcode, IR_MOD_CC) &&
                    !ir_has(opcode, IR_MOD_SAT);
    if (!is_plain || type->bits != 32)
        return is_plain && type->bits == 64 && opcode->op == IR_OP_ADD ? FUSION_WIDE_ADD : FUSION_NONE;
    switch (opcode->op) {
    case IR_OP_ADD: return FUSION_ADD;
    case IR_OP_SUB: return FUSION_SUBTRACT;
    case IR_OP_SHL: return FUSION_LEFT;
    case IR_OP_SHR: return opcode->type == IR_S32 ? FUSION_NONE : FUSION_RIGHT;
    case IR_OP_AND: return FUSION_AND;
    case IR_OP_OR: return FUSION_OR;
    case IR_OP_XOR: return FUSION_XOR;
    case IR_OP_MUL:
        return ir_has(opcode, IR_MOD_LO)      ? FUSION_PRODUCT
               : !ir_has(opcode, IR_MOD_WIDE) ? FUSION_NONE
               : opcode->type == IR_S32       ? FUSION_SIGNED_PRODUCT
                                              : FUSION_UNSIGNED_PRODUCT;
    default: return FUSION_NONE;
    }
}

/* ---- Producers ---- */

void quick_note_producer(struct selector *selector, enum fusion kind, term first, term second)
{
    term result = selector->words[0];
    /* A recipe may have made its result a name for a source, or a constant. */
    if (!(result & TERM_CONSTANT) && term_value(result) + 1 == selector->code->values.count)
        selector->producers[term_value(result) % PRODUCERS] =
            (struct producer){result, {first, second}, selector->code->instructions.count, kind};
}

static const struct producer *producer_of(struct selector *selector, term word)
{
    const struct producer *producer = &selector->producers[term_value(word) % PRODUCERS];
    if (producer->result != word || !producer->kind || producer->position <= selector->block_start)
        return NULL;
    for (unsigned i = 0; i < 2; i++) {
        const struct value *source =
            value_of(selector->code, producer->sources[i] & TERM_CONSTANT ? TERM_NOTHING : producer->sources[i]);
        if (source->changed_at > producer->position)
            return NULL;
        selector->touches_variable |= (source->flags & VALUE_VARIABLE) != 0;
    }
    return producer;
}

/* ---- Recipes ---- */

/* Makes these the sources, and gives the recipe. The format takes the detail, a byte, as a number. */
static const struct recipe *fused(struct selector *selector, enum fused_recipe which, unsigned detail,
                                  const term *sources)
{
    static const char *const formats[FUSED_RECIPES] = {
        [FUSED_LEFT] = "LEA %%0, %%1, %%2, %u;",
        [FUSED_RIGHT] = "LEA.HI %%0, %%1, %%2, RZ, %u;",
        [FUSED_LOGIC] = "LOP3.LUT %%0, %%1, %%2, %%3, %u, !PT;",
        [FUSED_SUM] = "IADD3 %%0, %%1, %%2, %%3;",
        [FUSED_SUM + 1] = "IADD3 %%0, %%1, -%%2, %%3;",
        [FUSED_SUM + 2] = "IADD3 %%0, %%1, %%2, -%%3;",
        [FUSED_SUM + 3] = "IADD3 %%0, %%1, -%%2, -%%3;",
        [FUSED_PRODUCT] = "IMAD %%0, %%1, %%2, %%3;",
        [FUSED_PRODUCT + 1] = "IMAD %%0, %%1, %%2, -%%3;",
        [FUSED_WIDE] = "IMAD.WIDE %%0, %%1, %%2, %%3;",
        [FUSED_WIDE + 1] = "IMAD.WIDE.U32 %%0, %%1, %%2, %%3;",
        [FUSED_NUMBER] = "VIADD %%0, %%1, %%2;",
    };
    struct compiler *compiler = selector->compiler;
    struct recipe **recipe = &compiler->fused[which <= FUSED_LOGIC ? which * 256 + detail : FUSED_SUM * 256U + which];
    if (!*recipe) {
        char text[64];
        uint8_t words = which == FUSED_WIDE || which == FUSED_WIDE + 1 ? 2 : 1;
        struct operand_size sizes[] = {{words, 1}, {1, 1}, {1, 1}, {words, 1}};
        snprintf(text, sizeof text, formats[which], detail);
        *recipe =
            quick_parse_recipe(compiler, &(struct recipe_source){.text = text, .operands = sizes, .operand_count = 4});
    }
    selector->words[FIRST] = sources[0];
    selector->words[SECOND] = sources[1];
    selector->words[THIRD] = sources[2];
    selector->words[THIRD + 1] = sources[3];
    return *recipe;
}

#define FUSED(selector, which, detail, ...) fused(selector, which, detail, (term[4]){__VA_ARGS__})

/* An instruction has room for one constant, in the middle. Gives the order that puts it there, as three digits in base
 * 4; 0 if there are more. */
static unsigned order_for(const term sources[3])
{
    unsigned constants = (sources[0] & TERM_CONSTANT ? 1 : 0) | (sources[1] & TERM_CONSTANT ? 2 : 0) |
                         (sources[2] & TERM_CONSTANT ? 4 : 0);
    return constants & (constants - 1) ? 0
           : constants == 1            ? 1 | 0 << 2 | 2 << 4
           : constants == 4            ? 0 | 2 << 2 | 1 << 4
                                       : 0 | 1 << 2 | 2 << 4;
}

static unsigned apply_logic(enum fusion kind, unsigned first, unsigned second)
{
    return kind == FUSION_AND ? first & second : kind == FUSION_OR ? first | second : first ^ second;
}

static const struct recipe *fuse_logic(struct selector *selector, enum fusion kind, const struct producer *producer,
                                       term other)
{
    static const uint8_t columns[] = {0xf0, 0xcc, 0xaa};
    term sources[] = {producer->sources[0], producer->sources[1], other}, ordered[4] = {0};
    unsigned order = order_for(sources), truths[3];
    if (!order || producer->kind < FUSION_AND)
        return NULL;
    for (unsigned i = 0; i < 3; i++, order >>= 2) {
        ordered[i] = sources[order & 3];
        truths[order & 3] = columns[i];
    }
    return fused(selector, FUSED_LOGIC, apply_logic(kind, apply_logic(producer->kind, truths[0], truths[1]), truths[2]),
                 ordered);
}

/* `negated` has a bit for each source. The first of IADD3's is never negated here, since the first two cannot both be.
 */
static const struct recipe *fuse_sum(struct selector *selector, const term sources[3], unsigned negated)
{
    unsigned order = order_for(sources), first = order & 3, second = order >> 2 & 3, third = order >> 4;
    if (negated >> first & 1)
        first = third, third = order & 3;
    if (!order || negated >> first & 1)
        return NULL;
    return FUSED(selector, FUSED_SUM + (negated >> second & 1) + 2 * (negated >> third & 1), 0, sources[first],
                 sources[second], sources[third]);
}

static const struct recipe *fuse_add(struct selector *selector, const struct producer *producer, bool is_negated,
                                     term other, bool other_is_negated)
{
    term first = producer->sources[0], second = producer->sources[1];
    uint32_t number = number_of(selector->compiler, second);
    switch (producer->kind) {
    case FUSION_ADD:
    case FUSION_SUBTRACT:
        return fuse_sum(selector, (term[]){first, second, other},
                        is_negated | (is_negated != (producer->kind == FUSION_SUBTRACT)) << 1 | other_is_negated << 2);
    case FUSION_LEFT:
    case FUSION_RIGHT:
        if (is_negated || other_is_negated || first & TERM_CONSTANT || number - 1 >= 31)
            return NULL;
        return producer->kind == FUSION_LEFT ? FUSED(selector, FUSED_LEFT, number, first, other)
                                             : FUSED(selector, FUSED_RIGHT, 32 - number, first, other);
    case FUSION_PRODUCT:
        if (!order_for((term[]){first, second, other}) || (is_negated && !number))
            return NULL;
        return FUSED(selector, FUSED_PRODUCT + other_is_negated, 0, first,
                     is_negated ? immediate_term(selector->compiler, -number) : second, other);
    default: return NULL;
    }
}

static const struct recipe *fuse_wide(struct selector *selector, const struct producer *producer, const term *other)
{
    bool is_pair = other[1] == other[0] + (other[0] & TERM_BANK ? 4 << TERM_CONSTANT_SHIFT : TERM_PART) &&
                   !(other[0] & TERM_IMMEDIATE);
    if (!is_pair || (producer->kind != FUSION_SIGNED_PRODUCT && producer->kind != FUSION_UNSIGNED_PRODUCT))
        return NULL;
    /* A pointer among the parameters is the better constant to fold, being two words. */
    term scale = other[0] & TERM_BANK ? quick_in_register(selector, producer->sources[1]) : producer->sources[1];
    return FUSED(selector, FUSED_WIDE + (producer->kind == FUSION_UNSIGNED_PRODUCT), 0, producer->sources[0], scale,
                 other[0], other[1]);
}

const struct recipe *quick_fuse(struct selector *selector, enum fusion kind)
{
    const struct recipe *recipe = NULL;
    for (unsigned side = 0; side < 2 && !recipe && kind >= FUSION_WIDE_ADD; side++) {
        const term *own = &selector->words[side ? SECOND : FIRST], *other = &selector->words[side ? FIRST : SECOND];
        const struct producer *producer = producer_of(selector, own[0]);
        bool subtracts = kind == FUSION_SUBTRACT;
        if (!producer)
            continue;
        recipe = kind == FUSION_WIDE_ADD ? (own[1] == own[0] + TERM_PART ? fuse_wide(selector, producer, other) : NULL)
                 : kind >= FUSION_AND    ? fuse_logic(selector, kind, producer, other[0])
                                      : fuse_add(selector, producer, subtracts && side, other[0], subtracts && !side);
    }
    return recipe;
}

const struct recipe *quick_share_work(struct selector *selector, enum fusion kind)
{
    struct compiler *compiler = selector->compiler;
    term first = selector->words[FIRST], second = selector->words[SECOND];
    uint32_t number = number_of(compiler, second);
    selector->logic_lead = MAX(MIN(selector->logic_lead, MOST_LEAD), -MOST_LEAD);
    if (selector->logic_lead <= 0 || first & TERM_CONSTANT || second & TERM_BANK)
        return NULL;
    if (kind == FUSION_LEFT && number - 1 < 31)
        return FUSED(selector, FUSED_PRODUCT, 0, first, immediate_term(compiler, 1U << number));
    if (kind != FUSION_ADD && kind != FUSION_SUBTRACT)
        return NULL;
    if (number)
        return FUSED(selector, FUSED_NUMBER, 0, first, kind == FUSION_ADD ? second : immediate_term(compiler, -number));
    return FUSED(selector, FUSED_PRODUCT + (kind == FUSION_SUBTRACT), 0, first, immediate_term(compiler, 1), second);
}
