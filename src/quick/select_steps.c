/* From a recipe's steps to instructions, with constants and signs folded in. */
#include "quick/select_emit.h"

enum {
    MAX_POOLED_WORDS = 12 << 10, /* The rest of the bank is kept for jump tables. */
    SIGN_BIT = 31,
};

/* ---- Sources ---- */

/* One step on its way to becoming an instruction. */
struct draft {
    struct shape *shape;
    uint32_t value;
    term operands[MAX_OPERANDS + 1];
    const term *words[MAX_OPERANDS]; /* Where each source came from. */
    uint64_t awkward;                /* A bit for each source that is not yet in registers. */
};

static bool has_signs(const struct shape *shape, unsigned hole, term operand)
{
    const struct sass_use *use = &shape->machine.uses[hole];
    return (use->signs[0] || !(operand & TERM_NEGATED)) && (use->signs[1] || !(operand & TERM_ABSOLUTE));
}

SPECIALISED bool has_origin(const struct selector *selector, const term *sources)
{
    unsigned flags = 0;
    UNROLLED
    for (unsigned i = 0; i < SASS_LAYOUT_SOURCES; i++)
        flags |= value_of(selector->code, sources[i] & TERM_CONSTANT ? TERM_NOTHING : sources[i])->flags;
    return flags & VALUE_HAS_ORIGIN;
}

static void fold_origins(const struct selector *selector, struct draft *draft)
{
    const struct shape *shape = draft->shape;
    for (unsigned i = shape->write_count; i < shape->operand_count; i++) {
        term operand = draft->operands[i];
        const struct value *value = value_of(selector->code, draft->awkward >> i & 1 ? TERM_NOTHING : operand);
        if (!(value->flags & VALUE_HAS_ORIGIN) || value->width != shape->widths[i])
            continue;
        term folded = with_signs_of(value->origin, operand);
        if (has_signs(shape, i, folded))
            draft->operands[i] = folded;
    }
}

static uint32_t with_signs(uint32_t bits, term signs, const struct shape *shape, const struct shape *variant)
{
    unsigned index = variant->value_operand;
    if (variant->model->operands[index].kind == SASS_FLOAT)
        return (signs & TERM_ABSOLUTE ? bits << 1 >> 1 : bits) ^ (signs & TERM_NEGATED) << SIGN_BIT;
    return !(signs & TERM_NEGATED) ? bits : shape->model->form->slots[index]->sign_bits[0] ? -bits : ~bits;
}

/* Gives the double's place in TABLE_BANK, or TERM_NOTHING if that is full. */
static term pool_double(struct compiler *compiler, uint32_t low, uint32_t high)
{
    uint16_t *recent = &compiler->pooled_doubles[hash_constant((uint64_t)high << 32 | low)];
    if (!*recent || compiler->table.items[*recent - 1] != low || compiler->table.items[*recent] != high) {
        if (compiler->table.count >= MAX_POOLED_WORDS)
            return TERM_NOTHING;
        unsigned padding = compiler->table.count % 2;
        uint32_t first = quick_extend_table(compiler, padding + 2) + padding;
        if (compiler->status)
            return TERM_NOTHING;
        compiler->table.items[first] = low;
        compiler->table.items[first + 1] = high;
        *recent = (uint16_t)(first + 1);
    }
    return bank_term(TABLE_BANK, (*recent - 1U) * 4);
}

/* The one constant term that stands for the whole source, or TERM_NOTHING. A double's immediate is its high word. */
static inline term whole_constant(struct selector *selector, const struct shape *shape, unsigned source,
                                  const term *words)
{
    if (shape->widths[source] != 2)
        return shape->widths[source] == 1 && words[0] & TERM_CONSTANT ? words[0] : TERM_NOTHING;
    if (words[0] & TERM_BANK)
        return words[1] == words[0] + (4 << TERM_CONSTANT_SHIFT) && !(words[0] >> TERM_CONSTANT_SHIFT & 7)
                   ? words[0]
                   : TERM_NOTHING;
    if (shape->machine.unit != UNIT_DOUBLE || !is_number(words[0]) || !is_number(words[1]))
        return TERM_NOTHING;
    return words[0] == TERM_NOTHING ? words[1]
                                    : pool_double(selector->compiler, number_of(selector->compiler, words[0]),
                                                  number_of(selector->compiler, words[1]));
}

