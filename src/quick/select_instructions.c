/* A block's instructions, each by its recipe: reading its sources, choosing the recipe and writing its results. */
#include "quick/selector.h"

#include <string.h>

/* ---- Sources ---- */

struct sources {
    struct recipe_operands known;
    uint32_t circumstances;
    struct place places[IR_MAX_OPERANDS];
};

static void read_address(struct selector *selector, unsigned index, struct sources *sources)
{
    static const uint8_t spaces[] = {[IR_STORAGE_GLOBAL] = IR_SPACE_GLOBAL,   [IR_STORAGE_CONST] = IR_SPACE_CONST,
                                     [IR_STORAGE_SHARED] = IR_SPACE_SHARED,   [IR_STORAGE_FRAME] = IR_SPACE_LOCAL,
                                     [IR_STORAGE_PARAMETER] = IR_SPACE_CONST, [IR_STORAGE_OPAQUE] = IR_SPACE_GLOBAL};
    struct ir_address address = ir_address_of(selector->function, selector->operands[index]);
    struct place *place = &sources->places[index];
    *place = (struct place){0};
    if (address.base.kind == IR_OPERAND_VARIABLE) {
        enum ir_storage storage = selector->module->variables.items[address.base.index].storage;
        *place = quick_place_of(selector, address.base.index);
        if (selector->opcode->op != IR_OP_CP_ASYNC)
            sources->circumstances = (sources->circumstances & UINT8_MAX) | (uint32_t)spaces[storage] << SPACE_SHIFT;
        if (storage == IR_STORAGE_PARAMETER) {
            sources->circumstances |= IN_PARAMETER_BANK;
            place->offset += CUBIN_PARAMETER_BASE - IR_PARAMETER_START;
        }
    } else {
        quick_read(selector, address.base, place->base, 2);
    }
    place->offset = (int64_t)((uint64_t)place->offset + (uint64_t)address.offset);
}

static void settle_addresses(struct selector *selector, const struct selection *selection, const struct recipe *recipe,
                             const struct sources *sources)
{
    for (unsigned left = selection->addresses; left; left &= left - 1) {
        unsigned index = (unsigned)__builtin_ctz(left);
        unsigned words = address_words(selector->opcode, sources->circumstances >> SPACE_SHIFT & 7, index);
        struct place place = sources->places[index];
        if (words == 1 && is_number(place.base[0])) {
            place.offset = (uint32_t)((uint64_t)place.offset + number_of(selector->compiler, place.base[0]));
            place.base[0] = place.base[1] = TERM_NOTHING;
        }
        if (recipe->folds_offset >> index & 1 && place.offset < recipe->offset_limit &&
            place.offset > -recipe->offset_limit) {
            selector->offsets[index] = (int32_t)place.offset;
            place.offset = 0;
        }
        quick_add_offset(selector, place, &selector->words[index * OPERAND_WORDS], words);
    }
}

static void read_unusual_source(struct selector *selector, const struct selection *selection, unsigned index,
                                struct sources *sources)
{
    struct ir_operand operand = selector->operands[index];
    struct operand_size size = selection->sizes[index];
    term *words = &selector->words[index * OPERAND_WORDS];
    if (selection->addresses >> index & 1) {
        read_address(selector, index, sources);
        return;
    }
    if (operand.kind == IR_OPERAND_REGISTER && !register_words(selector, operand.index))
        size.words = 0;
    for (unsigned i = 0; i < size.elements; i++)
        quick_read(selector, ir_element(selector->function, operand, i), words + i * size.words / size.elements,
                   size.words / size.elements);
}

/* Gives the register's first two words. */
static inline void read_binding(struct selector *selector, uint32_t index, term *words)
{
    if (selector->classes[index] & REGISTER_IS_VARIABLE)
        quick_variable_of(selector, index);
    memcpy(words, selector->bindings[index].words, sizeof(struct binding));
}

/* For a source of up to two words. False unless it is a plain register or a number. */
static inline bool read_small(struct selector *selector, const struct selection *selection, unsigned index)
{
    const struct ir_operand *operand = &selector->operands[index];
    term *words = &selector->words[index * OPERAND_WORDS];
    if (operand->kind == IR_OPERAND_REGISTER && !operand->flags) {
        read_binding(selector, operand->index, words);
        return true;
    }
    if (operand->kind != IR_OPERAND_IMMEDIATE || !selection->sizes[index].words)
        return false;
    uint64_t bits = selector->function->constants.items[operand->index];
    words[0] = immediate_term(selector->compiler, (uint32_t)bits);
    words[1] = immediate_term(selector->compiler, (uint32_t)(bits >> 32));
    return true;
}

