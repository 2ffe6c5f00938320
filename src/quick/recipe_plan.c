/* Works out once what every use of a recipe would otherwise have to: which writes begin a new value, which moves need
 * no instruction, and what may be shared or written in place. */
#include "quick/recipe.h"
#include "sass/program.h"

#include <string.h>

struct planner {
    struct compiler *compiler;
    const struct recipe_source *source;
    struct recipe *recipe;
    struct name *names;
    uint8_t write_counts[RECIPE_WORDS];
    int last_writes[RECIPE_WORDS]; /* The step plus one. */
};

#define FOR_EACH_STEP(step, recipe) \
    for (struct step *step = (recipe)->steps; (step) < (recipe)->steps + (recipe)->step_count; (step)++)

static unsigned field_count(const struct step *step)
{
    return step->shape ? step->shape->operand_count : 0;
}

static unsigned words_in(const struct step *step, unsigned field)
{
    return MAX(step->shape->widths[field], 1);
}

static bool is_write(const struct step *step, unsigned field)
{
    return field < step->shape->write_count;
}

static void count_writes(struct planner *planner)
{
    FOR_EACH_STEP(step, planner->recipe)
    for (unsigned i = 0; i < field_count(step); i++) {
        planner->names[step->fields[i].name].is_grouped |= words_in(step, i) > 1;
        for (unsigned word = 0; is_write(step, i) && word < words_in(step, i); word++) {
            uint8_t *count = &planner->write_counts[step->fields[i].word + word];
            *count = (uint8_t)MIN(*count + 1, 2);
            planner->last_writes[step->fields[i].word + word] = (int)(step - planner->recipe->steps) + 1;
        }
    }
}

/* Whether no step from this one on writes any word of the field's name. */
static bool is_final(const struct planner *planner, const struct step *step, const struct field *field, int lag)
{
    const struct name *name = &planner->names[field->name];
    for (unsigned word = 0; word < MAX(name->size.words, 1); word++)
        if (planner->last_writes[name->first_word + word] > step - planner->recipe->steps + lag)
            return false;
    return true;
}

/* ---- Moves that only give a word another name ---- */

static bool only_renames(const struct planner *planner, const struct step *step)
{
    const struct shape *shape = step->shape;
    if (!shape || shape->kind != SHAPE_MACHINE || strcmp(sass_mnemonic(shape->model), "MOV") != 0 || shape->has_guard ||
        shape->model->operand_count != 2 || !shape->write_count || planner->write_counts[step->fields[0].word] != 1)
        return false;
    enum sass_operand_kind kind = shape->model->operands[1].kind;
    if (shape->operand_count == 2)
        return kind == SASS_REGISTER && is_final(planner, step, &step->fields[1], 0);
    return kind == SASS_REGISTER || kind == SASS_INTEGER || kind == SASS_CONSTANT;
}

static void make_renaming(struct planner *planner, struct step *step)
{
    const struct sass_operand *source = &step->shape->model->operands[1];
    step->kind = step->shape->operand_count == 2 ? STEP_SAME_WORD : STEP_CONSTANT;
    step->value = source->kind == SASS_CONSTANT  ? bank_term(source->bank, (uint32_t)source->value)
                  : source->kind == SASS_INTEGER ? immediate_term(planner->compiler, (uint32_t)source->value)
                                                 : TERM_NOTHING;
}

/* A group that is read whole is better made in place, unless all of it is renamed. */
static void find_renamings(struct planner *planner)
{
    bool is_computed[MAX_NAMES] = {0}, is_renamed[MAX_NAMES] = {0};
    FOR_EACH_STEP(step, planner->recipe)
    for (unsigned i = 0; i < field_count(step) && is_write(step, i); i++)
        is_computed[step->fields[i].name] |= !only_renames(planner, step);
    FOR_EACH_STEP(step, planner->recipe)
    {
        unsigned name = step->fields[0].name;
        if (only_renames(planner, step) && !(planner->names[name].is_grouped && is_computed[name])) {
            make_renaming(planner, step);
            is_renamed[name] = true;
        }
    }
    for (unsigned i = 0; i < planner->source->operand_count; i++)
        if (is_computed[i] && !is_renamed[i] && planner->names[i].size.elements == 1) {
            planner->names[i].is_grouped = true;
            planner->recipe->writes_directly |= (uint8_t)(1 << i);
        }
}