static void swap_sources(struct draft *draft)
{
    unsigned first = draft->shape->swaps[0];
    term operand = draft->operands[first];
    const term *words = draft->words[first];
    draft->operands[first] = draft->operands[first + 1];
    draft->words[first] = draft->words[first + 1];
    draft->operands[first + 1] = operand;
    draft->words[first + 1] = words;
    draft->awkward ^= (draft->awkward >> first ^ draft->awkward >> (first + 1)) & 1 ? 3ULL << first : 0;
    if (draft->shape->swaps[1] != NO_HOLE)
        draft->operands[draft->shape->swaps[1]] ^= TERM_NEGATED;
}

/* The shape with the constant for that source, and its value. NULL if there is none. */
static inline struct shape *with_constant(struct compiler *compiler, struct shape *shape, unsigned source,
                                          term constant, term signs, uint32_t *value)
{
    if (constant & TERM_BANK) {
        *value = constant >> TERM_CONSTANT_SHIFT;
        return quick_with_constant(compiler, shape, source, AS_BANK + signs);
    }
    struct shape *variant = quick_with_constant(compiler, shape, source, AS_IMMEDIATE);
    *value = number_of(compiler, constant);
    if (!variant || !signs)
        return variant;
    *value = with_signs(*value, signs, shape, variant);
    return shape->takes_floats || has_signs(shape, source, signs) ? variant : NULL;
}

static inline bool fold_constant(struct selector *selector, struct draft *draft, unsigned source, term constant)
{
    struct shape *shape = draft->shape;
    uint32_t value;
    struct shape *variant =
        with_constant(selector->compiler, shape, source, constant, draft->operands[source] & TERM_SIGNS, &value);
    if (!variant)
        return false;
    for (unsigned i = shape->write_count; i < variant->operand_count; i++) {
        term other = draft->operands[i + (i >= source)];
        if (other & TERM_SIGNS && !has_signs(variant, i, other))
            return false;
    }
    draft->value = value;
    for (unsigned i = source; i < variant->operand_count; i++) {
        draft->operands[i] = draft->operands[i + 1];
        draft->words[i] = draft->words[i + 1];
    }
    draft->operands[variant->operand_count] = TERM_NOTHING;
    draft->awkward = (draft->awkward & ((1ULL << source) - 1)) | draft->awkward >> (source + 1) << source;
    draft->shape = variant;
    return true;
}

static void fold_one_constant(struct selector *selector, struct draft *draft)
{
    for (uint64_t left = draft->awkward; left; left &= left - 1) {
        unsigned source = (unsigned)__builtin_ctzll(left);
        term constant = whole_constant(selector, draft->shape, source, draft->words[source]);
        if (constant == TERM_NOTHING)
            continue;
        bool swaps = source == draft->shape->swaps[0];
        if (swaps)
            swap_sources(draft);
        if (fold_constant(selector, draft, source + swaps, constant))
            return;
        if (swaps)
            swap_sources(draft);
    }
}

static void settle_sources(struct selector *selector, struct draft *draft)
{
    if (draft->shape->kind == SHAPE_MACHINE)
        fold_one_constant(selector, draft);
    for (uint64_t left = draft->awkward; left; left &= left - 1) {
        unsigned source = (unsigned)__builtin_ctzll(left), width = draft->shape->widths[source];
        const term *words = draft->words[source];
        term signs = (draft->operands[source] ^ (width ? 0 : words[0])) & TERM_SIGNS;
        draft->operands[source] = signs | (width > 1    ? quick_gather(selector, words, width)
                                           : width == 1 ? quick_in_register(selector, words[0])
                                                        : quick_copy_of(selector, words, 0));
    }
}