static uint64_t find_variant(const struct selector *selector, const struct selection *selection,
                             struct sources *sources)
{
    const struct ir_opcode *opcode = selector->opcode;
    struct recipe_operands *known = &sources->known;
    bool asks = false;
    known->opcode = opcode;
    known->known = 0;
    unsigned scalars = sources->circumstances & UINT8_MAX & ~(selection->destinations | selection->addresses);
    for (; scalars; scalars &= scalars - 1) {
        unsigned i = (unsigned)__builtin_ctz(scalars), width = selection->sizes[i].words;
        struct ir_operand operand = selector->operands[i];
        const term *words = &selector->words[i * OPERAND_WORDS];
        bool is_predicate = operand.kind == IR_OPERAND_REGISTER && !register_words(selector, operand.index);
        known->predicates |= (unsigned)is_predicate << i;
        asks |= opcode->rules[i].flags & IR_RULE_OR_PREDICATE;
        if (is_predicate || width - 1 >= 2 || selection->sizes[i].elements > 1 || !is_number(words[0]) ||
            (width == 2 && !is_number(words[1])))
            continue;
        uint64_t bits = (uint64_t)(width == 2 ? number_of(selector->compiler, words[1]) : 0) << 32 |
                        number_of(selector->compiler, words[0]);
        known->constants[i] = bits & UINT64_MAX >> (64 - ir_types[opcode->rules[i].type].bits);
        known->known |= 1U << i;
    }
    return asks || known->known ? selection->writer.variant(known) : 0;
}

/* ---- Destinations ---- */

static inline bool is_read(const struct selector *selector, struct ir_operand operand)
{
    return operand.kind == IR_OPERAND_REGISTER && selector->classes[operand.index] & REGISTER_IS_READ;
}

static inline bool is_wanted(const struct selector *selector, struct ir_operand operand)
{
    bool wanted = is_read(selector, operand);
    for (unsigned i = 0; operand.kind == IR_OPERAND_LIST && i < operand.count; i++)
        wanted |= is_read(selector, ir_element(selector->function, operand, i));
    return wanted;
}

static bool is_source(const struct selector *selector, const struct recipe *recipe, term variable)
{
    for (uint64_t left = recipe->source_words; left; left &= left - 1) {
        term source = selector->words[__builtin_ctzll(left)];
        if (!(source & TERM_CONSTANT) && term_value(source) == term_value(variable))
            return true;
    }
    return false;
}

/* A recipe writes straight to a variable where that cannot harm a source. */
static void aim_at_variable(struct selector *selector, const struct selection *selection, const struct recipe *recipe)
{
    struct ir_operand operand = selector->operands[0];
    if (!(recipe->writes_directly & 1) || register_words(selector, operand.index) != selection->sizes[0].words ||
        (selector->guard != TERM_NOTHING && (recipe->step_count > 1 || recipe->steps->shape->kind != SHAPE_MACHINE)))
        return;
    term variable = quick_variable_of(selector, operand.index);
    bool overlaps = is_source(selector, recipe, variable) || term_value(selector->guard) == term_value(variable);
    if (overlaps && (!(recipe->may_overlap & 1) || recipe->written != 1))
        return;
    selector->groups[0] = variable;
    selector->in_place = 1;
    selector->replaced = !overlaps && selector->guard == TERM_NOTHING;
}

static inline void bind_result(struct selector *selector, const struct selection *selection, uint32_t index)
{
    selector->bindings[index] =
        (struct binding){{selector->words[0], selection->sizes[0].words == 2 ? selector->words[1] : 0}};
}

static void write_destination(struct selector *selector, const struct selection *selection, unsigned index)
{
    struct operand_size size = selection->sizes[index];
    unsigned each = size.words / size.elements;
    for (unsigned i = 0; i < size.elements; i++) {
        struct ir_operand element = ir_element(selector->function, selector->operands[index], i);
        if (element.kind != IR_OPERAND_REGISTER)
            continue;
        term words[4] = {0};
        copy_words(words, &selector->words[index * OPERAND_WORDS + i * each], each);
        if (ir_types[selector->opcode->rules[index].type].type_class == IR_CLASS_SIGNED)
            for (unsigned word = each; word < register_words(selector, element.index); word++)
                words[word] = quick_compute(selector, BUILTIN_SIGN, 0, words[each - 1], 0);
        quick_write_register(selector, element.index, words);
    }
}