/* ---- Writes ---- */

static void place_in_group(const struct planner *planner, struct field *field)
{
    const struct name *name = &planner->names[field->name];
    field->part = name->is_grouped ? (uint8_t)(field->word - name->first_word) : 0;
    field->group_width = name->is_grouped ? name->size.words : MIN(name->size.words, 1);
    if (field->group_width > 4)
        quick_decline(planner->compiler, "a recipe uses a group of more than four registers");
}

static void choose_modes(struct planner *planner)
{
    bool is_begun[RECIPE_WORDS] = {0};
    FOR_EACH_STEP(step, planner->recipe)
    for (unsigned i = 0; i < field_count(step); i++) {
        struct field *field = &step->fields[i];
        place_in_group(planner, field);
        if (!is_write(step, i))
            continue;
        bool replaces =
            !step->shape->has_guard && !step->shape->when_split && step->shape->widths[i] == field->group_width;
        field->is_first = !is_begun[field->word - field->part];
        field->mode = field->is_first || replaces ? FIELD_FRESH : FIELD_UPDATE;
        is_begun[field->word - field->part] = true;
        if (field->name < CARRY_NAME)
            planner->recipe->written |= (uint8_t)(1 << field->name);
    }
}

static bool may_be_numbered(const struct planner *planner, const struct step *step)
{
    const struct shape *shape = step->shape;
    if (shape->kind != SHAPE_MACHINE || shape->order != ORDER_FREE || shape->write_count != 1 || shape->has_guard ||
        shape->operand_count > 4 || shape->machine.unit == UNIT_VOTE || !shape->widths[0] ||
        shape->widths[0] != step->fields[0].group_width)
        return false;
    for (unsigned i = 0; i < shape->operand_count; i++)
        if (!is_final(planner, step, &step->fields[i], i == 0))
            return false;
    return true;
}

static void describe_sources(struct step *step)
{
    const struct shape *shape = step->shape;
    for (unsigned i = shape->write_count; i < shape->operand_count; i++) {
        unsigned width = shape->widths[i];
        step->fields[i].awkward_bits = width == 2                        ? TERM_CONSTANT | TERM_PART
                                       : width                           ? TERM_CONSTANT
                                       : shape->machine.uses[i].signs[0] ? 0
                                                                         : TERM_NEGATED;
        step->fields[i].pair_mask = width == 2 ? UINT32_MAX : 0;
    }
}

static void find_overlaps(struct planner *planner)
{
    struct recipe *recipe = planner->recipe;
    uint8_t written_words[IR_MAX_OPERANDS] = {0};
    recipe->may_overlap = recipe->writes_directly;
    FOR_EACH_STEP(step, recipe)
    for (unsigned i = field_count(step); i-- > 0;) {
        const struct field *field = &step->fields[i];
        if (field->name >= CARRY_NAME)
            continue;
        unsigned words = ((1U << words_in(step, i)) - 1) << field->word % OPERAND_WORDS;
        if (!(recipe->written >> field->name & 1))
            recipe->source_words |= (uint64_t)words << field->name * OPERAND_WORDS;
        if (is_write(step, i))
            written_words[field->name] |= (uint8_t)words;
        else if (step->kind == STEP_SAME_WORD)
            recipe->may_overlap = 0;
        for (unsigned other = 0; !(recipe->written >> field->name & 1) && other < IR_MAX_OPERANDS; other++)
            if (written_words[other] & (planner->names[field->name].size.elements > 1 ? UINT8_MAX : words))
                recipe->may_overlap &= (uint8_t) ~(1 << other);
    }
}

static void find_offsets(struct planner *planner)
{
    enum { LITERAL_ROOM = 256 };
    struct recipe *recipe = planner->recipe;
    recipe->folds_offset = UINT8_MAX;
    recipe->offset_limit = INT32_MAX;
    FOR_EACH_STEP(step, recipe)
    for (unsigned i = 0; i < field_count(step); i++) {
        const struct shape *shape = step->shape;
        unsigned name = step->fields[i].name;
        if (name >= CARRY_NAME)
            continue;
        if (shape->kind != SHAPE_MACHINE || shape->machine.uses[i].operand != shape->value_operand) {
            recipe->folds_offset &= (uint8_t) ~(1 << name);
            continue;
        }
        step->address = (uint8_t)name;
        recipe->offset_limit = MIN(recipe->offset_limit, (int32_t)(shape->machine.value_mask / 2) - LITERAL_ROOM);
    }
}