static inline bool is_awkward(const struct shape *shape, unsigned source, const struct field *field, const term *words)
{
    unsigned width = shape->widths[source];
    if (width == 1)
        return words[0] & TERM_CONSTANT;
    if (width == 0)
        return words[0] & TERM_NEGATED && (shape->kind != SHAPE_MACHINE || !shape->machine.uses[source].signs[0]);
    return !is_group(words, width) && (field->is_address || words[0] || words[1] || width > 2);
}

/* Fills in all but the results. */
static inline void prepare_draft(struct selector *selector, const struct step *step, struct draft *draft)
{
    const struct shape *shape = draft->shape = step->shape;
    uint64_t awkward = 0;
    draft->value = step->value + (step->address == NO_HOLE ? 0 : (uint32_t)selector->offsets[step->address]);
    memset(draft->operands, 0, SASS_LAYOUT_HOLES * sizeof *draft->operands);
    for (unsigned i = shape->write_count, count = shape->operand_count; i < count; i++) {
        const term *words = draft->words[i] = &selector->words[step->fields[i].word];
        draft->operands[i] = words[0] ^ step->fields[i].signs;
        awkward |= (uint64_t)is_awkward(shape, i, &step->fields[i], words) << i;
    }
    draft->awkward = awkward;
    if (selector->has_origins && shape->takes_floats)
        fold_origins(selector, draft);
    if (awkward)
        settle_sources(selector, draft);
}

/* The commonest awkward case for a shape with a layout: one source is a constant, and the other two are ready.
 * `doubts` has a bit for each of the three that may not be. */
SPECIALISED bool fold_lone_constant(struct selector *selector, const struct step *step, unsigned results,
                                    unsigned doubts, struct shape **shape, uint32_t *value, term *sources)
{
    unsigned hole = results + doubts / 2, swaps = hole == step->shape->swaps[0];
    if (doubts & (doubts - 1) || (swaps && step->shape->swaps[1] != NO_HOLE))
        return false;
    const struct field *field = &step->fields[hole];
    term constant = whole_constant(selector, step->shape, hole, &selector->words[field->word]);
    term signs = (selector->words[field->word] ^ field->signs) & TERM_SIGNS;
    term first = doubts == 1 ? sources[1] : sources[0], second = doubts == 4 ? sources[1] : sources[2];
    struct shape *variant =
        constant ? with_constant(selector->compiler, step->shape, hole + swaps, constant, signs, value) : NULL;
    if (!variant || (first & TERM_SIGNS && !has_signs(variant, results, first)) ||
        (second & TERM_SIGNS && !has_signs(variant, results + 1, second)))
        return false;
    *shape = variant;
    sources[0] = first;
    sources[1] = second;
    sources[2] = TERM_NOTHING;
    return true;
}

/* ---- Steps ---- */

static inline term write_field(struct selector *selector, const struct field *field, unsigned width)
{
    term *group = &selector->groups[field->word - field->part], fresh = 0;
    if (selector->in_place && field->name < MAX_OPERANDS && selector->in_place >> field->name & 1) {
        value_of(selector->code, *group)->changed_at = selector->code->instructions.count + 1;
        fresh = field->is_first && selector->replaced >> field->name & 1 ? TERM_FRESH : 0;
    } else if (field->mode == FIELD_FRESH) {
        *group = new_value(selector, field->group_width);
        fresh = TERM_FRESH;
    }
    term written = *group + field->part * TERM_PART;
    selector->words[field->word] = written;
    for (unsigned i = 1; i < width; i++)
        selector->words[field->word + i] = written + i * TERM_PART;
    return written | fresh;
}