static void write_destinations(struct selector *selector, const struct selection *selection, unsigned wanted)
{
    bool writes_carry = selector->opcode->properties & IR_WRITES_CARRY;
    /* Writing one may change the guard, or a variable that another is only a name for. */
    if (selector->touches_variable && (wanted & (wanted - 1) || writes_carry)) {
        quick_detach(selector, &selector->guard, 1);
        for (unsigned left = wanted; left; left &= left - 1)
            quick_detach(selector, &selector->words[__builtin_ctz(left) * OPERAND_WORDS],
                         MAX(selection->sizes[__builtin_ctz(left)].words, 1));
    }
    for (; wanted; wanted &= wanted - 1)
        write_destination(selector, selection, (unsigned)__builtin_ctz(wanted));
    if (writes_carry)
        quick_write_register(selector, carry_register(selector), &selector->words[CARRY_WORD]);
}

static void note_origin(struct selector *selector, const struct selection *selection)
{
    const term *source = &selector->words[OPERAND_WORDS];
    term result = selector->words[0];
    unsigned width = selection->sizes[0].words;
    if (selector->touches_variable || (result | source[0]) & TERM_CONSTANT || result < TERM_STACK ||
        value_of(selector->code, result)->width != width || (width == 2 && source[1] != source[0] + TERM_PART) ||
        term_part(source[0]) % width || term_value(result) == term_value(source[0]))
        return;
    struct value *value = value_of(selector->code, result);
    const struct value *earlier = value_of(selector->code, source[0]);
    term origin = earlier->flags & VALUE_HAS_ORIGIN && earlier->width == width ? earlier->origin : source[0];
    value->flags = (value->flags & ~VALUE_HAS_PARTNER) | VALUE_HAS_ORIGIN;
    value->origin = with_signs_of(origin, selection->origin_signs);
    selector->has_origins = true;
}

/* ---- Instructions ---- */

static inline const struct recipe *own_recipe(struct selector *selector, struct selection *selection,
                                              struct sources *sources)
{
    uint64_t variant = selection->writer.variant ? find_variant(selector, selection, sources) : 0;
    const struct recipe *recipe = selection->recipes;
    if (recipe && recipe->variant == variant && recipe->circumstances == sources->circumstances)
        return recipe;
    return quick_find_recipe(selector, selection, &sources->known, variant, sources->circumstances);
}

/* NULL after a failure. `may_produce` says whether a later instruction may take this one in. */
SPECIALISED const struct recipe *choose_recipe(struct selector *selector, struct selection *selection,
                                               struct sources *sources, bool *may_produce)
{
    const struct recipe *recipe = selection->fusion ? quick_fuse(selector, selection->fusion) : NULL;
    *may_produce = selection->fusion && !recipe;
    if (*may_produce)
        recipe = quick_share_work(selector, selection->fusion);
    return recipe ? recipe : own_recipe(selector, selection, sources);
}

static void write_results(struct selector *selector, const struct selection *selection, unsigned wanted)
{
    const struct ir_operand *first = selector->operands;
    if (wanted & 1 && first->kind == IR_OPERAND_REGISTER && selector->classes[first->index] == selection->name_class &&
        selection->sizes[0].words <= 2 && !selector->touches_variable) {
        bind_result(selector, selection, first->index);
        wanted--;
    }
    wanted &= ~(unsigned)selector->in_place;
    selector->in_place = 0;
    bool writes_carry = selector->opcode->properties & IR_WRITES_CARRY;
    if (writes_carry && !wanted && !selector->touches_variable &&
        !(selector->classes[carry_register(selector)] & REGISTER_IS_VARIABLE))
        selector->bindings[carry_register(selector)].words[0] = selector->words[CARRY_WORD];
    else if (wanted || writes_carry)
        write_destinations(selector, selection, wanted);
}

