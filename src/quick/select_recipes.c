/* Has each opcode's recipes written and parsed when they are first needed, and keeps them. */
#include "quick/selector.h"

static enum route choose_route(const struct selection *selection, const struct ir_opcode *opcode)
{
    if (opcode->op == IR_OP_MOV || (opcode->op == IR_OP_NOT && opcode->type == IR_PRED))
        return ROUTE_MOVE;
    bool are_scalars = opcode->properties & IR_VALUE && selection->writer.write && selection->destinations == 1 &&
                       !selection->addresses;
    for (unsigned i = 0; i < opcode->rule_count; i++)
        are_scalars &= selection->sizes[i].words <= 2 && selection->sizes[i].elements == 1;
    return are_scalars ? ROUTE_SCALARS : ROUTE_OTHER;
}

void quick_learn_opcode(struct selection *selection, const struct ir_opcode *opcode)
{
    selection->opcode = opcode;
    if (opcode->properties & IR_NATIVE_ONLY || opcode->minimum_sm > QUICK_SM)
        return;
    selection->fusion = quick_fusion_of(opcode);
    selection->writer = opcode->properties & IR_VALUE ? recipe_for_value(opcode) : recipe_for_effect(opcode);
    for (unsigned i = 0; i < opcode->rule_count; i++) {
        const struct ir_operand_rule *rule = &opcode->rules[i];
        unsigned elements = ir_rule_elements(opcode, *rule);
        selection->sizes[i] = (struct operand_size){(uint8_t)(words_of_type(rule->type) * elements), (uint8_t)elements};
        selection->destinations |= (uint8_t)((rule->role == IR_ROLE_DESTINATION) << i);
        selection->addresses |= (uint8_t)((rule->role == IR_ROLE_ADDRESS) << i);
    }
    if ((opcode->type == IR_F32 || opcode->type == IR_F64) && !ir_has(opcode, IR_MOD_FTZ))
        selection->origin_signs = opcode->op == IR_OP_NEG ? TERM_NEGATED : opcode->op == IR_OP_ABS ? TERM_ABSOLUTE : 0;
    selection->route = choose_route(selection, opcode);
    selection->carries = opcode->properties & (IR_READS_CARRY | IR_WRITES_CARRY);
    selection->is_plain = selection->destinations == 1 && !selection->carries && opcode->op != IR_OP_SASS;
    selection->rule_count = opcode->rule_count;
    selection->name_class = (uint8_t)(REGISTER_IS_READ | selection->sizes[0].words << REGISTER_WORDS_SHIFT);
    selection->circumstances = (uint32_t)opcode->space << SPACE_SHIFT | ((1U << opcode->rule_count) - 1);
}

static struct recipe *parse_written(struct compiler *compiler, struct recipe_text *text, struct recipe_source source)
{
    source.text = text->text.bytes ? text->text.bytes : "";
    source.traits = text->traits;
    struct recipe *recipe =
        quick_had_memory(compiler, !text->text.failed) ? quick_parse_recipe(compiler, &source) : NULL;
    text_release(&text->text);
    return recipe;
}

static struct recipe *write_recipe(struct selector *selector, struct selection *selection,
                                   const struct recipe_operands *known, uint64_t variant, uint32_t circumstances)
{
    struct ir_opcode opcode = *selector->opcode;
    opcode.space = circumstances >> SPACE_SHIFT & 7;
    struct operand_size sizes[IR_MAX_OPERANDS];
    for (unsigned i = 0; i < opcode.rule_count; i++) {
        sizes[i] = selection->sizes[i];
        if (selection->addresses >> i & 1)
            sizes[i].words = (uint8_t)address_words(&opcode, opcode.space, i);
        else if (known->predicates >> i & 1)
            sizes[i].words = 0;
    }
    struct recipe_text text = {.opcode = &opcode,
                               .module = selector->module,
                               .in_routine = selector->code->unit->is_routine,
                               .bank = circumstances & IN_PARAMETER_BANK ? 0 : QUICK_CONSTANT_BANK,
                               .present = circumstances & UINT8_MAX,
                               .variant = variant};
    selection->writer.write(&text);
    struct recipe *recipe = parse_written(selector->compiler, &text,
                                          (struct recipe_source){.operands = sizes,
                                                                 .operand_count = opcode.rule_count,
                                                                 .is_pure = opcode.properties & IR_VALUE});
    if (recipe) {
        recipe->variant = variant;
        recipe->circumstances = circumstances;
    }
    return recipe;
}

/* Only the recent ones are kept in the list, so that a thousand divisors do not make a search slow. */
const struct recipe *quick_find_recipe(struct selector *selector, struct selection *selection,
                                       const struct recipe_operands *known, uint64_t variant, uint32_t circumstances)
{
    enum { MAX_KEPT = 72 };
    struct recipe **link = &selection->recipes, *recipe;
    for (unsigned seen = 0; (recipe = *link) && (recipe->variant != variant || recipe->circumstances != circumstances);
         seen++) {
        link = &recipe->next;
        if (seen == MAX_KEPT)
            *link = NULL;
    }
    if (recipe)
        *link = recipe->next;
    else if (!(recipe = write_recipe(selector, selection, known, variant, circumstances)))
        return NULL;
    recipe->next = selection->recipes;
    return selection->recipes = recipe;
}

const struct recipe *quick_special_recipe(struct compiler *compiler, const struct ir_module *module,
                                          enum ir_special special)
{
#define AS_TYPE(id, name, type) IR_##type,
    static const uint8_t types[] = {IR_SPECIALS(AS_TYPE)};
#undef AS_TYPE
    if (!compiler->specials[special]) {
        struct recipe_text text = {.module = module, .present = 1};
        struct operand_size size = {(uint8_t)words_of_type(types[special]), 1};
        recipe_for_special(&text, special);
        compiler->specials[special] =
            parse_written(compiler, &text, (struct recipe_source){.operands = &size, .operand_count = 1});
    }
    return compiler->specials[special];
}