/* Arithmetic into new values runs whatever the guard is. */
static void apply_guard(struct selector *selector, struct draft *draft)
{
    struct shape *shape = draft->shape;
    if (shape->order == ORDER_FREE && !selector->in_place)
        return;
    if (shape->kind != SHAPE_MACHINE) {
        if (!(selector->opcode->properties & IR_VALUE))
            quick_decline(selector->compiler, "%s with a guard", selector->opcode->spelling);
    } else if (shape->has_guard) {
        term both = new_value(selector, 0), *own = &draft->operands[shape->operand_count - 1];
        EMIT(selector, BUILTIN_BOTH, 0, both | TERM_FRESH, *own, selector->guard);
        *own = both;
    } else {
        draft->operands[shape->operand_count] = selector->guard;
        draft->shape = quick_guarded(selector->compiler, shape);
    }
}

static inline bool may_reuse(const struct selector *selector, const struct step *step)
{
    return step->is_numbered && !selector->touches_variable;
}

SPECIALISED void name_result(struct selector *selector, const struct step *step, term result, unsigned width)
{
    term *words = &selector->words[step->fields[0].word];
    words[0] = result;
    for (unsigned i = 1; i < width; i++)
        words[i] = result + i * TERM_PART;
}

/* These two give true, so that they can stand in BY_LAYOUT. */
static __attribute__((noinline)) bool follow_any_step(struct selector *selector, const struct step *step)
{
    const struct shape *shape = step->shape;
    struct draft draft;
    prepare_draft(selector, step, &draft);
    if (may_reuse(selector, step)) {
        name_result(selector, step, emit_numbered(selector, draft.shape, draft.value, draft.operands),
                    shape->widths[0]);
        return true;
    }
    if (selector->guard != TERM_NOTHING)
        apply_guard(selector, &draft);
    for (unsigned i = 0; i < shape->write_count; i++)
        draft.operands[i] = write_field(selector, &step->fields[i], shape->widths[i]);
    quick_emit(selector, draft.shape, draft.value, draft.operands);
    return true;
}

/* The same, with the operands in the host's registers unless a source needs more work. */
SPECIALISED bool follow_plain_step(struct selector *selector, const struct step *step, unsigned results, unsigned count,
                                   bool wide)
{
    struct shape *shape = step->shape;
    uint32_t value = step->value;
    term operands[SASS_LAYOUT_HOLES] = {0};
    unsigned doubts = 0;
    if (selector->guard != TERM_NOTHING)
        return follow_any_step(selector, step);
    UNROLLED
    for (unsigned i = results; i < count; i++) {
        const struct field *field = &step->fields[i];
        const term *words = &selector->words[field->word];
        operands[i] = words[0] ^ field->signs;
        term doubt = wide ? (words[0] & field->awkward_bits) | ((words[1] ^ (words[0] + TERM_PART)) & field->pair_mask)
                          : words[0] & TERM_CONSTANT;
        doubts |= (unsigned)(doubt != 0) << (i - results);
    }
    if ((selector->has_origins && shape->takes_floats && has_origin(selector, operands + results)) ||
        (doubts && !fold_lone_constant(selector, step, results, doubts, &shape, &value, operands + results)))
        return follow_any_step(selector, step);
    if (results == 1 && may_reuse(selector, step)) {
        name_result(selector, step, emit_numbered(selector, shape, value, operands), wide ? shape->widths[0] : 1);
        return true;
    }
    UNROLLED
    for (unsigned i = 0; i < results; i++)
        operands[i] = write_field(selector, &step->fields[i], wide ? shape->widths[i] : 1);
    emit(selector, shape, value, operands, true);
    return true;
}

void quick_follow(struct selector *selector, const struct recipe *recipe)
{
    for (const struct step *step = recipe->steps, *end = step + recipe->step_count; step < end; step++) {
        if (step->kind == STEP_INSTRUCTION)
            BY_LAYOUT(step->shape, follow_plain_step, follow_any_step(selector, step), selector, step);
        else
            selector->words[step->fields[0].word] =
                step->kind == STEP_CONSTANT ? step->value : selector->words[step->fields[1].word];
    }
    if (recipe->traits) {
        struct block *block = &selector->code->blocks.items[selector->block];
        selector->code->checks_joins |= (recipe->traits & RECIPE_JOINS) != 0;
        block->polls |= (recipe->traits & RECIPE_POLLS) != 0;
    }
}