/* The sources have been read. With `has_scalars`, the one destination is a register that is read. */
SPECIALISED void compute(struct selector *selector, struct selection *selection, struct sources *sources,
                         bool has_scalars)
{
    if (selection->carries && selector->opcode->properties & IR_READS_CARRY)
        read_binding(selector, carry_register(selector), &selector->words[CARRY_WORD]);
    term first = selector->words[OPERAND_WORDS], second = selector->words[2 * OPERAND_WORDS];
    bool may_produce;
    const struct recipe *recipe = choose_recipe(selector, selection, sources, &may_produce);
    if (!recipe)
        return;
    if (!has_scalars && selection->addresses)
        settle_addresses(selector, selection, recipe, sources);

    const struct ir_operand *result = selector->operands;
    unsigned wanted = has_scalars ? 1 : sources->circumstances & selection->destinations;
    unsigned class =
        has_scalars || (wanted & 1 && result->kind == IR_OPERAND_REGISTER) ? selector->classes[result->index] : 0;
    if (class & REGISTER_IS_VARIABLE)
        aim_at_variable(selector, selection, recipe);
    quick_follow(selector, recipe);
    if (may_produce && !(class & REGISTER_IS_VARIABLE))
        quick_note_producer(selector, selection->fusion, first, second);
    if (selection->origin_signs && wanted)
        note_origin(selector, selection);
    if (has_scalars && class == selection->name_class && !selector->touches_variable && !selection->carries)
        bind_result(selector, selection, result->index);
    else
        write_results(selector, selection, wanted);
}

static __attribute__((noinline)) void select_by_recipe(struct selector *selector, struct selection *selection)
{
    const struct ir_operand *operands = selector->operands;
    struct sources sources;
    sources.circumstances = selection->circumstances & ~UINT8_MAX;
    sources.known.predicates = 0;
    for (unsigned i = 0; i < selection->rule_count; i++) {
        selector->offsets[i] = 0;
        if (selection->destinations >> i & 1) {
            sources.circumstances |= (unsigned)is_wanted(selector, operands[i]) << i;
        } else if (operands[i].kind != IR_OPERAND_NONE) {
            sources.circumstances |= 1U << i;
            if (selection->sizes[i].words > 2 || !read_small(selector, selection, i))
                read_unusual_source(selector, selection, i, &sources);
        }
    }
    compute(selector, selection, &sources, false);
}

/* Most instructions come this way. False if it is left to select_by_recipe, which may read the sources again. */
static inline bool select_scalars(struct selector *selector, struct selection *selection)
{
    if (!is_read(selector, selector->operands[0]))
        return false;
    for (unsigned i = 1, count = selection->rule_count; i < count; i++)
        if (!read_small(selector, selection, i))
            return false;
    struct sources sources;
    sources.circumstances = selection->circumstances;
    sources.known.predicates = 0;
    compute(selector, selection, &sources, true);
    return true;
}

term quick_read_guard(struct selector *selector, const struct ir_instruction *instruction)
{
    term guard;
    if (instruction->guard == IR_NO_INDEX)
        return TERM_NOTHING;
    quick_read_register(selector, instruction->guard, &guard, 0);
    return guard ^ (instruction->guard_negated ? TERM_NEGATED : 0);
}

static __attribute__((noinline)) void select_other(struct selector *selector, struct selection *selection)
{
    if (selection->route == ROUTE_MOVE)
        quick_select_move(selector);
    else if (selection->route != ROUTE_DECLINED && quick_select_directly(selector))
        return;
    else if (selection->writer.write)
        select_by_recipe(selector, selection);
    else
        quick_decline(selector->compiler, "%s", selector->opcode->spelling);
}

void quick_select_instructions(struct selector *selector, const struct block *block)
{
    struct compiler *compiler = selector->compiler;
    const struct ir_instruction *instructions = selector->function->instructions.items,
                                *end = instructions + block->source_end;
    struct selection *selections = selector->code->unit->selections;
    for (const struct ir_instruction *instruction = instructions + block->source_first;
         instruction < end && !compiler->status; instruction++) {
        struct selection *selection = &selections[instruction->opcode];
        selector->opcode = selection->opcode;
        selector->operands = ir_operands(selector->function, instruction);
        selector->touches_variable = false;
        selector->guard = instruction->guard == IR_NO_INDEX || block->is_under_guard
                              ? TERM_NOTHING
                              : quick_read_guard(selector, instruction);
        *selector->line = instruction->line;
        if (selection->route != ROUTE_SCALARS || !select_scalars(selector, selection))
            select_other(selector, selection);
    }
}
