/* Collects the steps: those written by hand, and one for each family of variants in the op table. */
#include "base/numbers.h"
#include "interp/canonical.h"
#include "interp/generator/catalog.h"
#include "ir/specials.h"

#include <string.h>

unsigned count_words(const char *types)
{
    unsigned words = 0;
    for (; *types; types++)
        words += type_words(*types);
    return words;
}

static void add_step(struct catalog *catalog, struct step step)
{
    if (count_words(step.results) + count_words(step.sources) > STEP_MAX_WORDS)
        generator_fail("the step %s has too many operands", step.name);
    PUSH(&catalog->steps, step);
}

static void append_type(char *types, size_t size, char type)
{
    size_t length = strlen(types);
    if (length + 1 >= size)
        generator_fail("a step has too many operands");
    types[length] = type;
}

static void read_flag(struct step *step, const char *word)
{
#define AS_WORD(id, word) word,
    static const char *const words[] = {STEP_FLAGS(AS_WORD)};
    for (unsigned bit = 0; bit < COUNT_OF(words); bit++) {
        if (strcmp(word, words[bit]) == 0) {
            step->flags |= 1U << bit;
            return;
        }
    }
    if (strcmp(word, "cooperative") != 0 && strcmp(word, "complete") != 0)
        generator_fail("the step %s has the unknown flag `%s`", step->name, word);
    step->tier = strcmp(word, "complete") == 0 ? TIER_COMPLETE : TIER_COOPERATIVE;
}

static void add_written_step(struct catalog *catalog, const struct section *section)
{
    char *const *words = section->heading.items;
    struct step step = {.name = words[1], .body = section->body.bytes, .minimum_sm = IR_BASELINE_SM};
    uint32_t i = 2;
    for (; i < section->heading.count && strcmp(words[i], "<-") != 0; i++)
        append_type(step.results, sizeof step.results, words[i][0]);
    for (i++; i < section->heading.count && strcmp(words[i], ":") != 0; i++)
        append_type(step.sources, sizeof step.sources, words[i][0]);
    for (i++; i < section->heading.count; i++)
        read_flag(&step, words[i]);
    add_step(catalog, step);
}

static char type_letter(struct ir_operand_rule rule)
{
    const struct ir_type_info *type = &ir_types[rule.type];
    if (type->bits == 64 || rule.type == IR_PRED)
        return rule.type == IR_PRED ? 'p' : 'l';
    /* cvt extends a narrow integer to fill a wider register. */
    bool extends = (rule.flags & IR_RULE_WIDER) && type->type_class != IR_CLASS_FLOAT;
    return type->bits == 32 || extends ? 'w' : type->bits == 16 ? 'h' : 'b';
}

static bool is_commutative(const struct ir_opcode *opcode)
{
    static const enum ir_op ops[] = {IR_OP_ADD, IR_OP_ADDC, IR_OP_MUL, IR_OP_MAD, IR_OP_MADC, IR_OP_FMA,
                                     IR_OP_MIN, IR_OP_MAX,  IR_OP_AND, IR_OP_OR,  IR_OP_XOR};
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        if (opcode->op == ops[i])
            return true;
    return false;
}

/* Adds the rule's operands to the step, and writes them as the instruction wants them. */
static void add_operand(struct step *step, const struct ir_opcode *opcode, struct ir_operand_rule rule,
                        struct text *line)
{
    unsigned count = rule.flags & IR_RULE_VECTOR ? opcode->vector : 1;
    const char *brackets = rule.role == IR_ROLE_ADDRESS ? "[]" : count > 1 ? "{}" : "";
    text_put(line, !*step->results && !*step->sources ? " " : rule.flags & IR_RULE_PAIRED ? "|" : ", ");
    text_format(line, "%.1s", brackets);
    for (unsigned i = 0; i < count; i++) {
        if (rule.role == IR_ROLE_DESTINATION)
            append_type(step->results, sizeof step->results, type_letter(rule));
        else
            append_type(step->sources, sizeof step->sources, type_letter(rule));
        text_format(line, "%s$%zu", i ? ", " : "", strlen(step->results) + strlen(step->sources));
    }
    text_put(line, *brackets ? brackets + 1 : "");
}

/* The step runs the very instruction that it is named after, so the hardware gives it native's bits. */
static void add_variant(void *user, const struct ir_opcode *opcode)
{
    struct ir_opcode canonical;
    if (opcode->type == IR_B128) /* memory.ptx.in has these. */
        return;
    if (!canonical_opcode(opcode, &canonical) || strcmp(canonical.spelling, opcode->spelling) != 0)
        return;
    bool is_atomic = opcode->properties & IR_MEMORY;
    struct step step = {.name = generator_copy(opcode->spelling),
                        .flags = (is_atomic || (opcode->properties & IR_WRITES_CARRY) ? STEP_IS_EFFECT : 0) |
                                 (is_commutative(opcode) ? STEP_IS_COMMUTATIVE : 0),
                        .tier = TIER_COMPLETE,
                        .minimum_sm = opcode->minimum_sm,
                        .from_op_table = true,
                        .properties = opcode->properties};
    struct text line = {0};
    text_format(&line, "%s%s", is_atomic ? "@active# " : "", opcode->spelling);
    for (unsigned i = 0; i < opcode->rule_count; i++) {
        /* The second result of a scalar comparison is only the negation of its first. */
        if (!(opcode->rules[i].flags & IR_RULE_PAIRED) || ir_types[opcode->type].elements > 1)
            add_operand(&step, opcode, opcode->rules[i], &line);
    }
    struct text body = {0};
    for (unsigned i = 0; is_atomic && step.results[i]; i++)
        text_format(&body, "mov.b%u $%u, 0; ", ir_types[opcode->type].bits, i + 1);
    text_format(&body, "%s;", line.bytes);
    text_release(&line);
    step.body = body.bytes;
    add_step(user, step);
}

/* For the special registers that the kernel's thread shares with the real one. */
static void add_special(struct catalog *catalog, const char *name, enum ir_type type)
{
    struct text body = {0};
    text_format(&body, "mov.%s $1, %s;", ir_types[type].name, name);
    add_step(catalog, (struct step){.name = generator_copy(name),
                                    .body = body.bytes,
                                    .results = {type == IR_U64 ? 'l' : 'w'},
                                    .minimum_sm = IR_BASELINE_SM});
}

void catalog_add_steps(struct catalog *catalog)
{
    for (uint32_t i = 0; i < catalog->templates.sections.count; i++)
        if (strcmp(catalog->templates.sections.items[i].heading.items[0], "step") == 0)
            add_written_step(catalog, &catalog->templates.sections.items[i]);
    for (enum ir_op op = 0; op < IR_OP_COUNT; op++)
        if ((ir_ops[op].properties & IR_VALUE) || op == IR_OP_ATOM || op == IR_OP_RED)
            ir_opcode_enumerate(op, add_variant, catalog);

#define AS_ROW(id, name, type) {name, IR_##type},
    static const struct {
        const char *name;
        enum ir_type type;
    } specials[] = {IR_SPECIALS(AS_ROW)};
    for (enum ir_special special = IR_SPECIAL_LANEID; special < IR_SPECIAL_COUNT; special++)
        if (special != IR_SPECIAL_WARPID && special != IR_SPECIAL_DYNAMIC_SMEM_SIZE)
            add_special(catalog, specials[special].name, specials[special].type);
}