/* ---- Rigid recipes ---- */

struct sequence {
    struct field fields[MAX_OPERANDS];
    unsigned count;
    uint8_t places[RECIPE_WORDS]; /* Of each group among the fields, plus one. */
};

/* Whether nothing of an inline register's old value can outlive the block. */
static bool is_replaced(const struct planner *planner, const struct step *step, unsigned index)
{
    for (unsigned i = step->shape->write_count; i < step->shape->operand_count; i++)
        if (step->fields[i].name == step->fields[index].name)
            return false;
    return is_write(step, index) && sass_always_writes(step->shape->model) && !planner->recipe->label_count &&
           step->shape->widths[index] == step->fields[index].group_width;
}

static void list_groups(struct planner *planner, struct sequence *sequence, bool written)
{
    FOR_EACH_STEP(step, planner->recipe)
    for (unsigned i = 0; i < field_count(step); i++) {
        struct field field = step->fields[i];
        unsigned group = field.word - field.part, writes = 0;
        for (unsigned word = 0; word < MAX(field.group_width, 1); word++)
            writes += planner->write_counts[group + word];
        if (sequence->places[group] || (writes > 0) != written)
            continue;
        if (sequence->count == MAX_OPERANDS) {
            quick_decline(planner->compiler, "a sequence may name at most %d registers", MAX_OPERANDS);
            return;
        }
        bool is_fresh = !planner->source->is_inline || is_replaced(planner, step, i);
        uint8_t access = !written ? FIELD_READ : is_fresh ? FIELD_FRESH : FIELD_UPDATE;
        sequence->fields[sequence->count++] =
            (struct field){(uint16_t)group, 0, field.group_width, field.name, 0, access, is_fresh, .is_address = true};
        sequence->places[group] = (uint8_t)sequence->count;
    }
}

static struct recipe *make_rigid(struct planner *planner)
{
    struct compiler *compiler = planner->compiler;
    struct recipe *inner = planner->recipe;
    struct sequence sequence = {0};
    list_groups(planner, &sequence, true);
    unsigned write_count = sequence.count;
    list_groups(planner, &sequence, false);
    FOR_EACH_STEP(step, inner)
    for (unsigned i = 0; i < field_count(step); i++)
        step->fields[i].word = sequence.places[step->fields[i].word - step->fields[i].part] - 1U;

    struct shape *shape = quick_new_shape(compiler, SHAPE_SEQUENCE, write_count, sequence.count - write_count);
    struct step step = {shape, arena_copy(&compiler->arena, sequence.fields, sizeof sequence.fields),
                        .address = NO_HOLE};
    struct recipe outer = {arena_copy(&compiler->arena, &step, sizeof step), 1, inner->traits | RECIPE_RIGID,
                           .written = inner->written};
    shape->recipe = inner;
    for (unsigned i = 0; i < sequence.count; i++)
        shape->widths[i] = sequence.fields[i].group_width;
    struct recipe *recipe = arena_copy(&compiler->arena, &outer, sizeof outer);
    quick_had_memory(compiler, step.fields && outer.steps && recipe);
    return compiler->status ? NULL : recipe;
}

struct recipe *quick_plan_recipe(struct compiler *compiler, const struct recipe_source *source, struct recipe *recipe,
                                 struct name *names)
{
    struct planner planner = {compiler, source, recipe, names, {0}, {0}};
    count_writes(&planner);
    if (source->is_inline || recipe->traits & RECIPE_RIGID || recipe->label_count) {
        for (unsigned i = 0; source->is_inline && i < source->operand_count; i++)
            names[i].is_grouped = true;
        choose_modes(&planner);
        return make_rigid(&planner);
    }
    find_renamings(&planner);
    choose_modes(&planner);
    find_overlaps(&planner);
    find_offsets(&planner);
    FOR_EACH_STEP(step, recipe)
    {
        if (step->shape->layout)
            describe_sources(step);
        step->is_numbered = may_be_numbered(&planner, step);
        if (recipe->traits & RECIPE_ORDERED)
            step->shape = quick_ordered(compiler, step->shape);
    }
    return compiler->status ? NULL : recipe;
}
